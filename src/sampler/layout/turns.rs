//! Packs a plan into pinned groups that pmcwatch itself runs one after another. A group that the
//! kernel rotates out writes no record, and its next one would bill the wrong task.

use crate::analysis::ids::CounterId;
use crate::analysis::multiplex::{Bundle, Forecast, Problem};
use crate::analysis::setup::Group;
use crate::events::Domain;

/// What the plan pins is in every turn that has room for it. A group that can never run has none.
pub fn pack(problem: &Problem, bundles: &[Bundle]) -> Vec<Bundle> {
    let pinned = |members: Vec<usize>| Bundle { members, pinned: true, exclusive: false };
    let runs = |members: &[usize]| {
        problem.size(members) <= problem.largest
            && problem.opens(members)
            && !Forecast::of(problem, &[pinned(members.to_vec())]).starves(0)
    };
    let join = |turn: &mut Vec<usize>, bundle: &Bundle| {
        let both = problem.led(turn.iter().chain(&bundle.members).copied());
        let fits = runs(&both);
        if fits {
            *turn = both;
        }
        fits
    };
    let (steady, rotating): (Vec<&Bundle>, _) = bundles.iter().partition(|bundle| bundle.pinned);
    let mut turns: Vec<Vec<usize>> = Vec::new();
    for bundle in steady.iter().chain(&rotating) {
        if turns.iter_mut().any(|turn| join(turn, bundle)) {
            continue;
        }
        let mut turn = Vec::new();
        if join(&mut turn, bundle) {
            for bundle in &steady {
                join(&mut turn, bundle);
            }
            turns.push(turn);
        }
    }
    turns.into_iter().map(pinned).collect()
}

/// The events of `planned` that have no turn get a group that never runs, so that they are absent.
pub fn groups(pmu: &str, turns: &[Bundle], planned: &[Bundle]) -> Vec<Group> {
    let group = |members: &[usize], share: f64| Group {
        pinned: share > 0.0,
        predicted: Some(share),
        ..Group::new(pmu, Domain::Core, members.iter().copied().map(CounterId).collect())
    };
    let share = 1.0 / turns.len() as f64;
    let mut groups: Vec<Group> = turns.iter().map(|turn| group(&turn.members, share)).collect();
    let mut starved: Vec<usize> = planned.iter().flat_map(|it| it.members.clone()).collect();
    starved.retain(|event| !turns.iter().any(|turn| turn.members.contains(event)));
    starved.sort_unstable();
    starved.dedup();
    if !starved.is_empty() {
        groups.push(group(&starved, 0.0));
    }
    groups
}
