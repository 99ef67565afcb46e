//! The Multiplex view: how the groups share the counters.

mod charts;
mod members;
mod shares;
mod words;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::groups::CoreGroup;
use crate::format;
use crate::tui::context::DrawContext;
use crate::tui::editing::Edit;
use crate::tui::keys::{self, Action, Section, Tab};
use crate::tui::order::Outbox;
use crate::tui::state::State;
use crate::tui::theme;
use crate::tui::view::{self, Explanation, View};
use crate::tui::widgets::{self, below, split_top};

/// A title and three rows.
const SMALLEST_CHART: u16 = 4;
const TALLEST_CHART: u16 = 13;

#[derive(Debug, Default)]
pub struct MultiplexView {
    cursor: usize,
}

impl View for MultiplexView {
    fn tab(&self) -> Tab {
        Tab::MULTIPLEX
    }

    fn is_offered(&self, state: &State) -> bool {
        !state.has_only_processes()
    }

    fn keys(&self, state: &State) -> &'static [Section] {
        if state.is_live() { &[keys::MULTIPLEX] } else { &[] }
    }

    fn act(&mut self, action: Action, state: &State, _: &mut Outbox) -> Option<Edit> {
        match action {
            Action::SwitchLayout => return Some(Edit::SwitchLayout),
            Action::Move(motion) => {
                let groups = state.context()?.setup().core_groups().count();
                self.cursor = motion.from(self.cursor, groups);
            }
            _ => {}
        }
        None
    }

    fn explain(&self, state: &State) -> Option<Explanation> {
        let setup = state.context()?.setup();
        Some(words::explain(setup, self.selected(&CoreGroup::all(setup))))
    }

    fn draw(&self, buffer: &mut Buffer, area: Rect, state: &State) {
        match state.context() {
            Some(context) => self.draw_panes(buffer, area, &context),
            None => view::draw_no_interval(buffer, area, state),
        }
    }
}

impl MultiplexView {
    fn selected<'a>(&self, groups: &[CoreGroup<'a>]) -> Option<CoreGroup<'a>> {
        groups.get(self.cursor).or(groups.last()).copied()
    }

    fn draw_panes(&self, buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>) {
        let groups = CoreGroup::all(context.setup());
        let Some(selected) = self.selected(&groups) else {
            let mut inner = below(widgets::pane(buffer, area, "Multiplex", "", true), 1);
            for paragraph in words::without_groups(context.setup()) {
                let rows =
                    widgets::paragraph(buffer, inner, &format::sentence(&paragraph), theme::PLAIN);
                inner = below(inner, rows + 1);
            }
            return;
        };
        let gap = u16::from(area.height >= 28);
        let lines = words::lines(context.frame, &groups, area.width.saturating_sub(2));
        let words_height = (1 + lines.len() as u16).min(area.height / 2);
        let wanted = 2 + groups.len().min(1000) as u16;
        let room = area.height.saturating_sub(words_height + gap);
        let (top, rest) = split_top(area, wanted.min(room.saturating_sub(6).max(room.min(6))));
        shares::draw(buffer, top, context, &groups, selected.position);

        let (middle, rest) = split_top(below(rest, gap), words_height);
        let inner = widgets::pane(buffer, middle, "Who competes", "", false);
        for (row, line) in (0..).zip(lines) {
            widgets::line(buffer, inner, row, line);
        }

        // Every group gets the same room, so that the charts stand still under the cursor.
        let rest = below(rest, gap);
        let largest = groups.iter().map(|one| one.group.members.len()).max().unwrap_or(0);
        let (table, rest) = split_top(rest, 2 + largest.min(100) as u16);
        if table.height > 2 {
            members::draw(buffer, table, context, &groups, selected);
        }
        let rest = below(rest, gap);
        if rest.height >= SMALLEST_CHART {
            charts::draw(buffer, split_top(rest, TALLEST_CHART).0, context, selected);
        }
    }
}
