//! Tables, CSV and JSON.

pub mod check;
pub mod cost;
pub mod list;
pub mod overhead;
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
