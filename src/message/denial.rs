//! The rules by which the kernel refuses to count, and how to lift each.

use super::{Message, Wording};

/// What a user may be allowed to count, from the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Privilege {
    OwnUserMode,
    KernelMode,
    SystemWide,
}

impl Privilege {
    /// The highest `kernel.perf_event_paranoid` that grants it.
    pub fn highest_paranoid(self) -> i32 {
        match self {
            Self::OwnUserMode => 2,
            Self::KernelMode => 1,
            Self::SystemWide => 0,
        }
    }

    fn activity(self) -> &'static str {
        match self {
            Self::OwnUserMode => "all counting",
            Self::KernelMode => "counting in kernel mode",
            Self::SystemWide => "counting whole CPUs",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Denial {
    Seccomp,
    NoPerfEvents,
    Paranoid { level: i32, wanted: Privilege },
    SecurityModule { wanted: Privilege },
    OtherUser { tid: u32, uid: u32 },
    Protected { tid: u32, as_root: bool },
    Failed { error: String },
}

impl std::error::Error for Denial {}

impl Message for Denial {
    fn wording(&self) -> Wording {
        match self {
            Self::Seccomp => Wording::new(
                "seccomp",
                "a seccomp filter blocks perf_event_open, as containers do by default",
                "start the container with `--cap-add PERFMON`, or with a profile that allows the \
                 call",
            ),
            Self::NoPerfEvents => Wording::new(
                "no_perf_events",
                "this kernel has no perf events",
                "boot one built with CONFIG_PERF_EVENTS",
            ),
            Self::Paranoid { level, wanted } => {
                // Above 2, distributions ask for CAP_SYS_ADMIN and ignore CAP_PERFMON.
                let otherwise = if *level > 2 { "run as root" } else { "run with CAP_PERFMON" };
                let needed = wanted.highest_paranoid();
                Wording::new(
                    "paranoid",
                    format!("kernel.perf_event_paranoid={level} forbids {}", wanted.activity()),
                    format!(
                        "run `sudo sysctl kernel.perf_event_paranoid={needed}`, or {otherwise}"
                    ),
                )
            }
            Self::SecurityModule { wanted } => Wording::new(
                "security_module",
                format!("a security module forbids {}", wanted.activity()),
                "look for a perf_event denial by SELinux, AppArmor or lockdown in `sudo dmesg`",
            ),
            Self::OtherUser { tid, uid } => Wording::new(
                "other_user",
                format!("task {tid} belongs to another user (uid {uid})"),
                "run as that user, or with sudo",
            ),
            Self::Protected { tid, as_root } => Wording::new(
                "protected_task",
                format!("task {tid} is privileged or protected from tracing"),
                if *as_root {
                    "give pmcwatch CAP_PERFMON or CAP_SYS_PTRACE"
                } else {
                    "run with sudo"
                },
            ),
            Self::Failed { error } => {
                Wording::new("perf_event_open_failed", "perf_event_open failed", error)
            }
        }
    }
}
