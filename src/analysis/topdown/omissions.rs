//! Why nodes that were asked for have no figure.

use std::sync::Arc;

use super::nodes::Node;
use super::{Breakdown, Method};
use crate::analysis::setup::Counter;
use crate::message::{TopdownWarning, Unavailable, Warning};

impl Method {
    /// The first of a node's events that cannot be counted, and why. `counters` are the setup's.
    pub fn lacking_event<'a>(
        &self,
        node: &Node,
        counters: &'a [Counter],
    ) -> Option<(&'a str, &'a Unavailable)> {
        let mut inputs = self.inputs_of(node).into_iter().filter_map(|id| counters.get(id.0));
        inputs.find_map(|counter| Some((counter.name.as_str(), counter.unavailable.as_ref()?)))
    }

    /// Says so if nodes that are being counted are missing from `breakdown`.
    pub fn omissions(&self, breakdown: &Breakdown, counters: &[Counter]) -> Vec<Warning> {
        let is_missing = |node: &&Arc<Node>| {
            !self.is_paused(node)
                && breakdown.figure(&node.name).is_none()
                && node.parent().is_some_and(|parent| breakdown.share(parent).is_some())
        };
        let (mut lacking, mut unexplained) = (Vec::new(), Vec::new());
        for node in self.tree.iter().filter(is_missing) {
            match self.lacking_event(node, counters) {
                Some((event, why)) if self.steps.is_some() => lacking.push((node, event, why)),
                // Its step has only just opened.
                _ if breakdown.coverage(&node.name).is_some() => {}
                _ => unexplained.push(node),
            }
        }
        let mut warnings = Vec::new();
        while let Some(&(_, event, why)) = lacking.first() {
            let alike = lacking.extract_if(.., |(_, _, other)| *other == why);
            let nodes = alike.map(|(node, ..)| node.title.clone()).collect();
            let (event, why) = (event.into(), why.clone());
            warnings.push(Warning::Topdown(TopdownWarning::LacksEvent { nodes, event, why }));
        }
        warnings.extend(self.missing_level(&unexplained));
        warnings
    }

    fn missing_level(&self, missing: &[&Arc<Node>]) -> Option<Warning> {
        let level = missing.iter().map(|node| node.level()).min()?;
        let has_lost_a_child = |parent: &&Arc<Node>| {
            missing.iter().any(|node| node.level() == level && node.parent() == Some(&parent.name))
        };
        let under = self.tree.iter().filter(has_lost_a_child).map(|node| node.title.clone());
        Some(Warning::TopdownLevelMissing { level, under: under.collect() })
    }
}
