//! Keeps the registry true: from the kernel's task records where they reach, and else from procfs.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use procfs::process::Stat;

use super::records::{Reach, Records, may_count};
use super::registry::{Ended, Gap, Joins, Registry, TaskId};
use crate::kernel::descriptor::Inherit;
use crate::kernel::live_file::LiveFile;
use crate::kernel::process::monotonic_ns;
use crate::kernel::sysfs::Sysfs;
use crate::kernel::task_log::{Logged, TaskEvent};
use crate::kernel::{cgroup, tasks};
use crate::message::Warning;

/// A listing that can wait is made so rarely that it costs a thousandth of a CPU.
const REST_FACTOR: u32 = 1000;
const LONGEST_REST: Duration = Duration::from_secs(5);

/// The tasks that a target consists of.
#[derive(Debug, Clone)]
pub enum Population {
    Family { roots: Vec<u32>, descendants: bool },
    Threads(Vec<u32>),
    Cgroup(PathBuf),
    Everyone,
}

impl Population {
    pub fn inherit(&self) -> Inherit {
        match self {
            Self::Family { descendants: true, .. } => Inherit::Everything,
            Self::Family { .. } => Inherit::Threads,
            _ => Inherit::Nothing,
        }
    }
}

/// How soon procfs is asked about what the records cannot tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Now,
    WhenCheap,
}

#[derive(Debug)]
pub struct Tracker {
    population: Population,
    registry: Registry,
    records: Option<Records>,
    journal: Option<Vec<(Logged, Option<TaskId>)>>,
    /// Processes that were found not to descend from the target.
    strangers: BTreeSet<u32>,
    /// Records were lost, or were not being kept, since the last listing.
    out_of_step: bool,
    records_lost: bool,
    procfs_failure: Option<Warning>,
    /// The machine's task count and newest id. While both stay, no task was born and none died.
    load: Option<(LiveFile, String)>,
    next_cheap_listing: Instant,
    procfs_is_ours: bool,
}

impl Tracker {
    /// It knows no task before `follow`.
    pub fn new(population: Population, procfs_is_ours: bool) -> Self {
        let joins = match population {
            Population::Family { descendants: true, .. } => Joins::Descendants,
            Population::Family { .. } => Joins::Threads,
            Population::Threads(_) => Joins::Nobody,
            Population::Cgroup(_) => Joins::Descendants,
            Population::Everyone => Joins::Everyone,
        };
        Self {
            population,
            registry: Registry::new(joins, std::process::id()),
            records: None,
            journal: None,
            strangers: BTreeSet::new(),
            out_of_step: false,
            records_lost: false,
            procfs_failure: None,
            load: None,
            next_cheap_listing: Instant::now(),
            procfs_is_ours,
        }
    }

