//! `compare` and `diff`, on work of a known size.

use std::fs;
use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        five_percent_more_faults_are_found: [Counting, Compiler],
        peak_memory_is_that_of_the_command_or_absent: [Counting],
        every_round_runs_each_command_once_in_a_new_order: [Counting],
        commands_keep_our_limit_on_descriptors: [Counting],
        a_failing_command_stops_it_with_its_output: [Counting],
        mistakes_are_refused_before_anything_runs: [Counting],
        a_signal_ends_the_command_and_gives_the_rounds_so_far: [Counting],
        processes_that_stay_behind_are_not_billed_to_later_runs: [Counting, Compiler],
        diff_gives_the_totals_of_two_commands: [Counting, Compiler],
        arm_shows_one_percent_more_instructions_and_scales_nothing: [Lab],
        a_hybrid_cpu_counts_each_event_in_one_run: [Lab],
    ]
}

#[track_caller]
fn row<'a>(report: &'a Value, name: &str) -> &'a Value {
    let mut rows = report["rows"].as_array().unwrap().iter();
    rows.find(|row| row["name"] == name).unwrap_or_else(|| panic!("no {name} in {report}"))
}

#[track_caller]
fn number(report: &Value, name: &str, key: &str) -> f64 {
    row(report, name)[key].as_f64().unwrap_or_else(|| panic!("no {key} of {name} in {report}"))
}

fn growth(report: &Value, name: &str) -> f64 {
    number(report, name, "after") - number(report, name, "before")
}

fn workload(words: &str) -> String {
    format!("'{}' {words}", workload_path().display())
}

fn compare(flags: &str, commands: &[&str], folder: &TempDir) -> Command {
    let mut command = pmcwatch(&format!("compare {flags}"));
    command.args(commands).current_dir(folder);
    command
}

fn five_percent_more_faults_are_found() {
    let limits = "--limit page-faults=2% --limit page-faults=8% --limit page-faults=-1%";
    let mut command = pmcwatch(&format!("compare --json -r 20 {limits}"));
    let output = command.args([workload("touch 2000"), workload("touch 2100")]).run();
    let report = output.exits(1).json();
    assert_near("more faults", growth(&report, "page-faults"), 100.0, 0.05);
    assert_eq!(row(&report, "page-faults")["verdict"], "higher");
    let outcomes = report["limits"].as_array().unwrap().iter().map(|limit| &limit["outcome"]);
    assert_eq!(outcomes.collect::<Vec<_>>(), ["exceeded", "kept", "kept"]);
    assert_contains(&output.stderr, "B EXCEEDS the limit page-faults=2%");
}

fn peak_memory_is_that_of_the_command_or_absent() {
    let buffer = |mib| format!("dd if=/dev/zero of=/dev/null bs={mib}M count=1");
    let mut command = pmcwatch("compare --json -r 18");
    let report = command.args([buffer(20), buffer(40), "true".into()]).run().success().json();
    assert_near("more memory", growth(&report, "peak-memory"), f64::from(20 << 20), 0.05);
    // A child that shared pmcwatch's memory until its exec is billed for all of it.
    let all = ["rows", "absent"].into_iter().flat_map(|key| report[key].as_array().unwrap());
    let of_true: Vec<_> =
        all.filter(|row| row["name"] == "peak-memory" && row["label"] == "C").collect();
    assert!(of_true[0]["after"].as_f64().is_none_or(|bytes| bytes < 3e6), "{report}");
}

fn every_round_runs_each_command_once_in_a_new_order() {
    let folder = TempDir::new().unwrap();
    let commands = ["printf a >>log", "printf b >>log", "printf c >>log"];
    let mut command = compare("--json -e duration_time -r 20 -w 2", &commands, &folder);
    let report = command.args(["--prepare", "printf - >>log"]).run().success().json();
    assert_eq!((&report["rounds"], &report["shell"]), (&20.into(), &true.into()));
    assert_eq!(row(&report, "duration_time")["after"], row(&report, "wall-time")["after"]);
    let log = fs::read_to_string(folder.path().join("log")).unwrap();
    let mut rounds: Vec<&[u8]> = log.as_bytes().chunks(6).collect();
    assert_eq!(rounds.len(), 22);
    for round in &rounds {
        let mut runs: Vec<&[u8]> = round.chunks(2).collect();
        runs.sort_unstable();
        assert_eq!(runs, [b"-a", b"-b", b"-c"], "{log}");
    }
    rounds.dedup();
    assert!(rounds.len() > 5, "{log}");
}

