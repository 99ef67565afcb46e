//! Picks a PMU's method from `assets/topdown.toml` and binds its formulas to counters.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use serde::Deserialize;

pub use super::deep::{StandIn, nearest_stand_in, stand_in};
use super::nodes::{self, Node, NodeUnit};
use super::{Method, deep};
use crate::analysis::expression::{Expression, Input};
use crate::events::Pmu;
use crate::message::Unavailable;

/// The table's header explains the fields.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Block {
    name: String,
    title: Option<String>,
    cores: Vec<String>,
    models: Vec<u32>,
    sysfs: Vec<String>,
    lacks: Vec<String>,
    smt: Option<bool>,
    whole_cores: Option<bool>,
    approximate: bool,
    include: Vec<String>,
    pub events: BTreeMap<String, String>,
    inline: BTreeMap<String, String>,
    pub ratios: BTreeMap<String, String>,
    thresholds: BTreeMap<String, f64>,
    pub unit: Option<NodeUnit>,
    pub costed: Vec<String>,
    pub parents: BTreeMap<String, String>,
    pub samples: BTreeMap<String, String>,
}

pub(super) fn parse_blocks(text: &str) -> Vec<Block> {
    #[derive(Deserialize)]
    struct Table {
        block: Vec<Block>,
    }
    toml::from_str::<Table>(text).expect("the built-in table is valid").block
}

static BLOCKS: LazyLock<Vec<Block>> =
    LazyLock::new(|| parse_blocks(include_str!("../../../assets/topdown.toml")));

/// What decides which method is right.
#[derive(Debug, Clone, Copy)]
pub struct Situation<'a> {
    pub pmu: &'a Pmu,
    pub smt: bool,
    /// Every hardware thread of every core is counted.
    pub whole_cores: bool,
}

impl Situation<'_> {
    pub(super) fn allows(&self, block: &Block) -> bool {
        (block.cores.is_empty()
            || self.pmu.core().is_some_and(|core| block.cores.contains(&core.id)))
            && (block.models.is_empty() || block.models.contains(&self.pmu.cpu.model))
            && block.sysfs.iter().all(|name| self.pmu.alias(name).is_some())
            && block.lacks.iter().all(|name| self.pmu.alias(name).is_none())
            && block.smt.is_none_or(|smt| smt == self.smt)
            && block.whole_cores.is_none_or(|whole| whole == self.whole_cores)
    }

    /// The methods that suit it, best first. The caller takes the first whose events open.
    pub fn recipes(&self) -> impl Iterator<Item = Recipe> {
        let methods = BLOCKS.iter().filter(|block| block.title.is_some() && self.allows(block));
        methods.map(|method| {
            let mut recipe = Recipe {
                blocks: Vec::new(),
                width: self.pmu.core().and_then(|core| core.width).or(self.pmu.slots),
            };
            self.gather(method, &mut recipe.blocks);
            recipe
        })
    }

    fn gather(&self, block: &'static Block, blocks: &mut Vec<&'static Block>) {
        blocks.push(block);
        for name in &block.include {
            if let Some(included) =
                BLOCKS.iter().find(|other| other.name == *name && self.allows(other))
            {
                self.gather(included, blocks);
            }
        }
    }
}

/// A method before it has counters. An earlier block's definition hides a later one's.
#[derive(Debug, Clone)]
pub struct Recipe {
    pub(super) blocks: Vec<&'static Block>,
    width: Option<u32>,
}

/// What an event of the table stands for, given its name and its terms. It adds the counter.
pub type Events<'a> = dyn FnMut(&str, &str) -> Result<Expression, Unavailable> + 'a;

