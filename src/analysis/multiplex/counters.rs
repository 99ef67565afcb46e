//! What an event needs of a PMU, and whether it can have that beside other events.

use crate::events::{Pmu, Source};

/// Counter masks are numbered as in the x86 driver: general, fixed, then the topdown metrics.
pub const FIRST_FIXED: u32 = 32;
const FIRST_METRIC: u32 = 48;
const COUNTERS: usize = 56;

pub const fn general_mask(counters: u32) -> u64 {
    (1 << counters) - 1
}

/// An Intel register beside the counters. Events share one only if they want the same value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Register {
    Frontend,
    LoadLatency,
    Offcore,
}

impl Register {
    pub const ALL: [Self; 3] = [Self::Frontend, Self::LoadLatency, Self::Offcore];

    pub fn copies(self) -> usize {
        if self == Self::Offcore { 2 } else { 1 }
    }

    /// For use in a sentence.
    pub fn place(self) -> &'static str {
        match self {
            Self::Frontend => "the one frontend register",
            Self::LoadLatency => "the one load-latency register",
            Self::Offcore => "the two offcore registers",
        }
    }

    fn named(term: &str) -> Self {
        match term {
            "frontend" => Self::Frontend,
            "ldlat" => Self::LoadLatency,
            _ => Self::Offcore,
        }
    }
}

/// The default needs nothing, like a software event in a hardware group.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Demand {
    /// Any one of these counters.
    pub counters: u64,
    /// It takes two of them.
    pub paired: bool,
    pub register: Option<(Register, u64)>,
    /// While it counts, only this many general counters may be in use. Sandy Bridge to Haswell
    /// leak some events into the other thread's counters, and the driver works around that so.
    pub halves_to: Option<u32>,
}

impl Demand {
    pub fn any_of(counters: u64) -> Self {
        Self { counters, ..Self::default() }
    }

    /// What the vendor documents for an event, on a PMU with this many general counters.
    pub fn documented(pmu: &Pmu, source: &Source, general: u32) -> Self {
        let constraint = pmu.constraint(source);
        let bit =
            |first: u32, number: Option<u8>| number.map_or(0, |n| 1 << (first + u32::from(n)));
        let counters = constraint.general & general_mask(general)
            | bit(FIRST_FIXED, constraint.fixed)
            | bit(FIRST_METRIC, constraint.metric);
        Self {
            counters: if counters == 0 { general_mask(general) } else { counters },
            paired: constraint.pair,
            register: constraint
                .register
                .map(|wanted| (Register::named(wanted.name), wanted.value)),
            halves_to: constraint.leaks.then_some(general / 2),
        }
    }

    pub fn general(self) -> u64 {
        self.counters & general_mask(FIRST_FIXED)
    }

    pub fn fixed(self) -> u64 {
        self.counters & general_mask(FIRST_METRIC) & !general_mask(FIRST_FIXED)
    }

    /// It takes a general or a fixed counter, as topdown metrics and software events do not.
    pub fn takes_a_counter(self) -> bool {
        self.counters & general_mask(FIRST_METRIC) != 0
    }
}

/// One PMU, as the events of a list meet it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Hardware {
    pub general: u32,
    /// One per event of the list.
    pub demands: Vec<Demand>,
    /// The pinned events of others, which the kernel places before all of ours.
    pub held: Vec<Demand>,
    /// The flexible, system-wide events of others. They come after a task's pinned groups, and
    /// before its queue.
    pub borrowed: Vec<Demand>,
}

impl Hardware {
    /// The PMU before any of our events is on it.
    pub fn leftover(&self) -> Occupancy {
        Occupancy::default().with(&self.held).with(&self.borrowed)
    }

    /// With SMT off, no event halves the counters.
    pub fn without_smt(mut self) -> Self {
        for demand in &mut self.demands {
            demand.halves_to = None;
        }
        self
    }

    /// How many general counters are left, if some event of the list halves them.
    pub fn halved(&self) -> Option<u32> {
        self.demands.iter().find_map(|demand| demand.halves_to)
    }

    /// How many counters others have.
    pub fn taken(&self) -> usize {
        self.held.len() + self.borrowed.len()
    }

    pub fn free_general(&self) -> u32 {
        self.leftover().room_for(Demand::any_of(general_mask(self.general)))
    }
}

/// The events that are on a PMU at one moment.
#[derive(Debug, Clone, Copy)]
pub struct Occupancy {
    used: u64,
    /// For each counter in use, those that its event could move to.
    choices: [u64; COUNTERS],
    registers: [[Option<u64>; 2]; 3],
    /// The most general counters that may be in use.
    limit: Option<u32>,
}

impl Default for Occupancy {
    fn default() -> Self {
        Self { used: 0, choices: [0; COUNTERS], registers: [[None; 2]; 3], limit: None }
    }
}

impl Occupancy {
    /// Adds an event, moving others if that makes room. After a failure a part of it may remain.
    pub fn take(&mut self, demand: Demand) -> bool {
        if let Some((register, value)) = demand.register {
            let copies = &mut self.registers[register as usize][..register.copies()];
            match copies.iter_mut().find(|copy| copy.is_none_or(|held| held == value)) {
                Some(copy) => *copy = Some(value),
                None => return false,
            }
        }
        if demand.counters == 0 {
            return true;
        }
        self.limit = self.limit.or(demand.halves_to);
        self.place(demand.counters, &mut 0)
            && (!demand.paired || self.place(demand.counters, &mut 0))
            && self.limit.is_none_or(|most| self.general_in_use() <= most)
    }

    fn general_in_use(&self) -> u32 {
        (self.used & general_mask(FIRST_FIXED)).count_ones()
    }

    pub fn limited_to(self, general: Option<u32>) -> Self {
        Self { limit: self.limit.or(general), ..self }
    }

    /// Adds those of the events that fit.
    pub fn with(mut self, demands: &[Demand]) -> Self {
        for demand in demands {
            self.take(*demand);
        }
        self
    }

    /// How many such events could still be added.
    pub fn room_for(mut self, demand: Demand) -> u32 {
        let mut added = 0;
        while added < demand.counters.count_ones() && self.take(demand) {
            added += 1;
        }
        added
    }

    /// One augmenting path of a bipartite matching.
    fn place(&mut self, choices: u64, tried: &mut u64) -> bool {
        // The highest first: others cannot use a fixed counter, and masks favour the low ones.
        if let Some(free) = (choices & !self.used).checked_ilog2() {
            self.used |= 1 << free;
            self.choices[free as usize] = choices;
            return true;
        }
        let mut untried = choices & !*tried;
        *tried |= choices;
        while let Some(counter) = untried.checked_ilog2() {
            untried ^= 1 << counter;
            if self.place(self.choices[counter as usize], tried) {
                self.choices[counter as usize] = choices;
                return true;
            }
        }
        false
    }
}
