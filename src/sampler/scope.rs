//! What a target is on this machine: its tasks or its cgroup, and when it is over.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, bail};

use super::Offspring;
use super::tasks::{ExitWatch, Population, Tracker};
use crate::analysis::setup::Target;
use crate::error::UsageError;
use crate::events::generic;
use crate::events::pmu::format_ranges;
use crate::kernel::descriptor::{Descriptor, Inherit, Member, Options, Subject};
use crate::kernel::sysfs::Sysfs;
use crate::kernel::{cgroup, refusal, tasks};
use crate::message::Warning;

/// The command that the sampler has forked.
#[derive(Debug, Clone)]
pub struct Launched {
    pub pid: u32,
    pub title: String,
}

/// It outlives a change of events, since a task that has lost its parent cannot be found again.
#[derive(Debug)]
pub struct Scope {
    /// As it was asked for, except that the root cgroup is the whole system.
    pub target: Target,
    pub title: String,
    pub tasks: Tracker,
    /// The target is over once all have fired. None for whole CPUs, or for the launched command.
    pub exit_watches: Vec<ExitWatch>,
    /// What limits every run on this target.
    pub notes: Vec<Warning>,
    cgroup: Option<File>,
}

impl Scope {
    /// Finds the target, and opens no event yet.
    pub fn find(
        target: Target,
        launched: Option<&Launched>,
        sysfs: &Sysfs,
    ) -> anyhow::Result<Self> {
        let names_tasks = matches!(target, Target::Processes { .. } | Target::Threads(_));
        if names_tasks {
            require_own_procfs()?;
        }
        let (mut exit_watches, mut notes, mut cgroup) = (Vec::new(), Vec::new(), None);
        let (title, population) = match &target {
            Target::Processes { pids, children } => {
                let mut roots = Vec::new();
                for pid in pids {
                    roots.push(process_of(*pid)?);
                }
                roots.sort_unstable();
                roots.dedup();
                exit_watches.extend(roots.iter().copied().map(ExitWatch::process));
                (name_tasks("pid", &roots), Population::Family { roots, descendants: *children })
            }
            Target::Command { children } => {
                let launched =
                    launched.context("no command was launched: choose another target")?;
                let (roots, descendants) = (vec![launched.pid], *children);
                (launched.title.clone(), Population::Family { roots, descendants })
            }
            Target::Threads(tids) => {
                exit_watches.extend(tids.iter().copied().map(ExitWatch::thread));
                (name_tasks("tid", tids), Population::Threads(tids.clone()))
            }
            Target::System => ("whole system".into(), Population::Everyone),
            Target::Cpus(cpus) => (name_cpus(cpus, sysfs)?, Population::Everyone),
            Target::Cgroup(name) => {
                let path = cgroup::directory(name)?;
                // The root holds the idle tasks too, and its counters' clocks wait for a switch
                // that may never come.
                if cgroup::is_root(&path) {
                    return Self::find(Target::System, launched, sysfs);
                }
                let directory = File::open(&path)
                    .with_context(|| format!("cannot open {}; run with sudo", path.display()))?;
                let inode = directory.metadata()?.ino();
                exit_watches.push(ExitWatch::Cgroup { path: path.clone(), inode });
                cgroup = Some(directory);
                (format!("cgroup {name}"), Population::Cgroup(path))
            }
        };
        let procfs_is_ours = names_tasks || tasks::procfs_is_ours();
        if !procfs_is_ours && !target.is_whole_cpus() {
            notes.push(Warning::ForeignProcfs);
        }
        let tasks = Tracker::new(population, procfs_is_ours);
        Ok(Self { target, title, tasks, exit_watches, notes, cgroup })
    }

    /// Before `enter`.
    pub fn keep_to(&mut self, offspring: Offspring) -> anyhow::Result<()> {
        let Population::Family { roots, .. } = self.tasks.population() else { return Ok(()) };
        match offspring {
            Offspring::All => {}
            Offspring::Future => self.tasks.disown_present_children()?,
            Offspring::Nobody => {
                require_own_procfs()?;
                let mut threads = Vec::new();
                for pid in roots {
                    threads.extend(tasks::list_threads(*pid)?);
                }
                self.tasks = Tracker::new(Population::Threads(threads), true);
            }
        }
        Ok(())
    }

