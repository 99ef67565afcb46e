//! Is B better than A? Each figure's change, with the range that noise leaves for it.

pub mod explanation;
pub mod limit;
pub mod quantity;
pub mod recordings;
pub mod rounds;

use super::figures::Figure;
use crate::message::{ComparisonWarning, NotCompared};
use quantity::{Kind, Quantity};

/// That all the intervals of a report hold together.
pub const CONFIDENCE: f64 = 0.99;

#[derive(Debug, Clone, PartialEq)]
pub struct Comparison {
    /// What A is. Outside text.
    pub baseline: String,
    /// B, C and so on. Each is compared with A.
    pub candidates: Vec<Candidate>,
    pub method: Method,
    pub confidence: f64,
    pub warnings: Vec<ComparisonWarning>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Candidate {
    pub label: char,
    /// Outside text.
    pub title: String,
    pub rows: Vec<Row>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Rounds { rounds: usize, warmup: usize, turns: usize, shell: bool },
    Recordings { basis: Basis, lengths_ns: [u64; 2] },
}

/// How the counts of two recordings are made comparable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// Each did one piece of work, and took as long as that needed.
    Totals,
    /// Each is a window on work that goes on.
    Rates,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub quantity: Quantity,
    pub before: Option<Figure>,
    pub after: Option<Figure>,
    /// Infinite for a figure that has grown from 0.
    pub ratio: Option<f64>,
    /// Of the ratio.
    pub bounds: Result<Bounds, NotCompared>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Higher,
    Lower,
    WithinNoise,
}

impl Row {
    /// For a figure that one side lacks, or both.
    fn unmatched(quantity: Quantity, figures: [Option<Figure>; 2], why: NotCompared) -> Self {
        let [before, after] = figures;
        Self { quantity, before, after, ratio: None, bounds: Err(why) }
    }

    pub fn verdict(&self) -> Option<Verdict> {
        let bounds = self.bounds.as_ref().ok()?;
        Some(if bounds.low > 1.0 {
            Verdict::Higher
        } else if bounds.high < 1.0 {
            Verdict::Lower
        } else {
            Verdict::WithinNoise
        })
    }

    /// Neither side has the figure.
    pub fn is_absent(&self) -> bool {
        self.before.is_none() && self.after.is_none()
    }

    pub fn is_estimate(&self) -> bool {
        [self.before, self.after].iter().flatten().any(|figure| figure.estimate)
    }

    /// In the figure's own unit.
    pub fn difference(&self) -> Option<f64> {
        Some(self.after?.value - self.before?.value)
    }
}

impl Candidate {
    pub fn rows_of(&self, kind: Kind) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| row.quantity.kind == kind)
    }
}

/// `A` for the baseline, at position 0.
pub fn label(position: usize) -> char {
    char::from(b'A' + position as u8)
}

/// Nothing against nothing is no change.
fn ratio(before: f64, after: f64) -> f64 {
    if before == after { 1.0 } else { after / before }
}
