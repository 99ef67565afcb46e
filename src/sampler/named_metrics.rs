//! `-M`: from the names of metrics and groups to built-in topdown nodes and vendors' formulas.

use super::Choice;
use super::selection::{Builder, Selection, Vet};
use crate::analysis::expression::{Expression, Input};
use crate::analysis::ids::CounterId;
use crate::analysis::metrics::Metric;
use crate::analysis::setup::Target;
use crate::analysis::topdown::Pick;
use crate::analysis::vendor_metrics::perf_names::{self, TreePart};
use crate::analysis::vendor_metrics::{Binder, Coverage};
use crate::events::vendor::MetricDefinition;
use crate::events::{Event, EventError, Host, MAX_EVENTS, Modifiers, Resolver, nearest};
use crate::message::{MetricProblem, Warning};

impl Choice {
    /// A name of the built-in tree also asks for that part of topdown.
    pub fn add_named_metric(&mut self, name: &str) {
        match perf_names::meaning(name) {
            Some(TreePart::Level(level)) => self.topdown = self.topdown.max(level),
            Some(TreePart::Pick(pick)) => {
                self.topdown = self.topdown.max(1);
                self.topdown_picks.push(pick);
            }
            None => {}
        }
        self.named_metrics.push(name.into());
    }

    pub fn remove_named_metric(&mut self, name: &str) {
        match perf_names::meaning(name) {
            Some(TreePart::Level(_)) => self.topdown = self.topdown.min(1),
            Some(TreePart::Pick(pick)) => self.topdown_picks.retain(|picked| *picked != pick),
            None => {}
        }
        for other in std::mem::take(&mut self.named_metrics) {
            if other != name {
                self.add_named_metric(&other);
            }
        }
    }
}

impl Selection {
    /// Adds the files' metrics that `choice` names, and their events. Topdown is bound already.
    pub(super) fn add_named_metrics(
        &mut self,
        resolver: &Resolver<'_>,
        choice: &Choice,
        target: &Target,
        vet: &mut Vet<'_>,
    ) -> Result<(), EventError> {
        if choice.named_metrics.is_empty() {
            return Ok(());
        }
        let definitions = resolver.vendor_metrics()?;
        let mut wanted = Vec::new();
        for name in &choice.named_metrics {
            let is_of_tree = perf_names::meaning(name).is_some();
            for (definition, modifiers) in look_up(name, definitions)? {
                let is_built_in = is_of_tree && self.counts_node(definition, resolver.host());
                if !is_built_in && !wanted.contains(&(definition, modifiers)) {
                    wanted.push((definition, modifiers));
                }
            }
        }
        let coverage = Coverage::of(target, choice.for_each_task);
        let mut binder = Binder::new(resolver, definitions, coverage, vet);
        for (definition, modifiers) in wanted {
            match binder.bind(definition, modifiers) {
                Ok(metric) => self.add_metric(metric, binder.events()),
                Err(why) => self.leave_out(definition, why),
            }
            if self.events.len() > MAX_EVENTS {
                return Err(EventError::plain(format!(
                    "these metrics go past the limit of {MAX_EVENTS} events; ask for fewer"
                )));
            }
        }
        let mut builder = Builder { resolver, vet, events: std::mem::take(&mut self.events) };
        builder.add_slots()?;
        builder.add_timekeepers(target)?;
        self.events = builder.events;
        Ok(())
    }

    /// Whether the built-in tree gives this figure.
    pub(super) fn counts_node(&self, definition: &MetricDefinition, host: &dyn Host) -> bool {
        let Some(name) = perf_names::node(&definition.name) else { return false };
        host.core_pmus().iter().zip(&self.methods).any(|(pmu, method)| {
            let Some(method) = method else { return false };
            definition.core.as_ref().is_none_or(|core| *core == pmu.name)
                && method.node(&name).is_some_and(|node| !method.is_paused(node))
        })
    }

