//! Scaling. Each descriptor is scaled by its own times before anything is added up.

use std::sync::Arc;

use super::ids::{CounterId, GroupId};
use super::setup::{Group, Setup};
use super::snapshot::{Reading, Site};
use crate::events::Domain;

/// One event over some descriptors.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ScaledCount {
    pub raw: u64,
    /// Time in which it should have counted.
    pub enabled_ns: u64,
    pub running_ns: u64,
    /// The scaled sum of the descriptors that ran at all.
    scaled: f64,
    /// Enabled time of the descriptors that never ran.
    unseen_ns: u64,
    inexact: bool,
    /// Some reading did not span its interval exactly.
    partial: bool,
    /// Some reading was dropped, as it `has_jumped`.
    jumped: bool,
}

impl ScaledCount {
    fn of(raw: u64, enabled_ns: u64, running_ns: u64, partial: bool) -> Self {
        let enabled_ns = enabled_ns.max(running_ns);
        let starved = running_ns == 0 && enabled_ns > 0;
        let whole = running_ns == enabled_ns;
        Self {
            raw,
            enabled_ns,
            running_ns,
            scaled: if whole {
                raw as f64
            } else if starved {
                0.0
            } else {
                raw as f64 * enabled_ns as f64 / running_ns as f64
            },
            unseen_ns: if starved { enabled_ns } else { 0 },
            inexact: partial || !whole,
            partial,
            jumped: false,
        }
    }

    /// Another thread, CPU or stretch of time.
    fn plus(self, other: Self) -> Self {
        Self {
            raw: self.raw.saturating_add(other.raw),
            enabled_ns: self.enabled_ns.saturating_add(other.enabled_ns),
            running_ns: self.running_ns.saturating_add(other.running_ns),
            scaled: self.scaled + other.scaled,
            unseen_ns: self.unseen_ns.saturating_add(other.unseen_ns),
            inexact: self.inexact || other.inexact,
            partial: self.partial || other.partial,
            jumped: self.jumped || other.jumped,
        }
    }

    /// Another copy of the event, which took turns with this one over the same time.
    fn alongside(self, other: Self) -> Self {
        if let Some(whole) =
            [self, other].into_iter().find(|copy| copy.is_exact() && copy.running_ns > 0)
        {
            return whole;
        }
        let running_ns = self.running_ns.saturating_add(other.running_ns);
        let enabled_ns = self.enabled_ns.max(other.enabled_ns);
        let weighted = |copy: Self| {
            copy.value().unwrap_or(0.0) * copy.running_ns as f64 / running_ns.max(1) as f64
        };
        Self {
            raw: self.raw.saturating_add(other.raw),
            enabled_ns,
            running_ns: running_ns.min(enabled_ns),
            scaled: weighted(self) + weighted(other),
            unseen_ns: if running_ns == 0 { enabled_ns } else { 0 },
            inexact: self.inexact || other.inexact,
            partial: self.partial || other.partial,
            jumped: self.jumped || other.jumped,
        }
    }

    /// Descriptors that never ran are taken to go at the others' rate. Absent if none ran.
    pub fn value(self) -> Option<f64> {
        match self.unseen_ns {
            // A thread's row can have a count without time, which an earlier interval held back.
            0 if self.inexact && self.running_ns == 0 && self.raw == 0 => None,
            0 => Some(self.scaled),
            _ if self.running_ns == 0 => None,
            unseen => Some(
                self.scaled * self.enabled_ns as f64
                    / self.enabled_ns.saturating_sub(unseen).max(1) as f64,
            ),
        }
    }

    pub fn is_exact(self) -> bool {
        !self.inexact
    }

    /// Whether a read failed or a descriptor was reopened, which `counted` does not show.
    pub fn is_partial(self) -> bool {
        self.partial
    }

    pub fn has_jumped(self) -> bool {
        self.jumped
    }

