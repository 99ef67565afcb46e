//! Topdown on AMD's and Arm's cores, in the manner of `families`.

use crate::families::{LEVEL_1, check};
use crate::fixture::*;

#[test]
fn zen_5_and_later_are_eight_wide() {
    let counts = [
        (0x76, 1000),
        (0xc1, 2400),
        (0x7aa, 3200),
        (0x1000001a0, 1600),
        (0x100001ea0, 2400),
        (0x1000060a0, 800),
        (0x1000000c2, 240),
        (0xc3, 4),
        (0x19f, 1),
        (0x1080001a0, 150),
        (0x2d6, 300),
        (0xa2d6, 200),
    ];
    let expected = "retiring 30, fastpath 27, microcode 3, bad_speculation 10, \
        branch_mispredicts 8, pipeline_restarts 2, frontend_bound 20, fetch_latency 15, \
        fetch_bandwidth 5, backend_bound 30, memory_bound 20, core_bound 10, \
        smt_contention 10";
    check(Fixture::amd(0x1A, 0x44), &counts, expected);
    check(Fixture::amd(0x1A, 0x50), &counts, expected);
    let level_1 =
        "retiring 30, bad_speculation 10, frontend_bound 20, backend_bound 30, smt_contention 10";
    assert!(check(Fixture::amd(0x1B, 0x01), &counts, level_1).estimate);
}

#[test]
fn each_neoverse_gets_its_own_correction() {
    // Before any correction: retiring 30, bad speculation 10, frontend 20, backend 40.
    let counts = |width: u64, overcount: u64| {
        vec![
            (0x11, 100),
            (0x3f, 60 * width + overcount),
            (0x3e, 20 * width + overcount),
            (0x3d, 40 * width),
            (0x3a, 75),
            (0x3b, 100),
            (0x10, 1),
            (0x8162, 2),
        ]
    };
    let n2 = "retiring 30, bad_speculation 14, frontend_bound 19, backend_bound 37";
    check(
        Fixture::arm(0x411fd401, "arm-slots"),
        &counts(8, 0),
        "retiring 30, bad_speculation 14, frontend_bound 16, backend_bound 40",
    );
    check(Fixture::arm(0x410fd492, "arm-slots"), &counts(5, 100), n2);
    check(Fixture::arm(0x6d0fd490, "arm-slots"), &counts(5, 100), n2);
    check(Fixture::arm(0x410fd493, "arm-slots"), &counts(5, 0), n2);
    check(Fixture::arm(0x410fd4f0, "arm-slots"), &counts(8, 0), n2);
    check(Fixture::arm(0xc00fac30, "arm-slots six-slots"), &counts(6, 0), LEVEL_1);

    let stalls = [(0x23, 30), (0x8158, 20), (0x8160, 10), (0x24, 40), (0x8164, 30), (0x816a, 10)];
    let expected = "retiring 30, bad_speculation 12, frontend_bound 18, \
        frontend_memory_bound 12, frontend_core_bound 6, backend_bound 40, \
        memory_bound 30, core_bound 10";
    for (midr, width) in [(0x410fd8e0, 5), (0x410fd840, 10)] {
        check(
            Fixture::arm(midr, "arm-slots"),
            &[&counts(width, 0)[..], &stalls].concat(),
            expected,
        );
    }
}
