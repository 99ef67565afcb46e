//! One row of a table: its cells, and what Enter says about it.

use ratatui::text::Span;

use super::columns::{Cells, Column};
use super::model::TableModel;
use crate::analysis::rows::Row;
use crate::format;
use crate::tui::spans::faint;
use crate::tui::{theme, widgets};

#[derive(Debug, Clone, Copy)]
pub struct ListedRow<'a> {
    pub row: &'a Row,
    /// A thread that ended in an earlier interval. Its figures are its totals.
    pub gone: bool,
}

impl ListedRow<'_> {
    pub fn spans(self, cells: Cells<'_>, columns: &[Column], selected: bool) -> Vec<Span<'static>> {
        let Self { row, gone } = self;
        let style = if selected {
            theme::SELECTED
        } else if row.ended {
            theme::FAINT
        } else {
            theme::PLAIN
        };
        let status = row.status().unwrap_or_default();
        let has_no_rates = gone || (row.ended && !cells.threads && cells.seconds.is_some());
        let mut spans = Vec::new();
        for column in columns {
            if !has_no_rates || matches!(column, Column::Id | Column::Name) {
                spans.push(cells.cell(*column, row, style));
            }
        }
        if gone {
            spans.push(faint(format!("  {status}; t shows its totals")));
        } else if row.ended {
            spans.push(faint(format!(" {status}")));
        }
        spans
    }

    /// Every figure of the row, then the advice for its bottleneck.
    pub fn explain(self, model: &TableModel) -> Vec<String> {
        let (row, mut cells) = (self.row, model.cells());
        if self.gone {
            cells.seconds = None;
        }
        let mut figures = match cells.seconds {
            Some(_) => format!("Per second, over {}:", format::span(model.elapsed_ns)),
            None if row.left => "It has left the cgroup. Its totals:".into(),
            None if row.ended && cells.threads => "It has exited. Its totals:".into(),
            None => "In total:".into(),
        };
        for column in cells.columns() {
            let reason = match column {
                Column::Id | Column::Name | Column::Bottleneck => continue,
                Column::Counter(id) => row.figures.counts[id].reason(&cells.setup.counters[id]),
                Column::Cpu | Column::Ipc => None,
            };
            let value = match reason {
                Some(reason) => reason.to_string(),
                None => cells.number(column, cells.figure(column, row)),
            };
            figures += &format!("\n  {} {value:>8}", widgets::fit(cells.title(column), 32));
        }
        let mut paragraphs = vec![figures];
        if let Some(node) = row.figures.bottleneck(cells.setup) {
            paragraphs.push(format!("{}. {} {}", node.title, node.meaning, node.advice));
        }
        paragraphs
    }
}
