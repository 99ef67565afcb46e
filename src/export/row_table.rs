//! Which cgroups or process names have series of their own. The rest add to "other".

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::tally::{Tally, seconds};
use crate::analysis::frame::Frame;
use crate::analysis::rows::{Key, Row};
use crate::text::printable;

const OTHER: &str = "other";
/// A row's recent CPU time halves in this long.
const HALF_LIFE_SECONDS: f64 = 60.0;
/// In a full table, a newcomer must beat a row by this factor, so that two do not take turns.
const LEAD: f64 = 2.0;
/// A name has no end that could be seen, so it is dropped when nothing has run under it for long.
const NAME_LIFETIME_NS: u64 = 600_000_000_000;
/// Asking whether a cgroup still exists takes a system call.
const SWEEP_PERIOD_NS: u64 = 900_000_000;

#[derive(Debug, Clone)]
struct Entry {
    /// Copies of the table share it until it changes.
    tally: Arc<Tally>,
    /// For a cgroup.
    directory: Option<Arc<PathBuf>>,
    recent_cpu_seconds: f64,
    last_seen_ns: u64,
}

#[derive(Debug, Clone)]
pub struct RowTable {
    limit: usize,
    /// Where the hierarchy is mounted, if the rows are cgroups.
    cgroup_root: Option<PathBuf>,
    by_label: BTreeMap<Arc<str>, Entry>,
    other: Option<Tally>,
    /// How many found no room in the last interval.
    pub left_out: usize,
    next_sweep_ns: u64,
}

impl RowTable {
    pub fn new(limit: usize, cgroup_root: Option<PathBuf>) -> Self {
        let (by_label, other) = Default::default();
        Self { limit, cgroup_root, by_label, other, left_out: 0, next_sweep_ns: 0 }
    }

    pub fn named(&self) -> usize {
        self.by_label.len()
    }

    /// Each with its label, and then "other". None while the sampler gives no rows.
    pub fn tallies(&self) -> impl Iterator<Item = (&str, &Tally)> {
        let named = self.by_label.iter().map(|(label, entry)| (&**label, &*entry.tally));
        named.chain(self.other.as_ref().map(|other| (OTHER, other)))
    }

    /// `rows` are those of one interval, with "other" last.
    pub fn add(&mut self, frame: &Frame, rows: &[Row]) {
        let Some((remainder, rows)) = rows.split_last() else {
            *self = Self::new(self.limit, self.cgroup_root.take());
            return;
        };
        let decay = 0.5_f64.powf(seconds(frame.period.elapsed_ns) / HALF_LIFE_SECONDS);
        for entry in self.by_label.values_mut() {
            entry.recent_cpu_seconds *= decay;
        }
        let mut newcomers = Vec::new();
        for row in rows {
            match self.by_label.get_mut(label(row).as_str()) {
                Some(entry) => entry.add(frame, row),
                None => newcomers.push(row),
            }
        }
        self.drop_the_gone(frame.time_ns);
        let left_out = self.admit(frame, newcomers);
        self.left_out = left_out.len();
        // Only part of it has topdown and times, so it gets neither.
        for row in left_out.into_iter().chain([remainder]) {
            self.other.get_or_insert_default().add_counts(frame, &row.figures, row.cpu_share);
        }
    }

    /// Gives those that found no room.
    fn admit<'a>(&mut self, frame: &Frame, mut newcomers: Vec<&'a Row>) -> Vec<&'a Row> {
        newcomers.sort_by(|one, next| claim(frame, next).total_cmp(&claim(frame, one)));
        let mut admitted = 0;
        for row in &newcomers {
            if self.by_label.len() >= self.limit && !self.make_room(claim(frame, row)) {
                break;
            }
            let below = row.name.trim_start_matches('/');
            let entry = self.by_label.entry(label(row).into()).or_insert(Entry {
                tally: Arc::default(),
                directory: self.cgroup_root.as_ref().map(|root| root.join(below).into()),
                recent_cpu_seconds: 0.0,
                last_seen_ns: 0,
            });
            entry.add(frame, row);
            admitted += 1;
        }
        newcomers.split_off(admitted)
    }

    fn make_room(&mut self, cpu_seconds: f64) -> bool {
        let recent = self.by_label.iter().map(|(label, entry)| (label, entry.recent_cpu_seconds));
        match recent.min_by(|one, other| one.1.total_cmp(&other.1)) {
            Some((quietest, recent)) if cpu_seconds > LEAD * recent => {
                self.by_label.remove(&quietest.clone()).is_some()
            }
            _ => false,
        }
    }

    fn drop_the_gone(&mut self, now_ns: u64) {
        if now_ns < self.next_sweep_ns {
            return;
        }
        self.next_sweep_ns = now_ns.saturating_add(SWEEP_PERIOD_NS);
        self.by_label.retain(|_, entry| match &entry.directory {
            Some(directory) => entry.last_seen_ns == now_ns || directory.exists(),
            None => now_ns.saturating_sub(entry.last_seen_ns) < NAME_LIFETIME_NS,
        });
    }
}

impl Entry {
    fn add(&mut self, frame: &Frame, row: &Row) {
        let tally = Arc::make_mut(&mut self.tally);
        tally.add_counts(frame, &row.figures, row.cpu_share);
        tally.add_topdown(frame, &row.figures);
        tally.add_time_split(row.time_split.as_ref());
        self.recent_cpu_seconds += claim(frame, row);
        self.last_seen_ns = frame.time_ns;
    }
}

/// Its claim to a row: the seconds that it ran. The idle tasks have none.
fn claim(frame: &Frame, row: &Row) -> f64 {
    row.cpu_share.map_or(0.0, |share| share.value * seconds(frame.period.elapsed_ns))
}

/// A process cannot pass for one of the two rows that are none.
fn label(row: &Row) -> String {
    match (row.key, &*row.name) {
        (Key::Name(_), name @ (OTHER | "idle")) => format!("{name} (a real process)"),
        (_, name) => printable(name),
    }
}
