//! IPC and topdown on a machine of each x86 family, under the kernel's own drivers.

use crate::support::*;

/// A machine, and the kernel to boot if it is not the machine's own.
const FAMILIES: [(&str, Option<&str>); 25] = [
    ("sandybridge", None),
    ("ivybridge", Some("6.1")),
    ("haswell", None),
    ("broadwell", None),
    ("skylake", None),
    ("icelake", None),
    ("icelake", Some("5.10")),
    ("sapphirerapids", None),
    ("graniterapids", None),
    ("alderlake", None),
    ("alderlake-n", None),
    ("meteorlake", None),
    ("lunarlake", None),
    ("arrowlake", None),
    ("silvermont", None),
    ("goldmont", None),
    ("tremont", None),
    ("clearwaterforest", None),
    ("zen2", None),
    ("zen4", None),
    ("zen5", None),
    ("zen6", None),
    ("vm-icelake", None),
    ("vm-sapphirerapids", None),
    ("vm-two-counters", None),
];

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let mut tests = tests![each_of_32_cpus_is_counted_and_cores_add_up: [Lab]];
    for (machine, kernel) in FAMILIES {
        let suffix = kernel.map(|version| format!("_on_linux_{version}")).unwrap_or_default();
        let name = format!("{}::{machine}{suffix}", module_path!());
        tests.push(trial(&name, &[Need::Lab], move || check(machine, kernel)));
    }
    tests
}

/// Counts a command on each kind of core, and then the whole system with all kinds busy.
fn check(machine: &str, kernel: Option<&str>) {
    let cores = LabMachine::named(machine).cores;
    let stat = "pmcwatch stat --frames --td-level 2";
    // The first seconds after a boot are not idle.
    let mut guest = Guest::new(machine).icount(3).prepare("sleep 10");
    if let Some(version) = kernel {
        guest = guest.kernel(version);
    }
    let mut all_busy = String::new();
    for (cpu, core) in cores.iter().enumerate() {
        // With two counters there are many groups, and each needs many turns.
        let burn = format!("workload burn {}", if core.general > 2 { 500 } else { 2500 });
        guest = guest.step(&core.pmu, &format!("taskset -c {cpu} {stat} -- {burn}"));
        all_busy += &format!("taskset -c {cpu} {burn} & ");
    }
    // On an idle CPU, a burst of pmcwatch's own work would fall in one group's turn and be scaled.
    let system = format!("taskset -c 0 {stat} -a -- sh -c '{all_busy} wait'");
    let results = guest.step("system", &system).boot();

    for core in &cores {
        for step in [core.pmu.as_str(), "system"] {
            let frame = results[step].frame();
            let ipc = match cores.len() {
                1 => frame.metric("ipc"),
                _ => ipc_of_core_type(&frame, &core.pmu),
            };
            assert_near("IPC", ipc, core.expected.ipc(), 0.01);
            let points = assert_shares_are_those_of(core, &frame);
            let percent = 100.0 * (ipc / core.expected.ipc() - 1.0).abs();
            show(&format!("{machine} {} {step}: IPC {percent:.2}%, shares {points:.2}", core.pmu));
        }
    }
}

#[track_caller]
fn ipc_of_core_type(frame: &Frame, pmu: &str) -> f64 {
    let core_type = frame.rows("core_types").into_iter().find(|row| row["pmu"] == pmu);
    core_type.and_then(|row| row["ipc"].as_f64()).unwrap_or_else(|| panic!("no {pmu}: {frame:?}"))
}

/// The frame has the shares of the machine's file and no others. Returns the largest error.
#[track_caller]
fn assert_shares_are_those_of(core: &LabCore, frame: &Frame) -> f64 {
    let topdown = frame.rows("topdown").into_iter().find(|entry| entry["pmu"] == *core.pmu);
    let shown = topdown.and_then(|entry| Some(entry["shares"].as_object()?.len())).unwrap_or(0);
    assert_eq!(shown, core.expected.shares(2).count(), "{}: {frame:?}", core.pmu);
    if shown == 0 { 0.0 } else { core.assert_topdown(frame, 2) }
}

/// Before Ice Lake, the system's slots come from events that count both threads of a core.
fn each_of_32_cpus_is_counted_and_cores_add_up() {
    let all_busy = "for cpu in $(seq 0 31); do taskset -c $cpu workload burn 30 & done; wait";
    let stat = format!("pmcwatch stat --frames -a -A -- sh -c '{all_busy}'");
    let results = Guest::new("cascadelake-32").step("stat", &stat).boot();
    let (frame, core) = (results["stat"].frame(), LabCore::of("cascadelake-32"));
    show(&format!("32 CPUs: shares {:.2}", core.assert_topdown(&frame, 1)));
    let cpus = frame.rows("cpus");
    assert_eq!(cpus.len(), 32);
    // Each CPU was busy for 30 ms or more. Its cycles may be an estimate.
    let least = core.rate("cycles") * 15_000.0;
    for cpu in &cpus {
        assert_near("a CPU's IPC", cpu.metric("ipc"), core.expected.ipc(), 0.01);
        assert!(cpu.value("cycles") >= least, "{cpu:?}");
    }
    assert_near("cycles", frame.value("cycles"), total(&cpus, "cycles"), 1e-6);
}
