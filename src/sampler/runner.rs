//! The sampling thread: it sleeps until a deadline, an order or an exit, and acts on each.

use std::io::{PipeReader, Read};
use std::ops::ControlFlow::{self, Break, Continue};
use std::os::fd::AsFd;
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use super::companions::Companions;
use super::counters::Start;
use super::launch::{Held, Running};
use super::poller::Poller;
use super::profiler::Profiling;
use super::scope::Scope;
use super::source::{Chosen, SnapshotSource};
use super::ticker::Ticker;
use super::timers::{self, Timers};
use super::window::Gate;
use super::{Control, Ending, OrderId, Request, Schedule, Update};
use crate::analysis::setup::Target;
use crate::analysis::snapshot::CommandTimes;
use crate::kernel::child_usage;
use crate::kernel::host;
use crate::kernel::sysfs::Sysfs;

/// How often an exit is looked for that no descriptor tells of.
const EXIT_PERIOD: Duration = Duration::from_millis(50);
/// The longest that a snapshot waits for exiting threads to let a group be read.
const MAX_PATIENCE: Duration = Duration::from_millis(50);
/// With intervals this short, a health check waits for the next snapshot and saves a wake-up.
const SHORT_INTERVAL: Duration = Duration::from_millis(100);

pub type Sink = Box<dyn FnMut(Update) -> ControlFlow<()> + Send>;

/// Orders, and a pipe that gets a byte with each.
pub struct Inbox {
    pub orders: Receiver<(OrderId, Control)>,
    pub bell: PipeReader,
}

/// What can wake the sampling thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Source {
    TaskRecords,
    /// The work between snapshots takes them in.
    SwitchRecords,
    CommandExit,
    /// By its position among the scope's exit watches.
    TargetExit(usize),
    Orders,
    Control,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum End {
    CountReached,
    Stopped,
    TargetExited,
    CommandExited,
}

pub struct Runner {
    scope: Scope,
    session: SnapshotSource,
    profiling: Profiling,
    ticker: Ticker,
    origin: Instant,
    command: Option<Running>,
    /// The command was launched to be counted, not to set the duration.
    command_is_subject: bool,
    next_exit_look: Instant,
    companions: Companions,
    gate: Gate,
    timers: Timers,
    /// Once the counted command has exited.
    command_times: Option<CommandTimes>,
}

impl Runner {
    pub fn start(
        request: Request,
        schedule: Schedule,
        command: Option<Command>,
    ) -> anyhow::Result<Self> {
        let command_is_subject = matches!(request.target, Target::Command { .. });
        let mut gate = Gate::new(&request.window)?;
        // Should anything fail from here on, dropping it ends the child before it has run.
        let mut held = command.map(Held::fork).transpose()?;
        let sysfs = Arc::new(Sysfs::system());
        let launched = held.as_ref().map(Held::launched);
        let mut scope = Scope::find(request.target.clone(), launched, &sysfs)?;
        scope.keep_to(request.offspring)?;
        let chosen = Chosen::new(&request, 0, &scope, &sysfs)?;
        let mut start = Start::Running;
        let mut subject = None;
        if command_is_subject && let Some(held) = &mut held {
            // Counters that were opened before such an exec would not survive it.
            if !held.run_privileged_exec()? {
                start = Start::Held;
            }
            subject = Some(held.launched().pid);
        }
        scope.enter(subject, &sysfs)?;
        let profiling = Profiling::open(&request, &mut scope, start)?;
        let mut session = chosen.with_claim(profiling.claim()).open(&mut scope, start, schedule)?;
        let mut companions = Companions::open(&request.companions, schedule, &sysfs)?;
        if !request.companions.is_empty() {
            // They begin together, and the run outlasts any one of them.
            session.snapshot(&mut scope, session.read_at(), Some(MAX_PATIENCE));
            companions.snapshots(session.read_at(), Some(MAX_PATIENCE));
            scope.exit_watches.clear();
        }
        let command = held.map(Held::release).transpose()?;
        let origin = session.read_at();
        let ticker = Ticker::new(schedule, origin);
        let next_exit_look = origin;
        gate.start(origin);
        let timers = Timers::new(request.spans_command() && schedule.interval.is_none());
        Ok(Self {
            scope,
            session,
            profiling,
            ticker,
            origin,
            command,
            command_is_subject,
            next_exit_look,
            companions,
            gate,
            timers,
            command_times: None,
        })
    }

    pub fn command_pid(&self) -> Option<u32> {
        self.command.as_ref().map(|command| command.launched.pid)
    }

    pub fn run(mut self, inbox: &Inbox, sink: &mut Sink) -> Ending {
        let mut flow = tell(sink, Update::Attached(self.timers.describe(self.session.setup())));
        let end = loop {
            match flow {
                Break(end) => break end,
                Continue(()) => flow = self.turn(inbox, sink),
            }
        };
        if end == End::CommandExited && self.command_is_subject {
            self.command_times = self.command_pid().and_then(child_usage::of_exited);
        }
        if end != End::CountReached {
            let _ = self.take_snapshot(sink, None);
        }
        let target_exited = matches!(end, End::TargetExited | End::CommandExited);
        let mut ending = Ending { target_exited, exit_code: 0 };
        match self.command {
            Some(command) if end == End::CommandExited => ending.exit_code = command.reap(),
            Some(command) => command.terminate(),
            None => {}
        }
        let _ = sink(Update::Ended(ending));
        ending
    }

