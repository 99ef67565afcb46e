//! Who competes for what, in one sentence.

use std::collections::BTreeSet;

use super::counters::Register;
use super::{Demand, Forecast, Occupancy, Problem, general_mask};
use crate::events::Event;
use crate::events::pmu::format_ranges;
use crate::text;

/// Events that want more of something than there is.
struct Shortage {
    /// Wanted, as a multiple of what there is.
    load: f64,
    sentence: String,
}

/// Names the scarcest thing. `holder` is whoever has the counters that are not free.
pub fn contention(problem: &Problem, events: &[Event], holder: &str) -> String {
    let given = problem.as_given();
    let members = given.iter().flat_map(|bundle| &bundle.members).copied();
    let members: BTreeSet<usize> =
        members.filter(|event| problem.demand(*event).counters != 0).collect();
    let rivals = Rivals { problem, events, members };
    let for_registers = Register::ALL.iter().filter_map(|register| rivals.for_register(*register));
    let worst = for_registers
        .chain(rivals.for_erratum())
        .chain(rivals.for_counters())
        .reduce(|worst, next| if next.load > worst.load { next } else { worst });
    let mut sentence = match worst {
        _ if rivals.members.is_empty() && !problem.oversized.is_empty() => {
            "No group of this list fits its counters".into()
        }
        _ if rivals.members.is_empty() => "No event of this list needs one of its counters".into(),
        _ if Forecast::of(problem, &given).is_steady() => {
            "Every event has a counter of its own, so none takes turns".into()
        }
        _ if given.iter().any(|bundle| bundle.exclusive) => {
            "A group marked :e runs alone, so the others wait for it".into()
        }
        Some(shortage) => shortage.sentence,
        None if problem.doubled => {
            "Each thread's own counters compete with those of the totals".into()
        }
        None => "The groups do not all fit at once, so they take turns".into(),
    };
    if let taken @ 1.. = problem.hardware.taken() {
        sentence += &format!("; {holder} holds {}", text::plural(taken, "counter"));
    }
    sentence + "."
}

struct Rivals<'a> {
    problem: &'a Problem,
    events: &'a [Event],
    members: BTreeSet<usize>,
}

impl Rivals<'_> {
    fn those(&self, wanted: impl Fn(Demand) -> bool) -> Vec<usize> {
        self.members.iter().copied().filter(|event| wanted(self.problem.demand(*event))).collect()
    }

    /// The subject of a sentence, and the ending that its verb takes.
    fn subject(&self, rivals: &[usize]) -> (String, &'static str) {
        let name = |event: &usize| text::printable(&self.events[*event].name);
        match rivals {
            [only] => (name(only), "s"),
            [one, other] if name(one) != name(other) => {
                (format!("{} and {}", name(one), name(other)), "")
            }
            _ => (text::plural(rivals.len(), "event"), ""),
        }
    }

    fn for_register(&self, register: Register) -> Option<Shortage> {
        let rivals = self.those(|demand| demand.register.is_some_and(|(kind, _)| kind == register));
        let values: BTreeSet<_> =
            rivals.iter().map(|event| self.problem.demand(*event).register).collect();
        if values.len() <= register.copies() {
            return None;
        }
        let (who, place) = (self.subject(&rivals).0, register.place());
        Some(Shortage {
            load: values.len() as f64 / register.copies() as f64,
            sentence: format!("{who} need different values in {place}, so they take turns"),
        })
    }

    fn for_erratum(&self) -> Option<Shortage> {
        let hardware = &self.problem.hardware;
        let left = hardware.halved()?;
        let wanted = self.wanting(general_mask(hardware.general)).len() as u32;
        let culprits = self.those(|demand| demand.halves_to.is_some());
        if wanted <= left || culprits.is_empty() {
            return None;
        }
        let (who, s) = self.subject(&culprits);
        Some(Shortage {
            load: f64::from(wanted) / f64::from(left),
            sentence: format!(
                "{who} hit{s} an SMT erratum of this CPU, for which the kernel allows only \
                 {left} of the {} general counters",
                hardware.general
            ),
        })
    }

    /// The events that must have one of these counters.
    fn wanting(&self, mask: u64) -> Vec<usize> {
        let hardware = &self.problem.hardware;
        let mut rivals = self.those(|demand| demand.counters & !mask == 0);
        if mask != general_mask(hardware.general) {
            return rivals;
        }
        // Those that find their fixed counter taken spill over to the general ones.
        let mut fixed_counters = Occupancy::default();
        for held in hardware.held.iter().chain(&hardware.borrowed) {
            fixed_counters.take(Demand::any_of(held.fixed()));
        }
        for event in self.those(|demand| demand.fixed() != 0 && demand.general() != 0) {
            if !fixed_counters.take(Demand::any_of(self.problem.demand(event).fixed())) {
                rivals.push(event);
            }
        }
        rivals
    }

    fn for_counters(&self) -> Vec<Shortage> {
        let mut masks = BTreeSet::new();
        for event in self.those(Demand::takes_a_counter) {
            let demand = self.problem.demand(event);
            masks.insert(if demand.general() == 0 { demand.counters } else { demand.general() });
        }
        let all = general_mask(self.problem.hardware.general);
        masks.into_iter().chain([all]).filter_map(|mask| self.for_mask(mask)).collect()
    }

    fn for_mask(&self, mask: u64) -> Option<Shortage> {
        let (hardware, rivals) = (&self.problem.hardware, self.wanting(mask));
        let wanted: u32 =
            rivals.iter().map(|event| 1 + u32::from(self.problem.demand(*event).paired)).sum();
        let free = hardware.leftover().room_for(Demand::any_of(mask));
        if wanted <= free {
            return None;
        }
        let (who, s) = self.subject(&rivals);
        let numbers: Vec<u32> = (0..hardware.general).filter(|bit| mask >> bit & 1 == 1).collect();
        let sentence = match numbers[..] {
            _ if free == 0 => format!("{who} find{s} no free counter"),
            [] => format!("{who} need{s} the same fixed counter, so they take turns"),
            _ if mask == general_mask(hardware.general) => {
                let counters = text::plural(free as usize, "general counter");
                format!("{who} take{s} turns on {counters}")
            }
            [only] => format!("{who} can only use counter {only}, so they take turns"),
            _ => {
                let numbers = format_ranges(&numbers);
                format!("{who} can only use counters {numbers}, so they take turns")
            }
        };
        Some(Shortage { load: f64::from(wanted) / f64::from(free), sentence })
    }
}
