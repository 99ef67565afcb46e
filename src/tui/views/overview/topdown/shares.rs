//! A frame's topdown shares. `core` is a position among the setup's core types.

use std::sync::Arc;

use crate::analysis::figures::Figure;
use crate::analysis::frame::Frame;
use crate::analysis::topdown::nodes::Node;
use crate::analysis::topdown::{Breakdown, Method};
use crate::tui::{stack, theme, tree};

pub fn breakdown(frame: &Frame, core: usize) -> Option<&Breakdown> {
    frame.figures.cores.get(core)?.topdown.as_ref()
}

/// A share that can be charted: an impossible sample has none.
pub fn share(frame: &Frame, core: usize, node: &Node) -> Option<f64> {
    let breakdown = breakdown(frame, core).filter(|breakdown| breakdown.problem.is_none())?;
    Some(breakdown.figure(&node.name)?.value)
}

/// A core type's method, and its own form of a node of the merged tree, which has its unit.
pub fn own_node<'a>(frame: &'a Frame, core: usize, node: &Node) -> Option<(&'a Method, &'a Node)> {
    let method = frame.setup.cores.get(core)?.topdown.as_ref()?;
    Some((method, method.node(&node.name).filter(|own| tree::is_same(own, node))?))
}

/// The last figure of a node that is no longer counted, and its age in nanoseconds.
pub fn stale(frame: &Frame, core: usize, node: &Node) -> Option<(Figure, u64)> {
    let (method, node) = own_node(frame, core, node)?;
    let has_figure = breakdown(frame, core).is_some_and(|it| it.figure(&node.name).is_some());
    let seen = method.last_seen(node).filter(|_| !has_figure)?;
    Some((seen.figure, frame.time_ns.saturating_sub(seen.time_ns)))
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
