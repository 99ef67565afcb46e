//! What the Topdown pane says in sentences.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::{outline, shares};
use crate::analysis::figures::State;
use crate::analysis::frame::Frame;
use crate::analysis::topdown::nodes::{Node, NodeUnit};
use crate::analysis::topdown::{Breakdown, Method};
use crate::tui::context::DrawContext;
use crate::tui::spans::faint;
use crate::tui::view::Explanation;
use crate::tui::{theme, tree, widgets};
use crate::{format, text};

/// What holds the target back and since when, in a line.
pub fn finding(context: &DrawContext<'_>) -> Option<String> {
    let node = context.frame.figures.bottleneck(context.setup())?;
    let is_same = |frame: &&Frame| {
        frame.figures.bottleneck(&frame.setup).is_some_and(|then| then.name == node.name)
    };
    let lasted = context.latest(usize::MAX).rev().take_while(is_same).count();
    let mut words = node.title.clone();
    if node.level() > 2
        && let Some(core) = context.frame.figures.main_core(context.setup())
        && let Some(figure) = shares::breakdown(context.frame, core)?.figure(&node.name)
    {
        words += &format!(", {} {}", format::whole_percent(figure), node.unit.words());
    }
    // A step that opens names an old bottleneck more closely. That says nothing of when it began.
    let before = context.latest(lasted + 1).next().and_then(|it| it.figures.bottleneck(&it.setup));
    let was_refined = before.is_some_and(|before| node.under.contains(&before.name));
    if lasted < context.past.len()
        && !(was_refined && outline::methods(context.setup()).any(|it| it.steps.is_some()))
        && let Some(first) = context.latest(lasted).next()
    {
        let start_ns = first.time_ns.saturating_sub(first.period.elapsed_ns);
        let comma = if node.level() > 2 { "," } else { "" };
        words += &format!("{comma} since {}", format::clock(start_ns));
    }
    Some(text::printable(&format!("{words}. {}", node.advice)))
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

/// Whether some core type has one of these nodes in another unit than slots.
pub fn mixes_units(frame: &Frame, nodes: &[&Arc<Node>]) -> bool {
    let own = |node| {
        (0..frame.setup.cores.len()).filter_map(move |core| shares::own_node(frame, core, node))
    };
    nodes.iter().flat_map(|node| own(node)).any(|(_, node)| node.unit != NodeUnit::Slots)
}

pub fn draw_units_note(buffer: &mut Buffer, area: Rect) {
    let long = "Only shares of slots add up; the other figures overlap";
    let fits = long.len() <= area.width.into();
    widgets::line(buffer, area, 0, faint(if fits { long } else { "Only shares of slots add up" }));
}

pub fn draw_verdict(buffer: &mut Buffer, area: Rect, frame: &Frame, core: usize) {
    let (words, style) = match shares::breakdown(frame, core) {
        None => (format!("No sample: {}", why_absent(frame, core)), theme::FAINT),
        Some(Breakdown { problem: Some(problem), .. }) => {
            (format!("Impossible: {problem}"), theme::BAD)
        }
        Some(Breakdown { bottleneck: None, .. }) => ("No bottleneck".into(), theme::GOOD),
        Some(Breakdown { bottleneck: Some(node), .. }) => {
            return draw_bottleneck(buffer, area, node);
        }
    };
    widgets::paragraph(buffer, area, &text::printable(&words), style);
}

/// A node's words may come from a recording, and so are outside text.
fn draw_bottleneck(buffer: &mut Buffer, area: Rect, node: &Node) {
    let name = if area.width >= 32 { &node.title } else { &node.short };
    let name = Span::styled(text::printable(name), theme::node(node).bold());
    widgets::line(buffer, area, 0, vec![faint("Bottleneck: "), name]);
    let (rest, meaning) = (widgets::below(area, 1), text::printable(&node.meaning));
    if widgets::wrap(&meaning, rest.width).len() <= rest.height.into() {
        widgets::paragraph(buffer, rest, &meaning, theme::FAINT);
    }
}

pub fn explain(context: &DrawContext<'_>, node: &Node) -> Explanation {
    let (setup, frame) = (context.setup(), context.frame);
    let mut paragraphs = vec![node.meaning.clone()];
    for (position, core) in setup.cores.iter().enumerate() {
        let Some((method, node)) = shares::own_node(frame, position, node) else { continue };
        let mut words = match shares::breakdown(frame, position) {
            None => format!("no figure now, as {}.", why_absent(frame, position)),
            Some(Breakdown { problem: Some(problem), .. }) => format!(
                "this sample is impossible, as {problem}. Its events were probably counted at \
                 different moments, or a hypervisor distorts them. Do not rely on it."
            ),
            Some(breakdown) => standing(frame, breakdown, node, method),
        };
        if node.costed {
            words += " It is a count times an assumed cost, so it is marked ~, and can pass 100%.";
        }
        if method.approximate {
            words += " This core's formulas are approximate, so its shares are always marked ~.";
        }
        if method.whole_cores {
            words += " The shares hold for whole cores, not for one hardware thread.";
        }
        paragraphs.push(format!("On {}: {words}", core.name));
    }
    paragraphs.push(format!("What to try: {}", node.advice));
    if !node.next.is_empty() {
        paragraphs.push(format!("Measure next: {}", node.next));
    }
    paragraphs.push(about_unit(node).into());
    if !context.replaying && tree::depth(setup) <= 2 {
        paragraphs.push("The key o opens a node, and d follows the bottleneck down.".into());
    }
    Explanation { title: node.title.clone(), paragraphs }
}

fn about_unit(node: &Node) -> &'static str {
    match node.unit {
        NodeUnit::Slots => {
            "In each cycle a core has a few slots in which to start operations. Topdown sorts \
             every slot by what became of it, so the top-level shares add up to 100%."
        }
        NodeUnit::Cycles | NodeUnit::Uops => {
            "This is no share of slots. Such nodes can overlap and exceed their parent, so they do \
             not add up. Compare it with its siblings, and only under a parent that matters."
        }
        NodeUnit::PerKiloInstruction | NodeUnit::MissRate | NodeUnit::GbPerSecond => {
            "This is evidence, and no part of its parent's share: it says how often something \
             happens, not how much time that costs."
        }
    }
}

