//! Which nodes of a whole tree are counted. A step is the children of one node.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::nodes::Node;
use crate::analysis::figures::Figure;

/// A part of the tree, by a node's name. The nodes above it are counted too.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pick {
    Node(String),
    ChildrenOf(String),
}

impl Pick {
    pub fn name(&self) -> &str {
        let (Self::Node(name) | Self::ChildrenOf(name)) = self;
        name
    }
}

/// How much of the tree is asked for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Extent {
    /// Every node down to this level.
    pub level: u8,
    pub picks: Vec<Pick>,
    /// Also level 2, and from there the way down to the bottleneck.
    pub follow: bool,
}

impl Extent {
    pub fn needs_whole_tree(&self) -> bool {
        self.level > 2 || self.follow || !self.picks.is_empty()
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Steps {
    /// The nodes whose children are shown.
    pub open: BTreeSet<String>,
    /// The nodes that take no counters now.
    pub paused: BTreeSet<String>,
    /// While the bottleneck is followed: the path to it, from level 1 down.
    pub followed: Option<Vec<String>>,
    /// Of the paused nodes, those that the follower has seen.
    pub last_seen: BTreeMap<String, Sighting>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sighting {
    pub figure: Figure,
    /// From the start of counting.
    pub time_ns: u64,
}

impl Steps {
    /// `path` is the one that is followed, if `extent` follows one.
    pub fn new(tree: &[Arc<Node>], extent: &Extent, path: &[String]) -> Self {
        let path = if extent.follow { path } else { &[] };
        let has_children = |name: &&String| tree.iter().any(|node| node.parent() == Some(name));
        // Further up, only the path itself is counted, which leaves the counters to this step.
        let last_step = path.iter().rfind(has_children).map(String::as_str);
        let mut steps = Self { followed: extent.follow.then(|| path.to_vec()), ..Self::default() };
        let mut counted: BTreeSet<&str> = BTreeSet::new();
        for node in tree {
            let is_picked = |pick: &Pick| match pick {
                Pick::Node(name) => *name == node.name,
                Pick::ChildrenOf(name) => *name == node.name || node.parent() == Some(name),
            };
            let is_shown = node.level() <= extent.level.max(1).into()
                || extent.picks.iter().any(is_picked)
                || path.contains(&node.name)
                || node.parent() == last_step;
            if is_shown {
                counted.extend(node.path());
                steps.open.extend(node.under.iter().cloned());
            } else if extent.follow && node.level() == 2 && !node.is_evidence() {
                counted.insert(&node.name);
            }
        }
        let paused = tree.iter().filter(|node| !counted.contains(node.name.as_str()));
        steps.paused = paused.map(|node| node.name.clone()).collect();
        steps
    }
}
