//! What a lab machine's files say that it counts, and the figures that follow from that.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::guest::describe;
use super::{Frame, is_within};

#[derive(Debug, Deserialize)]
pub struct LabMachine {
    /// The CPUs take these kinds of core in turn.
    pub cores: Vec<LabCore>,
}

#[derive(Debug, Deserialize)]
pub struct LabCore {
    pub pmu: String,
    pub general: u32,
    pub metrics: bool,
    pub events: BTreeMap<String, LabEvent>,
    pub expected: Expected,
    /// In the second phase, where the machine has two.
    pub then: Expected,
}

#[derive(Debug, Deserialize)]
pub struct LabEvent {
    pub terms: String,
    /// Events in a microsecond, while the CPU is not halted.
    pub per_us: f64,
    pub then: Option<f64>,
    /// The name under which the kernel offers it on any CPU.
    pub generic: Option<String>,
}

/// `ipc`, and each topdown share in percent.
#[derive(Debug, Deserialize)]
pub struct Expected(BTreeMap<String, f64>);

impl LabMachine {
    pub fn named(name: &str) -> Self {
        serde_json::from_slice(&describe(name)).unwrap()
    }
}

impl LabCore {
    /// The first, or only, kind of core of a machine.
    pub fn of(machine: &str) -> Self {
        LabMachine::named(machine).cores.remove(0)
    }

    /// Events in a microsecond, by the name in the file or the generic one.
    #[track_caller]
    pub fn rate(&self, name: &str) -> f64 {
        let generic = || self.events.values().find(|event| event.generic.as_deref() == Some(name));
        self.events.get(name).or_else(generic).unwrap_or_else(|| panic!("no event {name}")).per_us
    }

    /// Fails unless the shares of the topdown levels up to `level` are within a point.
    /// Returns the largest error, in points.
    #[track_caller]
    pub fn assert_topdown(&self, frame: &Frame, level: u8) -> f64 {
        let (name, error) = self.expected.worst_share(frame, &self.pmu, level);
        assert!(
            is_within(error, 1.0),
            "{name} on {} is {error:.2} points off in {frame:?}",
            self.pmu
        );
        error
    }
}

const LEVEL_1: [&str; 6] = [
    "retiring",
    "bad_speculation",
    "frontend_bound",
    "backend_bound",
    "smt_contention",
    "backend_or_speculation",
];

impl Expected {
    pub fn ipc(&self) -> f64 {
        self.0["ipc"]
    }

    /// Each node up to this level, and its share in percent.
    pub fn shares(&self, level: u8) -> impl Iterator<Item = (&str, f64)> {
        let figures = self.0.iter().map(|(name, percent)| (name.as_str(), *percent));
        figures.filter(move |(name, _)| *name != "ipc" && (level > 1 || LEVEL_1.contains(name)))
    }

    /// The node whose share is furthest off, and by how many points.
    #[track_caller]
    pub fn worst_share(&self, frame: &Frame, pmu: &str, level: u8) -> (&str, f64) {
        let mut errors = Vec::new();
        for (name, percent) in self.shares(level) {
            errors.push((name, (100.0 * frame.share(pmu, name) - percent).abs()));
        }
        errors.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("the machine has no topdown")
    }
}
