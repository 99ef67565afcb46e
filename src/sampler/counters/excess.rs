//! Keeps the rows of threads from adding up to more than the total.
//!
//! Rows are read a moment after the totals, and what they gained in that moment belongs to the next
//! interval. What a thread counted after it left the cgroup belongs to none.

use std::collections::BTreeMap;

use crate::analysis::ids::GroupId;
use crate::analysis::snapshot::{Reading, Site};

/// A part of a row's count that was taken out of this interval.
#[derive(Debug, PartialEq, Eq)]
pub struct Cut {
    pub row: usize,
    pub group: GroupId,
    pub member: usize,
    pub amount: u64,
    /// It is too large for it not to matter that we cannot tell which row gained it.
    pub is_guess: bool,
}

/// Takes the excess from rows that `has_left` names, and then from the largest.
pub fn cut_to_totals(
    rows: &mut [Reading],
    totals: &[Reading],
    has_left: impl Fn(usize) -> bool,
) -> Vec<Cut> {
    let position = |reading: &Reading| match reading.site {
        Site::Row(position) | Site::Slices(position) => position as usize,
        Site::Task(_) | Site::Cpu(_) => unreachable!("these are readings of rows"),
    };
    let total_sums = unscaled_sums(totals);
    let mut cuts = Vec::new();
    for (group, sums) in unscaled_sums(rows) {
        let Some(sums) = sums else { continue };
        let total = total_sums.get(&group);
        for (member, sum) in sums.into_iter().enumerate() {
            let mut excess = match total {
                Some(Some(limits)) => sum.saturating_sub(limits[member]),
                Some(None) => 0,
                None => sum,
            };
            while excess > 0 {
                // With no total, other rows bring what an earlier interval held back.
                let may_give = |reading: &&mut Reading| {
                    reading.group == group
                        && reading.values[member] > 0
                        && (total.is_some() || has_left(position(reading)))
                };
                let rank = |row: &&mut Reading| (has_left(position(row)), row.values[member]);
                let Some(giver) = rows.iter_mut().filter(may_give).max_by_key(rank) else { break };
                let amount = excess.min(giver.values[member]);
                let is_guess = amount > 1 + giver.values[member] / 100;
                giver.partial |= is_guess;
                giver.values[member] -= amount;
                excess -= amount;
                cuts.push(Cut { row: position(giver), group, member, amount, is_guess });
            }
        }
    }
    cuts
}

/// Each group's sum for each member, or none if a part of it was multiplexed.
fn unscaled_sums(readings: &[Reading]) -> BTreeMap<GroupId, Option<Vec<u64>>> {
    let mut groups = BTreeMap::new();
    for reading in readings {
        let sums =
            groups.entry(reading.group).or_insert_with(|| Some(vec![0u64; reading.values.len()]));
        if reading.running_ns < reading.enabled_ns {
            *sums = None;
        }
        for (sum, value) in sums.iter_mut().flatten().zip(&reading.values) {
            *sum += value;
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(site: Site, value: u64) -> Reading {
        let (group, values) = (GroupId(0), vec![value]);
        Reading { site, group, enabled_ns: 9, running_ns: 9, values, partial: false }
    }

    fn cut(rows: &[u64], total: Option<u64>, left: usize) -> Vec<(u64, bool)> {
        let row = |(position, value): (usize, &u64)| reading(Site::row(position), *value);
        let mut rows: Vec<Reading> = rows.iter().enumerate().map(row).collect();
        let totals: Vec<Reading> =
            total.map(|sum| reading(Site::Cpu(0), sum)).into_iter().collect();
        cut_to_totals(&mut rows, &totals, |row| row == left);
        rows.iter().map(|row| (row.values[0], row.partial)).collect()
    }

    #[test]
    fn the_largest_row_gives_way_and_is_marked_beyond_a_sliver() {
        assert_eq!(cut(&[100, 1000], Some(1095), 9), [(100, false), (995, false)]);
        assert_eq!(cut(&[100, 1000], Some(900), 9), [(100, false), (800, true)]);
        assert_eq!(cut(&[100, 1000], Some(2000), 9), [(100, false), (1000, false)]);
    }

    #[test]
    fn a_thread_that_left_gives_way_first_even_if_the_cgroup_was_idle() {
        assert_eq!(cut(&[100, 1000], Some(1040), 0), [(40, true), (1000, false)]);
        assert_eq!(cut(&[100, 3], None, 0), [(0, true), (3, false)]);
    }
}
