//! What the lines of perf's table, CSV and JSON hold, and their order.

use std::borrow::Cow;

use super::Block;
use super::style::Style;
use crate::analysis::figures::{Count, Figure, Figures, State};
use crate::analysis::ids::CounterId;
use crate::analysis::metrics::Metric;
use crate::analysis::repeats::{Spread, Spreads};
use crate::analysis::rows::{Key, Row};
use crate::analysis::setup::{Counter, Setup, Target};
use crate::analysis::topdown::nodes::{Node, NodeUnit};
use crate::events::Modifiers;
use crate::message::Warning;

/// The whole target, or one of its rows.
pub(super) struct Place<'a> {
    pub row: Option<&'a Row>,
    /// For the row's name in JSON.
    pub key: &'static str,
    pub figures: &'a Figures,
    spreads: Option<&'a Spreads>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    /// An index into the places.
    pub place: usize,
    /// None for the lines of the figures that belong to no one event.
    pub counter: Option<CounterId>,
    /// With `--per-socket` and its like: how many CPUs are summed.
    pub cpus: Option<usize>,
}

pub(super) struct Lines<'a> {
    pub block: &'a Block<'a>,
    pub places: Vec<Place<'a>>,
    pub entries: Vec<Entry>,
    names: Vec<Cow<'a, str>>,
}

/// A count as perf gives it.
pub(super) struct Amount<'a> {
    /// Or the words that stand in its place.
    pub value: Result<f64, &'static str>,
    pub decimals: usize,
    pub unit: &'a str,
    pub running_ns: u64,
    /// For how much of the time it was counted, if not for all.
    pub percent_running: Option<f64>,
}

/// A derived figure as perf gives it.
pub(super) struct Derived<'a> {
    pub value: f64,
    pub decimals: usize,
    pub unit: Cow<'a, str>,
    pub is_percentage: bool,
    pub estimate: bool,
    /// Over repeated runs.
    pub relative_error: Option<f64>,
}

impl<'a> Derived<'a> {
    fn plain(value: f64, decimals: usize, unit: impl Into<Cow<'a, str>>) -> Self {
        let unit = unit.into();
        Self { value, decimals, unit, is_percentage: false, estimate: false, relative_error: None }
    }

    pub fn of(metric: &'a Metric, figure: Figure) -> Self {
        let value = figure.value * if metric.percent { 100.0 } else { 1.0 };
        let decimals = match value.abs() {
            0.0 => 2,
            // A user's figure can be of any size, and must not round to nothing.
            small @ ..0.1 if metric.row.is_none() => (2.0 - small.log10().floor()) as usize,
            _ if metric.percent || metric.is("ipc") => 2,
            _ => 3,
        };
        let plain = Self::plain(value, decimals, &metric.perf_label);
        Self { is_percentage: metric.percent, estimate: figure.estimate, ..plain }
    }

    fn rate(per_second: f64) -> Self {
        let units = [(1e9, "G/sec"), (1e6, "M/sec"), (1e3, "K/sec")];
        let (size, unit) =
            units.into_iter().find(|(size, _)| per_second >= *size).unwrap_or((1.0, "/sec"));
        Self::plain(per_second / size, 3, unit)
    }
}

impl<'a> Lines<'a> {
    pub fn new(block: &'a Block<'a>) -> Self {
        let (setup, style) = (&*block.frame.setup, &*block.style);
        let names = setup.requested().iter().map(|counter| name(counter, setup, style)).collect();
        let mut lines = Self { block, places: Vec::new(), entries: Vec::new(), names };
        let cpus = block.cpus.first().map_or(&[][..], |(_, rows)| rows);
        if let Some(aggregation) = style.aggregation() {
            lines.add_places(aggregation.sharing.key(), &block.sets);
            lines.list_by_set(cpus);
            return lines;
        }
        let kinds = [
            ("cpu", cpus),
            ("thread", &block.processes),
            ("cgroup", &block.cgroups),
            ("thread", &block.threads),
        ];
        match kinds.into_iter().find(|(_, rows)| !rows.is_empty()) {
            Some((key, rows)) => lines.add_places(key, rows),
            None => {
                let spreads = block.repeats.map(|repeats| &repeats.whole);
                let figures = &block.frame.figures;
                lines.places.push(Place { row: None, key: "", figures, spreads });
            }
        }
        let rows = lines.places.len();
        lines.add_places("core", &block.sets);
        lines.list_by_event(rows);
        lines
    }

