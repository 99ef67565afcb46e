//! Attaching to processes and threads: everything is counted, and counted once.

use nix::sys::signal::Signal;
use procfs::process::Process;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        page_faults_match_getrusage: [Counting, Compiler],
        no_children_keeps_only_the_threads: [Counting, Compiler],
        overlapping_targets_count_once: [Counting, Compiler],
        a_launched_command_counts_with_its_children: [Counting, Compiler],
        a_thread_target_leaves_out_the_others: [Counting, Compiler],
        the_monitor_never_counts_itself: [Counting, Compiler],
        twenty_attaches_succeed_under_churn: [Counting, Compiler],
        only_an_attach_that_never_settles_may_undercount: [Counting, Compiler],
        workers_count_after_the_main_thread_exits: [Counting, Compiler],
        a_zombie_has_exited: [Counting, Compiler],
        a_missing_process_is_named: [Counting],
        a_name_finds_every_process_that_has_it: [Counting, Compiler],
        a_sleeping_target_is_idle: [Counting, Compiler],
        sleepers_are_not_read_and_lose_nothing: [Counting, Compiler],
        sleepers_lose_nothing_on_other_kernels: [Lab],
        user_mode_shows_no_false_zero: [Counting],
        the_log_has_each_open_and_the_layout: [Counting],
    ]
}

/// Runs the `faults` workload. Gives the count, and getrusage for the process and for its children.
fn count_faults(options: impl Fn(&Workload) -> String) -> (f64, f64, f64) {
    let workload = Workload::start("faults");
    let (monitor, first) = watch(workload.pid(), &format!("-e faults {}", options(&workload)));
    workload.go();
    let (own, children) = (workload.report(), workload.report());
    (first.value("faults") + total(&monitor.finish().frames(), "faults"), own, children)
}

fn page_faults_match_getrusage() {
    let (counted, own, children) = count_faults(|_| String::new());
    assert_near("page faults", counted, own + children, 0.005);
}

fn no_children_keeps_only_the_threads() {
    let (counted, own, _) = count_faults(|_| "--no-children".into());
    assert_near("page faults", counted, own, 0.005);
}

fn overlapping_targets_count_once() {
    let (counted, own, children) = count_faults(|workload| {
        let parent = workload.pid() as i32;
        let mut processes = procfs::process::all_processes().unwrap().flatten();
        let child = processes.find(|process| process.stat().is_ok_and(|stat| stat.ppid == parent));
        format!("-p {parent},{}", child.unwrap().pid)
    });
    assert_near("page faults", counted, own + children, 0.005);
}