    /// Checks that the target's tasks may be counted, and starts to follow them. `held` is the
    /// launched command, if it has not run yet.
    pub fn enter(&mut self, held: Option<u32>, sysfs: &Sysfs) -> anyhow::Result<()> {
        if self.tasks.population().inherit() == Inherit::Threads {
            require_inherit_thread()?;
        }
        let note = match (self.tasks.population(), held) {
            (Population::Family { .. }, Some(pid)) => self.tasks.follow_command(pid, sysfs),
            (Population::Family { roots, .. }, None) => {
                require_countable_processes(roots)?;
                self.tasks.follow(sysfs)?
            }
            (Population::Threads(tids), _) => {
                // Threads that were only listed, and not named by the user, are free to exit.
                if let Target::Processes { pids, .. } = &self.target {
                    require_countable_processes(pids)?;
                } else {
                    for tid in tids {
                        require_countable(*tid, &[*tid])?;
                    }
                }
                self.tasks.follow(sysfs)?
            }
            // Their tasks are followed only while they have rows.
            (Population::Cgroup(_) | Population::Everyone, _) => None,
        };
        self.notes.extend(note);
        Ok(())
    }

    pub fn can_read_procfs(&self) -> bool {
        !self.notes.contains(&Warning::ForeignProcfs)
    }

    pub fn is_cgroup(&self) -> bool {
        self.cgroup.is_some()
    }

    pub fn on_cpu(&self, cpu: u32) -> Subject {
        match &self.cgroup {
            Some(directory) => Subject::Cgroup { directory: directory.as_raw_fd(), cpu },
            None => Subject::Cpu(cpu),
        }
    }
}

pub fn require_own_procfs() -> anyhow::Result<()> {
    anyhow::ensure!(tasks::procfs_is_ours(), Warning::ForeignProcfs);
    Ok(())
}

fn require_inherit_thread() -> anyhow::Result<()> {
    let options = Options { inherit: Inherit::Threads, ..Options::default() };
    let member = Member::user_mode(generic::DUMMY);
    match Descriptor::open(member, Subject::THIS_THREAD, options, None, false) {
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => bail!(
            "--no-children needs Linux 5.13 or later: leave it out, or name the threads with -t"
        ),
        _ => Ok(()),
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

fn require_countable_processes(pids: &[u32]) -> anyhow::Result<()> {
    for pid in pids {
        require_countable(*pid, &tasks::list_threads(*pid)?)?;
    }
    Ok(())
}

/// A process may be counted if any of its threads may: the first of them can have exited.
fn require_countable(id: u32, threads: &[u32]) -> anyhow::Result<()> {
    for tid in threads {
        match Descriptor::probe(Member::user_mode(generic::DUMMY), Subject::Task(*tid)) {
            Err(error) if refusal::is_denial(&error) => bail!(refusal::foreign_task(id)),
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
            _ => return Ok(()),
        }
    }
    bail!("task {id} has exited, or never was: `ps -eL` lists those that run")
}

fn name_cpus(cpus: &[u32], sysfs: &Sysfs) -> Result<String, UsageError> {
    let online = sysfs.online_cpus();
    if let Some(cpu) = cpus.iter().find(|cpu| !online.contains(cpu)) {
        let online = format_ranges(&online);
        return Err(UsageError(format!("CPU {cpu} is not online: choose among {online}")));
    }
    let plural = if cpus.len() == 1 { "" } else { "s" };
    Ok(format!("CPU{plural} {}", format_ranges(cpus)))
}

fn name_tasks(kind: &str, ids: &[u32]) -> String {
    let named = |id: &u32| format!("{id} {}", tasks::thread_name(*id).unwrap_or_default());
    match ids {
        [only] => format!("{kind} {}", named(only)),
        [first, _, _, _, ..] => format!("{kind} {} and {} more", named(first), ids.len() - 1),
        _ => format!("{kind}s {}", ids.iter().map(named).collect::<Vec<_>>().join(", ")),
    }
}
