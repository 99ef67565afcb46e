//! Derived figures, built in and the user's own.

use std::collections::BTreeMap;

use pmcwatch::events::EventError;
use pmcwatch::sampler::Choice;
use pmcwatch::sampler::selection::Selection;

use crate::fixture::*;

/// Cycles, instructions, branches and their misses, then L1-dcache-loads and their misses.
const COUNTS: [(u64, u64); 6] = [
    (0x3c, 3_000_000_000),
    (0xc0, 6_000_000_000),
    (0xc4, 600_000_000),
    (0xc5, 30_000_000),
    (0, 1_200_000_000),
    (0x10000, 120_000_000),
];

fn with_metrics(events: &str, metrics: &[&str]) -> Choice {
    Choice { metrics: metrics.iter().map(|text| text.to_string()).collect(), ..choice(events, 0) }
}

fn derive(events: &str, metrics: &[&str]) -> BTreeMap<String, f64> {
    let machine = Fixture::intel(0x5E, "");
    let selection = machine.select(&with_metrics(events, metrics), &PROCESS, |_| false);
    let (setup, figures) = machine.figures(&selection, &[COUNTS.into()]);
    let values =
        setup.metrics.into_iter().zip(figures.metrics).filter(|(metric, _)| metric.name != "cpus");
    values.filter_map(|(metric, figure)| Some((metric.name, figure?.value))).collect()
}

#[track_caller]
fn assert_derives(events: &str, expected: &[(&str, f64)]) {
    let expected = expected.iter().map(|(name, value)| (name.to_string(), *value));
    assert_eq!(derive(events, &[]), expected.collect(), "{events}");
}

fn mistake(metrics: &[&str]) -> EventError {
    let machine = Fixture::intel(0x5E, "");
    Selection::new(&machine.resolver(), &with_metrics("cs", metrics), &PROCESS, &mut |_| {})
        .unwrap_err()
}

#[test]
fn a_figure_appears_whenever_its_inputs_do_under_any_name() {
    assert_derives("cycles,instructions", &[("ipc", 2.0), ("ghz", 3.0)]);
    assert_derives("r3c,inst_retired.any", &[("ipc", 2.0), ("ghz", 3.0)]);
    assert_derives(
        "branches,br_misp_retired.all_branches,instructions",
        &[("branch_miss_ratio", 0.05), ("branch_mpki", 5.0)],
    );
    assert_derives(
        "L1-dcache-loads,cpu/l1d-load-miss/,instructions",
        &[("l1d_miss_ratio", 0.1), ("l1d_mpki", 20.0)],
    );
}

#[test]
fn no_figure_mixes_modes_or_uses_a_starved_input() {
    assert_derives("cycles:u,instructions:k", &[]);
    assert_derives(
        "cycles:u,instructions:u,cycles:k,instructions:k",
        &[("ipc:u", 2.0), ("ipc:k", 2.0)],
    );
    assert_derives("cache-misses,instructions", &[]);
}

#[test]
fn ghz_needs_all_of_the_time_and_cpus_does_not() {
    assert_derives("cycles:uk", &[("ghz", 3.0)]);
    assert_derives("cycles:u,cycles:k,cycles:G,cycles:H", &[]);
    let selection =
        Fixture::intel(0x5E, "").select(&choice("task-clock:u", 0), &PROCESS, |_| false);
    assert_eq!(selection.metrics.iter().map(|metric| &metric.name).collect::<Vec<_>>(), ["cpus"]);
}

#[test]
fn a_metric_without_an_input_and_an_event_of_one_core_type_get_a_note() {
    let choice = with_metrics("cycles,cpu_atom/cycles/,lsd.uops", &["a=cycles", "b=cycles/r1234"]);
    let notes = Fixture::hybrid(0x97).select(&choice, &PROCESS, |code| code == 0x1234).notes();
    let expected = [
        "lsd.uops counts on cpu_core only: time on other cores adds nothing",
        "metric b lacks r1234, the PMU is reserved: another tool or the hypervisor holds it",
    ];
    assert_eq!(notes.iter().map(ToString::to_string).collect::<Vec<_>>(), expected);
}

#[test]
fn own_metrics_compute_and_bring_their_events() {
    let cases = [
        ("cycles/instructions", 0.5),
        ("1 + 2 * 3 - -4 / 2", 9.0),
        ("(1 + 2) * 3 > 8", 1.0),
        ("100 * branch-misses / BRANCHES", 5.0),
        ("(branches - branch-misses) / 1e7", 57.0),
        ("'cpu/event=0xc4/' / seconds / 1E+8", 6.0),
        ("max(min(1, 2), share(3, 0))", 1.0),
        ("cycles / time(cycles)", 3.0),
        ("mine / 1e9", 6.0),
        ("nonzero(cycles) / 1e9", 3.0),
    ];
    for (formula, expected) in cases {
        assert_eq!(
            derive("instructions/name=mine/", &[&format!(" x = {formula}")])["x"],
            expected,
            "{formula}"
        );
    }
    assert!(!derive("cs", &["x=cycles/0"]).contains_key("x"));
}

#[test]
fn a_mistake_in_a_metric_gets_its_column() {
    let cases = [
        ("cycles/instructions", 1, "a name, `=` and an expression"),
        ("x=cycles/instructons", 10, "did you mean `instructions`?"),
        ("x=cycles-instructions", 3, "spaces around the minus"),
        ("x=(cycles", 10, "expected `)`"),
        ("x=cycles 2", 10, "expected an operator"),
        ("x=", 3, "expected a number"),
        ("x=sqrt(2)", 3, "no function `sqrt`"),
        ("x=1e999", 3, "not a number"),
    ];
    for (text, column, remedy) in cases {
        let error = mistake(&[text]);
        assert_contains(&error, remedy);
        assert_eq!(error.column(), column, "{error}");
    }
    assert_contains(mistake(&["x=1", "x=2"]), "two metrics called `x`");
}

#[test]
fn metrics_past_a_limit_are_refused() {
    assert_contains(mistake(&[&format!("x={}1", "(".repeat(100_000))]), "limit of 32");
    assert_contains(mistake(&[&format!("x={}1", "-".repeat(100_000))]), "limit of 32");
    assert_contains(mistake(&[&format!("x={}1", "1+".repeat(100_000))]), "limit of 100");
    assert_contains(mistake(&["x=1"; 65]), "limit of 64");
}
