//! The topdown tree below level 2, under the kernel's own Intel driver.

use std::sync::LazyLock;

use crate::support::*;

const TO_LATENCY: [&str; 4] = ["backend_bound", "memory_bound", "dram_bound", "mem_latency"];
const TO_BANDWIDTH: [&str; 4] = ["backend_bound", "memory_bound", "dram_bound", "mem_bandwidth"];
const TO_CODE: [&str; 4] = ["frontend_bound", "fetch_latency", "icache_misses", "code_l2_hit"];

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        ice_lake_is_followed_to_memory_bandwidth: [Lab],
        skylake_is_followed_to_memory_latency: [Lab],
        a_change_of_phase_is_followed_both_ways: [Lab],
        golden_cove_counts_memorys_level_3_without_multiplexing: [Lab],
        a_step_that_opens_late_misses_no_child: [Lab],
        forks_succeed_while_the_steps_change: [Lab],
        a_replay_shows_the_same_tree: [Lab],
    ]
}

fn path(frame: &Frame) -> Vec<&str> {
    let names = frame["topdown"][0]["path"].as_array().into_iter().flatten();
    names.filter_map(|name| name.as_str()).collect()
}

/// Fails unless the frame has this path, and each node on it is within a point. Gives the worst.
#[track_caller]
fn assert_path(frame: &Frame, nodes: [&str; 4], expected: &Expected) -> f64 {
    assert_eq!(path(frame), nodes, "{frame:?}");
    let on_path = expected.shares(4).filter(|(name, _)| nodes.contains(name));
    let errors = on_path.map(|(name, percent)| (100.0 * frame.share("cpu", name) - percent).abs());
    let worst = errors.reduce(f64::max).unwrap();
    assert!(is_within(worst, 1.0), "a node on the path is {worst:.2} points off in {frame:?}");
    worst
}

fn follows_and_counts_whole_tree(machine: &str, nodes: [&str; 4]) {
    let results = Guest::new(machine)
        .icount(3)
        .step("command", "pmcwatch stat --frames --drill -- workload burn 2500")
        .step("system", "pmcwatch stat --frames --drill -a -- workload burn 2500")
        .step("whole tree", "pmcwatch stat --frames --td-level 4 -- workload burn 700")
        .boot();
    let core = LabCore::of(machine);
    for step in ["command", "system", "whole tree"] {
        let worst = assert_path(&results[step].frame(), nodes, &core.expected);
        show(&format!("{machine} {step}: path {worst:.2}"));
    }
    let frame = results["whole tree"].frame();
    show(&format!("{machine}: every node {:.2}", core.assert_topdown(&frame, 4)));
}

fn ice_lake_is_followed_to_memory_bandwidth() {
    follows_and_counts_whole_tree("icelake-deep", TO_BANDWIDTH);
}

fn skylake_is_followed_to_memory_latency() {
    follows_and_counts_whole_tree("skylake-deep", TO_LATENCY);
}

/// The phases last five seconds, so each long run sees a change each way. Its load is light, as the
/// guest skips idle time.
static SHIFTING: LazyLock<Outputs> = LazyLock::new(|| {
    let load = "sh -c 'for _ in $(seq 125); do workload burn 8; sleep 0.11; done'";
    let children = "sh -c 'workload burn 700 & (workload burn 500; workload burn 100); wait'";
    let forks = "sh -c 'for _ in 1 2 3 4 5 6; do (for _ in $(seq 80); do /bin/true; done; echo done) & \
        done; wait'";
    let drill = "--frames --drill -I";
    Guest::new("sapphirerapids-shift")
        .icount(2)
        .step("command", &format!("pmcwatch record -o run.pmc {drill} 500 -- {load}"))
        .step("replay", "pmcwatch replay run.pmc --frames")
        .step("system", &format!("pmcwatch stat -a {drill} 500 -- {load}"))
        .step("step", "pmcwatch stat --frames -M tma_memory_bound_group -- workload burn 100")
        .step("forks", &format!("pmcwatch stat --frames --drill -- {forks}"))
        // In longer turns, less is lost while the emulated kernel changes the events.
        .prepare("echo 12 >/sys/bus/event_source/devices/cpu/perf_event_mux_interval_ms")
        .step("children", &format!("pmcwatch stat --frames --drill -- {children}"))
        .outputs()
});