    fn turn(&mut self, inbox: &Inbox, sink: &mut Sink) -> ControlFlow<End> {
        let ready = self.wait(inbox);
        if ready.contains(&Source::TaskRecords) {
            self.scope.tasks.drain();
        }
        self.notice_exits(&ready)?;
        if ready.contains(&Source::Orders) {
            self.obey_orders(inbox, sink)?;
        }
        let now = Instant::now();
        self.follow_window(ready.contains(&Source::Control), now, sink)?;
        if self.snapshot_due().is_some_and(|due| due <= now) {
            let quarter = self.ticker.schedule().interval.map(|interval| interval / 4);
            let patience = quarter.unwrap_or(MAX_PATIENCE).min(MAX_PATIENCE);
            let wants_more = self.take_snapshot(sink, Some(patience)).is_continue();
            if !wants_more || self.ticker.advance(Instant::now()) {
                return Break(End::CountReached);
            }
        }
        self.session.run_due_work(&mut self.scope, now);
        self.companions.run_due_work(now);
        if self.gate.has_timed_out(now) { Break(End::Stopped) } else { Continue(()) }
    }

    fn snapshot_due(&self) -> Option<Instant> {
        self.ticker.due().filter(|_| self.gate.is_open())
    }

    fn follow_window(
        &mut self,
        has_commands: bool,
        now: Instant,
        sink: &mut Sink,
    ) -> ControlFlow<End> {
        if self.gate.take_end_of_delay(now) && !self.gate.is_open() {
            self.switch(true, sink)?;
            self.origin = self.session.read_at();
        }
        if has_commands {
            for wish in self.gate.receive() {
                if let Some(on) = wish.filter(|on| *on != self.gate.is_open()) {
                    self.switch(on, sink)?;
                }
                self.gate.acknowledge();
            }
        }
        Continue(())
    }

    fn switch(&mut self, on: bool, sink: &mut Sink) -> ControlFlow<End> {
        let flow = self.take_snapshot(sink, Some(MAX_PATIENCE));
        self.gate.set_open(on);
        self.ticker.restart(self.session.read_at());
        flow
    }

    /// Sleeps until a source is ready or some work is due.
    fn wait(&mut self, inbox: &Inbox) -> Vec<Source> {
        let grace = match self.ticker.schedule().interval {
            Some(interval) if interval <= SHORT_INTERVAL => interval,
            _ => Duration::ZERO,
        };
        let work_due = self.session.next_due(grace);
        let others = [self.snapshot_due(), self.gate.next_due(), self.companions.next_due(grace)];
        let mut deadline = others.into_iter().flatten().fold(work_due, Instant::min);

        let mut poller = Poller::new();
        poller.register(Source::Orders, inbox.bell.as_fd());
        if let Some(commands) = self.gate.descriptor() {
            poller.register(Source::Control, commands);
        }
        for ring in self.scope.tasks.descriptors() {
            poller.register(Source::TaskRecords, ring);
        }
        for ring in self.session.descriptors() {
            poller.register(Source::SwitchRecords, ring);
        }
        let targets = self.scope.exit_watches.iter().enumerate();
        let mut watches: Vec<_> =
            targets.map(|(at, watch)| (Source::TargetExit(at), watch)).collect();
        // Once the user has picked another target, the command's exit is not the end.
        let is_counted = matches!(self.scope.target, Target::Command { .. });
        if let Some(command) = &self.command
            && (is_counted || !self.command_is_subject)
        {
            watches.push((Source::CommandExit, &command.exit_watch));
        }
        for (source, watch) in &watches {
            match watch.descriptor() {
                Some(descriptor) => poller.register(*source, descriptor),
                None => deadline = deadline.min(self.next_exit_look),
            }
        }

        let mut ready = poller.wait(deadline);
        if self.next_exit_look <= Instant::now() {
            self.next_exit_look = Instant::now() + EXIT_PERIOD;
            let exited = watches.iter().filter(|(_, watch)| watch.has_exited());
            ready.extend(exited.map(|(source, _)| *source));
        }
        ready
    }

    fn notice_exits(&mut self, ready: &[Source]) -> ControlFlow<End> {
        if ready.contains(&Source::CommandExit) {
            return Break(End::CommandExited);
        }
        let watches = &mut self.scope.exit_watches;
        for position in (0..watches.len()).rev() {
            if ready.contains(&Source::TargetExit(position)) {
                watches.remove(position);
                if watches.is_empty() {
                    return Break(End::TargetExited);
                }
            }
        }
        Continue(())
    }

