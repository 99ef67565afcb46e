//! `-x` and `-j`: perf stat's fields in perf stat's order, with the quoting that it lacks.

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::Range;

use super::perf_lines::{Derived, Entry, Lines, Place};
use super::{Block, Format, Span};
use crate::analysis::figures::Figures;
use crate::analysis::ids::CounterId;
use crate::analysis::rows::Key;
use crate::text::printable;

/// Writes fields. Each ends in a separator, and `end` takes the last one back.
pub(super) struct Fields<'a> {
    out: &'a mut Vec<u8>,
    /// Absent for JSON.
    separator: Option<&'a str>,
    /// Scripts that were written for perf expect no quotes in CSV, but around outside names.
    as_perf: bool,
}

impl<'a> Fields<'a> {
    pub fn new(out: &'a mut Vec<u8>, format: &'a Format, block: &Block<'_>) -> Self {
        let separator = if let Format::Csv(separator) = format { Some(&**separator) } else { None };
        Self { out, separator, as_perf: block.style.as_perf }
    }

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
    fn close(&mut self, start: usize, may_quote: bool) {
        let Some(separator) = self.separator.map(str::as_bytes) else {
            return self.out.extend(b", ");
        };
        if may_quote && self.out[start..].iter().any(|byte| *byte == b'"' || *byte == separator[0])
        {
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
        self.close(start, !self.as_perf);
        Ok(())
    }

    /// Our own text, which perf's JSON has as a string.
    pub fn word(&mut self, key: &str, word: impl Display) -> io::Result<()> {
        match self.separator {
            Some(_) => self.number(key, word),
            None => self.number(key, format_args!("\"{word}\"")),
        }
    }

    /// The user's own text: an event or a unit.
    pub fn text(&mut self, key: &str, text: &str) -> io::Result<()> {
        self.escaped(key, text, !self.as_perf)
    }

    /// Text that others choose: a thread's or a cgroup's name.
    pub fn name(&mut self, key: &str, name: &str) -> io::Result<()> {
        self.escaped(key, name, true)
    }

    fn escaped(&mut self, key: &str, text: &str, may_quote: bool) -> io::Result<()> {
        self.key(key);
        let start = self.out.len();
        if self.separator.is_none() {
            serde_json::to_writer(&mut *self.out, text)?;
        } else {
            // A spreadsheet would take it for a formula.
            if may_quote && text.trim_start().starts_with(['=', '+', '-', '@']) {
                self.out.push(b'\'');
            }
            if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
                self.out.extend(text.as_bytes());
            } else {
                self.out.extend(printable(text).as_bytes());
            }
        }
        self.close(start, may_quote);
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

    pub fn end(&mut self) {
        let last = self.separator.unwrap_or(", ").as_bytes();
        if self.out.ends_with(last) {
            self.out.truncate(self.out.len() - last.len());
        }
        self.out.extend(if self.separator.is_some() { "\n" } else { "}\n" }.as_bytes());
    }

    /// The start of every line of one place: the time, then its name.
    pub fn start(&mut self, block: &Block<'_>, place: &Place<'_>) -> io::Result<()> {
        if self.separator.is_none() {
            self.out.push(b'{');
        }
        let (seconds, ns) =
            (block.frame.time_ns / 1_000_000_000, block.frame.time_ns % 1_000_000_000);
        match block.span {
            Span::Interval => self.number("interval", format_args!("{seconds}.{ns:09}"))?,
            Span::Summary if self.separator.is_some() && !block.style.bare_summary => {
                self.word("interval", "summary")?;
            }
            Span::Summary | Span::Run => {}
        }
        match (place.row.map(|row| row.key), place.label()) {
            (Some(Key::Cpu(cpu)), _) if self.separator.is_none() => self.word(place.key, cpu),
            (_, Some(label)) => self.name(place.key, &label),
            (_, None) => Ok(()),
        }
    }

    pub fn cpus(&mut self, entry: &Entry) -> io::Result<()> {
        entry.cpus.map_or(Ok(()), |cpus| self.number("aggregate-number", cpus))
    }

    /// The rest of the line of one event.
    fn counter(&mut self, lines: &Lines<'_>, place: &Place<'_>, id: CounterId) -> io::Result<()> {
        let (amount, json) = (lines.amount(place, id), self.separator.is_none());
        let key = "counter-value";
        match amount.value {
            Err(absence) => self.word(key, absence),
            Ok(value) if json => self.word(key, format_args!("{value:.6}")),
            Ok(value) if amount.decimals > 0 => self.word(key, format_args!("{value:.2}")),
            Ok(value) => self.word(key, value.round() as u128),
        }?;
        self.text("unit", amount.unit)?;
        self.text("event", lines.name(id))?;
        self.cgroup_and_spread(lines, lines.relative_error(place, id))?;
        self.number("event-runtime", amount.running_ns)?;
        self.percent_running(amount.percent_running)?;
        match lines.beside(place, id) {
            Some(derived) => self.derived(&derived)?,
            None if json => {
                self.number("metric-value", "0.000000")?;
                self.word("metric-unit", if amount.value.is_ok() { "(null)" } else { "" })?;
            }
            None => self.blanks(2),
        }
        self.end();
        Ok(())
    }

    fn cgroup_and_spread(&mut self, lines: &Lines<'_>, error: Option<f64>) -> io::Result<()> {
        if let Some(cgroup) = &lines.style().cgroup {
            self.name("cgroup", cgroup)?;
        }
        if lines.has_spreads() {
            let sign = if self.separator.is_some() { "%" } else { "" };
            self.number("variance", format_args!("{:.2}{sign}", error.unwrap_or(0.0) * 100.0))?;
        }
        Ok(())
    }

    fn percent_running(&mut self, percent: Option<f64>) -> io::Result<()> {
        match percent {
            Some(percent) => self.number("pcnt-running", format_args!("{percent:.2}")),
            None => self.number("pcnt-running", "100.00"),
        }
    }

    /// The rest of the line of a figure that belongs to no one event.
    fn figure(&mut self, lines: &Lines<'_>, derived: &Derived<'_>) -> io::Result<()> {
        self.blanks(3);
        self.cgroup_and_spread(lines, derived.relative_error)?;
        self.blanks(1);
        self.percent_running(lines.percent_running(derived))?;
        self.derived(derived)?;
        self.end();
        Ok(())
    }
}

pub(super) fn write(out: &mut Vec<u8>, lines: &Lines<'_>, format: &Format) -> io::Result<()> {
    let (mut starts, mut bounds) = (Vec::new(), vec![0]);
    for place in &lines.places {
        Fields::new(&mut starts, format, lines.block).start(lines.block, place)?;
        bounds.push(starts.len());
    }
    let mut fields = Fields::new(out, format, lines.block);
    // Most threads of a large process sleep, and their lines all end alike.
    let mut previous: Option<(CounterId, &Figures, Range<usize>)> = None;
    for entry in &lines.entries {
        let place = &lines.places[entry.place];
        let start = &starts[bounds[entry.place]..bounds[entry.place + 1]];
        let Some(id) = entry.counter else {
            for derived in lines.further(place) {
                fields.out.extend(start);
                fields.cpus(entry)?;
                fields.figure(lines, &derived)?;
            }
            continue;
        };
        fields.out.extend(start);
        fields.cpus(entry)?;
        match &previous {
            Some((event, figures, text))
                if *event == id && std::ptr::eq(*figures, place.figures) =>
            {
                fields.out.extend_from_within(text.clone());
            }
            _ => {
                let from = fields.out.len();
                fields.counter(lines, place, id)?;
                previous = Some((id, place.figures, from..fields.out.len()));
            }
        }
    }
    Ok(())
}

/// Those with no other stream to go to: comment lines, or one more key of the last JSON object.
pub(super) fn write_warnings(
    out: &mut Vec<u8>,
    format: &Format,
    warnings: &[String],
) -> io::Result<()> {
    if *format == Format::Json {
        if !warnings.is_empty() && out.ends_with(b"}\n") && !out.ends_with(b"{}\n") {
            out.truncate(out.len() - 2);
            writeln!(out, ", \"warnings\" : {}}}", serde_json::to_string(warnings)?)?;
        }
        return Ok(());
    }
    for warning in warnings {
        let mut warning = printable(warning);
        if let Format::Csv(separator) = format {
            warning = warning.replace(separator, " ").replace('"', "'");
        }
        writeln!(out, "# {warning}")?;
    }
    Ok(())
}
