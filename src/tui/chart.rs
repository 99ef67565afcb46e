//! One figure over time.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::context::DrawContext;
use super::spans::faint;
use super::{theme, widgets};
use crate::analysis::frame::Frame;
use crate::format;

/// Draws a chart's title with the time that it spans. Returns the room under it, and how many
/// intervals fit.
pub fn frame(
    buffer: &mut Buffer,
    area: Rect,
    context: &DrawContext<'_>,
    title: &str,
) -> (Rect, usize) {
    let count = usize::from(area.width.saturating_sub(widgets::AXIS_WIDTH + 2));
    let spanned =
        context.latest(count).map(|frame| frame.period.elapsed_ns).fold(0, u64::saturating_add);
    (widgets::pane(buffer, area, title, &format!("last {}", format::span(spanned)), false), count)
}

pub fn draw(
    buffer: &mut Buffer,
    area: Rect,
    context: &DrawContext<'_>,
    (title, style): (&str, Style),
    figure: impl Fn(&Frame) -> Option<f64>,
    label: impl Fn(f64) -> String,
) {
    let (inner, count) = frame(buffer, area, context, title);
    let values = context.series(count, figure);
    if values.iter().all(Option::is_none) {
        widgets::paragraph(buffer, inner, "No figures to chart.", theme::FAINT);
    } else {
        floor(buffer, widgets::right_of(inner, widgets::AXIS_WIDTH), values.len());
        widgets::chart(buffer, inner, &values, label, style);
    }
}

/// Dots the part of a plot that the history has not reached yet.
pub fn floor(buffer: &mut Buffer, plot: Rect, filled: usize) {
    let dots = "·".repeat(usize::from(plot.width).saturating_sub(filled));
    widgets::line(buffer, plot, plot.height.saturating_sub(1), faint(dots));
}
