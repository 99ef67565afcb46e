//! Whatever fails in the monitor, a launched command runs to its end.

use std::process::Command;
use std::{env, fs, thread};

use pmcwatch::analysis::setup::Target;
use pmcwatch::sampler::{Request, Schedule};
use pmcwatch::tui::editing::Edit;
use pmcwatch::tui::keys::{Action, Motion, Tab};
use pmcwatch::tui::live::Monitor;
use pmcwatch::tui::order::Outbox;
use pmcwatch::tui::state::State;
use pmcwatch::tui::theme::Look;
use pmcwatch::tui::view::View;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::pty::Pty;
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        a_full_disk_costs_the_recording_and_nothing_else: [Counting],
        output_past_the_limit_of_memory_is_cut_with_a_note: [Counting],
        a_crash_of_the_screen_leaves_the_command_running: [Counting],
    ]
}

/// Waits for the file `go`, and then prints more than a pipe holds.
const JOB: &str = "echo before; for try in $(seq 3000); do [ -e go ] && break; sleep 0.1; done; \
    seq 30000; exit 7";

fn go(pty: &mut Pty) -> &mut Pty {
    fs::write(pty.folder.path().join("go"), "").unwrap();
    pty
}

#[track_caller]
fn prints_all_of_the_job(pty: &mut Pty) {
    let has = |pty: &Pty, part: &str| String::from_utf8_lossy(&pty.bytes).contains(part);
    pty.shows("29999\n30000");
    let lines: String = (1..=30000).map(|number| format!("{number}\r\n")).collect();
    assert!(has(pty, "before\r\n") && has(pty, &lines));
}

/// The monitor on `job`, where no file can grow past 8 blocks.
fn with_small_files(job: &str) -> Pty {
    let script = r#"ulimit -f 8; exec "$0" -I 10 -- sh -c "$1""#;
    Pty::start("/bin/sh".as_ref(), &["-c", script, PRODUCT, job])
}

fn a_full_disk_costs_the_recording_and_nothing_else() {
    let mut pty = with_small_files(JOB);
    pty.shows("Read cost").press("R").shows("✗ The recording has stopped").shows("LIVE");
    go(&mut pty).shows("the command runs on").shows("EXITED");
    pty.press("1").shows("The command exited with code 7").press("q").restores();
    prints_all_of_the_job(&mut pty);
    pty.shows("pmcwatch: the recording has stopped").exits(7);
}

fn output_past_the_limit_of_memory_is_cut_with_a_note() {
    // The terminal ignores NUL, so the note stays on the screen.
    let mut pty = with_small_files("head -c 17000000 /dev/zero; echo last");
    pty.shows("EXITED").press("q").shows("bytes of output could not be kept here\nlast").exits(0);
    let text = pty.text();
    let lost: usize = text.split_whitespace().nth(1).unwrap().parse().unwrap();
    assert_eq!(lost + pty.bytes.iter().filter(|byte| **byte == 0).count(), 17_000_000);
}

/// Panics on ↑, and has another thread panic on any other motion.
struct Crashing;

impl View for Crashing {
    fn tab(&self) -> Tab {
        Tab::OVERVIEW
    }

    fn draw(&self, _: &mut Buffer, _: Rect, _: &State) {}

    fn act(&mut self, action: Action, _: &State, _: &mut Outbox) -> Option<Edit> {
        if action == Action::Move(Motion::Up) {
            panic!("on purpose");
        }
        thread::spawn(|| panic!("on purpose"));
        None
    }
}

/// The product has no panic to order, so this test starts itself as a monitor with such a view.
fn a_crash_of_the_screen_leaves_the_command_running() {
    const MARKER: &str = "--skip=inside";
    if env::args().any(|argument| argument == MARKER) {
        let mut command = Command::new("sh");
        command.args(["-c", JOB]);
        let monitor = Monitor {
            tab: Tab::OVERVIEW,
            request: Request { target: Target::Command { children: true }, ..Request::default() },
            schedule: Schedule::default(),
            command: Some(command),
            look: Look::default(),
            views: vec![Box::new(Crashing)],
        };
        eprintln!("{}", monitor.watch().unwrap_err());
        std::process::exit(1);
    }
    for key in ["k", "j"] {
        let arguments = ["a_crash_of_the_screen_leaves_the_command_running", MARKER];
        let mut pty = Pty::start(&env::current_exe().unwrap(), &arguments);
        pty.shows("LIVE").press(key).shows("the command runs on").restores();
        prints_all_of_the_job(go(&mut pty));
        pty.shows("a thread crashed").exits(1);
    }
}
