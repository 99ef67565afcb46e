//! The figures that can be compared, and where a frame has each.

use crate::analysis::figures::Figure;
use crate::analysis::frame::Frame;
use crate::analysis::ids::CounterId;
use crate::analysis::setup::Setup;
use crate::analysis::topdown::Breakdown;
use crate::analysis::topdown::nodes::{Node, NodeUnit};
use crate::message::{NotCompared, Unavailable};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    WallTime,
    PeakMemory,
    Count,
    Metric,
    Topdown,
    Process,
    Function,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unit {
    Nanoseconds,
    Bytes,
    /// A fraction that people read as a percentage.
    Share,
    /// With its label, such as `Joules`, or an empty one.
    Number(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Quantity {
    pub kind: Kind,
    /// Outside text.
    pub name: String,
    /// The generic event or built-in metric that it is, however it was spelled.
    pub generic: Option<String>,
    /// Which figure of a process this is, the file that holds a function, or the unit of a topdown
    /// node that is no share of the slots. Outside text.
    pub detail: Option<String>,
    pub unit: Unit,
    pub per_second: bool,
}

impl Quantity {
    pub fn new(kind: Kind, name: &str, unit: Unit) -> Self {
        Self { kind, name: name.into(), generic: None, detail: None, unit, per_second: false }
    }

    pub fn wall_time() -> Self {
        Self::new(Kind::WallTime, "wall-time", Unit::Nanoseconds)
    }

    pub fn peak_memory() -> Self {
        Self::new(Kind::PeakMemory, "peak-memory", Unit::Bytes)
    }

    /// It is about the whole target, not one process or function.
    pub fn is_total(&self) -> bool {
        !matches!(self.kind, Kind::Process | Kind::Function)
    }

    pub fn is(&self, generic: &str) -> bool {
        self.generic.as_deref() == Some(generic)
    }
}

/// A quantity, and its place in the frames of one setup.
#[derive(Debug, Clone)]
pub struct Source {
    pub quantity: Quantity,
    place: Place,
}

#[derive(Debug, Clone)]
enum Place {
    Count(CounterId),
    Metric(usize),
    Topdown { core: usize, node: String },
}

impl Source {
    /// The counts, then the metrics, then the topdown shares. A name stands once in each kind.
    pub fn all(setup: &Setup) -> Vec<Self> {
        let mut sources: Vec<Self> = Vec::new();
        let mut add = |quantity: Quantity, place| {
            let source = Self { quantity, place };
            if !sources.iter().any(|known| known.matches(&source)) {
                sources.push(source);
            }
        };
        for (id, counter) in CounterId::enumerate(setup.requested()) {
            let label = counter.unit.label.clone();
            let unit =
                if counter.unit.is_clock() { Unit::Nanoseconds } else { Unit::Number(label) };
            let quantity = Quantity::new(Kind::Count, &counter.name, unit);
            add(Quantity { generic: counter.generic.clone(), ..quantity }, Place::Count(id));
        }
        for (position, metric) in setup.metrics.iter().enumerate() {
            let is_counted = |id: &CounterId| setup.counters[*id].unavailable.is_none();
            if !metric.is_own() && !metric.formula.counters().iter().all(is_counted) {
                continue;
            }
            let unit = if metric.percent { Unit::Share } else { Unit::Number(metric.unit.clone()) };
            let generic = metric.name.split(':').next().map(String::from);
            let quantity = Quantity { generic, ..Quantity::new(Kind::Metric, &metric.name, unit) };
            add(quantity, Place::Metric(position));
        }
        for (core, core_type) in setup.cores.iter().enumerate() {
            let Some(method) = &core_type.topdown else { continue };
            let is_counted = |node: &Node| node.parent().is_none_or(|it| method.is_open(it));
            for node in method.tree.iter().filter(|node| is_counted(node)) {
                let unit =
                    if node.unit.is_fraction() { Unit::Share } else { Unit::Number(String::new()) };
                let mut quantity = Quantity::new(Kind::Topdown, &node.name, unit);
                quantity.generic = Some(node.name.clone());
                quantity.detail = (node.unit != NodeUnit::Slots).then(|| node.unit.key().into());
                if setup.is_hybrid() {
                    quantity.name += &format!(":{}", core_type.pmu);
                }
                add(quantity, Place::Topdown { core, node: node.name.clone() });
            }
        }
        sources
    }

    pub fn matches(&self, other: &Self) -> bool {
        (self.quantity.kind, &self.quantity.name) == (other.quantity.kind, &other.quantity.name)
    }

    /// Why no frame of this setup will have it.
    pub fn unavailable<'a>(&self, setup: &'a Setup) -> Option<&'a Unavailable> {
        let inputs = match &self.place {
            Place::Count(id) => vec![*id],
            Place::Metric(position) => setup.metrics[*position].formula.counters(),
            Place::Topdown { .. } => Vec::new(),
        };
        inputs.into_iter().find_map(|id| setup.counters[id].unavailable.as_ref())
    }

    /// It adds up over time, as a count does and a level or a ratio does not.
    pub fn accumulates(&self, setup: &Setup) -> bool {
        matches!(self.place, Place::Count(id) if !setup.counters[id].unit.gauge)
    }

    pub fn read(&self, frame: &Frame) -> Result<Figure, NotCompared> {
        let figures = &frame.figures;
        let figure = match &self.place {
            Place::Count(id) => {
                let count = figures.counts.get(id.0).ok_or(NotCompared::NoValue)?;
                if let Some(why) = count.reason(&frame.setup.counters[*id]) {
                    return Err(NotCompared::Unavailable(why.clone().into()));
                }
                count.figure()
            }
            Place::Metric(position) => figures.metrics.get(*position).copied().flatten(),
            Place::Topdown { core, node } => {
                let breakdown = figures.cores.get(*core).and_then(|core| core.topdown.as_ref());
                let is_possible = |breakdown: &&Breakdown| breakdown.problem.is_none();
                breakdown.filter(is_possible).and_then(|breakdown| breakdown.figure(node))
            }
        };
        figure.ok_or(NotCompared::NoValue)
    }
}
