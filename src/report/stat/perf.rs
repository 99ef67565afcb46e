//! `-x` and `-j`: perf stat's fields in perf stat's order, with the quoting that it lacks.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};
use std::rc::Rc;

use super::{Block, Format, Span};
use crate::analysis::figures::{Figure, Figures, State};
use crate::analysis::frame::Frame;
use crate::analysis::ids::CounterId;
use crate::analysis::metrics::Metric;
use crate::analysis::rows::{Key, Row};
use crate::analysis::topdown::nodes::NodeUnit;
use crate::text::printable;

/// A derived figure as perf gives it.
struct Derived<'a> {
    value: f64,
    decimals: usize,
    unit: Cow<'a, str>,
    estimate: bool,
}

impl<'a> Derived<'a> {
    fn of(metric: &'a Metric, figure: Figure) -> Self {
        let value = figure.value * if metric.percent { 100.0 } else { 1.0 };
        let decimals = match value.abs() {
            0.0 => 2,
            // A user's figure can be of any size, and must not round to nothing.
            small @ ..0.1 if metric.row.is_none() => (2.0 - small.log10().floor()) as usize,
            _ if metric.percent || metric.is("ipc") => 2,
            _ => 3,
        };
        Self { value, decimals, unit: (&metric.perf_label).into(), estimate: figure.estimate }
    }

    fn rate(per_second: f64) -> Self {
        let units = [(1e9, "G/sec"), (1e6, "M/sec"), (1e3, "K/sec")];
        let (size, unit) =
            units.into_iter().find(|(size, _)| per_second >= *size).unwrap_or((1.0, "/sec"));
        Self { value: per_second / size, decimals: 3, unit: unit.into(), estimate: false }
    }
}

/// Writes fields. Each ends in a separator, and `end` takes the last one back.
struct Line<'a> {
    out: &'a mut Vec<u8>,
    /// Absent for JSON.
    separator: Option<&'a str>,
}

