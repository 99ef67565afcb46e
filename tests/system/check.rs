//! `pmcwatch check`, on this machine and in the lab.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        this_machine_passes_against_itself_and_runs_no_saved_command: [Counting],
        a_slower_command_fails_and_the_baseline_is_kept: [],
        a_first_run_saves_and_a_later_one_keeps_its_costs: [Counting],
        a_timeout_ends_the_command_and_its_descendants: [],
        a_command_that_fails_is_reported_even_to_a_closed_pipe: [],
        a_signal_ends_the_timed_command_and_its_descendants: [],
        unusable_files_and_flags_exit_with_2: [],
        each_software_check_fails_on_its_fault: [KernelMode, Compiler],
        an_upgrade_passes_and_a_debug_option_is_named: [Lab],
        a_hybrid_cpu_passes_on_both_core_types: [Lab],
        each_hardware_check_fails_on_its_fault: [Lab],
    ]
}

#[track_caller]
pub fn named<'a>(report: &'a Value, list: &str, name: &str) -> &'a Value {
    let found = report[list].as_array().unwrap().iter().find(|entry| entry["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list} of {report:#}"))
}

/// The names of the checks with this result, in the report's order.
pub fn checks_that(report: &Value, result: &str) -> String {
    let checks = report["checks"].as_array().unwrap().iter().filter(|c| c["result"] == result);
    Vec::from_iter(checks.map(|check| check["name"].as_str().unwrap())).join(" ")
}

#[track_caller]
fn assert_skipped(report: &Value, name: &str, remedy: &str) {
    let check = named(report, "checks", name);
    assert_eq!(check["result"], "skip", "{check}");
    assert_contains(check["detail"].as_str().unwrap(), remedy);
}

fn check_in(folder: &TempDir, words: &str, command: &str) -> Output {
    pmcwatch(words).args(["--time", command]).current_dir(folder).run()
}

fn this_machine_passes_against_itself_and_runs_no_saved_command() {
    let folder = TempDir::new().unwrap();
    let saved = check_in(&folder, "check --json --save base", "touch ran").success().json();
    assert_contains(&checks_that(&saved, "pass"), "inherited_by_threads inherited_by_children");
    assert_eq!(named(&saved, "checks", "page_faults")["result"], "pass");
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    assert_eq!(saved["environment"]["kernel"], release.trim());
    for name in ["read", "group_read", "context_switch_with_counters", "attach", "tick"] {
        assert!(named(&saved, "costs", name)["median_ns"].as_f64().unwrap() > 0.0);
    }
    fs::remove_file(folder.path().join("ran")).unwrap();

    let compared = check_in(&folder, "check --against base", "echo noise; echo noise >&2");
    assert_contains(&compared.stdout, "`touch ran` was not timed");
    assert_contains(&compared.stdout, "not in the baseline");
    assert_eq!((compared.stdout.contains("\nnoise"), compared.stderr.as_str()), (false, ""));
    assert!(!folder.path().join("ran").exists());
}

fn a_slower_command_fails_and_the_baseline_is_kept() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("base");
    // Saved on a slow host by a quick command, so that no load here can excuse the slowdown.
    let mut baseline: Value =
        serde_json::from_str(&fs::read_to_string(fixture()).unwrap()).unwrap();
    baseline["costs"] = serde_json::json!([{
        "name": "sleep 0.25", "kind": "command", "events": "",
        "timing": {"median_ns": 1e6, "spread": 0.0, "calibration_ns": 1e12},
    }]);
    fs::write(&path, baseline.to_string()).unwrap();
    let output = check_in(&folder, "check --against base --save base", "sleep 0.25");
    assert_contains(&output.exits(1).stdout, "Failed: `sleep 0.25` is ");
    assert_contains(&output.stderr, "the baseline is kept");
    assert_eq!(fs::read_to_string(&path).unwrap(), baseline.to_string());
}

