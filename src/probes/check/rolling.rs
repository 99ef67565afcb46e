//! A baseline that each run replaces. It keeps its first costs, or small slowdowns would add up
//! unseen.

use super::MAX_COMMANDS;
use super::compare::{is_comparable, is_other_cpu};
use super::run::{CostKind, Run};

/// What to save in place of `baseline`.
pub fn successor(run: &Run, baseline: &Run) -> Run {
    if is_other_cpu(baseline, run) {
        return run.clone();
    }
    let mut reference = baseline.reference().clone();
    for cost in run.costs.iter().filter(|cost| cost.timing.is_some()) {
        let commands = reference.costs.iter().filter(|old| old.kind == CostKind::Command).count();
        match reference.costs.iter_mut().find(|old| old.is_same_as(cost)) {
            Some(old) if old.timing.is_some() && is_comparable(old, cost) => {}
            Some(old) => *old = cost.clone(),
            // A command that is spelled anew each time must not grow the file for ever.
            None if cost.kind == CostKind::Command && commands >= 2 * MAX_COMMANDS => {}
            None => reference.costs.push(cost.clone()),
        }
    }
    Run { reference: Some(reference.into()), ..run.clone() }
}
