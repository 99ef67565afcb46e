//! The recording groups of one CPU. One of them runs at a time.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Instant;

use perf_event_open_sys::bindings::PERF_RECORD_LOST;

use super::load::SwitchLoad;
use super::rota::Rota;
use super::slicer::Slicer;
use crate::analysis::snapshot::{Reading, Site};
use crate::kernel::descriptor::Subject;
use crate::kernel::process::monotonic_ns;
use crate::kernel::ring::{Ring, page_bytes};
use crate::kernel::switch_records::{Counts, RecordingGroup};
use crate::sampler::counters::Times;
use crate::sampler::health::SiteTimes;

#[derive(Debug)]
struct Turn {
    group: RecordingGroup,
    /// As of the last read, the last `take` and the last `inspect`.
    latest: Counts,
    reported: Counts,
    inspected_ns: u64,
    /// As of the last record or read.
    switches: u64,
}

#[derive(Debug)]
pub struct CpuRecorder {
    pub cpu: u32,
    pub rota: Arc<Rota>,
    pub slicer: Slicer,
    pub load: SwitchLoad,
    turns: Vec<Turn>,
    current: usize,
    ring: Ring,
    scratch: Vec<u8>,
    /// Records may still come from before the switches wrote theirs again.
    may_estimate: bool,
    /// Its next readings miss a part of their interval.
    partial: bool,
    is_read: bool,
}

impl CpuRecorder {
    pub fn open(
        cpu: u32,
        subject: Subject,
        rota: Arc<Rota>,
        data_pages: usize,
        record_cost_ns: Option<u64>,
    ) -> io::Result<Self> {
        let (software, wake_bytes) = (rota.software(), (data_pages * page_bytes() / 4) as u32);
        let mut turns: Vec<Turn> = Vec::new();
        for turn in 0..rota.turns() {
            let group = RecordingGroup::open(rota.hardware(turn), &software, subject, wake_bytes)?;
            let latest = group.read(&mut Vec::new()).unwrap_or_default();
            let reported = latest.clone();
            turns.push(Turn { group, latest, reported, inspected_ns: 0, switches: 0 });
        }
        let ring = turns[0].group.map(data_pages)?;
        for turn in &turns[1..] {
            turn.group.write_beside(&turns[0].group)?;
        }
        turns[0].group.set_running(true);
        Ok(Self {
            cpu,
            slicer: Slicer::new(turns.len()),
            load: SwitchLoad::new(record_cost_ns, monotonic_ns()),
            rota,
            turns,
            current: 0,
            ring,
            scratch: Vec::new(),
            may_estimate: false,
            partial: true,
            is_read: false,
        })
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.turns[0].group.ring_owner().as_fd()
    }

    /// Reads the group that runs. `durations_ns` gets the time that the read took.
    pub fn read(&mut self, durations_ns: &mut Vec<u64>) {
        let (turn, started) = (&mut self.turns[self.current], Instant::now());
        let counts = turn.group.read(&mut self.scratch);
        self.is_read = counts.is_some();
        if let Some(counts) = counts {
            durations_ns.push(started.elapsed().as_nanos() as u64);
            turn.latest = counts;
        } else {
            turn.group.set_running(true);
            self.partial = true;
        }
    }

    /// Hands the new records to the slicer, with no system call unless the method must change.
    pub fn drain(&mut self) {
        self.drain_around(|_| (), false);
    }

    /// Ends the interval at the last `read`. Nothing may have been drained since.
    pub fn end_interval(&mut self) {
        self.drain_around(Slicer::end_interval, true);
    }

    /// With `cuts`, the last read takes its place among the records, followed by `at_cut`.
    fn drain_around(&mut self, at_cut: impl Fn(&mut Slicer), mut cuts: bool) {
        let Self { slicer, turns, current, may_estimate, is_read, .. } = self;
        let Turn { group, latest, switches, .. } = &mut turns[*current];
        let cut = |slicer: &mut Slicer| {
            if *is_read {
                slicer.cut(*current, latest.clone());
            } else {
                slicer.break_off();
            }
            at_cut(slicer);
        };
        let switches_before = *switches;
        self.ring.drain(&mut self.scratch, |record| {
            if record.kind == PERF_RECORD_LOST {
                slicer.break_off();
            } else if let Some(sample) = group.parse(record) {
                if cuts && *is_read && sample.counts.clock_ns > latest.clock_ns {
                    cut(slicer);
                    cuts = false;
                }
                *switches = sample.counts.switches;
                let is_switch = !sample.by_timer;
                slicer.record(*current, sample, *may_estimate);
                *may_estimate &= self.load.uses_timer || !is_switch;
            }
        });
        if cuts {
            cut(slicer);
        }
        *switches = latest.switches.max(*switches);
        if self.load.observe(switches.saturating_sub(switches_before), monotonic_ns()) {
            self.follow_load();
        }
    }

