//! `-M` with perf's and Intel's metric files. The files here are made up, in their layouts.

use std::collections::BTreeMap;

use pmcwatch::analysis::metrics::Metric;
use pmcwatch::analysis::setup::Target;
use pmcwatch::events::vendor::PerfList;
use pmcwatch::sampler::selection::Selection;
use serde_json::{Value, json};

use crate::directory::folder;
use crate::fixture::*;
use crate::metric_files::*;

/// Two sockets, each of one core with two threads, and a clock of 2 GHz.
fn server() -> Fixture {
    let mut machine = Fixture::intel(0xFE, "smt")
        .with_tsc(|| Some(2e9))
        .pmu("uncore_imc_0", "imc")
        .pmu("uncore_imc_1", "imc")
        .file("sys/devices/system/cpu/online", "0-3");
    for cpu in 0..4 {
        let topology = format!("sys/devices/system/cpu/cpu{cpu}/topology");
        machine = machine
            .file(&format!("{topology}/physical_package_id"), &(cpu / 2).to_string())
            .file(&format!("{topology}/core_id"), "0");
    }
    machine
}

fn counts() -> [BTreeMap<u64, u64>; 1] {
    [[(0x11, 600), (0x12, 200), (0x13, 0), (0x100_0011, 50), (0x8011, 7)].into()]
}

fn named<'a>(selection: &'a Selection, name: &str) -> &'a Metric {
    let found = selection.metrics.iter().find(|metric| metric.name == name);
    found.unwrap_or_else(|| panic!("no {name}: {}", warnings(selection)))
}

fn names(selection: &Selection) -> Vec<&str> {
    selection.metrics.iter().filter(|one| one.is_own()).map(|one| one.name.as_str()).collect()
}

#[test]
fn each_part_of_perfs_language_has_its_value() {
    let cases = [
        ("A - B - 100 / 5 * 2", Some(360.0)),
        ("-A + 1e3 + 2.5e-1", Some(400.25)),
        ("min(a, b) + max(A, B)", Some(800.0)),
        ("A / C.D", None),
        ("d_ratio(A, C.D)", Some(0.0)),
        ("A / C.D if C.D > 0 else B", Some(200.0)),
        ("1 if A < B else 2 if B < A else 3", Some(2.0)),
        ("A if #SMT_on else no_such_event", Some(600.0)),
        ("A if #core_wide < 1 else B", Some(600.0)),
        ("(A > 1 & C.D) + 2 * (C.D | B) + 4 * (A ^ B) + 8 * (1 | 1 ^ 1)", Some(10.0)),
        (r"cpu@A\,cmask\=1@ + A@cmask\=0x1@", Some(100.0)),
        // The term replaces the event's own unit mask, where perf would OR them.
        (r"cpu@masked\,umask\=0x80@", Some(7.0)),
        ("has_event(a) + 2 * has_event(cycles\\-t)", Some(1.0)),
        ("source_count(cas_count_read) * #num_packages", Some(4.0)),
        ("#num_cpus_online * 100 + #num_cores * 10 + #num_dies + #has_pmem", Some(422.0)),
        ("A / duration_time", Some(600.0)),
        ("#SYSTEM_TSC_FREQ / 1e9", Some(2.0)),
        ("A / TSC * 1e9", Some(300.0)),
        ("HALF * half", Some(0.25)),
        ("NaN", None),
    ];
    let machine = server();
    for (formula, expected) in cases {
        let files = files(&[
            metric("m", formula),
            json!({"MetricName": "half", "MetricExpr": "1 / 2", "ScaleUnit": "64Bytes"}),
            json!({"EventName": "masked", "EventCode": "0x11", "UMask": "0x08"}),
        ]);
        let selection = select(&machine, &files, "m", &PROCESS).unwrap();
        assert_eq!(warnings(&selection), "", "{formula}");
        assert_eq!(
            values(&machine, &selection, &counts()).get("m"),
            expected.as_ref(),
            "{formula}"
        );
    }
}

