//! The sampling thread's one sleep, on whatever sources have been registered.

use std::os::fd::BorrowedFd;
use std::time::Instant;

use nix::poll::{PollFd, PollFlags, ppoll};

/// `S` names the sources.
pub struct Poller<'a, S> {
    sources: Vec<S>,
    descriptors: Vec<PollFd<'a>>,
}

impl<'a, S> Poller<'a, S> {
    pub fn new() -> Self {
        Self { sources: Vec::new(), descriptors: Vec::new() }
    }

    pub fn register(&mut self, source: S, descriptor: BorrowedFd<'a>) {
        self.sources.push(source);
        self.descriptors.push(PollFd::new(descriptor, PollFlags::POLLIN));
    }

    /// The sources that are readable or closed. None are after the deadline, or after a signal.
    pub fn wait(mut self, deadline: Instant) -> Vec<S> {
        let timeout = deadline.saturating_duration_since(Instant::now());
        let _ = ppoll(&mut self.descriptors, Some(timeout.into()), None);
        let polled = self.sources.into_iter().zip(self.descriptors);
        polled.filter(|(_, fd)| fd.any() == Some(true)).map(|(source, _)| source).collect()
    }
}