fn a_first_run_saves_and_a_later_one_keeps_its_costs() {
    let folder = TempDir::new().unwrap();
    let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    let baseline = || serde_json::from_str::<Value>(&read("base")).unwrap();
    // No load on this machine reaches that limit.
    let rolling = "check --against base --save ./base --limit 1000 --textfile check.prom";
    let began = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let first = check_in(&folder, &format!("{rolling} --json"), "true");
    assert_contains(&first.success().stderr, "saved as the first");
    let (report, saved) = (first.json(), baseline());
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    assert_eq!([&report["host"], &saved["host"]], [host.trim(); 2]);
    assert!((began..began + 120).contains(&saved["unix_time"].as_u64().unwrap()));

    let second = check_in(&folder, &format!("{rolling} --quiet"), "true");
    assert_eq!(second.success().stderr, "");
    let passed = read("check.prom").contains("pmcwatch_check_verdict{result=\"pass\"} 1");
    assert_eq!(second.stdout.is_empty(), passed, "{second:?}");
    assert_eq!(baseline()["reference"]["costs"], saved["costs"]);
    assert_ne!(baseline()["costs"], saved["costs"]);

    let strict = pmcwatch(&format!("{rolling} -q --strict")).current_dir(&folder).run();
    assert!(strict.exits(1).stdout.starts_with("FAIL: "), "{strict:?}");
    assert_contains(&strict.stdout, "`true` was not timed");
    assert_contains(&read("check.prom"), "pmcwatch_check_verdict{result=\"fail\"} 1");
}

fn a_timeout_ends_the_command_and_its_descendants() {
    let folder = TempDir::new().unwrap();
    let command = "trap '' TERM; setsid sleep 900 & echo $! $$ >pids; wait";
    let report = check_in(&folder, "check --json --timeout 2", command).exits(1).json();
    assert_eq!(named(&report, "costs", command)["reason_code"], "command_timed_out");
    let pids = fs::read_to_string(folder.path().join("pids")).unwrap();
    let lives = pids.split_whitespace().map(|pid| Path::new("/proc").join(pid).exists());
    assert_eq!(Vec::from_iter(lives), [false; 2]);
}

fn a_command_that_fails_is_reported_even_to_a_closed_pipe() {
    let output = shell("{ pmcwatch check --time 'exit 3'; echo code $? >&2; } | true").run();
    assert_eq!(output.stderr, "code 1\n");
}

fn a_signal_ends_the_timed_command_and_its_descendants() {
    // The orphan ignores polite signals, in a session of its own. The shell cleans up.
    const COMMAND: &str = "(trap '' INT TERM HUP; setsid sleep 900 & echo $! >new); \
        trap 'touch cleaned; exit' INT TERM HUP; sleep 900 & echo $! $$ >>new; mv new pids; wait";
    let runs = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP].map(|signal| {
        let folder = TempDir::new().unwrap();
        // Whoever runs the tests may ignore one of the signals, and pmcwatch would inherit that.
        let mut command = Command::new("env");
        command.args(["--default-signal", PRODUCT, "check", "--time", COMMAND]);
        (signal, command.current_dir(&folder).start(), folder)
    });
    for (signal, running, folder) in runs {
        let file = folder.path().join("pids");
        wait_until("the command runs", || file.exists());
        let pids = fs::read_to_string(file).unwrap();
        let lives = |pid: &&str| Path::new("/proc").join(pid).exists();
        let living = || pids.split_whitespace().filter(lives).count();
        assert_eq!(living(), 3);
        running.signal(signal);
        assert_eq!(running.finish().exits(-(signal as i32)).stdout, "");
        assert_eq!(living(), 0, "{signal}");
        assert!(folder.path().join("cleaned").exists(), "{signal}");
    }
}

fn fixture() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/check/fixtures/baseline-v1.json"))
}

fn unusable_files_and_flags_exit_with_2() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("notes"), "mine").unwrap();
    let cases = [
        ("check --against missing", "No such file"),
        ("check --against notes", "not a pmcwatch baseline"),
        ("check --save notes", "not a pmcwatch baseline"),
        ("check --against missing --save other", "No such file"),
        ("check --textfile notes", "other than pmcwatch's metrics"),
        ("check --save new --textfile ./new", "names the baseline"),
        ("check --against new --save new --limit 1", "a ratio above 1"),
        ("check --timeout 0", "from 1 ms"),
        ("check --json --markdown", "cannot be used with"),
        ("check --time=", "give a shell command"),
    ];
    for (words, problem) in cases {
        assert_contains(&check_in(&folder, words, "touch ran").exits(2).stderr, problem);
    }
    let too_many = format!("check {}", "--time=true ".repeat(64));
    assert_contains(&check_in(&folder, &too_many, "touch ran").exits(2).stderr, "up to 64");
    assert_eq!(fs::read_to_string(folder.path().join("notes")).unwrap(), "mine");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

