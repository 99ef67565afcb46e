//! A frame's topdown shares. `core` is a position among the setup's core types.

use std::sync::Arc;

use crate::analysis::figures::Figure;
use crate::analysis::frame::Frame;
use crate::analysis::topdown::Breakdown;
use crate::analysis::topdown::nodes::Node;
use crate::tui::{stack, theme, tree};

pub fn breakdown(frame: &Frame, core: usize) -> Option<&Breakdown> {
    frame.figures.cores.get(core)?.topdown.as_ref()
}

/// A share that can be charted: an impossible sample has none.
pub fn share(frame: &Frame, core: usize, node: &Node) -> Option<f64> {
    breakdown(frame, core).filter(|breakdown| breakdown.problem.is_none())?.share(&node.name)
}

/// A share as it came, with its mark.
pub fn figure(breakdown: &Breakdown, node: &Node) -> Option<Figure> {
    Some(Figure { value: breakdown.share(&node.name)?, estimate: breakdown.estimate })
}

/// Whether `node` is the bottleneck, or on the way down to it.
pub fn leads_to_bottleneck(breakdown: &Breakdown, node: &Node) -> bool {
    breakdown.bottleneck.as_ref().is_some_and(|worst| tree::is_within(worst, &node.name))
}

/// The level 1 shares among `nodes`. Empty without a sample that is possible.
pub fn stacked(frame: &Frame, core: usize, nodes: &[&Arc<Node>]) -> stack::Parts {
    if breakdown(frame, core).is_none_or(|breakdown| breakdown.problem.is_some()) {
        return Vec::new();
    }
    let tops = nodes.iter().filter(|node| node.level() == 1);
    tops.map(|node| (share(frame, core, node).unwrap_or(0.0), theme::node(node))).collect()
}
