//! Evaluates a method's nodes. Steps open and close while the counters run, so a stretch of time
//! can hold several layouts, and a node must draw only on those that counted all of its events.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::nodes::{Node, NodeUnit};
use super::{Breakdown, Method};
use crate::analysis::expression::Expression;
use crate::analysis::figures::{Evaluator, Figure};
use crate::analysis::ids::CounterId;
use crate::analysis::scaling::{Layout, ScaledCounts};
use crate::events::Domain;

/// A step that was open for less than this has too few turns behind it to give a figure.
const SHORTEST_STEP_NS: f64 = 10e6;

/// One for each of the method's ratios.
type Values = Vec<Option<Figure>>;

impl Method {
    /// Absent if a level 1 share is.
    pub fn break_down(&self, evaluator: &Evaluator<'_>) -> Option<Breakdown> {
        let mut layouts = Layouts::new(self, evaluator);
        let throughout = layouts.values(evaluator.scaled);
        let mut breakdown = Breakdown { estimate: self.approximate, ..Breakdown::default() };
        for node in self.tree.iter().filter(|node| self.may_have_figure(node)) {
            let Some(ratio) = self.position(&node.name) else { continue };
            if node.parent().is_some_and(|parent| breakdown.share(parent).is_none()) {
                continue;
            }
            match throughout[ratio] {
                None if node.level() == 1 => return None,
                Some(figure) if !self.is_paused(node) => breakdown.add(node, figure),
                _ => layouts.add_partly_counted(node, ratio, &mut breakdown),
            }
        }
        let slots = self.slots().and_then(|formula| evaluator.evaluate(formula, &throughout));
        breakdown.slots = slots.map(|slots| slots.value);
        breakdown.drop_dead_children();
        // Formulas that divide by the parts' own sum always add up. Their `total` is the real sum.
        let total = self.position("total").and_then(|ratio| throughout[ratio]);
        breakdown.problem = breakdown.find_problem(total.map(|total| total.value));
        breakdown.bottleneck = self.bottleneck(&breakdown, self.followed()).cloned();
        Some(breakdown)
    }

    /// A node that was paused on the follower's way may have been counted for some of the time.
    fn may_have_figure(&self, node: &Node) -> bool {
        !self.is_paused(node) || self.last_seen(node).is_some()
    }

    /// For one thread, process or CPU. The path that is followed is the whole target's, and so is
    /// the memory traffic.
    pub fn narrow_to_row(&self, breakdown: &mut Breakdown) {
        breakdown.evidence.retain(|(node, _)| node.unit != NodeUnit::GbPerSecond);
        if !self.followed().is_empty() {
            breakdown.bottleneck = self.bottleneck(breakdown, &[]).cloned();
        }
    }
}

/// The layouts in which the target ran on the method's core type.
struct Layouts<'a> {
    method: &'a Method,
    evaluator: &'a Evaluator<'a>,
    /// None where every node is counted all the time.
    all: Vec<Layout<'a>>,
    /// Most ratios of a whole tree are of paused nodes, and are skipped.
    needed: Option<Vec<bool>>,
    /// The values over some of the layouts, by their positions.
    known: BTreeMap<Vec<usize>, Values>,
}

impl<'a> Layouts<'a> {
    fn new(method: &'a Method, evaluator: &'a Evaluator<'a>) -> Self {
        let may_have_figure = |node: &Node| method.may_have_figure(node);
        let needed = method.steps.is_some().then(|| method.needed_ratios(may_have_figure));
        let mut layouts =
            Self { method, evaluator, all: Vec::new(), needed, known: BTreeMap::new() };
        layouts.all = layouts.within(evaluator.scaled);
        layouts
    }

    fn within<'b>(&self, scaled: &'b ScaledCounts) -> Vec<Layout<'b>> {
        match (&self.method.steps, self.evaluator.pmu) {
            (Some(_), Some(pmu)) => scaled.layouts(pmu).filter(|it| it.enabled_ns() > 0).collect(),
            _ => Vec::new(),
        }
    }

    /// Counters outside the core belong to no layout.
    fn holds(&self, layout: &Layout<'_>, counter: CounterId) -> bool {
        let mut uncore = self.evaluator.scaled.groups().filter(|it| it.domain == Domain::Uncore);
        layout.holds(counter) || uncore.any(|group| group.members.contains(&counter))
    }

    /// A ratio has a value only if each layout of `scaled` counted it.
    fn values(&self, scaled: &ScaledCounts) -> Values {
        let (layouts, evaluator) = (self.within(scaled), Evaluator { scaled, ..*self.evaluator });
        let mut values = Vec::with_capacity(self.method.ratios.len());
        for (position, (_, formula)) in self.method.ratios.iter().enumerate() {
            let counted_it = |layout| formula.counters().iter().all(|id| self.holds(layout, *id));
            let is_needed = self.needed.as_ref().is_none_or(|needed| needed[position]);
            let is_counted = is_needed && layouts.iter().all(counted_it);
            values.push(if is_counted { evaluator.evaluate(formula, &values) } else { None });
        }
        values
    }

    fn add_partly_counted(&mut self, node: &Arc<Node>, ratio: usize, breakdown: &mut Breakdown) {
        let is_paused = self.method.is_paused(node);
        if is_paused && self.all.len() < 2 {
            return;
        }
        let formulas = self.method.formulas(|other| other.name == node.name);
        let inputs: Vec<Vec<CounterId>> = formulas.into_iter().map(Expression::counters).collect();
        let counted_it = |at: &usize| {
            let layout = &self.all[*at];
            // Other nodes may need a paused node's events too. Then they take turns, and the
            // difference of two such counts can be far off.
            if is_paused {
                return inputs.iter().all(|counters| layout.holds_in_one_group(counters));
            }
            inputs.iter().flatten().all(|id| self.holds(layout, *id))
        };
        let positions: Vec<usize> = (0..self.all.len()).filter(counted_it).collect();
        let is_throughout = positions.len() == self.all.len();
        if is_throughout && !is_paused {
            return;
        }
        let counting: Vec<Layout<'_>> = positions.iter().map(|at| self.all[*at]).collect();
        let time = |layouts: &[Layout<'_>]| -> f64 {
            layouts.iter().map(|layout| layout.enabled_ns() as f64).sum()
        };
        let coverage = time(&counting) / time(&self.all);
        if !is_throughout {
            breakdown.partly_counted.push((node.clone(), coverage));
        }
        if coverage * (self.evaluator.period.elapsed_ns as f64) < SHORTEST_STEP_NS {
            return;
        }
        if !self.known.contains_key(&positions) {
            let values = self.values(&ScaledCounts::of_layouts(&counting));
            self.known.insert(positions.clone(), values);
        }
        if let Some(figure) = self.known[&positions][ratio] {
            breakdown.add(node, Figure { estimate: true, ..figure });
        }
    }
}