    fn take_snapshot(&mut self, sink: &mut Sink, patience: Option<Duration>) -> ControlFlow<End> {
        let (setup, mut snapshot) = self.session.snapshot(&mut self.scope, self.origin, patience);
        let others = self.companions.snapshots(self.origin, patience);
        self.profiling.add_to(&mut snapshot, patience);
        self.profiling.follow_hotplug(&snapshot, &mut self.scope, &mut self.session);
        if !self.gate.passes(patience.is_none(), self.ticker.schedule().interval.is_some()) {
            return Continue(());
        }
        let (time_ns, unix_ns) = (snapshot.time_ns, host::unix_ns());
        for (mut setup, mut snapshot) in std::iter::once((setup, snapshot)).chain(others) {
            self.gate.filter(&mut setup, &mut snapshot);
            (snapshot.time_ns, snapshot.unix_ns) = (time_ns, unix_ns);
            snapshot.command_times = self.command_times;
            let setup = self.timers.describe(setup);
            timers::read(&setup, &mut snapshot);
            tell(sink, Update::Snapshot(setup, Box::new(snapshot)))?;
        }
        Continue(())
    }

    fn obey_orders(&mut self, inbox: &Inbox, sink: &mut Sink) -> ControlFlow<End> {
        // The pipe ends when the last controller is dropped.
        if matches!((&inbox.bell).read(&mut [0; 64]), Ok(0)) {
            return Break(End::Stopped);
        }
        while let Ok((id, order)) = inbox.orders.try_recv() {
            log::debug!("order: {order:?}");
            let answer = match self.obey(order, sink)? {
                Ok(()) => Update::Done(id),
                Err(error) => Update::Refused(id, format!("{error:#}")),
            };
            tell(sink, answer)?;
        }
        Continue(())
    }

    fn obey(&mut self, order: Control, sink: &mut Sink) -> ControlFlow<End, anyhow::Result<()>> {
        let scope = &mut self.scope;
        match (order, &self.command) {
            (Control::Signal(signal), Some(command)) => command.signal(signal),
            (Control::Stop | Control::Signal(_), _) => return Break(End::Stopped),
            (Control::SetInterval(interval), _) => {
                self.ticker.set_interval(interval, self.session.read_at());
            }
            (Control::SetAsGiven(as_given), _) => {
                return Continue(self.session.set_as_given(scope, as_given));
            }
            (Control::SetPerThread(wanted), _) => {
                return Continue(self.session.set_per_thread(scope, wanted));
            }
            (Control::SetFunctions(wanted), _) if self.profiling.samples(&wanted) => {}
            (Control::SetFunctions(wanted), _) => {
                // A short interval brings the first names at once.
                if wanted.is_some() {
                    self.ticker.restart(Instant::now());
                }
                return Continue(self.profiling.change(wanted, scope, &mut self.session));
            }
            (Control::SetTopdown(extent), _) => {
                let outcome = self.session.set_topdown(scope, extent);
                // The short first interval puts the new steps on screen at once.
                self.ticker.restart(Instant::now());
                return Continue(outcome);
            }
            (Control::Replace(request), _) => match self.open_successor(&request) {
                Ok((session, profiling, scope)) => {
                    self.change_to(session, profiling, scope, sink)?
                }
                Err(error) => return Continue(Err(error)),
            },
        }
        Continue(Ok(()))
    }

    /// Gives a new scope only for another target.
    fn open_successor(
        &mut self,
        request: &Request,
    ) -> anyhow::Result<(SnapshotSource, Profiling, Option<Scope>)> {
        let sysfs = Arc::new(Sysfs::system());
        let launched = self.command.as_ref().map(|command| &command.launched);
        let mut other = None;
        if request.target != self.scope.target {
            other = Some(Scope::find(request.target.clone(), launched, &sysfs)?);
        }
        let serial = self.session.setup().serial + 1;
        let chosen = Chosen::new(request, serial, other.as_ref().unwrap_or(&self.scope), &sysfs)?;
        if let Some(scope) = &mut other {
            scope.enter(None, &sysfs)?;
        }
        self.session.pause();
        self.profiling.set_enabled(false);
        let scope = other.as_mut().unwrap_or(&mut self.scope);
        let opened = Profiling::open(request, scope, Start::Running).and_then(|profiling| {
            let chosen = chosen.with_claim(profiling.claim());
            Ok((chosen.open(scope, Start::Running, self.ticker.schedule())?, profiling))
        });
        match opened {
            Ok((session, profiling)) => Ok((session, profiling, other)),
            Err(error) => {
                self.profiling.set_enabled(true);
                self.session.resume(&mut self.scope);
                Err(error)
            }
        }
    }

    fn change_to(
        &mut self,
        next: SnapshotSource,
        profiling: Profiling,
        scope: Option<Scope>,
        sink: &mut Sink,
    ) -> ControlFlow<End> {
        self.take_snapshot(sink, None)?;
        (self.session, self.profiling) = (next, profiling);
        if let Some(scope) = scope {
            self.scope = scope;
        }
        self.session.release_tracker(&mut self.scope);
        self.ticker.restart(self.session.read_at());
        tell(sink, Update::Attached(self.timers.describe(self.session.setup())))
    }
}

fn tell(sink: &mut Sink, update: Update) -> ControlFlow<End> {
    sink(update).map_break(|()| End::Stopped)
}
