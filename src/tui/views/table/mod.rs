//! The Threads, Processes and CPUs views: one sortable table.

mod busiest;
mod cgroups;
mod columns;
mod heat;
mod inquiry;
mod list;
mod load;
mod model;
mod recent;
mod row;
mod target;
mod words;

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

pub use self::busiest::BusiestPane;
use self::columns::{Cells, Column, Kind};
use self::model::{ModelCache, Subject, TableModel, process_source};
use self::row::ListedRow;
use crate::analysis::processes::ProcessSource;
use crate::analysis::rows::{Grouping, Key, Level};
use crate::analysis::setup::Target;
use crate::sampler::{Control, OrderId};
use crate::tui::editing::Edit;
use crate::tui::inquiry::Inquiry;
use crate::tui::keys::{self, Action, Section, Tab};
use crate::tui::order::{LatestOrder, Outbox, Reply};
use crate::tui::search::Search;
use crate::tui::spans::faint;
use crate::tui::state::State;
use crate::tui::view::{self, Explanation, View};
use crate::tui::{theme, widgets};
use crate::{format, text};

#[derive(Debug)]
pub struct TableView {
    search: Search,
    subject: Subject,
    sort: Column,
    inverted: bool,
    /// Once the user moves it, the cursor stays with its row as the order changes.
    cursor: Option<Key>,
    cache: ModelCache,
    /// For the counters of single threads.
    order: LatestOrder,
}

impl View for TableView {
    fn tab(&self) -> Tab {
        match self.subject.kind {
            Kind::Threads => Tab::THREADS,
            Kind::Processes(_) => Tab::PROCESSES,
            Kind::Cpus(_) => Tab::CPUS,
        }
    }

    fn is_offered(&self, state: &State) -> bool {
        match self.subject.kind {
            Kind::Threads | Kind::Cpus(_) if state.has_only_processes() => false,
            Kind::Threads => !matches!(state.target(), Some(Target::Cpus(_))),
            Kind::Processes(_) if !state.is_live() => state.history.has_had_processes(),
            Kind::Processes(_) | Kind::Cpus(_) => state.target().is_some_and(Target::is_per_cpu),
        }
    }

    fn keys(&self, state: &State) -> &'static [Section] {
        match self.subject.kind {
            Kind::Threads => &[keys::TABLE],
            Kind::Processes(_) if !state.is_live() => &[keys::PROCESSES, keys::TABLE],
            Kind::Processes(_) => &[keys::LIVE_PROCESSES, keys::PROCESSES, keys::TABLE],
            Kind::Cpus(_) => &[keys::CPUS, keys::TABLE],
        }
    }

    fn search(&mut self) -> Option<&mut Search> {
        Some(&mut self.search)
    }

    fn opened(&mut self, state: &State, outbox: &mut Outbox) {
        self.order_thread_counters(true, state, outbox);
    }

    fn closed(&mut self, state: &State, outbox: &mut Outbox) {
        self.order_thread_counters(false, state, outbox);
    }

    fn receive(&mut self, id: OrderId, reply: &Reply, _: &mut Outbox) {
        self.order.receive(id, reply);
    }

    fn act(&mut self, action: Action, state: &State, outbox: &mut Outbox) -> Option<Edit> {
        match action {
            Action::Move(motion) => {
                let model = self.model(state)?;
                let list = self.list(&model);
                let position = motion.from(self.cursor(&list), list.len());
                self.cursor = list.get(position).map(|listed| listed.row.key);
            }
            Action::Sort { forward } => {
                let columns = self.model(state)?.cells().columns();
                let step = if forward { 1 } else { columns.len() - 1 };
                self.sort = columns[(self.sorted_by(&columns) + step) % columns.len()];
                (self.inverted, self.cursor) = (false, None);
            }
            Action::SortBy(position) => {
                let columns = self.model(state)?.cells().columns();
                let is_sorted = position == self.sorted_by(&columns);
                self.sort = *columns.get(position)?;
                (self.inverted, self.cursor) = (is_sorted && !self.inverted, None);
            }
            Action::SelectRow(key) => self.cursor = Some(key),
            Action::Invert => (self.inverted, self.cursor) = (!self.inverted, None),
            Action::Totals => self.subject.totals = !self.subject.totals,
            Action::Regroup => self.regroup(state),
            Action::Accept if self.takes_targets(state) && self.names_a_target(state) => {
                return target::of_text(std::mem::take(&mut self.search).text(), outbox);
            }
            Action::Open => {
                let model = self.model(state)?;
                let list = self.list(&model);
                return target::of_row(list.get(self.cursor(&list))?.row, outbox);
            }
            _ => {}
        }
        None
    }

    fn inquire(&self, state: &State) -> Result<Inquiry, String> {
        let Some(model) = self.model(state) else { return Ok(Inquiry::Everything) };
        let list = self.list(&model);
        let listed = list.get(self.cursor(&list));
        listed.map_or(Ok(Inquiry::Everything), |listed| inquiry::of_row(listed.row, state))
    }

    fn explain(&self, state: &State) -> Option<Explanation> {
        let kind = self.subject.kind;
        let mut explanation =
            Explanation { title: words::noun(kind).0.into(), paragraphs: Vec::new() };
        if let Some(model) = self.model(state) {
            let list = self.list(&model);
            if let Some(listed) = list.get(self.cursor(&list)) {
                explanation.title = listed.row.title().into();
                explanation.paragraphs = listed.explain(&model);
            }
        }
        explanation.paragraphs.push(words::background(kind).into());
        Some(explanation)
    }

    fn draw(&self, buffer: &mut Buffer, area: Rect, state: &State) {
        if state.context().is_none() {
            view::draw_no_interval(buffer, area, state);
        } else if let Some(model) = self.model(state) {
            self.draw_table(buffer, area, &model, state);
        } else {
            let inner = widgets::pane(buffer, area, words::noun(self.subject.kind).0, "", true);
            let inner = self.draw_search(buffer, inner, state);
            widgets::paragraph(buffer, inner, &self.why_no_rows(state), theme::PLAIN);
        }
    }
}

