//! One core type's entry of `topdown` in `--frames`.

use std::sync::Arc;

use serde::Serialize;

use super::frames::{Object, Reason};
use crate::analysis::setup::CoreType;
use crate::analysis::topdown::Breakdown;
use crate::analysis::topdown::nodes::Node;

#[derive(Serialize)]
pub(super) struct TopdownObject<'a> {
    pmu: &'a str,
    valid: bool,
    shares: Object<&'a str, f64>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    evidence: Object<&'a str, f64>,
    units: Object<&'a str, &'static str>,
    /// Whether any figure is one.
    estimate: bool,
    /// Which are, unless all or none are.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    estimates: Vec<&'a str>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    partly_counted: Object<&'a str, f64>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    paused: Object<&'a str, PausedObject>,
    bottleneck: Option<&'a str>,
    path: Vec<&'a str>,
    #[serde(flatten)]
    reason: Option<Reason>,
}

#[derive(Serialize)]
struct PausedObject {
    value: f64,
    unit: &'static str,
    estimate: bool,
    /// In seconds.
    age: f64,
}

fn by_name<'a>(values: impl IntoIterator<Item = &'a (Arc<Node>, f64)>) -> Object<&'a str, f64> {
    Object(values.into_iter().map(|(node, value)| (node.name.as_str(), *value)).collect())
}

impl<'a> TopdownObject<'a> {
    /// `now_ns` is the frame's time. A row has none, as the paused figures are the whole target's.
    pub fn new(core: &'a CoreType, breakdown: &'a Breakdown, now_ns: Option<u64>) -> Self {
        let nodes = breakdown.shares.iter().chain(&breakdown.evidence).map(|(node, _)| node);
        let has_figure = |(node, _): &&(Arc<Node>, f64)| breakdown.figure(&node.name).is_some();
        let estimated = if breakdown.estimate { &[][..] } else { &breakdown.estimated };
        let mut paused = Vec::new();
        if let (Some(method), Some(now_ns)) = (&core.topdown, now_ns) {
            for node in &method.tree {
                let Some(seen) = method.stale(node, breakdown) else { continue };
                let object = PausedObject {
                    value: seen.figure.value,
                    unit: node.unit.key(),
                    estimate: seen.figure.estimate,
                    age: now_ns.saturating_sub(seen.time_ns) as f64 / 1e9,
                };
                paused.push((node.name.as_str(), object));
            }
        }
        Self {
            pmu: &core.pmu,
            valid: breakdown.problem.is_none(),
            shares: by_name(&breakdown.shares),
            evidence: by_name(&breakdown.evidence),
            units: Object(nodes.map(|node| (node.name.as_str(), node.unit.key())).collect()),
            estimate: breakdown.estimate || !estimated.is_empty(),
            estimates: estimated.iter().map(|node| node.name.as_str()).collect(),
            partly_counted: by_name(breakdown.partly_counted.iter().filter(has_figure)),
            paused: Object(paused),
            bottleneck: breakdown.bottleneck.as_ref().map(|node| node.name.as_str()),
            path: breakdown.path().collect(),
            reason: breakdown.problem.as_ref().map(Reason::new),
        }
    }
}
