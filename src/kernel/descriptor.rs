//! Owned perf descriptors, alone and in groups.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, RawFd};

use perf_event_open_sys::bindings::{self as sys, perf_event_attr};
use perf_event_open_sys::{ioctls, perf_event_open};

use crate::events::{Encoding, Modifiers};

/// What a descriptor counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// One thread, by id.
    Task(u32),
    /// One thread, while it is on `cpu`. Only such an event can be both inherited and mapped.
    TaskOnCpu {
        tid: u32,
        cpu: u32,
    },
    Cpu(u32),
    /// A cgroup's tasks while they are on `cpu`. The caller keeps the directory open.
    Cgroup {
        directory: RawFd,
        cpu: u32,
    },
}

impl Subject {
    pub const THIS_THREAD: Self = Self::Task(0);
}

/// Which of a task's future offspring count with it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Inherit {
    #[default]
    Nothing,
    Threads,
    Everything,
}

/// What holds for a group as a whole. Every group opens disabled.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    pub inherit: Inherit,
    pub enable_on_exec: bool,
    pub pinned: bool,
    pub exclusive: bool,
    pub records: Records,
}

/// What an event writes to its ring buffer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Records {
    #[default]
    Nothing,
    ForksAndExits,
    /// Forks, exits, names and executable mappings, each with its time by `CLOCK_MONOTONIC`.
    /// A poll wakes each time `wake_bytes` have been written.
    Tasks {
        wake_bytes: u32,
    },
    /// Its group's counts, with the running task, after each `period` of its own count.
    Counts {
        period: u64,
        wake_bytes: u32,
    },
    /// Nothing, but it keeps their time: the members of a group must share one clock.
    OnlyClock,
    /// Where the running task is, and the forks, exits, names and mappings that explain it.
    /// `precision` is the kernel's `precise_ip`.
    Samples {
        pace: Pace,
        precision: u8,
    },
}

