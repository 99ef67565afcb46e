//! The names, units and labels of the metrics. Dashboards rely on them, so none ever changes.

use std::collections::BTreeSet;

use super::ledger::Ledger;
use super::tally::{Tally, seconds};
use crate::analysis::frame::Frame;
use crate::analysis::setup::{Setup, Target};
use crate::analysis::time_split::TimeUse;
use crate::events::Unit;
use crate::message::{Message, Unavailable};
use crate::report::exposition::{Family, Label, Page};

// For the target, and under a prefix for each kind of row.
const EVENTS: Family = Family::counter("events", "Occurrences of an event, scaled if multiplexed.");
const EVENT_SECONDS: Family = Family::counter("event_seconds", "An event that counts time.");
const EVENT_JOULES: Family = Family::counter("event_joules", "An event that counts energy.");
const EVENT_BYTES: Family = Family::counter("event_bytes", "An event that counts data.");
const LEVEL: Family = Family::gauge("event_level", "An event that is a level.");
const LEVEL_BYTES: Family = Family::gauge("event_level_bytes", "An event that is a level of data.");
const CPU_SECONDS: Family = Family::counter("cpu_seconds", "Time on a CPU, without idle time.");
const TIME_SPLIT: Family =
    Family::counter("time_split_seconds", "Where the time went, as the scheduler estimates it.");
const PART: Family = Family::counter("topdown_part", "A node's share of each interval's slots.");
const WHOLE: Family =
    Family::counter("topdown_whole", "All the slots of the intervals that measured a node.");
const ESTIMATED: Family =
    Family::counter("estimated_seconds", "Length of the intervals with an inexact count or share.");

// For the target alone.
const INFO: Family = Family::gauge("info", "What is counted, and by which release.");
const ELAPSED: Family = Family::counter("elapsed_seconds", "Wall time that the counters cover.");
const SAMPLED_AT: Family =
    Family::gauge("last_sample_timestamp_seconds", "When the counters were last read.");
const COUNTED: Family =
    Family::counter("event_counted_seconds", "Time in which an event had a counter.");
const ENABLED: Family =
    Family::counter("event_enabled_seconds", "Time in which an event should have counted.");
const METRIC: Family = Family::gauge("metric", "A derived figure, over the last interval alone.");
const EVENT_ABSENT: Family = Family::gauge("event_absent", "Why an event has no series.");
const TOPDOWN_ABSENT: Family = Family::gauge("topdown_absent", "Why topdown is not measured.");
const WARNINGS: Family = Family::counter("warnings", "Intervals that had a warning of this code.");
const ROWS: Family = Family::gauge("rows", "Rows with series of their own.");
const ROWS_LEFT_OUT: Family =
    Family::gauge("rows_left_out", "Rows that went to other in the last interval, for the limit.");

const SAMPLES: Family = Family::counter("exporter_samples", "Intervals that have been summed.");
const OWN_CPU: Family = Family::counter("exporter_cpu_seconds", "The exporter's own CPU time.");
const READS: Family = Family::counter("exporter_reads", "Its reads of counters.");
const READ_SECONDS: Family = Family::counter("exporter_read_seconds", "The time that they took.");
const MEMORY: Family = Family::gauge("exporter_resident_memory_bytes", "Its resident memory.");
const SLOWDOWN: Family = Family::gauge(
    "exporter_slowdown_ratio",
    "Estimated share of the busiest CPU that the kernel spends on telling rows apart.",
);

/// Empty before the first interval.
pub fn page(ledger: &Ledger) -> String {
    let Some(frame) = &ledger.latest else { return String::new() };
    let setup = &*frame.setup;
    let mut writer = Writer { page: Page::default(), setup, events: events(setup) };
    writer.run(ledger, frame);
    writer.tally("", None, &ledger.whole);
    writer.times_and_reasons(ledger, frame);
    writer.topdown_reasons(frame);
    writer.rows(ledger);
    writer.own_cost(ledger);
    writer.page.into_text()
}

