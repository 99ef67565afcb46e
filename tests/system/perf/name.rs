//! pmcwatch under the name `perf`. The expected shapes are those of perf 6.1's output.

use std::os::unix::fs::symlink;
use std::process::Command;

use regex_lite::Regex;
use tempfile::TempDir;

use super::{column, fields};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        a_link_prints_perfs_table_on_stderr: [KernelMode],
        it_has_perfs_exit_codes: [Counting],
        a_file_gets_perfs_first_line_and_no_warning: [Counting],
        children_that_run_already_are_left_out: [Counting],
        list_names_what_stat_takes: [Counting],
    ]
}

fn a_link_prints_perfs_table_on_stderr() {
    let folder = TempDir::new().unwrap();
    let link = folder.path().join("perf");
    symlink(PRODUCT, &link).unwrap();
    let output = Command::new(link).args(["stat", "echo", "--", "a"]).env("LC_ALL", "C").run();
    assert_eq!(output.success().stdout, "-- a\n");
    let shape = r"(?s)^
 Performance counter stats for 'echo -- a':

 +\d+\.\d\d msec task-clock {23}# +\d\.\d{3} CPUs utilized +
 +\d+ {6}context-switches {17}# +[\d.]+ K?/sec +
 +\d+ {6}cpu-migrations .* page-faults .* cycles .* instructions .* branches .* branch-misses [^\n]*

 +\d+\.\d{9} seconds time elapsed

 +\d+\.\d{9} seconds user
 +\d+\.\d{9} seconds sys


$";
    assert!(Regex::new(shape).unwrap().is_match(&output.stderr), "{}", output.stderr);

    let pid = std::process::id();
    let attached = pmcwatch(&format!("perf stat -p {pid} -i --timeout 10")).run();
    assert_eq!(attached.success().stdout, "");
    assert_contains(&attached.stderr, &format!("stats for process id '{pid}':"));
}

fn it_has_perfs_exit_codes() {
    for (words, code, remedy) in [
        ("stat --no-such-flag true", 129, "--no-such-flag"),
        ("stat -e page-fault true", 129, "page-faults"),
        ("stat --smi-cost true", 129, "msr/smi/"),
        ("stat record true", 129, "pmcwatch record"),
        ("stat no-such-program", 255, "no-such-program"),
        ("stat false", 1, "seconds time elapsed"),
        ("record true", 1, "`perf stat` and `perf list`"),
    ] {
        assert_contains(&pmcwatch(&format!("perf {words}")).run().exits(code).stderr, remedy);
    }
    assert_contains(&pmcwatch("perf --version").run().success().stdout, "perf version ");
}

fn a_file_gets_perfs_first_line_and_no_warning() {
    let events = "task-clock:u,software/config=2,config1=0/u";
    let output = pmcwatch(&format!("perf stat -x; -o /dev/stdout -e {events} true")).run();
    let lines: Vec<&str> = output.success().stdout.lines().collect();
    assert!(lines[0].starts_with("# started on ") && lines[1].is_empty(), "{output:?}");
    assert_eq!((lines.len(), &*output.stderr), (4, ""), "{output:?}");

    let commas = pmcwatch(&format!("perf stat -x, -e {events} true")).run();
    assert_eq!(column(&fields(&commas.success().stderr), 2), ["task-clock:u", "software/config=2"]);
}

fn children_that_run_already_are_left_out() {
    let threads = |stat: &str| {
        let script = format!(
            "sleep 600 >/dev/null 2>&1 & pmcwatch {stat} -x, -e faults --per-thread -p $$ true; kill $!"
        );
        let output = shell(&script).run();
        column(&fields(&output.success().stderr), 0).iter().filter(|name| **name != "other").count()
    };
    assert_eq!((threads("perf stat"), threads("stat")), (1, 2));
}

fn list_names_what_stat_takes() {
    let names = pmcwatch("perf list --raw-dump sw").run().success().stdout.clone();
    let names: Vec<&str> = names.split_whitespace().collect();
    assert!(names.contains(&"page-faults") && names.contains(&"duration_time"), "{names:?}");
    let counted = pmcwatch(&format!("perf stat -x, -e {} true", names.join(","))).run();
    assert_eq!(fields(&counted.success().stderr).len(), names.len());
    let line = format!("  {:50} [Software event]\n", "context-switches OR cs");
    assert_eq!(pmcwatch("perf list context-sw").run().success().stdout, line);
}
