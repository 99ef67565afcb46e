//! Notices a CPU that went offline and came back, by the time that its counters' clocks missed.

use std::time::Instant;

use super::Fault;

/// For a target of whole CPUs, whose clocks run all the time.
#[derive(Debug)]
pub struct CpuClockWatch {
    observed_at: Instant,
    enabled_ns: u64,
}

impl CpuClockWatch {
    pub fn new(enabled_ns: u64, now: Instant) -> Self {
        Self { observed_at: now, enabled_ns }
    }

    /// `enabled_ns` is the sum over all `clocks`.
    pub fn observe(&mut self, enabled_ns: u64, clocks: usize, now: Instant) -> Option<Fault> {
        let elapsed_ns = (now - self.observed_at).as_nanos() as u64;
        let due_ns = self.enabled_ns + elapsed_ns * clocks as u64;
        *self = Self::new(enabled_ns, now);
        (enabled_ns + elapsed_ns / 100 < due_ns).then_some(Fault::CpuClockStopped)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_twentieth_of_one_cpus_time_is_missed_among_many() {
        const SECOND: u64 = 1_000_000_000;
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut watch = CpuClockWatch::new(0, start);
        assert_eq!(watch.observe(64 * SECOND - 1000, 64, at(1)), None);
        let short = 128 * SECOND - SECOND / 20;
        assert_eq!(watch.observe(short, 64, at(2)), Some(Fault::CpuClockStopped));
        assert_eq!(watch.observe(short + 64 * SECOND, 64, at(3)), None);
    }
}
