//! The processes of a whole run, in bounded memory.

use std::collections::BTreeMap;

use super::processes::{Headcount, entries, key, may_miss_slices};
use super::usage::{Members, Owner, RawUsage, RowMaker, Usage};
use super::{Grouping, Key, Row};
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Snapshot;

/// Beyond this many names of exited processes, those that ran least become part of "other". A name
/// counts once for each user and cgroup that it ran in.
pub const MAX_EXITED_NAMES: usize = 2000;
/// The same for processes whose exit has not been seen.
const MAX_LIVING: usize = 20_000;

#[derive(Debug, Clone, Default)]
pub struct ProcessSums {
    living: BTreeMap<(u32, u64), Living>,
    exited: BTreeMap<Label, Exited>,
    was_counted: bool,
    /// An interval had no processes or missed slices, or a living process was dropped.
    has_gaps: bool,
    has_dropped_exited: bool,
}

#[derive(Debug, Clone, Default)]
struct Living {
    name: String,
    user: Option<String>,
    /// The cgroup that it ran in last stands last.
    by_cgroup: Vec<(Option<String>, Usage)>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Label<Text = String> {
    name: Text,
    user: Option<Text>,
    cgroup: Option<Text>,
}

#[derive(Debug, Clone, Default)]
struct Exited {
    /// The pid and `born` of one of them.
    identity: (u32, u64),
    count: Headcount,
    usage: Usage,
}

impl ProcessSums {
    pub fn add(&mut self, setup: &Setup, snapshot: &Snapshot) {
        let Some(per_process) = &snapshot.per_process else {
            self.has_gaps = true;
            return;
        };
        self.was_counted = true;
        self.has_gaps |= may_miss_slices(snapshot);
        let mut brief: BTreeMap<Label<&str>, (Owner<'_>, Headcount, RawUsage)> = BTreeMap::new();
        let mut ended = Vec::new();
        for entry in entries(per_process) {
            let Owner { pid, born, name, user, cgroup, exited } = entry.owner;
            if exited && !self.living.contains_key(&(pid, born)) {
                let first = || (entry.owner, Headcount::default(), RawUsage::default());
                let (_, count, usage) =
                    brief.entry(Label { name, user, cgroup }).or_insert_with(first);
                count.add(entry.count);
                usage.add(per_process.source, entry.process, entry.readings);
                continue;
            }
            let mut usage = RawUsage::default();
            usage.add(per_process.source, entry.process, entry.readings);
            let living = self.living.entry((pid, born)).or_default();
            living.add(&entry.owner, &usage.scale(setup, snapshot.skew_ns));
            if exited {
                ended.push((pid, born));
            }
        }
        for (owner, count, usage) in brief.into_values() {
            self.add_exited(&owner, count, &usage.scale(setup, snapshot.skew_ns));
        }
        for identity in ended {
            let Some(living) = self.living.remove(&identity) else { continue };
            for (owner, count, usage) in living.parts(identity) {
                self.add_exited(&owner, count, usage);
            }
        }
        self.has_dropped_exited |=
            keep_busiest(&mut self.exited, MAX_EXITED_NAMES, |exited| exited.usage.ran_ns());
        self.has_gaps |= keep_busiest(&mut self.living, MAX_LIVING, Living::ran_ns);
    }

    fn add_exited(&mut self, owner: &Owner<'_>, count: Headcount, usage: &Usage) {
        let label = Label {
            name: owner.name.into(),
            user: owner.user.map(Into::into),
            cgroup: owner.cgroup.map(Into::into),
        };
        let exited = self.exited.entry(label).or_default();
        exited.identity = (owner.pid, owner.born);
        exited.count.add(count);
        exited.usage.add(usage);
    }

    /// None if no interval had processes.
    pub fn rows(&self, setup: &Setup, elapsed_ns: u64, grouping: Grouping) -> Option<Vec<Row>> {
        if !self.was_counted {
            return None;
        }
        let living = self.living.iter().flat_map(|(identity, living)| living.parts(*identity));
        let exited = self.exited.iter().map(|(label, exited)| {
            let ((pid, born), name) = (exited.identity, label.name.as_str());
            let (user, cgroup) = (label.user.as_deref(), label.cgroup.as_deref());
            (Owner { pid, born, name, user, cgroup, exited: true }, exited.count, &exited.usage)
        });
        let mut merged: BTreeMap<Key, (Members<'_>, Usage)> = BTreeMap::new();
        for (owner, count, usage) in living.chain(exited) {
            let Some(key) = key(grouping, &owner) else { continue };
            let (members, sum) =
                merged.entry(key).or_insert_with(|| (Members::new(owner), Usage::default()));
            members.add(owner, count.under(grouping));
            sum.add(usage);
        }
        let maker = RowMaker::new(setup, elapsed_ns);
        let mut rows = Vec::with_capacity(merged.len() + 1);
        for (key, (members, mut usage)) in merged {
            // Like its CPU share, its waiting is a share of the whole run.
            if let Some(split) = &mut usage.times.split {
                split.window_ns = elapsed_ns;
            }
            let holds_exited = !matches!(key, Key::Process { .. });
            let has_gaps = self.has_gaps || (self.has_dropped_exited && holds_exited);
            rows.push(maker.row(key, &members, usage, has_gaps));
        }
        Some(rows)
    }
}

impl Living {
    fn add(&mut self, owner: &Owner<'_>, usage: &Usage) {
        owner.name.clone_into(&mut self.name);
        if self.user.as_deref() != owner.user {
            self.user = owner.user.map(Into::into);
        }
        let known = self.by_cgroup.iter().position(|(path, _)| path.as_deref() == owner.cgroup);
        let (cgroup, mut sum) = match known {
            Some(position) => self.by_cgroup.remove(position),
            None => (owner.cgroup.map(Into::into), Usage::default()),
        };
        sum.add(usage);
        self.by_cgroup.push((cgroup, sum));
    }

    fn ran_ns(&self) -> u64 {
        self.by_cgroup.iter().map(|(_, usage)| usage.ran_ns()).fold(0, u64::saturating_add)
    }

    fn parts(
        &self,
        (pid, born): (u32, u64),
    ) -> impl Iterator<Item = (Owner<'_>, Headcount, &Usage)> {
        let (name, user) = (self.name.as_str(), self.user.as_deref());
        self.by_cgroup.iter().enumerate().map(move |(position, (cgroup, usage))| {
            let owner = Owner { pid, born, name, user, cgroup: cgroup.as_deref(), exited: false };
            let visitors = u32::from(position + 1 < self.by_cgroup.len());
            (owner, Headcount { processes: 1 - visitors, visitors }, usage)
        })
    }
}

/// Returns whether it dropped any. It drops a tenth more than it must, so that it seldom sorts.
fn keep_busiest<K: Ord + Clone, V>(
    map: &mut BTreeMap<K, V>,
    limit: usize,
    ran_ns: impl Fn(&V) -> u64,
) -> bool {
    if map.len() <= limit {
        return false;
    }
    let mut by_time: Vec<(u64, K)> =
        map.iter().map(|(key, value)| (ran_ns(value), key.clone())).collect();
    by_time.sort_unstable();
    for (_, key) in &by_time[..by_time.len() - (limit - limit / 10)] {
        map.remove(key);
    }
    true
}
