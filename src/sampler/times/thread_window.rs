//! Divides the time that one thread lived between two looks at it.

use crate::analysis::time_split::{Activity, TimeSplit, TimeUse};
use crate::kernel::thread_times::ThreadTimes;

#[derive(Debug, Clone, Copy, Default)]
pub struct ThreadWindow {
    pub lived_ns: u64,
    pub before: ThreadTimes,
    pub after: ThreadTimes,
    /// It was in an uninterruptible sleep when it was last looked at. Where the kernel does not
    /// time the waits for I/O, that sample stands for them.
    pub seems_blocked: bool,
}

impl ThreadWindow {
    fn gained(&self, figure: impl Fn(&ThreadTimes) -> u64) -> u64 {
        figure(&self.after).saturating_sub(figure(&self.before))
    }

    pub fn ran_ns(&self) -> u64 {
        self.gained(|times| times.ran_ns)
    }

    /// Whether it mostly left its CPU because it had to.
    pub fn wants_cpu(&self) -> bool {
        let forced = self.gained(|times| times.forced_switches);
        forced > self.gained(|times| times.voluntary_switches)
    }

    /// `throttled` is the share of the time in which its cgroup could not run on a CPU.
    pub fn split(&self, throttled: f64) -> TimeSplit {
        let ran_ns = self.ran_ns();
        let mut rest_ns = self.lived_ns.saturating_sub(ran_ns);
        let mut take = |wanted_ns: u64| {
            let taken_ns = wanted_ns.min(rest_ns);
            rest_ns -= taken_ns;
            taken_ns
        };
        // Older kernels count throttled time as waiting, and newer ones as sleep.
        let waited_ns = self.gained(|times| times.waited_ns);
        let limit_ns = (throttled * self.lived_ns as f64) as u64;
        let throttled_ns = take(if self.wants_cpu() { limit_ns } else { limit_ns.min(waited_ns) });
        let waiting_ns = take(waited_ns.saturating_sub(throttled_ns));
        let io_wait_ns = match self.gained(|times| times.io_wait_ns) {
            0 if self.seems_blocked => take(u64::MAX),
            timed_ns => take(timed_ns),
        };
        let ticks = (self.gained(|times| times.user_ns), self.gained(|times| times.kernel_ns));
        let so_far = (self.after.user_ns, self.after.kernel_ns);
        let (user_ns, kernel_ns) = divide(ran_ns, if ticks == (0, 0) { so_far } else { ticks });
        let io_bytes = self.after.io_bytes.map(|(read, written)| {
            let (read_before, written_before) = self.before.io_bytes.unwrap_or_default();
            (read.saturating_sub(read_before), written.saturating_sub(written_before))
        });
        TimeSplit {
            parts_ns: vec![
                (TimeUse::User, user_ns),
                (TimeUse::Kernel, kernel_ns),
                (TimeUse::Waiting, waiting_ns),
                (TimeUse::Throttled, throttled_ns),
                (TimeUse::IoWait, io_wait_ns),
                (TimeUse::Asleep, rest_ns),
            ],
            window_ns: 0,
            activity: Some(Activity {
                voluntary_switches: self.gained(|times| times.voluntary_switches),
                forced_switches: self.gained(|times| times.forced_switches),
                io_bytes,
            }),
        }
    }
}

/// `ran_ns` in the proportion of user to kernel time. With neither, it is all user time.
pub fn divide(ran_ns: u64, (user, kernel): (u64, u64)) -> (u64, u64) {
    let kernel_ns = (ran_ns as f64 * kernel as f64 / (user + kernel).max(1) as f64) as u64;
    (ran_ns.saturating_sub(kernel_ns), kernel_ns)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(after: ThreadTimes, seems_blocked: bool, throttled: f64) -> Vec<u64> {
        let window = ThreadWindow { lived_ns: 1000, after, seems_blocked, ..Default::default() };
        window.split(throttled).parts_ns.into_iter().map(|(_, ns)| ns).collect()
    }

    #[test]
    fn throttling_comes_out_of_waiting_or_out_of_sleep() {
        let spinner = ThreadTimes { ran_ns: 200, forced_switches: 9, ..ThreadTimes::default() };
        let queued = ThreadTimes { waited_ns: 800, ..spinner };
        assert_eq!(parts(queued, false, 0.75), [200, 0, 50, 750, 0, 0]);
        assert_eq!(parts(spinner, false, 0.75), [200, 0, 0, 750, 0, 50]);
        let sleeper = ThreadTimes { ran_ns: 10, voluntary_switches: 9, ..ThreadTimes::default() };
        assert_eq!(parts(sleeper, false, 0.75), [10, 0, 0, 0, 0, 990]);
    }

    #[test]
    fn timed_io_comes_before_the_sample() {
        let reader = ThreadTimes { ran_ns: 100, user_ns: 10, kernel_ns: 30, ..Default::default() };
        assert_eq!(parts(reader, true, 0.0), [25, 75, 0, 0, 900, 0]);
        assert_eq!(parts(ThreadTimes { io_wait_ns: 600, ..reader }, true, 0.0)[4..], [600, 300]);
    }
}
