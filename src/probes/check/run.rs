//! What one run of `check` found. A baseline is one of these, so its fields are a file format.
//!
//! Older releases skip fields that they do not know. A new one needs a default, and no new version.

use serde::{Deserialize, Serialize};

use crate::kernel::environment::Environment;
use crate::message::{Message, NotChecked};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The version of the program that measured.
    pub pmcwatch: String,
    /// Outside text. Baselines of the first release have neither this nor the time.
    pub host: Option<String>,
    pub unix_time: Option<u64>,
    pub environment: Environment,
    pub checks: Vec<Check>,
    pub costs: Vec<Cost>,
    /// In a rolling baseline: its first run, with the first timing of each cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<Box<Run>>,
}

impl Run {
    /// The run whose costs a later one is held to.
    pub fn reference(&self) -> &Self {
        self.reference.as_deref().unwrap_or(self)
    }
}

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Pass,
    Skip,
    Warn,
    Fail,
}

impl Outcome {
    pub fn label(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Skip => "skip",
            Self::Warn => "warn",
            Self::Fail => "fail",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    /// The core type, on a hybrid CPU.
    pub pmu: Option<String>,
    pub result: Outcome,
    pub expected: Option<f64>,
    pub seen: Option<f64>,
    /// Both values in words; for a skip, the cause and the remedy.
    pub detail: String,
    /// The code of that cause, or of a note on the result.
    pub reason_code: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topdown: Option<TopdownCounts>,
}

/// What a topdown check's result rests on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TopdownCounts {
    pub method: String,
    /// Each node's name and fraction, parents first. Empty if level 1 has no value.
    pub shares: Vec<(String, f64)>,
    pub counts: Vec<RawCount>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RawCount {
    pub event: String,
    pub raw: u64,
    /// The share of the time in which it had a counter.
    pub counted: Option<f64>,
}

impl Check {
    pub fn title(&self) -> String {
        let name = self.name.replace('_', " ");
        self.pmu.as_ref().map_or(name.clone(), |pmu| format!("{name} ({pmu})"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CostKind {
    /// The kernel's work, in a warm loop.
    Kernel,
    /// pmcwatch's own CPU time.
    Own,
    /// The wall time of a command from `--time`.
    Command,
}

impl CostKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Own => "own",
            Self::Command => "command",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// For a command, its text. That is only ever compared and shown, never run.
    pub name: String,
    pub kind: CostKind,
    /// What was counted meanwhile.
    pub events: String,
    /// The core type, on a hybrid CPU.
    pub pmu: Option<String>,
    pub timing: Option<Timing>,
    /// Why there is no timing.
    pub reason: Option<String>,
    pub reason_code: Option<String>,
}

impl Cost {
    pub fn new(
        kind: CostKind,
        name: &str,
        events: &str,
        timing: Result<Timing, NotChecked>,
    ) -> Self {
        let why = timing.as_ref().err();
        Self {
            name: name.into(),
            kind,
            events: events.into(),
            pmu: None,
            reason: why.map(ToString::to_string),
            reason_code: why.map(|why| why.code().into()),
            timing: timing.ok(),
        }
    }

    pub fn title(&self) -> String {
        match self.kind {
            CostKind::Kernel => self.name.replace('_', " "),
            CostKind::Own => format!("pmcwatch's {}", self.name),
            CostKind::Command => format!("`{}`", self.name),
        }
    }

    /// The events and the core type, in words. Timings compare only if this is the same.
    pub fn conditions(&self) -> String {
        match &self.pmu {
            Some(pmu) => format!("{} on {pmu}", self.events).trim_start().into(),
            None => self.events.clone(),
        }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.kind == other.kind && self.name == other.name
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub median_ns: f64,
    /// The median absolute deviation, as a fraction of the median.
    pub spread: f64,
    /// What the calibration loop took between the samples.
    pub calibration_ns: f64,
    /// For a command: its CPU time over its wall time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_share: Option<f64>,
}

impl Timing {
    /// Whether a measurement can have given it, and ratios of it stay finite.
    pub fn is_possible(&self) -> bool {
        let times = [self.median_ns, self.calibration_ns];
        times.iter().all(|ns| (1e-3..1e18).contains(ns)) && (0.0..=1.0).contains(&self.spread)
    }
}
