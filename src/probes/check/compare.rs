//! Sets a run against a baseline. Nothing here measures.

use serde::Serialize;

use super::changes::{self, Change, Symptom};
use super::run::{Check, Cost, CostKind, Outcome, Run, Timing};

/// A smaller slowdown is within what caches and code layout do from one boot to the next.
const LIMIT: f64 = 1.5;
/// The calibration loop cannot tell what another CPU makes of a system call, so only a gross
/// slowdown counts there.
const OTHER_CPU_LIMIT: f64 = 10.0;
/// Starting a shell varies by milliseconds, however little the command does.
const COMMAND_SLACK_NS: f64 = 20e6;
const FURTHER_MEASUREMENTS: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    Same,
    Faster,
    /// Slower, but the host's speed or the noise can explain it.
    Unclear,
    Regression,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shift {
    /// After over before, as measured.
    pub ratio: f64,
    /// The same for the calibration loop.
    pub host_ratio: f64,
    /// The slowdown that the host does not explain, over the most that is tolerated.
    pub excess: f64,
    pub trend: Trend,
}

impl Shift {
    /// `None` unless both have a timing of the same thing.
    pub fn between(before: &Cost, after: &Cost, other_cpu: bool) -> Option<Self> {
        if (&before.events, &before.pmu) != (&after.events, &after.pmu) {
            return None;
        }
        Some(Self::of(after.kind, before.timing?, after.timing?, other_cpu))
    }

    fn of(kind: CostKind, old: Timing, new: Timing, other_cpu: bool) -> Self {
        let ratio = new.median_ns / old.median_ns;
        let host_ratio = new.calibration_ns / old.calibration_ns;
        let limit = match kind {
            CostKind::Kernel => LIMIT,
            CostKind::Command => LIMIT.max(1.0 + COMMAND_SLACK_NS / old.median_ns),
            // These run after a sleep, on whatever the caches still hold.
            CostKind::Own => 2.0 * LIMIT,
        };
        let tolerated = if other_cpu { limit.max(OTHER_CPU_LIMIT) } else { limit };
        // A slower host raises the limit, but a faster one does not lower it.
        let excess = ratio / host_ratio.max(1.0) / (tolerated * (1.0 + old.spread + new.spread));
        let trend = match ratio {
            _ if excess > 1.0 => Trend::Regression,
            _ if ratio > LIMIT => Trend::Unclear,
            _ if ratio / host_ratio.min(1.0) < 1.0 / LIMIT => Trend::Faster,
            _ => Trend::Same,
        };
        Self { ratio, host_ratio, excess, trend }
    }
}

/// One cost, in the baseline and now. At least one of the two is there.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CostRow<'a> {
    pub cost: &'a Cost,
    pub before: Option<&'a Cost>,
    pub after: Option<&'a Cost>,
    pub shift: Option<Shift>,
}

impl CostRow<'_> {
    pub fn regression(&self) -> Option<Shift> {
        self.shift.filter(|shift| shift.trend == Trend::Regression)
    }

    pub fn is_failed_command(&self) -> bool {
        self.after.is_some_and(|cost| cost.kind == CostKind::Command && cost.timing.is_none())
    }
}

/// Without a baseline, it holds the run's costs and nothing else.
#[derive(Debug, Clone, PartialEq)]
pub struct Comparison<'a> {
    pub run: &'a Run,
    pub baseline: Option<&'a Run>,
    pub costs: Vec<CostRow<'a>>,
    /// Each check that passed before and does not now, with what became of it.
    pub lost_checks: Vec<(&'a Check, Option<&'a Check>)>,
    pub lost_events: Vec<String>,
    /// The likeliest cause first.
    pub changes: Vec<Change>,
}

pub fn is_other_cpu(baseline: &Run, run: &Run) -> bool {
    baseline.environment.cpu != run.environment.cpu
}

