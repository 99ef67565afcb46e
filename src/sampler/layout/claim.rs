//! The counter that the sampling of functions takes from the groups.

use crate::analysis::multiplex::Demand;
use crate::events::{Pmu, Source};

#[derive(Debug, Clone, PartialEq)]
pub struct Claim {
    pub sources: Vec<Source>,
    /// The driver may then keep it off a fixed counter.
    pub precise: bool,
    /// Trials on our own thread meet such an event by themselves.
    pub on_whole_cpus: bool,
}

impl Claim {
    /// Adds it to what trials have found `held`. Gives whether it is on this PMU at all.
    pub(super) fn add_to(&self, held: &mut Vec<Demand>, pmu: &Pmu, general: u32) -> bool {
        let Some(source) = self.sources.iter().find(|source| source.pmu == pmu.name) else {
            return false;
        };
        if !self.on_whole_cpus {
            let mut demand = Demand::documented(pmu, source, general);
            if self.precise && demand.general() != 0 {
                demand.counters = demand.general();
            }
            held.push(demand);
        }
        true
    }
}
