//! Event names, `list`, metrics, topdown level 2 and hybrid CPUs, through the binary.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use pmcwatch::events::machines::Machine;
use pmcwatch::events::vendor::{Definition, built_in};
use pmcwatch::events::{Host, Pmu};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        list_says_what_stat_finds: [Counting],
        list_takes_patterns: [],
        event_files_come_from_a_flag_or_the_data_directory: [],
        own_metrics_follow_their_counts: [Counting],
        a_files_metric_follows_its_counts_and_replays: [Counting],
        an_import_that_fails_keeps_the_saved_list: [],
        alder_lake_counts_on_both_core_types: [Lab],
        metrics_take_vendor_events_and_come_from_perf: [Lab],
        skylake_has_topdown_without_privilege: [Lab],
        built_in_codes_are_those_that_perf_opens: [Lab],
    ]
}

fn listed(output: &Output) -> Vec<Value> {
    output.success().json()["events"].as_array().unwrap().clone()
}

fn names(events: &[Value]) -> Vec<&str> {
    events.iter().map(|event| event["event"].as_str().unwrap()).collect()
}

#[track_caller]
fn entry<'a>(events: &'a [Value], name: &str) -> &'a Value {
    events.iter().find(|event| event["event"] == name).unwrap_or_else(|| panic!("no {name}"))
}

fn list_says_what_stat_finds() {
    let events = listed(&pmcwatch("list --json hardware software").run());
    let frame =
        pmcwatch("stat --frames -e").arg(names(&events).join(",")).args(["--", "true"]).run();
    let frame = frame.frame();
    for (event, name) in events.iter().zip(names(&events)) {
        let absent = ["unsupported", "denied"].contains(&frame.state(name));
        assert_eq!(event["opens"], !absent, "{name}");
        assert_eq!(event["reason"].is_string(), absent, "{name}");
    }
    let faults = entry(&events, "page-faults");
    assert_eq!((&faults["opens"], &faults["aliases"]), (&json!(true), &json!(["faults"])));
    let encoding = &faults["encodings"][0];
    assert_eq!((&encoding["type"], &encoding["config"]), (&json!(1), &json!("0x2")));
}

fn list_takes_patterns() {
    let cases: [(&str, &[&str]); 5] = [
        ("M??OR-Faults", &["minor-faults", "major-faults"]),
        ("iTLB-load*", &["iTLB-loads", "iTLB-load-misses"]),
        ("placeholder cpu-cycle?", &["cycles", "dummy"]),
        ("r1a8", &["r1a8"]),
        ("page-fualts", &[]),
    ];
    for (patterns, expected) in cases {
        let events = listed(&pmcwatch(&format!("list --json {patterns}")).run());
        assert_eq!(names(&events), expected);
    }
    let text = pmcwatch("list major-faults page-fualts").run();
    assert_contains(&text.success().stdout, "Page faults that waited for a disk");
    assert_contains(&text.stdout, "did you mean `page-faults`?");
}

fn event_files_come_from_a_flag_or_the_data_directory() {
    let home = TempDir::new().unwrap();
    let folder = home.path().join("pmcwatch/events");
    fs::create_dir_all(&folder).unwrap();
    let mine =
        json!([{"EventName": "DEMO.A", "EventCode": "0x11", "BriefDescription": "a\u{1b}[2Jb"}]);
    fs::write(folder.join("mine.json"), mine.to_string()).unwrap();
    let by_flag = || pmcwatch("list demo.a --event-dir").arg(&folder).run();
    let by_default = |words| pmcwatch(words).env("XDG_DATA_HOME", home.path()).run();
    for output in [by_flag(), by_default("list demo.a")] {
        assert_contains(&output.success().stdout, "a?[2Jb");
    }

    fs::write(folder.join("mine.json"), &mine.to_string()[..30]).unwrap();
    for output in [by_flag(), by_default("list"), by_default("stat -e demo.a -- true")] {
        assert_contains(&output.exits(2).stderr, "mine.json is damaged");
    }
}

