//! The whole system's processes, for a user who may not count CPUs.

use std::fs;
use std::ops::ControlFlow;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use nix::sys::signal::Signal;
use nix::unistd::geteuid;
use pmcwatch::analysis::setup::Target;
use pmcwatch::sampler::{Control, OrderId, Request, Sampler, Schedule, Update};
use tempfile::TempDir;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        only_own_busy_processes_have_counts: [OwnTasksOnly, Root, Compiler],
        a_process_is_followed_to_its_exit_and_replayed: [OwnTasksOnly, Compiler],
        without_the_flag_the_whole_system_is_refused: [OwnTasksOnly, Compiler],
        the_target_can_become_one_process_and_the_system_again: [OwnTasksOnly],
    ]
}

const SOME_USER: u32 = 54_321;

fn unprivileged(program: impl AsRef<Path>, words: &str) -> Command {
    let mut command = Command::new(program.as_ref());
    command.args(words.split_whitespace()).current_dir("/");
    command.env("XDG_CONFIG_HOME", "/nonexistent").env("XDG_DATA_HOME", "/nonexistent");
    if geteuid().is_root() {
        command.uid(SOME_USER).gid(SOME_USER);
    }
    command
}

/// The product and the workload, where any user can run them.
struct Copies(TempDir);

impl Copies {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        // A file that we wrote ourselves could still be open in a child that another test forks.
        Command::new("cp").arg(PRODUCT).arg(workload_path()).arg(folder.path()).run().success();
        Self(folder)
    }

    fn command(&self, program: &str, words: &str) -> Command {
        let mut command = unprivileged(self.0.path().join(program), words);
        command.current_dir(&self.0);
        command
    }
}

fn row(frame: &Frame, pid: u32) -> Option<Frame> {
    frame.rows("processes").into_iter().find(|row| row["pid"] == pid)
}

fn seconds_on_cpu(pid: u32) -> f64 {
    let text = fs::read_to_string(format!("/proc/{pid}/schedstat")).unwrap();
    text.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9
}

fn only_own_busy_processes_have_counts() {
    let copies = Copies::new();
    let (own, foreign) = (copies.command("workload", "spin").start(), Workload::start("spin"));
    own.line();
    let words = "stat -a --per-process --frames -I 500 -e task-clock,faults";
    let monitor = copies.command("pmcwatch", words).start();
    let is_counted = |row: Frame| row.counter("task-clock")["value"].is_number();
    monitor.frames_until(|frame| row(frame, own.pid()).is_some_and(is_counted));
    let frames = monitor.frames_until(|frame| {
        row(frame, foreign.pid()).is_some_and(|row| row["time_worth"]["waiting"].is_number())
    });
    let frame = frames.last().unwrap();
    assert_eq!(frame["attribution"]["source"], "procfs");
    for event in ["task-clock", "faults"] {
        assert_eq!(frame.state(event), "denied");
        assert_contains(frame.reason(event), "perf_event_paranoid");
    }
    assert_eq!(frame["metrics"], serde_json::json!({}));

    let [own, foreign] = [own.pid(), foreign.pid()].map(|pid| row(frame, pid).unwrap());
    assert_eq!(own.state("task-clock"), "scaled");
    assert_eq!(foreign.counter("faults")["reason_code"], "not_counted_here");
    assert_eq!([&own["user"], &foreign["user"]], [&SOME_USER.to_string(), "root"]);
    assert!(foreign["cpu_share"].as_f64().unwrap() > 0.0, "{foreign:?}");
    assert!(row(frame, 1).is_some(), "a process that sleeps is listed too");
}

fn a_process_is_followed_to_its_exit_and_replayed() {
    let copies = Copies::new();
    let words = "record -o run.pmc -a --per-process --frames --summary -I 100 -e task-clock";
    let monitor = copies.command("pmcwatch", words).start();
    let mut live = vec![monitor.frame()];
    // Under a name of its own, since exited processes of one name share a row.
    std::os::unix::fs::symlink("workload", copies.0.path().join("scan-spinner")).unwrap();
    let spinner = copies.command("scan-spinner", "spin").start();
    let pid = spinner.pid();
    wait_until("it has run for a second", || seconds_on_cpu(pid) > 1.0);
    // Until it is reaped, it keeps its times.
    spinner.signal(Signal::SIGKILL);
    live.extend(
        monitor.frames_until(|frame| row(frame, pid).is_some_and(|row| row["exited"] == true)),
    );
    let ran = seconds_on_cpu(pid);
    live.extend(monitor.interrupt().success().frames());

    let summary = live.last().unwrap();
    let whole_life = row(summary, pid).unwrap();
    assert_eq!((&whole_life["name"], &whole_life["count"]), (&"scan-spinner".into(), &1.into()));
    let share = whole_life["cpu_share"].as_f64().unwrap();
    // The counters' clock includes time that a hypervisor stole, and the scheduler's does not.
    assert_near("CPU time", share * summary.interval(), ran, 0.05);
    assert_near("task-clock", whole_life.value("task-clock") / 1e9, ran, 0.25);
    assert_eq!(summary.state("task-clock"), "denied");
    let replay = copies.command("pmcwatch", "replay run.pmc --frames --summary").run();
    assert!(replay.success().frames() == live, "the replay differs from the live run");
}

fn without_the_flag_the_whole_system_is_refused() {
    let copies = Copies::new();
    for flags in ["-a", "-a --per-process --per-thread", "-C 0 --per-process"] {
        let output = copies.command("pmcwatch", &format!("stat {flags} -- true")).run();
        assert_contains(&output.exits(1).stderr, "forbids counting whole CPUs");
    }
}

fn the_target_can_become_one_process_and_the_system_again() {
    if geteuid().is_root() {
        let words = "--exact process_scan::the_target_can_become_one_process_and_the_system_again";
        let output = unprivileged("/proc/self/exe", words).run();
        return assert_contains(&output.success().stdout, "1 passed");
    }
    let sleeper = Command::new("sleep").arg("60").start();
    let system = Request { per_process: true, ..Request::default() };
    let target = Target::Processes { pids: vec![sleeper.pid()], children: true };
    let one = Request { target, ..Request::default() };
    let schedule = Schedule { interval: Some(Duration::from_millis(20)), ..Schedule::default() };
    let (sender, updates) = mpsc::channel();
    let sink = move |update| {
        let _ = sender.send(update);
        ControlFlow::Continue(())
    };
    let sampler = Sampler::start(system.clone(), schedule, None, sink).unwrap();
    let next = || updates.recv_timeout(PATIENCE).unwrap();
    let is_carried_out = |order| {
        sampler.controller().order(OrderId(1), order);
        loop {
            match next() {
                Update::Done(_) => return true,
                Update::Refused(..) => return false,
                _ => {}
            }
        }
    };
    let serial_and_scanning = || {
        let Update::Snapshot(setup, snapshot) = next() else { panic!("no snapshot") };
        assert_eq!(setup.no_totals().is_some(), snapshot.per_process.is_some());
        (setup.serial, snapshot.per_process.is_some())
    };
    assert!(!is_carried_out(Control::SetPerThread(true)));
    assert!(!is_carried_out(Control::Replace(Request::default())));
    assert_eq!(serial_and_scanning(), (0, true));
    assert!(is_carried_out(Control::Replace(one)));
    assert_eq!(serial_and_scanning(), (1, false));
    assert!(is_carried_out(Control::Replace(system)));
    assert_eq!(serial_and_scanning(), (2, true));
    sampler.controller().send(Control::Stop);
    sampler.wait();
}
