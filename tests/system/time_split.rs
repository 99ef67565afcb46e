//! Where the time goes, and the diagnosis that is made of it.

use std::process::Command;
use std::sync::LazyLock;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        one_waiting_thread_shows_among_sleepers: [Counting, Compiler],
        a_sleeping_command_is_asleep: [Counting],
        root_sees_brief_children_wait: [Lab],
        a_user_is_told_what_was_not_seen: [Lab],
        a_cpu_limit_is_named: [Lab],
    ]
}

fn worth(frame: &Frame, part: &str) -> f64 {
    frame["time_worth"][part].as_f64().unwrap_or(0.0)
}

fn running(frame: &Frame) -> f64 {
    worth(frame, "user") + worth(frame, "kernel")
}

/// The thread reads its own run delay from the kernel once it is done.
fn one_waiting_thread_shows_among_sleepers() {
    let on_one_cpu = |words: &str| {
        let mut taskset = Command::new("taskset");
        let process = taskset.args(["-c", "0"]).arg(workload_path()).args(words.split(' ')).start();
        process.line();
        process
    };
    let target = on_one_cpu("straggler 32");
    let _rivals = [on_one_cpu("spin"), on_one_cpu("spin")];
    let (monitor, _) = watch(target.pid(), "-e task-clock --per-thread --summary");
    target.signal(nix::sys::signal::SIGUSR1);
    let waited_ns: f64 = target.line().parse().unwrap();
    monitor.frames_until(|frame| frame["time_worth"].is_object() && running(frame) == 0.0);
    let summary = monitor.interrupt().frames().pop().unwrap();

    assert_eq!(summary["diagnosis"]["code"], "waiting_for_cpu", "{summary:?}");
    assert!(worth(&summary, "asleep") > 30.0, "{summary:?}");
    let main = summary.rows("threads").into_iter().find(|row| row["tid"] == target.pid()).unwrap();
    for part in [&summary, &main] {
        let share = worth(part, "waiting") / (worth(part, "waiting") + running(part));
        assert_near("waiting", share, waited_ns / (waited_ns + 300e6), 0.05);
        assert!(part["activity"]["forced_switches"].as_u64().unwrap() >= 5, "{part:?}");
    }
}

fn a_sleeping_command_is_asleep() {
    let frame = pmcwatch("stat --frames -e task-clock -- sleep 2").run().frame();
    assert!(worth(&frame, "asleep") > 0.8 && worth(&frame, "unknown") == 0.0, "{frame:?}");
}

/// A fair scheduler gives each of three busy tasks a third of their one CPU.
static GUEST: LazyLock<Outputs> = LazyLock::new(|| {
    let brief = "pmcwatch stat --frames -e task-clock -- taskset -c 1 sh -c \
                 'for round in 1 2 3 4 5; do workload burn 60; done'";
    Guest::new("nopmu")
        .icount(3)
        .prepare("sysctl kernel.perf_event_paranoid=2")
        .prepare("rivals=$(taskset -c 1 workload -d spin; taskset -c 1 workload -d spin)")
        .step("root", brief)
        .user_step("user", brief)
        .prepare(
            "kill $rivals; cd /sys/fs/cgroup; echo +cpu >cgroup.subtree_control; mkdir job
             echo 25000 100000 >job/cpu.max; cd /job
             pid=$(workload -d spin); echo $pid >/sys/fs/cgroup/job/cgroup.procs",
        )
        .step("limited", "pmcwatch stat --frames -e task-clock -p $pid -- sleep 2")
        .step("cgroup", "pmcwatch stat -e task-clock -G job -- sleep 1; kill $pid")
        .outputs()
});

fn root_sees_brief_children_wait() {
    let frame = GUEST["root"].frame();
    let waiting = worth(&frame, "waiting");
    assert_near("waiting", waiting / (waiting + running(&frame)), 2.0 / 3.0, 0.06);
    assert_eq!(worth(&frame, "unknown"), 0.0);
    assert_eq!(frame["diagnosis"]["code"], "waiting_for_cpu");
}

/// Only the shell sleeps, so that is one thread's worth at most.
fn a_user_is_told_what_was_not_seen() {
    let frame = GUEST["user"].frame();
    assert!(worth(&frame, "asleep") < 1.05 && worth(&frame, "unknown") > 0.1, "{frame:?}");
    assert_near(
        "not running",
        worth(&frame, "waiting") + worth(&frame, "unknown"),
        2.0 / 3.0,
        0.15,
    );
}

fn a_cpu_limit_is_named() {
    let frame = GUEST["limited"].frame();
    assert_near("throttled", worth(&frame, "throttled"), 0.75, 0.1);
    assert_eq!(frame["diagnosis"]["code"], "throttled");
    assert_contains(&GUEST["cgroup"].success().stderr, "Diagnosis: Throttled");
}
