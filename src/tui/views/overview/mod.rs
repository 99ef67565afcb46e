//! The Overview: a headline, the diagnosis, the panes, and a chart of what is selected.

mod counters;
mod diagnosis;
mod group_shares;
mod headline;
mod time_split;
mod topdown;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use self::counters::CountersPane;
use self::topdown::TopdownPane;
use super::read_cost;
use super::table::BusiestPane;
use crate::sampler::SampleOn;
use crate::tui::context::DrawContext;
use crate::tui::editing::Edit;
use crate::tui::inquiry::Inquiry;
use crate::tui::keys::{self, Action, Section, Tab};
use crate::tui::order::Outbox;
use crate::tui::state::State;
use crate::tui::view::{self, Explanation, View};
use crate::tui::widgets::{below, split_bottom, split_left, split_top};

/// The least that the three small panes are useful in.
const SMALL_PANE: u16 = 7;
/// Multiplex and Read cost, when they have little to say.
const STRIP: u16 = 3;
const SMALLEST_BUSIEST: u16 = 7;
const SMALLEST_CHART: u16 = 4;
const TALL_CHART: u16 = 7;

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
    busiest: BusiestPane,
}

impl View for Overview {
    fn tab(&self) -> Tab {
        Tab::OVERVIEW
    }

    fn keys(&self, state: &State) -> &'static [Section] {
        let has_pmu = state.setup.as_ref().is_some_and(|setup| !setup.cores.is_empty());
        match (state.is_live(), has_pmu) {
            (true, true) => &[keys::OVERVIEW, keys::DRILL, keys::LIVE_OVERVIEW],
            (true, false) => &[keys::OVERVIEW, keys::LIVE_OVERVIEW],
            (false, _) => &[keys::OVERVIEW],
        }
    }

    fn act(&mut self, action: Action, state: &State, outbox: &mut Outbox) -> Option<Edit> {
        match action {
            Action::Pane { forward } => {
                let step = if forward { 1 } else { PANES.len() - 1 };
                self.focus = PANES[(self.focus as usize + step) % PANES.len()];
            }
            Action::FocusPane(position) => self.focus = PANES[position],
            Action::Zoom => self.zoomed = !self.zoomed,
            Action::Move(motion) => match self.focus {
                Pane::Counters => self.counters.go(motion, &state.context()?),
                Pane::Topdown => self.topdown.go(motion, state.context()?.frame),
                Pane::Multiplex | Pane::ReadCost => {}
            },
            Action::SwitchLevel => {
                self.focus = Pane::Topdown;
                return Some(Edit::SwitchLevel);
            }
            Action::ToggleNode => {
                self.focus = Pane::Topdown;
                let asked = state.live().map(|live| live.request.choice.topdown_extent());
                match self.topdown.toggle(state.context()?.frame, asked.as_ref()) {
                    Ok(extent) => return extent.map(Edit::Topdown),
                    Err(complaint) => outbox.complain(complaint),
                }
            }
            Action::Drill => {
                self.focus = Pane::Topdown;
                let asked = state.live()?.request.choice.topdown_extent();
                let extent = self.topdown.switch_following(state.context()?.frame, &asked);
                return Some(Edit::Topdown(extent));
            }
            Action::RemoveEvent => return self.remove_selected(state, outbox),
            _ => {}
        }
        None
    }

    fn back(&mut self) -> bool {
        std::mem::take(&mut self.zoomed)
    }

    fn inquire(&self, state: &State) -> Result<Inquiry, String> {
        let Some(context) = state.context() else { return Ok(Inquiry::Everything) };
        let setup = context.setup();
        let name = match self.focus {
            Pane::Counters => {
                let selected = self.counters.selected_counters(&context);
                selected.first().map(|id| setup.counters[*id].name.clone())
            }
            Pane::Topdown => self.topdown.selected(context.frame).map(|node| node.name.clone()),
            Pane::Multiplex | Pane::ReadCost => None,
        };
        Ok(Inquiry::Event(name.map_or(SampleOn::Default, SampleOn::Named)))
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

    fn draw(&self, buffer: &mut Buffer, area: Rect, state: &State) {
        match state.context() {
            Some(context) => self.draw_panes(buffer, area, &context, state),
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
            Pane::Counters => self.counters.selected_counters(&state.context()?),
            _ => Vec::new(),
        }))
    }

    fn draw_panes(
        &self,
        buffer: &mut Buffer,
        area: Rect,
        context: &DrawContext<'_>,
        state: &State,
    ) {
        let roomy = area.height >= 28;
        let (top, area) = split_top(area, if roomy { 3 } else { 1 });
        headline::draw(buffer, below(top, roomy.into()), context);
        let has_busiest = self.busiest.has_rows(state);
        let is_full = counters::height(context) + SMALL_PANE + 2 > area.height;
        let (top, area) = split_top(area, if is_full && !roomy { 1 } else { 2 });
        diagnosis::draw(buffer, top, context);
        if self.zoomed {
            let wanted = match self.focus {
                Pane::Counters => counters::height(context),
                Pane::Topdown => self.topdown.height(context, true).max(SMALL_PANE),
                Pane::Multiplex => group_shares::height(context),
                Pane::ReadCost => area.height / 2,
            };
            let room = area.height.saturating_sub(SMALLEST_CHART + 1);
            let (pane, rest) = split_top(area, wanted.min(room));
            self.draw_pane(buffer, pane, self.focus, context);
            return self.draw_chart(buffer, below(rest, roomy.into()), context);
        }

        let least = if has_busiest { SMALLEST_BUSIEST + STRIP } else { SMALL_PANE };
        let (tall, small) =
            (counters::height(context), self.topdown.height(context, false).max(least));
        let floor = if self.focus == Pane::Topdown { small } else { least };
        let small = small.min(area.height.saturating_sub(tall).max(floor)).min(area.height * 3 / 4);
        let (top, rest) = split_top(area, tall.min(area.height - small));
        self.draw_pane(buffer, top, Pane::Counters, context);
        let gap = u16::from(rest.height >= small + 8);
        let rest = below(rest, gap);
        // More of the busiest are worth more than a very tall chart.
        let small =
            if has_busiest { small.max(rest.height.saturating_sub(TALL_CHART)) } else { small };

        let share = match (self.topdown.is_wide(context.frame), context.setup().is_hybrid()) {
            (true, true) => 60,
            (true, false) => 50,
            (false, true) => 44,
            (false, false) => 39,
        };
        let (mut left, right) = split_left(rest, (u32::from(rest.width) * share / 100) as u16);
        let strip = self.strip_height(context, has_busiest);
        let has_room_under = rest.height >= small + gap + SMALLEST_CHART + 2 * gap;
        let has_room_beside = !has_busiest && small >= strip + SMALLEST_CHART + 3;
        let (right, chart) = if has_room_under && !has_room_beside {
            left = split_top(left, small).0;
            (split_top(right, small).0, below(rest, small + gap))
        } else if !has_busiest && rest.height >= strip + SMALLEST_CHART + 2 {
            // A tall tree keeps its column, and the chart goes beside it.
            (split_top(right, strip).0, below(right, strip + 1))
        } else {
            (right, below(rest, rest.height))
        };
        self.draw_pane(buffer, left, Pane::Topdown, context);
        self.draw_chart(buffer, chart, context);
        let mut small_panes = split_top(right, SMALL_PANE.max(strip)).0;
        if has_busiest {
            let spare = right.height.saturating_sub(SMALLEST_BUSIEST).max(STRIP);
            let has_focus = matches!(self.focus, Pane::Multiplex | Pane::ReadCost);
            let busiest;
            (busiest, small_panes) =
                split_bottom(right, if has_focus { strip } else { strip.min(spare) });
            self.busiest.draw(buffer, busiest, state);
        }
        let (middle, right) = split_left(small_panes, small_panes.width * 9 / 20);
        self.draw_pane(buffer, middle, Pane::Multiplex, context);
        self.draw_pane(buffer, right, Pane::ReadCost, context);
    }

    /// The rows for Multiplex and Read cost, where something else can use the rest.
    fn strip_height(&self, context: &DrawContext<'_>, has_busiest: bool) -> u16 {
        if matches!(self.focus, Pane::Multiplex | Pane::ReadCost) {
            SMALL_PANE
        } else if !group_shares::took_turns_lately(context) {
            STRIP
        } else if has_busiest {
            (2 + context.setup().core_groups().count().min(4)) as u16
        } else {
            SMALL_PANE
        }
    }

    fn draw_pane(&self, buffer: &mut Buffer, area: Rect, pane: Pane, context: &DrawContext<'_>) {
        let focused = pane == self.focus;
        context.hotspots.add(area, Action::FocusPane(pane as usize));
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
            Pane::Counters | Pane::Topdown if context.setup().no_totals().is_some() => {
                time_split::chart(buffer, area, context);
            }
            Pane::Counters => self.counters.chart(buffer, area, context),
            Pane::Topdown => topdown::chart(buffer, area, context),
            Pane::Multiplex => group_shares::chart(buffer, area, context),
            Pane::ReadCost => read_cost::chart(buffer, area, context),
        }
    }
}
