//! `overhead` on this machine: its rounds, its arithmetic and its cleaning up.

use std::fs;

use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::{entries, number, slowdown_row};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        a_command_runs_once_for_each_turn: [Counting],
        the_text_gives_each_mode_a_verdict: [Counting],
        a_failing_command_is_not_timed: [Counting],
        no_signal_leaves_a_process_behind: [Counting],
    ]
}

fn a_command_runs_once_for_each_turn() {
    let folder = TempDir::new().unwrap();
    let mut command = pmcwatch("overhead --json -r 12 -m launch -e task-clock -- sh -c");
    let report = command.arg("echo >>runs; echo noise").current_dir(&folder).run().success().json();
    // A warm-up, then in each round the reference, the control and the one mode.
    assert_eq!(fs::read(folder.path().join("runs")).unwrap().len(), 1 + 12 * 3);
    assert_eq!(entries(&report).count(), 2);
    for mode in ["none", "launch"] {
        let row = slowdown_row(&report, "command", mode);
        let mut ratios: Vec<f64> = serde_json::from_value(row["ratios"].clone()).unwrap();
        ratios.sort_by(f64::total_cmp);
        // Of 12 coins, at most 1 falls heads 13 times in 4,096, and at most 2 do 79 times.
        assert_eq!([number(&row["low"]), number(&row["high"])], [ratios[1], ratios[10]]);
        assert_near("ratio", number(&row["ratio"]), (ratios[5] + ratios[6]) / 2.0, 1e-12);
    }
}

fn the_text_gives_each_mode_a_verdict() {
    let output = pmcwatch("overhead -r 8 -w pipe -m attach -I 5 -e task-clock").run();
    let text = &output.success().stdout;
    assert_contains(text, "task-clock; read every 5.00ms");
    assert_contains(text, "ns a switch");
    for mode in ["none (control)", "attached"] {
        let line = text.lines().find(|line| line.contains(mode)).unwrap();
        assert!(
            ["slower", "faster", "within noise", "under 0.5%", "control too noisy"]
                .iter()
                .any(|word| line.contains(word)),
            "{text}"
        );
    }
}

fn a_failing_command_is_not_timed() {
    let output = pmcwatch("overhead -- sh -c").arg("echo broken >&2; exit 7").run();
    assert_contains(&output.exits(7).stderr, "broken");
    assert_eq!(output.stdout, "");
    assert_contains(&pmcwatch("overhead -- /nonexistent").run().exits(127).stderr, "cannot run");
}

fn no_signal_leaves_a_process_behind() {
    // Both ignore polite signals, and one is an orphan in a session of its own.
    const STUBBORN: &str = "trap '' INT TERM HUP; \
        (setsid sleep 900 & echo $! $$ $PPID >new); mv new pids; exec sleep 900";
    for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGTERM, 143), (Signal::SIGKILL, -9)] {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("pids");
        let running =
            pmcwatch("overhead --json -- sh -c").arg(STUBBORN).current_dir(&folder).start();
        wait_until("the command runs", || file.exists());
        let pids = fs::read_to_string(file).unwrap();
        let lives = |pid: &&str| {
            fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
        };
        let living = || pids.split_whitespace().filter(lives).count();
        assert_eq!(living(), 3);
        running.signal(signal);
        let output = running.finish();
        output.exits(code);
        if signal == Signal::SIGKILL {
            wait_until("the supervisor has cleaned up", || living() == 0);
        } else {
            assert_eq!(living(), 0);
            assert_eq!(output.json()["complete"], false);
        }
    }
}
