//! A distribution of durations in bounded memory.

use std::ops::RangeInclusive;

/// Values below 2^(this + 1) are kept exactly; larger ones to within 0.4%.
const PRECISION_BITS: u32 = 7;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Histogram {
    /// The middle of each occupied bucket with its count, in rising order.
    buckets: Vec<(u64, u64)>,
    count: u64,
    sum: u64,
    min: u64,
    max: u64,
}

fn bucket_middle(value: u64) -> u64 {
    match value.checked_ilog2().unwrap_or(0).saturating_sub(PRECISION_BITS) {
        0 => value,
        dropped => (value >> dropped << dropped) | 1 << (dropped - 1),
    }
}

impl Histogram {
    /// One whose `buckets`, sum and extremes were saved.
    pub fn from_buckets(buckets: Vec<(u64, u64)>, sum: u64, range: RangeInclusive<u64>) -> Self {
        let count = buckets.iter().map(|(_, count)| *count).fold(0, u64::saturating_add);
        Self { buckets, count, sum, min: *range.start(), max: *range.end() }
    }

    pub fn record(&mut self, value: u64) {
        self.fill(bucket_middle(value), 1);
        self.extend_summary(1, value, value, value);
    }

    pub fn merge(&mut self, other: &Self) {
        for (middle, count) in other.buckets() {
            self.fill(middle, count);
        }
        if other.count > 0 {
            self.extend_summary(other.count, other.sum, other.min, other.max);
        }
    }

    fn fill(&mut self, middle: u64, count: u64) {
        match self.buckets.binary_search_by_key(&middle, |(middle, _)| *middle) {
            Ok(at) => self.buckets[at].1 = self.buckets[at].1.saturating_add(count),
            Err(at) => self.buckets.insert(at, (middle, count)),
        }
    }

    fn extend_summary(&mut self, count: u64, sum: u64, min: u64, max: u64) {
        self.min = if self.count == 0 { min } else { self.min.min(min) };
        self.max = self.max.max(max);
        self.count = self.count.saturating_add(count);
        self.sum = self.sum.saturating_add(sum);
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn sum(&self) -> u64 {
        self.sum
    }

    pub fn min(&self) -> Option<u64> {
        (self.count > 0).then_some(self.min)
    }

    pub fn max(&self) -> Option<u64> {
        (self.count > 0).then_some(self.max)
    }

    pub fn buckets(&self) -> impl Iterator<Item = (u64, u64)> {
        self.buckets.iter().copied()
    }

    /// The smallest value that `fraction` of all values do not exceed.
    pub fn quantile(&self, fraction: f64) -> Option<u64> {
        let rank = (fraction * self.count as f64).ceil() as u64;
        if rank >= self.count {
            return self.max();
        }
        let mut seen = 0u64;
        let (middle, _) = self.buckets().find(|(_, count)| {
            seen = seen.saturating_add(*count);
            seen >= rank
        })?;
        Some(middle.max(self.min).min(self.max))
    }

    /// Counts in `columns` bins of equal ratio from `low` to `high`. The outer bins take what lies
    /// beyond.
    pub fn logarithmic_bins(&self, low: u64, high: u64, columns: usize) -> Vec<u64> {
        if columns == 0 {
            return Vec::new();
        }
        let log = |value: u64| (value.max(1) as f64).ln();
        let span = (log(high) - log(low)).max(f64::EPSILON);
        let mut bins = vec![0u64; columns];
        for (middle, count) in self.buckets() {
            let column =
                (((log(middle) - log(low)) / span * columns as f64) as usize).min(columns - 1);
            bins[column] = bins[column].saturating_add(count);
        }
        bins
    }
}

impl FromIterator<u64> for Histogram {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        let mut histogram = Self::default();
        for value in values {
            histogram.record(value);
        }
        histogram
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_of_an_even_spread_are_within_the_stated_precision() {
        let mut histogram: Histogram = (1..=50_000).collect();
        histogram.merge(&(50_001..=100_000).collect());
        for (fraction, expected) in [(0.001, 100.0), (0.5, 50_000.0), (0.99, 99_000.0)] {
            let seen = histogram.quantile(fraction).unwrap() as f64;
            assert!((seen / expected - 1.0).abs() <= 0.004, "{fraction}: {seen}");
        }
        assert_eq!(
            (histogram.min(), histogram.max(), histogram.sum()),
            (Some(1), Some(100_000), 5_000_050_000)
        );
        assert!(histogram.buckets().count() < 1_500);
    }

    #[test]
    fn an_empty_histogram_has_no_figures() {
        assert_eq!((Histogram::default().quantile(0.5), Histogram::default().max()), (None, None));
    }
}
