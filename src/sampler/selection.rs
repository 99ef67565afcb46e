//! From a choice of events to everything that must be counted for it, with its formulas.

use super::Choice;
use super::topdown_steps::{self, TreeState};
use crate::analysis::expression::{Expression, Input};
use crate::analysis::ids::CounterId;
use crate::analysis::metrics::{self, Metric};
use crate::analysis::setup::Target;
use crate::analysis::topdown::Method;
use crate::analysis::topdown::table::{Recipe, Situation};
use crate::events::{Domain, Event, EventError, Pmu, Resolver, Source};
use crate::message::{Unavailable, Warning};

/// Rules an event out if it cannot be counted, and narrows it to the modes that can.
pub type Vet<'a> = dyn FnMut(&mut Event) + 'a;

#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// The requested events in order, then those that only feed a formula.
    pub events: Vec<Event>,
    pub requested: usize,
    /// The user's `{groups}`.
    pub groups: Vec<Vec<usize>>,
    /// The built-in ones, then those of `-M`, then the user's.
    pub metrics: Vec<Metric>,
    pub own_metrics: usize,
    /// Why some metrics of `-M` are missing.
    pub metrics_left_out: Vec<Warning>,
    /// One per core PMU of the host.
    pub methods: Vec<Option<Method>>,
    pub no_topdown: Option<Unavailable>,
    pub(super) tree: TreeState,
}

impl Selection {
    pub fn new(
        resolver: &Resolver<'_>,
        choice: &Choice,
        target: &Target,
        vet: &mut Vet<'_>,
    ) -> Result<Self, EventError> {
        let vet: &mut Vet<'_> = &mut |event| {
            if !choice.user_only {
                choice.shaping.narrow(event);
            }
            vet(event);
        };
        let lists = topdown_steps::event_lists(choice, resolver.host());
        let mut list = choice.shaping.apply(resolver.resolve(&lists)?, resolver.host())?;
        for event in &mut list.events {
            vet(event);
        }
        let requested = list.events.len();
        let mut builder = Builder { resolver, vet, events: list.events };
        let own = builder.own_metrics(&choice.metrics)?;
        builder.add_slots()?;
        let pmus = resolver.host().core_pmus();
        let whole_cores = *target == Target::System && !choice.for_each_task;
        let first_topdown_event = builder.events.len();
        let methods: Vec<Result<(Method, Recipe), Unavailable>> =
            pmus.iter().map(|pmu| builder.method(pmu, choice.topdown, whole_cores)).collect();
        let no_topdown = match methods.iter().find(|method| method.is_ok()).or(methods.first()) {
            Some(method) => method.as_ref().err().cloned(),
            None => Some(Unavailable::NoPmu),
        };
        builder.add_timekeepers(target)?;
        let mut metrics = metrics::built_in(&builder.events, requested, target.is_whole_cpus());
        metrics.retain(|built_in| own.iter().all(|metric| metric.name != built_in.name));
        metrics.extend(own);
        let (methods, recipes) = methods.into_iter().map(|method| method.ok().unzip()).unzip();
        let mut selection = Self {
            events: builder.events,
            requested,
            groups: list.groups,
            metrics,
            own_metrics: choice.metrics.len(),
            methods,
            metrics_left_out: Vec::new(),
            no_topdown,
            tree: TreeState::new(recipes, first_topdown_event, choice),
        };
        let extent = choice.topdown_extent();
        if extent.needs_whole_tree() {
            selection.bind_whole_tree(resolver, vet);
            selection.set_steps(&extent, &[]);
        }
        selection.add_named_metrics(resolver, choice, target, vet)?;
        Ok(selection)
    }

    /// What a reader of the figures could not tell from them.
    pub fn notes(&self) -> Vec<Warning> {
        let mut notes = self.metrics_left_out.clone();
        for event in &self.events[..self.requested] {
            let on_core = event.sources.iter().filter(|source| source.domain == Domain::Core);
            let pmus: Vec<String> = on_core.map(|source| source.pmu.clone()).collect();
            let named = pmus.iter().any(|pmu| event.name.to_lowercase().starts_with(pmu));
            if !pmus.is_empty() && pmus.len() < self.methods.len() && !named {
                notes.push(Warning::SomeCoresOnly { event: event.name.clone(), pmus });
            }
        }
        for metric in &self.metrics[self.metrics.len() - self.own_metrics..] {
            let mut inputs = metric.formula.counters().into_iter().map(|id| &self.events[id]);
            if let Some(Event { name, unavailable: Some(why), .. }) =
                inputs.find(|event| event.unavailable.is_some())
            {
                let (metric, event) = (metric.name.clone(), name.clone());
                notes.push(Warning::MetricLacksEvent { metric, event, why: why.clone() });
            }
        }
        for event in &self.events[..self.requested] {
            let is_clock = matches!(event.generic, Some("task-clock" | "cpu-clock"));
            if is_clock && event.modifiers.is_partial() && event.name.contains(':') {
                notes.push(Warning::ClockCountsAllModes { event: event.name.clone() });
            }
        }
        notes
    }

    /// The sets of events on the host's `core`th PMU that some formula wants in one group.
    pub fn bonds(&self, core: usize, pmu: &Pmu) -> Vec<Vec<usize>> {
        let shares = self.topdown_formulas(core).into_iter();
        let ratios =
            self.metrics.iter().filter(|metric| metric.together).map(|metric| &metric.formula);
        shares
            .chain(ratios)
            .filter_map(|formula| metrics::bond(formula, &self.events, &pmu.name))
            .collect()
    }
}

