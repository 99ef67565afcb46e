//! Hardware counters, on the lab's machines.

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![perf_agrees_with_the_model: [Lab]]
}

/// Checks the lab itself: without the product, the model counts at the rates in its file.
fn perf_agrees_with_the_model() {
    let results = Guest::new("icelake")
        .prepare("pid=$(workload -d spin)")
        .step("perf", "perf stat -x, -e '{instructions,cycles}' -p $pid sleep 0.3")
        .user_step("user", "id -un; pmcwatch --version")
        .boot();
    let lines = results["perf"].success().stderr.lines();
    let counts: Vec<f64> =
        lines.map(|line| line.split(',').next().unwrap().parse().unwrap()).collect();
    assert_near("IPC", counts[0] / counts[1], 1.2, 0.01);
    assert_contains(&results["user"].success().stdout, "user\npmcwatch ");
}
