//! The Topdown pane: the tree of shares, with a column for each core type.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::{stack, time_split};
use crate::analysis::figures::{Figure, State};
use crate::analysis::frame::Frame;
use crate::analysis::setup::Setup;
use crate::analysis::topdown::Breakdown;
use crate::analysis::topdown::nodes::{self, Node};
use crate::text;
use crate::tui::format::{self, ABSENT, faint, right};
use crate::tui::keys::Motion;
use crate::tui::scene::{Explanation, Scene};
use crate::tui::theme::{self, Look};
use crate::tui::widgets;

/// Room for `~41.2%` and the bottleneck's arrow.
const NUMBER: usize = 8;

#[derive(Debug, Default)]
pub struct Pane {
    /// Until the user moves it, the cursor follows the bottleneck.
    cursor: Option<&'static Node>,
}

pub fn colour(node: &Node) -> Style {
    match node.top() {
        "retiring" => theme::GOOD,
        "bad_speculation" => theme::BAD,
        "frontend_bound" => theme::series(1),
        "smt_contention" => theme::ACCENT,
        _ => theme::series(2),
    }
}

fn breakdown(frame: &Frame, core: usize) -> Option<&Breakdown> {
    frame.figures.cores.get(core)?.topdown.as_ref()
}

/// A share that can be charted: an impossible sample has none.
pub fn share(frame: &Frame, core: usize, node: &Node) -> Option<f64> {
    breakdown(frame, core).filter(|breakdown| breakdown.problem.is_none())?.share(&node.name)
}

/// Of the core types with topdown, the one where the target spent most time.
pub fn main_core(frame: &Frame) -> Option<usize> {
    frame.figures.main_core(&frame.setup)
}

fn bottleneck(frame: &Frame) -> Option<&'static Node> {
    named(&frame.figures.bottleneck(&frame.setup)?.name)
}

pub fn named(name: &str) -> Option<&'static Node> {
    nodes::built_in().iter().map(|node| &**node).find(|node| node.name == name)
}

/// What holds the target back and since when, in a line.
pub fn finding(scene: &Scene<'_>) -> Option<String> {
    let node = bottleneck(scene.frame)?;
    let is_same = |frame: &&Frame| bottleneck(frame).is_some_and(|then| then.name == node.name);
    let same = scene.latest(usize::MAX).rev().take_while(is_same);
    let since = same.enumerate().last().filter(|(count, _)| count + 1 < scene.past.len());
    let since = since.map_or(String::new(), |(_, first)| {
        format!(" since {}", format::clock(first.time_ns.saturating_sub(first.period.elapsed_ns)))
    });
    Some(format!("{}{since}. {}", node.title, node.advice))
}

/// The nodes that some core type measures.
fn tree(setup: &Setup) -> Vec<&'static Node> {
    let ratios =
        || setup.cores.iter().flat_map(|core| &core.topdown).flat_map(|method| &method.ratios);
    nodes::built_in()
        .iter()
        .map(|node| &**node)
        .filter(|node| ratios().any(|(name, _)| *name == node.name))
        .collect()
}

pub fn has_level_2(setup: &Setup) -> bool {
    tree(setup).iter().any(|node| node.level() > 1)
}

fn hybrid_rows(setup: &Setup) -> u16 {
    if setup.is_hybrid() { 3 } else { 0 }
}

pub fn height(scene: &Scene<'_>, zoomed: bool) -> u16 {
    hybrid_rows(scene.setup())
        + match tree(scene.setup()).len() as u16 {
            0 => time_split::height(scene),
            nodes => 3 + nodes + u16::from(zoomed),
        }
}

fn parts(frame: &Frame, core: usize) -> stack::Parts {
    if breakdown(frame, core).is_none_or(|breakdown| breakdown.problem.is_some()) {
        return Vec::new();
    }
    let tops = tree(&frame.setup).into_iter().filter(|node| node.level() == 1);
    tops.map(|node| (share(frame, core, node).unwrap_or(0.0), colour(node))).collect()
}

