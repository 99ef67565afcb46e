//! The parts of `check` that need no counter: judging, the environment, baselines and reports.

mod baseline;
mod comparison;
mod environment;
mod judging;
mod reports;
mod rolling;

use pmcwatch::probes::check::run::{Check, Cost, CostKind, Outcome, Run, Timing};

/// Saved by version 0.1.0 in the lab's `arm` machine, on Linux 6.1.
const VERSION_1: &str = include_str!("fixtures/baseline-v1.json");

fn healthy() -> Run {
    pmcwatch::store::baseline::decode(VERSION_1.as_bytes()).unwrap()
}

fn cost<'a>(run: &'a mut Run, name: &str) -> &'a mut Cost {
    run.costs.iter_mut().find(|cost| cost.name == name).unwrap()
}

fn timing<'a>(run: &'a mut Run, name: &str) -> &'a mut Timing {
    cost(run, name).timing.as_mut().unwrap()
}

fn set_result(run: &mut Run, name: &str, result: Outcome, detail: &str) {
    let check = run.checks.iter_mut().find(|check| check.name == name).unwrap();
    *check = Check { result, detail: detail.into(), ..check.clone() };
}

fn command(text: &str, milliseconds: f64) -> Cost {
    let timing = Timing {
        median_ns: milliseconds * 1e6,
        spread: 0.02,
        calibration_ns: 40e3,
        cpu_share: None,
    };
    Cost::new(CostKind::Command, text, "", Ok(timing))
}

/// The healthy kernel, booted with a debug option that triples its group reads.
fn with_slub_debug() -> Run {
    let mut run = healthy();
    run.environment.command_line += " slub_debug=FZPU";
    run.environment.debug.as_mut().unwrap().options.insert("slub_debug=FZPU".into());
    timing(&mut run, "group_read").median_ns *= 3.0;
    run
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}