impl Line<'_> {
    fn push_all(&mut self, parts: [&str; 3]) {
        for part in parts {
            self.out.extend(part.as_bytes());
        }
    }

    fn key(&mut self, key: &str) {
        if self.separator.is_none() {
            self.push_all(["\"", key, "\" : "]);
        }
    }

    /// Closes the field that began at `start`.
    fn close(&mut self, start: usize) {
        let Some(separator) = self.separator.map(str::as_bytes) else {
            return self.out.extend(b", ");
        };
        if self.out[start..].iter().any(|byte| *byte == b'"' || *byte == separator[0]) {
            let field = String::from_utf8_lossy(&self.out[start..]).replace('"', "\"\"");
            self.out.truncate(start);
            self.push_all(["\"", &field, "\""]);
        }
        self.out.extend(separator);
    }

    fn number(&mut self, key: &str, number: impl Display) -> io::Result<()> {
        self.key(key);
        let start = self.out.len();
        write!(self.out, "{number}")?;
        self.close(start);
        Ok(())
    }

    /// Our own text, which perf's JSON has as a string.
    fn word(&mut self, key: &str, word: impl Display) -> io::Result<()> {
        match self.separator {
            Some(_) => self.number(key, word),
            None => self.number(key, format_args!("\"{word}\"")),
        }
    }

    /// Outside text.
    fn text(&mut self, key: &str, text: &str) -> io::Result<()> {
        self.key(key);
        let start = self.out.len();
        if self.separator.is_none() {
            serde_json::to_writer(&mut *self.out, text)?;
        } else {
            // A spreadsheet would take it for a formula.
            if text.trim_start().starts_with(['=', '+', '-', '@']) {
                self.out.push(b'\'');
            }
            if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
                self.out.extend(text.as_bytes());
            } else {
                self.out.extend(printable(text).as_bytes());
            }
        }
        self.close(start);
        Ok(())
    }

    fn blanks(&mut self, count: usize) {
        self.out.extend(self.separator.unwrap_or("").repeat(count).as_bytes());
    }

    fn derived(&mut self, derived: &Derived<'_>) -> io::Result<()> {
        let decimals = derived.decimals.max(if self.separator.is_some() { 0 } else { 6 });
        self.number("metric-value", format_args!("{:.decimals$}", derived.value))?;
        self.text("metric-unit", &derived.unit)
    }

    fn end(&mut self) {
        self.out.truncate(self.out.len() - self.separator.unwrap_or(", ").len());
        self.out.extend(if self.separator.is_some() { "\n" } else { "}\n" }.as_bytes());
    }

    /// The start of every line of one row: the time, then its name under the JSON `key`.
    fn start(&mut self, time: &[u8], key: &str, row: &Row) -> io::Result<()> {
        self.out.extend(time);
        match row.key {
            Key::Thread { tid, .. } => self.text(key, &format!("{}-{tid}", row.name)),
            Key::Process { .. } | Key::Exited(_) => {
                match row.process.as_ref().and_then(|facts| facts.pid) {
                    Some(pid) => self.text(key, &format!("{}-{pid}", row.name)),
                    None => self.text(key, &row.title()),
                }
            }
            Key::Cpu(cpu) if self.separator.is_none() => self.word("cpu", cpu),
            _ => self.text(key, &row.name),
        }
    }

    /// The rest of the line of one event.
    fn counter(&mut self, frame: &Frame, figures: &Figures, id: CounterId) -> io::Result<()> {
        let (counter, count) = (&frame.setup.counters[id], figures.counts[id]);
        let (json, clock) = (self.separator.is_none(), counter.unit.is_clock());
        let key = "counter-value";
        match count.value.map(|value| if clock { value / 1e6 } else { value }) {
            None if count.state == State::Starved => self.word(key, "<not counted>"),
            None => self.word(key, "<not supported>"),
            Some(value) if json => self.word(key, format_args!("{value:.6}")),
            Some(value) if clock || counter.unit.scale.fract() != 0.0 => {
                self.word(key, format_args!("{value:.2}"))
            }
            Some(value) => self.word(key, value.round() as u128),
        }?;
        self.text("unit", if clock { "msec" } else { &counter.unit.label })?;
        self.text("event", &counter.name)?;
        self.number("event-runtime", count.running_ns)?;
        match count.state {
            State::Scaled => self.share_running(count.counted),
            State::Starved => self.number("pcnt-running", "0.00"),
            _ => self.number("pcnt-running", "100.00"),
        }?;
        let mut metrics = frame.setup.metrics.iter().zip(&figures.metrics);
        let beside = metrics.find(|(metric, _)| metric.row == Some(id));
        let seconds = frame.period.elapsed_ns as f64 / 1e9;
        let derived = match beside {
            Some((metric, figure)) => figure.map(|figure| Derived::of(metric, figure)),
            None if clock || counter.unit.gauge || seconds == 0.0 => None,
            None => count.value.map(|value| Derived::rate(value / seconds)),
        };
        match derived {
            Some(derived) => self.derived(&derived)?,
            None if json => {
                self.number("metric-value", "0.000000")?;
                self.word("metric-unit", if count.value.is_some() { "(null)" } else { "" })?;
            }
            None => self.blanks(2),
        }
        self.end();
        Ok(())
    }

    /// This field is all that marks an estimate, so it never rounds to 100.
    fn share_running(&mut self, counted: Option<f64>) -> io::Result<()> {
        let percent = (counted.unwrap_or(0.0) * 100.0).clamp(0.01, 99.99);
        self.number("pcnt-running", format_args!("{percent:.2}"))
    }

    /// The rest of the line of a figure that belongs to no one event.
    fn figure(&mut self, derived: &Derived<'_>, counted: Option<f64>) -> io::Result<()> {
        self.blanks(4);
        if derived.estimate {
            self.share_running(counted)?;
        } else {
            self.number("pcnt-running", "100.00")?;
        }
        self.derived(derived)?;
        self.end();
        Ok(())
    }
}

/// The user's own metrics, then the topdown shares. An impossible breakdown gets a warning instead.
fn further_figures<'a>(frame: &'a Frame, figures: &Figures) -> Vec<Derived<'a>> {
    let setup = &frame.setup;
    let own = setup.metrics.iter().zip(&figures.metrics);
    let own = own.filter(|(metric, _)| metric.is_own());
    let mut further: Vec<Derived<'_>> =
        own.filter_map(|(metric, figure)| Some(Derived::of(metric, (*figure)?))).collect();
    for (core, figures) in setup.cores.iter().zip(&figures.cores) {
        if let Some(breakdown) = &figures.topdown
            && breakdown.problem.is_none()
        {
            let pmu = if setup.is_hybrid() { format!(" ({})", core.pmu) } else { String::new() };
            for (node, _) in breakdown.shares.iter().chain(&breakdown.evidence) {
                let Some(Figure { value, estimate }) = breakdown.figure(&node.name) else {
                    continue;
                };
                let name = &node.name;
                let (value, unit) = match node.unit {
                    _ if !node.is_evidence() => (value * 100.0, format!("% tma_{name}{pmu}")),
                    NodeUnit::MissRate => (value * 100.0, format!("% {name}{pmu}")),
                    unit => (value, format!("{} {name}{pmu}", unit.key())),
                };
                further.push(Derived { value, decimals: 1, unit: unit.into(), estimate });
            }
        }
    }
    further
}

