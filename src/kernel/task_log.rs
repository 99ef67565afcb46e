//! The kernel's own account of forks, execs and exits, from one ring buffer on each CPU.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use perf_event_open_sys::bindings as sys;

use super::descriptor::{Descriptor, Inherit, Member, Options, Records, Subject};
use super::locked_memory;
use super::process::monotonic_ns;
use super::ring::{Record, Ring, page_bytes};
use crate::events::generic;

/// Room for some 400 processes to start and end on one CPU before the reader comes.
const MOST_BYTES_PER_CPU: u64 = 256 << 10;
const MOST_BYTES: u64 = 8 << 20;
/// With less room left than this, a record may have been dropped.
const LARGE_RECORD_BYTES: usize = 512;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TaskEvent {
    /// A new thread or process, started by a thread of the process `creator`.
    Fork {
        pid: u32,
        tid: u32,
        creator: u32,
    },
    /// From here on, the thread that called exec has the id `pid`.
    Exec {
        pid: u32,
        name: String,
    },
    /// Executable code was mapped, as it is in every exec.
    Mapped {
        tid: u32,
    },
    Renamed {
        tid: u32,
        name: String,
    },
    /// The thread's events have ended: it exited, or the kernel detached them at an exec.
    Exit {
        tid: u32,
    },
    Lost,
}

impl TaskEvent {
    /// The thread that it is about.
    pub fn tid(&self) -> Option<u32> {
        match self {
            Self::Fork { tid, .. }
            | Self::Exec { pid: tid, .. }
            | Self::Mapped { tid }
            | Self::Renamed { tid, .. }
            | Self::Exit { tid } => Some(*tid),
            Self::Lost => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Logged {
    /// By `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    pub cpu: u32,
    /// The process that it is about.
    pub pid: u32,
    pub event: TaskEvent,
}

#[derive(Debug)]
pub struct TaskLog {
    rings: Vec<(u32, Descriptor, Ring)>,
    _writers: Vec<Descriptor>,
    /// Events that are newer than the last drain.
    held_back: Vec<Logged>,
    scratch: Vec<u8>,
}

impl TaskLog {
    /// Every task on these CPUs. It needs the right to count whole CPUs.
    pub fn of_cpus(cpus: &[u32]) -> io::Result<Self> {
        let log = Self::with_rings(cpus, Subject::Cpu)?;
        for (_, event, _) in &log.rings {
            event.enable()?;
        }
        Ok(log)
    }

    /// These threads and their heirs. Each takes a descriptor for each CPU.
    pub fn of_threads(tids: &[u32], inherit: Inherit, cpus: &[u32]) -> io::Result<Self> {
        // The rings belong to our own thread, since one whose task has exited polls ready for ever.
        let own = std::process::id();
        let mut log = Self::with_rings(cpus, |cpu| Subject::TaskOnCpu { tid: own, cpu })?;
        for tid in tids {
            for (cpu, owner, _) in &log.rings {
                let writer = match open(Subject::TaskOnCpu { tid: *tid, cpu: *cpu }, inherit, 0) {
                    Err(error) if error.raw_os_error() == Some(libc::ESRCH) => break,
                    opened => opened?,
                };
                writer.write_to(owner)?;
                writer.enable()?;
                log._writers.push(writer);
            }
        }
        Ok(log)
    }

    fn with_rings(cpus: &[u32], subject: impl Fn(u32) -> Subject) -> io::Result<Self> {
        let bytes = locked_memory::own_limit_bytes().min(MOST_BYTES) / cpus.len().max(1) as u64;
        // Half, so that the page of positions fits the limit too.
        let pages = (bytes / 2).min(MOST_BYTES_PER_CPU) as usize / page_bytes();
        let data_pages = 1 << pages.max(2).ilog2();
        let mut rings = Vec::new();
        for cpu in cpus {
            let event = open(subject(*cpu), Inherit::Nothing, data_pages * page_bytes() / 4)?;
            let ring = Ring::map(&event, data_pages)?;
            rings.push((*cpu, event, ring));
        }
        Ok(Self { rings, _writers: Vec::new(), held_back: Vec::new(), scratch: Vec::new() })
    }

    /// Each becomes readable as its ring fills.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.rings.iter().map(|(_, event, _)| event.as_fd())
    }

    /// What has happened up to now, in order.
    pub fn drain(&mut self) -> Vec<Logged> {
        // A later event may follow one that a ring gets just after we have read it.
        let now_ns = monotonic_ns();
        let mut events = std::mem::take(&mut self.held_back);
        for (cpu, _, ring) in &mut self.rings {
            let mut latest_ns = 0;
            let room = ring.drain(&mut self.scratch, |record| {
                if let Some(logged) = parse(record, *cpu) {
                    latest_ns = logged.time_ns;
                    events.push(logged);
                }
            });
            // The kernel's own word of a loss comes only with the next record that fits.
            if room < LARGE_RECORD_BYTES {
                events.push(Logged {
                    time_ns: latest_ns,
                    cpu: *cpu,
                    pid: 0,
                    event: TaskEvent::Lost,
                });
            }
        }
        events.sort_by_key(|logged| logged.time_ns);
        self.held_back = events.split_off(events.partition_point(|it| it.time_ns <= now_ns));
        events
    }
}

fn open(subject: Subject, inherit: Inherit, wake_bytes: usize) -> io::Result<Descriptor> {
    let records = Records::Tasks { wake_bytes: wake_bytes as u32 };
    let options = Options { inherit, records, ..Options::default() };
    Descriptor::open(Member::user_mode(generic::DUMMY), subject, options, None, false)
}

fn parse(record: Record<'_>, cpu: u32) -> Option<Logged> {
    let (fields, time) = record.body.split_last_chunk::<8>()?;
    let word = |index: usize| Some(u32::from_ne_bytes(*fields.get(4 * index..)?.first_chunk()?));
    let event = match record.kind {
        sys::PERF_RECORD_FORK => {
            TaskEvent::Fork { pid: word(0)?, creator: word(1)?, tid: word(2)? }
        }
        sys::PERF_RECORD_EXIT => TaskEvent::Exit { tid: word(2)? },
        sys::PERF_RECORD_MMAP => TaskEvent::Mapped { tid: word(1)? },
        sys::PERF_RECORD_LOST => TaskEvent::Lost,
        sys::PERF_RECORD_COMM => {
            let name = fields.get(8..)?.split(|byte| *byte == 0).next()?;
            let name = String::from_utf8_lossy(name).into_owned();
            if u32::from(record.misc) & sys::PERF_RECORD_MISC_COMM_EXEC != 0 {
                TaskEvent::Exec { pid: word(0)?, name }
            } else {
                TaskEvent::Renamed { tid: word(1)?, name }
            }
        }
        _ => return None,
    };
    let pid = if event == TaskEvent::Lost { 0 } else { word(0)? };
    Some(Logged { time_ns: u64::from_ne_bytes(*time), cpu, pid, event })
}
