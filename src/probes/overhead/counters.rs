//! The counters whose cost is measured, opened as a counting tool would open them.

use std::io;

use super::Options;
use crate::events::{Domain, EventList, Host, Resolver};
use crate::kernel::descriptor::{self, Group, Member, Subject};
use crate::kernel::process;
use crate::kernel::sysfs::Sysfs;
use crate::message::BenchmarkWarning;
use crate::probes::vet;
use crate::sampler::access::Access;

const DEFAULT_EVENTS: &str =
    "task-clock,context-switches,cpu-migrations,page-faults,cycles,instructions";

#[derive(Debug, Default)]
pub struct Layout {
    pub names: Vec<String>,
    groups: Vec<Planned>,
}

#[derive(Debug)]
struct Planned {
    /// The PMU, and what keeps the members together.
    key: (String, Bond),
    members: Vec<Member>,
    /// Where its PMU is, unless that is everywhere.
    cpus: Option<Vec<u32>>,
}

#[derive(Debug, PartialEq, Eq)]
enum Bond {
    Software,
    Topdown,
    Braces(usize),
    Alone(usize),
}

impl Layout {
    pub fn choose<'a>(
        options: &Options,
        sysfs: &'a Sysfs,
        notes: &mut Vec<BenchmarkWarning>,
    ) -> anyhow::Result<(Self, Access<'a>)> {
        let given = !options.events.is_empty();
        let lists = if given { &options.events[..] } else { &[DEFAULT_EVENTS.into()] };
        let event_dir = options.event_dir.as_deref();
        let mut list = Resolver::new(sysfs).with_event_dir(event_dir).resolve(lists)?;
        list.events = vet::resolve(lists, event_dir, sysfs)?;
        let mut access = Access::new(sysfs, &vet::OWN_THREADS, false)?;
        vet::try_each(&mut list.events, &mut access);
        notes.extend(access.note().map(BenchmarkWarning::Counting));
        let cycles = list.events.iter().find(|event| event.generic == Some("cycles"));
        if given {
            notes.extend(vet::left_out(&list.events)?);
        } else if let Some(why) = cycles.and_then(|cycles| cycles.unavailable.clone()) {
            notes.push(BenchmarkWarning::NoHardwareEvents(why));
        }
        Ok((Self::of(&list, sysfs), access))
    }

    /// The software events form one group. A core event is alone, unless braces or topdown bind it.
    fn of(list: &EventList, sysfs: &Sysfs) -> Self {
        let mut layout = Self::default();
        for (index, event) in list.events.iter().enumerate() {
            layout.names.extend(event.unavailable.is_none().then(|| event.name.clone()));
            for source in &event.sources {
                let pmu = sysfs.core_pmus().iter().find(|pmu| pmu.name == source.pmu);
                let is_slots = pmu.is_some_and(|pmu| pmu.is_slots(source));
                let bond = match list.groups.iter().position(|group| group.contains(&index)) {
                    _ if source.domain == Domain::Software => Bond::Software,
                    _ if is_slots || pmu.is_some_and(|pmu| pmu.needs_slots(source)) => {
                        Bond::Topdown
                    }
                    Some(braces) => Bond::Braces(braces),
                    None => Bond::Alone(index),
                };
                let key = (source.pmu.clone(), bond);
                let at =
                    layout.groups.iter().position(|group| group.key == key).unwrap_or_else(|| {
                        let leader = pmu
                            .and_then(|pmu| pmu.encode(&pmu.alias("slots")?.terms).ok())
                            .map(|encoding| Member { encoding, modifiers: event.modifiers })
                            .filter(|_| key.1 == Bond::Topdown);
                        let cpus = pmu.and_then(|pmu| pmu.cpus.clone());
                        layout.groups.push(Planned {
                            key,
                            members: leader.into_iter().collect(),
                            cpus,
                        });
                        layout.groups.len() - 1
                    });
                layout.groups[at].members.extend((!is_slots).then(|| vet::member(event, source)));
            }
        }
        layout
    }
}

/// Everything that is open for one run.
#[derive(Debug, Default)]
pub struct OpenGroups {
    groups: Vec<Group>,
    buffer: Vec<u8>,
}

impl OpenGroups {
    pub fn add(
        &mut self,
        layout: &Layout,
        subject: Subject,
        options: descriptor::Options,
    ) -> io::Result<()> {
        let belongs = |planned: &&Planned| match (subject, &planned.cpus) {
            (Subject::Cpu(cpu), Some(cpus)) => cpus.contains(&cpu),
            _ => true,
        };
        for planned in layout.groups.iter().filter(belongs) {
            let open = || {
                Group::open(
                    &planned.members,
                    subject,
                    descriptor::Options { pinned: planned.members[0].modifiers.pinned, ..options },
                )
            };
            let group = match open() {
                Err(error) if error.raw_os_error() == Some(libc::EMFILE) => {
                    process::raise_descriptor_limit().and_then(|_| open())
                }
                opened => opened,
            }?;
            if !options.enable_on_exec {
                group.leader().enable()?;
            }
            self.groups.push(group);
        }
        Ok(())
    }

    /// Reads every group, as a monitor does at each interval, and gives the time that they have counted.
    pub fn read(&mut self) -> u64 {
        let running =
            |group: &Group| group.read(&mut self.buffer).map_or(0, |counts| counts.running_ns);
        self.groups.iter().map(running).sum()
    }
}
