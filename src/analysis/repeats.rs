//! The mean and the spread of each figure over repeated runs, in memory that does not grow.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::figures::{Count, Figure, Figures, State};
use super::frame::Frame;
use super::rows::{Key, Row};
use super::snapshot::CommandTimes;
use super::topdown::Breakdown;
use crate::message::Warning;

const MAX_WARNINGS: usize = 32;
const MAX_LISTED_RUNS: usize = 1000;

/// The values of one figure, in the runs that had one.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Spread {
    pub runs: u64,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
    /// The sum of squared distances from the mean, kept as Welford does.
    squares: f64,
    has_estimate: bool,
}

impl Spread {
    fn add(&mut self, Figure { value, estimate }: Figure) {
        if self.runs == 0 {
            (self.min, self.max) = (value, value);
        }
        self.runs += 1;
        let distance = value - self.mean;
        self.mean += distance / self.runs as f64;
        self.squares += distance * (value - self.mean);
        (self.min, self.max) = (self.min.min(value), self.max.max(value));
        self.has_estimate |= estimate;
    }

    fn add_exact(&mut self, value: f64) {
        self.add(Figure { value, estimate: false });
    }

    /// The sample standard deviation: how far one run tends to lie from the mean.
    pub fn deviation(self) -> Option<f64> {
        (self.runs > 1).then(|| (self.squares / (self.runs - 1) as f64).sqrt())
    }

    /// The standard error: how far the mean tends to lie from that of endless runs.
    pub fn error(self) -> Option<f64> {
        Some(self.deviation()? / (self.runs as f64).sqrt())
    }

    /// The standard error as a fraction of the mean. This is perf's `+-`.
    pub fn relative_error(self) -> Option<f64> {
        let error = self.error()?;
        if error == 0.0 {
            return Some(0.0);
        }
        (self.mean != 0.0).then(|| error / self.mean.abs())
    }

