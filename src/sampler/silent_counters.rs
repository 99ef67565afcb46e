//! Tests the counters that stay at 0, and keeps a 0 that is in doubt from being shown.

use std::collections::BTreeSet;

use super::counters::EventSet;
use super::health::{SilenceWatch, Verdict};
use super::self_test;
use crate::analysis::ids::CounterId;
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Reading;
use crate::analysis::topdown::nodes::Node;
use crate::events::Domain;
use crate::kernel::environment;
use crate::message::{Unavailable, Warning};

#[derive(Default)]
pub struct SilentCounters {
    watch: SilenceWatch,
    /// The counters that topdown may use only once they have been seen to count.
    topdown_inputs: BTreeSet<CounterId>,
    /// Those that are absent for their silence.
    withheld: Vec<CounterId>,
}

impl SilentCounters {
    pub fn new(events: &EventSet) -> Self {
        let mut silent = Self::default();
        silent.watch_counters(events);
        silent
    }

    /// A topdown step that opens brings counters that have not been seen to count.
    pub fn watch_counters(&mut self, events: &EventSet) {
        let (setup, sysfs) = (events.setup(), events.sysfs());
        let on_core = |id: &CounterId| {
            events.event(*id).sources.iter().any(|source| source.domain == Domain::Core)
        };
        self.watch.watch((0..setup.counters.len()).map(CounterId).filter(on_core));
        for method in setup.cores.iter().flat_map(|core| &core.topdown) {
            // Many events below level 2 are truly 0 in most programs, so bare metal is believed.
            let doubts_all = method.steps.is_some() && environment::hypervisor(sysfs).is_some();
            let in_doubt = |node: &Node| doubts_all || (node.level() <= 2 && !node.is_evidence());
            let inputs = method.inputs(|node| !method.is_paused(node) && in_doubt(node));
            let must_count = |id: &CounterId| self_test::must_count(events.event(*id), sysfs);
            self.topdown_inputs.extend(inputs.into_iter().filter(must_count));
        }
    }

    /// `setup` has the groups of the readings.
    pub fn observe(&mut self, events: &EventSet, setup: &Setup, readings: &[Reading]) {
        for id in self.watch.observe(setup, readings) {
            self.watch.record(id, self_test::judge(events.event(id), events.sysfs()));
        }
    }

    /// Takes the values from dead counters, and from inputs of topdown that may be filtered. Gives
    /// the warnings about zeroes that are in doubt.
    pub fn withhold(&mut self, events: &mut EventSet) -> Vec<Warning> {
        let mut unproven = self.watch.judged(Verdict::Unproven);
        unproven.retain(|id| self.topdown_inputs.contains(id));
        let withheld = [self.watch.judged(Verdict::Dead), unproven.clone()].concat();
        for id in self.withheld.iter().filter(|id| !withheld.contains(id)) {
            events.set_unavailable(*id, None);
        }
        for id in &withheld {
            events.set_unavailable(*id, Some(Unavailable::DeadCounter));
        }
        self.withheld = withheld;

        let mut suspects = self.watch.suspects();
        let is_shown = |id: &CounterId| {
            let mut own = events.setup().metrics.iter().filter(|metric| metric.is_own());
            id.0 < events.setup().requested || own.any(|it| it.formula.counters().contains(id))
        };
        suspects.retain(|id| is_shown(id) && !unproven.contains(id));
        let names =
            |ids: &[CounterId]| ids.iter().map(|id| events.event(*id).name.clone()).collect();
        let mut warnings = Vec::new();
        // A whole tree says for itself which nodes it leaves out.
        for method in events.setup().cores.iter().flat_map(|core| &core.topdown) {
            if method.steps.is_some() && !unproven.is_empty() {
                let level_1 = method.inputs(|node| node.level() == 1);
                let below = method.inputs(|node| node.level() > 1);
                unproven.retain(|id| level_1.contains(id) || !below.contains(id));
            }
        }
        if !unproven.is_empty() {
            warnings.push(Warning::SilentTopdownEvents { events: names(&unproven) });
        }
        if !suspects.is_empty() {
            warnings.push(Warning::SilentEvents { events: names(&suspects) });
        }
        warnings
    }
}
