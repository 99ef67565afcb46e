//! Groups, orders, copies and pins events so that the worst share is as high as it can be found.

use super::rotation::Pass;
use super::search::Search;
use super::{Bundle, Forecast, Occupancy, Problem};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Plan {
    /// In the order in which to open them.
    pub bundles: Vec<Bundle>,
    /// The user's groups that would never have run whole.
    pub split: Vec<Vec<usize>>,
}

/// What the user's pins leave to the planner.
pub(super) struct Room<'a> {
    pub problem: &'a Problem,
    /// The user's pinned groups that get their counters.
    pub pinned: Vec<Bundle>,
    pass: Pass,
}

impl Room<'_> {
    /// A flexible group of these runs when it heads the queue, whatever the core's other thread
    /// counts of the same list.
    pub fn runs(&self, members: &[usize]) -> bool {
        self.runs_on(self.occupancy(), members)
    }

    /// It does so at least while the other thread counts nothing.
    fn runs_alone(&self, members: &[usize]) -> bool {
        self.runs_on(self.pass.occupancy, members)
    }

    fn runs_on(&self, mut occupancy: Occupancy, members: &[usize]) -> bool {
        self.problem.size(members) <= self.problem.largest
            && self.problem.opens(members)
            && !self.pass.closed
            && self.problem.add_to(&mut occupancy, members)
    }

    /// An event that halves the counters does so for both threads of the core.
    pub fn occupancy(&self) -> Occupancy {
        self.pass.occupancy.limited_to(self.problem.hardware.halved())
    }

    pub fn is_pinned(&self, event: usize) -> bool {
        self.pinned.iter().any(|bundle| bundle.members.contains(&event))
    }

    /// Adds a set to the group that has its `slots`, and returns the events that do not fit there.
    fn join_slots(&self, host: &mut Bundle, slots: usize, set: Vec<usize>) -> Vec<usize> {
        let with = |events: &[usize]| self.problem.led(host.members.iter().chain(events).copied());
        let both = with(&set);
        if self.runs(&both) {
            host.members = both;
            return Vec::new();
        }
        let (topdown, rest): (Vec<usize>, Vec<usize>) =
            set.into_iter().partition(|event| *event == slots || self.problem.is_metric(*event));
        host.members = with(&topdown);
        rest
    }

    /// First fit: each set joins the first group that still runs with it.
    fn pack(&self, sets: impl IntoIterator<Item = Vec<usize>>) -> Vec<Bundle> {
        let mut bundles: Vec<Bundle> = Vec::new();
        'sets: for set in sets {
            for bundle in &mut bundles {
                let both = self.problem.led(bundle.members.iter().chain(&set).copied());
                if self.runs(&both) {
                    bundle.members = both;
                    continue 'sets;
                }
            }
            bundles.push(Bundle::flexible(set));
        }
        bundles
    }
}

pub fn plan(problem: &Problem) -> Plan {
    let mut pass = Pass::new(problem);
    let pins = problem.items.iter().map(|item| item.bundle.clone()).filter(|bundle| bundle.pinned);
    let (pinned, failing): (Vec<_>, Vec<_>) = pins.partition(|bundle| pass.pin(problem, bundle));
    let room = Room { problem, pinned, pass: pass.next(problem) };
    let Pieces { whole, loose, split } = Pieces::of(&room);

    // Where nothing has to wait, the fewest groups are the cheapest to read.
    let mut bundles = room.pinned.clone();
    bundles.extend(whole.iter().cloned().chain(room.pack(loose.iter().cloned())));
    bundles.sort_by_key(|bundle| bundle.members.iter().min().copied());
    if !Forecast::of(problem, &bundles).is_steady() {
        let bonds = bonds(&room, &whole, &failing);
        bundles = Search::new(&room, atoms(&room, whole, loose, &bonds)).best();
        let given: Vec<Bundle> =
            problem.as_given().into_iter().filter(|bundle| !failing.contains(bundle)).collect();
        if split.is_empty() && is_better(&room, &given, &bundles, &bonds) {
            bundles = given;
        }
    }
    if problem.may_pin && !problem.doubled && !problem.hardware.borrowed.is_empty() {
        pin_the_starving(problem, &mut bundles);
    }
    // At exec, a pinned group that fails takes the pinned ones behind it along.
    bundles.extend(failing);
    Plan { bundles, split }
}

