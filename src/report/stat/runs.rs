//! `-r`: a report of several runs prints once, with their means.

use super::{Block, Report};
use crate::analysis::repeats::Repeats;
use crate::analysis::rows::{Level, Partition, RowTotals};
use crate::analysis::totals::Totals;

impl Report {
    pub fn begin_run(&mut self) {
        (self.totals, self.row_totals) = (Totals::default(), RowTotals::default());
    }

    /// Adds the snapshots since `begin_run` as one run. A run that is left without this is ignored.
    pub fn end_run(&mut self, failed: bool) {
        let Some(setup) = self.setup.clone() else { return };
        let mut rows = self.set_rows(|partition| self.row_totals.cpus(partition));
        for (_, cpus) in self.cpu_rows(&setup, |level: Level| self.row_totals.cpus(level)) {
            rows.extend(cpus);
        }
        let frame = self.totals.frame(setup, self.time_ns);
        self.repeats.add(&frame, &rows, self.command_times, failed);
    }

    pub(super) fn set_rows<R>(&self, rows: impl Fn(Partition<'_>) -> Vec<R>) -> Vec<R> {
        let sets = self.options.style.cpu_sets.as_ref();
        sets.map(|sets| rows(Partition::Sets(&sets.sets))).unwrap_or_default()
    }
}

impl<'a> Block<'a> {
    /// Its frame must have been averaged already.
    pub(super) fn average_rows(&mut self, repeats: &'a Repeats) {
        let cpus = self.cpus.iter_mut().flat_map(|(_, rows)| rows);
        for row in cpus.chain(&mut self.sets) {
            repeats.average_row(row);
        }
        self.repeats = Some(repeats);
    }
}
