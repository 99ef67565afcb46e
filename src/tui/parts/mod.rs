//! The Threads and CPUs views: one sortable table of the target's parts.

mod columns;
mod heat;
mod sheet;

use std::cell::RefCell;
use std::rc::Rc;

use columns::{Cells, Column};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;
use sheet::{Sheet, Subject};

use super::format::{self, faint};
use super::history::History;
use super::keys::Motion;
use super::scene::Explanation;
use super::search::Search;
use super::{theme, widgets};
use crate::analysis::rows::{Key, Level, Row};
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Sort { forward: bool },
    Invert,
    Totals,
    Level,
}

#[derive(Debug)]
pub struct View {
    pub search: Search,
    subject: Subject,
    sort: Column,
    inverted: bool,
    /// Once the user moves it, the cursor stays with its row as the order changes.
    cursor: Option<Key>,
    /// With the history's stamp for it.
    kept: RefCell<Option<(u64, Rc<Sheet>)>>,
}

/// A row of the table, and whether its figures are the totals of a thread that is gone.
type Listed<'a> = (&'a Row, bool);

impl View {
    pub fn threads() -> Self {
        Self {
            search: Search::default(),
            subject: Subject { level: None, totals: false },
            sort: Column::Cpu,
            inverted: false,
            cursor: None,
            kept: RefCell::default(),
        }
    }

    pub fn cpus() -> Self {
        let subject = Subject { level: Some(Level::Cpu), totals: false };
        Self { subject, sort: Column::Id, ..Self::threads() }
    }

    fn sheet(&self, history: &History) -> Option<Rc<Sheet>> {
        let totals = self.subject.totals || history.shows_whole_run();
        let (stamp, subject) = (history.stamp()?, Subject { totals, ..self.subject });
        let mut kept = self.kept.borrow_mut();
        kept.take_if(|(known, sheet)| (*known, sheet.subject) != (stamp, subject));
        if kept.is_none() {
            *kept = Some((stamp, Rc::new(Sheet::new(history, subject)?)));
        }
        kept.as_ref().map(|(_, sheet)| sheet.clone())
    }

    /// The chosen column may have left with its event.
    fn sorted_by(&self, columns: &[Column]) -> usize {
        let position = |wanted| columns.iter().position(|column| *column == wanted);
        position(self.sort).or(position(Column::Cpu)).unwrap_or(0)
    }

