//! `cost` as text: the medians, then the full statistics and histograms.

use std::io::{self, Write};

use super::findings::{agreement, findings, median};
use crate::message::Message;
use crate::probes::cost::{Method, Report, Row};
use crate::report::table::Align::{self, Left, Right};
use crate::report::table::Table;
use crate::report::write_wrapped;
use crate::text::{self, nanoseconds};

const INDENT: usize = 2;
const STATISTICS: [&str; 6] = ["min", "median", "mean", "p99", "max", "dev"];
const STRIP_COLUMNS: usize = 24;
const HISTOGRAM_COLUMNS: usize = 24;
const HISTOGRAM_ROWS: u64 = 4;
const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// Without `all_widths`, only the usual number of events gets the full statistics.
pub fn write_text(out: &mut impl Write, report: &Report, all_widths: bool) -> io::Result<()> {
    heading(out, report)?;
    medians(out, report)?;
    let usual = report.usual_width();
    for &width in report.widths.iter().filter(|width| all_widths || **width == usual) {
        in_ns(out, report, width)?;
        in_ticks(out, report, width)?;
        histograms(out, report, width)?;
    }
    writeln!(out)?;
    for finding in findings(report, usual).into_iter().chain([agreement(&report.agreement)]) {
        write_wrapped(out, "", &finding)?;
    }
    for (row, reason) in report.reasons() {
        write_wrapped(out, "! ", &format!("{}: {reason}", row.method.label()))?;
    }
    report.notes.iter().try_for_each(|note| write_wrapped(out, "! ", &note.to_string()))
}

fn heading(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let reads = report.rows.iter().map(|row| row.ticks.count()).max().unwrap_or(0);
    writeln!(
        out,
        "Read cost of a thread's own counters on CPU {}: {} sample{} in {}{}",
        report.cpu,
        whole(reads as f64),
        if reads == 1 { "" } else { "s" },
        text::plural(report.rounds as usize, "round"),
        if report.progress < 1.0 { ", interrupted" } else { "" },
    )?;
    write_wrapped(out, "Events: ", &report.events.join(", "))?;
    let tick = text::significant(report.ns_per_tick);
    writeln!(
        out,
        "Timer:  {}, {tick} ns a tick; its cost is taken off every other row",
        report.timer
    )
}

fn whole(value: f64) -> String {
    text::thousands(value, 0)
}

/// Labels, then figures.
fn table(headings: Vec<String>, tail: &str) -> Table {
    let aligns: Vec<Align> = std::iter::once(Left).chain(vec![Right; headings.len()]).collect();
    let mut table = Table::new(&aligns).indented(INDENT);
    table.row_with_tail(std::iter::once(String::new()).chain(headings), tail);
    table
}

fn short_reason(row: &Row) -> String {
    row.reason.as_ref().map(Message::summary).unwrap_or_default()
}

fn medians(out: &mut impl Write, report: &Report) -> io::Result<()> {
    writeln!(out, "\nMedian ns, by number of events")?;
    let mut table = table(report.widths.iter().map(usize::to_string).collect(), "");
    for first in report.rows.iter().filter(|row| row.events == 1) {
        let figure =
            |width: &usize| median(report, report.row(first.method, *width, first.cold)?, whole);
        let figures: Vec<_> = report.widths.iter().map(figure).collect();
        if figures.iter().all(Option::is_none) {
            table.row_with_tail([first.label()], &short_reason(first));
        } else {
            let figures = figures.into_iter().map(|figure| figure.unwrap_or("-".into()));
            table.row(std::iter::once(first.label()).chain(figures));
        }
    }
    table.write(out)
}

fn in_ns(out: &mut impl Write, report: &Report, width: usize) -> io::Result<()> {
    writeln!(out, "\n{}, in ns", text::plural(width, "event"))?;
    let span = report.span_ns(report.rows_of(width));
    let mut table = table(STATISTICS.map(String::from).into(), &scale(span, STRIP_COLUMNS, '·'));
    for row in report.rows_of(width) {
        match report.ns(row) {
            Some(ns) => table.row_with_tail(
                std::iter::once(row.label()).chain(ns.figures().map(whole)),
                &slice(&report.bins(row, span, STRIP_COLUMNS), 0, 1),
            ),
            None => table.row_with_tail([row.label()], &short_reason(row)),
        }
    }
    table.write(out)
}

fn in_ticks(out: &mut impl Write, report: &Report, width: usize) -> io::Result<()> {
    writeln!(out, "\n{}, in timer ticks, which are not cycles", text::plural(width, "event"))?;
    let headings = STATISTICS.into_iter().chain(["samples"]);
    let mut table = table(headings.map(String::from).collect(), "");
    for row in report.rows_of(width) {
        if let Some(ticks) = row.ticks.summary() {
            let figures = ticks.figures().into_iter().chain([row.ticks.count() as f64]);
            table.row(std::iter::once(row.label()).chain(figures.map(whole)));
        }
    }
    table.write(out)
}

fn histograms(out: &mut impl Write, report: &Report, width: usize) -> io::Result<()> {
    writeln!(out, "\n{}, warm, from the fastest read to p99", text::plural(width, "event"))?;
    let plot = |method: Method| {
        let row = report.row(method, width, false)?;
        let span = report.own_span_ns(row)?;
        let bins = report.bins(row, span, HISTOGRAM_COLUMNS);
        let mut lines = vec![row.label()];
        lines.extend((0..HISTOGRAM_ROWS).rev().map(|level| slice(&bins, level, HISTOGRAM_ROWS)));
        lines.push(scale(span, HISTOGRAM_COLUMNS, '─'));
        Some(lines)
    };
    let plots: Vec<Vec<String>> = Method::READS.into_iter().filter_map(plot).collect();
    let mut table = Table::new(&[Left; 3]).indented(INDENT);
    for line in 0..plots.first().map_or(0, Vec::len) {
        table.row(plots.iter().map(|plot| &plot[line]));
    }
    table.write(out)
}

/// One line of a histogram that is `levels` lines tall. A bin under 1% of the fullest stays empty.
fn slice(bins: &[u64], level: u64, levels: u64) -> String {
    let peak = bins.iter().copied().max().unwrap_or(0).max(1);
    let eighths = |count: &u64| (count * levels * 8).div_ceil(peak).saturating_sub(level * 8);
    let shown = |count: &u64| if count * 100 < peak { 0 } else { eighths(count).min(8) };
    bins.iter().map(|count| EIGHTHS[shown(count) as usize]).collect()
}

fn scale((low, high): (f64, f64), columns: usize, filler: char) -> String {
    let (low, high) = (nanoseconds(low), nanoseconds(high));
    let gap = columns.saturating_sub(low.chars().count() + high.chars().count() + 2);
    format!("{low} {} {high}", filler.to_string().repeat(gap))
}
