//! What to count, and when to read it.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use super::shaping::Shaping;
use super::window::Window;
use crate::analysis::setup::Target;
use crate::analysis::topdown::{Extent, Pick};

pub const INTERVALS: RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(86_400);

const DEFAULT_EVENTS: &str = "task-clock,context-switches,cpu-migrations,page-faults,\
    cycles,instructions";
const DEFAULT_MISS_EVENTS: &str = "branches,branch-misses,cache-references,cache-misses";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Request {
    pub target: Target,
    pub choice: Choice,
    pub per_thread: bool,
    pub per_process: bool,
    /// Also ask procfs where the time went, when there is no topdown.
    pub time_split: bool,
    pub offspring: Offspring,
    pub window: Box<Window>,
    /// Further cgroups. Each snapshot is followed by theirs, whose setups have serials from 1.
    pub companions: Vec<Request>,
    pub functions: Option<SampleOn>,
    /// The run may be left on for hours, so it takes fewer samples where each is costly.
    pub samples_sparingly: bool,
}

/// The event by which functions are sampled.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum SampleOn {
    /// Cycles, or the clock where those cannot be sampled.
    #[default]
    Default,
    /// An event in perf's syntax, or a topdown node.
    Named(String),
}

/// Who is counted with the processes of a target.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Offspring {
    #[default]
    All,
    /// As in perf: children that run already are left out.
    Future,
    /// No children, and no new threads.
    Nobody,
}

impl Request {
    /// Whether it counts a launched command and all its children, from start to end.
    pub(super) fn spans_command(&self) -> bool {
        self.target == Target::Command { children: true }
            && self.offspring != Offspring::Nobody
            && *self.window == Window::default()
    }
}

/// The events and figures wanted, whatever the target.
#[derive(Debug, Clone, PartialEq)]
pub struct Choice {
    /// Lists in perf's syntax.
    pub events: Vec<String>,
    /// The level, or 0 to add no events for it.
    pub topdown: u8,
    /// Parts of the tree below that level.
    pub topdown_picks: Vec<Pick>,
    /// Follow the bottleneck down the tree.
    pub drill: bool,
    /// Each `name=expression`.
    pub metrics: Vec<String>,
    /// Each a metric or a group, as `-M` takes them.
    pub named_metrics: Vec<String>,
    pub as_given: bool,
    pub user_only: bool,
    pub shaping: Shaping,
    pub event_dir: Option<PathBuf>,
    /// Topdown must hold for each task, so a method that needs whole cores will not do.
    pub for_each_task: bool,
}

impl Choice {
    /// A drill-down needs the counters that the miss rates would take.
    pub fn default_events(drill: bool) -> Vec<String> {
        let lists =
            if drill { &[DEFAULT_EVENTS][..] } else { &[DEFAULT_EVENTS, DEFAULT_MISS_EVENTS] };
        lists.iter().flat_map(|list| list.split(',')).map(Into::into).collect()
    }

    pub fn topdown_extent(&self) -> Extent {
        Extent { level: self.topdown, picks: self.topdown_picks.clone(), follow: self.drill }
    }

    pub fn set_topdown_extent(&mut self, Extent { level, picks, follow }: Extent) {
        (self.topdown, self.topdown_picks, self.drill) = (level, picks, follow);
    }
}

impl Default for Choice {
    fn default() -> Self {
        Self {
            events: Self::default_events(false),
            topdown: 1,
            topdown_picks: Vec::new(),
            drill: false,
            metrics: Vec::new(),
            named_metrics: Vec::new(),
            as_given: false,
            user_only: false,
            shaping: Shaping::default(),
            event_dir: None,
            for_each_task: false,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Schedule {
    /// Without one, the whole run is a single snapshot.
    pub interval: Option<Duration>,
    /// A shorter first interval after each attach, so that a screen fills at once. It does not add
    /// to `count`.
    pub first: Option<Duration>,
    pub count: Option<u64>,
}

impl Schedule {
    /// Whether there will be enough reads for a tripwire on a sleeping thread to pay for itself.
    pub(super) fn reads_often(self) -> bool {
        const BREAK_EVEN: u64 = 30;
        self.interval.is_some() && self.count.is_none_or(|count| count >= BREAK_EVEN)
    }
}
