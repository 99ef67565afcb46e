//! Counters on single threads. They run beside the inherited ones, which give the totals.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::attach::{make_room, open_thread};
use super::pattern::{self, Pattern};
use super::station::{Reader, Station};
use crate::analysis::ids::GroupId;
use crate::analysis::snapshot::{PerThread, Reading, Site, Thread, ThreadState};
use crate::kernel::descriptor::Options;
use crate::kernel::live_file::LiveFile;
use crate::kernel::tasks::{self, Population};
use crate::message::Warning;
use crate::text;

/// What a new thread does before the next scan goes to "other".
const SCAN_PERIOD: Duration = Duration::from_millis(20);
/// Scans of many threads are spaced to cost a twentieth of a CPU at most.
const REST_FACTOR: u32 = 20;
/// Tasks that move between cgroups, and new names, leave no trace in `/proc/loadavg`.
const FULL_SCAN_PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct Row {
    thread: Thread,
    /// None once it has exited, or if it may not be counted.
    station: Option<Station>,
    named_at: Instant,
    /// It has run since its name was read.
    ran: bool,
}

#[derive(Debug)]
pub struct ThreadRows {
    pub next_scan: Instant,
    rows: BTreeMap<u32, Row>,
    /// The threads for the next sample, while they are those of the last.
    published: Option<Arc<Vec<Thread>>>,
    /// The last readings of stations that have closed.
    closed: Vec<Reading>,
    load: LiveFile,
    /// The system's task count and newest id. While both stay, nothing was born and nothing died.
    last_load: String,
    scanned_at: Instant,
    /// Threads that are not ours to count, or that found no descriptor.
    rowless: BTreeSet<u32>,
    cost: Duration,
}

impl ThreadRows {
    /// `inherited` is the number of descriptors that the totals take.
    pub fn open(
        threads: BTreeSet<u32>,
        patterns: &[Pattern],
        options: Options,
        inherited: usize,
    ) -> anyhow::Result<Self> {
        let what = format!("{} one by one", text::plural(threads.len(), "thread"));
        make_room(inherited + threads.len() * pattern::descriptors(patterns), &what)?;
        let now = Instant::now();
        let mut rows = Self {
            next_scan: now + SCAN_PERIOD,
            rows: BTreeMap::new(),
            published: None,
            closed: Vec::new(),
            load: LiveFile::open("/proc/loadavg", 128)?,
            last_load: String::new(),
            scanned_at: now,
            rowless: BTreeSet::new(),
            cost: Duration::ZERO,
        };
        threads.into_iter().for_each(|tid| rows.add(tid, patterns, options, false));
        Ok(rows)
    }

    pub fn stations(&mut self) -> impl Iterator<Item = &mut Station> {
        self.rows.values_mut().filter_map(|row| row.station.as_mut())
    }

    fn add(&mut self, tid: u32, patterns: &[Pattern], options: Options, late: bool) {
        let Some(stat) = tasks::thread_stat(tid) else { return };
        let Ok(Some(mut station)) = open_thread(tid, patterns, options) else {
            self.rowless.insert(tid);
            return;
        };
        if late {
            station.mark_partial();
        }
        let thread =
            Thread { tid, born: stat.starttime, name: stat.comm, state: ThreadState::Running };
        let named_at = Instant::now() - FULL_SCAN_PERIOD;
        self.rows.insert(tid, Row { thread, station: Some(station), named_at, ran: late });
        self.published = None;
    }

    /// Gives new threads their rows, and closes those of threads that are gone.
    pub fn scan(&mut self, population: &mut Population, patterns: &[Pattern]) {
        let started = Instant::now();
        let load = self.load.read().split_once('/').map_or("", |(_, tasks)| tasks);
        let moves_unseen = matches!(population, Population::Cgroup(_))
            && started - self.scanned_at > FULL_SCAN_PERIOD;
        if load != self.last_load || moves_unseen {
            (self.last_load, self.scanned_at) = (load.into(), started);
            let living = population.threads();
            self.rowless.retain(|tid| living.contains(tid));
            self.retire(|tid| !living.contains(&tid));
            // An id that is used again waits until its last owner has been reported.
            for tid in living {
                if !self.rows.contains_key(&tid) && !self.rowless.contains(&tid) {
                    self.add(tid, patterns, Options::default(), true);
                }
            }
        }
        self.read_names(started);
        let cost = started.elapsed();
        self.cost += cost;
        self.next_scan = started + (cost * REST_FACTOR).clamp(SCAN_PERIOD, FULL_SCAN_PERIOD);
    }

    /// Threads name themselves after their birth, and an exec renames them.
    fn read_names(&mut self, now: Instant) {
        let stale = |row: &&mut Row| row.ran && now - row.named_at >= FULL_SCAN_PERIOD;
        for row in self.rows.values_mut().filter(stale) {
            let Some(name) = tasks::thread_name(row.thread.tid).filter(|_| !row.thread.has_ended())
            else {
                continue;
            };
            (row.named_at, row.ran) = (now, false);
            if name != row.thread.name {
                row.thread.name = name;
                self.published = None;
            }
        }
    }

