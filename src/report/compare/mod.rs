//! The report of `compare` and `diff`, for a terminal, a pull request or a script.

mod cells;
mod json;
mod sentence;

use std::io::{self, Write};

use super::markdown::escape;
use super::table::Align::{Left, Right};
use super::table::Table;
use super::write_wrapped;
use crate::analysis::comparison::limit::{Outcome, Ruling};
use crate::analysis::comparison::quantity::Kind;
use crate::analysis::comparison::{Basis, Candidate, Comparison, Method, Row};
use crate::message::{Message, NotCompared};
use crate::text::{nanoseconds, plural, printable};
pub use json::write_json;

pub fn write_text(
    out: &mut impl Write,
    comparison: &Comparison,
    rulings: &[Ruling<'_>],
) -> io::Result<()> {
    for (label, title) in titles(comparison) {
        writeln!(out, "{label}  {}", printable(title))?;
    }
    write_wrapped(out, "", &method(comparison))?;
    for candidate in &comparison.candidates {
        for (title, rows) in sections(candidate) {
            let mut table = Table::new(&[Left, Right, Right, Right, Right]).indented(2);
            table.row(headings(title, candidate).map(|heading| heading.to_uppercase()));
            for row in rows {
                table.row_with_tail(cells::of(row), &cells::verdict(row));
            }
            writeln!(out)?;
            table.write(out)?;
        }
    }
    for (position, remark) in remarks(comparison).iter().enumerate() {
        write!(out, "{}", if position == 0 { "\n" } else { "" })?;
        write_wrapped(out, "  note: ", remark)?;
    }
    writeln!(out)?;
    for line in conclusions(comparison, rulings) {
        write_wrapped(out, "", &line)?;
    }
    Ok(())
}

pub fn write_markdown(
    out: &mut impl Write,
    comparison: &Comparison,
    rulings: &[Ruling<'_>],
) -> io::Result<()> {
    for (label, title) in titles(comparison) {
        writeln!(out, "- **{label}**: {}", escape(title))?;
    }
    writeln!(out, "\n{}", method(comparison))?;
    for candidate in &comparison.candidates {
        for (title, rows) in sections(candidate) {
            let headings = headings(title, candidate).join(" | ");
            writeln!(out, "\n| {headings} | Verdict |\n|---|--:|--:|--:|--:|---|")?;
            for row in rows {
                let mut cells = cells::of(row).map(|cell| escape(&cell));
                if cells::has_changed(row) {
                    cells[3] = format!("**{}**", cells[3]);
                }
                writeln!(out, "| {} | {} |", cells.join(" | "), escape(&cells::verdict(row)))?;
            }
        }
    }
    for (position, remark) in remarks(comparison).iter().enumerate() {
        writeln!(out, "{}- Note: {}", if position == 0 { "\n" } else { "" }, escape(remark))?;
    }
    for line in conclusions(comparison, rulings) {
        writeln!(out, "\n**{}**", escape(&line))?;
    }
    Ok(())
}

pub fn ruling_text(ruling: &Ruling<'_>) -> String {
    let Ruling { limit, label, row, outcome } = ruling;
    let change = match (&row.bounds, row.ratio) {
        (Ok(bounds), _) => format!("the change is {}", cells::interval(*bounds)),
        (Err(why), Some(ratio)) => {
            format!("the change is {}, with no interval ({})", cells::change(ratio), why.summary())
        }
        (Err(why), None) => why.to_string(),
    };
    match outcome {
        Outcome::Kept => format!("{label} keeps the limit {limit}: {change}."),
        Outcome::NotSurelyExceeded => {
            format!("{label} is not surely past the limit {limit}: {change}.")
        }
        Outcome::Unknown => format!("The limit {limit} cannot be judged for {label}: {change}."),
        Outcome::Exceeded => format!("{label} EXCEEDS the limit {limit}: {change}."),
    }
}

fn titles(comparison: &Comparison) -> impl Iterator<Item = (char, &str)> {
    let others = comparison.candidates.iter().map(|it| (it.label, it.title.as_str()));
    [('A', comparison.baseline.as_str())].into_iter().chain(others)
}

fn method(comparison: &Comparison) -> String {
    let mut text = match comparison.method {
        Method::Rounds { rounds, turns, shell, .. } => {
            let shell = if shell { ", in sh" } else { "" };
            let mut text = format!("Medians of {}{shell}.", plural(rounds, "shuffled round"));
            if turns > 1 {
                text += &format!(" A round is {turns} runs of each, so that no count is scaled.");
            }
            text
        }
        Method::Recordings { basis, lengths_ns } => {
            let [before, after] = lengths_ns.map(|ns| nanoseconds(ns as f64));
            let what = if basis == Basis::Totals { "Totals" } else { "Rates" };
            format!("{what} over {before} and {after}.")
        }
    };
    if rows(comparison).any(|row| row.bounds.is_ok()) {
        let percent = comparison.confidence * 100.0;
        text += &format!(" The intervals hold together with {percent:.0}% confidence");
        text += match comparison.method {
            Method::Rounds { .. } => ".",
            Method::Recordings { .. } => ", for the noise that shows within each recording.",
        };
    }
    text
}

fn rows(comparison: &Comparison) -> impl Iterator<Item = &Row> {
    comparison.candidates.iter().flat_map(|candidate| &candidate.rows)
}

fn sections(candidate: &Candidate) -> Vec<(&'static str, Vec<&Row>)> {
    let of_kind = |kind| candidate.rows_of(kind).collect();
    let is_plain = |row: &&Row| row.quantity.is_total() && row.quantity.kind != Kind::Topdown;
    let mut sections = vec![
        ("Figure", candidate.rows.iter().filter(is_plain).collect::<Vec<&Row>>()),
        ("Topdown", of_kind(Kind::Topdown)),
        ("Process", of_kind(Kind::Process)),
        ("Function", of_kind(Kind::Function)),
    ];
    for (_, rows) in &mut sections {
        rows.retain(|row| !row.is_absent());
    }
    sections.retain(|(_, rows)| !rows.is_empty());
    sections
}

fn headings(title: &str, candidate: &Candidate) -> [String; 5] {
    [title, "A", &candidate.label.to_string(), "Change", "Interval"].map(String::from)
}

/// The warnings, and each reason once: with the figures that it leaves out, or for the rows that
/// have only its summary.
fn remarks(comparison: &Comparison) -> Vec<String> {
    let mut reasons: Vec<(&NotCompared, Vec<&str>)> = Vec::new();
    for row in rows(comparison) {
        let Err(why) = &row.bounds else { continue };
        if reasons.iter().all(|(known, _)| *known != why) {
            reasons.push((why, Vec::new()));
        }
        for (_, absent) in reasons.iter_mut().filter(|(known, _)| *known == why) {
            if row.is_absent() && !absent.contains(&row.quantity.name.as_str()) {
                absent.push(&row.quantity.name);
            }
        }
    }
    let mut remarks: Vec<String> = comparison.warnings.iter().map(ToString::to_string).collect();
    for (why, absent) in reasons {
        if !absent.is_empty() {
            let detail = why.remedy().map(|remedy| format!(" ({remedy})")).unwrap_or_default();
            remarks.push(format!("{}: {}{detail}", absent.join(", "), why.summary()));
        } else if why.remedy().is_some() {
            remarks.push(why.to_string());
        }
    }
    remarks
}

/// Last, where a terminal leaves them in view.
fn conclusions(comparison: &Comparison, rulings: &[Ruling<'_>]) -> Vec<String> {
    let sentences = comparison.candidates.iter().map(sentence::about);
    rulings.iter().map(ruling_text).chain(sentences).collect()
}
