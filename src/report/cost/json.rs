//! `cost --json`.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

use crate::analysis::statistics::Summary;
use crate::message::{Message, texts_and_codes};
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
    rows: Vec<Entry>,
    operations: Vec<Entry>,
    agreement: AgreementObject,
    warnings: Vec<String>,
    warning_codes: Vec<Cow<'static, str>>,
}

#[derive(Serialize)]
struct AgreementObject {
    comparisons: u64,
    user_space_comparisons: u64,
    reschedules: u64,
    multiplexed_out: u64,
    no_user_space: Option<String>,
    no_user_space_code: Option<Cow<'static, str>>,
    mismatch: Option<String>,
}

impl From<&Agreement> for AgreementObject {
    fn from(found: &Agreement) -> Self {
        Self {
            comparisons: found.comparisons,
            user_space_comparisons: found.user_space_comparisons,
            reschedules: found.reschedules,
            multiplexed_out: found.multiplexed_out,
            no_user_space: found.no_user_space.as_ref().map(ToString::to_string),
            no_user_space_code: found.no_user_space.as_ref().map(Message::code),
            mismatch: found.mismatch.as_ref().map(ToString::to_string),
        }
    }
}

#[derive(Serialize)]
struct Entry {
    method: Method,
    events: usize,
    cold: bool,
    median_ns: Option<f64>,
    reason: Option<String>,
    reason_code: Option<Cow<'static, str>>,
    low_ns: Option<f64>,
    high_ns: Option<f64>,
    samples: u64,
    page_faults: Option<u64>,
    ns: Option<Summary>,
    ticks: Option<Summary>,
    histogram: Vec<(u64, u64)>,
}

fn entry(report: &Report, row: &Row) -> Entry {
    let (ns, interval) = (report.ns(row), row.interval_ns());
    Entry {
        method: row.method,
        events: row.events,
        cold: row.cold,
        median_ns: ns.map(|ns| ns.median),
        reason: row.reason.as_ref().map(ToString::to_string),
        reason_code: row.reason.as_ref().map(Message::code),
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
    let (warnings, warning_codes) = texts_and_codes(&report.notes);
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
        agreement: (&report.agreement).into(),
        warnings,
        warning_codes,
    };
    crate::report::write_json(out, &document)
}
