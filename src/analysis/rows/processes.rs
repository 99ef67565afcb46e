//! A row for each process, or for each name, user or cgroup, in one interval.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::part::Part;
use super::usage::{Members, Owner, RawUsage, RowMaker};
use super::{Grouping, Key, Row};
use crate::analysis::frame::Frame;
use crate::analysis::processes::{PerProcess, Process};
use crate::analysis::snapshot::{Reading, Snapshot};
use crate::message::Warning;

/// One interval's rows by key, then "other". Empty if processes were not counted by themselves.
pub fn processes(frame: &Frame, snapshot: &Snapshot, grouping: Grouping) -> Vec<Row> {
    let Some(per_process) = &snapshot.per_process else { return Vec::new() };
    let mut merged: BTreeMap<Key, (Members<'_>, RawUsage)> = BTreeMap::new();
    for entry in entries(per_process) {
        let Some(key) = key(grouping, &entry.owner) else { continue };
        let (members, usage) =
            merged.entry(key).or_insert_with(|| (Members::new(entry.owner), RawUsage::default()));
        members.add(entry.owner, entry.count.under(grouping));
        usage.add(per_process.source, entry.process, entry.readings);
    }
    let maker = RowMaker::new(&frame.setup, frame.period.elapsed_ns);
    let has_gaps = may_miss_slices(snapshot);
    let mut rows = Vec::with_capacity(merged.len() + 1);
    for (key, (members, usage)) in merged {
        let usage = usage.scale(&frame.setup, snapshot.skew_ns);
        rows.push(maker.row(key, &members, usage, has_gaps));
    }
    rows.push(Part::of_frame(frame).remainder(&rows));
    rows
}

/// Whether any process may have used more than its entries say, and even one that has none.
pub fn may_miss_slices(snapshot: &Snapshot) -> bool {
    let tells_of_it =
        |warning| matches!(warning, &Warning::RowsByTimer { .. } | &Warning::RowsFallShort);
    snapshot.warnings.iter().any(tells_of_it)
}

/// How many processes there are. One that ran in two cgroups is a visitor in the second.
#[derive(Debug, Clone, Copy, Default)]
pub struct Headcount {
    pub processes: u32,
    pub visitors: u32,
}

impl Headcount {
    pub fn add(&mut self, other: Self) {
        self.processes = self.processes.saturating_add(other.processes);
        self.visitors = self.visitors.saturating_add(other.visitors);
    }

    pub fn under(self, grouping: Grouping) -> u32 {
        match grouping {
            Grouping::Cgroup => self.processes.saturating_add(self.visitors),
            _ => self.processes,
        }
    }
}

pub struct Entry<'a> {
    pub owner: Owner<'a>,
    pub count: Headcount,
    pub process: &'a Process,
    pub readings: &'a [Reading],
}

/// The entries of a process that stands twice get the same name, user and end.
pub fn entries(per_process: &PerProcess) -> impl Iterator<Item = Entry<'_>> {
    let mut latest: HashMap<(u32, u64), &Process> = HashMap::new();
    for process in &per_process.processes {
        let known = latest.entry((process.pid, process.born)).or_insert(process);
        if (process.exited || !known.exited) && process.count > 0 {
            *known = process;
        }
    }
    per_process.rows().map(move |(process, readings)| {
        let main = latest[&(process.pid, process.born)];
        let owner = Owner {
            pid: process.pid,
            born: process.born,
            name: &main.name,
            user: main.user.as_deref(),
            cgroup: process.cgroup.as_deref(),
            exited: main.exited,
        };
        let visitors = u32::from(!std::ptr::eq(main, process));
        let count = Headcount { processes: process.count.saturating_sub(visitors), visitors };
        Entry { owner, count, process, readings }
    })
}

/// None for an owner that belongs in "other".
pub fn key(grouping: Grouping, owner: &Owner<'_>) -> Option<Key> {
    Some(match grouping {
        Grouping::Cgroup => Key::Cgroup(hash(owner.cgroup?)),
        _ if owner.is_idle() => Key::Process { pid: 0, born: 0 },
        Grouping::Process if owner.exited => Key::Exited(hash(owner.name)),
        Grouping::Process => Key::Process { pid: owner.pid, born: owner.born },
        Grouping::Name => Key::Name(hash(owner.name)),
        Grouping::User => Key::User(hash(owner.user?)),
    })
}

fn hash(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}
