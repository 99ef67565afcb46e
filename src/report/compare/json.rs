//! A comparison for scripts. An infinite ratio or bound is null.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

use super::sentence;
use crate::analysis::comparison::limit::{Outcome, Ruling};
use crate::analysis::comparison::quantity::{Kind, Unit};
use crate::analysis::comparison::{Basis, Comparison, Method, Row, Verdict};
use crate::message::{Message, texts_and_codes};

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    sides: Vec<Side<'a>>,
    #[serde(flatten)]
    method: MethodObject,
    confidence: f64,
    rows: Vec<RowObject<'a>>,
    absent: Vec<RowObject<'a>>,
    processes: Vec<RowObject<'a>>,
    functions: Vec<RowObject<'a>>,
    limits: Vec<LimitObject<'a>>,
    summary: String,
    warnings: Vec<String>,
    warning_codes: Vec<Cow<'static, str>>,
}

#[derive(Serialize)]
struct Side<'a> {
    label: char,
    title: &'a str,
}

#[derive(Serialize)]
#[serde(untagged)]
enum MethodObject {
    Rounds { rounds: usize, warmup: usize, turns: usize, shell: bool },
    Recordings { basis: &'static str, lengths_ns: [u64; 2] },
}

#[derive(Serialize)]
struct RowObject<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    figure: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<&'a str>,
    label: char,
    kind: &'static str,
    unit: String,
    before: Option<f64>,
    after: Option<f64>,
    ratio: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
    estimate: bool,
    verdict: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason_code: Option<Cow<'static, str>>,
}

#[derive(Serialize)]
struct LimitObject<'a> {
    name: &'a str,
    label: char,
    percent: f64,
    outcome: &'static str,
}

pub fn write_json(
    out: &mut impl Write,
    comparison: &Comparison,
    rulings: &[Ruling<'_>],
) -> io::Result<()> {
    let rows_where = |is_wanted: fn(&Row) -> bool| {
        let mut objects = Vec::new();
        for candidate in &comparison.candidates {
            let rows = candidate.rows.iter().filter(|row| is_wanted(row));
            objects.extend(rows.map(|row| RowObject::new(candidate.label, row)));
        }
        objects
    };
    let sentences: Vec<String> = comparison.candidates.iter().map(sentence::about).collect();
    let (warnings, warning_codes) = texts_and_codes(&comparison.warnings);
    let document = Document {
        version: 1,
        sides: super::titles(comparison).map(|(label, title)| Side { label, title }).collect(),
        method: match comparison.method {
            Method::Rounds { rounds, warmup, turns, shell } => {
                MethodObject::Rounds { rounds, warmup, turns, shell }
            }
            Method::Recordings { basis, lengths_ns } => {
                let basis = if basis == Basis::Totals { "totals" } else { "rates" };
                MethodObject::Recordings { basis, lengths_ns }
            }
        },
        confidence: comparison.confidence,
        rows: rows_where(|row| row.quantity.is_total() && row.ratio.is_some()),
        absent: rows_where(|row| row.quantity.is_total() && row.ratio.is_none()),
        processes: rows_where(|row| row.quantity.kind == Kind::Process),
        functions: rows_where(|row| row.quantity.kind == Kind::Function),
        limits: rulings.iter().map(LimitObject::new).collect(),
        summary: sentences.join(" "),
        warnings,
        warning_codes,
    };
    crate::report::write_json(out, &document)
}

impl<'a> RowObject<'a> {
    fn new(label: char, row: &'a Row) -> Self {
        let (quantity, bounds) = (&row.quantity, row.bounds.as_ref());
        let detail_of = |kind| quantity.detail.as_deref().filter(|_| quantity.kind == kind);
        let unit = match &quantity.unit {
            _ if quantity.kind == Kind::Topdown => quantity.detail.as_deref().unwrap_or("slots"),
            Unit::Nanoseconds => "ns",
            Unit::Bytes => "bytes",
            Unit::Share => "fraction",
            Unit::Number(label) => label,
        };
        Self {
            name: &quantity.name,
            figure: detail_of(Kind::Process),
            object: detail_of(Kind::Function),
            label,
            kind: match quantity.kind {
                Kind::WallTime => "time",
                Kind::PeakMemory => "memory",
                Kind::Count => "event",
                Kind::Metric => "metric",
                Kind::Topdown => "topdown",
                Kind::Process => "process",
                Kind::Function => "function",
            },
            unit: if quantity.per_second { format!("{unit}/s") } else { unit.into() },
            before: row.before.map(|figure| figure.value),
            after: row.after.map(|figure| figure.value),
            ratio: row.ratio,
            low: bounds.ok().map(|bounds| bounds.low),
            high: bounds.ok().map(|bounds| bounds.high),
            estimate: row.is_estimate(),
            verdict: row.verdict().map(|verdict| match verdict {
                Verdict::Higher => "higher",
                Verdict::Lower => "lower",
                Verdict::WithinNoise => "within_noise",
            }),
            reason: bounds.err().map(ToString::to_string),
            reason_code: bounds.err().map(Message::code),
        }
    }
}

impl<'a> LimitObject<'a> {
    fn new(ruling: &Ruling<'a>) -> Self {
        Self {
            name: &ruling.row.quantity.name,
            label: ruling.label,
            percent: ruling.limit.percent,
            outcome: match ruling.outcome {
                Outcome::Kept => "kept",
                Outcome::NotSurelyExceeded => "not_surely_exceeded",
                Outcome::Unknown => "unknown",
                Outcome::Exceeded => "exceeded",
            },
        }
    }
}
