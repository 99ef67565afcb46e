//! An event list on one PMU: what must stay together, and what perf would make of it.

use super::{Demand, Hardware, Occupancy};
use crate::events::{Domain, Event, Pmu};

/// A group to be.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Bundle {
    /// Indices into the event list, leader first.
    pub members: Vec<usize>,
    pub pinned: bool,
    pub exclusive: bool,
}

impl Bundle {
    pub fn flexible(members: Vec<usize>) -> Self {
        Self { members, ..Self::default() }
    }

    pub fn holds(&self, events: &[usize]) -> bool {
        events.iter().all(|event| self.members.contains(event))
    }
}

/// What the user and the formulas ask for.
#[derive(Debug, Clone, Copy)]
pub struct Wishes<'a> {
    pub events: &'a [Event],
    /// The events after this many only feed a formula.
    pub requested: usize,
    /// The user's `{groups}`.
    pub groups: &'a [Vec<usize>],
    /// The inputs of each ratio.
    pub bonds: &'a [Vec<usize>],
    /// There is more than one core type.
    pub hybrid: bool,
}

/// One item of the list: a `{group}`, or a lone event.
#[derive(Debug, Clone)]
pub(super) struct Item {
    pub bundle: Bundle,
    /// The user grouped it, without `:W`.
    pub whole: bool,
}

#[derive(Debug, Clone)]
pub struct Problem {
    pub hardware: Hardware,
    /// The planner may pin events that the user did not.
    pub may_pin: bool,
    /// Every group is opened twice on the same task.
    pub doubled: bool,
    /// The most counters that a group may need, where larger ones starved for no visible reason.
    pub largest: usize,
    /// Snapshots wait for the plan, so the search tries fewer layouts.
    pub in_haste: bool,
    /// The user's groups that do not fit even an empty PMU, and lack `:W`. They are left out.
    pub oversized: Vec<Vec<usize>>,
    pub(super) items: Vec<Item>,
    pub(super) bonds: Vec<Vec<usize>>,
    requested: usize,
    /// On a hybrid CPU, the event that was added to tell when the task is on this core type.
    witness: Option<usize>,
    /// For each topdown metric, the `slots` event that must lead it.
    leaders: Vec<Option<usize>>,
}

impl Problem {
    pub fn new(pmu: &Pmu, hardware: Hardware, wishes: Wishes<'_>) -> Self {
        let mut problem = Self {
            hardware,
            may_pin: true,
            doubled: false,
            largest: usize::MAX,
            in_haste: false,
            oversized: Vec::new(),
            items: Vec::new(),
            bonds: Vec::new(),
            requested: wishes.requested,
            witness: (wishes.requested..wishes.events.len()).find(|event| {
                wishes.hybrid
                    && wishes.events[*event].source_on(&pmu.name).is_some()
                    && wishes.events[*event].generic == Some("cycles")
                    && !wishes.bonds.iter().flatten().any(|bonded| bonded == event)
            }),
            leaders: leaders(pmu, wishes),
        };
        let mut next = 0;
        while next < wishes.events.len() {
            let group = wishes.groups.iter().find(|group| group.first() == Some(&next));
            let listed = group.cloned().unwrap_or_else(|| vec![next]);
            next += listed.len();
            problem.add_item(&listed, wishes);
        }
        problem.gather_metrics();
        let listed = |event: &usize| problem.items.iter().any(|item| item.bundle.holds(&[*event]));
        let bonds = wishes.bonds.iter().filter(|bond| bond.iter().all(listed));
        problem.bonds = bonds.map(|bond| problem.led(bond.iter().copied())).collect();
        problem
    }

    fn add_item(&mut self, listed: &[usize], wishes: Wishes<'_>) {
        let on_core = |event: &usize| self.demand(*event) != Demand::default();
        let rides = |event: &usize| {
            let mut sources = wishes.events[*event].sources.iter();
            // With two core types, a software event would need a copy in the group of each.
            !wishes.hybrid && sources.any(|source| source.domain == Domain::Software)
        };
        let core: Vec<usize> = listed.iter().copied().filter(on_core).collect();
        if core.is_empty() {
            return;
        }
        let modifiers = listed.iter().map(|event| wishes.events[*event].modifiers);
        let modifiers = modifiers.reduce(|all, one| all.union(one)).unwrap_or_default();
        let bundle =
            |members| Bundle { members, pinned: modifiers.pinned, exclusive: modifiers.exclusive };
        let members = self.led(core.iter().copied().chain(listed.iter().copied().filter(rides)));
        if self.opens(&members) {
            let whole = listed.len() > 1 && !modifiers.weak;
            self.items.push(Item { bundle: bundle(members), whole });
        } else if modifiers.weak {
            for event in core {
                self.items.push(Item { bundle: bundle(self.led([event])), whole: false });
            }
        } else {
            self.oversized.push(core);
        }
    }

