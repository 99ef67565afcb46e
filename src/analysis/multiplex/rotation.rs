//! The kernel's scheduler: pinned groups first, then a queue that is served until one group does
//! not fit, and whose head goes to the back at every step.

use std::borrow::Borrow;

use super::{Bundle, Demand, Occupancy, Problem, Register};

/// One full turn of the queue.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Forecast {
    /// Steps before the rotation repeats.
    steps: usize,
    /// One per group.
    runs: Vec<Run>,
    /// For each event, the steps in which it is counted. Absent if no group holds it.
    counted: Vec<Option<usize>>,
    /// Group and event, for each copy that can run while a better one does.
    shadowed: Vec<(usize, usize)>,
}

/// A group runs in consecutive steps, up to the one in which it heads the queue.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Run {
    last: usize,
    turns: usize,
}

impl Run {
    fn covers(self, step: usize, steps: usize) -> bool {
        (self.last + steps - step) % steps < self.turns
    }

    fn overlaps(self, other: Self, steps: usize) -> bool {
        self.turns > 0
            && other.turns > 0
            && (self.covers(other.last, steps) || other.covers(self.last, steps))
    }
}

/// One pass over the pinned or the flexible groups.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    pub occupancy: Occupancy,
    begun: bool,
    /// An exclusive group is on the PMU.
    pub closed: bool,
}

impl Pass {
    pub fn new(problem: &Problem) -> Self {
        Self {
            occupancy: Occupancy::default().with(&problem.hardware.held),
            begun: false,
            closed: false,
        }
    }

    /// A failure spoils the pass.
    pub fn admit(&mut self, problem: &Problem, bundle: &Bundle) -> bool {
        let barred = self.closed || (bundle.exclusive && self.begun);
        (self.begun, self.closed) = (true, bundle.exclusive);
        !barred && problem.add_to(&mut self.occupancy, &bundle.members)
    }

    /// A pinned group that fails is switched off, so those behind it still get their try.
    pub fn pin(&mut self, problem: &Problem, bundle: &Bundle) -> bool {
        let mut tried = *self;
        let fits = tried.admit(problem, bundle);
        if fits {
            *self = tried;
        }
        fits
    }

    /// The pass over the queue, after this one over the pinned groups.
    pub fn next(self, problem: &Problem) -> Self {
        Self { occupancy: self.occupancy.with(&problem.hardware.borrowed), begun: false, ..self }
    }

    /// Why a group is not admitted.
    fn obstacle(mut self, problem: &Problem, bundle: &Bundle) -> Obstacle {
        if self.closed || (bundle.exclusive && self.begun) {
            return Obstacle::Exclusive;
        }
        for event in &bundle.members {
            if let register @ Some((kind, _)) = problem.demand(*event).register
                && !self.occupancy.take(Demand { register, ..Demand::default() })
            {
                return Obstacle::Register(kind);
            }
        }
        Obstacle::Counters
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    Counters,
    Register(Register),
    /// It wants the PMU alone, or another group has it so.
    Exclusive,
}

/// One step of a rotation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    /// The groups that count, in the order in which the kernel placed them.
    pub counting: Vec<usize>,
    /// The first group of the queue that does not fit. All behind it wait too.
    pub blocked: Option<(usize, Obstacle)>,
}

/// One full turn of the queue, for a single copy of the groups. A queue that fits never turns.
pub fn steps(problem: &Problem, bundles: &[Bundle]) -> Vec<Step> {
    let (mut pinned, mut queue): (Vec<usize>, Vec<usize>) =
        (0..bundles.len()).partition(|group| bundles[*group].pinned);
    let mut pins = Pass::new(problem);
    pinned.retain(|group| pins.pin(problem, &bundles[*group]));
    let mut steps = Vec::new();
    loop {
        let (mut pass, mut counting) = (pins.next(problem), pinned.clone());
        let mut blocked = None;
        for &group in &queue {
            let before = pass;
            if !pass.admit(problem, &bundles[group]) {
                blocked = Some((group, before.obstacle(problem, &bundles[group])));
                break;
            }
            counting.push(group);
        }
        steps.push(Step { counting, blocked });
        if blocked.is_none() || steps.len() == queue.len() {
            return steps;
        }
        queue.rotate_left(1);
    }
}

