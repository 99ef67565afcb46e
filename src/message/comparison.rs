//! What `compare` and `diff` say about their rows.

use super::{Message, NotMeasured, Unavailable, Warning, Wording, display_as_worded};
use crate::text::compact;

display_as_worded!(ComparisonWarning, NotCompared);

/// Why a row has no interval, or no figure.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NotCompared {
    Unavailable(Box<Unavailable>),
    TooFewRounds {
        rounds: usize,
        needed: u32,
    },
    /// Some program of the command ran without counters.
    Uncounted(Box<Warning>),
    NoValue,
    Negative,
    OnlyIn {
        label: char,
    },
    PeakHidden {
        floor_bytes: u64,
    },
    OneRunEach,
    TooFewIntervals {
        needed: usize,
    },
}

impl Message for NotCompared {
    fn wording(&self) -> Wording {
        match self {
            Self::Unavailable(why) => why.wording(),
            &Self::TooFewRounds { rounds, needed } => {
                NotMeasured::TooFewRounds { rounds, needed }.wording()
            }
            Self::Uncounted(why) => why.wording(),
            Self::NoValue => Wording::new(
                "no_value",
                "no value",
                "its formula divides by 0, or lacks the count of an event",
            ),
            Self::Negative => {
                Wording::new("negative_figure", "below 0", "a ratio of such figures means nothing")
            }
            Self::OnlyIn { label } => Wording::brief("only_in_one", format!("only in {label}")),
            Self::PeakHidden { floor_bytes } => Wording::new(
                "peak_hidden",
                format!("under {}B", compact(*floor_bytes as f64)),
                "the kernel does not tell so small a peak from that of the process that started it",
            ),
            Self::OneRunEach => Wording::new(
                "one_run_each",
                "one run each",
                "a recording cannot show how much this varies between runs; `pmcwatch compare` can",
            ),
            Self::TooFewIntervals { needed } => Wording::new(
                "too_few_intervals",
                "too few intervals",
                format!("it takes {needed} in each file: record for longer, or with -I 100"),
            ),
        }
    }
}

/// Names in it are outside text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ComparisonWarning {
    Counting(Warning),
    /// The same, of one side only.
    About {
        label: char,
        warning: Warning,
    },
    LeavesProcesses {
        label: char,
    },
    MachinesDiffer {
        machines: [String; 2],
    },
    EventsDiffer {
        label: char,
        events: Vec<String>,
    },
    ModesDiffer {
        user_only: char,
    },
    TargetsDiffer,
    ProcessesInOneOnly {
        label: char,
    },
    FunctionsInOneOnly {
        label: char,
        event: String,
    },
    EventsChanged {
        label: char,
    },
    Damaged {
        text: String,
    },
}

impl Message for ComparisonWarning {
    fn wording(&self) -> Wording {
        match self {
            Self::Counting(warning) => warning.wording(),
            Self::About { label, warning } => {
                let wording = warning.wording();
                Wording { summary: format!("in {label}, {}", wording.summary), ..wording }
            }
            Self::LeavesProcesses { label } => Wording::new(
                "leaves_processes",
                format!("{label} leaves processes running"),
                "their work is not counted, and may slow later runs; have it wait for them",
            ),
            Self::MachinesDiffer { machines: [before, after] } => Wording::new(
                "machines_differ",
                "the machines differ",
                format!("A ran on {before}, and B on {after}"),
            ),
            Self::EventsDiffer { label, events } => Wording::new(
                "events_differ",
                "the events differ",
                format!("only {label} counts {}", events.join(", ")),
            ),
            Self::ModesDiffer { user_only } => Wording::new(
                "modes_differ",
                format!("only {user_only} leaves out kernel mode"),
                "its counts are lower for that alone; record both with --all-user",
            ),
            Self::TargetsDiffer => Wording::new(
                "targets_differ",
                "the targets are of different kinds",
                "record both in the same way",
            ),
            Self::ProcessesInOneOnly { label } => Wording::new(
                "processes_in_one_only",
                format!("only {label} has processes"),
                "record both with --per-process to compare them",
            ),
            Self::FunctionsInOneOnly { label, event } => Wording::new(
                "functions_in_one_only",
                format!("only {label} has samples of {event}"),
                "record both with the same --functions to compare their functions",
            ),
            Self::EventsChanged { label } => Wording::new(
                "events_changed",
                format!("the events or the target changed while {label} was recorded"),
                "only its longest unchanged part is compared",
            ),
            Self::Damaged { text } => Wording::brief("recording_damaged", text),
        }
    }
}
