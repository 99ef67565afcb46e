//! Counts, metrics and topdown for one stretch of time and one part of the target.

use std::sync::Arc;

use super::expression::{Expression, Input};
use super::ids::CounterId;
use super::scaling::{ScaledCount, ScaledCounts};
use super::setup::{Counter, Setup};
use super::topdown::Breakdown;
use super::topdown::nodes::Node;
use crate::events::Domain;
use crate::message::Unavailable;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Exact,
    /// An estimate: counted for part of the time.
    Scaled,
    /// The target never ran, so the value is truly 0.
    Idle,
    /// The target ran, but the event never got a counter, or its count was lost.
    Starved,
    Unsupported,
    Denied,
}

impl State {
    /// Its name in JSON.
    pub fn key(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Scaled => "scaled",
            Self::Idle => "idle",
            Self::Starved => "starved",
            Self::Unsupported => "unsupported",
            Self::Denied => "denied",
        }
    }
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
    /// A reading was dropped, as the driver had corrupted it.
    pub jumped: bool,
}

impl Count {
    pub fn new(counter: &Counter, scaled: ScaledCount) -> Self {
        let value = match counter.unavailable {
            Some(_) => None,
            None => scaled.value().map(|value| value * counter.unit.scale),
        };
        let state = match (&counter.unavailable, value) {
            (Some(Unavailable::NeverEnabled), _) => State::Starved,
            (Some(why), _) if why.is_denial() => State::Denied,
            (Some(_), _) => State::Unsupported,
            (None, None) => State::Starved,
            (None, Some(_)) if !scaled.is_exact() => State::Scaled,
            (None, Some(_)) if scaled.enabled_ns == 0 && scaled.raw == 0 => State::Idle,
            (None, Some(_)) => State::Exact,
        };
        Self {
            state,
            value,
            raw: scaled.raw,
            counted: scaled.counted(),
            running_ns: scaled.running_ns,
            jumped: scaled.has_jumped(),
        }
    }

    /// Why there is no value.
    pub fn reason<'a>(&self, counter: &'a Counter) -> Option<&'a Unavailable> {
        match (&counter.unavailable, self.state) {
            (Some(unavailable), _) => Some(unavailable),
            (None, State::Starved) if self.jumped => Some(&Unavailable::Jumped),
            (None, State::Starved) if self.counted.is_none() => Some(&Unavailable::NotRead),
            (None, State::Starved) => Some(&Unavailable::Starved),
            (None, State::Unsupported) => Some(&Unavailable::NotCountedHere),
            (None, State::Denied) => counter.no_total.as_ref(),
            (None, _) => None,
        }
    }

    pub fn figure(&self) -> Option<Figure> {
        Some(Figure { value: self.value?, estimate: self.state == State::Scaled })
    }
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

/// The stretch of time that some counts cover.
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

#[derive(Debug, Clone, Default, PartialEq)]
pub struct CoreFigures {
    /// This core type's share of the target's time.
    pub time_share: Option<Figure>,
    pub ipc: Option<Figure>,
    /// Absent without a method, and while the target sleeps or an input is starved.
    pub topdown: Option<Breakdown>,
}

impl Figures {
    pub fn derive(setup: &Setup, scaled: &ScaledCounts, period: Period) -> Self {
        let everywhere = Evaluator { setup, scaled, period, pmu: None };
        let count = |(id, counter)| Count::new(counter, scaled.counter(id, &[], None));
        let times: Vec<ScaledCount> =
            setup.cores.iter().map(|core| time_on(scaled, &core.pmu)).collect();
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
            counts: CounterId::enumerate(setup.requested()).map(count).collect(),
            metrics: setup
                .metrics
                .iter()
                .map(|metric| everywhere.evaluate(&metric.formula, &[]))
                .collect(),
            cores: cores.collect(),
        }
    }

    /// For the whole target. Where only rows are counted, it would otherwise pass for idle.
    pub fn withhold_uncounted_totals(&mut self, setup: &Setup) {
        if setup.no_totals().is_none() {
            return;
        }
        for count in self.counts.iter_mut().filter(|count| count.value.is_some()) {
            (count.state, count.value) = (State::Denied, None);
        }
        self.metrics.fill(None);
        self.cores.fill(CoreFigures::default());
    }

    /// Of the core types with topdown, the one where the target spent most time.
    pub fn main_core(&self, setup: &Setup) -> Option<usize> {
        /// Near a tie the first type wins, so that a headline does not flicker.
        const LEAD: f64 = 0.05;
        let time = |core: usize| self.cores[core].time_share.map_or(0.0, |share| share.value);
        let able = (0..self.cores.len()).filter(|core| setup.cores[*core].topdown.is_some());
        able.reduce(|best, next| if time(next) > time(best) + LEAD { next } else { best })
    }

    /// That of the main core type.
    pub fn bottleneck(&self, setup: &Setup) -> Option<&Arc<Node>> {
        self.cores[self.main_core(setup)?].topdown.as_ref()?.bottleneck.as_ref()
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
fn time_on(scaled: &ScaledCounts, pmu: &str) -> ScaledCount {
    let leaders =
        scaled.groups().filter(|group| group.pmu == pmu).filter_map(|group| group.members.first());
    leaders
        .map(|leader| scaled.counter(*leader, &[], Some(pmu)))
        .max_by_key(|count| count.running_ns)
        .unwrap_or_default()
}

/// Evaluates formulas on one core type, or on all.
#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    pub(super) setup: &'a Setup,
    pub(super) scaled: &'a ScaledCounts,
    pub(super) period: Period,
    pub(super) pmu: Option<&'a str>,
}

impl Evaluator<'_> {
    pub fn evaluate(&self, formula: &Expression, ratios: &[Option<Figure>]) -> Option<Figure> {
        let on_core = |counter: &CounterId| {
            self.scaled
                .groups()
                .any(|group| group.domain == Domain::Core && group.members.contains(counter))
        };
        let beside: Vec<CounterId> = formula.counters().into_iter().filter(on_core).collect();
        let scaled_count = |counter: CounterId| self.scaled.counter(counter, &beside, self.pmu);
        let mut estimate = false;
        let value = formula.evaluate(&mut |input| {
            let figure = match input {
                Input::Count(counter) => {
                    Count::new(self.setup.counters.get(counter.0)?, scaled_count(counter))
                        .figure()?
                }
                Input::Time(counter) => {
                    Figure { value: scaled_count(counter).enabled_ns as f64, estimate: false }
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