pub fn chart(buffer: &mut Buffer, mut area: Rect, scene: &Scene<'_>, look: Look) {
    let setup = scene.setup();
    let able: Vec<_> =
        setup.cores.iter().enumerate().filter(|(_, core)| core.topdown.is_some()).collect();
    if able.is_empty() {
        return time_split::chart(buffer, area, scene, look);
    }
    let width = area.width / able.len() as u16;
    for (index, core) in able {
        let title = if setup.is_hybrid() {
            format!("Slots of {}", core.pmu)
        } else {
            "Pipeline slots".into()
        };
        let (left, rest) = widgets::split_left(area, width);
        stack::chart(buffer, left, scene, (&title, look), |frame| parts(frame, index));
        area = rest;
    }
}

/// Why a core type has no shares in this frame.
fn why_absent(frame: &Frame, core: usize) -> &'static str {
    let slept = frame.figures.counts.iter().any(|count| count.state == State::Idle);
    match frame.figures.cores[core].time_share {
        None if slept => "the target slept",
        Some(share) if share.value == 0.0 => "the target did not run here",
        _ => "its events were not counted",
    }
}

impl Pane {
    fn selected(&self, frame: &Frame, tree: &[&'static Node]) -> Option<&'static Node> {
        let wanted = self.cursor.or_else(|| bottleneck(frame));
        let shown = wanted
            .into_iter()
            .flat_map(|node| [Some(node), named(node.top())])
            .flatten()
            .find(|node| tree.contains(node));
        shown.or(tree.first().copied())
    }

    pub fn go(&mut self, motion: Motion, scene: &Scene<'_>) {
        let tree = tree(scene.setup());
        let selected = self.selected(scene.frame, &tree);
        let position = tree.iter().position(|node| Some(*node) == selected).unwrap_or(0);
        self.cursor = tree.get(motion.from(position, tree.len())).copied();
    }

    pub fn draw(
        &self,
        buffer: &mut Buffer,
        area: Rect,
        scene: &Scene<'_>,
        focused: bool,
        look: Look,
    ) {
        let (setup, frame) = (scene.setup(), scene.frame);
        let mut tree = tree(setup);
        let note = match &setup.cores[..] {
            [core] if core.topdown.as_ref().is_some_and(|method| method.lacks_level_2) => {
                "has no level 2".into()
            }
            [core] if !tree.is_empty() => text::printable(&core.name),
            _ => String::new(),
        };
        let mut inner = widgets::pane(buffer, area, "Topdown", &note, focused);
        let mut spare = inner.height.saturating_sub(hybrid_rows(setup));
        if usize::from(spare) < tree.len() && !focused {
            tree.retain(|node| node.level() == 1);
        }
        let columns = Columns::new(scene, inner.width.into(), &tree, look);
        let mut put = |spans: Vec<Span<'static>>| {
            widgets::line(buffer, inner, 0, spans);
            inner = widgets::below(inner, 1);
        };
        if setup.is_hybrid() {
            let [names, time, both, ipc] = columns.core_types();
            if usize::from(spare) >= tree.len() {
                put(names);
                put(time);
            } else {
                put(both);
                spare += 1;
            }
            put(ipc);
        }
        let Some(core) = main_core(frame) else {
            return time_split::draw(buffer, inner, scene, look);
        };
        if usize::from(spare) > tree.len() + 1 {
            put(columns.stacked_bars());
        }
        let selected = self.selected(frame, &tree);
        let cursor = tree.iter().position(|node| Some(*node) == selected).unwrap_or(0);
        let window = widgets::window(cursor, tree.len(), inner.height);
        let under = widgets::below(inner, window.len() as u16);
        for (y, at) in (0..).zip(window) {
            let pointed = focused && at == cursor;
            widgets::line(buffer, inner, y, columns.node(&tree, at, pointed));
            if pointed {
                widgets::point_at(buffer, inner, y, true);
            }
        }
        verdict(buffer, under, frame, core);
    }

    pub fn explain(&self, scene: &Scene<'_>) -> Explanation {
        let (setup, frame) = (scene.setup(), scene.frame);
        let Some(node) = self.selected(frame, &tree(setup)) else {
            return time_split::explain(scene);
        };
        let mut paragraphs = vec![node.meaning.clone()];
        for (index, core) in setup.cores.iter().enumerate() {
            let Some(method) = &core.topdown else { continue };
            let mut words = match breakdown(frame, index) {
                None => format!("no figure now, as {}.", why_absent(frame, index)),
                Some(Breakdown { problem: Some(problem), .. }) => format!(
                    "this sample is impossible, as {problem}. Its events were probably counted at \
                     different moments, or a hypervisor distorts them. Do not rely on it."
                ),
                Some(breakdown) => standing(breakdown, node, method.thresholds.get(&node.name)),
            };
            if method.whole_cores {
                words += " The shares hold for whole cores, not for one hardware thread.";
            }
            paragraphs.push(format!("On {}: {words}", core.name));
        }
        paragraphs.push(format!("What to try: {}", node.advice));
        paragraphs.push(
            "In each cycle a core has a few slots in which to start operations. Topdown sorts every \
             slot by what became of it, so the top-level shares add up to 100%."
                .into(),
        );
        if !scene.replaying && !has_level_2(setup) {
            paragraphs.push("The key l asks for level 2, which splits each share in two.".into());
        }
        Explanation { title: node.title.clone(), paragraphs }
    }
}

fn standing(breakdown: &Breakdown, node: &'static Node, limit: Option<&f64>) -> String {
    let Some(value) = breakdown.share(&node.name) else { return "not measured.".into() };
    let mut words =
        format!("{} of all slots", format::percent(Figure { value, estimate: breakdown.estimate }));
    if let Some(limit) = limit {
        let side = if value > *limit { "above" } else { "within" };
        words += &format!(", {side} the {} at which it deserves attention", text::share(*limit));
    }
    let worst = breakdown
        .bottleneck
        .as_ref()
        .is_some_and(|worst| worst.name == node.name || worst.top() == node.name);
    words + if worst { ". This is the bottleneck." } else { "." }
}

fn verdict(buffer: &mut Buffer, area: Rect, frame: &Frame, core: usize) {
    let (words, style) = match breakdown(frame, core) {
        None => (format!("No sample: {}", why_absent(frame, core)), theme::FAINT),
        Some(Breakdown { problem: Some(problem), .. }) => {
            (format!("Impossible: {problem}"), theme::BAD)
        }
        Some(Breakdown { bottleneck: None, .. }) => ("No bottleneck".into(), theme::GOOD),
        Some(Breakdown { bottleneck: Some(node), .. }) => {
            let name = if area.width >= 32 { &node.title } else { &node.short };
            let name = Span::styled(name.clone(), colour(node).bold());
            widgets::line(buffer, area, 0, vec![faint("Bottleneck: "), name]);
            let rest = widgets::below(area, 1);
            if textwrap::wrap(&node.meaning, rest.width.max(1) as usize).len() <= rest.height.into()
            {
                widgets::paragraph(buffer, rest, &node.meaning, theme::FAINT);
            }
            return;
        }
    };
    widgets::paragraph(buffer, area, &words, style);
}

/// A label, then for each core type a gauge, a number and, given room, its history.
struct Columns<'a> {
    scene: &'a Scene<'a>,
    look: Look,
    label: usize,
    gauge: usize,
    history: usize,
}

