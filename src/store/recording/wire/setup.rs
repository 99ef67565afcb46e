//! A setup, as JSON. `F` is the form of a formula.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::figures::{StoredMethod, StoredMetric};
use super::formula::StoredFormula;
use super::message::StoredMessage;
use super::{Unreadable, stored_enum, version_1};
use crate::analysis::ids::{CounterId, GroupId};
use crate::analysis::setup::{CoreType, Counter, Cpu, Group, Setup, Target};
use crate::events::{Domain, Unit};
use crate::store::recording::record::Version;

#[derive(Serialize, Deserialize)]
struct StoredSetup<F> {
    serial: u32,
    target: StoredTarget,
    title: String,
    user_only: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    kernel_only: bool,
    counters: Vec<StoredCounter>,
    requested: usize,
    groups: Vec<StoredGroup>,
    layout: u32,
    as_given: bool,
    cores: Vec<StoredCoreType<F>>,
    cpus: Vec<StoredCpu>,
    metrics: Vec<StoredMetric<F>>,
    no_topdown: Option<StoredMessage>,
    notes: Vec<StoredMessage>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredTarget {
    Processes { pids: Vec<u32>, children: bool },
    Threads(Vec<u32>),
    Command { children: bool },
    System,
    Cpus(Vec<u32>),
    Cgroup(String),
}

#[derive(Serialize, Deserialize)]
struct StoredCounter {
    name: String,
    generic: Option<String>,
    description: String,
    unit: StoredUnit,
    #[serde(alias = "absence")]
    unavailable: Option<StoredMessage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    no_total: Option<StoredMessage>,
    system_wide: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    wildcard: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredUnit {
    scale: f64,
    label: String,
    gauge: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredGroup {
    /// Absent in version 1, where it is the group's position.
    id: Option<usize>,
    pmu: String,
    domain: StoredDomain,
    layout: u32,
    members: Vec<usize>,
    shadowed: Vec<usize>,
    pinned: bool,
    exclusive: bool,
    predicted: Option<f64>,
}

stored_enum!(StoredDomain for Domain { Software = "software", Core = "core", Uncore = "package" });

#[derive(Serialize, Deserialize)]
struct StoredCoreType<F> {
    pmu: String,
    name: String,
    cpus: Vec<u32>,
    rotation_ms: u64,
    general_counters: u32,
    contention: String,
    topdown: Option<StoredMethod<F>>,
}

#[derive(Serialize, Deserialize)]
struct StoredCpu {
    id: u32,
    core: u32,
    socket: u32,
    online: bool,
}

pub fn encode_setup(setup: &Setup) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec(&StoredSetup {
        serial: setup.serial,
        target: StoredTarget::new(&setup.target),
        title: setup.title.clone(),
        user_only: setup.user_only,
        kernel_only: setup.kernel_only,
        counters: setup.counters.iter().map(StoredCounter::new).collect(),
        requested: setup.requested,
        groups: setup.groups.iter().map(|group| StoredGroup::new(group)).collect(),
        layout: setup.layout,
        as_given: setup.as_given,
        cores: setup.cores.iter().map(StoredCoreType::new).collect(),
        cpus: setup.cpus.iter().map(StoredCpu::new).collect(),
        metrics: setup.metrics.iter().map(StoredMetric::new).collect(),
        no_topdown: setup.no_topdown.as_ref().map(StoredMessage::reason),
        notes: setup.notes.iter().map(StoredMessage::warning).collect(),
    })
}

pub fn decode_setup(payload: &[u8], version: Version) -> Result<Setup, Unreadable> {
    let setup = match version {
        Version::One => restore::<version_1::Formula>(version_1::from_deep_json(payload)?),
        Version::Two => restore::<String>(serde_json::from_slice(payload)?),
    }?;
    check_ids(&setup)?;
    Ok(setup)
}

fn restore<F: StoredFormula>(stored: StoredSetup<F>) -> Result<Setup, Unreadable> {
    let groups = stored.groups.into_iter().enumerate();
    Ok(Setup {
        serial: stored.serial,
        target: stored.target.restore(),
        title: stored.title,
        user_only: stored.user_only,
        kernel_only: stored.kernel_only,
        counters: stored.counters.into_iter().map(StoredCounter::restore).collect(),
        requested: stored.requested,
        groups: groups.map(|(position, group)| Arc::new(group.restore(position))).collect(),
        layout: stored.layout,
        as_given: stored.as_given,
        cores: stored.cores.into_iter().map(StoredCoreType::restore).collect::<Result<_, _>>()?,
        cpus: stored.cpus.into_iter().map(StoredCpu::restore).collect(),
        metrics: stored.metrics.into_iter().map(StoredMetric::restore).collect::<Result<_, _>>()?,
        no_topdown: stored.no_topdown.map(StoredMessage::into_reason),
        notes: stored.notes.into_iter().map(StoredMessage::into_warning).collect(),
    })
}

/// The rest of pmcwatch indexes with these, and searches the groups by id.
fn check_ids(setup: &Setup) -> Result<(), Unreadable> {
    let members = setup.groups.iter().flat_map(|group| &group.members).copied();
    let inputs = setup.metrics.iter().flat_map(|metric| metric.formula.counters());
    let mut rows = setup.metrics.iter().filter_map(|metric| metric.row);
    let holds_all = setup.requested <= setup.counters.len()
        && members.chain(inputs).all(|counter| counter.0 < setup.counters.len())
        && rows.all(|row| row.0 < setup.requested);
    if !holds_all {
        return Err(Unreadable::Invalid("it refers to an event that it does not hold".into()));
    }
    if !setup.groups.is_sorted_by(|one, next| one.id < next.id) {
        return Err(Unreadable::Invalid("its groups are out of order".into()));
    }
    Ok(())
}

impl StoredTarget {
    fn new(target: &Target) -> Self {
        match target.clone() {
            Target::Processes { pids, children } => Self::Processes { pids, children },
            Target::Threads(tids) => Self::Threads(tids),
            Target::Command { children } => Self::Command { children },
            Target::System => Self::System,
            Target::Cpus(cpus) => Self::Cpus(cpus),
            Target::Cgroup(path) => Self::Cgroup(path),
        }
    }

