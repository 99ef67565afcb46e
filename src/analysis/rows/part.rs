//! The counts of some tasks or CPUs, on their way to becoming a row.

use std::sync::Arc;

use super::{Key, Row};
use crate::analysis::expression::Input;
use crate::analysis::figures::{CoreFigures, Count, Figure, Figures, Period, State};
use crate::analysis::frame::Frame;
use crate::analysis::ids::CounterId;
use crate::analysis::scaling::ScaledCounts;
use crate::analysis::setup::{Group, Setup};
use crate::analysis::sums::Sums;
use crate::events::Domain;

/// A smaller remainder is mostly the time between two reads, and a ratio of it means nothing.
const MEANINGFUL_REMAINDER: f64 = 0.01;

const NOT_COUNTED_HERE: Count = Count {
    state: State::Unsupported,
    value: None,
    raw: 0,
    counted: None,
    running_ns: 0,
    jumped: false,
};

/// It covers an interval or a whole run.
pub struct Part<'a> {
    pub setup: &'a Setup,
    pub scaled: &'a ScaledCounts,
    pub figures: Figures,
    period: Period,
}

impl<'a> Part<'a> {
    pub fn new(setup: &'a Setup, scaled: &'a ScaledCounts, period: Period) -> Self {
        Self { setup, scaled, figures: Figures::derive(setup, scaled, period), period }
    }

    pub fn of_frame(frame: &'a Frame) -> Self {
        let Frame { setup, scaled, figures, period, .. } = frame;
        Self { setup, scaled, figures: figures.clone(), period: *period }
    }

    pub fn of_sums(setup: &'a Setup, sums: &'a Sums, elapsed_ns: u64) -> Self {
        let (figures, period) = (sums.figures(setup, elapsed_ns), sums.period(elapsed_ns));
        Self { setup, scaled: sums.scaled(), figures, period }
    }

    /// Takes the value from each counter that has no group here, since it would pass for idle.
    pub fn keep_groups(&mut self, is_here: impl Fn(&Group) -> bool) {
        let groups = self.scaled.groups().chain(self.setup.groups.iter().map(Arc::as_ref));
        let mut counted_here = vec![false; self.setup.counters.len()];
        for group in groups.filter(|group| is_here(group)) {
            for member in &group.members {
                if let Some(counted) = counted_here.get_mut(member.0) {
                    *counted = true;
                }
            }
        }
        for (count, counted) in self.figures.counts.iter_mut().zip(&counted_here) {
            if count.value.is_some() && !counted {
                *count = NOT_COUNTED_HERE;
            }
        }
        for (metric, figure) in self.setup.metrics.iter().zip(&mut self.figures.metrics) {
            if !metric.formula.counters().iter().all(|counter| counted_here[counter.0]) {
                *figure = None;
            }
        }
    }

    /// A breakdown that needs every thread of a core is wrong for a CPU, a task or a cgroup.
    pub fn drop_whole_core_topdown(&mut self) {
        for (core, figures) in self.setup.cores.iter().zip(&mut self.figures.cores) {
            if core.topdown.as_ref().is_some_and(|method| method.whole_cores) {
                figures.topdown = None;
            }
        }
    }

    pub fn mark_as_estimates(&mut self) {
        let Figures { counts, metrics, cores } = &mut self.figures;
        for count in counts.iter_mut().filter(|count| count.value.is_some()) {
            count.state = State::Scaled;
        }
        for figure in metrics.iter_mut().flatten() {
            figure.estimate = true;
        }
        for core in cores {
            for figure in core.ipc.iter_mut().chain(&mut core.time_share) {
                figure.estimate = true;
            }
            if let Some(breakdown) = &mut core.topdown {
                breakdown.estimate = true;
            }
        }
    }

    pub fn narrow_topdown_to_row(&mut self) {
        for (core, figures) in self.setup.cores.iter().zip(&mut self.figures.cores) {
            if let (Some(method), Some(breakdown)) = (&core.topdown, &mut figures.topdown) {
                method.narrow_to_row(breakdown);
            }
        }
    }

