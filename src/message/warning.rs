//! What limits the figures of a run, or of one interval.

use std::fmt;

use super::{Denial, ImpossibleTopdown, Message, SamplingWarning, Unavailable, Wording};
use crate::events::pmu::format_ranges;
use crate::text::plural;

/// Names in it are outside text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Warning {
    // About the choice of events.
    UserModeOnly(Denial),
    SomeCoresOnly { event: String, pmus: Vec<String> },
    MetricLacksEvent { metric: String, event: String, why: Unavailable },
    MetricsLeftOut { metrics: Vec<String>, why: super::MetricProblem },
    ClockCountsAllModes { event: String },
    SilentTopdownEvents { events: Vec<String> },
    SilentEvents { events: Vec<String> },

    // About the sharing of counters.
    GroupSplit { events: Vec<String>, cause: Shortage },
    NoCounterFree { events: Vec<String>, cause: Shortage },
    GroupsStarve { leaders: Vec<String>, cause: Shortage },
    Replanned { leaders: Vec<String>, cause: Shortage },
    LayoutGrew,
    ReopenFailed { error: String },

    // About tasks.
    MayUndercount { newcomers: usize },
    ForeignThreads { threads: usize, rule: Denial },
    ReadDelayed,
    CountJumped,
    Reattached,
    Detached { program: String, as_root: bool },
    TaskRecordsLost,
    NoTaskRecords { error: String },
    FewTaskRecords { threads: usize },
    ProcfsFailed { error: String },
    ForeignProcfs,
    RowsLackDescriptors { threads: usize, needed: usize, limit: u64 },
    RowsRefused { threads: usize },
    RowsByTimer { cpus: Vec<u32>, per_second: u64 },
    RowsFallShort,
    NoProcessesAsGiven,
    CgroupsUnknown,
    NoSwitchRecords { error: String },

    // About CPUs.
    CpuOffline(u32),
    CpuOnline(u32),
    CpuNotCounted { cpu: u32, error: String },

    // About the figures that were derived.
    ImpossibleTopdown(ImpossibleTopdown),
    TopdownLevelMissing { level: usize, under: Vec<String> },
    Topdown(super::TopdownWarning),
    MetricUndefined { metrics: Vec<String> },
    TooFewRotations { groups: usize, rotation_ms: u64 },
    BenchmarkRan,

    // About the run.
    ControlIgnored { command: String },
    RunsFailed { failed: u64, runs: u64 },

    // About the profile of functions.
    Sampling(SamplingWarning),

    // From a recording.
    Recorded(Wording),
}

