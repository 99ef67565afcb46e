//! The monitor on the live sampler.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::process::Command;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::anyhow;

use super::app::App;
use super::capture::Capture;
use super::keys::Tab;
use super::listing;
use super::order::{Order, Reply};
use super::recorder::Recorder;
use super::session::{CRASHED, Exit, Incoming, Session, Source};
use super::state::{Feed, Live, State};
use super::theme::Look;
use super::view::View;
use crate::sampler::{Control, OrderId, Request, Sampler, Schedule, Update};

pub const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);
/// Short enough for the screen to fill at once, and long enough for groups to take turns.
const FIRST_INTERVAL: Duration = Duration::from_millis(100);
/// With this many updates unread the sampler waits, so that memory stays bounded.
const BACKLOG: usize = 64;

pub struct Monitor {
    pub request: Request,
    pub schedule: Schedule,
    /// To launch.
    pub command: Option<Command>,
    pub look: Look,
    /// The view to start in.
    pub tab: Tab,
    pub views: Vec<Box<dyn View>>,
}

struct LiveSource {
    sampler: Option<Sampler>,
    schedule: Schedule,
    sender: Sender<Incoming>,
    /// Holds a token for each update that is on its way.
    backlog: Option<Receiver<()>>,
    /// The order that started the sampler, until that has attached.
    starting: Option<OrderId>,
    capture: Option<Capture>,
    /// The order that wants the command's output before each picture.
    following: Option<OrderId>,
    recorder: Option<Recorder>,
    /// To be said once the screen is gone, such as what became of each recording.
    last_words: Vec<String>,
    /// The launched command's, once it has ended.
    exit_code: u8,
}

impl Monitor {
    /// Returns the exit code.
    pub fn watch(self) -> anyhow::Result<u8> {
        let Self { request, schedule, mut command, look, tab, views } = self;
        let interval = schedule.interval.unwrap_or(DEFAULT_INTERVAL);
        let live = Live {
            request: request.clone(),
            interval,
            user: listing::own_user(),
            has_command: command.is_some(),
            recording: false,
        };
        let mut app = App::new(State::new(Feed::Live(live), look), views);
        app.show(tab);
        let session = Session::default();
        let mut source = LiveSource::new(schedule, session.sender.clone());
        source.capture = command.as_mut().map(Capture::new).transpose()?;
        source.start(request, interval, command)?;
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| session.run(app, &mut source)));
        source.finish(outcome.unwrap_or_else(|_| Err(anyhow!(CRASHED))))
    }
}

fn tell(words: &str) {
    let _ = writeln!(io::stderr(), "pmcwatch: {words}");
}

impl LiveSource {
    fn new(schedule: Schedule, sender: Sender<Incoming>) -> Self {
        Self {
            sampler: None,
            schedule,
            sender,
            backlog: None,
            starting: None,
            capture: None,
            following: None,
            recorder: None,
            last_words: Vec::new(),
            exit_code: 0,
        }
    }

    fn start(
        &mut self,
        request: Request,
        interval: Duration,
        command: Option<Command>,
    ) -> anyhow::Result<()> {
        let first = (FIRST_INTERVAL < interval).then_some(FIRST_INTERVAL);
        let schedule = Schedule { interval: Some(interval), first, ..self.schedule };
        let sender = self.sender.clone();
        let (tokens, backlog) = mpsc::sync_channel(BACKLOG);
        let sink = move |update| {
            if tokens.send(()).is_ok() {
                let _ = sender.send(Incoming::Update(update));
            }
            // A screen that is gone is no reason to stop, as that would end the launched command.
            ControlFlow::Continue(())
        };
        self.backlog = Some(backlog);
        self.sampler = Some(Sampler::start(request, schedule, command, sink)?);
        Ok(())
    }

    /// Also ends a launched command that still runs.
    fn stop_sampler(&mut self) {
        self.backlog = None;
        if let Some(sampler) = self.sampler.take() {
            sampler.controller().send(Control::Stop);
            self.exit_code = self.exit_code.max(sampler.wait().exit_code);
        }
    }

