//! The Threads and CPUs views: one sortable table of threads, or of CPUs and their sums.

mod columns;
mod heat;
mod model;
mod row;

use std::cell::RefCell;
use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use self::columns::{Cells, Column};
use self::model::{Subject, TableModel};
use self::row::ListedRow;
use crate::analysis::rows::{Key, Level};
use crate::analysis::setup::Target;
use crate::sampler::{Control, OrderId};
use crate::tui::editing::Edit;
use crate::tui::history::History;
use crate::tui::keys::{self, Action, Section, Tab};
use crate::tui::order::{Order, Outbox, Reply};
use crate::tui::search::Search;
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
    /// The latest rows, with the number of their interval.
    kept: RefCell<Option<(u64, Rc<TableModel>)>>,
    /// The latest order for the counters of single threads.
    order: Option<OrderId>,
    /// Why that order was refused.
    refusal: Option<String>,
}

impl View for TableView {
    fn tab(&self) -> Tab {
        if self.lists_threads() { Tab::THREADS } else { Tab::CPUS }
    }

    fn is_offered(&self, state: &State) -> bool {
        if self.lists_threads() {
            !matches!(state.target(), Some(Target::Cpus(_)))
        } else {
            state.target().is_some_and(Target::is_per_cpu)
        }
    }

    fn keys(&self, _: &State) -> &'static [Section] {
        if self.lists_threads() { &[keys::TABLE] } else { &[keys::CPUS, keys::TABLE] }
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
        if let Reply::Refused(reason) = reply
            && self.order == Some(id)
        {
            self.refusal = Some(reason.clone());
        }
    }

    fn act(&mut self, action: Action, state: &State, _: &mut Outbox) -> Option<Edit> {
        match action {
            Action::Move(motion) => {
                let model = self.model(&state.history)?;
                let list = self.list(&model);
                let position = motion.from(self.cursor(&list), list.len());
                self.cursor = list.get(position).map(|listed| listed.row.key);
            }
            Action::Sort { forward } => {
                let columns = self.model(&state.history)?.cells().columns();
                let step = if forward { 1 } else { columns.len() - 1 };
                self.sort = columns[(self.sorted_by(&columns) + step) % columns.len()];
                (self.inverted, self.cursor) = (false, None);
            }
            Action::Invert => (self.inverted, self.cursor) = (!self.inverted, None),
            Action::Totals => self.subject.totals = !self.subject.totals,
            Action::SumCpus => {
                let has_types = state.setup.as_ref().is_some_and(|setup| !setup.cores.is_empty());
                self.subject.level = Some(match self.subject.level? {
                    Level::Cpu => Level::Core,
                    Level::Core => Level::Socket,
                    Level::Socket if has_types => Level::CoreType,
                    Level::Socket | Level::CoreType => Level::Cpu,
                });
            }
            _ => {}
        }
        None
    }

    fn explain(&self, state: &State) -> Option<Explanation> {
        let mut explanation = Explanation { title: self.noun().0.into(), paragraphs: Vec::new() };
        if let Some(model) = self.model(&state.history) {
            let list = self.list(&model);
            if let Some(listed) = list.get(self.cursor(&list)) {
                explanation.title = listed.row.name.to_string();
                explanation.paragraphs = listed.explain(&model);
            }
        }
        let background = if self.lists_threads() {
            "Each thread has counters of its own while this view is open. They slow its context \
             switches and compete for the PMU. \"other\" is what no row caught: the first moments \
             of new threads, and the time in which this view was closed."
        } else {
            "The heat map shows the sorted column, or else how busy each is; × marks one that is \
             offline or has no figure. A sum's BUSY is the mean of its CPUs."
        };
        explanation.paragraphs.push(background.into());
        Some(explanation)
    }

    fn draw(&self, buffer: &mut Buffer, area: Rect, state: &State) {
        if state.context().is_none() {
            view::draw_no_interval(buffer, area, state);
        } else if let Some(model) = self.model(&state.history) {
            self.draw_table(buffer, area, &model, state);
        } else {
            let inner = widgets::pane(buffer, area, self.noun().0, "", true);
            widgets::paragraph(buffer, inner, &self.why_no_rows(state), theme::PLAIN);
        }
    }
}

impl TableView {
    pub fn threads() -> Self {
        Self {
            search: Search::default(),
            subject: Subject { level: None, totals: false },
            sort: Column::Cpu,
            inverted: false,
            cursor: None,
            kept: RefCell::default(),
            order: None,
            refusal: None,
        }
    }

    pub fn cpus() -> Self {
        let subject = Subject { level: Some(Level::Cpu), totals: false };
        Self { subject, sort: Column::Id, ..Self::threads() }
    }

    fn lists_threads(&self) -> bool {
        self.subject.level.is_none()
    }

    /// The counters of single threads are open only while their view, or the flag, asks for them.
    fn order_thread_counters(&mut self, wanted: bool, state: &State, outbox: &mut Outbox) {
        if self.lists_threads() && state.live().is_some_and(|live| !live.request.per_thread) {
            self.refusal = None;
            self.order = Some(outbox.order(Order::Sampler(Control::SetPerThread(wanted))));
        }
    }

    fn why_no_rows(&self, state: &State) -> String {
        let counting = state.is_live() && state.ending.is_none() && state.history.shows_latest();
        if !counting {
            return "None was counted by itself in this interval, or that is no longer kept."
                .into();
        }
        match &self.refusal {
            Some(reason) => format::sentence(&text::printable(reason)),
            None => "Each is counted by itself from the next interval on…".into(),
        }
    }

