//! The tree below level 2, from `assets/topdown-deep/`. Nothing is parsed until it is asked for.

use std::sync::{Arc, LazyLock};

use serde::Deserialize;

use super::Method;
use super::nodes::{self, Node, NodeUnit};
use super::table::{Block, Recipe, Situation, parse_blocks};
use crate::events::Pmu;
use crate::events::cores::Vendor;

/// The file's header explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    parent: String,
    unit: NodeUnit,
    #[serde(default)]
    costed: bool,
    threshold: Option<f64>,
    title: String,
    short: String,
    meaning: String,
    advice: String,
    next: String,
}

#[derive(Deserialize)]
struct Entries {
    node: Vec<Entry>,
}

static ENTRIES: LazyLock<Entries> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../assets/topdown-deep/nodes.toml"))
        .expect("the built-in table is valid")
});
static INTEL: LazyLock<Vec<Block>> =
    LazyLock::new(|| parse_blocks(include_str!("../../../assets/topdown-deep/intel.toml")));
static AMD: LazyLock<Vec<Block>> =
    LazyLock::new(|| parse_blocks(include_str!("../../../assets/topdown-deep/amd.toml")));
static ARM: LazyLock<Vec<Block>> =
    LazyLock::new(|| parse_blocks(include_str!("../../../assets/topdown-deep/arm.toml")));

pub(super) fn node_names() -> impl Iterator<Item = &'static str> {
    ENTRIES.node.iter().map(|entry| entry.name.as_str())
}

/// The recipe with every deep block that suits.
pub(super) fn extend(recipe: &Recipe, situation: Situation<'_>) -> Recipe {
    let blocks: &'static [Block] = match situation.pmu.cpu.vendor {
        Vendor::Intel => &INTEL,
        Vendor::Amd => &AMD,
        Vendor::Arm => &ARM,
        Vendor::Other => &[],
    };
    let mut extended = recipe.clone();
    extended.blocks.extend(blocks.iter().filter(|block| situation.allows(block)));
    extended
}

/// The nodes of `upper`, each followed by those below it that the recipe defines and `bind` takes.
pub(super) fn grow(
    upper: &[Arc<Node>],
    recipe: &Recipe,
    bind: &mut dyn FnMut(&str) -> bool,
) -> Vec<Arc<Node>> {
    let mut tree = Vec::new();
    let mut pending: Vec<Arc<Node>> = upper.iter().filter(|it| it.level() == 1).cloned().collect();
    pending.reverse();
    while let Some(parent) = pending.pop() {
        let is_child = |node: &&Arc<Node>| node.parent() == Some(&parent.name);
        let mut children: Vec<Arc<Node>> = upper.iter().filter(is_child).cloned().collect();
        for entry in &ENTRIES.node {
            if let Some(child) = entry.below(&parent, recipe)
                && bind(&child.name)
            {
                children.push(Arc::new(child));
            }
        }
        pending.extend(children.into_iter().rev());
        tree.push(parent);
    }
    tree
}

/// Those that the family does not set itself.
pub(super) fn add_thresholds(method: &mut Method) {
    for entry in &ENTRIES.node {
        if let Some(threshold) = entry.threshold
            && method.node(&entry.name).is_some()
        {
            method.thresholds.entry(entry.name.clone()).or_insert(threshold);
        }
    }
}

impl Entry {
    /// Absent unless the recipe has this node, and has it just below `parent`.
    fn below(&self, parent: &Node, recipe: &Recipe) -> Option<Node> {
        let moved = recipe.blocks.iter().find_map(|block| block.parents.get(&self.name));
        if *moved.unwrap_or(&self.parent) != parent.name {
            return None;
        }
        let home = recipe.blocks.iter().find(|block| block.ratios.contains_key(&self.name))?;
        let costed_here = recipe.blocks.iter().any(|block| block.costed.contains(&self.name));
        Some(Node {
            name: self.name.clone(),
            under: parent.path().map(Into::into).collect(),
            title: self.title.clone(),
            short: self.short.clone(),
            meaning: self.meaning.clone(),
            advice: self.advice.clone(),
            next: self.next.clone(),
            unit: home.unit.unwrap_or(self.unit),
            costed: costed_here || (self.costed && home.unit.is_none()),
        })
    }
}

/// An event that happens where a node's loss does. A share itself cannot be sampled.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StandIn {
    pub name: String,
    /// In perf's syntax, with its PMU.
    pub event: String,
}

pub fn stand_in(pmu: &Pmu, node: &str) -> Option<StandIn> {
    // No stand-in depends on SMT.
    let situation = Situation { pmu, smt: false, whole_cores: false };
    let recipe = extend(&situation.recipes().next()?, situation);
    let name = recipe.blocks.iter().find_map(|block| block.samples.get(node))?;
    let terms = recipe.blocks.iter().find_map(|block| block.events.get(name))?;
    Some(StandIn { name: name.clone(), event: format!("{}/{terms}/", pmu.name) })
}

/// The stand-in of a node or else of the nearest node above it, with the node that it belongs to.
pub fn nearest_stand_in(pmu: &Pmu, node: &str) -> Option<(Arc<Node>, StandIn)> {
    let situation = Situation { pmu, smt: false, whole_cores: false };
    let recipe = extend(&situation.recipes().next()?, situation);
    let tree = grow(nodes::built_in(), &recipe, &mut |_| true);
    let path: Vec<&str> = tree.iter().find(|known| known.name == node)?.path().collect();
    // Each parent stands before its children.
    let mut upwards = tree.iter().rev().filter(|known| path.contains(&known.name.as_str()));
    upwards.find_map(|node| Some((node.clone(), stand_in(pmu, &node.name)?)))
}