impl TableView {
    fn new(kind: Kind, sort: Column) -> Self {
        Self {
            search: Search::default(),
            subject: Subject { kind, totals: false },
            sort,
            inverted: false,
            cursor: None,
            cache: ModelCache::default(),
            order: LatestOrder::default(),
        }
    }

    pub fn threads() -> Self {
        Self::new(Kind::Threads, Column::Cpu)
    }

    pub fn processes(grouping: Grouping) -> Self {
        Self::new(Kind::Processes(grouping), Column::Cpu)
    }

    pub fn cpus() -> Self {
        Self::new(Kind::Cpus(Level::Cpu), Column::Id)
    }

    fn takes_targets(&self, state: &State) -> bool {
        matches!(self.subject.kind, Kind::Processes(_)) && state.is_live()
    }

    /// Whether the typed text is a flag, or matches no row, as for a process that sleeps.
    fn names_a_target(&self, state: &State) -> bool {
        let model = self.model(state);
        target::is_flag(self.search.text())
            || model.is_none_or(|model| self.list(&model).is_empty())
    }

    fn regroup(&mut self, state: &State) {
        self.subject.kind = match self.subject.kind {
            Kind::Threads => Kind::Threads,
            Kind::Processes(Grouping::Process) => Kind::Processes(Grouping::Name),
            Kind::Processes(Grouping::Name) => Kind::Processes(Grouping::User),
            Kind::Processes(Grouping::User) => Kind::Processes(Grouping::Cgroup),
            Kind::Processes(Grouping::Cgroup) => Kind::Processes(Grouping::Process),
            Kind::Cpus(Level::Cpu) => Kind::Cpus(Level::Core),
            Kind::Cpus(Level::Core) => Kind::Cpus(Level::Socket),
            Kind::Cpus(Level::Socket) if state.has_pmu() => Kind::Cpus(Level::CoreType),
            Kind::Cpus(Level::Socket | Level::CoreType) => Kind::Cpus(Level::Cpu),
        };
    }

    /// The counters of single threads are open only while their view, or the flag, asks for them.
    fn order_thread_counters(&mut self, wanted: bool, state: &State, outbox: &mut Outbox) {
        if self.subject.kind == Kind::Threads
            && state.live().is_some_and(|live| !live.request.per_thread)
        {
            self.order.send(Control::SetPerThread(wanted), outbox);
        }
    }

    fn why_no_rows(&self, state: &State) -> String {
        if !state.shows_present() {
            return "None was counted by itself in this interval, or that is no longer kept."
                .into();
        }
        match &self.order.refusal {
            Some(reason) => format::sentence(&text::printable(reason)),
            None if self.takes_targets(state) => {
                "Processes are not counted by themselves now. w shows the warnings.".into()
            }
            None => "Each is counted by itself from the next interval on…".into(),
        }
    }

    fn model(&self, state: &State) -> Option<Rc<TableModel>> {
        self.cache.get(state, self.subject)
    }

    /// The chosen column may have left with its event.
    fn sorted_by(&self, columns: &[Column]) -> usize {
        let position = |wanted| columns.iter().position(|column| *column == wanted);
        position(self.sort).or(position(Column::Cpu)).unwrap_or(0)
    }

