//! Other users of the counters: planning around them, and recovering when they turn up.

use super::machine::guest;
use super::{assert_shares, assert_warns, column, show};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        skylake_with_counters_taken: [Lab],
        icelake_keeps_ipc_and_topdown: [Lab],
        arm_recovers_on_the_real_driver: [Lab],
    ]
}

/// `hold ARGUMENTS` returns once `perf stat ARGUMENTS` counts; `release` ends it.
const HOLD: &str = r#"hold() {
    rm -f /tmp/holder
    perf stat -o /dev/null "$@" -- sh -c 'echo $$ >/tmp/holder; exec sleep 9999' 2>/dev/null &
    holder=$!
    until [ -s /tmp/holder ]; do sleep 0.01; done
}
release() { kill $(cat /tmp/holder); wait $holder; true; }"#;

/// The model has no watchdog, so a pinned `cycles` and this setting stand in for it.
const WATCHDOG: &str =
    "hold -a -e cycles:D; echo 1 >/tmp/on; mount --bind /tmp/on /proc/sys/kernel/nmi_watchdog";

/// Counts `list` for 4 s in one interval. `rival` takes counters in the second.
fn overtaken(list: &str, rival: &str) -> String {
    format!(
        "pmcwatch stat --frames -C 1 -e {list} -- sleep 4 & counting=$!
        sleep 1; hold {rival}; wait $counting; code=$?; release; [ $code = 0 ]"
    )
}

fn skylake_with_counters_taken() {
    let group = "'{cycles,branches,branch-misses,cache-references,cache-misses}'";
    let results = guest("skylake")
        .prepare(HOLD)
        .step("late rival", &overtaken("branches,branch-misses,cache-references,cache-misses", "-a -e r1:D,r2:D"))
        .prepare(WATCHDOG)
        .step("plan", &format!("pmcwatch plan --json -e {group}"))
        .step("split", &format!("pmcwatch stat --frames -e {group} -- $busy"))
        .step("as given", &format!("pmcwatch stat --frames --as-given -e {group} -- $busy"))
        .prepare("release; umount /proc/sys/kernel/nmi_watchdog; hold -a -e cycles:D,r1:D,r2:D")
        .step("two left", "pmcwatch stat --frames -- $busy")
        .prepare("release; hold -a -e r1:D,r2:D,r3:D,r4:D")
        .step("none left", "pmcwatch stat --frames -e cycles,instructions,branches,branch-misses -- $busy")
        .step("asleep", "pmcwatch stat --frames -e branches -p $(cat /tmp/holder) -- sleep 1")
        .prepare("release; hold -a -e '{cycles,instructions,r1,r2,r3,r4}'")
        .step("system-wide rival", "pmcwatch stat --frames -e cycles,instructions -- $busy")
        .prepare("release; hold -C 1 -e r1:D,r2:D; pid=$(taskset -c 1 workload -d exec workload loop 99999999999); kill -USR1 $pid")
        .step("other CPU", "taskset -c 0 pmcwatch stat --frames -e r5,r6,branches,branch-misses -p $pid -- sleep 0.6")
        .boot();

    let frame = results["late rival"].frame();
    assert_recovered(&frame, "holds 2 counters");
    assert_near("branches", frame.value("branches"), 400e6 * frame.interval(), 0.02);

    let plan = results["plan"].success().json();
    assert_eq!(column(&plan["events"], "as_given"), [0.0; 5]);
    let frame = results["split"].frame();
    assert_warns(&frame, &["was split", "the NMI watchdog holds 1 counter", "nmi_watchdog=0"]);
    let planned = column(&plan["events"], "planned");
    assert_shares("split", &column(&frame["counters"], "counted"), &planned);
    assert!(planned.iter().all(|share| *share >= 0.5), "{planned:?}");
    let frame = results["as given"].frame();
    assert_eq!(frame.state("cycles"), "starved");
    assert_warns(&frame, &["NMI watchdog"]);

    let frame = results["two left"].frame();
    assert_near("IPC", frame.metric("ipc"), 0.55, 0.02);
    let known = [
        ("retiring", 0.3),
        ("bad_speculation", 0.1),
        ("frontend_bound", 0.2),
        ("backend_bound", 0.4),
    ];
    assert_topdown(&frame, known);

    let frame = results["none left"].frame();
    assert_near("IPC on the fixed counters", frame.metric("ipc"), 0.55, 0.02);
    assert_contains(frame.reason("branches"), "starved");
    assert!(frame["metrics"]["branch_miss_ratio"].is_null(), "{frame:?}");
    assert_warns(&frame, &["cannot get a counter", "holds 4 counters"]);
    let frame = results["asleep"].frame();
    assert_eq!((frame.state("branches"), frame.value("branches")), ("idle", 0.0));

    let frame = results["system-wide rival"].frame();
    assert_near("IPC ahead of a system-wide rival", frame.metric("ipc"), 0.55, 0.02);

    // The first trial was on a CPU where all was free. Half the time less a few rotations is left.
    let frame = results["other CPU"].frame();
    assert_warns(&frame, &["laid out again", "holds 2 counters"]);
    assert!(frame.counted("branches") > 0.35, "{frame:?}");
    show(&format!("counted {} of 0.6 s", frame.counted("branches")));
}

