//! The report of `check`, for a terminal, a bug tracker or a script.

mod anonymous;
mod details;
mod document;
mod json;
mod metrics;
mod verdict;

use std::io::{self, Write};

use super::markdown::escape;
use super::table::{Align, Table};
use crate::probes::check::compare::Comparison;
use crate::text::printable;
pub use anonymous::Names;
use document::Section;
pub use json::write_json;
pub use metrics::metrics;
use verdict::Verdict;
pub use verdict::result;

pub fn write_text(out: &mut impl Write, comparison: &Comparison<'_>) -> io::Result<()> {
    for section in document::sections(comparison, None) {
        writeln!(out, "{}", section.title)?;
        let mut table = Table::new(&section.alignment).indented(2);
        if section.alignment.contains(&Align::Right) {
            table.row(section.headings[..section.alignment.len()].iter().map(|h| h.to_uppercase()));
        }
        for row in &section.rows {
            let (cells, tail) = row.split_at(section.alignment.len());
            table.row_with_tail(cells.iter().map(|cell| shortened(cell)), &tail[0]);
        }
        table.write(out)?;
        writeln!(out)?;
    }
    // Last, where a terminal leaves it in view.
    write_verdict(out, comparison)
}

pub fn write_verdict(out: &mut impl Write, comparison: &Comparison<'_>) -> io::Result<()> {
    let verdict = Verdict::of(comparison, None);
    writeln!(out, "{}: {}", verdict.result.label().to_uppercase(), verdict.summary)?;
    verdict.lines().try_for_each(|line| writeln!(out, "  {}", printable(&line)))
}

/// A long command must not push its figures off the screen. Its two ends tell it from the others.
fn shortened(cell: &str) -> String {
    const END: usize = 24;
    let characters: Vec<char> = cell.chars().collect();
    match characters.len().checked_sub(END).filter(|last| *last > END + 3) {
        Some(last) => {
            characters[..END].iter().chain(&['.'; 3]).chain(&characters[last..]).collect()
        }
        None => cell.into(),
    }
}

pub fn write_markdown(
    out: &mut impl Write,
    comparison: &Comparison<'_>,
    names: &Names,
) -> io::Result<()> {
    let verdict = Verdict::of(comparison, Some(names));
    writeln!(out, "## pmcwatch {} check\n", escape(&comparison.run.pmcwatch))?;
    writeln!(out, "**{}**: {}", verdict.result.label().to_uppercase(), verdict.summary)?;
    for (index, line) in verdict.lines().enumerate() {
        writeln!(out, "{}- {}", if index == 0 { "\n" } else { "" }, escape(&line))?;
    }
    let mut sections = document::sections(comparison, Some(names));
    sections.extend(details::sections(comparison.run));
    for Section { title, headings, alignment, rows } in sections {
        writeln!(out, "\n### {title}\n\n| {} |", headings.join(" | "))?;
        let rules =
            alignment.iter().map(|align| if *align == Align::Right { "--:|" } else { "---|" });
        writeln!(out, "|{}---|", rules.collect::<String>())?;
        for row in rows {
            let cells: Vec<String> = row.iter().map(|cell| escape(cell)).collect();
            writeln!(out, "| {} |", cells.join(" | "))?;
        }
    }
    Ok(())
}