/// `warnings` are those that have no other stream to go to.
pub(super) fn write(
    out: &mut Vec<u8>,
    block: &Block<'_>,
    format: &Format,
    warnings: &[String],
) -> io::Result<()> {
    let frame = block.frame;
    let separator = if let Format::Csv(separator) = format { Some(&**separator) } else { None };
    let mut time = Vec::from(if separator.is_none() { "{" } else { "" });
    let mut line = Line { out: &mut time, separator };
    let (seconds, nanoseconds) = (frame.time_ns / 1_000_000_000, frame.time_ns % 1_000_000_000);
    match block.span {
        Span::Interval => line.number("interval", format_args!("{seconds}.{nanoseconds:09}"))?,
        Span::Summary if separator.is_some() => line.word("interval", "summary")?,
        Span::Summary | Span::Run => {}
    }
    let cpus = block.cpus.first().map(|(_, rows)| rows);
    let (key, rows) = match cpus {
        Some(cpus) => ("thread", cpus),
        None if !block.processes.is_empty() => ("thread", &block.processes),
        None if !block.cgroups.is_empty() => ("cgroup", &block.cgroups),
        None => ("thread", &block.threads),
    };
    let mut line = Line { out, separator };
    if rows.is_empty() {
        for (id, _) in CounterId::enumerate(&frame.figures.counts) {
            line.out.extend(&time);
            line.counter(frame, &frame.figures, id)?;
        }
        write_further(&mut line, frame, &time, &frame.figures)?;
    } else {
        write_rows(&mut line, frame, &time, key, rows)?;
    }
    write_warnings(out, separator, warnings)
}

/// Comment lines in CSV, and one more key of the last object in JSON.
fn write_warnings(
    out: &mut Vec<u8>,
    separator: Option<&str>,
    warnings: &[String],
) -> io::Result<()> {
    if let Some(separator) = separator {
        for warning in warnings {
            writeln!(out, "# {}", printable(warning).replace(separator, " ").replace('"', "'"))?;
        }
    } else if !warnings.is_empty() && out.ends_with(b"}\n") {
        out.truncate(out.len() - 2);
        writeln!(out, ", \"warnings\" : {}}}", serde_json::to_string(warnings)?)?;
    }
    Ok(())
}

fn write_further(
    line: &mut Line<'_>,
    frame: &Frame,
    start: &[u8],
    figures: &Figures,
) -> io::Result<()> {
    for derived in further_figures(frame, figures) {
        let groups = frame.setup.core_groups();
        let shares = groups.filter_map(|(id, _)| frame.scaled.group(id).counted());
        line.out.extend(start);
        line.figure(&derived, shares.reduce(f64::min).or(Some(1.0)))?;
    }
    Ok(())
}

/// Grouped by event, as perf has them.
fn write_rows(
    line: &mut Line<'_>,
    frame: &Frame,
    time: &[u8],
    key: &str,
    rows: &[Row],
) -> io::Result<()> {
    let (mut starts, mut bounds) = (Vec::new(), vec![0]);
    for row in rows {
        Line { out: &mut starts, separator: line.separator }.start(time, key, row)?;
        bounds.push(starts.len());
    }
    let started = || rows.iter().zip(bounds.windows(2).map(|ends| &starts[ends[0]..ends[1]]));
    for (id, _) in CounterId::enumerate(&frame.figures.counts) {
        // Most threads of a large process sleep, and their lines all end alike.
        let mut previous: Option<(&Row, std::ops::Range<usize>)> = None;
        for (row, start) in started() {
            line.out.extend(start);
            match &previous {
                Some((alike, text)) if Rc::ptr_eq(&alike.figures, &row.figures) => {
                    line.out.extend_from_within(text.clone());
                }
                _ => {
                    let from = line.out.len();
                    line.counter(frame, &row.figures, id)?;
                    previous = Some((row, from..line.out.len()));
                }
            }
        }
    }
    for (row, start) in started() {
        write_further(line, frame, start, &row.figures)?;
    }
    Ok(())
}
