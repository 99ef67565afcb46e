//! One PMU's part of a selection, and a layout of it in the sampler's terms and in words.

use crate::analysis::multiplex::{
    Bundle, Demand, Forecast, Hardware, Plan, Problem, Wishes, contention,
};
use crate::analysis::setup::Group;
use crate::events::{Absence, Domain, Event, Host, Pmu};
use crate::sampler::selection::Selection;
use crate::text;

/// The groups of one core PMU, in the order in which to open them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Arrangement {
    pub groups: Vec<Group>,
    pub general_counters: u32,
    /// Who competes for what, in one sentence.
    pub contention: String,
    /// Where the layout is not what the user asked for, or an event cannot run, and why.
    pub notes: Vec<String>,
    /// Events of a group that is too large to open. They are in no group.
    pub refused: Vec<(usize, Absence)>,
}

/// Who has the counters that are not free.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Watchdog,
    /// Events pinned to a CPU.
    Pinned,
    /// Flexible events on a CPU, which the kernel places before a task's.
    SystemWide,
}

impl Holder {
    pub fn name(self) -> &'static str {
        match self {
            Self::Watchdog => "the NMI watchdog",
            Self::Pinned => "another user of the counters (a pinned event, or the NMI watchdog)",
            Self::SystemWide => "another program that counts system-wide",
        }
    }

    fn remedy(self) -> &'static str {
        match self {
            Self::Watchdog => "`sudo sysctl kernel.nmi_watchdog=0` frees it",
            Self::Pinned => "stop that user, or ask for less",
            Self::SystemWide => "stop it, or ask for less",
        }
    }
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
    pub(super) fn cause(&self) -> String {
        match self.problem.hardware.taken() {
            0 if self.problem.largest < usize::MAX => UNSEEN_CAUSE.into(),
            0 => "the list's own pinned groups leave too few counters; pin fewer".into(),
            held => {
                let (holder, counters) = (self.holder, text::plural(held, "counter"));
                format!("{} holds {counters}; {}", holder.name(), holder.remedy())
            }
        }
    }

    /// Describes a layout for the sampler, and for people.
    pub fn arrangement(&self, pmu: &Pmu, selection: &Selection, plan: &Plan) -> Arrangement {
        let problem = &self.problem;
        let forecast = Forecast::of(problem, &plan.bundles);
        let group = |(index, bundle): (usize, &Bundle)| Group {
            shadowed: forecast.shadowed(index),
            pinned: bundle.pinned,
            exclusive: bundle.exclusive,
            predicted: Some(forecast.group_share(index)),
            ..Group::new(&pmu.name, Domain::Core, bundle.members.clone())
        };
        let names = |members: &[usize]| {
            let name = |event: &usize| text::printable(&selection.events[*event].name);
            let shown: Vec<String> = members.iter().take(3).map(name).collect();
            shown.join(",") + if members.len() > shown.len() { ",..." } else { "" }
        };
        let split = |members: &Vec<usize>| {
            format!(
                "the group {{{}}} was split, as it would never run: {}",
                names(members),
                self.cause()
            )
        };
        let mut notes: Vec<String> = plan.split.iter().map(split).collect();
        let starving: Vec<usize> = (0..selection.events.len())
            .filter(|event| forecast.share(*event) == Some(0.0))
            .collect();
        if !starving.is_empty() {
            notes.push(format!("{} cannot get a counter: {}", names(&starving), self.cause()));
        }
        let too_large = Absence::unsupported(format!(
            "group too large: its events never fit at once on {}, which has {}; add :W after the braces to let it split",
            pmu.name,
            text::plural(problem.hardware.general as usize, "general counter"),
        ));
        Arrangement {
            groups: plan.bundles.iter().enumerate().map(group).collect(),
            general_counters: problem.hardware.free_general(),
            contention: contention(problem, &selection.events, self.holder.name()),
            notes,
            refused: problem
                .oversized
                .iter()
                .flatten()
                .map(|event| (*event, too_large.clone()))
                .collect(),
        }
    }
}

pub(super) const UNSEEN_CAUSE: &str = "another user of the counters is probably attached to the same target, \
    or its threads end before their turn comes";
