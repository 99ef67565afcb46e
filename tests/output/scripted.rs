//! A small machine whose snapshots the tests write by hand.

use std::sync::Arc;

use pmcwatch::analysis::expression::{Expression, Input, Operator};
use pmcwatch::analysis::ids::{CounterId, GroupId};
use pmcwatch::analysis::metrics::Metric;
use pmcwatch::analysis::setup::{CoreType, Counter, Group, Setup, Target};
use pmcwatch::analysis::snapshot::{PerThread, ReadCost, Reading, Site, Snapshot, Thread};
use pmcwatch::analysis::topdown::Method;
use pmcwatch::events::{Domain, Unit};
use pmcwatch::message::{Unavailable, Wording};
use pmcwatch::report::stat::{Format, Options, Report};

pub const MS: u64 = 1_000_000;
pub const SECOND: u64 = 1000 * MS;

/// Groups: `task-clock` with `page-faults`, and `cycles` with `instructions`. `branches` is absent.
pub fn setup() -> Setup {
    let counter = |name: &str| Counter {
        name: name.into(),
        generic: Some(name.into()),
        ..Counter::default()
    };
    let mut counters =
        ["task-clock", "page-faults", "cycles", "instructions", "branches"].map(counter);
    counters[0].unit = Unit { label: "ns".into(), ..Unit::default() };
    counters[4].unavailable = Some(Unavailable::Recorded {
        denied: false,
        wording: Wording::new("not_on_this_cpu", "not on this CPU", "its driver refused it"),
    });
    let count = |counter| Expression::Input(Input::Count(CounterId(counter)));
    Setup {
        target: Target::Processes { pids: vec![10], children: true },
        title: "pid 10 server".into(),
        counters: counters.into(),
        requested: 5,
        groups: vec![
            Group::new("software", Domain::Software, vec![CounterId(0), CounterId(1)]).into(),
            Group {
                id: GroupId(1),
                ..Group::new("cpu", Domain::Core, vec![CounterId(2), CounterId(3)])
            }
            .into(),
        ],
        cores: vec![CoreType { pmu: "cpu".into(), rotation_ms: 4, ..CoreType::default() }],
        metrics: vec![Metric {
            name: "ipc".into(),
            label: "IPC".into(),
            perf_label: "insn per cycle".into(),
            unit: String::new(),
            percent: false,
            description: String::new(),
            row: Some(CounterId(3)),
            together: true,
            formula: Expression::apply(Operator::Divide, count(3), count(2)),
        }],
        ..Setup::default()
    }
}

/// A method whose level 1 shares are these constants.
pub fn topdown(shares: [f64; 4]) -> Option<Method> {
    let names = ["retiring", "bad_speculation", "frontend_bound", "backend_bound"];
    let ratios: Vec<_> =
        names.map(String::from).into_iter().zip(shares.map(Expression::Number)).collect();
    Some(Method {
        tree: Method::built_in_tree(&ratios),
        ratios,
        thresholds: [("backend_bound".into(), 0.2)].into(),
        ..Method::default()
    })
}

pub fn reading(site: Site, group: usize, times_ms: (u64, u64), values: &[u64]) -> Reading {
    let (enabled_ns, running_ns) = (times_ms.0 * MS, times_ms.1 * MS);
    Reading {
        site,
        group: GroupId(group),
        enabled_ns,
        running_ns,
        values: values.into(),
        partial: false,
    }
}

/// `ms` on a CPU, at 1 GHz and an IPC of 2.
pub fn work(site: Site, ms: u64, faults: u64) -> Vec<Reading> {
    vec![
        reading(site, 0, (ms, ms), &[ms * MS, faults]),
        reading(site, 1, (ms, ms), &[ms * MS, 2 * ms * MS]),
    ]
}

/// The `nth` second, from 1.
pub fn second(nth: u64, readings: Vec<Reading>) -> Snapshot {
    let cost = ReadCost::of(&mut [100, 200, 250]);
    Snapshot { time_ns: nth * SECOND, interval_ns: SECOND, readings, cost, ..Snapshot::default() }
}

pub fn thread(tid: u32, name: &str) -> Thread {
    Thread { tid, name: name.into(), ..Thread::default() }
}

pub fn with_threads(
    snapshot: Snapshot,
    threads: Vec<Thread>,
    readings: &[Vec<Reading>],
) -> Snapshot {
    let own =
        PerThread { threads: threads.into(), readings: readings.concat(), ..Default::default() };
    Snapshot { per_thread: Some(own), ..snapshot }
}

pub fn options(format: Format) -> Options {
    Options { format, ..Options::default() }
}

/// Each line of JSON.
pub fn objects(text: &str) -> Vec<serde_json::Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The text of these snapshots, and of their summary if the options ask for one.
pub fn printed(options: Options, setup: Setup, snapshots: &[Snapshot]) -> String {
    let (mut report, setup, mut text) = (Report::new(options), Arc::new(setup), Vec::new());
    for snapshot in snapshots {
        text.extend(report.interval(setup.clone(), snapshot).unwrap().text);
    }
    text.extend(report.summary().unwrap().iter().flat_map(|summary| summary.text));
    String::from_utf8(text).unwrap()
}
