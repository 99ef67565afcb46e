//! A method's figures for one stretch of time, and whether they can be true.

use std::sync::Arc;

use super::nodes::Node;
use crate::analysis::figures::Figure;
use crate::message::ImpossibleTopdown;

/// Noise can push a small difference this far below 0. perf too shows that as 0.
const NOISE: f64 = 0.02;
/// How far parts may be from adding up to their whole.
const SUM_TOLERANCE: f64 = 0.1;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Breakdown {
    /// Fractions, each of its node's unit, with each parent before its children.
    pub shares: Vec<(Arc<Node>, f64)>,
    /// The rates that stand under a node in place of children.
    pub evidence: Vec<(Arc<Node>, f64)>,
    /// How many slots there were.
    pub slots: Option<f64>,
    /// Every figure is an estimate.
    pub estimate: bool,
    /// These are estimates even if the others are not.
    pub estimated: Vec<Arc<Node>>,
    /// The nodes whose step was open for only a part of the time, with that part.
    pub partly_counted: Vec<(Arc<Node>, f64)>,
    /// Why no real CPU can have done this. The shares are left as they came.
    pub problem: Option<ImpossibleTopdown>,
    /// The deepest node that deserves attention, on the path of the largest shares.
    pub bottleneck: Option<Arc<Node>>,
}

fn find(values: &[(Arc<Node>, f64)], name: &str) -> Option<f64> {
    values.iter().find(|(node, _)| node.name == name).map(|(_, value)| *value)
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
        find(&self.shares, name)
    }

    /// A share or a piece of evidence, with its own mark.
    pub fn figure(&self, name: &str) -> Option<Figure> {
        let value = self.share(name).or_else(|| find(&self.evidence, name))?;
        let estimate = self.estimate || self.estimated.iter().any(|node| node.name == name);
        Some(Figure { value, estimate })
    }

    /// The part of the time in which a node's step was open, unless that is all of it.
    pub fn coverage(&self, name: &str) -> Option<f64> {
        find(&self.partly_counted, name)
    }

    /// The names from level 1 down to the bottleneck.
    pub fn path(&self) -> impl Iterator<Item = &str> {
        self.bottleneck.iter().flat_map(|node| node.path())
    }

    pub(super) fn add(&mut self, node: &Arc<Node>, figure: Figure) {
        let estimate = figure.estimate || figure.value < -1e-9 || node.costed;
        if self.must_add_up(node) {
            self.estimate |= estimate;
        } else if estimate {
            self.estimated.push(node.clone());
        }
        let value = if (-NOISE..0.0).contains(&figure.value) { 0.0 } else { figure.value };
        let list = if node.is_evidence() { &mut self.evidence } else { &mut self.shares };
        list.push((node.clone(), value));
    }

    /// Below level 2 most nodes are shares of cycles, overlap, and may exceed their parent.
    fn must_add_up(&self, node: &Node) -> bool {
        node.level() <= 2 && !node.is_evidence() && self.coverage(&node.name).is_none()
    }

    /// If a parent is above 0 and all its children are 0, a hypervisor filters their events. Below
    /// level 2 the children name only some causes, so it takes several, and a larger parent.
    pub(super) fn drop_dead_children(&mut self) {
        let mut dead = Vec::new();
        for (parent, share) in &self.shares {
            let children = || self.children(Some(&parent.name));
            let needs_a_child = match parent.level() {
                1 => *share > NOISE && children().next().is_some(),
                2 => *share > SUM_TOLERANCE && children().count() > 2,
                _ => false,
            };
            if needs_a_child && children().all(|(_, share)| share == 0.0) {
                dead.push(parent.clone());
            }
        }
        let lives = |(node, _): &(Arc<Node>, f64)| {
            !dead.iter().any(|parent| node.under.contains(&parent.name))
        };
        self.shares.retain(lives);
        self.evidence.retain(lives);
        self.partly_counted.retain(lives);
    }

    pub(super) fn find_problem(&self, total: Option<f64>) -> Option<ImpossibleTopdown> {
        let percent = |fraction: f64| (fraction * 100.0).round_ties_even() as i64;
        let level_1: f64 = self.children(None).map(|(_, share)| share).sum();
        for sum in total.into_iter().chain([level_1]) {
            if (sum - 1.0).abs() > SUM_TOLERANCE {
                return Some(ImpossibleTopdown::Sum { percent: percent(sum) });
            }
        }
        for (node, share) in self.shares.iter().filter(|(node, _)| self.must_add_up(node)) {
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
