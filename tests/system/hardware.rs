//! Hardware counters, on the lab's machines. Expected figures are those of each machine's file.

use std::sync::LazyLock;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        arm_counts_a_loop_of_known_length: [Lab],
        skylake_gives_its_ipc_and_topdown: [Lab],
        more_events_than_counters_are_scaled: [Lab],
        a_starved_event_has_no_number_and_no_ratio: [Lab],
        a_group_that_never_runs_is_split: [Lab],
        icelake_gives_its_ipc_and_topdown: [Lab],
        a_topdown_event_alone_gets_its_leader: [Lab],
        sapphirerapids_gives_its_ipc_and_topdown: [Lab],
        zen4_gives_its_ipc_and_topdown: [Lab],
        figures_follow_the_phases: [Lab],
        dead_counters_are_reported: [Lab],
    ]
}

/// IPC, then the percent of retiring, bad speculation, frontend bound and backend bound.
struct Expected(f64, [f64; 4]);

impl Expected {
    /// Within 1% and one point.
    fn fits(&self, frame: &Frame) -> bool {
        let names = ["retiring", "bad_speculation", "frontend_bound", "backend_bound"];
        let fits = |(name, percent)| f64::abs(100.0 * frame.share("cpu", name) - percent) <= 1.0;
        (frame.metric("ipc") / self.0 - 1.0).abs() <= 0.01
            && names.into_iter().zip(self.1).all(fits)
    }

    fn holds_for_a_process_and_the_system(&self, outputs: &Outputs) {
        for target in ["process", "system"] {
            let frame = outputs[target].frame();
            assert!(self.fits(&frame), "{target}: {frame:?}");
        }
    }
}

fn with_default_events(machine: &str) -> Guest {
    Guest::new(machine)
        .prepare("pid=$(workload -d spin)")
        .step("process", "pmcwatch stat --frames -p $pid -- sleep 1")
        .step("system", "pmcwatch stat --frames -a -- sleep 1")
}

fn arm_counts_a_loop_of_known_length() {
    // Twelve events on six counters.
    let group = format!("{{{}}}", ["instructions:u"; 4].join(","));
    let crowded = format!("--as-given -e '{group},{group},{group}'");
    let stat = "pmcwatch stat --frames";
    // The emulator has one instruction count for all CPUs, so a second one would add to it.
    let results = Guest::new("arm")
        .append("maxcpus=1")
        .step("alone", &format!("{stat} -e instructions:u -- workload loop 50000000"))
        .step("crowded", &format!("{stat} {crowded} -- workload loop 250000000"))
        .boot();

    let alone = results["alone"].frame();
    assert_eq!(alone.state("instructions:u"), "exact");
    assert_near("instructions", alone.value("instructions:u"), 100e6, 0.001);
    let crowded = results["crowded"].frame();
    assert_eq!(crowded.rows("counters").len(), 12);
    for counter in crowded.rows("counters") {
        assert_eq!(counter["state"], "scaled");
        assert_near("instructions", counter["value"].as_f64().unwrap(), 500e6, 0.02);
    }
}

/// Six events for Skylake's four general counters, each with its rate a nanosecond.
const CROWD: [(&str, f64); 6] = [
    ("branches", 0.4),
    ("branch-misses", 0.008),
    ("cache-references", 0.05),
    ("cache-misses", 0.01),
    ("L1-dcache-loads", 0.6),
    ("L1-dcache-load-misses", 0.03),
];

static SKYLAKE: LazyLock<Outputs> = LazyLock::new(|| {
    let stat = "pmcwatch stat --frames -p $pid";
    let crowd = CROWD.map(|(event, _)| event).join(",");
    let hold = |events: &str| format!("perf stat -o /dev/null -a -e '{events}:D' --");
    let group = "{cycles,branches,branch-misses,cache-references,cache-misses}";
    with_default_events("skylake")
        .step("crowd", &format!("{stat} -e task-clock,{crowd} -I 700 --interval-count 2"))
        .step(
            "starved",
            &format!(
                "{} {stat} -e task-clock,branches,branch-misses -I 200 --interval-count 2",
                hold("{branches,branches,branches,branches}")
            ),
        )
        .step(
            "watchdog",
            &format!("{} {stat} -e '{group}' -I 400 --interval-count 3", hold("cycles")),
        )
        .outputs()
});

