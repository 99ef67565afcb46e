//! perf's flags in `pmcwatch stat`.

use std::fs;

use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::{column, fields, number};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        a_command_needs_no_dashes: [Counting],
        what_stays_out_or_cannot_be_combined_has_a_remedy: [],
        repeats_give_the_mean_and_spread_of_known_work: [Counting, Compiler],
        an_interrupted_run_stays_out_of_the_means: [Counting],
        hooks_surround_each_run_and_can_end_them: [Counting],
        control_counts_only_between_enable_and_disable: [Counting, Compiler],
        a_delay_that_never_ends_gives_no_number: [Counting],
        a_timeout_ends_the_command: [Counting],
        no_inherit_leaves_children_out: [Counting, Compiler],
        timers_agree_with_the_shell: [Counting],
        the_modes_add_up: [KernelMode, Compiler],
        figures_go_where_the_flags_say: [Counting],
    ]
}

/// A script in a directory of its own, where `$W` is the workload.
fn script(text: &str) -> (Output, TempDir) {
    let folder = TempDir::new().unwrap();
    let output = shell(text).current_dir(&folder).env("W", workload_path()).run();
    (output, folder)
}

fn a_command_needs_no_dashes() {
    assert_eq!(pmcwatch("stat -e faults echo -e -- a").run().success().stdout, "-- a\n");
    let folder = TempDir::new().unwrap();
    let recorded = pmcwatch("record -o run.pmc echo -o b").current_dir(&folder).run();
    assert_eq!(recorded.success().stdout, "-o b\n");
    assert_contains(&pmcwatch("stats").run().exits(2).stderr, "did you mean `pmcwatch stat`");
}

fn what_stays_out_or_cannot_be_combined_has_a_remedy() {
    for (words, remedy) in [
        ("--bpf-counters true", "--per-cgroup"),
        ("-g true", "braces"),
        ("--filter=x true", "perf's --filter"),
        ("-r 3 -a", "name one"),
        ("-r 3 -I 100 true", "leave out -I"),
        ("-r 3 --per-thread true", "leave out --per-thread"),
        ("-D -1 true", "--control"),
        ("--control pipe true", "fifo:PATH"),
        ("--control fifo:/dev/null true", "mkfifo"),
        ("--control fd:77 true", "77<>"),
        ("--log-fd 77 true", "77>FILE"),
        ("--log-fd 0 true", "0>FILE"),
        ("--per-core true", "add -a"),
        ("-a --per-cache=L9 true", "lscpu"),
        ("-e cs -G a,b true", "--for-each-cgroup"),
        ("--for-each-cgroup ( true", "regular expression"),
    ] {
        let output = pmcwatch(&format!("stat {words}")).run();
        assert_contains(&output.exits(2).stderr, remedy);
        assert!(!output.stderr.contains("-- -"), "{words}: {output:?}");
    }
}

/// The runs make 1,000, 2,000 and 3,000 faults beside those of starting.
fn repeats_give_the_mean_and_spread_of_known_work() {
    let stat = |format: &str| {
        let (output, _folder) = script(&format!(
            r#"echo 0 >n; pmcwatch stat -r 3 {format} -e faults --pre 'echo $(($(cat n) + 1000)) >m; mv m n' \
               sh -c 'read n <n; exec $W touch $n'"#
        ));
        output
    };
    let frame = stat("--frames").frame();
    let figures = frame["repeat"]["figures"].as_array().unwrap();
    let faults = figures.iter().find(|figure| figure["name"] == "faults").unwrap();
    let of = |key: &str| faults[key].as_f64().unwrap();
    assert_eq!((&frame["repeat"]["runs"], frame.value("faults")), (&3.into(), of("mean")));
    assert!((2000.0..2400.0).contains(&of("mean")), "{faults}");
    assert_near("range", of("max") - of("min"), 2000.0, 0.02);
    assert_near("deviation", of("deviation"), 1000.0, 0.02);

    let csv = stat("-x,");
    let line = &fields(&csv.success().stderr)[0];
    let error = number(line[0]) * number(line[3].strip_suffix('%').unwrap()) / 100.0;
    assert_near("standard error", error, 1000.0 / 3_f64.sqrt(), 0.02);
    assert_contains(&stat("").success().stderr, "3 runs");
}

fn an_interrupted_run_stays_out_of_the_means() {
    let folder = TempDir::new().unwrap();
    let third_hangs = "echo >>runs; [ $(wc -l <runs) -lt 3 ] || { echo hangs; exec sleep 600; }";
    let mut command = pmcwatch("stat -r 0 --frames -e faults sh -c");
    let running = command.arg(third_hangs).current_dir(&folder).start();
    running.line();
    running.signal(Signal::SIGTERM);
    let frame = Frame::parse(&running.finish().exits(128 + 15).stderr);
    assert_eq!((&frame["repeat"]["runs"], &frame["repeat"]["failed"]), (&2.into(), &0.into()));
}

