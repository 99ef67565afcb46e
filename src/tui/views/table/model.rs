//! The rows behind a table, derived only for the interval and the view on screen.

use std::collections::HashSet;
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
pub struct TableModel {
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

impl TableModel {
    /// Absent if no thread or CPU was counted by itself, or that is no longer kept.
    pub fn new(history: &History, subject: Subject) -> Option<Self> {
        let (frame, figures, elapsed_ns, mut rows);
        if subject.totals {
            frame = history.latest()?;
            let (whole, parts) = history.totals();
            (figures, elapsed_ns) = (whole.figures(&frame.setup), whole.period.elapsed_ns);
            rows = subject.level.map_or_else(|| parts.threads(), |level| parts.cpus(level));
        } else {
            frame = &history.shown()?.0.frame;
            (figures, elapsed_ns) = (frame.figures.clone(), frame.period.elapsed_ns);
            rows = match subject.level {
                Some(level) => rows::cpus(frame, history.detail()?, level),
                None => rows::threads(frame, history.detail()?),
            };
        }
        if rows.is_empty() {
            return None;
        }
        let total = match subject.level {
            None => {
                let counted = figures.metric(&frame.setup, "cpus");
                Row::total(1, counted.or_else(|| summed_cpu_share(&rows)), figures)
            }
            Some(_) => {
                let online = || rows.iter().filter(|row| !row.ended);
                Row::total(online().map(|row| row.cpus).sum(), summed_cpu_share(online()), figures)
            }
        };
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

fn summed_cpu_share<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Option<Figure> {
    rows.into_iter().filter_map(|row| row.cpu_share).reduce(|sum, share| Figure {
        value: sum.value + share.value,
        estimate: sum.estimate || share.estimate,
    })
}
