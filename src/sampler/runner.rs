//! The sampling thread: it sleeps until a deadline, an order or an exit, and acts on each.

use std::io::{PipeReader, Read};
use std::ops::ControlFlow::{self, Break, Continue};
use std::os::fd::AsFd;
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, ppoll};

use super::counters::Start;
use super::launch::{Held, Running};
use super::scope::Lifeline;
use super::session::{Prepared, Session};
use super::timetable::Timetable;
use super::{Control, Ending, OrderId, Request, Schedule, Update, census};
use crate::analysis::setup::Target;
use crate::kernel::sysfs::Sysfs;

/// How often a lifeline without a descriptor is looked at.
const LIFELINE_PERIOD: Duration = Duration::from_millis(50);
/// The longest that a sample waits for exiting threads to let a group be read.
const MAX_PATIENCE: Duration = Duration::from_millis(50);

pub type Sink = Box<dyn FnMut(Update) -> ControlFlow<()> + Send>;

/// Orders, and a pipe that gets a byte with each.
pub struct Inbox {
    pub orders: Receiver<(OrderId, Control)>,
    pub bell: PipeReader,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum End {
    CountReached,
    Stopped,
    TargetExited,
    CommandExited,
}

pub struct Runner {
    session: Session,
    timetable: Timetable,
    origin: Instant,
    command: Option<Running>,
    /// The command was launched to be counted, not to set the duration.
    command_is_subject: bool,
    lifelines_due: Instant,
}

impl Runner {
    pub fn start(
        request: Request,
        schedule: Schedule,
        command: Option<Command>,
    ) -> anyhow::Result<Self> {
        let command_is_subject = matches!(request.target, Target::Command { .. });
        let start = if command_is_subject { Start::Held } else { Start::Running };
        let held = command.map(Held::fork).transpose()?;
        let sysfs = Arc::new(Sysfs::system());
        let prepared = Prepared::new(request, 0, held.as_ref().map(|held| &held.launched), &sysfs);
        let session = match prepared.and_then(|prepared| prepared.open(start, schedule.interval)) {
            Ok(session) => session,
            Err(error) => {
                held.into_iter().for_each(Held::cancel);
                return Err(error);
            }
        };
        let command = held.map(Held::release).transpose()?;
        let origin = session.sampled_at;
        let timetable = Timetable::new(schedule, origin);
        Ok(Self { session, timetable, origin, command, command_is_subject, lifelines_due: origin })
    }

    pub fn run(mut self, inbox: &Inbox, sink: &mut Sink) -> Ending {
        let mut flow = sink(Update::Attached(self.session.setup())).map_break(|()| End::Stopped);
        let end = loop {
            match flow {
                Break(end) => break end,
                Continue(()) => flow = self.turn(inbox, sink),
            }
        };
        if end != End::CountReached {
            let _ = self.sample(sink, None);
        }
        let mut ending = Ending {
            target_exited: matches!(end, End::TargetExited | End::CommandExited),
            exit_code: 0,
        };
        match self.command {
            Some(command) if end == End::CommandExited => ending.exit_code = command.reap(),
            Some(command) => command.terminate(),
            None => {}
        }
        let _ = sink(Update::Ended(ending));
        ending
    }

    fn turn(&mut self, inbox: &Inbox, sink: &mut Sink) -> ControlFlow<End> {
        let interval = self.timetable.interval();
        let censuses = interval.is_none_or(|interval| interval > census::LONGEST_WAIT);
        let sample_due = self.timetable.due();
        // A chore that can wait for the next sample saves a wake-up.
        let can_wait =
            interval.filter(|interval| *interval <= Duration::from_millis(100)).unwrap_or_default();
        let chores_due = self.session.next_due(censuses, can_wait);
        if self.wait(inbox, sample_due.into_iter().chain(chores_due).min())? {
            while let Ok((id, order)) = inbox.orders.try_recv() {
                self.obey(id, order, sink)?;
            }
        }
        let now = Instant::now();
        if self.timetable.due().is_some_and(|due| due <= now) {
            let patience =
                interval.map_or(MAX_PATIENCE, |interval| (interval / 4).min(MAX_PATIENCE));
            self.sample(sink, Some(patience)).map_break(|()| End::CountReached)?;
            if self.timetable.advance(Instant::now()) {
                return Break(End::CountReached);
            }
        }
        self.session.attend(now, censuses);
        Continue(())
    }