/// How often an event takes a sample.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    Period(u64),
    /// So many in a second. The kernel varies the period, and gives it in each sample.
    Frequency(u64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Member {
    pub encoding: Encoding,
    pub modifiers: Modifiers,
}

impl Member {
    /// Needs the least privilege.
    pub fn user_mode(encoding: Encoding) -> Self {
        Self { encoding, modifiers: Modifiers { user: true, ..Modifiers::default() } }
    }
}

#[derive(Debug)]
pub struct Descriptor(File);

impl Descriptor {
    /// With `whole_group`, reading the leader gives every member's value.
    pub fn open(
        member: Member,
        subject: Subject,
        options: Options,
        leader: Option<&Self>,
        whole_group: bool,
    ) -> io::Result<Self> {
        let mut attr = attributes(member, options, leader.is_none());
        attr.read_format |= u64::from(if whole_group { sys::PERF_FORMAT_GROUP } else { 0 });
        let (pid, cpu, flags) = match subject {
            Subject::Task(tid) => (tid as i32, -1, 0),
            Subject::TaskOnCpu { tid, cpu } => (tid as i32, cpu as i32, 0),
            Subject::Cpu(cpu) => (-1, cpu as i32, 0),
            Subject::Cgroup { directory, cpu } => {
                (directory, cpu as i32, sys::PERF_FLAG_PID_CGROUP)
            }
        };
        let leader = leader.map_or(-1, |leader| leader.0.as_raw_fd());
        // SAFETY: `attr` is initialised, states its own size and outlives the call.
        let fd = unsafe {
            perf_event_open(&mut attr, pid, cpu, leader, (flags | sys::PERF_FLAG_FD_CLOEXEC).into())
        };
        let outcome = if fd < 0 { Err(io::Error::last_os_error()) } else { Ok(fd) };
        log::debug!(
            "perf_event_open({}, pid={pid}, cpu={cpu}, group_fd={leader}, flags={flags:#x}) = {}",
            describe(&attr, member.encoding),
            outcome.as_ref().map_or_else(ToString::to_string, ToString::to_string),
        );
        let fd = outcome?;
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Ok(Self(unsafe { File::from_raw_fd(fd) }))
    }

    /// A disabled event that nothing inherits: enough to learn whether it opens.
    pub fn probe(member: Member, subject: Subject) -> io::Result<Self> {
        Self::open(member, subject, Options::default(), None, false)
    }

    fn control(&self, request: unsafe fn(i32, u32) -> i32, flags: u32) -> io::Result<()> {
        // SAFETY: the descriptor is open, and these requests take a number, not a pointer.
        let result = unsafe { request(self.0.as_raw_fd(), flags) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// On a leader, starts its whole group.
    pub fn enable(&self) -> io::Result<()> {
        self.control(ioctls::ENABLE, 0)
    }

    /// On a leader, stops its whole group.
    pub fn disable(&self) -> io::Result<()> {
        self.control(ioctls::DISABLE, 0)
    }

    pub fn set_enabled(&self, on: bool) -> io::Result<()> {
        if on { self.enable() } else { self.disable() }
    }

    /// The number that its records carry.
    pub fn id(&self) -> io::Result<u64> {
        let mut id = 0;
        // SAFETY: the descriptor is open, and the request writes one u64.
        let result = unsafe { ioctls::ID(self.0.as_raw_fd(), &mut id) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(id) }
    }

    /// Zeroes the counts of its whole group, and leaves the times.
    pub fn reset(&self) -> io::Result<()> {
        self.control(ioctls::RESET, sys::PERF_IOC_FLAG_GROUP)
    }

    /// Sends its records to the ring buffer that `owner` has mapped for the same CPU.
    pub fn write_to(&self, owner: &Self) -> io::Result<()> {
        // SAFETY: both descriptors are open, and the request takes a number, not a pointer.
        let result = unsafe { ioctls::SET_OUTPUT(self.0.as_raw_fd(), owner.0.as_raw_fd()) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// One read(). Gives the number of bytes, which is 0 for a pinned group that lost its counters.
    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.0).read(buffer)
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn attributes(
    Member { encoding, modifiers }: Member,
    options: Options,
    leads: bool,
) -> perf_event_attr {
    let mut attr = perf_event_attr {
        type_: encoding.kind,
        size: size_of::<perf_event_attr>() as u32,
        config: encoding.config[0],
        config3: encoding.config[3],
        bp_type: encoding.breakpoint_access,
        read_format: u64::from(
            sys::PERF_FORMAT_TOTAL_TIME_ENABLED | sys::PERF_FORMAT_TOTAL_TIME_RUNNING,
        ),
        ..perf_event_attr::default()
    };
    attr.__bindgen_anon_3.config1 = encoding.config[1];
    attr.__bindgen_anon_4.config2 = encoding.config[2];
    attr.set_exclude_user(modifiers.excludes_user().into());
    attr.set_exclude_kernel(modifiers.excludes_kernel().into());
    attr.set_exclude_hv(modifiers.excludes_hypervisor().into());
    attr.set_exclude_idle(modifiers.not_idle.into());
    attr.set_exclude_host((modifiers.guest && !modifiers.host).into());
    attr.set_exclude_guest((modifiers.host && !modifiers.guest).into());
    attr.set_inherit((options.inherit != Inherit::Nothing).into());
    attr.set_inherit_thread((options.inherit == Inherit::Threads).into());
    // Siblings stay enabled and follow their leader.
    if leads {
        attr.set_disabled(1);
        attr.set_enable_on_exec(options.enable_on_exec.into());
        attr.set_pinned(options.pinned.into());
        attr.set_exclusive(options.exclusive.into());
    }
    set_records(&mut attr, options.records);
    attr
}

fn set_records(attr: &mut perf_event_attr, records: Records) {
    match records {
        Records::Nothing | Records::OnlyClock => {}
        Records::ForksAndExits => attr.set_task(1),
        Records::Tasks { .. } => {
            attr.set_task(1);
            attr.set_comm(1);
            attr.set_comm_exec(1);
            attr.set_mmap(1);
            attr.set_sample_id_all(1);
            attr.sample_type = u64::from(sys::PERF_SAMPLE_TIME);
        }
        Records::Samples { pace, precision } => {
            attr.set_task(1);
            attr.set_comm(1);
            attr.set_comm_exec(1);
            attr.set_mmap(1);
            attr.set_mmap2(1);
            attr.set_sample_id_all(1);
            attr.set_precise_ip(precision.into());
            attr.sample_type =
                u64::from(sys::PERF_SAMPLE_IP | sys::PERF_SAMPLE_TID | sys::PERF_SAMPLE_TIME);
            match pace {
                // Asked to give its fixed period, a software event would sample every occurrence.
                Pace::Period(period) => attr.__bindgen_anon_1.sample_period = period,
                Pace::Frequency(frequency) => {
                    attr.set_freq(1);
                    attr.__bindgen_anon_1.sample_freq = frequency;
                    attr.sample_type |= u64::from(sys::PERF_SAMPLE_PERIOD);
                }
            }
        }
        Records::Counts { period, .. } => {
            attr.__bindgen_anon_1.sample_period = period;
            attr.sample_type = u64::from(
                sys::PERF_SAMPLE_IDENTIFIER
                    | sys::PERF_SAMPLE_TID
                    | sys::PERF_SAMPLE_TIME
                    | sys::PERF_SAMPLE_READ
                    | sys::PERF_SAMPLE_CGROUP,
            );
        }
    }
    if !matches!(records, Records::Nothing | Records::ForksAndExits) {
        attr.set_use_clockid(1);
        attr.clockid = libc::CLOCK_MONOTONIC;
    }
    if let Records::Tasks { wake_bytes } | Records::Counts { wake_bytes, .. } = records {
        attr.set_watermark(1);
        attr.__bindgen_anon_2.wakeup_watermark = wake_bytes;
    }
}

/// The attributes that are set, under the kernel's names.
fn describe(attr: &perf_event_attr, encoding: Encoding) -> String {
    let numbers = [
        ("config1", encoding.config[1]),
        ("config2", encoding.config[2]),
        ("config3", attr.config3),
        ("bp_type", attr.bp_type.into()),
        ("sample_type", attr.sample_type),
        ("precise_ip", attr.precise_ip()),
        ("read_format", attr.read_format),
    ];
    let flags = [
        ("disabled", attr.disabled()),
        ("inherit", attr.inherit()),
        ("inherit_thread", attr.inherit_thread()),
        ("pinned", attr.pinned()),
        ("exclusive", attr.exclusive()),
        ("enable_on_exec", attr.enable_on_exec()),
        ("exclude_user", attr.exclude_user()),
        ("exclude_kernel", attr.exclude_kernel()),
        ("exclude_hv", attr.exclude_hv()),
        ("exclude_idle", attr.exclude_idle()),
        ("exclude_host", attr.exclude_host()),
        ("exclude_guest", attr.exclude_guest()),
        ("task", attr.task()),
        ("comm", attr.comm()),
        ("mmap", attr.mmap()),
    ];
    let mut text = format!("type={} config={:#x}", attr.type_, attr.config);
    for (name, number) in numbers {
        if number != 0 {
            text += &format!(" {name}={number:#x}");
        }
    }
    for (name, bit) in flags {
        if bit != 0 {
            text += &format!(" {name}");
        }
    }
    text
}

/// Events that the kernel schedules together, and that one read() returns.
#[derive(Debug)]
pub struct Group {
    /// The leader first.
    descriptors: Vec<Descriptor>,
}

/// The leader closes last. Intel's driver refuses a topdown metric without its `slots`, so a task
/// that had one left to hand down would fail to fork.
impl Drop for Group {
    fn drop(&mut self) {
        while self.descriptors.pop().is_some() {}
    }
}

/// A group's cumulative times and counts, borrowed from the read buffer.
#[derive(Debug, Clone, Copy)]
pub struct GroupCounts<'a> {
    pub enabled_ns: u64,
    pub running_ns: u64,
    values: &'a [[u8; 8]],
}

impl<'a> GroupCounts<'a> {
    pub fn values(self) -> impl ExactSizeIterator<Item = u64> + 'a {
        self.values.iter().copied().map(u64::from_ne_bytes)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("an inherited copy of the group is being built or torn down")]
    Changing,
    #[error("the pinned group lost its counters")]
    Evicted,
    #[error("the group dissolved when its CPU went offline")]
    Dissolved,
    #[error(transparent)]
    Other(io::Error),
}

impl Group {
    pub fn open(members: &[Member], subject: Subject, options: Options) -> io::Result<Self> {
        if members.is_empty() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let mut group = Self { descriptors: Vec::with_capacity(members.len()) };
        for member in members {
            let leader = group.descriptors.first();
            let descriptor = Descriptor::open(*member, subject, options, leader, true)?;
            group.descriptors.push(descriptor);
        }
        Ok(group)
    }

    /// Before the group is started.
    pub fn add(
        &mut self,
        member: Member,
        subject: Subject,
        options: Options,
    ) -> io::Result<&Descriptor> {
        let descriptor = Descriptor::open(member, subject, options, Some(self.leader()), true)?;
        self.descriptors.push(descriptor);
        Ok(self.member(self.members() - 1))
    }

    pub fn members(&self) -> usize {
        self.descriptors.len()
    }

    pub fn member(&self, position: usize) -> &Descriptor {
        &self.descriptors[position]
    }

    pub fn leader(&self) -> &Descriptor {
        &self.descriptors[0]
    }

    pub fn read<'a>(&self, buffer: &'a mut Vec<u8>) -> Result<GroupCounts<'a>, ReadError> {
        buffer.resize(8 * (3 + self.descriptors.len()), 0);
        match self.leader().read(buffer) {
            Ok(0) => Err(ReadError::Evicted),
            Ok(bytes) if bytes < buffer.len() => Err(ReadError::Dissolved),
            Ok(_) => {
                let (words, _) = buffer.as_chunks::<8>();
                Ok(GroupCounts {
                    enabled_ns: u64::from_ne_bytes(words[1]),
                    running_ns: u64::from_ne_bytes(words[2]),
                    values: &words[3..],
                })
            }
            Err(error) if error.raw_os_error() == Some(libc::ECHILD) => Err(ReadError::Changing),
            Err(error) => Err(ReadError::Other(error)),
        }
    }

    /// After `Dissolved`, each member is a group of its own that still holds its count. Gives the
    /// leader's times, and no values if a member has lost its count, as Intel's metrics do.
    pub fn read_dissolved<'a>(&self, buffer: &'a mut Vec<u8>) -> Option<GroupCounts<'a>> {
        let read_alone = |member: &Descriptor| {
            let mut words = [[0; 8]; 4];
            let bytes = member.read(words.as_flattened_mut()).ok()?;
            (bytes == size_of_val(&words)).then_some(words)
        };
        let [_, enabled, running, _] = read_alone(self.leader())?;
        buffer.clear();
        for member in &self.descriptors {
            let Some([.., value]) = read_alone(member) else {
                buffer.clear();
                break;
            };
            buffer.extend(value);
        }
        Some(GroupCounts {
            enabled_ns: u64::from_ne_bytes(enabled),
            running_ns: u64::from_ne_bytes(running),
            values: buffer.as_chunks::<8>().0,
        })
    }
}
