//! `--per-thread`: each thread's work is in its own row, and the rows add up.

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        a_late_thread_holds_its_own_cpu_time: [Counting, Compiler],
        rows_add_up_under_churn: [Counting, Compiler],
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

fn rows_add_up_under_churn() {
    let workload = Workload::start("churn");
    let (monitor, _) = watch(workload.pid(), "-e task-clock,faults --per-thread");
    let mut frames = monitor.frames_until(|frame| frame.time() > 1.0);
    frames.retain(|frame| frame.state("faults") == "exact");
    let rows: Vec<Frame> = frames.iter().flat_map(|frame| frame.rows("threads")).collect();
    for event in ["task-clock", "faults"] {
        let values = rows.iter().filter_map(|row| row.counter(event)["value"].as_f64());
        assert!(values.clone().all(|value| value >= 0.0));
        assert!(total(&frames, event) > 0.0);
        assert_near(event, values.sum(), total(&frames, event), 0.01);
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
