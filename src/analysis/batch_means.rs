//! How sure the mean of a time series is, when each value resembles the one before.

use super::statistics::student_t;

const MOST_BATCHES: usize = 8;
/// Five batches of two.
pub const FEWEST_VALUES: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Weighted {
    pub value: f64,
    /// How much it covers, such as its time. Above 0.
    pub weight: f64,
}

/// Half the width of the interval around the weighted mean.
///
/// Means of long batches are nearly independent, unless the series wanders more slowly than a batch
/// lasts. The correlation of neighbours shows that, and then gives the larger error.
pub fn margin(series: &[Weighted], confidence: f64) -> Option<f64> {
    if series.len() < FEWEST_VALUES {
        return None;
    }
    let weight: f64 = series.iter().map(|point| point.weight).sum();
    let mean = series.iter().map(|point| point.value * point.weight).sum::<f64>() / weight;
    // What each adds to the error of the mean. They sum to 0.
    let errors: Vec<f64> =
        series.iter().map(|point| (point.value - mean) * point.weight / weight).collect();
    let mut batches = vec![0.0; MOST_BATCHES.min(errors.len() / 2)];
    for (position, error) in errors.iter().enumerate() {
        let batch = position * batches.len() / errors.len();
        batches[batch] += error;
    }
    let correlation = neighbour_correlation(&errors);
    let inflation = (1.0 + correlation) / (1.0 - correlation);
    let variance = variance_of_sum(&batches).max(variance_of_sum(&errors) * inflation);
    let independent = ((errors.len() as f64 / inflation) as usize).clamp(4, batches.len());
    Some(student_t(confidence, independent - 1) * variance.sqrt())
}

fn variance_of_sum(errors: &[f64]) -> f64 {
    let count = errors.len() as f64;
    errors.iter().map(|error| error * error).sum::<f64>() * count / (count - 1.0)
}

/// From 0 to just under 1.
fn neighbour_correlation(errors: &[f64]) -> f64 {
    let squares: f64 = errors.iter().map(|error| error * error).sum();
    if squares == 0.0 {
        return 0.0;
    }
    let seen = errors.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>() / squares;
    // A short series shows less than there is, by about this much.
    let bias = (1.0 + 3.0 * seen) / errors.len() as f64;
    (seen + bias).clamp(0.0, 0.95)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of 2,000 series of 32 values around 0: how many intervals miss 0, and the median margin.
    fn misses_and_margin(memory: f64) -> (usize, f64) {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut misses, mut margins) = (0, Vec::new());
        for _ in 0..2_000 {
            let mut value = 0.0;
            let mut step = |_| {
                value = memory * value + random.f64() - 0.5;
                Weighted { value, weight: 1.0 }
            };
            let series = (0..132).map(&mut step).collect::<Vec<_>>().split_off(100);
            let mean = series.iter().map(|point| point.value).sum::<f64>() / 32.0;
            let margin = margin(&series, 0.99).unwrap();
            misses += usize::from(mean.abs() > margin);
            margins.push(margin);
        }
        (misses, crate::analysis::statistics::median(&margins).unwrap())
    }

    #[test]
    fn intervals_allow_for_neighbours_that_are_alike() {
        // 20 misses are due, give or take 9. At 0.9 a series holds under two independent values,
        // which is too few to keep the promise; taking all 32 for such would miss over 1,000 times.
        for (memory, most) in [(0.0, 29), (0.5, 29), (0.9, 150)] {
            let (misses, _) = misses_and_margin(memory);
            assert!(misses <= most, "{misses} of 2,000 at {memory}");
        }
    }

    #[test]
    fn independent_values_get_less_than_twice_the_ideal_margin() {
        let ideal = 2.576 * (1.0f64 / 12.0 / 32.0).sqrt();
        let (_, margin) = misses_and_margin(0.0);
        assert!((ideal..2.0 * ideal).contains(&margin), "{margin} for {ideal}");
    }
}
