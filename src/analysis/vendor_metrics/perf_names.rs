//! What perf's names for topdown metrics and groups mean in the built-in tree.

use crate::analysis::topdown::Pick;
use crate::analysis::topdown::nodes::{self, Node};

/// The deepest level that is built in.
pub const LEVELS: u8 = 4;

/// perf's names on AMD, and those that Intel has changed, with ours.
const SYNONYMS: [(&str, &str); 10] = [
    ("frontend_bound_latency", "fetch_latency"),
    ("frontend_bound_bandwidth", "fetch_bandwidth"),
    ("bad_speculation_mispredicts", "branch_mispredicts"),
    ("bad_speculation_pipeline_restarts", "pipeline_restarts"),
    ("backend_bound_memory", "memory_bound"),
    ("backend_bound_cpu", "core_bound"),
    ("retiring_fastpath", "fastpath"),
    ("retiring_microcode", "microcode"),
    ("l3_miss_bound", "dram_bound"),
    ("alloc_restriction", "allocation_restriction"),
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TreePart {
    /// Every node down to this level.
    Level(u8),
    Pick(Pick),
}

/// In any case. Absent if no CPU's built-in tree has it.
pub fn meaning(name: &str) -> Option<TreePart> {
    let name = name.to_lowercase();
    let is_called = |level: &u8| {
        name == format!("topdownl{level}")
            || name == format!("tma_l{level}_group")
            || (*level <= 2 && name == format!("pipelinel{level}"))
    };
    if let Some(level) = (1..=LEVELS).find(is_called) {
        return Some(TreePart::Level(level));
    }
    Some(TreePart::Pick(match name.strip_suffix("_group") {
        Some(parent) => Pick::ChildrenOf(node(parent)?),
        None => Pick::Node(node(&name)?),
    }))
}

/// The built-in node that a metric's name stands for.
pub fn node(metric: &str) -> Option<String> {
    let metric = metric.to_lowercase();
    let name = metric.strip_prefix("tma_").unwrap_or(&metric);
    // Zen 5's file has `frontend_bound_by_latency` and `bad_speculation_from_mispredicts`.
    let plain = name.replace("_by_", "_").replace("_from_", "_");
    let synonym = SYNONYMS.iter().find(|(perfs, _)| *perfs == plain);
    let name = synonym.map_or(name, |(_, ours)| ours);
    nodes::is_known(name).then(|| name.into())
}

pub fn of_node(node: &Node) -> String {
    format!("tma_{}", node.name)
}

/// The groups that hold a node: its level, and its parent's.
pub fn groups_of(node: &Node) -> Vec<String> {
    let parents = node.parent().map(|parent| format!("tma_{parent}_group"));
    [format!("TopdownL{}", node.level())].into_iter().chain(parents).collect()
}

/// The usual name of every node and group, of any CPU.
pub fn all() -> Vec<String> {
    let mut names = vec!["PipelineL1".into(), "PipelineL2".into()];
    names.extend((1..=LEVELS).map(|level| format!("TopdownL{level}")));
    for node in nodes::names() {
        names.extend([format!("tma_{node}"), format!("tma_{node}_group")]);
    }
    names
}