#[test]
fn names_groups_and_modifiers_pick_metrics_in_any_case() {
    let in_groups =
        |name, groups| json!({"MetricName": name, "MetricExpr": "A / B", "MetricGroup": groups});
    let files = files(&[in_groups("One", "Mem;Sum"), in_groups("two", "Sum"), metric("3.x", "B")]);
    let machine = server();
    let picked = |names: &str| select(&machine, &files, names, &PROCESS);
    assert_eq!(names(&picked("SUM,one").unwrap()), ["One", "two"]);
    assert_eq!(names(&picked("all").unwrap()), ["One", "two", "3.x"]);
    let both = picked("mem:u,mem").unwrap();
    let modes = |name| both.events[named(&both, name).formula.counters()[0]].modifiers.to_string();
    assert_eq!([modes("One:u"), modes("One")], ["u", ""]);
    assert_contains(picked("Sun").unwrap_err(), "did you mean `Sum`?");
}

#[test]
fn a_scale_and_a_unit_apply_to_what_is_shown() {
    let cases = [
        ("100%", 3.0, true, ""),
        ("1percent of slots", 0.03, true, "of slots"),
        ("100%ops", 3.0, true, "of ops"),
        ("1e3per_1k_instr", 3000.0, false, "per 1k instr"),
    ];
    let machine = server();
    for (scale, value, percent, unit) in cases {
        let files = files(&[json!({"MetricName": "m", "MetricExpr": "A / B", "ScaleUnit": scale})]);
        let selection = select(&machine, &files, "m", &PROCESS).unwrap();
        assert_eq!(values(&machine, &selection, &counts())["m"], value);
        let metric = named(&selection, "m");
        assert_eq!((metric.percent, metric.unit.as_str()), (percent, unit));
    }
}

#[test]
fn a_metric_that_cannot_be_had_costs_only_itself() {
    let doubling = (0..40).map(|n| metric(&format!("m{n}"), &format!("m{0} + m{0}", n + 1)));
    let cases = [
        ("A * #new_word".into(), "`#new_word`"),
        ("sqrt(A)".into(), "`sqrt()`"),
        ("A % B".into(), "`% B` at column 3"),
        ("(A".into(), "ends too soon"),
        ("other".into(), "leads back to itself"),
        ("B / missing.event".into(), "needs missing.event"),
        ("B * cpu@A@R".into(), "retire latency"),
        ("cas_count_read / B".into(), "use -a"),
        ("m0".into(), "too long"),
        ("(".repeat(100_000), "too long"),
        ("1 | 1 ^ 1 & 1 > 1 + 1 * min(".repeat(1000), "too long"),
        ("A + ".repeat(100_000) + "A", "too long"),
    ];
    let machine = server();
    for (formula, reason) in cases {
        let mut entries = vec![metric("bad", &formula), metric("other", "bad"), metric("ok", "A")];
        entries.extend(doubling.clone().chain([metric("m40", "B")]));
        let selection = select(&machine, files(&entries), "bad,ok", &PROCESS).unwrap();
        assert_contains(warnings(&selection), "left out bad");
        assert_contains(warnings(&selection), reason);
        assert_eq!(names(&selection), ["ok"]);
        let counted: Vec<&str> = selection.events.iter().map(|one| one.name.as_str()).collect();
        assert_eq!(counted, ["cs", "a"]);
    }
}

#[test]
fn an_uncore_event_counts_raw_and_mixes_with_the_cores_of_the_whole_system() {
    let files = files(&[metric("bytes", r"64 * imc@cas_count_read@ / A")]);
    let selection = select(&server(), &files, "bytes", &Target::System).unwrap();
    // One read is 1 / 16,384 of the event's unit, the MiB.
    let mut inputs = [1.0 / 16384.0, 4.0].into_iter();
    assert_eq!(named(&selection, "bytes").formula.evaluate(&mut |_| inputs.next()), Some(16.0));
    assert_eq!(encodings(&selection.events[1]), [(10, 0x304, 0), (11, 0x304, 0)]);
}

