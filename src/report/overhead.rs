//! The overhead benchmark's results, for people and for scripts.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

use super::table::Align::{Left, Right};
use super::table::Table;
use super::write_wrapped;
use crate::analysis::statistics::Interval;
use crate::message::{Message, Noise, texts_and_codes};
use crate::probes::overhead::{CONFIDENCE, Mode, Report, Row, Verdict, Workload};
use crate::text::{self, nanoseconds};

const VERSION: u32 = 1;
const BAR_COLUMNS: f64 = 12.0;

/// Three decimals where two would show an interval that excludes 1 as ending there.
fn decimals(ratio: Interval) -> usize {
    let blurred = [ratio.low, ratio.high].iter().any(|end| (end - 1.0).abs() < 0.005);
    if blurred && !ratio.contains(1.0) { 3 } else { 2 }
}

/// `1.52×` and `1.48–1.55`.
pub fn slowdown(ratio: Interval) -> [String; 2] {
    let (Interval { median, low, high }, decimals) = (ratio, decimals(ratio));
    [format!("{median:.decimals$}×"), format!("{low:.decimals$}–{high:.decimals$}")]
}

/// `+612` and `+590 to +633`, in ns.
pub fn per_switch(added: Interval) -> [String; 2] {
    let signed = |ns: f64| format!("{:+}", ns.round() as i64);
    [signed(added.median), format!("{} to {}", signed(added.low), signed(added.high))]
}

/// The added time that fills a bar. It is at least a half, so that a small effect looks small.
pub fn full_bar(report: &Report) -> f64 {
    let slower = report.rows.iter().filter(|row| report.verdict(row) == Some(Verdict::Slower));
    slower.filter_map(|row| Some(row.ratio?.median - 1.0)).fold(0.5, f64::max)
}

pub fn write_text(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let place = report.cpu.map(|cpu| format!(" on CPU {cpu}")).unwrap_or_default();
    let rounds = text::plural(report.rounds as usize, "shuffled round");
    let interrupted = if report.progress < 1.0 { ", interrupted" } else { "" };
    writeln!(out, "Slowdown from counting{place}: {rounds}{interrupted}")?;
    let reading = report.interval_ns.map(|ns| format!("every {}", nanoseconds(ns as f64)));
    let reading = reading.unwrap_or("after each run".into());
    write_wrapped(out, "Events: ", &format!("{}; read {reading}", report.events.join(", ")))?;
    for rows in report.by_workload() {
        workload(out, report, rows)?;
    }
    writeln!(out)?;
    let mut reasons = Vec::new();
    for row in &report.rows {
        if let Some(reason) = &row.reason
            && !reasons.contains(&reason)
        {
            reasons.push(reason);
            write_wrapped(out, "! ", &format!("{}: {reason}", row.mode.label()))?;
        }
    }
    for note in &report.notes {
        write_wrapped(out, "! ", &note.to_string())?;
    }
    Ok(())
}

fn workload(out: &mut impl Write, report: &Report, rows: &[Row]) -> io::Result<()> {
    let control = &rows[0];
    let description = text::printable(&report.describe(control.workload));
    writeln!(out, "\n{}: {description}", control.workload.name())?;
    let typical = control.typical(|run| run.wall_ns).zip(control.typical(|run| run.switches));
    if let Some((ns, switches)) = typical {
        let (time, switches) = (nanoseconds(ns), text::thousands(switches, 0));
        writeln!(out, "  A run without counters: {time}; context switches: {switches}")?;
    }
    let mut table = Table::new(&[Left, Right, Left, Right, Left, Left]).indented(2);
    let interval = format!("{} interval", text::share(CONFIDENCE));
    let switching = rows.iter().any(|row| row.added_ns_per_switch().is_some());
    let [added, added_interval] = if switching { ["ns a switch", &interval] } else { ["", ""] };
    table.row(["", "slowdown", &interval, added, added_interval]);
    for row in rows {
        let label = row.mode.label().to_string();
        let (Some(ratio), Some(verdict)) = (row.ratio, report.verdict(row)) else {
            table.row_with_tail(
                [label],
                &row.why_no_ratio().as_ref().map(Message::summary).unwrap_or_default(),
            );
            continue;
        };
        let added = row.added_ns_per_switch().map(per_switch).unwrap_or_default();
        let cells = (ratio.median - 1.0) / full_bar(report) * BAR_COLUMNS;
        let bar = "■".repeat(if verdict == Verdict::Slower { cells.ceil() as usize } else { 0 });
        let figures = slowdown(ratio).into_iter().chain(added);
        table.row([label].into_iter().chain(figures).chain([format!("{} {bar}", verdict.label())]));
    }
    table.write(out)?;
    // The one verdict that the row's own figures do not explain. It is the same for every mode.
    let mut noises = rows.iter().filter_map(|row| report.verdict(row)?.noise());
    match noises.find(|noise| matches!(noise, Noise::NoisyControl { .. })) {
        Some(noise) => write_wrapped(out, "  ! ", &noise.to_string()),
        None => Ok(()),
    }
}

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    complete: bool,
    command: &'a [String],
    cpu: Option<u32>,
    events: &'a [String],
    interval_ns: Option<u64>,
    confidence: f64,
    rows: Vec<Entry>,
    warnings: Vec<String>,
    warning_codes: Vec<Cow<'static, str>>,
}

#[derive(Serialize)]
struct Entry {
    workload: Workload,
    mode: Mode,
    ratio: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
    verdict: Option<&'static str>,
    noise_code: Option<Cow<'static, str>>,
    reason: Option<String>,
    reason_code: Option<Cow<'static, str>>,
    added_ns_per_switch: Option<Interval>,
    run_ns: Option<f64>,
    switches: Option<f64>,
    ratios: Vec<f64>,
}

pub fn write_json(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let entry = |row: &Row| Entry {
        workload: row.workload,
        mode: row.mode,
        ratio: row.ratio.map(|ratio| ratio.median),
        low: row.ratio.map(|ratio| ratio.low),
        high: row.ratio.map(|ratio| ratio.high),
        verdict: report.verdict(row).map(|verdict| match verdict {
            Verdict::Slower => "slower",
            Verdict::Faster => "faster",
            Verdict::WithinNoise(_) => "within_noise",
        }),
        noise_code: report.verdict(row).and_then(Verdict::noise).map(|noise| noise.code()),
        reason: row.why_no_ratio().map(|reason| reason.to_string()),
        reason_code: row.why_no_ratio().map(|reason| reason.code()),
        added_ns_per_switch: row.added_ns_per_switch(),
        run_ns: row.typical(|run| run.wall_ns),
        switches: row.typical(|run| run.switches),
        ratios: row.ratios(),
    };
    let (warnings, warning_codes) = texts_and_codes(&report.notes);
    let document = Document {
        version: VERSION,
        complete: report.progress >= 1.0,
        command: &report.command,
        cpu: report.cpu,
        events: &report.events,
        interval_ns: report.interval_ns,
        confidence: CONFIDENCE,
        rows: report.rows.iter().map(entry).collect(),
        warnings,
        warning_codes,
    };
    super::write_json(out, &document)
}
