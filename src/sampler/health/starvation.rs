//! Notices core groups that are open but never run.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::Fault;
use crate::analysis::ids::GroupId;
use crate::analysis::setup::{CoreType, Setup};
use crate::analysis::snapshot::Site;
use crate::sampler::counters::Times;

/// Once every group has been seen to run, another user of the counters can still turn up.
const ROUTINE_PERIOD: Duration = Duration::from_millis(250);
/// Reading many threads takes long, so it is done less often.
const REST_FOR_EACH_SITE: Duration = Duration::from_millis(1);

/// By how much the clocks of one thread's or CPU's groups have moved.
#[derive(Debug, Clone)]
pub struct SiteTimes {
    pub site: Site,
    pub groups: Vec<(GroupId, Times)>,
}

impl SiteTimes {
    /// The time in which this group could have had a turn here.
    fn due_ns(&self, group: GroupId, setup: &Setup) -> u64 {
        let running_on = |pmu: &str| {
            let here = self.groups.iter().filter(|(id, _)| setup.group(*id).pmu == pmu);
            here.map(|(_, times)| times.running_ns).max().unwrap_or(0)
        };
        // A task's time on the other core type is no turn missed.
        let wanders = setup.is_hybrid() && matches!(self.site, Site::Task(_));
        if wanders && setup.cores.iter().any(|core| running_on(&core.pmu) > 0) {
            return running_on(&setup.group(group).pmu);
        }
        self.groups.iter().map(|(_, times)| times.enabled_ns).max().unwrap_or(0)
    }
}

#[derive(Debug)]
pub struct StarvationWatch {
    next_look: Instant,
    /// Short after a new layout, and doubling until every group has run.
    period: Duration,
    /// For each group, how long the target has run on one thread or CPU since the group last did.
    waited_ns: BTreeMap<GroupId, u64>,
}

impl StarvationWatch {
    /// None if the layout has no core group.
    pub fn new(setup: &Setup, now: Instant) -> Option<Self> {
        let limit_ns = setup.cores.iter().filter_map(|core| limit_ns(setup, core)).max()?;
        let period = Duration::from_nanos(limit_ns + limit_ns / 4).min(ROUTINE_PERIOD);
        Some(Self { next_look: now + period, period, waited_ns: BTreeMap::new() })
    }

    pub fn next_look(&self) -> Instant {
        self.next_look
    }

    /// Whether every group has run since the target last ran without it.
    pub fn all_have_run(&self) -> bool {
        self.waited_ns.values().all(|ns| *ns == 0)
    }

    /// `sites` hold the times since the last call.
    pub fn observe(&mut self, setup: &Setup, sites: &[SiteTimes], now: Instant) -> Option<Fault> {
        // For each group: whether it ran anywhere, and the longest that it waited on one site.
        let mut seen: BTreeMap<GroupId, (bool, u64)> = BTreeMap::new();
        for site in sites {
            for (id, times) in &site.groups {
                let (ran, due_ns) = seen.entry(*id).or_default();
                *ran |= times.running_ns > 0;
                *due_ns = site.due_ns(*id, setup).max(*due_ns);
            }
        }
        let mut starved = Vec::new();
        for (id, group) in setup.core_groups().filter(|(_, group)| group.predicted != Some(0.0)) {
            let (ran, due_ns) = seen.get(&id).copied().unwrap_or_default();
            let waited_ns = self.waited_ns.entry(id).or_default();
            *waited_ns = if ran { 0 } else { waited_ns.saturating_add(due_ns) };
            let core = setup.cores.iter().find(|core| core.pmu == group.pmu);
            if core.and_then(|core| limit_ns(setup, core)).is_some_and(|limit| *waited_ns > limit) {
                starved.push(id);
            }
        }
        let all_ran = seen.values().all(|(ran, _)| *ran);
        self.period = if all_ran { ROUTINE_PERIOD } else { (self.period * 2).min(ROUTINE_PERIOD) };
        self.next_look = now + self.period.max(REST_FOR_EACH_SITE * sites.len() as u32);
        (!starved.is_empty()).then_some(Fault::Starved(starved))
    }
}

/// Every group comes to the front once in as many rotations as there are groups. This allows for
/// three such rounds.
fn limit_ns(setup: &Setup, core: &CoreType) -> Option<u64> {
    let groups = setup.core_groups().filter(|(_, group)| group.pmu == core.pmu).count() as u64;
    (groups > 0).then(|| core.rotation_ms.saturating_mul(1_000_000).saturating_mul(3 * groups + 2))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::ids::CounterId;
    use crate::analysis::setup::Group;
    use crate::events::Domain;

    /// One group on each of these PMUs, which rotate every 4 ms.
    fn setup(groups: &[&str]) -> Setup {
        let mut setup = Setup::default();
        for pmu in groups {
            setup.add_group(Group::new(pmu, Domain::Core, vec![CounterId(0)]));
            if setup.cores.iter().all(|core| core.pmu != *pmu) {
                let pmu = pmu.to_string();
                setup.cores.push(CoreType { pmu, rotation_ms: 4, ..CoreType::default() });
            }
        }
        setup
    }

    fn ran(enabled_ms: u64, running_ms: [u64; 2]) -> [SiteTimes; 1] {
        let times = |ms| Times { enabled_ns: enabled_ms * 1_000_000, running_ns: ms * 1_000_000 };
        let groups = (0..).map(GroupId).zip(running_ms.map(times)).collect();
        [SiteTimes { site: Site::Task(1), groups }]
    }

    #[test]
    fn a_group_starves_once_the_target_has_run_for_three_rounds_without_it() {
        let (setup, now) = (setup(&["cpu", "cpu"]), Instant::now());
        let mut watch = StarvationWatch::new(&setup, now).unwrap();
        assert_eq!(watch.observe(&setup, &ran(30, [30, 0]), now), None);
        assert_eq!(watch.observe(&setup, &ran(0, [0, 0]), now), None, "sleep is no missed turn");
        let starved = Some(Fault::Starved(vec![GroupId(1)]));
        assert_eq!(watch.observe(&setup, &ran(10, [10, 0]), now), starved);
        assert!(!watch.all_have_run());
        assert_eq!(watch.observe(&setup, &ran(10, [6, 4]), now), None);
        assert!(watch.all_have_run());
    }

    #[test]
    fn a_task_that_stays_on_one_core_type_does_not_starve_the_other() {
        let (setup, now) = (setup(&["cpu_core", "cpu_atom"]), Instant::now());
        let mut watch = StarvationWatch::new(&setup, now).unwrap();
        assert_eq!(watch.observe(&setup, &ran(900, [900, 0]), now), None);
        let both = Some(Fault::Starved(vec![GroupId(0), GroupId(1)]));
        assert_eq!(watch.observe(&setup, &ran(900, [0, 0]), now), both);
    }
}
