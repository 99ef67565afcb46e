//! The exporter's sums, on scripted snapshots.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use pmcwatch::analysis::expression::Expression;
use pmcwatch::analysis::processes::{PerProcess, Process};
use pmcwatch::analysis::setup::{Setup, Target};
use pmcwatch::analysis::snapshot::{Reading, Site, Snapshot};
use pmcwatch::events::Unit;
use pmcwatch::export::{Ledger, Rows, page};
use proptest::prelude::*;

use crate::scripted::*;

const TASK: Site = Site::Task(10);
const CYCLES: &str = r#"events_total{event="cycles"}"#;

struct Run {
    ledger: Ledger,
    setup: Arc<Setup>,
    seconds: u64,
}

/// Each series, without `pmcwatch_`.
type Series = BTreeMap<String, f64>;

impl Run {
    fn new(setup: Setup, rows: Rows) -> Self {
        Self { ledger: Ledger::new(rows), setup: setup.into(), seconds: 0 }
    }

    fn of_system(rows: Rows) -> Self {
        Self::new(Setup { target: Target::System, ..setup() }, rows)
    }

    fn second(&mut self, readings: Vec<Reading>) -> Series {
        self.add(second(0, readings))
    }

    /// Each name is that of a process and of its cgroup, with its milliseconds. Each has one fault.
    fn second_of(&mut self, tasks: &[(impl AsRef<str>, u64)]) -> Series {
        let mut rows = PerProcess::default();
        for (position, (name, ms)) in (0..).zip(tasks) {
            let (name, ran_ns) = (name.as_ref().to_string(), ms * MS);
            let (pid, cgroup) = (position + 1, Some(format!("/{name}")));
            rows.processes.push(Process { pid, name, cgroup, ran_ns, ..Process::default() });
            rows.readings.extend(work(Site::Slices(position), *ms, 1));
        }
        let ms = tasks.iter().map(|(_, ms)| ms).sum();
        let whole = second(0, work(Site::Cpu(0), ms, tasks.len() as u64));
        self.add(Snapshot { per_process: Some(rows), busy_ns: vec![(0, ms * MS)], ..whole })
    }

    fn add(&mut self, snapshot: Snapshot) -> Series {
        self.seconds += 1;
        let snapshot = Snapshot { time_ns: self.seconds * SECOND, ..snapshot };
        self.ledger.add(self.setup.clone(), &snapshot);
        let mut all = Series::new();
        for line in page(&self.ledger).split_terminator('\n').filter(|line| !line.starts_with('#'))
        {
            assert!(!line.contains(char::is_control), "{line:?}");
            let (name, value) = line.strip_prefix("pmcwatch_").unwrap().rsplit_once(' ').unwrap();
            assert_eq!(all.insert(name.into(), value.parse().unwrap()), None, "{name} twice");
        }
        all
    }
}

/// The page faults of each row of this kind, by its label as the page spells it.
fn faults(series: &Series, kind: &str) -> Vec<(String, f64)> {
    let row = |(name, value): (&String, &f64)| {
        let rest = name.strip_prefix(&format!("{kind}_events_total{{{kind}=\""))?;
        Some((rest.strip_suffix("\",event=\"page-faults\"}")?.into(), *value))
    };
    series.iter().filter_map(row).collect()
}

fn outline(series: &Series, kind: &str) -> String {
    Vec::from_iter(faults(series, kind).iter().map(|(row, sum)| format!("{row} {sum}"))).join(", ")
}