    /// Gives whether there are orders.
    fn wait(&mut self, inbox: &Inbox, mut deadline: Option<Instant>) -> ControlFlow<End, bool> {
        let follows_command = !self.command_is_subject
            || matches!(self.session.setup().target, Target::Command { .. });
        let command =
            self.command.iter().filter(|_| follows_command).map(|command| &command.lifeline);
        let targets = self.session.lifelines();
        let lifelines: Vec<&Lifeline> = targets.iter().chain(command).collect();
        let descriptors = lifelines.iter().filter_map(|lifeline| lifeline.descriptor());
        let mut watched: Vec<PollFd<'_>> = descriptors
            .chain([inbox.bell.as_fd()])
            .map(|fd| PollFd::new(fd, PollFlags::POLLIN))
            .collect();
        if watched.len() <= lifelines.len() {
            deadline = deadline.into_iter().chain([self.lifelines_due]).min();
        }
        let timeout =
            deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()).into());
        // After a signal nothing is ready, and the next turn waits again.
        let _ = ppoll(&mut watched, timeout, None);

        let looks = self.lifelines_due <= Instant::now();
        if looks {
            self.lifelines_due = Instant::now() + LIFELINE_PERIOD;
        }
        let mut ready = watched.iter().map(|fd| fd.any().unwrap_or(false));
        let is_cut = |lifeline: &&Lifeline| match lifeline.descriptor() {
            Some(_) => ready.next().unwrap_or(false),
            None => looks && lifeline.is_cut(),
        };
        let mut cuts = lifelines.iter().map(is_cut).collect::<Vec<bool>>().into_iter();
        let rung = ready.next().unwrap_or(false);
        let had_targets = !targets.is_empty();
        targets.retain(|_| cuts.next() == Some(false));
        match cuts.next() {
            Some(true) => Break(End::CommandExited),
            _ if had_targets && targets.is_empty() => Break(End::TargetExited),
            // The pipe ends when the last controller is dropped.
            _ if rung && matches!((&inbox.bell).read(&mut [0; 64]), Ok(0)) => Break(End::Stopped),
            _ => Continue(rung),
        }
    }

    fn sample(&mut self, sink: &mut Sink, patience: Option<Duration>) -> ControlFlow<()> {
        let sample = self.session.sample(self.origin, patience);
        sink(Update::Snapshot(self.session.setup(), Box::new(sample)))
    }

    fn obey(&mut self, id: OrderId, order: Control, sink: &mut Sink) -> ControlFlow<End> {
        let outcome = match (order, &self.command) {
            (Control::Signal(signal), Some(command)) => {
                command.signal(signal);
                Ok(())
            }
            (Control::Stop | Control::Signal(_), _) => return Break(End::Stopped),
            (Control::SetInterval(interval), _) => {
                self.timetable.set_interval(interval, self.session.sampled_at);
                Ok(())
            }
            (Control::SetAsGiven(as_given), _) => {
                self.session.set_as_given(as_given);
                Ok(())
            }
            (Control::SetPerThread(wanted), _) => self.session.set_per_thread(wanted),
            (Control::Replace(request), _) => match self.open_successor(request) {
                Ok(successor) => {
                    self.change_to(successor, sink).map_break(|()| End::Stopped)?;
                    Ok(())
                }
                Err(error) => Err(error),
            },
        };
        match outcome {
            Ok(()) => sink(Update::Done(id)).map_break(|()| End::Stopped),
            Err(error) => {
                sink(Update::Refused(id, format!("{error:#}"))).map_break(|()| End::Stopped)
            }
        }
    }

    fn open_successor(&mut self, request: Request) -> anyhow::Result<Session> {
        let sysfs = Arc::new(Sysfs::system());
        let launched = self.command.as_ref().map(|command| &command.launched);
        let prepared = Prepared::new(request, self.session.setup().serial + 1, launched, &sysfs)?;
        self.session.suspend();
        prepared
            .open(Start::Running, self.timetable.interval())
            .inspect_err(|_| self.session.resume())
    }

    fn change_to(&mut self, successor: Session, sink: &mut Sink) -> ControlFlow<()> {
        let mut last = self.session.sample(self.origin, Some(MAX_PATIENCE));
        // Its hardware counters stopped a moment early.
        let setup = self.session.setup();
        let on_core = |group| setup.group(group).domain == crate::events::Domain::Core;
        last.readings.iter_mut().for_each(|reading| reading.partial |= on_core(reading.group));
        sink(Update::Snapshot(setup, Box::new(last)))?;
        self.session = successor;
        self.timetable.restart(self.session.sampled_at);
        sink(Update::Attached(self.session.setup()))
    }
}
