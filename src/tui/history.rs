//! Past intervals in bounded memory, and which of them is on screen.

use std::rc::Rc;
use std::sync::Arc;

use crate::analysis::figures::{Count, Figure};
use crate::analysis::frame::Frame;
use crate::analysis::processes::{Process, ProcessSource};
use crate::analysis::profile::{self, Function, Profile};
use crate::analysis::rows::RowTotals;
use crate::analysis::scaling::ScaledCount;
use crate::analysis::snapshot::{Reading, Snapshot, Thread};
use crate::analysis::time_split::{TimeSplit, TimeUse};
use crate::analysis::totals::Totals;

/// Intervals end a moment off their deadline, which a jump of some seconds must allow for.
pub const JITTER_NS: u64 = 5_000_000;
const FRAME_BYTES: usize = 1 << 20;
/// For the readings of threads, processes and CPUs, which can outweigh a frame a hundredfold.
const DETAIL_BYTES: usize = 1 << 20;
/// For the functions, but they never shorten the history to less than a trend's worth of intervals.
const PROFILE_BYTES: usize = 2 << 20;
const FEWEST_PROFILES: usize = 16;
/// What the allocator adds to each block.
const BLOCK: usize = 16;

/// One interval of the history.
#[derive(Debug, Clone)]
pub struct Moment {
    pub frame: Frame,
    /// Each requested counter's total at the end of the interval.
    pub totals: Vec<Option<Figure>>,
}

/// Of single threads, processes and CPUs it keeps only readings and sums. A view that shows their
/// rows derives them.
#[derive(Default)]
pub struct History {
    live: Track,
    /// While frozen: a copy that nothing is evicted from, and the position in it.
    held: Option<(Track, usize)>,
    totals: Totals,
    row_totals: RowTotals,
    /// Once the run has ended.
    whole_run: Option<Moment>,
    has_had_processes: bool,
    has_had_functions: bool,
}

#[derive(Clone, Default)]
struct Track {
    /// How many intervals came before the first one kept.
    evicted: u64,
    moments: Vec<Rc<Moment>>,
    entries: Vec<Entry>,
    frame_bytes: usize,
    detail_bytes: usize,
    profile_bytes: usize,
}

#[derive(Clone)]
struct Entry {
    /// The number of the first interval with the same events and target.
    run_start: u64,
    frame_bytes: usize,
    detail: Option<(Rc<Snapshot>, usize)>,
    profile_bytes: usize,
}

impl History {
    pub fn push(&mut self, frame: Frame, snapshot: Snapshot) {
        self.totals.add(&frame);
        self.row_totals.add(&frame, &snapshot);
        let totals = self.totals.figures(&frame.setup).counts.iter().map(Count::figure).collect();
        self.has_had_processes |= snapshot.per_process.is_some();
        self.has_had_functions |= snapshot.functions.is_some();
        let detailed = snapshot.per_thread.is_some()
            || snapshot.per_process.is_some()
            || frame.setup.target.is_per_cpu();
        self.live.push(Moment { frame, totals }, detailed.then_some(snapshot));
    }

    /// Starts the totals and the charts afresh. The latest interval stays until the next one comes.
    pub fn reset(&mut self) {
        (self.totals, self.row_totals, self.held) = Default::default();
        self.live.evict(self.live.moments.len().saturating_sub(1));
        if let Some(moment) = self.live.moments.last_mut() {
            Rc::make_mut(moment).totals.fill(None);
        }
    }

    pub fn clear(&mut self) {
        let evicted = self.live.evicted + self.live.moments.len() as u64;
        *self = Self { live: Track { evicted, ..Track::default() }, ..Self::default() };
    }

    /// From now on, the screen shows the whole run unless it is frozen.
    pub fn finish(&mut self) {
        let Some(last) = self.live.moments.last() else { return };
        if self.totals.frames == 0 {
            return;
        }
        let frame = self.totals.frame(last.frame.setup.clone(), last.frame.time_ns);
        self.whole_run = Some(Moment { frame, totals: last.totals.clone() });
    }

    pub fn is_frozen(&self) -> bool {
        self.held.is_some()
    }

    pub fn shows_whole_run(&self) -> bool {
        self.whole_run.is_some() && !self.is_frozen()
    }

    pub fn freeze(&mut self) {
        if !self.is_frozen() {
            self.hold(self.live.moments.len().saturating_sub(1));
        }
    }

    pub fn thaw(&mut self) {
        self.held = None;
    }

    fn hold(&mut self, position: usize) {
        self.held = (position < self.live.moments.len()).then(|| (self.live.clone(), position));
    }

    /// The number of the first interval that is kept.
    pub fn oldest(&self) -> u64 {
        self.live.evicted
    }

    /// Freezes on the interval of this number.
    pub fn show(&mut self, number: u64) {
        self.hold(number.saturating_sub(self.live.evicted) as usize);
    }