    fn restore(self) -> Target {
        match self {
            Self::Processes { pids, children } => Target::Processes { pids, children },
            Self::Threads(tids) => Target::Threads(tids),
            Self::Command { children } => Target::Command { children },
            Self::System => Target::System,
            Self::Cpus(cpus) => Target::Cpus(cpus),
            Self::Cgroup(path) => Target::Cgroup(path),
        }
    }
}

impl StoredCounter {
    fn new(counter: &Counter) -> Self {
        let Counter {
            name,
            generic,
            description,
            unit,
            unavailable,
            no_total,
            system_wide,
            wildcard,
            ..
        } = counter.clone();
        let unit = StoredUnit { scale: unit.scale, label: unit.label, gauge: unit.gauge };
        let unavailable = unavailable.as_ref().map(StoredMessage::reason);
        let no_total = no_total.as_ref().map(StoredMessage::reason);
        Self { name, generic, description, unit, unavailable, no_total, system_wide, wildcard }
    }

    fn restore(self) -> Counter {
        let Self { name, generic, description, unit, unavailable, no_total, system_wide, wildcard } =
            self;
        let unit = Unit { scale: unit.scale, label: unit.label, gauge: unit.gauge };
        let unavailable = unavailable.map(StoredMessage::into_reason);
        let no_total = no_total.map(StoredMessage::into_reason);
        Counter {
            name,
            generic,
            description,
            unit,
            unavailable,
            no_total,
            system_wide,
            wildcard,
            per_core: false,
        }
    }
}

impl StoredGroup {
    fn new(group: &Group) -> Self {
        Self {
            id: Some(group.id.0),
            pmu: group.pmu.clone(),
            domain: group.domain.into(),
            layout: group.layout,
            members: group.members.iter().map(|counter| counter.0).collect(),
            shadowed: group.shadowed.iter().map(|counter| counter.0).collect(),
            pinned: group.pinned,
            exclusive: group.exclusive,
            predicted: group.predicted,
        }
    }

    fn restore(self, position: usize) -> Group {
        Group {
            id: GroupId(self.id.unwrap_or(position)),
            pmu: self.pmu,
            domain: self.domain.into(),
            layout: self.layout,
            members: self.members.into_iter().map(CounterId).collect(),
            shadowed: self.shadowed.into_iter().map(CounterId).collect(),
            pinned: self.pinned,
            exclusive: self.exclusive,
            predicted: self.predicted,
        }
    }
}

impl StoredCoreType<String> {
    fn new(core: &CoreType) -> Self {
        let CoreType { pmu, name, cpus, rotation_ms, general_counters, contention, topdown } =
            core.clone();
        let topdown = topdown.as_ref().map(StoredMethod::new);
        Self { pmu, name, cpus, rotation_ms, general_counters, contention, topdown }
    }
}

impl<F: StoredFormula> StoredCoreType<F> {
    fn restore(self) -> Result<CoreType, Unreadable> {
        let Self { pmu, name, cpus, rotation_ms, general_counters, contention, topdown } = self;
        let topdown = topdown.map(StoredMethod::restore).transpose()?;
        Ok(CoreType { pmu, name, cpus, rotation_ms, general_counters, contention, topdown })
    }
}

impl StoredCpu {
    fn new(&Cpu { id, core, socket, online }: &Cpu) -> Self {
        Self { id, core, socket, online }
    }

    fn restore(self) -> Cpu {
        let Self { id, core, socket, online } = self;
        Cpu { id, core, socket, online }
    }
}
