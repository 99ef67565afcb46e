//! Derived figures: the built-in ones of `assets/metrics.toml`, and the user's own.

use std::sync::LazyLock;

use serde::Deserialize;

use super::expression::{Expression, Input, Operator};
use super::figures::Figure;
use super::ids::CounterId;
use crate::events::{Domain, Event, EventError, Resolver};
use crate::text;

/// How many metrics a user may add.
pub const MAX_OWN: usize = 64;

#[derive(Debug, Clone, PartialEq)]
pub struct Metric {
    /// Its key in JSON. Where one metric has several instances, a suffix tells them apart: `ipc:u`.
    pub name: String,
    /// What follows the number, such as `IPC` or `missed`.
    pub label: String,
    /// The unit in perf's CSV and JSON.
    pub perf_label: String,
    /// What follows the figure in a row of its own, such as `MB/s`.
    pub unit: String,
    /// A fraction that people read as a percentage.
    pub percent: bool,
    pub description: String,
    /// The requested counter beside which it is shown. A user's metric has a row of its own.
    pub row: Option<CounterId>,
    /// Its inputs should be counted in one group.
    pub together: bool,
    pub formula: Expression,
}

impl Metric {
    pub fn is(&self, name: &str) -> bool {
        self.name.split(':').next() == Some(name)
    }

    /// It came from `--metric` or `-M`.
    pub fn is_own(&self) -> bool {
        self.row.is_none() && self.label == self.name
    }

    /// `1.42` or `~31.0%`.
    pub fn number(&self, figure: Figure) -> String {
        match figure.value {
            value if self.percent => {
                format!("{}{}%", figure.mark(), text::significant(value * 100.0))
            }
            // A user's figure can be of any size, and must not round to nothing.
            value if self.is_own() && value != 0.0 && value.abs() < 0.1 => {
                format!("{}{value:.2e}", figure.mark())
            }
            value if value.abs() >= 1000.0 || (value != 0.0 && value.abs() < 0.005) => {
                format!("{}{}", figure.mark(), text::compact(value))
            }
            value => format!("{}{}", figure.mark(), text::significant(value)),
        }
    }

    /// `1.42 IPC` or `~31.0% missed`.
    pub fn show(&self, figure: Figure) -> String {
        format!("{} {}", self.number(figure), self.label)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Definition {
    name: String,
    row: String,
    formula: String,
    label: String,
    perf_label: String,
    description: String,
    #[serde(default)]
    percent: bool,
    #[serde(default)]
    together: bool,
    /// Only for whole CPUs, or only for anything else.
    whole_cpus: Option<bool>,
    /// Wrong unless the event counts in every mode.
    #[serde(default)]
    all_modes: bool,
}

#[derive(Deserialize)]
struct Table {
    metric: Vec<Definition>,
}

static BUILT_IN: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../assets/metrics.toml")).expect("the built-in table is valid")
});

/// Whether `event` is the generic or cache event `name`.
fn answers_to(event: &Event, name: &str) -> bool {
    event.generic == Some(name) || event.cache.as_deref() == Some(name)
}

fn pmus(event: &Event) -> Vec<&str> {
    event.sources.iter().map(|source| source.pmu.as_str()).collect()
}

/// The built-in metrics whose inputs are among `events`, of which the first `requested` have rows.
pub fn built_in(events: &[Event], requested: usize, whole_cpus: bool) -> Vec<Metric> {
    let mut metrics: Vec<Metric> = Vec::new();
    for definition in &BUILT_IN.metric {
        if definition.whole_cpus.is_some_and(|wanted| wanted != whole_cpus) {
            continue;
        }
        let instances = definition.instances(events, requested);
        let anchors: Vec<&Event> = instances.iter().map(|(anchor, _)| *anchor).collect();
        for (anchor, mut metric) in instances {
            if anchors.len() > 1 {
                metric.name += &suffix(anchor, &anchors);
            }
            if !metrics.iter().any(|known| known.name == metric.name) {
                metrics.push(metric);
            }
        }
    }
    metrics
}

/// Both sides of a ratio must count the same modes on the same core types.
fn is_comparable(one: &Event, other: &Event) -> bool {
    one.modifiers.filters() == other.modifiers.filters() && pmus(one) == pmus(other)
}

