//! The counts of a target, a thread or a CPU, added up over intervals.

use super::figures::{Count, Figures, Period, State};
use super::ids::CounterId;
use super::scaling::ScaledCounts;
use super::setup::Setup;
use super::snapshot::Reading;

/// Adding to it evaluates no formula, so it is cheap enough to keep for each of many CPUs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sums {
    /// For each requested counter, the sum of the values that its intervals showed. A starved
    /// interval adds nothing, and makes the sum an estimate. A gauge has its latest level.
    values: Vec<Option<f64>>,
    scaled: ScaledCounts,
    busy_ns: Option<u64>,
}

impl Sums {
    /// Adds a later interval of the same events.
    pub fn add(&mut self, setup: &Setup, scaled: &ScaledCounts, busy_ns: Option<u64>) {
        self.values.resize(setup.requested, None);
        for ((id, counter), sum) in CounterId::enumerate(setup.requested()).zip(&mut self.values) {
            let count = Count::new(counter, scaled.counter(id, &[], None));
            // An idle 0 must not turn "never counted" into a number.
            if let Some(value) = count.value
                && count.state != State::Idle
            {
                *sum = Some(if counter.unit.gauge { value } else { value + sum.unwrap_or(0.0) });
            }
        }
        self.add_counts(scaled, busy_ns);
    }

    fn add_counts(&mut self, scaled: &ScaledCounts, busy_ns: Option<u64>) {
        self.scaled.add(scaled);
        if let Some(busy_ns) = busy_ns {
            self.busy_ns = Some(self.busy_ns.unwrap_or(0).saturating_add(busy_ns));
        }
    }

    /// The sums of several CPUs over the same time.
    pub fn side_by_side(setup: &Setup, parts: &[&Self]) -> Self {
        let mut whole = Self::default();
        for part in parts {
            whole.add_counts(&part.scaled, part.busy_ns);
        }
        for (id, counter) in CounterId::enumerate(setup.requested()) {
            let value = |part: &&Self| *part.values.get(id.0)?;
            let is_starved = |part: &&Self| {
                value(part).is_none() && part.scaled.counter(id, &[], None).enabled_ns > 0
            };
            // Without a sum, `figures` takes a CPU that never counted to go at the others' rate.
            let has_sum = counter.unit.gauge || !parts.iter().any(is_starved);
            let sum = parts.iter().filter_map(value).reduce(|sum, value| sum + value);
            whole.values.push(if has_sum { sum } else { None });
        }
        whole
    }

    pub fn scaled(&self) -> &ScaledCounts {
        &self.scaled
    }

    pub fn period(&self, elapsed_ns: u64) -> Period {
        Period { elapsed_ns, busy_ns: self.busy_ns }
    }

    /// `setup` is that of the latest interval.
    pub fn figures(&self, setup: &Setup, elapsed_ns: u64) -> Figures {
        let mut figures = Figures::derive(setup, &self.scaled, self.period(elapsed_ns));
        for (count, sum) in figures.counts.iter_mut().zip(&self.values) {
            count.value = sum.or(count.value);
        }
        // Such a setup has no threads or CPUs, so these are the sums of the whole target.
        figures.withhold_uncounted_totals(setup);
        figures
    }
}

/// Adds `reading`, unscaled, to the sum for its group. All the sums have the site of the first.
pub fn add_reading(sums: &mut Vec<Reading>, reading: &Reading) {
    let Some(sum) = sums.iter_mut().find(|sum| sum.group == reading.group) else {
        let site = sums.first().map_or(reading.site, |first| first.site);
        sums.push(Reading { site, ..reading.clone() });
        return;
    };
    sum.enabled_ns = sum.enabled_ns.saturating_add(reading.enabled_ns);
    sum.running_ns = sum.running_ns.saturating_add(reading.running_ns);
    sum.partial |= reading.partial;
    for (sum, value) in sum.values.iter_mut().zip(&reading.values) {
        *sum = sum.saturating_add(*value);
    }
}
