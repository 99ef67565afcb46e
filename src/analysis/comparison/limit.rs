//! How much a figure may change before a comparison fails.

use std::fmt;
use std::str::FromStr;

use super::quantity::Quantity;
use super::{Comparison, Row};

#[derive(Debug, Clone, PartialEq)]
pub struct Limit {
    /// Outside text.
    pub name: String,
    /// With a minus sign it limits a fall, and otherwise growth.
    pub percent: f64,
}

/// From the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Kept,
    /// The interval lies on both sides of the limit, or there is none and the change is within it.
    NotSurelyExceeded,
    /// The figure is absent, or past the limit with no interval.
    Unknown,
    Exceeded,
}

/// One limit, applied to one candidate.
#[derive(Debug, Clone, Copy)]
pub struct Ruling<'a> {
    pub limit: &'a Limit,
    pub label: char,
    pub row: &'a Row,
    pub outcome: Outcome,
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // An event's terms hold `=` too.
        let parsed = text.rsplit_once('=').and_then(|(name, change)| {
            let percent = change.trim().strip_suffix('%')?.trim().parse().ok()?;
            Some(Self { name: name.trim().into(), percent })
        });
        match parsed {
            Some(limit) if limit.percent <= -100.0 => {
                Err("no figure can fall by more than 100%: give a smaller fall".into())
            }
            Some(limit) if !limit.name.is_empty() && limit.percent.is_finite() => Ok(limit),
            _ => {
                Err("give a figure and a percentage: instructions=2%, or ipc=-5% for a fall".into())
            }
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}={}%", self.name, self.percent)
    }
}

impl Limit {
    /// The one of that name, or else the first that is that event: `instructions:u`.
    pub fn position<'a>(&self, all: impl Iterator<Item = &'a Quantity> + Clone) -> Option<usize> {
        let is_named = |it: &Quantity| it.is_total() && it.name.eq_ignore_ascii_case(&self.name);
        all.clone().position(is_named).or_else(|| all.clone().position(|it| it.is(&self.name)))
    }

    fn is_passed_by(&self, ratio: f64) -> bool {
        let edge = 1.0 + self.percent / 100.0;
        if self.percent.is_sign_negative() { ratio < edge } else { ratio > edge }
    }

    fn outcome(&self, row: &Row) -> Outcome {
        match (&row.bounds, row.ratio) {
            (Ok(bounds), _) => match [bounds.low, bounds.high].map(|end| self.is_passed_by(end)) {
                [true, true] => Outcome::Exceeded,
                [false, false] => Outcome::Kept,
                _ => Outcome::NotSurelyExceeded,
            },
            (Err(_), Some(ratio)) if !self.is_passed_by(ratio) => Outcome::NotSurelyExceeded,
            (Err(_), _) => Outcome::Unknown,
        }
    }
}

/// Fails with a limit that names no row.
pub fn apply<'a>(
    limits: &'a [Limit],
    comparison: &'a Comparison,
) -> Result<Vec<Ruling<'a>>, &'a Limit> {
    let mut rulings = Vec::new();
    for candidate in &comparison.candidates {
        for limit in limits {
            let quantities = candidate.rows.iter().map(|row| &row.quantity);
            let row = &candidate.rows[limit.position(quantities).ok_or(limit)?];
            rulings.push(Ruling {
                limit,
                label: candidate.label,
                row,
                outcome: limit.outcome(row),
            });
        }
    }
    Ok(rulings)
}
