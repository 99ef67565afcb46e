//! What a user does with the monitor.

use std::fs;
use std::process::Command;

use nix::sys::signal::Signal;
use vt100::MouseProtocolMode;

use super::pty::Pty;
use super::{numbers_after, watch};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        the_totals_stay_when_the_target_exits: [Counting, Compiler],
        a_commands_output_stays_off_the_screen_and_is_printed_afterwards: [Counting],
        events_are_added_and_removed_and_a_mistake_changes_nothing: [Counting, Compiler],
        another_target_is_picked_even_after_an_exit: [Counting, Compiler],
        a_busy_process_is_listed_and_becomes_the_target: [SystemWide, Compiler],
        brief_processes_are_merged_by_name_and_replayed: [SystemWide, Alone],
        threads_have_counters_only_while_their_view_is_open: [Counting, Compiler],
        the_whole_system_has_a_row_for_each_cpu: [SystemWide],
        the_record_key_saves_what_replay_opens: [Counting, Compiler],
        the_demo_names_its_origin_to_the_end: [],
        the_mouse_leads_from_a_process_to_its_functions: [],
        a_flag_or_the_config_file_leaves_the_mouse_alone: [],
        the_log_goes_to_a_file_that_the_screen_names: [Counting],
        without_a_terminal_it_is_stat: [Counting],
    ]
}

fn the_totals_stay_when_the_target_exits() {
    let workload = Workload::start("headless 5000");
    let mut pty = watch(&workload, "-e page-faults");
    workload.go();
    let total = |pty: &Pty| numbers_after(&pty.text(), "page-faults").get(1).copied();
    pty.until("5,000 page faults", |pty| total(pty) >= Some(5000.0));
    drop(workload);
    pty.shows("EXITED").shows("these figures cover the whole run");
    assert_near("page faults", total(&pty).unwrap(), 5000.0, 0.02);
    assert!(!pty.is_cooked());
    pty.press("q").restores().exits(0);
}

fn a_commands_output_stays_off_the_screen_and_is_printed_afterwards() {
    let script = r"seq 20000; printf '\033[2J\033[31mcomp%s\n' laint >&2; exit 7";
    let mut pty = Pty::start(PRODUCT.as_ref(), &["--", "sh", "-c", script]);
    pty.shows("The command exited with code 7").shows("task-clock");
    assert!(!String::from_utf8_lossy(&pty.bytes).contains("19999"));
    pty.press("0").shows("19999\n20000\ncomplaint");
    let lines: String = (1..=20000).map(|number| format!("{number}\r\n")).collect();
    pty.press("q").restores();
    pty.until("the output", |pty| pty.bytes.ends_with(b"complaint\r\n")).exits(7);
    assert!(String::from_utf8_lossy(&pty.bytes).contains(&lines));
}

fn events_are_added_and_removed_and_a_mistake_changes_nothing() {
    let workload = Workload::start("steady");
    let mut pty = watch(&workload, "-e task-clock");
    pty.press("aminor-f").shows("+ minor-faults software").press("\r").shows("Added minor-faults");
    pty.press("1").shows("PER SEC");
    let total = |pty: &Pty| numbers_after(&pty.text(), "minor-faults").get(1).copied();
    pty.until("minor faults", |pty| total(pty) > Some(0.0));

    pty.press("amajor-fualts\r").shows("did you mean `major-faults`");
    pty.press("1").shows("PER SEC").loses("major-f").shows("minor-faults");
    pty.press("x").shows("Removed task-clock").press("1").loses("task-clock");
    pty.press("ascheduler").shows("scheduler preset").press("\r");
    pty.press("1").shows("PER SEC").shows("cpu-migrations").loses("minor-faults");
}

