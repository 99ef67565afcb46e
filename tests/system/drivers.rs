//! Machines on which the kernel's own drivers surprise: half a hybrid, an unknown one, and VMs.

use serde_json::Value;
use tempfile::TempDir;

use crate::check::{checks_that, faults, named};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        alder_lake_without_e_cores_is_no_hybrid: [Lab],
        a_hybrid_that_the_kernel_does_not_know_gets_no_topdown: [Lab],
        a_filtering_vm_names_each_cause_and_sets_the_driver_up_once: [Lab],
        a_driver_that_cannot_count_guests_still_counts: [Lab],
    ]
}

const SPIN: &str = "pmcwatch check --known-work spin=200";

#[track_caller]
fn listed<'a>(listing: &'a Value, event: &str) -> &'a Value {
    let found = listing["events"].as_array().unwrap().iter().find(|row| row["event"] == event);
    found.unwrap_or_else(|| panic!("no {event} in {listing:#}"))
}

fn alder_lake_without_e_cores_is_no_hybrid() {
    let results = Guest::new("alderlake-p-only")
        .icount(3)
        .step("stat", &format!("pmcwatch stat --frames -- {SPIN}"))
        .step("check", "pmcwatch check --json")
        .boot();
    LabCore::of("alderlake-p-only").assert_topdown(&results["stat"].frame(), 1);
    let frame = results["stat"].frame();
    assert_eq!(frame["warnings"], serde_json::json!([]));
    assert!(!frame.to_string().contains("cpu_atom"), "{frame:?}");

    let report = results["check"].success().json();
    assert_eq!(checks_that(&report, "skip"), "");
    assert_eq!(report["environment"]["pmus"]["cpu_atom"]["cpus"], "none");
}

fn a_hybrid_that_the_kernel_does_not_know_gets_no_topdown() {
    let results = Guest::new("meteorlake")
        .kernel("6.1")
        .icount(3)
        .step("stat", &format!("taskset 2 pmcwatch stat --frames -- {SPIN}"))
        .step("table", &format!("pmcwatch stat --topdown -- {SPIN}"))
        .step("list", "pmcwatch list --json uops_issued.any r1c2")
        .step("check", "pmcwatch check --json")
        .boot();
    let frame = results["stat"].frame();
    assert!(!frame.to_string().contains("backend_bound"), "{frame:?}");
    let e_core = &LabMachine::named("meteorlake").cores[1];
    assert_near("IPC", results["stat"].frame().metric("ipc"), e_core.expected.ipc(), 0.02);
    let table = results["table"].success();
    assert_contains(&format!("{}{}", table.stdout, table.stderr), "newer kernel");

    let listing = results["list"].success().json();
    assert_eq!(listed(&listing, "uops_issued.any")["reason_code"], "hybrid_unknown_to_kernel");
    assert_eq!(listed(&listing, "r1c2")["opens"], true);
    let report = results["check"].json();
    let topdown = named(&report, "checks", "topdown");
    assert_eq!(topdown["result"], "warn");
    assert_eq!(topdown["reason_code"], "hybrid_unknown_to_kernel");
}

fn a_filtering_vm_names_each_cause_and_sets_the_driver_up_once() {
    const COMMANDS: [&str; 5] =
        ["list", "plan", "cost -n 1", "overhead -r 8 -w compute -m attach", "check"];
    let mut guest = Guest::new("vm-sapphirerapids-filtered")
        .append("nmi_watchdog=0")
        .icount(3)
        .step("names", "pmcwatch list --json iTLB-loads LLC-loads")
        .prepare("cd /sys/kernel/tracing; echo p reserve_ds_buffers >kprobe_events")
        .prepare("echo 1 >events/kprobes/enable");
    for command in COMMANDS {
        guest = guest
            .step(command, &format!("pmcwatch {command} --json >/tmp/last && cat kprobe_profile"));
    }
    let results = guest.step("report", "cat /tmp/last").boot();
    let listing = results["names"].success().json();
    assert_eq!(listed(&listing, "iTLB-loads")["reason_code"], "not_on_this_cpu");
    assert_eq!(listed(&listing, "LLC-loads")["reason_code"], "no_filter_register");

    for (calls_so_far, command) in (1..).zip(COMMANDS) {
        let hits = results[command].success().stdout.split_whitespace().nth(1);
        assert_eq!(hits, Some(&*calls_so_far.to_string()), "{command}");
    }

    let report = results["report"].json();
    let topdown = named(&report, "checks", "topdown");
    assert_eq!([&report["result"], &topdown["result"]], ["warn", "warn"]);
    assert_eq!(topdown["reason_code"], "topdown_filtered");
}

/// Apple's driver cannot be booted, so a preloaded library refuses what that refuses.
fn a_driver_that_cannot_count_guests_still_counts() {
    let folder = TempDir::new().unwrap();
    let results = Guest::new("zen2")
        .icount(3)
        .file(faults("x86_64-linux-gnu-gcc-12", &folder))
        .prepare("FAULTS=no-guests LD_PRELOAD=/job/faults.so")
        .step("stat", &format!("pmcwatch stat --frames -e cycles,instructions -- {SPIN}"))
        .step("list", "pmcwatch list --json branches cycles:G")
        .step("check", "pmcwatch check --json")
        .boot();
    let ipc = LabCore::of("zen2").expected.ipc();
    assert_near("IPC", results["stat"].frame().metric("ipc"), ipc, 0.02);
    let listing = results["list"].success().json();
    assert_eq!(listed(&listing, "branches")["opens"], true);
    assert_eq!(listed(&listing, "cycles:G")["opens"], false);
    let report = results["check"].success().json();
    assert_contains(&checks_that(&report, "pass"), "rdpmc multiplexed_estimate rotation");
}
