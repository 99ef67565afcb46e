//! The counters whose cost is measured, opened as a counting tool would open them.

use std::io;

use anyhow::bail;

use super::Options;
use crate::events::{Domain, EventList, Host};
use crate::kernel::descriptor::{self, Group, Member, Subject};
use crate::kernel::process;
use crate::kernel::sysfs::Sysfs;
use crate::probes::subjects;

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
    pub fn choose(
        options: &Options,
        sysfs: &Sysfs,
        notes: &mut Vec<String>,
    ) -> anyhow::Result<Self> {
        let vetted =
            |lists: &[String]| subjects::vetted(lists, options.event_dir.as_deref(), sysfs);
        if !options.events.is_empty() {
            let list = vetted(&options.events)?;
            subjects::note_absent(&list.events, notes)?;
            return Ok(Self::of(&list, sysfs));
        }
        let list = vetted(&[DEFAULT_EVENTS.into()])?;
        if let Some(absence) = list.events.iter().find_map(|event| event.unavailable.as_ref()) {
            notes.push(format!("hardware events are left out, and would cost more ({})", absence));
        }
        Ok(Self::of(&list, sysfs))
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
                    _ if is_slots || subjects::needs_slots(source, sysfs) => Bond::Topdown,
                    Some(braces) => Bond::Braces(braces),
                    None => Bond::Alone(index),
                };
                let key = (source.pmu.clone(), bond);
                let at =
                    layout.groups.iter().position(|group| group.key == key).unwrap_or_else(|| {
                        let leader = subjects::slots_for(event, source, sysfs)
                            .filter(|_| key.1 == Bond::Topdown);
                        let cpus = pmu.and_then(|pmu| pmu.cpus.clone());
                        layout.groups.push(Planned {
                            key,
                            members: leader.into_iter().collect(),
                            cpus,
                        });
                        layout.groups.len() - 1
                    });
                layout.groups[at]
                    .members
                    .extend((!is_slots).then(|| subjects::member(event, source)));
            }
        }
        layout
    }
}

/// Everything that is open for one run.
#[derive(Debug, Default)]
pub struct Counters {
    groups: Vec<Group>,
    buffer: Vec<u8>,
}

impl Counters {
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

    /// Counters that never ran cost nothing, and would pass for cheap ones.
    pub fn confirm(&mut self) -> anyhow::Result<()> {
        if self.read() == 0 {
            bail!(
                "the counters never ran: the workload ended before they were attached, or other programs hold the PMU"
            );
        }
        Ok(())
    }
}
