//! Topdown on each family's sysfs. The counts are round, and each share is worked out
//! from the vendor's formula.

use pmcwatch::analysis::setup::Target;
use pmcwatch::analysis::topdown::Breakdown;
use pmcwatch::events::{Host, machines};
use pmcwatch::message::ImpossibleTopdown;
use pmcwatch::sampler::selection::Selection;

use crate::fixture::*;

const ANY_THREAD: u64 = 1 << 21;

fn break_down(machine: &Fixture, selection: &Selection, counts: &[(u64, u64)]) -> Breakdown {
    let times = |factor: u64| {
        let counts = counts.iter().map(|(code, count)| (*code, count * factor));
        let (_, mut figures) = machine.figures(selection, &[counts.collect()]);
        // The last core type is the smallest.
        figures.cores.pop().unwrap().topdown.expect("a level 1 event is not among the counts")
    };
    let (once, twice) = (times(1), times(2));
    // The exporter weighs intervals by their slots, so those must grow with the work.
    assert_eq!(twice.slots.unwrap() / once.slots.unwrap(), 2.0);
    once
}

/// `expected` lists every share, as `name percent` between commas.
#[track_caller]
fn assert_shares(breakdown: &Breakdown, expected: &str) {
    let shares = breakdown
        .shares
        .iter()
        .map(|(node, share)| format!("{} {}", node.name, (share * 1e4).round() / 100.0));
    assert_eq!(shares.collect::<Vec<_>>().join(", "), expected);
    assert_eq!(breakdown.problem, None);
}

#[track_caller]
pub fn check(machine: Fixture, counts: &[(u64, u64)], expected: &str) -> Breakdown {
    let breakdown =
        break_down(&machine, &machine.select(&choice("cs", 2), &PROCESS, |_| false), counts);
    assert_shares(&breakdown, expected);
    breakdown
}

pub const LEVEL_1: &str = "retiring 30, bad_speculation 10, frontend_bound 20, backend_bound 40";

#[test]
fn sandy_bridge_to_broadwell_reach_level_2() {
    let shared = [
        (0x3c, 1000),
        (0x10e, 1500),
        (0x2c2, 1200),
        (0x19c, 800),
        (0x100030d, 25),
        (0x400019c, 150),
        (0xc5, 8),
        (0x10401c3, 2),
        (0x3079, 250),
        (0x8a2, 100),
        (0x15e, 50),
        (0x60006a3, 200),
        (0x40004a3, 350),
    ];
    let shares = |memory, core| {
        format!(
            "retiring 30, light_operations 25, heavy_operations 5, \
        bad_speculation 10, branch_mispredicts 8, machine_clears 2, frontend_bound 20, \
        fetch_latency 15, fetch_bandwidth 5, backend_bound 40, memory_bound {memory}, \
        core_bound {core}"
        )
    };
    for (model, executed) in [(0x2D, 0x1b1), (0x3E, 0x1b1), (0x3F, 0x2b1), (0x4F, 0x1b1)] {
        let executed =
            [(1 << 24 | executed, 600), (2 << 24 | executed, 400), (3 << 24 | executed, 250)];
        // 40 * (200 + 100) / (350 + X - 50 + 100), where X is 200 at a low IPC,
        // and 350 at a high one.
        for (instructions, expected) in [(1000, shares(20, 20)), (1900, shares(16, 24))] {
            let counts = [&shared[..], &executed, &[(0xc0, instructions)]].concat();
            check(Fixture::intel(model, "four-wide old-recovery"), &counts, &expected);
        }
    }
}

#[test]
fn smt_takes_one_of_three_methods_by_target_and_privilege() {
    for (model, parts, recovery) in
        [(0x55, "four-wide smt", 0x10d), (0x3C, "four-wide smt old-recovery-smt", 0x100030d)]
    {
        let machine = Fixture::intel(model, parts);
        let work = [(0x10e, 1500), (0x2c2, 1200), (0x19c, 800)];
        // The sibling is halted a quarter of the time: 2 * 1600 * 1.25 slots.
        let thread = [(0x3c, 1600), (0x23c, 25), (0x13c, 100)];
        let cases = [
            (Target::System, false, vec![(0x20003c, 2000), (recovery | 1 << 24 | ANY_THREAD, 50)]),
            (PROCESS, false, [&thread[..], &[(recovery | ANY_THREAD, 50)]].concat()),
            (PROCESS, true, [&thread[..], &[(recovery, 25)]].concat()),
        ];
        for (target, unprivileged, counts) in cases {
            let selection = machine
                .select(&choice("cs", 1), &target, |code| unprivileged && code & ANY_THREAD != 0);
            let breakdown = break_down(&machine, &selection, &[&work[..], &counts].concat());
            assert_shares(&breakdown, LEVEL_1);
            assert_eq!(breakdown.estimate, target == PROCESS);
        }
    }
}

