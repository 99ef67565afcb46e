//! Follows the bottleneck: looks at the counters between snapshots, and moves the open steps.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::counters::{Counters, EventSet, ReadPass};
use crate::analysis::figures::{Figure, Figures, Period};
use crate::analysis::ids::{CounterId, GroupId};
use crate::analysis::scaling::ScaledCounts;
use crate::analysis::snapshot::{Reading, Site};
use crate::analysis::topdown::{Extent, Follower, Sighting};

/// How long a step is counted before the follower goes on down.
const FIRST_LOOK: Duration = Duration::from_millis(100);
const SHORTEST_LOOK: Duration = Duration::from_millis(25);
/// The longest that a look waits for every event to have a turn.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// A target that has run for less than this has shown nothing yet.
const LEAST_RUN_NS: u64 = 2_000_000;

pub struct Drill {
    extent: Extent,
    /// One for each core type.
    followers: Vec<Follower>,
    /// For each core type, each node's figure at the last look that had one.
    seen: Vec<BTreeMap<String, (Figure, Instant)>>,
    /// The setup's paused nodes lack their last figures.
    has_moved: bool,
    /// What each core group had counted since it opened, as of the last look.
    marks: BTreeMap<(Site, GroupId), Reading>,
    began: Instant,
    looked_at: Instant,
    next_look: Instant,
    /// The length of the last snapshot.
    interval: Option<Duration>,
}

impl Drill {
    /// None unless `extent` follows the bottleneck, and there is a tree to follow it in.
    pub fn new(extent: Extent, counters: &Counters) -> Option<Self> {
        let (cores, now) = (&counters.setup().cores, Instant::now());
        if !extent.follow || cores.iter().all(|core| core.topdown.is_none()) {
            return None;
        }
        Some(Self {
            extent,
            followers: vec![Follower::default(); cores.len()],
            seen: vec![BTreeMap::new(); cores.len()],
            has_moved: false,
            marks: by_place(counters.since_opened()),
            began: now,
            looked_at: now,
            next_look: now + FIRST_LOOK,
            interval: None,
        })
    }

    /// Keeps the paths, and gives whether other events are needed now.
    pub fn set_extent(&mut self, extent: Extent, events: &mut EventSet) -> bool {
        self.extent = extent;
        self.apply(events)
    }

    fn apply(&mut self, events: &mut EventSet) -> bool {
        self.has_moved = true;
        let paths: Vec<&[String]> = self.followers.iter().map(Follower::path).collect();
        events.set_steps(&self.extent, &paths)
    }

    pub fn next_look(&self) -> Instant {
        self.next_look
    }

    /// Half an interval. Without intervals the figures are averages over the whole run, so the
    /// looks grow with it.
    fn look_length(&self) -> Duration {
        let growing = (self.began.elapsed() / 8).max(FIRST_LOOK);
        self.interval.map_or(growing, |interval| growing.min(interval / 2)).max(SHORTEST_LOOK)
    }

    /// Gives whether the layout must change. Call `begin_look` once it has.
    pub fn look(&mut self, counters: &mut Counters) -> bool {
        counters.read(&mut ReadPass::new(Duration::ZERO));
        let (now, latest) = (Instant::now(), counters.since_opened());
        self.next_look = now + self.look_length();
        let setup = counters.setup();
        let readings: Vec<Reading> = latest.iter().map(|latest| self.since_mark(latest)).collect();
        let scaled = ScaledCounts::of(setup, &readings, 0);
        let awaits_turn = setup.core_groups().any(|(_, group)| {
            let counted = |id: &CounterId| scaled.counter(*id, &[], Some(&group.pmu)).counted();
            group.predicted != Some(0.0) && group.members.iter().any(|id| counted(id) == Some(0.0))
        });
        if setup.core_groups().all(|(id, _)| scaled.group(id).enabled_ns < LEAST_RUN_NS)
            || (awaits_turn && now - self.looked_at < LONGEST_WAIT)
        {
            return false;
        }
        let period = Period { elapsed_ns: (now - self.looked_at).as_nanos() as u64, busy_ns: None };
        let figures = Figures::derive(setup, &scaled, period);
        (self.marks, self.looked_at) = (by_place(latest), now);

        let mut moves = false;
        for (core, figures) in figures.cores.iter().enumerate() {
            let (Some(method), Some(breakdown)) = (&setup.cores[core].topdown, &figures.topdown)
            else {
                continue;
            };
            if breakdown.problem.is_some() {
                continue;
            }
            for (node, _) in breakdown.shares.iter().chain(&breakdown.evidence) {
                if let Some(figure) = breakdown.figure(&node.name) {
                    self.seen[core].insert(node.name.clone(), (figure, now));
                }
            }
            moves |= self.followers[core].observe(method, breakdown);
        }
        moves && self.apply(counters.events_mut())
    }

    /// After a change of layout, whose groups count from 0.
    pub fn begin_look(&mut self) {
        self.looked_at = Instant::now();
        self.next_look = self.looked_at + self.look_length().min(FIRST_LOOK);
    }

    fn since_mark(&self, latest: &Reading) -> Reading {
        let mut reading = latest.clone();
        if let Some(mark) = self.marks.get(&(latest.site, latest.group)) {
            reading.enabled_ns = latest.enabled_ns.saturating_sub(mark.enabled_ns);
            reading.running_ns = latest.running_ns.saturating_sub(mark.running_ns);
            for (value, earlier) in reading.values.iter_mut().zip(&mark.values) {
                *value = value.saturating_sub(*earlier);
            }
        }
        reading
    }

    /// Takes note of a snapshot of this length, and dates the paused nodes from `origin`.
    pub fn prepare_snapshot(&mut self, length: Duration, origin: Instant, events: &mut EventSet) {
        self.interval = Some(length);
        if !std::mem::take(&mut self.has_moved) {
            return;
        }
        for (steps, seen) in events.steps_mut().zip(&self.seen) {
            let Some(steps) = steps else { continue };
            for (name, (figure, at)) in seen.iter().filter(|it| steps.paused.contains(it.0)) {
                let time_ns = at.saturating_duration_since(origin).as_nanos() as u64;
                steps.last_seen.insert(name.clone(), Sighting { figure: *figure, time_ns });
            }
        }
    }
}

fn by_place(readings: Vec<Reading>) -> BTreeMap<(Site, GroupId), Reading> {
    readings.into_iter().map(|reading| ((reading.site, reading.group), reading)).collect()
}