/// What tells the instance beside `anchor` from those beside `all`: `:u`, or `:cpu_atom:u`.
fn suffix(anchor: &Event, all: &[&Event]) -> String {
    let mut suffix = String::new();
    let widest = all.iter().map(|event| event.sources.len()).max().unwrap_or(0);
    let spans_core_types = widest > 1 && anchor.sources.len() == widest;
    if let Some(pmu) = pmus(anchor).first()
        && !spans_core_types
        && all.iter().any(|other| pmus(other) != pmus(anchor))
    {
        suffix += &format!(":{pmu}");
    }
    let modes = anchor.modifiers.filters().to_string();
    if !modes.is_empty() {
        suffix += &format!(":{modes}");
    }
    suffix
}

impl Definition {
    /// One for each set of modes and core types in which all its inputs are counted, with the
    /// event beside which it stands.
    fn instances<'a>(&self, events: &'a [Event], requested: usize) -> Vec<(&'a Event, Metric)> {
        let mut instances: Vec<(&Event, Metric)> = Vec::new();
        for (row, anchor) in CounterId::enumerate(events) {
            if !answers_to(anchor, &self.row)
                || (self.all_modes && anchor.modifiers.is_partial())
                || instances.iter().any(|(earlier, _)| is_comparable(earlier, anchor))
            {
                continue;
            }
            let mut meaning = |name: &str| {
                let is_it = |event: &Event| answers_to(event, name) && is_comparable(event, anchor);
                let input = match (name, events.iter().position(is_it)) {
                    ("elapsed", _) => Input::Elapsed,
                    ("busy", _) => Input::Busy,
                    (_, Some(counter)) => Input::Count(CounterId(counter)),
                    (_, None) => return Err(String::new()),
                };
                Ok(Expression::Input(input))
            };
            if let Ok(formula) = Expression::parse(&self.formula, 0, &mut meaning) {
                let row = (row.0 < requested).then_some(row);
                instances.push((anchor, self.instance(row, formula)));
            }
        }
        instances
    }

    fn instance(&self, row: Option<CounterId>, formula: Expression) -> Metric {
        Metric {
            name: self.name.clone(),
            label: self.label.clone(),
            perf_label: self.perf_label.clone(),
            unit: String::new(),
            percent: self.percent,
            description: self.description.clone(),
            row,
            together: self.together,
            formula,
        }
    }
}

/// Reads `name=expression`. `counter` finds an event among those counted, or adds it.
pub fn parse_own(
    text: &str,
    resolver: &Resolver<'_>,
    labelled: &[String],
    counter: &mut dyn FnMut(Event) -> usize,
) -> Result<Metric, EventError> {
    let name = text.split_once('=').map(|(name, _)| name).unwrap_or_default();
    if name.trim().is_empty()
        || !name.trim().chars().all(|c| c.is_alphanumeric() || "_-.% ".contains(c))
    {
        let remedy = "a metric is a name, `=` and an expression, as in cpi=cycles/instructions";
        return Err(EventError::at(text, 0, name.len(), remedy));
    }
    let mut meaning = |name: &str| {
        if let Some(index) = labelled.iter().position(|label| label.eq_ignore_ascii_case(name)) {
            return Ok(Expression::Input(Input::Count(CounterId(index))));
        }
        if ["seconds", "duration_time"].iter().any(|word| word.eq_ignore_ascii_case(name)) {
            return Ok(Expression::apply(
                Operator::Divide,
                Expression::Input(Input::Elapsed),
                Expression::Number(1e9),
            ));
        }
        let hint =
            if name.contains('-') { " (to subtract, put spaces around the minus)" } else { "" };
        let mut events = resolver.resolve(&[name]).map_err(|error| error.message + hint)?.events;
        match (events.pop(), events.is_empty()) {
            (Some(event), true) => Ok(Expression::Input(Input::Count(CounterId(counter(event))))),
            _ => Err(format!("`{name}` is several events; name each by itself")),
        }
    };
    let formula = Expression::parse(text, name.len() + 1, &mut meaning)?;
    let name = name.trim().to_string();
    Ok(Metric {
        label: name.clone(),
        perf_label: name.clone(),
        name,
        unit: String::new(),
        percent: false,
        description: text.into(),
        row: None,
        together: true,
        formula,
    })
}

/// The core events of `formula` on `pmu`, if there are several to keep together.
pub fn bond(formula: &Expression, events: &[Event], pmu: &str) -> Option<Vec<usize>> {
    let here = |counter: &CounterId| {
        events[*counter].source_on(pmu).is_some_and(|source| source.domain == Domain::Core)
    };
    let counters: Vec<usize> = formula.counters().into_iter().filter(here).map(|id| id.0).collect();
    (counters.len() > 1).then_some(counters)
}