const ICE_LAKE_LEVEL_2: [(u64, u64); 15] = [
    (0x3c, 1000),
    (0x500019c, 160),
    (0xc5, 3),
    (0x10401c3, 1),
    (0x2c2, 1500),
    (0x10e, 2000),
    (0x3079, 200),
    (0x156, 30),
    (0x1000156, 20),
    (0x479, 100),
    (0x140014a3, 250),
    (0x20040a6, 50),
    (0x40004a3, 400),
    (0x2a6, 90),
    (0x4a6, 200),
];
const ICE_LAKE_SHARES: &str = "retiring 30, light_operations 24, heavy_operations 6, \
        bad_speculation 8, branch_mispredicts 6, machine_clears 2, frontend_bound 20, \
        fetch_latency 15, fetch_bandwidth 5, backend_bound 42, memory_bound 21, \
        core_bound 21";

#[test]
fn ice_lake_gives_the_same_with_and_without_perf_metrics() {
    let corrections = [(0x100d, 50), (0x104010d, 20)];
    let metrics = [(0x400, 5000), (0x8000, 1500), (0x8100, 450), (0x8200, 1050), (0x8300, 2000)];
    let general = [(0x1a4, 5000), (0x19c, 1050), (0x2a4, 2000)];
    for (parts, counts) in [("metrics", &metrics[..]), ("", &general)] {
        check(
            Fixture::intel(0x6A, parts),
            &[counts, &corrections, &ICE_LAKE_LEVEL_2].concat(),
            ICE_LAKE_SHARES,
        );
    }
}

#[test]
fn later_p_cores_work_without_perf_metrics() {
    let level_2 = [(0x10ad, 60), (0x1c2, 300), (0x8a4, 480), (0x10a4, 1800), (0x600019c, 160)];
    let level_1 = |undelivered| [(0x1a4, 6000), (0x19c, undelivered), (0x2a4, 2400), (0x2c2, 1800)];
    let expected = "retiring 30, light_operations 25, heavy_operations 5, \
        bad_speculation 10, branch_mispredicts 8, machine_clears 2, frontend_bound 20, \
        fetch_latency 15, fetch_bandwidth 5, backend_bound 40, memory_bound 30, \
        core_bound 10";
    for model in [0x8F, 0xAD] {
        check(Fixture::intel(model, ""), &[&level_1(1260)[..], &level_2].concat(), expected);
    }
    check(Fixture::intel(0xBD, ""), &level_1(1200), LEVEL_1);
}

#[test]
fn lion_cove_and_unknown_models_use_the_plain_metrics() {
    let counts = [(0x400, 1000), (0x8000, 300), (0x8100, 100), (0x8200, 200), (0x8300, 400)];
    for model in [0xC6, 0xFE] {
        assert!(!check(Fixture::intel(model, "metrics level-2"), &counts, LEVEL_1).estimate);
    }
}

#[test]
fn parts_that_add_up_to_181_percent_are_flagged_and_kept() {
    let machine = Fixture::amd(0x19, 0x11);
    let counts = [
        (0x76, 100),
        (0xc1, 300),
        (0x7aa, 300),
        (0x1000001a0, 306),
        (0x100001ea0, 480),
        (0x1000060a0, 0),
    ];
    let breakdown =
        break_down(&machine, &machine.select(&choice("cs", 1), &PROCESS, |_| false), &counts);
    assert_eq!(breakdown.problem, Some(ImpossibleTopdown::Sum { percent: 181 }));
    assert_eq!((breakdown.share("backend_bound"), breakdown.bottleneck), (Some(0.8), None));

    let machine = Fixture::intel(0xFE, "metrics");
    let counts = [(0x400, 100), (0x8000, 50), (0x8100, 31), (0x8200, 50), (0x8300, 50)];
    let breakdown =
        break_down(&machine, &machine.select(&choice("cs", 1), &PROCESS, |_| false), &counts);
    assert_eq!(breakdown.problem, Some(ImpossibleTopdown::Sum { percent: 181 }));
}

