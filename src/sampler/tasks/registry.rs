//! The one list of a target's living threads. It does no I/O: the tracker tells it what happened.

use std::collections::{BTreeMap, BTreeSet};

use crate::kernel::task_log::TaskEvent;

/// Names one thread for good. It survives an exec, which can change the thread's id, and a later
/// thread with the same id gets another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskId(pub u64);

/// Why a thread of the target has no counters. Those that it starts have none either.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// The kernel took them off at the exec of this program.
    Detached { program: String },
    /// The kernel refused to open them on this thread.
    Refused { tid: u32 },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Task {
    pub id: TaskId,
    pub pid: u32,
    /// From the latest record that named it. Outside text.
    pub name: Option<String>,
    /// In clock ticks since boot, once procfs has been asked.
    pub started: Option<u64>,
    pub gap: Option<Gap>,
    /// When it was first heard of.
    known_since_ns: u64,
    /// It has called exec, and has mapped no code since.
    in_exec: bool,
}

/// A thread that has exited, or has left the target.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ended {
    pub id: TaskId,
    pub pid: u32,
    pub tid: u32,
    /// Its birth, if a record told of it.
    pub known_since_ns: u64,
    pub at_ns: u64,
}

/// Which new tasks join the target by themselves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Joins {
    Nobody,
    Threads,
    Descendants,
    Everyone,
}

#[derive(Debug)]
pub struct Registry {
    joins: Joins,
    /// pmcwatch's own process, which is never part of a target.
    own_pid: u32,
    tasks: BTreeMap<u32, Task>,
    /// Each process and each of its threads.
    members: BTreeSet<(u32, u32)>,
    next_id: u64,
    /// Goes up with each change.
    version: u64,
    /// Gaps of threads that have ended since `take_gaps`.
    ended_gaps: BTreeSet<Gap>,
    /// How many living threads have a gap.
    with_gaps: usize,
    /// Those since `take_ended`, once somebody has asked for them.
    ended: Option<Vec<Ended>>,
}

