//! What limits a profile of functions.

use super::{Message, Unavailable, Wording};

/// Names in it are outside text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SamplingWarning {
    NotSampled { error: String },
    FellBack { asked: String, sampled: String, why: Unavailable },
    NoStandIn { node: String, sampled: String },
    Lost,
    Throttled,
    NoCounter,
    CpusChanged,
    BriefTasks,
    SomeThreads { sampled: usize, threads: usize },
    NamesDelayed,
    Unnamed { object: String, why: Unnamed },
}

/// Why some code has no name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unnamed {
    NoSymbol,
    Unreadable,
    Damaged,
    TooLarge { limit_bytes: u64 },
    NoJitMap,
    KernelHidden,
    Skid,
    NoMapping,
    Guest,
}

impl Message for SamplingWarning {
    fn wording(&self) -> Wording {
        match self {
            Self::NotSampled { error } => {
                Wording::new("not_sampled", "no functions are sampled", error)
            }
            Self::FellBack { asked, sampled, why } => Wording::new(
                "sampling_fell_back",
                format!("the functions are by {sampled}, as {asked} cannot be sampled"),
                why.summary(),
            ),
            Self::NoStandIn { node, sampled } => Wording::new(
                "no_stand_in",
                format!("the functions are by {sampled}"),
                format!("no event that can be sampled here stands in for {node}"),
            ),
            Self::Lost => Wording::new(
                "samples_lost",
                "samples were lost",
                "they came faster than pmcwatch could read them, so the shares may be skewed",
            ),
            Self::Throttled => Wording::new(
                "samples_throttled",
                "the kernel throttled the sampling",
                "bursts of the event are underrated; raise kernel.perf_event_max_sample_rate",
            ),
            Self::NoCounter => Wording::new(
                "sampling_lacks_counter",
                "the sampling event got no counter",
                "other pinned events hold them all; stop those, or sample cpu-clock",
            ),
            Self::CpusChanged => Wording::new(
                "sampled_cpus_changed",
                "a CPU went offline or came online",
                "on a new one, functions are sampled from the next interval on",
            ),
            Self::BriefTasks => Wording::new(
                "brief_tasks_unsampled",
                "the functions of brief tasks may be missing",
                "a thread that ends within one sampling period is never sampled; with the right \
                 to count whole CPUs, as root has, it is",
            ),
            Self::SomeThreads { sampled, threads } => Wording::new(
                "some_threads_sampled",
                format!("only the {sampled} busiest of {threads} threads are sampled"),
                "each takes a descriptor on each CPU; raise `ulimit -n`, or run as root",
            ),
            Self::NamesDelayed => Wording::new(
                "names_delayed",
                "symbols were still being read",
                "the samples that waited for them come with the next interval, if there is one",
            ),
            Self::Unnamed { object, why } => Wording::new(
                "unnamed_code",
                format!("some code in {object} has no name"),
                why.words(),
            ),
        }
    }
}

impl Unnamed {
    fn words(self) -> String {
        match self {
            Self::NoSymbol => "no symbol covers it; install its debug symbols, or do not strip it",
            Self::Unreadable => {
                "the file was deleted or replaced, or may not be read; root can read it for as \
                 long as the process runs"
            }
            Self::Damaged => "the file is damaged, or is not ELF",
            Self::TooLarge { limit_bytes } => {
                return format!("its symbols are past the limit of {} MiB", limit_bytes >> 20);
            }
            Self::NoJitMap => {
                "have the runtime write /tmp/perf-PID.map, as `node --perf-basic-prof` and \
                 `python -X perf` do"
            }
            Self::KernelHidden => "/proc/kallsyms hides its addresses; run as root",
            Self::Skid => "the event is imprecise, and these samples landed after user mode ended",
            Self::NoMapping => "its process ended before its mappings were read, or hides them",
            Self::Guest => "it ran in a virtual machine; run pmcwatch there",
        }
        .into()
    }
}
