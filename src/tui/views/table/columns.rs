//! The columns of the Threads, Processes and CPUs tables.

use std::cmp::Ordering;

use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use crate::analysis::figures::Figure;
use crate::analysis::ids::CounterId;
use crate::analysis::rows::{Grouping, Key, Level, Row};
use crate::analysis::setup::Setup;
use crate::format::{self, ABSENT};
use crate::tui::context::countable_metric;
use crate::tui::spans::{emphasis, right};
use crate::tui::{theme, tree, widgets};

const NUMBER: usize = 8;
/// A longer name of an event takes two rows.
const LONGEST_IN_ONE_ROW: usize = 12;
const LONGEST_HEADING: usize = 18;
/// From this share of the time on, waiting for a CPU stands out.
const LONG_WAIT: f64 = 0.25;

/// What the rows of a table stand for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Threads,
    Processes(Grouping),
    Cpus(Level),
}

impl Kind {
    pub fn is_cpus(self) -> bool {
        matches!(self, Self::Cpus(_))
    }

    /// The columns that say which row it is.
    fn labels(self) -> &'static [Column] {
        match self {
            Self::Threads => &[Column::Id, Column::Name],
            Self::Processes(Grouping::Process) => &[Column::Id, Column::User, Column::Name],
            Self::Processes(Grouping::Name) => &[Column::Name, Column::User],
            Self::Processes(Grouping::User | Grouping::Cgroup) => &[Column::Name],
            Self::Cpus(_) => &[Column::Id],
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Id,
    User,
    Name,
    Cpu,
    Waiting,
    Ipc,
    Bottleneck,
    Counter(CounterId),
}

impl Column {
    pub fn is_label(self) -> bool {
        matches!(self, Self::Id | Self::User | Self::Name)
    }
}

/// What the cells of one table depend on.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub setup: &'a Setup,
    /// The length of the interval for rates, and none for totals.
    pub seconds: Option<f64>,
    pub kind: Kind,
    /// Only the processes of this user may be counted.
    pub only_user: Option<&'a str>,
}

