//! The functions behind an event: their shares, and who is sampled.

mod lab;
mod names;

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;
use crate::terminal::pty::Pty;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let own = tests![
        a_launched_load_has_its_shares_and_replays_without_its_program: [Counting, Compiler],
        an_attached_load_has_its_shares_beside_a_stranger: [Counting, Compiler],
        a_user_without_privileges_gets_the_shares_too: [Root, OwnTasksOnly, Compiler],
        faults_and_time_name_different_functions: [Counting, Compiler],
        the_monitor_samples_only_while_the_view_is_open: [Counting, Compiler],
        lost_samples_are_owned_up_to: [Counting, Compiler],
        a_bad_event_is_refused_before_the_command_runs: [Counting],
    ];
    [own, names::tests(), lab::tests()].into_iter().flatten().collect()
}

const STAT: &str = "stat --frames -e task-clock --functions=cpu-clock";

fn share(frame: &Frame, name: &str) -> f64 {
    let rows = frame.rows("functions");
    rows.iter().filter(|row| row["name"] == name).map(|row| row["share"].as_f64().unwrap()).sum()
}

/// Of the samples in the three functions of `workload shares`, which must be most of them. The
/// rest are the kernel's, whose part depends on what else the machine does.
#[track_caller]
fn assert_60_30_10(what: &str, frame: &Frame) {
    let shares = ["sixty", "thirty", "ten"].map(|name| share(frame, name) * 100.0);
    let together: f64 = shares.iter().sum();
    show(&format!("{what}: {shares:.1?} from {} samples", frame["sampling"]["samples"]));
    assert!(together > 85.0, "{what}: {frame:?}");
    let samples = frame["sampling"]["samples"].as_f64().unwrap() * together / 100.0;
    for (share, truth) in shares.into_iter().zip([60.0, 30.0, 10.0]) {
        // A task that is often preempted is sampled as if at random: allow three standard errors.
        let allowed = (3.0 * (truth * (100.0 - truth) / samples).sqrt()).clamp(2.0, 4.0);
        assert!(is_within((share / together * 100.0 - truth).abs(), allowed), "{what}: {frame:?}");
    }
}

fn has_warning(frame: &Frame, code: &str) -> bool {
    frame["warning_codes"].as_array().unwrap().contains(&Value::from(code))
}

/// The summary of an attached `stat`, once the target has run this long.
#[track_caller]
fn summary_after(mut stat: Command, cpu_seconds: f64) -> Frame {
    let (stat, mut seconds) = (stat.args(["-I", "50", "--summary"]).start(), 0.0);
    let start = std::time::Instant::now();
    while seconds < cpu_seconds {
        assert!(start.elapsed() < PATIENCE, "the target does not run");
        seconds += stat.frame().value("task-clock") / 1e9;
    }
    stat.interrupt().frames().pop().unwrap()
}

fn a_launched_load_has_its_shares_and_replays_without_its_program() {
    let folder = TempDir::new().unwrap();
    let (program, file) = (folder.path().join("gone"), folder.path().join("run.pmc"));
    Command::new("cp").arg(workload_path()).arg(&program).run().success();
    let mut record = pmcwatch("record --frames --summary -I 300 --functions=cpu-clock -o");
    let live = record.arg(&file).arg("--").arg(&program).args(["shares", "8"]).run().frames();
    let summary = live.last().unwrap();
    assert_60_30_10("launched", summary);
    assert_eq!(summary["sampled"], "cpu-clock");
    assert_eq!(summary["functions"][0]["object"], "gone");
    let samples = summary["sampling"]["samples"].as_f64().unwrap();
    assert_near("samples in 1.6 s", samples, 1600.0, 0.3);

    std::fs::remove_file(program).unwrap();
    assert_eq!(pmcwatch("replay --frames --summary").arg(&file).run().frames(), live);
    let table = pmcwatch("replay --functions --summary").arg(&file).run().stdout;
    assert_contains(&table, "Functions by cpu-clock");
    assert_contains(&table, "sixty");
}

