//! perf's event syntax. The numbers are those of `linux/perf_event.h` and the fixtures.

use pmcwatch::events::{Domain, MAX_EVENTS};

use crate::fixture::*;

pub fn server() -> Fixture {
    Fixture::intel(0x5E, "frontend four-wide smt")
        .pmu("msr", "msr")
        .pmu("power", "power")
        .pmu("uncore_imc_0", "imc")
        .pmu("uncore_imc_1", "imc")
        .pmu("software", "software")
        .file("sys/kernel/tracing/events/enable", "0")
        .file("sys/kernel/tracing/events/sched/sched_switch/id", "316")
        .file("sys/kernel/tracing/events/sched/sched_process_exec/id", "309")
        .file("sys/kernel/tracing/events/sched/sched_process_exit/id", "313")
}

#[test]
fn every_form_gets_its_encoding() {
    let machine = server();
    let cases = [
        ("cycles", (0, 0, 0)),
        ("CPU-Cycles", (0, 0, 0)),
        ("ref-cycles", (0, 9, 0)),
        ("TASK-CLOCK", (1, 1, 0)),
        ("cs", (1, 3, 0)),
        ("cgroup-switches", (1, 11, 0)),
        ("faults:", (1, 2, 0)),
        ("faults :ppp", (1, 2, 0)),
        ("faults/period=1000/", (1, 2, 0)),
        ("L1-dcache-load-misses", (3, 0x10000, 0)),
        ("llc-stores", (3, 0x102, 0)),
        ("dTLB-prefetch-misses", (3, 0x10203, 0)),
        ("branch-load-misses", (3, 0x10005, 0)),
        ("r003c", (4, 0x3c, 0)),
        ("R1A8:u", (4, 0x1a8, 0)),
        ("1:2", (1, 2, 0)),
        ("cpu/cycles/", (0, 0, 0)),
        ("cpu/event=0xa8,umask=1,cmask=0x1,inv/", (4, 0x18001a8, 0)),
        ("CPU/ Event = 0x3c , ANY /k", (4, 0x20003c, 0)),
        ("cpu/r1a8,edge/", (4, 0x401a8, 0)),
        ("cpu/config=0x1b7,config1=7/", (4, 0x1b7, 7)),
        ("cpu/mem-loads,ldlat=30/", (4, 0x1cd, 30)),
        ("cpu/event=mem-loads/", (4, 0x1cd, 3)),
        ("instructions/cmask=2/", (4, 0x20000c0, 0)),
        ("cpu/uops_issued.any,cmask=1,inv/", (4, 0x180010e, 0)),
        ("uops_issued.any/cmask=1/", (4, 0x100010e, 0)),
        ("SMI", (10, 4, 0)),
        ("msr//", (10, 0, 0)),
        ("software/r2/", (1, 2, 0)),
        ("uncore_imc_1/rank_reads,rank=2/", (13, 0xb0, 2)),
        ("sched:sched_switch", (2, 316, 0)),
        ("SCHED : sched_switch:k", (2, 316, 0)),
        ("mem:0x1000/8:w", (5, 0, 0x1000)),
        ("mem:0x1000/period=1/", (5, 0, 0x1000)),
        ("LLC", (3, 2, 0)),
        ("4:0x3c/cmask=1/", (4, 0x100003c, 0)),
        ("cpu/event=cpu-cycles,percore/", (4, 0x3c, 0)),
    ];
    for (text, expected) in cases {
        let event = machine.event(text);
        assert_eq!((event.name.as_str(), encodings(&event)), (text, vec![expected]));
    }
}

#[test]
fn lists_keep_their_order_and_spelling() {
    let machine = server();
    let cases: [(&str, &[&str]); 12] = [
        ("Page-Faults, CS,", &["Page-Faults", "CS"]),
        (",cs,,cs", &["cs", "cs"]),
        ("software/config=1,config1=0/,cs", &["software/config=1,config1=0/", "cs"]),
        ("msr/event=0,name=foo/,faults/name='a b'/u", &["foo", "a b"]),
        ("mem:0x1000/8:w,mem:0x2000/4,cs", &["mem:0x1000/8:w", "mem:0x2000/4", "cs"]),
        ("sched:sched_process_e*", &["sched:sched_process_exec", "sched:sched_process_exit"]),
        ("sched:*switch:k", &["sched:sched_switch:k"]),
        ("sched:sched_[sw]*", &["sched:sched_switch"]),
        ("sched:sched_process_ex[!a-h]?", &["sched:sched_process_exit"]),
        ("cpu/name='a,b',event=1/,cs/name=\"c/d:{e}\"/", &["a,b", "c/d:{e}"]),
        ("1:2/name=pf/u,sched:sched_switch/name=switch/", &["pf", "switch"]),
        ("mem:0x10/8:w/name=a,period=1/,mem:0x10/name=b/k,cs", &["a", "b", "cs"]),
    ];
    for (list, names) in cases {
        assert_eq!(machine.events(list).iter().map(|event| &event.name).collect::<Vec<_>>(), names);
    }
}

