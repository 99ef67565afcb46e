//! Whether the three ways of reading give the same counts, from the very same counters.
//!
//! Counts only rise. So whatever is read between two read() calls must lie between their results,
//! and once the counters stop, all must be equal.

use std::io;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use serde::Serialize;

use super::lineup::Lineup;
use super::reader::{read_buffer, read_fully};
use crate::events::generic;
use crate::kernel::descriptor::Member;
use crate::kernel::page::{OwnEvent, Page, Reading, Unreadable};
use crate::kernel::sysfs::Sysfs;

/// The page's times come from another clock than read()'s.
const CLOCK_SLACK_NS: u64 = 100_000;
const NAPS: u32 = 20;
/// To see an event multiplexed out, should the machine have stalled through the time allowed.
const EXTRA_COMPARISONS: u32 = 2_000;
const ROTATIONS: u64 = 12;
const LONGEST_MULTIPLEXING: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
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
    pub no_user_space: Option<String>,
    /// The first disagreement.
    pub mismatch: Option<String>,
}

struct Witness<'a> {
    names: &'a [String],
    events: Vec<OwnEvent>,
    /// A last member that counts nothing. Reading it gives the whole group.
    tail: OwnEvent,
    pages: Vec<Page>,
    found: Agreement,
}

pub fn check(lineup: &Lineup, sysfs: &Sysfs) -> anyhow::Result<Agreement> {
    let switches = || {
        getrusage(UsageWho::RUSAGE_THREAD).map(|usage| {
            (usage.voluntary_context_switches() + usage.involuntary_context_switches()) as u64
        })
    };
    let switches_before = switches()?;
    let mut witness = Witness::open(lineup, sysfs)?;
    for _ in 0..NAPS {
        witness.compare()?;
        thread::sleep(Duration::from_micros(200));
    }
    if let Some(pmu) = &lineup.pmu {
        // Copies of the group, until they cannot all have counters and must take turns.
        let mut rivals = Vec::new();
        while rivals.len() * lineup.members.len() < 16 {
            let Ok(rival) = start(&lineup.members, true) else { break };
            rivals.push(rival);
        }
        let enough =
            Duration::from_millis(pmu.rotation_ms * ROTATIONS.max(2 * rivals.len() as u64));
        let begun = Instant::now();
        while begun.elapsed() < enough.min(LONGEST_MULTIPLEXING) {
            witness.compare()?;
        }
        for _ in 0..EXTRA_COMPARISONS {
            if !witness.pages.is_empty() && witness.found.multiplexed_out == 0 {
                witness.compare()?;
            }
        }
    }
    witness.events[0].descriptor().disable()?;
    witness.compare_stopped()?;
    Ok(Agreement { reschedules: switches()? - switches_before, ..witness.found })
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

impl<'a> Witness<'a> {
    fn open(lineup: &'a Lineup, sysfs: &Sysfs) -> io::Result<Self> {
        let events = start(&lineup.members, false)?;
        let tail = OwnEvent::open(Member::user_mode(generic::DUMMY), events.first(), true)?;
        let mut found = Agreement::default();
        let mut pages = Vec::new();
        match super::user_space_obstacle(lineup, lineup.leading_hardware.max(1), sysfs) {
            Some(reason) => found.no_user_space = Some(reason),
            None => {
                pages = events[..lineup.leading_hardware]
                    .iter()
                    .map(OwnEvent::map)
                    .collect::<io::Result<_>>()?
            }
        }
        events[0].descriptor().enable()?;
        Ok(Self { names: &lineup.names, events, tail, pages, found })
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
            self.expect(event, "a group read", together[event], before.value, after.value);
            match direct.get(event) {
                Some((Ok(reading), keeps_time)) => {
                    self.found.user_space_comparisons += 1;
                    self.expect(
                        event,
                        "a user-space read",
                        reading.value,
                        together[event],
                        after.value,
                    );
                    let times: [fn(&Reading) -> u64; 2] = [|at| at.enabled_ns, |at| at.running_ns];
                    for time in times {
                        let earliest = if *keeps_time {
                            time(&before).saturating_sub(CLOCK_SLACK_NS)
                        } else {
                            0
                        };
                        self.expect(
                            event,
                            "the page's clock",
                            time(reading),
                            earliest,
                            time(&after) + CLOCK_SLACK_NS,
                        );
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
            self.expect(event, "a group read at rest", together[event], single.value, single.value);
        }
        Ok(())
    }

    fn expect(&mut self, event: usize, source: &str, seen: u64, low: u64, high: u64) {
        if !(low..=high).contains(&seen) {
            let name = &self.names[event];
            self.found.mismatch.get_or_insert_with(|| {
                format!("for {name}, {source} gave {seen} where read() allows only {low} to {high}")
            });
        }
    }
}
