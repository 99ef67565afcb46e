//! Shares over time, on a scale that always ends at 100%.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use crate::analysis::frame::Frame;
use crate::text;
use crate::tui::context::DrawContext;
use crate::tui::views::groups::CoreGroup;
use crate::tui::{chart, theme, widgets};

/// The selected group, and the worst event: that chart carries on across a change of layout.
pub fn draw(buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>, selected: CoreGroup<'_>) {
    let (left, right) = widgets::split_left(area, area.width / 2);
    let (title, style) = (format!("Share of group {}", selected.label()), selected.colour());
    shares(buffer, left, context, (&title, style), |frame| selected.measured(frame));
    shares(buffer, right, context, ("Least counted event", theme::CAUTION), |frame| {
        frame.figures.counts.iter().filter_map(|count| count.counted).reduce(f64::min)
    });
}

fn shares(
    buffer: &mut Buffer,
    area: Rect,
    context: &DrawContext<'_>,
    (title, style): (&str, Style),
    share: impl Fn(&Frame) -> Option<f64>,
) {
    let (inner, count) = chart::frame(buffer, area, context, title);
    let values = context.series(count, share);
    let plot = widgets::axis(buffer, inner, 1.0, text::share);
    chart::floor(buffer, plot, values.len());
    widgets::columns(buffer, plot, &values, 1.0, style);
}
