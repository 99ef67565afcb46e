//! The scheduler model, the planner and `plan`, on described machines.

mod command;
mod model;
mod planner;

use pmcwatch::analysis::multiplex::{Bundle, Forecast, Problem};
use pmcwatch::analysis::setup::Target;
use pmcwatch::events::machines::Machine;
use pmcwatch::events::{Host, Resolver};
use pmcwatch::sampler::Choice;
use pmcwatch::sampler::layout::Situation;
use pmcwatch::sampler::selection::Selection;

/// A list on the first core type of a machine.
fn situation(machine: &str, list: &str) -> (Situation, Selection) {
    with_topdown(machine, list, 0)
}

fn with_topdown(machine: &str, list: &str, topdown: u8) -> (Situation, Selection) {
    let machine = Machine::named(machine).unwrap();
    let choice = Choice { events: vec![list.into()], topdown, ..Choice::default() };
    let selection =
        Selection::new(&Resolver::new(&machine), &choice, &Target::System, &mut |_| {}).unwrap();
    let general = machine.core_pmus()[0].general_counters().unwrap();
    (Situation::documented(&machine, 0, &selection, general), selection)
}

fn problem(machine: &str, list: &str) -> Problem {
    situation(machine, list).0.problem
}

/// The share of each event that is in a group, in whole percent.
fn percents(problem: &Problem, bundles: &[Bundle]) -> Vec<u32> {
    let forecast = Forecast::of(problem, bundles);
    let shares = (0..problem.hardware.demands.len()).filter_map(|event| forecast.share(event));
    shares.map(|share| (share * 100.0).round() as u32).collect()
}

/// The same cases in every run, so that a failure repeats.
fn cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

/// Lists for an Intel core with fixed counters, masks and a shared register all in play.
fn lists(
    items: std::ops::RangeInclusive<usize>,
) -> impl proptest::strategy::Strategy<Value = String> {
    use proptest::prelude::*;
    use proptest::sample::{select, subsequence};
    const EVENTS: &[&str] = &[
        "cycles",
        "instructions",
        "ref-cycles",
        "branches",
        "branch-misses",
        "cache-references",
        "cache-misses",
        "r1c0",
        "r81d0",
        "r82d0",
        "r1d1",
        "r10e",
        "cpu/event=0xc6,umask=1,frontend=0x11/",
        "cpu/event=0xc6,umask=1,frontend=0x12/",
    ];
    let group = (subsequence(EVENTS, 1..=3), select(&["", "", "", ":W", ":D", ":e"][..]));
    let item = prop_oneof![
        3 => select(EVENTS).prop_map(String::from),
        1 => group.prop_map(|(events, letters)| format!("{{{}}}{letters}", events.join(","))),
    ];
    proptest::collection::vec(item, items).prop_map(|items| items.join(","))
}
