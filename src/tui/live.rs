//! The monitor on the live sampler.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::app::{App, Tab};
use super::capture::Capture;
use super::feed::{self, Feed, Order};
use super::recorder::Recorder;
use super::session::{self, Message, Session, Source};
use super::theme::Look;
use super::{events, picker};
use crate::sampler::{Control, Request, Sampler, Schedule, Update};

pub const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);
/// Short enough for the screen to fill at once, and long enough for groups to take turns.
const FIRST_INTERVAL: Duration = Duration::from_millis(100);

/// With this many samples unread the sampler waits, so that memory stays bounded.
const BACKLOG: usize = 64;

pub enum Start {
    Count(Option<Box<Command>>),
    /// Let the user pick a target, for this reason.
    Pick(String),
}

struct Live {
    sampler: Option<Sampler>,
    schedule: Schedule,
    sender: Sender<Message>,
    /// Holds a token for each update that is on its way.
    backlog: Option<Receiver<()>>,
    capture: Option<Capture>,
    recorder: Option<Recorder>,
    /// What became of each recording, to be told again once the screen is gone.
    saved: Vec<String>,
    /// The launched command's, once it has ended.
    exit_code: u8,
}

/// Gives the exit code.
pub fn watch(request: Request, schedule: Schedule, start: Start, look: Look) -> anyhow::Result<u8> {
    let session = Session::default();
    let interval = schedule.interval.unwrap_or(DEFAULT_INTERVAL);
    let feed = feed::Live { request: request.clone(), interval, ..feed::Live::default() };
    let mut app = App::new(Feed::Live(feed), look, session.cost_post());
    if request.per_thread {
        app.tab = Tab::Threads;
    }
    let sender = session.sender.clone();
    let mut live = Live {
        sampler: None,
        schedule,
        sender,
        backlog: None,
        capture: None,
        recorder: None,
        saved: Vec::new(),
        exit_code: 0,
    };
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
    live.saved.extend(live.recorder.take().map(Recorder::finish).transpose()?);
    // After a signal the terminal may be stalled or gone.
    for news in live.saved.iter().filter(|_| matches!(signal, Ok(None))) {
        let _ = writeln!(io::stderr(), "pmcwatch: {news}");
    }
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
        let (tokens, backlog) = mpsc::sync_channel(BACKLOG);
        let sink = move |update| {
            let sent = tokens.send(()).is_ok() && sender.send(Message::Update(update)).is_ok();
            if sent { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        self.backlog = Some(backlog);
        self.sampler = Some(Sampler::start(request, schedule, command, sink)?);
        Ok(())
    }

    fn stop(&mut self) {
        // A command may have more to say before it ends.
        self.capture.iter().for_each(Capture::release);
        self.join();
    }

    fn switch_recorder(&mut self, app: &mut App) {
        let news = match self.recorder.take() {
            Some(recorder) => recorder.finish().inspect(|news| self.saved.push(news.clone())),
            None => Recorder::start().map(|recorder| {
                format!("recording to {}; R stops", self.recorder.insert(recorder).path.display())
            }),
        };
        match news {
            Ok(news) => app.inform(news),
            Err(failure) => app.complain(format!("{failure:#}")),
        }
    }

    fn in_background(&self, work: impl FnOnce() -> Message + Send + 'static) {
        let sender = self.sender.clone();
        thread::spawn(move || drop(sender.send(work())));
    }

    fn join(&mut self) {
        self.backlog = None;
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
                    app.receive(Update::Refused(Default::default(), format!("{error:#}")));
                }
            }
            (Order::ListProcesses, _) => {
                self.in_background(|| Message::Processes(picker::survey()))
            }
            (Order::ListEvents, _) => {
                let directory = app.live().and_then(|live| live.request.choice.event_dir.clone());
                self.in_background(move || Message::Events(events::survey(directory.as_deref())));
            }
            (Order::Record, _) => self.switch_recorder(app),
            _ => {}
        }
    }

    fn receive(&mut self, update: Update, app: &mut App) {
        let _ = self.backlog.as_ref().map(Receiver::try_recv);
        match (&update, &mut self.recorder) {
            (Update::Snapshot(setup, sample), Some(recorder)) => {
                if let Err(failure) = recorder.append(setup, sample) {
                    self.recorder = None;
                    app.complain(format!("{failure:#}"));
                }
            }
            (Update::Ended(_), recorder) => {
                if recorder.is_some() {
                    self.switch_recorder(app);
                }
                self.join();
            }
            _ => {}
        }
        app.receive(update);
    }

    fn advance(&mut self, app: &mut App) -> Option<Instant> {
        app.live_mut()?.recording = self.recorder.is_some();
        let capture = self.capture.as_ref()?;
        if let Some(failure) = capture.take_failure() {
            app.complain(failure);
        }
        let shown = app.tab == Tab::Output;
        app.live_mut()?.output = Some(if shown { capture.tail() } else { String::new() });
        None
    }
}
