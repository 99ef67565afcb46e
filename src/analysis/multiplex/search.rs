//! The search among layouts: a few constructions, then small random changes to the best of them.
//! Its effort is counted in layouts tried, so the same list always gets the same plan.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::planner::Room;
use super::{Bundle, Demand, Forecast};

/// Layouts to try for each atom.
const TRIES_PER_ATOM: usize = 50;
/// A layout takes time in proportion to its events. This bounds the product.
const EFFORT: usize = 64_000;
/// How many groups beyond the fewest possible a construction tries.
const SPARE_GROUPS: usize = 3;
/// Copies may double the descriptors, and add this many more.
const SPARE_DESCRIPTORS: usize = 4;

/// A group of whole atoms.
struct Part {
    atoms: Vec<usize>,
    bundle: Bundle,
}

#[derive(Clone)]
struct Shared(Rc<Part>);

impl std::ops::Deref for Shared {
    type Target = Part;

    fn deref(&self) -> &Part {
        &self.0
    }
}

impl Borrow<Bundle> for Shared {
    fn borrow(&self) -> &Bundle {
        &self.bundle
    }
}

#[derive(Clone, Default)]
struct Layout {
    /// The atoms that the planner pins, all in one group.
    pinned: Option<Shared>,
    queue: Vec<Shared>,
}

/// Shares from the worst up, then fewer descriptors, then fewer groups.
type Score = (Vec<u32>, Reverse<usize>, Reverse<usize>);

pub(super) struct Search<'a> {
    room: &'a Room<'a>,
    atoms: Vec<Bundle>,
    /// Atoms that stay alone in one flexible group: exclusive ones, and those that never run.
    sealed: Vec<bool>,
    user_pins: Vec<Shared>,
    may_pin: bool,
    /// Descriptors without any copy.
    descriptors: usize,
}

impl<'a> Search<'a> {
    pub fn new(room: &'a Room<'a>, atoms: Vec<Bundle>) -> Self {
        let fixed =
            |bundle: &Bundle| Shared(Rc::new(Part { atoms: Vec::new(), bundle: bundle.clone() }));
        // A pinned group would run beside an exclusive one.
        let shared = !atoms.iter().chain(&room.pinned).any(|bundle| bundle.exclusive);
        Self {
            room,
            sealed: atoms.iter().map(|atom| atom.exclusive || !room.runs(&atom.members)).collect(),
            user_pins: room.pinned.iter().map(fixed).collect(),
            may_pin: room.problem.may_pin && !room.problem.doubled && shared,
            descriptors: atoms.iter().chain(&room.pinned).map(|atom| atom.members.len()).sum(),
            atoms,
        }
    }

    pub fn best(&self) -> Vec<Bundle> {
        let alone = (0..self.atoms.len()).filter_map(|atom| self.part(vec![atom], false));
        let plain = Layout { pinned: None, queue: alone.collect() };
        let mut best = (self.score(&plain), plain);
        for layout in self.constructions() {
            let score = self.score(&layout);
            if score > best.0 {
                best = (score, layout);
            }
        }
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..(TRIES_PER_ATOM * self.atoms.len()).min(EFFORT / self.descriptors.max(1)) {
            let Some(layout) = self.change(&best.1, &mut random) else { continue };
            let score = self.score(&layout);
            if score >= best.0 && score.is_some() {
                best = (score, layout);
            }
        }
        self.fill_gaps(&mut best);
        // A queue is a ring, so it may as well start with the first event of the list.
        let queue = &mut best.1.queue;
        let first = (0..queue.len()).min_by_key(|group| queue[*group].atoms[0]);
        queue.rotate_left(first.unwrap_or(0));
        self.groups(&best.1).iter().map(|part| part.bundle.clone()).collect()
    }

