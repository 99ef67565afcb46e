//! What counts as a regression, what was lost, and what is blamed.

use pmcwatch::probes::check::changes::Topic;
use pmcwatch::probes::check::compare::{Comparison, Rules, Trend, confirm};
use pmcwatch::probes::check::run::{Outcome, Run, Timing};

use crate::{
    assert_contains, command, cost, healthy, reports, set_result, timing, with_slub_debug,
};

fn trend(before: &Run, after: &Run, name: &str) -> Option<Trend> {
    let rows = Comparison::new(after, Some(before)).costs;
    Some(rows.iter().find(|row| row.cost.name == name).unwrap().shift?.trend)
}

fn scaled(mut run: Run, costs: f64, calibration: f64) -> Run {
    for timing in run.costs.iter_mut().filter_map(|cost| cost.timing.as_mut()) {
        timing.median_ns *= costs;
        timing.calibration_ns *= calibration;
    }
    run
}

#[test]
fn the_host_explains_only_as_much_as_the_calibration_loop_slowed() {
    let cases = [
        (1.3, 1.0, Trend::Same),
        (0.5, 1.0, Trend::Faster),
        (0.5, 0.5, Trend::Same),
        (1.0, 0.4, Trend::Same),
        (2.0, 1.0, Trend::Regression),
        (4.0, 4.0, Trend::Unclear),
        (17.0, 4.0, Trend::Regression),
    ];
    for (costs, calibration, expected) in cases {
        let after = scaled(healthy(), costs, calibration);
        assert_eq!(trend(&healthy(), &after, "read"), Some(expected), "{costs} {calibration}");
        let failed = Comparison::new(&after, Some(&healthy())).has_failed();
        assert_eq!(failed, expected == Trend::Regression);
    }
}

#[test]
fn scattered_samples_need_a_larger_slowdown() {
    let mut after = scaled(healthy(), 2.0, 1.0);
    timing(&mut after, "read").spread = 0.5;
    assert_eq!(trend(&healthy(), &after, "read"), Some(Trend::Unclear));
}

#[test]
fn on_another_cpu_only_a_gross_slowdown_counts() {
    for (slowdown, expected) in [(3.0, Trend::Unclear), (17.0, Trend::Regression)] {
        let mut after = scaled(healthy(), slowdown, 1.0);
        after.environment.cpu = "another".into();
        assert_eq!(trend(&healthy(), &after, "read"), Some(expected));
    }
}

#[test]
fn costs_of_different_events_or_core_types_are_not_compared() {
    let mut after = scaled(healthy(), 9.0, 1.0);
    cost(&mut after, "read").events = "task-clock".into();
    cost(&mut after, "rdpmc").pmu = Some("cpu_atom".into());
    assert_eq!(["read", "rdpmc"].map(|name| trend(&healthy(), &after, name)), [None, None]);
    let report = reports::text(&after, Some(&healthy()));
    assert_contains(&report, "not compared: cycles before, cycles on cpu_atom now");
    assert_contains(&report, "Warning: 2 costs of the baseline could not be compared");
}

#[test]
fn a_short_command_may_vary_by_milliseconds() {
    let cases = [
        (1.0, 9.0, Trend::Unclear),
        (1.0, 100.0, Trend::Regression),
        (50.0, 69.0, Trend::Same),
        (500.0, 690.0, Trend::Slower),
        (500.0, 900.0, Trend::Regression),
    ];
    for (before_ms, after_ms, expected) in cases {
        let run = |ms| Run { costs: vec![command("perf report", ms)], ..healthy() };
        assert_eq!(trend(&run(before_ms), &run(after_ms), "perf report"), Some(expected));
    }
}

#[test]
fn load_does_not_hide_the_slowdown_of_a_command_that_waits() {
    let run = |ms| Run { costs: vec![command("query", ms)], ..healthy() };
    for (cpu_share, expected) in [(0.5, Trend::Unclear), (0.01, Trend::Slower)] {
        let mut after = scaled(run(630.0), 1.0, 2.0);
        timing(&mut after, "query").cpu_share = Some(cpu_share);
        assert_eq!(trend(&run(315.0), &after, "query"), Some(expected));
    }
}

