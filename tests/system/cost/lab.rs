//! The benchmarks on the lab's machines.

use std::collections::HashMap;

use serde_json::Value;

use super::{entries, number, read_row, slowdown_row};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        arm_reads_cost_what_a_c_loop_measures: [Lab],
        arm_slowdowns_stand_out_from_the_control: [Lab],
        rdpmc_agrees_with_read_on_both_core_types: [Lab],
    ]
}

#[track_caller]
fn assert_user_space_agreed(report: &Value) {
    let agreement = &report["agreement"];
    assert!(agreement["mismatch"].is_null(), "{agreement}");
    for trial in ["user_space_comparisons", "reschedules", "multiplexed_out"] {
        assert!(number(&agreement[trial]) > 0.0, "{agreement}");
    }
}

#[track_caller]
fn reason(row: &Value) -> &str {
    row["reason"].as_str().unwrap_or_else(|| panic!("no reason in {row}"))
}

fn arm_reads_cost_what_a_c_loop_measures() {
    const C_LOOP_NS: f64 = 2_203.0;
    let results = Guest::new("arm")
        .user_step("forbidden", "pmcwatch cost")
        .step("off", "pmcwatch cost --json -n 2")
        .prepare("sysctl kernel.perf_user_access=1")
        .step("on", "pmcwatch cost --json -n 100 -e cycles,instructions")
        .prepare(
            "(while usleep 3000; do for on in 0 1; do \
             echo $on >/proc/sys/kernel/perf_user_access; usleep 300; done; done) & flipper=$!",
        )
        .step("withdrawn", "pmcwatch cost --json -n 2000 -e cycles")
        .prepare("kill $flipper")
        .boot();
    assert_contains(&results["forbidden"].exits(1).stderr, "perf_event_paranoid=3");

    let off = results["off"].success().json();
    assert_contains(reason(read_row(&off, "rdpmc", 1, false)), "kernel.perf_user_access=1");
    // The cycle counter and six general ones.
    assert_eq!(entries(&off).filter_map(|row| row["events"].as_u64()).max(), Some(7));

    let on = results["on"].success().json();
    let median = |method, cold| number(&read_row(&on, method, 2, cold)["median_ns"]);
    assert_near("a warm group read", median("group_read", false), C_LOOP_NS, 0.15);
    assert!(median("read", false) > 1.3 * median("group_read", false));
    // The Core2 anomaly: the first touch of each page faults, and then read() wins.
    assert_eq!(read_row(&on, "rdpmc", 2, true)["page_faults"], 2 * on["rounds"].as_u64().unwrap());
    assert!(median("rdpmc", true) > median("rdpmc", false) + C_LOOP_NS);
    // Unoptimised, the protocol is a thousand instructions. `tests/lab/run --release` gets here.
    if !cfg!(debug_assertions) {
        assert!(median("rdpmc", false) * 10.0 <= median("group_read", false));
    }
    assert_user_space_agreed(&on);

    assert_eq!(results["withdrawn"].success().json()["complete"], true);
}

fn arm_slowdowns_stand_out_from_the_control() {
    let results = Guest::new("arm")
        .step("pipe", "pmcwatch overhead --json -r 8 -w pipe -m launch,attach")
        .step("others", "pmcwatch overhead --json -r 8 -w hackbench,compute -m attach")
        .prepare("sysctl kernel.perf_event_paranoid=2")
        .user_step("user", "pmcwatch overhead --json -r 8 -m launch,system -- true")
        .boot();
    let [pipe, others, user] =
        ["pipe", "others", "user"].map(|step| results[step].success().json());
    let ratio = |report, workload, mode| number(&slowdown_row(report, workload, mode)["ratio"]);
    let attached = slowdown_row(&pipe, "pipe", "attach");
    assert_eq!(attached["verdict"], "slower");
    assert!(number(&attached["ratio"]) > 1.2 * ratio(&pipe, "pipe", "launch"), "{pipe}");
    assert_near("the control", ratio(&pipe, "pipe", "none"), 1.0, 0.05);
    assert_near("compute", ratio(&others, "compute", "attach"), 1.0, 0.05);

    // The cost of a switch comes from CPU time, and must account for the added wall time.
    let added_ns =
        number(&attached["run_ns"]) - number(&slowdown_row(&pipe, "pipe", "none")["run_ns"]);
    let per_switch = number(&attached["added_ns_per_switch"]["median"]);
    assert_near("the added time", per_switch * number(&attached["switches"]), added_ns, 0.1);
    assert!(number(&slowdown_row(&others, "hackbench", "attach")["switches"]) > 200.0, "{others}");
    assert!(slowdown_row(&others, "compute", "attach")["added_ns_per_switch"].is_null());

    assert_contains(reason(slowdown_row(&user, "command", "system")), "perf_event_paranoid=0");
    assert!(slowdown_row(&user, "command", "launch")["ratio"].is_number());
}