    pub fn population(&self) -> &Population {
        &self.population
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Starts from a launched command, which has one thread and no child yet. Gives a warning if
    /// there will be no records.
    pub fn follow_command(&mut self, pid: u32, sysfs: &Sysfs) -> Option<Warning> {
        self.registry.add(pid, pid, None, monotonic_ns());
        self.records = Records::of_cpus(sysfs).ok();
        if self.records.is_some() {
            return None;
        }
        self.open_records_of_threads(sysfs).err().map(no_records)
    }

    /// Of the processes that run now, only the roots will belong to the family.
    pub fn disown_present_children(&mut self) -> io::Result<()> {
        self.strangers = tasks::list_processes()?.into_iter().collect();
        Ok(())
    }

    /// Starts from the tasks that run now. Gives a warning if there will be no records.
    pub fn follow(&mut self, sysfs: &Sysfs) -> io::Result<Option<Warning>> {
        if self.records.is_some() {
            return self.list().map(|()| None);
        }
        self.out_of_step = true;
        self.records = Records::of_cpus(sysfs).ok();
        self.list()?;
        let is_per_cpu = matches!(self.population, Population::Cgroup(_) | Population::Everyone);
        if self.records.is_some() || is_per_cpu {
            return Ok(None);
        }
        if let Err(error) = self.open_records_of_threads(sysfs) {
            return Ok(Some(no_records(error)));
        }
        // A thread that was born meanwhile may not have inherited the records.
        let version = self.registry.version();
        self.list()?;
        let Some(Records { reach, .. }) = &mut self.records else { return Ok(None) };
        if *reach == Reach::Heirs && self.registry.version() != version {
            *reach = Reach::NearlyAll;
        }
        let threads = self.registry.threads().count();
        Ok((*reach == Reach::Leaders).then_some(Warning::FewTaskRecords { threads }))
    }

    /// Closes the records. Identities stay, for a later `follow`.
    pub fn stop_following(&mut self) {
        self.records = None;
        self.registry.forget_ended();
    }

    fn open_records_of_threads(&mut self, sysfs: &Sysfs) -> io::Result<()> {
        self.records = Some(Records::of_threads(&self.registry, self.population.inherit(), sysfs)?);
        Ok(())
    }

    /// The exec that takes a task's counters away takes its records too, unless they are those of
    /// whole CPUs. Gives a warning if they do not open again.
    pub fn renew_records(&mut self, sysfs: &Sysfs) -> Option<Warning> {
        self.drain();
        self.records.take_if(|records| records.reach != Reach::Cpus)?;
        self.follow(sysfs).unwrap_or_else(|error| Some(no_records(error)))
    }

    pub fn follow_hotplug(&mut self, sysfs: &Sysfs, urgency: Urgency) {
        if self.records.as_mut().is_some_and(|records| records.miss_a_cpu(sysfs, urgency)) {
            self.drain();
            self.records = Records::of_cpus(sysfs).ok();
            self.registry.apply(monotonic_ns(), TaskEvent::Lost);
            (self.records_lost, self.out_of_step) = (true, true);
        }
    }

    /// Each becomes readable when `drain` is needed.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.records.iter().flat_map(|records| records.log.descriptors())
    }

    /// Takes in the kernel's records, with no system call.
    pub fn drain(&mut self) {
        let Some(records) = &mut self.records else { return };
        for logged in records.log.drain() {
            if logged.event == TaskEvent::Lost {
                (self.records_lost, self.out_of_step) = (true, true);
            }
            let Some(journal) = &mut self.journal else {
                self.registry.apply(logged.time_ns, logged.event);
                continue;
            };
            let id = |registry: &Registry| Some(registry.get(logged.event.tid()?)?.id);
            let before = id(&self.registry);
            self.registry.apply(logged.time_ns, logged.event.clone());
            let is_exit = matches!(logged.event, TaskEvent::Exit { .. });
            let id = if is_exit { before } else { id(&self.registry) };
            journal.push((logged, id));
        }
    }

    /// From now on, `take_journal` must be called from time to time.
    pub fn open_journal(&mut self) {
        self.journal.get_or_insert_default();
    }

