//! The open groups of one thread or CPU, and how far each has moved.

use std::io;
use std::time::{Duration, Instant};

use super::pattern::Pattern;
use super::sleep_watch::SleepWatch;
use crate::analysis::ids::GroupId;
use crate::analysis::snapshot::{Reading, Site};
use crate::events::Domain;
use crate::kernel::descriptor::{self, Options, ReadError, Subject};

/// What one pass over all stations shares.
#[derive(Debug)]
pub struct Reader {
    buffer: Vec<u8>,
    /// Of each read() that gave counts.
    pub durations_ns: Vec<u64>,
    /// How much longer this pass may wait for groups that are changing.
    patience: Duration,
}

impl Reader {
    pub fn new(patience: Duration) -> Self {
        Self { buffer: Vec::new(), durations_ns: Vec::new(), patience }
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
enum Condition {
    Sound,
    /// The latest read failed.
    Unread,
    /// Its CPU went offline, so it will never count again.
    Dissolved,
}

#[derive(Debug)]
struct Meter {
    descriptors: descriptor::Group,
    group: GroupId,
    domain: Domain,
    pinned: bool,
    gauge: bool,
    condition: Condition,
    latest: Times,
    reported: Times,
    inspected: Times,
    /// Each member's latest and reported count.
    counts: Vec<(u64, u64)>,
    moved: bool,
    partial: bool,
}

impl Meter {
    fn refresh(&mut self, reader: &mut Reader) {
        self.condition = loop {
            let started = Instant::now();
            match self.descriptors.read(&mut reader.buffer) {
                Ok(counts) => {
                    reader.durations_ns.push(started.elapsed().as_nanos() as u64);
                    let times =
                        Times { enabled_ns: counts.enabled_ns, running_ns: counts.running_ns };
                    self.moved |= self.gauge || times != self.latest;
                    self.latest = times;
                    for ((latest, _), value) in self.counts.iter_mut().zip(counts.values()) {
                        self.moved |= *latest != value;
                        *latest = value;
                    }
                    break Condition::Sound;
                }
                // Sleeping lets the exiting thread finish, even on our own CPU.
                Err(ReadError::Changing) if !reader.patience.is_zero() => {
                    std::thread::sleep(Duration::from_micros(20));
                    reader.patience = reader.patience.saturating_sub(started.elapsed());
                }
                Err(ReadError::Evicted) if self.pinned => {
                    let _ = self.descriptors.leader().enable();
                    break Condition::Unread;
                }
                Err(ReadError::Evicted | ReadError::Dissolved) => break Condition::Dissolved,
                Err(ReadError::Changing | ReadError::Other(_)) => break Condition::Unread,
            }
        };
    }

    fn take(&mut self, site: Site, site_moved: bool) -> Option<Reading> {
        let missed = self.condition != Condition::Sound;
        // A pinned group without counters stands still, which must not pass for an idle target.
        if !(self.moved || missed || (self.pinned && site_moved)) {
            return None;
        }
        let times = self.latest.since(self.reported);
        self.reported = self.latest;
        self.moved = false;
        let advance = |(latest, reported): &mut (u64, u64)| {
            let before = if self.gauge { 0 } else { *reported };
            *reported = *latest;
            latest.saturating_sub(before)
        };
        Some(Reading {
            site,
            group: self.group,
            enabled_ns: times.enabled_ns,
            running_ns: times.running_ns,
            values: self.counts.iter_mut().map(advance).collect(),
            // What a missed read leaves out turns up in the next interval, so that is marked too.
            partial: std::mem::replace(&mut self.partial, missed) || missed,
        })
    }
}

#[derive(Debug)]
pub struct Station {
    pub site: Site,
    meters: Vec<Meter>,
    pub sleep_watch: Option<SleepWatch>,
}

/// A group that did not open.
#[derive(Debug, thiserror::Error)]
#[error("`{event}` does not open: {cause}")]
pub struct OpenError {
    pub event: String,
    pub cause: io::Error,
}

impl OpenError {
    pub fn is(&self, errno: i32) -> bool {
        self.cause.raw_os_error() == Some(errno)
    }
}

impl Station {
    /// Opens the groups in order, and starts them unless they wait for an exec.
    pub fn open<'a>(
        subject: Subject,
        patterns: impl IntoIterator<Item = &'a Pattern>,
        options: Options,
    ) -> Result<Self, OpenError> {
        let meter = |pattern: &Pattern| -> io::Result<Meter> {
            Ok(Meter {
                descriptors: pattern.open(subject, options)?,
                group: pattern.index,
                domain: pattern.group.domain,
                pinned: pattern.group.pinned,
                gauge: pattern.gauge,
                condition: Condition::Sound,
                latest: Times::default(),
                reported: Times::default(),
                inspected: Times::default(),
                counts: vec![(0, 0); pattern.members.len()],
                moved: false,
                partial: false,
            })
        };
        let blame = |pattern: &Pattern, cause| OpenError { event: pattern.name.clone(), cause };
        let patterns: Vec<&Pattern> = patterns.into_iter().collect();
        let opened =
            patterns.iter().map(|pattern| meter(pattern).map_err(|cause| blame(pattern, cause)));
        let meters: Vec<Meter> = opened.collect::<Result<_, _>>()?;
        // Only now: a rotation among the first groups would put the later ones in the wrong places.
        for (meter, pattern) in meters.iter().zip(patterns).filter(|_| !options.enable_on_exec) {
            meter.descriptors.leader().enable().map_err(|cause| blame(pattern, cause))?;
        }
        Ok(Self {
            site: match subject {
                Subject::Task(tid) | Subject::TaskOnCpu { tid, .. } => Site::Task(tid),
                Subject::Cpu(cpu) | Subject::Cgroup { cpu, .. } => Site::Cpu(cpu),
            },
            meters,
            sleep_watch: None,
        })
    }

    /// Reads the groups. The first one's enabled time moves whenever the task runs, so where it
    /// stands still the others do too, and are not read.
    pub fn refresh(&mut self, reader: &mut Reader) {
        if self.sleep_watch.as_mut().is_some_and(SleepWatch::is_still_asleep) {
            return;
        }
        let Some((first, others)) = self.meters.split_first_mut() else { return };
        let before = first.latest;
        first.refresh(reader);
        let slept = first.latest == before && first.condition == Condition::Sound && !first.pinned;
        for meter in others.iter_mut().filter(|meter| !slept || meter.condition != Condition::Sound)
        {
            meter.refresh(reader);
        }
        let slept = slept && others.iter().all(|meter| meter.condition == Condition::Sound);
        self.sleep_watch = self.sleep_watch.take().and_then(|watch| watch.after_read(slept));
    }

    /// What has moved between the last `take` and the last `refresh`.
    pub fn take(&mut self, readings: &mut Vec<Reading>) {
        let site_moved = self.meters.iter().any(|meter| meter.moved);
        readings
            .extend(self.meters.iter_mut().filter_map(|meter| meter.take(self.site, site_moved)));
    }

    /// Forgets what has been counted so far.
    pub fn start_afresh(&mut self, reader: &mut Reader) {
        self.refresh(reader);
        self.take(&mut Vec::new());
    }

    /// Each group's times since the last call.
    pub fn inspect(&mut self) -> impl Iterator<Item = (GroupId, Times)> {
        self.meters.iter_mut().map(|meter| {
            let before = std::mem::replace(&mut meter.inspected, meter.latest);
            (meter.group, meter.latest.since(before))
        })
    }

    /// How long its tasks have run since it was opened.
    pub fn enabled_ns(&self) -> u64 {
        self.meters.iter().map(|meter| meter.latest.enabled_ns).max().unwrap_or(0)
    }

    /// Its next readings miss a part of their interval.
    pub fn mark_partial(&mut self) {
        self.meters.iter_mut().for_each(|meter| meter.partial = true);
    }

    /// The same, and they appear even if nothing moved, since stillness proves nothing now.
    pub fn mark_blind(&mut self) {
        self.meters.iter_mut().for_each(|meter| (meter.partial, meter.moved) = (true, true));
    }

    /// Moves a part of a member's last reading into its next one.
    pub fn defer(&mut self, group: GroupId, member: usize, amount: u64, is_guess: bool) {
        for meter in self.meters.iter_mut().filter(|meter| meter.group == group) {
            meter.counts[member].1 -= amount;
            meter.moved = true;
            meter.partial |= is_guess;
        }
    }

    pub fn is_unread(&self) -> bool {
        self.meters.iter().any(|meter| meter.condition == Condition::Unread && !meter.pinned)
    }

    pub fn is_dissolved(&self) -> bool {
        self.meters.iter().any(|meter| meter.condition == Condition::Dissolved)
    }

    /// Call `take` first. Gives whether any group is left.
    pub fn close_core_groups(&mut self) -> bool {
        self.meters.retain(|meter| meter.domain != Domain::Core);
        !self.meters.is_empty()
    }
}
