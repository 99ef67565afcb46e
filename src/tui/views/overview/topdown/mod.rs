//! The Topdown pane: the tree of shares, with a column for each core type.

mod columns;
pub mod shares;
mod words;

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use self::columns::Columns;
pub use self::words::finding;
use super::time_split;
use crate::analysis::frame::Frame;
use crate::analysis::setup::Setup;
use crate::analysis::topdown::nodes::Node;
use crate::text;
use crate::tui::context::DrawContext;
use crate::tui::keys::Motion;
use crate::tui::view::Explanation;
use crate::tui::{stack, tree, widgets};

#[derive(Debug, Default)]
pub struct TopdownPane {
    /// Until the user moves it, the cursor follows the bottleneck.
    cursor: Option<Arc<Node>>,
}

/// The rows above the tree that name the core types.
fn hybrid_rows(setup: &Setup) -> u16 {
    if setup.is_hybrid() { 3 } else { 0 }
}

pub fn height(context: &DrawContext<'_>, zoomed: bool) -> u16 {
    let own = match tree::nodes(context.setup()).len().min(1000) as u16 {
        0 => time_split::height(context),
        nodes => 3 + nodes + u16::from(zoomed),
    };
    hybrid_rows(context.setup()) + own
}

pub fn chart(buffer: &mut Buffer, mut area: Rect, context: &DrawContext<'_>) {
    let setup = context.setup();
    let able: Vec<_> =
        setup.cores.iter().enumerate().filter(|(_, core)| core.topdown.is_some()).collect();
    if able.is_empty() {
        return time_split::chart(buffer, area, context);
    }
    let (nodes, width) = (tree::nodes(setup), area.width / able.len() as u16);
    for (position, core) in able {
        let title = if setup.is_hybrid() {
            format!("Slots of {}", core.pmu)
        } else {
            "Pipeline slots".into()
        };
        let (left, rest) = widgets::split_left(area, width);
        stack::chart(buffer, left, context, &title, |frame| {
            shares::stacked(frame, position, &nodes)
        });
        area = rest;
    }
}

impl TopdownPane {
    /// The position of the selected node or, if that is not shown, of its nearest ancestor.
    fn cursor(&self, frame: &Frame, nodes: &[&Arc<Node>]) -> usize {
        let Some(wanted) = self.cursor.as_ref().or(frame.figures.bottleneck(&frame.setup)) else {
            return 0;
        };
        nodes.iter().rposition(|node| tree::is_within(wanted, &node.name)).unwrap_or(0)
    }

    pub fn go(&mut self, motion: Motion, frame: &Frame) {
        let nodes = tree::nodes(&frame.setup);
        let position = motion.from(self.cursor(frame, &nodes), nodes.len());
        self.cursor = nodes.get(position).copied().cloned();
    }

    pub fn draw(&self, buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>, focused: bool) {
        let (setup, frame) = (context.setup(), context.frame);
        let mut nodes = tree::nodes(setup);
        let note = match &setup.cores[..] {
            [core] if core.topdown.as_ref().is_some_and(|method| method.lacks_level_2) => {
                "has no level 2".into()
            }
            [core] if !nodes.is_empty() => text::printable(&core.name),
            _ => String::new(),
        };
        let inner = widgets::pane(buffer, area, "Topdown", &note, focused);
        let room = usize::from(inner.height.saturating_sub(hybrid_rows(setup)));
        // With the focus the tree scrolls. Without it, the deepest levels go until the rest fits.
        for level in (2..=tree::depth(setup)).rev() {
            if nodes.len() > room && !focused {
                nodes.retain(|node| node.level() < level);
            }
        }
        let columns = Columns::new(context, inner.width.into(), &nodes);
        let mut top = Vec::new();
        if setup.is_hybrid() {
            top = columns.core_types(room < nodes.len());
        }
        let main_core = frame.figures.main_core(setup);
        if main_core.is_some() && room > nodes.len() + 1 {
            top.push(columns.stacked_bars());
        }
        let list = widgets::below(inner, top.len() as u16);
        for (y, row) in (0..).zip(top) {
            widgets::line(buffer, inner, y, row);
        }
        let Some(core) = main_core else { return time_split::draw(buffer, list, context) };
        let cursor = self.cursor(frame, &nodes);
        let window = widgets::window(cursor, nodes.len(), list.height);
        words::draw_verdict(buffer, widgets::below(list, window.len() as u16), frame, core);
        for (y, at) in (0..).zip(window) {
            let pointed = focused && at == cursor;
            widgets::line(buffer, list, y, columns.node(at, pointed));
            if pointed {
                widgets::point_at(buffer, list, y, true);
            }
        }
    }

    pub fn explain(&self, context: &DrawContext<'_>) -> Explanation {
        let nodes = tree::nodes(context.setup());
        match nodes.get(self.cursor(context.frame, &nodes)) {
            Some(node) => words::explain(context, node),
            None => time_split::explain(context),
        }
    }
}
