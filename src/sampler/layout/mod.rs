//! Lays a selection's core events out in groups that this machine really takes.

mod claim;
mod pmu_probe;
mod situation;
mod turns;

use std::collections::BTreeMap;

use super::selection::Selection;
use crate::analysis::multiplex::{
    Bundle, Demand, Forecast, Hardware, Plan, Problem, plan, plan_favouring,
};
use crate::analysis::setup::{Group, Target};
use crate::events::{Host, Pmu};
use crate::kernel::sysfs::Sysfs;
use crate::kernel::trial::{self, Draft};
use crate::message::{Holder, Shortage};
pub use claim::Claim;
use pmu_probe::PmuProbe;
pub(super) use pmu_probe::member;
pub use situation::{Arrangement, Situation};

/// The general counters to plan for when no trial is possible: no current core has fewer.
const FEWEST_GENERAL: u32 = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Style {
    pub as_given: bool,
    /// Each thread gets a second copy of every group, so the planner must pin none.
    pub doubled: bool,
    /// The counts are divided among the tasks at each switch, so one pinned group runs at a time.
    pub sliced: bool,
}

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
    /// Who held counters at the last arrangement.
    holders: Vec<Holder>,
    /// What the trials of that arrangement found, by the position of the PMU.
    measured: BTreeMap<usize, (Hardware, Holder)>,
    pub claim: Option<Claim>,
}

impl Arranger {
    pub fn new(target: &Target) -> Self {
        let cpus = if let Target::Cpus(cpus) = target { Some(cpus.clone()) } else { None };
        Self { per_cpu: target.is_per_cpu(), cpus, ..Self::default() }
    }

    /// One per core PMU of `sysfs`. Every group opens. No core group of the sampler is open
    /// meanwhile.
    pub fn arrange(
        &mut self,
        sysfs: &Sysfs,
        selection: &Selection,
        style: Style,
    ) -> Vec<Arrangement> {
        self.style = style;
        let mut holders = Vec::new();
        let arrange = |(core, pmu): (usize, &Pmu)| {
            if selection.events.iter().all(|event| event.source_on(&pmu.name).is_none()) {
                return Arrangement::default();
            }
            let probe = &mut PmuProbe::begin(pmu, &selection.events);
            let situation = self.measure(sysfs, core, selection, probe.as_mut());
            let problem = &situation.problem;
            let Hardware { general, held, borrowed, .. } = &problem.hardware;
            log::debug!(
                "{}: {general} general counters; others pin {} counters and use {} more",
                pmu.name,
                held.len(),
                borrowed.len(),
            );
            if problem.hardware.taken() > 0 {
                holders.push(situation.holder);
            }
            self.measured.insert(core, (problem.hardware.clone(), situation.holder));
            self.lay_out(sysfs, core, selection, &situation, probe.is_some())
        };
        let arrangements = sysfs.core_pmus().iter().enumerate().map(arrange).collect();
        self.holders = holders;
        arrangements
    }

    /// For other topdown steps. It goes by the last trials, so the counters can count meanwhile.
    pub fn arrange_as_measured(
        &self,
        sysfs: &Sysfs,
        selection: &Selection,
    ) -> Option<Vec<Arrangement>> {
        let mut arrangements = Vec::new();
        for (core, pmu) in sysfs.core_pmus().iter().enumerate() {
            let (mut hardware, holder) = self.measured.get(&core)?.clone();
            hardware.demands.resize(selection.events.len(), Demand::default());
            for (event, demand) in selection.events.iter().zip(&mut hardware.demands) {
                *demand = match event.source_on(&pmu.name) {
                    None => Demand::default(),
                    Some(_) if *demand != Demand::default() => *demand,
                    Some(source) => Demand::documented(pmu, source, hardware.general),
                };
            }
            let mut situation =
                Situation { holder, ..Situation::new(sysfs, core, selection, hardware) };
            self.restrict(&mut situation.problem, pmu);
            situation.problem.in_haste = true;
            arrangements.push(self.lay_out(sysfs, core, selection, &situation, true));
        }
        Some(arrangements)
    }

    /// With `can_try`, the kernel is asked whether each group opens.
    fn lay_out(
        &self,
        sysfs: &Sysfs,
        core: usize,
        selection: &Selection,
        situation: &Situation,
        can_try: bool,
    ) -> Arrangement {
        let (pmu, problem) = (&sysfs.core_pmus()[core], &situation.problem);
        let mut plan = if self.style.as_given {
            Plan { bundles: problem.as_given(), split: Vec::new() }
        } else {
            plan_favouring(problem, &selection.step_events(core))
        };
        let that_open = |bundles: Vec<Bundle>| {
            if !can_try {
                return bundles;
            }
            bundles.iter().flat_map(|bundle| opening(problem, pmu, selection, bundle)).collect()
        };
        plan.bundles = that_open(plan.bundles);
        let mut arrangement = situation.arrangement(pmu, selection, &plan);
        if self.style.sliced {
            let turns = that_open(turns::pack(problem, &plan.bundles));
            arrangement.groups = turns::groups(&pmu.name, &turns, &plan.bundles);
        }
        arrangement
    }