#[test]
fn an_alarm_needs_three_slow_measurements() {
    for (later, alarm, measurements) in
        [([1.0, 3.0], false, 1), ([3.0, 1.0], false, 2), ([4.0, 2.5], true, 2)]
    {
        let (mut run, mut attempts) = (with_slub_debug(), 0);
        confirm(&mut run, &healthy(), Rules::default(), |attempt, suspects| {
            assert_eq!(Vec::from_iter(suspects.iter().map(|cost| &cost.name)), ["group_read"]);
            attempts += 1;
            scaled(healthy(), later[attempt - 1], 1.0).costs
        });
        assert_eq!(attempts, measurements);
        assert_eq!(Comparison::new(&run, Some(&healthy())).has_failed(), alarm);
        assert_eq!(cost(&mut run, "read"), cost(&mut healthy(), "read"), "it was no suspect");
    }
}

#[test]
fn a_second_measurement_that_fails_does_not_clear_the_first() {
    let mut run = with_slub_debug();
    confirm(&mut run, &healthy(), Rules::default(), |_, suspects| {
        let mut again = suspects[0].clone();
        again.timing = None::<Timing>;
        vec![again]
    });
    assert_eq!(run, with_slub_debug());
}

#[test]
fn a_debug_option_is_blamed_before_the_new_kernel_that_came_with_it() {
    let (before, mut after) = (healthy(), with_slub_debug());
    after.environment.kernel = "6.12.0".into();
    after.pmcwatch = "9.0.0".into();
    after.environment.command_line += " splash";
    after.environment.governor = Some("powersave".into());
    let comparison = Comparison::new(&after, Some(&before));
    let topics = Vec::from_iter(comparison.changes.iter().map(|change| change.topic));
    assert_eq!(topics, [Topic::Debug, Topic::Tuning, Topic::Kernel, Topic::Program, Topic::Other]);
    assert_eq!(comparison.likely_cause().unwrap().after.as_deref(), Some("slub_debug=FZPU"));
}

#[test]
fn a_debug_option_that_went_away_is_not_blamed() {
    let (before, after) = (with_slub_debug(), scaled(healthy(), 2.0, 1.0));
    let comparison = Comparison::new(&after, Some(&before));
    assert!(comparison.has_failed());
    assert_eq!((comparison.changes.len(), comparison.likely_cause()), (1, None));
}

#[test]
fn a_lost_check_is_blamed_on_rights_first_and_is_no_failure() {
    let (before, mut after) = (healthy(), healthy());
    after.environment.kernel = "6.12.0".into();
    after.environment.sysctls.insert("perf_user_access".into(), 0);
    set_result(&mut after, "rdpmc", Outcome::Skip, "switched off");
    let comparison = Comparison::new(&after, Some(&before));
    assert_eq!(Vec::from_iter(comparison.lost_checks.iter().map(|(was, _)| &was.name)), ["rdpmc"]);
    assert_eq!(comparison.likely_cause().unwrap().name, "kernel.perf_user_access");
    assert!(!comparison.has_failed());
}

#[test]
fn events_are_lost_only_when_they_are_known_to_be_gone() {
    let before = healthy();
    let core = before.environment.pmus.keys().find(|name| name.starts_with("armv8")).unwrap();
    let lost = |after: &Run| Comparison::new(after, Some(&before)).lost_events;
    let mut after = healthy();
    let mut pmu = after.environment.pmus.remove(core).unwrap();
    assert!(lost(&after).contains(&format!("{core}/cycles/")));

    pmu.generic_events = None;
    pmu.events.remove("inst_retired");
    after.environment.pmus.insert("renamed".into(), pmu);
    assert_eq!(lost(&after), [format!("{core}/inst_retired/")]);
}
