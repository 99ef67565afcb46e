//! Ways in which the kernel stops counting without a word. None may pass for an exact figure.

use std::ops::ControlFlow;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use pmcwatch::analysis::frame;
use pmcwatch::analysis::setup::Target;
use pmcwatch::analysis::snapshot::TimeUse;
use pmcwatch::sampler::{Choice, Control, Request, Sampler, Schedule, Update};

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        root_counts_a_setgid_command_in_full: [Root, Compiler],
        a_setgid_descendant_is_named_and_marks_the_count: [Root, Compiler],
        root_attaches_again_after_a_setgid_exec: [Root, Compiler],
        short_ordinary_programs_raise_no_alarm: [Counting],
        an_orphan_is_counted_after_a_change_of_events: [Counting, Compiler],
        a_foreign_procfs_is_refused_or_left_out: [Root, Compiler],
        a_users_setuid_programs_are_named: [Lab],
        counting_is_exact_again_once_a_setuid_child_has_ended: [Lab],
        an_offline_cpu_keeps_what_it_counted: [Lab],
        a_thread_that_leaves_the_cgroup_stops_counting: [Lab],
        tripwires_leave_perf_its_locked_memory: [Lab],
        a_launch_leaves_perf_its_locked_memory: [Lab],
        a_task_that_was_attached_again_has_records_again: [Lab],
        an_attach_fits_the_descriptor_limit_and_says_what_it_cannot_see: [Lab],
        an_ignored_interrupt_stays_ignored_in_the_command: [Counting],
    ]
}

/// A copy of the workload that runs in a group other than root's.
static SETGID: LazyLock<PathBuf> = LazyLock::new(|| {
    let fresh = workload_path().with_file_name(format!("setgid-{}", std::process::id()));
    // By another process: one of our forks could keep the file open for writing.
    Command::new("cp").arg(workload_path()).arg(&fresh).run().success();
    chown(&fresh, None, Some(42)).unwrap();
    std::fs::set_permissions(&fresh, PermissionsExt::from_mode(0o2755)).unwrap();
    let path = workload_path().with_file_name("privileged");
    std::fs::rename(fresh, &path).unwrap();
    path
});

fn root_counts_a_setgid_command_in_full() {
    let faults = |pages: &str| {
        let frame = pmcwatch("stat --frames -e faults --")
            .arg(&*SETGID)
            .args(["touch", pages])
            .run()
            .frame();
        assert_eq!((frame.state("faults"), frame.warnings().as_str()), ("exact", ""));
        frame.value("faults")
    };
    assert_near("page faults", faults("5000") - faults("0"), 5000.0, 0.005);

    let script =
        r#"pmcwatch stat -e faults -- "$0" exec grep -E '^(Gid|TracerPid)' /proc/self/status"#;
    let running = shell(script).arg(&*SETGID).start();
    let pid = nix::unistd::Pid::from_raw(running.line().parse().unwrap());
    nix::sys::signal::kill(pid, nix::sys::signal::SIGUSR1).unwrap();
    let status = running.finish().stdout;
    assert_contains(&status, "TracerPid:\t0\n");
    assert_contains(&status, "Gid:\t0\t42\t");
}

