//! Topdown: where the pipeline's slots went.

mod bottleneck;
mod breakdown;
mod deep;
mod evaluation;
mod follow;
pub mod nodes;
mod omissions;
mod slots;
mod steps;
pub mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::expression::{Expression, Input};
use super::ids::CounterId;
pub use breakdown::Breakdown;
pub use follow::Follower;
use nodes::Node;
pub use steps::{Extent, Pick, Sighting, Steps};

/// One CPU family's formulas, bound to counters.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Method {
    pub title: String,
    /// The nodes that it has a formula for, of any depth, each parent before its children.
    pub tree: Vec<Arc<Node>>,
    /// Each may use those before it. The ones named after a node are its value.
    pub ratios: Vec<(String, Expression)>,
    /// The vendor's limits, above which a node deserves attention.
    pub thresholds: BTreeMap<String, f64>,
    /// The formulas are themselves an approximation.
    pub approximate: bool,
    /// True only of sums over all the threads of a core.
    pub whole_cores: bool,
    /// Level 2 was asked for, and this CPU has none.
    pub lacks_level_2: bool,
    /// Which nodes are counted, where `tree` is the CPU's whole tree. Otherwise all of them are.
    pub steps: Option<Steps>,
}

impl Method {
    /// The nodes of levels 1 and 2 that `ratios` give a share for.
    pub fn built_in_tree(ratios: &[(String, Expression)]) -> Vec<Arc<Node>> {
        let has_share = |node: &&Arc<Node>| ratios.iter().any(|(name, _)| *name == node.name);
        nodes::built_in().iter().filter(has_share).cloned().collect()
    }

    pub fn node(&self, name: &str) -> Option<&Arc<Node>> {
        self.tree.iter().find(|node| node.name == name)
    }

    /// The nodes just below the one of this name, or without one those of level 1.
    pub fn children<'a>(&'a self, parent: Option<&str>) -> impl Iterator<Item = &'a Arc<Node>> {
        self.tree.iter().filter(move |node| node.parent() == parent)
    }

    pub fn is_paused(&self, node: &Node) -> bool {
        self.steps.as_ref().is_some_and(|steps| steps.paused.contains(&node.name))
    }

    /// Whether the children of the node of this name are to be shown.
    pub fn is_open(&self, name: &str) -> bool {
        self.steps.as_ref().is_none_or(|steps| steps.open.contains(name))
    }

    pub fn is_following(&self) -> bool {
        self.steps.as_ref().is_some_and(|steps| steps.followed.is_some())
    }

    /// The path that is being followed, from level 1 down.
    pub fn followed(&self) -> &[String] {
        self.steps.as_ref().and_then(|steps| steps.followed.as_deref()).unwrap_or_default()
    }

    /// The last figure of a node that is no longer counted.
    pub fn last_seen(&self, node: &Node) -> Option<Sighting> {
        self.steps.as_ref()?.last_seen.get(&node.name).copied()
    }

    /// That figure, if it is to be shown in place of one that `breakdown` lacks.
    pub fn stale(&self, node: &Node, breakdown: &Breakdown) -> Option<Sighting> {
        let seen = self.last_seen(node)?;
        (self.is_open(node.parent()?) && breakdown.figure(&node.name).is_none()).then_some(seen)
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.ratios.iter().position(|(known, _)| known == name)
    }

    /// For each ratio, whether a node that `is_wanted` picks rests on it. Level 1 is checked
    /// against `total`.
    fn needed_ratios(&self, is_wanted: impl Fn(&Node) -> bool) -> Vec<bool> {
        let mut needed = vec![false; self.ratios.len()];
        for node in self.tree.iter().filter(|node| is_wanted(node)) {
            let total = if node.level() == 1 { self.position("total") } else { None };
            for ratio in self.position(&node.name).into_iter().chain(total) {
                needed[ratio] = true;
            }
        }
        for (position, (_, formula)) in self.ratios.iter().enumerate().rev() {
            if !needed[position] {
                continue;
            }
            for input in formula.inputs() {
                if let Input::Ratio(earlier) = input
                    && earlier < position
                {
                    needed[earlier] = true;
                }
            }
        }
        needed
    }

    /// The formulas behind the nodes that `is_wanted` picks.
    pub fn formulas(&self, is_wanted: impl Fn(&Node) -> bool) -> Vec<&Expression> {
        let ratios = self.ratios.iter().zip(self.needed_ratios(is_wanted));
        ratios.filter(|(_, is_needed)| *is_needed).map(|((_, formula), _)| formula).collect()
    }

    /// The counters that those formulas read.
    pub fn inputs(&self, is_wanted: impl Fn(&Node) -> bool) -> BTreeSet<CounterId> {
        self.formulas(is_wanted).into_iter().flat_map(Expression::counters).collect()
    }

    pub fn inputs_of(&self, node: &Node) -> BTreeSet<CounterId> {
        self.inputs(|other| other.name == node.name)
    }
}
