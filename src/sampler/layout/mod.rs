//! Lays a selection's core events out in groups that this machine really takes.

mod survey;

use std::collections::BTreeMap;

use super::selection::Selection;
use crate::analysis::multiplex::{
    Bundle, Demand, Forecast, Hardware, Plan, Problem, Wishes, contention, plan,
};
use crate::analysis::setup::{Group, Target};
use crate::events::{Absence, Domain, Host, Pmu};
use crate::kernel::sysfs::Sysfs;
use crate::kernel::trial::{self, Draft};
use crate::text;
use survey::Survey;

/// The general counters to plan for when no trial is possible: no current core has fewer.
const FEWEST_GENERAL: u32 = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Style {
    pub as_given: bool,
    /// Each thread gets a second copy of every group, so the planner must pin none.
    pub doubled: bool,
}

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
            Self::SystemWide => "stop it, or pin the events with :D",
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
            software_rides: host.core_pmus().len() == 1,
        };
        Self { problem: Problem::new(pmu, hardware, wishes), holder: Holder::Pinned }
    }

    /// The same from the vendor's figures alone, for a PMU that is not at hand.
    pub fn documented(host: &dyn Host, core: usize, selection: &Selection, general: u32) -> Self {
        let pmu = &host.core_pmus()[core];
        let sources = selection.events.iter().map(|event| event.source_on(&pmu.name));
        let demand = |source| Demand::documented(pmu, source, general);
        let demands = sources.map(|source| source.map(demand).unwrap_or_default()).collect();
        Self::new(host, core, selection, Hardware { general, demands, held: Vec::new() })
    }

    /// Why something does not fit that would fit an empty PMU.
    fn cause(&self) -> String {
        match self.problem.hardware.held.len() {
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

const UNSEEN_CAUSE: &str = "another user of the counters is probably attached to the same target, \
    or its threads end before their turn comes";

/// What starved groups have shown about one PMU.
#[derive(Debug, Clone, Copy, Default)]
struct Lesson {
    /// The CPU on which others hold the most.
    busiest: Option<u32>,
    /// No trial explains the starvation, so groups stay this small, and the planner pins none.
    largest: Option<usize>,
}

/// Remembers what trials and starved groups have shown about the counters.
#[derive(Debug, Default)]
pub struct Arranger {
    /// The target's events are opened on CPUs, where only pinned events come before them.
    per_cpu: bool,
    /// The only CPUs that the target covers.
    cpus: Option<Vec<u32>>,
    /// That of the last arrangement.
    style: Style,
    lessons: BTreeMap<String, Lesson>,
}

impl Arranger {
    pub fn new(target: &Target) -> Self {
        let cpus = if let Target::Cpus(cpus) = target { Some(cpus.clone()) } else { None };
        Self { per_cpu: target.is_per_cpu(), cpus, ..Self::default() }
    }

    /// One per core PMU of `sysfs`. Every group opens. No core group of the sampler is open meanwhile.
    pub fn arrange(
        &mut self,
        sysfs: &Sysfs,
        selection: &Selection,
        style: Style,
    ) -> Vec<Arrangement> {
        self.style = style;
        let arrange = |(core, pmu): (usize, &Pmu)| {
            if selection.events.iter().all(|event| event.source_on(&pmu.name).is_none()) {
                return Arrangement::default();
            }
            let survey = &mut Survey::begin(pmu, &selection.events);
            let situation = self.measure(sysfs, core, selection, survey.as_mut());
            let problem = &situation.problem;
            let mut plan = match style.as_given {
                true => Plan { bundles: problem.as_given(), split: Vec::new() },
                false => plan(problem),
            };
            if survey.is_some() {
                let bundles = plan.bundles.iter();
                plan.bundles =
                    bundles.flat_map(|bundle| opening(problem, pmu, selection, bundle)).collect();
            }
            situation.arrangement(pmu, selection, &plan)
        };
        sysfs.core_pmus().iter().enumerate().map(arrange).collect()
    }

    /// The `core`th PMU of this machine, as trials find it now.
    pub fn situation(&self, sysfs: &Sysfs, core: usize, selection: &Selection) -> Situation {
        let mut survey = Survey::begin(&sysfs.core_pmus()[core], &selection.events);
        self.measure(sysfs, core, selection, survey.as_mut())
    }

    fn measure(
        &self,
        sysfs: &Sysfs,
        core: usize,
        selection: &Selection,
        survey: Option<&mut Survey<'_>>,
    ) -> Situation {
        let pmu = &sysfs.core_pmus()[core];
        let lesson = self.lessons.get(&pmu.name).copied().unwrap_or_default();
        let mut situation = match survey {
            None => Situation::documented(sysfs, core, selection, FEWEST_GENERAL),
            Some(survey) => {
                let hardware = survey.hardware(&selection.events);
                let look = || {
                    let held = survey.held(self.per_cpu);
                    let flexible =
                        !self.per_cpu && !held.is_empty() && survey.held(true).len() < held.len();
                    (held, flexible)
                };
                let anywhere = self.cpus.is_none() && sysfs.core_pmus().len() == 1;
                let (held, flexible) = match lesson.busiest {
                    Some(cpu) => trial::on_cpus(&[cpu], look).unwrap_or_default(),
                    None if anywhere => look(),
                    None => trial::on_cpus(&self.cpus_of(sysfs, pmu), look).unwrap_or_default(),
                };
                let holder = match held.len() {
                    _ if flexible => Holder::SystemWide,
                    1 if sysfs.sysctl("nmi_watchdog") == Some(1) => Holder::Watchdog,
                    _ => Holder::Pinned,
                };
                let hardware = Hardware { held, ..hardware };
                Situation { holder, ..Situation::new(sysfs, core, selection, hardware) }
            }
        };
        situation.problem.doubled = self.style.doubled;
        situation.problem.may_pin = lesson.largest.is_none();
        situation.problem.largest = lesson.largest.unwrap_or(usize::MAX);
        situation
    }

    /// The target's CPUs that this PMU serves.
    fn cpus_of(&self, sysfs: &Sysfs, pmu: &Pmu) -> Vec<u32> {
        let mut cpus = self.cpus.clone().unwrap_or_else(|| sysfs.online_cpus());
        cpus.retain(|cpu| pmu.cpus.as_ref().is_none_or(|served| served.contains(cpu)));
        cpus
    }

    /// Takes note that these groups did not run for several rotations while the target did, so that
    /// the next `arrange` avoids that. Gives the likely cause, and whether another layout can help.
    pub fn learn(
        &mut self,
        sysfs: &Sysfs,
        selection: &Selection,
        starved: &[&Group],
    ) -> (String, bool) {
        let (mut cause, mut helps) = (String::from(UNSEEN_CAUSE), false);
        for (core, pmu) in sysfs.core_pmus().iter().enumerate() {
            let starved: Vec<&Group> =
                starved.iter().copied().filter(|group| group.pmu == pmu.name).collect();
            let survey = (!starved.is_empty()).then(|| Survey::begin(pmu, &selection.events));
            let Some(mut survey) = survey.flatten() else { continue };
            survey.hardware(&selection.events);
            let held_on = |cpu: &u32| trial::on_cpus(&[*cpu], || survey.held(self.per_cpu).len());
            let busiest = self.cpus_of(sysfs, pmu).into_iter().max_by_key(held_on);
            self.lessons.entry(pmu.name.clone()).or_default().busiest = busiest;

            let situation = self.measure(sysfs, core, selection, Some(&mut survey));
            let problem = &situation.problem;
            let bundles = plan(problem).bundles;
            let forecast = Forecast::of(problem, &bundles);
            let repeats = |group: &&Group| {
                let same = |bundle: &Bundle| {
                    bundle.members == group.members && bundle.pinned == group.pinned
                };
                bundles.iter().position(same).is_some_and(|index| !forecast.starves(index))
            };
            let lesson = self.lessons.entry(pmu.name.clone()).or_default();
            if starved.iter().any(repeats) && !self.style.as_given {
                // The next plan would hold the same group, so whatever starves it is out of sight.
                let sizes = starved.iter().map(|group| problem.size(&group.members));
                let smaller = sizes
                    .max()
                    .map(|size| (size / 2).max(1))
                    .min(lesson.largest.or(Some(usize::MAX)));
                helps |= smaller != lesson.largest;
                lesson.largest = smaller;
            } else if !problem.hardware.held.is_empty()
                || starved.iter().any(|group| group.predicted == Some(0.0))
            {
                helps |= starved.iter().any(|group| group.predicted != Some(0.0));
                cause = situation.cause();
            } else {
                helps = true;
            }
        }
        (cause, helps && !self.style.as_given)
    }
}

/// The bundle, cut wherever the kernel knows of a conflict that the model does not.
fn opening(problem: &Problem, pmu: &Pmu, selection: &Selection, bundle: &Bundle) -> Vec<Bundle> {
    let member = |event: &usize| survey::member(&selection.events[*event], pmu);
    let mut parts: Vec<(Draft, Vec<usize>)> = Vec::new();
    for event in &bundle.members {
        let fits =
            |(draft, _): &mut (Draft, _)| member(event).is_none_or(|member| draft.add(member));
        match parts.iter_mut().position(fits) {
            Some(part) => parts[part].1.push(*event),
            None => {
                let (mut draft, members) = (Draft::default(), problem.led([*event]));
                // An event that does not open on this thread gives no evidence against its group.
                if !members.iter().filter_map(member).all(|member| draft.add(member)) {
                    return vec![bundle.clone()];
                }
                parts.push((draft, members));
            }
        }
    }
    parts.into_iter().map(|(_, members)| Bundle { members, ..bundle.clone() }).collect()
}
