//! The scheduler model, the planner and recovery, against the kernel of the lab's machines.

mod erratum;
mod published;
mod random_lists;
mod rivals;

use serde_json::Value;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let modules = [erratum::tests(), published::tests(), random_lists::tests(), rivals::tests()];
    modules.into_iter().flatten().collect()
}

/// Three points.
const SHARE_TOLERANCE: f64 = 0.03;

/// The emulated kernel takes about 0.1 ms to change the events on the PMU, and books that time as
/// counted. In turns of 4 ms, scaled values are low by up to this fraction.
const PLACING_LOSS: f64 = 0.03;

/// A guest on a clock of its own, so that a busy host cannot stretch one group's turn.
/// `$busy` runs for a quarter of a second, and `$long` for a second, in which one turn more or less
/// is only 0.4 points of a share. `$keep_counting` keeps an x86 CPU from halting.
/// The first seconds after a boot are not idle.
fn guest(machine: &str) -> Guest {
    let (guest, loops, keep_counting) = match machine {
        "arm" => (Guest::new(machine), 120_000_000, "sleep 9999"),
        _ => (Guest::new(machine).icount(2), 30_000_000, "workload loop 99999999999"),
    };
    guest
        .prepare(&format!("busy='workload loop {loops}' long='workload loop {}'", 4 * loops))
        .prepare(&format!("keep_counting='{keep_counting}'; sleep 5"))
}

/// One field of each entry of a list.
#[track_caller]
fn column(list: &Value, key: &str) -> Vec<f64> {
    let number = |entry: &Value| entry[key].as_f64().unwrap_or_else(|| panic!("no {key}: {entry}"));
    list.as_array().unwrap().iter().map(number).collect()
}

/// The largest difference, which must be within the tolerance.
#[track_caller]
fn assert_shares(what: &str, actual: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(actual.len(), expected.len(), "{what}: {actual:?} against {expected:?}");
    let gaps = actual.iter().zip(expected).map(|(actual, expected)| (actual - expected).abs());
    let widest = gaps.fold(0.0, f64::max);
    assert!(is_within(widest, SHARE_TOLERANCE), "{what}: {actual:.3?} against {expected:.3?}");
    widest
}

/// Fails unless a warning of the frame holds all these parts.
#[track_caller]
fn assert_warns(frame: &Frame, parts: &[&str]) {
    let warnings = frame.warnings();
    let found = warnings.lines().any(|line| parts.iter().all(|part| line.contains(part)));
    assert!(found, "no warning holds {parts:?}: {frame:?}");
}
