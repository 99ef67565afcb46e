//! The names of the topdown tree and what they mean, from `assets/topdown-nodes.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Node {
    /// Its key in JSON.
    pub name: String,
    /// Absent on level 1.
    pub parent: Option<String>,
    pub title: String,
    /// For narrow columns.
    pub short: String,
    pub meaning: String,
    pub advice: String,
}

#[derive(Deserialize)]
struct Table {
    node: Vec<Node>,
}

static NODES: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../assets/topdown-nodes.toml"))
        .expect("the built-in table is valid")
});

/// In the order of display, each parent before its children.
pub fn all() -> &'static [Node] {
    &NODES.node
}

impl Node {
    /// Itself on level 1, and otherwise its parent.
    pub fn top(&'static self) -> &'static Self {
        all().iter().find(|node| Some(&node.name) == self.parent.as_ref()).unwrap_or(self)
    }
}
