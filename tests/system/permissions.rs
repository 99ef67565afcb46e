//! A machine without a PMU, and a user without privileges.

use std::sync::LazyLock;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        software_events_count_beside_a_missing_pmu: [Lab],
        each_refusal_has_its_own_remedy: [Lab],
        without_kernel_mode_it_falls_back_and_says_so: [Lab],
        each_paranoid_level_grants_what_it_should: [Lab],
        a_setuid_exec_is_not_shown_as_idle: [Lab],
    ]
}

const PARANOID: &str = "/proc/sys/kernel/perf_event_paranoid";

static GUEST: LazyLock<Outputs> = LazyLock::new(|| {
    let own = "pmcwatch stat --frames -e task-clock,faults,cs,migrations,faults:k \
               -- sh -c 'workload touch 1000; sleep 0.01'";
    let system = "pmcwatch stat --frames -a -e cs -- sleep 0.05";
    let level = |level: i32| format!("echo {level} >{PARANOID}");
    Guest::new("nopmu")
        .prepare("roots=$(workload -d sleepers 1)")
        .step("group", "pmcwatch stat --frames -e '{task-clock,cycles}' -- workload burn 20")
        .step("default", "pmcwatch stat --frames -- workload burn 20")
        .prepare(&level(4))
        .user_step("own at 4", own)
        .prepare(&level(3))
        .user_step("own at 3", own)
        .prepare(&level(2))
        .user_step("own at 2", own)
        .user_step("seccomp", "workload seccomp pmcwatch stat -e faults -- true")
        .user_step("foreign", "pmcwatch stat -e faults -p $roots -- true")
        .prepare("cp workload /tmp/setuid && chmod 4755 /tmp/setuid")
        .user_step(
            "setuid",
            "pid=$(workload -d exec /tmp/setuid burn 2000)
             pmcwatch stat --frames -I 100 -e task-clock -p $pid \
                 -- sh -c \"kill -USR1 $pid; sleep 1.5\"",
        )
        .prepare(&level(1))
        .user_step("own at 1", own)
        .user_step("system at 1", system)
        .prepare(&level(0))
        .user_step("system at 0", system)
        .outputs()
});

fn software_events_count_beside_a_missing_pmu() {
    for frame in [GUEST["group"].frame(), GUEST["default"].frame()] {
        assert_eq!((frame.state("task-clock"), frame.state("cycles")), ("exact", "unsupported"));
        assert!(frame.value("task-clock") > 15e6, "{frame:?}");
        assert_contains(frame.reason("cycles"), "PMU");
        assert!(frame["metrics"]["ipc"].is_null(), "a ratio without its inputs: {frame:?}");
    }
}

fn each_refusal_has_its_own_remedy() {
    let message = |step: &str| GUEST[step].exits(1).stderr.as_str();
    for level in [3, 4] {
        let paranoid = message(&format!("own at {level}"));
        assert_contains(paranoid, &format!("perf_event_paranoid={level}"));
        assert_contains(paranoid, "sysctl kernel.perf_event_paranoid=2");
    }
    assert_contains(message("seccomp"), "seccomp");
    assert_contains(message("seccomp"), "--cap-add");
    assert_contains(message("foreign"), "another user");
    assert_contains(message("foreign"), "sudo");
    assert!(!message("seccomp").contains("paranoid") && !message("foreign").contains("paranoid"));
}

fn without_kernel_mode_it_falls_back_and_says_so() {
    let frame = GUEST["own at 2"].frame();
    assert!(frame.value("faults") >= 1000.0, "{frame:?}");
    assert_contains(&frame.warnings(), "user mode");
    for event in ["cs", "migrations", "faults:k"] {
        assert_eq!(frame.state(event), "denied");
        assert_contains(frame.reason(event), "kernel");
    }
}

fn each_paranoid_level_grants_what_it_should() {
    let frame = GUEST["own at 1"].frame();
    assert!(frame.value("cs") >= 1.0 && frame.warnings().is_empty(), "{frame:?}");
    assert_contains(&GUEST["system at 1"].exits(1).stderr, "kernel.perf_event_paranoid=0");
    assert!(GUEST["system at 0"].frame().value("cs") >= 1.0);
}

/// The kernel detaches the counters without a word, while the program goes on burning CPU time.
fn a_setuid_exec_is_not_shown_as_idle() {
    let frames = GUEST["setuid"].frames();
    let last = frames.last().unwrap();
    assert_contains(&last.warnings(), "setuid");
    assert_ne!(last.state("task-clock"), "idle", "{last:?}");
}
