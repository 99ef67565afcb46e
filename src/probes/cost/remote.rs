//! Reading a task that runs on another CPU, which the kernel must interrupt for its counts.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use super::reader::{Failure, read_buffer, read_fully};
use crate::kernel::descriptor::{Group, Member, Options, Subject};
use crate::kernel::{process, timer};

const WARM_UP: usize = 2;
/// How long to wait, on a busy machine, for the other thread to get its CPU.
const PATIENCE: Duration = Duration::from_millis(1);

/// A thread that spins on another CPU.
pub struct Spinner<'a> {
    tid: u32,
    heartbeat: &'a AtomicU64,
}

/// It spins only during `work`, so as to disturb no other measurement.
pub fn with_spinner(cpu: u32, work: impl FnOnce(&Spinner<'_>)) -> io::Result<()> {
    let (heartbeat, stop) = (AtomicU64::new(0), AtomicBool::new(false));
    let (announce, arrival) = mpsc::channel();
    thread::scope(|scope| {
        thread::Builder::new().name("cost-spinner".into()).spawn_scoped(scope, || {
            let _ = announce.send(process::pin_this_thread(&[cpu]).map(|()| nix::unistd::gettid()));
            while !stop.load(Relaxed) {
                heartbeat.fetch_add(1, Relaxed);
            }
        })?;
        let arrived = arrival.recv().map_err(io::Error::other).flatten();
        let outcome =
            arrived.map(|tid| work(&Spinner { tid: tid.as_raw() as u32, heartbeat: &heartbeat }));
        stop.store(true, Relaxed);
        outcome
    })
}

impl Spinner<'_> {
    /// The ticks of up to `count` group reads. A task that is off its CPU costs far less to read,
    /// so a read counts only if the thread was seen to run just before it and just after.
    pub fn time_reads(&self, members: &[Member], count: usize) -> Result<Vec<u64>, Failure> {
        let group = Group::open(
            members,
            Subject::Task(self.tid),
            Options { pinned: true, ..Options::default() },
        )?;
        group.leader().enable()?;
        let mut buffer = read_buffer(Some(members.len()));
        let mut samples = Vec::with_capacity(WARM_UP + count);
        let start = Instant::now();
        while samples.len() < WARM_UP + count && start.elapsed() < PATIENCE {
            if self.is_running() {
                let (ticks, outcome) = timer::time(|| read_fully(group.leader(), &mut buffer));
                outcome?;
                if self.is_running() {
                    samples.push(ticks);
                }
            }
        }
        Ok(samples.split_off(WARM_UP.min(samples.len())))
    }

    fn is_running(&self) -> bool {
        let (seen, start) = (self.heartbeat.load(Relaxed), Instant::now());
        while self.heartbeat.load(Relaxed) == seen {
            if start.elapsed() > Duration::from_micros(20) {
                return false;
            }
        }
        true
    }
}
