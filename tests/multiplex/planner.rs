//! What the planner promises.

use pmcwatch::analysis::multiplex::{Bundle, Demand, Forecast, Problem, plan};
use pmcwatch::events::Host;
use pmcwatch::events::machines::Machine;
use proptest::prelude::*;

use crate::{cases, lists, percents, problem, situation, with_topdown};

fn planned(problem: &Problem) -> Vec<u32> {
    percents(problem, &plan(problem).bundles)
}

#[test]
fn a_list_that_fits_is_one_group_and_so_one_read() {
    let bundles = plan(&problem("icelake", "cycles,instructions,branches,branch-misses")).bundles;
    assert_eq!(bundles, [Bundle::flexible(vec![0, 1, 2, 3])]);
}

#[test]
fn copies_do_the_work_where_nothing_may_be_pinned() {
    let frontend = |value: u32| format!("cpu/event=0xc6,umask=1,frontend={value}/");
    let mut problem =
        problem("skylake", &format!("instructions,cycles,{},{}", frontend(1), frontend(2)));
    problem.may_pin = false;
    assert_eq!(planned(&problem), [100, 100, 50, 50]);
    assert!(plan(&problem).bundles.iter().all(|bundle| !bundle.pinned));
}

#[test]
fn only_a_weak_group_splits_when_it_is_too_large() {
    assert_eq!(planned(&problem("skylake", "{r1,r2,r3,r4,r5}:W")), [80; 5]);
    let problem = problem("skylake", "{r1,r2,r3,r4,r5},r6");
    assert_eq!((&problem.oversized, planned(&problem)), (&vec![vec![0, 1, 2, 3, 4]], vec![100]));
}

#[test]
fn a_group_that_would_never_run_is_split() {
    let mut problem = problem("skylake", "{r1,r2,r3,r4}");
    problem.hardware.held = vec![Demand::any_of(0xf)];
    assert_eq!((plan(&problem).split.len(), planned(&problem)), (1, vec![75; 4]));
}

/// The core's other thread may be counting the leaking event at any moment.
#[test]
fn beside_a_leaking_event_no_group_needs_over_half_of_the_counters() {
    let problem = problem("haswell", "r1d1,r1,r2,r3,r4,r5,r6,r7");
    let bundles = plan(&problem).bundles;
    assert!(bundles.iter().all(|bundle| bundle.members.len() <= 2), "{bundles:?}");
    assert!(percents(&problem, &bundles).iter().all(|share| *share >= 25));
}

#[test]
fn the_erratum_splits_only_a_group_that_holds_a_leaking_event() {
    assert_eq!(plan(&problem("haswell", "{r1d1,r1,r2},{r3,r4,r5}")).split, [[0, 1, 2]]);
}

#[test]
fn starving_events_are_pinned_ahead_of_a_system_wide_rival() {
    let mut problem = problem("zen4", "cycles,instructions");
    problem.hardware.borrowed = vec![Demand::any_of(0x3f); 6];
    assert_eq!(planned(&problem), [100, 100]);
}

#[test]
fn a_lone_metric_gets_slots_as_its_leader() {
    let (situation, selection) = situation("icelake", "topdown-retiring");
    let members = &plan(&situation.problem).bundles[0].members;
    let names: Vec<&str> = members.iter().map(|event| &*selection.events[*event].name).collect();
    assert_eq!(names, ["slots", "topdown-retiring"]);
}

#[test]
fn sixty_four_events_keep_every_counter_busy() {
    let list: Vec<String> = (1..=64).map(|umask| format!("r{umask:x}c4")).collect();
    assert_eq!(planned(&problem("icelake", &list.join(","))), [13; 64]);
}

/// The best worst share over every way to pin, group and order the events, without copies.
fn best_by_brute_force(problem: &Problem, rest: &[usize], bundles: &mut Vec<Bundle>) -> u32 {
    let Some((event, rest)) = rest.split_first() else {
        let whole = bundles.iter().all(|bundle| problem.opens(&bundle.members));
        return if whole { Forecast::of(problem, bundles).ranking(problem)[0] } else { 0 };
    };
    let mut best = 0;
    for group in 0..bundles.len() {
        bundles[group].members.push(*event);
        best = best.max(best_by_brute_force(problem, rest, bundles));
        bundles[group].members.pop();
    }
    // The first group is the pinned one.
    for place in 1..=bundles.len() {
        bundles.insert(place, Bundle::flexible(vec![*event]));
        best = best.max(best_by_brute_force(problem, rest, bundles));
        bundles.remove(place);
    }
    best
}