fn another_target_is_picked_even_after_an_exit() {
    let workloads = ["sleepers 3", "sleepers 5", "steady"].map(Workload::start);
    let pick = |pty: &mut Pty, workload: &Workload| {
        let pid = workload.pid();
        pty.press("p").shows("━ Processes");
        pty.press(&format!("/-p {pid}\r")).shows(&format!("pid {pid} workload")).shows("LIVE");
    };
    let mut pty = watch(&workloads[0], "");
    pty.shows("3 threads");
    pick(&mut pty, &workloads[1]);
    pty.shows("5 threads");
    workloads[1].signal(Signal::SIGKILL);
    pty.shows("EXITED");
    pick(&mut pty, &workloads[2]);
    pty.until("faults", |pty| numbers_after(&pty.text(), "page-faults").first() > Some(&0.0));
}

fn a_busy_process_is_listed_and_becomes_the_target() {
    let workload = Workload::start("steady");
    let pid = workload.pid();
    let mut pty = Pty::pmcwatch("-a -e page-faults -I 200");
    pty.shows("Busiest processes").press(&format!("7/{pid} workload\r"));
    // Its CPU share, perhaps its waiting time, and last its page faults.
    pty.until("its page faults", |pty| {
        let numbers = numbers_after(pty.text().split("▶ ").last().unwrap_or_default(), "workload");
        numbers.len() >= 2 && numbers.last() > Some(&100.0)
    });
    pty.press("\r").shows(&format!("pid {pid} workload")).shows("PER SEC").loses("7 Processes");
    pty.press("\x1b").shows("whole system").shows("━ Processes").shows(&format!("▶ {pid} "));
}

fn brief_processes_are_merged_by_name_and_replayed() {
    let mut pty = Pty::pmcwatch("-a --per-process -e page-faults -I 200");
    pty.shows("Counted at each context switch").press("R").shows("● REC");
    let program = pty.folder.path().join("brief-true");
    std::os::unix::fs::symlink("/bin/true", &program).unwrap();
    for _ in 0..40 {
        assert!(Command::new(&program).status().unwrap().success());
    }
    // Before a row matches, Enter would take the name for a target.
    pty.press("t/brief-true").shows("brief-true ×40 ").press("\rq").restores().exits(0);

    let file = pty.folder.path().join("pmcwatch-1.pmc");
    let mut replay = Pty::start(PRODUCT.as_ref(), &["replay", file.to_str().unwrap()]);
    replay.shows("7 Processes").press("}").shows("The recording ends here");
    replay.press("7/brief-true\r").shows("brief-true ×40 ");
}

fn threads_have_counters_only_while_their_view_is_open() {
    let descriptors = |pty: &Pty| {
        let all = fs::read_dir(format!("/proc/{}/fd", pty.pid())).unwrap().flatten();
        let targets = all.filter_map(|entry| fs::read_link(entry.path()).ok());
        targets.filter(|target| target.to_string_lossy().contains("perf_event")).count()
    };
    let workload = Workload::start("names");
    let mut pty = watch(&workload, "-e page-faults");
    let before = descriptors(&pty);
    pty.press("2").shows("6 descriptors").shows("a,\"b").shows("=1+1").shows("other");
    assert_eq!(descriptors(&pty), before + 6);
    // A thread's name holds an escape code, which must arrive as text.
    pty.shows("?[");
    pty.press("1").until("the counters to close", |pty| descriptors(pty) == before);
}

fn the_whole_system_has_a_row_for_each_cpu() {
    let stat = fs::read_to_string("/proc/stat").unwrap();
    let cpus = stat.lines().filter(|line| line.starts_with("cpu")).count() - 1;
    let mut pty = Pty::pmcwatch("-I 100");
    pty.shows("whole system").press("6").shows("Heat map").shows("total");
    let counts = [format!("━ {cpus} CPU"), format!(" of {cpus} ")];
    assert!(counts.iter().any(|count| pty.text().contains(count)), "{}", pty.text());
    pty.press("cc").shows("Sockets");
}

