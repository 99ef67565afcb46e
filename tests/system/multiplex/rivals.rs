//! Other users of the counters: planning around them, and recovering when they turn up.

use super::{PLACING_LOSS, assert_shares, assert_warns, column, guest};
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

/// Counts `list` on a busy CPU for 4 s, in one interval. `rival` takes counters in the second.
fn overtaken(list: &str, rival: &str) -> String {
    format!(
        "taskset -c 1 $keep_counting & spinner=$!
        pmcwatch stat --frames -C 1 -e {list} -- sleep 4 & counting=$!
        sleep 1; hold {rival}; wait $counting; code=$?; release; kill $spinner; [ $code = 0 ]"
    )
}

fn skylake_with_counters_taken() {
    let group = "'{cycles,branches,branch-misses,cache-references,cache-misses}'";
    let core = LabCore::of("skylake");
    let (stat, four) =
        ("pmcwatch stat --frames", "branches,branch-misses,cache-references,cache-misses");
    let results = guest("skylake")
        .prepare(HOLD)
        .prepare("sysctl kernel.nmi_watchdog=0")
        .step("late rival", &overtaken(four, "-a -e r1:D,r2:D"))
        .prepare("sysctl kernel.nmi_watchdog=1")
        .step("plan", &format!("pmcwatch plan --json -e {group}"))
        .step("split", &format!("{stat} -e {group} -- $long"))
        .step("as given", &format!("{stat} --as-given -e {group} -- $busy"))
        .prepare("sysctl kernel.nmi_watchdog=0; hold -a -e cycles:D,r1:D,r2:D")
        .step("two left", &format!("{stat} -- $busy"))
        .prepare("release; hold -a -e r1:D,r2:D,r3:D,r4:D")
        .step(
            "none left",
            &format!("{stat} -e cycles,instructions,branches,branch-misses -- $busy"),
        )
        .step("asleep", &format!("{stat} -e branches -p $(cat /tmp/holder) -- sleep 1"))
        .prepare("release; hold -a -e '{cycles,instructions,r1,r2,r3,r4}'")
        .step("system-wide rival", &format!("{stat} -e cycles,instructions -- $busy"))
        .prepare("release; hold -C 1 -e r1:D,r2:D")
        .prepare("pid=$(taskset -c 1 workload -d exec workload loop 99999999999); kill -USR1 $pid")
        .step(
            "other CPU",
            &format!("taskset -c 0 {stat} -e r5,r6,branches,branch-misses -p $pid -- sleep 0.6"),
        )
        .boot();

    let frame = results["late rival"].frame();
    assert_recovered(&frame, "holds 2 counters");
    let branches = core.rate("branches") * 1e6 * frame.interval();
    assert_near("branches", frame.value("branches"), branches, PLACING_LOSS);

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
    assert_near("IPC", frame.metric("ipc"), core.expected.ipc(), 0.02);
    core.assert_topdown(&frame, 1);

    let frame = results["none left"].frame();
    assert_near("IPC on the fixed counters", frame.metric("ipc"), core.expected.ipc(), 0.02);
    assert_contains(frame.reason("branches"), "starved");
    assert!(frame["metrics"]["branch_miss_ratio"].is_null(), "{frame:?}");
    assert_warns(&frame, &["cannot get a counter", "holds 4 counters"]);
    let frame = results["asleep"].frame();
    assert_eq!((frame.state("branches"), frame.value("branches")), ("idle", 0.0));

    let frame = results["system-wide rival"].frame();
    assert_near("IPC ahead of a system-wide rival", frame.metric("ipc"), core.expected.ipc(), 0.02);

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

fn icelake_keeps_ipc_and_topdown() {
    let core = LabCore::of("icelake");
    let results = guest("icelake")
        .append("nmi_watchdog=0")
        .prepare(HOLD)
        .prepare("hold -a -e cycles:D,instructions:D,r1:D,r2:D,r3:D,r4:D,r5:D,r6:D")
        .step("command", "pmcwatch stat --frames -- $busy")
        .step("system", "pmcwatch stat --frames -a -- $busy")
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
        assert_near("IPC", frame.metric("ipc"), core.expected.ipc(), 0.02);
        core.assert_topdown(&frame, 1);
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