#[test]
fn a_group_passes_its_modifiers_to_its_members() {
    let machine = server();
    let list =
        machine.resolver().resolve(&["cs, g{ cycles:k , faults }:uD", "{tsc},{r3c}"]).unwrap();
    assert_eq!(list.groups, [vec![1, 2], vec![3], vec![4]]);
    let letters: Vec<String> =
        list.events.iter().map(|event| event.modifiers.to_string()).collect();
    assert_eq!(letters, ["", "ukD", "uD", "", ""]);
}

#[test]
fn percore_is_kept_for_the_rows() {
    let events = server().events("cpu/event=0x3c,percore/,cycles/percore=1/,cpu/r3c,percore=0/,cs");
    let per_core: Vec<bool> = events.iter().map(|event| event.per_core).collect();
    assert_eq!(per_core, [true, true, false, false]);
}

#[test]
fn breakpoints_take_a_length_an_access_and_modifiers() {
    let machine = server();
    for (text, length, access, letters) in [
        ("mem:0x10", 4, 3, ""),
        ("mem:0x10/2:w:u", 2, 2, "u"),
        ("MEM:16/1:r/name=a/k", 1, 1, "k"),
        ("MEM:16:k", 4, 3, "k"),
    ] {
        let event = machine.event(text);
        let encoding = event.sources[0].encoding;
        assert_eq!((encoding.config, encoding.breakpoint_access), ([0, 16, length, 0], access));
        assert_eq!(event.modifiers.to_string(), letters);
    }
}

#[test]
fn a_mistake_gets_its_column_and_a_remedy() {
    let machine = server();
    let cases = [
        ("page-fault", 1, "did you mean `page-faults`?"),
        ("cs,page_faults:u", 4, "did you mean `page-faults`?"),
        ("cs,cylces", 4, "did you mean `cycles`?"),
        ("L1-dcache-laods", 1, "did you mean `L1-dcache-loads`?"),
        ("frontend_retired.latancy_ge_2", 1, "did you mean `frontend_retired.latency_ge_2`?"),
        ("ex_ret_brn_misp", 1, "other CPUs have it"),
        ("cs faults", 1, "put commas"),
        ("rzz", 1, "pmcwatch list"),
        ("r1ffffffffffffffff", 1, "16 hex digits"),
        ("faults:x", 8, "not a modifier"),
        ("faults:u:k", 9, "after one colon"),
        ("{cs,{faults}}", 5, "cannot nest"),
        ("cs,{}", 4, "empty"),
        ("{cs,faults", 1, "never closed"),
        ("cs}", 3, "closes no group"),
        ("{cs}u", 5, "colon"),
        (" , ", 1, "empty"),
        ("msr/tsc", 4, "both slashes"),
        ("mrs/tsc/", 1, "did you mean `msr`?"),
        ("cpu/evnet=1/", 5, "did you mean `event`?"),
        ("cpu/event=0x1a0/", 5, "largest value is 0xff"),
        ("cpu/umask=3c/", 11, "0x"),
        ("imc/rank_reads/", 5, "needs `rank`"),
        ("sched:sched_swich", 7, "did you mean `sched_switch`?"),
        ("shed:sched_switch", 1, "did you mean `sched`?"),
        ("mem:0x10/3", 10, "1, 2, 4 or 8"),
        ("UOPS_ISSUED:ANY:u", 1, "write `uops_issued.any`"),
        ("sched:sched_[sw", 7, "[a-f]"),
        ("cs/name='a,b/", 9, "must end with the '"),
        ("1:2/umask=1/", 5, "no terms but `name`"),
        ("branch", 1, "did you mean `branches`?"),
        ("é,cs", 1, "no event `é`"),
    ];
    for (list, column, remedy) in cases {
        let error = machine.mistake(list);
        assert_contains(&error, remedy);
        assert_eq!(error.column(), column, "{error}");
    }
    let shown = "column 4: there is no event `fault` here; did you mean `faults`?\
        \n  cs,fault:u\n     ^^^^^";
    assert_eq!(machine.mistake("cs,fault:u").to_string(), shown);
}

