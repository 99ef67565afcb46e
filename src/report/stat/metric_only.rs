//! `--metric-only`: a column for each derived figure, and a line for each row.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::perf::Fields;
use super::perf_lines::{Derived, Entry, Lines, Place};
use super::{Format, Span, perf_table};
use crate::analysis::metrics::Metric;
use crate::analysis::setup::Setup;
use crate::analysis::topdown::nodes::Node;
use crate::format;
use crate::message::Unavailable;
use crate::text::printable;

const NARROWEST_COLUMN: usize = 20;

/// The setup decides on the columns, so they are the same in every interval.
struct Column<'a> {
    heading: String,
    source: Source<'a>,
}

enum Source<'a> {
    Metric(usize),
    Share { core: usize, node: &'a Node },
}

fn columns<'a>(lines: &Lines<'a>) -> Vec<Column<'a>> {
    let (setup, mut columns) = (lines.setup(), Vec::<Column<'_>>::new());
    for (at, metric) in setup.metrics.iter().enumerate() {
        let perf_lacks_it = metric.is("cpus") || (metric.row.is_none() && !metric.is_own());
        let is_left_out =
            if lines.style().as_perf { perf_lacks_it } else { lacks_input(setup, metric) };
        if is_left_out || !lines.is_shown(metric) {
            continue;
        }
        let label = &metric.perf_label;
        let is_ambiguous = setup.metrics.iter().filter(|it| it.perf_label == *label).count() > 1;
        let heading = match metric.row {
            _ if is_ambiguous && !lines.style().as_perf => metric.name.clone(),
            Some(row) if is_ambiguous || label.starts_with("of all") => {
                format!("{} {label}", lines.name(row))
            }
            _ => label.clone(),
        };
        columns.push(Column { heading, source: Source::Metric(at) });
    }
    for (core, core_type) in setup.cores.iter().enumerate() {
        for node in core_type.topdown.iter().flat_map(|method| &method.tree) {
            let heading = lines.node(core, node, format::exact(0.0)).unit.into();
            columns.push(Column { heading, source: Source::Share { core, node } });
        }
    }
    columns
}

/// A dead counter may come to life, and the columns must not change.
fn lacks_input(setup: &Setup, metric: &Metric) -> bool {
    let mut reasons =
        metric.formula.counters().into_iter().map(|id| &setup.counters[id].unavailable);
    reasons.any(|why| !matches!(why, None | Some(Unavailable::DeadCounter)))
}

/// The figure as text, and whether it is an estimate. The text is empty if there is none.
fn cell(lines: &Lines<'_>, place: &Place<'_>, column: &Column<'_>) -> (String, bool) {
    let derived = match column.source {
        Source::Metric(at) => {
            place.figures.metrics[at].map(|figure| Derived::of(&lines.setup().metrics[at], figure))
        }
        Source::Share { core, node } => {
            let breakdown = place.figures.cores[core].topdown.as_ref();
            let figure =
                breakdown.filter(|it| it.problem.is_none()).and_then(|it| it.figure(&node.name));
            figure.map(|figure| lines.node(core, node, figure))
        }
    };
    let Some(Derived { value, decimals, estimate, .. }) = derived else {
        return Default::default();
    };
    (format!("{value:.decimals$}"), estimate)
}

/// `printed` is how many blocks have come before.
pub(super) fn write(
    out: &mut Vec<u8>,
    lines: &Lines<'_>,
    format: &Format,
    printed: u64,
) -> io::Result<()> {
    let columns = columns(lines);
    let rows: Vec<&Entry> = lines.entries.iter().filter(|entry| entry.counter.is_none()).collect();
    let is_first = printed == 0 && !lines.style().follows_another;
    if *format == Format::Table {
        let has_title = lines.block.span != Span::Interval && !lines.style().follows_another;
        return write_table(out, lines, &columns, &rows, is_first || has_title);
    }
    let is_csv = *format != Format::Json;
    let mut fields = Fields::new(out, format, lines.block);
    if is_csv && is_first {
        let time = (lines.block.span == Span::Interval).then_some("time");
        let row = lines.places.first().map(|place| place.key).filter(|key| !key.is_empty());
        let cpus = lines.style().aggregation().map(|_| "cpus");
        let cgroup = lines.style().cgroup.as_ref().map(|_| "cgroup");
        let headings = columns.iter().map(|column| column.heading.as_str());
        for heading in [time, row, cpus, cgroup].into_iter().flatten().chain(headings).chain([""]) {
            fields.text("", heading)?;
        }
        fields.end();
    }
    for entry in rows {
        let place = &lines.places[entry.place];
        fields.start(lines.block, place)?;
        fields.cpus(entry)?;
        if let Some(cgroup) = &lines.style().cgroup {
            fields.name("cgroup", cgroup)?;
        }
        for column in &columns {
            let key = serde_json::to_string(&column.heading)?;
            fields.word(&key[1..key.len() - 1], cell(lines, place, column).0)?;
        }
        // perf ends these lines with a separator.
        if is_csv {
            fields.word("", "")?;
        }
        fields.end();
    }
    Ok(())
}

fn write_table(
    out: &mut Vec<u8>,
    lines: &Lines<'_>,
    columns: &[Column<'_>],
    rows: &[&Entry],
    with_headings: bool,
) -> io::Result<()> {
    let (block, style) = (lines.block, lines.style());
    let start = |entry: &Entry| {
        let cgroup = style.cgroup.as_ref().map(|cgroup| format!("{:24} ", printable(cgroup)));
        perf_table::start_of_line(block, &lines.places[entry.place], entry)
            + &cgroup.unwrap_or_default()
    };
    let width = |column: &Column<'_>| column.heading.width().max(NARROWEST_COLUMN);
    perf_table::write_title(out, block)?;
    if with_headings {
        let time = if block.span == Span::Interval { "#           time" } else { "" };
        let indent = rows.first().map_or(0, |entry| start(entry).width());
        write!(out, "{time:indent$}")?;
        for column in columns {
            write!(out, "{:>1$} ", printable(&column.heading), width(column))?;
        }
        writeln!(out)?;
    }
    for entry in rows {
        out.extend(start(entry).as_bytes());
        for column in columns {
            let (figure, estimate) = cell(lines, &lines.places[entry.place], column);
            let mark = if estimate && !style.as_perf { "~" } else { "" };
            write!(out, "{:>1$} ", format!("{mark}{figure}"), width(column))?;
        }
        writeln!(out)?;
    }
    perf_table::write_footer(out, block)
}