proptest! {
    #![proptest_config(cases(100))]

    #[test]
    fn the_users_wishes_hold_and_the_worst_share_does_not_fall(
        machine in prop::sample::select(&["skylake", "icelake"][..]),
        list in lists(2..=12),
    ) {
        let (situation, selection) = situation(machine, &list);
        let (problem, given) = (&situation.problem, situation.problem.as_given());
        let plan = plan(problem);
        let bundles = &plan.bundles;
        let forecast = Forecast::of(problem, bundles);
        prop_assert!(bundles.iter().all(|bundle| problem.opens(&bundle.members)));
        for bundle in &given {
            let modifiers = selection.events[bundle.members[0]].modifiers;
            let members = &bundle.members;
            let mut hosts = bundles.clone();
            hosts.retain(|host| host.members.iter().any(|event| members.contains(event)));
            prop_assert!(members.iter().all(|event| forecast.share(*event).is_some()));
            if !modifiers.weak && !plan.split.contains(members) {
                prop_assert!(hosts.iter().any(|host| host.holds(members)));
            }
            if modifiers.pinned {
                prop_assert!(hosts.iter().any(|host| host.pinned && host.holds(members)));
            }
            if modifiers.exclusive {
                let is_part = |host: &Bundle| host.exclusive && bundle.holds(&host.members);
                prop_assert!(hosts.iter().all(is_part));
            }
        }

        let [before, after] = [&given, bundles]
            .map(|bundles| Forecast::of(problem, bundles).ranking(problem).first().copied());
        prop_assert!(after >= before || problem.ratios_kept(bundles) > problem.ratios_kept(&given));
        // Without the user's pins and exclusive groups, nothing stands in the way of a ratio.
        if !list.contains(":D") && !list.contains(":e") && problem.oversized.is_empty() {
            let bonds = selection.bonds(0, &Machine::named(machine).unwrap().core_pmus()[0]);
            prop_assert!(forecast.is_steady() || problem.ratios_kept(bundles) == bonds.len());
            prop_assert!(after > Some(0));
        }
    }
}

proptest! {
    #![proptest_config(cases(25))]

    #[test]
    fn the_slots_of_topdown_stand_in_one_group(
        machine in prop::sample::select(&["icelake", "sapphirerapids"][..]),
        list in lists(1..=10),
        level in 1..=2_u8,
        held in 0..6_usize,
    ) {
        let (mut situation, selection) = with_topdown(machine, &list, level);
        situation.problem.hardware.held = vec![Demand::any_of(0xff); held];
        let bundles = plan(&situation.problem).bundles;
        let slots = selection.events.iter().position(|event| event.name == "slots").unwrap();
        prop_assert_eq!(bundles.iter().filter(|bundle| bundle.holds(&[slots])).count(), 1);
        for event in situation.problem.as_given().iter().flat_map(|bundle| &bundle.members) {
            prop_assert!(bundles.iter().any(|bundle| bundle.holds(&[*event])));
        }
    }

    #[test]
    fn no_plain_layout_of_five_events_has_a_better_worst_share(
        events in prop::collection::vec(prop::sample::select(&[
            "cycles", "ref-cycles", "r1c0", "r10e", "r81d0",
            "cpu/event=0xc6,umask=1,frontend=1/", "cpu/event=0xc6,umask=1,frontend=2/",
        ][..]), 5),
        held in 0..3_usize,
    ) {
        let mut problem = problem("skylake", &events.join(","));
        problem.hardware.held = vec![Demand::any_of(0xf); held];
        let mut bundles = vec![Bundle { pinned: true, ..Bundle::default() }];
        let best = best_by_brute_force(&problem, &[0, 1, 2, 3, 4], &mut bundles);
        let found = Forecast::of(&problem, &plan(&problem).bundles).ranking(&problem)[0];
        prop_assert!(found >= best);
    }
}
