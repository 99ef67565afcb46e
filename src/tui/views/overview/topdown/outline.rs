//! Which nodes the Topdown pane shows, and what the keys that open and close them ask for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::analysis::frame::Frame;
use crate::analysis::setup::Setup;
use crate::analysis::topdown::nodes::Node;
use crate::analysis::topdown::{Extent, Method, Pick};
use crate::tui::tree;

/// In a replay: the nodes that the user has opened or closed. A live tree is the sampler's.
pub type Folds = BTreeMap<String, bool>;

pub struct Outline<'a> {
    whole: Vec<&'a Arc<Node>>,
    open: BTreeSet<&'a str>,
    /// The nodes on the way to the bottleneck of some core type.
    path: BTreeSet<&'a str>,
}

pub fn methods(setup: &Setup) -> impl Iterator<Item = &Method> {
    setup.cores.iter().flat_map(|core| &core.topdown)
}

pub fn is_following(setup: &Setup) -> bool {
    methods(setup).any(Method::is_following)
}

impl<'a> Outline<'a> {
    pub fn new(frame: &'a Frame, folds: &Folds) -> Self {
        let whole = tree::nodes(&frame.setup);
        let breakdowns = frame.figures.cores.iter().flat_map(|core| &core.topdown);
        let path: BTreeSet<&str> = breakdowns.flat_map(|breakdown| breakdown.path()).collect();
        let mut open = BTreeSet::new();
        for node in &whole {
            let Some(parent) = node.parent() else { continue };
            // The path of a whole run need not be the one that was followed last.
            let is_open = methods(&frame.setup).any(|method| method.is_open(parent))
                || (is_following(&frame.setup) && path.contains(node.name.as_str()));
            if folds.get(parent).copied().unwrap_or(is_open) {
                open.insert(parent);
            }
        }
        Self { whole, open, path }
    }

    pub fn is_open(&self, node: &Node) -> bool {
        self.open.contains(node.name.as_str())
    }

    pub fn has_children(&self, node: &Node) -> bool {
        self.whole.iter().any(|child| child.parent() == Some(&node.name))
    }

    /// Each parent directly before its children.
    pub fn nodes(&self) -> Vec<&'a Arc<Node>> {
        let is_shown = |node: &&Arc<Node>| node.under.iter().all(|it| self.open.contains(&**it));
        self.whole.iter().copied().filter(is_shown).collect()
    }

    /// At most `room` nodes, or else those of level 1. Other branches go first, then the siblings
    /// along the bottleneck's path, then that path; each from the deepest level up.
    pub fn nodes_within(&self, room: usize) -> Vec<&'a Arc<Node>> {
        let importance = |node: &Node| match node.parent() {
            _ if self.path.contains(node.name.as_str()) => 2,
            Some(parent) if self.path.contains(parent) => 1,
            _ => 0,
        };
        let mut nodes = self.nodes();
        let depth = nodes.iter().map(|node| node.level()).max().unwrap_or(1);
        for least in 0..=2 {
            for level in (2..=depth).rev() {
                if nodes.len() > room {
                    nodes.retain(|node| node.level() < level || importance(node) > least);
                }
            }
        }
        nodes
    }

    /// The tree as it stands, no longer following the bottleneck.
    pub fn held(&self) -> Extent {
        let open = self.nodes().into_iter().filter(|node| self.is_open(node));
        let picks = open.map(|node| Pick::ChildrenOf(node.name.clone())).collect();
        Extent { level: 1, picks, follow: false }
    }

    /// The tree with `node` opened or closed. `asked` is the extent until now.
    pub fn toggled(&self, node: &Node, asked: &Extent) -> Extent {
        let pick = Pick::ChildrenOf(node.name.clone());
        let mut extent = asked.clone();
        if !self.is_open(node) {
            extent.picks.push(pick);
            return extent;
        }
        // The follower would open a node on its path again.
        let stays_closed = asked.level <= 1 && !self.path.contains(node.name.as_str());
        if !(asked.follow && stays_closed && asked.picks.contains(&pick)) {
            extent = self.held();
        }
        let is_within = |pick: &Pick| {
            self.whole.iter().any(|it| it.name == pick.name() && tree::is_within(it, &node.name))
        };
        extent.picks.retain(|pick| !is_within(pick));
        extent
    }
}
