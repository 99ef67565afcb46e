//! The Multiplex view, for scripted samples in which the branch and cache groups take turns.

use insta::assert_snapshot;
use pmcwatch::analysis::setup::Setup;

use crate::rig::Rig;
use crate::script::{with_pmu, without_pmu};

fn predicted(pmus: &[&str]) -> Setup {
    let mut setup = with_pmu(1, pmus);
    for group in setup.groups[1..].iter_mut().map(std::sync::Arc::make_mut) {
        let takes_turns = matches!(group.members[0].0, 6 | 8);
        (group.pinned, group.predicted) = (!takes_turns, Some(if takes_turns { 0.5 } else { 1.0 }));
    }
    setup
}

fn view(setup: Setup) -> Rig {
    let mut rig = Rig::running(setup);
    rig.press("3");
    rig
}

#[test]
fn snapshots() {
    let mut rig = view(predicted(&["cpu"]));
    assert_snapshot!("pmu_80x24", rig.press("Down").picture(80, 24));
    assert_snapshot!("pmu_120x36", rig.picture(120, 36));
    assert_snapshot!("hybrid_120x36", view(predicted(&["cpu_core", "cpu_atom"])).picture(120, 36));
    assert_snapshot!("no_pmu_80x24", view(without_pmu()).picture(80, 24));
}

#[test]
fn an_estimate_stands_beside_what_was_seen() {
    // Two CPUs miss the cache 24M times a second each, and are watched half the time.
    let mut rig = view(predicted(&["cpu"]));
    rig.press("Down Down").shows("cache-misses 50% 24.0M ~48.0M C").lacks("!");
    assert!(rig.row("cache-references, cache-misses").contains("50% 50%"));
    rig.shows("about 250 steps").press("Enter").shows("SEEN is what the counter really counted");
}

#[test]
fn a_short_run_is_not_trusted() {
    let mut rig = view(predicted(&["cpu"]));
    rig.second(|sample| {
        for reading in &mut sample.readings {
            (reading.enabled_ns, reading.running_ns) =
                (reading.enabled_ns / 100, reading.running_ns / 100);
        }
    });
    rig.shows("! Too few rotations").shows("about 4 steps");
}

#[test]
fn a_share_far_from_its_prediction_is_pointed_out() {
    let mut rig = view(predicted(&["cpu"]));
    rig.second(|sample| sample.readings[2].running_ns /= 2);
    rig.shows("Group B got 25% and not the predicted 50%");
}

#[test]
fn a_sleeping_target_has_no_shares() {
    let mut rig = view(predicted(&["cpu"]));
    rig.second(|sample| sample.readings.clear()).lacks("!");
    assert!(rig.row("branches, branch-misses").contains("idle 50%"));
}

#[test]
fn the_cursor_scrolls_through_many_groups_at_any_size() {
    let mut setup = predicted(&["cpu"]);
    for _ in 0..60 {
        setup.add_group((*setup.groups[2]).clone());
    }
    let mut rig = view(setup);
    rig.press("End").shows("▶BL").shows("of 64");
    for (width, height) in [(1, 1), (20, 6), (40, 12), (60, 16), (300, 90)] {
        assert_eq!(rig.picture(width, height).split('\n').count(), usize::from(height));
    }
}
