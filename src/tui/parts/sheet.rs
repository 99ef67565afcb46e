//! The rows behind a table, made once for each interval on screen.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use super::columns::Cells;
use crate::analysis::figures::Figure;
use crate::analysis::rows::{self, Key, Level, Row};
use crate::analysis::setup::Setup;
use crate::tui::history::History;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Subject {
    /// What CPUs are summed by, or none for threads.
    pub level: Option<Level>,
    pub totals: bool,
}

#[derive(Debug)]
pub struct Sheet {
    pub subject: Subject,
    pub setup: Arc<Setup>,
    pub end_ns: u64,
    pub elapsed_ns: u64,
    /// In the order of their ids.
    pub rows: Vec<Row>,
    /// Beside rates: the totals of the threads that exited in earlier intervals.
    pub gone: Vec<Row>,
    /// "other" for threads, then the total.
    pub sums: Vec<Row>,
}

impl Sheet {
    /// Absent if no thread or CPU was counted by itself, or that is no longer kept.
    pub fn new(history: &History, subject: Subject) -> Option<Self> {
        let (frame, figures, elapsed_ns, mut rows);
        if subject.totals {
            frame = history.latest()?;
            let (whole, parts) = history.totals();
            (figures, elapsed_ns) = (whole.figures(&frame.setup), whole.period.elapsed_ns);
            rows = subject.level.map_or_else(|| parts.threads(), |level| parts.cpus(level));
        } else {
            frame = history.scene(false)?.frame;
            (figures, elapsed_ns) = (frame.figures.clone(), frame.period.elapsed_ns);
            rows = match subject.level {
                Some(level) => rows::cpus(frame, history.detail()?, level),
                None => rows::threads(frame, history.detail()?),
            };
        }
        let online = || rows.iter().filter(|row| subject.level.is_none() || !row.ended);
        let add = |one: Figure, other: Figure| Figure {
            value: one.value + other.value,
            estimate: one.estimate || other.estimate,
        };
        let counted_share =
            figures.metric(&frame.setup, "cpus").filter(|_| subject.level.is_none());
        let total = Row {
            key: Key::Other,
            name: "total".into(),
            ended: false,
            cpus: subject.level.map_or(1, |_| online().map(|row| row.cpus).sum()),
            cpu_share: counted_share.or(online().filter_map(|row| row.cpu_share).reduce(add)),
            figures: Rc::new(figures),
        };
        rows.first()?;
        let sums = rows.pop_if(|last| last.key == Key::Other).into_iter().chain([total]).collect();
        let mut gone = Vec::new();
        if subject == (Subject { level: None, totals: false }) && history.shows_latest() {
            let present: HashSet<Key> = rows.iter().map(|row| row.key).collect();
            gone = history.totals().1.threads();
            gone.retain(|row| row.ended && !present.contains(&row.key));
        }
        let (setup, end_ns) = (frame.setup.clone(), frame.time_ns);
        Some(Self { subject, setup, end_ns, elapsed_ns, rows, gone, sums })
    }

    pub fn cells(&self) -> Cells<'_> {
        let seconds = (!self.subject.totals).then(|| self.elapsed_ns as f64 / 1e9);
        Cells { setup: &self.setup, seconds, threads: self.subject.level.is_none() }
    }
}
