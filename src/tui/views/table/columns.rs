//! The columns of the Threads and CPUs tables.

use std::cmp::Ordering;

use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use crate::analysis::figures::Figure;
use crate::analysis::ids::CounterId;
use crate::analysis::rows::{Key, Row};
use crate::analysis::setup::Setup;
use crate::format::{self, ABSENT};
use crate::tui::context::countable_metric;
use crate::tui::spans::{emphasis, right};
use crate::tui::{theme, tree, widgets};

const NUMBER: usize = 8;
const LONGEST_HEADING: usize = 18;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Id,
    Name,
    Cpu,
    Ipc,
    Bottleneck,
    Counter(CounterId),
}

/// What the cells of one table depend on.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub setup: &'a Setup,
    /// The length of the interval for rates, and none for totals.
    pub seconds: Option<f64>,
    pub threads: bool,
}

impl Cells<'_> {
    /// Those in which this machine can have a figure.
    pub fn columns(&self) -> Vec<Column> {
        let setup = self.setup;
        let mut columns = vec![Column::Id];
        if self.threads {
            columns.push(Column::Name);
        }
        columns.push(Column::Cpu);
        if countable_metric(setup, "ipc").is_some() {
            columns.push(Column::Ipc);
        }
        if setup.cores.iter().any(|core| core.topdown.is_some()) {
            columns.push(Column::Bottleneck);
        }
        for (id, counter) in CounterId::enumerate(setup.requested()) {
            if counter.unavailable.is_none() {
                columns.push(Column::Counter(id));
            }
        }
        columns
    }

    pub fn title(&self, column: Column) -> &str {
        match column {
            Column::Id if self.threads => "TID",
            Column::Id | Column::Name => "NAME",
            Column::Cpu if self.threads => "CPU",
            Column::Cpu => "BUSY",
            Column::Ipc => "IPC",
            Column::Bottleneck => "BOTTLENECK",
            Column::Counter(id) => &self.setup.counters[id].name,
        }
    }

    /// The title in two rows, broken where that makes it narrowest.
    pub fn heading(&self, column: Column) -> [&str; 2] {
        let title = self.title(column);
        if title.len() <= NUMBER {
            return ["", title];
        }
        let breaks = title.match_indices(['-', '.', ':', '_', '/']).map(|(at, _)| at + 1);
        let at = breaks.min_by_key(|at| (*at).max(title.len() - at));
        title.split_at(at.unwrap_or(0)).into()
    }

    /// With the gap before it, and room for the sorting arrow.
    pub fn width(&self, column: Column) -> usize {
        match column {
            Column::Id if self.threads => 7,
            Column::Id => 12,
            Column::Name => 17,
            Column::Cpu => 8,
            Column::Ipc => 7,
            Column::Bottleneck => 14,
            Column::Counter(_) => {
                let [upper, lower] = self.heading(column);
                1 + upper.width().max(lower.width() + 1).clamp(NUMBER, LONGEST_HEADING)
            }
        }
    }

    pub fn is_text(&self, column: Column) -> bool {
        matches!(column, Column::Name | Column::Bottleneck)
            || (column == Column::Id && !self.threads)
    }

    /// `text` as wide as its column.
    pub fn align(&self, column: Column, text: &str, style: Style) -> Span<'static> {
        let width = self.width(column);
        let gap = match column {
            Column::Id => "",
            _ if self.is_text(column) => "  ",
            _ => " ",
        };
        let text = widgets::fit(text, width - gap.len());
        if self.is_text(column) {
            Span::styled(format!("{gap}{text}"), style)
        } else {
            right(text.trim_end(), width, style)
        }
    }

    pub fn figure(&self, column: Column, row: &Row) -> Option<Figure> {
        match column {
            Column::Id | Column::Name | Column::Bottleneck => None,
            Column::Cpu => {
                let share = row.cpu_share?;
                Some(Figure { value: share.value / f64::from(row.cpus.max(1)), ..share })
            }
            Column::Ipc => row.ipc(self.setup),
            Column::Counter(id) => {
                let count = row.figures.counts[id].figure()?;
                match self.seconds {
                    Some(seconds) if !self.setup.counters[id].unit.gauge => {
                        (seconds > 0.0).then(|| Figure { value: count.value / seconds, ..count })
                    }
                    _ => Some(count),
                }
            }
        }
    }

    pub fn number(&self, column: Column, figure: Option<Figure>) -> String {
        match (column, figure) {
            (Column::Counter(id), _) => format::amount(&self.setup.counters[id].unit, figure),
            (Column::Ipc, Some(ipc)) => format::ratio(ipc),
            (_, figure) => figure.map_or(ABSENT.into(), format::percent),
        }
    }

    /// `name_style` is for the cells that say which row it is.
    pub fn cell(&self, column: Column, row: &Row, name_style: Style) -> Span<'static> {
        let figure = self.figure(column, row);
        let (text, style) = match (column, row.key) {
            (Column::Id, Key::Thread { tid, .. }) => (tid.to_string(), name_style),
            (Column::Id, _) if self.threads => (String::new(), name_style),
            (Column::Id | Column::Name, _) => (row.name.to_string(), name_style),
            (Column::Bottleneck, _) => match row.figures.bottleneck(self.setup) {
                Some(node) => (node.short.clone(), theme::node(node)),
                None => (no_bottleneck(row).into(), theme::FAINT),
            },
            (Column::Cpu, _) => (self.number(column, figure), emphasis(figure, theme::STRONG)),
            (Column::Ipc, _) => (self.number(column, figure), emphasis(figure, theme::ACCENT)),
            _ => (self.number(column, figure), emphasis(figure, theme::PLAIN)),
        };
        self.align(column, &text, style)
    }

    /// Orders rows by one column. Names and ids run upwards, and figures downwards.
    pub fn comparator(self, column: Column) -> impl Fn(&Row, &Row) -> Ordering {
        let nodes = tree::nodes(self.setup);
        let place = move |row: &Row| {
            let worst = row.figures.bottleneck(self.setup)?;
            nodes.iter().position(|node| node.name == worst.name)
        };
        let value = move |row: &Row| {
            self.figure(column, row).map_or(f64::NEG_INFINITY, |figure| figure.value)
        };
        move |one, other| match column {
            Column::Id => one.key.cmp(&other.key),
            Column::Name => one.name.cmp(&other.name),
            Column::Bottleneck => place(other).cmp(&place(one)),
            _ => value(other).total_cmp(&value(one)),
        }
    }
}

fn no_bottleneck(row: &Row) -> &'static str {
    let breakdowns = row.figures.cores.iter().flat_map(|core| &core.topdown);
    match breakdowns.map(|breakdown| breakdown.problem.is_some()).max() {
        None => ABSENT,
        Some(true) => "invalid",
        Some(false) => "none",
    }
}
