//! Everything that is needed to turn a snapshot into figures, on this machine or another.

use std::sync::Arc;

use super::ids::{CounterId, GroupId};
use super::metrics::Metric;
use super::topdown::Method;
use crate::events::timers::Timer;
use crate::events::{Domain, Event, Unit};
use crate::message::Unavailable;
use crate::message::Warning;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Target {
    Processes {
        pids: Vec<u32>,
        children: bool,
    },
    Threads(Vec<u32>),
    /// The command that the sampler launches.
    Command {
        children: bool,
    },
    #[default]
    System,
    Cpus(Vec<u32>),
    /// A cgroup and those below it, as the user named it.
    Cgroup(String),
}

impl Target {
    /// Counts whatever runs on some CPUs, idle time included.
    pub fn is_whole_cpus(&self) -> bool {
        matches!(self, Self::System | Self::Cpus(_))
    }

    /// Its counters are opened on CPUs, so each CPU has figures of its own.
    pub fn is_per_cpu(&self) -> bool {
        self.is_whole_cpus() || matches!(self, Self::Cgroup(_))
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Setup {
    /// Changes when the events or the target do. Totals do not carry across.
    pub serial: u32,
    pub target: Target,
    /// Such as `pid 4121 postgres`. It holds outside text.
    pub title: String,
    /// Kernel mode is left out of every event that names no mode.
    pub user_only: bool,
    /// User mode is left out in the same way.
    pub kernel_only: bool,
    /// The requested events in order, then those that only feed a formula.
    pub counters: Vec<Counter>,
    pub requested: usize,
    /// The groups that are open, and those that closed during the interval, by rising id.
    pub groups: Vec<Arc<Group>>,
    /// The layout of the core groups that are open now.
    pub layout: u32,
    pub as_given: bool,
    /// One, or several on a hybrid CPU, or none without a PMU.
    pub cores: Vec<CoreType>,
    /// With a per-CPU target: every CPU counted so far, in order.
    pub cpus: Vec<Cpu>,
    pub metrics: Vec<Metric>,
    /// Why no core type has a topdown method.
    pub no_topdown: Option<Unavailable>,
    /// What limits every figure of this run.
    pub notes: Vec<Warning>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Counter {
    pub name: String,
    /// The generic event that this is, such as `cycles`.
    pub generic: Option<String>,
    pub description: String,
    pub unit: Unit,
    pub unavailable: Option<Unavailable>,
    /// Why the target as a whole has no count, though some of its processes may have one.
    pub no_total: Option<Unavailable>,
    /// An uncore event beside a narrower target: it counts the whole machine.
    pub system_wide: bool,
    /// The pattern that matched it, such as `sched:*`.
    pub wildcard: Option<String>,
    /// With `-A`, perf's formats give it for each core. Recordings do not keep this.
    pub per_core: bool,
}

impl Counter {
    pub fn timer(&self) -> Option<Timer> {
        Timer::named(self.generic.as_deref()?)
    }
}

impl From<&Event> for Counter {
    fn from(event: &Event) -> Self {
        Self {
            name: event.name.clone(),
            generic: event.generic.map(Into::into),
            description: event.description.clone(),
            unit: event.unit.clone(),
            unavailable: event.unavailable.clone(),
            no_total: None,
            system_wide: false,
            wildcard: event.wildcard.clone(),
            per_core: event.per_core,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cpu {
    pub id: u32,
    /// Unique within its socket.
    pub core: u32,
    pub socket: u32,
    /// False once it has been offline for a whole interval.
    pub online: bool,
}

/// Counters that the kernel schedules together.
#[derive(Debug, Clone, PartialEq)]
pub struct Group {
    pub id: GroupId,
    pub pmu: String,
    pub domain: Domain,
    pub layout: u32,
    /// The leader first. A counter may have a copy in several groups.
    pub members: Vec<CounterId>,
    /// Members that are here only for a ratio, and can run while another copy does. They add
    /// nothing to the count.
    pub shadowed: Vec<CounterId>,
    pub pinned: bool,
    pub exclusive: bool,
    /// The share of time that the scheduler model gives a core group.
    pub predicted: Option<f64>,
}

impl Group {
    pub fn new(pmu: &str, domain: Domain, members: Vec<CounterId>) -> Self {
        Self {
            id: GroupId::default(),
            pmu: pmu.into(),
            domain,
            layout: 0,
            members,
            shadowed: Vec::new(),
            pinned: false,
            exclusive: false,
            predicted: None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct CoreType {
    pub pmu: String,
    /// Such as `Golden Cove`, or the PMU's name for an unknown core.
    pub name: String,
    /// On a hybrid CPU, the CPUs of this type.
    pub cpus: Vec<u32>,
    pub rotation_ms: u64,
    /// General counters that a trial found free.
    pub general_counters: u32,
    /// Who competes for what, in one sentence.
    pub contention: String,
    pub topdown: Option<Method>,
}

impl Setup {
    pub fn requested(&self) -> &[Counter] {
        &self.counters[..self.requested]
    }

    /// Why only rows have counts.
    pub fn no_totals(&self) -> Option<&Unavailable> {
        self.counters.iter().find_map(|counter| counter.no_total.as_ref())
    }

    pub fn is_hybrid(&self) -> bool {
        self.cores.len() > 1
    }

    /// The group must be one of this setup's, as that of each of a snapshot's readings is.
    pub fn group(&self, id: GroupId) -> &Group {
        self.find_group(id).expect("a snapshot names only groups of its setup")
    }

    pub fn find_group(&self, id: GroupId) -> Option<&Group> {
        let position = self.groups.binary_search_by_key(&id, |group| group.id).ok()?;
        Some(&self.groups[position])
    }

    /// Gives `group` the next id.
    pub fn add_group(&mut self, group: Group) -> GroupId {
        let id = GroupId(self.groups.last().map_or(0, |last| last.id.0 + 1));
        self.groups.push(Arc::new(Group { id, ..group }));
        id
    }

    /// The core groups that are open now.
    pub fn core_groups(&self) -> impl Iterator<Item = (GroupId, &Group)> {
        let is_open =
            |group: &&Arc<Group>| group.domain == Domain::Core && group.layout == self.layout;
        self.groups.iter().filter(is_open).map(|group| (group.id, &**group))
    }

    /// The first counter that is this generic event.
    pub fn generic(&self, name: &str) -> Option<CounterId> {
        let is_it = |counter: &Counter| counter.generic.as_deref() == Some(name);
        self.counters.iter().position(is_it).map(CounterId)
    }
}

/// `A` to `Z`, then `AA`: the name of a layout's nth group.
pub fn group_label(position: usize) -> String {
    let letter = char::from(b'A' + (position % 26) as u8);
    match position / 26 {
        0 => letter.into(),
        lap => format!("{}{letter}", group_label(lap - 1)),
    }
}
