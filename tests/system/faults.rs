//! The monitor under limits and mishaps.

use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::Signal;
use procfs::process::Process;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        a_stopped_monitor_loses_nothing: [Counting, Compiler],
        a_stopped_monitor_does_not_catch_up: [Counting, Compiler],
        the_soft_descriptor_limit_is_raised: [Counting, Compiler],
        the_hard_descriptor_limit_is_explained: [Counting, Compiler],
        any_descriptor_limit_gives_figures_or_an_error: [Counting, Compiler],
        counting_goes_on_across_exec: [Counting, Compiler],
        memory_and_descriptors_stay_flat_under_churn: [Counting, Compiler],
    ]
}

fn a_stopped_monitor_loses_nothing() {
    let workload = Workload::start("faults");
    let (monitor, first) = watch(workload.pid(), "-e faults");
    monitor.signal(Signal::SIGSTOP);
    workload.go();
    let expected = workload.report() + workload.report();
    monitor.signal(Signal::SIGCONT);
    let counted = first.value("faults") + total(&monitor.finish().frames(), "faults");
    assert_near("page faults", counted, expected, 0.005);
}

fn a_stopped_monitor_does_not_catch_up() {
    let workload = Workload::start("steady");
    let (monitor, first) = watch(workload.pid(), "-e faults");
    monitor.signal(Signal::SIGSTOP);
    let process = Process::new(monitor.pid() as i32).unwrap();
    let is_stopped = |thread: procfs::process::Task| thread.stat().unwrap().state == 'T';
    wait_until("it stops", || process.tasks().unwrap().flatten().all(is_stopped));
    sleep(Duration::from_millis(600));
    monitor.signal(Signal::SIGCONT);

    // One long interval spans the stop, and the thirty missed ones are not made up for.
    let before = monitor.frames_until(|frame| frame.interval() >= 0.6);
    let after: Vec<Frame> = (0..10).map(|_| monitor.frame()).collect();
    let spent: f64 = after.iter().map(Frame::interval).sum();
    assert!(spent >= 8.0 * 0.02, "{after:#?}");
    let frames = [vec![first], before, after].concat();
    let covered = frames.iter().map(Frame::interval).sum();
    assert_near("the intervals' sum", covered, frames.last().unwrap().time(), 0.001);
}

fn the_soft_descriptor_limit_is_raised() {
    let workload = Workload::start("sleepers 1000");
    let stat = format!("pmcwatch stat --frames -e task-clock,faults -p {}", workload.pid());
    let output = shell(&format!("ulimit -Sn 1024; {stat} -- sh -c 'ulimit -Sn'")).run();
    assert_eq!(output.frame().value("faults"), 0.0);
    assert_eq!(output.stdout, "1024\n", "the command should get the original limit");
}

fn the_hard_descriptor_limit_is_explained() {
    let workload = Workload::start("sleepers 1000");
    let stat = format!("pmcwatch stat -e task-clock,faults -p {} -- true", workload.pid());
    let output = shell(&format!("ulimit -n 1024; {stat}")).run();
    let message = output.exits(1).stderr.replace(',', "");
    assert_contains(&message, "1024");
    let words = message.split(|letter: char| !letter.is_ascii_digit());
    let mut numbers = words.filter_map(|word| word.parse::<u32>().ok());
    assert!(numbers.any(|needed| (2000..4100).contains(&needed)), "how many it needs: {message}");
}

fn any_descriptor_limit_gives_figures_or_an_error() {
    let mut codes = Vec::new();
    for limit in (4..20).chain([256]) {
        let stat = r#"pmcwatch stat --frames -e task-clock,faults -- "$0" touch 1000"#;
        let output = shell(&format!("ulimit -n {limit}; exec {stat}")).arg(workload_path()).run();
        if output.code == 0 {
            assert!(output.frame().value("faults") >= 1000.0, "at {limit}: {output:?}");
        } else {
            let explained =
                ["descriptor", "open files"].iter().any(|it| output.stderr.contains(it));
            assert!(explained && [1, 126].contains(&output.code), "at {limit}: {output:?}");
        }
        codes.push(output.code);
    }
    assert!(codes[0] != 0 && codes.ends_with(&[0]), "{codes:?}");
}

fn counting_goes_on_across_exec() {
    let faults = |pages: u32| {
        let workload = Workload::start(&format!("exec /proc/self/exe touch {pages}"));
        let (monitor, _) = watch(workload.pid(), "-e faults");
        workload.go();
        total(&monitor.finish().frames(), "faults")
    };
    assert_near("page faults", faults(10_000) - faults(0), 10_000.0, 0.005);
}

/// `PMCWATCH_SOAK_SECONDS` makes it longer. It then adds the sources that other tests would disturb.
fn memory_and_descriptors_stay_flat_under_churn() {
    let workload = Workload::start("churn");
    let threads = format!("-p {} --per-thread", workload.pid());
    let Ok(seconds) = std::env::var("PMCWATCH_SOAK_SECONDS") else { return soak(&threads, 4.0) };
    let seconds: f64 = seconds.parse().unwrap();
    let _briefs = shell("while :; do /bin/true; sleep 0.002; done").start();
    let functions = format!("-p {} --functions", workload.pid());
    std::thread::scope(|scope| {
        for source in
            [&threads, &functions, "-a --per-process --per-cgroup --per-thread", "-a --functions"]
        {
            scope.spawn(move || soak(source, seconds));
        }
    });
}

fn soak(source: &str, seconds: f64) {
    let monitor = pmcwatch(&format!("stat --frames -I 20 -e task-clock,faults {source}")).start();
    let process = Process::new(monitor.pid() as i32).unwrap();
    // The least of many looks, since the number of living threads swings.
    let usage_after = |time: f64| {
        while monitor.frame().time() < time {}
        let look = |_| {
            monitor.frame();
            (process.status().unwrap().rssanon.unwrap(), process.fd_count().unwrap())
        };
        (0..25).map(look).reduce(|a, b| (a.0.min(b.0), a.1.min(b.1))).unwrap()
    };
    let ((early_kb, early_descriptors), (late_kb, late_descriptors)) =
        (usage_after(seconds / 4.0), usage_after(seconds));
    show(&format!(
        "{source}: {early_kb} to {late_kb} kB, {early_descriptors} to {late_descriptors} descriptors"
    ));
    assert!(late_kb <= early_kb + 512, "memory grew from {early_kb} to {late_kb} kB");
    assert!(
        late_descriptors <= early_descriptors + 40,
        "descriptors grew from {early_descriptors} to {late_descriptors}"
    );
}
