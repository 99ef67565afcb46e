//! The loop that joins the terminal, the state and a source of samples.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGTSTP, SIGWINCH, SIGXFSZ};
use signal_hook::low_level::emulate_default_handler;

use super::app::App;
use super::feed::Order;
use super::picker::Candidate;
use super::terminal::{Input, Terminal};
use super::{cost, events};
use crate::sampler::Update;

/// Samples that come faster than this share a picture.
pub const PICTURE_GAP: Duration = Duration::from_millis(40);
/// How soon to try again when the terminal is busy.
const RETRY: Duration = Duration::from_millis(15);

pub enum Message {
    Input(Input),
    Update(Update),
    Cost(cost::Message),
    Processes(Vec<Candidate>),
    Events(events::Offer),
}

/// The live sampler, or a recording.
pub trait Source {
    fn obey(&mut self, order: Order, app: &mut App);

    fn receive(&mut self, update: Update, app: &mut App) {
        app.receive(update);
    }

    /// Called before each picture. Gives the time at which it wants to be called again.
    fn advance(&mut self, app: &mut App) -> Option<Instant>;
}

pub struct Session {
    pub sender: Sender<Message>,
    inbox: Receiver<Message>,
}

impl Default for Session {
    fn default() -> Self {
        let (sender, inbox) = mpsc::channel();
        Self { sender, inbox }
    }
}

impl Session {
    pub fn cost_post(&self) -> cost::Post {
        let sender = self.sender.clone();
        Arc::new(move |message| drop(sender.send(Message::Cost(message))))
    }

    /// Runs until the user quits, or until a signal, which it gives.
    pub fn run(self, mut app: App, source: &mut impl Source) -> anyhow::Result<Option<i32>> {
        let sender = self.sender.clone();
        let mut terminal = Terminal::open(move |input| sender.send(Message::Input(input)).is_ok())?;
        let mut picture_due = Some(Instant::now());
        let mut drawn_at = Instant::now();
        let mut source_due: Option<Instant> = None;
        loop {
            for order in app.take_orders() {
                match order {
                    Order::Quit => return Ok(None),
                    Order::Repaint => terminal.forget(),
                    Order::Suspend => {
                        // As the terminal's own Ctrl-Z does, stop the whole job.
                        terminal.leave();
                        kill(Pid::from_raw(0), Signal::SIGTSTP)?;
                    }
                    order => source.obey(order, &mut app),
                }
            }
            let now = Instant::now();
            let due = |picture: Option<Instant>, source| picture.into_iter().chain(source).min();
            if due(picture_due, source_due).is_some_and(|due| due <= now) {
                source_due = source.advance(&mut app);
                picture_due = (!terminal.draw(|buffer| app.draw(buffer))?).then_some(now + RETRY);
                drawn_at = now;
            }
            let message = match due(picture_due, source_due) {
                Some(due) => self.inbox.recv_timeout(due - Instant::now()).ok(),
                None => self.inbox.recv().ok(),
            };
            let Some(message) = message else { continue };
            picture_due = Some(match message {
                Message::Input(_) => drawn_at + RETRY,
                _ => picture_due.unwrap_or(drawn_at + PICTURE_GAP),
            });
            match message {
                Message::Update(update) => source.receive(update, &mut app),
                Message::Cost(message) => app.receive_cost(message),
                Message::Processes(processes) => app.offer_processes(processes),
                Message::Events(offer) => app.offer_events(offer),
                Message::Input(Input::Key(key)) => app.press(key),
                Message::Input(Input::Panic) => anyhow::bail!("a thread crashed: please report it"),
                // Once it is caught, a file size limit is a failed write.
                Message::Input(Input::Signal(SIGXFSZ)) => {}
                Message::Input(Input::Signal(SIGWINCH)) => terminal.forget(),
                // A hang-up sends this too.
                Message::Input(Input::Signal(SIGCONT)) => {
                    if terminal.enter().is_err() {
                        return Ok(Some(SIGHUP));
                    }
                }
                Message::Input(Input::Signal(SIGTSTP)) => {
                    terminal.leave();
                    emulate_default_handler(SIGTSTP)?;
                }
                Message::Input(Input::Signal(signal)) => return Ok(Some(signal)),
            }
        }
    }
}

/// As a shell reports a death by this signal.
pub fn signal_code(signal: i32) -> u8 {
    128 + signal as u8
}