impl Forecast {
    pub fn of(problem: &Problem, bundles: &[impl Borrow<Bundle>]) -> Self {
        let bundle = |group: usize| -> &Bundle { bundles[group].borrow() };
        let (pinned, queue): (Vec<usize>, Vec<usize>) =
            (0..bundles.len()).partition(|group| bundle(*group).pinned);
        let laps = 1 + usize::from(problem.doubled);
        let steps = (queue.len() * laps).max(1);
        let mut runs = vec![Run::default(); bundles.len()];
        let mut pins = Pass::new(problem);
        for (place, group) in pinned.iter().cycle().take(pinned.len() * laps).enumerate() {
            if pins.pin(problem, bundle(*group)) && place < pinned.len() {
                runs[*group].turns = steps;
            }
        }
        let start = pins.next(problem);
        for head in 0..queue.len() * laps {
            let mut pass = start;
            for place in (head..steps).chain(0..head) {
                let group = queue[place % queue.len()];
                if !pass.admit(problem, bundle(group)) {
                    break;
                }
                if place < queue.len() {
                    runs[group] = Run { last: place, turns: runs[group].turns + 1 };
                }
            }
        }
        let counted = vec![None; problem.hardware.demands.len()];
        let mut forecast = Self { steps, runs, counted, shadowed: Vec::new() };
        forecast.add_up_copies(bundles);
        forecast
    }

    /// Copies of an event add up only if they never run together. The busiest are kept.
    fn add_up_copies(&mut self, bundles: &[impl Borrow<Bundle>]) {
        let mut busiest: Vec<usize> = (0..bundles.len()).collect();
        busiest.sort_by_key(|group| std::cmp::Reverse(self.runs[*group].turns));
        let mut kept: Vec<(usize, Run)> = Vec::with_capacity(self.counted.len());
        for group in busiest {
            let run = self.runs[group];
            for &event in &bundles[group].borrow().members {
                let clashes = |(other, kept): &(usize, Run)| {
                    *other == event && kept.overlaps(run, self.steps)
                };
                if self.counted[event].is_some() && kept.iter().any(clashes) {
                    self.shadowed.push((group, event));
                } else {
                    *self.counted[event].get_or_insert(0) += run.turns;
                    kept.push((event, run));
                }
            }
        }
    }

    pub fn starves(&self, group: usize) -> bool {
        self.runs[group].turns == 0
    }

    /// No group ever waits for its turn.
    pub fn is_steady(&self) -> bool {
        self.runs.iter().all(|run| run.turns == self.steps)
    }

    pub fn group_share(&self, group: usize) -> f64 {
        self.runs[group].turns as f64 / self.steps as f64
    }

    /// Over all its copies. Absent if it is in no group.
    pub fn share(&self, event: usize) -> Option<f64> {
        self.counted[event].map(|turns| turns as f64 / self.steps as f64)
    }

    /// The members of a group that add nothing to their event's count.
    pub fn shadowed(&self, group: usize) -> Vec<usize> {
        self.shadowed.iter().filter(|(host, _)| *host == group).map(|(_, event)| *event).collect()
    }

    /// The hardware events' shares in millionths, worst first. A greater list is a better layout.
    pub fn ranking(&self, problem: &Problem) -> Vec<u32> {
        let events = self.counted.iter().zip(&problem.hardware.demands);
        let mut shares: Vec<u32> = events
            .filter(|(_, demand)| demand.counters != 0)
            .filter_map(|(turns, _)| Some(((*turns)? * 1_000_000 / self.steps) as u32))
            .collect();
        shares.sort_unstable();
        shares
    }
}
