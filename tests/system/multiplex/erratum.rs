//! From Sandy Bridge to Haswell with SMT, the driver halves the general counters while a memory
//! event counts on either thread of a core. It still opens a group that needs them all.

use super::{assert_shares, assert_warns, column, guest};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![haswell_starves_nothing_beside_a_memory_event: [Lab], without_smt_haswell_has_all_its_counters: [Lab]]
}

fn haswell_starves_nothing_beside_a_memory_event() {
    let results = guest("haswell")
        .prepare("presets='--preset cache --preset tlb'")
        .prepare(r#"both="taskset -c 0 $busy & taskset -c 1 $busy; wait""#)
        .prepare("mixed=L1-dcache-loads,branches,branch-misses,cache-references,cache-misses,r1,r2")
        .prepare("group={L1-dcache-loads,branches,branch-misses}")
        .step("plan", "pmcwatch plan --json $presets")
        .step("one thread", "pmcwatch stat --frames $presets -- $long")
        .step("two threads", r#"pmcwatch stat --frames $presets -- sh -c "$both""#)
        .step("system", r#"pmcwatch stat --frames -a $presets -- sh -c "$both""#)
        .step("mixed, two threads", r#"pmcwatch stat --frames -e $mixed -- sh -c "$both""#)
        .step("mixed, system", r#"pmcwatch stat --frames -a -e $mixed -- sh -c "$both""#)
        .step("group", "pmcwatch stat --frames -e $group -- $busy")
        .step("as given", "pmcwatch stat --frames --as-given -e $group -- $busy")
        .prepare("echo off >/sys/devices/system/cpu/smt/control")
        .step("SMT turned off later", "pmcwatch stat --frames $presets -- $long")
        .boot();

    let core = LabCore::of("haswell");
    for step in ["one thread", "two threads", "system", "mixed, two threads", "mixed, system"] {
        let frame = results[step].frame();
        let shares = column(&frame["counters"], "counted");
        show(&format!("haswell, {step}: {shares:.2?}"));
        // Two threads take counters from each other, by how their turns happen to overlap.
        assert!(shares.iter().all(|share| *share > 0.0), "{step}: {frame:?}");
        assert!(!frame.warnings().contains("another user"), "{step}: {frame:?}");
        let ratio = frame.value("cache-misses") / frame.value("L1-dcache-loads");
        assert_near(step, ratio, core.rate("cache-misses") / core.rate("L1-dcache-loads"), 0.05);
    }

    let plan = results["plan"].success().json();
    assert_contains(plan["pmus"][0]["contention"].as_str().unwrap(), "SMT erratum");
    let measured = column(&results["one thread"].frame()["counters"], "counted");
    assert_shares("one thread", &measured, &column(&plan["events"], "planned"));

    let frame = results["group"].frame();
    assert_warns(&frame, &["was split", "SMT erratum"]);
    assert!(column(&frame["counters"], "counted").iter().all(|share| *share >= 0.45), "{frame:?}");
    let frame = results["as given"].frame();
    assert_eq!(frame.state("branches"), "starved");

    // The kernel keeps to its decision of the boot, so here it takes recovery.
    let frame = results["SMT turned off later"].frame();
    show(&format!("haswell, SMT turned off later: {}", frame.warnings()));
    assert!(column(&frame["counters"], "counted").iter().all(|share| *share > 0.0), "{frame:?}");
}

fn without_smt_haswell_has_all_its_counters() {
    let events = "L1-dcache-loads,branches,branch-misses,cache-misses";
    let stat = format!("pmcwatch stat --frames -e {events} -- $busy");
    let frame = guest("haswell").append("nosmt").step("stat", &stat).boot()["stat"].frame();
    assert_eq!(column(&frame["counters"], "counted"), [1.0; 4]);
    assert_eq!(frame["groups"].as_array().unwrap().len(), 1, "{frame:?}");
}