#[test]
fn the_bottleneck_follows_the_vendors_thresholds() {
    let machine = Fixture::intel(0xFE, "metrics level-2");
    let selection = machine.select(&choice("cs", 2), &PROCESS, |_| false);
    let cases = [
        ([30, 10, 20, 40, 0, 5, 15, 30], Some("memory_bound")),
        ([30, 10, 20, 40, 0, 5, 15, 15], Some("core_bound")),
        // Memory bound is the larger child and within its threshold, so core bound is not marked.
        ([45, 10, 15, 30, 0, 5, 8, 18], Some("backend_bound")),
        ([56, 10, 16, 18, 0, 5, 8, 9], Some("frontend_bound")),
        ([60, 10, 12, 18, 15, 5, 8, 9], Some("heavy_operations")),
        ([60, 10, 12, 18, 5, 5, 8, 9], None),
    ];
    for (percents, expected) in cases {
        let counts: Vec<_> =
            (0x8000..).step_by(0x100).zip(percents).chain([(0x400, 100)]).collect();
        let bottleneck = break_down(&machine, &selection, &counts).bottleneck;
        assert_eq!(bottleneck.as_ref().map(|node| node.name.as_str()), expected, "{percents:?}");
    }
}

#[test]
fn e_cores_use_their_own_width_and_codes() {
    let expected = "retiring 30, bad_speculation 10, branch_mispredicts 8, \
        machine_clears 2, frontend_bound 20, fetch_latency 15, fetch_bandwidth 5, \
        backend_bound 40, core_bound 10, resource_bound 30";
    let cases = [
        (Fixture::hybrid(0xB7), 5, [0xc2, 0x71, 0x74]),
        // Meteor Lake's sysfs has the wrong code for retiring.
        (Fixture::hybrid(0xAA), 6, [0x72, 0x71, 0x74]),
        (
            Fixture::hybrid(0xC5).core_pmu("cpu_lowpower", "16-17", "intel e-core"),
            6,
            [0x72, 0x71, 0x74],
        ),
        (Fixture::intel(0xAF, ""), 6, [0x72, 0x71, 0x74]),
        (Fixture::hybrid(0xBD), 8, [0x2c2, 0x19c, 0x2a4]),
        // Darkmont's width is not known, so any will do.
        (Fixture::intel(0xDD, "e-core"), 7, [0x2c2, 0x19c, 0x2a4]),
    ];
    for (machine, width, [retiring, frontend, backend]) in cases {
        let percents = [
            (retiring, 30),
            (0x73, 10),
            (frontend, 20),
            (backend, 40),
            (0x473, 8),
            (0x373, 2),
            (0x7271, 15),
            (0x8d71, 5),
            (0x174, 10),
        ];
        let counts = percents.map(|(code, percent)| (code, percent * width));
        check(machine, &[&counts[..], &[(0x3c, 100)]].concat(), expected);
    }
}

#[test]
fn tremont_adds_up_its_frontend_events() {
    let counts = [
        (0x3c, 100),
        (0xc2, 120),
        (0x673, 40),
        (0x71, 80),
        (0x74, 160),
        (0x473, 32),
        (0x273, 8),
        (0x1c2, 20),
        (0x134, 2),
        (0x234, 4),
        (0x434, 16),
        (0x4034, 8),
        (0x271, 4),
        (0x1071, 8),
        (0x2071, 16),
        (0x4071, 32),
        (0x171, 2),
        (0x471, 4),
        (0x871, 6),
        (0x8071, 8),
    ];
    let expected = "retiring 30, fastpath 25, microcode 5, bad_speculation 10, \
        branch_mispredicts 8, machine_clears 2, frontend_bound 20, fetch_latency 15, \
        fetch_bandwidth 5, backend_bound 40, memory_bound 30, core_bound 10";
    check(Fixture::intel(0x86, "e-core"), &counts, expected);
}

#[test]
fn an_unknown_e_core_is_estimated_from_its_sysfs_events() {
    let counts = [(0xc2, 300), (0x73, 100), (0x71, 200), (0x74, 400)];
    assert!(check(Fixture::hybrid(0xFE), &counts, LEVEL_1).estimate);
}

