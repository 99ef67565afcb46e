//! What `plan` prints. These types are its JSON.

mod perf_list;
mod text;

use std::borrow::Cow;

use serde::Serialize;

use crate::analysis::multiplex::{self, Bundle, Forecast, Problem};
use crate::analysis::setup::group_label;
use crate::events::{Domain, Event, Pmu, Resolver};
use crate::message::{Message, Unavailable, Wording, texts_and_codes};
use crate::sampler::layout::Situation;
use crate::sampler::selection::Selection;

const VERSION: u32 = 1;

/// Where the knowledge of the counters comes from.
#[derive(Debug, Clone, Copy)]
pub enum Basis<'a> {
    Trial,
    Described(&'a str),
}

#[derive(Debug, Serialize)]
pub struct Report {
    version: u32,
    /// Absent for this machine.
    machine: Option<String>,
    /// One per requested event, with its share on the core type where it gets least.
    events: Vec<Shares>,
    /// The core types that count any of the events.
    pmus: Vec<Core>,
    /// The planned layout, as an argument of perf's `-e`.
    perf_events: String,
}

#[derive(Debug, Clone, Serialize)]
struct Shares {
    event: String,
    as_given: Option<f64>,
    planned: Option<f64>,
    exclusive: Option<f64>,
    /// Why there are none.
    #[serde(flatten)]
    reason: Option<Reason>,
}

#[derive(Debug, Clone, Serialize)]
struct Reason {
    #[serde(rename = "reason")]
    text: String,
    #[serde(rename = "reason_code")]
    code: Cow<'static, str>,
}

impl From<Wording> for Reason {
    fn from(wording: Wording) -> Self {
        Self { text: wording.to_string(), code: wording.code }
    }
}

#[derive(Debug, Serialize)]
struct Core {
    pmu: String,
    name: String,
    general_counters: u32,
    /// Those that no other user has.
    free_counters: u32,
    rotation_ms: u64,
    contention: String,
    notes: Vec<String>,
    /// One for each of `notes`.
    warning_codes: Vec<Cow<'static, str>>,
    /// With those that only feed a formula.
    events: Vec<Shares>,
    as_given: Layout,
    planned: Layout,
    exclusive: Layout,
    /// For each of `events`, its place in the selection.
    #[serde(skip)]
    indices: Vec<usize>,
    /// The list as given parts the inputs of a ratio, and the plan does not.
    #[serde(skip)]
    joins_ratios: bool,
}

#[derive(Debug, Serialize)]
struct Layout {
    groups: Vec<Group>,
    steps: Vec<Step>,
}

#[derive(Debug, Serialize)]
struct Group {
    label: String,
    events: Vec<String>,
    pinned: bool,
    exclusive: bool,
    share: f64,
}

#[derive(Debug, Serialize)]
struct Step {
    /// Labels of groups.
    counting: Vec<String>,
    /// The group that does not fit, and so holds up the rest of the queue.
    blocked: Option<String>,
    reason: Option<String>,
    reason_code: Option<Cow<'static, str>>,
}

impl Report {
    /// `situations` has one entry for each core PMU of the resolver's host.
    pub fn new(
        basis: Basis<'_>,
        resolver: &Resolver<'_>,
        selection: &Selection,
        situations: Vec<Situation>,
    ) -> Self {
        let (mut pmus, mut plans) = (Vec::new(), Vec::new());
        for (pmu, situation) in resolver.host().core_pmus().iter().zip(&situations) {
            if selection.events.iter().any(|event| event.source_on(&pmu.name).is_some()) {
                let plan = multiplex::plan(&situation.problem);
                pmus.push(Core::new(pmu, selection, situation, &plan));
                plans.push((pmu, plan.bundles));
            }
        }
        let requested = selection.events[..selection.requested].iter().enumerate();
        Self {
            version: VERSION,
            machine: if let Basis::Described(name) = basis { Some(name.into()) } else { None },
            events: requested.map(|(index, event)| Shares::least(index, event, &pmus)).collect(),
            perf_events: perf_list::write(resolver, selection, &plans),
            pmus,
        }
    }
}

