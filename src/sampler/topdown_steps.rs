//! A selection's whole topdown tree, of which only the open steps take counters.

use std::collections::{BTreeMap, BTreeSet};

use super::Choice;
use super::selection::{Builder, Selection, Vet};
use super::shaping::Shaping;
use crate::analysis::expression::{Expression, Input, Operator};
use crate::analysis::ids::CounterId;
use crate::analysis::topdown::nodes::Node;
use crate::analysis::topdown::table::{Recipe, Situation};
use crate::analysis::topdown::{Extent, Method, Steps};
use crate::events::{Domain, Event, Host, Pmu, Resolver, Source};
use crate::message::{TopdownWarning, Unavailable, Warning};

/// What a selection keeps in order to change its steps.
#[derive(Debug, Clone, Default)]
pub struct TreeState {
    /// The recipe of each method, until its whole tree is bound.
    recipes: Vec<Option<Recipe>>,
    /// The events before this one were there before topdown.
    first_event: usize,
    /// Events that are added later must count the same modes.
    shaping: Option<Shaping>,
    /// The events that only topdown needs.
    own_events: BTreeSet<CounterId>,
    /// The sources of those that no open step needs. Without them, they are in no layout.
    parked: BTreeMap<CounterId, Vec<Source>>,
}

impl TreeState {
    pub(super) fn new(recipes: Vec<Option<Recipe>>, first_event: usize, choice: &Choice) -> Self {
        let shaping = (!choice.user_only).then(|| choice.shaping.clone());
        Self { recipes, first_event, shaping, ..Self::default() }
    }
}

/// The lists of `choice`. A drill-down's default has no miss rates, but where there is no topdown
/// they are all the evidence that there is.
pub(super) fn event_lists(choice: &Choice, host: &dyn Host) -> Vec<String> {
    let has_topdown = |pmu| {
        let situation = Situation { pmu, smt: host.smt(), whole_cores: false };
        situation.recipes().next().is_some()
    };
    let is_trimmed = choice.drill && choice.events == Choice::default_events(true);
    if is_trimmed && !host.core_pmus().iter().any(has_topdown) {
        return Choice::default_events(false);
    }
    choice.events.clone()
}

impl Selection {
    pub fn has_whole_tree(&self) -> bool {
        self.tree.recipes.is_empty()
    }

    /// Gives each method every node that its CPU has. Events are only added, so all keep their ids.
    /// Call `set_steps` next.
    pub(super) fn bind_whole_tree(&mut self, resolver: &Resolver<'_>, vet: &mut Vet<'_>) {
        let (host, upper_events) = (resolver.host(), self.events.len());
        let shaping = self.tree.shaping.take().unwrap_or_default();
        let vet: &mut Vet<'_> = &mut |event| {
            shaping.narrow(event);
            vet(event);
        };
        let mut builder = Builder { resolver, vet, events: std::mem::take(&mut self.events) };
        let recipes = std::mem::take(&mut self.tree.recipes);
        for ((pmu, recipe), method) in host.core_pmus().iter().zip(recipes).zip(&mut self.methods) {
            let (Some(recipe), Some(method)) = (recipe, method) else { continue };
            let situation = Situation { pmu, smt: host.smt(), whole_cores: method.whole_cores };
            let whole = recipe.bind_whole_tree(situation, &mut |name, terms| {
                if terms.contains('/') {
                    builder.uncore_rate(name, terms)
                } else {
                    Ok(Expression::Input(Input::Count(builder.step_event(pmu, name, terms))))
                }
            });
            if let Ok(whole) = whole {
                *method = whole;
            }
        }
        self.events = builder.events;

