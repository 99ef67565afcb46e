//! The whole run, after its intervals.

use pmcwatch::analysis::ids::CounterId;
use pmcwatch::analysis::setup::{Cpu, Setup, Target};
use pmcwatch::analysis::snapshot::{Site, Snapshot};
use pmcwatch::analysis::totals::MAX_WARNINGS_OF_A_CODE;
use pmcwatch::message::Warning;
use pmcwatch::report::stat::{Format, Options, Report};
use serde_json::{Value, json};

use crate::scripted::*;

const TASK: Site = Site::Task(10);

fn with_summary(format: Format) -> Options {
    Options { intervals: true, summary: true, ..options(format) }
}

fn summary(setup: Setup, snapshots: &[Snapshot]) -> Value {
    objects(&printed(with_summary(Format::Frames), setup, snapshots)).pop().unwrap()
}

fn warned(nth: u64, warnings: &[Warning]) -> Snapshot {
    Snapshot { warnings: warnings.into(), ..second(nth, work(TASK, 100, 1)) }
}

#[test]
fn it_has_each_warning_of_the_run_once() {
    let (offline, online) = (Warning::CpuOffline(3), Warning::CpuOnline(3));
    let note = Warning::ClockCountsAllModes { event: "task-clock:u".into() };
    let snapshots = [warned(1, &[offline.clone(), online]), warned(2, &[offline]), warned(3, &[])];
    let frame = summary(Setup { notes: vec![note], ..setup() }, &snapshots);
    let codes = ["clock_counts_all_modes", "cpu_offline", "cpu_online"];
    assert_eq!(frame["warning_codes"], json!(codes));
}

#[test]
fn it_has_a_note_that_held_for_a_part_of_the_run() {
    let mut report = Report::new(with_summary(Format::Table));
    let noted = Setup { notes: vec![Warning::CpuOffline(3)], ..setup() };
    report.interval(noted.into(), &warned(1, &[])).unwrap();
    report.interval(setup().into(), &warned(2, &[])).unwrap();
    let table = String::from_utf8_lossy(report.summary().unwrap().unwrap().text);
    assert!(table.contains("! CPU 3 went offline") && table.contains("! not on this"), "{table}");
}

#[test]
fn a_flood_of_one_warning_is_bounded_and_hides_no_other() {
    let flood = (0..500).map(|cpu| warned(u64::from(cpu) + 1, &[Warning::CpuOffline(cpu)]));
    let snapshots: Vec<_> = flood.chain([warned(501, &[Warning::CpuOnline(0)])]).collect();
    let codes = [vec!["cpu_offline"; MAX_WARNINGS_OF_A_CODE], vec!["cpu_online"]].concat();
    assert_eq!(summary(setup(), &snapshots)["warning_codes"], json!(codes));
}

#[test]
fn a_metric_is_said_to_have_no_value_only_if_the_run_gives_it_none() {
    let mut setup = setup();
    (setup.metrics[0].row, setup.metrics[0].label) = (None::<CounterId>, "ipc".into());
    let (asleep, awake) = (second(1, Vec::new()), second(2, work(TASK, 100, 1)));
    let never_ran = summary(setup.clone(), &[asleep.clone(), asleep.clone()]);
    assert_eq!(never_ran["warning_codes"], json!(["metric_undefined"]));
    let ran = summary(setup, &[asleep, awake]);
    assert_eq!((&ran["metrics"], &ran["warnings"]), (&json!({"ipc": 2.0}), &json!([])));
}

#[test]
fn it_has_the_latest_count_of_threads() {
    let snapshots = [Some(2), Some(5), None].map(|threads| Snapshot { threads, ..warned(1, &[]) });
    let table = printed(with_summary(Format::Table), setup(), &snapshots);
    assert!(table.contains("5 threads, user+kernel: summary of 3.000 s"), "{table}");
}

#[test]
fn it_has_the_threads_of_a_system_wide_run() {
    let cpus = vec![Cpu { online: true, ..Cpu::default() }];
    let setup = Setup { target: Target::System, cpus, ..setup() };
    let snapshots = [1, 2].map(|nth| {
        let whole = second(nth, work(Site::Cpu(0), 1000, 50));
        with_threads(whole, vec![thread(11, "worker")], &[work(Site::Row(0), 250, 20)])
    });
    let rows = &summary(setup, &snapshots)["threads"];
    let figures = |row: &Value| json!([row["tid"], row["counters"][1]["value"], row["cpu_share"]]);
    assert_eq!(figures(&rows[0]), json!([11, 40.0, 0.25]));
    assert_eq!(figures(&rows[1]), json!([null, 60.0, null]), "a CPU's clock includes idle time");
}
