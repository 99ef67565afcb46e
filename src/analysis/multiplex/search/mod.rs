//! The search among layouts: a few constructions, then small random changes to the best of them.
//! Its effort is counted in layouts tried, so the same list always gets the same plan.
//!
//! It moves *atoms*: sets of events that must stay in one group, such as the inputs of a ratio.

mod constructions;
mod moves;

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::rc::Rc;

use super::planner::Room;
use super::{Bundle, Forecast};

/// Layouts to try for each atom.
const TRIES_PER_ATOM: usize = 50;
const HASTY_TRIES_PER_ATOM: usize = 4;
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
    /// Atoms that stay alone in one flexible group: exclusive ones, and those that may never run.
    sealed: Vec<bool>,
    /// Atoms that may not be copied, since they hold the `slots` of topdown metrics.
    unique: Vec<usize>,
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
        let has_slots = |atom: &usize| room.problem.slots_among(&atoms[*atom].members).is_some();
        Self {
            room,
            unique: (0..atoms.len()).filter(has_slots).collect(),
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
        let tries = if self.room.problem.in_haste { HASTY_TRIES_PER_ATOM } else { TRIES_PER_ATOM };
        for _ in 0..(tries * self.atoms.len()).min(EFFORT / self.descriptors.max(1)) {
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

    /// The pinned group with these atoms added.
    fn pin(&self, pinned: Option<&Shared>, atoms: &[usize]) -> Option<Shared> {
        match pinned {
            Some(part) => self.with(part, atoms),
            None => self.part(atoms.to_vec(), true),
        }
    }

    fn groups(&self, layout: &Layout) -> Vec<Shared> {
        self.user_pins.iter().chain(&layout.pinned).chain(&layout.queue).cloned().collect()
    }

    /// Absent if a group starves that need not, or if copies are too many or not allowed.
    fn score(&self, layout: &Layout) -> Option<Score> {
        let groups = self.groups(layout);
        let descriptors: usize = groups.iter().map(|part| part.bundle.members.len()).sum();
        if descriptors > 2 * self.descriptors + SPARE_DESCRIPTORS
            || layout.queue.len() > self.atoms.len() + SPARE_GROUPS
        {
            return None;
        }
        for atom in &self.unique {
            if groups.iter().filter(|part| part.atoms.contains(atom)).count() > 1 {
                return None;
            }
        }
        let forecast = Forecast::of(self.room.problem, &groups);
        for (group, part) in groups.iter().enumerate() {
            if forecast.starves(group) && !part.atoms.iter().all(|atom| self.sealed[*atom]) {
                return None;
            }
        }
        Some((forecast.ranking(self.room.problem), Reverse(descriptors), Reverse(groups.len())))
    }
}
