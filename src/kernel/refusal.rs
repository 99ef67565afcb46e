//! Finds the rule by which the kernel refused a perf_event_open.

use std::io;

use nix::unistd::{geteuid, getuid};
use perf_event_open_sys::bindings::{PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE};
use procfs::process::Process;

use super::descriptor::{Descriptor, Member, Subject};
use super::sysfs::Sysfs;
use crate::events::{Domain, Modifiers, Source, generic};
use crate::message::{Denial, Privilege, Unavailable};

/// Opens a placeholder event to learn whether the kernel grants `privilege`.
pub fn probe(privilege: Privilege, sysfs: &Sysfs) -> io::Result<Descriptor> {
    let mut member = Member::user_mode(generic::DUMMY);
    let mut subject = Subject::THIS_THREAD;
    match privilege {
        Privilege::OwnUserMode => {}
        Privilege::KernelMode => member.modifiers = Modifiers::default(),
        Privilege::SystemWide => {
            subject = Subject::Cpu(sysfs.online_cpus().first().copied().unwrap_or(0));
        }
    }
    Descriptor::probe(member, subject)
}

/// Fails with the rule that withholds `privilege`.
pub fn require(privilege: Privilege, sysfs: &Sysfs) -> Result<(), Denial> {
    probe(privilege, sysfs).map(drop).map_err(|error| explain(privilege, &error, sysfs))
}

pub fn is_denial(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::PermissionDenied
}

pub fn explain(wanted: Privilege, error: &io::Error, sysfs: &Sysfs) -> Denial {
    let filtered = || {
        Process::myself().and_then(|me| me.status()).is_ok_and(|status| status.seccomp == Some(2))
    };
    match (error.raw_os_error(), sysfs.sysctl("perf_event_paranoid")) {
        (Some(libc::EPERM | libc::ENOSYS), _) if filtered() => Denial::Seccomp,
        (Some(libc::ENOSYS), _) => Denial::NoPerfEvents,
        (Some(libc::EACCES | libc::EPERM), Some(level)) if level > wanted.highest_paranoid() => {
            Denial::Paranoid { level, wanted }
        }
        (Some(libc::EACCES | libc::EPERM), _) => Denial::SecurityModule { wanted },
        _ => Denial::Failed { error: error.to_string() },
    }
}

/// Why the kernel lets us count our own tasks, but not this one.
pub fn foreign_task(tid: u32) -> Denial {
    let as_root = geteuid().is_root();
    match Process::new(tid as i32).and_then(|task| task.status()) {
        Ok(status) if !as_root && status.ruid != getuid().as_raw() => {
            Denial::OtherUser { tid, uid: status.ruid }
        }
        _ => Denial::Protected { tid, as_root },
    }
}

/// Why one event does not open, although counting in general is allowed.
pub fn why_unavailable(source: &Source, error: &io::Error, sysfs: &Sysfs) -> Unavailable {
    if is_denial(error) {
        // Any-thread events and uncore events pass the same check as whole CPUs.
        let needs_whole_cpus = source.domain != Domain::Software
            || (probe(Privilege::KernelMode, sysfs).is_ok()
                && probe(Privilege::SystemWide, sysfs).is_err());
        let wanted = if needs_whole_cpus { Privilege::SystemWide } else { Privilege::KernelMode };
        return Unavailable::NeedsPrivilege(explain(wanted, error, sysfs));
    }
    if source.domain == Domain::Core
        && sysfs.pmu(&source.pmu).is_some_and(|pmu| pmu.has_no_online_cpu())
    {
        return Unavailable::CoreTypeOffline { pmu: source.pmu.clone() };
    }
    let is_generic = matches!(source.encoding.kind, PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE);
    match (error.raw_os_error(), source.domain) {
        // x86 gives this for the generic events that its tables mark as meaningless on a CPU.
        (Some(libc::EINVAL), Domain::Core) if is_generic => Unavailable::NotOnThisCpu,
        (Some(libc::ENXIO), Domain::Core) => Unavailable::NoFilterRegister,
        (Some(libc::ENOENT | libc::EOPNOTSUPP), Domain::Core) => Unavailable::NotOnThisCpu,
        (Some(libc::ENOENT | libc::ENODEV), _) => Unavailable::NotInKernel,
        (Some(libc::ENOSPC), _) => Unavailable::NoBreakpointRegister,
        (Some(libc::EBUSY), _) => Unavailable::PmuReserved,
        (Some(libc::EINVAL | libc::EOPNOTSUPP), _) => Unavailable::Rejected,
        _ => Unavailable::OpenFailed { error: error.to_string() },
    }
}