fn a_setgid_descendant_is_named_and_marks_the_count() {
    let mut stat = pmcwatch("stat --frames -e faults -- sh -c");
    let frame = stat.arg(r#""$0" touch 10; true"#).arg(&*SETGID).run().frame();
    assert_eq!(frame.state("faults"), "scaled");
    assert_contains(&frame.warnings(), "counts are missing for privileged");
    assert!(!frame.warnings().contains("as root"), "{frame:?}");
}

fn root_attaches_again_after_a_setgid_exec() {
    let workload = Workload::start(&format!("exec {} on-go 5000", SETGID.display()));
    let (monitor, _) = watch(workload.pid(), "-e faults");
    workload.go();
    workload.report();
    let marked = monitor.frames_until(|frame| frame.warnings().contains("opened again"));
    assert_contains(&marked.last().unwrap().warnings(), "privileged");
    assert!(!["exact", "idle"].contains(&marked.last().unwrap().state("faults")));
    monitor.frames_until(|frame| frame.state("faults") == "idle");
    workload.go();
    let pages = workload.report();
    let frames = monitor.interrupt().frames();
    assert_near("page faults", total(&frames, "faults"), pages, 0.005);
    assert!(frames.iter().all(|frame| frame.state("faults") != "scaled"), "{frames:?}");
}

fn short_ordinary_programs_raise_no_alarm() {
    let script = "for round in $(seq 300); do /bin/true & /bin/true; wait; done";
    let frame = pmcwatch("stat --frames -e faults -- sh -c").arg(script).run().frame();
    assert_eq!(frame.state("faults"), "exact", "{frame:?}");
}

/// The worker is the only task that runs, and makes ten faults for each 5 ms of CPU time.
fn an_orphan_is_counted_after_a_change_of_events() {
    let request = |events: &str| Request {
        target: Target::Command { children: true },
        choice: Choice { events: vec![events.into()], topdown: 0, ..Choice::default() },
        time_split: true,
        ..Request::default()
    };
    let mut command = Command::new(workload_path());
    command.args(["orphan", "60000"]);
    let (sender, received) = mpsc::channel();
    let sink = move |update| {
        if let Update::Snapshot(setup, snapshot) = update {
            let _ = sender.send(frame::Frame::new(setup, &snapshot));
        }
        ControlFlow::Continue(())
    };
    let schedule = Schedule { interval: Some(Duration::from_millis(500)), ..Schedule::default() };
    let sampler = Sampler::start(request("task-clock"), schedule, Some(command), sink).unwrap();
    let mut frames = received.iter().take(30);
    frames.find(|frame| frame.figures.counts[0].raw > 30_000_000).unwrap();
    sampler.controller().send(Control::Replace(request("task-clock,faults")));
    let later: Vec<_> = frames.filter(|frame| frame.setup.serial == 1).take(3).collect();
    sampler.controller().send(Control::Stop);
    sampler.wait();

    let faults: u64 = later.iter().map(|frame| frame.figures.counts[1].raw).sum();
    let ran_ns: u64 = later.iter().map(|frame| frame.figures.counts[0].raw).sum();
    assert!(faults >= 50, "{faults} faults");
    assert_near("page faults", faults as f64, ran_ns as f64 / 500_000.0, 0.25);
    assert_eq!(later[2].threads, Some(2));
    let parts = later.iter().flat_map(|frame| &frame.time_split).flat_map(|split| &split.parts_ns);
    let on_cpu = parts.filter(|(part, _)| matches!(part, TimeUse::User | TimeUse::Kernel));
    assert!(on_cpu.map(|(_, ns)| ns).sum::<u64>() > ran_ns / 4);
}

fn a_foreign_procfs_is_refused_or_left_out() {
    let inside = |script: &str| {
        let outer = r#"exec unshare --pid --fork --kill-child sh -c "$1" "$0""#;
        shell(outer).arg(workload_path()).arg(script).run()
    };
    for script in [
        r#""$0" steady >/dev/null & pmcwatch stat -e faults -p $! -- sleep 0.1"#,
        "pmcwatch stat -e faults --per-thread -- true",
    ] {
        assert_contains(&inside(script).exits(1).stderr, "another PID namespace");
    }
    let frame = inside(r#"pmcwatch stat --frames -e faults -- "$0" touch 5000"#).frame();
    assert!(frame.value("faults") >= 5000.0 && frame["time_split"].is_null(), "{frame:?}");
    assert_contains(&frame.warnings(), "another PID namespace");
}

const AWAIT: &str =
    r#"await() { for try in $(seq 100); do grep -q "$1" "$2" && break; sleep 0.1; done; }"#;

static GUEST: LazyLock<Outputs> = LazyLock::new(|| {
    let hotplug = "taskset -c 1 workload touch 20000; echo 0 >$online; sleep 0.1; echo 1 >$online";
    Guest::new("nopmu")
        .icount(3)
        .prepare("sysctl kernel.perf_event_paranoid=2; online=/sys/devices/system/cpu/cpu1/online")
        .prepare("cp workload /tmp/privileged && chmod 4755 /tmp/privileged")
        .prepare(AWAIT)
        .user_step("launched", "pmcwatch stat --frames -e faults -- /tmp/privileged touch 10")
        .user_step(
            "descendant",
            "pmcwatch stat --frames -e faults -- sh -c '/tmp/privileged touch 10; true'",
        )
        .user_step(
            "afterwards",
            "pmcwatch stat --frames -I 100 -e faults -- sh -c \
             '/tmp/privileged burn 300; sleep 6; workload touch 10'",
        )
        .prepare("mkdir /tmp/unreadable; cp -L /bin/sh /tmp/unreadable; chmod 711 /tmp/unreadable/sh")
        .user_step(
            "regained",
            r#"pmcwatch stat --frames -e faults -- /tmp/unreadable/sh -c \
               'exec /bin/sh -c "sleep 1; /tmp/privileged touch 10; true"'"#,
        )
        .user_step(
            "launched perf",
            "pmcwatch stat -e faults -- sh -c \
             'ulimit -l 64; perf record -o /tmp/launched.data -e cpu-clock true'",
        )
        .user_step(
            "many threads",
            "pid=$(workload -d sleepers 120); sleep 0.5
             (ulimit -n 600; pmcwatch stat --frames -e faults,cs,migrations,task-clock -p $pid -- true)
             code=$?; kill $pid; exit $code",
        )
        .step(
            "hotplug",
            &format!("pmcwatch stat --frames -a -e task-clock,page-faults -- sh -c '{hotplug}'"),
        )
        .prepare(
            "cd /sys/fs/cgroup; echo +pids >cgroup.subtree_control; mkdir job; cd /job
             spinner=$(workload -d spin); echo $spinner >/sys/fs/cgroup/job/cgroup.procs",
        )
        .step(
            "leaves",
            "pmcwatch stat --frames -I 200 --per-thread -e task-clock -G job >/tmp/frames &
             monitor=$!; sleep 0.5; await workload /tmp/frames
             echo $spinner >/sys/fs/cgroup/cgroup.procs; await '\"left\":true' /tmp/frames
             sleep 0.5; kill $monitor $spinner; wait $monitor; cat /tmp/frames",
        )
        .user_step(
            "perf record",
            &format!(
                "{AWAIT}; pid=$(workload -d sleepers 1100)
                 pmcwatch stat --frames -I 200 -e faults -p $pid >/tmp/sleepers & monitor=$!
                 sleep 1; await '\"reads\":[0-9],' /tmp/sleepers
                 (ulimit -l 64; perf record -o /tmp/perf.data -e cpu-clock true); code=$?
                 kill $monitor $pid; exit $code"
            ),
        )
        .outputs()
});

fn a_users_setuid_programs_are_named() {
    for step in ["launched", "descendant"] {
        let frame = GUEST[step].frame();
        assert!(!["exact", "idle"].contains(&frame.state("faults")), "{frame:?}");
        assert_contains(&frame.warnings(), "counts are missing for privileged");
        assert_contains(&frame.warnings(), "as root");
    }
}

fn counting_is_exact_again_once_a_setuid_child_has_ended() {
    let frames = GUEST["afterwards"].frames();
    let marked = frames.iter().filter(|frame| frame.warnings().contains("privileged"));
    assert!(marked.map(Frame::interval).sum::<f64>() >= 0.3, "{frames:?}");
    assert_eq!(frames.last().unwrap().state("faults"), "exact");
}

fn an_offline_cpu_keeps_what_it_counted() {
    let frame = GUEST["hotplug"].frame();
    assert_contains(&frame.warnings(), "CPU 1 went offline");
    assert!((20_000.0..22_000.0).contains(&frame.value("page-faults")), "{frame:?}");
}

fn a_thread_that_leaves_the_cgroup_stops_counting() {
    let frames = GUEST["leaves"].frames();
    let row = |frame: &Frame| frame.rows("threads").into_iter().find(|row| !row["tid"].is_null());
    let last = frames.iter().rposition(|frame| row(frame).is_some()).unwrap();
    let ending = row(&frames[last]).unwrap();
    assert_eq!((&ending["left"], &ending["exited"]), (&true.into(), &false.into()));
    assert!(last + 1 < frames.len());
    let rows: Vec<Frame> = frames.iter().filter_map(row).collect();
    let (own, all) = (total(&rows, "task-clock"), total(&frames, "task-clock"));
    assert!(own <= 1.001 * all && own > 0.8 * all, "{own} of {all} ns");
}

fn tripwires_leave_perf_its_locked_memory() {
    assert_contains(&GUEST["perf record"].success().stderr, "Captured and wrote");
}

fn a_launch_leaves_perf_its_locked_memory() {
    assert_contains(&GUEST["launched perf"].success().stderr, "Captured and wrote");
}

/// The kernel detaches a program that its user may not read, and the shell after it is regained.
fn a_task_that_was_attached_again_has_records_again() {
    let warnings = GUEST["regained"].frame().warnings();
    assert_contains(&warnings, "opened again");
    assert_contains(&warnings, "counts are missing for privileged");
}

fn an_attach_fits_the_descriptor_limit_and_says_what_it_cannot_see() {
    let frame = GUEST["many threads"].success().frame();
    assert_contains(&frame.warnings(), "only the first thread");
}

fn an_ignored_interrupt_stays_ignored_in_the_command() {
    let script = r#"trap '' INT; pmcwatch stat -e faults -- sh -c 'kill -INT $$; echo alive'"#;
    let output = shell(script).run();
    assert_contains(&output.success().stdout, "alive");
}
