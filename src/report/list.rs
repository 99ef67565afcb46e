//! What `pmcwatch list` prints.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

use super::table::{Align, Table};
use super::write_json;
use crate::events::catalogue::Entry;
use crate::events::{Domain, Event, Host, Source};
use crate::message::{ListNote, Message, MetricProblem, Unavailable, texts_and_codes};
use crate::sampler::metric_catalogue::Offer;
use crate::text::{plural, printable};

const VERSION: u32 = 1;

pub struct Listing<'a> {
    pub rows: Vec<Row>,
    pub metrics: Vec<Offer>,
    pub host: &'a dyn Host,
    pub notes: Vec<ListNote>,
}

pub struct Row {
    pub entry: Entry,
    /// Absent if it was not tried.
    pub verdict: Option<Result<Event, Unavailable>>,
}

impl Row {
    fn event(&self) -> Option<&Event> {
        self.verdict.as_ref()?.as_ref().ok()
    }

    fn unavailable(&self) -> Option<&Unavailable> {
        self.verdict.as_ref()?.as_ref().err()
    }

    fn sources(&self) -> &[Source] {
        self.event().map_or(&[], |event| &event.sources)
    }

    fn is_user_only(&self) -> bool {
        self.event().is_some_and(|event| event.modifiers.excludes_kernel())
    }

    fn is_in(&self, domain: Domain) -> bool {
        self.sources().iter().any(|source| source.domain == domain)
    }

    /// `yes`, with whatever limits it, or `no` and the short cause.
    fn status(&self, core_types: usize) -> String {
        let mut words = match &self.verdict {
            None => return "not tried".into(),
            Some(Err(why)) => return format!("no ({})", why.summary()),
            Some(Ok(_)) => Vec::new(),
        };
        if self.is_in(Domain::Core) && self.sources().len() < core_types {
            words.extend(self.sources().iter().map(|source| source.pmu.as_str()));
        }
        if self.is_in(Domain::Uncore) {
            words.push("system-wide");
        }
        if self.is_user_only() {
            words.push("user mode");
        }
        if words.is_empty() { "yes".into() } else { format!("yes ({})", words.join(", ")) }
    }

    fn description(&self) -> String {
        let mut text = self.entry.description.clone();
        let unit = self.event().map(|event| &event.unit);
        if let Some(unit) = unit.filter(|unit| !unit.label.is_empty() && !unit.is_clock()) {
            text += &format!(", in {}", unit.label);
        }
        if !self.entry.aliases().is_empty() {
            text += &format!(" (also {})", self.entry.aliases().join(", "));
        }
        text
    }
}

/// A table for each kind, then each reason in full, once.
pub fn write_tables(out: &mut impl Write, listing: &Listing<'_>) -> io::Result<()> {
    for rows in listing.rows.chunk_by(|one, other| one.entry.kind == other.entry.kind) {
        let mut table = Table::new(&[Align::Left, Align::Left]);
        table.row_with_tail([rows[0].entry.kind.to_uppercase(), "OPENS".into()], "DESCRIPTION");
        for row in rows {
            let status = row.status(listing.host.core_pmus().len());
            table.row_with_tail([&row.entry.name, &status], &row.description());
        }
        table.write(out)?;
        writeln!(out)?;
    }
    write_metrics(out, &listing.metrics)?;
    let tried = listing.rows.iter().filter(|row| row.verdict.is_some()).count();
    if tried > 0 {
        let opened = listing.rows.iter().filter_map(Row::event).count();
        writeln!(out, "{} tried, {opened} opened", plural(tried, "event"))?;
    }
    let mut explained = Vec::new();
    for why in listing.rows.iter().filter_map(Row::unavailable) {
        if why.remedy().is_some() && !explained.contains(&why) {
            explained.push(why);
            writeln!(out, "{}", printable(&why.to_string()))?;
        }
    }
    // A metric's row names what it lacks, so each remedy is given once.
    let mut remedies = Vec::new();
    for why in listing.metrics.iter().filter_map(|offer| offer.problem.as_ref()) {
        let is_explained = matches!(why, MetricProblem::NoTopdown(why) if explained.contains(&why));
        if !is_explained && !remedies.contains(&why.remedy()) {
            remedies.push(why.remedy());
            writeln!(out, "{}", printable(&why.to_string()))?;
        }
    }
    for note in &listing.notes {
        writeln!(out, "{}", printable(&note.to_string()))?;
    }
    Ok(())
}

