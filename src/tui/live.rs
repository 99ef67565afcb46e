//! The monitor on the live sampler.

use std::ops::ControlFlow;
use std::process::Command;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::{Duration, Instant};

use super::app::{self, App, Feed, Order, Tab};
use super::capture::Capture;
use super::picker;
use super::session::{self, Message, Session, Source};
use super::theme::Look;
use crate::sampler::{Control, Request, Sampler, Schedule, Update};

pub const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);
/// Short enough for the screen to fill at once, and long enough for groups to take turns.
const FIRST_INTERVAL: Duration = Duration::from_millis(100);

pub enum Start {
    Count(Option<Box<Command>>),
    /// Let the user pick a target, for this reason.
    Pick(String),
}

struct Live {
    sampler: Option<Sampler>,
    schedule: Schedule,
    sender: Sender<Message>,
    capture: Option<Capture>,
    /// The launched command's, once it has ended.
    exit_code: u8,
}

/// Gives the exit code.
pub fn watch(request: Request, schedule: Schedule, start: Start, look: Look) -> anyhow::Result<u8> {
    let session = Session::default();
    let interval = schedule.interval.unwrap_or(DEFAULT_INTERVAL);
    let feed = app::Live { request: request.clone(), interval, ..app::Live::default() };
    let mut app = App::new(Feed::Live(feed), look, session.cost_post());
    let sender = session.sender.clone();
    let mut live = Live { sampler: None, schedule, sender, capture: None, exit_code: 0 };
    match start {
        Start::Count(command) => {
            let mut command = command.map(|command| *command);
            live.capture = command.as_mut().map(Capture::new).transpose()?;
            live.start(request, interval, command)?;
        }
        Start::Pick(why) => app.open_picker(Some(why)),
    }
    let signal = session.run(app, &mut live);
    live.stop();
    Ok(signal?.map_or(live.exit_code, session::signal_code))
}

impl Live {
    fn start(
        &mut self,
        request: Request,
        interval: Duration,
        command: Option<Command>,
    ) -> anyhow::Result<()> {
        let first = Some(FIRST_INTERVAL).filter(|first| *first < interval);
        let schedule = Schedule { interval: Some(interval), first, ..self.schedule };
        let sender = self.sender.clone();
        let sink = move |update| match sender.send(Message::Update(update)) {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        };
        self.sampler = Some(Sampler::start(request, schedule, command, sink)?);
        Ok(())
    }

    fn stop(&mut self) {
        // A command may have more to say before it ends.
        self.capture.iter().for_each(Capture::release);
        self.join();
    }

    fn join(&mut self) {
        if let Some(sampler) = self.sampler.take() {
            sampler.controller().send(Control::Stop);
            self.exit_code = self.exit_code.max(sampler.wait().exit_code);
        }
    }
}

impl Source for Live {
    fn obey(&mut self, order: Order, app: &mut App) {
        match (order, &self.sampler) {
            (Order::Sampler(control), Some(sampler)) => sampler.controller().send(control),
            (Order::Sampler(Control::Replace(request)), None) => {
                let interval = app.live().map_or(DEFAULT_INTERVAL, |live| live.interval);
                if let Err(error) = self.start(request, interval, None) {
                    app.receive(Update::Refused(format!("{error:#}")));
                }
            }
            (Order::ListProcesses, _) => {
                let sender = self.sender.clone();
                thread::spawn(move || drop(sender.send(Message::Processes(picker::survey()))));
            }
            _ => {}
        }
    }

    fn receive(&mut self, update: Update, app: &mut App) {
        if matches!(update, Update::Ended(_)) {
            self.join();
        }
        app.receive(update);
    }

    fn advance(&mut self, app: &mut App) -> Option<Instant> {
        let capture = self.capture.as_ref()?;
        if let Some(failure) = capture.take_failure() {
            app.complain(failure);
        }
        let shown = app.tab == Tab::Output;
        app.live_mut()?.output = Some(if shown { capture.tail() } else { String::new() });
        None
    }
}
