//! One interval, ready to show. Every view and report gets it from the same function.

use std::sync::Arc;

use super::figures::{Figure, Figures, Period};
use super::sample::{ReadCost, Sample, TimeSplit};
use super::setup::Setup;
use super::tally::Tallies;
use crate::text;

/// Below this many turns for each group, one turn more or less moves a share by over a fifth.
const TRUSTED_TURNS: u64 = 5;

#[derive(Debug, Clone, PartialEq)]
pub struct Frame {
    pub setup: Arc<Setup>,
    /// The end of the interval, from the start of counting.
    pub time_ns: u64,
    pub period: Period,
    pub figures: Figures,
    pub tallies: Tallies,
    pub cost: ReadCost,
    pub own_cpu_ns: u64,
    pub threads: Option<u32>,
    pub time_split: Option<TimeSplit>,
    /// About this interval. The setup's notes hold for every interval.
    pub warnings: Vec<String>,
}

impl Frame {
    pub fn new(setup: Arc<Setup>, sample: &Sample) -> Self {
        let tallies = Tallies::of(&setup, &sample.readings, sample.skew_ns);
        let busy_ns = sample.busy_ns.iter().map(|(_, ns)| *ns).reduce(u64::saturating_add);
        let period = Period { elapsed_ns: sample.interval_ns, busy_ns };
        let figures = Figures::derive(&setup, &tallies, period);
        let impossible =
            figures.cores.iter().filter_map(|core| core.topdown.as_ref()?.problem.as_ref());
        let mut warnings = sample.warnings.clone();
        warnings.extend(
            impossible.map(|problem| format!("the topdown sample is impossible: {problem}")),
        );
        let methods = setup.cores.iter().zip(&figures.cores);
        warnings.extend(methods.filter_map(|(core, figures)| {
            core.topdown.as_ref()?.omissions(figures.topdown.as_ref()?)
        }));
        warnings.extend(undefined_metrics(&setup, &figures));
        warnings.extend(too_few_rotations(&setup, sample, &tallies));
        Self {
            setup,
            time_ns: sample.time_ns,
            period,
            figures,
            tallies,
            cost: sample.cost.clone(),
            own_cpu_ns: sample.own_cpu_ns,
            threads: sample.threads,
            time_split: sample.time_split.clone(),
            warnings,
        }
    }

    /// A requested counter per second of wall time. A gauge gives its level.
    pub fn rate(&self, counter: usize) -> Option<Figure> {
        let count = self.figures.counts.get(counter)?.figure()?;
        let seconds = if self.setup.counters[counter].unit.gauge {
            1.0
        } else {
            self.period.elapsed_ns as f64 / 1e9
        };
        (seconds > 0.0).then(|| Figure { value: count.value / seconds, ..count })
    }

    /// The share of one CPU that pmcwatch itself used.
    pub fn own_cpu_share(&self) -> Option<f64> {
        (self.period.elapsed_ns > 0).then(|| self.own_cpu_ns as f64 / self.period.elapsed_ns as f64)
    }
}

/// A user's own metric must not vanish unexplained. The setup's notes cover an input that is absent.
fn undefined_metrics<'a>(
    setup: &'a Setup,
    figures: &'a Figures,
) -> impl Iterator<Item = String> + 'a {
    let opened = |counter: usize| setup.counters[counter].absence.is_none();
    (setup.metrics.iter().zip(&figures.metrics))
        .filter(|(metric, figure)| metric.is_own() && figure.is_none())
        .filter(move |(metric, _)| metric.formula.counters().into_iter().all(opened))
        .map(|(metric, _)| {
            format!("metric {} has no value: it divides by 0, or an input was starved", metric.name)
        })
}

fn too_few_rotations(setup: &Setup, sample: &Sample, tallies: &Tallies) -> Option<String> {
    setup.cores.iter().find_map(|core| {
        let rotating = |index: &usize| tallies.group(*index).counted().is_some_and(|share| share < 1.0);
        let groups: Vec<usize> = setup.core_groups().filter(|(_, group)| group.pmu == core.pmu).map(|(index, _)| index).filter(rotating).collect();
        // CPUs rotate side by side, so their times do not add up to more turns.
        let ran_ns = tallies.group(*groups.first()?).enabled_ns.min(sample.interval_ns);
        let rotations = ran_ns / core.rotation_ms.saturating_mul(1_000_000).max(1);
        (rotations < TRUSTED_TURNS * groups.len() as u64).then(|| {
            format!(
                "too few rotations to trust scaled figures: {} took turns every {} ms, and the target ran too briefly; use a longer interval or fewer events",
                text::plural(groups.len(), "group"),
                core.rotation_ms,
            )
        })
    })
}
