//! Sets a run against a baseline. Nothing here measures.

use serde::Serialize;

use super::changes::{self, Change, Symptom};
use super::run::{Check, Cost, CostKind, Outcome, Run, Timing};

/// The calibration loop cannot tell what another CPU makes of a system call, so only a gross
/// slowdown counts there.
const OTHER_CPU_LIMIT: f64 = 10.0;
/// Starting a shell varies by milliseconds, however little the command does.
const COMMAND_SLACK_NS: f64 = 20e6;
/// Below this share of a CPU, a command mostly waits for something else.
const MOSTLY_WAITING: f64 = 0.05;
const FURTHER_MEASUREMENTS: usize = 2;

/// What makes a run fail.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rules {
    /// The ratio above which a cost has regressed. Half way there, a command gets a warning.
    pub limit: f64,
    /// A warning fails too.
    pub strict: bool,
}

impl Default for Rules {
    fn default() -> Self {
        // Caches and code layout can explain a smaller slowdown from one boot to the next.
        Self { limit: 1.5, strict: false }
    }
}

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    Faster,
    Same,
    /// Slower, but the host's speed or the noise can explain it.
    Unclear,
    /// Enough for a warning.
    Slower,
    Regression,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shift {
    /// After over before, as measured.
    pub ratio: f64,
    /// The same for the calibration loop.
    pub host_ratio: f64,
    /// The slowdown that the scatter of the samples does not explain, nor the host where it can.
    pub unexplained: f64,
    pub trend: Trend,
}

impl Shift {
    /// `None` unless both have a timing of the same thing.
    fn between(before: &Cost, after: &Cost, limit: f64, other_cpu: bool) -> Option<Self> {
        if !is_comparable(before, after) {
            return None;
        }
        Some(Self::of(after.kind, before.timing?, after.timing?, limit, other_cpu))
    }

    fn of(kind: CostKind, old: Timing, new: Timing, limit: f64, other_cpu: bool) -> Self {
        let ratio = new.median_ns / old.median_ns;
        let host_ratio = new.calibration_ns / old.calibration_ns;
        let tolerated = |limit: f64| {
            let limit = match kind {
                CostKind::Kernel => limit,
                CostKind::Command => limit.max(1.0 + COMMAND_SLACK_NS / old.median_ns),
                // These run after a sleep, on whatever the caches still hold.
                CostKind::Own => 2.0 * limit,
            };
            if other_cpu { limit.max(OTHER_CPU_LIMIT) } else { limit }
        };
        let beyond_scatter = ratio / (1.0 + old.spread + new.spread);
        // A slower host raises the limit, but a faster one does not lower it.
        let beyond_host = beyond_scatter / host_ratio.max(1.0);
        // Load hardly slows a command that waits. It may wait for a server that load does slow,
        // so this is enough only for a warning.
        let waits = new.cpu_share.is_some_and(|share| share < MOSTLY_WAITING);
        let unexplained = if waits { beyond_scatter } else { beyond_host };
        // On a shared host, the other costs reach the lower limit with no change at all.
        let may_warn = kind == CostKind::Command;
        let trend = match ratio {
            _ if beyond_host > tolerated(limit) => Trend::Regression,
            _ if may_warn && unexplained > tolerated(limit.midpoint(1.0)) => Trend::Slower,
            _ if ratio > limit => Trend::Unclear,
            _ if ratio / host_ratio.min(1.0) < 1.0 / limit => Trend::Faster,
            _ => Trend::Same,
        };
        Self { ratio, host_ratio, unexplained, trend }
    }

    pub fn raises_alarm(self) -> bool {
        matches!(self.trend, Trend::Slower | Trend::Regression)
    }
}

pub(super) fn is_comparable(before: &Cost, after: &Cost) -> bool {
    (&before.events, &before.pmu) == (&after.events, &after.pmu)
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
    pub rules: Rules,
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
        Self::under(Rules::default(), run, baseline)
    }

    pub fn under(rules: Rules, run: &'a Run, baseline: Option<&'a Run>) -> Self {
        let other_cpu = baseline.is_some_and(|baseline| is_other_cpu(baseline, run));
        let old_costs = baseline.map_or(&[][..], |baseline| &baseline.reference().costs);
        let measured = run.costs.iter().map(|cost| {
            let before = old_costs.iter().find(|old| old.is_same_as(cost));
            let shift =
                before.and_then(|before| Shift::between(before, cost, rules.limit, other_cpu));
            CostRow { cost, before, after: Some(cost), shift }
        });
        let left_out = (old_costs.iter())
            .filter(|old| !run.costs.iter().any(|cost| cost.is_same_as(old)))
            .map(|cost| CostRow { cost, before: Some(cost), after: None, shift: None });
        let mut comparison = Self {
            run,
            baseline,
            rules,
            costs: measured.chain(left_out).collect(),
            lost_checks: Vec::new(),
            lost_events: Vec::new(),
            changes: Vec::new(),
        };
        if let Some(baseline) = baseline {
            comparison.lost_checks = lost_checks(baseline, run);
            comparison.lost_events = changes::lost_events(&baseline.environment, &run.environment);
            let symptom = comparison.symptom().unwrap_or(Symptom::Slower);
            // A slowdown can have any cause since its reference was measured.
            let is_slower = comparison.alarms().next().is_some();
            let since = if is_slower { baseline.reference() } else { baseline };
            comparison.changes = changes::between(since, run);
            comparison
                .changes
                .sort_by_key(|change| change.suspicion(symptom).unwrap_or(usize::MAX));
        }
        comparison
    }

    pub fn regressions(&self) -> impl Iterator<Item = (&'a Cost, Shift)> {
        self.costs.iter().filter_map(|row| Some((row.cost, row.regression()?)))
    }

    /// The regressions, and the commands that are on their way there.
    pub fn alarms(&self) -> impl Iterator<Item = (&'a Cost, Shift)> {
        let shifts = self.costs.iter().filter_map(|row| Some((row.cost, row.shift?)));
        shifts.filter(|(_, shift)| shift.raises_alarm())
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
        if self.alarms().next().is_some() {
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

/// Has whatever would raise an alarm measured again, and keeps the more favourable timing: noise
/// only ever adds time. `measure` gets the number of the attempt and the suspects, which are always
/// the run's own costs and never the baseline's.
pub fn confirm(
    run: &mut Run,
    baseline: &Run,
    rules: Rules,
    mut measure: impl FnMut(usize, &[&Cost]) -> Vec<Cost>,
) {
    let other_cpu = is_other_cpu(baseline, run);
    let shift = |cost: &Cost| {
        let before = baseline.reference().costs.iter().find(|old| old.is_same_as(cost))?;
        Shift::between(before, cost, rules.limit, other_cpu)
    };
    let is_suspect = |cost: &Cost| shift(cost).is_some_and(Shift::raises_alarm);
    for attempt in 1..=FURTHER_MEASUREMENTS {
        let suspects: Vec<&Cost> = run.costs.iter().filter(|cost| is_suspect(cost)).collect();
        if suspects.is_empty() {
            return;
        }
        for again in measure(attempt, &suspects) {
            let suspect =
                run.costs.iter_mut().find(|cost| cost.is_same_as(&again) && is_suspect(cost));
            if let Some(cost) = suspect
                && let (Some(first), Some(second)) = (shift(cost), shift(&again))
                && (second.trend, second.unexplained) < (first.trend, first.unexplained)
            {
                *cost = again;
            }
        }
    }
}
