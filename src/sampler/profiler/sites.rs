//! Opens the sampling event: on each CPU where that is allowed, or else for each thread on each.

use std::cmp::Reverse;

use anyhow::Context;

use super::event::SamplingEvent;
use super::processes::Subjects;
use crate::analysis::setup::Target;
use crate::events::generic;
use crate::kernel::descriptor::{Descriptor, Member, Options, Pace, Records, Subject};
use crate::kernel::sample_log::SampleLog;
use crate::kernel::sysfs::Sysfs;
use crate::kernel::{process, refusal, tasks};
use crate::message::{Privilege, SamplingWarning, Warning};
use crate::sampler::counters::Start;
use crate::sampler::scope::Scope;
use crate::sampler::tasks::{Population, Urgency};

/// Each takes about a kilobyte in the kernel, and is copied for every new thread.
const MOST_DESCRIPTORS: u64 = 16_384;
/// The counters come first, so the samples get no more than this part of the limit.
const PART_OF_LIMIT: u64 = 4;

#[derive(Debug, PartialEq, Eq)]
pub enum Reach {
    /// It costs the same for any number of threads, and misses no brief one.
    Cpus,
    /// These threads and their heirs, out of `all`.
    Threads { tids: Vec<u32>, all: usize },
}

impl Reach {
    pub fn choose(event: &SamplingEvent, scope: &mut Scope, sysfs: &Sysfs) -> anyhow::Result<Self> {
        if scope.target.is_per_cpu() {
            return Ok(Self::Cpus);
        }
        scope.tasks.refresh(Urgency::Now);
        let mut tids: Vec<u32> = scope.tasks.registry().threads().map(|(tid, _)| tid).collect();
        let budget = (process::raise_descriptor_limit()? / PART_OF_LIMIT).min(MOST_DESCRIPTORS);
        let (all, most) = (tids.len(), (budget as usize / sysfs.online_cpus().len().max(1)).max(1));
        // On a CPU, a stranger's storm of faults would stretch the period for the target too.
        let gains = event.takes_a_counter() || event.is_clock() || all > most;
        let is_family = matches!(scope.tasks.population(), Population::Family { .. });
        if gains && is_family && refusal::probe(Privilege::SystemWide, sysfs).is_ok() {
            return Ok(Self::Cpus);
        }
        if all > most {
            let ran_ns = |tid: u32| tasks::thread_schedstat(tid).map(|it| it.sum_exec_runtime);
            tids.sort_by_cached_key(|tid| Reverse(ran_ns(*tid)));
            tids.truncate(most);
        }
        Ok(Self::Threads { tids, all })
    }

    pub fn note(&self) -> Option<Warning> {
        let Self::Threads { tids, all } = self else { return None };
        let note = SamplingWarning::SomeThreads { sampled: tids.len(), threads: *all };
        (tids.len() < *all).then_some(Warning::Sampling(note))
    }

    /// Whose samples belong to the target.
    pub fn subjects(&self, scope: &Scope, start: Start) -> Subjects {
        let mut subjects = Subjects {
            inherited: *self != Self::Cpus,
            procfs_is_ours: tasks::procfs_is_ours(),
            ..Subjects::default()
        };
        if let (Self::Cpus, Population::Family { descendants, .. }) =
            (self, scope.tasks.population())
        {
            subjects.family = Some(scope.tasks.registry().processes());
            (subjects.descendants, subjects.from_exec) = (*descendants, start == Start::Held);
        }
        subjects
    }
}

/// Dropping them frees their counter at once, whatever the reader is doing.
pub struct Sites {
    events: Vec<Descriptor>,
    /// Of those, how many to look at for one that has lost its counter: one for each CPU.
    witnesses: usize,
}

impl Sites {
    pub fn open(
        event: &SamplingEvent,
        reach: &Reach,
        scope: &Scope,
        start: Start,
        sysfs: &Sysfs,
    ) -> anyhow::Result<(Self, SampleLog)> {
        let cpus = match &scope.target {
            Target::Cpus(cpus) => {
                sysfs.online_cpus().into_iter().filter(|it| cpus.contains(it)).collect()
            }
            _ => sysfs.online_cpus(),
        };
        let log = SampleLog::new(&cpus, event.pace, sysfs)
            .context("no buffer for samples: raise `ulimit -l` or kernel.perf_event_mlock_kb")?;
        // Pinned, so that it never takes turns with the counters.
        let mut options = Options { pinned: event.takes_a_counter(), ..Options::default() };
        let mut subjects = Vec::new();
        match reach {
            Reach::Cpus => subjects.extend(cpus.iter().map(|cpu| (scope.on_cpu(*cpu), *cpu))),
            Reach::Threads { tids, .. } => {
                options.inherit = scope.tasks.population().inherit();
                options.enable_on_exec = start == Start::Held;
                for &tid in tids {
                    subjects.extend(cpus.iter().map(|&cpu| (Subject::TaskOnCpu { tid, cpu }, cpu)));
                }
            }
        }
        process::reserve_descriptors(process::open_descriptors().unwrap_or(0) + subjects.len());
        let mut events = Vec::new();
        for (subject, cpu) in subjects {
            // Code may be mapped on a core that lacks the event, and run on one that has it.
            let (member, records) = match event.on_cpu(cpu, sysfs) {
                Some((member, precision)) => {
                    (member, Records::Samples { pace: event.pace, precision })
                }
                None => (
                    Member::user_mode(generic::DUMMY),
                    Records::Samples { pace: Pace::Period(1), precision: 0 },
                ),
            };
            let opened = match Descriptor::open(
                member,
                subject,
                Options { records, ..options },
                None,
                false,
            ) {
                // The counters meet the same, and say what to do about it.
                Err(error) if is_about_the_subject(&error, subject) => continue,
                opened => opened.with_context(|| {
                    format!("{} cannot be sampled on CPU {cpu}", event.description.event)
                })?,
            };
            log.connect(&opened, cpu)?;
            if !options.enable_on_exec {
                opened.enable()?;
            }
            events.push(opened);
        }
        Ok((Self { events, witnesses: cpus.len() }, log))
    }

    pub fn set_enabled(&self, on: bool) {
        for event in &self.events {
            // It fails only for a CPU that has gone.
            let _ = event.set_enabled(on);
        }
    }

    /// A pinned event that has lost its counter reads as empty. Enabling it has it try again.
    pub fn lacks_counter(&self) -> bool {
        let is_evicted = |event: &Descriptor| matches!(event.read(&mut [0; 24]), Ok(0));
        let lacks = self.events.iter().take(self.witnesses).any(is_evicted);
        if lacks {
            self.set_enabled(true);
        }
        lacks
    }
}

/// A thread that has exited or is not ours, a cgroup without the controller, or a CPU that is gone.
fn is_about_the_subject(error: &std::io::Error, subject: Subject) -> bool {
    match (subject, error.raw_os_error()) {
        (Subject::Cgroup { .. }, Some(libc::ENOENT)) | (_, Some(libc::ESRCH | libc::ENODEV)) => {
            true
        }
        (Subject::TaskOnCpu { .. }, _) => refusal::is_denial(error),
        _ => false,
    }
}
