//! The counters whose cost is measured: vetted, laid out and opened by the code of `stat`.

use std::sync::Arc;
use std::time::Duration;

use super::{Mode, Options};
use crate::analysis::setup::Target;
use crate::analysis::snapshot::Reading;
use crate::events::Domain;
use crate::kernel::descriptor::{self, Subject};
use crate::kernel::sysfs::Sysfs;
use crate::message::{BenchmarkWarning, Denial, Unavailable};
use crate::probes::vet;
use crate::sampler::access::Access;
use crate::sampler::{Choice, EventSet, OpenError, ReadPass, SiteCounters};

const DEFAULT_EVENTS: &str =
    "task-clock,context-switches,cpu-migrations,page-faults,cycles,instructions";

/// The events as the planner lays them out, which can differ between threads and CPUs.
pub struct Layouts {
    pub on_threads: EventSet,
    /// Absent if the system-wide mode was not asked for.
    pub on_cpus: Option<Result<EventSet, Denial>>,
    /// The requested events that are counted.
    pub names: Vec<String>,
    pub notes: Vec<BenchmarkWarning>,
}

impl Layouts {
    pub fn plan(options: &Options, sysfs: &Arc<Sysfs>) -> anyhow::Result<Self> {
        let given = !options.events.is_empty();
        let choice = Choice {
            events: if given { options.events.clone() } else { vec![DEFAULT_EVENTS.into()] },
            topdown: 0,
            event_dir: options.event_dir.clone(),
            ..Choice::default()
        };
        let mut events = vet::resolve(&choice.events, choice.event_dir.as_deref(), sysfs)?;
        let mut access = Access::new(sysfs, &vet::OWN_THREADS, false)?;
        let on_threads = EventSet::planned(&choice, &vet::OWN_THREADS, &mut access, sysfs)?;
        let mut on_cpus = None;
        if options.modes.contains(&Mode::System) {
            on_cpus = Some(match Access::new(sysfs, &Target::System, false) {
                Ok(mut all) => Ok(EventSet::planned(&choice, &Target::System, &mut all, sysfs)?),
                Err(rule) => Err(rule),
            });
        }

        let setup = on_threads.setup();
        for (event, counter) in events.iter_mut().zip(setup.requested()) {
            if let (None, Some(why)) = (&event.unavailable, &counter.unavailable) {
                event.rule_out(why.clone());
            }
        }
        let mut notes: Vec<_> =
            setup.notes.iter().cloned().map(BenchmarkWarning::Counting).collect();
        let mut left_out = vet::left_out(&events)?;
        // Without a PMU, one note covers both of the default hardware events.
        let no_pmu = |note: &BenchmarkWarning| {
            matches!(note, BenchmarkWarning::LeftOut { why: Unavailable::NoPmu, .. })
        };
        if !given && left_out.iter().any(no_pmu) {
            left_out.retain(|note| !no_pmu(note));
            left_out.push(BenchmarkWarning::NoHardwareEvents(Unavailable::NoPmu));
        }
        notes.extend(left_out);
        events.retain(|event| event.unavailable.is_none());
        let names = events.into_iter().map(|event| event.name).collect();
        Ok(Self { on_threads, on_cpus, names, notes })
    }
}

/// Everything that is open for one run.
pub struct RunCounters<'a> {
    events: &'a EventSet,
    sites: Vec<SiteCounters>,
    readings: Vec<Reading>,
    has_counted: bool,
}

impl<'a> RunCounters<'a> {
    pub fn new(events: &'a EventSet) -> Self {
        Self { events, sites: Vec::new(), readings: Vec::new(), has_counted: false }
    }

    pub fn open_on(
        &mut self,
        subject: Subject,
        options: descriptor::Options,
    ) -> Result<(), OpenError> {
        self.sites.push(self.events.open_on(subject, options)?);
        Ok(())
    }

    /// Reads every group, as the sampler does at each interval.
    pub fn read(&mut self) {
        self.read_in(ReadPass::new(Duration::ZERO));
    }

    /// Reads a last time, and tells whether the counters ever ran. If there are hardware events,
    /// only they count, since the software events always run.
    pub fn finish(mut self) -> bool {
        self.read_in(ReadPass::last());
        self.has_counted
    }

    fn read_in(&mut self, mut pass: ReadPass) {
        for site in &mut self.sites {
            site.read(&mut pass);
            site.take(&mut self.readings);
        }
        let setup = self.events.setup();
        let is_software_only = setup.core_groups().next().is_none();
        for reading in self.readings.drain(..) {
            let matters = is_software_only || setup.group(reading.group).domain == Domain::Core;
            self.has_counted |= matters && reading.running_ns > 0;
        }
    }
}
