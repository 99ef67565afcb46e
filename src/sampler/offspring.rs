//! Watches the programs that this thread starts, for what their counters miss.

use std::os::fd::BorrowedFd;
use std::time::Instant;

use super::poller::Poller;
use super::tasks::{Gap, Population, Tracker};
use crate::kernel::sysfs::Sysfs;
use crate::kernel::tasks;
use crate::message::Warning;

pub struct OffspringWatch {
    tracker: Tracker,
    doubt: Option<Warning>,
}

#[derive(Debug, Clone, Default)]
pub struct Missed {
    /// A program gained privilege, and lost its counters.
    pub detached: Option<Warning>,
    /// Some have outlived the command.
    pub survivors: bool,
    /// Why the other two may be incomplete.
    pub doubt: Option<Warning>,
}

impl OffspringWatch {
    /// For the process's first thread.
    pub fn begin(sysfs: &Sysfs) -> Self {
        let own = std::process::id();
        let family = Population::Family { roots: vec![own], descendants: true };
        let mut tracker = Tracker::new(family, tasks::procfs_is_ours());
        let doubt = tracker.follow_command(own, sysfs);
        Self { tracker, doubt }
    }

    /// Takes in the kernel's records until `exit` is readable or the deadline. Gives whether it is.
    pub fn wait(&mut self, exit: BorrowedFd<'_>, deadline: Instant) -> bool {
        let mut poller = Poller::new();
        poller.register(true, exit);
        for ring in self.tracker.descriptors() {
            poller.register(false, ring);
        }
        let has_exited = poller.wait(deadline).contains(&true);
        self.tracker.drain();
        has_exited
    }

    pub fn finish(mut self) -> Missed {
        self.tracker.drain();
        let lost = self.tracker.take_loss().then_some(Warning::TaskRecordsLost);
        let detached = self.tracker.take_gaps().into_iter().find_map(|gap| match gap {
            Gap::Detached { program } => {
                Some(Warning::Detached { program, as_root: nix::unistd::geteuid().is_root() })
            }
            Gap::Refused { .. } => None,
        });
        // The exit of a task that has lost its counters may have no record.
        let mut living = self.tracker.registry().threads().filter(|(_, task)| task.gap.is_none());
        let survivors = lost.is_none() && living.any(|(_, task)| task.pid != std::process::id());
        Missed { detached, survivors, doubt: self.doubt.or(lost) }
    }
}
