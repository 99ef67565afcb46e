//! Values by ranges of addresses, of which a later one covers what was there.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Debug, Clone)]
pub struct RangeMap<T> {
    /// From each start to its end and its value. No two overlap.
    ranges: BTreeMap<u64, (u64, T)>,
}

impl<T> Default for RangeMap<T> {
    fn default() -> Self {
        Self { ranges: BTreeMap::new() }
    }
}

impl<T: Clone> RangeMap<T> {
    pub fn len(&self) -> usize {
        self.ranges.len()
    }

    pub fn get(&self, address: u64) -> Option<&T> {
        let (_, (end, value)) = self.ranges.range(..=address).next_back()?;
        (address < *end).then_some(value)
    }

    pub fn insert(&mut self, range: Range<u64>, value: T) {
        if range.is_empty() {
            return;
        }
        self.split_at(range.start);
        self.split_at(range.end);
        while let Some((&covered, _)) = self.ranges.range(range.clone()).next() {
            self.ranges.remove(&covered);
        }
        self.ranges.insert(range.start, (range.end, value));
    }

    fn split_at(&mut self, address: u64) {
        if let Some((_, (end, value))) = self.ranges.range_mut(..address).next_back()
            && *end > address
        {
            let upper = (std::mem::replace(end, address), value.clone());
            self.ranges.insert(address, upper);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_painting_an_array() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..200 {
            let (mut map, mut painted) = (RangeMap::default(), [None; 64]);
            for value in 0..12 {
                let range = random.u64(0..64)..random.u64(0..=64);
                map.insert(range.clone(), value);
                for address in range {
                    painted[address as usize] = Some(value);
                }
            }
            assert!((0..64).map(|address| map.get(address).copied()).eq(painted));
        }
    }
}