/// Why a node has no figure, although its core type has shares.
fn why_missing(frame: &Frame, node: &Node, method: &Method) -> String {
    if let Some(seen) = method.last_seen(node) {
        let age = format::span(frame.time_ns.saturating_sub(seen.time_ns));
        let value = format::node_value(node, seen.figure);
        return format!(
            "{value} {}, {age} ago. It is paused, to leave its counters to the step below.",
            node.unit.words()
        );
    }
    match method.lacking_event(node, &frame.setup.counters) {
        Some((event, why)) => format!("left out, as {event} is not counted ({why})."),
        None => "not measured.".into(),
    }
}

/// A node's share beside its threshold.
fn standing(frame: &Frame, breakdown: &Breakdown, node: &Node, method: &Method) -> String {
    let Some(share) = breakdown.figure(&node.name) else {
        return why_missing(frame, node, method);
    };
    let mut words = format!("{} {}", format::node_value(node, share), node.unit.words());
    if let Some(coverage) = breakdown.coverage(&node.name) {
        words += &format!(" in the {} of the time that it was counted", text::share(coverage));
    }
    if let Some(limit) = method.thresholds.get(&node.name) {
        let side = if share.value > *limit { "above" } else { "within" };
        words += &format!(", {side} the {} at which it deserves attention", text::share(*limit));
    }
    if shares::leads_to_bottleneck(breakdown, node) {
        words += ". This is the bottleneck";
        if let Some(second) = method.close_second(breakdown) {
            words += &format!(", but {} is a close second", second.title);
        }
    }
    words + "."
}
