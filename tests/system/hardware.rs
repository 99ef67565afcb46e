//! Hardware counters, on the lab's machines. Expected figures are those of each machine's file.

use std::sync::LazyLock;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        arm_counts_a_loop_of_known_length: [Lab],
        x86_counts_a_loop_of_known_length: [Lab],
        more_events_than_counters_are_scaled: [Lab],
        a_starved_event_has_no_number_and_no_ratio: [Lab],
        a_group_that_never_runs_is_split: [Lab],
        a_topdown_event_alone_gets_its_leader: [Lab],
        user_and_kernel_mode_add_up: [Lab],
        an_idle_cpu_counts_next_to_nothing: [Lab],
        slots_do_not_jump_after_a_turn_in_the_kernel: [Lab],
        figures_follow_the_phases: [Lab],
        dead_counters_are_reported: [Lab],
    ]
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
    show(&format!("arm loop: {}", alone.value("instructions:u")));
    let crowded = results["crowded"].frame();
    assert_eq!(crowded.rows("counters").len(), 12);
    for counter in crowded.rows("counters") {
        assert_eq!(counter["state"], "scaled");
        assert_near("instructions", counter["value"].as_f64().unwrap(), 500e6, 0.02);
        show(&format!("arm loop, scaled: {}", counter["value"]));
    }
}

static ICELAKE: LazyLock<Outputs> = LazyLock::new(|| {
    let stat = "pmcwatch stat --frames";
    let modes = "instructions,instructions:u,instructions:k";
    Guest::new("icelake-exact")
        .step("loop", &format!("{stat} -e {modes} -- workload loop 50000000"))
        .step("alone", &format!("{stat} -e topdown-retiring,cycles -- workload burn 20"))
        .step("idle", &format!("{stat} -a -e cycles -- sleep 5"))
        .outputs()
});

fn x86_counts_a_loop_of_known_length() {
    let frame = ICELAKE["loop"].frame();
    assert_eq!(frame.state("instructions:u"), "exact");
    assert_near("instructions", frame.value("instructions:u"), 100e6, 0.001);
    show(&format!("x86 loop: {}", frame.value("instructions:u")));
}

fn user_and_kernel_mode_add_up() {
    let frame = ICELAKE["loop"].frame();
    let [user, kernel] = ["instructions:u", "instructions:k"].map(|event| frame.value(event));
    assert!(kernel > 0.0 && kernel < user / 10.0, "{frame:?}");
    assert_near("the kernel's part", frame.value("instructions") - user, kernel, 0.01);
}

fn an_idle_cpu_counts_next_to_nothing() {
    let frame = ICELAKE["idle"].frame();
    let one_busy_cpu = LabCore::of("icelake-exact").rate("cycles") * 1e6 * frame.interval();
    assert!((1.0..one_busy_cpu / 10.0).contains(&frame.value("cycles")), "{frame:?}");
}

fn a_topdown_event_alone_gets_its_leader() {
    let (frame, core) = (ICELAKE["alone"].frame(), LabCore::of("icelake-exact"));
    assert_eq!(frame.rows("counters").len(), 2, "only what was asked for is listed");
    let expected = core.rate("topdown-retiring") / core.rate("cycles");
    assert_near("a cycle", frame.value("topdown-retiring") / frame.value("cycles"), expected, 0.02);
}

/// Six events for Skylake's four general counters.
const CROWD: [&str; 6] = [
    "branches",
    "branch-misses",
    "cache-references",
    "cache-misses",
    "L1-dcache-loads",
    "L1-dcache-load-misses",
];

static SKYLAKE: LazyLock<Outputs> = LazyLock::new(|| {
    let stat = "pmcwatch stat --frames -p $pid";
    let hold = "perf stat -o /dev/null -a -e '{branches,branches,branches,branches}:D' --";
    let group = "{cycles,branches,branch-misses,cache-references,cache-misses}";
    let crowd = CROWD.join(",");
    Guest::new("skylake")
        .icount(2)
        .prepare("pid=$(workload -d exec workload loop 99999999999); kill -USR1 $pid")
        .step("crowd", &format!("{stat} -e task-clock,{crowd} -I 400 --interval-count 2"))
        .step(
            "starved",
            &format!(
                "{hold} {stat} -e task-clock,branches,branch-misses -I 200 --interval-count 2"
            ),
        )
        .step("watchdog", &format!("{stat} -e '{group}' -I 200 --interval-count 3"))
        .outputs()
});