/// The first rounds fork, and the later ones do not. Neither may need SIGCHLD as it was inherited.
fn commands_keep_our_limit_on_descriptors() {
    let check = "'test $(ulimit -n) = 200'";
    let compare = format!("env --ignore-signal=CHLD pmcwatch compare -r 20 {check} {check}");
    shell(&format!("ulimit -Sn 200; {compare}")).run().success();
}

fn a_failing_command_stops_it_with_its_output() {
    let folder = TempDir::new().unwrap();
    let fails = "echo >>runs; [ $(wc -l <runs) -lt 4 ] || { echo said; echo moaned >&2; exit 7; }";
    let output = compare("", &["echo other", fails], &folder).run();
    assert!(output.exits(7).stderr.ends_with("\n  said\n  moaned\n"), "{output:?}");
    assert_eq!((output.stdout.as_str(), output.stderr.contains("other")), ("", false));
    assert_eq!(fs::read(folder.path().join("runs")).unwrap().len(), 4);

    let output = compare("", &["true", "no-such-program"], &folder).run();
    assert_contains(&output.exits(127).stderr, "not found");
    let output = compare("", &["true", "seq 300000; false"], &folder).run();
    assert!(output.exits(1).stderr.ends_with("\n  300000\n") && output.stderr.len() < 8_000);
}

fn mistakes_are_refused_before_anything_runs() {
    let folder = TempDir::new().unwrap();
    for (flags, second, complaint) in [
        ("", None, "2 to 26 commands"),
        ("", Some(" "), "none empty"),
        ("--drill", Some("true"), "--td-level 4"),
        ("-r 0", Some("true"), "1..=10000"),
        ("--limit faults=2", Some("true"), "instructions=2%"),
        ("--limit major-faults=2%", Some("true"), "count it with -e"),
        ("-e cs:u --limit cs:u=2%", Some("true"), "cannot be judged"),
    ] {
        let output = compare(flags, &["touch ran"], &folder).args(second).run();
        assert_contains(&output.exits(2).stderr, complaint);
    }
    assert!(!folder.path().join("ran").exists());
}

fn a_signal_ends_the_command_and_gives_the_rounds_so_far() {
    let folder = TempDir::new().unwrap();
    let hangs = "echo >>runs; [ $(wc -l <runs) -lt 5 ] || { sleep 100 & echo $! >pid; wait; }";
    let running = compare("--json -e faults", &["true", hangs], &folder).start();
    let pid = || fs::read_to_string(folder.path().join("pid")).unwrap_or_default();
    wait_until("the command hangs", || pid().ends_with('\n'));
    running.signal(Signal::SIGTERM);
    let line = running.line();
    wait_until("its child has ended", || {
        !fs::read_to_string(format!("/proc/{}/stat", pid().trim()))
            .is_ok_and(|it| it.contains(") S"))
    });
    running.finish().exits(143);
    let report: Value = serde_json::from_str(&line).unwrap();
    assert_eq!(report["rounds"], 3);
    assert_eq!(row(&report, "wall-time")["reason_code"], "too_few_rounds");
}

fn processes_that_stay_behind_are_not_billed_to_later_runs() {
    let folder = TempDir::new().unwrap();
    // Each run of A leaves a process that makes its faults while B runs next.
    let leaves = format!(
        "(for _ in $(seq 200); do rm go && break; sleep 0.02; done; {}; : >done) &",
        workload("touch 5000")
    );
    let waits = ": >go; sleep 0.1";
    let output = compare("--json -e faults -w 0 -r 3", &[&leaves, waits], &folder).run();
    let report = output.success().json();
    assert!(number(&report, "faults", "after") < 2500.0, "{report}");
    assert!(report["warnings"].to_string().contains("A leaves processes running"), "{report}");
    assert!(!report["warnings"].to_string().contains("B leaves"), "{report}");
}

