//! The heat map: a cell for each CPU, or for each sum of CPUs.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::columns::{Cells, Column};
use crate::analysis::rows::{Key, Row};
use crate::format;
use crate::tui::spans::faint;
use crate::tui::{theme, widgets};

/// The shade says the same as the colour.
const SHADES: [(&str, Style); 5] = [
    ("·", theme::FAINT),
    ("░", theme::ACCENT),
    ("▒", theme::GOOD),
    ("▓", theme::CAUTION),
    ("█", theme::BAD),
];
const LABEL: usize = 8;
const WIDEST_CELL: usize = 28;

/// Maps one column, and returns the room under the map.
pub fn draw(
    buffer: &mut Buffer,
    area: Rect,
    (cells, column): (Cells<'_>, Column),
    rows: &[Row],
    selected: Option<Key>,
) -> Rect {
    let room = usize::from(area.width).saturating_sub(LABEL + 2).max(1);
    let tallest = usize::from(area.height / 4).max(1);
    let mut across = rows.len().min(4).min(room).max(1);
    while rows.len() > across * tallest && 2 * across <= room {
        across *= 2;
    }
    // Few enough cells each have their name; otherwise a line has that of its first.
    let name = 1 + rows.iter().map(|row| row.name.width()).max().unwrap_or(0);
    let width = ((room + LABEL) / across).min(WIDEST_CELL);
    let (name, width) = if width >= name + 3 { (name, width - name) } else { (0, room / across) };
    let lines = rows.len().div_ceil(across).min(usize::from(area.height / 2));
    let values: Vec<_> = rows.iter().map(|row| Some(cells.figure(column, row)?.value)).collect();
    let top = if column == Column::Cpu { 1.0 } else { widgets::peak(&values) };
    let scale = format!("0 · ░ ▒ ▓ █ {}", cells.number(column, Some(format::exact(top))));
    let note = match lines * across {
        shown if shown < rows.len() => format!("first {shown} of {}   {scale}", rows.len()),
        _ => scale,
    };
    let (area, rest) = widgets::split_top(area, lines as u16 + 1);
    let title = format!("Heat map: {}", cells.title(column).to_lowercase());
    let inner = widgets::pane(buffer, area, &title, &note, false);
    for (y, line) in (0..inner.height).zip(rows.chunks(across)) {
        let mut spans = Vec::new();
        if name == 0 {
            spans.push(faint(widgets::fit(&line[0].name, LABEL - 1) + " "));
        }
        for row in line {
            let (symbol, style) = match cells.figure(column, row) {
                Some(figure) if !row.ended => SHADES[shade(figure.value / top)],
                _ => ("×", theme::FAINT),
            };
            let filled = width.saturating_sub(1).max(1);
            let pointed = selected == Some(row.key);
            let (symbol, style) =
                if pointed && name == 0 { ("●", theme::STRONG) } else { (symbol, style) };
            spans.extend([
                Span::styled(
                    widgets::fit(&row.name, name),
                    if pointed { theme::SELECTED } else { theme::PLAIN },
                ),
                Span::styled(symbol.repeat(filled), style),
                Span::raw(" ".repeat(width - filled)),
            ]);
        }
        widgets::line(buffer, inner, y, spans);
    }
    rest
}

/// The first shade is for next to nothing, and each of the others for a quarter.
fn shade(fraction: f64) -> usize {
    if fraction >= 0.02 { (1 + (fraction * 4.0) as usize).min(4) } else { 0 }
}
