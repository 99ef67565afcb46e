//! A whole run, summed from its frames in bounded memory.

use std::borrow::Cow;
use std::sync::Arc;

use super::figures::{Figures, Period};
use super::frame::{self, Frame};
use super::histogram::Histogram;
use super::profile::{Profile, ProfileSum};
use super::setup::Setup;
use super::snapshot::ReadCost;
use super::sums::Sums;
use super::time_split::TimeSplit;
use crate::message::{Message, Warning};

/// Warnings of one code differ in their details, such as a CPU's number. The first few are kept.
pub const MAX_WARNINGS_OF_A_CODE: usize = 8;
/// A recording may hold any number of codes.
const MAX_WARNINGS: usize = 256;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Totals {
    serial: u32,
    pub frames: u64,
    pub period: Period,
    sums: Sums,
    reads: Histogram,
    own_cpu_ns: u64,
    /// As last seen.
    threads: Option<u32>,
    time_split: TimeSplit,
    functions: ProfileSum,
    /// Each with its code, in the order in which they first came.
    warnings: Vec<(Cow<'static, str>, Warning)>,
}

impl Totals {
    /// Starts afresh when the frame has other events or another target.
    pub fn add(&mut self, frame: &Frame) {
        if self.serial != frame.setup.serial {
            *self = Self { serial: frame.setup.serial, ..Self::default() };
        }
        self.frames += 1;
        self.sums.add(&frame.setup, &frame.scaled, frame.period.busy_ns);
        self.period =
            self.sums.period(self.period.elapsed_ns.saturating_add(frame.period.elapsed_ns));
        self.reads.merge(&frame.cost.durations);
        self.own_cpu_ns = self.own_cpu_ns.saturating_add(frame.own_cpu_ns);
        self.threads = frame.threads.or(self.threads);
        if let Some(split) = &frame.time_split {
            self.time_split.add(split);
        }
        if let Some(profile) = &frame.functions {
            self.functions.add(profile);
        }
        // A note can be gone from the last setup, and still have limited the figures before.
        for warning in frame.setup.notes.iter().chain(&frame.warnings) {
            self.remember(warning);
        }
    }

    fn remember(&mut self, warning: &Warning) {
        if frame::is_about_formulas(warning)
            || self.warnings.len() == MAX_WARNINGS
            || self.warnings.iter().any(|(_, known)| known == warning)
        {
            return;
        }
        let code = warning.code();
        if self.warnings.iter().filter(|(known, _)| *known == code).count() < MAX_WARNINGS_OF_A_CODE
        {
            self.warnings.push((code, warning.clone()));
        }
    }

    /// The whole run as one frame. `setup` and `time_ns` are those of the latest.
    pub fn frame(&self, setup: Arc<Setup>, time_ns: u64) -> Frame {
        let figures = self.figures(&setup);
        let remembered = self.warnings.iter().map(|(_, warning)| warning.clone());
        let mut warnings: Vec<Warning> = remembered.collect();
        warnings.retain(|warning| !setup.notes.contains(warning));
        // A metric that has no value in one interval can have one for the run.
        warnings.extend(frame::warnings_about_formulas(&setup, &figures));
        Frame {
            setup,
            time_ns,
            period: self.period,
            figures,
            scaled: self.sums.scaled().clone(),
            cost: ReadCost { durations: self.reads.clone(), median_ns: self.reads.quantile(0.5) },
            own_cpu_ns: self.own_cpu_ns,
            threads: self.threads,
            time_split: Some(self.time_split.clone()),
            functions: self.functions().map(Arc::new),
            warnings,
        }
    }

    /// All the samples since the sampled event last changed.
    pub fn functions(&self) -> Option<Profile> {
        self.functions.profile()
    }

    /// `setup` is that of the latest frame.
    pub fn figures(&self, setup: &Setup) -> Figures {
        self.sums.figures(setup, self.period.elapsed_ns)
    }
}