    pub fn setup(&self) -> &'a Setup {
        &self.block.frame.setup
    }

    pub fn style(&self) -> &'a Style {
        &self.block.style
    }

    pub fn name(&self, id: CounterId) -> &str {
        &self.names[id.0]
    }

    /// Whether lines have a field for the spread of repeated runs.
    pub fn has_spreads(&self) -> bool {
        self.block.repeats.is_some_and(|repeats| repeats.runs > 1)
    }

    fn add_places(&mut self, key: &'static str, rows: &'a [Row]) {
        for row in rows {
            if !(self.style().as_perf && row.key == Key::Other) {
                let spreads = self.block.repeats.and_then(|repeats| repeats.of_row(row));
                self.places.push(Place { row: Some(row), key, figures: &row.figures, spreads });
            }
        }
    }

    /// The places from `rows` on are cores, for the events with `percore`.
    fn list_by_event(&mut self, rows: usize) {
        for (id, counter) in CounterId::enumerate(self.setup().requested()) {
            let by_core = counter.per_core && self.places.len() > rows;
            for place in if by_core { rows..self.places.len() } else { 0..rows } {
                if self.has_line(&self.places[place], id) {
                    self.entries.push(Entry { place, counter: Some(id), cpus: None });
                }
            }
        }
        self.entries.extend((0..rows).map(|place| Entry { place, counter: None, cpus: None }));
    }

    fn list_by_set(&mut self, cpus: &[Row]) {
        let sets = self.style().cpu_sets.as_ref().map_or(&[][..], |sets| &sets.sets);
        for (place, row) in self.block.sets.iter().enumerate() {
            let Key::CpuSet(set) = row.key else { continue };
            let is_member =
                |cpu: &&Row| matches!(cpu.key, Key::Cpu(id) if sets[set].cpus.contains(&id));
            let members: Vec<&Row> = cpus.iter().filter(is_member).collect();
            for (id, counter) in CounterId::enumerate(self.setup().requested()) {
                let counts_it = |cpu: &&&Row| !is_elsewhere(counter, &cpu.figures.counts[id]);
                if self.has_line(&self.places[place], id) {
                    let cpus = Some(members.iter().filter(counts_it).count());
                    self.entries.push(Entry { place, counter: Some(id), cpus });
                }
            }
            self.entries.push(Entry { place, counter: None, cpus: Some(members.len()) });
        }
    }

    /// perf has no line for a CPU outside a PMU's mask, nor for the system's idle threads.
    fn has_line(&self, place: &Place<'_>, id: CounterId) -> bool {
        let (Some(row), true) = (place.row, self.style().as_perf) else { return true };
        let count = &place.figures.counts[id];
        let among_all_threads =
            matches!(row.key, Key::Thread { .. }) && self.setup().target == Target::System;
        let is_idle = among_all_threads && count.value.is_none_or(|value| value == 0.0);
        !is_idle && !is_elsewhere(&self.setup().counters[id], count)
    }

    pub fn amount(&self, place: &Place<'_>, id: CounterId) -> Amount<'a> {
        let (counter, count) = (&self.setup().counters[id], place.figures.counts[id]);
        let in_milliseconds = counter.unit.is_clock() && counter.timer().is_none();
        let value = match (count.state, count.value) {
            (State::Starved, _) => Err("<not counted>"),
            (State::Idle, _) if self.style().as_perf => Err("<not counted>"),
            (_, None) => Err("<not supported>"),
            (_, Some(value)) => Ok(if in_milliseconds { value / 1e6 } else { value }),
        };
        Amount {
            value,
            decimals: if in_milliseconds || counter.unit.scale.fract() != 0.0 { 2 } else { 0 },
            unit: if in_milliseconds { "msec" } else { &counter.unit.label },
            running_ns: count.running_ns,
            percent_running: match count.state {
                State::Scaled => Some(percent_of_estimate(count.counted)),
                // Counting was never switched on, so there was no time to miss.
                State::Starved if counter.unavailable.is_some() => None,
                State::Starved => Some(0.0),
                _ => None,
            },
        }
    }

    pub fn relative_error(&self, place: &Place<'_>, id: CounterId) -> Option<f64> {
        place.spreads?.counts.get(id.0)?.value.relative_error()
    }

    /// The figure at the end of an event's line.
    pub fn beside(&self, place: &Place<'_>, id: CounterId) -> Option<Derived<'a>> {
        let (setup, as_perf) = (self.setup(), self.style().as_perf);
        let (counter, count) = (&setup.counters[id], place.figures.counts[id]);
        let elapsed_ns = self.block.frame.period.elapsed_ns as f64;
        let mut metrics = setup.metrics.iter().zip(&place.figures.metrics);
        let beside = metrics.find(|(metric, _)| metric.row == Some(id) && self.is_shown(metric));
        if as_perf && count.state == State::Idle {
            return None;
        }
        // perf divides by the clock even where that runs on idle CPUs.
        if as_perf && is_cpu_clock(counter) && elapsed_ns > 0.0 {
            return Some(Derived::plain(count.value? / elapsed_ns, 3, "CPUs utilized"));
        }
        if let Some((metric, figure)) = beside {
            return figure.map(|figure| Derived::of(metric, figure));
        }
        if counter.unit.is_clock() || counter.unit.gauge || (as_perf && has_only_ratio(counter)) {
            return None;
        }
        let time_ns = if as_perf { self.clock_ns(place)? } else { elapsed_ns };
        (time_ns > 0.0).then_some(Derived::rate(count.value? / (time_ns / 1e9)))
    }

    /// Under its name, only the figures that perf has.
    pub fn is_shown(&self, metric: &Metric) -> bool {
        let lacks_clock = || !self.setup().requested().iter().any(is_cpu_clock);
        let perf_lacks_it = metric.label == "MPKI" || (metric.is("ghz") && lacks_clock());
        !(self.style().as_perf && perf_lacks_it && !metric.is_own())
    }

    /// perf's rates are per second of `task-clock` or `cpu-clock`.
    fn clock_ns(&self, place: &Place<'_>) -> Option<f64> {
        place.figures.counts
            [self.setup().requested().iter().position(is_cpu_clock).map(CounterId)?]
        .value
    }

    /// The user's own metrics, then the topdown shares. An impossible breakdown gets a warning
    /// instead.
    pub fn further(&self, place: &Place<'_>) -> Vec<Derived<'a>> {
        let (setup, mut further) = (self.setup(), Vec::new());
        let error = |spread: Option<&Spread>| spread?.relative_error();
        for (at, (metric, figure)) in setup.metrics.iter().zip(&place.figures.metrics).enumerate() {
            if let (true, Some(figure)) = (metric.is_own(), figure) {
                let relative_error = error(place.spreads.and_then(|all| all.metrics.get(at)));
                further.push(Derived { relative_error, ..Derived::of(metric, *figure) });
            }
        }
        for (core, figures) in place.figures.cores.iter().enumerate() {
            let Some(breakdown) = figures.topdown.as_ref().filter(|it| it.problem.is_none()) else {
                continue;
            };
            let spreads = place.spreads.and_then(|all| all.cores.get(core));
            for (node, _) in breakdown.shares.iter().chain(&breakdown.evidence) {
                let Some(figure) = breakdown.figure(&node.name) else { continue };
                let spread = spreads.and_then(|it| it.topdown.shares.get(&node.name));
                further.push(Derived {
                    relative_error: error(spread),
                    ..self.node(core, node, figure)
                });
            }
        }
        further
    }

    /// A topdown share, or a rate that stands under one.
    pub fn node(&self, core: usize, node: &Node, figure: Figure) -> Derived<'a> {
        let (setup, gap) = (self.setup(), if self.style().as_perf { "  " } else { " " });
        let name = &node.name;
        let (factor, mut unit) = match node.unit {
            _ if !node.is_evidence() => (100.0, format!("%{gap}tma_{name}")),
            NodeUnit::MissRate => (100.0, format!("%{gap}{name}")),
            unit => (1.0, format!("{} {name}", unit.key())),
        };
        if setup.is_hybrid() {
            unit += &format!(" ({})", setup.cores[core].pmu);
        }
        Derived { estimate: figure.estimate, ..Derived::plain(figure.value * factor, 1, unit) }
    }

    /// For how much of the time the inputs of a derived figure were counted, if it is an estimate.
    pub fn percent_running(&self, derived: &Derived<'_>) -> Option<f64> {
        let frame = self.block.frame;
        let shares =
            frame.setup.core_groups().filter_map(|(id, _)| frame.scaled.group(id).counted());
        derived.estimate.then(|| percent_of_estimate(shares.reduce(f64::min).or(Some(1.0))))
    }
}

impl Place<'_> {
    /// `CPU3`, `S0-D0-C1` or `name-tid`. Outside text.
    pub fn label(&self) -> Option<Cow<'_, str>> {
        let row = self.row?;
        let pid = row.process.as_ref().and_then(|facts| facts.pid);
        Some(match (row.key, pid) {
            (Key::Thread { tid, .. }, _) => format!("{}-{tid}", row.name).into(),
            (Key::Process { .. } | Key::Exited(_), Some(pid)) => {
                format!("{}-{pid}", row.name).into()
            }
            _ => row.title(),
        })
    }
}

