//! A row for each thread.

use std::collections::{BTreeMap, BTreeSet};

use super::part::{Part, ran_ns};
use super::{Key, Row};
use crate::analysis::figures::Period;
use crate::analysis::frame::Frame;
use crate::analysis::scaling::ScaledCounts;
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::{Snapshot, Thread, ThreadState};
use crate::analysis::sums::Sums;
use crate::analysis::time_split::TimeSplit;
use crate::events::Domain;

/// Beyond this many threads that have ended, those that ran least become part of "other".
pub const MAX_EXITED: usize = 1000;

/// One interval's threads by id, then "other". Empty if threads were not counted by themselves.
pub fn threads(frame: &Frame, snapshot: &Snapshot) -> Vec<Row> {
    let Some(per_thread) = &snapshot.per_thread else { return Vec::new() };
    let (setup, period) = (&*frame.setup, Period { busy_ns: None, ..frame.period });
    let mut counted = Vec::with_capacity(per_thread.threads.len());
    for (thread, readings) in per_thread.rows() {
        let ran = !readings.is_empty();
        counted.push((thread, ran.then(|| ScaledCounts::of(setup, readings, snapshot.skew_ns))));
    }
    let surplus = surplus(counted.iter().map(|(thread, scaled)| (*thread, scaled.as_ref())));
    counted.retain(|(thread, _)| !surplus.contains(&key(thread)));
    let parts = counted.iter().map(|(thread, scaled)| {
        (*thread, scaled.as_ref().map(|scaled| Part::new(setup, scaled, period)))
    });
    let mut rows = thread_rows(setup, period.elapsed_ns, parts);
    let splits = per_thread.times.iter().filter_map(|(position, split)| {
        Some((key(per_thread.threads.get(*position as usize)?), split))
    });
    let splits: BTreeMap<Key, &TimeSplit> = splits.collect();
    for row in &mut rows {
        row.time_split = splits.get(&row.key).copied().cloned();
    }
    rows.push(Part::of_frame(frame).remainder(&rows));
    rows
}

/// Each thread of a run, with its sums if it has run.
#[derive(Debug, Clone, Default)]
pub struct ThreadSums {
    threads: BTreeMap<Key, (Thread, Option<Sums>)>,
    splits: BTreeMap<Key, TimeSplit>,
}

impl ThreadSums {
    pub fn add(&mut self, setup: &Setup, snapshot: &Snapshot) {
        let Some(per_thread) = &snapshot.per_thread else { return };
        // One that is not listed again has exited while the threads' counters were closed.
        for (thread, _) in self.threads.values_mut() {
            if !thread.has_ended() {
                thread.state = ThreadState::Exited;
            }
        }
        for (position, (thread, readings)) in per_thread.rows().enumerate() {
            if let Some(split) = per_thread.time_split(position) {
                self.splits.entry(key(thread)).or_default().add(split);
            }
            let (known, sums) =
                self.threads.entry(key(thread)).or_insert_with(|| (thread.clone(), None));
            known.name.clone_from(&thread.name);
            known.state = thread.state;
            if !readings.is_empty() {
                let scaled = ScaledCounts::of(setup, readings, snapshot.skew_ns);
                sums.get_or_insert_default().add(setup, &scaled, None);
            }
        }
        let all =
            self.threads.values().map(|(thread, sums)| (thread, sums.as_ref().map(Sums::scaled)));
        for key in surplus(all) {
            self.threads.remove(&key);
            self.splits.remove(&key);
        }
    }

    pub fn rows(&self, setup: &Setup, elapsed_ns: u64) -> Vec<Row> {
        let parts = self.threads.values().map(|(thread, sums)| {
            (thread, sums.as_ref().map(|sums| Part::of_sums(setup, sums, elapsed_ns)))
        });
        let mut rows = thread_rows(setup, elapsed_ns, parts);
        for row in &mut rows {
            row.time_split = self.splits.get(&row.key).cloned();
        }
        rows
    }
}

fn key(thread: &Thread) -> Key {
    Key::Thread { tid: thread.tid, born: thread.born }
}

/// The threads that `MAX_EXITED` leaves no room for.
fn surplus<'a>(
    threads: impl Iterator<Item = (&'a Thread, Option<&'a ScaledCounts>)>,
) -> BTreeSet<Key> {
    let mut ended: Vec<_> = threads.filter(|(thread, _)| thread.has_ended()).collect();
    let excess = ended.len().saturating_sub(MAX_EXITED);
    if excess > 0 {
        ended.sort_by_cached_key(|(_, scaled)| scaled.and_then(ran_ns));
    }
    ended[..excess].iter().map(|(thread, _)| key(thread)).collect()
}

/// A thread without a part has slept.
fn thread_rows<'a>(
    setup: &Setup,
    elapsed_ns: u64,
    parts: impl Iterator<Item = (&'a Thread, Option<Part<'a>>)>,
) -> Vec<Row> {
    let nothing = ScaledCounts::of(setup, [], 0);
    let period = Period { elapsed_ns, busy_ns: None };
    let asleep = row(&Thread::default(), Part::new(setup, &nothing, period));
    let rows = parts.map(|(thread, part)| match part {
        Some(part) => row(thread, part),
        None => labelled(asleep.clone(), thread),
    });
    rows.collect()
}

fn row(thread: &Thread, mut part: Part<'_>) -> Row {
    part.keep_groups(|group| group.domain != Domain::Uncore);
    part.drop_whole_core_topdown();
    labelled(part.into_row(key(thread), ""), thread)
}

fn labelled(row: Row, thread: &Thread) -> Row {
    Row {
        key: key(thread),
        name: thread.name.as_str().into(),
        ended: thread.has_ended(),
        left: thread.state == ThreadState::Left,
        ..row
    }
}