    /// Takes how the screen was closed, and returns the exit code.
    fn finish(mut self, outcome: anyhow::Result<Exit>) -> anyhow::Result<u8> {
        // A command may have more to say before it ends.
        if let Some(capture) = &self.capture {
            capture.release();
        }
        let recorded = self.recorder.take().map(Recorder::finish).transpose();
        match &outcome {
            Ok(_) => self.stop_sampler(),
            Err(_) => self.outlast_command(),
        }
        self.last_words.extend(recorded?);
        // After a signal the terminal may be stalled or gone.
        if !matches!(outcome, Ok(Exit::Signal(_))) {
            for words in &self.last_words {
                tell(words);
            }
        }
        Ok(outcome?.code(self.exit_code))
    }

    /// After a failure of the screen, a launched command runs on. It writes to our pipe, so we
    /// stay for as long as that is open.
    fn outlast_command(&mut self) {
        self.backlog = None;
        // A sampler that is stopped or dropped ends the command.
        let was_counting = self.sampler.take().map(std::mem::forget).is_some();
        if let Some(capture) = &self.capture
            && was_counting
        {
            tell("the screen has failed; the command runs on, and its output follows");
            capture.wait_for_end();
        }
    }

    fn order_sampler(&mut self, id: OrderId, control: Control, app: &mut App) {
        match (&self.sampler, control) {
            (Some(sampler), control) => sampler.controller().order(id, control),
            (None, Control::Replace(request)) => {
                let interval = app.state.live().map_or(DEFAULT_INTERVAL, |live| live.interval);
                match self.start(request, interval, None) {
                    Ok(()) => self.starting = Some(id),
                    Err(error) => app.answer(id, Reply::refusal(&error)),
                }
            }
            // The next sampler takes its interval from the state, and the views order again.
            (None, _) => app.answer(id, Reply::Done),
        }
    }

    /// Returns what to tell the user.
    fn switch_recorder(&mut self) -> anyhow::Result<String> {
        let Some(recorder) = self.recorder.take() else {
            let recorder = self.recorder.insert(Recorder::start()?);
            return Ok(format!("recording to {}; R stops", recorder.path.display()));
        };
        let news = recorder.finish()?;
        self.last_words.push(news.clone());
        Ok(news)
    }

    /// The next key clears a notice, so this one is repeated at the exit.
    fn report_lost_recording(&mut self, failure: &anyhow::Error, app: &mut App) {
        self.recorder = None;
        let words = format!("the recording has stopped: {failure:#}");
        app.outbox.complain(&words);
        self.last_words.push(words);
    }
}

impl Source for LiveSource {
    fn obey(&mut self, id: OrderId, order: Order, app: &mut App) {
        match order {
            Order::Sampler(control) => self.order_sampler(id, control, app),
            Order::FollowOutput(wanted) => self.following = wanted.then_some(id),
            Order::Record => match self.switch_recorder() {
                Ok(news) => app.outbox.inform(news),
                Err(failure) => app.answer(id, Reply::refusal(&failure)),
            },
            _ => {}
        }
    }

    fn receive(&mut self, update: Update, app: &mut App) {
        if let Some(backlog) = &self.backlog {
            let _ = backlog.try_recv();
        }
        match (&update, &mut self.recorder) {
            (Update::Snapshot(setup, snapshot), Some(recorder)) => {
                if let Err(failure) = recorder.append(setup, snapshot) {
                    self.report_lost_recording(&failure, app);
                }
            }
            (Update::Ended(_), Some(_)) => match self.switch_recorder() {
                Ok(news) => app.outbox.inform(news),
                Err(failure) => self.report_lost_recording(&failure, app),
            },
            _ => {}
        }
        if let Update::Ended(_) = update {
            self.stop_sampler();
        }
        app.receive(update);
        // A sampler's first update is `Attached`.
        if let Some(id) = self.starting.take() {
            app.answer(id, Reply::Done);
        }
    }

    fn advance(&mut self, app: &mut App) -> Option<Instant> {
        app.state.live_mut()?.recording = self.recorder.is_some();
        let capture = self.capture.as_ref()?;
        if let Some(failure) = capture.take_failure() {
            app.outbox.complain(failure);
        }
        if let Some(id) = self.following {
            app.answer(id, Reply::Output(capture.tail()));
        }
        None
    }
}
