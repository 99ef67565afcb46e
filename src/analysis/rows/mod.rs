//! Figures for parts of the target: its threads, its processes, or its CPUs and their sums.

mod cpu_set;
mod cpus;
mod part;
mod process_sums;
mod processes;
mod threads;
mod usage;

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

pub use cpu_set::{CpuSet, Partition, Sharing};
use cpus::CpuSums;
pub use cpus::cpus;
use part::Part;
pub use process_sums::MAX_EXITED_NAMES;
use process_sums::ProcessSums;
pub use processes::processes;
use threads::ThreadSums;
pub use threads::{MAX_EXITED, threads};

use super::figures::{Figure, Figures};
use super::frame::Frame;
use super::setup::Setup;
use super::snapshot::Snapshot;
use super::sums::Sums;
use super::time_split::{TimeSplit, TimeUse};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Thread {
        tid: u32,
        born: u64,
    },
    /// A living process. Pid 0 is the idle tasks.
    Process {
        pid: u32,
        born: u64,
    },
    /// The exited processes of one name. This and the next three hold a hash of the row's name.
    Exited(u64),
    Name(u64),
    User(u64),
    Cgroup(u64),
    /// What the total has and no other row caught.
    Other,
    Cpu(u32),
    Core {
        socket: u32,
        core: u32,
    },
    Socket(u32),
    /// An index into the setup's core types.
    CoreType(usize),
    /// An index into the sets that the rows were asked for.
    CpuSet(usize),
}

/// What the CPUs are summed by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Cpu,
    Core,
    Socket,
    CoreType,
}

/// What the processes are summed by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grouping {
    /// Exited processes of one name share a row.
    Process,
    Name,
    User,
    /// A row holds the cgroup's own tasks, without those of the cgroups below it.
    Cgroup,
}

/// Who is in a row of processes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ProcessFacts {
    /// None for a merged row or a group.
    pub pid: Option<u32>,
    /// That of one of its processes.
    pub any_pid: u32,
    /// These two are outside text. None if unknown, or if its processes differ.
    pub user: Option<Rc<str>>,
    pub cgroup: Option<Rc<str>>,
    /// How many processes it holds.
    pub count: u32,
    pub is_idle: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub key: Key,
    /// Outside text.
    pub name: Rc<str>,
    /// Its tasks have exited or left the cgroup, or its CPUs are offline.
    pub ended: bool,
    /// The thread ended by leaving the cgroup.
    pub left: bool,
    /// How many CPUs it sums; 1 for a thread.
    pub cpus: u32,
    /// 1 is one CPU kept busy.
    pub cpu_share: Option<Figure>,
    /// Threads that slept all share one.
    pub figures: Rc<Figures>,
    /// That of its own threads, where one was read.
    pub time_split: Option<TimeSplit>,
    pub process: Option<ProcessFacts>,
}

impl Row {
    fn new(key: Key, name: &str, cpu_share: Option<Figure>, figures: Figures) -> Self {
        Self {
            key,
            name: name.into(),
            ended: false,
            left: false,
            cpus: 1,
            cpu_share,
            figures: figures.into(),
            time_split: None,
            process: None,
        }
    }

    /// A line for the whole target, to stand under the rows.
    pub fn total(cpus: u32, cpu_share: Option<Figure>, figures: Figures) -> Self {
        Self { cpus, ..Self::new(Key::Other, "total", cpu_share, figures) }
    }

    /// Its name, and for several processes of that name their number: `cc1 ×214`. Outside text.
    pub fn title(&self) -> Cow<'_, str> {
        match (self.key, &self.process) {
            (Key::Exited(_) | Key::Name(_), Some(ProcessFacts { count: count @ 2.., .. })) => {
                format!("{} ×{count}", self.name).into()
            }
            _ => Cow::Borrowed(&self.name),
        }
    }

    /// How it ended, in one word.
    pub fn status(&self) -> Option<&'static str> {
        match self.key {
            _ if !self.ended => None,
            Key::Thread { .. } if self.left => Some("left"),
            Key::Thread { .. } | Key::Exited(_) | Key::Name(_) => Some("exited"),
            _ => Some("offline"),
        }
    }

    /// For how much of the time it was ready to run, and had no CPU.
    pub fn waiting_share(&self) -> Option<Figure> {
        let value = self.time_split.as_ref()?.threads(TimeUse::Waiting)?;
        Some(Figure { value, estimate: true })
    }

    pub fn ipc(&self, setup: &Setup) -> Option<Figure> {
        self.figures.metric(setup, "ipc")
    }
}

/// That of the whole target. 1 is one CPU kept busy.
pub fn cpu_share(frame: &Frame) -> Option<Figure> {
    Part::of_frame(frame).into_row(Key::Other, "total").cpu_share
}

/// The rows of a whole run, in bounded memory. `add` only keeps sums, and figures are derived when
/// rows are asked for.
#[derive(Debug, Clone, Default)]
pub struct RowTotals {
    setup: Arc<Setup>,
    elapsed_ns: u64,
    whole: Sums,
    threads: ThreadSums,
    processes: ProcessSums,
    cpus: CpuSums,
}

impl RowTotals {
    /// Starts afresh when the frame has other events or another target.
    pub fn add(&mut self, frame: &Frame, snapshot: &Snapshot) {
        if self.setup.serial != frame.setup.serial {
            *self = Self::default();
        }
        self.setup = frame.setup.clone();
        self.elapsed_ns = self.elapsed_ns.saturating_add(frame.period.elapsed_ns);
        self.whole.add(&self.setup, &frame.scaled, frame.period.busy_ns);
        self.threads.add(&self.setup, snapshot);
        self.processes.add(&self.setup, snapshot);
        self.cpus.add(&self.setup, snapshot);
    }

    /// Living and ended threads by id, then "other". Empty if no thread was counted by itself.
    pub fn threads(&self) -> Vec<Row> {
        let mut rows = self.threads.rows(&self.setup, self.elapsed_ns);
        if !rows.is_empty() {
            rows.push(Part::of_sums(&self.setup, &self.whole, self.elapsed_ns).remainder(&rows));
        }
        rows
    }

    /// By key, then "other". Empty if no process was counted by itself.
    pub fn processes(&self, grouping: Grouping) -> Vec<Row> {
        let Some(mut rows) = self.processes.rows(&self.setup, self.elapsed_ns, grouping) else {
            return Vec::new();
        };
        rows.push(Part::of_sums(&self.setup, &self.whole, self.elapsed_ns).remainder(&rows));
        rows
    }

    pub fn cpus<'a>(&self, by: impl Into<Partition<'a>>) -> Vec<Row> {
        self.cpus.rows(&self.setup, self.elapsed_ns, by.into())
    }
}
