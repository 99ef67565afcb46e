//! What the system tests share: needs, child processes, frames, the workload and lab guests.
#![allow(dead_code, unused_imports)]

mod frames;
mod guest;
mod lab_machine;
mod needs;
mod process;
mod workload;

use std::panic::Location;
use std::time::{Duration, Instant};

pub use frames::{Frame, total};
pub use guest::{Arch, Guest, Outputs, Results, set_up, show};
pub use lab_machine::{Expected, LabCore, LabMachine};
pub use needs::{Need, trial};
pub use process::{Launch, Output, Running, pmcwatch, shell, watch};
pub use workload::{Workload, workload_path};

pub const PRODUCT: &str = env!("CARGO_BIN_EXE_pmcwatch");

/// How long anything may take before its test fails. Generous, since machines are often busy.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Lists a module's tests, each a `fn()` with its needs: `tests![counts_faults: [Counting]]`.
macro_rules! tests {
    ($($test:ident: [$($need:ident),*]),* $(,)?) => {
        vec![$($crate::support::trial(
            concat!(module_path!(), "::", stringify!($test)),
            &[$($crate::support::Need::$need),*],
            $test,
        )),*]
    };
}

/// `tolerance` is a fraction of `expected`.
#[track_caller]
pub fn assert_near(what: &str, actual: f64, expected: f64, tolerance: f64) {
    assert!(
        is_within((actual - expected).abs(), tolerance * expected.abs()),
        "{what}: {actual} is not within {}% of {expected}",
        tolerance * 100.0
    );
}

/// Shows a narrow pass, which may be a failure on the next machine.
#[track_caller]
pub fn is_within(error: f64, allowed: f64) -> bool {
    if error > allowed / 2.0 {
        let used = 100.0 * error / allowed;
        show(&format!("narrow: {} uses {used:.0}% of its tolerance", Location::caller()));
    }
    error <= allowed
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