    /// The records since the last call, each with its thread's identity.
    pub fn take_journal(&mut self) -> Vec<(Logged, Option<TaskId>)> {
        self.journal.as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub fn close_journal(&mut self) {
        self.journal = None;
    }

    /// Whether the records alone tell of every birth, exit and new name.
    pub fn records_suffice(&self) -> bool {
        let reaches_all = match self.records.as_ref().map(|records| records.reach) {
            Some(Reach::Cpus) => true,
            Some(Reach::Heirs) => !self.registry.has_gaps(),
            Some(Reach::NearlyAll | Reach::Leaders) | None => false,
        };
        // A move between cgroups has no record.
        reaches_all && !self.out_of_step && !matches!(self.population, Population::Cgroup(_))
    }

    /// Brings the registry up to date. If procfs fails, it stays as it is, with a warning.
    pub fn refresh(&mut self, urgency: Urgency) {
        self.drain();
        let can_wait = urgency == Urgency::WhenCheap && Instant::now() < self.next_cheap_listing;
        if self.records_suffice() || can_wait {
            return;
        }
        let may_have_moved = matches!(self.population, Population::Cgroup(_));
        if (self.tasks_came_or_went() || self.out_of_step || may_have_moved)
            && let Err(error) = self.list()
        {
            self.out_of_step = true;
            self.note_failure(&error);
        }
    }

    /// The same, for a caller who only wants to know of tasks that have no counters.
    pub fn refresh_for_gaps(&mut self, urgency: Urgency) {
        match self.population {
            Population::Family { .. } | Population::Threads(_) => self.refresh(urgency),
            Population::Cgroup(_) | Population::Everyone => self.drain(),
        }
    }

    pub fn note_failure(&mut self, error: &io::Error) {
        self.procfs_failure = Some(Warning::ProcfsFailed { error: error.to_string() });
    }

    fn tasks_came_or_went(&mut self) -> bool {
        if self.load.is_none() {
            self.load = LiveFile::open("/proc/loadavg", 128).ok().map(|file| (file, String::new()));
        }
        let Some((file, before)) = &mut self.load else { return true };
        let now = file.read().split_once('/').map_or("", |(_, tasks)| tasks);
        std::mem::replace(before, now.into()) != now
    }

    /// Sets the registry by procfs, whatever the records say.
    pub fn list(&mut self) -> io::Result<()> {
        self.drain();
        if !self.procfs_is_ours {
            return Ok(());
        }
        let started = Instant::now();
        let is_first = self.registry.version() == 0;
        let listed = self.threads_in_procfs(is_first)?;
        let gone = self.registry.threads().filter(|(tid, _)| !listed.contains_key(tid));
        for tid in gone.map(|(tid, _)| tid).collect::<Vec<u32>>() {
            self.registry.end(tid, monotonic_ns());
        }
        // An id that has passed to another thread shows only in its start time.
        let checks_starts = self.out_of_step || started >= self.next_cheap_listing;
        for (tid, (pid, gap)) in listed {
            match self.registry.get(tid) {
                Some(task) if checks_starts && task.started.is_some() => _ = self.describe(tid)?,
                Some(_) => {}
                // procfs still lists a thread for a moment after the record of its exit.
                None if !is_first
                    && tasks::read_thread(tid)?.is_none_or(|stat| tasks::is_exiting(&stat)) => {}
                None => self.registry.add(pid, tid, gap, monotonic_ns()),
            }
        }
        self.out_of_step = false;
        if checks_starts {
            self.next_cheap_listing = started + (started.elapsed() * REST_FACTOR).min(LONGEST_REST);
        }
        Ok(())
    }

    /// Each thread with its process, and the gap that it has if it is new.
    fn threads_in_procfs(
        &mut self,
        is_first: bool,
    ) -> io::Result<BTreeMap<u32, (u32, Option<Gap>)>> {
        let alone = |tids: Vec<u32>| tids.into_iter().map(|tid| (tid, (tid, None))).collect();
        let processes = match self.population.clone() {
            Population::Threads(tids) if is_first => return Ok(alone(tids)),
            Population::Threads(tids) => {
                let mut living = Vec::new();
                for tid in tids {
                    if self.registry.get(tid).is_some() && tasks::read_thread(tid)?.is_some() {
                        living.push(tid);
                    }
                }
                return Ok(alone(living));
            }
            Population::Cgroup(directory) => {
                let known = |tid| self.registry.get(tid).map(|task| task.pid);
                let process = |tid| known(tid).or_else(|| tasks::process_of(tid)).unwrap_or(tid);
                let tids = cgroup::threads(&directory)?.into_iter();
                return Ok(tids.map(|tid| (tid, (process(tid), None))).collect());
            }
            Population::Everyone => {
                tasks::list_processes()?.into_iter().map(|pid| (pid, None)).collect()
            }
            Population::Family { roots, descendants } => {
                let known = if is_first { roots } else { self.registry.processes() };
                let gap = |pid: u32| self.registry.process(pid).and_then(|task| task.gap.clone());
                let mut family = known.into_iter().map(|pid| (pid, gap(pid))).collect();
                if descendants {
                    self.add_descendants(&mut family, is_first)?;
                }
                family
            }
        };
        let mut threads = BTreeMap::new();
        for (pid, gap) in processes {
            if pid != std::process::id() {
                let tids = tasks::list_threads(pid)?;
                threads.extend(tids.into_iter().map(|tid| (tid, (pid, gap.clone()))));
            }
        }
        Ok(threads)
    }

    /// A process is judged by its parent at first sight, so an orphan stays in the family.
    fn add_descendants(
        &mut self,
        family: &mut BTreeMap<u32, Option<Gap>>,
        is_first: bool,
    ) -> io::Result<()> {
        let living: BTreeSet<u32> = tasks::list_processes()?.into_iter().collect();
        self.strangers.retain(|pid| living.contains(pid));
        let mut newcomers: Vec<Stat> = Vec::new();
        for pid in living.difference(&self.strangers) {
            if !family.contains_key(pid) && *pid != std::process::id() {
                newcomers.extend(tasks::read_process(*pid)?);
            }
        }
        // Ids wrap, so a child can come before its parent.
        while let Some(at) =
            newcomers.iter().position(|new| family.contains_key(&(new.ppid as u32)))
        {
            let Stat { pid, ppid, comm, .. } = newcomers.swap_remove(at);
            let mut gap = family[&(ppid as u32)].clone();
            // No record has told of its exec, so the kernel's refusal must.
            if gap.is_none() && !is_first && !may_count(pid as u32) {
                gap = Some(Gap::Detached { program: comm });
            }
            family.insert(pid as u32, gap);
        }
        self.strangers.extend(newcomers.iter().map(|stat| stat.pid as u32));
        Ok(())
    }

    /// What procfs says of a thread, or none if it is gone. The thread may get a new identity.
    pub fn describe(&mut self, tid: u32) -> io::Result<Option<Stat>> {
        let stat = tasks::read_thread(tid)?;
        match &stat {
            // A first thread that exited before the records began is listed until the others have.
            Some(stat) if tasks::is_dead(stat) && stat.num_threads > 1 => {
                self.registry.end(tid, monotonic_ns());
                return Ok(None);
            }
            Some(stat) => self.registry.confirm_start(tid, stat.starttime, monotonic_ns()),
            None => {}
        }
        Ok(stat)
    }

    /// Takes each thread that has lost its counters, and may have new ones, to be counted again.
    /// Gives whether there was one.
    pub fn reclaim_detached(&mut self) -> bool {
        let detached = self.registry.gaps().filter(|(_, gap)| matches!(gap, Gap::Detached { .. }));
        let tids: Vec<u32> = detached.map(|(tid, _)| tid).filter(|tid| may_count(*tid)).collect();
        for tid in &tids {
            self.registry.set_gap(*tid, None);
        }
        !tids.is_empty()
    }

    pub fn mark_refused(&mut self, tids: &[u32]) {
        for tid in tids {
            self.registry.set_gap(*tid, Some(Gap::Refused { tid: tids[0] }));
        }
    }

    /// From now on, `take_ended` must be called from time to time.
    pub fn keep_ended(&mut self) {
        self.registry.take_ended();
    }

    pub fn take_ended(&mut self) -> Vec<Ended> {
        self.registry.take_ended()
    }

    pub fn take_gaps(&mut self) -> BTreeSet<Gap> {
        self.registry.take_gaps()
    }

    /// Whether records were lost since the last call.
    pub fn take_loss(&mut self) -> bool {
        std::mem::take(&mut self.records_lost)
    }

    pub fn take_procfs_failure(&mut self) -> Option<Warning> {
        self.procfs_failure.take()
    }
}

fn no_records(error: io::Error) -> Warning {
    Warning::NoTaskRecords { error: error.to_string() }
}
