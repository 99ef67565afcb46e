//! Summaries and confidence intervals that a few wild samples do not move.

use serde::{Deserialize, Serialize};

use super::histogram::Histogram;

/// Any number of samples in bounded memory.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Distribution {
    histogram: Histogram,
    mean: f64,
    /// The sum of squared distances from the mean, kept as Welford does.
    spread: f64,
}

/// The median and p99 are within 0.4% of a real sample; the rest is exact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub min: f64,
    pub median: f64,
    pub mean: f64,
    pub p99: f64,
    pub max: f64,
    /// The sample standard deviation.
    pub deviation: f64,
}

impl Distribution {
    pub fn record(&mut self, sample: u64) {
        self.histogram.record(sample);
        let distance = sample as f64 - self.mean;
        self.mean += distance / self.count() as f64;
        self.spread += distance * (sample as f64 - self.mean);
    }

    pub fn count(&self) -> u64 {
        self.histogram.count()
    }

    pub fn histogram(&self) -> &Histogram {
        &self.histogram
    }

    pub fn summary(&self) -> Option<Summary> {
        // Of fewer than 100 samples, the 99th percentile is the largest, which is known exactly.
        let p99 =
            if self.count() < 100 { self.histogram.max() } else { self.histogram.quantile(0.99) };
        Some(Summary {
            min: self.histogram.min()? as f64,
            median: self.histogram.quantile(0.5)? as f64,
            mean: self.mean,
            p99: p99? as f64,
            max: self.histogram.max()? as f64,
            deviation: (self.spread / (self.count() - 1).max(1) as f64).sqrt(),
        })
    }
}

impl Summary {
    /// The same in another unit.
    pub fn scaled(self, factor: f64) -> Self {
        let [min, median, mean, p99, max, deviation] = self.figures().map(|figure| figure * factor);
        Self { min, median, mean, p99, max, deviation }
    }

    /// In the order of the fields.
    pub fn figures(self) -> [f64; 6] {
        [self.min, self.median, self.mean, self.p99, self.max, self.deviation]
    }
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values
}

pub fn median(values: &[f64]) -> Option<f64> {
    let values = sorted(values);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

/// A median, and the range in which the true one lies.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub median: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// The sign test's interval: it holds for independent values of any distribution, with at least
    /// this confidence. There is none from fewer than 6 values at 0.95, or 8 at 0.99.
    pub fn of_median(values: &[f64], confidence: f64) -> Option<Self> {
        let dropped = droppable(values.len(), confidence)?;
        let values = sorted(values);
        let (low, high) = (values[dropped], values[values.len() - 1 - dropped]);
        Some(Self { median: median(&values)?, low, high })
    }

    pub fn contains(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }
}

/// The fewest values for which `Interval::of_median` gives an interval.
pub fn fewest_for_median(confidence: f64) -> usize {
    (2.0 / (1.0 - confidence)).log2().ceil() as usize
}

/// What each of several intervals needs, so that all hold together with `confidence` (Bonferroni).
pub fn confidence_of_each(confidence: f64, intervals: usize) -> f64 {
    1.0 - (1.0 - confidence) / intervals.max(1) as f64
}

/// How many standard errors a mean's interval reaches to each side, by Student's distribution.
pub fn student_t(confidence: f64, degrees_of_freedom: usize) -> f64 {
    // With t = √n tan θ, the density is proportional to cos θ to the power of n - 1.
    let area = |angle: f64| {
        let is_odd = degrees_of_freedom % 2 == 1;
        let mut area = if is_odd { angle } else { angle.sin() };
        for power in (if is_odd { 2 } else { 3 }..degrees_of_freedom).step_by(2) {
            let edge = angle.cos().powi(power as i32 - 1) * angle.sin();
            area = (edge + (power - 1) as f64 * area) / power as f64;
        }
        area
    };
    let (mut low, mut high) = (0.0, std::f64::consts::FRAC_PI_2);
    let wanted = confidence * area(high);
    for _ in 0..50 {
        let middle = f64::midpoint(low, high);
        if area(middle) < wanted { low = middle } else { high = middle }
    }
    (degrees_of_freedom as f64).sqrt() * high.tan()
}