    /// Tries a copy of each atom in each group, where chance may have left a counter unused.
    fn fill_gaps(&self, best: &mut (Option<Score>, Layout)) {
        let groups = 0..best.1.queue.len();
        let copies = groups.flat_map(|group| (0..self.atoms.len()).map(move |atom| (group, atom)));
        for (group, atom) in copies.take(EFFORT / 4 / self.descriptors.max(1)) {
            let Some(part) = self.with(&best.1.queue[group], &[atom]) else { continue };
            let mut layout = best.1.clone();
            layout.queue[group] = part;
            let score = self.score(&layout);
            if score > best.0 {
                *best = (score, layout);
            }
        }
    }

    /// Absent if these atoms cannot be one group.
    fn part(&self, mut atoms: Vec<usize>, pinned: bool) -> Option<Shared> {
        atoms.sort_unstable();
        atoms.dedup();
        let bundle = match atoms[..] {
            [only] if !pinned => self.atoms[only].clone(),
            _ if atoms.iter().any(|atom| self.sealed[*atom]) => return None,
            _ => {
                let events = atoms.iter().flat_map(|atom| &self.atoms[*atom].members).copied();
                let needed = events.filter(|event| !(pinned && self.room.is_pinned(*event)));
                let members = self.room.problem.led(needed);
                if members.is_empty() || !self.room.runs(&members) {
                    return None;
                }
                Bundle { members, pinned, exclusive: false }
            }
        };
        Some(Shared(Rc::new(Part { atoms, bundle })))
    }

    fn with(&self, part: &Part, more: &[usize]) -> Option<Shared> {
        self.part([&part.atoms, more].concat(), part.bundle.pinned)
    }

    fn groups(&self, layout: &Layout) -> Vec<Shared> {
        self.user_pins.iter().chain(&layout.pinned).chain(&layout.queue).cloned().collect()
    }

    /// Absent if a group starves that need not, or if the copies cost too many descriptors or reads.
    fn score(&self, layout: &Layout) -> Option<Score> {
        let groups = self.groups(layout);
        let descriptors: usize = groups.iter().map(|part| part.bundle.members.len()).sum();
        if descriptors > 2 * self.descriptors + SPARE_DESCRIPTORS
            || layout.queue.len() > self.atoms.len() + SPARE_GROUPS
        {
            return None;
        }
        let forecast = Forecast::of(self.room.problem, &groups);
        let excused = |part: &Shared| part.atoms.iter().all(|atom| self.sealed[*atom]);
        let sound = groups
            .iter()
            .enumerate()
            .all(|(group, part)| !forecast.starves(group) || excused(part));
        sound.then(|| {
            (forecast.ranking(self.room.problem), Reverse(descriptors), Reverse(groups.len()))
        })
    }

    fn constructions(&self) -> Vec<Layout> {
        let clusters = self.clusters();
        let mut layouts = Vec::new();
        for pinned in self.pin_choices(&clusters) {
            let is_free =
                |atom: &usize| pinned.as_ref().is_none_or(|part| !part.atoms.contains(atom));
            let free: Vec<Shared> =
                clusters.iter().filter(|part| part.atoms.iter().all(is_free)).cloned().collect();
            let atoms = (0..self.atoms.len()).filter(is_free);
            let apart: Vec<Shared> =
                atoms.filter_map(|atom| self.part(vec![atom], false)).collect();
            let mut queues = vec![self.spread(&free), self.spread(&apart)];
            queues.extend(self.packings(pinned.as_ref(), &free));
            if apart.len() > free.len() {
                queues.extend(self.packings(pinned.as_ref(), &apart));
            }
            layouts
                .extend(queues.into_iter().map(|queue| Layout { pinned: pinned.clone(), queue }));
        }
        layouts
    }

    /// Atoms that share an event, joined where that fits: they then need no copy of it.
    fn clusters(&self) -> Vec<Shared> {
        let mut clusters: Vec<Shared> = Vec::new();
        for (index, atom) in self.atoms.iter().enumerate() {
            let joined = clusters.iter_mut().find_map(|cluster| {
                atom.members.iter().find(|event| cluster.bundle.members.contains(event))?;
                self.with(cluster, &[index]).map(|joined| *cluster = joined)
            });
            if joined.is_none() {
                clusters.extend(self.part(vec![index], false));
            }
        }
        clusters
    }

