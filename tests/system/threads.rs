//! `--per-thread`: each thread's work is in its own row, and the rows add up.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::process::Process;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        a_late_thread_holds_its_own_cpu_time: [Counting, Compiler],
        rows_add_up_under_churn: [Counting, Compiler],
        a_thread_that_calls_exec_keeps_its_row: [Counting, Compiler],
        a_thread_with_a_dead_ones_id_has_its_own_row: [Root, Compiler],
        living_threads_stay_when_descriptors_run_out: [KernelMode, Compiler],
        four_thousand_threads_each_have_a_row: [Counting, Compiler],
    ]
}

fn rows_of(frames: &[Frame], tid: f64) -> Vec<Frame> {
    let rows = frames.iter().flat_map(|frame| frame.rows("threads"));
    rows.filter(|row| row["tid"] == tid).collect()
}

fn a_late_thread_holds_its_own_cpu_time() {
    let workload = Workload::start("late 300");
    let (monitor, _) = watch(workload.pid(), "-e task-clock --per-thread");
    workload.go();
    let late = workload.report();
    monitor.frames_until(|frame| frame.rows("threads").iter().any(|row| row["tid"] == late));
    workload.go();
    let cpu_ns = workload.report();
    let frames = monitor.interrupt().frames();

    let rows = rows_of(&frames, late);
    assert_eq!(rows.last().unwrap()["name"], "late");
    // task-clock includes the time that a hypervisor steals, and the thread's clock does not.
    let own = total(&rows, "task-clock");
    assert!(own >= 0.97 * cpu_ns, "{own} of {cpu_ns} ns");
    assert_near("the late thread's share", own, total(&frames, "task-clock"), 0.03);
    let creator = total(&rows_of(&frames, workload.pid().into()), "task-clock");
    assert!(creator < 0.03 * cpu_ns, "its creator was billed {creator} ns");
}

/// The main thread lives through it all, so the kernel's own figure for it is the truth. "other"
/// is the remainder, and would make any rows add up.
fn rows_add_up_under_churn() {
    let workload = Workload::start("churn");
    let main_thread = Process::new(workload.pid() as i32).unwrap().task_main_thread().unwrap();
    let ran_ns = || main_thread.schedstat().unwrap().sum_exec_runtime as f64;
    let earliest = ran_ns();
    let (monitor, first) = watch(workload.pid(), "-e task-clock,faults --per-thread");
    let attached = ran_ns();
    let mut frames = monitor.frames_until(|frame| frame.time() > 1.0);
    let interrupted = ran_ns();
    frames.extend(monitor.interrupt().frames());
    frames.push(first);
    let latest = ran_ns();

    let main_row = total(&rows_of(&frames, workload.pid().into()), "task-clock");
    // task-clock leaves out a part of each switch, and includes time that a hypervisor steals.
    let (least, most) = (0.5 * (interrupted - attached), 2.0 * (latest - earliest));
    assert!((least..most).contains(&main_row), "{main_row} ns, not {least} to {most}");
    let rows: Vec<Frame> = frames.iter().flat_map(|frame| frame.rows("threads")).collect();
    let is_brief = |row: &&Frame| row["exited"] == true;
    assert!(rows.iter().filter(is_brief).count() > 10, "the brief threads have no rows");
    for event in ["task-clock", "faults"] {
        let sum = |rows: &[Frame]| -> f64 {
            rows.iter().filter_map(|row| row.counter(event)["value"].as_f64()).sum()
        };
        let named: Vec<Frame> = rows.iter().filter(|row| !row["tid"].is_null()).cloned().collect();
        // The faults can all be in "other": a brief thread has them before it is found.
        assert!(sum(&named) <= 1.01 * sum(&frames), "{event}");
        assert_near(event, sum(&rows), sum(&frames), 0.01);
    }
}

