//! Some hypervisors offer counters that open, run, and stay at 0.

use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Reading;
use crate::events::{Domain, Encoding, Event, generic};
use crate::kernel::descriptor::{Group, Member, Options, Subject};
use crate::message::Warning;

/// Events that any running code must move.
const RESTLESS: [&str; 4] = ["cycles", "instructions", "branches", "ref-cycles"];
/// A rare event earns a warning only after this much running time without a count.
const SUSPECT_AFTER_NS: u64 = 200_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Record {
    /// It has run this long without a count.
    Silent(u64),
    /// The same, though the PMU passed a test.
    Tested(u64),
    Settled,
}

#[derive(Debug)]
pub struct DeadCounterWatch {
    records: Vec<Record>,
}

impl DeadCounterWatch {
    pub fn new(events: &[Event]) -> Self {
        let on_core = |event: &Event| event.sources.iter().any(|at| at.domain == Domain::Core);
        let record = |event| if on_core(event) { Record::Silent(0) } else { Record::Settled };
        Self { records: events.iter().map(record).collect() }
    }

    /// The counters that these readings, and a test on our own thread, show to be dead.
    pub fn look(&mut self, setup: &Setup, events: &[Event], readings: &[Reading]) -> Vec<usize> {
        if self.records.iter().all(|record| *record == Record::Settled) {
            return Vec::new();
        }
        for reading in readings {
            for (counter, value) in setup.group(reading.group).members.iter().zip(&reading.values) {
                match &mut self.records[counter.0] {
                    record if *value > 0 => *record = Record::Settled,
                    Record::Silent(ns) | Record::Tested(ns) => {
                        *ns = ns.saturating_add(reading.running_ns)
                    }
                    Record::Settled => {}
                }
            }
        }
        let mut whole_pmu_is_dead = None;
        let mut dead = Vec::new();
        for (counter, record) in self.records.iter_mut().enumerate() {
            let Record::Silent(ns @ 1..) = *record else { continue };
            let event = &events[counter];
            let is_dead = if event.generic.is_some_and(|name| RESTLESS.contains(&name)) {
                event.sources.iter().any(|source| stays_at_zero(source.encoding))
            } else {
                *whole_pmu_is_dead.get_or_insert_with(|| {
                    [generic::CYCLES, generic::INSTRUCTIONS].into_iter().all(stays_at_zero)
                })
            };
            *record = if is_dead { Record::Settled } else { Record::Tested(ns) };
            dead.extend(is_dead.then_some(counter));
        }
        dead
    }

    /// Names the requested counters whose 0 can be neither confirmed nor refuted.
    pub fn warning(&self, setup: &Setup) -> Option<Warning> {
        let silent: Vec<String> = (setup.requested().iter().zip(&self.records))
            .filter(|(_, record)| matches!(record, Record::Tested(SUSPECT_AFTER_NS..)))
            .map(|(counter, _)| counter.name.clone())
            .collect();
        (!silent.is_empty()).then_some(Warning::SilentEvents { events: silent })
    }
}

/// False also where the test does not get a counter, and so proves nothing.
fn stays_at_zero(encoding: Encoding) -> bool {
    const SPIN: Duration = Duration::from_micros(100);
    let test = || {
        let group =
            Group::open(&[Member::user_mode(encoding)], Subject::THIS_THREAD, Options::default())
                .ok()?;
        group.leader().enable().ok()?;
        let started = Instant::now();
        while black_box(started.elapsed()) < SPIN {}
        let mut buffer = Vec::new();
        let counts = group.read(&mut buffer).ok()?;
        Some(
            counts.running_ns >= SPIN.as_nanos() as u64 / 2
                && counts.values().all(|value| value == 0),
        )
    };
    test().unwrap_or(false)
}