fn a_change_of_phase_is_followed_both_ways() {
    let core = LabCore::of("sapphirerapids-shift");
    let phases = [(TO_LATENCY, &core.expected), (TO_CODE, &core.then)];
    for step in ["command", "system"] {
        let frames = SHIFTING[step].frames();
        // The IPC tells the phase, whatever is being followed. An interval can hold both.
        let phase_of = |frame: &Frame| {
            let is_near = |ipc: f64| (frame.metric("ipc") / ipc - 1.0).abs() < 0.005;
            phases.iter().position(|(_, expected)| is_near(expected.ipc()))
        };
        let whole = &frames[..frames.len() - 1];
        let (mut followed, mut slowest, mut worst) = (Vec::new(), 0, 0.0_f64);
        for stretch in whole.chunk_by(|one, next| phase_of(one) == phase_of(next)) {
            let Some(phase) = phase_of(&stretch[0]).filter(|_| stretch.len() > 4) else { continue };
            let (nodes, expected) = phases[phase];
            let arrival = stretch.iter().position(|frame| path(frame) == nodes);
            // With the interval in which the phase changed, that makes five.
            let arrival = arrival.filter(|at| *at < 4).unwrap_or_else(|| panic!("{stretch:#?}"));
            for frame in &stretch[arrival..] {
                worst = worst.max(assert_path(frame, nodes, expected));
            }
            let settled = &stretch[arrival + 1..];
            let is_exact = |frame: &Frame| frame["topdown"][0]["estimate"] == false;
            assert!(settled.iter().all(is_exact), "the layout still changes: {settled:#?}");
            slowest = slowest.max(arrival + 2);
            followed.push(phase);
        }
        let has_change = |change: [usize; 2]| followed.windows(2).any(|pair| pair == change);
        assert!(has_change([0, 1]) && has_change([1, 0]), "{followed:?} in {frames:#?}");
        show(&format!("shift {step}: within {slowest} intervals, path {worst:.2}"));
    }
}

fn golden_cove_counts_memorys_level_3_without_multiplexing() {
    let nodes = ["memory_bound", "l1_bound", "l2_bound", "l3_bound", "dram_bound", "store_bound"];
    let frame = SHIFTING["step"].frame();
    assert_eq!(frame["topdown"][0]["estimate"], false, "{frame:?}");
    assert!(frame.rows("groups").iter().all(|group| group["counted"] == 1.0), "{frame:?}");
    let units = nodes.map(|node| frame["topdown"][0]["units"][node].as_str().unwrap());
    assert_eq!(units, ["slots", "cycles", "cycles", "cycles", "cycles", "cycles"]);
}

/// Two children run before the first step opens, and a third starts after the last.
fn a_step_that_opens_late_misses_no_child() {
    let frame = SHIFTING["children"].frame();
    assert!(frame["topdown"][0]["partly_counted"].is_object(), "no step opened: {frame:?}");
    let ran_us = frame.value("task-clock") / 1e3;
    assert!(ran_us > 1300e3, "{frame:?}");
    let cycles = LabCore::of("sapphirerapids-shift").rate("cycles") * ran_us;
    assert_near("cycles", frame.value("cycles"), cycles, 0.02);
}

/// A child inherits its parent's groups, and the driver refuses a topdown metric that has lost its
/// leader. The fork would fail with it.
fn forks_succeed_while_the_steps_change() {
    let output = &SHIFTING["forks"];
    assert_eq!(output.stdout, "done\n".repeat(6), "{}", output.stderr);
    assert!(output.stderr.contains(r#""state":"scaled""#), "no step opened: {}", output.stderr);
}

fn a_replay_shows_the_same_tree() {
    let trees = |step: &str| -> Vec<serde_json::Value> {
        SHIFTING[step].frames().iter().map(|frame| frame["topdown"].clone()).collect()
    };
    let live = trees("command");
    assert!(live.iter().any(|tree| tree[0]["paused"]["l2_bound"]["age"].as_f64() > Some(0.2)));
    assert_eq!(live, trees("replay"));
}
