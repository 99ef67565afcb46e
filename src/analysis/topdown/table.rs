//! Picks a PMU's method from `assets/topdown.toml` and binds its formulas to counters.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::{Method, nodes};
use crate::analysis::expression::{Expression, Input};
use crate::analysis::ids::CounterId;
use crate::events::Pmu;
use crate::message::Unavailable;

/// The table's header explains the fields.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Block {
    name: String,
    title: Option<String>,
    cores: Vec<String>,
    sysfs: Vec<String>,
    lacks: Vec<String>,
    smt: Option<bool>,
    whole_cores: Option<bool>,
    approximate: bool,
    include: Vec<String>,
    events: BTreeMap<String, String>,
    inline: BTreeMap<String, String>,
    ratios: BTreeMap<String, String>,
    thresholds: BTreeMap<String, f64>,
}

#[derive(Deserialize)]
struct Table {
    block: Vec<Block>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../assets/topdown.toml"))
        .expect("the built-in table is valid")
});

/// What decides which method is right.
#[derive(Debug, Clone, Copy)]
pub struct Situation<'a> {
    pub pmu: &'a Pmu,
    pub smt: bool,
    /// Every hardware thread of every core is counted.
    pub whole_cores: bool,
}

impl Situation<'_> {
    fn allows(&self, block: &Block) -> bool {
        (block.cores.is_empty()
            || self.pmu.core().is_some_and(|core| block.cores.contains(&core.id)))
            && block.sysfs.iter().all(|name| self.pmu.alias(name).is_some())
            && block.lacks.iter().all(|name| self.pmu.alias(name).is_none())
            && block.smt.is_none_or(|smt| smt == self.smt)
            && block.whole_cores.is_none_or(|whole| whole == self.whole_cores)
    }

    /// The methods that suit it, best first. The caller takes the first whose events open.
    pub fn recipes(&self) -> impl Iterator<Item = Recipe> {
        let methods =
            TABLE.block.iter().filter(|block| block.title.is_some() && self.allows(block));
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
                TABLE.block.iter().find(|other| other.name == *name && self.allows(other))
            {
                self.gather(included, blocks);
            }
        }
    }
}

/// A method before it has counters. An earlier block's definition hides a later one's.
pub struct Recipe {
    blocks: Vec<&'static Block>,
    width: Option<u32>,
}

/// Finds or adds the counter for an event of the table, given its name and its terms.
pub type Counters<'a> = dyn FnMut(&str, &str) -> Result<CounterId, Unavailable> + 'a;

impl Recipe {
    /// Fails with the reason if a level 1 event is missing. A deeper share that lacks an event is
    /// left out.
    pub fn bind(&self, level: u8, counters: &mut Counters<'_>) -> Result<Method, Unavailable> {
        let mut binder = Binder { recipe: self, counters, ratios: Vec::new() };
        let defined = |name: &str| self.blocks.iter().any(|block| block.ratios.contains_key(name));
        let nodes = || nodes::built_in().iter().filter(|node| defined(&node.name));
        for node in nodes().filter(|node| node.level() == 1) {
            binder.meaning(&node.name)?;
        }
        if defined("total") {
            binder.meaning("total")?;
        }
        let mut has_deeper_share = false;
        for node in nodes().filter(|node| (2..=level.into()).contains(&node.level())) {
            has_deeper_share |= binder.meaning(&node.name).is_ok();
        }
        Ok(Method {
            title: self.blocks[0].title.clone().unwrap_or_default(),
            tree: Method::built_in_tree(&binder.ratios),
            ratios: binder.ratios,
            thresholds: self
                .blocks
                .iter()
                .rev()
                .flat_map(|block| block.thresholds.clone())
                .collect(),
            approximate: self.blocks.iter().any(|block| block.approximate),
            whole_cores: self.blocks[0].whole_cores == Some(true),
            lacks_level_2: level > 1 && !has_deeper_share,
        })
    }
}

struct Binder<'a, 'b> {
    recipe: &'a Recipe,
    counters: &'a mut Counters<'b>,
    ratios: Vec<(String, Expression)>,
}

impl Binder<'_, '_> {
    fn meaning(&mut self, name: &str) -> Result<Expression, Unavailable> {
        if let Some(index) = self.ratios.iter().position(|(known, _)| known == name) {
            return Ok(Expression::Input(Input::Ratio(index)));
        }
        for block in &self.recipe.blocks {
            if let Some(terms) = block.events.get(name) {
                return Ok(Expression::Input(Input::Count((self.counters)(name, terms)?)));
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
