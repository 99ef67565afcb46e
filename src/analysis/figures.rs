//! Counts, metrics and topdown for one stretch of time and one part of the target.

use serde::Serialize;

use super::expression::{Expression, Input};
use super::setup::{Counter, Setup};
use super::tally::{Tallies, Tally};
use super::topdown::Breakdown;
use crate::events::Domain;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Exact,
    /// An estimate: counted for part of the time.
    Scaled,
    /// The target never ran, so the value is truly 0.
    Idle,
    /// The target ran, but the event never got a counter.
    Starved,
    Unsupported,
    Denied,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Count {
    pub state: State,
    /// In the counter's unit. Absent when starved, unsupported or denied.
    pub value: Option<f64>,
    pub raw: u64,
    /// The share of the target's running time in which it counted.
    pub counted: Option<f64>,
    pub running_ns: u64,
}

impl Count {
    pub fn new(counter: &Counter, tally: Tally) -> Self {
        let value = tally
            .value()
            .filter(|_| counter.absence.is_none())
            .map(|value| value * counter.unit.scale);
        let state = match (&counter.absence, value) {
            (Some(absence), _) if absence.denied => State::Denied,
            (Some(_), _) => State::Unsupported,
            (None, None) => State::Starved,
            (None, Some(_)) if !tally.is_exact() => State::Scaled,
            (None, Some(_)) if tally.enabled_ns == 0 && tally.raw == 0 => State::Idle,
            (None, Some(_)) => State::Exact,
        };
        Self {
            state,
            value,
            raw: tally.raw,
            counted: tally.counted(),
            running_ns: tally.running_ns,
        }
    }

    /// Why there is no value: a short cause, then after `: ` the detail or the remedy.
    pub fn reason<'a>(&self, counter: &'a Counter) -> Option<&'a str> {
        match (&counter.absence, self.state) {
            (Some(absence), _) => Some(&absence.reason),
            (None, State::Starved) if self.counted.is_none() => {
                Some("not read: its descriptors did not answer in this interval")
            }
            (None, State::Starved) => Some("starved: it never got a counter while the target ran"),
            (None, _) => None,
        }
    }

    pub fn figure(&self) -> Option<Figure> {
        Some(Figure { value: self.value?, estimate: self.state == State::Scaled })
    }
}

/// The short cause at the start of a reason.
pub fn cause(reason: &str) -> &str {
    reason.split_once(": ").map_or(reason, |(cause, _)| cause)
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Figure {
    pub value: f64,
    pub estimate: bool,
}

impl Figure {
    /// `~` for an estimate, and nothing for an exact figure.
    pub fn mark(self) -> &'static str {
        if self.estimate { "~" } else { "" }
    }
}

/// The stretch of time that some tallies cover.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Period {
    pub elapsed_ns: u64,
    pub busy_ns: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Figures {
    /// One per requested counter.
    pub counts: Vec<Count>,
    /// One per metric of the setup.
    pub metrics: Vec<Option<Figure>>,
    /// One per core type of the setup.
    pub cores: Vec<CoreFigures>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CoreFigures {
    /// This core type's share of the target's time.
    pub time_share: Option<Figure>,
    pub ipc: Option<Figure>,
    /// Absent without a method, and while the target sleeps or an input is starved.
    pub topdown: Option<Breakdown>,
}

impl Figures {
    pub fn derive(setup: &Setup, tallies: &Tallies, period: Period) -> Self {
        let everywhere = Evaluator { setup, tallies, period, pmu: None };
        let count =
            |(index, counter)| Count::new(counter, tallies.counter(setup, index, &[], None));
        let times: Vec<Tally> =
            setup.cores.iter().map(|core| time_on(setup, tallies, &core.pmu)).collect();
        let total_ns: f64 = times.iter().map(|time| time.enabled_ns as f64).sum();
        let estimate = setup.is_hybrid() && !times.iter().all(|time| time.is_exact());
        let cores = setup.cores.iter().zip(&times).map(|(core, time)| {
            let here = Evaluator { pmu: Some(&core.pmu), ..everywhere };
            let mut ipcs = setup.metrics.iter().filter(|metric| metric.is("ipc"));
            CoreFigures {
                time_share: (total_ns > 0.0)
                    .then(|| Figure { value: time.enabled_ns as f64 / total_ns, estimate }),
                ipc: ipcs.find_map(|metric| here.evaluate(&metric.formula, &[])),
                topdown: core.topdown.as_ref().and_then(|method| method.break_down(&here)),
            }
        });
        Self {
            counts: setup.requested().iter().enumerate().map(count).collect(),
            metrics: setup
                .metrics
                .iter()
                .map(|metric| everywhere.evaluate(&metric.formula, &[]))
                .collect(),
            cores: cores.collect(),
        }
    }

    /// The first metric of this name that has a value: `ipc` also finds `ipc:u`.
    pub fn metric(&self, setup: &Setup, name: &str) -> Option<Figure> {
        setup
            .metrics
            .iter()
            .zip(&self.metrics)
            .filter(|(metric, _)| metric.is(name))
            .find_map(|(_, figure)| *figure)
    }
}

/// The best-counted event of a core type knows best how long the target was there.
fn time_on(setup: &Setup, tallies: &Tallies, pmu: &str) -> Tally {
    let leaders = setup
        .groups
        .iter()
        .filter(|group| group.pmu == pmu)
        .filter_map(|group| group.members.first());
    leaders
        .map(|leader| tallies.counter(setup, *leader, &[], Some(pmu)))
        .max_by_key(|tally| tally.running_ns)
        .unwrap_or_default()
}

/// Evaluates formulas on one core type, or on all.
#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    setup: &'a Setup,
    tallies: &'a Tallies,
    period: Period,
    pmu: Option<&'a str>,
}

impl Evaluator<'_> {
    pub fn evaluate(&self, formula: &Expression, ratios: &[Option<Figure>]) -> Option<Figure> {
        let on_core = |counter: &usize| {
            self.setup
                .groups
                .iter()
                .any(|group| group.domain == Domain::Core && group.members.contains(counter))
        };
        let beside: Vec<usize> = formula.counters().into_iter().filter(on_core).collect();
        let tally = |counter: usize| self.tallies.counter(self.setup, counter, &beside, self.pmu);
        let mut estimate = false;
        let value = formula.evaluate(&mut |input| {
            let figure = match input {
                Input::Count(counter) => {
                    Count::new(self.setup.counters.get(counter)?, tally(counter)).figure()?
                }
                Input::Time(counter) => {
                    Figure { value: tally(counter).enabled_ns as f64, estimate: false }
                }
                Input::Ratio(index) => (*ratios.get(index)?)?,
                Input::Elapsed => Figure { value: self.period.elapsed_ns as f64, estimate: false },
                Input::Busy => Figure { value: self.period.busy_ns? as f64, estimate: true },
            };
            estimate |= figure.estimate;
            Some(figure.value)
        })?;
        Some(Figure { value, estimate })
    }
}