    /// The share of its time in which it counted. Absent if the target never ran.
    pub fn counted(self) -> Option<f64> {
        (self.enabled_ns > 0).then(|| self.running_ns as f64 / self.enabled_ns as f64)
    }
}

#[derive(Debug, Clone, PartialEq)]
struct GroupCounts {
    group: Arc<Group>,
    /// One for each member.
    counts: Vec<ScaledCount>,
}

impl GroupCounts {
    fn is_beside(&self, next: &Self) -> bool {
        self.group.layout == next.group.layout && self.group.pmu == next.group.pmu
    }

    fn has_same_shape(&self, other: &Self) -> bool {
        let (one, other) = (&self.group, &other.group);
        Arc::ptr_eq(one, other)
            || (&one.pmu, &one.members, &one.shadowed)
                == (&other.pmu, &other.members, &other.shadowed)
    }
}

/// The groups that were open together on one PMU.
#[derive(Debug, Clone, Copy)]
pub struct Layout<'a>(&'a [GroupCounts]);

impl Layout<'_> {
    pub fn holds(self, counter: CounterId) -> bool {
        self.0.iter().any(|counts| counts.group.members.contains(&counter))
    }

    pub fn holds_in_one_group(self, counters: &[CounterId]) -> bool {
        self.0.iter().any(|counts| counters.iter().all(|id| counts.group.members.contains(id)))
    }

    /// For how long the target ran under it.
    pub fn enabled_ns(self) -> u64 {
        let leaders = self.0.iter().filter_map(|group| group.counts.first());
        leaders.map(|leader| leader.enabled_ns).max().unwrap_or(0)
    }
}

/// A count for each member of each group. A sum of intervals keeps the groups of past layouts,
/// which the setup has dropped.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ScaledCounts {
    /// Those of one layout on one PMU are adjacent.
    groups: Vec<GroupCounts>,
}

