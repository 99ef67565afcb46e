//! A group on one CPU that writes its counts to a ring at each context switch, or by a timer.

use std::io;
use std::time::Instant;

use perf_event_open_sys::bindings as sys;

use super::descriptor::{Descriptor, Group, Member, Options, Records, Subject};
use super::known_work::touch_pages;
use super::ring::{Record, Ring};
use crate::events::{Encoding, Modifiers, generic};

const TIMER_PERIOD_NS: u64 = 1_000_000;

/// What a group has counted since it was opened, or between two moments.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Counts {
    /// For how long it has been on its CPU.
    pub clock_ns: u64,
    pub switches: u64,
    /// The hardware events, then the software ones.
    pub values: Vec<u64>,
}

impl Counts {
    pub fn add(&mut self, more: &Self) {
        self.clock_ns += more.clock_ns;
        self.switches += more.switches;
        for (sum, value) in self.values.iter_mut().zip(&more.values) {
            *sum += value;
        }
    }

    pub fn since(&self, earlier: &Self) -> Self {
        let mut values = self.values.clone();
        for (value, before) in values.iter_mut().zip(&earlier.values) {
            *value = value.saturating_sub(*before);
        }
        Self {
            clock_ns: self.clock_ns.saturating_sub(earlier.clock_ns),
            switches: self.switches.saturating_sub(earlier.switches),
            values,
        }
    }
}

/// The task that was on the CPU when a record was written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Occupant {
    /// Both are 0 for the idle task and outside our PID namespace, and `NO_ID` once it is reaped.
    pub pid: u32,
    pub tid: u32,
    /// The inode of its cgroup's directory, or 0.
    pub cgroup: u64,
}

pub const NO_ID: u32 = u32::MAX;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sample {
    pub occupant: Occupant,
    /// By `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    /// Otherwise the occupant was leaving the CPU.
    pub by_timer: bool,
    pub counts: Counts,
}

/// Our four members stand between the hardware events and the software ones. The kernel tells the
/// members of a switch from last to first, so a record holds the switch that it is written for.
const CLOCK: usize = 0;
const ON_SWITCH: usize = 1;
const ON_TIMER: usize = 2;
const SWITCHES: usize = 3;
const OWN_MEMBERS: usize = 4;

fn own(encoding: Encoding) -> Member {
    Member { encoding, modifiers: Modifiers::default() }
}

/// Each counter of switches slows every switch, so ours stands in for the software event that is
/// the same. Gives the position of that event.
fn shared_switches(software: &[Member]) -> Option<usize> {
    software.iter().position(|member| *member == own(generic::CONTEXT_SWITCHES))
}

/// How many a `RecordingGroup` of these events takes.
pub fn descriptors(hardware: &[Member], software: &[Member]) -> usize {
    hardware.len() + OWN_MEMBERS + software.len() - usize::from(shared_switches(software).is_some())
}

#[derive(Debug)]
pub struct RecordingGroup {
    group: Group,
    hardware: usize,
    shared_switches: Option<usize>,
    switch_id: u64,
    timer_id: u64,
}

impl RecordingGroup {
    /// It is pinned, as a group that is rotated out writes no record. It opens stopped, and with
    /// its timer off. Its records go nowhere before `map` or `write_beside`.
    pub fn open(
        hardware: &[Member],
        software: &[Member],
        subject: Subject,
        wake_bytes: u32,
    ) -> io::Result<Self> {
        Self::triggered_by(generic::CONTEXT_SWITCHES, hardware, software, subject, wake_bytes)
    }

    fn triggered_by(
        trigger: Encoding,
        hardware: &[Member],
        software: &[Member],
        subject: Subject,
        wake_bytes: u32,
    ) -> io::Result<Self> {
        let silent = Options { pinned: true, records: Records::OnlyClock, ..Options::default() };
        let writing =
            |period| Options { records: Records::Counts { period, wake_bytes }, ..silent };
        let mut group =
            Group::open(&[hardware, &[own(generic::CPU_CLOCK)]].concat(), subject, silent)?;
        let switch_id = group.add(own(trigger), subject, writing(1))?.id()?;
        let timer = group.add(own(generic::CPU_CLOCK), subject, writing(TIMER_PERIOD_NS))?;
        timer.disable()?;
        let timer_id = timer.id()?;
        group.add(own(generic::CONTEXT_SWITCHES), subject, silent)?;
        let shared_switches = shared_switches(software);
        for (position, member) in software.iter().enumerate() {
            if shared_switches != Some(position) {
                group.add(*member, subject, silent)?;
            }
        }
        Ok(Self { group, hardware: hardware.len(), shared_switches, switch_id, timer_id })
    }

