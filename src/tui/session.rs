//! The loop that joins the terminal, `App` and a source of snapshots, and carries out the orders.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGTSTP, SIGWINCH};
use signal_hook::low_level::emulate_default_handler;

use super::app::App;
use super::benchmark::{self, Post};
use super::listing;
use super::order::{Order, Reply};
use super::terminal::{Input, Terminal};
use crate::logging;
use crate::sampler::{OrderId, Update};

pub const CRASHED: &str = "a thread crashed: please report it";
/// Snapshots that come faster than this share a picture.
pub const PICTURE_GAP: Duration = Duration::from_millis(40);
/// How soon to try again when the terminal is busy.
const RETRY: Duration = Duration::from_millis(15);

pub enum Incoming {
    Input(Input),
    Update(Update),
    Reply(OrderId, Reply),
}

/// The live sampler, or a recording.
pub trait Source {
    /// Takes the orders that are about the run, and answers through `App::answer`.
    fn obey(&mut self, id: OrderId, order: Order, app: &mut App);

    fn receive(&mut self, update: Update, app: &mut App) {
        app.receive(update);
    }

    /// Called before each picture. Returns the time at which it wants to be called again.
    fn advance(&mut self, app: &mut App) -> Option<Instant>;
}

/// Why the screen was closed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Quit,
    Signal(i32),
}

impl Exit {
    /// `usual` after a quit, and otherwise what a shell reports for a death by the signal.
    pub fn code(self, usual: u8) -> u8 {
        match self {
            Self::Quit => usual,
            Self::Signal(signal) => 128 + signal as u8,
        }
    }
}

/// Dropping it stops a benchmark that still runs.
pub struct Session {
    pub sender: Sender<Incoming>,
    inbox: Receiver<Incoming>,
    stop_benchmark: Arc<AtomicBool>,
}

impl Default for Session {
    fn default() -> Self {
        let (sender, inbox) = mpsc::channel();
        Self { sender, inbox, stop_benchmark: Arc::default() }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.stop_benchmark.store(true, Ordering::Relaxed);
    }
}

impl Session {
    pub fn run(self, mut app: App, source: &mut impl Source) -> anyhow::Result<Exit> {
        let sender = self.sender.clone();
        let deliver = move |input| sender.send(Incoming::Input(input)).is_ok();
        let mut terminal = Terminal::open(!app.state.look.no_mouse, deliver)?;
        if let Some(path) = logging::file() {
            app.outbox.inform(format!("the log goes to {} as pmcwatch runs", path.display()));
        }
        let mut picture_due = Some(Instant::now());
        let mut drawn_at = Instant::now();
        let mut source_due: Option<Instant> = None;
        loop {
            for (id, order) in app.outbox.take_orders() {
                match order {
                    Order::Quit => return Ok(Exit::Quit),
                    Order::Repaint => terminal.forget(),
                    Order::Suspend => {
                        // As the terminal's own Ctrl-Z does, stop the whole job.
                        terminal.leave();
                        kill(Pid::from_raw(0), Signal::SIGTSTP)?;
                    }
                    order => self.obey(id, order, &mut app, source),
                }
            }
            let now = Instant::now();
            if earliest(picture_due, source_due).is_some_and(|due| due <= now) {
                source_due = source.advance(&mut app);
                let drawn = terminal.draw(|buffer| app.draw(buffer))?;
                picture_due = if drawn { None } else { Some(now + RETRY) };
                // From the picture's end: if it was slow, what queued up meanwhile shares the next.
                drawn_at = Instant::now();
            }
            let incoming = match earliest(picture_due, source_due) {
                Some(due) => self.inbox.recv_timeout(due - Instant::now()).ok(),
                None => self.inbox.recv().ok(),
            };
            let Some(incoming) = incoming else { continue };
            picture_due = Some(match incoming {
                Incoming::Input(_) => drawn_at + RETRY,
                _ => picture_due.unwrap_or(drawn_at + PICTURE_GAP),
            });
            match incoming {
                Incoming::Update(update) => source.receive(update, &mut app),
                Incoming::Reply(id, reply) => app.answer(id, reply),
                Incoming::Input(Input::Key(key)) => app.press(key),
                Incoming::Input(Input::Mouse(gesture)) => app.point(gesture),
                Incoming::Input(Input::Panic) => anyhow::bail!(CRASHED),
                Incoming::Input(Input::Signal(signal)) => {
                    if let Break(exit) = handle_signal(signal, &mut terminal)? {
                        return Ok(exit);
                    }
                }
            }
        }
    }

    fn obey(&self, id: OrderId, order: Order, app: &mut App, source: &mut impl Source) {
        match order {
            Order::FindProcesses(selector) => self.spawn(id, move |_| match selector.find() {
                Ok(target) => Reply::Found(target),
                Err(error) => Reply::refusal(&error),
            }),
            Order::ListEvents { event_dir } => {
                self.spawn(id, move |_| Reply::Events(listing::events(event_dir.as_deref())));
            }
            Order::Benchmark(benchmark) => {
                let stop = self.stop_benchmark.clone();
                stop.store(false, Ordering::Relaxed);
                self.spawn(id, move |post| match benchmark::run(benchmark, &stop, post) {
                    Ok(()) => Reply::Done,
                    Err(error) => Reply::refusal(&error),
                });
            }
            Order::StopBenchmark => self.stop_benchmark.store(true, Ordering::Relaxed),
            order => source.obey(id, order, app),
        }
    }

    /// Does slow work on a thread of its own. It may post early replies, and returns the last.
    fn spawn(&self, id: OrderId, work: impl FnOnce(&Post<'_>) -> Reply + Send + 'static) {
        let sender = self.sender.clone();
        let post = move |reply| drop(sender.send(Incoming::Reply(id, reply)));
        let thread = thread::Builder::new().name("worker".into());
        if let Err(error) = thread.spawn(move || post(work(&post))) {
            let reply = Reply::Refused(format!("no thread starts: {error}"));
            let _ = self.sender.send(Incoming::Reply(id, reply));
        }
    }
}

fn earliest(one: Option<Instant>, other: Option<Instant>) -> Option<Instant> {
    one.into_iter().chain(other).min()
}

fn handle_signal(signal: i32, terminal: &mut Terminal) -> anyhow::Result<ControlFlow<Exit>> {
    match signal {
        SIGWINCH => terminal.forget(),
        SIGCONT => {
            // A hang-up sends this too.
            if terminal.enter().is_err() {
                return Ok(Break(Exit::Signal(SIGHUP)));
            }
        }
        SIGTSTP => {
            terminal.leave();
            emulate_default_handler(SIGTSTP)?;
        }
        _ => return Ok(Break(Exit::Signal(signal))),
    }
    Ok(Continue(()))
}
