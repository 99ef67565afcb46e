//! Topdown: where the pipeline's slots went.

pub mod nodes;
pub mod table;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::expression::Expression;
use super::figures::Evaluator;
use nodes::Node;

/// Noise can push a small difference this far below 0. perf too shows that as 0.
const NOISE: f64 = 0.02;
/// How far parts may be from adding up to their whole.
const SUM_TOLERANCE: f64 = 0.1;

/// One CPU family's formulas, bound to counters.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Method {
    pub title: String,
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
    pub shares: Vec<(&'static Node, f64)>,
    pub estimate: bool,
    /// Why no real CPU can have done this. The shares are left as they came.
    pub problem: Option<String>,
    /// The level 1 node that deserves attention, or its child if that does too.
    pub bottleneck: Option<&'static Node>,
}

impl Method {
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
        for node in nodes::all() {
            match value(&node.name) {
                Some(Some(figure)) => {
                    let noise = (-NOISE..0.0).contains(&figure.value);
                    breakdown.estimate |= figure.estimate || figure.value < -1e-9;
                    breakdown.shares.push((node, if noise { 0.0 } else { figure.value }));
                }
                Some(None) if node.parent.is_none() => return None,
                _ => {}
            }
        }
        breakdown.drop_dead_children();
        // Formulas that divide by the parts' own sum always add up, so they name the real sum `total`.
        breakdown.problem =
            breakdown.find_problem(value("total").flatten().map(|total| total.value));
        breakdown.bottleneck =
            breakdown.problem.is_none().then(|| self.bottleneck(&breakdown)).flatten();
        Some(breakdown)
    }

    /// Says so if shares that this method has are missing from `breakdown`.
    pub fn omissions(&self, breakdown: &Breakdown) -> Option<String> {
        let missing = (nodes::all().iter())
            .filter(|node| self.ratios.iter().any(|(name, _)| *name == node.name))
            .filter(|node| breakdown.share(&node.name).is_none());
        let mut parents: Vec<String> =
            missing.map(|node| node.top().title.to_lowercase()).collect();
        parents.dedup();
        (!parents.is_empty()).then(|| {
            format!(
                "no level 2 under {}: its events were starved, or read 0 as when a hypervisor filters them",
                parents.join(", ")
            )
        })
    }

    fn bottleneck(&self, breakdown: &Breakdown) -> Option<&'static Node> {
        let worst = |parent: Option<&Node>| {
            let flagged = breakdown.children(parent).filter(|(node, share)| {
                self.thresholds.get(&node.name).is_some_and(|limit| share > limit)
            });
            flagged.max_by(|(_, one), (_, other)| one.total_cmp(other)).map(|(node, _)| node)
        };
        match worst(None) {
            Some(top) => worst(Some(top)).or(Some(top)),
            // Retiring's children deserve attention whatever its own share.
            None => worst(nodes::all().iter().find(|node| node.name == "retiring")),
        }
    }
}

impl Breakdown {
    /// The level 1 shares, or with `parent` its level 2 shares.
    pub fn children(&self, parent: Option<&Node>) -> impl Iterator<Item = (&'static Node, f64)> {
        let parent = parent.map(|parent| parent.name.as_str());
        self.shares.iter().copied().filter(move |(node, _)| node.parent.as_deref() == parent)
    }

    pub fn share(&self, name: &str) -> Option<f64> {
        self.shares.iter().find(|(node, _)| node.name == name).map(|(_, share)| *share)
    }

    /// Children that are all 0 under a parent that is not come from events that a hypervisor filters.
    fn drop_dead_children(&mut self) {
        let is_dead = |(parent, share): &(&Node, f64)| {
            *share > NOISE && self.children(Some(parent)).all(|(_, share)| share == 0.0)
        };
        let dead: Vec<&Node> = self.children(None).filter(is_dead).map(|(node, _)| node).collect();
        self.shares.retain(|(node, _)| node.parent.is_none() || !dead.contains(&node.top()));
    }

    fn find_problem(&self, total: Option<f64>) -> Option<String> {
        let sum: f64 = self.children(None).map(|(_, share)| share).sum();
        if let Some(sum) =
            total.into_iter().chain([sum]).find(|sum| (sum - 1.0).abs() > SUM_TOLERANCE)
        {
            return Some(format!("its parts add up to {:.0}%", sum * 100.0));
        }
        self.shares.iter().find_map(|(node, share)| {
            let ceiling = node
                .parent
                .as_deref()
                .and_then(|parent| self.share(parent))
                .map_or(1.0 + NOISE, |parent| parent + SUM_TOLERANCE);
            (*share < 0.0 || *share > ceiling)
                .then(|| format!("{} comes to {:.0}%", node.title.to_lowercase(), share * 100.0))
        })
    }
}
