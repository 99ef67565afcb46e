//! perf's own table, column for column, for the scripts that cut it up.

use std::io::{self, Write};

use super::perf_lines::{Derived, Entry, Lines, Place};
use super::{Block, Span};
use crate::analysis::ids::CounterId;
use crate::analysis::repeats::Repeats;
use crate::analysis::setup::Target;
use crate::events::pmu::format_ranges;
use crate::text::{self, id_list, printable};

/// perf gives the columns' headings again after this many intervals.
const INTERVALS_ON_A_PAGE: u64 = 25;
const VALUE_WIDTH: usize = 18;
const EVENT_WIDTH: usize = 32;
const METRIC_WIDTH: usize = 35;

/// `printed` is how many blocks have come before.
pub(super) fn write(out: &mut Vec<u8>, lines: &Lines<'_>, printed: u64) -> io::Result<()> {
    let block = lines.block;
    write_title(out, block)?;
    if block.span == Span::Interval
        && printed.is_multiple_of(INTERVALS_ON_A_PAGE)
        && !block.style.follows_another
    {
        write_headings(out, lines)?;
    }
    let units = lines.setup().requested().iter().map(|counter| counter.unit.label.len());
    let unit_width = units.fold("msec".len(), usize::max);
    for entry in &lines.entries {
        let place = &lines.places[entry.place];
        let start = start_of_line(block, place, entry);
        if let Some(id) = entry.counter {
            out.extend(start.as_bytes());
            write_counter(out, lines, place, id, unit_width)?;
            continue;
        }
        for derived in lines.further(place) {
            let blank = VALUE_WIDTH + unit_width + EVENT_WIDTH + 2;
            write!(out, "{start}{:blank$}{:METRIC_WIDTH$}", "", metric(&derived))?;
            end_line(out, lines, derived.relative_error, lines.percent_running(&derived))?;
        }
    }
    write_footer(out, block)
}

pub(super) fn write_title(out: &mut Vec<u8>, block: &Block<'_>) -> io::Result<()> {
    if block.span == Span::Interval || block.style.follows_another {
        return Ok(());
    }
    let setup = &block.frame.setup;
    let target = match &setup.target {
        Target::Command { .. } => format!("'{}'", printable(&setup.title)),
        Target::Processes { pids, .. } => format!("process id '{}'", id_list(pids)),
        Target::Threads(tids) => format!("thread id '{}'", id_list(tids)),
        Target::Cpus(cpus) => format!("'CPU(s) {}'", format_ranges(cpus)),
        Target::System | Target::Cgroup(_) => "'system wide'".into(),
    };
    write!(out, "\n Performance counter stats for {target}")?;
    if let Some(Repeats { runs: runs @ 2.., .. }) = block.repeats {
        write!(out, " ({runs} runs)")?;
    }
    writeln!(out, ":\n")
}

fn write_headings(out: &mut Vec<u8>, lines: &Lines<'_>) -> io::Result<()> {
    let rows = match lines.places.first().map_or("", |place| place.key) {
        "" => String::new(),
        "cpu" => "CPU        ".into(),
        "thread" | "cgroup" => "            comm-pid      ".into(),
        key => format!("{key:width$} cpus ", width = set_width(key) - 1),
    };
    writeln!(out, "#           time {rows}            counts unit events")
}

/// Room for the name of a set of CPUs.
fn set_width(key: &str) -> usize {
    match key {
        "socket" | "node" => 7,
        "die" => 13,
        "core" => 16,
        _ => 22,
    }
}

/// The time, and the row's name.
pub(super) fn start_of_line(block: &Block<'_>, place: &Place<'_>, entry: &Entry) -> String {
    let mut start = String::new();
    if block.span == Span::Interval {
        let time_ns = block.frame.time_ns;
        start = format!("{:6}.{:09} ", time_ns / 1_000_000_000, time_ns % 1_000_000_000);
    }
    let Some(label) = place.label().map(|label| printable(&label)) else { return start };
    start += &match (place.key, entry.cpus, label.rsplit_once('-')) {
        (key, Some(cpus), _) => format!("{label:width$}{cpus:4} ", width = set_width(key)),
        ("thread", _, Some((name, id))) => format!("{name:>16}-{id:<8} "),
        _ => format!("{label:10} "),
    };
    start
}

