//! `cost --json`.

use std::io::{self, Write};

use serde::Serialize;

use crate::analysis::statistics::Summary;
use crate::probes::cost::{Agreement, Method, Report, Row};

const VERSION: u32 = 1;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    complete: bool,
    cpu: u32,
    timer: &'static str,
    ns_per_tick: f64,
    events: &'a [String],
    hardware: bool,
    rounds: u64,
    rows: Vec<Entry<'a>>,
    operations: Vec<Entry<'a>>,
    agreement: &'a Agreement,
    warnings: &'a [String],
}

#[derive(Serialize)]
struct Entry<'a> {
    method: Method,
    events: usize,
    cold: bool,
    median_ns: Option<f64>,
    reason: Option<&'a str>,
    low_ns: Option<f64>,
    high_ns: Option<f64>,
    samples: u64,
    page_faults: Option<u64>,
    ns: Option<Summary>,
    ticks: Option<Summary>,
    histogram: Vec<(u64, u64)>,
}

fn entry<'a>(report: &Report, row: &'a Row) -> Entry<'a> {
    let (ns, interval) = (report.ns(row), row.interval_ns());
    Entry {
        method: row.method,
        events: row.events,
        cold: row.cold,
        median_ns: ns.map(|ns| ns.median),
        reason: row.reason.as_deref(),
        low_ns: interval.map(|interval| interval.low),
        high_ns: interval.map(|interval| interval.high),
        samples: row.ticks.count(),
        page_faults: (row.cold && ns.is_some()).then_some(row.page_faults),
        ns,
        ticks: row.ticks.summary(),
        histogram: row.ticks.histogram().buckets().collect(),
    }
}

pub fn write_json(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let entries = report.rows.iter().map(|row| entry(report, row));
    let (rows, operations) = entries.partition(|entry| Method::READS.contains(&entry.method));
    let document = Document {
        version: VERSION,
        complete: report.progress >= 1.0,
        cpu: report.cpu,
        timer: report.timer,
        ns_per_tick: report.ns_per_tick,
        events: &report.events,
        hardware: report.hardware,
        rounds: report.rounds,
        rows,
        operations,
        agreement: &report.agreement,
        warnings: &report.notes,
    };
    crate::report::write_json(out, &document)
}
