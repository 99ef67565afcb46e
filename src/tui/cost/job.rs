//! Runs the benchmarks away from the thread that draws.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use super::{Message, Post};
use crate::probes::{cost, overhead};

/// Each message costs a picture, which competes with the benchmark.
const MESSAGE_GAP: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Benchmark {
    Reads,
    Overhead,
}

/// Dropping it stops it.
#[derive(Debug)]
pub struct Job {
    benchmarks: &'static [Benchmark],
    stopped: Arc<AtomicBool>,
}

impl Job {
    /// Runs them one after the other. Its last message is `Ended`.
    pub fn start(benchmarks: &'static [Benchmark], post: Post) -> io::Result<Self> {
        let stopped = Arc::new(AtomicBool::new(false));
        let mut courier = Courier { post, stopped: stopped.clone(), due: Instant::now() };
        thread::Builder::new().name("benchmark".into()).spawn(move || {
            for &benchmark in benchmarks {
                if !courier.stopped.load(Relaxed) {
                    let last = courier.run(benchmark);
                    let failed = |error| Message::Failed(benchmark, format!("{error:#}"));
                    (courier.post)(last.unwrap_or_else(failed));
                }
            }
            (courier.post)(Message::Ended);
        })?;
        Ok(Self { benchmarks, stopped })
    }

    pub fn includes(&self, benchmark: Benchmark) -> bool {
        self.benchmarks.contains(&benchmark)
    }

    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.stop();
    }
}

struct Courier {
    post: Post,
    stopped: Arc<AtomicBool>,
    due: Instant,
}

impl Courier {
    fn run(&mut self, benchmark: Benchmark) -> anyhow::Result<Message> {
        match benchmark {
            Benchmark::Reads => {
                let mut watch = |so_far: &_| self.pass_on(so_far, Message::Reads);
                Ok(Message::Reads(cost::measure(&Default::default(), &mut watch)?.into()))
            }
            Benchmark::Overhead => {
                let mut watch = |so_far: &_| self.pass_on(so_far, Message::Overhead);
                Ok(Message::Overhead(overhead::measure(&Default::default(), &mut watch)?.into()))
            }
        }
    }

    fn pass_on<R: Clone>(&mut self, so_far: &R, wrap: fn(Box<R>) -> Message) -> ControlFlow<()> {
        if self.due <= Instant::now() {
            self.due = Instant::now() + MESSAGE_GAP;
            (self.post)(wrap(so_far.clone().into()));
        }
        if self.stopped.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