    /// Whether a file's metric stands in for a part of the tree that this CPU lacks.
    pub(super) fn has_metric_for(&self, pick: &Pick) -> bool {
        let is_it = |metric: &Metric| {
            let name = metric.name.split(':').next().and_then(perf_names::node);
            metric.is_own() && name.as_deref() == Some(pick.name())
        };
        self.metrics.iter().any(is_it)
    }

    /// It replaces a built-in metric of its name, and gives way to the user's own.
    fn add_metric(&mut self, metric: Metric, binders_events: &[Event]) {
        if let Some(at) = self.metrics.iter().position(|known| known.name == metric.name) {
            if self.metrics[at].is_own() {
                return;
            }
            self.metrics.remove(at);
        }
        let metric = among(&mut self.events, metric, binders_events);
        self.keep_counting(&metric.formula.counters());
        self.metrics.insert(self.metrics.len() - self.own_metrics, metric);
    }

    /// Metrics that fail for one reason share a warning.
    fn leave_out(&mut self, definition: &MetricDefinition, why: MetricProblem) {
        let name = definition.instance_name();
        for warning in &mut self.metrics_left_out {
            if let Warning::MetricsLeftOut { metrics, why: earlier } = warning
                && *earlier == why
            {
                return metrics.push(name);
            }
        }
        self.metrics_left_out.push(Warning::MetricsLeftOut { metrics: vec![name], why });
    }
}

/// The metric with its counters among `events`, and no longer among the binder's.
fn among(events: &mut Vec<Event>, metric: Metric, binders: &[Event]) -> Metric {
    let mut moved = Vec::new();
    for id in metric.formula.counters() {
        let known = events.iter().position(|known| known.counts_like(&binders[id]));
        moved.push((id, CounterId(known.unwrap_or(events.len()))));
        if known.is_none() {
            events.push(binders[id].clone());
        }
    }
    let new = |old: CounterId| moved[moved.partition_point(|(id, _)| *id < old)].1;
    let formula = metric.formula.substitute(&mut |input| {
        Expression::Input(match input {
            Input::Count(id) => Input::Count(new(id)),
            Input::Time(id) => Input::Time(new(id)),
            other => other,
        })
    });
    Metric { formula, ..metric }
}

/// The definitions behind `NAME[:MODIFIERS]`. None is needed for a part of the built-in tree.
fn look_up<'a>(
    written: &str,
    definitions: &'a [MetricDefinition],
) -> Result<Vec<(&'a MetricDefinition, Modifiers)>, EventError> {
    let suffix = written.rsplit_once(':');
    let suffix = suffix.and_then(|(name, letters)| Some((name, Modifiers::parse(letters).ok()?)));
    let (name, modifiers) = suffix.unwrap_or((written, Modifiers::default()));
    let answering = |name: &str| -> Vec<_> {
        let is_all = name.eq_ignore_ascii_case("all");
        let found = definitions.iter().filter(|known| is_all || known.answers_to(name));
        found.map(|definition| (definition, modifiers)).collect()
    };
    let mut found = answering(name);
    if found.is_empty() {
        // Intel's own files, and toplev, write the nodes without perf's prefix.
        found = answering(&format!("tma_{name}"));
    }
    if !found.is_empty() || perf_names::meaning(written).is_some() {
        return Ok(found);
    }
    Err(EventError::plain(if perf_names::meaning(name).is_some() {
        format!("`{name}` takes no modifiers here; for user mode alone, add --all-user")
    } else {
        unknown(name, definitions)
    }))
}

fn unknown(name: &str, definitions: &[MetricDefinition]) -> String {
    let built_in = perf_names::all();
    let of_files = definitions.iter().flat_map(|known| known.groups.iter().chain([&known.name]));
    let near = nearest(name, built_in.iter().chain(of_files).map(String::as_str));
    let guess = near.map(|near| format!(" did you mean `{near}`?")).unwrap_or_default();
    let remedy = if name.contains('=') {
        "a formula of your own goes after --metric"
    } else if definitions.is_empty() {
        "only topdown is built in, and `pmcwatch list --import-perf` saves perf's other metrics"
    } else {
        "`pmcwatch list metric` shows those of this machine"
    };
    format!("there is no metric or group `{name}` here;{guess} {remedy}")
}