impl<'a> Columns<'a> {
    const LONG_LABEL: usize = 25;

    fn new(scene: &'a Scene<'a>, width: usize, tree: &[&Node], look: Look) -> Self {
        let deep = tree.iter().any(|node| node.level() > 1);
        let label = match width {
            70.. => Self::LONG_LABEL,
            _ if deep => 16,
            _ => 11,
        };
        let each = width.saturating_sub(label) / scene.setup().cores.len().max(1);
        let spare = each.saturating_sub(NUMBER);
        let history = if spare >= 24 { spare / 2 } else { 0 };
        Self { scene, look, label, gauge: spare - history, history }
    }

    fn cores(&self) -> std::ops::Range<usize> {
        0..self.scene.setup().cores.len()
    }

    /// Rows for their names, their time, both in one, and their IPC.
    fn core_types(&self) -> [Vec<Span<'static>>; 4] {
        let (setup, figures) = (self.scene.setup(), &self.scene.frame.figures.cores);
        let row = |label: &str, style, cell: &dyn Fn(usize) -> Option<String>| {
            let width = self.gauge + NUMBER - 1;
            let cells = self.cores().flat_map(|core| {
                let text = widgets::fit(&cell(core).unwrap_or(ABSENT.into()), width);
                [right(text.trim_end(), width, style), Span::raw(" ".repeat(self.history + 1))]
            });
            std::iter::once(Span::raw(widgets::fit(label, self.label))).chain(cells).collect()
        };
        let ipc = |ipc: Figure| format!("{}{}", ipc.mark(), text::significant(ipc.value));
        [
            row("", theme::FAINT, &|core| Some(setup.cores[core].pmu.clone())),
            row("  Time", theme::STRONG, &|core| figures[core].time_share.map(format::percent)),
            row("  Time", theme::PLAIN, &|core| {
                let name = setup.cores[core].pmu.trim_start_matches("cpu_");
                let share = figures[core].time_share.map_or(ABSENT.into(), format::whole_percent);
                Some(format!("{name} {share}"))
            }),
            row("  IPC", theme::ACCENT, &|core| figures[core].ipc.map(ipc)),
        ]
    }

