//! Everything that has been counted since the start, in bounded memory.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::row_table::RowTable;
use super::tally::{Tally, seconds};
use crate::analysis::frame::Frame;
use crate::analysis::ids::CounterId;
use crate::analysis::rows::{self, Grouping, Key, Level};
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Snapshot;
use crate::message::Message;

/// The rows that are wanted beside the totals.
#[derive(Debug, Clone, Default)]
pub struct Rows {
    pub per_cpu: bool,
    pub per_process: bool,
    /// Where the hierarchy is mounted, if cgroups are wanted.
    pub cgroup_root: Option<PathBuf>,
    /// For process names, and again for cgroups.
    pub limit: usize,
}

/// The seconds in which an event counted, and those in which it should have.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct EventTimes {
    pub counted: f64,
    pub enabled: f64,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct OwnCost {
    pub samples: u64,
    pub cpu_seconds: f64,
    pub reads: u64,
    pub read_seconds: f64,
    /// That of the records behind the rows, in the last interval.
    pub slowdown: Option<f64>,
}

#[derive(Debug, Clone, Default)]
pub struct Ledger {
    pub(super) latest: Option<Arc<Frame>>,
    pub(super) unix_ns: Option<u64>,
    pub(super) elapsed_seconds: f64,
    pub(super) whole: Tally,
    /// One for each requested counter.
    pub(super) event_times: Vec<EventTimes>,
    pub(super) cpus: Option<BTreeMap<u32, Tally>>,
    pub(super) processes: Option<RowTable>,
    pub(super) cgroups: Option<RowTable>,
    /// For each code, the intervals that had it.
    pub(super) warnings: BTreeMap<Cow<'static, str>, u64>,
    pub(super) cost: OwnCost,
}

impl Ledger {
    pub fn new(rows: Rows) -> Self {
        Self {
            cpus: rows.per_cpu.then(BTreeMap::new),
            processes: rows.per_process.then(|| RowTable::new(rows.limit, None)),
            cgroups: rows.cgroup_root.map(|root| RowTable::new(rows.limit, Some(root))),
            ..Self::default()
        }
    }

    /// Adds a later interval of the same events and target.
    pub fn add(&mut self, setup: Arc<Setup>, snapshot: &Snapshot) {
        let frame = Frame::new(setup, snapshot);
        self.add_totals(&frame);
        self.add_rows(&frame, snapshot);
        let warnings = frame.setup.notes.iter().chain(&frame.warnings);
        for code in warnings.map(Message::code).collect::<BTreeSet<_>>() {
            *self.warnings.entry(code).or_default() += 1;
        }
        self.cost.add(snapshot);
        (self.latest, self.unix_ns) = (Some(frame.into()), snapshot.unix_ns);
    }

    fn add_totals(&mut self, frame: &Frame) {
        self.elapsed_seconds += seconds(frame.period.elapsed_ns);
        self.whole.add_counts(frame, &frame.figures, rows::cpu_share(frame));
        self.whole.add_topdown(frame, &frame.figures);
        self.whole.add_time_split(frame.time_split.as_ref());
        self.event_times.resize(frame.setup.requested, EventTimes::default());
        for (counter, times) in CounterId::enumerate(&mut self.event_times) {
            let count = frame.scaled.counter(counter, &[], None);
            times.counted += seconds(count.running_ns);
            times.enabled += seconds(count.enabled_ns);
        }
    }

    fn add_rows(&mut self, frame: &Frame, snapshot: &Snapshot) {
        if let Some(cpus) = &mut self.cpus {
            for row in rows::cpus(frame, snapshot, Level::Cpu) {
                let Key::Cpu(cpu) = row.key else { continue };
                let tally = cpus.entry(cpu).or_default();
                tally.add_counts(frame, &row.figures, row.cpu_share);
                tally.add_topdown(frame, &row.figures);
            }
        }
        if let Some(table) = &mut self.processes {
            table.add(frame, &rows::processes(frame, snapshot, Grouping::Name));
        }
        if let Some(table) = &mut self.cgroups {
            table.add(frame, &rows::processes(frame, snapshot, Grouping::Cgroup));
        }
    }
}

impl OwnCost {
    fn add(&mut self, snapshot: &Snapshot) {
        self.samples += 1;
        self.cpu_seconds += seconds(snapshot.own_cpu_ns);
        self.reads += snapshot.cost.durations.count();
        self.read_seconds += seconds(snapshot.cost.durations.sum());
        self.slowdown = snapshot.per_process.as_ref().and_then(|rows| rows.slowdown);
    }
}