impl<'a> Comparison<'a> {
    pub fn new(run: &'a Run, baseline: Option<&'a Run>) -> Self {
        let other_cpu = baseline.is_some_and(|baseline| is_other_cpu(baseline, run));
        let old_costs = baseline.map_or(&[][..], |baseline| &baseline.costs);
        let measured = run.costs.iter().map(|cost| {
            let before = old_costs.iter().find(|old| old.is_same_as(cost));
            let shift = before.and_then(|before| Shift::between(before, cost, other_cpu));
            CostRow { cost, before, after: Some(cost), shift }
        });
        let left_out = (old_costs.iter())
            .filter(|old| !run.costs.iter().any(|cost| cost.is_same_as(old)))
            .map(|cost| CostRow { cost, before: Some(cost), after: None, shift: None });
        let mut comparison = Self {
            run,
            baseline,
            costs: measured.chain(left_out).collect(),
            lost_checks: Vec::new(),
            lost_events: Vec::new(),
            changes: Vec::new(),
        };
        if let Some(baseline) = baseline {
            comparison.lost_checks = lost_checks(baseline, run);
            comparison.lost_events = changes::lost_events(&baseline.environment, &run.environment);
            let symptom = comparison.symptom().unwrap_or(Symptom::Slower);
            comparison.changes = changes::between(baseline, run);
            comparison
                .changes
                .sort_by_key(|change| change.suspicion(symptom).unwrap_or(usize::MAX));
        }
        comparison
    }

    pub fn regressions(&self) -> impl Iterator<Item = (&'a Cost, Shift)> {
        self.costs.iter().filter_map(|row| Some((row.cost, row.regression()?)))
    }

    pub fn checks_that(&self, outcome: Outcome) -> impl Iterator<Item = &'a Check> {
        self.run.checks.iter().filter(move |check| check.result == outcome)
    }

    pub fn has_failed(&self) -> bool {
        self.checks_that(Outcome::Fail).next().is_some()
            || self.regressions().next().is_some()
            || self.costs.iter().any(CostRow::is_failed_command)
    }

    pub fn symptom(&self) -> Option<Symptom> {
        if self.regressions().next().is_some() {
            return Some(Symptom::Slower);
        }
        (!self.lost_checks.is_empty() || !self.lost_events.is_empty()).then_some(Symptom::Counting)
    }

    pub fn likely_cause(&self) -> Option<&Change> {
        let symptom = self.symptom()?;
        self.changes.first().filter(|change| change.suspicion(symptom).is_some())
    }
}

fn lost_checks<'a>(baseline: &'a Run, run: &'a Run) -> Vec<(&'a Check, Option<&'a Check>)> {
    let now =
        |old: &Check| run.checks.iter().find(|new| new.name == old.name && new.pmu == old.pmu);
    (baseline.checks.iter())
        .filter(|old| old.result == Outcome::Pass)
        .map(|old| (old, now(old)))
        .filter(|(_, new)| new.is_none_or(|new| new.result != Outcome::Pass))
        .collect()
}

/// Has whatever looks like a regression measured again, and keeps the more favourable timing: noise
/// only ever adds time. `measure` gets the number of the attempt and the suspects, which are always
/// the run's own costs and never the baseline's.
pub fn confirm(
    run: &mut Run,
    baseline: &Run,
    mut measure: impl FnMut(usize, &[&Cost]) -> Vec<Cost>,
) {
    let other_cpu = is_other_cpu(baseline, run);
    let excess = |cost: &Cost| {
        let before = baseline.costs.iter().find(|old| old.is_same_as(cost))?;
        Some(Shift::between(before, cost, other_cpu)?.excess)
    };
    let is_suspect = |cost: &Cost| excess(cost).is_some_and(|excess| excess > 1.0);
    for attempt in 1..=FURTHER_MEASUREMENTS {
        let suspects: Vec<&Cost> = run.costs.iter().filter(|cost| is_suspect(cost)).collect();
        if suspects.is_empty() {
            return;
        }
        for again in measure(attempt, &suspects) {
            let suspect =
                run.costs.iter_mut().find(|cost| cost.is_same_as(&again) && is_suspect(cost));
            if let Some(cost) =
                suspect.filter(|cost| excess(&again).is_some_and(|e| Some(e) < excess(cost)))
            {
                *cost = again;
            }
        }
    }
}
