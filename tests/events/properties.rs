//! Seeded random input for the event parser and for metric expressions.

use pmcwatch::analysis::expression::Expression;
use pmcwatch::events::EventError;
use pmcwatch::events::vendor::PerfList;
use pmcwatch::sampler::Choice;
use pmcwatch::sampler::selection::Selection;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::fixture::*;
use crate::metric_files;
use crate::syntax::server;

fn for_all<S: Strategy>(strategy: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        test(value);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// The language's own pieces, between bars, with any other character now and then.
fn jumble(pieces: &'static str) -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        9 => select(pieces.split('|').map(String::from).collect::<Vec<_>>()),
        1 => any::<char>().prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..10).prop_map(|pieces| pieces.concat())
}

fn assert_points_into(error: &EventError, text: &str) {
    assert!(error.column() <= text.chars().count() + 1);
    assert!(!error.to_string().contains(|c: char| c.is_control() && c != '\n'));
}

#[test]
fn any_list_gives_events_or_a_place() {
    let machine = server();
    let resolver = machine.resolver();
    let pieces = "cs|cycles|LLC|[|]|percore|-loads|r3c|cpu|cpu/|msr/|imc/|tsc|event=|umask|name=|0x|1|\
        99999999999999999999|mem:|sched:|*|,|,|:|/|{|}|=| |u|w|'|\u{1b}|\u{2003}";
    for_all(jumble(pieces), |list| match resolver.resolve(&[&list]) {
        Ok(resolved) => {
            assert!(!resolved.events.is_empty());
            assert!(resolved.groups.concat().iter().all(|member| *member < resolved.events.len()));
            assert!(
                resolved
                    .events
                    .iter()
                    .all(|event| event.sources.is_empty() == event.unavailable.is_some())
            );
        }
        Err(error) => assert_points_into(&error, &list),
    });
}

#[test]
fn case_and_spaces_change_no_encoding() {
    let machine = server();
    let names = [
        "cycles:u",
        "LLC-loads",
        "r1a8",
        "cpu/event=0x3c,any/k",
        "msr/tsc/",
        "sched:sched_switch",
        "mem:0x10/4:w",
        "{cs,uops_issued.any}:u",
    ];
    let meaning = |list: &str| {
        machine
            .events(list)
            .into_iter()
            .map(|event| (event.sources, event.modifiers))
            .collect::<Vec<_>>()
    };
    let resolver = machine.resolver();
    for_all(
        (prop::collection::vec(select(names.to_vec()), 1..4), any::<u64>()),
        |(names, seed)| {
            let mut random = fastrand::Rng::with_seed(seed);
            let clean = names.join(",");
            let roughen = |c: char| match c {
                ',' | ':' | '/' | '=' | '{' | '}' if random.bool() => format!(" {c}\t"),
                _ if random.bool() => c.to_uppercase().collect(),
                _ => c.into(),
            };
            let rough =
                resolver.resolve(&[clean.chars().map(roughen).collect::<String>()]).unwrap().events;
            assert_eq!(
                rough.into_iter().map(|event| (event.sources, event.modifiers)).collect::<Vec<_>>(),
                meaning(&clean)
            );
        },
    );
}

#[test]
fn any_metric_gives_a_finite_figure_none_or_a_place() {
    let machine = server();
    let resolver = machine.resolver();
    let pieces =
        "cycles|cs|seconds|0|1|2.5|1e308|e|+|-|*|/|>|(|)|,|min(|share(|time(|nonzero(|'|\"|=| |é";
    for_all(jumble(pieces), |formula| {
        let text = format!("x={formula}");
        let choice = Choice { metrics: vec![text.clone()], ..choice("cs", 0) };
        match Selection::new(&resolver, &choice, &PROCESS, &mut |_| {}) {
            Ok(selection) => {
                let (setup, figures) = machine.figures(&selection, &[[(0x3c, u64::MAX)].into()]);
                assert!(figures.metric(&setup, "x").is_none_or(|figure| figure.value.is_finite()));
            }
            Err(error) => assert_points_into(&error, &text),
        }
    });
}

#[test]
fn any_formula_in_a_file_gives_a_finite_figure_none_or_a_warning() {
    let machine = server();
    let pieces = "A|B|m|TSC|duration_time|#smt_on|#|0|1|1e308|NaN| if | else |+|-|*|/|<|> =|&|^|\
        (|)|,|min(|d_ratio(|has_event(|source_count(|cpu@|@|\\|:|R| |é";
    for_all(jumble(pieces), |formula| {
        let files = metric_files::files(&[metric_files::metric("m", &format!("1 + {formula}"))]);
        let selection = metric_files::select(&machine, &files, "m", &PROCESS).unwrap();
        let is_bound = selection.metrics.iter().any(|metric| metric.name == "m");
        assert_eq!(is_bound, selection.metrics_left_out.is_empty());
        let values = metric_files::values(&machine, &selection, &[[(0x11, u64::MAX)].into()]);
        assert!(values.values().all(|value| value.is_finite()));
    });
}

#[test]
fn any_listing_of_perf_gives_entries_with_a_name() {
    let machine = server();
    let pieces = "\n|\n  a|\n       [|\n       [b]|\n        cpu/event=1/|]|G:|Unit: |/| |é";
    for_all(jumble(pieces), |text| {
        let list = PerfList::from_text(&text, &machine.sysfs);
        assert!(list.events.iter().all(|event| event.contains_key("EventName")));
        assert!(list.metrics.iter().all(|metric| metric.contains_key("MetricName")));
    });
}

#[test]
fn sums_of_products_agree_with_rusts_arithmetic() {
    let product = (any::<bool>(), prop::collection::vec(-9i32..9, 1..4));
    for_all(prop::collection::vec(product, 1..6), |products| {
        let (mut text, mut expected) = (String::from("0"), 0);
        for (subtracts, factors) in products {
            let written: Vec<String> = factors.iter().map(i32::to_string).collect();
            text += &format!("{}{}", if subtracts { "-" } else { " + " }, written.join("*"));
            expected += factors.iter().product::<i32>() * if subtracts { -1 } else { 1 };
        }
        let expression = Expression::parse(&text, 0, &mut |name| Err(name.into())).unwrap();
        assert_eq!(expression.evaluate(&mut |_| None), Some(expected.into()), "{text}");
    });
}