fn write_counter(
    out: &mut Vec<u8>,
    lines: &Lines<'_>,
    place: &Place<'_>,
    id: CounterId,
    unit_width: usize,
) -> io::Result<()> {
    let amount = lines.amount(place, id);
    let value = match amount.value {
        Ok(value) => lines.style().number(text::thousands(value, amount.decimals)),
        Err(absence) => absence.into(),
    };
    let (unit, name) = (printable(amount.unit), printable(lines.name(id)));
    write!(out, "{value:>VALUE_WIDTH$} {unit:unit_width$} {name:EVENT_WIDTH$}")?;
    if let Some(cgroup) = &lines.style().cgroup {
        write!(out, " {}", printable(cgroup))?;
    }
    let beside = lines.beside(place, id).map(|derived| metric(&derived));
    write!(out, "{:METRIC_WIDTH$}", beside.unwrap_or_default())?;
    let error = if amount.value.is_ok() { lines.relative_error(place, id) } else { None };
    end_line(out, lines, error, amount.percent_running)
}

fn metric(derived: &Derived<'_>) -> String {
    let Derived { value, decimals, .. } = *derived;
    let unit = printable(&derived.unit);
    match decimals {
        _ if derived.is_percentage => format!(" # {value:7.decimals$}% {unit}"),
        2 => format!(" # {value:7.2}  {unit}"),
        _ => format!(" # {value:8.decimals$} {unit}"),
    }
}

fn end_line(
    out: &mut Vec<u8>,
    lines: &Lines<'_>,
    relative_error: Option<f64>,
    percent_running: Option<f64>,
) -> io::Result<()> {
    if let Some(error) = relative_error.filter(|error| lines.has_spreads() && *error > 0.0) {
        write!(out, "  ( +-{:6.2}% )", error * 100.0)?;
    }
    if let Some(percent) = percent_running {
        write!(out, "  ({percent:.2}%)")?;
    }
    writeln!(out)
}

pub(super) fn write_footer(out: &mut Vec<u8>, block: &Block<'_>) -> io::Result<()> {
    if block.span == Span::Interval || block.style.precedes_another {
        return Ok(());
    }
    if !out.ends_with(b"\n\n") {
        writeln!(out)?;
    }
    if let Some(repeats) = block.repeats.filter(|repeats| repeats.runs > 1) {
        return write_mean_time(out, repeats, block.style.lists_runs);
    }
    let seconds = |ns: u64| format!("{:VALUE_WIDTH$.9} seconds", ns as f64 / 1e9);
    writeln!(out, "{} time elapsed\n", seconds(block.frame.period.elapsed_ns))?;
    if let Some(times) = block.command_times {
        writeln!(out, "{} user\n{} sys\n\n", seconds(times.user_ns), seconds(times.system_ns))?;
    }
    Ok(())
}

fn write_mean_time(out: &mut Vec<u8>, repeats: &Repeats, lists_runs: bool) -> io::Result<()> {
    let elapsed = repeats.elapsed_ns;
    let (mean, error) = (elapsed.mean / 1e9, elapsed.error().unwrap_or(0.0) / 1e9);
    // Three digits of the error.
    let decimals = (2.0 - error.log10().floor()).clamp(0.0, 9.0) as usize;
    if lists_runs {
        let indent = VALUE_WIDTH - decimals - 2;
        writeln!(out, "{:indent$}# Table of individual measurements:", "")?;
        for seconds in repeats.listed_elapsed_ns.iter().map(|ns| *ns as f64 / 1e9) {
            // One more mark for each 5% from the mean.
            let marks = 1 + ((seconds - mean).abs() / mean * 20.0).min(40.0) as usize;
            let (distance, bar) = (seconds - mean, "#".repeat(marks));
            writeln!(out, "{seconds:VALUE_WIDTH$.decimals$} ({distance:+.decimals$}) {bar}")?;
        }
        writeln!(out, "\n{:indent$}# Final result:", "")?;
    }
    write!(out, "{mean:VALUE_WIDTH$.decimals$} +- {error:.decimals$} seconds time elapsed")?;
    writeln!(out, "  ( +-{:6.2}% )\n", elapsed.relative_error().unwrap_or(0.0) * 100.0)
}
