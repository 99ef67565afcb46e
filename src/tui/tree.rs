//! The topdown tree on screen: the trees of all core types as one.

use std::sync::Arc;

use crate::analysis::setup::Setup;
use crate::analysis::topdown::nodes::Node;

/// The nodes that some core type measures, each parent directly before its children.
pub fn nodes(setup: &Setup) -> Vec<&Arc<Node>> {
    let mut merged: Vec<&Arc<Node>> = Vec::new();
    let methods = setup.cores.iter().flat_map(|core| &core.topdown);
    for node in methods.flat_map(|method| &method.tree) {
        if merged.iter().any(|known| is_same(known, node)) {
            continue;
        }
        let last_relative = node
            .parent()
            .and_then(|parent| merged.iter().rposition(|known| is_within(known, parent)));
        merged.insert(last_relative.map_or(merged.len(), |at| at + 1), node);
    }
    merged
}

/// Two core types may have one name in different places.
pub fn is_same(one: &Node, other: &Node) -> bool {
    one.name == other.name && one.under == other.under
}

/// The deepest level, or 0 without topdown.
pub fn depth(setup: &Setup) -> usize {
    nodes(setup).iter().map(|node| node.level()).max().unwrap_or(0)
}

/// Whether `node` is the one named `ancestor`, or lies below it.
pub fn is_within(node: &Node, ancestor: &str) -> bool {
    node.name == ancestor || node.under.iter().any(|name| name == ancestor)
}
