//! What needs a hybrid CPU, a package PMU, cgroups or an unprivileged user.

use super::{column, fields, number};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        core_types_and_repeats_on_a_hybrid_cpu: [Lab],
        masks_cgroups_and_user_mode_on_a_server: [Lab],
    ]
}

fn core_types_and_repeats_on_a_hybrid_cpu() {
    let results = Guest::new("alderlake")
        .icount(2)
        .prepare("spin='taskset 1 workload touch 2000' stat='pmcwatch perf stat -x,'")
        .step("split", "$stat -e '{cycles,instructions}:u,faults' -a sleep 0.02")
        .step("merged", "$stat -e cycles --hybrid-merge $spin")
        .step("one type", "$stat -e cycles --cputype atom -a -A sleep 0.02")
        .step("sockets", "$stat -e cycles,faults -a --per-socket sleep 0.02")
        .step("per core", "$stat -e cpu_core/event=0x3c,percore/,faults -a -A sleep 0.02")
        .step(
            "metrics",
            "taskset 1 $stat --metric-only --cputype core -e cycles,instructions $spin",
        )
        .step(
            "repeats",
            "taskset 1 pmcwatch stat --frames -r 2 -e cycles,instructions --topdown $spin",
        )
        .step("topdown", "taskset 1 $stat --topdown $spin")
        .step("groups", "pmcwatch perf list --raw-dump metricgroups")
        .boot();
    let lines = |step: &str| fields(&results[step].success().stderr);
    let both = |event| [format!("cpu_core/{event}/"), format!("cpu_atom/{event}/")];
    let split = [&both("cycles")[..], &both("instructions"), &["faults".into()]].concat();
    assert_eq!(column(&lines("split"), 2), split);
    assert_eq!(column(&lines("merged"), 2), ["cycles"]);
    assert_eq!(column(&lines("one type"), 0), ["CPU1"]);
    assert_eq!(column(&lines("sockets"), 1), ["1", "1", "2"]);
    assert_eq!(column(&lines("per core"), 0), ["S0-D0-C0", "CPU0", "CPU1"]);

    let machine = LabMachine::named("alderlake");
    for (core, line) in machine.cores.iter().zip(&lines("split")[2..]) {
        assert_near(&core.pmu, number(line[5]), core.expected.ipc(), 0.02);
    }
    let large = &machine.cores[0];
    assert_eq!(lines("metrics")[0], ["insn per cycle", ""]);
    assert_near("--metric-only", number(lines("metrics")[1][0]), large.expected.ipc(), 0.02);
    let means = results["repeats"].frame();
    assert_near("mean IPC", means.metric("ipc"), large.expected.ipc(), 0.02);
    large.assert_topdown(&means, 1);
    let [names, shares] = &lines("topdown")[..] else { panic!("{:?}", results["topdown"]) };
    for (node, percent) in large.expected.shares(1) {
        let at = names.iter().position(|name| *name == format!("%  tma_{node} (cpu_core)"));
        assert!((number(shares[at.unwrap()]) - percent).abs() < 1.0, "{names:?} {shares:?}");
    }
    assert_contains(&results["groups"].success().stdout, "TopdownL1 ");
}

fn masks_cgroups_and_user_mode_on_a_server() {
    let work = "sh -c '(echo 0 >$top/job-a/cgroup.procs; exec workload touch 2000)
                       (echo 0 >$top/job-b/cgroup.procs; exec workload touch 5000)'";
    let results = Guest::new("model-server")
        .icount(2)
        .prepare("stat='pmcwatch perf stat -x,' top=/sys/fs/cgroup")
        .prepare("echo +pids >$top/cgroup.subtree_control; mkdir $top/job-a $top/job-b")
        .prepare("echo 2 >/proc/sys/kernel/perf_event_paranoid")
        .step("mask", "$stat -a -A -e power/energy-pkg/ sleep 0.02")
        .step("each", &format!("$stat -e faults --for-each-cgroup '^job-' {work}"))
        .step("pairs", &format!("$stat -e faults,faults,faults -G job-b,job-a {work}"))
        .user_step("user", "$stat -e faults,cycles:u,cpu/event=0xc0/ true")
        .user_step("forbidden", "$stat -e faults:k true")
        .boot();
    assert_contains(&results["forbidden"].stderr, "perf_event_paranoid");
    let lines = |step: &str| fields(&results[step].success().stderr);
    assert_eq!(column(&lines("mask"), 0), ["CPU2"]);
    for (step, expected) in [
        ("each", &[("job-a", 2000.0), ("job-b", 5000.0)][..]),
        ("pairs", &[("job-b", 5000.0), ("job-a", 2000.0), ("", 7000.0)]),
    ] {
        assert_eq!(lines(step).len(), expected.len(), "{:?}", results[step]);
        for (line, (cgroup, faults)) in lines(step).iter().zip(expected) {
            assert_eq!(line[3], *cgroup);
            assert!((*faults..faults + 500.0).contains(&number(line[0])), "{step}: {line:?}");
        }
    }
    assert_eq!(column(&lines("user"), 2), ["faults:u", "cycles:u", "cpu/event=0xc0/u"]);
}