#[test]
fn each_core_type_has_its_own_formulas() {
    let of = |pmu, name, formula| json!({"MetricName": name, "MetricExpr": formula, "Unit": pmu});
    let files = files(&[
        of("cpu_core", "width", "6"),
        of("cpu_atom", "width", "5"),
        of("cpu_core", "m", "width * A"),
        of("cpu_atom", "m", "width * cpu_atom@B@"),
        metric("both", "A"),
    ]);
    let machine = Fixture::hybrid(0x97);
    let selection = select(&machine, &files, "m,both", &Target::System).unwrap();
    let expected = [("both", 1200.0), ("m:cpu_atom", 1000.0), ("m:cpu_core", 3600.0)];
    let expected = expected.map(|(name, value)| (name.to_string(), value));
    assert_eq!(values(&machine, &selection, &counts()), expected.into());
}

#[test]
fn arm_takes_standard_metrics_revisions_and_the_files_of_its_system() {
    let standard = json!([{"MetricName": "m", "MetricExpr": "0", "MetricGroup": "G"}]);
    let own = json!([{"ArchStdEvent": "m", "MetricExpr": "#slots + strcmp_cpuid_str(0x410fd493)"}]);
    let mesh = |identifier, name| {
        json!({"MetricName": name, "MetricExpr": "1", "MetricGroup": "G", "Unit": "arm_cmn",
               "Compat": identifier})
    };
    let files = folder(&[
        ("arm64/mapfile.csv", "0x00000000410fd490,v1,arm/core,core\n".into()),
        ("arm64/sbsa.json", standard.to_string()),
        ("arm64/arm/core/metrics.json", own.to_string()),
        ("arm64/arm/cmn/sys/all.json", json!([mesh("43.*", "here"), mesh("99", "no")]).to_string()),
    ]);
    for (midr, value) in [(0x410fd492, 6.0), (0x410fd493, 7.0), (0x411fd490, 7.0)] {
        let machine = Fixture::arm(midr, "six-slots")
            .pmu("arm_cmn_0", "power")
            .file("sys/bus/event_source/devices/arm_cmn_0/identifier", "43c02");
        let selection = select(&machine, &files, "g", &PROCESS).unwrap();
        assert_eq!(names(&selection), ["m", "here"]);
        assert_eq!(values(&machine, &selection, &[])["m"], value);
    }
}

fn intels(name: &str, formula: &str, events: &[&str], constants: &[&str]) -> Value {
    let aliased = |names: &[&str], letters: &str| -> Vec<Value> {
        let pairs = names.iter().zip(letters.chars());
        pairs.map(|(name, alias)| json!({"Name": name, "Alias": alias})).collect()
    };
    json!({"MetricName": name, "Formula": formula, "Category": "BW, IO",
           "Events": aliased(events, "abcd"), "Constants": aliased(constants, "xyz")})
}