#[test]
fn each_interval_is_scaled_before_it_is_summed() {
    let mut run = Run::new(setup(), Rows::default());
    run.second(work(TASK, 500, 7));
    let software = reading(TASK, 0, (1000, 1000), &[SECOND, 3]);
    let series = run.second(vec![software, reading(TASK, 1, (1000, 250), &[100, 200])]);
    for (name, expected) in [
        (CYCLES, 500e6 + 400.0),
        (r#"events_total{event="page-faults"}"#, 10.0),
        (r#"event_seconds_total{event="task-clock"}"#, 1.5),
        (r#"event_counted_seconds_total{event="cycles"}"#, 0.75),
        (r#"event_enabled_seconds_total{event="cycles"}"#, 1.5),
        ("cpu_seconds_total", 1.5),
        ("elapsed_seconds_total", 2.0),
        ("estimated_seconds_total", 1.0),
        ("exporter_reads_total", 6.0),
    ] {
        assert_eq!(series[name], expected, "{name}");
    }
}

#[test]
fn an_absent_event_has_a_reason_and_no_series_until_it_counts_again() {
    let mut run = Run::new(setup(), Rows::default());
    let first = run.second(work(TASK, 100, 0));
    let branches = first.keys().filter(|name| name.contains("branches"));
    assert_eq!(
        Vec::from_iter(branches),
        [r#"event_absent{event="branches",reason="not_on_this_cpu"}"#]
    );
    let starved = r#"event_absent{event="cycles",reason="starved"}"#;
    for readings in [vec![reading(TASK, 1, (100, 0), &[0, 0])], Vec::new()] {
        let series = run.second(readings);
        assert_eq!((series.get(CYCLES), series[starved]), (None, 1.0));
    }
    let series = run.second(work(TASK, 100, 0));
    assert_eq!((series[CYCLES], series.get(starved)), (200e6, None));
}

#[test]
fn units_become_base_units_and_a_level_is_not_summed() {
    for (label, gauge, name, expected) in [
        ("MiB", false, r#"event_bytes_total{event="page-faults"}"#, 3_145_728.0),
        ("Joules", false, r#"event_joules_total{event="page-faults"}"#, 3.0),
        ("Bytes", true, r#"event_level_bytes{event="page-faults"}"#, 2.0),
        ("C", true, r#"event_level{event="page-faults",unit="C"}"#, 2.0),
    ] {
        let mut setup = setup();
        setup.counters[1].unit = Unit { scale: 0.5, label: label.into(), gauge };
        setup.counters[3].name = "cycles".into();
        let mut run = Run::new(setup, Rows::default());
        run.second(work(TASK, 1, 2));
        assert_eq!(run.second(work(TASK, 1, 4))[name], expected);
    }
}

#[test]
fn topdown_weighs_each_interval_by_its_slots() {
    let mut setup = setup();
    let mut method = topdown([0.0; 4]).unwrap();
    let ratio = setup.metrics[0].formula.clone();
    let mut meaning = |_: &str| Ok(ratio.clone());
    // The frontend's share is the second count over the first.
    for (node, formula) in [(2, "share"), (3, "1 - share")] {
        method.ratios[node].1 = Expression::parse(formula, 0, &mut meaning).unwrap();
    }
    setup.cores[0].topdown = Some(method);
    let mut run = Run::new(setup, Rows::default());
    let mut second = |slots, stalled| run.second(vec![reading(TASK, 1, (5, 5), &[slots, stalled])]);
    second(100, 50);
    let impossible = second(100, 300);
    assert_eq!(impossible[r#"topdown_absent{pmu="cpu",reason="impossible_share"}"#], 1.0);
    let series = second(800, 100);
    let labels = r#"{pmu="cpu",level="1",node="frontend_bound",unit="slots"}"#;
    let sums = ["part", "whole"].map(|sum| series[&format!("topdown_{sum}_total{labels}")]);
    assert_eq!(sums, [150.0, 900.0]);
}

#[test]
fn a_full_table_sends_the_quiet_to_other_and_makes_room_for_the_busy() {
    let mut run = Run::of_system(Rows { per_process: true, limit: 2, ..Rows::default() });
    let series = run.second_of(&[("c", 10), ("a", 100), ("b", 50)]);
    assert_eq!(outline(&series, "process"), "a 1, b 1, other 1");
    assert_eq!(series[r#"rows_left_out{kind="process"}"#], 1.0);
    assert_eq!(outline(&run.second_of(&[("c", 60)]), "process"), "a 1, b 1, other 2");
    assert_eq!(outline(&run.second_of(&[("c", 150)]), "process"), "a 1, c 1, other 2");
    run.seconds += 600;
    assert_eq!(outline(&run.second_of(&[("a", 1)]), "process"), "a 2, other 2");
}

#[test]
fn a_cgroup_stays_while_it_sleeps_and_drops_out_when_it_is_gone() {
    let root = tempfile::tempdir().unwrap();
    let cgroup_root = Some(root.path().into());
    let mut run = Run::of_system(Rows { cgroup_root, limit: 10, ..Rows::default() });
    for name in ["busy", "gone", "sleepy"] {
        fs::create_dir(root.path().join(name)).unwrap();
    }
    run.second_of(&[("busy", 1), ("gone", 1), ("sleepy", 1)]);
    fs::remove_dir(root.path().join("gone")).unwrap();
    assert_eq!(outline(&run.second_of(&[("busy", 1)]), "cgroup"), "/busy 2, /sleepy 1, other 0");
}

#[test]
fn a_name_stays_text_and_cannot_pass_for_other() {
    let mut run = Run::of_system(Rows { per_process: true, limit: 10, ..Rows::default() });
    let series = run.second_of(&[("a\"}\\", 1), ("b\n", 1), ("b\x1b", 1), ("other", 1)]);
    assert_eq!(outline(&series, "process"), r#"a\"}\\ 1, b? 2, other (a real process) 1, other 0"#);
}

proptest! {
    #![proptest_config(crate::seeded(32))]

    /// Only a full table drops a row, which takes its sum along.
    #[test]
    fn rows_are_bounded_and_nothing_is_counted_twice(
        seconds in prop::collection::vec(
            prop::collection::vec(("[ab\"\\\\\n\x07é]{0,2}", 1..200_u64), 0..8),
            1..12,
        ),
        limit in 1..50_usize,
    ) {
        let mut run = Run::of_system(Rows { per_process: true, limit, ..Rows::default() });
        let mut other_before = 0.0;
        for tasks in seconds {
            let series = run.second_of(&tasks);
            let rows = faults(&series, "process");
            let sum: f64 = rows.iter().map(|(_, faults)| faults).sum();
            let total = series[r#"events_total{event="page-faults"}"#];
            prop_assert!(rows.len() <= limit + 1 && sum <= total);
            prop_assert!(sum == total || rows.len() == limit + 1);
            let other = series[r#"process_events_total{process="other",event="page-faults"}"#];
            prop_assert!(other >= other_before);
            other_before = other;
        }
    }
}
