//! The running sums of the target or of one row. None of them ever falls.

use std::sync::Arc;

use crate::analysis::figures::{Count, Figure, Figures, State};
use crate::analysis::frame::Frame;
use crate::analysis::time_split::{TimeSplit, TimeUse};
use crate::analysis::topdown::Breakdown;
use crate::analysis::topdown::nodes::{Node, NodeUnit};

pub fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}

/// It is withheld while its figure is absent, since a counter that stands still says "none".
#[derive(Debug, Clone, Copy, Default)]
pub struct Sum {
    value: f64,
    is_absent: bool,
}

impl Sum {
    pub fn value(self) -> Option<f64> {
        (!self.is_absent).then_some(self.value)
    }

    fn add(&mut self, value: Option<f64>) {
        self.value += value.unwrap_or(0.0);
        self.is_absent = value.is_none();
    }

    fn add_count(&mut self, count: &Count, is_level: bool) {
        if is_level {
            self.value = 0.0;
        }
        // Sleep must not turn "never counted" into a number.
        if count.state != State::Idle {
            self.add(count.value);
        }
    }
}

/// Both sums cover the same intervals, so their ratio is the node's share over any window.
#[derive(Debug, Clone)]
pub struct NodeSlots {
    /// An index into the setup's core types.
    pub core: usize,
    pub node: Arc<Node>,
    pub part: f64,
    pub whole: f64,
}

#[derive(Debug, Clone, Default)]
pub struct Tally {
    /// One for each requested counter, in its unit. A gauge has its latest level.
    pub counts: Vec<Sum>,
    pub cpu_seconds: Sum,
    pub topdown: Vec<NodeSlots>,
    pub time_split: Vec<(TimeUse, f64)>,
    /// The length of the intervals in which a count was scaled or missed, or a share estimated.
    pub estimated_seconds: f64,
    /// The end of the last of them. Several rows can be added in one.
    estimated_until_ns: Option<u64>,
}

impl Tally {
    pub fn add_counts(&mut self, frame: &Frame, figures: &Figures, cpu_share: Option<Figure>) {
        self.counts.resize(figures.counts.len(), Sum::default());
        let counts = figures.counts.iter().zip(&frame.setup.counters);
        for (sum, (count, counter)) in self.counts.iter_mut().zip(counts) {
            sum.add_count(count, counter.unit.gauge);
        }
        if figures.counts.iter().any(|count| matches!(count.state, State::Scaled | State::Starved))
        {
            self.mark_as_estimate(frame);
        }
        self.cpu_seconds.add(cpu_share.map(|share| share.value * seconds(frame.period.elapsed_ns)));
    }

    pub fn add_topdown(&mut self, frame: &Frame, figures: &Figures) {
        for (core, figures) in figures.cores.iter().enumerate() {
            let Some(breakdown @ Breakdown { problem: None, slots: Some(slots), .. }) =
                &figures.topdown
            else {
                continue;
            };
            for (node, share) in &breakdown.shares {
                if breakdown.figure(&node.name).is_some_and(|figure| figure.estimate) {
                    self.mark_as_estimate(frame);
                }
                // Slots go with cycles, and each retired operation took one.
                let whole = match node.unit {
                    NodeUnit::Uops => slots * breakdown.share("retiring").unwrap_or(0.0),
                    _ => *slots,
                };
                let sums = self.node_slots(core, node);
                sums.part += share * whole;
                sums.whole += whole;
            }
        }
    }

    pub fn add_time_split(&mut self, split: Option<&TimeSplit>) {
        for (part, ns) in split.iter().flat_map(|split| &split.parts_ns) {
            match self.time_split.iter_mut().find(|(known, _)| known == part) {
                Some((_, sum)) => *sum += seconds(*ns),
                None => self.time_split.push((*part, seconds(*ns))),
            }
        }
    }

    fn mark_as_estimate(&mut self, frame: &Frame) {
        if self.estimated_until_ns.replace(frame.time_ns) != Some(frame.time_ns) {
            self.estimated_seconds += seconds(frame.period.elapsed_ns);
        }
    }

    fn node_slots(&mut self, core: usize, node: &Arc<Node>) -> &mut NodeSlots {
        let is_it = |sums: &NodeSlots| sums.core == core && sums.node.name == node.name;
        let position = self.topdown.iter().position(is_it).unwrap_or_else(|| {
            self.topdown.push(NodeSlots { core, node: node.clone(), part: 0.0, whole: 0.0 });
            self.topdown.len() - 1
        });
        &mut self.topdown[position]
    }
}
