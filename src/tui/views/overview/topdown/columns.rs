//! The rows of the Topdown pane: a label, then for each core type a gauge, a number and, given
//! room, its history.

use std::ops::Range;
use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::Span;

use super::shares;
use crate::analysis::topdown::nodes::Node;
use crate::format::{self, ABSENT};
use crate::tui::context::DrawContext;
use crate::tui::spans::{blank, emphasis, faint, right};
use crate::tui::{stack, theme, widgets};

/// Room for `~41.2%` and the bottleneck's arrow.
const NUMBER: usize = 8;
/// What each level below the second adds to the labels.
const INDENT: usize = 2;
/// From this width on, nodes have their full titles.
const ROOM_FOR_TITLES: usize = 70;

type Spans = Vec<Span<'static>>;

pub struct Columns<'a> {
    context: &'a DrawContext<'a>,
    nodes: &'a [&'a Arc<Node>],
    full_titles: bool,
    label: usize,
    gauge: usize,
    history: usize,
}

impl<'a> Columns<'a> {
    pub fn new(context: &'a DrawContext<'a>, width: usize, nodes: &'a [&'a Arc<Node>]) -> Self {
        let depth = nodes.iter().map(|node| node.level()).max().unwrap_or(1);
        let full_titles = width >= ROOM_FOR_TITLES;
        let names = match depth {
            _ if full_titles => 25,
            1 => 11,
            _ => 16,
        };
        let label = names + INDENT * depth.saturating_sub(2);
        let each = width.saturating_sub(label) / context.setup().cores.len().max(1);
        let spare = each.saturating_sub(NUMBER);
        let history = if spare >= 24 { spare / 2 } else { 0 };
        Self { context, nodes, full_titles, label, gauge: spare - history, history }
    }

    fn cores(&self) -> Range<usize> {
        0..self.context.setup().cores.len()
    }

    /// The name, time and IPC of each core type, in three rows or, if `tight`, in two.
    pub fn core_types(&self, tight: bool) -> Vec<Spans> {
        let (cores, figures) = (&self.context.setup().cores, &self.context.frame.figures.cores);
        let ipc = self.row("  IPC", theme::ACCENT, |core| figures[core].ipc.map(format::ratio));
        if tight {
            let named_time = self.row("  Time", theme::PLAIN, |core| {
                let name = cores[core].pmu.trim_start_matches("cpu_");
                let share = figures[core].time_share.map_or(ABSENT.into(), format::whole_percent);
                Some(format!("{name} {share}"))
            });
            return vec![named_time, ipc];
        }
        vec![
            self.row("", theme::FAINT, |core| Some(cores[core].pmu.clone())),
            self.row("  Time", theme::STRONG, |core| figures[core].time_share.map(format::percent)),
            ipc,
        ]
    }

    fn row(&self, label: &str, style: Style, cell: impl Fn(usize) -> Option<String>) -> Spans {
        let width = self.gauge + NUMBER - 1;
        let mut spans = vec![Span::raw(widgets::fit(label, self.label))];
        for core in self.cores() {
            let text = widgets::fit(&cell(core).unwrap_or(ABSENT.into()), width);
            spans.extend([right(text.trim_end(), width, style), blank(self.history + 1)]);
        }
        spans
    }

    pub fn stacked_bars(&self) -> Spans {
        let indent = if self.cores().len() > 1 { self.label } else { 0 };
        let width = self.label - indent + self.gauge + NUMBER + self.history - 1;
        let mut spans = vec![blank(indent)];
        for core in self.cores() {
            let parts = shares::stacked(self.context.frame, core, self.nodes);
            if parts.is_empty() {
                spans.push(faint("·".repeat(width)));
            } else {
                spans.extend(stack::bar(&parts, width, self.context.look));
            }
            spans.push(blank(1));
        }
        spans
    }

    /// The row of the node at this position.
    pub fn node(&self, at: usize, pointed: bool) -> Spans {
        let (node, lead) = (self.nodes[at], self.lead(at));
        let name = if self.full_titles { &node.title } else { &node.short };
        let name = widgets::fit(&format!(" {name}"), self.label - lead.width());
        let style = if pointed { theme::SELECTED } else { theme::PLAIN };
        let mut spans = vec![lead, Span::styled(name, style)];
        for core in self.cores() {
            spans.extend(self.cells(node, core));
        }
        spans
    }

    /// The key to the stacked bar on level 1, and below it the branches of the tree.
    fn lead(&self, at: usize) -> Span<'static> {
        let node = self.nodes[at];
        let Some((parent, ancestors)) = node.under.split_last() else {
            let position = self.nodes[..at].iter().filter(|node| node.level() == 1).count();
            return stack::key(position, theme::node(node), self.context.look);
        };
        let has_more_children =
            |name: &str| self.nodes[at + 1..].iter().any(|later| later.parent() == Some(name));
        let mut branches = String::from("  ");
        for ancestor in ancestors {
            branches += if has_more_children(ancestor) { "│ " } else { "  " };
        }
        faint(branches + if has_more_children(parent) { "├" } else { "└" })
    }

    fn cells(&self, node: &Node, core: usize) -> Spans {
        let (frame, colour) = (self.context.frame, theme::node(node));
        let breakdown = shares::breakdown(frame, core);
        let figure = breakdown.and_then(|breakdown| shares::figure(breakdown, node));
        let (flag, style) = match breakdown {
            Some(breakdown) if breakdown.problem.is_some() => ("!", theme::BAD),
            Some(breakdown) if shares::leads_to_bottleneck(breakdown, node) => ("◀", colour.bold()),
            _ if node.level() == 1 => (" ", theme::STRONG),
            _ => (" ", theme::PLAIN),
        };
        let drawn = shares::share(frame, core, node).unwrap_or(0.0);
        let mut spans = widgets::bar(drawn, self.gauge, colour).to_vec();
        let number = figure.map_or(format!("{ABSENT} "), |figure| format::percent(figure) + flag);
        spans.push(right(&number, NUMBER, emphasis(figure, style)));
        if self.history > 0 {
            let width = self.history - 2;
            let values = self.context.series(width, |frame| shares::share(frame, core, node));
            let line = widgets::sparkline(&values, 1.0, width);
            spans.push(Span::styled(format!(" {line} "), colour));
        }
        spans
    }
}