    /// Nothing; what has fixed counters to itself; and besides, all that needs no shared register or mask.
    fn pin_choices(&self, clusters: &[Shared]) -> Vec<Option<Shared>> {
        let mut choices = vec![None];
        let all = super::general_mask(self.room.problem.hardware.general);
        let private = |demand: Demand| demand.fixed() != 0 || demand.general() == 0;
        let easy = |demand: Demand| private(demand) || demand == Demand::any_of(all);
        let tests: [&dyn Fn(Demand) -> bool; 2] = [&private, &easy];
        let (mut pinned, mut taken) = (None::<Shared>, 0);
        for (round, wanted) in tests.iter().enumerate().filter(|_| self.may_pin) {
            let before = pinned.as_ref().map(|part| part.atoms.len());
            for cluster in clusters {
                let demands =
                    || cluster.bundle.members.iter().map(|event| self.room.problem.demand(*event));
                let fixed = demands().fold(0, |all, demand| all | demand.fixed());
                if demands().all(wanted) && (round > 0 || fixed & taken == 0) {
                    taken |= fixed;
                    pinned = self.pin(pinned.as_ref(), &cluster.atoms).or(pinned);
                }
            }
            if pinned.as_ref().map(|part| part.atoms.len()) != before {
                choices.push(pinned.clone());
            }
        }
        choices
    }

    fn pin(&self, pinned: Option<&Shared>, atoms: &[usize]) -> Option<Shared> {
        pinned.map_or_else(|| self.part(atoms.to_vec(), true), |part| self.with(part, atoms))
    }

    /// Groups that need the same things stand as far apart in the ring as they can.
    fn spread(&self, parts: &[Shared]) -> Vec<Shared> {
        let mut kinds: BTreeMap<_, Vec<&Shared>> = BTreeMap::new();
        for part in parts {
            let demands = part.bundle.members.iter().map(|event| self.room.problem.demand(*event));
            let kind = demands
                .map(|demand| (demand.counters, demand.register.map(|(register, _)| register)));
            kinds.entry(kind.collect::<Vec<_>>()).or_default().push(part);
        }
        let mut placed: Vec<(usize, &Shared)> = Vec::new();
        for kind in kinds.values() {
            let position = |nth: usize| (2 * nth + 1) * 1_000_000 / kind.len();
            placed.extend(kind.iter().enumerate().map(|(nth, part)| (position(nth), *part)));
        }
        placed.sort_by_key(|(position, _)| *position);
        placed.into_iter().map(|(_, part)| part.clone()).collect()
    }

    /// Queues of full groups: the fewest that hold everything, and a few more, with copies in the gaps.
    fn packings(&self, pinned: Option<&Shared>, parts: &[Shared]) -> Vec<Vec<Shared>> {
        let problem = self.room.problem;
        let beside_pins = |group: &Shared, part: &Shared| {
            let mut occupancy = self.room.occupancy();
            let pins = pinned.iter().flat_map(|pinned| &pinned.bundle.members);
            let new =
                part.bundle.members.iter().filter(|event| !group.bundle.members.contains(event));
            let mut events = pins.chain(&group.bundle.members).chain(new);
            events
                .all(|event| occupancy.take(problem.demand(*event)))
                .then(|| self.with(group, &part.atoms))?
        };
        let mut hardest: Vec<&Shared> = parts.iter().collect();
        hardest.sort_by_key(|part| {
            let demands = || part.bundle.members.iter().map(|event| problem.demand(*event));
            let choices = demands().map(|demand| demand.counters.count_ones()).min();
            (demands().all(|demand| demand.register.is_none()), choices, Reverse(demands().len()))
        });
        let mut groups: Vec<Shared> = Vec::new();
        for part in &hardest {
            let joined = groups
                .iter_mut()
                .find_map(|group| beside_pins(group, part).map(|both| *group = both));
            if joined.is_none() {
                groups.push((*part).clone());
            }
        }
        let mut queues = vec![groups.clone()];
        let mut copies: Vec<(usize, &Shared)> = hardest
            .into_iter()
            .filter(|part| !self.sealed[part.atoms[0]])
            .map(|part| (1, part))
            .collect();
        let (fewest, mut filled) = (groups.len(), 0);
        // Filling the gaps is quadratic, and with so many groups it gains little.
        while !copies.is_empty() && groups.len() <= fewest + SPARE_GROUPS && self.descriptors <= 128
        {
            for group in &mut groups[filled..] {
                copies.sort_by_key(|(count, _)| *count);
                for (count, part) in &mut copies {
                    if group.atoms.contains(&part.atoms[0]) {
                        continue;
                    }
                    if let Some(both) = beside_pins(group, part) {
                        (*group, *count) = (both, *count + 1);
                    }
                }
            }
            queues.push(groups.clone());
            filled = groups.len();
            copies.sort_by_key(|(count, _)| *count);
            copies[0].0 += 1;
            groups.push(copies[0].1.clone());
        }
        queues
    }