    /// Gives the frozen interval its snapshot back.
    pub fn restore_detail(&mut self, snapshot: Snapshot) {
        if let Some((track, position)) = &mut self.held {
            track.entries[*position].detail = Some((Rc::new(snapshot), 0));
        }
    }

    /// Freezes, and moves one interval. False if there is none that way.
    pub fn step(&mut self, forward: bool) -> bool {
        self.freeze();
        let Some((held, position)) = &mut self.held else { return false };
        let Some(wanted) = position.checked_add_signed(if forward { 1 } else { -1 }) else {
            return false;
        };
        if wanted < held.moments.len() {
            *position = wanted;
            return true;
        }
        let newer = (held.evicted + wanted as u64).saturating_sub(self.live.evicted) as usize;
        let exists = newer < self.live.moments.len();
        if exists {
            self.hold(newer);
        }
        exists
    }

    /// Freezes, and moves by some seconds. False if the history ends first.
    pub fn seek(&mut self, seconds: i64) -> bool {
        let (from_ns, forward) = (self.time_ns(), seconds > 0);
        let distance_ns = seconds.unsigned_abs().saturating_mul(1_000_000_000);
        while self.time_ns().abs_diff(from_ns) < distance_ns.saturating_sub(JITTER_NS) {
            if !self.step(forward) {
                return false;
            }
        }
        true
    }

    fn place(&self) -> Option<(&Track, usize)> {
        match &self.held {
            Some((track, position)) => Some((track, *position)),
            None => Some((&self.live, self.live.moments.len().checked_sub(1)?)),
        }
    }

    /// The end of the interval on screen.
    pub fn time_ns(&self) -> u64 {
        self.place().map_or(0, |(track, position)| track.moments[position].frame.time_ns)
    }

    pub fn latest(&self) -> Option<&Frame> {
        self.live.moments.last().map(|moment| &moment.frame)
    }

    /// Names the interval on screen, so that what is derived from it can be kept.
    pub fn stamp(&self) -> Option<u64> {
        self.place().map(|(track, position)| track.evicted + position as u64)
    }

    pub fn shows_latest(&self) -> bool {
        self.stamp().map(|number| number + 1)
            == Some(self.live.evicted + self.live.moments.len() as u64)
    }

    /// Up to the latest interval, whichever is on screen.
    pub fn totals(&self) -> (&Totals, &RowTotals) {
        (&self.totals, &self.row_totals)
    }

    /// The raw snapshot on screen, if it has rows and is still kept.
    pub fn detail(&self) -> Option<&Snapshot> {
        let (track, position) = self.place()?;
        track.entries[position].detail.as_ref().map(|(snapshot, _)| &**snapshot)
    }

    /// The latest interval before the one on screen in which the times of rows were read.
    pub fn earlier_with_times(&self) -> Option<(&Frame, &Snapshot)> {
        let (track, position) = self.place()?;
        let run_start = track.entries[position].run_start;
        for (moment, entry) in track.moments.iter().zip(&track.entries).take(position).rev() {
            let (snapshot, _) = entry.detail.as_ref()?;
            if entry.run_start != run_start {
                break;
            }
            // Processes that exit bring their times in any interval.
            let threads = snapshot.per_thread.as_ref().is_some_and(|own| !own.times.is_empty());
            let mut processes = snapshot.per_process.iter().flat_map(|own| &own.processes);
            if threads || processes.any(|one| !one.exited && one.time_split.is_some()) {
                return Some((&moment.frame, snapshot));
            }
        }
        None
    }

    pub fn has_had_processes(&self) -> bool {
        self.has_had_processes
    }

    pub fn has_had_functions(&self) -> bool {
        self.has_had_functions
    }

    /// The estimate for the interval on screen. The whole run has none.
    pub fn slowdown(&self) -> Option<(f64, ProcessSource)> {
        if self.shows_whole_run() {
            return None;
        }
        let rows = self.detail()?.per_process.as_ref()?;
        Some((rows.slowdown?, rows.source))
    }

    /// The moment on screen, and those with the same events and target that lead up to it.
    pub fn shown(&self) -> Option<(&Moment, &[Rc<Moment>])> {
        let (track, position) = self.place()?;
        let start = track.entries[position].run_start.saturating_sub(track.evicted) as usize;
        let moment = match &self.whole_run {
            Some(whole_run) if !self.is_frozen() => whole_run,
            _ => &track.moments[position],
        };
        Some((moment, &track.moments[start..=position]))
    }
}

