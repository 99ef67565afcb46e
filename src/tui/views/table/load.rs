//! The chart under a short table: how busy all of its rows were together.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::columns::Kind;
use crate::analysis::frame::Frame;
use crate::format;
use crate::tui::context::{DrawContext, countable_metric};
use crate::tui::{chart, theme, widgets};

const SMALLEST: usize = 6;

/// Returns the room that is left for the table, which needs `rows`.
pub fn draw_under(
    buffer: &mut Buffer,
    area: Rect,
    context: &DrawContext<'_>,
    kind: Kind,
    rows: usize,
) -> Rect {
    let title = match kind {
        Kind::Threads => "CPUs that all threads kept busy",
        Kind::Cpus(_) => "CPUs busy, in all",
        // Their number changes with every interval, and so would the chart's height.
        Kind::Processes(_) => return area,
    };
    let spare = usize::from(area.height).saturating_sub(rows.next_multiple_of(4));
    if spare < SMALLEST || countable_metric(context.setup(), "cpus").is_none() {
        return area;
    }
    let (table, plot) = widgets::split_bottom(area, (spare as u16).min(area.height / 2));
    let busy = |frame: &Frame| Some(frame.figures.metric(&frame.setup, "cpus")?.value);
    let label = |cpus| format::ratio(format::exact(cpus));
    chart::draw(buffer, plot, context, (title, theme::series(2)), busy, label);
    table
}
