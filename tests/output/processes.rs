//! Rows of processes and cgroups, and how they are printed.

use std::sync::Arc;

use pmcwatch::analysis::figures::State;
use pmcwatch::analysis::frame::Frame;
use pmcwatch::analysis::ids::CounterId;
use pmcwatch::analysis::processes::{PerProcess, Process, ProcessSource};
use pmcwatch::analysis::rows::{self, Grouping, Key, MAX_EXITED_NAMES, Row, RowTotals};
use pmcwatch::analysis::setup::{Group, Setup, Target};
use pmcwatch::analysis::snapshot::{Reading, Site, Snapshot};
use pmcwatch::analysis::time_split::{TimeSplit, TimeUse};
use pmcwatch::events::Domain;
use pmcwatch::message::Warning;
use pmcwatch::report::stat::{Format, Options};
use serde_json::json;

use crate::scripted::*;

const FAULTS: usize = 1;
const CYCLES: usize = 2;
const SLICES: Site = Site::Slices(0);

fn system() -> Setup {
    Setup { target: Target::System, title: "whole system".into(), ..setup() }
}

/// A process that ran for `ms`, with its readings.
fn ran(pid: u32, name: &str, cgroup: &str, ms: u64, faults: u64) -> (Process, Vec<Reading>) {
    let (name, user, cgroup) = (name.into(), Some("ann".into()), Some(cgroup.into()));
    let process =
        Process { pid, name, user, cgroup, count: 1, ran_ns: ms * MS, ..Process::default() };
    (process, work(SLICES, ms, faults))
}

fn exited(count: u32, (process, readings): (Process, Vec<Reading>)) -> (Process, Vec<Reading>) {
    (Process { exited: true, count, ..process }, readings)
}

/// One second on two CPUs, which were busy for 1,000 ms and had 100 page faults.
fn snapshot(entries: Vec<(Process, Vec<Reading>)>) -> Snapshot {
    let mut per_process =
        PerProcess { descriptors: 8, slowdown: Some(0.002), ..Default::default() };
    for (position, (process, readings)) in (0..).zip(entries) {
        per_process.processes.push(process);
        let site = Site::Slices(position);
        per_process.readings.extend(readings.into_iter().map(|one| Reading { site, ..one }));
    }
    let whole = second(1, work(Site::Cpu(0), 2000, 100));
    Snapshot { per_process: Some(per_process), busy_ns: vec![(0, SECOND)], ..whole }
}

fn build() -> Snapshot {
    let (mut make, readings) = ran(20, "make", "/build", 100, 10);
    let parts_ns = vec![(TimeUse::User, 100 * MS), (TimeUse::Waiting, 300 * MS)];
    make.time_split = Some(TimeSplit { parts_ns, window_ns: SECOND, activity: None });
    let idle = Process { name: "idle".into(), count: 1, ran_ns: SECOND, ..Process::default() };
    snapshot(vec![
        (idle, work(SLICES, 1000, 0)),
        (make, readings),
        exited(213, ran(31, "cc1", "/build", 500, 50)),
        exited(1, ran(32, "cc1", "/", 100, 5)),
        ran(40, "sshd", "/", 50, 1),
        ran(40, "sshd", "/ssh", 150, 2),
    ])
}

fn interval_rows(setup: &Setup, snapshot: &Snapshot, grouping: Grouping) -> Vec<Row> {
    rows::processes(&Frame::new(Arc::new(setup.clone()), snapshot), snapshot, grouping)
}

fn run_rows(snapshots: impl IntoIterator<Item = Snapshot>, grouping: Grouping) -> Vec<Row> {
    let (mut totals, setup) = (RowTotals::default(), Arc::new(system()));
    for snapshot in snapshots {
        totals.add(&Frame::new(setup.clone(), &snapshot), &snapshot);
    }
    totals.processes(grouping)
}

/// Each row's title, CPU share and page faults, in the order of the titles.
fn outline(rows: &[Row]) -> String {
    let line = |row: &Row| {
        let share = row.cpu_share.map(|share| format!("{:.0}%", share.value * 100.0));
        let faults = row.figures.counts[FAULTS].value.map(|faults| format!("{faults:.0}"));
        let [share, faults] = [share, faults].map(|cell| cell.unwrap_or("-".into()));
        format!("{} {share} {faults}", row.title())
    };
    let mut lines: Vec<String> = rows.iter().map(line).collect();
    lines.sort();
    lines.join(", ")
}