impl Recipe {
    /// Levels 1 and 2. Fails with the reason if a level 1 event is missing. A level 2 share that
    /// lacks an event is left out.
    pub fn bind(&self, level: u8, events: &mut Events<'_>) -> Result<Method, Unavailable> {
        let mut binder = Binder { recipe: self, events, ratios: Vec::new() };
        let has_level_2 = binder.bind_upper_levels(level)?;
        let tree = Method::built_in_tree(&binder.ratios);
        Ok(Method { lacks_level_2: level > 1 && !has_level_2, ..self.method(tree, binder.ratios) })
    }

    /// Every node that this CPU has.
    pub fn bind_whole_tree(
        &self,
        situation: Situation<'_>,
        events: &mut Events<'_>,
    ) -> Result<Method, Unavailable> {
        let recipe = &deep::extend(self, situation);
        let mut binder = Binder { recipe, events, ratios: Vec::new() };
        let has_level_2 = binder.bind_upper_levels(2)?;
        let upper = Method::built_in_tree(&binder.ratios);
        let tree = deep::grow(&upper, recipe, &mut |name| binder.meaning(name).is_ok());
        let mut method = recipe.method(tree, binder.ratios);
        method.lacks_level_2 = !has_level_2;
        deep::add_thresholds(&mut method);
        Ok(method)
    }

    fn method(&self, tree: Vec<Arc<Node>>, ratios: Vec<(String, Expression)>) -> Method {
        let thresholds = self.blocks.iter().rev().flat_map(|block| block.thresholds.clone());
        Method {
            title: self.blocks[0].title.clone().unwrap_or_default(),
            tree,
            ratios,
            thresholds: thresholds.collect(),
            approximate: self.blocks.iter().any(|block| block.approximate),
            whole_cores: self.blocks[0].whole_cores == Some(true),
            ..Method::default()
        }
    }

    fn defines(&self, name: &str) -> bool {
        self.blocks.iter().any(|block| block.ratios.contains_key(name))
    }
}

struct Binder<'a, 'b> {
    recipe: &'a Recipe,
    events: &'a mut Events<'b>,
    ratios: Vec<(String, Expression)>,
}

impl Binder<'_, '_> {
    /// Gives whether there is a share on level 2.
    fn bind_upper_levels(&mut self, level: u8) -> Result<bool, Unavailable> {
        let recipe = self.recipe;
        let nodes = || nodes::built_in().iter().filter(|node| recipe.defines(&node.name));
        for node in nodes().filter(|node| node.level() == 1) {
            self.meaning(&node.name)?;
        }
        if recipe.defines("total") {
            self.meaning("total")?;
        }
        let mut has_level_2 = false;
        for node in nodes().filter(|node| node.level() == 2 && level > 1) {
            has_level_2 |= self.meaning(&node.name).is_ok();
        }
        Ok(has_level_2)
    }

    fn meaning(&mut self, name: &str) -> Result<Expression, Unavailable> {
        if let Some(index) = self.ratios.iter().position(|(known, _)| known == name) {
            return Ok(Expression::Input(Input::Ratio(index)));
        }
        for block in &self.recipe.blocks {
            if let Some(terms) = block.events.get(name) {
                return (self.events)(name, terms);
            }
            if let Some(formula) = block.inline.get(name) {
                return self.parse(formula);
            }
            if let Some(formula) = block.ratios.get(name) {
                let formula = self.parse(formula)?;
                self.ratios.push((name.into(), formula));
                return Ok(Expression::Input(Input::Ratio(self.ratios.len() - 1)));
            }
        }
        match (name, self.recipe.width) {
            ("width", Some(width)) => Ok(Expression::Number(width.into())),
            _ => Err(Unavailable::TopdownLacksConstant { name: name.into() }),
        }
    }

    fn parse(&mut self, formula: &str) -> Result<Expression, Unavailable> {
        let mut failure = None;
        let parsed = Expression::parse(formula, 0, &mut |name| {
            self.meaning(name).map_err(|why| failure.insert(why).to_string())
        });
        parsed.map_err(|error| failure.unwrap_or(Unavailable::Unresolved { error: error.message }))
    }
}