pub(super) struct Builder<'a, 'b> {
    pub resolver: &'a Resolver<'a>,
    pub vet: &'a mut Vet<'b>,
    pub events: Vec<Event>,
}

impl Builder<'_, '_> {
    pub fn vetted(&mut self, text: &str) -> Result<Event, EventError> {
        let mut event = self.resolver.resolve(&[text])?.events.remove(0);
        (self.vet)(&mut event);
        Ok(event)
    }

    pub fn on_pmu(&mut self, pmu: &Pmu, name: &str, terms: &str) -> Result<Event, EventError> {
        Ok(Event { name: name.into(), ..self.vetted(&format!("{}/{terms}/", pmu.name))? })
    }

    fn own_metrics(&mut self, texts: &[String]) -> Result<Vec<Metric>, EventError> {
        if texts.len() > metrics::MAX_OWN {
            let limit = metrics::MAX_OWN;
            return Err(EventError::plain(format!(
                "there are more than the limit of {limit} metrics; ask for fewer"
            )));
        }
        let labels: Vec<String> = self.events.iter().map(|event| event.name.clone()).collect();
        let mut own: Vec<Metric> = Vec::new();
        for text in texts {
            let metric = metrics::parse_own(text, self.resolver, &labels, &mut |event| {
                self.find_or_add(event)
            })?;
            if own.iter().any(|earlier| earlier.name == metric.name) {
                let message = format!("there are two metrics called `{}`; rename one", metric.name);
                return Err(EventError::at(text, 0, text.find('=').unwrap_or(0), message));
            }
            own.push(metric);
        }
        Ok(own)
    }

    /// An event that is counted already wherever `event` would be, and counts the same there.
    pub fn find(&self, event: &Event) -> Option<usize> {
        self.events.iter().position(|known| {
            let mut there = known.clone();
            there.sources.retain(|source| event.source_on(&source.pmu).is_some());
            there.counts_like(event)
        })
    }

    fn find_or_add(&mut self, mut event: Event) -> usize {
        (self.vet)(&mut event);
        self.events
            .iter()
            .position(|known| known.counts_like(&event))
            .unwrap_or_else(|| self.add(event))
    }

    pub fn add(&mut self, event: Event) -> usize {
        self.events.push(event);
        self.events.len() - 1
    }

