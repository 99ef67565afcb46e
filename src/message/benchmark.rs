//! What `cost` and `overhead` say about their rows.

use super::{Denial, Message, Unavailable, Warning, Wording, display_as_worded};
use crate::text::nanoseconds;

display_as_worded!(BenchmarkWarning, Mismatch, NoUserSpaceRead, Noise, NotMeasured);

/// Why a row has no figure.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NotMeasured {
    UserSpace(NoUserSpaceRead),
    Evicted,
    SystemCallFailed { error: String },
    NeedsSecondCpu,
    SecondThreadFailed { error: String },
    NeverRanTogether,
    NeedsPrivilege(Denial),
    TooManyDescriptors,
    OpenFailed { error: String },
    NeverCounted,
    TooFewRounds { rounds: usize, needed: u32 },
}

impl Message for NotMeasured {
    fn wording(&self) -> Wording {
        match self {
            Self::UserSpace(why) => why.wording(),
            Self::Evicted => Wording::new(
                "evicted",
                "the events lost their counters",
                "stop other users of the PMU",
            ),
            Self::SystemCallFailed { error } => {
                Wording::new("system_call_failed", "a system call failed", error)
            }
            Self::NeedsSecondCpu => Wording::new(
                "needs_second_cpu",
                "needs a second CPU",
                "no other of this type is usable",
            ),
            Self::SecondThreadFailed { error } => {
                Wording::new("second_thread_failed", "no thread starts on the other CPU", error)
            }
            Self::NeverRanTogether => Wording::new(
                "never_ran_together",
                "the two threads never ran at once",
                "the other CPU is busy, or emulated",
            ),
            Self::NeedsPrivilege(rule) => Unavailable::NeedsPrivilege(rule.clone()).wording(),
            Self::TooManyDescriptors => Wording::new(
                "too_many_descriptors",
                "too many file descriptors",
                "raise `ulimit -Hn`, or give fewer events",
            ),
            Self::OpenFailed { error } => {
                Wording::new("counters_not_opened", "the counters do not open", error)
            }
            Self::NeverCounted => Wording::new(
                "never_counted",
                "the counters never ran",
                "the workload ended before they were attached, or other programs hold the PMU",
            ),
            Self::TooFewRounds { rounds, needed } => Wording::new(
                "too_few_rounds",
                "too few rounds",
                format!("{rounds} of the {needed} needed"),
            ),
        }
    }
}

/// Why a counter cannot be read with rdpmc. `switch` is the sysfs file that allows it on x86.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NoUserSpaceRead {
    SoftwareEvent,
    TopdownFractions,
    ArmKernelTooOld,
    ArmSwitchedOff,
    SwitchedOff { switch: String },
    NotOffered { switch: Option<String> },
    NoCounter,
    Trapped,
}

impl Message for NoUserSpaceRead {
    fn wording(&self) -> Wording {
        let turn_on = |switch: &str| format!("run `echo 1 | sudo tee {switch}`");
        match self {
            Self::SoftwareEvent => Wording::new(
                "rdpmc_software_event",
                "needs hardware events",
                "the kernel counts software events in memory, with no register to read",
            ),
            Self::TopdownFractions => Wording::new(
                "rdpmc_topdown",
                "not for topdown events",
                "their register holds fractions, which every read() resets",
            ),
            Self::ArmKernelTooOld => Wording::new(
                "rdpmc_not_in_kernel",
                "not in this kernel",
                "arm64 has user-space reads from Linux 5.17",
            ),
            Self::ArmSwitchedOff => Wording::new(
                "rdpmc_user_access_off",
                "switched off",
                "run `sudo sysctl kernel.perf_user_access=1`",
            ),
            Self::SwitchedOff { switch } => {
                Wording::new("rdpmc_off", "switched off", turn_on(switch))
            }
            Self::NotOffered { switch } => {
                let remedy = match switch {
                    Some(switch) => format!("if it is switched off, {}", turn_on(switch)),
                    None => "the driver does not allow it for this event".into(),
                };
                Wording::new("rdpmc_not_offered", "not offered by the kernel", remedy)
            }
            Self::NoCounter => Wording::new(
                "rdpmc_no_counter",
                "the event held no counter",
                "stop other users of the PMU, or ask for fewer events",
            ),
            Self::Trapped => Wording::new(
                "rdpmc_trapped",
                "the CPU refused the instruction",
                "access was withdrawn meanwhile, or the hypervisor forbids it",
            ),
        }
    }
}

/// What limits all of a benchmark's figures.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BenchmarkWarning {
    /// What `stat` would say of the same events.
    Counting(Warning),
    LeftOut {
        event: String,
        why: Unavailable,
    },
    NoCounterLeft {
        event: String,
    },
    /// Without a reason, the hardware events open and other programs hold every counter.
    SoftwareReads(Option<Unavailable>),
    NoHardwareEvents(Unavailable),
    Governor {
        name: String,
        cpu: u32,
    },
    SpeedVaried {
        fast_ns: u64,
        slow_ns: u64,
    },
    CoarseTimer {
        tick_ns: u64,
    },
    DebugBuild,
    MachineBusy {
        cpu_percent: u32,
    },
    AttachMissesShortThreads,
    ControlDiffers {
        workload: &'static str,
    },
}

