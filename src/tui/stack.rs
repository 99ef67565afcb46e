//! Parts of a whole, side by side or stacked over time.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::Span;

use super::chart;
use super::context::DrawContext;
use super::theme::Look;
use super::widgets::{self, EIGHTHS};
use crate::analysis::frame::Frame;

/// Tell the parts apart where colour cannot.
const PATTERNS: [&str; 6] = ["█", "▚", "▒", "░", "▓", "·"];

/// Each part's share and colour, in a fixed order.
pub type Parts = Vec<(f64, Style)>;

fn is_plain(look: Look) -> bool {
    look.no_colour || look.ascii
}

/// A part's mark in a legend.
pub fn key(position: usize, style: Style, look: Look) -> Span<'static> {
    Span::styled(if is_plain(look) { PATTERNS[position % PATTERNS.len()] } else { "●" }, style)
}

/// The part that lies at `fraction` of the whole.
fn part_at(parts: &Parts, fraction: f64) -> usize {
    let mut left = fraction * parts.iter().map(|(share, _)| share).sum::<f64>();
    let reached = parts.iter().position(|(share, _)| {
        left -= share;
        left < 0.0
    });
    reached.unwrap_or(parts.len() - 1)
}

pub fn bar(parts: &Parts, width: usize, look: Look) -> Vec<Span<'static>> {
    if parts.is_empty() {
        return Vec::new();
    }
    let cell = |x: usize| {
        let part = part_at(parts, (x as f64 + 0.5) / width as f64);
        Span::styled(
            if is_plain(look) { PATTERNS[part % PATTERNS.len()] } else { "▆" },
            parts[part].1,
        )
    };
    (0..width).map(cell).collect()
}

/// The latest intervals as columns, first part at the bottom. One without parts is a gap.
pub fn chart(
    buffer: &mut Buffer,
    area: Rect,
    context: &DrawContext<'_>,
    title: &str,
    parts: impl FnMut(&Frame) -> Parts,
) {
    let (inner, count) = chart::frame(buffer, area, context, title);
    let plot = widgets::axis(buffer, inner, 1.0, |share| format!("{:.0}%", share * 100.0));
    let width = count.min(plot.width.into());
    let intervals: Vec<Parts> = context.latest(width).map(parts).collect();
    let columns = widgets::stretch(&intervals, width);
    chart::floor(buffer, plot, columns.len());
    for (x, parts) in (plot.right() - columns.len() as u16..).zip(columns) {
        if parts.is_empty() {
            continue;
        }
        for (row, y) in (plot.top()..plot.bottom()).rev().enumerate() {
            let at = |eighth: usize| {
                part_at(parts, ((row * 8 + eighth) as f64 + 0.5) / (f64::from(plot.height) * 8.0))
            };
            let cell = &mut buffer[(x, y)];
            if is_plain(context.look) {
                cell.set_symbol(PATTERNS[at(4) % PATTERNS.len()]).set_style(parts[at(4)].1);
                continue;
            }
            // A cell has two colours: the lower part's is the ink, and the upper part's the paper.
            let (lower, upper, height) = match (at(0), at(7)) {
                (bottom, top) if bottom == top => (bottom, top, 8),
                _ => two_largest(std::array::from_fn(at)),
            };
            let colour = |part: usize| parts[part].1.fg.unwrap_or(Color::Reset);
            match parts[lower].1.fg {
                Some(ink) => cell.set_char(EIGHTHS[height]).set_fg(ink).set_bg(colour(upper)),
                // Sleep and idle time have no colour, and stay blank above a faint floor.
                None if row == 0 => cell.set_char(EIGHTHS[1]).set_style(parts[lower].1),
                None => cell,
            };
        }
    }
}

/// Of the parts in a cell's eighths: the two with most, lower first, and the eighths that go to
/// the lower.
fn two_largest(eighths: [usize; 8]) -> (usize, usize, usize) {
    let size = |part: &usize| eighths.iter().filter(|other| *other == part).count();
    let first = eighths.into_iter().max_by_key(size).unwrap_or(0);
    let second =
        eighths.into_iter().filter(|part| *part != first).max_by_key(size).unwrap_or(first);
    let (lower, upper) = (first.min(second), first.max(second));
    (lower, upper, eighths.iter().filter(|part| **part < upper || lower == upper).count())
}