#[test]
fn intels_own_files_give_metrics_and_uncore_events() {
    let duration = ["SYSTEM_TSC_FREQ", "DURATIONTIMEINMILLISECONDS"];
    let mut node = intels("Local_MEM", "100 * a / b * x / y / 2e6", &["B", "A"], &duration);
    for (key, value) in
        [("Category", "TMA"), ("ParentCategory", "MEM_Latency"), ("UnitOfMeasure", "percent")]
    {
        node[key] = value.into();
    }
    node["Level"] = 5.into();
    let metrics = json!({"Metrics": [
        node,
        intels("endings", "a + b if x > = 2 else #NA", &["A:c1", "A:u0x80"], &["THREADS_PER_CORE"]),
        intels("rate", "x * y / DURATIONTIMEINSECONDS", &[], &["SYSTEM_TSC_FREQ", "20"]),
        intels("uncore", "a + b + c", &["UNC_A", "UNC_FIXED", "UNC_FILTERED"], &[]),
        intels("kernel", "a", &["A:SUP"], &[]),
        intels("sampled", "a", &["A:retire_latency"], &[]),
    ]});
    let uncore = json!({"Events": [
        {"EventName": "UNC_A", "Unit": "iMC", "EventCode": "0x05", "UMask": "0xcf", "Filter": "na"},
        {"EventName": "UNC_FIXED", "Unit": "iMC", "EventCode": "0x00", "UMask": "0x01",
         "Counter": "FIXED"},
        {"EventName": "UNC_FILTERED", "Unit": "iMC", "EventCode": "0x35", "Filter": "Filter1",
         "FILTER_VALUE": "0x40433"},
    ]});
    let core = json!({"Events": [
        {"EventName": "A", "EventCode": "0x11"}, {"EventName": "B", "EventCode": "0x12"},
    ]});
    let map = "GenuineIntel-6-FE,V1,/X/core.json,core,,,\n\
        GenuineIntel-6-FE,V1,/X/uncore.json,uncore,,,\n\
        GenuineIntel-6-FE,V1,/X/metrics.json,metrics,,,\n";
    let files = folder(&[
        ("mapfile.csv", map.into()),
        ("X/core.json", core.to_string()),
        ("X/uncore.json", uncore.to_string()),
        ("X/metrics.json", metrics.to_string()),
    ]);
    let machine = server();
    for name in ["TopdownL5", "tma_mem_latency_group", "Local_MEM", "tma_local_mem"] {
        let selection = select(&machine, &files, name, &PROCESS).unwrap();
        let share = values(&machine, &selection, &counts())["tma_local_mem"];
        assert!((share - 1.0 / 3.0).abs() < 1e-9 && named(&selection, "tma_local_mem").percent);
    }
    let selection = select(&machine, &files, "io", &PROCESS).unwrap();
    let values = values(&machine, &selection, &counts());
    assert_eq!((values["endings"], values["rate"]), (57.0, 4e10));
    let inputs = |name| named(&selection, name).formula.counters().into_iter();
    let first_boxes: Vec<_> =
        inputs("uncore").map(|id| encodings(&selection.events[id])[0]).collect();
    assert_eq!(first_boxes, [(10, 0xcf05, 0), (10, 0xff, 0), (10, 0x35, 0x4_0433_0000_0000)]);
    assert!(inputs("kernel").all(|id| selection.events[id].modifiers.to_string() == "k"));
    assert_contains(warnings(&selection), "left out sampled (needs retire latency)");
}

/// Saves a list as `--import-perf` does, beside one for another CPU.
fn saved(machine: &Fixture, list: &PerfList) -> tempfile::TempDir {
    folder(&[
        (&PerfList::file_name(&machine.sysfs), list.to_json("perf version 6").unwrap()),
        ("perf-list-GenuineIntel-6-1-0.json", "damaged, but never read".into()),
    ])
}

#[test]
fn both_forms_of_perfs_list_give_the_same_metrics() {
    let text = "  cs OR context-switches      [Software event]\n\ncache:\n  a     \n       \
        [Words that\n        wrap]\n        cpu/event=0x11,period=0x186a3/ \n  unc_b\n       \
        [Reads. Unit: uncore_imc]\n        uncore_imc_0/event=0x5/ \n\nMetric Groups:\n\n\
        One:\n  tma_m\n       [A share [of all]]\n       [A / 1200]\n\
        Two:\n  tma_m\n       [A share [of all]]\n       [A / 1200]\n";
    let in_group = |group| {
        json!({"MetricGroup": group, "MetricName": "tma_m", "MetricExpr": "A / 1200",
               "ScaleUnit": "100%", "BriefDescription": "A share [of all]"})
    };
    let json = json!([
        {"EventName": "cs", "EventType": "Software event"},
        {"Unit": "cpu", "EventName": "a", "BriefDescription": "Words that wrap",
         "Encoding": "cpu/event=0x11,period=0x186a3/"},
        {"Unit": "uncore_imc", "EventName": "unc_b", "Encoding": "uncore_imc_0/event=0x5/"},
        in_group("One"),
        in_group("Two"),
    ]);
    let machine = server();
    let from_json = PerfList::from_json(&json.to_string(), &machine.sysfs).unwrap();
    for list in [PerfList::from_text(text, &machine.sysfs), from_json] {
        assert_eq!((list.events.len(), list.metrics.len()), (2, 1));
        let files = saved(&machine, &list);
        for group in ["one", "two"] {
            let selection = select(&machine, &files, group, &PROCESS).unwrap();
            assert_eq!(values(&machine, &selection, &counts())["tma_m"], 0.5);
            assert!(named(&selection, "tma_m").percent);
        }
        let resolver = machine.resolver().with_event_dir(Some(files.path()));
        let events = resolver.resolve(&["a,unc_b"]).unwrap().events;
        assert_eq!(events[0].description, "Words that wrap");
        assert_eq!(encodings(&events[1]), [(10, 5, 0), (11, 5, 0)]);
    }
}

