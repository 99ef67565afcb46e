//! Whole-machine targets: CPU lists, hotplug, package PMUs and cgroups.

use std::sync::LazyLock;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        an_idle_machine_is_not_fully_used: [Lab],
        a_package_event_opens_on_its_cpumask: [Lab],
        the_online_list_may_have_gaps: [Lab],
        a_cpu_that_leaves_and_returns_makes_no_spike: [Lab],
        a_cpu_that_comes_online_later_is_counted: [Lab],
        cgroups_count_their_members_only: [Lab],
    ]
}

static GUEST: LazyLock<Outputs> = LazyLock::new(|| {
    let per_cpu = "pmcwatch stat --frames -a -A -e cpu-clock,cs,cycles,instructions";
    // 3,000 faults in the group, 2,000 below it, and 4,000 outside.
    let cgroup = r#"mkdir -p $top/job/inner
        pmcwatch stat --frames -G job -e faults,cycles,instructions -- sh -c '
            (echo 0 >$top/job/cgroup.procs; exec workload touch 3000)
            (echo 0 >$top/job/inner/cgroup.procs; exec workload touch 2000)
            workload touch 4000'"#;
    Guest::new("model-server")
        .icount(2)
        .prepare("pid=$(workload -d sleepers 2) online=/sys/devices/system/cpu/cpu1/online")
        .step("idle", "pmcwatch stat --frames -a -e cpu-clock -- sleep 1")
        .step("package", "pmcwatch stat --frames -e cycles,power/energy-pkg/ -p $pid -- sleep 1")
        .step("package with -a", "pmcwatch stat --frames -e power/energy-pkg/ -a -- sleep 1")
        .prepare(r#"away="sleep 1; echo 0 >$online; sleep 1; echo 1 >$online; sleep 1.5""#)
        .step("hotplug", &format!(r#"{per_cpu} -I 100 -- sh -c "$away""#))
        .prepare("echo 0 >$online")
        .step("gap", &format!("{per_cpu} -- sleep 0.2"))
        .step("offline", "pmcwatch stat -C 1 -e cs -- true")
        .step("arrival", &format!("{per_cpu} -I 100 -- sh -c 'echo 1 >$online; sleep 1.5'"))
        .prepare("top=/sys/fs/cgroup; mkdir $top/job")
        .step("root cgroup", "pmcwatch stat --frames -G / -e task-clock,cycles -- sleep 1")
        .step("no controller", "pmcwatch stat -G job -e faults -- true")
        .prepare("echo +pids >$top/cgroup.subtree_control")
        .step("cgroup v2", cgroup)
        .step("no such cgroup", "pmcwatch stat -G missing -e faults -- true")
        .prepare("rmdir $top/job/inner $top/job; top=/tmp/v1; mkdir $top")
        .prepare("mount -t cgroup -o perf_event none $top")
        .step("cgroup v1", cgroup)
        .outputs()
});

fn an_idle_machine_is_not_fully_used() {
    let frame = GUEST["idle"].frame();
    assert!(frame.value("cpu-clock") >= 3e9, "the clock runs on idle CPUs too: {frame:?}");
    assert!(frame.metric("cpus") < 1.0, "{frame:?}");
    assert!(GUEST["root cgroup"].frame().metric("cpus") < 1.0);
}

fn a_package_event_opens_on_its_cpumask() {
    for step in ["package", "package with -a"] {
        // Opened on every CPU, it would give 150 W.
        let frame = GUEST[step].frame();
        assert_near(step, frame.value("power/energy-pkg/") / frame.interval(), 50.0, 0.02);
        assert_eq!(frame.counter("power/energy-pkg/")["unit"], "Joules");
    }
    let frame = GUEST["package"].frame();
    assert_eq!(frame.state("cycles"), "idle");
    assert_eq!(frame.counter("power/energy-pkg/")["system_wide"], true);
}

/// The CPUs whose clock and cycles both moved.
fn counted_cpus(frame: &Frame) -> Vec<u64> {
    let moved =
        |row: &Frame, event| row.counter(event)["value"].as_f64().is_some_and(|it| it > 0.0);
    let rows = frame.rows("cpus").into_iter();
    let rows = rows.filter(|row| moved(row, "cpu-clock") && moved(row, "cycles"));
    rows.map(|row| row["cpu"].as_u64().unwrap()).collect()
}

fn the_online_list_may_have_gaps() {
    assert_eq!(counted_cpus(&GUEST["gap"].frame()), [0, 2]);
    assert_ne!(GUEST["offline"].code, 0);
    assert_contains(&GUEST["offline"].stderr, "0,2");
}

fn a_cpu_that_leaves_and_returns_makes_no_spike() {
    let frames = GUEST["hotplug"].frames();
    let mut stages: Vec<_> = frames.iter().map(counted_cpus).collect();
    stages.dedup();
    assert_eq!(stages, [vec![0, 1, 2], vec![0, 2], vec![0, 1, 2]]);

    let core = LabCore::of("model-server");
    let ghz = core.rate("cycles") / 1000.0;
    // However late a read is, it falls between the frame before and the frame after.
    for around in frames.windows(3) {
        let longest_ns = 1e9 * around.iter().map(Frame::interval).sum::<f64>();
        for row in around[1].rows("cpus") {
            let value = |event| row.counter(event)["value"].as_f64().unwrap_or(0.0);
            assert!(value("cpu-clock").max(value("cycles") / ghz) <= longest_ns, "{around:#?}");
        }
    }
    let ipc = total(&frames, "instructions") / total(&frames, "cycles");
    assert_near("IPC", ipc, core.expected.ipc(), 0.01);
}

fn a_cpu_that_comes_online_later_is_counted() {
    assert_eq!(counted_cpus(GUEST["arrival"].frames().last().unwrap()), [0, 1, 2]);
}

fn cgroups_count_their_members_only() {
    for version in ["cgroup v1", "cgroup v2"] {
        let frame = GUEST[version].frame();
        // Starting the two programs takes a few dozen faults more.
        assert!((5000.0..5200.0).contains(&frame.value("faults")), "{version}: {frame:?}");
        assert_eq!(frame.state("cycles"), "exact", "{version}: {frame:?}");
        assert_near(version, frame.metric("ipc"), LabCore::of("model-server").expected.ipc(), 0.01);
    }
    assert_contains(&GUEST["no controller"].exits(1).stderr, "echo +pids");
    assert_contains(&GUEST["no such cgroup"].exits(2).stderr, "missing");
}
