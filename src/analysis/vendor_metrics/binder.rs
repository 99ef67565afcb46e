//! From a definition to a `Metric`: other metrics are pasted in, conditions on constants are
//! settled, and only the events that remain are counted.

use std::collections::HashMap;
use std::rc::Rc;

use super::constants;
use super::formula::{Formula, MAX_DEPTH};
use crate::analysis::expression::{Expression, Input, Operator};
use crate::analysis::ids::CounterId;
use crate::analysis::metrics::Metric;
use crate::analysis::setup::Target;
use crate::events::vendor::MetricDefinition;
use crate::events::{Domain, Event, Modifiers, Resolver, Unit};
use crate::message::{MetricProblem, Unavailable};

/// The names and operations of one metric, with all that it refers to. Twice Intel's largest.
const MAX_STEPS: usize = 24_000;
/// No core counts more events at once, so the planner is not asked to try.
const LARGEST_GROUP: usize = 12;

/// What a run counts, as far as a formula depends on it.
#[derive(Debug, Clone, Copy)]
pub struct Coverage {
    pub whole_system: bool,
    /// Every figure is a sum over all the threads of a core.
    pub whole_cores: bool,
    pub whole_cpus: bool,
}

impl Coverage {
    pub fn of(target: &Target, for_each_task: bool) -> Self {
        let whole_system = *target == Target::System;
        let whole_cores = whole_system && !for_each_task;
        Self { whole_system, whole_cores, whole_cpus: target.is_whole_cpus() }
    }
}

/// What stays the same throughout one metric.
#[derive(Clone, Copy, PartialEq)]
struct Context<'a> {
    core: Option<&'a str>,
    modifiers: Modifiers,
}

pub struct Binder<'a> {
    resolver: &'a Resolver<'a>,
    definitions: &'a [MetricDefinition],
    coverage: Coverage,
    vet: &'a mut dyn FnMut(&mut Event),
    /// The counters of the metrics that it gives. Some may be of a metric that was refused.
    events: Vec<Event>,
    context: Context<'a>,
    /// What each name means in `context`.
    counters: HashMap<String, Result<CounterId, MetricProblem>>,
    parsed: HashMap<&'a str, Rc<Formula>>,
    /// The metric that is being bound, then the one it refers to, and so on.
    path: Vec<&'a MetricDefinition>,
    steps: usize,
    depth: usize,
}

impl<'a> Binder<'a> {
    /// `vet` rules an event out if it cannot be counted.
    pub fn new(
        resolver: &'a Resolver<'a>,
        definitions: &'a [MetricDefinition],
        coverage: Coverage,
        vet: &'a mut dyn FnMut(&mut Event),
    ) -> Self {
        Self {
            resolver,
            definitions,
            coverage,
            vet,
            events: Vec::new(),
            context: Context { core: None, modifiers: Modifiers::default() },
            counters: HashMap::new(),
            parsed: HashMap::new(),
            path: Vec::new(),
            steps: 0,
            depth: 0,
        }
    }

