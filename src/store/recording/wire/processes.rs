//! The processes of one interval. They follow the rest of it, as postcard.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::reading::{self, StoredReading};
use super::time_split::StoredTimeSplit;
use super::{Unreadable, stored_enum};
use crate::analysis::processes::{PerProcess, Process, ProcessSource};
use crate::analysis::setup::Setup;

/// Many processes can share one text, so without a limit a small file could ask for any memory.
const MAX_TEXT_BYTES: usize = 256 << 20;

stored_enum!(StoredSource for ProcessSource {
    Switches = "switches",
    Timer = "timer",
    Threads = "threads",
});

/// Stands in the interval's JSON, and says that processes follow.
#[derive(Serialize, Deserialize)]
pub struct StoredPerProcess {
    source: StoredSource,
    descriptors: u32,
    slowdown: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredProcesses<'a> {
    /// Each name, user and cgroup, once.
    #[serde(borrow)]
    texts: Vec<&'a str>,
    processes: Vec<StoredProcess>,
    readings: Vec<StoredReading>,
}

#[derive(Serialize, Deserialize)]
struct StoredProcess {
    pid: u32,
    born: u64,
    /// These three are positions among the texts.
    name: usize,
    user: Option<usize>,
    cgroup: Option<usize>,
    exited: bool,
    count: u32,
    ran_ns: u64,
    time_split: Option<StoredTimeSplit>,
}

impl StoredPerProcess {
    pub fn new(per_process: &PerProcess) -> Self {
        let PerProcess { source, descriptors, slowdown, .. } = *per_process;
        Self { source: source.into(), descriptors, slowdown }
    }

    /// `bytes` start with its `StoredProcesses`.
    pub fn restore(self, bytes: &[u8], setup: &Setup) -> Result<PerProcess, Unreadable> {
        let StoredProcesses { texts, processes, readings } = postcard::from_bytes(bytes)?;
        let mut bytes_used = 0;
        let mut text = |position: usize| {
            let invalid = |why: &str| Unreadable::Invalid(why.into());
            let text = *texts.get(position).ok_or_else(|| invalid("a process has no name"))?;
            bytes_used += text.len();
            if bytes_used > MAX_TEXT_BYTES {
                return Err(invalid("the names of one interval's processes are too long"));
            }
            Ok(String::from(text))
        };
        let mut restored = Vec::with_capacity(processes.len());
        for stored in processes {
            restored.push(Process {
                pid: stored.pid,
                born: stored.born,
                name: text(stored.name)?,
                user: stored.user.map(&mut text).transpose()?,
                cgroup: stored.cgroup.map(&mut text).transpose()?,
                exited: stored.exited,
                count: stored.count,
                ran_ns: stored.ran_ns,
                time_split: stored.time_split.map(StoredTimeSplit::restore),
            });
        }
        Ok(PerProcess {
            source: self.source.into(),
            processes: restored,
            readings: reading::restore(readings, setup)?,
            descriptors: self.descriptors,
            slowdown: self.slowdown,
        })
    }
}

impl<'a> StoredProcesses<'a> {
    pub fn new(per_process: &'a PerProcess) -> Self {
        let (mut texts, mut positions) = (Vec::new(), HashMap::new());
        let mut position = |text: &'a str| {
            *positions.entry(text).or_insert_with(|| {
                texts.push(text);
                texts.len() - 1
            })
        };
        let mut processes = Vec::with_capacity(per_process.processes.len());
        for process in &per_process.processes {
            processes.push(StoredProcess {
                pid: process.pid,
                born: process.born,
                name: position(&process.name),
                user: process.user.as_deref().map(&mut position),
                cgroup: process.cgroup.as_deref().map(&mut position),
                exited: process.exited,
                count: process.count,
                ran_ns: process.ran_ns,
                time_split: process.time_split.as_ref().map(StoredTimeSplit::new),
            });
        }
        Self { texts, processes, readings: reading::store(&per_process.readings) }
    }
}
