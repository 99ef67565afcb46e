//! The small random changes that the search makes to a layout.

use fastrand::Rng;

use super::{Layout, Search, Shared};

#[derive(Clone, Copy)]
enum Move {
    SwapGroups,
    /// A group goes to another place in the queue.
    RelocateGroup,
    /// An atom, or all atoms of its group, join another group.
    Join,
    /// Two groups exchange one atom each.
    TradeAtoms,
    /// An atom, or a copy of it, becomes a group of its own.
    Isolate,
    CopyAtom,
    DropCopy,
    /// An atom, or all atoms of its group, join the pinned group.
    Pin,
    Unpin,
}

impl Move {
    const ALL: [Self; 9] = [
        Self::SwapGroups,
        Self::RelocateGroup,
        Self::Join,
        Self::TradeAtoms,
        Self::Isolate,
        Self::CopyAtom,
        Self::DropCopy,
        Self::Pin,
        Self::Unpin,
    ];
}

impl Search<'_> {
    /// The layout after one random move. Absent if the move drawn is impossible.
    pub(super) fn change(&self, layout: &Layout, random: &mut Rng) -> Option<Layout> {
        let Layout { mut pinned, mut queue } = layout.clone();
        let (from, to) = (random.choice(0..queue.len())?, random.choice(0..queue.len())?);
        let source = queue[from].clone();
        let atom = *random.choice(&source.atoms)?;
        let one_or_all =
            |random: &mut Rng| if random.bool() { vec![atom] } else { source.atoms.clone() };
        let has_copy = || layout.queue.iter().filter(|part| part.atoms.contains(&atom)).count() > 1;
        let mut newcomer = None;
        match random.choice(Move::ALL)? {
            Move::SwapGroups => queue.swap(from, to),
            Move::RelocateGroup => newcomer = Some(queue.remove(from)),
            Move::Join if from != to => {
                let moved = one_or_all(random);
                queue[to] = self.with(&queue[to], &moved)?;
                self.remove_atoms(&mut queue, from, &moved);
            }
            Move::TradeAtoms if from != to => {
                let other = *random.choice(&queue[to].atoms)?;
                for (group, old, new) in [(from, atom, other), (to, other, atom)] {
                    let kept = queue[group].atoms.iter().copied().filter(|atom| *atom != old);
                    queue[group] = self.part(kept.chain([new]).collect(), false)?;
                }
            }
            Move::Isolate if !self.sealed[atom] => {
                newcomer = self.part(vec![atom], false);
                if random.bool() {
                    self.remove_atoms(&mut queue, from, &[atom]);
                }
            }
            Move::CopyAtom if from != to => queue[to] = self.with(&queue[to], &[atom])?,
            Move::DropCopy if has_copy() => self.remove_atoms(&mut queue, from, &[atom]),
            Move::Pin if self.may_pin => {
                let moved = one_or_all(random);
                pinned = Some(self.pin(pinned.as_ref(), &moved)?);
                queue = queue.iter().filter_map(|part| self.without(part, &moved)).collect();
            }
            Move::Unpin => {
                let freed = *random.choice(&pinned.as_ref()?.atoms)?;
                pinned = self.without(pinned.as_ref()?, &[freed]);
                newcomer = self.part(vec![freed], false);
            }
            _ => return None,
        }
        if let Some(part) = newcomer {
            queue.insert(random.usize(..=queue.len()), part);
        }
        Some(Layout { pinned, queue })
    }

    /// A group that is left empty leaves the queue.
    fn remove_atoms(&self, queue: &mut Vec<Shared>, group: usize, atoms: &[usize]) {
        match self.without(&queue[group], atoms) {
            Some(rest) => queue[group] = rest,
            None => drop(queue.remove(group)),
        }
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
