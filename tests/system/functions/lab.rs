//! Sampling by overflow interrupts, on the kernel's own drivers.

use super::{assert_60_30_10, has_warning, share};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![arm_samples_cycles: [Lab], icelake_samples_beside_a_full_pmu: [Lab]]
}

const LET_USERS_COUNT: &str = "sysctl -qw kernel.perf_event_paranoid=2";

fn arm_samples_cycles() {
    let stat = "pmcwatch stat --frames --all-user --functions -e instructions:u";
    let outputs = Guest::new("arm")
        .append("maxcpus=1")
        .prepare(LET_USERS_COUNT)
        .step("shares", &format!("{stat} -- workload shares 3"))
        .user_step("user", &format!("{stat} -- workload loop 20000000"))
        .prepare("mkdir /sys/fs/cgroup/job; echo +pids >/sys/fs/cgroup/cgroup.subtree_control")
        .step(
            "cgroup",
            &format!(
                "{stat} -G job -- sh -c 'workload burn 30
                 echo 0 >/sys/fs/cgroup/job/cgroup.procs; workload loop 20000000'"
            ),
        )
        .outputs();
    let frame = outputs["shares"].frame();
    assert_60_30_10("arm, cycles", &frame);
    assert!(frame["sampled"] == "cycles" && frame["sampling"]["precise"] == false, "{frame:?}");
    let user = outputs["user"].frame();
    assert_eq!(user["sampling"]["perf_event"], "cycles:u");
    assert_eq!(user.state("instructions:u"), "exact");
    assert_near("the total", user.value("instructions:u"), 40e6, 0.005);
    for frame in [user, outputs["cgroup"].frame()] {
        assert!(share(&frame, "mode_loop") > 0.7, "{frame:?}");
    }
}

/// Eight general counters hold eight events, but not those and the sampling event.
/// Kernel mode is left out, since an emulated CPU takes seconds to list its symbols.
fn icelake_samples_beside_a_full_pmu() {
    let full = "pmcwatch stat --frames --all-user -e branches,branch-misses,r1c4,r2c4,r4c4,r8c4,r10c4,r20c4";
    let crowded = format!("{full} --functions=branch-misses -- workload shares 1");
    let outputs = Guest::new("icelake")
        .icount(3)
        .append("nmi_watchdog=0")
        .prepare(LET_USERS_COUNT)
        .step("shares", "pmcwatch stat --frames --all-user --functions -- workload shares 5")
        .step("alone", &format!("{full} -- workload burn 50"))
        .step(
            "node",
            "pmcwatch stat --frames --all-user --functions=branch_mispredicts -- workload burn 20",
        )
        .step("on CPUs", &crowded)
        .user_step("on tasks", &crowded)
        .step(
            "slots",
            "pmcwatch stat --frames --all-user --functions=topdown-retiring -- workload burn 20",
        )
        .step(
            "hotplug",
            "pmcwatch stat --frames --all-user -e task-clock --functions -I 100 -- sh -c '
             cd /sys/devices/system/cpu/cpu1; echo 0 >online; sleep 0.2; echo 1 >online; sleep 0.2
             taskset -c 1 workload shares 1'",
        )
        .step(
            "throttled",
            "pmcwatch stat --frames --all-user --functions -- sh -c '
             sysctl -qw kernel.perf_event_max_sample_rate=100; workload burn 50'",
        )
        .outputs();
    let frame = outputs["shares"].frame();
    assert_60_30_10("icelake, cycles", &frame);
    assert_eq!(frame["sampled"], "cycles");
    LabMachine::named("icelake").cores[0].assert_topdown(&frame, 1);

    assert_eq!(outputs["alone"].frame().rows("groups").len(), 1);
    for step in ["on CPUs", "on tasks"] {
        let frame = outputs[step].frame();
        assert_eq!(frame["sampled"], "branch-misses");
        assert!(share(&frame, "sixty") > 0.4, "{frame:?}");
        for group in frame.rows("groups") {
            let [counted, predicted] =
                ["counted", "predicted"].map(|key| group[key].as_f64().unwrap());
            assert!(counted > 0.0 && (counted - predicted).abs() < 0.1, "{step}: {frame:?}");
        }
        assert!(!has_warning(&frame, "replanned"), "{step}: {frame:?}");
    }
    let frame = outputs["node"].frame();
    assert_eq!(frame["sampled"], "br_misp_retired.all_branches");
    assert!(
        frame["sampling"]["stands_for"].is_string() && share(&frame, "burn") > 0.3,
        "{frame:?}"
    );
    let frames = outputs["hotplug"].frames();
    assert!(frames.iter().any(|frame| has_warning(frame, "sampled_cpus_changed")), "{frames:?}");
    assert!(frames.iter().any(|frame| share(frame, "sixty") > 0.3), "{frames:?}");
    let throttled = outputs["throttled"].frame();
    assert!(has_warning(&throttled, "samples_throttled"), "{throttled:?}");
    assert!(!has_warning(&frame, "samples_throttled") && throttled.state("task-clock") == "exact");
    let frame = outputs["slots"].frame();
    assert!(frame["sampled"] == "cycles" && has_warning(&frame, "sampling_fell_back"), "{frame:?}");
}