impl Message for Warning {
    fn wording(&self) -> Wording {
        match self {
            Self::UserModeOnly(rule) => Wording::new("user_mode_only", "user mode only", rule),
            Self::SomeCoresOnly { event, pmus } => Wording::new(
                "some_cores_only",
                format!("{event} counts on {} only", pmus.join(" and ")),
                "time on other cores adds nothing",
            ),
            Self::MetricLacksEvent { metric, event, why } => {
                let Wording { summary, remedy, .. } = why.wording();
                let summary = format!("metric {metric} lacks {event}, {summary}");
                Wording { remedy, ..Wording::brief("metric_lacks_event", summary) }
            }
            Self::ControlIgnored { command } => Wording::new(
                "control_ignored",
                format!("`{command}` came through --control, and was ignored"),
                "send `enable`, `disable` or `ping`",
            ),
            Self::RunsFailed { failed, runs } => Wording::new(
                "runs_failed",
                format!("the command failed in {failed} of {runs} runs"),
                "they are part of the means, though they may not have done their work",
            ),
            Self::MetricsLeftOut { metrics, why } => why.leaves_out(metrics),
            Self::ClockCountsAllModes { event } => Wording::new(
                "clock_counts_all_modes",
                format!("{event} counts all modes"),
                "the kernel's clocks know none",
            ),
            Self::SilentEvents { events } => Wording::new(
                "silent_events",
                format!("no count of {} while the target ran", events.join(", ")),
                "the event never happened, or its counter is dead, as in some virtual machines",
            ),
            Self::SilentTopdownEvents { events } => Wording::new(
                "silent_topdown_events",
                format!("no topdown share is derived from {}", first_few(events)),
                "they have not been seen to count, as when a hypervisor filters events",
            ),
            Self::GroupSplit { events, cause } => Wording::new(
                "group_split",
                format!("the group {{{}}} was split, as it would never run", first_few(events)),
                cause,
            ),
            Self::NoCounterFree { events, cause } => Wording::new(
                "no_counter_free",
                format!("{} cannot get a counter", first_few(events)),
                cause,
            ),
            Self::GroupsStarve { leaders, cause } => {
                Wording::new("groups_starve", never_ran(leaders), cause)
            }
            Self::Replanned { leaders, cause } => Wording::new(
                "replanned",
                format!("{}, so the events were laid out again", never_ran(leaders)),
                cause,
            ),
            Self::LayoutGrew => Wording::new(
                "layout_grew",
                "the events were laid out again",
                "counters that another user held seem to be free now",
            ),
            Self::ReopenFailed { error } => {
                Wording::new("reopen_failed", "the counters did not open again", error)
            }
            Self::MayUndercount { newcomers } => Wording::new(
                "may_undercount",
                "may undercount",
                format!(
                    "{} began during the attach, and may be missed with all that they start; \
                     launch the program under pmcwatch to be sure",
                    plural(*newcomers, "thread")
                ),
            ),
            Self::ForeignThreads { threads, rule } => Wording::new(
                "foreign_threads",
                format!("undercounts by {} of the target", plural(*threads, "thread")),
                rule,
            ),
            Self::CountJumped => Wording::new(
                "count_jumped",
                "a group's counts were dropped, as the driver added a leftover 2^47 to one",
                "stop other tools that count `slots`, or count in kernel mode too",
            ),
            Self::ReadDelayed => Wording::new(
                "read_delayed",
                "a read failed while threads were exiting",
                "its counts come with the next interval",
            ),
            Self::Reattached => Wording::new(
                "reattached",
                "the counters had stopped, and were opened again",
                "some counts are missing",
            ),
            Self::Detached { program, as_root } => Wording::new(
                "detached",
                format!("counts are missing for {program}"),
                format!(
                    "the kernel takes the counters off a setuid, setgid or setcap program; {}",
                    if *as_root {
                        "launch it directly, or count its cgroup with -G"
                    } else {
                        "run pmcwatch as root to follow it"
                    }
                ),
            ),
            Self::TaskRecordsLost => Wording::new(
                "task_records_lost",
                "tasks started faster than pmcwatch could follow them",
                "if one was a setuid program, its counts are missing",
            ),
            Self::NoTaskRecords { error } => Wording::new(
                "no_task_records",
                "a setuid program may go uncounted without notice",
                format!(
                    "the kernel's task records did not open ({error}); raise `ulimit -l` and \
                     `ulimit -n`"
                ),
            ),
            Self::FewTaskRecords { threads } => Wording::new(
                "few_task_records",
                "a setuid program may go uncounted without notice",
                format!(
                    "the kernel's task records reach only the first thread of each process, as \
                     {threads} threads would take too many descriptors; root needs none for them"
                ),
            ),
            Self::ProcfsFailed { error } => Wording::new(
                "procfs_failed",
                "the list of threads may be out of date",
                format!("procfs could not be read: {error}"),
            ),
            Self::ForeignProcfs => Wording::new(
                "foreign_procfs",
                "/proc belongs to another PID namespace, so its ids name other tasks",
                "mount this namespace's own, as `unshare --mount-proc` does",
            ),
            Self::RowsLackDescriptors { threads, needed, limit } => Wording::new(
                "rows_lack_descriptors",
                format!("no row for {}", plural(*threads, "thread")),
                format!(
                    "their counts are in \"other\"; all rows need {needed} file descriptors, and \
                     the hard limit is {limit}, so raise `ulimit -n` or ask for fewer events"
                ),
            ),
            Self::RowsByTimer { cpus, per_second } => Wording::new(
                "rows_by_timer",
                format!("rows from CPU {} are estimates", format_ranges(cpus)),
                format!(
                    "at {per_second} switches a second, a record of each would cost over 2% of a \
                     CPU, so a timer looks 1,000 times a second; the totals are not affected"
                ),
            ),
            Self::RowsFallShort => Wording::new(
                "rows_fall_short",
                "the rows are estimates, and may be too low",
                "the kernel lost or withheld records, or the counters were opened again; what \
                 they held is in \"other\"",
            ),
            Self::NoSwitchRecords { error } => {
                Wording::new("no_switch_records", "no rows of processes", error.clone())
            }
            Self::CgroupsUnknown => Wording::new(
                "cgroups_unknown",
                "the cgroups of the processes are not known",
                "a v2 hierarchy hands perf_event down only once another controller is in use; as \
                 root, write +pids to cgroup.subtree_control at its root",
            ),
            Self::NoProcessesAsGiven => Wording::new(
                "no_processes_as_given",
                "no rows of processes",
                "they need the counters in one pinned group at a time; leave out --as-given",
            ),
            Self::RowsRefused { threads } => Wording::new(
                "rows_refused",
                format!("no row for {}", plural(*threads, "thread")),
                "the kernel refused their counters, as it does for another user's or a setuid \
                 program's threads",
            ),
            Self::CpuOffline(cpu) => {
                Wording::brief("cpu_offline", format!("CPU {cpu} went offline"))
            }
            Self::CpuOnline(cpu) => Wording::brief("cpu_online", format!("CPU {cpu} came online")),
            Self::CpuNotCounted { cpu, error } => {
                Wording::new("cpu_not_counted", format!("CPU {cpu} is not counted"), error)
            }
            Self::ImpossibleTopdown(problem) => {
                Wording::new("impossible_topdown", "the topdown sample is impossible", problem)
            }
            Self::TopdownLevelMissing { level, under } => Wording::new(
                "topdown_level_missing",
                format!("no level {level} under {}", under.join(", ").to_lowercase()),
                "its events were starved, or read 0 as when a hypervisor filters them",
            ),
            Self::Topdown(warning) => warning.wording(),
            Self::MetricUndefined { metrics } => Wording::new(
                "metric_undefined",
                match &metrics[..] {
                    [metric] => format!("metric {metric} has no value"),
                    _ => format!("metrics {} have no value", super::metric::some_of(metrics)),
                },
                "it divides by 0, or an input was starved",
            ),
            Self::TooFewRotations { groups, rotation_ms } => Wording::new(
                "too_few_rotations",
                "too few rotations to trust scaled figures",
                format!(
                    "{} took turns every {rotation_ms} ms, and the target ran too briefly; use a \
                     longer interval or fewer events",
                    plural(*groups, "group")
                ),
            ),
            Self::BenchmarkRan => {
                Wording::brief("benchmark_ran", "a benchmark of the Cost view ran in this interval")
            }
            Self::Sampling(warning) => warning.wording(),
            Self::Recorded(wording) => wording.clone(),
        }
    }
}

