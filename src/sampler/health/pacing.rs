//! When a new layout is worth a try. Each one costs a moment in which no core group counts.

use std::time::{Duration, Instant};

use super::Fault;

/// Layouts that are tried one straight after another, before each further try waits longer.
const EAGER_LAYOUTS: u32 = 4;
const RIVAL_PERIOD: Duration = Duration::from_secs(1);
/// A rival that no trial can see is given this long.
const UNSEEN_RIVAL_PERIOD: Duration = Duration::from_secs(8);
const MOST_DOUBLINGS: u32 = 12;

/// Spaces out the layouts that answer starvation.
#[derive(Debug, Default)]
pub struct ReplanPace {
    tried: u32,
    next: Option<Instant>,
}

impl ReplanPace {
    pub fn allows(&self, now: Instant) -> bool {
        self.next.is_none_or(|next| next <= now)
    }

    pub fn tried(&mut self, could_help: bool, now: Instant) {
        self.tried += 1;
        let doublings = self.tried.checked_sub(if could_help { EAGER_LAYOUTS } else { 0 });
        self.next =
            doublings.map(|times| now + Duration::from_secs(1 << times.min(MOST_DOUBLINGS)));
    }
}

/// Notices when a user of the counters, for whose sake the layout is smaller, has gone.
#[derive(Debug, Default)]
pub struct RivalWatch {
    /// What others held when the layout was made, and when to look again.
    expected: Option<(usize, Instant)>,
    is_unseen: bool,
    /// A rival that comes and goes must not keep the layout changing.
    recent_regrowths: u32,
    regrown_at: Option<Instant>,
}

impl RivalWatch {
    /// After each layout. `taken` is none if no rival in sight limits it.
    pub fn begin(&mut self, taken: Option<usize>, is_unseen: bool, now: Instant) {
        self.is_unseen = is_unseen;
        self.expected = None;
        if taken.is_some() || is_unseen {
            self.expected = Some((taken.unwrap_or(0), now + self.period()));
        }
    }

    fn period(&self) -> Duration {
        let least = if self.is_unseen { UNSEEN_RIVAL_PERIOD } else { RIVAL_PERIOD };
        least * (1 << self.recent_regrowths.min(MOST_DOUBLINGS))
    }

    pub fn next_look(&self) -> Option<Instant> {
        self.expected.map(|(_, next)| next)
    }

    pub fn observe(&mut self, taken: usize, now: Instant) -> Option<Fault> {
        let (expected, _) = self.expected?;
        if taken >= expected && !self.is_unseen {
            self.expected = Some((expected, now + self.period()));
            return None;
        }
        let was_recent = self.regrown_at.is_some_and(|then| now - then < 8 * self.period());
        self.recent_regrowths = if was_recent { self.recent_regrowths + 1 } else { 0 };
        (self.regrown_at, self.expected) = (Some(now), None);
        Some(Fault::RivalLeft)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    #[test]
    fn layouts_that_can_help_come_at_once_and_then_ever_more_rarely() {
        let (now, mut pace) = (Instant::now(), ReplanPace::default());
        for wait in [0, 0, 0, 1, 2, 4] {
            pace.tried(true, now);
            assert!(pace.allows(now + seconds(wait)));
            assert_eq!(pace.allows(now + seconds(wait) / 2), wait == 0);
        }
        let mut pace = ReplanPace::default();
        pace.tried(false, now);
        assert!(!pace.allows(now + seconds(1)) && pace.allows(now + seconds(2)));
    }

    #[test]
    fn a_rival_has_left_once_it_holds_less() {
        let (now, mut watch) = (Instant::now(), RivalWatch::default());
        watch.begin(None, false, now);
        assert_eq!((watch.next_look(), watch.observe(0, now)), (None, None));
        watch.begin(Some(2), false, now);
        assert_eq!(watch.observe(2, now + seconds(1)), None);
        assert_eq!(watch.next_look(), Some(now + seconds(2)));
        assert_eq!(watch.observe(1, now + seconds(2)), Some(Fault::RivalLeft));
    }

    #[test]
    fn a_rival_out_of_sight_is_tested_for_ever_more_rarely() {
        let (mut now, mut watch) = (Instant::now(), RivalWatch::default());
        for wait in [8, 8, 16, 32] {
            watch.begin(None, true, now);
            now += seconds(wait);
            assert_eq!(watch.next_look(), Some(now));
            assert_eq!(watch.observe(0, now), Some(Fault::RivalLeft));
        }
    }
}