        let methods = self.methods.iter().flatten();
        let mut own: BTreeSet<CounterId> = methods.flat_map(|it| it.inputs(|_| true)).collect();
        for id in self.metrics.iter().flat_map(|metric| metric.formula.counters()) {
            own.remove(&id);
        }
        own.retain(|id| {
            let event = &self.events[*id];
            let keeps_time = id.0 < upper_events && event.generic == Some("cycles");
            let on_core = event.sources.iter().all(|source| source.domain == Domain::Core);
            id.0 >= self.tree.first_event && on_core && !keeps_time
        });
        self.tree.own_events = own;
    }

    /// Keeps these events open whatever the steps, since a metric needs them.
    pub(super) fn keep_counting(&mut self, events: &[CounterId]) {
        self.tree.own_events.retain(|id| !events.contains(id));
    }

    /// `paths` are those that are followed, by core type. Gives whether other events are needed.
    pub(super) fn set_steps(&mut self, extent: &Extent, paths: &[&[String]]) -> bool {
        let mut needed = BTreeSet::new();
        for core in 0..self.methods.len() {
            if let Some(method) = &mut self.methods[core] {
                let path = paths.get(core).copied().unwrap_or_default();
                method.steps = Some(Steps::new(&method.tree, extent, path));
            }
            needed.extend(self.topdown_formulas(core).into_iter().flat_map(Expression::counters));
        }
        let mut has_changed = false;
        for id in &self.tree.own_events {
            let sources = &mut self.events[*id].sources;
            if !needed.contains(id) && !sources.is_empty() {
                self.tree.parked.insert(*id, std::mem::take(sources));
                has_changed = true;
            } else if needed.contains(id)
                && let Some(parked) = self.tree.parked.remove(id)
            {
                *sources = parked;
                has_changed = true;
            }
        }
        has_changed
    }

    /// The formulas that are to be counted on the host's `core`th PMU.
    pub(super) fn topdown_formulas(&self, core: usize) -> Vec<&Expression> {
        let Some(method) = &self.methods[core] else { return Vec::new() };
        if method.steps.is_none() {
            return method.ratios.iter().map(|(_, formula)| formula).collect();
        }
        let opens = |id: &CounterId| self.events[*id].unavailable.is_none();
        let counts = |node: &Node| method.inputs_of(node).iter().all(opens);
        method.formulas(|node| !method.is_paused(node) && counts(node))
    }

    /// The events of the open steps on the host's `core`th PMU, with those of level 1.
    pub(super) fn step_events(&self, core: usize) -> Vec<usize> {
        if self.methods[core].as_ref().is_none_or(|method| method.steps.is_none()) {
            return Vec::new();
        }
        let inputs = self.topdown_formulas(core).into_iter().flat_map(Expression::counters);
        inputs.map(|id| id.0).collect()
    }

    /// What `extent` asks for, and no core type of the host has.
    pub(super) fn tree_notes(&self, extent: &Extent, pmus: &[Pmu]) -> Vec<Warning> {
        let methods: Vec<&Method> = self.methods.iter().flatten().collect();
        let mut notes = Vec::new();
        if methods.is_empty() {
            return notes;
        }
        for name in
            extent.picks.iter().filter(|pick| !self.has_metric_for(pick)).map(|pick| pick.name())
        {
            if methods.iter().all(|method| method.node(name).is_none()) {
                notes.push(Warning::Topdown(TopdownWarning::NoSuchNode { name: name.into() }));
            }
        }
        let mut nodes = methods.iter().flat_map(|method| &method.tree);
        if (extent.follow || extent.level > 2)
            && !nodes.any(|node| node.level() > 2 || node.is_evidence())
        {
            let core = pmus[0].core().map_or("this CPU", |core| &core.name).into();
            notes.push(Warning::Topdown(TopdownWarning::NoDeeperTree { core }));
        }
        notes
    }
}

impl Builder<'_, '_> {
    /// An event that cannot be counted is added too, so that its nodes can say why they are absent.
    fn step_event(&mut self, pmu: &Pmu, name: &str, terms: &str) -> CounterId {
        let event = self.on_pmu(pmu, name, terms).unwrap_or_else(|error| Event {
            name: name.into(),
            unavailable: Some(Unavailable::Unresolved { error: error.message }),
            ..Event::default()
        });
        self.id_of(event)
    }

    fn id_of(&mut self, event: Event) -> CounterId {
        let known = self.find(&event).or_else(|| self.events.iter().position(|it| *it == event));
        CounterId(known.unwrap_or_else(|| self.add(event)))
    }

    /// Counts in a nanosecond, over all boxes and sockets. It holds if the event opens late, too.
    fn uncore_rate(&mut self, name: &str, text: &str) -> Result<Expression, Unavailable> {
        let event = self.vetted(text);
        let event = event.map_err(|error| Unavailable::Unresolved { error: error.message })?;
        if let Some(why) = event.unavailable.as_ref().filter(|why| !why.is_denial()) {
            return Err(why.clone());
        }
        let pmus = self.resolver.host().other_pmus();
        let sockets = |source: &Source| {
            Some(pmus.iter().find(|pmu| pmu.name == source.pmu)?.cpus.as_ref()?.len())
        };
        let descriptors: usize = event.sources.iter().filter_map(sockets).sum();
        let id = self.id_of(Event { name: name.into(), ..event });
        let [count, time] = [Input::Count(id), Input::Time(id)].map(Expression::Input);
        let each = Expression::apply(Operator::Divide, count, time);
        Ok(Expression::apply(Operator::Multiply, each, Expression::Number(descriptors as f64)))
    }
}
