//! Compares commands that ran in shuffled rounds, as `overhead` does: only within each round, so a
//! machine that drifts or stalls widens the intervals and favours no command.

use super::quantity::Quantity;
use super::{Bounds, CONFIDENCE, Row, ratio};
use crate::analysis::figures::Figure;
use crate::analysis::statistics::{Interval, confidence_of_each, fewest_for_median, median};
use crate::message::NotCompared;

/// For a user who asks for too few rounds to reach `CONFIDENCE`.
const LOWEST_CONFIDENCE: f64 = 0.95;

/// One figure of one command, in each round.
#[derive(Debug, Clone)]
pub struct Series {
    pub quantity: Quantity,
    pub values: Vec<Result<Figure, NotCompared>>,
}

impl Series {
    fn figures(&self) -> impl Iterator<Item = &Figure> {
        self.values.iter().flatten()
    }

    fn median(&self) -> Option<Figure> {
        let values: Vec<f64> = self.figures().map(|figure| figure.value).collect();
        let estimate = self.figures().any(|figure| figure.estimate);
        Some(Figure { value: median(&values)?, estimate })
    }
}

/// The fewest rounds in which a report of this many rows gets its intervals at full confidence.
pub fn rounds_needed(rows: usize) -> usize {
    fewest_for_median(confidence_of_each(CONFIDENCE, rows))
}

/// Gives the rows of each candidate, and the confidence with which they all hold. Every command
/// has the same series, in the same order.
pub fn compare(
    baseline: &[Series],
    candidates: &[Vec<Series>],
    rounds: usize,
) -> (Vec<Vec<Row>>, f64) {
    let has_figures = |series: &&Series| series.figures().next().is_some();
    let intervals = baseline.iter().filter(has_figures).count() * candidates.len();
    let confidence =
        if rounds >= rounds_needed(intervals) { CONFIDENCE } else { LOWEST_CONFIDENCE };
    let each = confidence_of_each(confidence, intervals);
    let rows_of = |candidate: &Vec<Series>| {
        baseline
            .iter()
            .zip(candidate)
            .map(|(before, after)| row(before, after, each, rounds))
            .collect()
    };
    (candidates.iter().map(rows_of).collect(), confidence)
}

fn row(before: &Series, after: &Series, confidence: f64, rounds: usize) -> Row {
    let (quantity, medians) = (before.quantity.clone(), [before.median(), after.median()]);
    if before.figures().chain(after.figures()).any(|figure| figure.value < 0.0) {
        return Row::unmatched(quantity, medians, NotCompared::Negative);
    }
    let mut ratios = Vec::new();
    let mut gap = &NotCompared::NoValue;
    for pair in before.values.iter().zip(&after.values) {
        match pair {
            (Ok(before), Ok(after)) => ratios.push(ratio(before.value, after.value)),
            (Err(why), _) | (_, Err(why)) => gap = why,
        }
    }
    if ratios.is_empty() {
        return Row::unmatched(quantity, medians, gap.clone());
    }
    let bounds = match Interval::of_median(&ratios, confidence) {
        Some(Interval { low, high, .. }) => Ok(Bounds { low, high }),
        None => Err(NotCompared::TooFewRounds {
            // The wall time has a value for each run, and a round may have several.
            rounds: ratios.len().min(rounds),
            needed: fewest_for_median(confidence) as u32,
        }),
    };
    Row { quantity, before: medians[0], after: medians[1], ratio: median(&ratios), bounds }
}
