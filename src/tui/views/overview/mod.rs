//! The Overview: a headline, four panes, and a chart of what is selected.

mod counters;
mod group_shares;
mod headline;
mod time_split;
mod topdown;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use self::counters::CountersPane;
use self::topdown::TopdownPane;
use super::read_cost;
use crate::analysis::diagnosis::Diagnosis;
use crate::tui::context::DrawContext;
use crate::tui::editing::Edit;
use crate::tui::keys::{self, Action, Section, Tab};
use crate::tui::order::Outbox;
use crate::tui::state::State;
use crate::tui::view::{self, Explanation, View};
use crate::tui::widgets::{below, split_left, split_top};

/// The least that the three small panes are useful in.
const SMALL_PANE: u16 = 7;
const SMALLEST_CHART: u16 = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Pane {
    #[default]
    Counters,
    Topdown,
    Multiplex,
    ReadCost,
}

const PANES: [Pane; 4] = [Pane::Counters, Pane::Topdown, Pane::Multiplex, Pane::ReadCost];

#[derive(Debug, Default)]
pub struct Overview {
    focus: Pane,
    zoomed: bool,
    counters: CountersPane,
    topdown: TopdownPane,
}

impl View for Overview {
    fn tab(&self) -> Tab {
        Tab::OVERVIEW
    }

    fn keys(&self, state: &State) -> &'static [Section] {
        if state.is_live() { &[keys::OVERVIEW, keys::LIVE_OVERVIEW] } else { &[keys::OVERVIEW] }
    }

    fn act(&mut self, action: Action, state: &State, outbox: &mut Outbox) -> Option<Edit> {
        match action {
            Action::Pane { forward } => {
                let step = if forward { 1 } else { PANES.len() - 1 };
                self.focus = PANES[(self.focus as usize + step) % PANES.len()];
            }
            Action::Zoom => self.zoomed = !self.zoomed,
            Action::Move(motion) => match self.focus {
                Pane::Counters => self.counters.go(motion, state.context()?.setup()),
                Pane::Topdown => self.topdown.go(motion, state.context()?.frame),
                Pane::Multiplex | Pane::ReadCost => {}
            },
            Action::SwitchLevel => {
                self.focus = Pane::Topdown;
                return Some(Edit::SwitchLevel);
            }
            Action::RemoveEvent => return self.remove_selected(state, outbox),
            _ => {}
        }
        None
    }

    fn back(&mut self) -> bool {
        std::mem::take(&mut self.zoomed)
    }

    fn explain(&self, state: &State) -> Option<Explanation> {
        let context = &state.context()?;
        match self.focus {
            Pane::Counters => self.counters.explain(context),
            Pane::Topdown => Some(self.topdown.explain(context)),
            Pane::Multiplex => Some(group_shares::explain(context)),
            Pane::ReadCost => Some(read_cost::explain(context)),
        }
    }

    fn finding(&self, state: &State) -> Option<String> {
        let context = state.context()?;
        match Diagnosis::of(context.setup(), &context.frame.figures, time_split::latest(&context))?
        {
            Diagnosis::Bottleneck(_) => topdown::finding(&context),
            other => Some(other.to_string()),
        }
    }

    fn draw(&self, buffer: &mut Buffer, area: Rect, state: &State) {
        match state.context() {
            Some(context) => self.draw_panes(buffer, area, &context),
            None => view::draw_no_interval(buffer, area, state),
        }
    }
}

impl Overview {
    fn remove_selected(&self, state: &State, outbox: &mut Outbox) -> Option<Edit> {
        let shown = state.context()?.setup();
        if state.setup.as_ref()?.serial != shown.serial {
            outbox.complain("the events have changed since this interval");
            return None;
        }
        Some(Edit::Remove(match self.focus {
            Pane::Counters => self.counters.selected_counters(shown),
            _ => Vec::new(),
        }))
    }

    fn draw_panes(&self, buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>) {
        let roomy = area.height >= 28;
        let (top, area) = split_top(area, if roomy { 4 } else { 1 });
        headline::draw(buffer, below(top, roomy.into()), context);
        let wanted = |pane| match pane {
            Pane::Counters => counters::height(context),
            Pane::Topdown => topdown::height(context, self.zoomed).max(SMALL_PANE),
            Pane::Multiplex => group_shares::height(context),
            Pane::ReadCost => area.height / 2,
        };
        if self.zoomed {
            let room = area.height.saturating_sub(SMALLEST_CHART + 1);
            let (pane, rest) = split_top(area, wanted(self.focus).min(room));
            self.draw_pane(buffer, pane, self.focus, context);
            return self.draw_chart(buffer, below(rest, roomy.into()), context);
        }

        let (tall, small) = (wanted(Pane::Counters), wanted(Pane::Topdown));
        let floor = if self.focus == Pane::Topdown { small } else { SMALL_PANE };
        let small = small.min(area.height.saturating_sub(tall).max(floor)).min(area.height * 3 / 4);
        let (top, rest) = split_top(area, tall.min(area.height - small));
        self.draw_pane(buffer, top, Pane::Counters, context);
        let gap = u16::from(rest.height >= small + 8 || (small > 10 && rest.height > small));
        let rest = below(rest, gap);

        let share = if context.setup().is_hybrid() { 44 } else { 39 };
        let (left, right) = split_left(rest, (u32::from(rest.width) * share / 100) as u16);
        let (small, left, chart) = if rest.height >= small + gap + SMALLEST_CHART + 2 * gap {
            (small, split_top(left, small).0, below(rest, small + gap))
        } else if rest.height >= SMALL_PANE + SMALLEST_CHART + 2 {
            // A tall tree keeps its column, and the chart goes beside it.
            (SMALL_PANE, left, below(right, SMALL_PANE + 1))
        } else {
            (rest.height, left, below(rest, rest.height))
        };
        let (middle, right) = split_left(split_top(right, small).0, right.width * 9 / 20);
        self.draw_pane(buffer, left, Pane::Topdown, context);
        self.draw_pane(buffer, middle, Pane::Multiplex, context);
        self.draw_pane(buffer, right, Pane::ReadCost, context);
        self.draw_chart(buffer, chart, context);
    }

    fn draw_pane(&self, buffer: &mut Buffer, area: Rect, pane: Pane, context: &DrawContext<'_>) {
        let focused = pane == self.focus;
        match pane {
            Pane::Counters => self.counters.draw(buffer, area, context, focused),
            Pane::Topdown => self.topdown.draw(buffer, area, context, focused),
            Pane::Multiplex => group_shares::draw(buffer, area, context, focused),
            Pane::ReadCost => read_cost::draw(buffer, area, context, focused),
        }
    }

    fn draw_chart(&self, buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>) {
        if area.height == 0 {
            return;
        }
        match self.focus {
            Pane::Counters => self.counters.chart(buffer, area, context),
            Pane::Topdown => topdown::chart(buffer, area, context),
            Pane::Multiplex => group_shares::chart(buffer, area, context),
            Pane::ReadCost => read_cost::chart(buffer, area, context),
        }
    }
}
