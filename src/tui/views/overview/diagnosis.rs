//! The line under the headline: what holds the target back, and the next step.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::{time_split, topdown};
use crate::analysis::diagnosis::Diagnosis;
use crate::tui::context::DrawContext;
use crate::tui::{theme, widgets};

pub fn draw(buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>) {
    let split = time_split::latest(context);
    let (words, style) = match Diagnosis::of(context.setup(), &context.frame.figures, split) {
        None => return,
        Some(Diagnosis::Bottleneck(node)) => {
            (topdown::finding(context).unwrap_or_default(), theme::node(&node))
        }
        Some(free @ (Diagnosis::Asleep | Diagnosis::Running { .. })) => {
            (free.to_string(), theme::GOOD)
        }
        Some(hindered) => (hindered.to_string(), theme::CAUTION),
    };
    widgets::line(buffer, area, 0, Span::styled(" ›", style.bold()));
    widgets::excerpt(buffer, widgets::right_of(area, 3), &words, theme::STRONG);
}
