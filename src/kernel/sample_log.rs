//! Samples, and the mappings and tasks that explain them, from one ring buffer on each CPU.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use perf_event_open_sys::bindings as sys;

use super::descriptor::{Descriptor, Member, Options, Pace, Records, Subject};
use super::locked_memory::Ballast;
use super::process::monotonic_ns;
use super::ring::{Record, Ring, page_bytes};
use super::sysfs::Sysfs;
use crate::events::generic;

/// Four seconds of samples, or the mappings of some 150 new processes.
const RING_BYTES: usize = 128 << 10;
/// With less room left than this, a record may have been dropped.
const LARGE_RECORD_BYTES: usize = 512;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    User,
    Kernel,
    /// A virtual machine, or the hypervisor.
    Foreign,
}

/// A stretch of executable memory.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Region {
    pub start: u64,
    pub end: u64,
    /// Of `start`, in the file.
    pub offset: u64,
    /// 0 without a file.
    pub inode: u64,
    /// Or a label, such as `[vdso]`.
    pub path: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    Sample { address: u64, mode: Mode, weight: u64 },
    Mapped(Box<Region>),
    Fork { parent_pid: u32, parent_tid: u32 },
    Named { name: Box<str>, by_exec: bool },
    Exit,
    Lost,
    Throttled,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Logged {
    /// By `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    pub pid: u32,
    pub tid: u32,
    pub event: Event,
}

#[derive(Debug)]
pub struct SampleLog {
    /// Each belongs to an event on our own thread that is never started, since the ring of a task
    /// that has exited polls ready for ever.
    rings: Vec<(u32, Descriptor, Ring)>,
    pace: Pace,
    /// Events that are newer than the last drain.
    held_back: Vec<Logged>,
    scratch: Vec<u8>,
}

impl SampleLog {
    /// Prefers our own allowance of locked memory, and takes smaller rings if it must.
    pub fn new(cpus: &[u32], pace: Pace, sysfs: &Sysfs) -> io::Result<Self> {
        let ballast = Ballast::new(sysfs);
        let mut rings = map_rings(cpus, RING_BYTES);
        drop(ballast);
        for bytes in [RING_BYTES, RING_BYTES / 4, RING_BYTES / 16] {
            rings = rings.or_else(|_| map_rings(cpus, bytes));
        }
        Ok(Self { rings: rings?, pace, held_back: Vec::new(), scratch: Vec::new() })
    }

    /// Takes in the records of an event that was opened for `cpu`.
    pub fn connect(&self, event: &Descriptor, cpu: u32) -> io::Result<()> {
        let ring = self.rings.iter().find(|(own, ..)| *own == cpu);
        event.write_to(&ring.ok_or(io::ErrorKind::NotFound)?.1)
    }

    /// Each becomes readable when its ring is half full.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.rings.iter().map(|(_, owner, _)| owner.as_fd())
    }

    /// Puts what has happened up to now into `events`, in order.
    pub fn drain(&mut self, events: &mut Vec<Logged>) {
        // A later event may follow one that a ring gets just after we have read it.
        let now_ns = monotonic_ns();
        events.append(&mut self.held_back);
        for (_, _, ring) in &mut self.rings {
            let mut time_ns = 0;
            let room = ring.drain(&mut self.scratch, |record| {
                if let Some(logged) = parse(record, self.pace) {
                    time_ns = logged.time_ns;
                    events.push(logged);
                }
            });
            // The kernel's own word of a loss comes only with the next record that fits.
            if room < LARGE_RECORD_BYTES {
                events.push(Logged { time_ns, pid: 0, tid: 0, event: Event::Lost });
            }
        }
        events.sort_by_key(|logged| logged.time_ns);
        self.held_back = events.split_off(events.partition_point(|it| it.time_ns <= now_ns));
    }
}

