//! The sampled processes as they were when each sample was taken: whose they are, what they had
//! mapped, and what their threads were called. Records keep it, and procfs fills in the past.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;

use crate::analysis::profile::SampledThread;
use crate::kernel::process::monotonic_ns;
use crate::kernel::sample_log::{Event, Logged, regions_of};
use crate::kernel::tasks;
use crate::symbols::{AddressSpace, ObjectFiles, Place};

/// A task is still sampled for a moment after the record of its exit.
const AFTERLIFE_NS: u64 = 1_000_000_000;
const MAPS_REST_NS: u64 = 1_000_000_000;
/// A task that lives no longer may well have run for only a few periods.
const BRIEF_NS: u64 = 50_000_000;
const MOST_ANCESTORS: usize = 256;

/// Whose samples belong to the target.
#[derive(Debug, Default)]
pub struct Subjects {
    /// Only these processes. Without them, every sample does.
    pub family: Option<Vec<u32>>,
    pub descendants: bool,
    /// The family is the launched command, which is still pmcwatch's code until its exec.
    pub from_exec: bool,
    /// Each new task has an event of its own, which starts with a whole period to go.
    pub inherited: bool,
    pub procfs_is_ours: bool,
}

pub struct Processes {
    subjects: Subjects,
    processes: HashMap<u32, Process>,
    threads: HashMap<u32, Thread>,
    files: ObjectFiles,
    round: Round,
    next_sweep_ns: u64,
    /// Since this was last cleared, a task has ended that inherited sampling may have missed.
    pub saw_brief_task: bool,
}

/// One drain of the rings.
struct Round {
    number: u64,
    now_ns: u64,
    now: SystemTime,
    /// procfs already shows the new program of these, so it cannot explain their old samples.
    execs_ahead: HashSet<u32>,
}

struct Process {
    is_target: bool,
    space: AddressSpace,
    /// No mapping was made before the records began, or while they were lost.
    is_complete: bool,
    next_maps_read_ns: u64,
    exited_ns: Option<u64>,
}

struct Thread {
    identity: Arc<SampledThread>,
    born_ns: Option<u64>,
    exited_ns: Option<u64>,
}

impl Round {
    fn new(number: u64, events: &[Logged]) -> Self {
        let execs =
            events.iter().filter(|it| matches!(it.event, Event::Named { by_exec: true, .. }));
        let execs_ahead = execs.map(|logged| logged.pid).collect();
        Self { number, now_ns: monotonic_ns(), now: SystemTime::now(), execs_ahead }
    }

    fn wall_time(&self, time_ns: u64) -> SystemTime {
        self.now - Duration::from_nanos(self.now_ns.saturating_sub(time_ns))
    }
}

impl Process {
    fn new(is_target: bool, space: AddressSpace, is_complete: bool) -> Self {
        Self { is_target, space, is_complete, next_maps_read_ns: 0, exited_ns: None }
    }

    /// Gives whether it has learnt anything.
    fn read_maps(&mut self, pid: u32, round: &Round, subjects: &Subjects) -> bool {
        let is_due = self.next_maps_read_ns <= round.now_ns;
        if !is_due || !subjects.procfs_is_ours || round.execs_ahead.contains(&pid) {
            return false;
        }
        self.next_maps_read_ns = round.now_ns + MAPS_REST_NS;
        let regions = regions_of(pid);
        let has_any = !regions.is_empty();
        for region in regions {
            self.space.map(region, round.now);
        }
        self.is_complete |= has_any;
        has_any
    }
}

impl Processes {
    pub fn new(subjects: Subjects) -> Self {
        let round = Round::new(0, &[]);
        let member = |pid: &u32| {
            (*pid, Process::new(!subjects.from_exec, AddressSpace::new(*pid, round.now), false))
        };
        Self {
            processes: subjects.family.iter().flatten().map(member).collect(),
            subjects,
            threads: HashMap::new(),
            files: ObjectFiles::default(),
            round,
            next_sweep_ns: 0,
            saw_brief_task: false,
        }
    }

    /// Before `events` are applied.
    pub fn begin_round(&mut self, events: &[Logged]) {
        if self.next_sweep_ns <= self.round.now_ns {
            self.forget_exited();
        }
        self.round = Round::new(self.round.number + 1, events);
    }

    fn forget_exited(&mut self) {
        let now_ns = self.round.now_ns;
        self.next_sweep_ns = now_ns + AFTERLIFE_NS;
        let is_over =
            |exited_ns: Option<u64>| exited_ns.is_some_and(|ns| ns + AFTERLIFE_NS < now_ns);
        self.threads.retain(|_, thread| !is_over(thread.exited_ns));
        // A process lives on when only its first thread has exited.
        let is_gone = |pid: u32| kill(Pid::from_raw(pid as i32), None) == Err(Errno::ESRCH);
        self.processes.retain(|pid, process| !(is_over(process.exited_ns) && is_gone(*pid)));
    }

    pub fn is_target(&mut self, pid: u32) -> bool {
        self.subjects.family.is_none() || self.process(pid).is_target
    }

