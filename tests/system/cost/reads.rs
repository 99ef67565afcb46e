//! `cost` on this machine, with software events.

use std::fs;

use super::{entries, number, read_row};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        every_row_has_statistics_or_a_reason: [Counting],
        the_text_has_both_units_and_histograms: [Counting],
        an_interrupted_run_says_so: [Counting],
        bad_input_is_refused: [],
    ]
}

fn every_row_has_statistics_or_a_reason() {
    let events = "task-clock,page-faults,minor-faults,major-faults,cpu-clock";
    let report = pmcwatch(&format!("cost --json -n 205 -e {events}")).run().success().json();
    assert_eq!((&report["complete"], &report["hardware"]), (&true.into(), &false.into()));
    assert!(report["agreement"]["mismatch"].is_null());
    assert!(number(&report["agreement"]["comparisons"]) >= 100.0);
    for events in 1..=5 {
        for method in ["read", "group_read"] {
            assert_eq!(read_row(&report, method, events, false)["samples"], 205);
            assert_eq!(read_row(&report, method, events, true)["samples"], report["rounds"]);
        }
        for step in ["open", "start", "stop", "reset"] {
            assert_eq!(read_row(&report, step, events, false)["samples"], report["rounds"]);
        }
        let user_space = read_row(&report, "rdpmc", events, false);
        assert_contains(user_space["reason"].as_str().unwrap(), "needs hardware events");
        assert_eq!(user_space["reason_code"], "rdpmc_software_event");
    }
    for row in entries(&report) {
        assert_ne!(row["median_ns"].is_null(), row["reason"].is_null(), "{row}");
        assert_eq!(row["reason"].is_null(), row["reason_code"].is_null(), "{row}");
        if row["reason"].is_null() {
            statistics_follow_from_the_histogram(row, number(&report["ns_per_tick"]));
        }
    }
}

fn statistics_follow_from_the_histogram(row: &serde_json::Value, ns_per_tick: f64) {
    let buckets: Vec<(f64, usize)> = serde_json::from_value(row["histogram"].clone()).unwrap();
    let samples: Vec<f64> =
        buckets.into_iter().flat_map(|(ticks, count)| vec![ticks; count]).collect();
    let count = samples.len();
    assert_eq!(row["samples"], count);
    for (name, ticks) in [
        ("min", samples[0]),
        ("median", samples[(count - 1) / 2]),
        ("mean", samples.iter().sum::<f64>() / count as f64),
        ("p99", samples[(count * 99).div_ceil(100) - 1]),
        ("max", samples[count - 1]),
    ] {
        assert_near(name, number(&row["ticks"][name]), ticks, 0.005);
        assert_near(name, number(&row["ns"][name]), ticks * ns_per_tick, 0.005);
    }
}

fn the_text_has_both_units_and_histograms() {
    let text =
        pmcwatch("cost -n 20 --all -e task-clock,page-faults").run().success().stdout.clone();
    for part in
        ["1 event, in ns", "2 events, in timer ticks", "null syscall", "█", "The counts agree"]
    {
        assert_contains(&text, part);
    }
}

fn an_interrupted_run_says_so() {
    let running = pmcwatch("cost --json -n 100000000 -e task-clock").start();
    wait_until("the benchmark's thread runs", || {
        fs::read_dir(format!("/proc/{}/task", running.pid())).unwrap().count() > 1
    });
    assert_eq!(running.interrupt().exits(130).json()["complete"], false);
}

fn bad_input_is_refused() {
    for (words, part) in [
        ("cost -n 0", "1..=100000000"),
        ("cost -e page-fault", "page-faults"),
        ("overhead -C 99999", "choose from"),
        ("overhead -r 7", "no confidence interval"),
        ("overhead -w pipe -- true", "cannot be used with"),
        ("overhead -m fast", "attach"),
        ("overhead -I 11s", "10s or less"),
    ] {
        assert_contains(&pmcwatch(words).run().exits(2).stderr, part);
    }
}
