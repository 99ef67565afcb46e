//! Measures a PMU by trial. Tables say what a CPU should have; hypervisors, errata and other
//! users decide what is left.

use crate::analysis::multiplex::{Demand, FIRST_FIXED, Hardware, Occupancy, general_mask};
use crate::events::cores::Vendor;
use crate::events::{Event, Pmu, Source};
use crate::kernel::descriptor::Member;
use crate::kernel::trial::{self, Draft};

/// Fixed counters have the bits below the metrics'.
const MOST_FIXED: u32 = 16;

pub fn member(event: &Event, pmu: &Pmu) -> Option<Member> {
    Some(Member { encoding: event.source_on(&pmu.name)?.encoding, modifiers: event.modifiers })
}

pub struct PmuProbe<'a> {
    pmu: &'a Pmu,
    general: u32,
    /// An event that any general counter takes, and no fixed one.
    filler: Member,
    /// A group that fills the general counters, and each fixed one that an event was found to use.
    /// While it is open, the driver does not set its buffers up anew for each trial.
    full: Draft,
    /// An event for each of those fixed counters, and that counter's bit.
    fixed: Vec<(Member, u64)>,
    known: Vec<(Member, Demand)>,
}

impl<'a> PmuProbe<'a> {
    /// Absent if nothing opens on the PMU.
    pub fn begin(pmu: &'a Pmu, events: &[Event]) -> Option<Self> {
        let listed = events.iter().filter_map(|event| member(event, pmu));
        trial::filler(pmu).into_iter().chain(listed).find_map(|filler| {
            let mut full = Draft::default();
            let general = full.fill(filler, trial::MOST_COUNTERS);
            (general > 0).then(|| Self {
                pmu,
                general,
                filler,
                full,
                fixed: Vec::new(),
                known: Vec::new(),
            })
        })
    }

    /// The PMU with nobody else on it.
    pub fn hardware(&mut self, events: &[Event]) -> Hardware {
        let demand = |event: &Event| {
            Some(self.demand(event.source_on(&self.pmu.name)?, member(event, self.pmu)?))
        };
        let demands = events.iter().map(demand).map(Option::unwrap_or_default).collect();
        Hardware { general: self.general, demands, ..Hardware::default() }
    }

    fn demand(&mut self, source: &Source, member: Member) -> Demand {
        let documented = Demand::documented(self.pmu, source, self.general);
        if self.pmu.needs_slots(source) {
            return documented;
        }
        if let Some((_, demand)) =
            self.known.iter().find(|(known, _)| known.encoding == member.encoding)
        {
            return *demand;
        }
        let copies = Draft::default().fill(member, self.general + 1);
        // Only an event with more or fewer places than the general counters can have a fixed one.
        let fixed = if copies == self.general { 0 } else { self.fixed_counter(member, documented) };
        let general = copies.saturating_sub(u32::from(fixed != 0)).min(self.general);
        // Arm chains two counters for a 64-bit event.
        let chained = self.pmu.cpu.vendor == Vendor::Arm && fixed == 0;
        let paired = (documented.paired || chained) && general == self.general / 2;
        let mask = match documented.general() {
            _ if copies == 0 || paired => general_mask(self.general),
            mask if mask.count_ones() == general => mask,
            _ => general_mask(general),
        };
        let demand = Demand { counters: mask | fixed, paired, ..documented };
        self.known.push((member, demand));
        demand
    }

    /// The bit of the fixed counter that takes this event, or 0.
    fn fixed_counter(&mut self, member: Member, documented: Demand) -> u64 {
        // With the documented numbers, this machine gets the same plan as its description.
        let spare = (0..MOST_FIXED).rev().map(|number| 1 << (FIRST_FIXED + number));
        let mut bits = std::iter::once(documented.fixed()).chain(spare);
        let unused = bits.find(|bit| *bit != 0 && self.fixed.iter().all(|(_, used)| used != bit));
        if let Some(bit) = unused
            && self.full.add(member)
        {
            self.fixed.push((member, bit));
            return bit;
        }
        let mut draft = Draft::default();
        draft.fill(self.filler, self.general);
        if !draft.add(member) {
            return 0;
        }
        self.fixed.iter().find(|(rival, _)| !draft.would_take(*rival)).map_or(0, |(_, bit)| *bit)
    }

    /// What others have pinned on the CPU that this thread is on, and what else they have there.
    /// The latter does not come before events that are themselves opened on a CPU.
    pub fn others(&self, per_cpu: bool) -> (Vec<Demand>, Vec<Demand>) {
        let mut all = self.held(per_cpu);
        if per_cpu || all.is_empty() {
            return (all, Vec::new());
        }
        let pinned = self.held(true);
        if pinned.len() >= all.len() {
            return (all, Vec::new());
        }
        for demand in &pinned {
            all.remove(all.iter().position(|other| other == demand).unwrap_or(0));
        }
        (pinned, all)
    }

    /// What others hold on the CPU that this thread is on, as far as the events measured can tell.
    /// With `pinned`, only what they have pinned.
    pub fn held(&self, pinned: bool) -> Vec<Demand> {
        let runs = |member: Member, copies: u32, beside: &[Member]| {
            let members: Vec<Member> = beside
                .iter()
                .copied()
                .chain(std::iter::repeat_n(member, copies as usize))
                .collect();
            trial::runs(&trial::safe_to_run(self.pmu, members), pinned)
        };
        let on_fixed: Vec<Member> = self.fixed.iter().map(|(member, _)| *member).collect();
        if runs(self.filler, self.general, &on_fixed) {
            return Vec::new();
        }
        let most = |member, limit| trial::most_that_run(member, limit, pinned);
        let (all, free) = (general_mask(self.general), most(self.filler, self.general));
        let mut held = vec![Demand::any_of(all); (self.general - free) as usize];
        // Other people's events move out of the way, unless they too are restricted to those
        // counters.
        let mut masks: Vec<(u64, Member)> = (self.known.iter())
            .filter(|(_, demand)| {
                demand.fixed() == 0 && demand.counters != all && demand.register.is_none()
            })
            .map(|(member, demand)| (demand.counters, *member))
            .collect();
        masks.sort_by_key(|(mask, _)| (mask.count_ones(), *mask));
        masks.dedup_by_key(|(mask, _)| *mask);
        for (mask, member) in masks {
            let found = most(member, mask.count_ones().min(free));
            for index in 0..held.len() {
                if held[index].counters == all && room(&held, mask) > found {
                    held[index].counters = mask;
                }
            }
        }
        for &(member, bit) in &self.fixed {
            if !runs(self.filler, free, &[member]) {
                let moves = |(member, demand): &(Member, Demand)| {
                    demand.counters != bit || runs(*member, 1, &[])
                };
                held.push(Demand::any_of(if self.known.iter().all(moves) {
                    bit | all
                } else {
                    bit
                }));
            }
        }
        held
    }
}

fn room(held: &[Demand], mask: u64) -> u32 {
    Occupancy::default().with(held).room_for(Demand::any_of(mask))
}
