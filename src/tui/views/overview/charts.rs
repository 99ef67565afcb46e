//! The Overview's charts: first what is selected, then as many other things as there is room for.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::counters::{self, Plot};
use super::{group_shares, time_split, topdown};
use crate::analysis::ids::CounterId;
use crate::analysis::setup::Setup;
use crate::tui::context::DrawContext;
use crate::tui::views::read_cost;
use crate::tui::widgets::{below, split_left, split_top};

/// From this height on, charts stand in two rows.
const ROOM_FOR_TWO_ROWS: u16 = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Chart {
    Counter(Plot),
    /// A position among the setup's core types.
    Slots(usize),
    TimeSplit,
    LeastCounted,
    MedianRead,
}

/// The topdown shares of each core type, or else where the time went.
pub fn breakdowns(setup: &Setup) -> Vec<Chart> {
    let able = (0..setup.cores.len()).filter(|core| setup.cores[*core].topdown.is_some());
    let slots: Vec<_> = able.map(Chart::Slots).collect();
    if slots.is_empty() || setup.no_totals().is_some() { vec![Chart::TimeSplit] } else { slots }
}

/// Adds those that are worth a look whatever is selected, and that have figures.
pub fn add_others(charts: &mut Vec<Chart>, context: &DrawContext<'_>) {
    let setup = context.setup();
    let mut others = breakdowns(setup);
    others.push(Chart::TimeSplit);
    let has_split = time_split::latest(context).is_some();
    others.retain(|chart| has_split || *chart != Chart::TimeSplit);
    for event in ["cache-misses", "branch-misses", "context-switches", "page-faults"] {
        let has_counted = |id: &CounterId| {
            id.0 < setup.requested && context.total(*id).is_some_and(|total| total.value > 0.0)
        };
        others.extend(setup.generic(event).filter(has_counted).map(Plot::Rate).map(Chart::Counter));
    }
    for chart in others {
        if !charts.contains(&chart) {
            charts.push(chart);
        }
    }
}

impl Chart {
    pub fn is_breakdown(self) -> bool {
        matches!(self, Self::Slots(_) | Self::TimeSplit)
    }
}

/// Draws as many of the first charts as fit, and takes them off the list.
pub fn draw(buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>, charts: &mut Vec<Chart>) {
    let fitting = match area.width {
        _ if area.height == 0 => return,
        ..72 => 1,
        72..160 => 2,
        _ => 3,
    };
    if area.height >= ROOM_FOR_TWO_ROWS && charts.len() > fitting {
        let (upper, lower) = split_top(area, area.height / 2);
        draw_row(buffer, upper, context, charts, fitting);
        draw_row(buffer, below(lower, 1), context, charts, fitting);
    } else {
        draw_row(buffer, area, context, charts, fitting);
    }
}

fn draw_row(
    buffer: &mut Buffer,
    mut row: Rect,
    context: &DrawContext<'_>,
    charts: &mut Vec<Chart>,
    fitting: usize,
) {
    let count = fitting.min(charts.len());
    for (chart, left) in charts.drain(..count).zip((1..=count as u16).rev()) {
        let area;
        (area, row) = split_left(row, row.width / left);
        match chart {
            Chart::Counter(plot) => counters::chart(buffer, area, context, plot),
            Chart::Slots(core) => topdown::chart(buffer, area, context, core),
            Chart::TimeSplit => time_split::chart(buffer, area, context),
            Chart::LeastCounted => group_shares::chart(buffer, area, context),
            Chart::MedianRead => read_cost::chart(buffer, area, context),
        }
    }
}
