//! What a table keeps from its last few seconds, so that its rows and cells do not flicker.

use std::collections::BTreeMap;

use super::columns::Kind;
use crate::analysis::frame::Frame;
use crate::analysis::rows::{Key, Row};
use crate::analysis::time_split::TimeSplit;

/// Times are read at least every ten seconds. A row shows its latest for this long.
const SPLIT_LIFE_NS: u64 = 12_000_000_000;
/// A process that does not run has no row in a snapshot. It stays in the list for this long.
const ROW_LIFE_NS: u64 = 10_000_000_000;

#[derive(Debug, Default)]
pub struct Recent {
    /// The setup's serial, and what the rows stand for.
    subject: Option<(u32, Kind)>,
    now_ns: u64,
    /// Each with the end of its interval.
    splits: BTreeMap<Key, (u64, TimeSplit)>,
    rows: BTreeMap<Key, (u64, Row)>,
}

impl Recent {
    /// Whether the times of the interval `earlier` must be noted before those of `frame`.
    pub fn has_missed(&self, earlier: &Frame, frame: &Frame, kind: Kind) -> bool {
        let follows_on = (earlier.time_ns..=frame.time_ns).contains(&self.now_ns);
        self.subject != Some((frame.setup.serial, kind)) || !follows_on
    }

    /// Takes only the times of an interval that was not on screen.
    pub fn catch_up(&mut self, earlier: &Frame, kind: Kind, mut rows: Vec<Row>) {
        self.update(earlier, kind, &mut rows);
        self.rows.clear();
    }

    /// Takes note of the rows of `frame`, and gives those without a time split their latest.
    pub fn update(&mut self, frame: &Frame, kind: Kind, rows: &mut [Row]) {
        let (subject, now_ns) = (Some((frame.setup.serial, kind)), frame.time_ns);
        if subject != self.subject || now_ns < self.now_ns {
            *self = Self::default();
        }
        (self.subject, self.now_ns) = (subject, now_ns);
        self.splits.retain(|_, (then_ns, _)| now_ns - *then_ns < SPLIT_LIFE_NS);
        self.rows.retain(|_, (then_ns, _)| now_ns - *then_ns < ROW_LIFE_NS);
        for row in rows {
            // The processes in a row of exited ones are others in each interval.
            match &row.time_split {
                _ if row.ended => {}
                Some(split) => _ = self.splits.insert(row.key, (now_ns, split.clone())),
                None => row.time_split = self.splits.get(&row.key).map(|(_, split)| split.clone()),
            }
            if row.process.is_some() && !row.ended {
                self.rows.insert(row.key, (now_ns, row.clone()));
            } else {
                self.rows.remove(&row.key);
            }
        }
    }

    /// The rows of processes that ran lately, but not in the latest interval.
    pub fn resting(&self) -> Vec<Row> {
        let earlier = self.rows.values().filter(|(then_ns, _)| *then_ns < self.now_ns);
        earlier.map(|(_, row)| row.clone()).collect()
    }
}