    pub fn into_row(mut self, key: Key, name: &str) -> Row {
        self.narrow_topdown_to_row();
        Row::new(key, name, self.cpu_share(key), self.figures)
    }

    fn cpu_share(&self, key: Key) -> Option<Figure> {
        let Period { elapsed_ns, busy_ns } = self.period;
        // A whole CPU's clock runs while it is idle, and a thread's does not.
        let counts_idle_time =
            self.setup.target.is_whole_cpus() && !matches!(key, Key::Thread { .. });
        let clock = self.setup.generic("task-clock").and_then(|id| self.figures.counts.get(id.0));
        let ran_ns = match (busy_ns, clock.and_then(Count::figure)) {
            (Some(busy_ns), _) => Figure { value: busy_ns as f64, estimate: true },
            _ if counts_idle_time => return None,
            (None, Some(clock)) => clock,
            (None, None) => {
                // A cgroup's enabled time can run on after its last task has left the CPU.
                let estimate = self.setup.target.is_per_cpu();
                Figure { value: ran_ns(self.scaled)? as f64, estimate }
            }
        };
        (elapsed_ns > 0).then(|| Figure { value: ran_ns.value / elapsed_ns as f64, ..ran_ns })
    }

    /// The row "other": what is left of this total once `rows` are taken away.
    pub fn remainder(mut self, rows: &[Row]) -> Row {
        let is_idle = |row: &&Row| row.process.as_ref().is_some_and(|facts| facts.is_idle);
        let shares = rows.iter().filter(|row| !is_idle(row)).map(|row| row.cpu_share);
        let cpu_share = self.cpu_share(Key::Other).map(|whole| subtract(whole, shares));
        let mut meaningful = vec![None; self.figures.counts.len()];
        for (counter, count) in CounterId::enumerate(&mut self.figures.counts) {
            let Some(whole) = count.figure() else { continue };
            let parts = rows.iter().map(|row| row.figures.counts[counter]);
            let rest = subtract(whole, parts.clone().map(|part| part.figure()));
            count.value = Some(rest.value);
            if rest.estimate {
                count.state = State::Scaled;
            } else if rest.value >= whole.value * MEANINGFUL_REMAINDER {
                meaningful[counter.0] = Some(rest.value);
            }
            for part in parts {
                count.raw = count.raw.saturating_sub(part.raw);
                count.running_ns = count.running_ns.saturating_sub(part.running_ns);
            }
        }
        for (metric, figure) in self.setup.metrics.iter().zip(&mut self.figures.metrics) {
            let value = metric.formula.evaluate(&mut |input| match input {
                Input::Count(counter) => *meaningful.get(counter.0)?,
                Input::Elapsed => Some(self.period.elapsed_ns as f64),
                _ => None,
            });
            *figure = value.map(|value| Figure { value, estimate: true });
        }
        self.figures.cores.fill(CoreFigures::default());
        Row::new(Key::Other, "other", cpu_share, self.figures)
    }
}

fn subtract(whole: Figure, parts: impl Iterator<Item = Option<Figure>>) -> Figure {
    let mut rest = whole;
    for part in parts {
        rest.value -= part.map_or(0.0, |part| part.value);
        rest.estimate |= part.is_none_or(|part| part.estimate);
    }
    // The rows and the total are read and scaled apart, so the rows can be ahead.
    Figure { value: rest.value.max(0.0), estimate: rest.estimate || rest.value < 0.0 }
}

/// The time on a CPU, for a task or a cgroup: the clocks of their counters advance only then.
pub fn ran_ns(scaled: &ScaledCounts) -> Option<u64> {
    let leader = |domain: Domain| {
        scaled.groups().find(|group| group.domain == domain)?.members.first().copied()
    };
    let counter = leader(Domain::Software).or_else(|| leader(Domain::Core))?;
    Some(scaled.counter(counter, &[], None).enabled_ns)
}