    fn model(&self, history: &History) -> Option<Rc<TableModel>> {
        let totals = self.subject.totals || history.shows_whole_run();
        let (stamp, subject) = (history.stamp()?, Subject { totals, ..self.subject });
        let mut kept = self.kept.borrow_mut();
        kept.take_if(|(known, model)| (*known, model.subject) != (stamp, subject));
        if kept.is_none() {
            *kept = Some((stamp, Rc::new(TableModel::new(history, subject)?)));
        }
        kept.as_ref().map(|(_, model)| model.clone())
    }

    /// The chosen column may have left with its event.
    fn sorted_by(&self, columns: &[Column]) -> usize {
        let position = |wanted| columns.iter().position(|column| *column == wanted);
        position(self.sort).or(position(Column::Cpu)).unwrap_or(0)
    }

    fn list<'a>(&self, model: &'a TableModel) -> Vec<ListedRow<'a>> {
        let (cells, matches) = (model.cells(), self.search.matcher());
        let columns = cells.columns();
        let compare = cells.comparator(columns[self.sorted_by(&columns)]);
        let present = model.rows.iter().map(|row| ListedRow { row, gone: false });
        let gone = model.gone.iter().map(|row| ListedRow { row, gone: true });
        let mut list: Vec<_> = present.chain(gone).collect();
        if !self.search.text().is_empty() {
            list.retain(|ListedRow { row, .. }| match row.key {
                Key::Thread { tid, .. } => matches(&[&row.name, &tid.to_string()]),
                _ => matches(&[&row.name]),
            });
        }
        list.sort_by(|one, other| {
            let order = compare(one.row, other.row);
            one.gone.cmp(&other.gone).then(if self.inverted { order.reverse() } else { order })
        });
        list
    }

    fn cursor(&self, list: &[ListedRow<'_>]) -> usize {
        list.iter().position(|listed| Some(listed.row.key) == self.cursor).unwrap_or(0)
    }

    fn noun(&self) -> (&'static str, &'static str) {
        match self.subject.level {
            None => ("Threads", "thread"),
            Some(Level::Cpu) => ("CPUs", "CPU"),
            Some(Level::Core) => ("Cores", "core"),
            Some(Level::Socket) => ("Sockets", "socket"),
            Some(Level::CoreType) => ("Core types", "core type"),
        }
    }

    fn draw_table(&self, buffer: &mut Buffer, mut area: Rect, model: &TableModel, state: &State) {
        let ((title, noun), typing) = (self.noun(), state.typing);
        let (cells, list) = (model.cells(), self.list(model));
        let (all, cursor) = (cells.columns(), self.cursor(&list));
        let sort = all[self.sorted_by(&all)];
        if !cells.threads {
            let mapped = if cells.is_text(sort) { Column::Cpu } else { sort };
            area = heat::draw(buffer, area, (cells, mapped), &model.rows, self.cursor);
        }
        let columns = fitting(cells, &all, sort, usize::from(area.width).saturating_sub(2));
        let filtering = typing || !self.search.text().is_empty();
        let cost = if cells.threads { cost_line(&state.history) } else { None };
        let around = 3 + u16::from(filtering) + u16::from(cost.is_some()) + model.sums.len() as u16;
        let window = widgets::window(cursor, list.len(), area.height.saturating_sub(around));
        let notes = [
            match widgets::window_note(&window, list.len()) {
                part if part.is_empty() => text::plural(list.len(), noun),
                part => part,
            },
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
        let mut inner = widgets::pane(buffer, area, title, &widgets::join_notes(notes), true);
        if filtering {
            self.search.draw(buffer, inner, typing, "a name or an id");
            inner = widgets::below(inner, 1);
        }
        self.draw_headings(buffer, inner, cells, &columns, sort);
        let mut lines = 2..;
        for (at, y) in window.zip(&mut lines) {
            widgets::line(buffer, inner, y, list[at].spans(cells, &columns, at == cursor));
            if at == cursor {
                widgets::point_at(buffer, inner, y, true);
            }
        }
        for (row, y) in model.sums.iter().zip(lines) {
            let cells = columns.iter().map(|column| cells.cell(*column, row, theme::STRONG));
            widgets::line(buffer, inner, y, cells.collect::<Vec<_>>());
        }
        if let Some(cost) = cost {
            widgets::excerpt(buffer, widgets::split_bottom(inner, 1).1, &cost, theme::FAINT);
        }
    }

    fn draw_headings(
        &self,
        buffer: &mut Buffer,
        area: Rect,
        cells: Cells<'_>,
        columns: &[Column],
        sort: Column,
    ) {
        let rising = matches!(sort, Column::Id | Column::Name) != self.inverted;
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

/// The leading columns, then as many counters as fit, with the sorted one among them.
fn fitting(cells: Cells<'_>, all: &[Column], sort: Column, room: usize) -> Vec<Column> {
    let mut columns = all.to_vec();
    let mut used: usize = all.iter().map(|column| cells.width(*column)).sum();
    let first_counter = all.iter().position(|column| matches!(column, Column::Counter(_)));
    while used > room && columns.len() > 1 {
        let spare = first_counter
            .filter(|first| first + 1 < columns.len() && columns.last() == Some(&sort));
        used -= cells.width(columns.remove(spare.unwrap_or(columns.len() - 1)));
    }
    columns
}

fn cost_line(history: &History) -> Option<String> {
    let own = history.detail()?.per_thread.as_ref()?;
    Some(format!(
        "These rows take {} and {} a tick, and slow the target.",
        text::plural(own.descriptors as usize, "descriptor"),
        text::nanoseconds(own.cost_ns as f64)
    ))
}
