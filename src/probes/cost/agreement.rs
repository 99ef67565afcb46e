//! Whether the three ways of reading give the same counts, from the very same counters.
//!
//! Counts only rise. So whatever is read between two read() calls must lie between their results,
//! and once the counters stop, all must be equal.

use std::io;
use std::ops::RangeInclusive;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};

use super::event_set::BenchEvents;
use super::reader::{read_buffer, read_fully};
use crate::events::generic;
use crate::kernel::descriptor::Member;
use crate::kernel::page::{OwnEvent, Page, Reading, Unreadable};
use crate::kernel::sysfs::Sysfs;
use crate::message::{ComparedRead, Mismatch, NotMeasured};

/// The page's times come from another clock than read()'s.
const CLOCK_SLACK_NS: u64 = 100_000;
const NAPS: u32 = 20;
/// To see an event multiplexed out, should the machine have stalled through the time allowed.
const EXTRA_COMPARISONS: u32 = 2_000;
const ROTATIONS: u64 = 12;
const LONGEST_MULTIPLEXING: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Agreement {
    /// Counts from a group read that were held against read().
    pub comparisons: u64,
    /// Likewise from a user-space read.
    pub user_space_comparisons: u64,
    /// Times the thread left its CPU meanwhile.
    pub reschedules: u64,
    /// User-space reads that found the event multiplexed out, and left it to read().
    pub multiplexed_out: u64,
    /// Why user-space reads were not compared.
    pub no_user_space: Option<NotMeasured>,
    /// The first disagreement.
    pub mismatch: Option<Mismatch>,
}

struct Comparer<'a> {
    names: &'a [String],
    events: Vec<OwnEvent>,
    /// A last member that counts nothing. Reading it gives the whole group.
    tail: OwnEvent,
    pages: Vec<Page>,
    found: Agreement,
}

pub fn check(event_set: &BenchEvents, sysfs: &Sysfs) -> anyhow::Result<Agreement> {
    let switches = || {
        getrusage(UsageWho::RUSAGE_THREAD).map(|usage| {
            (usage.voluntary_context_switches() + usage.involuntary_context_switches()) as u64
        })
    };
    let switches_before = switches()?;
    let mut comparer = Comparer::open(event_set, sysfs)?;
    for _ in 0..NAPS {
        comparer.compare()?;
        thread::sleep(Duration::from_micros(200));
    }
    if let Some(pmu) = &event_set.pmu {
        // Copies of the group, until they cannot all have counters and must take turns.
        let mut rivals = Vec::new();
        while rivals.len() * event_set.members.len() < 16 {
            let Ok(rival) = start(&event_set.members, true) else { break };
            rivals.push(rival);
        }
        let enough =
            Duration::from_millis(pmu.rotation_ms * ROTATIONS.max(2 * rivals.len() as u64));
        let begun = Instant::now();
        while begun.elapsed() < enough.min(LONGEST_MULTIPLEXING) {
            comparer.compare()?;
        }
        for _ in 0..EXTRA_COMPARISONS {
            if !comparer.pages.is_empty() && comparer.found.multiplexed_out == 0 {
                comparer.compare()?;
            }
        }
    }
    comparer.events[0].descriptor().disable()?;
    comparer.compare_stopped()?;
    Ok(Agreement { reschedules: switches()? - switches_before, ..comparer.found })
}

/// A group that is not pinned, so that it can be multiplexed.
fn start(members: &[Member], enabled: bool) -> io::Result<Vec<OwnEvent>> {
    let mut events: Vec<OwnEvent> = Vec::new();
    for mut member in members.iter().copied() {
        member.modifiers.pinned = false;
        events.push(OwnEvent::open(member, events.first(), false)?);
    }
    if enabled {
        events[0].descriptor().enable()?;
    }
    Ok(events)
}

impl<'a> Comparer<'a> {
    fn open(event_set: &'a BenchEvents, sysfs: &Sysfs) -> io::Result<Self> {
        let events = start(&event_set.members, false)?;
        let tail = OwnEvent::open(Member::user_mode(generic::DUMMY), events.first(), true)?;
        let mut found = Agreement::default();
        let mut pages = Vec::new();
        match super::user_space_obstacle(event_set, event_set.leading_hardware.max(1), sysfs) {
            Some(reason) => found.no_user_space = Some(reason),
            None => {
                pages = events[..event_set.leading_hardware]
                    .iter()
                    .map(OwnEvent::map)
                    .collect::<io::Result<_>>()?
            }
        }
        events[0].descriptor().enable()?;
        Ok(Self { names: &event_set.names, events, tail, pages, found })
    }

    fn read_singly(&self) -> io::Result<Vec<Reading>> {
        self.events.iter().map(OwnEvent::read).collect()
    }

    fn read_together(&self) -> anyhow::Result<Vec<u64>> {
        let mut buffer = read_buffer(Some(self.events.len() + 1));
        read_fully(self.tail.descriptor(), &mut buffer)?;
        Ok(buffer.as_chunks().0[3..].iter().copied().map(u64::from_ne_bytes).collect())
    }

    fn compare(&mut self) -> anyhow::Result<()> {
        let before = self.read_singly()?;
        let together = self.read_together()?;
        let direct: Vec<_> =
            self.pages.iter().map(|page| (page.read(), page.keeps_time())).collect();
        let after = self.read_singly()?;
        for (event, (before, after)) in before.into_iter().zip(after).enumerate() {
            self.found.comparisons += 1;
            self.expect(event, ComparedRead::Group, together[event], before.value..=after.value);
            match direct.get(event) {
                Some((Ok(reading), keeps_time)) => {
                    self.found.user_space_comparisons += 1;
                    let allowed = together[event]..=after.value;
                    self.expect(event, ComparedRead::UserSpace, reading.value, allowed);
                    let times: [fn(&Reading) -> u64; 2] = [|at| at.enabled_ns, |at| at.running_ns];
                    for time in times {
                        let earliest = if *keeps_time {
                            time(&before).saturating_sub(CLOCK_SLACK_NS)
                        } else {
                            0
                        };
                        let allowed = earliest..=time(&after) + CLOCK_SLACK_NS;
                        self.expect(event, ComparedRead::PageClock, time(reading), allowed);
                    }
                }
                Some((Err(Unreadable::NoCounter), _)) => self.found.multiplexed_out += 1,
                _ => {}
            }
        }
        Ok(())
    }

    fn compare_stopped(&mut self) -> anyhow::Result<()> {
        let together = self.read_together()?;
        for (event, single) in self.read_singly()?.into_iter().enumerate() {
            self.found.comparisons += 1;
            let allowed = single.value..=single.value;
            self.expect(event, ComparedRead::StoppedGroup, together[event], allowed);
        }
        Ok(())
    }

    fn expect(
        &mut self,
        event: usize,
        read: ComparedRead,
        seen: u64,
        allowed: RangeInclusive<u64>,
    ) {
        if !allowed.contains(&seen) && self.found.mismatch.is_none() {
            let event = self.names[event].clone();
            self.found.mismatch = Some(Mismatch { event, read, seen, allowed });
        }
    }
}
