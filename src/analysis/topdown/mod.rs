//! Topdown: where the pipeline's slots went.

pub mod nodes;
pub mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::expression::Expression;
use super::figures::Evaluator;
use crate::message::{ImpossibleTopdown, Warning};
use nodes::Node;

/// Noise can push a small difference this far below 0. perf too shows that as 0.
const NOISE: f64 = 0.02;
/// How far parts may be from adding up to their whole.
const SUM_TOLERANCE: f64 = 0.1;

/// One CPU family's formulas, bound to counters.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Method {
    pub title: String,
    /// The nodes that it gives a share for, of any depth, each parent before its children.
    pub tree: Vec<Arc<Node>>,
    /// Each may use those before it. The ones named after a node are its share.
    pub ratios: Vec<(String, Expression)>,
    /// The vendor's limits, above which a node deserves attention.
    pub thresholds: BTreeMap<String, f64>,
    /// The formulas are themselves an approximation.
    pub approximate: bool,
    /// True only of sums over all the threads of a core.
    pub whole_cores: bool,
    /// Level 2 was asked for, and this CPU has none.
    pub lacks_level_2: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Breakdown {
    /// Fractions of all slots, each parent before its children.
    pub shares: Vec<(Arc<Node>, f64)>,
    pub estimate: bool,
    /// Why no real CPU can have done this. The shares are left as they came.
    pub problem: Option<ImpossibleTopdown>,
    /// The deepest node that deserves attention, on the path of the largest shares.
    pub bottleneck: Option<Arc<Node>>,
}

impl Method {
    /// The built-in nodes that `ratios` give a share for.
    pub fn built_in_tree(ratios: &[(String, Expression)]) -> Vec<Arc<Node>> {
        let has_share = |node: &&Arc<Node>| ratios.iter().any(|(name, _)| *name == node.name);
        nodes::built_in().iter().filter(has_share).cloned().collect()
    }

    /// Absent if a level 1 share is.
    pub fn break_down(&self, evaluator: &Evaluator<'_>) -> Option<Breakdown> {
        let mut values = Vec::with_capacity(self.ratios.len());
        for (_, formula) in &self.ratios {
            values.push(evaluator.evaluate(formula, &values));
        }
        let value = |name: &str| {
            self.ratios.iter().position(|(known, _)| known == name).map(|index| values[index])
        };
        let mut breakdown = Breakdown {
            shares: Vec::new(),
            estimate: self.approximate,
            problem: None,
            bottleneck: None,
        };
        for node in &self.tree {
            match value(&node.name) {
                Some(Some(figure)) => {
                    let noise = (-NOISE..0.0).contains(&figure.value);
                    breakdown.estimate |= figure.estimate || figure.value < -1e-9;
                    breakdown.shares.push((node.clone(), if noise { 0.0 } else { figure.value }));
                }
                Some(None) if node.level() == 1 => return None,
                _ => {}
            }
        }
        breakdown.drop_dead_children();
        // Formulas that divide by the parts' own sum always add up. Their `total` is the real sum.
        breakdown.problem =
            breakdown.find_problem(value("total").flatten().map(|total| total.value));
        breakdown.bottleneck =
            if breakdown.problem.is_none() { self.bottleneck(&breakdown).cloned() } else { None };
        Some(breakdown)
    }

    /// Says so if shares that this method has are missing from `breakdown`.
    pub fn omissions(&self, breakdown: &Breakdown) -> Option<Warning> {
        let is_missing = |name: &str| breakdown.share(name).is_none();
        let missing = self.tree.iter().filter(|node| is_missing(&node.name));
        let level = missing.clone().map(|node| node.level()).min()?;
        let parents: Vec<&str> =
            missing.filter(|node| node.level() == level).flat_map(|node| node.parent()).collect();
        let under = self.tree.iter().filter(|node| parents.contains(&node.name.as_str()));
        let under = under.map(|node| node.title.clone()).collect();
        Some(Warning::TopdownLevelMissing { level, under })
    }

    fn deserves_attention(&self, node: &Node, share: f64) -> bool {
        self.thresholds.get(&node.name).is_some_and(|limit| share > *limit)
    }

    /// The largest level 1 node that passes its threshold, and from there down each largest child
    /// for as long as that passes its own.
    fn bottleneck<'a>(&self, breakdown: &'a Breakdown) -> Option<&'a Arc<Node>> {
        let by_share = |one: &(_, f64), other: &(_, f64)| one.1.total_cmp(&other.1);
        let flagged_below = |parent: Option<&'static str>| {
            let children = breakdown.children(parent);
            children.filter(|(node, share)| self.deserves_attention(node, *share)).max_by(by_share)
        };
        // Retiring's heavy operations deserve attention whatever its own share.
        let (mut found, _) = flagged_below(None).or_else(|| flagged_below(Some("retiring")))?;
        while let Some((child, share)) = breakdown.children(Some(&found.name)).max_by(by_share)
            && self.deserves_attention(child, share)
        {
            found = child;
        }
        Some(found)
    }
}

impl Breakdown {
    /// The shares just below the node of this name, or without one those of level 1.
    pub fn children<'a>(
        &'a self,
        parent: Option<&str>,
    ) -> impl Iterator<Item = (&'a Arc<Node>, f64)> {
        let below = self.shares.iter().filter(move |(node, _)| node.parent() == parent);
        below.map(|(node, share)| (node, *share))
    }

    pub fn share(&self, name: &str) -> Option<f64> {
        self.shares.iter().find(|(node, _)| node.name == name).map(|(_, share)| *share)
    }

    /// If a parent is above 0 and all its children are 0, a hypervisor filters their events.
    fn drop_dead_children(&mut self) {
        let mut dead = Vec::new();
        for (parent, share) in &self.shares {
            if *share > NOISE && self.children(Some(&parent.name)).all(|(_, share)| share == 0.0) {
                dead.push(parent.clone());
            }
        }
        self.shares
            .retain(|(node, _)| !dead.iter().any(|parent| node.under.contains(&parent.name)));
    }

    fn find_problem(&self, total: Option<f64>) -> Option<ImpossibleTopdown> {
        let percent = |fraction: f64| (fraction * 100.0).round_ties_even() as i64;
        let level_1: f64 = self.children(None).map(|(_, share)| share).sum();
        for sum in total.into_iter().chain([level_1]) {
            if (sum - 1.0).abs() > SUM_TOLERANCE {
                return Some(ImpossibleTopdown::Sum { percent: percent(sum) });
            }
        }
        for (node, share) in &self.shares {
            let parent = node.parent().and_then(|parent| self.share(parent));
            let ceiling = parent.map_or(1.0 + NOISE, |parent| parent + SUM_TOLERANCE);
            if *share < 0.0 || *share > ceiling {
                let title = node.title.clone();
                return Some(ImpossibleTopdown::Share { title, percent: percent(*share) });
            }
        }
        None
    }
}