fn hooks_surround_each_run_and_can_end_them() {
    let stat = |pre: &str, command: &str| {
        let mut stat = pmcwatch("stat -r 2 -n --frames --post");
        stat.args(["echo after", "--pre", pre, "sh", "-c", command]).run()
    };
    let failing = stat("echo before", "echo run; exit 3");
    assert_eq!(failing.exits(3).stdout, "before\nrun\nafter\n".repeat(2));
    assert_contains(&failing.stderr, "runs_failed");
    assert_eq!(stat("exit 5", "echo run").exits(5).stdout, "");
}

fn control_counts_only_between_enable_and_disable() {
    // Each answer is five bytes long. A command that is not understood is answered too.
    let work = r#"say() { echo $1 >&3; head -c5 <&4 >>answers; }
        $W touch 16000; say enable; $W touch 2000; say disable
        $W touch 16000; say nonsense; say enable; $W touch 4000; say disable; $W touch 16000"#;
    for (flags, frames) in [("--control fifo:in,out", 1), ("--control fd:3,4 -I 600s", 2)] {
        let (output, folder) = script(&format!(
            "mkfifo in out; pmcwatch stat --frames -e faults -D -1 {flags} sh -c '{work}' 3<>in 4<>out"
        ));
        let printed = output.frames();
        assert_eq!(printed.len(), frames, "{output:?}");
        assert!((6000.0..8000.0).contains(&total(&printed, "faults")), "{output:?}");
        assert_contains(&output.stderr, "control_ignored");
        assert_eq!(fs::read(folder.path().join("answers")).unwrap(), b"ack\n\0".repeat(5));
    }
}

fn a_delay_that_never_ends_gives_no_number() {
    for flags in ["", "-I 10"] {
        let frame =
            pmcwatch(&format!("stat --frames -D 600s {flags} -e faults true")).run().frame();
        assert!(frame.counter("faults")["value"].is_null(), "{frame:?}");
        assert_eq!(frame.counter("faults")["reason_code"], "never_enabled");
    }
}

fn a_timeout_ends_the_command() {
    let frame = pmcwatch("stat --frames -D 20 --timeout 30 -e faults sleep 600").run().frame();
    assert!(frame.counter("faults")["value"].is_number(), "{frame:?}");
}

fn no_inherit_leaves_children_out() {
    let faults = |flag: &str, exec: &str| {
        let stat =
            format!("pmcwatch stat --frames -e faults {flag} sh -c '{exec} $W touch 5000; :'");
        script(&stat).0.frame().value("faults")
    };
    assert!(faults("-i", "") < 1000.0);
    assert!(faults("-i", "exec") > 5000.0 && faults("", "") > 5000.0);
}

fn timers_agree_with_the_shell() {
    let busy = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; times";
    let events = "-e {user_time,faults},system_time,duration_time --metric rate=faults/user_time";
    let output = pmcwatch(&format!("stat --frames {events} sh -c")).arg(busy).run();
    let frame = output.frame();
    // Such as `0m0.120000s 0m0.000000s`, in ticks of 10 ms.
    let own = output.stdout.split_whitespace().map(|time| number(&time[2..time.len() - 1]));
    for (event, seconds) in ["user_time", "system_time"].into_iter().zip(own) {
        assert!((frame.value(event) / 1e9 - seconds).abs() < 0.03, "{event}: {output:?}");
    }
    assert_near("duration", frame.value("duration_time") / 1e9, frame.interval(), 1e-9);
    assert!(frame.metric("rate") > 0.0 && frame.warnings().is_empty(), "{frame:?}");

    let cut = pmcwatch("stat --frames -I 600s -e user_time,duration_time true").run().frame();
    assert_eq!(cut.counter("user_time")["reason_code"], "needs_whole_command");
    assert_contains(&pmcwatch("stat -e faults true").run().success().stderr, " s user, ");
}

fn the_modes_add_up() {
    let (output, _folder) = script(
        "pmcwatch stat -x, --all-kernel -e faults,faults:u,faults:k,faults:uk $W touch 1000",
    );
    let counts = column(&fields(&output.success().stderr), 0).into_iter().map(number);
    let [plain, user, kernel, both] = counts.collect::<Vec<_>>()[..] else { panic!("{output:?}") };
    assert!(plain == kernel && user >= 1000.0 && both == user + kernel, "{output:?}");
}

fn figures_go_where_the_flags_say() {
    let (output, folder) = script(
        "stat() { pmcwatch stat -x, -e faults \"$@\" true; }
         stat -o file; stat -o file --append; stat -q -o file; stat --log-fd 3 3>log; stat -q",
    );
    assert_eq!((&*output.success().stdout, &*output.stderr), ("", ""));
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(column(&fields(&read("file")), 2), ["faults"; 2]);
    assert_eq!(column(&fields(&read("log")), 2), ["faults"]);
}