    /// There is one `slots` counter, so lone metrics join the first item that has it, as in perf.
    fn gather_metrics(&mut self) {
        let mut gathered: Vec<Item> = Vec::new();
        'items: for item in std::mem::take(&mut self.items) {
            let leader = item.bundle.members[0];
            let is_topdown = |item: &Item| {
                let led = |event: &usize| *event == leader || self.leaders[*event] == Some(leader);
                !item.whole && item.bundle.members.iter().all(led)
            };
            for host in &mut gathered {
                if host.bundle.members[0] != leader || !(is_topdown(&item) || is_topdown(host)) {
                    continue;
                }
                let both =
                    self.led(host.bundle.members.iter().chain(&item.bundle.members).copied());
                if self.opens(&both) {
                    host.bundle.members = both;
                    host.bundle.pinned |= item.bundle.pinned;
                    host.bundle.exclusive |= item.bundle.exclusive;
                    host.whole |= item.whole;
                    continue 'items;
                }
            }
            gathered.push(item);
        }
        self.items = gathered;
    }

    /// The same with these events pinned as one group. None if that would go against the user's
    /// own groups or modifiers.
    pub fn pinning(&self, events: &[usize]) -> Option<Self> {
        let is_affected = |item: &Item| events.iter().any(|event| item.bundle.holds(&[*event]));
        let mut problem = self.clone();
        let mut members = Vec::new();
        for Item { bundle, whole } in problem.items.extract_if(.., |item| is_affected(item)) {
            if whole || bundle.pinned || bundle.exclusive {
                return None;
            }
            members.extend(bundle.members);
        }
        let bundle = Bundle { members: self.led(members), pinned: true, exclusive: false };
        if bundle.members.is_empty() || !self.opens(&bundle.members) {
            return None;
        }
        problem.items.insert(0, Item { bundle, whole: false });
        Some(problem)
    }

    pub fn demand(&self, event: usize) -> Demand {
        self.hardware.demands[event]
    }

    /// These events once each, behind the leader that they need.
    pub fn led(&self, events: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut members = Vec::new();
        for event in events {
            if !members.contains(&event) {
                members.push(event);
            }
        }
        if let Some(leader) = members.iter().find_map(|event| self.leaders[*event]) {
            members.retain(|event| *event != leader);
            members.insert(0, leader);
        }
        members
    }

    /// The `slots` event among these, if it leads topdown metrics. It must stand in one group only:
    /// a group that has counted no slot since its last read does not get its register back, and
    /// goes on from what another group has left there.
    pub(super) fn slots_among(&self, events: &[usize]) -> Option<usize> {
        events.iter().copied().find(|event| self.leaders.contains(&Some(*event)))
    }

    pub(super) fn is_metric(&self, event: usize) -> bool {
        self.leaders[event].is_some()
    }

    pub(super) fn add_to(&self, occupancy: &mut Occupancy, members: &[usize]) -> bool {
        members.iter().all(|event| occupancy.take(self.demand(*event)))
    }

    /// The kernel checks a new group against an empty PMU, and leaves out the SMT erratum.
    pub fn opens(&self, members: &[usize]) -> bool {
        let led = |event: &usize| self.leaders[*event].is_none_or(|leader| leader == members[0]);
        let mut empty = Occupancy::default();
        let fits = |event: &usize| empty.take(Demand { halves_to: None, ..self.demand(*event) });
        members.iter().all(led) && members.iter().all(fits)
    }

    /// How many general and fixed counters a group needs.
    pub fn size(&self, members: &[usize]) -> usize {
        members.iter().filter(|event| self.demand(**event).takes_a_counter()).count()
    }

    /// How many ratios find all their inputs in one of these groups.
    pub fn ratios_kept(&self, bundles: &[Bundle]) -> usize {
        self.bonds.iter().filter(|bond| bundles.iter().any(|bundle| bundle.holds(bond))).count()
    }

    /// The groups that perf would open. Events that a formula added come last, packed together.
    pub fn as_given(&self) -> Vec<Bundle> {
        let mut bundles: Vec<Bundle> = Vec::new();
        let mut first_added = None;
        let mut witness = None;
        for Item { bundle, .. } in &self.items {
            // In the queue it would change everybody's share, so it is pinned to its fixed counter.
            if Some(bundle.members[0]) == self.witness && self.is_spare(bundle.members[0]) {
                witness = Some(Bundle { pinned: true, ..bundle.clone() });
                continue;
            }
            let added = bundle.members.iter().all(|event| *event >= self.requested);
            if added {
                let first = *first_added.get_or_insert(bundles.len());
                if let Some(last) = bundles[first..].last_mut() {
                    let both = self.led(last.members.iter().chain(&bundle.members).copied());
                    if self.opens(&both) {
                        last.members = both;
                        continue;
                    }
                }
            }
            bundles.push(bundle.clone());
        }
        if let Some(witness) = witness {
            bundles.push(witness);
        }
        bundles
    }

    /// It has a fixed counter that nobody else wants.
    fn is_spare(&self, event: usize) -> bool {
        let (hardware, fixed) = (&self.hardware, self.demand(event).fixed());
        let all = hardware.demands.iter().chain(&hardware.held).chain(&hardware.borrowed);
        !self.doubled && all.filter(|demand| demand.fixed() & fixed != 0).count() == 1
    }

    /// The list as given, with `:e` on every group that is not pinned.
    pub fn all_exclusive(&self) -> Vec<Bundle> {
        let alone =
            |bundle: Bundle| Bundle { exclusive: bundle.exclusive || !bundle.pinned, ..bundle };
        self.as_given().into_iter().map(alone).collect()
    }
}

fn leaders(pmu: &Pmu, Wishes { events, groups, .. }: Wishes<'_>) -> Vec<Option<usize>> {
    let leader = |(index, metric): (usize, &Event)| {
        if !pmu.needs_slots(metric.source_on(&pmu.name)?) {
            return None;
        }
        let own_group = groups.iter().filter(|group| group.contains(&index)).flatten().copied();
        let is_slots = |event: &usize| {
            events[*event].source_on(&pmu.name).is_some_and(|source| pmu.is_slots(source))
        };
        let same_modes =
            |event: &usize| events[*event].modifiers.filters() == metric.modifiers.filters();
        own_group.chain((0..events.len()).filter(same_modes)).find(is_slots)
    };
    events.iter().enumerate().map(leader).collect()
}