struct Event<'a> {
    /// Among the requested counters.
    position: usize,
    name: &'a str,
    family: Family,
    /// To the base unit.
    factor: f64,
    /// A unit that has no family of its own.
    unit: Option<&'a str>,
}

/// Prometheus refuses a series that stands twice, so an event that was given twice stands once.
fn events(setup: &Setup) -> Vec<Event<'_>> {
    let (mut events, mut names) = (Vec::new(), BTreeSet::new());
    for (position, counter) in setup.requested().iter().enumerate() {
        if !names.insert(&counter.name) {
            continue;
        }
        let Unit { label, gauge, .. } = &counter.unit;
        let known = base_unit(label, *gauge);
        let (family, factor) = known.unwrap_or((if *gauge { LEVEL } else { EVENTS }, 1.0));
        let unit = (known.is_none() && !label.is_empty()).then_some(label.as_str());
        events.push(Event { position, name: &counter.name, family, factor, unit });
    }
    events
}

/// The units of the kernel's drivers and of the vendors' event files.
fn base_unit(label: &str, is_level: bool) -> Option<(Family, f64)> {
    let bytes = if is_level { LEVEL_BYTES } else { EVENT_BYTES };
    match label.to_lowercase().as_str() {
        "ns" if !is_level => Some((EVENT_SECONDS, 1e-9)),
        "joules" if !is_level => Some((EVENT_JOULES, 1.0)),
        "bytes" => Some((bytes, 1.0)),
        "kib" => Some((bytes, 1024.0)),
        "mib" => Some((bytes, 1024.0 * 1024.0)),
        "mb" => Some((bytes, 1e6)),
        _ => None,
    }
}

struct Writer<'a> {
    page: Page,
    setup: &'a Setup,
    events: Vec<Event<'a>>,
}

