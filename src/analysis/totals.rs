//! Figures summed over many frames.

use std::sync::Arc;

use super::figures::{Count, Figures, Period, State};
use super::frame::Frame;
use super::histogram::Histogram;
use super::scaling::ScaledCounts;
use super::setup::Setup;
use super::snapshot::{ReadCost, TimeSplit};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Totals {
    serial: u32,
    /// A starved interval adds nothing to these, and marks them as estimates.
    values: Vec<Option<f64>>,
    pub scaled: ScaledCounts,
    pub period: Period,
    pub frames: u64,
    pub reads: Histogram,
    pub own_cpu_ns: u64,
    pub time_split: TimeSplit,
}

impl Totals {
    /// Starts afresh when the frame has other events or another target.
    pub fn add(&mut self, frame: &Frame) {
        if self.frames == 0 || self.serial != frame.setup.serial {
            *self = Self {
                serial: frame.setup.serial,
                values: vec![None; frame.figures.counts.len()],
                ..Self::default()
            };
        }
        for ((sum, count), counter) in
            self.values.iter_mut().zip(&frame.figures.counts).zip(&frame.setup.counters)
        {
            // An idle 0 must not turn "never counted" into a number.
            if let Some(value) = count.value.filter(|_| count.state != State::Idle) {
                *sum = Some(value + sum.filter(|_| !counter.unit.gauge).unwrap_or(0.0));
            }
        }
        self.scaled.add(&frame.scaled);
        self.period.elapsed_ns = self.period.elapsed_ns.saturating_add(frame.period.elapsed_ns);
        self.period.busy_ns =
            self.period.busy_ns.into_iter().chain(frame.period.busy_ns).reduce(u64::saturating_add);
        self.frames += 1;
        self.reads.merge(&frame.cost.durations);
        self.own_cpu_ns = self.own_cpu_ns.saturating_add(frame.own_cpu_ns);
        frame.time_split.iter().for_each(|split| self.time_split.add(split));
    }

    /// The whole run as one frame. `setup` and `time_ns` are those of the latest.
    pub fn frame(&self, setup: Arc<Setup>, time_ns: u64) -> Frame {
        Frame {
            figures: self.figures(&setup),
            setup,
            time_ns,
            period: self.period,
            scaled: self.scaled.clone(),
            cost: ReadCost { durations: self.reads.clone(), median_ns: self.reads.quantile(0.5) },
            own_cpu_ns: self.own_cpu_ns,
            threads: None,
            time_split: Some(self.time_split.clone()),
            warnings: Vec::new(),
        }
    }

    /// `setup` is that of the latest frame.
    pub fn figures(&self, setup: &Setup) -> Figures {
        let mut figures = Figures::derive(setup, &self.scaled, self.period);
        for (count, sum) in figures.counts.iter_mut().zip(&self.values) {
            *count = Count { value: sum.or(count.value), ..*count };
        }
        figures
    }
}
