//! The model of the kernel's scheduler.

use pmcwatch::analysis::multiplex::{Demand, FIRST_FIXED, Forecast, Occupancy, contention, steps};
use proptest::prelude::*;

use crate::{cases, lists, percents, problem, situation};

fn as_given(machine: &str, list: &str) -> Vec<u32> {
    let problem = problem(machine, list);
    percents(&problem, &problem.as_given())
}

fn copies(event: &str, count: usize) -> String {
    vec![event; count].join(",")
}

#[test]
fn fixed_counters_come_on_top_of_the_general_ones() {
    assert_eq!(as_given("skylake", "cycles,instructions,ref-cycles,r1,r2,r3,r4"), [100; 7]);
    assert_eq!(as_given("skylake", &copies("cycles", 5)), [100; 5]);
    assert_eq!(as_given("skylake", "ref-cycles,ref-cycles"), [50; 2]);
    assert_eq!(as_given("zen4", &copies("cycles", 8)), [75; 8]);
    assert_eq!(as_given("neoverse-n1", &copies("cycles", 7)), [100; 7]);
}

#[test]
fn masks_and_pairs_leave_counters_unused() {
    assert_eq!(as_given("icelake", &copies("r81d0", 8)), [50; 8]);
    assert_eq!(as_given("zen4", &copies("r03", 6)), [50; 6]);
}

#[test]
fn a_leaking_event_halves_the_counters_up_to_haswell_with_smt() {
    for machine in ["sandybridge", "ivybridge", "haswell"] {
        assert_eq!(as_given(machine, &copies("r1d1", 4)), [50; 4], "{machine}");
    }
    assert_eq!(as_given("broadwell", &copies("r1d1", 4)), [100; 4]);
    assert_eq!(as_given("haswell", "L1-dcache-loads,r1,cycles,instructions"), [100; 4]);
    assert_eq!(as_given("haswell", "L1-dcache-load-misses,dTLB-load-misses,r1,r2"), [100; 4]);
    // The kernel opens this group, and never runs it.
    assert_eq!(as_given("haswell", "{dTLB-stores,r1,r2}"), [0; 3]);

    let mut problem = problem("haswell", &copies("r1d1", 4));
    problem.hardware = problem.hardware.without_smt();
    assert_eq!(percents(&problem, &problem.as_given()), [100; 4]);
}

#[test]
fn a_register_is_shared_only_by_equal_values() {
    let offcore = |value: u32| format!("cpu/event=0xb7,umask=1,offcore_rsp={value}/");
    assert_eq!(as_given("skylake", &[1, 2, 1, 2].map(offcore).join(",")), [100; 4]);
    assert_eq!(as_given("skylake", &[1, 2, 3].map(offcore).join(",")), [67; 3]);
}

#[test]
fn topdown_metrics_take_no_counter() {
    let list = format!("{{slots,topdown-retiring,topdown-be-bound}},{}", copies("branches", 8));
    assert_eq!(as_given("icelake", &list), [100; 11]);
}

#[test]
fn pinned_groups_come_first_and_exclusive_ones_run_alone() {
    assert_eq!(as_given("skylake", "{r1,r2},{r3,r4},{r5,r6}:D"), [50, 50, 50, 50, 100, 100]);
    assert_eq!(as_given("skylake", "{r1,r2,r3}:D,{r4,r5}:D,r6:D"), [100, 100, 100, 0, 0, 100]);
    assert_eq!(as_given("skylake", "r1:e,r2,r3"), [33, 33, 67]);
}

#[test]
fn a_group_that_never_fits_also_holds_up_the_others() {
    let mut problem = problem("zen4", "{r1,r2,r4,r5,r6,r7},r8,r9");
    problem.hardware.held = vec![Demand::any_of(0x3f)];
    assert_eq!(percents(&problem, &problem.as_given()), [0, 0, 0, 0, 0, 0, 33, 67]);
}

#[test]
fn a_system_wide_rival_yields_only_to_pinned_groups() {
    let mut problem = problem("skylake", "r1:D,r2");
    problem.hardware.borrowed = vec![Demand::any_of(0xf); 4];
    assert_eq!(percents(&problem, &problem.as_given()), [100, 0]);
}

#[test]
fn the_sentence_names_the_scarcest_thing() {
    let sentence = |machine: &str, list: &str, held: Vec<Demand>| {
        let (mut situation, selection) = situation(machine, list);
        situation.problem.hardware.held = held;
        contention(&situation.problem, &selection.events, "the watchdog")
    };
    assert!(sentence("skylake", "r1,r2", vec![]).contains("none takes turns"));
    assert_eq!(
        sentence("skylake", "r1,r2,r3,r4,r5", vec![]),
        "5 events take turns on 4 general counters."
    );
    assert_eq!(
        sentence("haswell", "r1d1,r1,r2", vec![]),
        "r1d1 hits an SMT erratum of this CPU, for which the kernel allows only 2 of the 4 general \
         counters."
    );
    assert!(sentence("icelake", &copies("r81d0", 5), vec![]).contains("only use counters 0-3"));
    assert!(
        sentence("skylake", "ref-cycles,ref-cycles:u", vec![]).contains("the same fixed counter")
    );
    assert_eq!(
        sentence("skylake", "cycles,r1,r2,r3,r4", vec![Demand::any_of(2 << FIRST_FIXED | 0xf)]),
        "5 events take turns on 4 general counters; the watchdog holds 1 counter."
    );
}

proptest! {
    #![proptest_config(cases(200))]

    /// Hall's theorem: all fit exactly if no subset has fewer counters than members.
    #[test]
    fn events_fit_whenever_an_assignment_exists(masks in prop::collection::vec(1..64_u64, 1..7)) {
        let possible = (1..1_u32 << masks.len()).all(|subset| {
            let members = masks.iter().enumerate().filter(|(index, _)| subset >> index & 1 == 1);
            members.fold(0, |all, (_, mask)| all | mask).count_ones() >= subset.count_ones()
        });
        let mut occupancy = Occupancy::default();
        prop_assert_eq!(masks.iter().all(|mask| occupancy.take(Demand::any_of(*mask))), possible);
    }

    /// The forecast keeps only each group's last step and its turns; `steps` turns a real queue.
    #[test]
    fn shares_are_those_of_the_rotation_step_by_step(list in lists(1..=12)) {
        let problem = problem("skylake", &list);
        let bundles = problem.as_given();
        let (forecast, steps) = (Forecast::of(&problem, &bundles), steps(&problem, &bundles));
        for group in 0..bundles.len() {
            let turns = steps.iter().filter(|step| step.counting.contains(&group)).count();
            prop_assert_eq!(forecast.group_share(group), turns as f64 / steps.len() as f64);
        }
    }

    #[test]
    fn making_every_group_exclusive_helps_none(list in lists(1..=12)) {
        let problem = problem("icelake", &list);
        let given = percents(&problem, &problem.as_given());
        let alone = percents(&problem, &problem.all_exclusive());
        prop_assert!(given.iter().zip(&alone).all(|(given, alone)| given >= alone));
    }
}