/// Counts `favoured` all the time, if that leaves the other events a counter to share.
pub fn plan_favouring(problem: &Problem, favoured: &[usize]) -> Plan {
    if problem.may_pin
        && !problem.doubled
        && let Some(pinned) = problem.pinning(favoured).as_ref().map(plan)
    {
        let forecast = Forecast::of(problem, &pinned.bundles);
        let starves = (0..pinned.bundles.len()).any(|group| forecast.starves(group));
        // Where nothing has to wait, nothing needs a pin.
        if !starves && !forecast.is_steady() && pinned.split.is_empty() {
            return pinned;
        }
    }
    plan(problem)
}

/// Only a pinned group gets ahead of another program's system-wide events.
fn pin_the_starving(problem: &Problem, bundles: &mut [Bundle]) {
    let mut forecast = Forecast::of(problem, bundles);
    for group in 0..bundles.len() {
        if forecast.starves(group) && !bundles[group].exclusive {
            bundles[group].pinned = true;
            let pinned = Forecast::of(problem, bundles);
            if pinned.ranking(problem) > forecast.ranking(problem) {
                forecast = pinned;
            } else {
                bundles[group].pinned = false;
            }
        }
    }
}

/// The list as given wins where it keeps the ratios together and no search has matched it.
fn is_better(room: &Room<'_>, given: &[Bundle], found: &[Bundle], bonds: &[Vec<usize>]) -> bool {
    let ranking = |bundles| Forecast::of(room.problem, bundles).ranking(room.problem);
    given.iter().all(|bundle| bundle.pinned || room.runs(&bundle.members))
        && bonds.iter().all(|bond| given.iter().any(|bundle| bundle.holds(bond)))
        && ranking(given) > ranking(found)
}

/// The flexible part of the list, cut as finely as the user allows.
#[derive(Default)]
struct Pieces {
    /// The user's groups, and exclusive events.
    whole: Vec<Bundle>,
    /// Single events, each behind the leader that it needs.
    loose: Vec<Vec<usize>>,
    split: Vec<Vec<usize>>,
}

impl Pieces {
    fn of(room: &Room<'_>) -> Self {
        let (problem, mut pieces) = (room.problem, Self::default());
        for item in problem.items.iter().filter(|item| !item.bundle.pinned) {
            let Bundle { members, exclusive, .. } = &item.bundle;
            let hardware = members.iter().filter(|event| problem.demand(**event).counters != 0);
            let singles: Vec<Vec<usize>> = hardware.map(|event| problem.led([*event])).collect();
            let must_split =
                !room.runs_alone(members) && singles.iter().any(|single| room.runs(single));
            if must_split && item.whole {
                pieces.split.push(members.clone());
            }
            if !must_split && (item.whole || *exclusive) {
                pieces.whole.push(item.bundle.clone());
            } else if *exclusive {
                let parts = room.pack(singles).into_iter();
                pieces.whole.extend(parts.map(|part| Bundle { exclusive: true, ..part }));
            } else {
                pieces.loose.extend(singles);
            }
        }
        pieces
    }
}

/// The ratios whose inputs the planner can and must put in one group.
fn bonds(room: &Room<'_>, whole: &[Bundle], failing: &[Bundle]) -> Vec<Vec<usize>> {
    // A copy outside would go against the user's `:e` or `:D`.
    let sealed = |event: &usize| {
        let mut bundles = whole.iter().filter(|bundle| bundle.exclusive).chain(failing);
        bundles.any(|bundle| bundle.members.contains(event))
    };
    let open = |bond: &&Vec<usize>| {
        !bond.iter().all(|event| room.is_pinned(*event))
            && !bond.iter().any(sealed)
            && room.runs(bond)
    };
    room.problem.bonds.iter().filter(open).cloned().collect()
}

/// The sets that must each stand in some group, in the order of the list.
fn atoms(
    room: &Room<'_>,
    whole: Vec<Bundle>,
    loose: Vec<Vec<usize>>,
    bonds: &[Vec<usize>],
) -> Vec<Bundle> {
    let mut sets: Vec<Vec<usize>> = bonds.iter().cloned().chain(loose).collect();
    sets.sort_by_key(|set| std::cmp::Reverse(set.len()));
    let mut atoms = whole;
    for mut set in sets {
        if let Some(slots) = room.problem.slots_among(&set)
            && let Some(host) =
                atoms.iter_mut().find(|atom| atom.holds(&[slots]) && !atom.exclusive)
        {
            set = room.join_slots(host, slots, set);
        }
        if !atoms.iter().any(|atom| atom.holds(&set)) {
            atoms.push(Bundle::flexible(set));
        }
    }
    atoms.sort_by_key(|atom| atom.members.iter().max().copied());
    atoms
}
