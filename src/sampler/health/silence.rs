//! Notices core counters that run and stay at 0, as those do that a hypervisor filters.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::ids::CounterId;
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Reading;

/// A rare event earns a warning only after this much running time without a count.
const SUSPECT_AFTER_NS: u64 = 200_000_000;

/// What a test on pmcwatch's own thread has shown of a silent counter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// It counts, so the target's 0 is true.
    Counts,
    /// Any code moves this event, or nothing on the PMU counts.
    Dead,
    /// The event may be rare, or filtered.
    Unproven,
}

#[derive(Debug, Default)]
struct Silence {
    running_ns: u64,
    verdict: Option<Verdict>,
}

#[derive(Debug, Default)]
pub struct SilenceWatch {
    watched: BTreeSet<CounterId>,
    /// The counters that have not been seen to count.
    silent: BTreeMap<CounterId, Silence>,
}

impl SilenceWatch {
    /// What is known of those that were watched before stays known.
    pub fn watch(&mut self, counters: impl IntoIterator<Item = CounterId>) {
        for id in counters {
            if self.watched.insert(id) {
                self.silent.insert(id, Silence::default());
            }
        }
    }

    /// Gives the counters that have run without a count, and have not been tested.
    pub fn observe(&mut self, setup: &Setup, readings: &[Reading]) -> Vec<CounterId> {
        if self.silent.is_empty() {
            return Vec::new();
        }
        for reading in readings {
            for (id, value) in setup.group(reading.group).members.iter().zip(&reading.values) {
                if *value > 0 {
                    self.silent.remove(id);
                } else if let Some(silence) = self.silent.get_mut(id) {
                    silence.running_ns = silence.running_ns.saturating_add(reading.running_ns);
                }
            }
        }
        self.those(|silence| silence.running_ns > 0 && silence.verdict.is_none())
    }

    pub fn record(&mut self, id: CounterId, verdict: Verdict) {
        if verdict == Verdict::Counts {
            self.silent.remove(&id);
        } else if let Some(silence) = self.silent.get_mut(&id) {
            silence.verdict = Some(verdict);
        }
    }

    /// The counters that still have this verdict. A count overturns it.
    pub fn judged(&self, verdict: Verdict) -> Vec<CounterId> {
        self.those(|silence| silence.verdict == Some(verdict))
    }

    /// Those whose long run of zeroes can be neither confirmed nor refuted.
    pub fn suspects(&self) -> Vec<CounterId> {
        self.those(|silence| {
            silence.verdict == Some(Verdict::Unproven) && silence.running_ns >= SUSPECT_AFTER_NS
        })
    }

    fn those(&self, wanted: impl Fn(&Silence) -> bool) -> Vec<CounterId> {
        self.silent.iter().filter(|(_, silence)| wanted(silence)).map(|(id, _)| *id).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::setup::Group;
    use crate::analysis::snapshot::Site;
    use crate::events::Domain;

    #[test]
    fn a_silent_counter_is_tested_once_and_a_count_clears_it() {
        let ids = [0, 1, 2].map(CounterId);
        let mut setup = Setup::default();
        let group = setup.add_group(Group::new("cpu", Domain::Core, ids.into()));
        let ran = |ms: u64, values: [u64; 3]| {
            let (site, ns, values) = (Site::Cpu(0), ms * 1_000_000, values.into());
            [Reading { site, group, enabled_ns: ns, running_ns: ns, values, partial: false }]
        };
        let mut watch = SilenceWatch::default();
        watch.watch(ids);
        assert_eq!(watch.observe(&setup, &ran(0, [0, 0, 0])), [], "none has run yet");
        assert_eq!(watch.observe(&setup, &ran(10, [7, 0, 0])), ids[1..]);
        watch.record(ids[1], Verdict::Counts);
        watch.record(ids[2], Verdict::Unproven);
        assert_eq!((watch.judged(Verdict::Unproven), watch.suspects()), (vec![ids[2]], vec![]));
        assert_eq!(watch.observe(&setup, &ran(200, [7, 0, 0])), []);
        assert_eq!(watch.suspects(), [ids[2]]);
        watch.observe(&setup, &ran(1, [7, 0, 1]));
        assert_eq!((watch.judged(Verdict::Unproven), watch.suspects()), (vec![], vec![]));
    }
}