fn skylake_gives_its_ipc_and_topdown() {
    Expected(0.55, [30.0, 10.0, 20.0, 40.0]).holds_for_a_process_and_the_system(&SKYLAKE);
}

fn more_events_than_counters_are_scaled() {
    let frames = SKYLAKE["crowd"].frames();
    assert_eq!(frames.len(), 2);
    for (event, rate) in CROWD {
        for frame in &frames {
            assert_eq!(frame.state(event), "scaled");
            let raw = frame.counter(event)["raw"].as_f64().unwrap();
            assert_near("raw / counted", raw / frame.counted(event), frame.value(event), 0.001);
        }
        assert_near(event, total(&frames, event), rate * total(&frames, "task-clock"), 0.1);
    }
}

fn a_starved_event_has_no_number_and_no_ratio() {
    let frame = SKYLAKE["starved"].frames().pop().unwrap();
    assert!(frame.value("task-clock") > 0.0);
    assert_eq!(frame.state("branches"), "starved");
    assert_contains(frame.reason("branches"), "counter");
    assert!(frame["metrics"]["branch_miss_ratio"].is_null(), "{frame:?}");
}

/// A pinned `cycles` stands in for the NMI watchdog. The group fits only an empty PMU.
fn a_group_that_never_runs_is_split() {
    let frames = SKYLAKE["watchdog"].frames();
    let last = frames.last().unwrap();
    assert_near("miss ratio", last.metric("branch_miss_ratio"), 0.02, 0.02);
    assert!(last.value("cycles") > 0.0 && last.value("cache-misses") > 0.0, "{last:?}");
    assert_contains(&frames.iter().map(Frame::warnings).collect::<String>(), "watchdog");
}

static ICELAKE: LazyLock<Outputs> = LazyLock::new(|| {
    with_default_events("icelake")
        .step("alone", "pmcwatch stat --frames -e topdown-retiring,cycles -p $pid -- sleep 0.5")
        .outputs()
});

fn icelake_gives_its_ipc_and_topdown() {
    Expected(1.2, [25.0, 7.0, 32.0, 36.0]).holds_for_a_process_and_the_system(&ICELAKE);
}

fn a_topdown_event_alone_gets_its_leader() {
    let frame = ICELAKE["alone"].frame();
    assert_eq!(frame.rows("counters").len(), 2, "only what was asked for is listed");
    assert_near("a cycle", frame.value("topdown-retiring") / frame.value("cycles"), 1.25, 0.05);
}

fn sapphirerapids_gives_its_ipc_and_topdown() {
    let outputs = with_default_events("sapphirerapids").outputs();
    Expected(2.0, [35.0, 8.0, 12.0, 45.0]).holds_for_a_process_and_the_system(&outputs);
}

fn zen4_gives_its_ipc_and_topdown() {
    let outputs = with_default_events("zen4").outputs();
    Expected(1.5, [28.0, 4.0, 18.0, 40.0]).holds_for_a_process_and_the_system(&outputs);
}

fn figures_follow_the_phases() {
    let stat = "pmcwatch stat --frames -a --td-level 2 -I 1000 --interval-count 7";
    let frames = Guest::new("phased").step("stat", stat).boot()["stat"].frames();
    let phases = [Expected(2.0, [35.0, 8.0, 12.0, 45.0]), Expected(0.5, [10.0, 3.0, 5.0, 82.0])];
    let seen =
        phases.each_ref().map(|phase| frames.iter().filter(|frame| phase.fits(frame)).count());
    for (phase, memory_bound) in phases.iter().zip([0.33, 0.74]) {
        for frame in frames.iter().filter(|frame| phase.fits(frame)) {
            assert!(
                (frame.share("cpu", "memory_bound") - memory_bound).abs() <= 0.015,
                "{frame:?}"
            );
        }
    }
    // Only an interval in which the phase changes may fit neither.
    let changes = (frames.last().unwrap().time() / 5.0).ceil() as usize;
    assert!(seen[0] > 0 && seen[1] > 0 && seen[0] + seen[1] + changes >= 7, "{frames:#?}");
}

fn dead_counters_are_reported() {
    let stat = "pmcwatch stat --frames -e task-clock,cycles,instructions -- workload burn 200";
    let frame = Guest::new("deadpmu").step("stat", stat).boot()["stat"].frame();
    assert!(frame.value("task-clock") > 0.0);
    assert_contains(frame.reason("cycles"), "dead");
    assert!(frame["metrics"]["ipc"].is_null(), "{frame:?}");
}