impl ScaledCounts {
    pub fn of<'a>(
        setup: &Setup,
        readings: impl IntoIterator<Item = &'a Reading>,
        skew_ns: u64,
    ) -> Self {
        let empty = |group: &Arc<Group>| GroupCounts {
            group: group.clone(),
            counts: vec![ScaledCount::default(); group.members.len()],
        };
        let mut scaled = Self { groups: setup.groups.iter().map(empty).collect() };
        scaled.refill(setup, &readings.into_iter().collect::<Vec<_>>(), skew_ns);
        scaled
    }

    /// Replaces the counts with those of other readings. It must have been made from this setup.
    pub fn refill(&mut self, setup: &Setup, readings: &[&Reading], skew_ns: u64) {
        for group in &mut self.groups {
            group.counts.fill(ScaledCount::default());
        }
        let place = |reading: &Reading| (reading.site, setup.group(reading.group).layout);
        for readings in readings.chunk_by(|one, next| place(one) == place(next)) {
            self.add_site(&SiteReadings { setup, readings, skew_ns });
        }
    }

    fn add_site(&mut self, site: &SiteReadings<'_>) {
        for reading in site.readings {
            let due_ns = site.due_ns(reading);
            let at = self.groups.partition_point(|known| known.group.id < reading.group);
            let has_jumped = has_jumped(reading, site.setup);
            for (sum, raw) in self.groups[at].counts.iter_mut().zip(&reading.values) {
                *sum = sum.plus(if has_jumped {
                    ScaledCount { jumped: true, ..ScaledCount::of(0, due_ns, 0, true) }
                } else {
                    ScaledCount::of(*raw, due_ns, reading.running_ns, reading.partial)
                });
            }
        }
    }

    /// Adds a later interval of the same events and target.
    pub fn add(&mut self, later: &Self) {
        for layout in later.groups.chunk_by(GroupCounts::is_beside) {
            let Some(start) = self.place_for(layout, later) else {
                self.groups.extend_from_slice(layout);
                continue;
            };
            for (sums, added) in self.groups[start..].iter_mut().zip(layout) {
                if !Arc::ptr_eq(&sums.group, &added.group) {
                    sums.group = added.group.clone();
                }
                for (sum, count) in sums.counts.iter_mut().zip(&added.counts) {
                    *sum = sum.plus(*count);
                }
            }
        }
    }

    /// Where this layout's sums are, or those of a closed one just like it. Sharing these keeps a
    /// run that changes back and forth between layouts in bounded memory.
    fn place_for(&self, layout: &[GroupCounts], later: &Self) -> Option<usize> {
        let (mut start, mut alike) = (0, None);
        for known in self.groups.chunk_by(GroupCounts::is_beside) {
            let id = known[0].group.id;
            if known.len() == layout.len()
                && known.iter().zip(layout).all(|(one, other)| one.has_same_shape(other))
            {
                if id == layout[0].group.id {
                    return Some(start);
                }
                if later.groups().all(|group| group.id != id) {
                    alike = Some(start);
                }
            }
            start += known.len();
        }
        alike
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().map(|counts| &*counts.group)
    }

    pub fn layouts<'a>(&'a self, pmu: &str) -> impl Iterator<Item = Layout<'a>> {
        let all = self.groups.chunk_by(GroupCounts::is_beside);
        all.filter(move |groups| groups[0].group.pmu == pmu).map(Layout)
    }

    pub fn of_layouts(layouts: &[Layout<'_>]) -> Self {
        Self { groups: layouts.iter().flat_map(|layout| layout.0).cloned().collect() }
    }

    /// The times of a group, with its leader's count.
    pub fn group(&self, id: GroupId) -> ScaledCount {
        let found = self.groups.iter().find(|counts| counts.group.id == id);
        found.and_then(|found| found.counts.first()).copied().unwrap_or_default()
    }

    /// A counter over all its copies, on one PMU or on all. Where a group holds it together with
    /// all of `beside`, only such groups are used, so that a ratio compares the same moments.
    pub fn counter(
        &self,
        counter: CounterId,
        beside: &[CounterId],
        pmu: Option<&str>,
    ) -> ScaledCount {
        let mut sum = ScaledCount::default();
        for layout in self.groups.chunk_by(GroupCounts::is_beside) {
            let first = &layout[0].group;
            if first.domain == Domain::Core && pmu.is_some_and(|pmu| first.pmu != pmu) {
                continue;
            }
            let join = |copies: Option<ScaledCount>, copy: ScaledCount| {
                Some(copies.map_or(copy, |copies| copies.alongside(copy)))
            };
            let (mut together, mut counting) = (None, None);
            for GroupCounts { group, counts } in layout {
                let Some(at) = group.members.iter().position(|member| *member == counter) else {
                    continue;
                };
                let holds_all = beside.iter().all(|other| group.members.contains(other));
                if beside.len() > 1 && holds_all && counts[at].running_ns > 0 {
                    together = join(together, counts[at]);
                }
                if !group.shadowed.contains(&counter) {
                    counting = join(counting, counts[at]);
                }
            }
            if let Some(count) = together.or(counting) {
                sum = sum.plus(count);
            }
        }
        sum
    }
}

/// Intel's driver can let `slots` go on from the 2^47 that another user's event left in the
/// register. No core counts a hundred of anything in a nanosecond.
pub fn has_jumped(reading: &Reading, setup: &Setup) -> bool {
    let is_jump = |raw: &u64| *raw >= 1 << 46 && raw / 100 > reading.running_ns;
    reading.values.iter().any(is_jump) && setup.group(reading.group).domain == Domain::Core
}

/// The readings of one thread or CPU under one layout. They shared the same stretch of time.
struct SiteReadings<'a> {
    setup: &'a Setup,
    readings: &'a [&'a Reading],
    skew_ns: u64,
}