    /// The mean of `runs` runs. If some of them had no value, it is an estimate.
    pub fn figure(self, runs: u64) -> Option<Figure> {
        let estimate = self.has_estimate || self.runs < runs;
        (self.runs > 0).then_some(Figure { value: self.mean, estimate })
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct CountSpread {
    pub value: Spread,
    raw: Spread,
    counted: Spread,
    running_ns: Spread,
    /// The target ran in some run.
    was_awake: bool,
}

impl CountSpread {
    fn add(&mut self, count: &Count) {
        if let Some(figure) = count.figure() {
            self.value.add(figure);
            self.was_awake |= count.state != State::Idle;
        }
        if let Some(counted) = count.counted {
            self.counted.add_exact(counted);
        }
        self.raw.add_exact(count.raw as f64);
        self.running_ns.add_exact(count.running_ns as f64);
    }

    fn mean(self, runs: u64) -> Option<Count> {
        let Figure { value, estimate } = self.value.figure(runs)?;
        Some(Count {
            state: match (estimate, self.was_awake) {
                (true, _) => State::Scaled,
                (false, true) => State::Exact,
                (false, false) => State::Idle,
            },
            value: Some(value),
            raw: self.raw.mean.round() as u64,
            counted: self.counted.figure(runs).map(|share| share.value),
            running_ns: self.running_ns.mean.round() as u64,
            jumped: false,
        })
    }
}

/// One core type's topdown shares, in the runs whose breakdown was possible.
#[derive(Debug, Clone, Default)]
pub struct TopdownSpread {
    pub shares: BTreeMap<String, Spread>,
    latest: Option<Breakdown>,
    bottlenecks_differ: bool,
}

impl TopdownSpread {
    fn add(&mut self, breakdown: &Breakdown) {
        for (node, _) in breakdown.shares.iter().chain(&breakdown.evidence) {
            let spread = self.shares.entry(node.name.clone()).or_default();
            add_if_present(spread, breakdown.figure(&node.name));
        }
        if let Some(earlier) = self.latest.replace(breakdown.clone()) {
            self.bottlenecks_differ |= earlier.bottleneck != breakdown.bottleneck;
        }
    }

    fn mean(&self, runs: u64) -> Option<Breakdown> {
        let mut mean = self.latest.clone()?;
        for (node, share) in mean.shares.iter_mut().chain(&mut mean.evidence) {
            let figure = self.shares.get(&node.name)?.figure(runs)?;
            *share = figure.value;
            if figure.estimate && node.level() == 1 {
                mean.estimate = true;
            } else if figure.estimate {
                mean.estimated.push(node.clone());
            }
        }
        if self.bottlenecks_differ {
            mean.bottleneck = None;
        }
        Some(mean)
    }
}

#[derive(Debug, Clone, Default)]
pub struct CoreSpreads {
    pub topdown: TopdownSpread,
    time_share: Spread,
    ipc: Spread,
}

/// It has the shape of `Figures`.
#[derive(Debug, Clone, Default)]
pub struct Spreads {
    pub counts: Vec<CountSpread>,
    pub metrics: Vec<Spread>,
    pub cores: Vec<CoreSpreads>,
}

fn add_if_present(spread: &mut Spread, figure: Option<Figure>) {
    if let Some(figure) = figure {
        spread.add(figure);
    }
}

impl Spreads {
    fn add(&mut self, figures: &Figures) {
        self.counts.resize_with(figures.counts.len(), CountSpread::default);
        self.metrics.resize_with(figures.metrics.len(), Spread::default);
        self.cores.resize_with(figures.cores.len(), CoreSpreads::default);
        for (spread, count) in self.counts.iter_mut().zip(&figures.counts) {
            spread.add(count);
        }
        for (spread, figure) in self.metrics.iter_mut().zip(&figures.metrics) {
            add_if_present(spread, *figure);
        }
        for (spreads, core) in self.cores.iter_mut().zip(&figures.cores) {
            add_if_present(&mut spreads.time_share, core.time_share);
            add_if_present(&mut spreads.ipc, core.ipc);
            if let Some(breakdown) = &core.topdown
                && breakdown.problem.is_none()
            {
                spreads.topdown.add(breakdown);
            }
        }
    }

    /// A count that no run had keeps the latest reason for its absence.
    fn average(&self, figures: &mut Figures, runs: u64) {
        for (count, spread) in figures.counts.iter_mut().zip(&self.counts) {
            *count = spread.mean(runs).unwrap_or(*count);
        }
        for (figure, spread) in figures.metrics.iter_mut().zip(&self.metrics) {
            *figure = spread.figure(runs);
        }
        for (core, spreads) in figures.cores.iter_mut().zip(&self.cores) {
            core.time_share = spreads.time_share.figure(runs);
            core.ipc = spreads.ipc.figure(runs);
            core.topdown = spreads.topdown.mean(runs);
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Repeats {
    pub runs: u64,
    /// The runs whose command did not exit with 0.
    pub failed: u64,
    pub elapsed_ns: Spread,
    /// That of each of the first runs.
    pub listed_elapsed_ns: Vec<u64>,
    pub user_ns: Spread,
    pub system_ns: Spread,
    pub whole: Spreads,
    /// With the spread of the row's share of a CPU.
    rows: BTreeMap<Key, (Spreads, Spread)>,
    warnings: Vec<Warning>,
}

impl Repeats {
    /// `frame` and `rows` cover one whole run.
    pub fn add(&mut self, frame: &Frame, rows: &[Row], times: Option<CommandTimes>, failed: bool) {
        self.runs += 1;
        self.failed += u64::from(failed);
        self.elapsed_ns.add_exact(frame.period.elapsed_ns as f64);
        if self.listed_elapsed_ns.len() < MAX_LISTED_RUNS {
            self.listed_elapsed_ns.push(frame.period.elapsed_ns);
        }
        if let Some(times) = times {
            self.user_ns.add_exact(times.user_ns as f64);
            self.system_ns.add_exact(times.system_ns as f64);
        }
        self.whole.add(&frame.figures);
        for row in rows {
            let (spreads, cpu_share) = self.rows.entry(row.key).or_default();
            spreads.add(&row.figures);
            add_if_present(cpu_share, row.cpu_share);
        }
        for warning in &frame.warnings {
            if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(warning) {
                self.warnings.push(warning.clone());
            }
        }
    }

    pub fn of_row(&self, row: &Row) -> Option<&Spreads> {
        self.rows.get(&row.key).map(|(spreads, _)| spreads)
    }

    /// Turns the frame of one run into that of the mean run.
    pub fn average(&self, frame: &mut Frame) {
        self.whole.average(&mut frame.figures, self.runs);
        frame.period.elapsed_ns = self.elapsed_ns.mean.round() as u64;
        frame.time_ns = frame.period.elapsed_ns;
        frame.warnings.clone_from(&self.warnings);
        if self.failed > 0 {
            frame.warnings.push(Warning::RunsFailed { failed: self.failed, runs: self.runs });
        }
    }

    pub fn average_row(&self, row: &mut Row) {
        if let Some((spreads, cpu_share)) = self.rows.get(&row.key) {
            spreads.average(Rc::make_mut(&mut row.figures), self.runs);
            row.cpu_share = cpu_share.figure(self.runs);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spread(values: &[f64]) -> Spread {
        let mut spread = Spread::default();
        for value in values {
            spread.add_exact(*value);
        }
        spread
    }

    /// The runs and the result are the example of `--table` in perf-stat(1).
    #[test]
    fn the_error_is_the_one_that_perf_prints() {
        let seconds = spread(&[5.189, 5.189, 5.186, 5.663, 6.186]);
        let (error, relative) = (seconds.error().unwrap(), seconds.relative_error().unwrap());
        let shown = format!("{:.3} {error:.3} {:.1}", seconds.mean, relative * 100.0);
        assert_eq!(shown, "5.483 0.198 3.6");
        assert_eq!((seconds.min, seconds.max), (5.186, 6.186));
    }

    #[test]
    fn one_run_has_no_spread_and_a_missing_run_makes_an_estimate() {
        assert_eq!(spread(&[7.0]).relative_error(), None);
        assert_eq!(spread(&[0.0, 0.0]).relative_error(), Some(0.0));
        assert_eq!(spread(&[-1.0, 1.0]).relative_error(), None);
        assert_eq!(spread(&[1.0, 3.0]).figure(3), Some(Figure { value: 2.0, estimate: true }));
    }
}
