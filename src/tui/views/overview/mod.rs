//! The Overview: a headline, the diagnosis, the panes, and charts.

mod charts;
mod counters;
mod diagnosis;
mod group_shares;
mod headline;
mod time_split;
mod topdown;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use self::charts::Chart;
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
/// From this width on, Multiplex and Read cost stand beside Busiest, and not under it.
const ROOM_BESIDE_BUSIEST: u16 = 100;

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
        match (state.is_live(), state.has_pmu()) {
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
        let area = diagnosis::draw(buffer, area, context);
        let mut charts = self.charts(context);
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
            return charts::draw(buffer, below(rest, roomy.into()), context, &mut charts);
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
        let strip = self.strip_height(context, has_busiest);
        let (left, right) = split_left(rest, self.topdown.width(context.frame, rest.width));
        let mut band = small;
        if has_busiest {
            // More of the busiest are worth more than very tall charts.
            let spare = rest.height.saturating_sub(TALL_CHART.max(rest.height / 5 * 2));
            let under = if right.width >= ROOM_BESIDE_BUSIEST { 0 } else { strip };
            band = band.max(spare.min(self.busiest.height(state) + under));
        }
        // A tall tree keeps its column, and charts go beside it.
        let has_room_beside = !has_busiest && band >= strip + SMALLEST_CHART + 3;
        let least_under = if has_room_beside { TALL_CHART } else { SMALLEST_CHART + 2 * gap };
        if rest.height < band + gap + least_under {
            band = rest.height;
        }
        let (left, right) = (split_top(left, band).0, split_top(right, band).0);
        self.draw_topdown(buffer, left, context, &mut charts);
        if has_busiest {
            self.draw_with_busiest(buffer, right, context, state);
        } else if band >= strip + SMALLEST_CHART + 2 {
            self.draw_strip(buffer, split_top(right, strip).0, context);
            charts::draw(buffer, below(right, strip + 1), context, &mut charts);
        } else {
            self.draw_strip(buffer, split_top(right, SMALL_PANE).0, context);
        }
        charts::draw(buffer, below(rest, band + gap), context, &mut charts);
    }

    /// What the pane leaves of `area` goes to the chart of its shares.
    fn draw_topdown(
        &self,
        buffer: &mut Buffer,
        area: Rect,
        context: &DrawContext<'_>,
        charts: &mut Vec<Chart>,
    ) {
        let (pane, spare) = split_top(area, self.topdown.height(context, false) + 1);
        match charts.iter().position(|chart| chart.is_breakdown()) {
            Some(position) if spare.height >= TALL_CHART => {
                self.draw_pane(buffer, pane, Pane::Topdown, context);
                charts::draw(buffer, spare, context, &mut vec![charts.remove(position)]);
            }
            _ => self.draw_pane(buffer, area, Pane::Topdown, context),
        }
    }

    fn draw_with_busiest(
        &self,
        buffer: &mut Buffer,
        area: Rect,
        context: &DrawContext<'_>,
        state: &State,
    ) {
        if area.width >= ROOM_BESIDE_BUSIEST {
            let (busiest, side) = split_left(area, area.width - (area.width / 3).max(28));
            let (upper, lower) =
                split_top(side, group_shares::height(context).min(side.height / 2));
            self.busiest.draw(buffer, busiest, state);
            self.draw_pane(buffer, upper, Pane::Multiplex, context);
            return self.draw_pane(buffer, lower, Pane::ReadCost, context);
        }
        let mut strip = self.strip_height(context, true);
        if !matches!(self.focus, Pane::Multiplex | Pane::ReadCost) {
            strip = strip.min(area.height.saturating_sub(SMALLEST_BUSIEST).max(STRIP));
        }
        let (busiest, strip) = split_bottom(area, strip);
        self.busiest.draw(buffer, busiest, state);
        self.draw_strip(buffer, strip, context);
    }

    fn draw_strip(&self, buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>) {
        let (left, right) = split_left(area, area.width * 9 / 20);
        self.draw_pane(buffer, left, Pane::Multiplex, context);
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
            Pane::ReadCost => read_cost::draw(buffer, area, context, "Read cost", focused),
        }
    }

    /// Those of the pane that has the focus and, unless that has the whole screen, others.
    fn charts(&self, context: &DrawContext<'_>) -> Vec<Chart> {
        let setup = context.setup();
        let mut charts = match self.focus {
            Pane::Counters if setup.no_totals().is_none() => {
                self.counters.plots(context).into_iter().map(Chart::Counter).collect()
            }
            Pane::Counters | Pane::Topdown => charts::breakdowns(setup),
            Pane::Multiplex => vec![Chart::LeastCounted],
            Pane::ReadCost => vec![Chart::MedianRead],
        };
        if !self.zoomed {
            // An event's rate has its history in its row.
            if self.focus == Pane::Counters {
                charts.truncate(1);
            }
            charts::add_others(&mut charts, context);
        }
        charts
    }
}