impl Track {
    fn push(&mut self, moment: Moment, detail: Option<Snapshot>) {
        let run_start = match self.moments.last().zip(self.entries.last()) {
            Some((last, entry)) if last.frame.setup.serial == moment.frame.setup.serial => {
                entry.run_start
            }
            _ => self.evicted + self.moments.len() as u64,
        };
        let before = self.entries.last().and_then(|entry| entry.detail.as_ref());
        let detail = detail.map(|snapshot| {
            let bytes = detail_bytes(&snapshot, before.map(|(snapshot, _)| &**snapshot));
            self.detail_bytes += bytes;
            (Rc::new(snapshot), bytes)
        });
        let frame_bytes = frame_bytes(&moment.frame);
        self.frame_bytes += frame_bytes;
        let profile_bytes = moment.frame.functions.as_deref().map_or(0, profile_bytes);
        self.profile_bytes += profile_bytes;
        self.moments.push(Rc::new(moment));
        self.entries.push(Entry { run_start, frame_bytes, detail, profile_bytes });
        while self.frame_bytes > FRAME_BYTES && self.moments.len() > 1 {
            self.evict(1);
        }
        while self.profile_bytes > PROFILE_BYTES && self.moments.len() > FEWEST_PROFILES {
            self.evict(1);
        }
        let older = self.entries.len() - 1;
        for entry in &mut self.entries[..older] {
            if self.detail_bytes <= DETAIL_BYTES {
                break;
            }
            self.detail_bytes -= entry.detail.take().map_or(0, |(_, bytes)| bytes);
        }
    }

    fn evict(&mut self, count: usize) {
        self.evicted += count as u64;
        self.moments.drain(..count);
        for entry in self.entries.drain(..count) {
            self.frame_bytes -= entry.frame_bytes;
            self.profile_bytes -= entry.profile_bytes;
            self.detail_bytes -= entry.detail.map_or(0, |(_, bytes)| bytes);
        }
    }
}

fn frame_bytes(frame: &Frame) -> usize {
    let groups = frame.setup.groups.iter();
    let shares = frame.figures.cores.iter().flat_map(|core| &core.topdown);
    size_of::<(Moment, Entry)>()
        + 8 * BLOCK
        + groups
            .map(|group| 3 * BLOCK + group.members.len() * size_of::<ScaledCount>())
            .sum::<usize>()
        + frame.figures.counts.len() * size_of::<(Count, Option<Figure>)>()
        + size_of_val(&frame.figures.metrics[..])
        + size_of_val(&frame.figures.cores[..])
        + shares.map(|topdown| 2 * size_of_val(&topdown.shares[..])).sum::<usize>()
        + frame.cost.durations.buckets().count() * size_of::<(u64, u64)>()
        + 2 * size_of_val(&frame.warnings[..])
        + frame.time_split.as_ref().map_or(0, split_bytes)
}

/// A function's name is shared by all who hold it.
fn profile_bytes(profile: &Profile) -> usize {
    let name_bytes = |entry: &profile::Entry| {
        let bytes = size_of::<Function>() + 3 * BLOCK + entry.function.name.len();
        bytes / Arc::strong_count(&entry.function)
    };
    size_of_val(&profile.entries[..]) + profile.entries.iter().map(name_bytes).sum::<usize>()
}

fn detail_bytes(snapshot: &Snapshot, before: Option<&Snapshot>) -> usize {
    let readings = |readings: &Vec<Reading>| {
        readings.capacity() * size_of::<Reading>()
            + readings.iter().map(|reading| BLOCK + 8 * reading.values.capacity()).sum::<usize>()
    };
    let threads = snapshot.per_thread.as_ref().map_or(0, |now| {
        let before = before.and_then(|before| before.per_thread.as_ref());
        let shared = before.is_some_and(|before| Arc::ptr_eq(&before.threads, &now.threads));
        let names = if shared { 0 } else { now.threads.len() * (size_of::<Thread>() + 2 * BLOCK) };
        let splits: usize = now.times.iter().map(|(_, split)| split_bytes(split)).sum();
        names + readings(&now.readings) + size_of_val(&now.times[..]) + splits
    });
    let processes = snapshot.per_process.as_ref().map_or(0, |now| {
        now.processes.capacity() * size_of::<Process>()
            + now.processes.iter().map(process_bytes).sum::<usize>()
            + readings(&now.readings)
    });
    size_of::<Snapshot>()
        + 4 * BLOCK
        + readings(&snapshot.readings)
        + size_of_val(&snapshot.busy_ns[..])
        + 2 * snapshot.cost.durations.buckets().count() * size_of::<(u64, u64)>()
        + threads
        + processes
}

/// What it holds on the heap.
fn process_bytes(process: &Process) -> usize {
    let texts = [Some(&process.name), process.user.as_ref(), process.cgroup.as_ref()];
    texts.into_iter().flatten().map(|text| BLOCK + text.capacity()).sum::<usize>()
        + process.time_split.as_ref().map_or(0, split_bytes)
}

fn split_bytes(split: &TimeSplit) -> usize {
    BLOCK + split.parts_ns.capacity() * size_of::<(TimeUse, u64)>()
}
