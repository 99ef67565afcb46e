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
    pub advice: String,
}

#[derive(Deserialize)]
struct Table {
    node: Vec<Arc<Node>>,
}

static NODES: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../assets/topdown-nodes.toml"))
        .expect("the built-in table is valid")
});

/// The built-in nodes in the order of display, each parent before its children. To show figures,
/// use the tree of their method.
pub fn built_in() -> &'static [Arc<Node>] {
    &NODES.node
}

impl Node {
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