    fn list<'a>(&self, sheet: &'a Sheet) -> Vec<Listed<'a>> {
        let (cells, matches) = (sheet.cells(), self.search.matcher());
        let columns = cells.columns();
        let sort = columns[self.sorted_by(&columns)];
        let present = sheet.rows.iter().map(|row| (row, false));
        let mut list: Vec<_> = present.chain(sheet.gone.iter().map(|row| (row, true))).collect();
        if !self.search.text().is_empty() {
            list.retain(|(row, _)| match row.key {
                Key::Thread { tid, .. } => matches(&[&row.name, &tid.to_string()]),
                _ => matches(&[&row.name]),
            });
        }
        list.sort_by(|(one, one_gone), (other, other_gone)| {
            let order = cells.order(sort, one, other);
            one_gone.cmp(other_gone).then(if self.inverted { order.reverse() } else { order })
        });
        list
    }

    fn cursor(&self, list: &[Listed<'_>]) -> usize {
        list.iter().position(|(row, _)| Some(row.key) == self.cursor).unwrap_or(0)
    }

    pub fn go(&mut self, motion: Motion, history: &History) {
        let Some(sheet) = self.sheet(history) else { return };
        let list = self.list(&sheet);
        self.cursor = list.get(motion.from(self.cursor(&list), list.len())).map(|(row, _)| row.key);
    }

    pub fn act(&mut self, action: Action, history: &History) {
        match action {
            Action::Sort { forward } => {
                let Some(sheet) = self.sheet(history) else { return };
                let columns = sheet.cells().columns();
                let step = if forward { 1 } else { columns.len() - 1 };
                self.sort = columns[(self.sorted_by(&columns) + step) % columns.len()];
                (self.inverted, self.cursor) = (false, None);
            }
            Action::Invert => (self.inverted, self.cursor) = (!self.inverted, None),
            Action::Totals => self.subject.totals ^= true,
            Action::Level => {
                let typed = history.latest().is_some_and(|frame| !frame.setup.cores.is_empty());
                self.subject.level = self.subject.level.map(|level| match level {
                    Level::Cpu => Level::Core,
                    Level::Core => Level::Socket,
                    Level::Socket if typed => Level::CoreType,
                    Level::Socket | Level::CoreType => Level::Cpu,
                });
            }
        }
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

    /// `excuse` stands in if there are no rows.
    pub fn draw(
        &self,
        buffer: &mut Buffer,
        mut area: Rect,
        history: &History,
        typing: bool,
        excuse: &str,
    ) {
        let (title, noun) = self.noun();
        let Some(sheet) = self.sheet(history) else {
            let inner = widgets::pane(buffer, area, title, "", true);
            widgets::paragraph(buffer, inner, excuse, theme::PLAIN);
            return;
        };
        let (cells, list) = (sheet.cells(), self.list(&sheet));
        let (all, cursor) = (cells.columns(), self.cursor(&list));
        let sort = all[self.sorted_by(&all)];
        if !cells.threads {
            let mapped = if cells.is_text(sort) { Column::Cpu } else { sort };
            area = heat::draw(buffer, area, (cells, mapped), &sheet.rows, self.cursor);
        }
        let columns = fitting(cells, &all, sort, usize::from(area.width).saturating_sub(2));
        let filtering = typing || !self.search.text().is_empty();
        let cost = cost_line(history).filter(|_| cells.threads);
        let around = 3 + u16::from(filtering) + u16::from(cost.is_some()) + sheet.sums.len() as u16;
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
            match sheet.subject.totals {
                true => format!("totals to {}", format::clock(sheet.end_ns)),
                false => "per second".into(),
            },
        ];
        let notes: Vec<String> = notes.into_iter().filter(|note| !note.is_empty()).collect();
        let mut inner = widgets::pane(buffer, area, title, &notes.join(" · "), true);
        if filtering {
            self.search.draw(buffer, inner, typing, "a name or an id");
            inner = widgets::below(inner, 1);
        }
        self.draw_headings(buffer, inner, cells, &columns, sort);
        let mut lines = 2..;
        for (at, y) in window.zip(&mut lines) {
            widgets::line(buffer, inner, y, spans(cells, &columns, list[at], at == cursor));
            if at == cursor {
                widgets::point_at(buffer, inner, y, true);
            }
        }
        for (row, y) in sheet.sums.iter().zip(lines) {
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

    pub fn explain(&self, history: &History) -> Explanation {
        let mut explanation = Explanation { title: self.noun().0.into(), paragraphs: Vec::new() };
        if let Some(sheet) = self.sheet(history) {
            let list = self.list(&sheet);
            if let Some((row, gone)) = list.get(self.cursor(&list)) {
                explanation.title = row.name.to_string();
                explanation.paragraphs = explain_row(&sheet, row, *gone);
            }
        }
        explanation.paragraphs.push(match self.subject.level {
            None => "Each thread has counters of its own while this view is open. They slow its \
                 context switches and compete for the PMU. \"other\" is what no row caught: the \
                 first moments of new threads, and the time in which this view was closed."
                .into(),
            Some(_) => "The heat map shows the sorted column, or else how busy each is; × marks \
                 one that is offline or has no figure. A sum's BUSY is the mean of its CPUs."
                .into(),
        });
        explanation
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

fn spans(
    cells: Cells<'_>,
    columns: &[Column],
    (row, gone): Listed<'_>,
    selected: bool,
) -> Vec<Span<'static>> {
    let style = match (selected, row.ended) {
        (true, _) => theme::SELECTED,
        (false, true) => theme::FAINT,
        (false, false) => theme::PLAIN,
    };
    let names = |column: &&Column| matches!(column, Column::Id | Column::Name);
    let instead = match gone {
        true => Some("  exited; t shows its totals"),
        false => (row.ended && !cells.threads && cells.seconds.is_some()).then_some(" offline"),
    };
    let shown = columns.iter().filter(|column| instead.is_none() || names(column));
    let mut spans: Vec<_> = shown.map(|column| cells.cell(*column, row, style)).collect();
    spans.extend(
        instead
            .or(row.ended.then_some(if cells.threads { " exited" } else { " offline" }))
            .map(faint),
    );
    spans
}

fn cost_line(history: &History) -> Option<String> {
    let own = history.detail()?.per_thread.as_ref()?;
    Some(format!(
        "These rows take {} and {} a tick, and slow the target.",
        text::plural(own.descriptors as usize, "descriptor"),
        text::nanoseconds(own.cost_ns as f64)
    ))
}

fn explain_row(sheet: &Sheet, row: &Row, gone: bool) -> Vec<String> {
    let cells = Cells { seconds: sheet.cells().seconds.filter(|_| !gone), ..sheet.cells() };
    let when = match cells.seconds {
        Some(_) => format!("Per second, over {}:", format::span(sheet.elapsed_ns)),
        None if row.ended && cells.threads => "It has exited. Its totals:".into(),
        None => "In total:".into(),
    };
    let line = |column| {
        let value = match column {
            Column::Id | Column::Name | Column::Bottleneck => return None,
            Column::Counter(index) => row.figures.counts[index]
                .reason(&cells.setup.counters[index])
                .map(ToString::to_string),
            Column::Cpu | Column::Ipc => None,
        };
        let value = value.unwrap_or_else(|| cells.number(column, cells.figure(column, row)));
        Some(format!("  {} {value:>8}", widgets::fit(cells.title(column), 32)))
    };
    let lines = [when].into_iter().chain(cells.columns().into_iter().filter_map(line));
    let advice = row
        .figures
        .bottleneck(cells.setup)
        .map(|node| format!("{}. {} {}", node.title, node.meaning, node.advice));
    [lines.collect::<Vec<_>>().join("\n")].into_iter().chain(advice).collect()
}