/// How many of `count` values can be dropped at each end. Each falls below the true median as a
/// coin falls heads, so this sums a binomial tail, in logarithms because 2^-count underflows.
fn droppable(count: usize, confidence: f64) -> Option<usize> {
    let mut log_chance = -(count as f64) * std::f64::consts::LN_2;
    let mut tail = 0.0;
    let within_risk = |below: &usize| {
        tail += log_chance.exp();
        log_chance += ((count - below) as f64 / (below + 1) as f64).ln();
        2.0 * tail <= 1.0 - confidence
    };
    (0..count / 2).take_while(within_risk).last()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_matches_the_textbook_example() {
        let mut distribution = Distribution::default();
        assert_eq!(distribution.summary(), None);
        for sample in [2, 4, 4, 4, 5, 5, 7, 9] {
            distribution.record(sample);
        }
        let expected = [2.0, 4.0, 5.0, 9.0, 9.0, (32.0f64 / 7.0).sqrt()];
        for (seen, expected) in distribution.summary().unwrap().figures().into_iter().zip(expected)
        {
            assert!((seen - expected).abs() < 1e-12, "{seen} for {expected}");
        }
    }

    #[test]
    fn a_million_samples_take_little_memory_and_outliers_leave_the_median() {
        let mut distribution = Distribution::default();
        for turn in 0..1_000_000 {
            distribution.record(if turn % 200 == 0 { turn * 1_000 } else { 1_000 + turn % 101 });
        }
        assert!((distribution.summary().unwrap().median - 1_050.0).abs() <= 5.0);
        assert!(distribution.histogram().buckets().count() < 2_000);
    }

    #[test]
    fn intervals_use_the_ranks_of_the_sign_test_tables() {
        let ranks = |count: u32, confidence| {
            let values: Vec<f64> = (1..=count).rev().map(f64::from).collect();
            Interval::of_median(&values, confidence).map(|interval| (interval.low, interval.high))
        };
        assert_eq!([ranks(0, 0.95), ranks(5, 0.95), ranks(7, 0.99)], [None; 3]);
        assert_eq!([ranks(6, 0.95), ranks(8, 0.99)], [Some((1.0, 6.0)), Some((1.0, 8.0))]);
        assert_eq!([ranks(20, 0.95), ranks(20, 0.99)], [Some((6.0, 15.0)), Some((4.0, 17.0))]);
        assert_eq!(ranks(100, 0.95), Some((40.0, 61.0)));
        assert_eq!(ranks(10_000, 0.95), Some((4_902.0, 5_099.0)));
    }

    #[test]
    fn the_fewest_values_are_just_enough() {
        for intervals in 1..500 {
            let confidence = confidence_of_each(0.99, intervals);
            let fewest = fewest_for_median(confidence);
            assert_eq!([fewest - 1, fewest].map(|it| droppable(it, confidence)), [None, Some(0)]);
        }
    }

    #[test]
    fn students_t_matches_its_table() {
        let table = [(0.95, 1, 12.706), (0.95, 2, 4.303), (0.99, 4, 4.604), (0.999, 7, 5.408)];
        for (confidence, degrees, expected) in table {
            let found = student_t(confidence, degrees);
            assert!((found - expected).abs() < 0.001, "{found} for {expected}");
        }
    }

    #[test]
    fn intervals_keep_their_promise_under_heavy_tailed_noise() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut misses = 0;
        for _ in 0..2_000 {
            // A Pareto distribution with no mean, whose median is 2.
            let values: Vec<f64> = (0..30).map(|_| 1.0 / (1.0 - random.f64())).collect();
            misses += u32::from(!Interval::of_median(&values, 0.95).unwrap().contains(2.0));
        }
        assert!((50..=115).contains(&misses), "{misses} of 2,000");
    }
}
