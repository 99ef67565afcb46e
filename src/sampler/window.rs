//! The parts of a run that are counted: `-D`, `--control` and `--timeout`.
//!
//! The counters never stop. Each switch ends a snapshot, and those from while counting was off are
//! dropped, so rows, health checks and recordings need to know nothing of it.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::control_channel::{ControlChannel, ControlCommand, ControlEnds};
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Snapshot;
use crate::error::UsageError;
use crate::message::{Unavailable, Warning};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Window {
    pub delay: Option<Delay>,
    pub control: Option<ControlEnds>,
    /// From the end of the delay.
    pub timeout: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delay {
    For(Duration),
    UntilEnabled,
}

impl Window {
    /// Whether counting may be off at times, so that a run can have any number of snapshots.
    pub fn switches(&self) -> bool {
        self.delay.is_some() || self.control.is_some()
    }
}

/// Lets through the snapshots from while counting was on.
#[derive(Debug)]
pub struct Gate {
    window: Window,
    channel: Option<ControlChannel>,
    is_open: bool,
    has_been_open: bool,
    opens_at: Option<Instant>,
    ends_at: Option<Instant>,
    /// For the next snapshot that passes.
    warning: Option<Warning>,
}

impl Gate {
    pub fn new(window: &Window) -> Result<Self, UsageError> {
        Ok(Self {
            window: window.clone(),
            channel: window.control.as_ref().map(ControlChannel::open).transpose()?,
            is_open: window.delay.is_none(),
            has_been_open: window.delay.is_none(),
            opens_at: None,
            ends_at: None,
            warning: None,
        })
    }

    pub fn start(&mut self, now: Instant) {
        if let Some(Delay::For(delay)) = self.window.delay {
            self.opens_at = Some(now + delay);
        }
        self.ends_at = self.window.timeout.map(|timeout| self.opens_at.unwrap_or(now) + timeout);
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Just after a snapshot.
    pub fn set_open(&mut self, open: bool) {
        self.is_open = open;
        self.has_been_open |= open;
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.opens_at.or(self.ends_at)
    }

    /// True once only.
    pub fn take_end_of_delay(&mut self, now: Instant) -> bool {
        self.opens_at.take_if(|due| *due <= now).is_some()
    }

    pub fn has_timed_out(&self, now: Instant) -> bool {
        self.ends_at.is_some_and(|due| due <= now)
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.channel.as_ref()?.descriptor()
    }

    /// For each command that has come, whether it wants counting on or off, if it says. Each needs
    /// an `acknowledge`.
    pub fn receive(&mut self) -> Vec<Option<bool>> {
        let commands = self.channel.as_mut().map(ControlChannel::receive).unwrap_or_default();
        let wishes = commands.into_iter().map(|command| match command {
            ControlCommand::Enable => Some(true),
            ControlCommand::Disable => Some(false),
            ControlCommand::Ping => None,
            ControlCommand::Unknown(command) => {
                self.warning = Some(Warning::ControlIgnored { command });
                None
            }
        });
        wishes.collect()
    }

    pub fn acknowledge(&mut self) {
        if let Some(channel) = &mut self.channel {
            channel.acknowledge();
        }
    }

    /// Whether anything is sent for a snapshot that ends now. A run without intervals always sends
    /// its last, which has the command's times, and no run sends nothing at all.
    pub fn passes(&self, is_last: bool, has_intervals: bool) -> bool {
        self.is_open || (is_last && !(has_intervals && self.has_been_open))
    }

    /// Takes from a snapshot that `passes` whatever happened while counting was off.
    pub fn filter(&mut self, setup: &mut Arc<Setup>, snapshot: &mut Snapshot) {
        if !self.is_open {
            *snapshot = Snapshot::default();
        }
        if !self.has_been_open {
            for counter in &mut Arc::make_mut(setup).counters {
                counter.unavailable.get_or_insert(Unavailable::NeverEnabled);
            }
        }
        snapshot.warnings.extend(self.warning.take());
    }
}
