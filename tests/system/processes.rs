//! The CPUs' counts, divided among processes at each context switch.

use std::sync::LazyLock;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        brief_processes_have_their_known_instructions_and_time: [Lab],
        the_rows_add_up: [Lab],
        lost_records_are_billed_to_nobody: [Lab],
        a_storm_of_switches_gets_a_timer_and_says_so: [Lab],
        processes_that_the_timer_never_saw_are_counted: [Lab],
        a_cgroup_has_its_own_processes_and_threads: [Lab],
        cgroups_that_the_kernel_does_not_name_are_absent: [Lab],
        descriptors_do_not_grow_with_threads: [Lab],
        icelake_gives_each_process_its_own_figures: [Lab],
        alderlake_gives_each_process_its_own_figures: [Lab],
        zen4_gives_each_process_its_own_figures: [Lab],
    ]
}

const STAT: &str = "pmcwatch stat --frames -a --per-process";
const KNOWN: &str = "-e instructions:u,task-clock,context-switches";

/// The emulator has one count of instructions for all its CPUs.
static ARM: LazyLock<Outputs> = LazyLock::new(|| {
    Guest::new("arm").append("maxcpus=1")
        .prepare("cp workload /tmp/bystander; cp workload /tmp/worker")
        .step("briefs", &format!("{STAT} {KNOWN} -- sh -c 'workload briefs 100 250000 >&2'"))
        .step(
            "lost",
            &format!(
                "{STAT} {KNOWN} -- sh -c 'kill -STOP $PPID; workload pingpong 6000 1000 >&2
                 kill -CONT $PPID; /tmp/bystander loop 1000000'"
            ),
        )
        .step(
            "storm",
            &format!("{STAT} {KNOWN} -- sh -c 'exec >&2; workload pingpong 20000; workload briefs 100 1000'"),
        )
        .step("no controller", &format!("mkdir /sys/fs/cgroup/job; {STAT} {KNOWN} -- true"))
        .prepare("echo +pids >/sys/fs/cgroup/cgroup.subtree_control")
        .prepare(
            "echo 'echo $$ >/sys/fs/cgroup/job/cgroup.procs; exec /tmp/worker loop 200000000' >/tmp/in
             echo 'sh /tmp/in; /tmp/bystander loop 10000000' >/tmp/both",
        )
        .step("cgroups", &format!("{STAT} --per-cgroup {KNOWN} -- sh /tmp/both"))
        .step(
            "one cgroup",
            &format!("pmcwatch stat --frames -G job --per-process --per-thread {KNOWN} -- sh /tmp/both"),
        )
        .step(
            "sleepers",
            &format!(
                "pid=$(workload -d sleepers 300)
                 (ulimit -n 64; {STAT} --per-thread {KNOWN} -- sleep 0.1); kill $pid"
            ),
        )
        .outputs()
});

#[track_caller]
fn row(frame: &Frame, list: &str, name: &str) -> Frame {
    let found = frame.rows(list).into_iter().find(|row| row["name"] == name);
    found.unwrap_or_else(|| panic!("no row {name} among the {list} of {frame:?}"))
}

fn brief_processes_have_their_known_instructions_and_time() {
    let output = ARM["briefs"].success();
    let briefs = row(&output.frame(), "processes", "brief");
    assert_eq!((&briefs["count"], briefs.state("instructions:u")), (&100.into(), "exact"));
    let (instructions, cpu_ns) = (briefs.value("instructions:u"), briefs.value("task-clock"));
    let used_ns = output.stderr.lines().next().unwrap().parse().unwrap();
    show(&format!("brief processes: {instructions} instructions, {cpu_ns} of {used_ns} ns"));
    assert_near("instructions", instructions, 100.0 * 2.0 * 250_000.0, 0.001);
    assert_near("CPU time", cpu_ns, used_ns, 0.01);
}

fn the_rows_add_up() {
    let frame = ARM["briefs"].frame();
    let mut rows = frame.rows("processes");
    assert_eq!(rows.pop().unwrap()["name"], "other");
    for event in ["instructions:u", "task-clock", "context-switches"] {
        assert_near(event, total(&rows, event), frame.value(event), 0.01);
    }
}

fn lost_records_are_billed_to_nobody() {
    let frame = ARM["lost"].frame();
    assert_contains(&frame.warnings(), "may be too low");
    let mut rows = frame.rows("processes");
    assert!(rows.pop().unwrap().value("instructions:u") > 5e6, "{frame:?}");
    rows.retain(|row| row["name"] != "workload" && row["name"] != "pmcwatch");
    assert!(total(&rows, "instructions:u") < 3e6, "{rows:?}");
}

