//! Why a figure is absent.

use super::{Denial, Message, Wording};
use crate::text::plural;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unavailable {
    // The machine lacks the event.
    NoPmu,
    NoSuchPmu {
        pmu: String,
    },
    NotOnThisCpu,
    NotOnCoreType {
        cpu: u32,
    },
    CoreTypeOffline {
        pmu: String,
    },
    /// One generic PMU serves core types on which the same code counts different things.
    HybridUnknownToKernel,
    NoFilterRegister,
    NotInKernel,
    NoBreakpointRegister,
    PmuReserved,
    Rejected,
    OpenFailed {
        error: String,
    },
    Unresolved {
        error: String,
    },
    DeadCounter,
    TracefsNotMounted,
    TracefsFailed {
        error: String,
    },
    TracepointNotDescribed,

    // The user may not count it.
    NeedsKernelMode(Denial),
    NeedsPrivilege(Denial),
    NotAllowed(Denial),
    TracefsClosed,

    // It cannot be counted in the way that was asked for.
    KernelOnly,
    UncoreInBenchmark,
    UncoreInPlan,
    Timer,
    NeedsWholeCommand,
    NeverEnabled,
    GroupTooLarge {
        pmu: String,
        general_counters: u32,
    },

    // It has no value in one interval, or in one row.
    NotRead,
    Starved,
    Jumped,
    NotCountedHere,

    // There is no topdown.
    TopdownOff,
    NoTopdownEvents {
        core: String,
    },
    TopdownLacksEvent {
        event: String,
        why: Box<Unavailable>,
    },
    TopdownLacksConstant {
        name: String,
    },
    /// Its events count, but those of a hypervisor's list are the only ones that move.
    TopdownFiltered {
        event: String,
        hypervisor: Option<String>,
    },

    /// From a recording.
    Recorded {
        denied: bool,
        wording: Wording,
    },
}

impl Unavailable {
    /// Whether more privilege would help.
    pub fn is_denial(&self) -> bool {
        match self {
            Self::NeedsKernelMode(_) | Self::NeedsPrivilege(_) | Self::NotAllowed(_) => true,
            Self::TracefsClosed => true,
            Self::Recorded { denied, .. } => *denied,
            _ => false,
        }
    }
}

