//! One open group, and how far it has moved.

use std::io;
use std::time::{Duration, Instant};

use super::group_spec::GroupSpec;
use crate::analysis::ids::GroupId;
use crate::analysis::snapshot::{Reading, Site};
use crate::events::Domain;
use crate::kernel::descriptor::{self, GroupCounts, Options, ReadError, Subject};

/// What one pass of reads over many groups shares.
#[derive(Debug)]
pub struct ReadPass {
    buffer: Vec<u8>,
    /// Of each read() that gave counts.
    pub durations_ns: Vec<u64>,
    /// How much longer this pass may wait for groups that are changing.
    patience: Duration,
}

impl ReadPass {
    pub fn new(patience: Duration) -> Self {
        Self { buffer: Vec::new(), durations_ns: Vec::new(), patience }
    }

    /// For the last read of a group, whose counts would otherwise be lost.
    pub fn last() -> Self {
        Self::new(Duration::from_millis(200))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Times {
    pub enabled_ns: u64,
    pub running_ns: u64,
}

impl Times {
    fn since(self, earlier: Self) -> Self {
        Self {
            enabled_ns: self.enabled_ns.saturating_sub(earlier.enabled_ns),
            running_ns: self.running_ns.saturating_sub(earlier.running_ns),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Sound,
    /// The latest read failed.
    Unread,
    /// Its CPU went offline, so it will never count again.
    Dissolved,
}

#[derive(Debug, Clone, Copy, Default)]
struct MemberCount {
    latest: u64,
    reported: u64,
}

#[derive(Debug)]
pub struct OpenGroup {
    descriptors: descriptor::Group,
    pub id: GroupId,
    pub domain: Domain,
    pub pinned: bool,
    gauge: bool,
    condition: Condition,
    latest: Times,
    reported: Times,
    inspected: Times,
    counts: Vec<MemberCount>,
    moved: bool,
    partial: bool,
}

impl OpenGroup {
    /// It is not started yet.
    pub fn open(spec: &GroupSpec, subject: Subject, options: Options) -> io::Result<Self> {
        Ok(Self {
            descriptors: spec.open(subject, options)?,
            id: spec.group.id,
            domain: spec.group.domain,
            pinned: spec.group.pinned,
            gauge: spec.gauge,
            condition: Condition::Sound,
            latest: Times::default(),
            reported: Times::default(),
            inspected: Times::default(),
            counts: vec![MemberCount::default(); spec.members.len()],
            moved: false,
            partial: false,
        })
    }

    pub fn start(&self) -> io::Result<()> {
        self.descriptors.leader().enable()
    }

    pub fn condition(&self) -> Condition {
        self.condition
    }

    /// Since it was opened, as of the last read.
    pub fn times(&self) -> Times {
        self.latest
    }

    pub fn has_moved(&self) -> bool {
        self.moved
    }

    pub fn read(&mut self, pass: &mut ReadPass) {
        self.condition = loop {
            let started = Instant::now();
            match self.descriptors.read(&mut pass.buffer) {
                Ok(counts) => {
                    pass.durations_ns.push(started.elapsed().as_nanos() as u64);
                    self.update(counts);
                    break Condition::Sound;
                }
                // Sleeping lets the exiting thread finish, even on our own CPU.
                Err(ReadError::Changing) if !pass.patience.is_zero() => {
                    std::thread::sleep(Duration::from_micros(20));
                    pass.patience = pass.patience.saturating_sub(started.elapsed());
                }
                Err(ReadError::Evicted) if self.pinned => {
                    let _ = self.start();
                    break Condition::Unread;
                }
                Err(ReadError::Evicted | ReadError::Dissolved) => {
                    self.read_remains(pass);
                    break Condition::Dissolved;
                }
                Err(ReadError::Changing | ReadError::Other(_)) => break Condition::Unread,
            }
        };
    }

    fn update(&mut self, counts: GroupCounts<'_>) {
        let times = Times { enabled_ns: counts.enabled_ns, running_ns: counts.running_ns };
        self.moved |= self.gauge || times != self.latest;
        self.latest = times;
        for (count, value) in self.counts.iter_mut().zip(counts.values()) {
            self.moved |= count.latest != value;
            count.latest = value;
        }
    }

    /// Keeps what was counted before the CPU went offline.
    fn read_remains(&mut self, pass: &mut ReadPass) {
        match self.descriptors.read_dissolved(&mut pass.buffer) {
            Some(counts) if counts.values().len() == self.counts.len() => self.update(counts),
            // The time since the last read was not counted, as far as we can tell.
            Some(counts) => self.latest.enabled_ns = counts.enabled_ns,
            None => {}
        }
    }

    /// What has moved between the last `take` and the last `read`. `site_moved` says whether any
    /// group of the same thread or CPU has.
    pub fn take(&mut self, site: Site, site_moved: bool) -> Option<Reading> {
        let missed = self.condition != Condition::Sound;
        // A pinned group without counters stands still, which must not pass for an idle target.
        if !(self.moved || missed || (self.pinned && site_moved)) {
            self.partial = false;
            return None;
        }
        let Times { enabled_ns, running_ns } = self.latest.since(self.reported);
        self.reported = self.latest;
        self.moved = false;
        let mut values = Vec::with_capacity(self.counts.len());
        for count in &mut self.counts {
            values.push(count.latest.saturating_sub(if self.gauge { 0 } else { count.reported }));
            count.reported = count.latest;
        }
        let partial = self.partial || missed;
        // What a missed read leaves out turns up in the next interval, so that is marked too.
        self.partial = missed;
        Some(Reading { site, group: self.id, enabled_ns, running_ns, values, partial })
    }

    /// As of the last read.
    pub fn since_opened(&self, site: Site) -> Reading {
        let Times { enabled_ns, running_ns } = self.latest;
        let values = self.counts.iter().map(|count| count.latest).collect();
        Reading { site, group: self.id, enabled_ns, running_ns, values, partial: false }
    }

    /// Its times since the last call.
    pub fn inspect(&mut self) -> Times {
        self.latest.since(std::mem::replace(&mut self.inspected, self.latest))
    }

    /// Its next reading misses a part of its interval.
    pub fn mark_partial(&mut self) {
        self.partial = true;
    }

    /// Moves a part of a member's last reading into its next one.
    pub fn defer(&mut self, member: usize, amount: u64, is_guess: bool) {
        let count = &mut self.counts[member];
        count.reported = count.reported.saturating_sub(amount);
        self.moved = true;
        self.partial |= is_guess;
    }
}
