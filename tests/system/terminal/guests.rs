//! The monitor on the console of a lab guest.

use super::numbers_after;
use super::pty::Pty;
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        topdown_goes_to_level_2_and_down_to_each_cpu: [Lab],
        a_cgroup_and_its_process_show_their_ipc_and_become_the_target: [Lab],
        g_opens_the_events_as_given_and_as_planned_again: [Lab],
        a_user_who_may_not_watch_the_system_picks_a_process: [Lab],
    ]
}

fn boot(machine: &str, script: &str) -> Pty {
    let guest = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/guest");
    set_up(Arch::X86);
    Pty::start(guest.as_ref(), &[machine, "--tty", "--file", PRODUCT, script])
}

#[track_caller]
fn shows_near(pty: &mut Pty, name: &str, column: usize, expected: f64, tolerance: f64) {
    pty.until(&format!("{name} at {expected}"), |pty| {
        let numbers = numbers_after(&pty.text(), name);
        numbers.get(column).is_some_and(|shown| (shown - expected).abs() <= tolerance)
    });
}

/// The figures are those at the top of the machine's file.
fn topdown_goes_to_level_2_and_down_to_each_cpu() {
    let mut pty = boot("sapphirerapids", "pmcwatch -a");
    shows_near(&mut pty, "IPC", 0, 2.0, 0.02);
    shows_near(&mut pty, "● Retiring", 0, 35.0, 1.0);
    pty.shows("Bottleneck: Backend").press("l").shows("Bottleneck: Memory");
    shows_near(&mut pty, "├ Memory", 0, 33.0, 1.0);
    pty.press("\r").shows("What to try").press("q6").shows("Heat map");
    shows_near(&mut pty, "CPU1", 1, 2.0, 0.02);
    pty.press("q").exits(0);
}

/// The machine's file gives all work an IPC of 2.
fn a_cgroup_and_its_process_show_their_ipc_and_become_the_target() {
    let script = "echo +pids >/sys/fs/cgroup/cgroup.subtree_control; \
        mkdir -p /sys/fs/cgroup/work.slice/job.service; sh -c 'echo $$ \
        >/sys/fs/cgroup/work.slice/job.service/cgroup.procs; exec yes >/dev/null' & \
        pmcwatch --per-cgroup";
    let shows_figures = |pty: &mut Pty, name: &str| {
        pty.until(&format!("the figures of {name}"), |pty| {
            let text = pty.text();
            let row = text.lines().find_map(|row| row.split_once(name)?.1.split_once(" Backend"));
            let ipc = row.and_then(|(before, _)| before.rsplit([' ', '~']).next()?.parse().ok());
            ipc.is_some_and(|ipc: f64| (ipc - 2.0).abs() <= 0.02)
        });
    };
    let mut pty = boot("sapphirerapids", script);
    shows_figures(&mut pty, "└ job.service");
    pty.press("/job\rjj").shows("▶ └ job.service").press("\r").shows("cgroup /work.slice/job");
    shows_figures(pty.shows("Busiest processes"), "yes");
    pty.press("\x1b").shows("whole system").shows("Processes by cgroup").press("q").exits(0);
}

/// Six events on Skylake's four general counters. As given, each is a group that runs for four
/// steps in six. As planned, the two events of each ratio share a group.
fn g_opens_the_events_as_given_and_as_planned_again() {
    let script = "sysctl -qw kernel.nmi_watchdog=0; pmcwatch -e branches,cache-references,\
        L1-dcache-loads,branch-misses,cache-misses,L1-dcache-load-misses \
        -- sh -c 'while :; do :; done'";
    let mut pty = boot("skylake", script);
    let is_paired = |pty: &Pty| pty.text().contains("branches, branch-misses");
    pty.shows("Read cost").press("3").shows("Groups, as planned").until("pairs", is_paired);

    pty.press("g").shows("now opened as given").shows("Groups, as given");
    pty.until("the pairs to part", |pty| !is_paired(pty));
    for group in ["A branches", "D branch-misses", "F L1-dcache-load-misses"] {
        shows_near(&mut pty, group, 0, 100.0 * 4.0 / 6.0, 4.0);
    }
    pty.press("g").shows("Groups, as planned").until("pairs", is_paired);

    let core = LabCore::of("skylake");
    let missed = 100.0 * core.rate("branch-misses") / core.rate("branches");
    pty.press("1").shows("PER SEC").until("the miss ratio", |pty| {
        let text = pty.text();
        let before = text.split_once("% missed").and_then(|(before, _)| before.rsplit_once('~'));
        let shown = before.and_then(|(_, number)| number.parse::<f64>().ok());
        shown.is_some_and(|shown| (shown / missed - 1.0).abs() < 0.05)
    });
    pty.press("q").exits(0);
}

fn a_user_who_may_not_watch_the_system_picks_a_process() {
    let script = "sysctl -qw kernel.perf_event_paranoid=2; \
        su user -c 'sleep 777 & pmcwatch'";
    let mut pty = boot("nopmu", script);
    pty.shows("━ Processes").shows("From procfs").shows("perf_event_paranoid");
    pty.press("/root\r").shows("another user's").press("\x1b").loses("/ root");
    pty.press("/-p 1\r").shows("✗").shows("another user");
    pty.press("/sleep\r").shows("/ sleep\n").shows("user sleep");
    pty.press("\r").shows("sleep · ").shows("user only").shows("PER SEC");
    // Without kernel mode these would read 0 for ever.
    pty.shows("context-switches needs kernel mode").shows("task-clock 0ns 0ns");
    pty.press("u").shows("✗ User mode only").press("q").exits(0);
}
