//! Shares over time, on a scale that always ends at 100%.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::Entry;
use crate::analysis::frame::Frame;
use crate::text;
use crate::tui::overview::chart;
use crate::tui::scene::Scene;
use crate::tui::{theme, widgets};

/// The selected group, and the worst event: that chart carries on across a change of layout.
pub fn draw(buffer: &mut Buffer, area: Rect, scene: &Scene<'_>, selected: Entry<'_>) {
    let (left, right) = widgets::split_left(area, area.width / 2);
    let (title, style) =
        (format!("Share of group {}", selected.label()), theme::series(selected.position));
    shares(buffer, left, scene, (&title, style), |frame| selected.measured(frame));
    shares(buffer, right, scene, ("Least counted event", theme::CAUTION), |frame| {
        frame.figures.counts.iter().filter_map(|count| count.counted).reduce(f64::min)
    });
}

fn shares(
    buffer: &mut Buffer,
    area: Rect,
    scene: &Scene<'_>,
    (title, style): (&str, Style),
    share: impl Fn(&Frame) -> Option<f64>,
) {
    let (inner, count) = chart::frame(buffer, area, scene, title);
    let values = scene.series(count, share);
    let plot = widgets::axis(buffer, inner, 1.0, text::share);
    chart::floor(buffer, plot, values.len());
    widgets::columns(buffer, plot, &values, 1.0, style);
}