fn a_thread_that_calls_exec_keeps_its_row() {
    let workload =
        Workload::start(&format!("thread-exec {} on-go 5000", workload_path().display()));
    let (monitor, _) = watch(workload.pid(), "-e faults --per-thread");
    workload.go();
    let new_id = workload.report();
    assert_eq!(new_id, f64::from(workload.pid()));
    // A thread that calls exec and exits between two scans keeps its old id and name.
    monitor.frames_until(|frame| {
        frame.rows("threads").iter().all(|row| row["tid"] == new_id || row["tid"].is_null())
    });
    workload.go();
    let pages = workload.report();
    workload.go();
    let own = total(&rows_of(&monitor.finish().frames(), new_id), "faults");
    assert!((pages..pages + 300.0).contains(&own), "{own} faults");
}

/// In a PID namespace of its own, where no other task can take the id first.
fn a_thread_with_a_dead_ones_id_has_its_own_row() {
    let script = r#"exec unshare --pid --fork --kill-child --mount-proc sh -c '
        mkfifo said; "$0" reuse 5000 >said & exec 3<said; read pid <&3; read first <&3
        pmcwatch stat --frames -I 20 -e faults --per-thread -p $pid >frames & monitor=$!
        after() { until [ "$(wc -l <frames)" -gt $1 ]; do sleep 0.02; done; }
        settle() { after $(($(wc -l <frames) + 2)); }
        until [ -s frames ]; do sleep 0.02; done
        kill -USR1 $pid; read pages <&3; settle; kill -USR1 $pid
        read second <&3; settle; kill -USR1 $pid; read pages <&3; kill -USR1 $pid
        wait $monitor; echo $first $second >ids; cat frames' "$0""#;
    let folder = tempfile::tempdir().unwrap();
    let frames = shell(script).arg(workload_path()).current_dir(folder.path()).run().frames();
    let ids = std::fs::read_to_string(folder.path().join("ids")).unwrap();
    let (first, second) = ids.trim().split_once(' ').unwrap();
    assert_eq!(first, second, "the workload should have reused the id");
    let rows = rows_of(&frames, first.parse().unwrap());
    let end = rows.iter().position(|row| row["exited"] == true).unwrap() + 1;
    assert_near("the first owner's faults", total(&rows[..end], "faults"), 1000.0, 0.02);
    assert_near("the second owner's faults", total(&rows[end..], "faults"), 5000.0, 0.02);
}

/// 301 threads with four events need 1,204 descriptors.
fn living_threads_stay_when_descriptors_run_out() {
    for limit in (1022..=1030).chain([1100, 2000]) {
        let stat =
            r#"pmcwatch stat --frames -I 50 --per-thread -e task-clock,faults,cs,migrations"#;
        let script = format!(r#"ulimit -n {limit}; exec {stat} -o /dev/stdout -- "$0" crowd 301"#);
        let monitor = shell(&script).arg(workload_path()).start();
        let pid: i32 = loop {
            if let Ok(pid) = monitor.line().parse() {
                break pid;
            }
        };
        let frames: Vec<Frame> = (0..4).map(|_| monitor.frame()).collect();
        kill(Pid::from_raw(pid), Signal::SIGUSR1).unwrap();
        let rows: Vec<Frame> = frames.iter().flat_map(|frame| frame.rows("threads")).collect();
        assert!(rows.iter().all(|row| row["exited"] == false), "at {limit}: {frames:?}");
        let last = frames.last().unwrap();
        let without = 301 - (last.rows("threads").len() - 1);
        assert_eq!(without == 0, limit == 2000, "{without} threads have no row at {limit}");
        if without > 0 {
            assert!(without < 70, "{without} threads have no row at {limit}");
            assert_contains(&last.warnings(), &format!("no row for {without} threads"));
            assert_contains(&last.warnings(), &format!("the hard limit is {limit}"));
        }
    }
}

fn four_thousand_threads_each_have_a_row() {
    let workload = Workload::start("sleepers 4000");
    let stat = format!("stat --frames -e task-clock --per-thread -p {} -- true", workload.pid());
    let rows = pmcwatch(&stat).run().frame().rows("threads");
    let tids: std::collections::BTreeSet<_> =
        rows.iter().filter_map(|row| row["tid"].as_u64()).collect();
    assert_eq!(tids.len(), 4000);
}