    fn process(&mut self, pid: u32) -> &mut Process {
        if !self.processes.contains_key(&pid) {
            let is_target = self.subjects.family.is_none() || self.descends_from_target(pid);
            let space = AddressSpace::new(pid, self.round.now);
            self.processes.insert(pid, Process::new(is_target, space, false));
        }
        self.processes.get_mut(&pid).expect("it has just been added")
    }

    /// For a process whose fork no record has told of.
    fn descends_from_target(&self, mut pid: u32) -> bool {
        if !self.subjects.descendants || !self.subjects.procfs_is_ours {
            return false;
        }
        for _ in 0..MOST_ANCESTORS {
            match tasks::process_stat(pid) {
                Some(stat) if pid != std::process::id() => pid = stat.ppid as u32,
                _ => break,
            }
            if let Some(ancestor) = self.processes.get(&pid) {
                return ancestor.is_target;
            }
        }
        false
    }

    /// For any record but a sample.
    pub fn apply(&mut self, Logged { time_ns, pid, tid, event }: Logged) {
        let at = self.round.wall_time(time_ns);
        match event {
            Event::Mapped(region) if self.is_target(pid) => {
                self.process(pid).space.map(*region, at)
            }
            Event::Fork { parent_pid, parent_tid } => {
                if pid != parent_pid {
                    self.fork(parent_pid, pid, at);
                }
                if self.is_target(pid) {
                    let name = self.thread(parent_pid, parent_tid).name.clone();
                    self.name_thread(pid, tid, name, Some(time_ns));
                }
            }
            Event::Named { name, by_exec } => {
                if by_exec {
                    self.exec(pid, at);
                }
                if self.is_target(pid) {
                    let born_ns = self.threads.get(&tid).and_then(|thread| thread.born_ns);
                    self.name_thread(pid, tid, name.into(), born_ns);
                }
            }
            Event::Exit => self.exit(pid, tid, time_ns),
            Event::Lost => {
                // Any of them may have mapped more, or have exited.
                self.threads.clear();
                for process in self.processes.values_mut() {
                    (process.is_complete, process.exited_ns) = (false, Some(time_ns));
                }
            }
            _ => {}
        }
    }

    fn fork(&mut self, parent_pid: u32, pid: u32, at: SystemTime) {
        let follows = self.subjects.family.is_none() || self.subjects.descendants;
        let is_target = self.process(parent_pid).is_target && follows;
        let Some(parent) = self.processes.get_mut(&parent_pid) else { return };
        // The child may be gone before it can be asked.
        if is_target && !parent.is_complete {
            parent.read_maps(parent_pid, &self.round, &self.subjects);
        }
        let child = Process::new(is_target, parent.space.fork(pid, at), parent.is_complete);
        self.processes.insert(pid, child);
    }

    fn exec(&mut self, pid: u32, at: SystemTime) {
        let is_command = self.subjects.from_exec && self.subjects.family == Some(vec![pid]);
        self.subjects.from_exec &= !is_command;
        self.round.execs_ahead.remove(&pid);
        let is_target = self.is_target(pid) || is_command;
        self.processes.insert(pid, Process::new(is_target, AddressSpace::new(pid, at), true));
    }

    fn exit(&mut self, pid: u32, tid: u32, time_ns: u64) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.exited_ns = Some(time_ns);
            let was_brief = thread.born_ns.is_some_and(|born_ns| time_ns < born_ns + BRIEF_NS);
            self.saw_brief_task |= was_brief && self.subjects.inherited;
        }
        if let Some(process) = self.processes.get_mut(&pid)
            && pid == tid
        {
            process.exited_ns = Some(time_ns);
        }
    }

    fn name_thread(&mut self, pid: u32, tid: u32, name: Arc<str>, born_ns: Option<u64>) {
        let process_name =
            if pid == tid { name.clone() } else { self.thread(pid, pid).name.clone() };
        let identity = Arc::new(SampledThread { pid, tid, name, process_name });
        self.threads.insert(tid, Thread { identity, born_ns, exited_ns: None });
    }

    pub fn thread(&mut self, pid: u32, tid: u32) -> &Arc<SampledThread> {
        if !self.threads.contains_key(&tid) {
            let name = self.subjects.procfs_is_ours.then(|| tasks::thread_name(tid)).flatten();
            let name = name.as_deref().unwrap_or(if tid == 0 { "idle" } else { "[exited]" });
            self.name_thread(pid, tid, name.into(), None);
        }
        &self.threads[&tid].identity
    }

    /// For an address in user mode. None if no code is known there.
    pub fn place(&mut self, pid: u32, address: u64) -> Option<Place> {
        self.process(pid);
        let (process, round) = (self.processes.get_mut(&pid)?, &self.round);
        if !process.is_complete {
            process.read_maps(pid, round, &self.subjects);
        }
        let place = process.space.place(address, &mut self.files, round.number);
        // A thread that is not sampled may have mapped it, and mremap leaves no record.
        if place.is_none() && process.read_maps(pid, round, &self.subjects) {
            return process.space.place(address, &mut self.files, round.number);
        }
        place
    }
}
