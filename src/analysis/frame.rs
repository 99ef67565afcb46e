//! One interval, ready to show. Every view and report gets it from the same function.

use std::sync::Arc;
use std::time::Duration;

use super::diagnosis::Diagnosis;
use super::figures::{Figure, Figures, Period};
use super::ids::CounterId;
use super::multiplex::own_turn;
use super::profile::Profile;
use super::scaling::ScaledCounts;
use super::setup::Setup;
use super::snapshot::{ReadCost, Snapshot};
use super::time_split::TimeSplit;
use crate::message::{TopdownWarning, Warning};

/// Below this many turns for each group, one turn more or less moves a share by over a fifth.
const TRUSTED_TURNS: u64 = 5;

#[derive(Debug, Clone, PartialEq)]
pub struct Frame {
    pub setup: Arc<Setup>,
    /// The end of the interval, from the start of counting.
    pub time_ns: u64,
    pub period: Period,
    pub figures: Figures,
    pub scaled: ScaledCounts,
    pub cost: ReadCost,
    pub own_cpu_ns: u64,
    pub threads: Option<u32>,
    pub time_split: Option<TimeSplit>,
    pub functions: Option<Arc<Profile>>,
    /// About this interval. The setup's notes hold for every interval.
    pub warnings: Vec<Warning>,
}

impl Frame {
    pub fn new(setup: Arc<Setup>, snapshot: &Snapshot) -> Self {
        let scaled = ScaledCounts::of(&setup, &snapshot.readings, snapshot.skew_ns);
        let busy_ns = snapshot.busy_ns.iter().map(|(_, ns)| *ns).reduce(u64::saturating_add);
        let period = Period { elapsed_ns: snapshot.interval_ns, busy_ns };
        let mut figures = Figures::derive(&setup, &scaled, period);
        figures.withhold_uncounted_totals(&setup);
        let mut warnings = snapshot.warnings.clone();
        warnings.extend(warnings_about_formulas(&setup, &figures));
        warnings.extend(too_few_rotations(&setup, snapshot, &scaled));
        Self {
            setup,
            time_ns: snapshot.time_ns,
            period,
            figures,
            scaled,
            cost: snapshot.cost.clone(),
            own_cpu_ns: snapshot.own_cpu_ns,
            threads: snapshot.threads,
            time_split: snapshot.time_split.clone(),
            functions: snapshot.functions.clone(),
            warnings,
        }
    }

    /// A requested counter per second of wall time. A gauge gives its level.
    pub fn rate(&self, counter: CounterId) -> Option<Figure> {
        let count = self.figures.counts.get(counter.0)?.figure()?;
        let seconds = if self.setup.counters[counter].unit.gauge {
            1.0
        } else {
            self.period.elapsed_ns as f64 / 1e9
        };
        (seconds > 0.0).then(|| Figure { value: count.value / seconds, ..count })
    }

    pub fn diagnosis(&self) -> Option<Diagnosis> {
        Diagnosis::of(&self.setup, &self.figures, self.time_split.as_ref())
    }

    /// The share of one CPU that pmcwatch itself used.
    pub fn own_cpu_share(&self) -> Option<f64> {
        (self.period.elapsed_ns > 0).then(|| self.own_cpu_ns as f64 / self.period.elapsed_ns as f64)
    }
}

/// Why a topdown share or a user's metric is wrong or missing in `figures`.
pub(super) fn warnings_about_formulas(setup: &Setup, figures: &Figures) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut warn = |warning: Warning| {
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    };
    for (core, figures) in setup.cores.iter().zip(&figures.cores) {
        let (Some(method), Some(breakdown)) = (&core.topdown, &figures.topdown) else { continue };
        if let Some(problem) = &breakdown.problem {
            warn(Warning::ImpossibleTopdown(problem.clone()));
        }
        for omission in method.omissions(breakdown, &setup.counters) {
            warn(omission);
        }
    }
    let opened = |counter: &CounterId| {
        setup.counters[*counter].unavailable.is_none() && setup.no_totals().is_none()
    };
    let mut undefined = Vec::new();
    for (metric, figure) in setup.metrics.iter().zip(&figures.metrics) {
        // The setup's notes already cover an input that did not open.
        if metric.is_own() && figure.is_none() && metric.formula.counters().iter().all(opened) {
            undefined.push(metric.name.clone());
        }
    }
    if !undefined.is_empty() {
        warn(Warning::MetricUndefined { metrics: undefined });
    }
    warnings
}

/// Whether it is one that `warnings_about_formulas` gives.
pub(super) fn is_about_formulas(warning: &Warning) -> bool {
    matches!(
        warning,
        Warning::ImpossibleTopdown(_)
            | Warning::TopdownLevelMissing { .. }
            | Warning::Topdown(TopdownWarning::LacksEvent { .. })
            | Warning::MetricUndefined { .. }
    )
}

fn too_few_rotations(setup: &Setup, snapshot: &Snapshot, scaled: &ScaledCounts) -> Option<Warning> {
    for core in &setup.cores {
        let mut rotating = Vec::new();
        for (id, group) in setup.core_groups() {
            let count = scaled.group(id);
            if group.pmu == core.pmu && count.counted().is_some_and(|share| share < 1.0) {
                rotating.push((group, count));
            }
        }
        let Some((_, first)) = rotating.first() else { continue };
        // CPUs rotate side by side, so their times do not add up to more turns.
        let ran_ns = first.enabled_ns.min(snapshot.interval_ns);
        let rotation_ms = if rotating.iter().all(|(group, _)| group.pinned) {
            own_turn(Duration::from_nanos(snapshot.interval_ns)).as_millis() as u64
        } else {
            core.rotation_ms
        };
        let rotations = ran_ns / rotation_ms.saturating_mul(1_000_000).max(1);
        if rotations < TRUSTED_TURNS * rotating.len() as u64 {
            return Some(Warning::TooFewRotations { groups: rotating.len(), rotation_ms });
        }
    }
    None
}