#[test]
fn each_grouping_adds_up_to_the_total_in_an_interval_and_in_a_run() {
    let by_process = "cc1 ×214 60% 55, idle - 0, make 10% 10, other 10% 32, sshd 20% 3";
    for (grouping, expected) in [
        (Grouping::Process, by_process),
        (Grouping::Name, by_process),
        (Grouping::User, "ann 90% 68, idle - 0, other 10% 32"),
        (Grouping::Cgroup, "/ 15% 6, /build 60% 60, /ssh 15% 2, other 10% 32"),
    ] {
        for rows in [interval_rows(&system(), &build(), grouping), run_rows([build()], grouping)] {
            assert_eq!(outline(&rows), expected);
            assert_eq!(rows.last().unwrap().key, Key::Other);
        }
    }
    assert_eq!(interval_rows(&system(), &second(1, Vec::new()), Grouping::Process), []);
}

#[test]
fn a_process_in_two_cgroups_counts_once_but_in_each_cgroup() {
    let counts = |rows: Vec<Row>| {
        let mut counts: Vec<u32> =
            rows.into_iter().filter_map(|row| Some(row.process?.count)).collect();
        counts.sort_unstable();
        counts
    };
    assert_eq!(counts(run_rows([build()], Grouping::User)), [1, 216]);
    assert_eq!(counts(run_rows([build()], Grouping::Cgroup)), [1, 2, 214]);
}

#[test]
fn a_process_that_exits_takes_its_past_into_the_row_of_its_last_name() {
    let run = [
        snapshot(vec![ran(7, "sh", "/", 400, 4), exited(9, ran(8, "cc1", "/", 200, 20))]),
        snapshot(vec![exited(1, ran(7, "cc1", "/", 200, 2))]),
    ];
    assert_eq!(outline(&run_rows(run, Grouping::Process)), "cc1 ×10 40% 26, other 60% 174");
}

#[test]
fn the_last_moments_of_a_process_do_not_count_it_again() {
    let run = [
        snapshot(vec![exited(9, ran(8, "cc1", "/", 200, 20))]),
        snapshot(vec![exited(0, ran(8, "cc1", "/", 200, 2))]),
    ];
    assert_eq!(outline(&run_rows(run, Grouping::Process)), "cc1 ×9 20% 22, other 80% 178");
}

#[test]
fn an_interval_that_missed_slices_makes_estimates_of_processes_that_it_lacks() {
    let first = || snapshot(vec![ran(7, "sh", "/", 400, 4)]);
    let lossy = Snapshot { warnings: vec![Warning::RowsFallShort], ..snapshot(Vec::new()) };
    let state =
        |run: Vec<Snapshot>| run_rows(run, Grouping::Process)[0].figures.counts[FAULTS].state;
    assert_eq!(state(vec![first(), snapshot(Vec::new())]), State::Exact);
    assert_eq!(state(vec![first(), lossy]), State::Scaled);
}

#[test]
fn brief_processes_that_each_saw_one_group_give_one_estimate() {
    let mut setup = system();
    Arc::make_mut(&mut setup.groups[1]).members = vec![CounterId(2)];
    setup.add_group(Group::new("cpu", Domain::Core, vec![CounterId(3)]));
    let brief = |pid, cycles_ms: u64| {
        let readings = vec![
            reading(SLICES, 1, (2, cycles_ms), &[cycles_ms * 1000]),
            reading(SLICES, 2, (2, 2 - cycles_ms), &[(2 - cycles_ms) * 3000]),
        ];
        exited(1, (ran(pid, "cc1", "/", 2, 0).0, readings))
    };
    let rows = interval_rows(&setup, &snapshot(vec![brief(1, 2), brief(2, 0)]), Grouping::Process);
    let (cycles, ipc) = (rows[0].figures.counts[CYCLES], rows[0].ipc(&setup).unwrap());
    assert_eq!((cycles.value, cycles.state), (Some(4000.0), State::Scaled));
    assert_eq!((ipc.value, ipc.estimate), (3.0, true));
}

#[test]
fn time_without_counters_is_scaled_over_or_leaves_no_count() {
    let scan = |ms, readings| {
        let mut snapshot = snapshot(vec![(ran(7, "job", "/", ms, 0).0, readings)]);
        snapshot.per_process.as_mut().unwrap().source = ProcessSource::Threads;
        snapshot
    };
    let faults = |run: Vec<Snapshot>| {
        let count = run_rows(run, Grouping::Process)[0].figures.counts[FAULTS];
        (count.value, count.state)
    };
    let counted = || scan(300, work(SLICES, 300, 30));
    assert_eq!(faults(vec![scan(0, Vec::new())]), (None, State::Unsupported));
    assert_eq!(faults(vec![scan(100, Vec::new()), counted()]), (Some(40.0), State::Scaled));
    assert_eq!(faults(vec![scan(400, work(SLICES, 300, 30))]), (Some(40.0), State::Scaled));
    assert_eq!(faults(vec![scan(900, Vec::new()), counted()]), (None, State::Unsupported));
}