    /// What the `CounterId`s of its metrics stand for.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    pub fn bind(
        &mut self,
        definition: &'a MetricDefinition,
        modifiers: Modifiers,
    ) -> Result<Metric, MetricProblem> {
        let context = Context { core: definition.core.as_deref(), modifiers };
        if context != self.context {
            self.counters.clear();
        }
        (self.context, self.path, self.steps, self.depth) = (context, Vec::new(), 0, 0);
        let formula = self.paste(definition)?;
        let counters = formula.counters();
        let of_sockets = counters.iter().filter(|id| self.events[**id].is_uncore()).count();
        if !self.coverage.whole_system && of_sockets > 0 && of_sockets < counters.len() {
            return Err(MetricProblem::MixesSocketAndTarget);
        }
        let mut name = definition.instance_name();
        if modifiers != Modifiers::default() {
            name += &format!(":{modifiers}");
        }
        let (scale, percent, unit) = shown_as(&definition.unit);
        let perf_unit = if percent { "%" } else { &unit };
        Ok(Metric {
            perf_label: format!("{perf_unit} {name}").trim_start().into(),
            label: name.clone(),
            name,
            unit,
            percent,
            description: format!("{} (from {}).", definition.description, definition.source),
            row: None,
            together: counters.len() <= LARGEST_GROUP,
            formula: times(scale, formula),
        })
    }

    fn paste(&mut self, definition: &'a MetricDefinition) -> Result<Expression, MetricProblem> {
        if let Some(conflict) = &definition.conflict {
            return Err(MetricProblem::Conflict { files: conflict.clone() });
        }
        if self.path.iter().any(|known| std::ptr::eq(*known, definition)) {
            return Err(MetricProblem::Circular { metric: definition.name.clone() });
        }
        let formula = self.parse(definition)?;
        self.path.push(definition);
        let expression = self.lower(&formula)?;
        self.path.pop();
        Ok(expression)
    }

    fn parse(&mut self, definition: &'a MetricDefinition) -> Result<Rc<Formula>, MetricProblem> {
        let text = definition.formula.as_str();
        if !self.parsed.contains_key(text) {
            self.parsed.insert(text, Rc::new(Formula::parse(text)?));
        }
        Ok(self.parsed[text].clone())
    }

    fn lower(&mut self, formula: &Formula) -> Result<Expression, MetricProblem> {
        (self.steps, self.depth) = (self.steps + 1, self.depth + 1);
        if self.steps > MAX_STEPS || self.depth > MAX_DEPTH {
            return Err(MetricProblem::TooLarge);
        }
        let host = self.resolver.host();
        let flag = |holds: bool| Expression::Number(f64::from(u8::from(holds)));
        let expression = match formula {
            Formula::Number(number) if number.is_finite() => Expression::Number(*number),
            // A division by zero is absent, and a recording can hold it.
            Formula::Number(_) => Expression::apply(Operator::Divide, flag(false), flag(false)),
            Formula::Name(name) => self.name(name)?,
            Formula::Constant(name) if name == "system_tsc_freq" => self.tsc(true)?,
            Formula::Constant(name) => {
                Expression::Number(constants::value(name, host, self.coverage)?)
            }
            Formula::HasEvent(name) => flag(self.resolve(name).is_ok()),
            Formula::SourceCount(name) => {
                let counter = self.counter(name)?;
                Expression::Number(self.events[counter].sources.len() as f64)
            }
            Formula::IsCpu(midr) => flag(constants::is_cpu(midr, host)?),
            Formula::Apply(operator, left, right) => {
                folded(*operator, self.lower(left)?, self.lower(right)?)
            }
            Formula::If(parts) => {
                let [condition, then, otherwise] = &**parts;
                match self.lower(condition)? {
                    Expression::Number(0.0) => self.lower(otherwise)?,
                    Expression::Number(_) => self.lower(then)?,
                    open => {
                        Expression::If(Box::new([open, self.lower(then)?, self.lower(otherwise)?]))
                    }
                }
            }
        };
        self.depth -= 1;
        Ok(expression)
    }

    fn name(&mut self, name: &str) -> Result<Expression, MetricProblem> {
        if let Some(metric) = self.metric_named(name) {
            return self.paste(metric);
        }
        if name.eq_ignore_ascii_case("duration_time") {
            return Ok(times(1e-9, Expression::Input(Input::Elapsed)));
        }
        if is_tsc(name) {
            return self.tsc(false);
        }
        let counter = self.counter(name)?;
        // The formulas are written for raw counts.
        let scale = self.events[counter].unit.scale;
        Ok(times(1.0 / scale, Expression::Input(Input::Count(counter))))
    }

    /// A metric hides an event of its name, except in its own formula.
    fn metric_named(&self, name: &str) -> Option<&'a MetricDefinition> {
        self.definitions.iter().find(|known| {
            known.name.eq_ignore_ascii_case(name)
                && (known.core.is_none() || known.core.as_deref() == self.context.core)
                && !self.path.last().is_some_and(|current| std::ptr::eq(*current, *known))
        })
    }

    /// perf adds the time-stamp counters of the target's CPUs up, whatever the formula means by
    /// them. So with `-a` its GHz is too large by the number of CPUs, and each latency with it.
    fn tsc(&mut self, is_written_as_rate: bool) -> Result<Expression, MetricProblem> {
        let hz = constants::value("tsc_hz", self.resolver.host(), self.coverage)?;
        let current = *self.path.last().expect("a name stands in a metric");
        let formula = self.parse(current)?;
        let (names, metric) = (formula.names(), current.name.to_lowercase());
        let is_duration = |name: &&str| matches!(*name, "duration_time" | "tma_info_system_time");
        let event = names.iter().find(|name| !is_tsc(name) && self.metric_named(name).is_none());
        let span = match event {
            // The ticks of one CPU.
            _ if names.iter().any(is_duration) || metric.ends_with("cpus_utilized") => {
                Input::Elapsed
            }
            _ if is_written_as_rate || metric.ends_with("frequency") => {
                return Ok(Expression::Number(hz));
            }
            // The ticks wherever the event beside it counts: on each CPU, core or socket.
            Some(event) => Input::Time(self.counter(event)?),
            None => Input::Elapsed,
        };
        Ok(times(hz / 1e9, Expression::Input(span)))
    }

    fn counter(&mut self, name: &str) -> Result<CounterId, MetricProblem> {
        let current = self.path.last().expect("a name stands in a metric");
        if current.assumes_whole_cores
            && !self.coverage.whole_cores
            && name.eq_ignore_ascii_case("cpu_clk_unhalted.thread_any")
        {
            return Err(MetricProblem::NeedsWholeCores);
        }
        if !self.counters.contains_key(name) {
            let counter = self.open(name);
            self.counters.insert(name.into(), counter);
        }
        self.counters[name].clone()
    }

    fn open(&mut self, name: &str) -> Result<CounterId, MetricProblem> {
        let mut event = self.resolve(name)?;
        (self.vet)(&mut event);
        if let Some(why) = event.unavailable {
            return Err(MetricProblem::LacksEvent { event: event.name, why });
        }
        self.events.push(event);
        Ok(CounterId(self.events.len() - 1))
    }

    fn resolve(&self, name: &str) -> Result<Event, MetricProblem> {
        let text = name.to_lowercase();
        if name.rsplit_once([':', '/']).is_some_and(|(_, letters)| letters.contains('R')) {
            return Err(MetricProblem::NeedsRetireLatency);
        }
        let events = self.resolver.resolve(&[name]).map(|list| list.events);
        let Ok(Ok([mut event])) = events.map(<[Event; 1]>::try_from) else {
            return Err(MetricProblem::UnknownEvent { event: text });
        };
        if event.per_core {
            return Err(MetricProblem::UnknownWord { word: "percore".into() });
        }
        if let Some(core) = self.context.core {
            event.sources.retain(|source| source.domain != Domain::Core || source.pmu == core);
        }
        if event.sources.is_empty() {
            let why = event.unavailable.unwrap_or(Unavailable::NotOnThisCpu);
            return Err(MetricProblem::LacksEvent { event: text, why });
        }
        if !event.is_uncore() && !event.modifiers.names_a_mode() {
            event.modifiers = event.modifiers.union(self.context.modifiers);
        }
        Ok(Event { name: text, ..event })
    }
}

fn is_tsc(name: &str) -> bool {
    name.eq_ignore_ascii_case("tsc") || name.eq_ignore_ascii_case("msr/tsc/")
}

fn folded(operator: Operator, left: Expression, right: Expression) -> Expression {
    let is_constant = matches!((&left, &right), (Expression::Number(_), Expression::Number(_)));
    let operation = Expression::apply(operator, left, right);
    let value = if is_constant { operation.evaluate(&mut |_| None) } else { None };
    value.map_or(operation, Expression::Number)
}

fn times(factor: f64, expression: Expression) -> Expression {
    if factor == 1.0 {
        return expression;
    }
    folded(Operator::Multiply, Expression::Number(factor), expression)
}

/// The factor, whether the figure is then a fraction that is read as a percentage, and its unit.
fn shown_as(unit: &Unit) -> (f64, bool, String) {
    let label = unit.label.replace('_', " ");
    match label.strip_prefix('%').or(label.strip_prefix("percent")).map(str::trim) {
        Some(whole) if whole.is_empty() || whole.starts_with("of ") => {
            (unit.scale / 100.0, true, whole.into())
        }
        Some(whole) => (unit.scale / 100.0, true, format!("of {whole}")),
        None => (unit.scale, false, label),
    }
}