    fn follow_load(&mut self) {
        let uses_timer = self.load.uses_timer;
        let method = if uses_timer { "by a timer" } else { "at each switch" };
        log::debug!("CPU {}: records {method}", self.cpu);
        self.may_estimate = true;
        for Turn { group, .. } in &self.turns {
            group.record_switches(!uses_timer);
            group.record_by_timer(uses_timer);
        }
    }

    /// A task that stays on its CPU writes no record, so the timer is asked who it is.
    pub fn ask_timer(&self, on: bool) {
        if !self.load.uses_timer {
            self.turns[self.current].group.record_by_timer(on);
        }
    }

    pub fn next_turn(&mut self) {
        if self.turns.len() < 2 {
            return;
        }
        let next = (self.current + 1) % self.turns.len();
        let turn = &mut self.turns[self.current];
        // A group that has lost its counters is not stopped by this, and its read fails.
        turn.group.set_running(false);
        let counts = turn.group.read(&mut self.scratch);
        self.is_read = counts.is_some();
        self.partial |= !self.is_read;
        turn.latest = counts.unwrap_or_else(|| turn.latest.clone());
        self.turns[next].group.set_running(true);
        self.drain_turn(next);
    }

    /// The ring has the last records of the turn that ended, then the first ones of `next`.
    fn drain_turn(&mut self, next: usize) {
        let Self { slicer, turns, current, may_estimate, .. } = self;
        let (mut later, mut switches) = (Vec::new(), 0);
        self.ring.drain(&mut self.scratch, |record| {
            if record.kind == PERF_RECORD_LOST {
                slicer.break_off();
            } else if let Some(sample) = turns[*current].group.parse(record) {
                slicer.record(*current, sample, *may_estimate);
            } else {
                later.extend(turns[next].group.parse(record));
            }
        });
        let ended = &mut turns[*current];
        if self.is_read {
            slicer.cut(*current, ended.latest.clone());
            switches = ended.latest.switches.saturating_sub(ended.switches);
            ended.switches = ended.latest.switches;
        } else {
            slicer.break_off();
        }
        *current = next;
        for sample in later {
            slicer.record(next, sample, *may_estimate);
        }
        if self.load.observe(switches, monotonic_ns()) {
            self.follow_load();
        }
    }

    /// Adds the totals of the core groups, between the last `take` and the last `read`.
    pub fn take(&mut self, readings: &mut Vec<Reading>) {
        let mut moved = Vec::new();
        for turn in &mut self.turns {
            moved.push(turn.latest.since(&turn.reported));
            turn.reported.clone_from(&turn.latest);
        }
        let enabled_ns = moved.iter().map(|counts| counts.clock_ns).sum();
        let partial = std::mem::replace(&mut self.partial, !self.is_read);
        if enabled_ns == 0 && !partial {
            return;
        }
        for (spec, Counts { clock_ns: running_ns, mut values, .. }) in
            self.rota.core.iter().zip(moved)
        {
            values.resize(spec.members.len(), 0);
            let (site, group) = (Site::Cpu(self.cpu), spec.group.id);
            readings.push(Reading { site, group, enabled_ns, running_ns, values, partial });
        }
        let starved = self.rota.left_out.iter().filter(|spec| spec.is_core());
        readings.extend(starved.map(|spec| spec.missed(Site::Cpu(self.cpu), enabled_ns)));
    }

    /// The totals of the core groups, each as of its last read.
    pub fn since_opened(&self) -> impl Iterator<Item = Reading> {
        let enabled_ns = self.turns.iter().map(|turn| turn.latest.clock_ns).sum();
        self.rota.core.iter().zip(&self.turns).map(move |(spec, turn)| {
            let Counts { clock_ns: running_ns, mut values, .. } = turn.latest.clone();
            values.resize(spec.members.len(), 0);
            let (site, group) = (Site::Cpu(self.cpu), spec.group.id);
            Reading { site, group, enabled_ns, running_ns, values, partial: false }
        })
    }

    /// Each core group's times since the last call.
    pub fn inspect(&mut self, times: &mut SiteTimes) {
        for (spec, turn) in self.rota.core.iter().zip(&mut self.turns) {
            let running_ns = turn.latest.clock_ns.saturating_sub(turn.inspected_ns);
            turn.inspected_ns = turn.latest.clock_ns;
            times.groups.push((spec.group.id, Times { enabled_ns: running_ns, running_ns }));
        }
    }
}