    fn own(&self, member: usize) -> &Descriptor {
        self.group.member(self.hardware + member)
    }

    /// It becomes readable as the ring fills.
    pub fn ring_owner(&self) -> &Descriptor {
        self.own(ON_SWITCH)
    }

    pub fn map(&self, data_pages: usize) -> io::Result<Ring> {
        let ring = Ring::map(self.ring_owner(), data_pages)?;
        self.own(ON_TIMER).write_to(self.ring_owner())?;
        Ok(ring)
    }

    /// Shares the ring that `first` has mapped.
    pub fn write_beside(&self, first: &Self) -> io::Result<()> {
        self.own(ON_SWITCH).write_to(first.ring_owner())?;
        self.own(ON_TIMER).write_to(first.ring_owner())
    }

    // These fail only on a CPU that has gone offline, which the next read tells of.

    pub fn set_running(&self, on: bool) {
        let _ = self.group.leader().set_enabled(on);
    }

    pub fn record_switches(&self, on: bool) {
        // In a group of software events, the kernel starts this member only with its leader.
        let restarts = on && self.hardware == 0;
        if restarts {
            self.set_running(false);
        }
        let _ = self.own(ON_SWITCH).set_enabled(on);
        if restarts {
            self.set_running(true);
        }
    }

    pub fn record_by_timer(&self, on: bool) {
        let _ = self.own(ON_TIMER).set_enabled(on);
    }

    /// None if it has lost its counters or its CPU.
    pub fn read(&self, buffer: &mut Vec<u8>) -> Option<Counts> {
        Some(self.counts(self.group.read(buffer).ok()?.values()))
    }

    fn counts(&self, values: impl Iterator<Item = u64>) -> Counts {
        let mut values: Vec<u64> = values.collect();
        let own = &values[self.hardware..];
        let (clock_ns, switches) = (own[CLOCK], own[SWITCHES]);
        values.drain(self.hardware..self.hardware + OWN_MEMBERS);
        if let Some(position) = self.shared_switches {
            values.insert(self.hardware + position, switches);
        }
        Counts { clock_ns, switches, values }
    }

    /// None for a record of another kind or group.
    pub fn parse(&self, record: Record<'_>) -> Option<Sample> {
        let (words, _) = record.body.as_chunks::<8>();
        let ([id, ids, time, members, _enabled, _running], rest) = words.split_first_chunk()?;
        let id = u64::from_ne_bytes(*id);
        let is_whole = u64::from_ne_bytes(*members) == self.group.members() as u64;
        let is_ours = id == self.switch_id || id == self.timer_id;
        if record.kind != sys::PERF_RECORD_SAMPLE || !is_ours || !is_whole {
            return None;
        }
        let (values, cgroup) = rest.split_at_checked(self.group.members())?;
        let (ids, _) = ids.as_chunks::<4>();
        let occupant = Occupant {
            pid: u32::from_ne_bytes(ids[0]),
            tid: u32::from_ne_bytes(ids[1]),
            cgroup: cgroup.first().copied().map_or(0, u64::from_ne_bytes),
        };
        Some(Sample {
            occupant,
            time_ns: u64::from_ne_bytes(*time),
            by_timer: id == self.timer_id,
            counts: self.counts(values.iter().copied().map(u64::from_ne_bytes)),
        })
    }
}

/// What one record of these events costs the CPU that writes it. A page fault writes the same
/// record as a switch, and needs no second thread, so other load does not disturb the figure.
/// None if the group does not run here.
pub fn record_cost_ns(hardware: &[Member], software: &[Member]) -> Option<u64> {
    const FAULTS: usize = 32;
    const ROUNDS: usize = 5;
    let subject = Subject::THIS_THREAD;
    let group =
        RecordingGroup::triggered_by(generic::PAGE_FAULTS, hardware, software, subject, u32::MAX);
    let group = group.ok()?;
    let mut ring = group.map(4).ok()?;
    group.set_running(true);
    let (mut least_ns, mut records, mut scratch) = ([u64::MAX; 2], 0, Vec::new());
    for writes in [false, true].repeat(ROUNDS) {
        group.record_switches(writes);
        let started = Instant::now();
        touch_pages(FAULTS).ok()?;
        let least_ns = &mut least_ns[usize::from(writes)];
        *least_ns = (started.elapsed().as_nanos() as u64).min(*least_ns);
        ring.drain(&mut scratch, |_| records += 1);
    }
    (records >= FAULTS).then(|| least_ns[1].saturating_sub(least_ns[0]) / FAULTS as u64)
}