fn a_launched_command_counts_with_its_children() {
    let faults = |pages: u32| {
        let script = format!(r#""$0" touch {pages} & "$0" touch {pages}; wait"#);
        let mut stat = pmcwatch("stat --frames -e faults -- sh -c");
        stat.arg(script).arg(workload_path()).run().frame().value("faults")
    };
    assert_near("page faults", faults(10_000) - faults(0), 20_000.0, 0.005);
}

fn a_thread_target_leaves_out_the_others() {
    let workload = Workload::start("faults");
    let threads = Process::new(workload.pid() as i32).unwrap().tasks().unwrap().flatten();
    let worker =
        threads.map(|thread| thread.tid).find(|tid| *tid as u32 != workload.pid()).unwrap();
    let monitor = pmcwatch(&format!("stat --frames -I 20 -e faults -t {worker}")).start();
    monitor.frame();
    workload.go();
    assert_near("page faults", total(&monitor.finish().frames(), "faults"), 5000.0, 0.005);
}

fn the_monitor_never_counts_itself() {
    // The shell is the target, and only waits. pmcwatch is its child, and runs the workload.
    let script = r#"pmcwatch stat --frames -e faults -p $$ -- "$0" touch 10000; true"#;
    let frame = shell(script).arg(workload_path()).run().frame();
    assert!(frame.value("faults") < 50.0, "{frame:?}");
}

fn twenty_attaches_succeed_under_churn() {
    let workload = Workload::start("churn");
    for _ in 0..20 {
        let (monitor, _) = watch(workload.pid(), "-e task-clock,page-faults,minor-faults");
        monitor.frames_until(|frame| {
            frame.state("page-faults") == "exact" && frame.value("page-faults") > 0.0
        });
        monitor.interrupt().success();
    }
}

fn only_an_attach_that_never_settles_may_undercount() {
    let is_in_doubt = |workload: &Workload| {
        let (_monitor, first) = watch(workload.pid(), "-e task-clock,faults");
        first.warnings().contains("may undercount")
    };
    assert!(!is_in_doubt(&Workload::start("sleepers 1000")));
    // A pass over so many threads takes long enough for others to be born, if they get a CPU.
    let churn = Workload::start("churn 1000");
    wait_until("an attach is in doubt", || is_in_doubt(&churn));
}

/// Page faults are software event 2, and no kernel has a software event 0x7fff.
fn the_log_has_each_open_and_the_layout() {
    let output = pmcwatch("-v stat -e faults,software/config=0x7fff/ -- true").run();
    let has_line = |parts: &[&str]| {
        let found = output.stderr.lines().any(|line| parts.iter().all(|part| line.contains(part)));
        assert!(found, "no line with {parts:?} in:\n{}", output.stderr);
    };
    has_line(&["perf_event_open(type=1 config=0x2 ", " inherit", " enable_on_exec", "cpu=-1"]);
    has_line(&["perf_event_open(type=1 config=0x7fff ", "= No such file or directory"]);
    has_line(&["layout 0: {faults} on software"]);
    assert!(!pmcwatch("stat -e faults -- true").run().stderr.contains("perf_event_open"));
}

fn workers_count_after_the_main_thread_exits() {
    for flags in ["-e faults", "-e faults --no-inherit"] {
        let workload = Workload::start("headless 10000");
        let (monitor, _) = watch(workload.pid(), flags);
        workload.go();
        assert_near(flags, total(&monitor.finish().frames(), "faults"), 10_000.0, 0.005);
    }
}

fn a_zombie_has_exited() {
    // This process is the parent, and does not reap it until the end.
    let workload = Workload::start("steady");
    let (monitor, _) = watch(workload.pid(), "-e faults");
    workload.signal(Signal::SIGKILL);
    monitor.finish().success();
    assert_eq!(Process::new(workload.pid() as i32).unwrap().stat().unwrap().state, 'Z');

    let late = pmcwatch(&format!("stat -e faults -p {}", workload.pid())).run();
    assert_ne!(late.code, 0);
    assert_contains(&late.stderr, "exited");
}

fn a_missing_process_is_named() {
    // Above the kernel's largest possible id.
    let output = pmcwatch("stat -e faults -p 5000000").run();
    assert_ne!(output.code, 0);
    assert_contains(&output.stderr, "5000000");
}

fn a_name_finds_every_process_that_has_it() {
    let folder = tempfile::tempdir().unwrap();
    let name = format!("{}-is-a-long-name", std::process::id());
    std::os::unix::fs::symlink(workload_path(), folder.path().join(&name)).unwrap();
    let start = || std::process::Command::new(folder.path().join(&name)).arg("steady").start();
    let processes = [start(), start()];
    let pids = processes.each_ref().map(Running::line);
    let table = pmcwatch(&format!("stat -e faults -p {name} -- true")).run();
    for pid in pids {
        assert_contains(&table.success().stderr, &format!("{pid} {}", &name[..15]));
    }
    assert_contains(&pmcwatch("stat -p no-such-name").run().exits(2).stderr, "no process has this");
}

fn a_sleeping_target_is_idle() {
    let workload = Workload::start("sleepers 3");
    let (monitor, _) = watch(workload.pid(), "-e task-clock,faults");
    let frames = monitor.frames_until(|frame| frame.state("task-clock") == "idle");
    let idle = frames.last().unwrap();
    assert_eq!((idle.state("faults"), idle.value("faults")), ("idle", 0.0));
    assert_eq!(idle.value("task-clock"), 0.0);
}

/// No thread exits at the end, so counts that a skipped read left behind would stay missing.
fn sleepers_are_not_read_and_lose_nothing() {
    let workload = Workload::start("pool");
    let (monitor, _) = watch(workload.pid(), "-e faults");
    monitor.frames_until(|frame| frame["read_cost"]["reads"] == 1);
    workload.go();
    let expected = workload.report();
    assert_near("page faults", total(&monitor.interrupt().frames(), "faults"), expected, 0.005);
}

fn sleepers_lose_nothing_on_other_kernels() {
    let script = "pid=$(workload -d pool 2>/tmp/faults)
        pmcwatch stat --frames -I 50 -e faults -p $pid -- sh -c \\
            \"sleep 1; kill -USR1 $pid; until [ -s /tmp/faults ]; do sleep 0.2; done\"";
    for kernel in ["6.1", "6.12"] {
        let guest = Guest::new("nopmu").kernel(kernel).step("stat", script);
        let results = guest.step("getrusage", "cat /tmp/faults").boot();
        let frames = results["stat"].frames();
        assert!(frames.iter().any(|frame| frame["read_cost"]["reads"] == 1), "{frames:?}");
        let expected = results["getrusage"].stdout.trim().parse().unwrap();
        assert_near(kernel, total(&frames, "faults"), expected, 0.005);
    }
}

fn user_mode_shows_no_false_zero() {
    let frame = pmcwatch("stat --frames -e cs:u,migrations:u -- sleep 0.01").run().frame();
    assert_contains(frame.reason("cs:u"), "kernel");
    assert_contains(frame.reason("migrations:u"), "kernel");
}
