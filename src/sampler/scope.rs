//! What a target is on this machine: where its counters open, and when it is over.

use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, bail};

use crate::analysis::setup::Target;
use crate::error::UsageError;
use crate::events::generic;
use crate::events::pmu::format_ranges;
use crate::kernel::descriptor::{Descriptor, Inherit, Member, Subject};
use crate::kernel::process::ProcessHandle;
use crate::kernel::sysfs::Sysfs;
use crate::kernel::tasks::{self, Family, Population};
use crate::kernel::{cgroup, refusal};

/// The command that the sampler has forked.
#[derive(Debug, Clone)]
pub struct Launched {
    pub pid: u32,
    pub title: String,
}

/// Tells when a thread, process or cgroup is gone.
#[derive(Debug)]
pub enum Lifeline {
    Process(ProcessHandle),
    /// A thread, or a process where there are no pidfds. Its birth tells it from a later one.
    Task {
        id: u32,
        born: u64,
        whole_process: bool,
    },
    /// A service that restarts gets a new cgroup of the same name, which our counters do not see.
    Cgroup {
        path: PathBuf,
        inode: u64,
    },
}

impl Lifeline {
    pub fn process(pid: u32) -> Self {
        ProcessHandle::open(pid).map_or_else(|_| Self::task(pid, true), Self::Process)
    }

    fn task(id: u32, whole_process: bool) -> Self {
        Self::Task {
            id,
            born: tasks::thread_stat(id).map_or(0, |stat| stat.starttime),
            whole_process,
        }
    }

    /// It becomes readable at the end. Without one, ask `is_cut` from time to time.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::Process(handle) => Some(handle.as_fd()),
            _ => None,
        }
    }

    pub fn is_cut(&self) -> bool {
        match self {
            Self::Process(_) => false,
            Self::Task { id, born, whole_process } => tasks::thread_stat(*id).is_none_or(|stat| {
                stat.starttime != *born
                    || (tasks::is_dead(&stat) && !(*whole_process && stat.num_threads > 1))
            }),
            Self::Cgroup { path, inode } => {
                !fs::metadata(path).is_ok_and(|now| now.ino() == *inode)
            }
        }
    }
}

#[derive(Debug)]
pub struct Scope {
    pub title: String,
    pub population: Population,
    pub inherit: Inherit,
    /// The processes that were named or launched.
    pub roots: Vec<u32>,
    /// The target is over once all are cut. None for whole CPUs, or for the launched command.
    pub lifelines: Vec<Lifeline>,
    cgroup: Option<File>,
}

impl Scope {
    pub fn new(
        target: &Target,
        launched: Option<&Launched>,
        sysfs: &Sysfs,
    ) -> anyhow::Result<Self> {
        match target {
            Target::Processes { pids, children } => {
                let mut roots: Vec<u32> =
                    pids.iter().map(|pid| process_of(*pid)).collect::<Result<_, _>>()?;
                roots.sort_unstable();
                roots.dedup();
                let lifelines = roots.iter().map(|pid| Lifeline::process(*pid)).collect();
                roots.iter().try_for_each(|pid| check_countable(*pid, &tasks::threads(*pid)))?;
                Ok(Self { lifelines, ..Self::family(name_tasks("pid", &roots), roots, *children) })
            }
            Target::Command { children } => {
                let launched =
                    launched.context("no command was launched: choose another target")?;
                Ok(Self::family(launched.title.clone(), vec![launched.pid], *children))
            }
            Target::Threads(tids) => {
                tids.iter().try_for_each(|tid| check_countable(*tid, &[*tid]))?;
                Ok(Self {
                    lifelines: tids.iter().map(|tid| Lifeline::task(*tid, false)).collect(),
                    ..Self::of(name_tasks("tid", tids), Population::Threads(tids.clone()))
                })
            }
            Target::System => Ok(Self::of("whole system".into(), Population::Everyone)),
            Target::Cpus(cpus) => {
                let online = sysfs.online_cpus();
                if let Some(cpu) = cpus.iter().find(|cpu| !online.contains(cpu)) {
                    let online = format_ranges(&online);
                    bail!(UsageError(format!("CPU {cpu} is not online: choose among {online}")));
                }
                let plural = if cpus.len() == 1 { "" } else { "s" };
                Ok(Self::of(format!("CPU{plural} {}", format_ranges(cpus)), Population::Everyone))
            }
            Target::Cgroup(name) => {
                let path = cgroup::directory(name)?;
                let directory = File::open(&path)
                    .with_context(|| format!("cannot open {}; run with sudo", path.display()))?;
                Ok(Self {
                    lifelines: vec![Lifeline::Cgroup {
                        path: path.clone(),
                        inode: directory.metadata()?.ino(),
                    }],
                    cgroup: Some(directory),
                    ..Self::of(format!("cgroup {name}"), Population::Cgroup(path))
                })
            }
        }
    }

    fn of(title: String, population: Population) -> Self {
        Self {
            title,
            population,
            inherit: Inherit::Nothing,
            roots: Vec::new(),
            lifelines: Vec::new(),
            cgroup: None,
        }
    }

    fn family(title: String, roots: Vec<u32>, children: bool) -> Self {
        let population = Population::Family(Family::new(&roots, children));
        let inherit = if children { Inherit::Everything } else { Inherit::Threads };
        Self { inherit, roots, ..Self::of(title, population) }
    }

    pub fn has_children(&self) -> bool {
        self.inherit == Inherit::Everything || self.is_cgroup()
    }

    pub fn is_cgroup(&self) -> bool {
        self.cgroup.is_some()
    }

    /// False once a process has made itself privileged.
    pub fn is_countable(&self) -> bool {
        self.roots.iter().all(|pid| check_countable(*pid, &tasks::threads(*pid)).is_ok())
    }

    pub fn on_cpu(&self, cpu: u32) -> Subject {
        match &self.cgroup {
            Some(directory) => Subject::Cgroup { directory: directory.as_raw_fd(), cpu },
            None => Subject::Cpu(cpu),
        }
    }
}

fn process_of(id: u32) -> anyhow::Result<u32> {
    match tasks::process_of(id) {
        Some(pid) if pid == std::process::id() => {
            bail!(UsageError("pmcwatch does not count itself: choose another process".into()))
        }
        Some(pid) => Ok(pid),
        None => bail!("there is no process {id}: `pgrep NAME` gives the id of a running one"),
    }
}

/// A process may be counted if any of its threads may: the first of them can have exited.
fn check_countable(id: u32, threads: &[u32]) -> anyhow::Result<()> {
    for tid in threads {
        match Descriptor::probe(Member::user_mode(generic::DUMMY), Subject::Task(*tid)) {
            Err(error) if refusal::is_denial(&error) => bail!(refusal::foreign_task(id)),
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
            _ => return Ok(()),
        }
    }
    bail!("task {id} has exited, or never was: `ps -eL` lists those that run")
}

fn name_tasks(kind: &str, ids: &[u32]) -> String {
    let named = |id: &u32| format!("{id} {}", tasks::thread_name(*id).unwrap_or_default());
    match ids {
        [only] => format!("{kind} {}", named(only)),
        [_, _] | [_, _, _] => {
            format!("{kind}s {}", ids.iter().map(named).collect::<Vec<_>>().join(", "))
        }
        _ => format!(
            "{kind} {} and {} more",
            ids.first().map(named).unwrap_or_default(),
            ids.len().saturating_sub(1)
        ),
    }
}