/// Builds the library that, when preloaded, makes counters look broken.
pub fn faults(compiler: &str, folder: &TempDir) -> PathBuf {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/check/faults.c");
    let library = folder.path().join("faults.so");
    let flags = ["-shared", "-fPIC", "-Wall", source, "-ldl", "-o"];
    Command::new(compiler).args(flags).arg(&library).run().success();
    library
}

fn each_software_check_fails_on_its_fault() {
    let folder = TempDir::new().unwrap();
    let library = faults("cc", &folder);
    let cases = [
        ("half-groups", "page_faults context_switches task_clock breakpoint"),
        ("no-inherit dead-sibling", "inherited_by_threads inherited_by_children group_members"),
    ];
    for (faults, failures) in cases {
        let output = pmcwatch("check -j").env("LD_PRELOAD", &library).env("FAULTS", faults).run();
        let report = output.exits(1).json();
        // The hardware checks differ from one machine to the next.
        let failed = checks_that(&report, "fail");
        for name in failures.split(' ') {
            assert_contains(&failed, name);
        }
        assert_eq!(failed.contains("page_faults"), failures.contains("page_faults"));
    }
}

fn an_upgrade_passes_and_a_debug_option_is_named() {
    // The emulator has one instruction count for all CPUs, so a second one would add to it.
    let arm = || Guest::new("arm").append("maxcpus=1").prepare("sysctl kernel.perf_user_access=1");
    let old = arm().kernel("6.1").step("save", "pmcwatch check --json --save /out/old").boot();
    let saved = old["save"].success().json();
    // The emulator has no event for branches, and none for pipeline slots.
    assert_eq!(
        checks_that(&saved, "skip"),
        "branches topdown topdown_pointer_chase topdown_random_branches"
    );
    assert_eq!(saved["result"], "pass", "{saved:#}");
    let instructions = named(&saved, "checks", "instructions")["seen"].as_f64().unwrap();
    assert_near("instructions", instructions, 2e6, 0.002);

    let against = "pmcwatch check --json --against old";
    let new = arm().file(old.file("old")).step("check", against).boot();
    let upgraded = new["check"].success().json();
    assert_eq!(checks_that(&upgraded, "pass"), checks_that(&saved, "pass"));
    let kernel = named(&upgraded, "changes", "kernel");
    assert!(kernel["before"].as_str().unwrap().starts_with("6.1."), "{kernel}");
    assert!(kernel["after"].as_str().unwrap().starts_with("6.12."), "{kernel}");

    let debug = arm().append("slub_debug=FZPU").file(old.file("old")).step("check", against).boot();
    let slowed = debug["check"].exits(1).json();
    let group_read = named(&slowed, "costs", "group_read");
    assert_eq!(group_read["trend"], "regression");
    // An unoptimised build adds its own time to both sides, which gives about 2.6.
    assert_near("slowdown", group_read["ratio"].as_f64().unwrap(), 3.0, 0.3);
    assert_contains(slowed["likely_cause"].as_str().unwrap(), "slub_debug=FZPU");
    assert_eq!(slowed["changes"][0]["after"], "slub_debug=FZPU");
    assert_eq!(checks_that(&slowed, "fail"), "");
}

