//! Baselines that each run replaces, and the rules that a user can choose.

use pmcwatch::probes::check::compare::{Comparison, Rules};
use pmcwatch::probes::check::rolling::successor;
use pmcwatch::probes::check::run::{Outcome, Run};
use pmcwatch::report::check::result;
use pmcwatch::store::baseline::{decode, encode};

use crate::{assert_contains, command, cost, healthy, reports, timing};

fn with_build(milliseconds: f64) -> Run {
    let mut run = healthy();
    run.costs.push(command("make", milliseconds));
    run
}

fn rolled(run: &Run, baseline: &Run) -> Run {
    decode(&encode(&successor(run, baseline)).unwrap()).unwrap()
}

fn verdict(run: &Run, baseline: &Run) -> Outcome {
    result(&Comparison::new(run, Some(baseline)))
}

#[test]
fn small_slowdowns_add_up_to_a_warning_and_then_a_failure() {
    let mut baseline = with_build(315.0);
    for (milliseconds, expected) in [
        (370.0, Outcome::Pass),
        (464.0, Outcome::Warn),
        (250.0, Outcome::Pass),
        (464.0, Outcome::Warn),
        (630.0, Outcome::Fail),
    ] {
        let run = with_build(milliseconds);
        assert_eq!(verdict(&run, &baseline), expected, "{milliseconds}");
        baseline = rolled(&run, &baseline);
    }
    assert_contains(&reports::text(&with_build(464.0), Some(&baseline)), "`make` is 1.47× slower");
}

#[test]
fn a_slowdown_is_blamed_on_what_changed_since_the_reference() {
    let mut run = healthy();
    run.environment.governor = Some("powersave".into());
    let baseline = rolled(&run, &healthy());
    assert_eq!(Comparison::new(&run, Some(&baseline)).changes, []);
    timing(&mut run, "read").median_ns *= 1.6;
    assert_eq!(Comparison::new(&run, Some(&baseline)).likely_cause().unwrap().name, "governor");
}

#[test]
fn a_cost_gets_its_reference_when_it_is_first_timed_and_keeps_it_when_left_out() {
    let baseline = rolled(&with_build(100.0), &healthy());
    let baseline = rolled(&healthy(), &baseline);
    assert_eq!(verdict(&with_build(200.0), &baseline), Outcome::Fail);
}

#[test]
fn costs_that_no_longer_compare_start_afresh() {
    let (mut other_events, mut other_cpu) = (healthy(), healthy());
    cost(&mut other_events, "read").events = "task-clock".into();
    other_cpu.environment.cpu = "another".into();
    for run in [other_events, other_cpu] {
        assert_eq!(verdict(&run, &healthy()), Outcome::Warn);
        assert_eq!(verdict(&run, &rolled(&run, &healthy())), Outcome::Pass);
    }
}

#[test]
fn commands_that_are_never_the_same_do_not_outgrow_the_file() {
    let mut baseline = healthy();
    for round in 0..20 {
        let mut run = healthy();
        run.costs.extend((0..64).map(|each| command(&format!("echo {round} {each}"), 1.0)));
        baseline = rolled(&run, &baseline);
    }
    assert_eq!(baseline.reference().costs.len(), healthy().costs.len() + 128);
}

#[test]
fn a_damaged_reference_is_refused() {
    let mut baseline = successor(&healthy(), &healthy());
    timing(baseline.reference.as_mut().unwrap(), "read").median_ns = 0.0;
    let problem = decode(&encode(&baseline).unwrap()).unwrap_err();
    assert_contains(&problem.to_string(), "read has no possible timing");
}

#[test]
fn the_warning_follows_the_users_limit_and_fails_when_strict() {
    for (limit, strict, expected) in [
        (1.2, false, Outcome::Fail),
        (1.6, false, Outcome::Warn),
        (1.6, true, Outcome::Fail),
        (2.0, true, Outcome::Pass),
    ] {
        let (before, after) = (with_build(1000.0), with_build(1400.0));
        let comparison = Comparison::under(Rules { limit, strict }, &after, Some(&before));
        assert_eq!(result(&comparison), expected, "{limit} {strict}");
    }
}
