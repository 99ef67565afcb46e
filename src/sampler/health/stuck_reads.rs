//! Tells a thread with a half-built group, which spoils reads while it lives, from a passing exit.

use std::time::{Duration, Instant};

use super::Fault;

const LIMIT: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct StuckReadWatch {
    failing_since: Option<Instant>,
}

impl StuckReadWatch {
    pub fn observe(&mut self, a_read_failed: bool, now: Instant) -> Option<Fault> {
        if !a_read_failed {
            self.failing_since = None;
            return None;
        }
        if now - *self.failing_since.get_or_insert(now) <= LIMIT {
            return None;
        }
        self.failing_since = None;
        Some(Fault::ReadsStuck)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unbroken_second_of_failures_is_a_fault() {
        let (start, mut watch) = (Instant::now(), StuckReadWatch::default());
        let reads =
            [(0, true), (900, false), (1200, true), (2100, true), (2300, true), (2400, true)];
        let faults =
            reads.map(|(ms, failed)| watch.observe(failed, start + Duration::from_millis(ms)));
        assert_eq!(faults, [None, None, None, None, Some(Fault::ReadsStuck), None]);
    }
}