fn more_events_than_counters_are_scaled() {
    let (frames, core) = (SKYLAKE["crowd"].frames(), LabCore::of("skylake"));
    assert_eq!(frames.len(), 2);
    for event in CROWD {
        for frame in &frames {
            assert_eq!(frame.state(event), "scaled");
            let raw = frame.counter(event)["raw"].as_f64().unwrap();
            assert_near("raw / counted", raw / frame.counted(event), frame.value(event), 0.001);
        }
        let expected = core.rate(event) * total(&frames, "task-clock") / 1000.0;
        assert_near(event, total(&frames, event), expected, 0.03);
    }
}

fn a_starved_event_has_no_number_and_no_ratio() {
    let frame = SKYLAKE["starved"].frames().pop().unwrap();
    assert!(frame.value("task-clock") > 0.0);
    assert_eq!(frame.state("branches"), "starved");
    assert_contains(frame.reason("branches"), "counter");
    assert!(frame["metrics"]["branch_miss_ratio"].is_null(), "{frame:?}");
}

/// The group fits only an empty PMU, and the NMI watchdog holds a counter.
fn a_group_that_never_runs_is_split() {
    let frames = SKYLAKE["watchdog"].frames();
    let last = frames.last().unwrap();
    let core = LabCore::of("skylake");
    let expected = core.rate("branch-misses") / core.rate("branches");
    assert_near("miss ratio", last.metric("branch_miss_ratio"), expected, 0.02);
    assert!(last.value("cycles") > 0.0 && last.value("cache-misses") > 0.0, "{last:?}");
    assert_contains(&frames.iter().map(Frame::warnings).collect::<String>(), "watchdog");
}

/// In user mode, the idle CPU has turns without a single slot. Beside a second group with `slots`,
/// the driver would then go on from that group's count, which starts at 2^47. So would a task
/// that moves, within one system call, to the CPU where `slots` has run in a trial.
fn slots_do_not_jump_after_a_turn_in_the_kernel() {
    let stat = "pmcwatch stat --frames --all-user -a -e slots --td-level 2 -I 10";
    let guest = Guest::new("icelake").icount(3).append("nmi_watchdog=0");
    let moved =
        "taskset -c 1 dd if=/dev/urandom of=/dev/null bs=200M 2>/dev/null & pid=$!; sleep 0.05
        taskset -c 0 pmcwatch stat --frames --all-user -p $pid -- sh -c '
        sleep 0.02; taskset -pc 0 $pid; sleep 0.02; kill -USR1 $pid; sleep 0.02'; kill $pid";
    let guest = guest.step("moved", moved);
    let results = guest.step("stat", &format!("{stat} -- workload touch 4000")).boot();
    assert!(results["moved"].frame().value("instructions") > 0.0);
    let frames = results["stat"].frames();
    let seconds = frames.last().unwrap().time();
    let most = 2.0 * LabCore::of("icelake").rate("slots") * 1e6 * seconds;
    let seen: f64 = frames.iter().filter_map(|frame| frame.counter("slots")["raw"].as_f64()).sum();
    assert!((1.0..most).contains(&seen), "{seen} slots in {seconds} s");
}

fn figures_follow_the_phases() {
    let stat = "pmcwatch stat --frames --td-level 2 -I 200 --interval-count 10";
    let guest = Guest::new("phased").icount(3).phase_ms(1000);
    let results = guest.step("stat", &format!("{stat} -- workload loop 999999999")).boot();
    let (frames, core) = (results["stat"].frames(), LabCore::of("phased"));
    let seen = [&core.expected, &core.then].map(|phase| {
        let fits = |frame: &&Frame| {
            (frame.metric("ipc") / phase.ipc() - 1.0).abs() <= 0.01
                && phase.worst_share(frame, "cpu", 2).1 <= 1.0
        };
        frames.iter().filter(fits).count()
    });
    // Only the two intervals in which the phase changes may fit neither.
    assert!(seen[0] >= 3 && seen[1] >= 3 && seen[0] + seen[1] >= 8, "{seen:?}: {frames:#?}");
}

fn dead_counters_are_reported() {
    let stat = "pmcwatch stat --frames -e task-clock,cycles,instructions -- workload burn 200";
    let frame = Guest::new("deadpmu").step("stat", stat).boot()["stat"].frame();
    assert!(frame.value("task-clock") > 0.0);
    assert_contains(frame.reason("cycles"), "dead");
    assert!(frame["metrics"]["ipc"].is_null(), "{frame:?}");
}
