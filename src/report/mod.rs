//! Tables, CSV and JSON.

pub mod check;
pub mod compare;
pub mod cost;
pub mod exposition;
pub mod list;
mod markdown;
pub mod overhead;
pub mod perf_list;
pub mod plan;
pub mod stat;
pub mod table;

use std::io::{self, Write};

use serde::Serialize;

/// Writes `value` as one line of JSON.
pub fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// Writes prose in lines of a readable length, the later ones indented past `prefix`.
pub fn write_wrapped(out: &mut impl Write, prefix: &str, prose: &str) -> io::Result<()> {
    let indent = " ".repeat(prefix.len());
    let options = textwrap::Options::new(100)
        .initial_indent(prefix)
        .subsequent_indent(&indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    writeln!(out, "{}", textwrap::fill(&crate::text::printable(prose), options))
}