fn rdpmc_agrees_with_read_on_both_core_types() {
    let results = Guest::new("alderlake")
        .step("core", "pmcwatch cost --json -n 2 -C 0")
        .step("atom", "pmcwatch cost --json -n 2 -C 1")
        .step("topdown", "pmcwatch cost --json -n 2 -e topdown-retiring")
        .boot();
    for core_type in ["core", "atom"] {
        let report = results[core_type].success().json();
        assert_user_space_agreed(&report);
        assert_eq!(read_row(&report, "rdpmc", 4, false)["samples"], 2);
    }
    let topdown = results["topdown"].success().json();
    assert_eq!(topdown["events"][0], "slots");
    assert_contains(reason(read_row(&topdown, "rdpmc", 2, false)), "not for topdown events");

    let results = Guest::new("skylake")
        .step(
            "traced",
            "strace -ff -o calls -e perf_event_open,mmap pmcwatch cost --json -n 1 -e cycles",
        )
        .step("calls", "cat calls.*")
        .step("stat", &traced("stat -e cycles,instructions,branches -- true"))
        .step(
            "overhead",
            &traced("overhead -r 8 -m launch -e cycles,instructions,branches -- true"),
        )
        .boot();
    assert_user_space_agreed(&results["traced"].success().json());
    only_own_events_are_mapped(&results["calls"].stdout);
    // In each of its rounds, `overhead` opens the groups that `stat` does.
    let [stat, overhead] =
        ["stat", "overhead"].map(|step| inherited_events(&results[step].success().stdout));
    assert!(stat.contains(&("PERF_COUNT_HW_INSTRUCTIONS", false)), "{stat:?}");
    assert_eq!(overhead, stat.repeat(8));
}

fn traced(words: &str) -> String {
    format!("strace -o /tmp/opens -e perf_event_open pmcwatch {words} >/dev/null && cat /tmp/opens")
}

/// Each counter that was opened for a launched command, and whether it leads a group.
fn inherited_events(calls: &str) -> Vec<(&str, bool)> {
    let mut events = Vec::new();
    for call in calls.lines().filter(|call| call.contains("inherit=1") && !call.contains("DUMMY")) {
        let (_, config) = call.split_once("config=").unwrap();
        let group = call.rsplit(", ").nth(1).unwrap();
        events.push((config.split(',').next().unwrap(), group == "-1"));
    }
    events
}

/// The page of another task's event gives garbage, and no error.
fn only_own_events_are_mapped(calls: &str) {
    let (mut task_of, mut foreign, mut mapped) = (HashMap::new(), 0, 0);
    for line in calls.lines() {
        let Some((call, result)) = line.rsplit_once(" = ") else { continue };
        let from_last: Vec<&str> = call.rsplit(", ").collect();
        if call.starts_with("perf_event_open(") {
            task_of.insert(result, from_last[3]);
            foreign += u32::from(from_last[3] != "0");
        } else if call.contains("MAP_SHARED") {
            assert_eq!(task_of[from_last[1]], "0", "{line}");
            mapped += 1;
        }
    }
    assert!(foreign > 0 && mapped > 0, "{calls}");
}