/// A table of what `-M` takes: the metrics, and one of their groups.
fn write_metrics(out: &mut impl Write, offers: &[Offer]) -> io::Result<()> {
    for offers in offers.chunk_by(|one, other| one.entry.kind == other.entry.kind) {
        let mut table = Table::new(&[Align::Left, Align::Left]);
        let heading = format!("{} FOR -M", offers[0].entry.kind.to_uppercase());
        table.row_with_tail([&heading, "OPENS"], "DESCRIPTION");
        for offer in offers {
            let mut limits: Vec<&str> = offer.core.iter().map(String::as_str).collect();
            limits.extend(offer.system_wide.then_some("system-wide"));
            let status = match &offer.problem {
                Some(why) => format!("no ({})", why.summary()),
                None if limits.is_empty() => "yes".into(),
                None => format!("yes ({})", limits.join(", ")),
            };
            table.row_with_tail([&offer.entry.name, &status], &offer.entry.description);
        }
        table.write(out)?;
        writeln!(out)?;
    }
    Ok(())
}

#[derive(Serialize)]
struct ListObject<'a> {
    version: u32,
    events: Vec<EventObject<'a>>,
    metrics: Vec<MetricObject<'a>>,
    notes: Vec<String>,
    /// One for each of `notes`.
    warning_codes: Vec<Cow<'static, str>>,
}

#[derive(Serialize)]
struct EventObject<'a> {
    event: &'a str,
    aliases: &'a [&'a str],
    kind: &'a str,
    description: &'a str,
    opens: Option<bool>,
    denied: bool,
    reason: Option<String>,
    reason_code: Option<Cow<'static, str>>,
    user_only: bool,
    system_wide: bool,
    unit: Option<&'a str>,
    scale: Option<f64>,
    encodings: Vec<EncodingObject<'a>>,
}

#[derive(Serialize)]
struct MetricObject<'a> {
    name: &'a str,
    kind: &'a str,
    description: &'a str,
    groups: &'a [String],
    pmu: Option<&'a str>,
    source: Option<&'a str>,
    opens: bool,
    reason: Option<String>,
    reason_code: Option<Cow<'static, str>>,
    system_wide: bool,
}

impl<'a> MetricObject<'a> {
    fn new(offer: &'a Offer) -> Self {
        Self {
            name: &offer.entry.name,
            kind: &offer.entry.kind,
            description: &offer.entry.description,
            groups: &offer.groups,
            pmu: offer.core.as_deref(),
            source: offer.source.as_deref(),
            opens: offer.problem.is_none(),
            reason: offer.problem.as_ref().map(ToString::to_string),
            reason_code: offer.problem.as_ref().map(Message::code),
            system_wide: offer.system_wide,
        }
    }
}

/// The words are hex strings, since many JSON readers round numbers above 2^53.
#[derive(Serialize)]
struct EncodingObject<'a> {
    pmu: &'a str,
    r#type: u32,
    config: String,
    config1: String,
    config2: String,
    config3: String,
}

pub fn write_object(out: &mut impl Write, listing: &Listing<'_>) -> io::Result<()> {
    let events = listing.rows.iter().map(|row| EventObject {
        event: &row.entry.name,
        aliases: row.entry.aliases(),
        kind: &row.entry.kind,
        description: &row.entry.description,
        opens: row.verdict.as_ref().map(Result::is_ok),
        denied: row.unavailable().is_some_and(Unavailable::is_denial),
        reason: row.unavailable().map(ToString::to_string),
        reason_code: row.unavailable().map(Message::code),
        user_only: row.is_user_only(),
        system_wide: row.is_in(Domain::Uncore),
        unit: row.event().map(|event| event.unit.label.as_str()).filter(|unit| !unit.is_empty()),
        scale: row.event().map(|event| event.unit.scale),
        encodings: row.sources().iter().map(|at| encoding_object(at, listing.host)).collect(),
    });
    let (notes, warning_codes) = texts_and_codes(&listing.notes);
    let (events, metrics) = (events.collect(), listing.metrics.iter().map(MetricObject::new));
    let metrics = metrics.collect();
    write_json(out, &ListObject { version: VERSION, events, metrics, notes, warning_codes })
}

fn encoding_object<'a>(source: &'a Source, host: &'a dyn Host) -> EncodingObject<'a> {
    let [config, config1, config2, config3] =
        source.encoding.config.map(|word| format!("{word:#x}"));
    let r#type = source.encoding.kind;
    // Every PMU that never multiplexes goes by `software` in a source.
    let own = host.other_pmus().iter().find(|pmu| pmu.kind == r#type);
    let pmu = match own {
        Some(pmu) if source.domain == Domain::Software => &pmu.name,
        _ => &source.pmu,
    };
    EncodingObject { pmu, r#type, config, config1, config2, config3 }
}
