//! How a setup derives figures from counts: metrics and topdown. `F` is the form of a formula.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Unreadable;
use super::formula::{self, StoredFormula};
use crate::analysis::ids::CounterId;
use crate::analysis::metrics::Metric;
use crate::analysis::topdown::Method;
use crate::analysis::topdown::nodes::Node;

#[derive(Serialize, Deserialize)]
pub struct StoredMetric<F> {
    name: String,
    label: String,
    perf_label: String,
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
}

#[derive(Serialize, Deserialize)]
struct StoredNode {
    name: String,
    under: Vec<String>,
    title: String,
    short: String,
    meaning: String,
    advice: String,
}

impl StoredMetric<String> {
    pub fn new(metric: &Metric) -> Self {
        let Metric { name, label, perf_label, percent, description, row, together, formula } =
            metric.clone();
        let (row, formula) = (row.map(|row| row.0), formula::text(&formula));
        Self { name, label, perf_label, percent, description, row, together, formula }
    }
}

impl<F: StoredFormula> StoredMetric<F> {
    pub fn restore(self) -> Result<Metric, Unreadable> {
        let Self { name, label, perf_label, percent, description, row, together, formula } = self;
        let (row, formula) = (row.map(CounterId), formula.restore()?);
        Ok(Metric { name, label, perf_label, percent, description, row, together, formula })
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
        })
    }
}

impl StoredNode {
    fn new(node: &Node) -> Self {
        let Node { name, under, title, short, meaning, advice } = node.clone();
        Self { name, under, title, short, meaning, advice }
    }
}

/// A node that came after its own child could send the search for the bottleneck in a circle.
fn restore_tree(nodes: Vec<StoredNode>) -> Result<Vec<Arc<Node>>, Unreadable> {
    let (mut tree, mut mentioned) = (Vec::new(), BTreeSet::new());
    for StoredNode { name, under, title, short, meaning, advice } in nodes {
        mentioned.extend(under.iter().cloned());
        if !mentioned.insert(name.clone()) {
            return Err(Unreadable::Invalid("its topdown nodes do not form a tree".into()));
        }
        tree.push(Arc::new(Node { name, under, title, short, meaning, advice }));
    }
    Ok(tree)
}