    fn list<'a>(&self, model: &'a TableModel) -> Vec<ListedRow<'a>> {
        let columns = model.cells().columns();
        list::rows(model, &self.search, columns[self.sorted_by(&columns)], self.inverted)
    }

    fn cursor(&self, list: &[ListedRow<'_>]) -> usize {
        list.iter().position(|listed| Some(listed.row.key) == self.cursor).unwrap_or(0)
    }

    fn draw_table(&self, buffer: &mut Buffer, mut area: Rect, model: &TableModel, state: &State) {
        let (title, noun) = words::noun(self.subject.kind);
        let (cells, list) = (model.cells(), self.list(model));
        let (all, cursor) = (cells.columns(), self.cursor(&list));
        let sort = all[self.sorted_by(&all)];
        if cells.kind.is_cpus() {
            let mapped = if cells.is_text(sort) { Column::Cpu } else { sort };
            area = heat::draw(buffer, area, (cells, mapped), &model.rows, self.cursor);
        }
        let columns = cells.fitting(&all, sort, usize::from(area.width).saturating_sub(2));
        let filtering = self.search.takes_a_line(state.typing);
        let source = state.history.detail().and_then(|detail| words::source(cells.kind, detail));
        let around =
            3 + u16::from(filtering) + u16::from(source.is_some()) + model.sums.len() as u16;
        if let Some(context) = state.context() {
            area = load::draw_under(
                buffer,
                area,
                &context,
                cells.kind,
                list.len() + usize::from(around),
            );
        }
        let window = widgets::window(cursor, list.len(), area.height.saturating_sub(around));
        let notes = [
            widgets::count_note(&window, list.len(), noun),
            match all.len() - columns.len() {
                0 => String::new(),
                hidden => format!("s: {}", text::plural(hidden, "more column")),
            },
            if model.subject.totals {
                format!("totals to {}", format::clock(model.end_ns))
            } else {
                "per second".into()
            },
        ];
        let inner = widgets::pane(buffer, area, title, &widgets::join_notes(notes), true);
        let inner = self.draw_search(buffer, inner, state);
        self.draw_headings(buffer, inner, cells, &columns, sort);
        let heading = |column: &Column| {
            let position = all.iter().position(|other| other == column).unwrap_or(0);
            (cells.width(*column), Action::SortBy(position))
        };
        state.hotspots.columns(widgets::split_top(inner, 2).0, columns.iter().map(heading));
        let mut lines = 2..;
        for (at, y) in window.zip(&mut lines) {
            widgets::line(buffer, inner, y, list[at].spans(cells, &columns, at == cursor));
            state.hotspots.line(inner, y, Action::SelectRow(list[at].row.key));
            if at == cursor {
                widgets::point_at(buffer, inner, y, true);
            }
        }
        if list.is_empty() && state.typing && self.takes_targets(state) {
            let words = "None of those that ran matches. Enter makes what you typed the target.";
            widgets::line(buffer, inner, lines.next().unwrap_or_default(), faint(words));
        }
        for (row, y) in model.sums.iter().zip(lines) {
            let cells = columns.iter().map(|column| cells.cell(*column, row, theme::STRONG));
            widgets::line(buffer, inner, y, cells.collect::<Vec<_>>());
        }
        if let Some(source) = source {
            let is_rough = cells.kind != Kind::Threads
                && process_source(&state.history) != Some(ProcessSource::Switches);
            let style = if is_rough { theme::CAUTION } else { theme::FAINT };
            widgets::excerpt(buffer, widgets::split_bottom(inner, 1).1, &source, style);
        }
    }

    /// Returns the room under the search line, if that is drawn.
    fn draw_search(&self, buffer: &mut Buffer, area: Rect, state: &State) -> Rect {
        if !self.search.takes_a_line(state.typing) {
            return area;
        }
        let hint = if self.takes_targets(state) {
            "a name, pid or user; or a target: -p NAME, -C 0-3, -G CGROUP"
        } else {
            "a name or an id"
        };
        self.search.draw(buffer, area, state.typing, hint);
        widgets::below(area, 1)
    }

    fn draw_headings(
        &self,
        buffer: &mut Buffer,
        area: Rect,
        cells: Cells<'_>,
        columns: &[Column],
        sort: Column,
    ) {
        let rising = sort.is_label() != self.inverted;
        for y in 0..2 {
            let heading = |column: &Column| {
                let sorted = *column == sort;
                let arrow = if rising { "▲" } else { "▼" };
                let arrow = if sorted && y == 1 { arrow } else { "" };
                let words = format!("{arrow}{}", cells.heading(*column)[usize::from(y)]);
                cells.align(*column, &words, if sorted { theme::SELECTED } else { theme::FAINT })
            };
            widgets::line(buffer, area, y, columns.iter().map(heading).collect::<Vec<_>>());
        }
    }
}