    /// How many counters others hold now, or none if they held none at the last arrangement. With
    /// a per-CPU target, our own pinned groups are among them.
    pub fn counters_taken(&self, sysfs: &Sysfs, selection: &Selection) -> Option<usize> {
        if self.holders.is_empty() {
            return None;
        }
        // Most machines have the watchdog for good, so it is not worth a trial each time.
        if self.holders.iter().all(|holder| *holder == Holder::Watchdog) {
            return Some(usize::from(sysfs.sysctl("nmi_watchdog") == Some(1)));
        }
        let taken = |core| self.situation(sysfs, core, selection).problem.hardware.taken();
        Some((0..sysfs.core_pmus().len()).map(taken).sum())
    }

    /// Whether groups are kept small because they starved for no cause that a trial could see.
    pub fn is_cautious(&self) -> bool {
        self.lessons.values().any(|lesson| lesson.largest.is_some())
    }

    pub fn drop_caution(&mut self) {
        for lesson in self.lessons.values_mut() {
            lesson.largest = None;
        }
    }

    /// The `core`th PMU of this machine, as trials find it now.
    pub fn situation(&self, sysfs: &Sysfs, core: usize, selection: &Selection) -> Situation {
        let mut probe = PmuProbe::begin(&sysfs.core_pmus()[core], &selection.events);
        self.measure(sysfs, core, selection, probe.as_mut())
    }

    fn measure(
        &self,
        sysfs: &Sysfs,
        core: usize,
        selection: &Selection,
        probe: Option<&mut PmuProbe<'_>>,
    ) -> Situation {
        let pmu = &sysfs.core_pmus()[core];
        let lesson = self.lessons.get(&pmu.name).copied().unwrap_or_default();
        let mut situation = match probe {
            None => Situation::documented(sysfs, core, selection, FEWEST_GENERAL),
            Some(probe) => {
                let hardware = probe.hardware(&selection.events);
                let look = || probe.others(self.per_cpu);
                let anywhere = self.cpus.is_none() && sysfs.core_pmus().len() == 1;
                let (mut held, borrowed) = match lesson.busiest {
                    Some(cpu) => trial::on_cpus(&[cpu], look).unwrap_or_default(),
                    None if anywhere => look(),
                    None => trial::on_cpus(&self.cpus_of(sysfs, pmu), look).unwrap_or_default(),
                };
                let claim = self.claim.as_ref();
                let is_claimed =
                    claim.is_some_and(|it| it.add_to(&mut held, pmu, hardware.general));
                let holder = match held.len() {
                    _ if !borrowed.is_empty() => Holder::SystemWide,
                    _ if is_claimed => Holder::Sampling,
                    1 if sysfs.sysctl("nmi_watchdog") == Some(1) => Holder::Watchdog,
                    _ => Holder::Pinned,
                };
                let hardware = Hardware { held, borrowed, ..hardware };
                Situation { holder, ..Situation::new(sysfs, core, selection, hardware) }
            }
        };
        self.restrict(&mut situation.problem, pmu);
        situation
    }

    fn restrict(&self, problem: &mut Problem, pmu: &Pmu) {
        let largest = self.lessons.get(&pmu.name).and_then(|lesson| lesson.largest);
        problem.doubled = self.style.doubled;
        problem.may_pin = largest.is_none();
        problem.largest = largest.unwrap_or(usize::MAX);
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
    ) -> (Shortage, bool) {
        let (mut cause, mut helps) = (Shortage::Unseen, false);
        for (core, pmu) in sysfs.core_pmus().iter().enumerate() {
            let starved: Vec<&Group> =
                starved.iter().copied().filter(|group| group.pmu == pmu.name).collect();
            if starved.is_empty() {
                continue;
            }
            let Some(mut probe) = PmuProbe::begin(pmu, &selection.events) else { continue };
            probe.hardware(&selection.events);
            let held_on = |cpu: &u32| trial::on_cpus(&[*cpu], || probe.held(self.per_cpu).len());
            let busiest = self.cpus_of(sysfs, pmu).into_iter().max_by_key(held_on);
            self.lessons.entry(pmu.name.clone()).or_default().busiest = busiest;

            let situation = self.measure(sysfs, core, selection, Some(&mut probe));
            let problem = &situation.problem;
            let bundles = plan(problem).bundles;
            let forecast = Forecast::of(problem, &bundles);
            let repeats = |group: &&Group| {
                let same = |bundle: &Bundle| {
                    bundle.members == positions(group) && bundle.pinned == group.pinned
                };
                bundles.iter().position(same).is_some_and(|index| !forecast.starves(index))
            };
            let lesson = self.lessons.entry(pmu.name.clone()).or_default();
            if starved.iter().any(repeats) && !self.style.as_given {
                // The next plan would hold the same group, so whatever starves it is out of sight.
                let sizes = starved.iter().map(|group| problem.size(&positions(group)));
                let smaller = sizes
                    .max()
                    .map(|size| (size / 2).max(1))
                    .min(lesson.largest.or(Some(usize::MAX)));
                helps |= smaller != lesson.largest;
                lesson.largest = smaller;
                // The erratum also lets the core's other thread take counters, unseen by a trial.
                if problem.hardware.halved().is_some() {
                    cause = Shortage::SmtErratum;
                }
            } else if problem.hardware.taken() > 0
                || problem.hardware.halved().is_some()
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

fn positions(group: &Group) -> Vec<usize> {
    group.members.iter().map(|member| member.0).collect()
}

/// The bundle, cut wherever the kernel knows of a conflict that the model does not.
fn opening(problem: &Problem, pmu: &Pmu, selection: &Selection, bundle: &Bundle) -> Vec<Bundle> {
    let member = |event: &usize| pmu_probe::member(&selection.events[*event], pmu);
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
