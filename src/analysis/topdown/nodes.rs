//! The names of the topdown tree and what they mean, from `assets/topdown-nodes.toml`.

use std::sync::{Arc, LazyLock};

use serde::Deserialize;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Node {
    /// Its key in JSON.
    pub name: String,
    /// The names of the nodes above it, from level 1 down.
    #[serde(default)]
    pub under: Vec<String>,
    pub title: String,
    /// For narrow columns.
    pub short: String,
    pub meaning: String,
    /// What to try.
    pub advice: String,
    /// What to measure next. Older recordings lack it.
    pub next: String,
    #[serde(default)]
    pub unit: NodeUnit,
    /// A count times an assumed cost, and so always an estimate.
    #[serde(default)]
    pub costed: bool,
}

/// What a node's value is a share of, or else what its evidence is measured in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeUnit {
    #[default]
    Slots,
    Cycles,
    Uops,
    PerKiloInstruction,
    MissRate,
    GbPerSecond,
}

impl NodeUnit {
    /// Its name in JSON.
    pub fn key(self) -> &'static str {
        match self {
            Self::Slots => "slots",
            Self::Cycles => "cycles",
            Self::Uops => "uops",
            Self::PerKiloInstruction => "per_kilo_instruction",
            Self::MissRate => "miss_rate",
            Self::GbPerSecond => "gb_per_second",
        }
    }

    /// What follows the number.
    pub fn words(self) -> &'static str {
        match self {
            Self::Slots => "of all slots",
            Self::Cycles => "of cycles",
            Self::Uops => "of retired operations",
            Self::PerKiloInstruction => "per 1,000 instructions",
            Self::MissRate => "missed",
            Self::GbPerSecond => "GB/s, whole machine",
        }
    }

    /// Whether people read it as a percentage.
    pub fn is_fraction(self) -> bool {
        !matches!(self, Self::PerKiloInstruction | Self::GbPerSecond)
    }
}

#[derive(Deserialize)]
struct Table {
    node: Vec<Arc<Node>>,
}

static NODES: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../assets/topdown-nodes.toml"))
        .expect("the built-in table is valid")
});

/// Levels 1 and 2 in the order of display, each parent before its children. To show figures,
/// use the tree of their method.
pub fn built_in() -> &'static [Arc<Node>] {
    &NODES.node
}

/// Whether some CPU family has a node of this name, at any level.
pub fn is_known(name: &str) -> bool {
    built_in().iter().any(|node| node.name == name)
        || super::deep::node_names().any(|known| known == name)
}

/// Those of every CPU family, at every level.
pub fn names() -> impl Iterator<Item = &'static str> {
    built_in().iter().map(|node| node.name.as_str()).chain(super::deep::node_names())
}

impl Node {
    /// It is no share of its parent's loss, but a rate that helps to explain it.
    pub fn is_evidence(&self) -> bool {
        !matches!(self.unit, NodeUnit::Slots | NodeUnit::Cycles | NodeUnit::Uops)
    }

    /// The names from level 1 down to its own.
    pub fn path(&self) -> impl Iterator<Item = &str> {
        self.under.iter().chain([&self.name]).map(String::as_str)
    }

    pub fn level(&self) -> usize {
        self.under.len() + 1
    }

    pub fn parent(&self) -> Option<&str> {
        self.under.last().map(String::as_str)
    }

    /// The name of its level 1 ancestor, or its own on level 1.
    pub fn top(&self) -> &str {
        self.under.first().unwrap_or(&self.name)
    }
}
