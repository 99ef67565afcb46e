//! The Overview: a headline, four panes, and a chart of what is selected.

pub mod chart;
mod counters;
mod headline;
pub(super) mod read_cost;
mod sharing;
mod stack;
mod time_split;
pub mod topdown;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::keys::Motion;
use super::scene::{Explanation, Scene};
use super::theme::Look;
use super::widgets::{below, split_left, split_top};

/// The least that the three small panes are useful in.
const SMALL_PANE: u16 = 7;
const SMALLEST_CHART: u16 = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Pane {
    #[default]
    Counters,
    Topdown,
    Multiplex,
    ReadCost,
}

const PANES: [Pane; 4] = [Pane::Counters, Pane::Topdown, Pane::Multiplex, Pane::ReadCost];

#[derive(Debug, Default)]
pub struct View {
    pub focus: Pane,
    pub zoomed: bool,
    counters: counters::Pane,
    topdown: topdown::Pane,
}

impl View {
    pub fn cycle(&mut self, forward: bool) {
        let step = if forward { 1 } else { PANES.len() - 1 };
        self.focus = PANES[(self.focus as usize + step) % PANES.len()];
    }

    pub fn go(&mut self, motion: Motion, scene: &Scene<'_>) {
        match self.focus {
            Pane::Counters => self.counters.go(motion, scene),
            Pane::Topdown => self.topdown.go(motion, scene),
            Pane::Multiplex | Pane::ReadCost => {}
        }
    }

    /// The requested counters under the cursor.
    pub fn selected_counters(&self, scene: &Scene<'_>) -> std::ops::Range<usize> {
        if self.focus == Pane::Counters { self.counters.selected_counters(scene) } else { 0..0 }
    }

    pub fn explain(&self, scene: &Scene<'_>) -> Explanation {
        match self.focus {
            Pane::Counters => self.counters.explain(scene),
            Pane::Topdown => self.topdown.explain(scene),
            Pane::Multiplex => sharing::explain(scene),
            Pane::ReadCost => read_cost::explain(scene),
        }
    }

    pub fn draw(&self, buffer: &mut Buffer, area: Rect, scene: &Scene<'_>, look: Look) {
        let roomy = area.height >= 28;
        let (top, area) = split_top(area, if roomy { 4 } else { 1 });
        headline::draw(buffer, below(top, roomy.into()), scene);
        let wanted = |pane| match pane {
            Pane::Counters => counters::height(scene),
            Pane::Topdown => topdown::height(scene, self.zoomed).max(SMALL_PANE),
            Pane::Multiplex => sharing::height(scene),
            Pane::ReadCost => area.height / 2,
        };
        if self.zoomed {
            let room = area.height.saturating_sub(SMALLEST_CHART + 1);
            let (pane, rest) = split_top(area, wanted(self.focus).min(room));
            self.draw_pane(buffer, pane, self.focus, scene, look);
            return self.draw_chart(buffer, below(rest, roomy.into()), scene, look);
        }

        let (tall, small) = (wanted(Pane::Counters), wanted(Pane::Topdown));
        let floor = if self.focus == Pane::Topdown { small } else { SMALL_PANE };
        let small = small.min(area.height.saturating_sub(tall).max(floor)).min(area.height * 3 / 4);
        let (top, rest) = split_top(area, tall.min(area.height - small));
        self.draw_pane(buffer, top, Pane::Counters, scene, look);
        let gap = u16::from(rest.height >= small + 8 || (small > 10 && rest.height > small));
        let rest = below(rest, gap);

        let share = if scene.setup().is_hybrid() { 44 } else { 39 };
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
        self.draw_pane(buffer, left, Pane::Topdown, scene, look);
        self.draw_pane(buffer, middle, Pane::Multiplex, scene, look);
        self.draw_pane(buffer, right, Pane::ReadCost, scene, look);
        self.draw_chart(buffer, chart, scene, look);
    }

    fn draw_pane(
        &self,
        buffer: &mut Buffer,
        area: Rect,
        pane: Pane,
        scene: &Scene<'_>,
        look: Look,
    ) {
        let focused = pane == self.focus;
        match pane {
            Pane::Counters => self.counters.draw(buffer, area, scene, focused),
            Pane::Topdown => self.topdown.draw(buffer, area, scene, focused, look),
            Pane::Multiplex => sharing::draw(buffer, area, scene, focused),
            Pane::ReadCost => read_cost::draw(buffer, area, scene, focused),
        }
    }

    fn draw_chart(&self, buffer: &mut Buffer, area: Rect, scene: &Scene<'_>, look: Look) {
        if area.height == 0 {
            return;
        }
        match self.focus {
            Pane::Counters => self.counters.chart(buffer, area, scene),
            Pane::Topdown => topdown::chart(buffer, area, scene, look),
            Pane::Multiplex => sharing::chart(buffer, area, scene),
            Pane::ReadCost => read_cost::chart(buffer, area, scene),
        }
    }
}
