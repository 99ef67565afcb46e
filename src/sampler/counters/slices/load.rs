//! Decides whether a CPU can afford a record at each switch. It does no I/O.

/// The share of a CPU that the records may cost.
const MOST: f64 = 0.02;
/// A shorter burst of switches is paid for, and stays exact.
const WINDOW_NS: u64 = 50_000_000;
/// The timer stays until switches would have cost less than half of the limit for this long.
const CALM_NS: u64 = 1_000_000_000;
const TIMER_HZ: f64 = 1000.0;
/// Where it could not be measured, a record is taken to cost as much as one of Intel's topdown.
const ASSUMED_COST_NS: u64 = 6000;

#[derive(Debug, Default)]
pub struct SwitchLoad {
    record_cost_ns: Option<u64>,
    window_began_ns: u64,
    switches: u64,
    calm_ns: u64,
    pub uses_timer: bool,
    /// The highest rate that the timer has stood in for since it was last taken.
    pub spared_per_second: Option<f64>,
    /// Since they were last taken.
    pub records: f64,
}

impl SwitchLoad {
    pub fn new(record_cost_ns: Option<u64>, now_ns: u64) -> Self {
        Self { record_cost_ns, window_began_ns: now_ns, ..Self::default() }
    }

    pub fn record_cost_ns(&self) -> Option<u64> {
        self.record_cost_ns
    }

    /// `switches` are those since the last call. Gives whether `uses_timer` has changed.
    pub fn observe(&mut self, switches: u64, now_ns: u64) -> bool {
        self.switches += switches;
        let window_ns = now_ns.saturating_sub(self.window_began_ns);
        let cost_ns = self.switches * self.record_cost_ns.unwrap_or(ASSUMED_COST_NS);
        let share = cost_ns as f64 / window_ns.max(WINDOW_NS) as f64;
        if window_ns < WINDOW_NS && (self.uses_timer || share <= MOST) {
            return false;
        }
        let seconds = window_ns.max(1) as f64 / 1e9;
        let per_second = self.switches as f64 / seconds;
        self.records += if self.uses_timer { TIMER_HZ * seconds } else { self.switches as f64 };
        (self.window_began_ns, self.switches) = (now_ns, 0);
        self.calm_ns = if share < MOST / 2.0 { self.calm_ns + window_ns } else { 0 };
        let used_timer = self.uses_timer;
        // The timer writes records too, so it helps only above its own rate.
        self.uses_timer =
            if used_timer { self.calm_ns < CALM_NS } else { share > MOST && per_second > TIMER_HZ };
        if used_timer || self.uses_timer {
            self.spared_per_second = Some(per_second.max(self.spared_per_second.unwrap_or(0.0)));
        }
        self.uses_timer != used_timer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timer_takes_over_above_two_percent_and_leaves_after_a_calm_second() {
        const TENTH: u64 = 100_000_000;
        let mut load = SwitchLoad::new(Some(2000), 0);
        let mut now_ns = 0;
        let mut after = |tenths: usize, switches_in_each: u64| {
            for _ in 0..tenths {
                now_ns += TENTH;
                load.observe(switches_in_each, now_ns);
            }
            load.uses_timer
        };
        assert!(!after(3, 990));
        assert!(after(1, 1010));
        assert!(after(30, 600), "1.2% is not calm");
        assert!(after(9, 400));
        assert!(!after(1, 400));
    }
}
