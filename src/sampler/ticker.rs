//! When snapshots are due. Deadlines lie on a grid, so a late snapshot does not delay the next.

use std::time::{Duration, Instant};

use super::Schedule;

#[derive(Debug)]
pub struct Ticker {
    schedule: Schedule,
    origin: Instant,
    /// The short first interval is still to come.
    early: Option<Instant>,
    next: Option<Instant>,
    taken: u64,
}

impl Ticker {
    pub fn new(schedule: Schedule, origin: Instant) -> Self {
        let mut ticker = Self { schedule, origin, early: None, next: None, taken: 0 };
        ticker.restart(origin);
        ticker
    }

    /// After an attach.
    pub fn restart(&mut self, origin: Instant) {
        let Schedule { interval, first, .. } = self.schedule;
        self.origin = origin;
        self.early = first
            .filter(|first| interval.is_none_or(|interval| *first < interval))
            .map(|first| origin + first);
        self.next = interval.map(|interval| origin + interval);
    }

    pub fn set_interval(&mut self, interval: Duration, last_snapshot: Instant) {
        self.schedule.interval = Some(interval);
        (self.origin, self.next) = (last_snapshot, Some(last_snapshot + interval));
    }

    pub fn schedule(&self) -> Schedule {
        self.schedule
    }

    pub fn due(&self) -> Option<Instant> {
        self.early.or(self.next)
    }

    /// Moves on from a snapshot taken at `now`. Gives whether the count has been reached.
    pub fn advance(&mut self, now: Instant) -> bool {
        self.taken += u64::from(self.early.take().is_none());
        self.next = self.schedule.interval.map(|interval| {
            // After a stall, missed deadlines are dropped, and so is one that would leave a sliver.
            let passed = (now + interval / 4 - self.origin).as_nanos() / interval.as_nanos();
            self.origin + Duration::from_nanos(((passed + 1) * interval.as_nanos()) as u64)
        });
        self.schedule.count.is_some_and(|count| self.taken >= count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(milliseconds: u64) -> Duration {
        Duration::from_millis(milliseconds)
    }

    #[test]
    fn lateness_does_not_add_up_and_a_stall_leaves_no_burst() {
        let origin = Instant::now();
        let mut ticker =
            Ticker::new(Schedule { interval: Some(ms(100)), ..Schedule::default() }, origin);
        for (taken, due) in [(107, 200), (230, 300), (1_010, 1_100), (1_190, 1_300)] {
            ticker.advance(origin + ms(taken));
            assert_eq!(ticker.due(), Some(origin + ms(due)));
        }
    }

    #[test]
    fn the_short_first_interval_does_not_count() {
        let origin = Instant::now();
        let schedule = Schedule { interval: Some(ms(1_000)), first: Some(ms(100)), count: Some(1) };
        let mut ticker = Ticker::new(schedule, origin);
        assert_eq!(ticker.due(), Some(origin + ms(100)));
        assert!(!ticker.advance(origin + ms(100)));
        assert_eq!(ticker.due(), Some(origin + ms(1_000)));
        assert!(ticker.advance(origin + ms(1_000)));
    }
}