fn diff_gives_the_totals_of_two_commands() {
    let folder = TempDir::new().unwrap();
    let record = |file, pages| format!("pmcwatch record -o {file} -- {}", workload(pages));
    let (before, after) = (record("a.pmc", "touch 1000"), record("b.pmc", "touch 3000"));
    shell(&format!("{before} && {after}")).current_dir(&folder).run().success();
    let diff = |words| pmcwatch(&format!("diff {words}")).current_dir(&folder).run();
    let report = diff("a.pmc b.pmc --json").success().json();
    assert_near("more faults", growth(&report, "page-faults"), 2000.0, 0.01);
    assert_eq!(row(&report, "wall-time")["reason_code"], "one_run_each");
    assert_contains(
        &diff("a.pmc b.pmc --limit page-faults=50%").exits(2).stdout,
        "cannot be judged",
    );
    diff("b.pmc a.pmc --limit page-faults=50%").success();
    assert_contains(&diff("a.pmc none.pmc").exits(2).stderr, "none.pmc");
}

fn arm_shows_one_percent_more_instructions_and_scales_nothing() {
    // Nine events that need one of the six general counters each.
    let names: Vec<String> = (1..=9).map(|nth| format!("copy{nth}")).collect();
    let copy = |name: &String| format!("armv8_pmuv3/inst_retired,name={name}/u");
    let crowd = names.iter().map(copy).collect::<Vec<_>>().join(",");
    let loops = "'workload loop 5000000' 'workload loop 5050000'";
    let results = Guest::new("arm")
        .append("maxcpus=1")
        .step(
            "default",
            &format!("pmcwatch compare --json -r 12 --limit instructions=0.1% {loops}"),
        )
        .step("crowded", &format!("pmcwatch compare --json -r 2 -e {crowd} {loops}"))
        .prepare("sysctl kernel.perf_event_paranoid=2; cp workload /tmp/suid; chmod 4755 /tmp/suid")
        .user_step("setuid", "pmcwatch compare --json -r 2 'workload touch 9' '/tmp/suid touch 9'")
        .boot();

    let report = results["default"].exits(1).json();
    // One timer tick more or less is 0.3% of these instructions.
    assert_near("the change", number(&report, "instructions", "ratio") - 1.0, 0.01, 0.4);
    assert_eq!(row(&report, "instructions")["verdict"], "higher");
    assert_contains(report["summary"].as_str().unwrap(), "more instructions");
    show(&format!("arm, 1% more instructions: {}", row(&report, "instructions")));

    let report = results["crowded"].success().json();
    assert_eq!(report["turns"], 2);
    for name in &names {
        assert_eq!(row(&report, name)["estimate"], false);
        assert_near(name, number(&report, name, "before"), 10e6, 0.005);
        assert_near(name, growth(&report, name), 100_000.0, 0.01);
    }

    let report = results["setuid"].success().json();
    let absent = report["absent"].as_array().unwrap();
    let faults = absent.iter().find(|row| row["name"] == "page-faults").unwrap();
    assert!(faults["before"].is_number() && faults["after"].is_null(), "{faults}");
    assert_eq!(faults["reason_code"], "detached");
}

fn a_hybrid_cpu_counts_each_event_in_one_run() {
    // B does the work of A on the large core, and then as much on the small one.
    let step = "taskset -c 0 pmcwatch compare -j -w 0 -r 1 'workload burn 100' 'workload hop 100'";
    let results = Guest::new("alderlake").icount(3).step("compare", step).boot();
    let report = results["compare"].success().json();
    assert!(report["turns"].as_u64().unwrap() > 1, "{report}");
    let cores = LabMachine::named("alderlake").cores;
    let large_us = number(&report, "task-clock", "before") / 1000.0;
    for event in ["cycles", "instructions", "branches", "branch-misses", "cache-misses"] {
        assert_eq!(row(&report, event)["estimate"], false);
        let on_large = cores[0].rate(event) * large_us;
        assert_near(event, number(&report, event, "before"), on_large, 0.04);
        assert_near(event, growth(&report, event), cores[1].rate(event) * 100_000.0, 0.15);
    }
}