#[test]
fn level_2_events_that_stay_at_zero_give_no_shares() {
    let counts = [
        (0x3c, 200),
        (0xc2, 300),
        (0x71, 200),
        (0x74, 400),
        (0x7271, 0),
        (0x8d71, 0),
        (0x473, 0),
        (0x373, 0),
        (0x174, 0),
    ];
    check(Fixture::intel(0xBE, "e-core"), &counts, LEVEL_1);

    let level_1 = [(0x1a4, 6000), (0x19c, 1200), (0x2a4, 2400), (0x2c2, 1800), (0x10ad, 0)];
    let filtered = [(0x8a4, 0), (0x10a4, 0), (0x600019c, 0)];
    check(Fixture::intel(0x8F, ""), &[&level_1[..], &filtered].concat(), LEVEL_1);
}

#[test]
fn old_atoms_use_the_kernels_scales() {
    check(
        Fixture::intel(0x5C, "goldmont"),
        &[(0x3c, 1000), (0x0e, 1100), (0xc2, 900), (0x9c, 600), (0x2ca, 100)],
        LEVEL_1,
    );
    let expected = "retiring 30, frontend_bound 20, backend_or_speculation 50";
    check(
        Fixture::intel(0x37, "silvermont"),
        &[(0x3c, 1000), (0x10c2, 600), (0x50ca, 200)],
        expected,
    );
}

#[test]
fn a_cpu_without_topdown_says_so_and_gives_its_stalls() {
    let cases = [
        (Fixture::arm(0x413fd0c1, ""), "no topdown on Neoverse N1", [(0x11, 200), (0x23, 50)]),
        (Fixture::amd(0x19, 0x01), "no topdown on Zen 3", [(0x76, 200), (0xa9, 50)]),
        (
            Fixture::arm(0xc00fac30, "arm-slots"),
            "its width is not known",
            [(0x11, 200), (0x23, 50)],
        ),
    ];
    for (machine, reason, counts) in cases {
        let selection = machine.select(&choice("cs", 1), &PROCESS, |_| false);
        assert_contains(selection.no_topdown.as_ref().unwrap(), reason);
        let (setup, figures) = machine.figures(&selection, &[counts.into()]);
        assert_eq!(figures.metric(&setup, "frontend_stall_ratio").unwrap().value, 0.25);
    }
}

#[test]
fn metric_events_bring_slots_and_a_full_set_gives_a_breakdown() {
    let machine = Fixture::intel(0x7E, "metrics");
    let names = |selection: &Selection| {
        selection.events.iter().map(|event| event.name.clone()).collect::<Vec<_>>()
    };
    let alone = machine.select(&choice("topdown-retiring", 0), &PROCESS, |_| false);
    assert_eq!(names(&alone), ["topdown-retiring", "slots", "task-clock"]);
    assert_contains(alone.no_topdown.unwrap(), "--topdown");

    let all = machine.select(
        &choice("topdown-retiring,topdown-bad-spec,topdown-fe-bound,topdown-be-bound", 0),
        &PROCESS,
        |_| false,
    );
    let counts = [(0x400, 100), (0x8000, 30), (0x8100, 10), (0x8200, 20), (0x8300, 40)];
    assert_shares(&break_down(&machine, &all, &counts), LEVEL_1);
}

#[test]
fn every_described_machine_has_the_levels_of_its_cores() {
    for name in machines::names() {
        let machine = machines::Machine::named(name).unwrap();
        let resolver = pmcwatch::events::Resolver::new(&machine);
        let selection =
            Selection::new(&resolver, &choice("cycles", 2), &PROCESS, &mut |_| {}).unwrap();
        let levels = match name {
            "arm" | "neoverse-n1" | "zen2" | "zen3" => 0,
            "neoverse-v1" | "neoverse-n2" | "neoverse-v2" => 1,
            _ => 2,
        };
        for (pmu, method) in machine.core_pmus().iter().zip(&selection.methods) {
            assert_eq!(
                method.as_ref().map_or(0, |method| 2 - u8::from(method.lacks_level_2)),
                levels,
                "{name}"
            );
            assert!(pmu.general_counters().is_some(), "{name}");
        }
    }
}
