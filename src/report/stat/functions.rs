//! The profile of functions, as a table and as keys of a frame.

use std::io::{self, Write};

use serde::Serialize;

use super::Format;
use super::tables::INDENT;
use crate::analysis::profile::{FEW_SAMPLES, Profile};
use crate::error::UsageError;
use crate::format::{self, estimate, percent};
use crate::report::table::Align::{Left, Right};
use crate::report::table::Table;
use crate::text::{self, printable};

/// A frame has them all.
const MOST_ROWS: usize = 20;

impl Format {
    pub fn require_room_for_functions(&self) -> Result<(), UsageError> {
        if matches!(self, Self::Csv(_) | Self::Json) {
            return Err(UsageError("-x and -j have no place for functions: use --frames".into()));
        }
        Ok(())
    }
}

pub(super) fn write_table(out: &mut Vec<u8>, profile: &Profile) -> io::Result<()> {
    let (by, samples) = (format::sampled(&profile.sampled), format::samples(profile.samples()));
    let only = if (1..FEW_SAMPLES).contains(&profile.samples()) { "only " } else { "" };
    writeln!(out, "\nFunctions by {}: {only}{samples}", printable(&by))?;
    let functions = profile.functions();
    if functions.is_empty() {
        return Ok(());
    }
    let mut table = Table::new(&[Right, Right, Left]).indented(INDENT);
    table.row_with_tail(["SHARE", "SAMPLES", "OBJECT"], "FUNCTION");
    let mut row = |share: f64, samples: u64, object: &str, name: &str| {
        let (share, samples) = (percent(estimate(share)), text::thousands(samples as f64, 0));
        table.row_with_tail([&share, &samples, object], name);
    };
    let (shown, rest) = functions.split_at(functions.len().min(MOST_ROWS));
    for function in shown {
        row(function.share, function.samples, &function.key.object, &function.key.name);
    }
    if !rest.is_empty() {
        let share = rest.iter().map(|function| function.share).sum();
        let samples = rest.iter().map(|function| function.samples).fold(0, u64::saturating_add);
        row(share, samples, "", &format!("({} more)", rest.len()));
    }
    table.write(out)
}

#[derive(Serialize)]
pub(super) struct ProfileObject<'a> {
    sampled: &'a str,
    sampling: SamplingObject<'a>,
    functions: Vec<FunctionObject<'a>>,
}

#[derive(Serialize)]
struct SamplingObject<'a> {
    samples: u64,
    precise: Option<bool>,
    user_only: bool,
    stands_for: Option<&'a str>,
    perf_event: &'a str,
}

#[derive(Serialize)]
struct FunctionObject<'a> {
    name: &'a str,
    object: &'a str,
    share: f64,
    samples: u64,
}

impl<'a> ProfileObject<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let sampled = &*profile.sampled;
        let functions = profile.functions().into_iter().map(|row| FunctionObject {
            name: &row.key.name,
            object: &row.key.object,
            share: row.share,
            samples: row.samples,
        });
        let sampling = SamplingObject {
            samples: profile.samples(),
            precise: sampled.precise,
            user_only: sampled.user_only,
            stands_for: sampled.stands_for.as_deref(),
            perf_event: &sampled.perf_event,
        };
        Self { sampled: &sampled.event, sampling, functions: functions.collect() }
    }
}
