//! The Overview's pane of the busiest processes, or threads.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::columns::{Column, Kind};
use super::list;
use super::model::{ModelCache, Subject, TableModel, process_source};
use super::row::ListedRow;
use crate::analysis::processes::ProcessSource;
use crate::analysis::rows::Grouping;
use crate::tui::keys::{Action, Tab};
use crate::tui::search::Search;
use crate::tui::spans::{blank, faint};
use crate::tui::state::State;
use crate::tui::{theme, widgets};

const NARROWEST_GAUGE: u16 = 6;
const WIDEST_GAUGE: u16 = 30;

#[derive(Debug, Default)]
pub struct BusiestPane {
    cache: ModelCache,
}

impl BusiestPane {
    fn model(&self, state: &State) -> Option<Rc<TableModel>> {
        let detail = state.history.detail()?;
        let kind = match (&detail.per_process, &detail.per_thread) {
            (Some(_), _) => Kind::Processes(Grouping::Process),
            (None, Some(_)) => Kind::Threads,
            (None, None) => return None,
        };
        self.cache.get(state, Subject { kind, totals: false })
    }

    pub fn has_rows(&self, state: &State) -> bool {
        self.model(state).is_some()
    }

    /// The rows that it can fill. They grow in steps, so that the panes seldom move.
    pub fn height(&self, state: &State) -> u16 {
        match self.model(state) {
            Some(model) if model.cells().kind == Kind::Threads => {
                2 + model.rows.len().min(1000).next_multiple_of(8) as u16
            }
            _ => 1000,
        }
    }

    pub fn draw(&self, buffer: &mut Buffer, area: Rect, state: &State) {
        let Some(model) = self.model(state) else { return };
        let cells = model.cells();
        let source = match process_source(&state.history) {
            Some(ProcessSource::Timer) => "by timer",
            Some(ProcessSource::Threads) => "from procfs",
            _ => "",
        };
        let (title, tab) = match cells.kind {
            Kind::Threads => ("Busiest threads", Tab::THREADS),
            _ => ("Busiest processes", Tab::PROCESSES),
        };
        let note = widgets::join_notes([source.into(), format!("{}: all", tab.key)]);
        let inner = widgets::pane(buffer, area, title, &note, false);
        state.hotspots.add(area, Action::Show(tab));

        let mut columns = cells.columns();
        // These go first, for as long as the figures that matter most do not fit.
        for spare in [Column::User, Column::Id] {
            let leading = columns.iter().filter(|column| !matches!(column, Column::Counter(_)));
            if leading.map(|column| cells.width(*column)).sum::<usize>() > inner.width.into() {
                columns.retain(|column| *column != spare);
            }
        }
        // The row has no second line for the name of an event.
        columns.retain(|column| !matches!(column, Column::Counter(_)));
        let columns = cells.fitting(&columns, Column::Cpu, inner.width.into());
        let heading = |column: &Column| cells.align(*column, cells.title(*column), theme::FAINT);
        widgets::line(buffer, inner, 0, columns.iter().map(heading).collect::<Vec<_>>());
        let mut list = list::rows(&model, &Search::default(), Column::Cpu, false);
        list.retain(|listed| !listed.gone);
        if list.is_empty() {
            widgets::line(buffer, inner, 1, faint("None ran."));
        }
        let taken: usize = columns.iter().map(|column| cells.width(*column)).sum();
        let gauge = inner.width.saturating_sub(taken as u16 + 2).min(WIDEST_GAUGE);
        let cpu = |listed: &ListedRow<'_>| Some(cells.figure(Column::Cpu, listed.row)?.value);
        // A full gauge is one CPU, unless the busiest takes more.
        let full = list.iter().filter_map(cpu).fold(1.0, f64::max);
        for (y, listed) in (1..inner.height).zip(list) {
            let mut spans = listed.spans(cells, &columns, false);
            let has_no_remark = spans.iter().map(Span::width).sum::<usize>() == taken;
            if gauge >= NARROWEST_GAUGE
                && has_no_remark
                && let Some(share) = cpu(&listed)
            {
                spans.push(blank(2));
                spans.extend(widgets::bar(share / full, gauge.into(), theme::series(2)));
            }
            widgets::line(buffer, inner, y, spans);
            state.hotspots.line(inner, y, Action::SelectRow(listed.row.key));
        }
    }
}
