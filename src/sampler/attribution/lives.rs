//! Finds who had an id at a given time, since ids are used again.

use std::collections::HashMap;

/// The holders of each id that are still of interest, the latest last, each with its birth.
#[derive(Debug)]
pub struct Lives<T>(HashMap<u32, Vec<(u64, T)>>);

impl<T> Lives<T> {
    pub fn new() -> Self {
        Self(HashMap::new())
    }

    pub fn begin(&mut self, id: u32, born_ns: u64, holder: T) {
        self.0.entry(id).or_default().push((born_ns, holder));
    }

    pub fn latest(&mut self, id: u32) -> Option<&mut T> {
        self.0.get_mut(&id)?.last_mut().map(|(_, holder)| holder)
    }

    /// `older` makes the holder that was born before the records began.
    pub fn at(&mut self, id: u32, time_ns: u64, older: impl FnOnce() -> T) -> &mut T {
        let holders = self.0.entry(id).or_default();
        let position = holders.iter().rposition(|(born_ns, _)| *born_ns <= time_ns);
        if position.is_none() {
            holders.insert(0, (0, older()));
        }
        &mut holders[position.unwrap_or(0)].1
    }

    /// Forgets the holders for which `keeps` gives false. It is told whether each is the latest.
    pub fn retain(&mut self, mut keeps: impl FnMut(u32, &mut T, bool) -> bool) {
        self.0.retain(|id, holders| {
            let mut later = holders.len();
            holders.retain_mut(|(_, holder)| {
                later -= 1;
                keeps(*id, holder, later == 0)
            });
            !holders.is_empty()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_from_before_a_birth_belongs_to_the_earlier_holder() {
        let mut lives = Lives::new();
        lives.begin(7, 100, "second");
        lives.begin(7, 200, "third");
        let holders = [50, 99, 100, 250].map(|time_ns| *lives.at(7, time_ns, || "first"));
        assert_eq!(holders, ["first", "first", "second", "third"]);
    }
}