fn a_storm_of_switches_gets_a_timer_and_says_so() {
    let frame = ARM["storm"].frame();
    assert_eq!(frame["attribution"]["source"], "timer");
    assert_contains(&frame.warnings(), "switches a second");
    assert_eq!(frame.state("instructions:u"), "exact");
    assert_eq!(row(&frame, "processes", "workload").state("instructions:u"), "scaled");
}

fn processes_that_the_timer_never_saw_are_counted() {
    let frame = ARM["storm"].frame();
    assert_eq!(frame["attribution"]["source"], "timer");
    let briefs = row(&frame, "processes", "brief");
    assert_eq!(briefs["count"], 100);
    assert_ne!(briefs.state("instructions:u"), "exact");
}

fn a_cgroup_has_its_own_processes_and_threads() {
    let job = row(&ARM["cgroups"].frame(), "cgroups", "/job");
    assert_near("the cgroup's row", job.value("instructions:u"), 400e6, 0.005);
    let frame = ARM["one cgroup"].frame();
    for list in ["processes", "threads"] {
        assert_near(list, row(&frame, list, "worker").value("instructions:u"), 400e6, 0.005);
        assert!(frame.rows(list).iter().all(|row| row["name"] != "bystander"), "{frame:?}");
    }
}

fn cgroups_that_the_kernel_does_not_name_are_absent() {
    let frame = ARM["no controller"].frame();
    assert_contains(&frame.warnings(), "cgroup.subtree_control");
    assert!(row(&frame, "processes", "true")["cgroup"].is_null());
    assert_eq!(row(&ARM["cgroups"].frame(), "processes", "worker")["cgroup"], "/job");
}

fn descriptors_do_not_grow_with_threads() {
    let threads = ARM["sleepers"].success().frame().rows("threads");
    assert_eq!(threads.iter().filter(|row| row["name"] == "workload").count(), 300);
}

/// Every task has the lab's rates, but only in the mode that it runs in. So a loop in user mode
/// must get all of them, and dd, which shares its CPU and stays in the kernel, next to none.
fn each_process_has_its_own_figures(machine: &str, more_events: &str) {
    let cores = LabMachine::named(machine).cores;
    let mut guest = Guest::new(machine).icount(3).prepare("cp workload /tmp/looper");
    let mut script = String::new();
    for core in &cores {
        let cpus = format!("/sys/bus/event_source/devices/{}/cpus", core.pmu);
        let pin = format!("taskset -c $(cut -c1 {cpus} 2>/dev/null || echo 0)");
        script += &format!("{pin} dd if=/dev/zero of=/dev/null bs=1M count=1000 2>/dev/null & ");
        script += &format!("{pin} /tmp/looper loop 20000000 & ");
    }
    let stat = format!("{STAT} --all-user --topdown -e task-clock,cycles,instructions");
    guest = guest.prepare(&format!("echo '{script} wait' >/tmp/pair"));
    guest = guest.step("one group", &format!("{stat} -- sh /tmp/pair"));
    let outputs = guest.step("turns", &format!("{stat},{more_events} -- sh /tmp/pair")).outputs();
    for step in ["one group", "turns"] {
        let frame = outputs[step].success().frame();
        let (looper, dd) = (row(&frame, "processes", "looper"), row(&frame, "processes", "dd"));
        let rate = |row: &Frame| row.value("instructions") / row.value("task-clock");
        assert!(rate(&dd) < 0.05 * rate(&looper), "{step}: {dd:?} beside {looper:?}");
        for core in &cores {
            let error = core.assert_topdown(&looper, 1);
            show(&format!("{machine} {}, {step}: topdown within {error:.2} points", core.pmu));
        }
        if let [core] = &cores[..] {
            assert_near("IPC", looper.metric("ipc"), core.expected.ipc(), 0.01);
        }
    }
    let frame = outputs["turns"].frame();
    assert!(
        frame.counted("branch-misses") < 0.9 || frame.counted("cache-misses") < 0.9,
        "{frame:?}"
    );
}

const MORE: &str = "branches,branch-misses,cache-references,cache-misses";

fn icelake_gives_each_process_its_own_figures() {
    each_process_has_its_own_figures("icelake", &format!("{MORE},r1,r2,r3,r4,r5,r6"));
}

fn alderlake_gives_each_process_its_own_figures() {
    each_process_has_its_own_figures("alderlake", &format!("{MORE},r1,r2,r3,r4,r5,r6"));
}

fn zen4_gives_each_process_its_own_figures() {
    each_process_has_its_own_figures("zen4", MORE);
}
