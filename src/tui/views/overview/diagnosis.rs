//! The line under the headline: what holds the target back, and the next step.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{time_split, topdown};
use crate::analysis::diagnosis::Diagnosis;
use crate::tui::context::DrawContext;
use crate::tui::{theme, widgets};

/// It keeps these rows however short it is, so that the panes under it stand still.
const USUAL_ROWS: usize = 2;
const MOST_ROWS: usize = 3;

/// Returns the room under it.
pub fn draw(buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>) -> Rect {
    let split = time_split::latest(context);
    let (words, style) = match Diagnosis::of(context.setup(), &context.frame.figures, split) {
        None => return widgets::below(area, USUAL_ROWS as u16),
        Some(Diagnosis::Bottleneck(node)) => {
            (topdown::finding(context).unwrap_or_default(), theme::node(&node))
        }
        Some(free @ (Diagnosis::Asleep | Diagnosis::Idle | Diagnosis::Running { .. })) => {
            (free.to_string(), theme::ACCENT)
        }
        Some(hindered) => (hindered.to_string(), theme::CAUTION),
    };
    let rows = widgets::wrap(&words, area.width.saturating_sub(3)).len();
    let (top, rest) = widgets::split_top(area, rows.clamp(USUAL_ROWS, MOST_ROWS) as u16);
    widgets::conclusion(buffer, widgets::right_of(top, 1), &words, style);
    rest
}
