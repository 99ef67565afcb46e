//! Where the samples come from, and what the screen asks of that source.

use std::time::Duration;

use crate::sampler::{Control, Request};

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one, for the life of the screen")]
pub enum Feed {
    Live(Live),
    Replay(Replay),
}

#[derive(Debug, Default)]
pub struct Live {
    /// What is being counted. Its `per_thread` is the flag, not the Threads view.
    pub request: Request,
    /// The latest change asked of the sampler, and what to say once it is made.
    pub asked: Option<(Request, String)>,
    /// The sampler has not answered yet.
    pub waiting: bool,
    /// Why the Threads view got no counters when it last asked.
    pub no_threads: Option<String>,
    pub interval: Duration,
    /// With a launched command: the end of its output.
    pub output: Option<String>,
    pub recording: bool,
}

#[derive(Debug, Default)]
pub struct Replay {
    /// Outside text.
    pub origin: String,
    pub start_ns: u64,
    pub end_ns: u64,
    pub warning: Option<String>,
    pub playing: bool,
    pub speed: f64,
    /// The player is still reading up to the interval that was asked for.
    pub seeking: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Seek {
    Step { forward: bool },
    Seconds(i64),
    Start,
    End,
}

/// What the state asks of the world outside it.
#[derive(Debug)]
pub enum Order {
    Quit,
    Suspend,
    Repaint,
    Sampler(Control),
    ListProcesses,
    ListEvents,
    /// Starts or stops.
    Record,
    Seek(Seek),
}