impl Message for BenchmarkWarning {
    fn wording(&self) -> Wording {
        let time = |ns: &u64| nanoseconds(*ns as f64);
        match self {
            Self::Counting(warning) => warning.wording(),
            Self::LeftOut { event, why } => {
                Wording::new("event_left_out", format!("{event} is left out"), why)
            }
            Self::NoCounterLeft { event } => Wording::new(
                "no_counter_left",
                format!("{event} is left out"),
                "no counter is free for it beside the events before it",
            ),
            Self::SoftwareReads(why) => {
                let why = match why {
                    Some(why) => why.to_string(),
                    None => "other programs hold every counter".into(),
                };
                let summary =
                    "these are software events, which cost less to read than hardware ones";
                Wording::brief("software_events_only", format!("{summary} ({why})"))
            }
            Self::NoHardwareEvents(why) => Wording::brief(
                "no_hardware_events",
                format!("hardware events are left out, and would cost more ({why})"),
            ),
            Self::Governor { name, cpu } => Wording::new(
                "governor",
                format!("the {name} governor varies the clock speed"),
                format!(
                    "for figures that repeat, run `sudo cpupower -c {cpu} frequency-set -g \
                     performance`"
                ),
            ),
            Self::SpeedVaried { fast_ns, slow_ns } => Wording::new(
                "speed_varied",
                "the machine's speed varied",
                format!(
                    "from round to round, the same group read took {} to {}",
                    time(fast_ns),
                    time(slow_ns)
                ),
            ),
            Self::CoarseTimer { tick_ns } => Wording::new(
                "coarse_timer",
                "the timer is coarse",
                format!(
                    "each sample is a multiple of {}, so for short spans trust the mean",
                    time(tick_ns)
                ),
            ),
            Self::DebugBuild => Wording::new(
                "debug_build",
                "this is a debug build, whose own code slows every read",
                "build with --release",
            ),
            Self::MachineBusy { cpu_percent } => Wording::new(
                "machine_busy",
                "the machine is busy",
                format!(
                    "a workload got only {cpu_percent}% of its CPU, which widens the intervals"
                ),
            ),
            Self::AttachMissesShortThreads => Wording::brief(
                "attach_misses_short_threads",
                "the attached mode looks for new threads up to 100 ms apart, so it understates \
                 the cost to short-lived ones",
            ),
            Self::ControlDiffers { workload } => Wording::new(
                "control_differs",
                format!(
                    "the control of {workload} differs from itself, which happens by chance in up \
                     to one run of 100"
                ),
                "run again before trusting small differences",
            ),
        }
    }
}

/// Why a slowdown is not called one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Noise {
    IntervalIncludesOne,
    UnderHalfPercent,
    /// The interval of the runs without counters, which includes the slowdown.
    NoisyControl {
        low: f64,
        high: f64,
    },
}

impl Message for Noise {
    fn wording(&self) -> Wording {
        match self {
            Self::IntervalIncludesOne => Wording::new(
                "interval_includes_1",
                "within noise",
                "the interval includes 1, so there may be no slowdown, or one as large as its \
                 upper end",
            ),
            Self::UnderHalfPercent => Wording::new(
                "under_half_percent",
                "under 0.5%",
                "the setup before a run can cause so small a difference",
            ),
            Self::NoisyControl { low, high } => Wording::new(
                "noisy_control",
                "control too noisy",
                format!(
                    "the difference may be real, but runs with no counters gave \
                     {low:.2}–{high:.2}× too; repeat on a quiet machine, or with more rounds"
                ),
            ),
        }
    }
}

/// A way of reading that is compared with a read() of each event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ComparedRead {
    Group,
    StoppedGroup,
    UserSpace,
    PageClock,
}

/// Two ways of reading one counter disagree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mismatch {
    pub event: String,
    pub read: ComparedRead,
    pub seen: u64,
    pub allowed: std::ops::RangeInclusive<u64>,
}

impl Message for Mismatch {
    fn wording(&self) -> Wording {
        let Self { event, read, seen, allowed } = self;
        let read = match read {
            ComparedRead::Group => "a group read",
            ComparedRead::StoppedGroup => "a group read at rest",
            ComparedRead::UserSpace => "a user-space read",
            ComparedRead::PageClock => "the page's clock",
        };
        let (low, high) = (allowed.start(), allowed.end());
        Wording::brief(
            "reads_disagree",
            format!("for {event}, {read} gave {seen} where read() allows only {low} to {high}"),
        )
    }
}
