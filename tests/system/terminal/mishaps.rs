//! Signals, panics, and terminals that stall, shrink or vanish.

use std::{env, fs};

use nix::sys::signal::Signal;
use pmcwatch::tui::terminal::Terminal;

use super::pty::Pty;
use super::{numbers_after, watch};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        a_signal_restores_the_terminal: [Counting, Compiler],
        ctrl_z_gives_the_terminal_back_until_the_job_goes_on: [Counting, Compiler],
        nothing_is_lost_while_the_monitor_is_stopped: [Counting, Compiler],
        a_panic_restores_the_terminal: [],
        a_stalled_terminal_holds_up_neither_sampling_nor_the_exit: [Counting, Compiler],
        a_hang_up_ends_the_monitor_and_its_command: [Counting],
        it_survives_any_size: [Counting, Compiler],
    ]
}

fn state(pid: u32) -> Option<char> {
    Some(procfs::process::Process::new(pid as i32).ok()?.stat().ok()?.state)
}

fn a_signal_restores_the_terminal() {
    let workload = Workload::start("steady");
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT] {
        watch(&workload, "").signal(signal).restores().exits(128 + signal as u32);
    }
    watch(&workload, "").press("\x03").restores().exits(0);
}

fn ctrl_z_gives_the_terminal_back_until_the_job_goes_on() {
    let workload = Workload::start("steady");
    let mut pty = watch(&workload, "");
    pty.press("\x1a").restores().until("the stop", |pty| state(pty.pid()) == Some('T'));
    pty.signal(Signal::SIGCONT).shows("Read cost");
    assert!(!pty.is_cooked());
    pty.until("the mouse", |pty| pty.mouse_reports() == vt100::MouseProtocolMode::PressRelease);
    pty.press("q").restores().exits(0);
}

fn nothing_is_lost_while_the_monitor_is_stopped() {
    let workload = Workload::start("faults");
    let mut pty = watch(&workload, "-e page-faults");
    pty.signal(Signal::SIGSTOP).until("the stop", |pty| state(pty.pid()) == Some('T'));
    workload.go();
    let faults = workload.report() + workload.report();
    pty.scribble("\x1b[2J\x1b[Ha shell's prompt").shows("a shell's prompt");
    pty.signal(Signal::SIGCONT).loses("a shell's prompt").shows("q quit");
    let total = |pty: &Pty| numbers_after(&pty.text(), "page-faults").get(1).copied();
    pty.until("the faults", |pty| {
        total(pty).is_some_and(|total| (total / faults - 1.0).abs() < 0.02)
    });
}

/// The product has no panic to order, so this test starts itself on a terminal and panics there.
fn a_panic_restores_the_terminal() {
    const MARKER: &str = "--skip=inside";
    if env::args().any(|argument| argument == MARKER) {
        let terminal = Terminal::open(true, |_| true).unwrap();
        // Nothing is dropped, as when another thread panics.
        std::mem::forget(terminal);
        panic!("on purpose");
    }
    let mut pty =
        Pty::start(&env::current_exe().unwrap(), &["a_panic_restores_the_terminal", MARKER]);
    pty.shows("on purpose").restores();
    assert_contains(&String::from_utf8_lossy(&pty.bytes), "\x1b[?1049h");
}

fn a_stalled_terminal_holds_up_neither_sampling_nor_the_exit() {
    let workload = Workload::start("steady");
    let mut pty = watch(&workload, "-e page-faults");
    let file = pty.folder.path().join("pmcwatch-1.pmc");
    // Down to 10 ms, so that it takes more samples than could wait unread.
    pty.press("---R").shows("● REC").stall(true);
    let intervals = || {
        let recording = pmcwatch::store::recording::Recording::open(&file);
        recording.map_or(0, |recording| recording.len())
    };
    let before = intervals();
    wait_until("100 more intervals are recorded", || intervals() > before + 100);
    pty.stall(false).press("R").shows("Recorded ");
    pty.stall(true).signal(Signal::SIGTERM).exits(143);
    assert!(pty.is_cooked());
}

fn a_hang_up_ends_the_monitor_and_its_command() {
    let script = "echo $$ > pid; exec sleep 900";
    let mut pty = Pty::start(PRODUCT.as_ref(), &["-I", "50", "--", "sh", "-c", script]);
    let file = pty.folder.path().join("pid");
    let command = || fs::read_to_string(&file).ok()?.trim().parse().ok();
    pty.shows("Read cost").until("the command", |_| command().is_some());
    pty.hang_up().exits(129);
    wait_until("the command ends", || matches!(state(command().unwrap()), None | Some('Z')));
}

fn it_survives_any_size() {
    let workload = Workload::start("steady");
    let mut pty = watch(&workload, "");
    for (columns, rows) in [(1, 1), (500, 200), (7, 3), (200, 1), (80, 24)] {
        let sent = pty.bytes.len();
        let repainted = |pty: &Pty| pty.bytes[sent..].windows(4).any(|four| four == b"\x1b[2J");
        pty.resize(columns, rows).until("a new picture", repainted);
    }
    pty.until("the footer in the last row", |pty| pty.text().ends_with("q quit"));
    for pane in ["Counters", "Topdown", "Multiplex", "Read cost"] {
        pty.shows(pane);
    }
    pty.press("q").restores().exits(0);
}
