//! Event syntax, names and encodings: from `-e` text to the numbers that the kernel takes.

pub mod catalogue;
pub mod constraints;
pub mod cores;
pub mod generic;
pub mod machines;
pub mod modifiers;
pub mod pmu;
mod probe_points;
mod resolve;
pub mod syntax;
mod terms;
pub mod timers;
pub mod vendor;

use crate::message::Unavailable;
pub use modifiers::Modifiers;
pub use pmu::{Alias, Host, Layout, Pmu, Tracing};
pub use resolve::Resolver;
pub use syntax::EventError;

/// Room for every system call's entry and exit tracepoints.
pub const MAX_EVENTS: usize = 1024;

/// The fields of `perf_event_attr` that select an event.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Encoding {
    pub kind: u32,
    /// `config` to `config3`. A breakpoint keeps its address and length in 1 and 2.
    pub config: [u64; 4],
    pub breakpoint_access: u32,
}

impl Encoding {
    pub const fn new(kind: u32, config: u64) -> Self {
        Self { kind, config: [config, 0, 0, 0], breakpoint_access: 0 }
    }
}

/// What an event competes for, and what it can be attached to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Domain {
    /// Counted by the kernel or by free-running registers: never multiplexed.
    Software,
    /// Needs one of a CPU's few counters.
    Core,
    /// Belongs to a socket or a device, so it cannot follow a process.
    Uncore,
}

/// One place where an event is counted. Hybrid CPUs and uncore boxes give an event several.
#[derive(Debug, Clone, PartialEq)]
pub struct Source {
    pub pmu: String,
    pub domain: Domain,
    pub encoding: Encoding,
    /// The raw code behind a core event, where known: a generic name hides it.
    pub code: Option<u64>,
    /// The general counters that can count it, if a table restricts them.
    pub counters: Option<u64>,
}

impl Source {
    pub fn software(encoding: Encoding) -> Self {
        Self {
            pmu: "software".into(),
            domain: Domain::Software,
            encoding,
            code: None,
            counters: None,
        }
    }
}

/// How a raw count becomes a quantity.
#[derive(Debug, Clone, PartialEq)]
pub struct Unit {
    pub scale: f64,
    /// Empty for a plain count; `ns` for the clocks.
    pub label: String,
    /// A level, such as occupancy, which is read as it stands and never differenced.
    pub gauge: bool,
}

impl Default for Unit {
    fn default() -> Self {
        Self { scale: 1.0, label: String::new(), gauge: false }
    }
}

impl Unit {
    pub fn is_clock(&self) -> bool {
        self.label == "ns"
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Event {
    /// As the user spelled it.
    pub name: String,
    /// The generic event that this is, under whatever name or code it was asked for.
    pub generic: Option<&'static str>,
    /// Likewise for a generic cache event, such as `LLC-loads`.
    pub cache: Option<String>,
    pub description: String,
    pub modifiers: Modifiers,
    pub unit: Unit,
    /// perf's `percore` term: in rows of CPUs, the threads of a core are added up.
    pub per_core: bool,
    /// The pattern that matched it, such as `sched:*`.
    pub wildcard: Option<String>,
    /// Empty exactly when `unavailable` is set.
    pub sources: Vec<Source>,
    pub unavailable: Option<Unavailable>,
}

impl Event {
    pub fn source_on(&self, pmu: &str) -> Option<&Source> {
        self.sources.iter().find(|source| source.pmu == pmu)
    }

    pub fn is_uncore(&self) -> bool {
        self.sources.iter().any(|source| source.domain == Domain::Uncore)
    }

    /// Whether both count the same thing in the same places.
    pub fn counts_like(&self, other: &Self) -> bool {
        let same = |(one, other): (&Source, &Source)| {
            let same_code = one.code.is_some()
                && one.code == other.code
                && one.encoding.config[1..] == other.encoding.config[1..];
            one.pmu == other.pmu && (one.encoding == other.encoding || same_code)
        };
        !self.sources.is_empty()
            && self.sources.len() == other.sources.len()
            && self.sources.iter().zip(&other.sources).all(same)
            && self.modifiers.filters() == other.modifiers.filters()
            && self.unit == other.unit
    }

    pub fn rule_out(&mut self, unavailable: Unavailable) {
        self.sources.clear();
        self.unavailable = Some(unavailable);
    }
}

/// Events in the order given.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct EventList {
    pub events: Vec<Event>,
    /// The user's `{groups}`, as indices into `events`.
    pub groups: Vec<Vec<usize>>,
}

/// The candidate nearest to a misspelt name, if any is near.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |text: &str| text.to_lowercase().replace('_', "-");
    let name = fold(name);
    let tolerance = (name.len() / 3).clamp(1, 4);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&name, &fold(candidate)), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