#[test]
fn lists_past_a_limit_are_refused() {
    let machine = server();
    assert_eq!(machine.events(&"cs,".repeat(MAX_EVENTS)).len(), 1024);
    assert_contains(machine.mistake(&"cs,".repeat(MAX_EVENTS + 1)), "limit of 1024 events");
    assert_contains(machine.mistake(&"{".repeat(70_000)), "limit of 65536 bytes");
}

#[test]
fn other_pmus_bring_their_scale_unit_and_cpus() {
    let machine = server();
    let energy = machine.event("power/energy-pkg/");
    assert_eq!((energy.unit.scale, energy.unit.label.as_str()), (0.5f64.powi(32), "Joules"));
    assert_eq!(energy.sources[0].domain, Domain::Uncore);
    assert_eq!(machine.sysfs.pmu("power").unwrap().cpus, Some(vec![0, 28]));
    for name in ["cas_count_read", "imc/cas_count_read/", "uncore_imc/cas_count_read/"] {
        let reads = machine.event(name);
        assert_eq!(
            (encodings(&reads), reads.unit.label.as_str()),
            (vec![(12, 0x304, 0), (13, 0x304, 0)], "MiB")
        );
    }
    assert_eq!(machine.event("msr/tsc/").sources[0].domain, Domain::Software);
}

#[test]
fn amd_codes_above_0xff_reach_the_high_bits() {
    assert_eq!(
        encodings(&Fixture::amd(0x19, 0x11).event("cpu/event=0x1a0,umask=0x01/")),
        [(4, 0x1000001a0, 0)]
    );
}

#[test]
fn a_hybrid_cpu_counts_on_each_core_type() {
    let machine = Fixture::hybrid(0x97);
    let cases = [
        ("instructions", vec![(0, 0x400000001, 0), (0, 0xa00000001, 0)]),
        ("LLC-loads", vec![(3, 0x400000002, 0), (3, 0xa00000002, 0)]),
        ("rc4", vec![(4, 0xc4, 0), (10, 0xc4, 0)]),
        ("cpu/event=0xc4/", vec![(4, 0xc4, 0), (10, 0xc4, 0)]),
        ("topdown-retiring", vec![(4, 0x8000, 0), (10, 0xc2, 0)]),
        ("cpu_atom/cycles/", vec![(0, 0xa00000000, 0)]),
        ("dtlb_load_misses.walk_completed", vec![(4, 0xe12, 0), (10, 0xe08, 0)]),
    ];
    for (text, expected) in cases {
        assert_eq!(encodings(&machine.event(text)), expected, "{text}");
    }
    let as_printed = machine.event("cpu_core/instructions:u/");
    assert_eq!(encodings(&as_printed), [(4, 0xc0, 0)]);
    assert_eq!(as_printed.modifiers.to_string(), "u");
    assert_contains(machine.event("slots").description, "on cpu_core only");

    let arm = Fixture::arm(0x410fd0b0, "")
        .core_pmu("armv8_pmuv3_1", "4-7", "arm")
        .file("sys/devices/system/cpu/cpu4/regs/identification/midr_el1", "0x00000000410fd050");
    assert_eq!(encodings(&arm.event("cycles")), [(10, 0x11, 0), (11, 0x11, 0)]);
}

#[test]
fn without_a_pmu_real_names_are_absent_and_typos_are_mistakes() {
    let machine = Fixture::bare_intel(0x8F);
    for event in machine.events(
        "cycles,r3c,LLC-loads,cpu/event=0x3c/,slots,frontend_retired.latency_ge_2,ex_ret_brn_misp",
    ) {
        assert_contains(event.unavailable.unwrap(), "no hardware counters");
    }
    assert_contains(machine.event("sched:sched_switch").unavailable.unwrap(), "not mounted");
    assert_contains(machine.mistake("cycle"), "`cycles`");
    assert_contains(machine.mistake("br_misp_retired:all_branches"), "retired.all_branches`");
    assert_contains(machine.mistake("cycles:x"), "not a modifier");
}
