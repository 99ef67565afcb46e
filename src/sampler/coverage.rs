//! Notices a target that runs while its counters stand still, as it does after a setuid exec.

use crate::kernel::process::CpuClock;
use crate::kernel::sysfs::Sysfs;

/// The longest scheduler tick: a running thread's CPU clock lags by that much.
const TICK_NS: i64 = 10_000_000;

#[derive(Debug)]
pub struct CoverageWatch {
    clocks: Vec<(CpuClock, u64)>,
    counted_ns: u64,
    /// CPU time beyond twice the counted time. Switches and exits are never counted in full, hence twice.
    debt_ns: i64,
    cpus: Option<i64>,
}

impl CoverageWatch {
    pub fn new(processes: &[u32], counted_ns: u64) -> Self {
        let clock = |pid: &u32| CpuClock::of(*pid).and_then(|clock| Some((clock, clock.now_ns()?)));
        let clocks = processes.iter().filter_map(clock).collect();
        Self { clocks, counted_ns, debt_ns: 0, cpus: None }
    }

    /// Just before the counters are read, so that a delay in between cannot put the clocks ahead.
    pub fn read_clocks(&mut self) {
        for (clock, before) in &mut self.clocks {
            let now = clock.now_ns().unwrap_or(*before);
            self.debt_ns += now.saturating_sub(std::mem::replace(before, now)) as i64;
        }
    }

    /// `counted_ns` is all the time for which the counters have seen the target run.
    pub fn has_lost_the_target(&mut self, counted_ns: u64, sysfs: &Sysfs) -> bool {
        let counted =
            counted_ns.saturating_sub(std::mem::replace(&mut self.counted_ns, counted_ns)) as i64;
        // The clocks can still add this much for time that was counted earlier.
        let cpus = *self.cpus.get_or_insert_with(|| sysfs.online_cpus().len() as i64);
        let lag_ns = (TICK_NS * cpus).max(counted);
        self.debt_ns = (self.debt_ns - 2 * counted).max(-lag_ns);
        self.debt_ns > 3 * TICK_NS
    }
}
