//! The Topdown pane: the tree of shares, with a column for each core type.

mod columns;
mod outline;
pub mod shares;
mod words;

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use self::columns::Columns;
use self::outline::{Folds, Outline};
pub use self::words::finding;
use super::time_split;
use crate::analysis::frame::Frame;
use crate::analysis::setup::Setup;
use crate::analysis::topdown::Extent;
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
    folds: Folds,
}

/// The rows above the tree that name the core types.
fn hybrid_rows(setup: &Setup) -> u16 {
    if setup.is_hybrid() { 3 } else { 0 }
}

/// `core` is a position among the setup's core types.
pub fn chart(buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>, core: usize) {
    let (setup, nodes) = (context.setup(), tree::nodes(context.setup()));
    let title = if setup.is_hybrid() {
        format!("Slots of {}", setup.cores[core].pmu)
    } else {
        "Pipeline slots".into()
    };
    stack::chart(buffer, area, context, &title, |frame| shares::stacked(frame, core, &nodes));
}

impl TopdownPane {
    pub fn height(&self, context: &DrawContext<'_>, zoomed: bool) -> u16 {
        let nodes = Outline::new(context.frame, &self.folds).nodes();
        let own = match nodes.len().min(1000) as u16 {
            0 => time_split::height(context),
            rows => 3 + rows + u16::from(zoomed),
        };
        hybrid_rows(context.setup()) + own + u16::from(words::mixes_units(context.frame, &nodes))
    }

    /// Its part of a screen of this width. Rows that name their units need more.
    pub fn width(&self, frame: &Frame, screen: u16) -> u16 {
        let nodes = Outline::new(frame, &self.folds).nodes();
        let has_units = outline::is_following(&frame.setup) || words::mixes_units(frame, &nodes);
        let percent = |share: u32| (u32::from(screen) * share / 100) as u16;
        let usual = match (has_units, frame.setup.is_hybrid()) {
            (true, true) => percent(60),
            (true, false) => percent(50),
            (false, true) => percent(44),
            (false, false) => percent(39),
        };
        usual.max(2 + columns::least_width(frame.setup.cores.len())).min(percent(60))
    }

    /// The position of the selected node or, if that is not shown, of its nearest ancestor.
    fn cursor(&self, frame: &Frame, nodes: &[&Arc<Node>]) -> usize {
        let Some(wanted) = self.cursor.as_ref().or(frame.figures.bottleneck(&frame.setup)) else {
            return 0;
        };
        let leads_to_it =
            |node: &&Arc<Node>| tree::is_same(node, wanted) || wanted.under.contains(&node.name);
        nodes.iter().rposition(leads_to_it).unwrap_or(0)
    }

    pub fn selected(&self, frame: &Frame) -> Option<Arc<Node>> {
        let nodes = Outline::new(frame, &self.folds).nodes();
        nodes.get(self.cursor(frame, &nodes)).copied().cloned()
    }

    pub fn go(&mut self, motion: Motion, frame: &Frame) {
        let nodes = Outline::new(frame, &self.folds).nodes();
        let position = motion.from(self.cursor(frame, &nodes), nodes.len());
        self.cursor = nodes.get(position).copied().cloned();
    }

    /// Opens or closes the selected node. A live run has `asked` for an extent, and gets the next.
    pub fn toggle(
        &mut self,
        frame: &Frame,
        asked: Option<&Extent>,
    ) -> Result<Option<Extent>, String> {
        let Some(node) = self.selected(frame) else {
            return Ok(asked.map(|_| Extent { level: 1, ..Extent::default() }));
        };
        let outline = Outline::new(frame, &self.folds);
        // A live tree grows when it is first opened.
        let may_grow =
            asked.is_some() && outline::methods(&frame.setup).all(|it| it.steps.is_none());
        if !outline.has_children(&node) && !may_grow {
            return Err(text::printable(&format!("there is nothing below {}", node.title)));
        }
        if asked.is_none() {
            self.folds.insert(node.name.clone(), !outline.is_open(&node));
        }
        let extent = asked.map(|asked| outline.toggled(&node, asked));
        self.cursor = Some(node);
        Ok(extent)
    }

    /// Starts to follow the bottleneck, or holds the tree as it stands.
    pub fn switch_following(&mut self, frame: &Frame, asked: &Extent) -> Extent {
        if asked.follow {
            return Outline::new(frame, &self.folds).held();
        }
        self.cursor = None;
        Extent { level: 1, picks: Vec::new(), follow: true }
    }

    pub fn draw(&self, buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>, focused: bool) {
        let (setup, frame) = (context.setup(), context.frame);
        let outline = Outline::new(frame, &self.folds);
        let mut nodes = outline.nodes();
        let note = match &setup.cores[..] {
            _ if outline::is_following(setup) => "following".into(),
            [core] if core.topdown.as_ref().is_some_and(|method| method.lacks_level_2) => {
                "has no level 2".into()
            }
            [core] if !nodes.is_empty() => text::printable(&core.name),
            _ => String::new(),
        };
        let inner = widgets::pane(buffer, area, "Topdown", &note, focused);
        let mut room = usize::from(inner.height.saturating_sub(hybrid_rows(setup)));
        // With the focus the tree scrolls. Without it, nodes go until the rest fits.
        if !focused {
            let note_rows = usize::from(words::mixes_units(frame, &nodes));
            nodes = outline.nodes_within(room.saturating_sub(note_rows));
        }
        let has_note = words::mixes_units(frame, &nodes);
        room = room.saturating_sub(has_note.into());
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
        let window =
            widgets::window(cursor, nodes.len(), list.height.saturating_sub(has_note.into()));
        let under = widgets::below(list, window.len() as u16);
        if has_note {
            words::draw_units_note(buffer, under);
        }
        words::draw_verdict(buffer, widgets::below(under, has_note.into()), frame, core);
        let all = outline.nodes();
        for (y, at) in (0..).zip(window) {
            if let Some(position) = all.iter().position(|node| tree::is_same(node, nodes[at])) {
                context.hotspots.row(list, y, position);
            }
            let pointed = focused && at == cursor;
            widgets::line(buffer, list, y, columns.node(at, pointed, &outline));
            if pointed {
                widgets::point_at(buffer, list, y, true);
            }
        }
    }

    pub fn explain(&self, context: &DrawContext<'_>) -> Explanation {
        match self.selected(context.frame) {
            Some(node) => words::explain(context, &node),
            None => time_split::explain(context),
        }
    }
}