fn first_few(events: &[String]) -> String {
    const SHOWN: usize = 3;
    if events.len() > SHOWN { events[..SHOWN].join(",") + ",..." } else { events.join(",") }
}

fn never_ran(leaders: &[String]) -> String {
    format!("the group of {} opened but never ran", leaders.join(", and that of "))
}

/// Who has the counters that are not free.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Watchdog,
    /// Events pinned to a CPU.
    Pinned,
    /// Flexible events on a CPU, which the kernel places before a task's.
    SystemWide,
    /// Our own sampling event, and whatever is pinned beside it.
    Sampling,
}

impl Holder {
    pub fn name(self) -> &'static str {
        match self {
            Self::Watchdog => "the NMI watchdog",
            Self::Pinned => "another user of the counters (a pinned event, or the NMI watchdog)",
            Self::SystemWide => "another program that counts system-wide",
            Self::Sampling => "the sampling of functions (with any other pinned event)",
        }
    }

    fn remedy(self) -> &'static str {
        match self {
            Self::Watchdog => "`sudo sysctl kernel.nmi_watchdog=0` frees it",
            Self::Pinned => "stop that user, or ask for less",
            Self::SystemWide => "stop it, or ask for less",
            Self::Sampling => "sample cpu-clock, which needs no counter, or ask for less",
        }
    }
}

/// Why a group that would fit an empty PMU gets no counters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shortage {
    Held {
        holder: Holder,
        counters: usize,
    },
    OwnPinnedGroups,
    SmtErratum,
    /// No trial on pmcwatch's own thread shows the cause.
    Unseen,
    /// Nothing was tried, since the layout must stay as it was given.
    AsGiven {
        watchdog: bool,
    },
}

impl fmt::Display for Shortage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ADVICE: &str = "without --as-given it is laid out again";
        match self {
            Self::Held { holder, counters } => {
                let counters = plural(*counters, "counter");
                write!(out, "{} holds {counters}; {}", holder.name(), holder.remedy())
            }
            Self::OwnPinnedGroups => {
                out.write_str("the list's own pinned groups leave too few counters; pin fewer")
            }
            Self::SmtErratum => out.write_str(
                "an SMT erratum of this CPU leaves half of the general counters while a load or \
                 store event counts; boot with nosmt, or leave out such events",
            ),
            Self::Unseen => out.write_str(
                "another user of the counters is probably attached to the same target, or its \
                 threads end before their turn comes",
            ),
            Self::AsGiven { watchdog: true } => write!(
                out,
                "the NMI watchdog or another user holds counters that it needs; {ADVICE}"
            ),
            Self::AsGiven { watchdog: false } => write!(
                out,
                "another user of the counters probably holds some that it needs; {ADVICE}"
            ),
        }
    }
}