impl Shares {
    fn new(event: &Event, [as_given, planned, exclusive]: [Option<f64>; 3]) -> Self {
        Self { event: event.name.clone(), as_given, planned, exclusive, reason: None }
    }

    fn absent(event: &Event, why: &Unavailable) -> Self {
        Self { reason: Some(why.wording().into()), ..Self::new(event, [None; 3]) }
    }

    fn all(&self) -> [Option<f64>; 3] {
        [self.as_given, self.planned, self.exclusive]
    }

    fn least(index: usize, event: &Event, cores: &[Core]) -> Self {
        let on_cores = cores.iter().filter_map(|core| {
            Some(core.events[core.indices.iter().position(|known| *known == index)?].clone())
        });
        let lesser = |one: Self, other: Self| {
            let least = |layout: usize| Some(one.all()[layout]?.min(other.all()[layout]?));
            Self {
                reason: one.reason.clone().or(other.reason.clone()),
                ..Self::new(event, [0, 1, 2].map(least))
            }
        };
        on_cores.reduce(lesser).unwrap_or_else(|| match &event.unavailable {
            Some(why) => Self::absent(event, why),
            None if event.sources[0].domain == Domain::Uncore => {
                Self::absent(event, &Unavailable::UncoreInPlan)
            }
            None => Self::new(event, [Some(1.0); 3]),
        })
    }
}

impl Core {
    fn new(
        pmu: &Pmu,
        selection: &Selection,
        situation: &Situation,
        plan: &multiplex::Plan,
    ) -> Self {
        let (problem, events) = (&situation.problem, &selection.events);
        let arrangement = situation.arrangement(pmu, selection, plan);
        let (given, exclusive) = (problem.as_given(), problem.all_exclusive());
        let layouts = [&given, &plan.bundles, &exclusive];
        let forecasts = layouts.map(|bundles| Forecast::of(problem, bundles));
        let shares = |(index, event): (usize, &Event)| {
            if let Some((_, why)) = arrangement.refused.iter().find(|(known, _)| known.0 == index) {
                return Some((index, Shares::absent(event, why)));
            }
            let shares = forecasts.each_ref().map(|forecast| forecast.share(index));
            // A software event that has left its group counts all the time.
            let listed = shares.iter().any(Option::is_some);
            listed.then(|| (index, Shares::new(event, shares.map(|share| share.or(Some(1.0))))))
        };
        let (indices, shares) = events.iter().enumerate().filter_map(shares).unzip();
        let layout = |nth: usize| Layout::new(problem, events, layouts[nth], &forecasts[nth]);
        let (notes, warning_codes) = texts_and_codes(&arrangement.notes);
        Self {
            pmu: pmu.name.clone(),
            name: pmu.core().map_or(&pmu.name, |core| &core.name).clone(),
            general_counters: problem.hardware.general,
            free_counters: arrangement.general_counters,
            rotation_ms: pmu.rotation_ms,
            events: shares,
            as_given: layout(0),
            planned: layout(1),
            exclusive: layout(2),
            indices,
            joins_ratios: problem.ratios_kept(&plan.bundles) > problem.ratios_kept(&given),
            contention: arrangement.contention,
            notes,
            warning_codes,
        }
    }
}

impl Layout {
    fn new(problem: &Problem, events: &[Event], bundles: &[Bundle], forecast: &Forecast) -> Self {
        let group = |(index, bundle): (usize, &Bundle)| Group {
            label: group_label(index),
            events: bundle.members.iter().map(|event| events[*event].name.clone()).collect(),
            pinned: bundle.pinned,
            exclusive: bundle.exclusive,
            share: forecast.group_share(index),
        };
        let step = |step: multiplex::Step| Step {
            counting: step.counting.into_iter().map(group_label).collect(),
            blocked: step.blocked.map(|(group, _)| group_label(group)),
            reason: step.blocked.map(|(_, obstacle)| obstacle.to_string()),
            reason_code: step.blocked.map(|(_, obstacle)| obstacle.code()),
        };
        Self {
            groups: bundles.iter().enumerate().map(group).collect(),
            steps: multiplex::steps(problem, bundles).into_iter().map(step).collect(),
        }
    }
}
