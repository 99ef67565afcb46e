//! The Overview's pane of the busiest processes, or threads.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::columns::{Column, Kind};
use super::list;
use super::model::{ModelCache, Subject, TableModel, process_source};
use crate::analysis::processes::ProcessSource;
use crate::analysis::rows::Grouping;
use crate::tui::keys::{Action, Tab};
use crate::tui::search::Search;
use crate::tui::spans::faint;
use crate::tui::state::State;
use crate::tui::{theme, widgets};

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
        for (y, listed) in (1..inner.height).zip(list) {
            widgets::line(buffer, inner, y, listed.spans(cells, &columns, false));
            state.hotspots.line(inner, y, Action::SelectRow(listed.row.key));
        }
    }
}