fn map_rings(cpus: &[u32], bytes: usize) -> io::Result<Vec<(u32, Descriptor, Ring)>> {
    let pages = (bytes / page_bytes()).max(1);
    let records = Records::Tasks { wake_bytes: (pages * page_bytes() / 2) as u32 };
    let options = Options { records, ..Options::default() };
    let mut rings = Vec::new();
    for &cpu in cpus {
        let subject = Subject::TaskOnCpu { tid: std::process::id(), cpu };
        let owner =
            Descriptor::open(Member::user_mode(generic::DUMMY), subject, options, None, false)?;
        let ring = Ring::map(&owner, pages)?;
        rings.push((cpu, owner, ring));
    }
    Ok(rings)
}

fn parse(record: Record<'_>, pace: Pace) -> Option<Logged> {
    let body = record.body;
    let word = |at: usize| Some(u32::from_ne_bytes(*body.get(at..)?.first_chunk()?));
    let long = |at: usize| Some(u64::from_ne_bytes(*body.get(at..)?.first_chunk()?));
    let text = |at: usize| body.get(at..)?.split(|byte| *byte == 0).next();
    let misc = u32::from(record.misc);
    if record.kind == sys::PERF_RECORD_SAMPLE {
        let mode = match misc & sys::PERF_RECORD_MISC_CPUMODE_MASK {
            sys::PERF_RECORD_MISC_USER => Mode::User,
            sys::PERF_RECORD_MISC_KERNEL => Mode::Kernel,
            _ => Mode::Foreign,
        };
        let weight = match pace {
            Pace::Period(period) => period,
            Pace::Frequency(_) => long(24)?.max(1),
        };
        let event = Event::Sample { address: long(0)?, mode, weight };
        return Some(Logged { time_ns: long(16)?, pid: word(8)?, tid: word(12)?, event });
    }
    let (tid, event) = match record.kind {
        sys::PERF_RECORD_MMAP2 => {
            let (start, offset, inode) = (long(8)?, long(24)?, long(40)?);
            let (end, path) = (start.checked_add(long(16)?)?, OsStr::from_bytes(text(64)?).into());
            (word(4)?, Event::Mapped(Box::new(Region { start, end, offset, inode, path })))
        }
        sys::PERF_RECORD_COMM => {
            let name = String::from_utf8_lossy(text(8)?).into();
            let by_exec = misc & sys::PERF_RECORD_MISC_COMM_EXEC != 0;
            (word(4)?, Event::Named { name, by_exec })
        }
        sys::PERF_RECORD_FORK => {
            (word(8)?, Event::Fork { parent_pid: word(4)?, parent_tid: word(12)? })
        }
        sys::PERF_RECORD_EXIT => (word(8)?, Event::Exit),
        sys::PERF_RECORD_LOST | sys::PERF_RECORD_LOST_SAMPLES => (0, Event::Lost),
        sys::PERF_RECORD_THROTTLE => (0, Event::Throttled),
        _ => return None,
    };
    let pid = if matches!(event, Event::Lost | Event::Throttled) { 0 } else { word(0)? };
    Some(Logged { time_ns: u64::from_ne_bytes(*body.last_chunk()?), pid, tid, event })
}

/// The executable regions of a process. Empty if it is gone, or not ours to read.
pub fn regions_of(pid: u32) -> Vec<Region> {
    let maps = std::fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    maps.split(|byte| *byte == b'\n').filter_map(parse_region).collect()
}

/// A path may be any bytes, which the procfs crate refuses.
fn parse_region(line: &[u8]) -> Option<Region> {
    let mut fields = line.splitn(6, |byte| *byte == b' ');
    let mut field = || str::from_utf8(fields.next()?).ok();
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let (start, end) = field()?.split_once('-')?;
    if !field()?.contains('x') {
        return None;
    }
    let (offset, _device, inode) = (hex(field()?)?, field()?, field()?.parse().ok()?);
    let path = OsStr::from_bytes(fields.next().unwrap_or_default().trim_ascii_start()).into();
    Some(Region { start: hex(start)?, end: hex(end)?, offset, inode, path })
}
