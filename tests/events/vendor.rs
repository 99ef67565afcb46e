//! The built-in vendor names, and the constraints on events.

use pmcwatch::events::constraints::Constraint;
use pmcwatch::events::machines::{self, Machine};
use pmcwatch::events::{Host, Resolver, catalogue};

use crate::fixture::*;

#[test]
fn one_name_has_a_code_for_each_core() {
    let cases = [
        (0x5E, 0x1c6, 0x400206),
        (0x7E, 0x1c6, 0x500206),
        (0x8F, 0x1c6, 0x600206),
        (0xAD, 0x3c6, 0x600206),
        (0xBD, 0x3c6, 0x600206),
    ];
    for (model, config, filter) in cases {
        let event = Fixture::intel(model, "frontend").event("FRONTEND_RETIRED.LATENCY_GE_2:u");
        assert_eq!(encodings(&event), [(4, config, filter)]);
    }
    for (family, model) in
        [(0x17, 0x01), (0x17, 0x31), (0x19, 0x01), (0x19, 0x11), (0x1A, 0x02), (0x1A, 0x50)]
    {
        assert_eq!(
            encodings(&Fixture::amd(family, model).event("ex_ret_brn_misp")),
            [(4, 0xc3, 0)]
        );
    }
    assert_eq!(encodings(&Fixture::arm(0x410fd4f0, "").event("ld_spec")), [(10, 0x70, 0)]);
}

#[test]
fn everything_in_the_catalogue_resolves_and_is_described() {
    for name in machines::names() {
        let machine = Machine::named(name).unwrap();
        let resolver = Resolver::new(&machine);
        for entry in catalogue::all(&resolver) {
            let verdict = catalogue::verdict(&resolver, &entry.name, &mut |_| {});
            assert!(verdict.is_ok(), "{name}: {entry:?}: {verdict:?}");
            assert!(!entry.description.starts_with("An event of"), "{name}: {entry:?}");
        }
    }
}

#[test]
fn the_catalogue_names_each_event_once_as_it_is_typed() {
    let machine = crate::syntax::server();
    let entries = catalogue::all(&machine.resolver());
    let expected = [
        ("cycles", "hardware"),
        ("mem-loads", "cpu"),
        ("uncore_imc/cas_count_read/", "uncore_imc"),
        ("lsd.uops", "vendor"),
        ("sched:sched_switch", "tracepoint"),
    ];
    for (name, kind) in expected {
        let kinds: Vec<&str> = entries
            .iter()
            .filter(|entry| entry.name == name)
            .map(|entry| entry.kind.as_str())
            .collect();
        assert_eq!(kinds, [kind], "{name}");
    }
}

/// As in the constraint tables of Linux 6.12's drivers.
#[test]
fn constraints_follow_the_code_under_any_name() {
    const ANY: u64 = Constraint::ANY;
    let constraint = |machine: &str, event: &str| {
        let machine = Machine::named(machine).unwrap();
        let list = Resolver::new(&machine).resolve(&[event]).unwrap();
        machine.core_pmus()[0].constraint(&list.events[0].sources[0])
    };
    let cases = [
        ("skylake", "cycles", ANY, Some(1)),
        ("skylake", "topdown-total-slots", ANY, Some(1)),
        ("skylake", "cpu/event=0x3c,cmask=1/", ANY, None),
        ("skylake", "ref-cycles", 0, Some(2)),
        ("haswell", "l1d_pend_miss.pending", 0b100, None),
        ("icelake", "slots", 0, Some(3)),
        ("icelake", "L1-dcache-loads", 0xf, None),
        ("icelake", "cycle_activity.stalls_total", 0xff, None),
        ("icelake", "r8a3", 0xf, None),
        ("sapphirerapids", "cache-misses", 0xff, None),
        ("sapphirerapids", "topdown.br_mispredict_slots", 1, None),
        ("zen4", "cycles", ANY, None),
        ("neoverse-n1", "cycles", ANY, Some(0)),
    ];
    for (machine, event, general, fixed) in cases {
        let found = constraint(machine, event);
        assert_eq!((found.general, found.fixed), (general, fixed), "{event} on {machine}");
    }
    assert_eq!(constraint("icelake", "topdown-fe-bound").metric, Some(2));
    assert!(constraint("zen4", "fp_ret_sse_avx_ops.all").pair);
    let register = |event| {
        constraint("skylake", event)
            .register
            .map(|register| (register.name, register.copies, register.value))
    };
    assert_eq!(register("frontend_retired.latency_ge_2"), Some(("frontend", 1, 0x400206)));
    assert_eq!(
        register("cpu/event=0xb7,umask=1,offcore_rsp=0x10001/"),
        Some(("offcore_rsp", 2, 0x10001))
    );
    assert_ne!(register("LLC-loads"), register("LLC-load-misses"));
}