impl Cells<'_> {
    /// Those in which this machine can have a figure.
    pub fn columns(&self) -> Vec<Column> {
        let setup = self.setup;
        let mut columns = self.kind.labels().to_vec();
        columns.push(Column::Cpu);
        if !self.kind.is_cpus() {
            columns.push(Column::Waiting);
        }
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

    /// Those of `all` that fit: the leading ones, then some counters, and always `sort`.
    pub fn fitting(&self, all: &[Column], sort: Column, room: usize) -> Vec<Column> {
        let mut columns = all.to_vec();
        let mut used: usize = all.iter().map(|column| self.width(*column)).sum();
        let first_counter = all.iter().position(|column| matches!(column, Column::Counter(_)));
        while used > room && columns.len() > 1 {
            let last = columns.len() - 1;
            let spare = match first_counter {
                _ if columns[last] != sort => last,
                Some(first) if first < last => first,
                _ => last - 1,
            };
            used -= self.width(columns.remove(spare));
        }
        columns
    }

    pub fn title(&self, column: Column) -> &str {
        match column {
            Column::Id | Column::Name => match (column, self.kind) {
                (Column::Id, Kind::Threads) => "TID",
                (Column::Id, Kind::Processes(_)) => "PID",
                (_, Kind::Processes(Grouping::User)) => "USER",
                (_, Kind::Processes(Grouping::Cgroup)) => "CGROUP",
                _ => "NAME",
            },
            Column::User => "USER",
            Column::Cpu if self.kind.is_cpus() => "BUSY",
            Column::Cpu => "CPU",
            Column::Waiting => "WAIT",
            Column::Ipc => "IPC",
            Column::Bottleneck => "BOTTLENECK",
            Column::Counter(id) => &self.setup.counters[id].name,
        }
    }

    /// The title in two rows, broken where that makes it narrowest.
    pub fn heading(&self, column: Column) -> [&str; 2] {
        let title = self.title(column);
        if title.len() <= LONGEST_IN_ONE_ROW {
            return ["", title];
        }
        let breaks = title.match_indices(['-', '.', ':', '_', '/']).map(|(at, _)| at + 1);
        let at = breaks.min_by_key(|at| (*at).max(title.len() - at));
        title.split_at(at.unwrap_or(0)).into()
    }

    /// With the gap before it, and room for the sorting arrow.
    pub fn width(&self, column: Column) -> usize {
        match column {
            Column::Id if self.kind.is_cpus() => 12,
            Column::Id => 7,
            Column::User => 11,
            Column::Name => match self.kind {
                Kind::Processes(Grouping::Cgroup) => 40,
                Kind::Processes(_) => 20,
                _ => 17,
            },
            Column::Cpu | Column::Waiting => 8,
            Column::Ipc => 7,
            Column::Bottleneck => 14,
            Column::Counter(_) => {
                let [upper, lower] = self.heading(column);
                1 + upper.width().max(lower.width() + 1).clamp(NUMBER, LONGEST_HEADING)
            }
        }
    }

    pub fn is_text(&self, column: Column) -> bool {
        matches!(column, Column::User | Column::Name | Column::Bottleneck)
            || (column == Column::Id && self.kind.is_cpus())
    }

    /// `text` as wide as its column.
    pub fn align(&self, column: Column, text: &str, style: Style) -> Span<'static> {
        let width = self.width(column);
        let gap = match column {
            _ if column == self.kind.labels()[0] => "",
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
            Column::Id | Column::User | Column::Name | Column::Bottleneck => None,
            Column::Waiting => row.waiting_share(),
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
            (Column::Id, Key::Thread { tid: id, .. } | Key::Process { pid: id @ 1.., .. }) => {
                (id.to_string(), name_style)
            }
            (Column::Id, Key::Exited(_)) => ("exited".into(), name_style),
            (Column::Id, _) if !self.kind.is_cpus() => (String::new(), name_style),
            (Column::Id | Column::Name, _) => (self.name(row), name_style),
            (Column::User, _) => (user(row).into(), name_style),
            (Column::Waiting, _) => {
                let is_long = figure.is_some_and(|waiting| waiting.value >= LONG_WAIT);
                let style = if is_long { theme::CAUTION } else { theme::PLAIN };
                (self.number(column, figure), emphasis(figure, style))
            }
            (Column::Bottleneck, _) => match row.figures.bottleneck(self.setup) {
                Some(node) => (node.short.clone(), theme::node(node)),
                None => (no_bottleneck(row).into(), theme::FAINT),
            },
            (Column::Cpu, _) if self.kind.is_cpus() => {
                let load = theme::load(figure.map_or(0.0, |busy| busy.value));
                (self.number(column, figure), emphasis(figure, load.bold()))
            }
            (Column::Cpu, _) => (self.number(column, figure), emphasis(figure, theme::STRONG)),
            (Column::Ipc, _) => (self.number(column, figure), emphasis(figure, theme::ACCENT)),
            _ => (self.number(column, figure), emphasis(figure, theme::PLAIN)),
        };
        self.align(column, &text, style)
    }

    pub fn may_not_count(&self, row: &Row) -> bool {
        let owner = user(row);
        self.only_user.is_some_and(|own| !owner.is_empty() && owner != own)
    }

    /// A long name gives way to the number of its processes.
    fn name(&self, row: &Row) -> String {
        let title = row.title();
        let count = title.strip_prefix(&*row.name).unwrap_or_default();
        if count.is_empty() {
            return title.into();
        }
        let room = self.width(Column::Name).saturating_sub(2 + count.width());
        widgets::fit(&row.name, room).trim_end().to_owned() + count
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
            Column::User => user(one).cmp(user(other)),
            Column::Name => one.name.cmp(&other.name),
            Column::Bottleneck => place(other).cmp(&place(one)),
            _ => value(other).total_cmp(&value(one)),
        }
    }
}

/// Empty where it is unknown, or where the processes of a row differ.
fn user(row: &Row) -> &str {
    row.process.as_ref().and_then(|facts| facts.user.as_deref()).unwrap_or_default()
}

fn no_bottleneck(row: &Row) -> &'static str {
    let breakdowns = row.figures.cores.iter().flat_map(|core| &core.topdown);
    match breakdowns.map(|breakdown| breakdown.problem.is_some()).max() {
        None => ABSENT,
        Some(true) => "invalid",
        Some(false) => "none",
    }
}