fn the_record_key_saves_what_replay_opens() {
    let workload = Workload::start("headless 3000");
    let mut pty = watch(&workload, "-e page-faults");
    fs::write(pty.folder.path().join("pmcwatch-1.pmc"), "precious").unwrap();
    pty.press("R").shows("Recording to pmcwatch-2.pmc").shows("● REC");
    workload.go();
    pty.until("faults", |pty| numbers_after(&pty.text(), "page-faults").get(1) >= Some(&3000.0));
    pty.press("q").restores().shows("`pmcwatch replay pmcwatch-2.pmc` opens the file").exits(0);
    assert_eq!(fs::read(pty.folder.path().join("pmcwatch-1.pmc")).unwrap(), b"precious");

    let file = pty.folder.path().join("pmcwatch-2.pmc");
    let mut replay = Pty::start(PRODUCT.as_ref(), &["replay", file.to_str().unwrap()]);
    replay.shows("recorded on").shows("The recording ends here");
    assert_near("page faults", numbers_after(&replay.text(), "page-faults")[1], 3000.0, 0.02);
    replay.press("q").restores().exits(0);
}

fn the_demo_names_its_origin_to_the_end() {
    let origin = "model PMU, not real hardware";
    let mut pty = Pty::pmcwatch("demo");
    pty.resize(80, 24).shows("REPLAY 1×").shows("Retiring").shows(origin);
    pty.press(" ").shows("PAUSED").shows(origin);
    pty.press("+++++ ").shows("■ END").shows(origin);
    pty.press("q").restores().exits(0);
}

fn the_mouse_leads_from_a_process_to_its_functions() {
    let (left, right, wheel_down) = (0, 2, 65);
    let mut pty = Pty::pmcwatch("demo");
    pty.shows("REPLAY").press("}").shows("■ END");
    assert_eq!(pty.mouse_reports(), MouseProtocolMode::PressRelease);
    pty.click(left, "7 Processes").shows("━ Processes").click(right, "1 Overview");
    pty.click(left, "web-server").press("f").shows("render_template").shows("▶");
    pty.click(wheel_down, "interpret").until("the second row", |pty| {
        pty.text().lines().any(|row| row.starts_with('▶') && row.contains("render_template"))
    });
    pty.press("q").restores().exits(0);
}

fn a_flag_or_the_config_file_leaves_the_mouse_alone() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("pmcwatch")).unwrap();
    let variable = format!("XDG_CONFIG_HOME={}", folder.path().display());
    for (config, flag, reports) in [
        ("", "--no-mouse", MouseProtocolMode::None),
        ("[screen]\nmouse = false", "--ascii", MouseProtocolMode::None),
        ("[screen]\nmice = false", "--ascii", MouseProtocolMode::PressRelease),
    ] {
        fs::write(folder.path().join("pmcwatch/config.toml"), config).unwrap();
        let mut pty = Pty::start("env".as_ref(), &[&variable, PRODUCT, "demo", flag]);
        assert_eq!(pty.shows("REPLAY").mouse_reports(), reports, "{config}");
        pty.press("q").restores().exits(0);
        assert_eq!(pty.text().contains("config.toml"), config.contains("mice"));
    }
}

fn the_log_goes_to_a_file_that_the_screen_names() {
    let mut pty = Pty::pmcwatch("-v -e page-faults -- sleep 900");
    pty.shows("Read cost").shows("The log goes to /").shows("as pmcwatch runs");
    let text = pty.text();
    let path = text.split_whitespace().find(|word| word.ends_with(".log")).unwrap();
    assert_contains(&fs::read_to_string(path).unwrap(), "perf_event_open");
    assert!(!String::from_utf8_lossy(&pty.bytes).contains("perf_event_open("));
    pty.press("q").restores().shows(path).exits(0);
}

fn without_a_terminal_it_is_stat() {
    let output = pmcwatch("-e page-faults -- true").run();
    assert_contains(&output.success().stderr, "page-faults");
    assert!(!output.stderr.contains('\x1b') && output.stdout.is_empty());
}