    fn stacked_bars(&self) -> Vec<Span<'static>> {
        let indent = if self.cores().len() > 1 { self.label } else { 0 };
        let width = self.label - indent + self.gauge + NUMBER + self.history - 1;
        let mut spans = vec![Span::raw(" ".repeat(indent))];
        for core in self.cores() {
            match parts(self.scene.frame, core) {
                parts if parts.is_empty() => spans.push(faint("·".repeat(width))),
                parts => spans.extend(stack::bar(&parts, width, self.look)),
            }
            spans.push(Span::raw(" "));
        }
        spans
    }

    fn node(&self, tree: &[&'static Node], at: usize, pointed: bool) -> Vec<Span<'static>> {
        let node = tree[at];
        let lead = match node.parent() {
            None => {
                let position = tree[..at].iter().filter(|node| node.level() == 1).count();
                stack::key(position, colour(node), self.look)
            }
            parent if tree.get(at + 1).is_some_and(|next| next.parent() == parent) => faint("  ├"),
            _ => faint("  └"),
        };
        let name = if self.label == Self::LONG_LABEL { &node.title } else { &node.short };
        let name = widgets::fit(&format!(" {name}"), self.label - lead.width());
        let mut spans =
            vec![lead, Span::styled(name, if pointed { theme::SELECTED } else { theme::PLAIN })];
        for core in self.cores() {
            let breakdown = breakdown(self.scene.frame, core);
            let figure = breakdown.and_then(|breakdown| {
                Some(Figure { value: breakdown.share(&node.name)?, estimate: breakdown.estimate })
            });
            let (flag, style) = match breakdown {
                Some(Breakdown { problem: Some(_), .. }) => ("!", theme::BAD),
                Some(Breakdown { bottleneck: Some(worst), .. })
                    if worst.name == node.name || worst.top() == node.name =>
                {
                    ("◀", colour(node).bold())
                }
                _ if node.level() == 1 => (" ", theme::STRONG),
                _ => (" ", theme::PLAIN),
            };
            let drawn = share(self.scene.frame, core, node).unwrap_or(0.0);
            spans.extend(widgets::bar(drawn, self.gauge, colour(node)));
            let number =
                figure.map_or(format!("{ABSENT} "), |figure| format::percent(figure) + flag);
            spans.push(right(&number, NUMBER, format::emphasis(figure, style)));
            if self.history > 0 {
                let values = self.scene.series(self.history - 2, |frame| share(frame, core, node));
                let line = widgets::sparkline(&values, 1.0, self.history - 2);
                spans.push(Span::styled(format!(" {line} "), colour(node)));
            }
        }
        spans
    }
}
