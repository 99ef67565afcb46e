//! The rows behind a table, derived only for the interval and the view on screen.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use super::cgroups::CgroupTree;
use super::columns::{Cells, Kind};
use super::recent::Recent;
use crate::analysis::figures::Figure;
use crate::analysis::frame::Frame;
use crate::analysis::processes::ProcessSource;
use crate::analysis::rows::{self, Grouping, Key, Row};
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Snapshot;
use crate::tui::history::History;
use crate::tui::state::State;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Subject {
    pub kind: Kind,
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
    /// Beside rates: the totals of the threads that exited in earlier intervals, or the processes
    /// that ran lately, but not in this interval.
    pub gone: Vec<Row>,
    /// "idle" and "other" where there are such rows, then the total.
    pub sums: Vec<Row>,
    /// For cgroups, it holds `rows` and `gone`.
    pub tree: Option<CgroupTree>,
    only_user: Option<String>,
}

/// Keeps the latest model, so that it is derived once for each interval.
#[derive(Debug, Default)]
pub struct ModelCache {
    /// With the number of its interval.
    model: RefCell<Option<(u64, Rc<TableModel>)>>,
    recent: RefCell<Recent>,
}

impl ModelCache {
    pub fn get(&self, state: &State, subject: Subject) -> Option<Rc<TableModel>> {
        let history = &state.history;
        let totals = subject.totals || history.shows_whole_run();
        let (stamp, subject) = (history.stamp()?, Subject { totals, ..subject });
        let mut kept = self.model.borrow_mut();
        kept.take_if(|(known, model)| (*known, model.subject) != (stamp, subject));
        if kept.is_none() {
            let model = TableModel::new(state, subject, &mut self.recent.borrow_mut())?;
            *kept = Some((stamp, Rc::new(model)));
        }
        kept.as_ref().map(|(_, model)| model.clone())
    }
}

impl TableModel {
    /// Absent if nothing was counted by itself, or that is no longer kept.
    fn new(state: &State, subject: Subject, recent: &mut Recent) -> Option<Self> {
        let history = &state.history;
        let (frame, figures, elapsed_ns, mut rows);
        if subject.totals {
            frame = history.latest()?;
            let (whole, parts) = history.totals();
            (figures, elapsed_ns) = (whole.figures(&frame.setup), whole.period.elapsed_ns);
            rows = match subject.kind {
                Kind::Threads => parts.threads(),
                Kind::Processes(grouping) => parts.processes(grouping),
                Kind::Cpus(level) => parts.cpus(level),
            };
        } else {
            frame = &history.shown()?.0.frame;
            (figures, elapsed_ns) = (frame.figures.clone(), frame.period.elapsed_ns);
            rows = interval_rows(frame, history.detail()?, subject.kind);
        }
        if rows.is_empty() {
            return None;
        }
        let mut sums: Vec<Row> = rows.extract_if(.., |row| is_idle(row)).collect();
        let total = if subject.kind.is_cpus() {
            let online = || rows.iter().filter(|row| !row.ended);
            Row::total(online().map(|row| row.cpus).sum(), summed_cpu_share(online()), figures)
        } else if frame.setup.target.is_whole_cpus() {
            // The rows include time that the hypervisor stole, which the CPUs' busy time lacks.
            Row::total(1, summed_cpu_share(&rows), figures)
        } else {
            let counted = figures.metric(&frame.setup, "cpus");
            Row::total(1, counted.or_else(|| summed_cpu_share(&rows)), figures)
        };
        sums.extend(rows.pop_if(|last| last.key == Key::Other));
        sums.push(total);

        let mut gone = Vec::new();
        if !subject.totals && !subject.kind.is_cpus() {
            if let Some((earlier, snapshot)) = history.earlier_with_times()
                && recent.has_missed(earlier, frame, subject.kind)
            {
                let rows = interval_rows(earlier, snapshot, subject.kind);
                recent.catch_up(earlier, subject.kind, rows);
            }
            recent.update(frame, subject.kind, &mut rows);
            if subject.kind != Kind::Threads {
                gone = recent.resting();
            } else if history.shows_latest() {
                let present: HashSet<Key> = rows.iter().map(|row| row.key).collect();
                gone = history.totals().1.threads();
                gone.retain(|row| row.ended && !present.contains(&row.key));
            }
        }
        let is_tree = subject.kind == Kind::Processes(Grouping::Cgroup);
        let tree = is_tree.then(|| CgroupTree::new(&frame.setup, &rows, &gone));
        let (setup, end_ns) = (frame.setup.clone(), frame.time_ns);
        let only_user = setup.no_totals().and(state.live()).map(|live| live.user.clone());
        Some(Self { subject, setup, end_ns, elapsed_ns, rows, gone, sums, tree, only_user })
    }

    pub fn cells(&self) -> Cells<'_> {
        let seconds = (!self.subject.totals).then(|| self.elapsed_ns as f64 / 1e9);
        Cells {
            setup: &self.setup,
            seconds,
            kind: self.subject.kind,
            only_user: self.only_user.as_deref(),
        }
    }
}

fn interval_rows(frame: &Frame, snapshot: &Snapshot, kind: Kind) -> Vec<Row> {
    match kind {
        Kind::Threads => rows::threads(frame, snapshot),
        Kind::Processes(grouping) => rows::processes(frame, snapshot, grouping),
        Kind::Cpus(level) => rows::cpus(frame, snapshot, level),
    }
}

/// That of the interval on screen.
pub fn process_source(history: &History) -> Option<ProcessSource> {
    Some(history.detail()?.per_process.as_ref()?.source)
}

fn is_idle(row: &Row) -> bool {
    row.process.as_ref().is_some_and(|facts| facts.is_idle)
}

fn summed_cpu_share<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Option<Figure> {
    rows.into_iter().filter_map(|row| row.cpu_share).reduce(|sum, share| Figure {
        value: sum.value + share.value,
        estimate: sum.estimate || share.estimate,
    })
}
