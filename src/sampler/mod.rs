//! Attaching counters to a target, and the thread that reads them.

pub mod access;
mod attribution;
mod companions;
mod control_channel;
mod counters;
mod cpu_watch;
mod drill;
mod health;
mod launch;
pub mod layout;
pub mod metric_catalogue;
mod named_metrics;
mod offspring;
mod poller;
mod process_scan;
mod profiler;
mod recovery;
mod request;
mod runner;
mod scope;
pub mod selection;
pub mod self_test;
mod session;
pub mod shaping;
mod silent_counters;
mod source;
mod tasks;
mod ticker;
mod timers;
mod times;
mod topdown_steps;
mod window;

use std::io::{self, PipeWriter, Write};
use std::ops::ControlFlow;
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use control_channel::{ControlEnds, Endpoint};
pub use counters::{EventSet, OpenError, ReadPass, SiteCounters, WholeRuns};
pub use offspring::{Missed, OffspringWatch};
pub use request::{Choice, INTERVALS, Offspring, Request, SampleOn, Schedule};
use runner::{Inbox, Runner, Sink};
pub use window::{Delay, Window};

use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Snapshot;
use crate::analysis::topdown::Extent;

/// Chosen by whoever gives an order, and named in its answer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct OrderId(pub u64);

/// An order to the sampling thread.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "one is sent for each key, at most")]
pub enum Control {
    SetInterval(Duration),
    /// Lays the core groups out again. Totals carry on.
    SetAsGiven(bool),
    /// Opens or closes the counters of single threads. Totals carry on.
    SetPerThread(bool),
    /// Opens and closes steps of the topdown tree. Totals carry on.
    SetTopdown(Extent),
    /// Samples the functions behind an event, or stops that. Totals carry on.
    SetFunctions(Option<SampleOn>),
    /// Other events, modes or target. If they do not open, the running set stays and `Refused` says
    /// why.
    Replace(Request),
    /// Passes a signal on to the launched command. Without one, it stops the sampler.
    Signal(i32),
    /// Takes a last snapshot and ends. A launched command that still runs gets SIGTERM.
    Stop,
}

#[derive(Debug)]
pub enum Update {
    /// Counting has begun with this setup: at the start, and after each `Replace` that succeeds.
    Attached(Arc<Setup>),
    Snapshot(Arc<Setup>, Box<Snapshot>),
    /// An order was carried out. For `Replace`, this follows `Attached`.
    Done(OrderId),
    /// An order was not carried out, for this reason.
    Refused(OrderId, String),
    /// Nothing follows, and orders are no longer taken.
    Ended(Ending),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Ending {
    /// The target or the launched command ended by itself.
    pub target_exited: bool,
    /// The launched command's code, or 128 plus its signal. 0 without one, or if the sampler ended
    /// it.
    pub exit_code: u8,
}

/// Sends orders from any thread. Orders to a sampler that has ended are dropped.
#[derive(Debug, Clone)]
pub struct Controller {
    orders: Sender<(OrderId, Control)>,
    bell: Arc<PipeWriter>,
}

impl Controller {
    /// For an order whose answer nobody waits for.
    pub fn send(&self, control: Control) {
        self.order(OrderId::default(), control);
    }

    /// Each order gets `Done` or `Refused`, in turn, unless the sampler ends first.
    pub fn order(&self, id: OrderId, control: Control) {
        if self.orders.send((id, control)).is_ok() {
            let _ = (&*self.bell).write(&[0]);
        }
    }
}

pub struct Sampler {
    controller: Controller,
    command_pid: Option<u32>,
    thread: JoinHandle<Ending>,
}

impl Sampler {
    /// Attaches, launches `command`, and returns once counting has begun. `sink` is called on the
    /// sampling thread, so a slow one delays the next snapshot; `Break` is the same as `Stop`.
    pub fn start(
        request: Request,
        schedule: Schedule,
        command: Option<Command>,
        sink: impl FnMut(Update) -> ControlFlow<()> + Send + 'static,
    ) -> anyhow::Result<Self> {
        let (orders, received) = mpsc::channel();
        let (rung, bell) = io::pipe()?;
        let runner = Runner::start(request, schedule, command)?;
        let command_pid = runner.command_pid();
        let (inbox, mut sink) = (Inbox { orders: received, bell: rung }, Box::new(sink) as Sink);
        let thread = thread::Builder::new()
            .name("sampler".into())
            .spawn(move || runner.run(&inbox, &mut sink))?;
        Ok(Self { controller: Controller { orders, bell: Arc::new(bell) }, command_pid, thread })
    }

    pub fn controller(&self) -> Controller {
        self.controller.clone()
    }

    /// The launched command keeps its id until the sampler sends `Ended`.
    pub fn command_pid(&self) -> Option<u32> {
        self.command_pid
    }

    /// Blocks until the sampler has ended.
    pub fn wait(self) -> Ending {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