fn own_metrics_follow_their_counts() {
    let metrics = "--metric twice=2*page-faults --metric rate=faults/seconds --metric none=1/dummy";
    let frame = pmcwatch(&format!("stat --frames -e page-faults {metrics} -- true")).run().frame();
    let faults = frame.value("page-faults");
    assert!(faults > 0.0);
    assert_eq!(frame.metric("twice"), 2.0 * faults);
    assert_near("rate", frame.metric("rate"), faults / frame.interval(), 1e-6);
    assert!(frame["metrics"]["none"].is_null());
    let mistake = pmcwatch("stat --metric x=2*page-fault -- true").run();
    assert_contains(&mistake.exits(2).stderr, "column 5");
}

/// Package PMUs, which the lab lacks, laid over sysfs. They count the E-core's branches, and so
/// open on CPU 1 only.
const PACKAGE_PMUS: &str = "
    devices=/sys/bus/event_source/devices; mkdir /tmp/pmus
    for pmu in $devices/*; do ln -s $(readlink -f $pmu) /tmp/pmus; done
    package() {
        at=/tmp/pmus/$1; mkdir -p $at/events $at/format; cat $devices/cpu_atom/type >$at/type
        echo 1 >$at/cpumask; echo config:0-7 >$at/format/event; echo event=0xc4 >$at/events/$2
        echo $3 >$at/events/$2.scale; echo $4 >$at/events/$2.unit
    }
    package power energy-pkg 2.5e-7 Joules
    package uncore_imc_0 cas_count_read 6.103515625e-5 MiB
    package uncore_imc_1 cas_count_read 6.103515625e-5 MiB
    mount --bind /tmp/pmus $devices";

const E_CORE_LEVEL_2: [&str; 5] = [
    "topdown_bad_speculation.mispredict",
    "topdown_bad_speculation.machine_clears",
    "topdown_fe_bound.frontend_latency",
    "topdown_fe_bound.frontend_bandwidth",
    "topdown_be_bound.alloc_restrictions",
];

fn alder_lake_counts_on_both_core_types() {
    let split = "cycles,instructions,cpu_core/cycles/,cpu_atom/cycles/,task-clock";
    let packages = "power/energy-pkg/,imc/cas_count_read/,msr/tsc/";
    let mut guest = Guest::new("alderlake").icount(2);
    for event in E_CORE_LEVEL_2 {
        guest = guest.rate(event, 0.0);
    }
    let results = guest
        .prepare(PACKAGE_PMUS)
        .step("task", "pmcwatch stat --frames --td-level 2 -- workload hop 300")
        .step("hop", &format!("pmcwatch stat --frames -e {split} -- workload hop 200"))
        .prepare("busy=$(taskset -c 1 workload -d spin)")
        .step("packages", &format!("pmcwatch stat --frames -e {packages} -- sleep 0.3"))
        .prepare("kill $busy")
        .step("list", "pmcwatch list --json")
        .step("tracepoints", "pmcwatch list --json 'syscalls:*'")
        .user_step("forbidden", "pmcwatch list --json page-faults")
        .prepare("sysctl kernel.perf_event_paranoid=2")
        .user_step("user list", "pmcwatch list --json cycles cs power")
        .boot();

    let (frame, cores) = (results["task"].frame(), LabMachine::named("alderlake").cores);
    cores[0].assert_topdown(&frame, 2);
    cores[1].assert_topdown(&frame, 1);
    // The E-core's level 2 events read 0, as in a VM that filters them.
    assert_eq!(frame["topdown"][1]["shares"].as_object().unwrap().len(), 4, "{frame:?}");
    assert_contains(&frame.warnings(), "no level 2 under");
    assert_raw_counts_add_up(&results["hop"].frame(), &cores);
    assert_packages_count_system_wide(&results["packages"].frame(), cores[1].rate("branches"));
    assert_list_knows_each_core_type(&results);
}

fn assert_raw_counts_add_up(frame: &Frame, cores: &[LabCore]) {
    let [large, small] = ["cpu_core/cycles/", "cpu_atom/cycles/"].map(|name| frame.value(name));
    for event in ["cycles", "instructions"] {
        assert_eq!(frame.state(event), "exact");
        assert_eq!(frame.counter(event)["raw"].as_f64(), Some(frame.value(event)));
    }
    assert_near("cycles", frame.value("cycles"), large + small, 0.02);
    let [large_ipc, small_ipc] = [0, 1].map(|kind| cores[kind].expected.ipc());
    let instructions = large_ipc * large + small_ipc * small;
    assert_near("instructions", frame.value("instructions"), instructions, 0.02);
    // Scaled up, each core type would claim the whole run.
    let large_ns = 1000.0 * large / cores[0].rate("cycles");
    let small_ns = 1000.0 * small / cores[1].rate("cycles");
    assert_near("time", large_ns + small_ns, frame.value("task-clock"), 0.02);
    for (index, (ns, ipc)) in [(large_ns, large_ipc), (small_ns, small_ipc)].into_iter().enumerate()
    {
        let figure = |key: &str| frame["core_types"][index][key].as_f64().unwrap();
        assert_near("share of time", figure("time_share"), ns / (large_ns + small_ns), 0.02);
        assert_near("IPC", figure("ipc"), ipc, 0.02);
    }
}

/// The target sleeps, so whatever they count is not its own.
fn assert_packages_count_system_wide(frame: &Frame, per_us: f64) {
    let cases = [
        ("power/energy-pkg/", "Joules", 2.5e-7, 1.0),
        ("imc/cas_count_read/", "MiB", 1.0 / 16384.0, 2.0),
    ];
    for (event, unit, scale, boxes) in cases {
        let counter = frame.counter(event);
        assert_eq!((&counter["unit"], &counter["system_wide"]), (&json!(unit), &json!(true)));
        let raw = counter["raw"].as_f64().unwrap();
        assert_near(event, frame.value(event), raw * scale, 1e-9);
        assert_near(event, raw / frame.interval(), boxes * per_us * 1e6, 0.05);
    }
    assert!(frame.value("msr/tsc/") > 0.0 && frame.counter("msr/tsc/")["system_wide"].is_null());
}

fn assert_list_knows_each_core_type(results: &Results) {
    let events = listed(&results["list"]);
    let pmus = |name| {
        let encodings = entry(&events, name)["encodings"].as_array().unwrap().iter();
        encodings.map(|encoding| encoding["pmu"].as_str().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(pmus("cycles"), ["cpu_core", "cpu_atom"]);
    assert_eq!(pmus("frontend_retired.latency_ge_2"), ["cpu_core"]);
    assert_eq!(pmus("topdown-mem-bound"), ["cpu_core"]);
    assert_eq!(pmus("uncore_imc/cas_count_read/"), ["uncore_imc_0", "uncore_imc_1"]);
    assert_eq!(pmus("msr/tsc/"), ["msr"]);
    let refusal = |events: &[Value], name| {
        let event = entry(events, name);
        assert_eq!(event["opens"], false);
        format!("denied: {}, {}", event["denied"], event["reason"])
    };
    assert_contains(
        &refusal(&events, "stalled-cycles-backend"),
        "denied: false, \"not on this CPU",
    );

    let tracepoints = listed(&results["tracepoints"]);
    assert!(entry(&tracepoints, "syscalls:sys_enter_read")["opens"].is_null());
    assert_contains(&refusal(&listed(&results["forbidden"]), "page-faults"), "paranoid=3");
    let events = listed(&results["user list"]);
    assert_eq!(entry(&events, "cycles")["user_only"], true);
    assert_contains(&refusal(&events, "context-switches"), "denied: true, \"needs kernel mode");
    assert_contains(&refusal(&events, "power/energy-pkg/"), "forbids counting whole CPUs");
}

fn a_files_metric_follows_its_counts_and_replays() {
    let folder = TempDir::new().unwrap();
    let formula = "minor\\-faults / faults if faults > 0 else 1 / 0";
    let metrics = json!([
        {"MetricName": "Minor", "MetricExpr": formula, "MetricGroup": "G", "ScaleUnit": "4kB"},
        {"MetricName": "odd", "MetricExpr": "#odd", "MetricGroup": "G"},
    ]);
    fs::write(folder.path().join("mine.json"), metrics.to_string()).unwrap();
    let with_files = |words: &str| {
        let mut command = pmcwatch(words);
        command.arg("--event-dir").arg(folder.path());
        command
    };
    let recording = folder.path().join("run.pmc");
    let mut record = with_files("record --frames -e faults,minor-faults -M g");
    let live = record.arg("-o").arg(&recording).args(["--", "true"]).run().frame();
    let expected = 4.0 * live.value("minor-faults") / live.value("faults");
    assert_near("Minor", live.metric("Minor"), expected, 1e-9);
    assert_contains(&live.warnings(), "left out odd");
    let replayed = pmcwatch("replay --frames").arg(&recording).run().frame();
    assert_eq!(replayed["metrics"], live["metrics"]);

    let listed = with_files("list --json g").run().success().json();
    let offers = listed["metrics"].as_array().unwrap().iter().filter(|one| one["groups"][0] == "G");
    let verdicts: Vec<_> = offers.map(|one| json!([one["name"], one["reason_code"]])).collect();
    assert_eq!(verdicts, [json!(["Minor", null]), json!(["odd", "metric_unreadable"])]);
}

fn an_import_that_fails_keeps_the_saved_list() {
    let folder = TempDir::new().unwrap();
    let (perf, events) = (folder.path().join("perf"), folder.path().join("events"));
    let import = |list: &str| {
        let script = format!("#!/bin/sh\n[ $1 = --version ] && exec echo perf 9\n{list}\n");
        fs::write(&perf, script).unwrap();
        fs::set_permissions(&perf, fs::Permissions::from_mode(0o755)).unwrap();
        pmcwatch("list --import-perf").arg(&perf).arg("--event-dir").arg(&events).run()
    };
    let saved = import(r#"echo '[{"MetricName": "kept", "MetricExpr": "1"}]'"#);
    assert_contains(&saved.success().stdout, "0 events and 1 metric of perf 9");
    assert_contains(&import("echo '[]'").exits(1).stderr, "nothing is saved");
    assert_contains(&import("echo '[{'").exits(1).stderr, "broken JSON");
    assert_contains(&import("echo no kernel >&2; false").exits(1).stderr, "no kernel");
    let listed = pmcwatch("list --json kept --event-dir").arg(&events).run();
    assert_eq!(listed.success().json()["metrics"][0]["name"], "kept");
}

/// One input of `own` is in the list, and the other is opened for the formula.
fn metrics_take_vendor_events_and_come_from_perf() {
    let formula = "frontend_retired.latency_ge_2 / topdown-retiring";
    let stat = format!("pmcwatch stat --frames -e topdown-retiring --metric 'own={formula}'");
    let guest = Guest::new("sapphirerapids").icount(2);
    let named = "pmcwatch stat --frames -M CPI,Average_Frequency";
    let results = guest
        .step("own", &format!("{stat} -- workload burn 100"))
        .prepare("pmcwatch list --import-perf")
        .step("command", &format!("{named} -- workload burn 100"))
        .step("system", &format!("{named} -a -- workload burn 100"))
        .boot();
    let core = LabCore::of("sapphirerapids");
    let expected = core.rate("frontend_retired") / core.rate("topdown-retiring");
    assert_near(formula, results["own"].frame().metric("own"), expected, 0.02);
    // With `icount`, QEMU's time-stamp counter ticks at 1 GHz. perf would double that under -a.
    let ghz = core.rate("cycles") / core.rate("ref-cycles");
    for target in ["command", "system"] {
        let frame = results[target].frame();
        assert_near("CPI", frame.metric("CPI"), 1.0 / core.expected.ipc(), 0.02);
        assert_near("GHz", frame.metric("Average_Frequency"), ghz, 0.02);
    }
}

/// SMT is on, and the any-thread events need privilege.
fn skylake_has_topdown_without_privilege() {
    let results = Guest::new("skylake")
        .icount(2)
        .prepare("sysctl kernel.perf_event_paranoid=2")
        .user_step("user", "pmcwatch stat --frames -- workload loop 60000000")
        .boot();
    let frame = results["user"].frame();
    LabCore::of("skylake").assert_topdown(&frame, 1);
    assert_eq!(frame["topdown"][0]["estimate"], true);
    // The clock runs in both modes, but cycles now stop in the kernel.
    let busy = frame.value("task-clock") / 1e9 / frame.interval();
    assert_near("CPUs", frame.metric("cpus"), busy, 1e-6);
    assert!(frame["metrics"]["ghz"].is_null(), "{frame:?}");
}

/// perf lists the events of any CPU that it is told of, with their terms.
fn built_in_codes_are_those_that_perf_opens() {
    let cpus = [
        ("sandybridge", "GenuineIntel-6-2A-7"),
        ("ivybridge", "GenuineIntel-6-3A-9"),
        ("haswell", "GenuineIntel-6-3C-3"),
        ("broadwell", "GenuineIntel-6-3D-4"),
        ("skylake", "GenuineIntel-6-5E-3"),
        ("icelake", "GenuineIntel-6-7E-5"),
        ("sapphirerapids", "GenuineIntel-6-8F-8"),
        ("zen2", "AuthenticAMD-23-31-0"),
        ("zen3", "AuthenticAMD-25-1-1"),
    ];
    let sysfs = "export SYSFS_PATH=/tmp/sys; at=$SYSFS_PATH/bus/event_source/devices/cpu";
    let mut guest =
        Guest::new("nopmu").prepare(&format!("{sysfs}; mkdir -p $at; echo 4 >$at/type"));
    for (machine, id) in cpus {
        guest = guest.step(machine, &format!("PERF_CPUID={id} perf list --details pmu"));
    }
    let results = guest.boot();
    for (name, _) in cpus {
        let machine = Machine::named(name).unwrap();
        compare_with_perf(&machine.core_pmus()[0], &results[name].success().stdout);
    }
}

/// In perf's listing, a name is followed by its description and then `cpu/TERMS/`.
fn compare_with_perf(pmu: &Pmu, listing: &str) {
    let (mut perfs, mut name) = (HashMap::new(), "");
    for line in listing.lines() {
        if let Some(terms) = line.trim().strip_prefix("cpu/") {
            perfs.insert(name, terms.trim_end_matches('/'));
        } else if line.starts_with("  ") && !line.starts_with("   ") {
            name = line.split_whitespace().next().unwrap();
        }
    }
    let ours = built_in::definitions(&pmu.name, pmu.cpu);
    let shared: Vec<_> = ours.iter().filter(|own| perfs.contains_key(own.name.as_str())).collect();
    assert!(shared.len() * 10 >= ours.len() * 9, "{:?}: only {}", pmu.cpu, shared.len());
    let differs = |own: &&&Definition| {
        pmu.encode(own.terms.as_ref().unwrap()) != pmu.encode(perfs[own.name.as_str()])
    };
    let differences: Vec<_> =
        shared.iter().filter(differs).map(|own| (&own.name, perfs[own.name.as_str()])).collect();
    assert_eq!(differences, [], "{:?}", pmu.cpu);
}
