//! Which events the read benchmark uses, how many of them fit, and on which CPU.

use anyhow::{Context, bail};

use super::reader::Reader;
use super::{Method, Options};
use crate::events::{Domain, Event, Host, Pmu};
use crate::kernel::descriptor::Member;
use crate::kernel::sysfs::Sysfs;
use crate::kernel::{page, process};
use crate::message::{BenchmarkWarning, Unavailable};
use crate::probes::vet;
use crate::sampler::access::Access;

const HARDWARE: &str = "cycles,instructions,branches,branch-misses,cache-references,cache-misses";
const SOFTWARE: &str = "task-clock,page-faults,context-switches,cpu-migrations,\
    minor-faults,major-faults,alignment-faults,emulation-faults";
/// More counters than any core has.
const MOST_COUNTERS: usize = 33;

/// Events that run as one group. A benchmark of `n` events takes the first `n`.
#[derive(Debug, Clone)]
pub struct BenchEvents {
    pub members: Vec<Member>,
    pub names: Vec<String>,
    /// The core PMU, if any event is on it.
    pub pmu: Option<Pmu>,
    /// How many events come before the first software one, which has no register.
    pub leading_hardware: usize,
    /// Where the first of Intel's topdown fractions stands.
    pub first_fraction: Option<usize>,
    pub cpu: u32,
    /// Another CPU of the same type.
    pub other_cpu: Option<u32>,
    pub notes: Vec<BenchmarkWarning>,
}

impl BenchEvents {
    /// Pins the calling thread to the CPU that it chooses. The `Access` keeps the PMU's driver
    /// ready, so it should live as long as the benchmark.
    pub fn choose<'a>(options: &Options, sysfs: &'a Sysfs) -> anyhow::Result<(Self, Access<'a>)> {
        let given = !options.events.is_empty();
        let lists = if given { &options.events[..] } else { &[HARDWARE.into()] };
        let mut events = vet::resolve(lists, options.event_dir.as_deref(), sysfs)?;
        let mut access = Access::new(sysfs, &vet::OWN_THREADS, false)?;
        vet::try_each(&mut events, &mut access);
        let (mut set, pmu) = Self::place(&events, options.cpu, sysfs)?;
        for event in &mut events {
            event.sources.retain(|source| {
                source.domain == Domain::Software || pmu.is_some_and(|pmu| pmu.name == source.pmu)
            });
            if event.sources.is_empty() && event.unavailable.is_none() {
                event.rule_out(Unavailable::NotOnCoreType { cpu: set.cpu });
            }
        }
        if given {
            set.notes = vet::left_out(&events)?;
            for event in events.iter().filter(|event| event.unavailable.is_none()) {
                if !set.add(event, pmu) {
                    set.notes.push(BenchmarkWarning::NoCounterLeft { event: event.name.clone() });
                }
            }
        } else {
            // Repeats fill the counters that are left, since any event costs the same to read.
            for event in events.iter().cycle().take(MOST_COUNTERS * events.len()) {
                set.add(event, pmu);
            }
            if set.members.is_empty() {
                set.notes.push(BenchmarkWarning::SoftwareReads(events[0].unavailable.clone()));
                let mut software = vet::resolve(&[SOFTWARE], None, sysfs)?;
                vet::try_each(&mut software, &mut access);
                for event in &software {
                    set.add(event, None);
                }
            }
        }
        if set.members.is_empty() {
            bail!(
                "no counter is free for these events: stop other users of the PMU, or use \
                 software events such as task-clock"
            );
        }
        Ok((set, access))
    }

    /// The first core type that has the events, and its last CPU: the first takes more interrupts.
    fn place<'a>(
        events: &[Event],
        wanted: Option<u32>,
        sysfs: &'a Sysfs,
    ) -> anyhow::Result<(Self, Option<&'a Pmu>)> {
        let on = |pmu: Option<&Pmu>, cpu: &u32| pmu.is_none_or(|pmu| pmu.serves(*cpu));
        let candidates = vet::usable_cpus(wanted)?;
        let pmu = sysfs.core_pmus().iter().find(|pmu| {
            candidates.iter().any(|cpu| on(Some(pmu), cpu))
                && events.iter().any(|event| event.source_on(&pmu.name).is_some())
        });
        let cpu = candidates.into_iter().rfind(|cpu| on(pmu, cpu)).context("no CPU is usable")?;
        let other_cpu =
            vet::usable_cpus(None)?.into_iter().rfind(|other| *other != cpu && on(pmu, other));
        process::pin_this_thread(&[cpu]).with_context(|| format!("cannot move to CPU {cpu}"))?;
        let event_set = Self {
            members: Vec::new(),
            names: Vec::new(),
            pmu: None,
            leading_hardware: 0,
            first_fraction: None,
            cpu,
            other_cpu,
            notes: Vec::new(),
        };
        Ok((event_set, pmu))
    }

    /// Keeps the event if the group still runs with it. A group can open and then never run.
    fn add(&mut self, event: &Event, pmu: Option<&Pmu>) -> bool {
        let Some(source) = event.sources.first() else { return false };
        let pmu = if source.domain == Domain::Core { pmu } else { None };
        let slots = pmu.and_then(|pmu| pmu.leader_for(source));
        if self.members.is_empty()
            && let Some(encoding) = slots
        {
            self.push(Member { encoding, modifiers: event.modifiers }, "slots", pmu);
        }
        let kept = self.push(vet::member(event, source), &event.name, pmu);
        if kept && slots.is_some() {
            self.first_fraction.get_or_insert(self.members.len() - 1);
        }
        kept
    }

    fn push(&mut self, mut member: Member, name: &str, pmu: Option<&Pmu>) -> bool {
        // Pinned, the group is never multiplexed: it either holds its counters or fails its reads.
        member.modifiers.pinned = true;
        self.members.push(pmu.map_or(member, |pmu| page::readable(member, pmu)));
        if !Reader::open(&self.members, Method::GroupRead)
            .is_ok_and(|mut reader| reader.time().is_ok())
        {
            self.members.pop();
            return false;
        }
        if let Some(pmu) = pmu {
            self.pmu.get_or_insert_with(|| pmu.clone());
            self.leading_hardware += usize::from(self.leading_hardware == self.names.len());
        }
        self.names.push(name.into());
        true
    }

    /// The PMU whose registers hold the first `width` events, unless one is a software event.
    pub fn registers(&self, width: usize) -> Option<&Pmu> {
        if width <= self.leading_hardware { self.pmu.as_ref() } else { None }
    }

    /// 1, 2, 3 and 4 events, then wider steps up to all of them.
    pub fn widths(&self) -> Vec<usize> {
        let all = self.members.len();
        [1, 2, 3, 4, 6, 8, 12, 16, 32]
            .into_iter()
            .filter(|width| *width < all)
            .chain([all])
            .collect()
    }
}
