//! One PMU's part of a selection, and a layout of it in the sampler's terms and in words.

use crate::analysis::ids::CounterId;
use crate::analysis::multiplex::{
    Bundle, Demand, Forecast, Hardware, Plan, Problem, Wishes, contention,
};
use crate::analysis::setup::Group;
use crate::events::{Domain, Event, Host, Pmu};
use crate::message::Unavailable;
use crate::message::{Holder, Shortage, Warning};
use crate::sampler::selection::Selection;

/// The groups of one core PMU, in the order in which to open them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Arrangement {
    pub groups: Vec<Group>,
    pub general_counters: u32,
    /// Who competes for what, in one sentence.
    pub contention: String,
    /// Where the layout is not what the user asked for, or an event cannot run, and why.
    pub notes: Vec<Warning>,
    /// Events of a group that is too large to open. They are in no group.
    pub refused: Vec<(CounterId, Unavailable)>,
}

/// One PMU's part of a selection, ready to plan.
#[derive(Debug, Clone)]
pub struct Situation {
    pub problem: Problem,
    pub holder: Holder,
}

impl Situation {
    /// The `core`th PMU of `host`, with these counters.
    pub fn new(host: &dyn Host, core: usize, selection: &Selection, hardware: Hardware) -> Self {
        let pmu = &host.core_pmus()[core];
        let hardware = if host.smt() { hardware } else { hardware.without_smt() };
        let wishes = Wishes {
            events: &selection.events,
            requested: selection.requested,
            groups: &selection.groups,
            bonds: &selection.bonds(core, pmu),
            hybrid: host.core_pmus().len() > 1,
        };
        Self { problem: Problem::new(pmu, hardware, wishes), holder: Holder::Pinned }
    }

    /// The same from the vendor's figures alone, for a PMU that is not at hand.
    pub fn documented(host: &dyn Host, core: usize, selection: &Selection, general: u32) -> Self {
        let pmu = &host.core_pmus()[core];
        let sources = selection.events.iter().map(|event| event.source_on(&pmu.name));
        let demand = |source| Demand::documented(pmu, source, general);
        let demands = sources.map(|source| source.map(demand).unwrap_or_default()).collect();
        Self::new(host, core, selection, Hardware { general, demands, ..Hardware::default() })
    }

    /// Lets the NMI watchdog hold a counter for its cycles.
    pub fn add_watchdog(&mut self, pmu: &Pmu, cycles: &Event) {
        let hardware = &mut self.problem.hardware;
        let demand = |source| Demand::documented(pmu, source, hardware.general);
        hardware.held = cycles.source_on(&pmu.name).map(demand).into_iter().collect();
        self.holder = Holder::Watchdog;
    }

    /// Why something does not fit that would fit an empty PMU.
    pub(super) fn cause(&self) -> Shortage {
        match self.problem.hardware.taken() {
            _ if self.problem.hardware.halved().is_some() => Shortage::SmtErratum,
            0 if self.problem.largest < usize::MAX => Shortage::Unseen,
            0 => Shortage::OwnPinnedGroups,
            counters => Shortage::Held { holder: self.holder, counters },
        }
    }

    /// Describes a layout for the sampler, and for people.
    pub fn arrangement(&self, pmu: &Pmu, selection: &Selection, plan: &Plan) -> Arrangement {
        let problem = &self.problem;
        let forecast = Forecast::of(problem, &plan.bundles);
        let group = |(index, bundle): (usize, &Bundle)| Group {
            shadowed: forecast.shadowed(index).into_iter().map(CounterId).collect(),
            pinned: bundle.pinned,
            exclusive: bundle.exclusive,
            predicted: Some(forecast.group_share(index)),
            ..Group::new(
                &pmu.name,
                Domain::Core,
                bundle.members.iter().copied().map(CounterId).collect(),
            )
        };
        let names = |members: &[usize]| -> Vec<String> {
            members.iter().map(|event| selection.events[*event].name.clone()).collect()
        };
        let mut notes = Vec::new();
        for members in &plan.split {
            notes.push(Warning::GroupSplit { events: names(members), cause: self.cause() });
        }
        let starving: Vec<usize> = (0..selection.events.len())
            .filter(|event| forecast.share(*event) == Some(0.0))
            .collect();
        if !starving.is_empty() {
            notes.push(Warning::NoCounterFree { events: names(&starving), cause: self.cause() });
        }
        let too_large = Unavailable::GroupTooLarge {
            pmu: pmu.name.clone(),
            general_counters: problem.hardware.general,
        };
        Arrangement {
            groups: plan.bundles.iter().enumerate().map(group).collect(),
            general_counters: problem.hardware.free_general(),
            contention: contention(problem, &selection.events, self.holder.name()),
            notes,
            refused: problem
                .oversized
                .iter()
                .flatten()
                .map(|event| (CounterId(*event), too_large.clone()))
                .collect(),
        }
    }
}
