//! Picks the node that holds the target back.

use std::sync::Arc;

use super::nodes::Node;
use super::{Breakdown, Method};

/// Shares this close are a tie. In one, the node that is being followed stays the bottleneck.
const TIE: f64 = 0.03;
/// A node that is being followed stays flagged down to this part of its threshold.
const THRESHOLD_SLACK: f64 = 0.8;

impl Method {
    /// The largest level 1 node that passes its threshold, and from there down a child that passes
    /// its own. An impossible sample has none.
    pub(super) fn bottleneck<'a>(
        &'a self,
        breakdown: &'a Breakdown,
        followed: &'a [String],
    ) -> Option<&'a Arc<Node>> {
        if breakdown.problem.is_some() {
            return None;
        }
        let search = Search { method: self, breakdown, followed };
        let flagged_below = |parent| search.largest(search.flagged(parent));
        // Retiring's heavy operations deserve attention whatever its own share.
        let mut found = flagged_below(None).or_else(|| flagged_below(Some("retiring")))?;
        while let Some(child) = search.worst_child(found) {
            found = child;
        }
        Some(found)
    }

    /// A flagged node off the bottleneck's path that is about as large as its sibling on it.
    pub fn close_second<'a>(&'a self, breakdown: &'a Breakdown) -> Option<&'a Arc<Node>> {
        let search = Search { method: self, breakdown, followed: &[] };
        let mut parent = None;
        for name in breakdown.path() {
            let winner = breakdown.share(name)?;
            let is_close = |(node, share): &(&Arc<Node>, f64)| {
                node.name != name && (share - winner).abs() < TIE
            };
            if let Some((node, _)) = search.flagged(parent).find(is_close) {
                return Some(node);
            }
            parent = Some(name);
        }
        None
    }
}

struct Search<'a> {
    method: &'a Method,
    breakdown: &'a Breakdown,
    followed: &'a [String],
}

impl<'a> Search<'a> {
    fn worst_child(&self, parent: &Node) -> Option<&'a Arc<Node>> {
        let Self { method, breakdown, followed } = *self;
        let name = Some(parent.name.as_str());
        let child = if parent.level() == 1 {
            // These add up, so the smaller one is not to blame while the larger is within limits.
            self.largest(breakdown.children(name))?
        } else {
            self.largest(self.flagged(name))?
        };
        let is_unseen = |node: &Arc<Node>| {
            !node.is_evidence() && method.is_paused(node) && breakdown.share(&node.name).is_none()
        };
        let was_compared = followed.contains(&child.name) || !method.children(name).any(is_unseen);
        (was_compared && self.is_flagged(child, breakdown.share(&child.name)?)).then_some(child)
    }

    fn is_flagged(&self, node: &Node, share: f64) -> bool {
        let slack = if self.followed.contains(&node.name) { THRESHOLD_SLACK } else { 1.0 };
        self.method.thresholds.get(&node.name).is_some_and(|limit| share > limit * slack)
    }

    fn flagged(&self, parent: Option<&str>) -> impl Iterator<Item = (&'a Arc<Node>, f64)> {
        self.breakdown.children(parent).filter(|(node, share)| self.is_flagged(node, *share))
    }

    /// A share weighs only for the time in which it was counted.
    fn largest(&self, nodes: impl Iterator<Item = (&'a Arc<Node>, f64)>) -> Option<&'a Arc<Node>> {
        let weight = |(node, share): &(&Arc<Node>, f64)| {
            let head_start = if self.followed.contains(&node.name) { TIE } else { 0.0 };
            (share + head_start) * self.breakdown.coverage(&node.name).unwrap_or(1.0)
        };
        Some(nodes.max_by(|one, other| weight(one).total_cmp(&weight(other)))?.0)
    }
}
