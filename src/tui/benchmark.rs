//! Runs one of the Cost view's benchmarks. The thread that draws must not call this.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::order::{Benchmark, Reply};
use crate::probes::{cost, overhead};

/// Each reply costs a picture, which competes with the benchmark.
const REPLY_GAP: Duration = Duration::from_millis(200);
/// For how long `Benchmark::QuickReads` goes on after its first round.
const QUICK: Duration = Duration::from_millis(200);

/// Delivers a reply from a worker thread.
pub type Post<'a> = dyn Fn(Reply) + Sync + 'a;

/// Passes the results so far to `post` now and then, and the final ones at the end.
pub fn run(benchmark: Benchmark, stop: &AtomicBool, post: &Post<'_>) -> anyhow::Result<()> {
    let mut due = Instant::now();
    let mut progress = |so_far: &dyn Fn() -> Reply| {
        if due <= Instant::now() {
            due = Instant::now() + REPLY_GAP;
            post(so_far());
        }
        if stop.load(Ordering::Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    post(match benchmark {
        Benchmark::QuickReads => {
            let mut first_round = None;
            let mut watch = |so_far: &cost::Report| {
                if first_round.get_or_insert_with(Instant::now).elapsed() >= QUICK {
                    return ControlFlow::Break(());
                }
                progress(&|| Reply::Reads(so_far.clone().into()))
            };
            let report = cost::measure(&Default::default(), &mut watch)?;
            Reply::Reads(cost::Report { progress: 1.0, ..report }.into())
        }
        Benchmark::Reads => {
            let mut watch =
                |so_far: &cost::Report| progress(&|| Reply::Reads(so_far.clone().into()));
            Reply::Reads(cost::measure(&Default::default(), &mut watch)?.into())
        }
        Benchmark::Overhead => {
            let mut watch =
                |so_far: &overhead::Report| progress(&|| Reply::Overhead(so_far.clone().into()));
            Reply::Overhead(overhead::measure(&Default::default(), &mut watch)?.into())
        }
    });
    Ok(())
}
