//! What each process did in one interval.

use super::snapshot::{Reading, Site};
use super::time_split::TimeSplit;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct PerProcess {
    pub source: ProcessSource,
    /// Those that ran or exited in this interval, in no order. A process that ran in two cgroups
    /// stands twice.
    pub processes: Vec<Process>,
    /// The site of each has the position of its process. They are in that order.
    pub readings: Vec<Reading>,
    pub descriptors: u32,
    /// The share of the busiest CPU's time that the kernel spent on the records, from its switches
    /// and a measured cost for each.
    pub slowdown: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ProcessSource {
    /// The CPUs' counters are read at each context switch, which misses nothing.
    #[default]
    Switches,
    /// On some CPU they were read by a timer, so the readings from there are estimates.
    Timer,
    /// Counters on the threads of some processes. A process without readings has only its times.
    Threads,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Process {
    /// 0 stands for the idle tasks, and for tasks outside pmcwatch's PID namespace.
    pub pid: u32,
    /// Tells it from another process with the same id. The number means nothing else.
    pub born: u64,
    /// These three are outside text.
    pub name: String,
    pub user: Option<String>,
    /// From the root of the hierarchy, such as `/system.slice/ssh.service`.
    pub cgroup: Option<String>,
    /// This is its last interval.
    pub exited: bool,
    /// Above 1, it stands for that many exited processes of one name, user and cgroup, each of
    /// which began and ended in this interval. `pid` and `born` are those of one of them. At 0,
    /// it is the last moments of processes that have been counted.
    pub count: u32,
    /// Its time on CPUs.
    pub ran_ns: u64,
    /// Read less often than the counters, so most snapshots of a short interval have none.
    pub time_split: Option<TimeSplit>,
}

impl PerProcess {
    /// Each process with its readings.
    pub fn rows(&self) -> impl Iterator<Item = (&Process, &[Reading])> {
        let mut rest = self.readings.as_slice();
        self.processes
            .iter()
            .enumerate()
            .map(move |(position, process)| (process, Site::split_off_row(&mut rest, position)))
    }
}
