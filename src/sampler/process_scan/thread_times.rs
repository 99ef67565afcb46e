//! Where the time of one process's threads went.

use std::collections::BTreeMap;

use crate::analysis::time_split::{TimeSplit, TimeUse};
use crate::kernel::tasks;
use crate::kernel::thread_times::{ThreadTimes, tick_ns};
use crate::sampler::times::thread_window::ThreadWindow;

/// Each thread's times at the last split.
#[derive(Default)]
pub struct ThreadLedger(BTreeMap<u32, ThreadTimes>);

impl ThreadLedger {
    /// Covers the threads that are alive at `now_ns`. Both times are since boot.
    pub fn split(&mut self, pid: u32, began_ns: u64, now_ns: u64) -> Option<TimeSplit> {
        let tids = tasks::list_threads(pid).ok()?;
        let earlier = std::mem::take(&mut self.0);
        let mut sum = TimeSplit { window_ns: now_ns - began_ns, ..TimeSplit::default() };
        for tid in tids {
            if let Some(window) = read_window(tid, earlier.get(&tid), began_ns, now_ns) {
                sum.add_beside(&window.split(0.0));
                self.0.insert(tid, window.after);
            }
        }
        // It was not measured, so it must not read 0.
        sum.parts_ns.retain(|(part, _)| *part != TimeUse::Throttled);
        (!self.0.is_empty()).then_some(sum)
    }
}

fn read_window(
    tid: u32,
    earlier: Option<&ThreadTimes>,
    began_ns: u64,
    now_ns: u64,
) -> Option<ThreadWindow> {
    let schedstat = tasks::thread_schedstat(tid)?;
    let (ran_ns, waited_ns) = (schedstat.sum_exec_runtime, schedstat.run_delay);
    if let Some(&same) = earlier.filter(|earlier| earlier.ran_ns == ran_ns) {
        let lived_ns = now_ns - began_ns;
        return Some(ThreadWindow { lived_ns, before: same, after: same, seems_blocked: false });
    }
    let stat = tasks::thread_stat(tid)?;
    let after = ThreadTimes { ran_ns, waited_ns, ..ThreadTimes::default() }.with_details(&stat)?;
    let born_ns = stat.starttime * tick_ns();
    let before = match earlier {
        Some(earlier) if born_ns <= began_ns => *earlier,
        _ if born_ns + tick_ns() >= began_ns => ThreadTimes::default(),
        // An old thread that could not be read last time has no known beginning.
        _ => return Some(ThreadWindow { before: after, after, ..ThreadWindow::default() }),
    };
    let lived_ns = now_ns.saturating_sub(born_ns.max(began_ns));
    Some(ThreadWindow { lived_ns, before, after, seems_blocked: stat.state == 'D' })
}