impl SiteReadings<'_> {
    /// The time in which a group should have counted. For a pinned group and on a hybrid CPU, that
    /// is not the kernel's enabled time.
    fn due_ns(&self, reading: &Reading) -> u64 {
        let group = self.setup.group(reading.group);
        match group.domain {
            // These never take turns, but an inherited counter's clocks can start a moment apart.
            Domain::Software if reading.running_ns > 0 => return reading.running_ns,
            Domain::Software | Domain::Uncore => return reading.enabled_ns,
            Domain::Core if matches!(reading.site, Site::Slices(_)) => return reading.enabled_ns,
            Domain::Core => {}
        }
        let mut due_ns = reading.enabled_ns;
        if group.pinned {
            // A pinned group that loses its counters stops both clocks, and would pass for exact.
            let mut longest = 0;
            for other in self.readings {
                let is_comparable = match self.setup.group(other.group).domain {
                    Domain::Core => true,
                    // Software groups count on when a layout closes.
                    Domain::Software => group.layout == self.setup.layout,
                    Domain::Uncore => false,
                };
                if is_comparable {
                    longest = longest.max(other.enabled_ns);
                }
            }
            if due_ns == 0 || longest - due_ns > self.skew_ns.saturating_add(longest / 20) {
                due_ns = longest;
            }
        }
        if self.setup.is_hybrid() && !matches!(reading.site, Site::Cpu(_)) {
            // A task's group stays enabled while the task is on the other core type.
            let everywhere: f64 =
                self.setup.cores.iter().map(|core| self.presence(&core.pmu)).sum();
            let here = if everywhere > 0.0 {
                self.presence(&group.pmu) / everywhere
            } else {
                1.0 / self.setup.cores.len() as f64
            };
            let resident_ns = (due_ns as f64 * here) as u64;
            let slack_ns = self.skew_ns.saturating_add(due_ns / 500).min(resident_ns / 4);
            due_ns = if resident_ns <= reading.running_ns.saturating_add(slack_ns) {
                reading.running_ns
            } else {
                resident_ns
            };
        }
        due_ns
    }

    /// The share of the task's time that it seems to have spent on one core type.
    fn presence(&self, pmu: &str) -> f64 {
        let (mut seen, mut predicted, mut best, mut witnessed) = (0.0, 0.0, 0.0_f64, false);
        for reading in self.readings.iter().filter(|reading| reading.enabled_ns > 0) {
            let group = self.setup.group(reading.group);
            if group.pmu == pmu {
                let (share, expected) = (
                    reading.running_ns as f64 / reading.enabled_ns as f64,
                    group.predicted.unwrap_or(1.0),
                );
                (seen, predicted, best) = (seen + share, predicted + expected, best.max(share));
                witnessed |= expected >= 1.0;
            }
        }
        // A group that is never rotated out runs exactly while the task is there.
        if witnessed || predicted == 0.0 { best } else { best.max(seen / predicted) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::figures::Count;
    use crate::analysis::setup::Counter;
    use crate::message::Unavailable;

    #[test]
    fn a_jump_of_slots_is_no_count_but_a_long_run_is() {
        let mut setup = Setup::default();
        let group = setup.add_group(Group::new("cpu", Domain::Core, vec![CounterId(0)]));
        let slots = Counter::default();
        let value_and_reason = |raw: u64, running_ns: u64| {
            let (site, enabled_ns, values) = (Site::Cpu(0), running_ns.max(1), vec![raw]);
            let reading = Reading { site, group, enabled_ns, running_ns, values, partial: false };
            let scaled = ScaledCounts::of(&setup, [&reading], 0).counter(CounterId(0), &[], None);
            let count = Count::new(&slots, scaled);
            (count.value, count.reason(&slots).cloned())
        };
        assert_eq!(value_and_reason(1 << 47, 1_000_000_000), (None, Some(Unavailable::Jumped)));
        assert_eq!(value_and_reason(1 << 47, 7_200_000_000_000), (Some(2_f64.powi(47)), None));
        assert_eq!(value_and_reason(0, 0), (None, Some(Unavailable::Starved)));
    }
}