/// This field is all that marks an estimate, so it never rounds to 100.
fn percent_of_estimate(counted: Option<f64>) -> f64 {
    (counted.unwrap_or(0.0) * 100.0).clamp(0.01, 99.99)
}

/// The event counts, but not on this thread or CPU.
fn is_elsewhere(counter: &Counter, count: &Count) -> bool {
    counter.unavailable.is_none() && count.state == State::Unsupported
}

fn is_cpu_clock(counter: &Counter) -> bool {
    matches!(counter.generic.as_deref(), Some("task-clock" | "cpu-clock"))
}

/// Where the other half of such an event's ratio is not counted, perf gives no rate instead.
fn has_only_ratio(counter: &Counter) -> bool {
    let name = counter.generic.as_deref().unwrap_or(&counter.name);
    matches!(name, "cycles" | "instructions" | "branch-misses" | "cache-misses")
        || name.starts_with("stalled-cycles-")
        || name.contains("-load-misses")
}

/// perf adds `u` to the name of an event that it had to keep to user mode.
fn name<'a>(counter: &'a Counter, setup: &Setup, style: &Style) -> Cow<'a, str> {
    let fell_back = setup.notes.iter().any(|note| matches!(note, Warning::UserModeOnly(_)));
    let name = &counter.name;
    if !(style.as_perf && fell_back) {
        return name.into();
    }
    let letters = name.rfind([':', '/']).and_then(|at| Modifiers::parse(&name[at + 1..]).ok());
    match letters {
        Some(modifiers) if modifiers.names_a_mode() => name.into(),
        Some(_) => format!("{name}u").into(),
        None => format!("{name}:u").into(),
    }
}
