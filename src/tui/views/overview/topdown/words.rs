//! What the Topdown pane says in sentences.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::shares;
use crate::analysis::figures::State;
use crate::analysis::frame::Frame;
use crate::analysis::topdown::nodes::Node;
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
    if lasted < context.past.len()
        && let Some(first) = context.latest(lasted).next()
    {
        let start_ns = first.time_ns.saturating_sub(first.period.elapsed_ns);
        words += &format!(" since {}", format::clock(start_ns));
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
    if textwrap::wrap(&meaning, rest.width.max(1) as usize).len() <= rest.height.into() {
        widgets::paragraph(buffer, rest, &meaning, theme::FAINT);
    }
}

pub fn explain(context: &DrawContext<'_>, node: &Node) -> Explanation {
    let (setup, frame) = (context.setup(), context.frame);
    let mut paragraphs = vec![node.meaning.clone()];
    for (position, core) in setup.cores.iter().enumerate() {
        let Some(method) = &core.topdown else { continue };
        let mut words = match shares::breakdown(frame, position) {
            None => format!("no figure now, as {}.", why_absent(frame, position)),
            Some(Breakdown { problem: Some(problem), .. }) => format!(
                "this sample is impossible, as {problem}. Its events were probably counted at \
                 different moments, or a hypervisor distorts them. Do not rely on it."
            ),
            Some(breakdown) => standing(breakdown, node, method),
        };
        if method.approximate {
            words += " This core's formulas are approximate, so its shares are always marked ~.";
        }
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
    if !context.replaying && tree::depth(setup) < 2 {
        paragraphs.push("The key l asks for level 2, which splits each share in two.".into());
    }
    Explanation { title: node.title.clone(), paragraphs }
}

/// A node's share beside its threshold.
fn standing(breakdown: &Breakdown, node: &Node, method: &Method) -> String {
    let Some(share) = shares::figure(breakdown, node) else { return "not measured.".into() };
    let mut words = format!("{} of all slots", format::percent(share));
    if let Some(limit) = method.thresholds.get(&node.name) {
        let side = if share.value > *limit { "above" } else { "within" };
        words += &format!(", {side} the {} at which it deserves attention", text::share(*limit));
    }
    if shares::leads_to_bottleneck(breakdown, node) {
        words += ". This is the bottleneck";
    }
    words + "."
}