    fn retire(&mut self, is_gone: impl Fn(u32) -> bool) {
        let mut reader = Reader::new(Duration::ZERO);
        for row in
            self.rows.values_mut().filter(|row| !row.thread.has_ended() && is_gone(row.thread.tid))
        {
            if let Some(mut station) = row.station.take() {
                station.refresh(&mut reader);
                station.take(&mut self.closed);
            }
            row.thread.state = ThreadState::Exited;
            self.published = None;
        }
    }

    /// Closes every row's counters, keeping what they have seen for the next sample.
    pub fn close(&mut self) {
        let mut reader = Reader::new(Duration::ZERO);
        for mut station in self.rows.values_mut().filter_map(|row| row.station.take()) {
            station.refresh(&mut reader);
            station.take(&mut self.closed);
        }
    }

    /// After `close`, under a new layout.
    pub fn reopen(&mut self, patterns: &[Pattern]) {
        for row in self.rows.values_mut().filter(|row| !row.thread.has_ended()) {
            row.station = open_thread(row.thread.tid, patterns, Options::default()).ok().flatten();
        }
        self.stations().for_each(Station::mark_partial);
    }

    /// `totals` are this interval's readings. `stood_still` tells which threads they show to have slept.
    pub fn sample(
        &mut self,
        reader: &mut Reader,
        totals: &[Reading],
        stood_still: impl Fn(u32) -> bool,
        patterns: &[Pattern],
    ) -> PerThread {
        let started = Instant::now();
        let mut readings = std::mem::take(&mut self.closed);
        let mut open = 0;
        for row in self.rows.values_mut() {
            let Some(station) = &mut row.station else { continue };
            open += 1;
            if !stood_still(row.thread.tid) {
                station.refresh(reader);
            }
            let before = readings.len();
            station.take(&mut readings);
            row.ran |= readings.len() > before;
        }
        readings.sort_by_key(|reading| reading.site);
        self.hold_back_excess(&mut readings, totals);
        self.read_names(started);
        let threads = (self.published.take()).unwrap_or_else(|| {
            Arc::new(self.rows.values().map(|row| row.thread.clone()).collect())
        });
        for reading in &mut readings {
            let position = threads.partition_point(|thread| Site::Task(thread.tid) < reading.site);
            reading.site = Site::row(position);
        }
        self.rows.retain(|_, row| !row.thread.has_ended());
        self.published = (self.rows.len() == threads.len()).then(|| threads.clone());
        let cost = std::mem::take(&mut self.cost) + started.elapsed();
        let descriptors = open * pattern::descriptors(patterns) as u32;
        PerThread { threads, readings, descriptors, cost_ns: cost.as_nanos() as u64 }
    }

    /// Rows are read a moment after the totals. What they gained in that moment belongs to the next interval.
    fn hold_back_excess(&mut self, rows: &mut [Reading], totals: &[Reading]) {
        let (row_sums, total_sums) = (unscaled_sums(rows), unscaled_sums(totals));
        for (group, sums) in row_sums {
            let (Some(sums), Some(Some(limits))) = (sums, total_sums.get(&group)) else { continue };
            for (member, (sum, limit)) in sums.iter().zip(limits).enumerate() {
                let mut excess = sum.saturating_sub(*limit);
                while excess > 0 {
                    let of_group = rows.iter_mut().filter(|reading| reading.group == group);
                    let Some(largest) = of_group.max_by_key(|reading| reading.values[member])
                    else {
                        break;
                    };
                    let amount = excess.min(largest.values[member]);
                    // Beyond a sliver, it matters that we cannot tell which row gained it.
                    let is_guess = amount > 1 + largest.values[member] / 100;
                    largest.partial |= is_guess;
                    largest.values[member] -= amount;
                    excess -= amount;
                    if let Site::Task(tid) = largest.site
                        && let Some(station) =
                            self.rows.get_mut(&tid).and_then(|row| row.station.as_mut())
                    {
                        station.defer(group, member, amount, is_guess);
                    }
                }
            }
        }
    }

    pub fn warning(&self) -> Option<Warning> {
        let living = self
            .rowless
            .iter()
            .filter(|tid| tasks::thread_stat(**tid).is_some_and(|stat| !tasks::is_dead(&stat)));
        let count = living.count();
        (count > 0).then_some(Warning::ThreadsWithoutRows { threads: count })
    }
}

/// Each group's sum for each member, or none if a part of it was multiplexed.
fn unscaled_sums(readings: &[Reading]) -> BTreeMap<GroupId, Option<Vec<u64>>> {
    let mut groups = BTreeMap::new();
    for reading in readings {
        let sums =
            groups.entry(reading.group).or_insert_with(|| Some(vec![0u64; reading.values.len()]));
        if reading.running_ns < reading.enabled_ns {
            *sums = None;
        }
        sums.iter_mut().flatten().zip(&reading.values).for_each(|(sum, value)| *sum += value);
    }
    groups
}
