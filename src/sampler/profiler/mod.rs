//! Samples one event beside the counters, to find the functions behind it.

mod candidate;
mod event;
mod processes;
mod reader;
mod sites;

use std::sync::Arc;
use std::time::Duration;

use self::event::SamplingEvent;
use self::reader::Reader;
use self::sites::{Reach, Sites};
use super::counters::Start;
use super::cpu_watch::CpuWatch;
use super::layout::Claim;
use super::scope::Scope;
use super::source::SnapshotSource;
use super::tasks::Urgency;
use super::{Choice, Request, SampleOn};
use crate::analysis::snapshot::Snapshot;
use crate::kernel::sysfs::Sysfs;
use crate::message::{Denial, SamplingWarning, Warning};

const CPUS_CHANGED: Warning = Warning::Sampling(SamplingWarning::CpusChanged);

/// The sampling of a run. While it is off, it holds no event and no thread.
pub struct Profiling {
    choice: Choice,
    wanted: Option<SampleOn>,
    /// Some snapshots are dropped, so no sample may come late, with the next one.
    is_gated: bool,
    sparingly: bool,
    state: State,
}

enum State {
    Off,
    On(Box<Profiler>),
    /// Said in every snapshot.
    Failed(Warning),
}

struct Profiler {
    sites: Sites,
    reader: Reader,
    cpus: CpuWatch,
    sysfs: Sysfs,
    claim: Option<Claim>,
    /// Said in every snapshot.
    notes: Vec<Warning>,
}

/// What is about to be sampled. Nothing of it holds a counter yet.
struct Plan {
    event: SamplingEvent,
    reach: Reach,
    sysfs: Sysfs,
}

impl Profiling {
    /// Where a scan of procfs stands in for counters that are forbidden, the run goes on without.
    pub fn open(request: &Request, scope: &mut Scope, start: Start) -> anyhow::Result<Self> {
        let (choice, wanted) = (request.choice.clone(), request.functions.clone());
        let (is_gated, sparingly) = (request.window.switches(), request.samples_sparingly);
        let mut profiling = Self { choice, wanted, is_gated, sparingly, state: State::Off };
        profiling.state = match profiling.plan(scope).and_then(|plan| begin(plan, scope, start)) {
            Err(error) if error.is::<Denial>() => State::Failed(not_sampled(&error)),
            outcome => outcome?,
        };
        Ok(profiling)
    }

    fn plan(&self, scope: &mut Scope) -> anyhow::Result<Option<Plan>> {
        let Some(wanted) = &self.wanted else { return Ok(None) };
        let sysfs = Sysfs::system();
        let frequency = event::frequency(self.sparingly, &sysfs);
        let event = SamplingEvent::choose(wanted, frequency, &self.choice, &scope.target, &sysfs)?;
        let reach = Reach::choose(&event, scope, &sysfs)?;
        Ok(Some(Plan { event, reach, sysfs }))
    }

    /// The counter that the planner must leave free.
    pub fn claim(&self) -> Option<Claim> {
        if let State::On(profiler) = &self.state { profiler.claim.clone() } else { None }
    }

    pub fn samples(&self, wanted: &Option<SampleOn>) -> bool {
        self.wanted == *wanted && !matches!(self.state, State::Failed(_))
    }

    /// Samples another event or none, and lays the counters of `source` out around it.
    pub fn change(
        &mut self,
        wanted: Option<SampleOn>,
        scope: &mut Scope,
        source: &mut SnapshotSource,
    ) -> anyhow::Result<()> {
        let had_counter = self.claim().is_some();
        (self.wanted, self.state) = (wanted, State::Off);
        let plan = self.plan(scope);
        let needs_counter = matches!(&plan, Ok(Some(plan)) if plan.event.takes_a_counter());
        // A pinned event that once finds no counter never runs again.
        if needs_counter {
            source.pause();
        }
        let outcome = match plan.and_then(|plan| begin(plan, scope, Start::Running)) {
            Ok(state) => {
                self.state = state;
                Ok(())
            }
            Err(error) => {
                self.state = State::Failed(not_sampled(&error));
                Err(error)
            }
        };
        if had_counter || needs_counter {
            source.set_claim(self.claim());
            source.resume(scope);
        }
        outcome
    }

    /// Off, it frees its counter for the trials of another session.
    pub fn set_enabled(&self, on: bool) {
        if let State::On(profiler) = &self.state {
            profiler.sites.set_enabled(on);
        }
    }

    /// `patience` is how long it may wait for names. The last snapshot of a session has none.
    pub fn add_to(&mut self, snapshot: &mut Snapshot, patience: Option<Duration>) {
        match &mut self.state {
            State::Off => {}
            State::Failed(warning) => snapshot.warnings.push(warning.clone()),
            State::On(profiler) => {
                let urgency = if patience.is_none() { Urgency::Now } else { Urgency::WhenCheap };
                if profiler.cpus.has_changed(&profiler.sysfs, urgency) {
                    snapshot.warnings.push(CPUS_CHANGED);
                }
                let patience = if self.is_gated { None } else { patience };
                let (profile, warnings) = profiler.reader.take(patience);
                snapshot.warnings.extend(profiler.notes.iter().cloned());
                snapshot.warnings.extend(warnings.into_iter().map(Warning::Sampling));
                if profiler.claim.is_some() && profiler.sites.lacks_counter() {
                    snapshot.warnings.push(Warning::Sampling(SamplingWarning::NoCounter));
                }
                snapshot.functions = Some(Arc::new(profile));
            }
        }
    }

    /// A CPU that has come online has no sampling event yet.
    pub fn follow_hotplug(
        &mut self,
        snapshot: &Snapshot,
        scope: &mut Scope,
        source: &mut SnapshotSource,
    ) {
        if snapshot.warnings.contains(&CPUS_CHANGED) {
            // A failure is told in the snapshots.
            let _ = self.change(self.wanted.clone(), scope, source);
        }
    }
}

fn begin(plan: Option<Plan>, scope: &Scope, start: Start) -> anyhow::Result<State> {
    let Some(Plan { event, reach, sysfs }) = plan else { return Ok(State::Off) };
    let cpus = CpuWatch::begin(None, &sysfs)?;
    let (sites, log) = Sites::open(&event, &reach, scope, start, &sysfs)?;
    let reader = Reader::start(log, reach.subjects(scope, start), event.description.clone())?;
    let claim = event.claim(reach == Reach::Cpus && !scope.is_cgroup());
    let notes = event.notes.into_iter().chain(reach.note()).collect();
    Ok(State::On(Box::new(Profiler { sites, reader, cpus, sysfs, claim, notes })))
}

fn not_sampled(error: &anyhow::Error) -> Warning {
    Warning::Sampling(SamplingWarning::NotSampled { error: format!("{error:#}") })
}