impl Registry {
    pub fn new(joins: Joins, own_pid: u32) -> Self {
        Self {
            joins,
            own_pid,
            tasks: BTreeMap::new(),
            members: BTreeSet::new(),
            next_id: 1,
            version: 0,
            ended_gaps: BTreeSet::new(),
            with_gaps: 0,
            ended: None,
        }
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    pub fn get(&self, tid: u32) -> Option<&Task> {
        self.tasks.get(&tid)
    }

    /// By rising id.
    pub fn threads(&self) -> impl Iterator<Item = (u32, &Task)> {
        self.tasks.iter().map(|(tid, task)| (*tid, task))
    }

    pub fn processes(&self) -> Vec<u32> {
        let mut pids: Vec<u32> = self.members.iter().map(|(pid, _)| *pid).collect();
        pids.dedup();
        pids
    }

    fn threads_of(&self, pid: u32) -> impl Iterator<Item = u32> {
        self.members.range((pid, 0)..=(pid, u32::MAX)).map(|(_, tid)| *tid)
    }

    /// Any one of the process's threads.
    pub fn process(&self, pid: u32) -> Option<&Task> {
        self.get(self.threads_of(pid).next()?)
    }

    /// Enters a thread under a new identity, in place of any that had its id.
    pub fn add(&mut self, pid: u32, tid: u32, gap: Option<Gap>, now_ns: u64) {
        let id = TaskId(self.next_id);
        self.next_id += 1;
        let task = Task {
            id,
            pid,
            name: None,
            started: None,
            gap,
            known_since_ns: now_ns,
            in_exec: false,
        };
        self.end(tid, now_ns);
        self.insert(tid, task);
    }

    fn insert(&mut self, tid: u32, task: Task) {
        self.members.insert((task.pid, tid));
        self.with_gaps += usize::from(task.gap.is_some());
        self.tasks.insert(tid, task);
        self.version += 1;
    }

    pub fn end(&mut self, tid: u32, at_ns: u64) -> Option<Task> {
        let task = self.remove(tid)?;
        if let Some(ended) = &mut self.ended {
            let Task { id, pid, known_since_ns, .. } = task;
            ended.push(Ended { id, pid, tid, known_since_ns, at_ns });
        }
        Some(task)
    }

    /// The threads that have ended since the last call. The first call starts the list.
    pub fn take_ended(&mut self) -> Vec<Ended> {
        self.ended.replace(Vec::new()).unwrap_or_default()
    }

    pub fn forget_ended(&mut self) {
        self.ended = None;
    }

    fn remove(&mut self, tid: u32) -> Option<Task> {
        let task = self.tasks.remove(&tid)?;
        self.members.remove(&(task.pid, tid));
        if let Some(gap) = &task.gap {
            self.with_gaps -= 1;
            self.ended_gaps.insert(gap.clone());
        }
        self.version += 1;
        Some(task)
    }

    /// Notes when a thread started. If that is news, its id has passed to another thread unseen.
    pub fn confirm_start(&mut self, tid: u32, started: u64, now_ns: u64) {
        if let Some(task) = self.tasks.get(&tid)
            && task.started.is_some_and(|known| known != started)
        {
            self.add(task.pid, tid, None, now_ns);
        }
        if let Some(task) = self.tasks.get_mut(&tid) {
            task.started = Some(started);
        }
    }

    pub fn set_gap(&mut self, tid: u32, gap: Option<Gap>) {
        if let Some(task) = self.remove(tid) {
            self.insert(tid, Task { gap, ..task });
        }
    }

    pub fn has_gaps(&self) -> bool {
        self.with_gaps > 0
    }

    /// The living threads that have no counters.
    pub fn gaps(&self) -> impl Iterator<Item = (u32, &Gap)> {
        let gaps = self.threads().filter_map(|(tid, task)| Some((tid, task.gap.as_ref()?)));
        gaps.take(self.with_gaps)
    }

    /// Every gap that was open at some time since the last call.
    pub fn take_gaps(&mut self) -> BTreeSet<Gap> {
        let mut gaps = std::mem::take(&mut self.ended_gaps);
        gaps.extend(self.gaps().map(|(_, gap)| gap.clone()));
        gaps
    }

    /// Events must come in the order of their times.
    pub fn apply(&mut self, time_ns: u64, event: TaskEvent) {
        match event {
            TaskEvent::Fork { pid, tid, creator } => self.fork(time_ns, pid, tid, creator),
            TaskEvent::Exec { pid, name } => self.exec(time_ns, pid, name),
            TaskEvent::Exit { tid } => self.exit(time_ns, tid),
            TaskEvent::Mapped { tid } => {
                if let Some(task) = self.tasks.get_mut(&tid) {
                    task.in_exec = false;
                }
            }
            TaskEvent::Renamed { tid, name } => {
                if let Some(task) = self.tasks.get_mut(&tid) {
                    task.name = Some(name);
                    self.version += 1;
                }
            }
            // The mapping that would have ended an exec may be among the lost records.
            TaskEvent::Lost => {
                for task in self.tasks.values_mut() {
                    task.in_exec = false;
                }
            }
        }
    }

    fn fork(&mut self, time_ns: u64, pid: u32, tid: u32, creator: u32) {
        // procfs can list a thread before its record is read.
        if self.get(tid).is_some_and(|task| task.known_since_ns >= time_ns) {
            return;
        }
        let creator_gap = self.process(creator).map(|task| task.gap.clone());
        let joins = match self.joins {
            Joins::Nobody => false,
            Joins::Threads => creator_gap.is_some() && pid == creator,
            Joins::Descendants => creator_gap.is_some(),
            Joins::Everyone => true,
        };
        self.end(tid, time_ns);
        // A task outside our PID namespace has the id 0.
        if joins && tid != 0 && pid != self.own_pid {
            self.add(pid, tid, creator_gap.flatten(), time_ns);
        }
    }

    /// The exec has ended every other thread, and the one that is left takes the process's id.
    fn exec(&mut self, time_ns: u64, pid: u32, name: String) {
        let threads: Vec<u32> = self.threads_of(pid).collect();
        let Some(&last) = threads.last() else { return };
        let survivor = if threads.contains(&pid) { pid } else { last };
        for tid in threads.into_iter().filter(|tid| *tid != survivor) {
            self.end(tid, time_ns);
        }
        if let Some(task) = self.remove(survivor) {
            // It takes the first thread's start time too.
            let started = if survivor == pid { task.started } else { None };
            self.insert(pid, Task { name: Some(name), started, in_exec: true, ..task });
        }
    }

    /// An exit between an exec's new name and its first mapping is no exit: the program has gained
    /// privilege, and the kernel has detached its events.
    fn exit(&mut self, time_ns: u64, tid: u32) {
        if let Some(task) = self.end(tid, time_ns)
            && task.in_exec
        {
            let gap = Gap::Detached { program: task.name.clone().unwrap_or_default() };
            self.add(task.pid, tid, Some(gap), time_ns);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use TaskEvent::*;

    const OWN: u32 = 99;

    fn after(joins: Joins, events: impl IntoIterator<Item = TaskEvent>) -> Registry {
        let mut registry = Registry::new(joins, OWN);
        registry.add(10, 10, None, 0);
        for (time_ns, event) in (1..).zip(events) {
            registry.apply(time_ns, event);
        }
        registry
    }

    fn process(pid: u32, creator: u32) -> TaskEvent {
        Fork { pid, tid: pid, creator }
    }

    fn thread(pid: u32, tid: u32) -> TaskEvent {
        Fork { pid, tid, creator: pid }
    }

    fn exec(pid: u32, name: &str) -> TaskEvent {
        Exec { pid, name: name.into() }
    }

    fn tids(registry: &Registry) -> Vec<u32> {
        registry.threads().map(|(tid, _)| tid).collect()
    }

    #[test]
    fn an_orphan_stays_and_strangers_stay_out() {
        let events = [
            process(11, 10),
            process(12, 11),
            Exit { tid: 11 },
            thread(12, 13),
            process(20, 1),
            process(OWN, 10),
            thread(10, 14),
        ];
        assert_eq!(tids(&after(Joins::Descendants, events.clone())), [10, 12, 13, 14]);
        assert_eq!(tids(&after(Joins::Threads, events.clone())), [10, 14]);
        assert_eq!(tids(&after(Joins::Nobody, events.clone())), [10]);
        assert_eq!(tids(&after(Joins::Everyone, events)), [10, 12, 13, 14, 20]);
    }

    #[test]
    fn a_thread_keeps_its_identity_when_its_exec_gives_it_the_leaders_id() {
        let mut registry = after(Joins::Threads, [thread(10, 11)]);
        let id = registry.get(11).unwrap().id;
        for event in [Exit { tid: 10 }, exec(10, "next"), Mapped { tid: 10 }] {
            registry.apply(5, event);
        }
        assert_eq!((tids(&registry), registry.get(10).unwrap().id), (vec![10], id));
    }

    #[test]
    fn a_reused_id_is_another_task_but_a_late_record_is_not() {
        let mut registry = after(Joins::Threads, []);
        registry.add(10, 11, None, 100);
        let listed = registry.get(11).unwrap().id;
        registry.apply(90, thread(10, 11));
        assert_eq!(registry.get(11).unwrap().id, listed);
        registry.apply(110, thread(10, 11));
        let reborn = registry.get(11).unwrap().id;
        assert_ne!(reborn, listed);

        registry.confirm_start(11, 500, 120);
        assert_eq!(registry.get(11).unwrap().id, reborn);
        registry.confirm_start(11, 501, 130);
        assert_ne!(registry.get(11).unwrap().id, reborn);
    }

    #[test]
    fn only_an_exit_before_the_first_mapping_is_a_detach() {
        let ordinary = [exec(10, "ls"), Mapped { tid: 10 }, Exit { tid: 10 }];
        assert_eq!(after(Joins::Descendants, ordinary).take_gaps(), [].into());
        let lost = [exec(10, "ls"), Lost, Exit { tid: 10 }];
        assert_eq!(after(Joins::Descendants, lost).take_gaps(), [].into());

        let mut registry =
            after(Joins::Descendants, [exec(10, "sudo"), Exit { tid: 10 }, process(11, 10)]);
        let sudo = BTreeSet::from([Gap::Detached { program: "sudo".into() }]);
        registry.apply(10, Exit { tid: 10 });
        assert_eq!(registry.take_gaps(), sudo);
        assert_eq!(registry.take_gaps(), sudo, "its child lives on");
        registry.apply(11, Exit { tid: 11 });
        assert_eq!(registry.take_gaps(), sudo, "its child ran in this interval");
        assert_eq!(registry.take_gaps(), [].into());
    }
}
