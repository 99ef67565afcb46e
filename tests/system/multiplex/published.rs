//! The two cases from the kernel's mailing list, and how far scaled figures can be trusted.

use super::{PLACING_LOSS, assert_shares, assert_warns, column, guest};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        skylake_shares_one_frontend_register: [Lab],
        icelake_has_topdown_beside_two_full_groups: [Lab],
        scaling_fails_only_in_step_with_the_rotation: [Lab],
    ]
}

/// Plans the list by trial, counts it in both layouts, and gives the plan's list to perf.
fn check_case(machine: &str, list: &str, as_given: &[f64], planned: &[f64]) -> Results {
    let results = guest(machine)
        .append("nmi_watchdog=0")
        .prepare(&format!("list='{list}'"))
        .step("plan", "pmcwatch plan --json -e $list")
        .step("as given", "pmcwatch stat --frames --as-given -e $list -- $long")
        .step("planned", "pmcwatch stat --frames -e $list -- $long")
        .step("short", "pmcwatch stat --frames -e $list -- workload loop 1500000")
        .step("perf", r#"eval "$(pmcwatch plan -e $list | tail -n 1) -j -- $long""#)
        .step("perf with topdown", r#"eval "$(pmcwatch plan | tail -n 1) -j -- $busy""#)
        .boot();
    let plan = results["plan"].success().json();
    for (layout, key, expected) in
        [("as given", "as_given", as_given), ("planned", "planned", planned)]
    {
        assert_shares(&format!("predicted {layout}"), &column(&plan["events"], key), expected);
        let frame = results[layout].frame();
        let measured = column(&frame["counters"], "counted");
        assert_shares(&format!("measured {layout}"), &measured, expected);
        assert_eq!(frame.warnings(), "");
        show(&format!("{machine} {layout}: {measured:.3?}"));
    }
    assert_warns(&results["short"].frame(), &["too few rotations"]);
    let with_topdown = &results["perf with topdown"].success().stderr;
    assert!(!with_topdown.contains("<not "), "{with_topdown}");
    results
}

/// The share of each row of `perf stat -j`.
fn perf_shares(output: &Output) -> Vec<f64> {
    let rows =
        output.success().stderr.lines().filter_map(|line| line.split("\"pcnt-running\" : ").nth(1));
    rows.map(|rest| rest.split(',').next().unwrap().parse::<f64>().unwrap() / 100.0).collect()
}

fn skylake_shares_one_frontend_register() {
    let list = "instructions,cycles,frontend_retired.latency_ge_2,frontend_retired.latency_ge_16";
    let best = [1.0, 1.0, 0.5, 0.5];
    let results = check_case("skylake", list, &[0.5, 0.75, 0.75, 0.25], &best);
    assert_shares("perf, given the plan", &perf_shares(&results["perf"]), &best);
    assert_eq!(results["planned"].frame().state("cycles"), "exact");
    assert_eq!(results["as given"].frame().state("cycles"), "scaled");
}

fn icelake_has_topdown_beside_two_full_groups() {
    let topdown = "{slots,topdown-retiring,topdown-bad-spec,topdown-fe-bound,topdown-be-bound}";
    let full = format!("{{{}}}", ["branches"; 8].join(","));
    let shares = |[t, a, b]: [f64; 3]| [vec![t; 5], vec![a; 8], vec![b; 8]].concat();
    let (as_given, best) = (shares([0.667, 0.667, 0.333]), shares([1.0, 0.5, 0.5]));
    let results = check_case("icelake", &format!("{topdown},{full},{full}"), &as_given, &best);
    assert_shares("perf, given the plan", &perf_shares(&results["perf"]), &best);
}

/// `cache-misses` alternates between two rates, and four groups take turns.
fn scaling_fails_only_in_step_with_the_rotation() {
    let group = format!("{{cache-misses,{}}}", ["branches"; 7].join(","));
    let list = [group.as_str(); 4].join(",");
    let stat = format!(
        "pmcwatch stat --frames -e '{list}' -I 1600 --interval-count 1 -- workload loop 999999999"
    );
    let misses = &LabCore::of("phased").events["longest_lat_cache.miss"];
    let (busiest, mean) = (misses.then.unwrap(), misses.per_us.midpoint(misses.then.unwrap()));
    let results = guest("phased")
        .phase_ms(200)
        .step("out of step", &stat)
        .prepare("echo 100 >/sys/bus/event_source/devices/cpu/perf_event_mux_interval_ms")
        .step("in step", &stat)
        .boot();
    let [out_of_step, in_step] = ["out of step", "in step"].map(|step| {
        let frame = results[step].frame();
        let truth = mean * 1e6 * frame.interval();
        [0, 8, 16, 24].map(|copy| {
            let [raw, value] = ["raw", "value"].map(|key| column(&frame["counters"], key)[copy]);
            assert!(raw < truth, "what was seen is a floor: {frame:?}");
            value / truth
        })
    });
    // Of a group's 25 turns in two phases, 12 or 13 fall in the busy one. That alone is 3.1%.
    for ratio in out_of_step {
        assert_near("the estimate", ratio, 1.0, 0.035 + PLACING_LOSS);
    }
    // A turn is half a phase long, so some group sees only the busy phase, and nothing shows it.
    assert_near(
        "the worst estimate",
        in_step.into_iter().fold(0.0, f64::max),
        busiest / mean,
        0.05,
    );
    show(&format!("phased: {out_of_step:.3?} out of step, {in_step:.3?} in step"));
}