fn an_attached_load_has_its_shares_beside_a_stranger() {
    let (target, _stranger) = (Workload::start("hot 100"), Workload::start("spin"));
    let frame = summary_after(pmcwatch(&format!("{STAT} -p {}", target.pid())), 1.5);
    assert_60_30_10("attached", &frame);
}

fn a_user_without_privileges_gets_the_shares_too() {
    const NOBODY: u32 = 65534;
    let folder = TempDir::new().unwrap();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
    Command::new("cp").arg(PRODUCT).arg(workload_path()).arg(folder.path()).run().success();
    let unprivileged = |program: &str, words: &str| {
        let mut command = Command::new(folder.path().join(program));
        command.args(words.split(' ')).current_dir(&folder).uid(NOBODY).gid(NOBODY);
        command
    };
    let mut stat = unprivileged("pmcwatch", &format!("{STAT} -- sh -c"));
    let frame =
        stat.arg("for n in 1 2 3 4 5; do /bin/true; done; ./workload shares 6").run().frame();
    assert_60_30_10("unprivileged, launched", &frame);
    assert!(has_warning(&frame, "brief_tasks_unsampled"), "{frame:?}");

    let target = unprivileged("workload", "hot 100").start();
    let stat = unprivileged("pmcwatch", &format!("{STAT} -p {}", target.line()));
    let frame = summary_after(stat, 1.5);
    assert_60_30_10("unprivileged, attached", &frame);
    assert!(!has_warning(&frame, "brief_tasks_unsampled"), "{frame:?}");
}

fn faults_and_time_name_different_functions() {
    for (event, function) in [("page-faults", "touch"), ("task-clock", "sixty")] {
        let mut stat = pmcwatch(&format!("stat --frames -e page-faults --functions={event} --"));
        let frame = stat.arg(workload_path()).args(["mixed", "3"]).run().frame();
        assert!(share(&frame, function) > 0.7, "{frame:?}");
        assert_near("the total", frame.value("page-faults"), 6000.0, 0.05);
    }
}

fn the_monitor_samples_only_while_the_view_is_open() {
    let target = Workload::start("hot 1");
    let mut pty = Pty::pmcwatch(&format!("-p {} -I 100 -e task-clock,page-faults", target.pid()));
    let is_sampling = |pty: &Pty| {
        let threads = procfs::process::Process::new(pty.pid() as i32).unwrap().tasks().unwrap();
        threads.flatten().any(|thread| thread.stat().is_ok_and(|stat| stat.comm == "symbols"))
    };
    assert!(!is_sampling(pty.shows("Read cost")));
    pty.press("f").shows("samples of cpu-clock").shows("sixty workload").shows("thirty workload");
    assert!(is_sampling(pty.shows(&format!("-p {}", target.pid()))));
    pty.press("n").shows("samples of page-faults").loses("sixty");
    pty.press("1").shows("Read cost").until("the sampling ends", |pty| !is_sampling(pty));
    pty.press("q").exits(0);
}

/// A stopped pmcwatch reads nothing, while the mappings of 400 programs fill a ring.
fn lost_samples_are_owned_up_to() {
    let cpu = nix::sched::sched_getcpu().unwrap();
    let script = "kill -STOP $PPID; for n in $(seq 400); do /bin/true; done; kill -CONT $PPID";
    let mut stat = pmcwatch(&format!("{STAT} -- taskset -c {cpu} sh -c"));
    let frame = stat.arg(script).run().frame();
    assert!(has_warning(&frame, "samples_lost"), "{frame:?}");
}

fn a_bad_event_is_refused_before_the_command_runs() {
    for (flags, words) in [
        ("--functions=page-falts", "page-faults"),
        ("--functions=page-faults,cpu-clock", "one event"),
        ("--functions -x,", "--frames"),
    ] {
        let output = pmcwatch(&format!("stat {flags} -- echo ran")).run();
        assert_contains(&output.exits(2).stderr, words);
        assert_eq!(output.stdout, "");
    }
}
