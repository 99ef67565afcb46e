//! Turns a refused perf_event_open into the rule that refused it and the way to lift it.

use std::io;

use procfs::process::Process;

use super::descriptor::{Descriptor, Member, Subject};
use super::sysfs::Sysfs;
use crate::events::{Absence, Domain, Modifiers, Source, generic};

/// What the user wanted to count, from least to most privileged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wish {
    OwnUserMode,
    KernelMode,
    SystemWide,
}

impl Wish {
    /// Opens a placeholder event to learn whether the kernel grants this.
    pub fn try_it(self, sysfs: &Sysfs) -> io::Result<Descriptor> {
        let mut member = Member::user_mode(generic::DUMMY);
        let subject = match self {
            Self::SystemWide => Subject::Cpu(sysfs.online_cpus().first().copied().unwrap_or(0)),
            _ => Subject::THIS_THREAD,
        };
        if self == Self::KernelMode {
            member.modifiers = Modifiers::default();
        }
        Descriptor::probe(member, subject)
    }
}

pub fn is_denial(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::PermissionDenied
}

pub fn explain(wish: Wish, error: &io::Error, sysfs: &Sysfs) -> String {
    let filtered = || {
        Process::myself().and_then(|me| me.status()).is_ok_and(|status| status.seccomp == Some(2))
    };
    let (what, needed) = match wish {
        Wish::OwnUserMode => ("all counting", 2),
        Wish::KernelMode => ("counting in kernel mode", 1),
        Wish::SystemWide => ("counting whole CPUs", 0),
    };
    match (error.raw_os_error(), sysfs.sysctl("perf_event_paranoid")) {
        (Some(libc::EPERM | libc::ENOSYS), _) if filtered() => {
            "a seccomp filter blocks perf_event_open, as containers do by default: \
             start the container with `--cap-add PERFMON`, or with a profile that allows the call"
                .into()
        }
        (Some(libc::ENOSYS), _) => {
            "this kernel has no perf events: boot one built with CONFIG_PERF_EVENTS".into()
        }
        (Some(libc::EACCES | libc::EPERM), Some(level)) if level > needed => {
            // Above 2, distributions ask for CAP_SYS_ADMIN and ignore CAP_PERFMON.
            let otherwise = if level > 2 { "run as root" } else { "run with CAP_PERFMON" };
            format!(
                "kernel.perf_event_paranoid={level} forbids {what}: run `sudo sysctl kernel.perf_event_paranoid={needed}`, or {otherwise}"
            )
        }
        (Some(libc::EACCES | libc::EPERM), _) => {
            format!(
                "a security module forbids {what}: look for a perf_event denial by SELinux, AppArmor or lockdown in `sudo dmesg`"
            )
        }
        _ => format!("perf_event_open failed: {error}"),
    }
}

/// The kernel lets us count our own tasks, but not this one.
pub fn foreign_task(tid: u32) -> String {
    let owner =
        Process::new(tid as i32).and_then(|task| task.status()).map(|status| status.ruid).ok();
    match owner.filter(|uid| *uid != nix::unistd::getuid().as_raw()) {
        Some(uid) => format!(
            "task {tid} belongs to another user (uid {uid}): run as that user, or with sudo"
        ),
        None => format!("task {tid} is privileged or protected from tracing: run with sudo"),
    }
}

/// Why one event does not open, although counting in general is allowed.
pub fn event_absence(source: &Source, error: &io::Error, sysfs: &Sysfs) -> Absence {
    if is_denial(error) {
        // Any-thread events and package events pass the same check as whole CPUs.
        let wish = [Wish::KernelMode, Wish::SystemWide]
            .into_iter()
            .find(|wish| wish.try_it(sysfs).is_err());
        let wish = if source.domain == Domain::Software {
            wish.unwrap_or(Wish::KernelMode)
        } else {
            Wish::SystemWide
        };
        return Absence::denied(format!("needs more privilege: {}", explain(wish, error, sysfs)));
    }
    Absence::unsupported(match (error.raw_os_error(), source.domain) {
        (Some(libc::ENOENT | libc::EOPNOTSUPP), Domain::Core) => {
            "not on this CPU: its driver has no event of that meaning".into()
        }
        (Some(libc::ENOENT | libc::ENODEV), _) => "not in this kernel: it has no such event".into(),
        (Some(libc::ENOSPC), _) => "no breakpoint register is free: most CPUs have four".into(),
        (Some(libc::EBUSY), _) => {
            "the PMU is reserved: another tool or the hypervisor holds it".into()
        }
        (Some(libc::EINVAL | libc::EOPNOTSUPP), _) => {
            "the driver rejects it: check its code, its terms and its modifiers".into()
        }
        _ => format!("it does not open: {error}"),
    })
}