impl Message for Unavailable {
    fn wording(&self) -> Wording {
        match self {
            Self::NoPmu => Wording::new(
                "no_pmu",
                "no hardware counters here",
                "the kernel found no PMU, as in most virtual machines",
            ),
            Self::NoSuchPmu { pmu } => Wording::new(
                "no_such_pmu",
                "not on this machine",
                format!("the kernel offers no {pmu} PMU"),
            ),
            Self::NotOnThisCpu => Wording::new(
                "not_on_this_cpu",
                "not on this CPU",
                "its driver has no event of that meaning",
            ),
            Self::NotOnCoreType { cpu } => Wording::new(
                "not_on_core_type",
                format!("not on the core type of CPU {cpu}"),
                "choose another with -C",
            ),
            Self::CoreTypeOffline { pmu } => Wording::new(
                "core_type_offline",
                format!("every CPU of {pmu} is offline"),
                "bring one online, and start pmcwatch again",
            ),
            Self::HybridUnknownToKernel => Wording::new(
                "hybrid_unknown_to_kernel",
                "this kernel does not know this hybrid CPU",
                "it offers one PMU for core types whose events differ; boot a newer kernel",
            ),
            Self::NoFilterRegister => Wording::new(
                "no_filter_register",
                "its filter register is missing",
                "it needs an extra register, such as offcore response, and most virtual machines \
                 have none",
            ),
            Self::NotInKernel => {
                Wording::new("not_in_kernel", "not in this kernel", "it has no such event")
            }
            Self::NoBreakpointRegister => Wording::new(
                "no_breakpoint_register",
                "no breakpoint register is free",
                "most CPUs have four",
            ),
            Self::PmuReserved => Wording::new(
                "pmu_reserved",
                "the PMU is reserved",
                "another tool or the hypervisor holds it",
            ),
            Self::Rejected => Wording::new(
                "rejected",
                "the driver rejects it",
                "check its code, its terms and its modifiers",
            ),
            Self::OpenFailed { error } => Wording::new("open_failed", "it does not open", error),
            Self::Unresolved { error } => Wording::new("unresolved", "not understood", error),
            Self::DeadCounter => Wording::new(
                "dead_counter",
                "dead counter",
                "it opens but stays at 0 while code runs; turn on the hypervisor's virtual PMU",
            ),
            Self::TracefsNotMounted => Wording::new(
                "tracefs_not_mounted",
                "tracefs is not mounted",
                "run `sudo mount -t tracefs tracefs /sys/kernel/tracing`",
            ),
            Self::TracefsFailed { error } => {
                Wording::new("tracefs_failed", "tracefs gives no id for it", error)
            }
            Self::TracepointNotDescribed => Wording::new(
                "not_described",
                "not described",
                "a tracepoint needs no counter, so it changes no share",
            ),
            Self::NeedsKernelMode(rule) => {
                Wording::new("needs_kernel_mode", "needs kernel mode", rule)
            }
            Self::NeedsPrivilege(rule) => {
                Wording::new("needs_privilege", "needs more privilege", rule)
            }
            Self::NotAllowed(rule) => Wording::new("not_allowed", "not allowed", rule),
            Self::TracefsClosed => {
                Wording::new("tracefs_closed", "tracefs is closed to this user", "run as root")
            }
            Self::KernelOnly => Wording::new(
                "kernel_only",
                "never seen in user mode",
                "it happens in the kernel, so leave out `:u`",
            ),
            Self::UncoreInBenchmark => Wording::new(
                "uncore_in_benchmark",
                "it belongs to a socket",
                "a benchmark needs events that follow a thread",
            ),
            Self::UncoreInPlan => Wording::new(
                "uncore_in_plan",
                "not predicted",
                "it is counted by a PMU outside the cores",
            ),
            Self::Timer => Wording::new(
                "timer",
                "a timer, not a counter",
                "it needs no PMU, and only `stat`, `record` and the monitor keep it",
            ),
            Self::NeedsWholeCommand => Wording::new(
                "needs_whole_command",
                "known only when a command ends",
                "count a launched command and its children from start to end, without intervals",
            ),
            Self::NeverEnabled => Wording::new(
                "never_enabled",
                "counting never began",
                "the run ended before the delay of -D did, or before `enable` came",
            ),
            Self::GroupTooLarge { pmu, general_counters } => Wording::new(
                "group_too_large",
                "group too large",
                format!(
                    "its events never fit at once on {pmu}, which has {}; add :W after the braces \
                     to let it split",
                    plural(*general_counters as usize, "general counter")
                ),
            ),
            Self::NotRead => Wording::new(
                "not_read",
                "not read",
                "its descriptors did not answer in this interval",
            ),
            Self::Starved => {
                Wording::new("starved", "starved", "it never got a counter while the target ran")
            }
            Self::Jumped => Wording::new(
                "count_dropped",
                "count dropped",
                "the driver added another event's leftover to its group",
            ),
            Self::NotCountedHere => Wording::new(
                "not_counted_here",
                "not counted here",
                "no counter of this event is on this thread or CPU",
            ),
            Self::TopdownOff => Wording::new("topdown_off", "topdown is off", "add --topdown"),
            Self::NoTopdownEvents { core } => Wording::new(
                "no_topdown_events",
                format!("no topdown on {core}"),
                "it has no events that account for pipeline slots",
            ),
            Self::TopdownLacksEvent { event, why } => {
                Wording::new("topdown_lacks_event", format!("no topdown without {event}"), why)
            }
            Self::TopdownLacksConstant { name } => Wording::new(
                "topdown_lacks_constant",
                "no topdown on this core",
                format!("its {name} is not known"),
            ),
            Self::TopdownFiltered { event, hypervisor } => {
                let remedy = match hypervisor {
                    Some(name) => format!(
                        "{event} opens but stays at 0 while code runs, so the hypervisor ({name}) \
                         filters it; use an instance type that offers all PMU events, or bare metal"
                    ),
                    None => format!(
                        "{event} opens but stays at 0 while code runs, as when a hypervisor \
                         filters events"
                    ),
                };
                Wording::new("topdown_filtered", "no topdown, as its events do not count", remedy)
            }
            Self::Recorded { wording, .. } => wording.clone(),
        }
    }
}

/// Why no real CPU can have given some topdown shares. Figures are whole percentages.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ImpossibleTopdown {
    Sum { percent: i64 },
    Share { title: String, percent: i64 },
}

impl Message for ImpossibleTopdown {
    fn wording(&self) -> Wording {
        match self {
            Self::Sum { percent } => {
                Wording::brief("impossible_sum", format!("its parts add up to {percent}%"))
            }
            Self::Share { title, percent } => Wording::brief(
                "impossible_share",
                format!("{} comes to {percent}%", title.to_lowercase()),
            ),
        }
    }
}
