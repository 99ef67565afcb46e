//! One row of a table: its cells, and its explanation.

use ratatui::text::Span;

use super::columns::{Cells, Column, Kind};
use super::model::TableModel;
use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::rows::{ProcessFacts, Row};
use crate::analysis::time_split::TimeSplit;
use crate::tui::spans::faint;
use crate::tui::{theme, widgets};
use crate::{format, text};

const LABEL: usize = 32;

#[derive(Debug, Clone)]
pub struct ListedRow<'a> {
    pub row: &'a Row,
    /// A thread that ended in an earlier interval, whose figures are its totals. Or processes that
    /// did not run in this interval, whose figures mean nothing.
    pub gone: bool,
    /// In a tree: its lines and its short name.
    pub branch: Option<String>,
}

impl ListedRow<'_> {
    pub fn spans(&self, cells: Cells<'_>, columns: &[Column], chosen: bool) -> Vec<Span<'static>> {
        let Self { row, gone, .. } = *self;
        let is_foreign = cells.may_not_count(row);
        let style = if chosen {
            theme::SELECTED
        } else if row.ended || gone || is_foreign {
            theme::FAINT
        } else {
            theme::PLAIN
        };
        let has_no_rates = gone || (row.ended && cells.kind.is_cpus() && cells.seconds.is_some());
        let mut spans = Vec::new();
        for column in columns {
            match (column, &self.branch) {
                (Column::Name, Some(branch)) => spans.push(cells.align(*column, branch, style)),
                _ if has_no_rates && !column.is_label() => {}
                (Column::Ipc | Column::Bottleneck | Column::Counter(_), _) if is_foreign => {}
                _ => spans.push(cells.cell(*column, row, style)),
            }
        }
        match (cells.kind, row.status()) {
            (Kind::Processes(_), _) if gone => spans.push(faint("  did not run")),
            _ if is_foreign => spans.push(faint("  another user's")),
            (Kind::Processes(_), _) | (_, None) => {}
            (_, Some(status)) if gone => {
                spans.push(faint(format!("  {status}; t shows its totals")));
            }
            (_, Some(status)) => spans.push(faint(format!(" {status}"))),
        }
        spans
    }

    /// Every figure of the row, where its time went, and what holds it back.
    pub fn explain(&self, model: &TableModel) -> Vec<String> {
        let (row, mut cells) = (self.row, model.cells());
        let mut paragraphs = Vec::new();
        if let Some(facts) = &row.process {
            paragraphs.push(describe_processes(facts, row.ended));
            if cells.may_not_count(row) {
                paragraphs.push("You may count only your own processes. Use sudo for this.".into());
            }
            if self.gone {
                paragraphs.push("It did not run in this interval. t shows its totals.".into());
                return paragraphs;
            }
        }
        if self.gone {
            cells.seconds = None;
        }
        let mut figures = match cells.seconds {
            Some(_) => format!("Per second, over {}:", format::span(model.elapsed_ns)),
            None if row.left => "It has left the cgroup. Its totals:".into(),
            None if row.ended && cells.kind == Kind::Threads => "It has exited. Its totals:".into(),
            None => "In total:".into(),
        };
        for column in cells.columns() {
            let reason = match column {
                Column::Counter(id) => row.figures.counts[id].reason(&cells.setup.counters[id]),
                Column::Cpu | Column::Ipc => None,
                _ => continue,
            };
            let value = match reason {
                Some(reason) => reason.to_string(),
                None => cells.number(column, cells.figure(column, row)),
            };
            figures += &format!("\n  {} {value:>8}", widgets::fit(cells.title(column), LABEL));
        }
        paragraphs.push(figures);
        paragraphs.extend(row.time_split.as_ref().map(describe_time));
        match Diagnosis::of(cells.setup, &row.figures, row.time_split.as_ref()) {
            None | Some(Diagnosis::Bottleneck(_)) => {}
            Some(diagnosis) => paragraphs.push(diagnosis.to_string()),
        }
        if let Some(node) = row.figures.bottleneck(cells.setup) {
            paragraphs.push(format!("{}. {} {}", node.title, node.meaning, node.advice));
        }
        paragraphs
    }
}

fn describe_processes(facts: &ProcessFacts, ended: bool) -> String {
    let mut words = match (facts.pid, facts.count) {
        (Some(pid), _) => format!("Process {pid}"),
        (None, 0) => "Processes".into(),
        (None, count) => format::processes(count as usize),
    };
    if let Some(user) = &facts.user {
        words += &format!(" of {user}");
    }
    if let Some(cgroup) = &facts.cgroup {
        words += &format!(" in the cgroup {cgroup}");
    }
    text::printable(&words) + if ended { ", now exited." } else { "." }
}

fn describe_time(split: &TimeSplit) -> String {
    let mut words = format!("Time in threads' worth, over {}:", format::span(split.window_ns));
    for (part, _) in &split.parts_ns {
        let worth = split.threads(*part).map_or(format::ABSENT.into(), format::threads);
        words += &format!("\n  {} {worth:>8}", widgets::fit(part.label(), LABEL));
    }
    if let Some(activity) = split.activity {
        words += &format!("\n{}.", format::activity(activity));
    }
    words
}
