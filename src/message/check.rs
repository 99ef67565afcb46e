//! What `check` says beside its figures.

use std::time::Duration;

use super::{Denial, Message, NoUserSpaceRead, Unavailable, Wording, display_as_worded};
use crate::text::{nanoseconds, plural};

display_as_worded!(CheckNote, CheckWarning, NotChecked);

/// Why a check was skipped, or a cost has no timing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NotChecked {
    Denied(Denial),
    Unavailable(Unavailable),
    UserSpace(NoUserSpaceRead),
    NoPmu,
    NoCpuOfType,
    CannotPin,
    CountersTaken,
    StaysAtZero { event: &'static str },
    SlowRotation { pmu: String, rotation_ms: u64 },
    TopdownDidNotCount,
    NoTopdownOnCoreType,
    CoarseClock,
    Failed { error: String },
    WorkNotStarted { error: String },
    WorkFailed { code: u8 },
    CommandNotStarted { error: String },
    CommandFailed { status: String },
    CommandTimedOut { timeout: Duration },
    OnlyInBaseline,
}

impl NotChecked {
    pub fn failed(error: impl std::fmt::Display) -> Self {
        Self::Failed { error: format!("{error:#}") }
    }
}

impl Message for NotChecked {
    fn wording(&self) -> Wording {
        const RAISE_LIMITS: &str = "raise the limits on processes, files and memory";
        match self {
            Self::Denied(rule) => rule.wording(),
            Self::Unavailable(why) => why.wording(),
            Self::UserSpace(why) => why.wording(),
            Self::NoPmu => {
                let mut wording = Unavailable::NoPmu.wording();
                *wording.remedy.get_or_insert_default() +=
                    "; give the machine a virtual PMU, or run on bare metal";
                wording
            }
            Self::NoCpuOfType => Wording::new(
                "no_cpu_of_type",
                "no CPU of this type is allowed",
                "bring one online, or widen taskset or the cpuset",
            ),
            Self::CannotPin => Wording::new(
                "cannot_pin",
                "pmcwatch cannot pin itself to a CPU",
                "allow it sched_setaffinity",
            ),
            Self::CountersTaken => Wording::new(
                "counters_taken",
                "the counters are taken",
                "stop other users of the PMU, such as `perf stat -a`",
            ),
            Self::StaysAtZero { event } => Wording::new(
                "stays_at_0",
                format!("{event} stays at 0"),
                "see the dead counters check",
            ),
            Self::SlowRotation { pmu, rotation_ms } => Wording::new(
                "slow_rotation",
                format!("groups rotate only every {rotation_ms} ms, which would take too long"),
                format!(
                    "run `echo 4 | sudo tee \
                     /sys/bus/event_source/devices/{pmu}/perf_event_mux_interval_ms`"
                ),
            ),
            Self::TopdownDidNotCount => Wording::new(
                "topdown_did_not_count",
                "its events did not count",
                "stop other users of the PMU, and see the dead counters check",
            ),
            Self::NoTopdownOnCoreType => {
                Wording::brief("no_topdown_on_core_type", "no topdown on this type of core")
            }
            Self::CoarseClock => Wording::new(
                "coarse_clock",
                "the clock is too coarse to time it",
                "choose a finer clock source",
            ),
            Self::Failed { error } => Wording::new("setup_failed", "it could not be set up", error),
            Self::WorkNotStarted { error } => Wording::new(
                "work_not_started",
                format!("the process that does its work did not start ({error})"),
                RAISE_LIMITS,
            ),
            Self::WorkFailed { code } => Wording::new(
                "work_failed",
                format!("the process that does its work ended with code {code}"),
                RAISE_LIMITS,
            ),
            Self::CommandNotStarted { error } => {
                Wording::new("command_not_started", "did not start", error)
            }
            Self::CommandFailed { status } => Wording::new(
                "command_failed",
                format!("did not succeed ({status})"),
                "run it yourself to see why",
            ),
            Self::CommandTimedOut { timeout } => Wording::new(
                "command_timed_out",
                format!("was ended after {}", nanoseconds(timeout.as_nanos() as f64)),
                "run it yourself to see why, or raise --timeout",
            ),
            Self::OnlyInBaseline => Wording::brief("only_in_baseline", "not measured this time"),
        }
    }
}

/// Why a check got its result, where the expected and the seen value do not tell.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CheckNote {
    Emulated,
    InterruptsTookTheRest,
    StillAtZero { events: Vec<String> },
    ReadFailed { error: String },
}

impl Message for CheckNote {
    fn wording(&self) -> Wording {
        match self {
            Self::Emulated => {
                Wording::brief("emulated", "the CPU is emulated, so its PMU is only a model")
            }
            Self::InterruptsTookTheRest => Wording::brief(
                "interrupts_took_the_rest",
                "interrupts or the hypervisor can have taken the rest",
            ),
            Self::StillAtZero { events } => {
                Wording::new("still_at_0", "still at 0", events.join(", "))
            }
            Self::ReadFailed { error } => Wording::new(
                "read_failed",
                "expected a count from an open counter, saw an error",
                error,
            ),
        }
    }
}

/// What turns a passing run into a warning.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CheckWarning {
    DebugKernel { options: Vec<String> },
    NothingChecked { detail: String },
    CheckWarned { check: String, detail: String },
    OtherCpu { cpu: String },
    ChecksLost(usize),
    EventsLost(usize),
    CostsNotCompared(usize),
    CommandNotTimed { command: String },
    CostSlower { cost: String, times: String },
}

impl Message for CheckWarning {
    fn wording(&self) -> Wording {
        let lost =
            |count: &usize, noun| format!("{} lost since the baseline", plural(*count, noun));
        match self {
            Self::DebugKernel { options } => Wording::new(
                "debug_kernel",
                format!(
                    "this is a debug kernel ({}), which can be many times slower",
                    options.join(", ")
                ),
                "boot one without that before trusting any timing",
            ),
            Self::NothingChecked { detail } => {
                Wording::new("nothing_checked", "nothing could be checked", detail)
            }
            Self::CheckWarned { check, detail } => Wording::new("check_warned", check, detail),
            Self::OtherCpu { cpu } => Wording::new(
                "other_cpu",
                format!(
                    "the baseline is from another CPU ({cpu}), so only a tenfold slowdown counts \
                     as a regression"
                ),
                "save one on this machine",
            ),
            Self::ChecksLost(count) => Wording::brief("checks_lost", lost(count, "check")),
            Self::EventsLost(count) => Wording::brief("events_lost", lost(count, "event")),
            Self::CostsNotCompared(count) => Wording::brief(
                "costs_not_compared",
                format!("{} of the baseline could not be compared", plural(*count, "cost")),
            ),
            Self::CostSlower { cost, times } => Wording::new(
                "cost_slower",
                format!("{cost} is {times} slower"),
                "if that is expected, accept the new costs with --save and no --against",
            ),
            Self::CommandNotTimed { command } => Wording::new(
                "command_not_timed",
                format!("{command} was not timed"),
                "to compare it, give it with --time",
            ),
        }
    }
}
