//! On the kernel's own drivers: filtered events, changes of layout, and what those cost.

use std::sync::LazyLock;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        a_hypervisors_filter_leaves_no_topdown: [Lab],
        a_share_waits_for_its_input_to_count: [Lab],
        a_layout_grows_back_when_its_rival_leaves: [Lab],
        a_new_layout_loses_no_time_and_no_orphan: [Lab],
        the_driver_sets_its_buffers_up_once: [Lab],
        no_children_names_the_kernel_that_it_needs: [Lab],
    ]
}

const BUSY: &str = "workload burn 100";

fn a_hypervisors_filter_leaves_no_topdown() {
    for machine in ["vm-cascadelake-filtered", "vm-sapphirerapids-filtered"] {
        let results = Guest::new(machine)
            .icount(2)
            .step("command", &format!("pmcwatch stat --frames -- {BUSY}"))
            .step("system", &format!("pmcwatch stat --frames -a --td-level 2 -- {BUSY}"))
            .boot();
        for step in ["command", "system"] {
            let frame = results[step].frame();
            assert_eq!(frame["topdown"], serde_json::json!([]), "{frame:?}");
            assert_contains(frame["no_topdown"].as_str().unwrap(), "the hypervisor (QEMU");
            assert_near("IPC", frame.metric("ipc"), LabCore::of(machine).expected.ipc(), 0.02);
            let groups = frame["groups"].as_array().unwrap();
            for event in groups.iter().flat_map(|group| group["events"].as_array().unwrap()) {
                let is_requested = |counter: &Frame| counter["event"] == *event;
                assert!(frame.rows("counters").iter().any(is_requested), "{event} takes a counter");
            }
        }
    }
}

/// With no hypervisor in sight. Backend bound is the remainder, and would take the frontend's
/// share.
fn a_share_waits_for_its_input_to_count() {
    let results = Guest::new("skylake")
        .icount(2)
        .rate("idq_uops_not_delivered.core", 0.0)
        .step("stat", &format!("pmcwatch stat --frames -- {BUSY}"))
        .boot();
    let frame = results["stat"].frame();
    assert_eq!(frame["topdown"], serde_json::json!([]), "{frame:?}");
    assert_contains(&frame.warnings(), "idq_uops_not_delivered.core");
}

/// Three groups of three take turns on the three counters that a rival leaves, and on four as well.
/// Only a new layout gains from the fourth.
static SKYLAKE: LazyLock<Outputs> = LazyLock::new(|| {
    let rival = "perf stat -o /dev/null -a -e r1:D -- sleep";
    let eight = "-e task-clock,instructions,branches,branch-misses,cache-references,cache-misses,r5,r6,r7,r8";
    let probe = "/sys/kernel/tracing";
    Guest::new("skylake")
        .icount(3)
        .append("nmi_watchdog=0")
        .step(
            "command",
            &format!(
                "{rival} 2 & sleep 1
                 pmcwatch stat --frames -I 500 --summary {eight} -- workload orphan 4000; wait"
            ),
        )
        .step(
            "cpu",
            &format!(
                "{rival} 2 & sleep 1
                 pmcwatch stat --frames -I 500 -C 1 {eight} -- taskset -c 1 workload burn 3500; wait"
            ),
        )
        .prepare(&format!(
            "echo p:buffers reserve_ds_buffers >{probe}/kprobe_events
             echo 1 >{probe}/events/kprobes/buffers/enable"
        ))
        .step("buffers", &format!("pmcwatch stat -- true; cat {probe}/kprobe_profile"))
        .outputs()
});

fn a_layout_grows_back_when_its_rival_leaves() {
    for step in ["command", "cpu"] {
        let frames = SKYLAKE[step].frames();
        let grown = frames.iter().position(|frame| frame.warnings().contains("seem to be free"));
        let grown = grown.unwrap_or_else(|| panic!("{step}: {frames:?}"));
        assert_near("three counters for eight", frames[0].counted("r8"), 1.0 / 3.0, 0.1);
        assert_near("four counters for eight", frames[grown + 1].counted("r8"), 0.5, 0.1);
    }
}

/// The orphan is all that runs, so each interval has the machine's rate for its CPU time.
/// task-clock runs a little longer than the PMU does at each switch.
fn a_new_layout_loses_no_time_and_no_orphan() {
    let per_ns = LabCore::of("skylake").rate("instructions") / 1000.0;
    for step in ["command", "cpu"] {
        let frames = SKYLAKE[step].frames();
        let grown = frames.iter().position(|frame| frame.warnings().contains("seem to be free"));
        for frame in &frames[grown.unwrap()..][..2] {
            let ran_ns = frame.value("task-clock");
            assert!(ran_ns > 0.8e9 * frame.interval(), "{frame:?}");
            assert_near(step, frame.value("instructions"), per_ns * ran_ns, 0.03);
        }
    }
}

fn the_driver_sets_its_buffers_up_once() {
    let profile: Vec<&str> = SKYLAKE["buffers"].success().stdout.split_whitespace().collect();
    assert_eq!(profile[..2], ["buffers", "1"]);
}

fn no_children_names_the_kernel_that_it_needs() {
    let guest = Guest::new("nopmu").kernel("5.10");
    let results = guest
        .step("refused", "pmcwatch stat --no-children -e faults -- true")
        .step("counted", "pmcwatch stat --frames -e faults -- workload touch 1000")
        .boot();
    assert_contains(&results["refused"].exits(1).stderr, "Linux 5.13");
    let frame = results["counted"].frame();
    assert!(frame.value("faults") >= 1000.0 && frame.warnings().is_empty(), "{frame:?}");
}