    /// One random change. Absent if the one drawn is impossible.
    fn change(&self, layout: &Layout, random: &mut fastrand::Rng) -> Option<Layout> {
        let Layout { mut pinned, mut queue } = layout.clone();
        let (from, to) = (random.choice(0..queue.len())?, random.choice(0..queue.len())?);
        let source = queue[from].clone();
        let atom = *random.choice(&source.atoms)?;
        let copied = || layout.queue.iter().filter(|part| part.atoms.contains(&atom)).count() > 1;
        // The group that loses atoms, and which.
        let mut loss: Option<(usize, Vec<usize>)> = None;
        let mut newcomer = None;
        match random.u8(0..9) {
            0 => queue.swap(from, to),
            1 => (loss, newcomer) = (Some((from, source.atoms.clone())), Some(source.clone())),
            2 if from != to => {
                let moved = if random.bool() { vec![atom] } else { source.atoms.clone() };
                queue[to] = self.with(&queue[to], &moved)?;
                loss = Some((from, moved));
            }
            3 if from != to => {
                let other = *random.choice(&queue[to].atoms)?;
                for (group, old, new) in [(from, atom, other), (to, other, atom)] {
                    let kept = queue[group].atoms.iter().copied().filter(|atom| *atom != old);
                    queue[group] = self.part(kept.chain([new]).collect(), false)?;
                }
            }
            4 if !self.sealed[atom] => {
                newcomer = self.part(vec![atom], false);
                loss = random.bool().then(|| (from, vec![atom]));
            }
            5 if from != to => queue[to] = self.with(&queue[to], &[atom])?,
            6 if copied() => loss = Some((from, vec![atom])),
            7 if self.may_pin => {
                let moved = if random.bool() { vec![atom] } else { source.atoms.clone() };
                pinned = Some(self.pin(pinned.as_ref(), &moved)?);
                queue = queue.iter().filter_map(|part| self.without(part, &moved)).collect();
            }
            8 => {
                let freed = *random.choice(&pinned.as_ref()?.atoms)?;
                pinned = self.without(pinned.as_ref()?, &[freed]);
                newcomer = self.part(vec![freed], false);
            }
            _ => return None,
        }
        if let Some((group, atoms)) = loss {
            let rest = self.without(&queue[group], &atoms);
            queue.splice(group..=group, rest);
        }
        if let Some(part) = newcomer {
            queue.insert(random.usize(..=queue.len()), part);
        }
        Some(Layout { pinned, queue })
    }

    /// Absent if nothing is left.
    fn without(&self, part: &Shared, gone: &[usize]) -> Option<Shared> {
        let kept: Vec<usize> =
            part.atoms.iter().copied().filter(|atom| !gone.contains(atom)).collect();
        if kept.len() == part.atoms.len() {
            Some(part.clone())
        } else {
            self.part(kept, part.bundle.pinned)
        }
    }
}