/// The rival took half the counters. Without a new layout, only the first third would be counted.
#[track_caller]
fn assert_recovered(frame: &Frame, cause: &str) {
    assert_warns(frame, &["opened but never ran", "laid out again", cause]);
    let shares = column(&frame["counters"], "counted");
    assert!(shares.iter().all(|share| (0.5..0.75).contains(share)), "{frame:?}");
}

#[track_caller]
fn assert_topdown(frame: &Frame, known: [(&str, f64); 4]) {
    let measured = known.map(|(name, _)| frame.share("cpu", name));
    assert_shares("topdown", &measured, &known.map(|(_, share)| share));
}

fn icelake_keeps_ipc_and_topdown() {
    let results = guest("icelake")
        .prepare(HOLD)
        .prepare("hold -a -e cycles:D,instructions:D,r1:D,r2:D,r3:D,r4:D,r5:D,r6:D")
        .step("command", "pmcwatch stat --frames -- $busy")
        .step("system", "pmcwatch stat --frames -a -- sleep 0.3")
        .prepare("release")
        .step(
            "late rival",
            &overtaken(
                "cycles,instructions,branches,branch-misses,r7,r8 --topdown",
                "-a -e cycles:D,r1:D,r2:D,r3:D,r4:D,r5:D",
            ),
        )
        .boot();
    for step in ["command", "system", "late rival"] {
        let frame = results[step].frame();
        assert_near("IPC", frame.metric("ipc"), 1.2, 0.02);
        let known = [
            ("retiring", 0.25),
            ("bad_speculation", 0.07),
            ("frontend_bound", 0.32),
            ("backend_bound", 0.36),
        ];
        assert_topdown(&frame, known);
        assert!(frame.counted("cycles") > 0.15, "{frame:?}");
    }
    assert_warns(&results["late rival"].frame(), &["laid out again"]);
}

fn arm_recovers_on_the_real_driver() {
    let results = guest("arm")
        .prepare(HOLD)
        .step("late rival", &overtaken("r8,r23,r24,r3c,r23,r24", "-a -e r8:D,r8:D,r8:D"))
        .prepare("hold -a -e cycles:D,r8:D,r8:D")
        .step("plan", "pmcwatch plan --json -e cycles,instructions")
        .boot();
    let frame = results["late rival"].frame();
    assert_recovered(&frame, "holds 3 counters");
    let pmu = &results["plan"].success().json()["pmus"][0];
    assert_eq!([&pmu["general_counters"], &pmu["free_counters"]], [6, 4]);
}
