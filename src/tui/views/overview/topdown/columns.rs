//! The rows of the Topdown pane: a label, then for each core type a gauge, a number and, given
//! room, its history.

use std::ops::Range;
use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::Span;

use super::outline::{self, Outline};
use super::shares;
use crate::analysis::topdown::nodes::{Node, NodeUnit};
use crate::format::{self, ABSENT};
use crate::tui::context::DrawContext;
use crate::tui::spans::{blank, emphasis, faint, right};
use crate::tui::{stack, theme, widgets};

/// Room for `~41.2%` and the bottleneck's arrow.
const NUMBER: usize = 8;
/// With the gap after it. Fewer cells could not tell a small share from a large one.
const NARROWEST_GAUGE: usize = 5;
const SHORT_NAMES: usize = 16;
/// What each level below the second adds to the labels.
const INDENT: usize = 2;
/// After the name of a node that can be opened.
const CLOSED: &str = " +";
/// What a unit and an age take of a gauge, given room.
const CAPTION: usize = 22;
/// From this width on, nodes have their full titles.
const ROOM_FOR_TITLES: usize = 70;

/// For the two upper levels, with a gauge for each core type.
pub fn least_width(cores: usize) -> u16 {
    (SHORT_NAMES + cores.min(8) * (NARROWEST_GAUGE + NUMBER)) as u16
}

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
            _ => SHORT_NAMES,
        };
        let has_steps = outline::methods(context.setup()).any(|method| method.steps.is_some());
        let marks = if has_steps { CLOSED.len() } else { 0 };
        let label = names + marks + INDENT * depth.saturating_sub(2);
        let each = width.saturating_sub(label) / context.setup().cores.len().max(1);
        let spare = each.saturating_sub(NUMBER);
        let least_gauge = if depth > 2 { 2 * CAPTION } else { 24 };
        // Without a history, one column keeps the core types apart.
        let gap = usize::from(context.setup().is_hybrid()).min(spare);
        let history = if spare >= least_gauge { spare / 2 } else { gap };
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
    pub fn node(&self, at: usize, pointed: bool, outline: &Outline<'_>) -> Spans {
        let (node, lead) = (self.nodes[at], self.lead(at));
        let name = if self.full_titles { &node.title } else { &node.short };
        let room = self.label - lead.width();
        let name = widgets::fit(&format!(" {name}"), room).trim_end().to_owned();
        let is_closed = outline.has_children(node) && !outline.is_open(node);
        let style = if pointed { theme::SELECTED } else { theme::PLAIN };
        let name = Span::styled(name, style);
        let rest = room.saturating_sub(name.width());
        let mark = if is_closed && rest >= CLOSED.len() { CLOSED } else { "" };
        let mut spans = vec![lead, name, faint(widgets::fit(mark, rest))];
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
        let Some((_, node)) = shares::own_node(frame, core, node) else {
            let number = right(&format!("{ABSENT} "), NUMBER, theme::FAINT);
            return vec![faint("·".repeat(self.gauge)), number, blank(self.history)];
        };
        let (breakdown, stale) = (shares::breakdown(frame, core), shares::stale(frame, core, node));
        let figure = breakdown.and_then(|breakdown| breakdown.figure(&node.name));
        let figure = figure.or(stale.map(|(figure, _)| figure));
        let (flag, style) = match breakdown {
            _ if stale.is_some() => (" ", theme::FAINT),
            Some(breakdown) if breakdown.problem.is_some() => ("!", theme::BAD),
            Some(breakdown) if shares::leads_to_bottleneck(breakdown, node) => ("◀", colour.bold()),
            _ if node.level() == 1 => (" ", theme::STRONG),
            _ => (" ", theme::PLAIN),
        };
        let drawn = shares::share(frame, core, node).unwrap_or(0.0);
        let mut spans = match (node.unit, stale) {
            (NodeUnit::Slots, None) => widgets::bar(drawn, self.gauge, colour).to_vec(),
            (_, stale) => self.caption(node, drawn, stale.map(|(_, age_ns)| age_ns)),
        };
        let number = match figure {
            Some(figure) => format::node_value(node, figure) + flag,
            None => format!("{ABSENT} "),
        };
        spans.push(right(&number, NUMBER, emphasis(figure, style)));
        if self.history > 2 {
            let width = self.history - 2;
            let values = self.context.series(width, |frame| shares::share(frame, core, node));
            let top = if node.unit.is_fraction() { 1.0 } else { widgets::peak(&values) };
            let line = widgets::sparkline(&values, top, width);
            spans.push(Span::styled(format!(" {line} "), colour));
        } else {
            spans.push(blank(self.history));
        }
        spans
    }

    /// Stands in place of the gauge of slots: the unit, and the age of a figure that is not of now.
    /// Given room, a share also gets a thin line.
    fn caption(&self, node: &Node, share: f64, age_ns: Option<u64>) -> Spans {
        let units: &[&str] = match node.unit {
            NodeUnit::Slots => &["slots"],
            NodeUnit::Cycles => &["of cycles", "cycles", "cyc"],
            NodeUnit::Uops => &["of uops", "uops"],
            NodeUnit::PerKiloInstruction => &["per 1k instructions", "per 1k instr", "/1k"],
            NodeUnit::MissRate => &["missed", "miss"],
            NodeUnit::GbPerSecond => &["GB/s, whole machine", "GB/s"],
        };
        let mut captions: Vec<String> = units.iter().map(ToString::to_string).collect();
        if let Some(age) = age_ns.map(format::span) {
            captions = units.iter().map(|unit| format!("{age} ago, {unit}")).collect();
            captions.extend([format!("{age} ago"), age]);
        }
        let has_line = node.unit.is_fraction() && self.gauge >= CAPTION + 12;
        let line = if has_line { self.gauge - CAPTION } else { 0 };
        let room = self.gauge - line;
        let caption = captions.into_iter().find(|words| words.len() <= room).unwrap_or_default();
        let filled = ((share * line as f64).round() as usize).min(line);
        let drawn = Span::styled("─".repeat(filled), theme::node(node));
        vec![drawn, blank(line - filled), right(&caption, room, theme::FAINT)]
    }
}
