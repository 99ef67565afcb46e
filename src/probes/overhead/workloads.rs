//! The built-in workloads. They are threads of this process, so nothing can outlive it.

use std::hint::black_box;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::resource::{UsageWho, getrusage};
use nix::time::ClockId;

use super::{Run, Workload};
use crate::kernel::process;

const GROUPS: usize = 2;
/// Senders in a group, and receivers too.
const GROUP_SIZE: usize = 10;
const MESSAGE_BYTES: usize = 100;
const PIPE_BYTES: i32 = 4_096;
const STEPS_AN_OPERATION: u64 = 1_000;

/// One thread's share of a number of operations.
type Job = Box<dyn FnMut(u64) -> io::Result<()> + Send>;

struct Usage {
    start: Instant,
    end: Instant,
    cpu_ns: u64,
    switches: u64,
}

/// A workload's threads, pinned to one CPU and waiting for work.
pub struct Workers {
    tids: Vec<u32>,
    orders: Vec<Sender<u64>>,
    usages: Receiver<io::Result<Usage>>,
    finished: Vec<Usage>,
    threads: Vec<JoinHandle<()>>,
}

impl Workers {
    /// The threads inherit whatever inheritable events the calling thread has.
    pub fn start(workload: Workload, cpu: u32) -> io::Result<Self> {
        let (report, usages) = mpsc::channel();
        let (announce, arrivals) = mpsc::channel();
        let (tids, orders, finished, threads) = Default::default();
        let mut workers = Self { tids, orders, usages, finished, threads };
        for mut job in jobs(workload)? {
            let (order, orders) = mpsc::channel();
            let (announce, report) = (announce.clone(), report.clone());
            workers.orders.push(order);
            workers.threads.push(thread::Builder::new().name(workload.name().into()).spawn(
                move || {
                    let _ = announce
                        .send(process::pin_this_thread(&[cpu]).map(|()| nix::unistd::gettid()));
                    for operations in orders {
                        let _ = report.send(work(&mut job, operations));
                    }
                },
            )?);
            workers.tids.push(arrivals.recv().map_err(io::Error::other)??.as_raw() as u32);
        }
        Ok(workers)
    }

    pub fn tids(&self) -> &[u32] {
        &self.tids
    }

    /// An operation is a round trip, a message from each sender to each of its receivers, or
    /// 1,000 steps.
    pub fn run(&mut self, operations: u64) -> io::Result<Run> {
        self.begin(operations);
        loop {
            if let Some(run) = self.wait(Duration::from_secs(60))? {
                return Ok(run);
            }
        }
    }

    pub(super) fn begin(&mut self, operations: u64) {
        self.finished.clear();
        for order in &self.orders {
            let _ = order.send(operations);
        }
    }

    /// The threads keep their own time, so it does not matter when the caller wakes.
    pub(super) fn wait(&mut self, timeout: Duration) -> io::Result<Option<Run>> {
        let deadline = Instant::now() + timeout;
        while self.finished.len() < self.tids.len() {
            match self.usages.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(usage) => self.finished.push(usage?),
                Err(_) => return Ok(None),
            }
        }
        let usages = || self.finished.iter();
        let span =
            usages().map(|usage| usage.start).min().zip(usages().map(|usage| usage.end).max());
        Ok(span.map(|(start, end)| Run {
            wall_ns: (end - start).as_nanos() as u64,
            cpu_ns: usages().map(|usage| usage.cpu_ns).sum(),
            switches: usages().map(|usage| usage.switches).sum(),
        }))
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.orders.clear();
        // A run that was cut short ends by itself; nobody need wait for it.
        if self.finished.len() == self.tids.len() {
            for thread in self.threads.drain(..) {
                let _ = thread.join();
            }
        }
    }
}

fn work(job: &mut Job, operations: u64) -> io::Result<Usage> {
    let used = || -> io::Result<(Duration, i64)> {
        let usage = getrusage(UsageWho::RUSAGE_THREAD)?;
        let switches = usage.voluntary_context_switches() + usage.involuntary_context_switches();
        Ok((ClockId::CLOCK_THREAD_CPUTIME_ID.now()?.into(), switches))
    };
    let (before, start) = (used()?, Instant::now());
    job(operations)?;
    let (end, after) = (Instant::now(), used()?);
    Ok(Usage {
        start,
        end,
        cpu_ns: (after.0 - before.0).as_nanos() as u64,
        switches: (after.1 - before.1) as u64,
    })
}

fn jobs(workload: Workload) -> io::Result<Vec<Job>> {
    match workload {
        Workload::Pipe => pipe(),
        Workload::Hackbench => hackbench(),
        Workload::Compute => Ok(vec![Box::new(compute)]),
        Workload::Command => Err(io::ErrorKind::InvalidInput.into()),
    }
}

fn pipe() -> io::Result<Vec<Job>> {
    let ((mut served, mut serve), (mut returned, mut give_back)) = (io::pipe()?, io::pipe()?);
    let (mut word, mut echo) = ([0; 4], [0; 4]);
    Ok(vec![
        Box::new(move |trips| {
            (0..trips).try_for_each(|_| {
                served.read_exact(&mut echo).and_then(|()| give_back.write_all(&echo))
            })
        }),
        Box::new(move |trips| {
            (0..trips).try_for_each(|_| {
                serve.write_all(&word).and_then(|()| returned.read_exact(&mut word))
            })
        }),
    ])
}

fn hackbench() -> io::Result<Vec<Job>> {
    let mut jobs: Vec<Job> = Vec::new();
    for _ in 0..GROUPS {
        let mut outlets = Vec::new();
        for _ in 0..GROUP_SIZE {
            let (mut inlet, outlet) = io::pipe()?;
            // A larger pipe would take a short run's messages whole, with hardly a switch.
            fcntl(&outlet, FcntlArg::F_SETPIPE_SZ(PIPE_BYTES))?;
            outlets.push(outlet);
            jobs.push(Box::new(move |messages| {
                (0..messages * GROUP_SIZE as u64)
                    .try_for_each(|_| inlet.read_exact(&mut [0; MESSAGE_BYTES]))
            }));
        }
        for outlets in std::iter::repeat_n(Arc::new(outlets), GROUP_SIZE) {
            jobs.push(Box::new(move |messages| {
                let mut sends = (0..messages).flat_map(|_| outlets.iter());
                sends.try_for_each(|mut outlet| outlet.write_all(&[0; MESSAGE_BYTES]))
            }));
        }
    }
    Ok(jobs)
}

/// Each step needs the one before, so neither the compiler nor the CPU can cut the loop short.
fn compute(operations: u64) -> io::Result<()> {
    let step = |state: u64, _| (state ^ state >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    black_box((0..operations * STEPS_AN_OPERATION).fold(black_box(1), step));
    Ok(())
}