#[test]
fn a_breakdown_of_whole_cores_is_left_out() {
    let mut setup = system();
    setup.cores[0].topdown = topdown([0.25, 0.07, 0.32, 0.36]);
    let has_topdown = |setup: &Setup| {
        interval_rows(setup, &build(), Grouping::Process)[1].figures.cores[0].topdown.is_some()
    };
    assert!(has_topdown(&setup));
    setup.cores[0].topdown.as_mut().unwrap().whole_cores = true;
    assert!(!has_topdown(&setup));
}

#[test]
fn past_the_limit_of_names_the_least_busy_go_to_other_and_the_rest_are_estimates() {
    let interval = |nth: u32| {
        let brief = |pid: u32| {
            exited(1, ran(pid, &format!("job{pid}"), "/", 1 + 9 * u64::from(pid == 5), 0))
        };
        snapshot((nth * 500 + 1..=nth * 500 + 500).map(brief).collect())
    };
    let rows = run_rows((0..10).map(interval), Grouping::Process);
    assert!(rows.len() <= MAX_EXITED_NAMES + 1, "{}", rows.len());
    let busiest = rows.iter().find(|row| &*row.name == "job5").unwrap();
    assert!(busiest.cpu_share.unwrap().estimate);
    let cycles: f64 = rows.iter().map(|row| row.figures.counts[CYCLES].value.unwrap()).sum();
    assert_eq!(cycles, 20e9);
}

#[test]
fn frames_have_the_documented_keys() {
    let options = Options { summary: true, ..options(Format::Frames) };
    let frames = objects(&printed(options, system(), &[build()]));
    assert_eq!(frames.len(), 2);
    for frame in frames {
        let cells = |rows: &str, keys: &[&str]| -> Vec<Vec<_>> {
            let rows = frame[rows].as_array().unwrap().iter();
            rows.map(|row| keys.iter().map(|key| row.get(key).unwrap().clone()).collect()).collect()
        };
        assert_eq!(
            json!(cells("processes", &["name", "exited", "count", "user", "cgroup"])),
            json!([
                ["cc1", true, 214, "ann", null],
                ["sshd", false, 1, "ann", "/ssh"],
                ["make", false, 1, "ann", "/build"],
                ["idle", false, 1, null, null],
                ["other", false, null, null, null],
            ])
        );
        assert_eq!(json!(cells("processes", &["pid"])[1..]), json!([[40], [20], [0], [null]]));
        assert_eq!(
            json!(cells("cgroups", &["path"])),
            json!([["/build"], ["/"], ["/ssh"], [null]])
        );
        let make = &frame["processes"][2];
        assert_eq!(
            json!([make["metrics"]["ipc"], make["time_worth"]["waiting"]]),
            json!([2.0, 0.3])
        );
        assert_eq!(make["diagnosis"]["code"], "waiting_for_cpu");
        assert_eq!(
            frame["attribution"],
            json!({"source": "switches", "descriptors": 8, "slowdown": 0.002})
        );
    }
}

#[test]
fn the_table_has_the_busiest_first() {
    let options = Options { per_process: true, per_cgroup: true, ..options(Format::Table) };
    insta::assert_snapshot!(printed(options, system(), &[build()]));
}

#[test]
fn perfs_formats_name_the_row_and_keep_it_text() {
    let snapshots = [snapshot(vec![ran(7, "=a,\x1b", "/a\"b", 100, 4)])];
    let first_line = |format, per_process: bool| {
        let options = Options { per_process, per_cgroup: !per_process, ..options(format) };
        printed(options, system(), &snapshots).lines().next().unwrap().to_owned()
    };
    let csv = || Format::Csv(",".into());
    assert!(first_line(csv(), true).starts_with(r#""'=a,?-7",100.00,msec,"#));
    assert!(first_line(csv(), false).starts_with(r#""/a""b",100.00,msec,"#));
    assert_eq!(objects(&first_line(Format::Json, true))[0]["thread"], "=a,\x1b-7");
    assert_eq!(objects(&first_line(Format::Json, false))[0]["cgroup"], "/a\"b");
    assert!(!printed(options(Format::Table), system(), &snapshots).contains('\x1b'));
}
