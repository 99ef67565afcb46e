//! How a setup derives figures from counts: metrics and topdown. `F` is the form of a formula.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::formula::{self, StoredFormula};
use super::{Unreadable, stored_enum};
use crate::analysis::figures::Figure;
use crate::analysis::ids::CounterId;
use crate::analysis::metrics::Metric;
use crate::analysis::topdown::nodes::{Node, NodeUnit};
use crate::analysis::topdown::{Method, Sighting, Steps};

#[derive(Serialize, Deserialize)]
pub struct StoredMetric<F> {
    name: String,
    label: String,
    perf_label: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    unit: String,
    percent: bool,
    description: String,
    row: Option<usize>,
    together: bool,
    formula: F,
}

#[derive(Serialize, Deserialize)]
pub struct StoredMethod<F> {
    title: String,
    /// Absent in version 1, which has the built-in nodes alone.
    tree: Option<Vec<StoredNode>>,
    ratios: Vec<(String, F)>,
    thresholds: BTreeMap<String, f64>,
    approximate: bool,
    whole_cores: bool,
    lacks_level_2: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    steps: Option<StoredSteps>,
}

#[derive(Serialize, Deserialize)]
struct StoredSteps {
    open: BTreeSet<String>,
    paused: BTreeSet<String>,
    followed: Option<Vec<String>>,
    last_seen: BTreeMap<String, StoredSighting>,
}

#[derive(Serialize, Deserialize)]
struct StoredSighting {
    value: f64,
    estimate: bool,
    time_ns: u64,
}

#[derive(Serialize, Deserialize)]
struct StoredNode {
    name: String,
    under: Vec<String>,
    title: String,
    short: String,
    meaning: String,
    advice: String,
    #[serde(default)]
    next: String,
    /// Without one, slots.
    #[serde(default)]
    unit: Option<StoredNodeUnit>,
    #[serde(default)]
    costed: bool,
}

stored_enum!(StoredNodeUnit for NodeUnit {
    Slots = "slots",
    Cycles = "cycles",
    Uops = "uops",
    PerKiloInstruction = "per_kilo_instruction",
    MissRate = "miss_rate",
    GbPerSecond = "gb_per_second",
});

impl StoredMetric<String> {
    pub fn new(metric: &Metric) -> Self {
        let Metric { name, label, perf_label, unit, percent, description, row, together, formula } =
            metric.clone();
        let (row, formula) = (row.map(|row| row.0), formula::text(&formula));
        Self { name, label, perf_label, unit, percent, description, row, together, formula }
    }
}

impl<F: StoredFormula> StoredMetric<F> {
    pub fn restore(self) -> Result<Metric, Unreadable> {
        let Self { name, label, perf_label, unit, percent, description, row, together, formula } =
            self;
        let (row, formula) = (row.map(CounterId), formula.restore()?);
        Ok(Metric { name, label, perf_label, unit, percent, description, row, together, formula })
    }
}

impl StoredMethod<String> {
    pub fn new(method: &Method) -> Self {
        let ratios = method.ratios.iter();
        Self {
            title: method.title.clone(),
            tree: Some(method.tree.iter().map(|node| StoredNode::new(node)).collect()),
            ratios: ratios.map(|(name, ratio)| (name.clone(), formula::text(ratio))).collect(),
            thresholds: method.thresholds.clone(),
            approximate: method.approximate,
            whole_cores: method.whole_cores,
            lacks_level_2: method.lacks_level_2,
            steps: method.steps.as_ref().map(StoredSteps::new),
        }
    }
}

impl<F: StoredFormula> StoredMethod<F> {
    pub fn restore(self) -> Result<Method, Unreadable> {
        let mut ratios = Vec::new();
        for (name, formula) in self.ratios {
            ratios.push((name, formula.restore()?));
        }
        let tree = match self.tree {
            Some(nodes) => restore_tree(nodes)?,
            None => Method::built_in_tree(&ratios),
        };
        Ok(Method {
            title: self.title,
            tree,
            ratios,
            thresholds: self.thresholds,
            approximate: self.approximate,
            whole_cores: self.whole_cores,
            lacks_level_2: self.lacks_level_2,
            steps: self.steps.map(StoredSteps::restore),
        })
    }
}

impl StoredSteps {
    fn new(steps: &Steps) -> Self {
        let Steps { open, paused, followed, last_seen } = steps.clone();
        let stored = |(name, Sighting { figure: Figure { value, estimate }, time_ns })| {
            (name, StoredSighting { value, estimate, time_ns })
        };
        Self { open, paused, followed, last_seen: last_seen.into_iter().map(stored).collect() }
    }

    fn restore(self) -> Steps {
        let Self { open, paused, followed, last_seen } = self;
        let restored = |(name, StoredSighting { value, estimate, time_ns })| {
            (name, Sighting { figure: Figure { value, estimate }, time_ns })
        };
        Steps { open, paused, followed, last_seen: last_seen.into_iter().map(restored).collect() }
    }
}

impl StoredNode {
    fn new(node: &Node) -> Self {
        let Node { name, under, title, short, meaning, advice, next, unit, costed } = node.clone();
        Self { name, under, title, short, meaning, advice, next, unit: Some(unit.into()), costed }
    }
}

/// A node that came after its own child could send the search for the bottleneck in a circle.
fn restore_tree(nodes: Vec<StoredNode>) -> Result<Vec<Arc<Node>>, Unreadable> {
    let (mut tree, mut mentioned) = (Vec::new(), BTreeSet::new());
    for StoredNode { name, under, title, short, meaning, advice, next, unit, costed } in nodes {
        mentioned.extend(under.iter().cloned());
        if !mentioned.insert(name.clone()) {
            return Err(Unreadable::Invalid("its topdown nodes do not form a tree".into()));
        }
        let unit = unit.map(Into::into).unwrap_or_default();
        tree.push(Arc::new(Node {
            name,
            under,
            title,
            short,
            meaning,
            advice,
            next,
            unit,
            costed,
        }));
    }
    Ok(tree)
}
