//! `stat` as scripts use it: streams, exit codes and quoting.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        a_commands_exit_code_is_passed_on: [Counting],
        a_command_keeps_stdout_for_itself: [Counting],
        a_signal_reaches_the_command: [Counting],
        wrong_usage_exits_2_with_a_remedy: [],
        a_name_with_a_comma_is_quoted: [Counting],
        hostile_thread_names_stay_text: [Counting, Compiler],
        the_locale_changes_nothing: [Counting],
        a_failed_start_leaves_the_output_file: [],
        the_summary_keeps_the_warnings_of_its_intervals: [Counting, Compiler],
        without_a_terminal_the_monitor_prints: [Counting],
        a_figure_that_would_mislead_gets_a_warning: [Counting],
        presets_count_a_shared_event_once: [Counting],
        a_users_preset_comes_from_the_config_file: [Counting],
    ]
}

fn records(text: &str) -> Vec<csv::StringRecord> {
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.has_headers(false).comment(Some(b'#')).from_reader(text.as_bytes());
    reader.into_records().map(Result::unwrap).collect()
}

fn events(frame: &Frame) -> Vec<String> {
    let counters = frame.rows("counters");
    counters.iter().map(|counter| counter["event"].as_str().unwrap().into()).collect()
}

fn a_commands_exit_code_is_passed_on() {
    let run = |script: &str| pmcwatch("stat -e faults -I 100 -- sh -c").arg(script).run();
    run("exit 7").exits(7);
    run("kill -TERM $$").exits(128 + 15);
    assert_contains(
        &pmcwatch("stat -- no-such-program").run().exits(127).stderr,
        "no-such-program",
    );
    pmcwatch("stat -- /dev/null").run().exits(126);
}

fn a_command_keeps_stdout_for_itself() {
    let output = pmcwatch("stat -x, -e faults -- echo hello").run();
    assert_eq!(output.success().stdout, "hello\n");
    assert_eq!(&records(&output.stderr)[0][2], "faults");
}

fn a_signal_reaches_the_command() {
    let script = "trap 'exit 9' TERM; echo ready; while :; do sleep 0.02; done";
    let monitor = pmcwatch("stat --frames -e faults -- sh -c").arg(script).start();
    monitor.line();
    monitor.signal(Signal::SIGTERM);
    assert_contains(&monitor.finish().exits(9).stderr, r#""event":"faults""#);
}

fn wrong_usage_exits_2_with_a_remedy() {
    for (words, remedy) in [
        ("-e page-fault -- true", "page-faults"),
        ("-I 0 -- true", "250ms"),
        ("--interval-count 2 -- true", "-I"),
        ("-A -- true", "--per-thread"),
        ("-C 3-1", "0-3,8"),
        ("-p self", "ps -e"),
        ("--preset cach -- true", "`cache`"),
    ] {
        assert_contains(&pmcwatch(&format!("stat {words}")).run().exits(2).stderr, remedy);
    }
}

fn a_name_with_a_comma_is_quoted() {
    let output = pmcwatch("stat -x, -e software/config=1,config1=0/,faults -- true").run();
    let names: Vec<String> =
        records(&output.success().stderr).iter().map(|at| at[2].into()).collect();
    assert_eq!(names, ["software/config=1,config1=0/", "faults"]);
}

fn hostile_thread_names_stay_text() {
    let workload = Workload::start("names");
    let print = |format: &str| {
        let stat = format!("stat {format} -e faults --per-thread -I 50 --interval-count 1");
        let text =
            pmcwatch(&format!("{stat} -p {}", workload.pid())).run().success().stdout.clone();
        assert!(!text.contains('\x1b'), "{text:?}");
        text
    };
    let rows = records(&print("-x,"));
    assert_eq!(rows.len(), 7, "six threads and the rest");
    assert!(rows.iter().any(|row| row[1].starts_with("a,\"b-")), "{rows:?}");
    assert!(rows.iter().any(|row| row[1].starts_with("'=1+1-")), "{rows:?}");
    let objects = print("-j");
    let objects = objects.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let names: Vec<String> = objects.map(|it| it["thread"].as_str().unwrap().into()).collect();
    assert!(names.iter().any(|name| name.starts_with("\x1b[31mred\n-")), "{names:?}");
    assert_contains(&print("--frames"), r#""name":"x) (y""#);
    assert_contains(&print("--table"), "?[31mred?");
}

fn the_locale_changes_nothing() {
    let output = pmcwatch("stat -x; -e task-clock -- true").env("LC_ALL", "fr_FR.UTF-8").run();
    let milliseconds = output.success().stderr.split(';').next().unwrap();
    assert!(milliseconds.contains('.') && milliseconds.parse::<f64>().is_ok(), "{output:?}");
}

fn a_failed_start_leaves_the_output_file() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("counts");
    fs::write(&file, "yesterday").unwrap();
    pmcwatch("stat -e nonsense -o").arg(&file).args(["--", "true"]).run().exits(2);
    assert_eq!(fs::read_to_string(file).unwrap(), "yesterday");
}

fn the_summary_keeps_the_warnings_of_its_intervals() {
    let workload = Workload::start("sleepers 3");
    let stat = "stat -I 20 --interval-count 3 --summary --frames -e task-clock,faults";
    let stat = format!("{stat} --metric x=faults/0 -p {}", workload.pid());
    let frames = pmcwatch(&stat).run().frames();
    assert_eq!((frames.len(), &frames[3]["summary"]), (4, &true.into()));
    assert_contains(&frames[3].warnings(), "metric x has no value");
    assert_eq!(frames[3]["warning_codes"], frames[0]["warning_codes"]);
}

fn without_a_terminal_the_monitor_prints() {
    let output = pmcwatch("-e faults -- true").run();
    assert!(!output.success().stderr.contains('\x1b'));
    assert_contains(&output.stderr, "faults");
}

fn a_figure_that_would_mislead_gets_a_warning() {
    let stat = "stat --frames -e task-clock:u --metric z=faults/0 -- true";
    let warnings = pmcwatch(stat).run().frame().warnings();
    assert_contains(&warnings, "task-clock:u counts all modes");
    assert_contains(&warnings, "metric z has no value");
}

fn presets_count_a_shared_event_once() {
    let frame = pmcwatch("stat --frames -e cycles --preset branch,scheduler -- true").run().frame();
    let expected = "cycles task-clock instructions branches branch-misses \
        context-switches cpu-migrations cgroup-switches";
    assert_eq!(events(&frame).join(" "), expected);
}

fn a_users_preset_comes_from_the_config_file() {
    let home = TempDir::new().unwrap();
    fs::create_dir(home.path().join("pmcwatch")).unwrap();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/output/fixtures/config-1.toml");
    fs::copy(fixture, home.path().join("pmcwatch/config.toml")).unwrap();
    let mut stat = pmcwatch("stat --frames --preset memory,clocks -- true");
    let frame = stat.env("XDG_CONFIG_HOME", home.path()).run().frame();
    assert_eq!(events(&frame), ["minor-faults", "major-faults", "task-clock", "cpu-clock"]);
}