    /// The best method whose events open. At level 0 it uses only events that are counted anyway.
    fn method(
        &mut self,
        pmu: &Pmu,
        level: u8,
        whole_cores: bool,
    ) -> Result<(Method, Recipe), Unavailable> {
        if pmu.mixes_core_types {
            return Err(Unavailable::HybridUnknownToKernel);
        }
        // Every method needs such an event, so most runs with `-e` never parse the table.
        let is_special = |event: &Event| {
            event.generic.is_none() && event.cache.is_none() && event.source_on(&pmu.name).is_some()
        };
        if level == 0 && !self.events.iter().any(is_special) {
            return Err(Unavailable::TopdownOff);
        }
        let situation = Situation { pmu, smt: self.resolver.host().smt(), whole_cores };
        let name = pmu.core().map_or("this CPU", |core| &core.name);
        let mut failure = Unavailable::NoTopdownEvents { core: name.into() };
        for recipe in situation.recipes() {
            let before = self.events.len();
            let bound = recipe.bind(if level == 0 { 2 } else { level }, &mut |name, terms| {
                let lacks = |why: Unavailable| Unavailable::TopdownLacksEvent {
                    event: name.into(),
                    why: Box::new(why),
                };
                let event = self.on_pmu(pmu, name, terms);
                let event = event
                    .map_err(|error| lacks(Unavailable::Unresolved { error: error.message }))?;
                let position = match (self.find(&event), &event.unavailable) {
                    (Some(known), _) => known,
                    (None, Some(why)) => return Err(lacks(why.clone())),
                    (None, None) if level == 0 => return Err(Unavailable::TopdownOff),
                    (None, None) => self.add(event),
                };
                Ok(Expression::Input(Input::Count(CounterId(position))))
            });
            match bound {
                Ok(method) => {
                    let lacks_level_2 = method.lacks_level_2 && level > 1;
                    return Ok((Method { lacks_level_2, ..method }, recipe));
                }
                Err(reason) => failure = reason,
            }
            self.events.truncate(before);
        }
        if level > 0 {
            self.add_stall_events(pmu);
        }
        Err(failure)
    }

    /// What a CPU without topdown can still tell.
    fn add_stall_events(&mut self, pmu: &Pmu) {
        for name in ["stalled-cycles-frontend", "stalled-cycles-backend"] {
            let wanted = [name, "cycles"].map(|name| {
                self.on_pmu(pmu, name, name).ok().filter(|event| event.unavailable.is_none())
            });
            if let [Some(stalls), Some(cycles)] = wanted {
                self.ensure(stalls);
                self.ensure(cycles);
            }
        }
    }

    fn ensure(&mut self, event: Event) {
        if event.unavailable.is_none() && self.find(&event).is_none() {
            self.add(event);
        }
    }

    /// Intel's metric events open only behind `slots`.
    pub fn add_slots(&mut self) -> Result<(), EventError> {
        for pmu in self.resolver.host().core_pmus() {
            let led = |event: &&Event| event.sources.iter().any(|source| pmu.needs_slots(source));
            let modes: Vec<_> =
                self.events.iter().filter(led).map(|event| event.modifiers.filters()).collect();
            for modifiers in modes {
                let slots = self.vetted(&format!("{}/slots/{modifiers}", pmu.name))?;
                self.ensure(Event { name: "slots".into(), ..slots });
            }
        }
        Ok(())
    }

    /// Events that nobody asked for, but without which others cannot be scaled.
    pub fn add_timekeepers(&mut self, target: &Target) -> Result<(), EventError> {
        let counts_on = |events: &[Event], domain: Domain| {
            events
                .iter()
                .flat_map(|event| &event.sources)
                .any(|source: &Source| source.domain == domain)
        };
        if counts_on(&self.events, Domain::Core) {
            // Only a software group knows for sure how long the target ran.
            if !counts_on(&self.events, Domain::Software) {
                let clock = self.vetted("task-clock")?;
                self.ensure(clock);
            }
            // Only a counter on each core type knows how that time was split.
            let pmus = self.resolver.host().core_pmus();
            if pmus.len() > 1 && !target.is_per_cpu() {
                for pmu in pmus {
                    let cycles = self.on_pmu(pmu, "cycles", "cycles")?;
                    self.ensure(cycles);
                }
            }
        }
        Ok(())
    }
}