impl Writer<'_> {
    fn run(&mut self, ledger: &Ledger, frame: &Frame) {
        let page = &mut self.page;
        let info = [
            ("version", env!("CARGO_PKG_VERSION")),
            ("target", target_kind(&self.setup.target)),
            ("user_only", if self.setup.user_only { "true" } else { "false" }),
        ];
        page.add(INFO, &info, 1.0);
        page.add(ELAPSED, &[], ledger.elapsed_seconds);
        if let Some(unix_ns) = ledger.unix_ns {
            page.add(SAMPLED_AT, &[], seconds(unix_ns));
        }
        for (code, intervals) in &ledger.warnings {
            page.add(WARNINGS, &[("code", code)], *intervals as f64);
        }
        let mut names = BTreeSet::new();
        for (metric, figure) in self.setup.metrics.iter().zip(&frame.figures.metrics) {
            if let Some(figure) = figure
                && names.insert(&metric.name)
            {
                page.add(METRIC, &[("metric", &metric.name)], figure.value);
            }
        }
    }

    fn tally(&mut self, prefix: &'static str, row: Option<Label<'_>>, tally: &Tally) {
        let mut add = |family: Family, labels: &[Label<'_>], value: f64| {
            self.page.add(family.under(prefix), &[row.as_slice(), labels].concat(), value);
        };
        for event in &self.events {
            let Some(sum) = tally.counts.get(event.position).and_then(|sum| sum.value()) else {
                continue;
            };
            let (name, value) = (("event", event.name), sum * event.factor);
            match event.unit {
                Some(unit) => add(event.family, &[name, ("unit", unit)], value),
                None => add(event.family, &[name], value),
            }
        }
        if let Some(cpu_seconds) = tally.cpu_seconds.value() {
            add(CPU_SECONDS, &[], cpu_seconds);
        }
        for (part, seconds) in &tally.time_split {
            // A row's sleep is seen only around the intervals in which it runs.
            if row.is_none() || *part != TimeUse::Asleep {
                add(TIME_SPLIT, &[("state", part.key())], *seconds);
            }
        }
        for sums in &tally.topdown {
            let (pmu, level) = (&self.setup.cores[sums.core].pmu, sums.node.level().to_string());
            let labels = [
                ("pmu", pmu.as_str()),
                ("level", &level),
                ("node", &sums.node.name),
                ("unit", sums.node.unit.key()),
            ];
            add(PART, &labels, sums.part);
            add(WHOLE, &labels, sums.whole);
        }
        add(ESTIMATED, &[], tally.estimated_seconds);
    }

    fn times_and_reasons(&mut self, ledger: &Ledger, frame: &Frame) {
        for Event { position, name, .. } in &self.events {
            let (event, counter) = (("event", *name), &self.setup.counters[*position]);
            if counter.unavailable.is_none() && counter.no_total.is_none() {
                self.page.add(COUNTED, &[event], ledger.event_times[*position].counted);
                self.page.add(ENABLED, &[event], ledger.event_times[*position].enabled);
            }
            if ledger.whole.counts[*position].value().is_none() {
                // A target that sleeps now was starved when it last ran.
                let reason = frame.figures.counts[*position].reason(counter);
                let code = reason.unwrap_or(&Unavailable::Starved).code();
                self.page.add(EVENT_ABSENT, &[event, ("reason", &code)], 1.0);
            }
        }
    }

    fn topdown_reasons(&mut self, frame: &Frame) {
        if let Some(why) = self.setup.no_topdown.as_ref().or(self.setup.no_totals()) {
            self.page.add(TOPDOWN_ABSENT, &[("reason", &why.code())], 1.0);
            return;
        }
        for (core, figures) in self.setup.cores.iter().zip(&frame.figures.cores) {
            let has_run = figures.time_share.is_some_and(|share| share.value > 0.0);
            let code = match &figures.topdown {
                Some(breakdown) => breakdown.problem.as_ref().map(Message::code),
                None if core.topdown.is_none() => {
                    Some(Unavailable::NoTopdownEvents { core: core.name.clone() }.code())
                }
                None => has_run.then(|| Unavailable::Starved.code()),
            };
            if let Some(code) = code {
                self.page.add(TOPDOWN_ABSENT, &[("pmu", &core.pmu), ("reason", &code)], 1.0);
            }
        }
    }

    fn rows(&mut self, ledger: &Ledger) {
        for (cpu, tally) in ledger.cpus.iter().flatten() {
            self.tally("percpu_", Some(("cpu", &cpu.to_string())), tally);
        }
        let tables =
            [("process_", "process", &ledger.processes), ("cgroup_", "cgroup", &ledger.cgroups)];
        for (prefix, kind, table) in tables {
            let Some(table) = table else { continue };
            for (label, tally) in table.tallies() {
                self.tally(prefix, Some((kind, label)), tally);
            }
            self.page.add(ROWS, &[("kind", kind)], table.named() as f64);
            self.page.add(ROWS_LEFT_OUT, &[("kind", kind)], table.left_out as f64);
        }
    }

    fn own_cost(&mut self, Ledger { cost, .. }: &Ledger) {
        let page = &mut self.page;
        page.add(SAMPLES, &[], cost.samples as f64);
        page.add(OWN_CPU, &[], cost.cpu_seconds);
        page.add(READS, &[], cost.reads as f64);
        page.add(READ_SECONDS, &[], cost.read_seconds);
        if let Some(slowdown) = cost.slowdown {
            page.add(SLOWDOWN, &[], slowdown);
        }
        if let Ok(pages) = procfs::process::Process::myself().and_then(|own| own.statm()) {
            page.add(MEMORY, &[], (pages.resident * procfs::page_size()) as f64);
        }
    }
}

/// The title would give a command line to whoever can scrape.
fn target_kind(target: &Target) -> &'static str {
    match target {
        Target::Processes { .. } => "processes",
        Target::Threads(_) => "threads",
        Target::Command { .. } => "command",
        Target::System => "system",
        Target::Cpus(_) => "cpus",
        Target::Cgroup(_) => "cgroup",
    }
}
