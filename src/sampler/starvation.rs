//! Notices core groups that are open but never run.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::station::{Station, Times};
use crate::analysis::ids::GroupId;
use crate::analysis::setup::{CoreType, Setup};
use crate::analysis::snapshot::Site;

/// Once every group has been seen to run, another user of the counters can still turn up.
const ROUTINE_PERIOD: Duration = Duration::from_millis(250);
const STATION_REST: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub struct StarvationWatch {
    pub next_look: Instant,
    /// Short after a new layout, and doubling until every group has run.
    period: Duration,
    /// For each group, how long the target has run on one thread or CPU since the group last did.
    hunger_ns: BTreeMap<GroupId, u64>,
}

impl StarvationWatch {
    /// None if the layout has no core group.
    pub fn new(setup: &Setup) -> Option<Self> {
        let limit_ns = setup.cores.iter().filter_map(|core| limit_ns(setup, core)).max()?;
        let period = Duration::from_nanos(limit_ns + limit_ns / 4).min(ROUTINE_PERIOD);
        Some(Self { next_look: Instant::now() + period, period, hunger_ns: BTreeMap::new() })
    }

    /// The groups that have missed several turns; none if all have just run. The stations must be fresh.
    pub fn look(&mut self, setup: &Setup, stations: &mut [Station]) -> Option<Vec<GroupId>> {
        // Reading many threads takes long, so it is done less often.
        let rest = STATION_REST * stations.len() as u32;
        // Per group: whether it ran anywhere, and the longest that it waited on one site.
        let mut seen: BTreeMap<GroupId, (bool, u64)> = BTreeMap::new();
        for station in stations {
            let wanders = setup.is_hybrid() && matches!(station.site, Site::Task(_));
            let times: Vec<(GroupId, Times)> = station.inspect().collect();
            let ran_ns = times.iter().map(|(_, times)| times.enabled_ns).max().unwrap_or(0);
            let on_pmu = |pmu: &str| {
                let here = times.iter().filter(|(group, _)| setup.group(*group).pmu == pmu);
                here.map(|(_, times)| times.running_ns).max().unwrap_or(0)
            };
            let seen_on_a_core = setup.cores.iter().any(|core| on_pmu(&core.pmu) > 0);
            for (group, own) in &times {
                // Time on the other core type is no turn missed.
                let due_ns = if wanders && seen_on_a_core {
                    on_pmu(&setup.group(*group).pmu)
                } else {
                    ran_ns
                };
                let (ran, waited_ns) = seen.entry(*group).or_default();
                (*ran, *waited_ns) = (*ran || own.running_ns > 0, due_ns.max(*waited_ns));
            }
        }
        let mut starved = Vec::new();
        for (index, group) in setup.core_groups().filter(|(_, group)| group.predicted != Some(0.0))
        {
            let (ran, waited_ns) = seen.get(&index).copied().unwrap_or_default();
            let hunger_ns = self.hunger_ns.entry(index).or_default();
            *hunger_ns = if ran { 0 } else { hunger_ns.saturating_add(waited_ns) };
            let core = setup.cores.iter().find(|core| core.pmu == group.pmu);
            if core.and_then(|core| limit_ns(setup, core)).is_some_and(|limit| *hunger_ns > limit) {
                starved.push(index);
            }
        }
        let all_ran = seen.values().all(|(ran, _)| *ran);
        self.period = if all_ran { ROUTINE_PERIOD } else { (self.period * 2).min(ROUTINE_PERIOD) };
        self.next_look = Instant::now() + self.period.max(rest);
        self.hunger_ns.values().any(|ns| *ns > 0).then_some(starved)
    }
}

/// Every group comes to the front once in as many rotations as there are groups. Allow for three rounds.
fn limit_ns(setup: &Setup, core: &CoreType) -> Option<u64> {
    let groups = setup.core_groups().filter(|(_, group)| group.pmu == core.pmu).count() as u64;
    (groups > 0).then(|| core.rotation_ms.saturating_mul(1_000_000).saturating_mul(3 * groups + 2))
}
