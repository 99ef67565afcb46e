//! Each known-answer check passes on what a sound machine gives, and fails on a real kind of fault.

use pmcwatch::analysis::topdown::{Breakdown, nodes};
use pmcwatch::message::ImpossibleTopdown;
use pmcwatch::probes::check::judge::{self, Answer};
use pmcwatch::probes::check::run::Outcome::{self, Fail, Pass, Skip, Warn};

use crate::assert_contains;

#[track_caller]
fn assert_gives(answer: Answer, result: Outcome, part: &str) {
    assert_eq!(answer.result, result, "{answer:?}");
    assert_contains(&answer.detail, part);
}

#[test]
fn instructions_fail_when_some_are_lost_or_counted_twice() {
    let judged = |seen| judge::counted_loop(2_000_000, seen, "instructions");
    assert_gives(judged(2_000_024), Pass, "expected 2,000,000 instructions, saw 2,000,024");
    assert_gives(judged(2_020_000), Warn, "2,020,000");
    assert_gives(judged(1_900_000), Fail, "1,900,000");
    assert_gives(judged(4_000_000), Fail, "4,000,000");
    assert_eq!((judged(7).expected, judged(7).seen), (Some(2e6), Some(7.0)));
}

#[test]
fn branches_fail_when_the_counter_counts_instructions() {
    assert_gives(judge::counted_loop(1_000_000, 1_000_090, "branches"), Pass, "branches");
    assert_gives(judge::counted_loop(1_000_000, 2_000_000, "branches"), Fail, "branches");
}

#[test]
fn only_an_emulator_is_excused_a_wrong_count() {
    let wrong = judge::counted_loop(2_000_000, 9_000_000, "instructions");
    assert_gives(wrong.clone().allowing_for_emulation(true), Warn, "emulated");
    assert_eq!(wrong.allowing_for_emulation(false).result, Fail);
}

#[test]
fn page_faults_fail_when_even_one_is_missing() {
    let results = [255, 256, 258, 512].map(|seen| judge::page_faults(256, seen).result);
    assert_eq!(results, [Fail, Pass, Pass, Fail]);
}

#[test]
fn context_switches_fail_outside_the_schedulers_own_count() {
    let results = [0, 19, 20, 23, 40].map(|seen| judge::context_switches(20..=23, seen).result);
    assert_eq!(results, [Fail, Fail, Pass, Pass, Fail]);
}

#[test]
fn task_clock_fails_when_it_runs_slow_or_through_sleep() {
    const MS: u64 = 1_000_000;
    assert_gives(judge::task_clock(20 * MS, 21 * MS, 20 * MS), Pass, "expected 20.0ms");
    assert_gives(judge::task_clock(20 * MS, 21 * MS, 10 * MS), Fail, "saw 10.0ms");
    assert_gives(judge::task_clock(20 * MS, 21 * MS, 40 * MS), Fail, "saw 40.0ms");
    assert_gives(judge::task_clock(20 * MS, 45 * MS, 40 * MS), Pass, "hypervisor");
}

#[test]
fn a_breakpoint_fails_unless_every_hit_counts_once() {
    let results = [0, 99, 100, 101].map(|seen| judge::breakpoint(100, seen).result);
    assert_eq!(results, [Fail, Fail, Pass, Fail]);
}

#[test]
fn inheritance_fails_when_an_heir_is_missed_or_counted_twice() {
    for heirs in ["new threads", "child processes"] {
        assert_gives(judge::inheritance(1_000, 1_004.0, heirs), Pass, heirs);
        for seen in [-2.0, 500.0, 2_000.0] {
            assert_gives(judge::inheritance(1_000, seen, heirs), Fail, heirs);
        }
    }
}

#[test]
fn a_group_fails_when_its_members_disagree() {
    let judged = |counts| judge::group_members(counts, "instructions").result;
    let pairs = [[9_000_000, 9_000_040], [9_000_000, 6_000_000], [9_000_000, 0], [0, 9], [0, 0]];
    assert_eq!(pairs.map(judged), [Pass, Fail, Fail, Fail, Skip]);
}

#[test]
fn an_estimate_fails_when_running_time_is_wrong() {
    let judged = |estimates: &[f64]| judge::multiplexed_estimate(1e9, estimates).result;
    assert_eq!(judged(&[0.98e9, 1.01e9, 1.02e9]), Pass);
    assert_eq!(judged(&[0.3e9, 1.01e9, 1.02e9]), Pass, "steal time fell on one of them");
    assert_eq!(judged(&[0.5e9, 0.5e9, 0.5e9]), Fail, "half the time counted, and not scaled");
}

#[test]
fn rotation_fails_when_a_group_never_runs() {
    assert_gives(judge::rotation(&[0.7, 0.6, 0.7]), Pass, "about 67%");
    assert_gives(judge::rotation(&[1.0, 1.0, 0.0]), Fail, "1 that never ran");
}

#[test]
fn rdpmc_fails_on_a_single_value_that_lost_its_sign() {
    let mut brackets = vec![[100, 150, 200]; 99];
    assert_gives(judge::rdpmc(&brackets), Pass, "saw 99");
    brackets.push([300, (1 << 48) + 350, 400]);
    assert_gives(judge::rdpmc(&brackets), Fail, "281474976711006 is not in 300..400");
    assert_gives(judge::rdpmc(&[[300, 0, 400]]), Fail, "saw 0");
}

/// Retiring, bad speculation, frontend and backend.
fn breakdown(shares: [f64; 4], problem: Option<i64>) -> Breakdown {
    Breakdown {
        shares: nodes::built_in()
            .iter()
            .filter(|node| node.level() == 1)
            .cloned()
            .zip(shares)
            .collect(),
        problem: problem.map(|percent| ImpossibleTopdown::Sum { percent }),
        ..Breakdown::default()
    }
}

#[test]
fn known_work_fails_when_topdown_misses_its_bottleneck() {
    let judged = |shares, expected| judge::bottleneck(&breakdown(shares, None), expected);
    assert_gives(judged([0.02, 0.01, 0.02, 0.95], "backend_bound"), Pass, "saw 95%");
    assert_gives(judged([0.02, 0.01, 0.95, 0.02], "backend_bound"), Fail, "frontend bound 95%");
    assert_gives(judged([0.25, 0.45, 0.25, 0.05], "bad_speculation"), Pass, "saw 45%");
    assert_gives(judged([0.25, 0.30, 0.40, 0.05], "bad_speculation"), Warn, "saw 30%");
    assert_gives(judged([0.0, 0.0, 0.0, 1.0], "bad_speculation"), Fail, "backend bound 100%");
}

#[test]
fn topdown_fails_when_its_parts_do_not_add_up() {
    assert_gives(judge::topdown(&breakdown([0.25, 0.07, 0.32, 0.36], None), false), Pass, "100.0%");
    let impossible = breakdown([0.9, 0.23, 0.32, 0.36], Some(181));
    assert_gives(judge::topdown(&impossible, false), Fail, "181%");
    assert_gives(judge::topdown(&impossible, true), Warn, "181%");
}

#[test]
fn a_counter_that_stays_at_0_fails() {
    assert_gives(judge::dead_counters(&[("task-clock", 9), ("cycles", 7)]), Pass, "saw 2");
    assert_gives(judge::dead_counters(&[("task-clock", 9), ("cycles", 0)]), Fail, "0: cycles");
    assert_gives(judge::dead_counters(&[("cycles", 7), ("ref-cycles", 0)]), Warn, "ref-cycles");
}