fn a_hybrid_cpu_passes_on_both_core_types() {
    let results = Guest::new("alderlake")
        .icount(3)
        .step("root", "pmcwatch check --json")
        .step("markdown", "pmcwatch check --markdown")
        .user_step("forbidden", "pmcwatch check --json")
        .prepare("sysctl kernel.perf_event_paranoid=2")
        .user_step("user", "taskset 2 pmcwatch check --json")
        .prepare("echo 0 >/sys/devices/system/cpu/cpu1/online")
        .step("offline", "pmcwatch list --json cpu_atom/cycles/")
        .boot();
    let root = results["root"].success().json();
    assert_eq!(checks_that(&root, "skip"), "");
    // The model counts at a fixed rate, whatever the loop does.
    assert_contains(&checks_that(&root, "warn"), "branches");
    assert_eq!(checks_that(&root, "pass").matches("rotation topdown").count(), 2, "{root:#}");
    for core in LabMachine::named("alderlake").cores {
        let pmu = &root["environment"]["pmus"][&core.pmu];
        assert_eq!([&pmu["general_counters"], &pmu["usable_counters"]], [core.general; 2]);
        assert_topdown_is_the_machines(&root, &core);
    }
    let markdown = &results["markdown"].success().stdout;
    for part in [
        "| cpu_atom | CPU id | Intel, family 0x6, model 0x97, stepping 2 |",
        "| cpu_atom | core | Gracemont |",
        "pmu_name=alderlake_hybrid",
        "| cpu_core | fixed counters | instructions, cycles, ref-cycles, slots |",
        "| cpu_atom | fixed counters | instructions, cycles, ref-cycles |",
        "iTLB-loads",
        "| topdown pointer chase (cpu_core) | Intel PERF_METRICS, corrected | retiring 4",
        "| topdown random branches (cpu_core) | topdown-mem-bound |",
    ] {
        assert_contains(markdown, part);
    }
    let offline = results["offline"].success().json();
    assert_eq!(offline["events"][0]["reason_code"], "core_type_offline");

    let forbidden = results["forbidden"].success().json();
    assert_eq!(
        (checks_that(&forbidden, "pass").as_str(), &forbidden["result"]),
        ("", &"warn".into())
    );
    assert_skipped(&forbidden, "page_faults", "sysctl kernel.perf_event_paranoid=2");
    assert_eq!(named(&forbidden, "checks", "page_faults")["reason_code"], "paranoid");

    let user = results["user"].success().json();
    assert_skipped(&user, "context_switches", "sysctl kernel.perf_event_paranoid=1");
    assert_skipped(&user, "instructions", "taskset");
    assert_eq!(named(&user, "costs", "read")["pmu"], "cpu_atom");
    assert_eq!(checks_that(&user, "pass").matches("rotation topdown").count(), 1, "{user:#}");
}

/// The emulated counters ignore the work, so both kinds of it get the machine's own shares.
#[track_caller]
fn assert_topdown_is_the_machines(report: &Value, core: &LabCore) {
    let largest = core.expected.shares(1).max_by(|one, other| one.1.total_cmp(&other.1)).unwrap().0;
    for (name, node) in
        [("topdown_pointer_chase", "backend_bound"), ("topdown_random_branches", "bad_speculation")]
    {
        let mut checks = report["checks"].as_array().unwrap().iter();
        let check = checks.find(|check| check["name"] == name && check["pmu"] == core.pmu).unwrap();
        let (_, percent) = core.expected.shares(1).find(|(name, _)| *name == node).unwrap();
        assert!((check["seen"].as_f64().unwrap() * 100.0 - percent).abs() < 1.0, "{check:#}");
        assert_eq!(check["result"], if node == largest { "pass" } else { "warn" }, "{check:#}");
    }
}

/// Sapphire Rapids with dead branches and too many retiring slots. It also hides that it is
/// emulated, so its counts, which ignore the work, stand as real ones.
fn each_hardware_check_fails_on_its_fault() {
    let healthy = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/machines/sapphirerapids.toml");
    let disguised =
        fs::read_to_string(healthy).unwrap().replace("vendor=", "model-id=Xeon,vendor=");
    let folder = TempDir::new().unwrap();
    let machine = folder.path().join("disguised.toml");
    fs::write(&machine, disguised).unwrap();
    let guest = Guest::new(machine.to_str().unwrap())
        .icount(3)
        // With `unscaled`, the trials would miss the watchdog, and plan groups that never run.
        .append("nmi_watchdog=0")
        .rate("br_inst_retired.all_branches", 0.0)
        .rate("topdown-retiring", 18_000.0)
        .rate("topdown-be-bound", 360.0);
    let check = "FAULTS='half-singles unscaled starved' LD_PRELOAD=./faults.so pmcwatch check -j";
    let results =
        guest.file(faults("x86_64-linux-gnu-gcc-12", &folder)).step("check", check).boot();
    let report = results["check"].exits(1).json();
    assert_eq!(
        checks_that(&report, "fail"),
        "dead_counters instructions branches rdpmc multiplexed_estimate rotation topdown \
         topdown_pointer_chase topdown_random_branches"
    );
    assert_contains(&report["failures"].to_string(), "still at 0: branches");
    // Retiring 100, bad speculation 6, frontend 14 and backend 2.
    assert_contains(&report["failures"].to_string(), "add up to 12");
}