#[test]
fn a_listed_metric_of_an_unknown_core_type_is_not_saved() {
    let listed = json!([metric("known", "cpu_atom@cycles@"), metric("unknown", "2 * known")]);
    let machine = Fixture::hybrid(0x97);
    let list = PerfList::from_json(&listed.to_string(), &machine.sysfs).unwrap();
    assert_eq!(list.ambiguous, 1);
    let selection = select(&machine, saved(&machine, &list), "all", &PROCESS).unwrap();
    assert_eq!(names(&selection), ["known:cpu_atom"]);
}

/// The nodes that the first core type counts, below level 1.
fn counted_nodes(selection: &Selection) -> Vec<&str> {
    let method = selection.methods[0].as_ref().unwrap();
    let nodes = method.tree.iter().filter(|node| node.level() > 1 && !method.is_paused(node));
    nodes.map(|node| node.name.as_str()).collect()
}

#[test]
fn topdowns_usual_names_need_no_file() {
    let (intel, amd) = (Fixture::intel(0x8F, "frontend metrics level-2"), Fixture::amd(0x19, 0x11));
    let select = |machine: &Fixture, name: &str| {
        let mut choice = choice("cs", 0);
        choice.add_named_metric(name);
        Selection::new(&machine.resolver(), &choice, &PROCESS, &mut |_| {})
    };
    let cases: [(_, _, &[&str]); 5] = [
        (&intel, "topdownl1", &[]),
        (&intel, "TMA_L3_BOUND", &["memory_bound", "l3_bound"]),
        (&intel, "tma_backend_bound_group", &["memory_bound", "core_bound"]),
        (&amd, "PipelineL1", &[]),
        (&amd, "backend_bound_cpu", &["core_bound"]),
    ];
    for (machine, name, nodes) in cases {
        assert_eq!(counted_nodes(&select(machine, name).unwrap()), nodes, "{name}");
    }
    assert!(counted_nodes(&select(&amd, "PipelineL2").unwrap()).contains(&"microcode"));
    assert!(counted_nodes(&select(&intel, "TopdownL4").unwrap()).contains(&"mem_latency"));
    let mistake = |name| select(&intel, name).unwrap_err();
    assert_contains(mistake("tma_dram_bund"), "did you mean `tma_dram_bound`?");
    assert_contains(mistake("TopdownL5"), "--import-perf");
    assert_contains(mistake("TopdownL1:u"), "--all-user");
}

#[test]
fn a_file_adds_only_the_nodes_that_the_tree_lacks() {
    let node = |name| json!({"MetricName": name, "MetricExpr": "A", "MetricGroup": "TopdownL4"});
    let files = files(&[node("tma_mem_latency"), node("tma_l3_hit_latency")]);
    let machine = Fixture::intel(0x8F, "frontend metrics level-2");
    let selection = select(&machine, &files, "TopdownL4", &PROCESS).unwrap();
    assert_eq!(names(&selection), ["tma_l3_hit_latency"]);
}
