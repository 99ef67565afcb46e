//! The pieces that panes are drawn from. Each clips to its area, however small.

use std::borrow::Cow;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use textwrap::WordSplitter;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::theme;
use crate::analysis::histogram::Histogram;
use crate::text;

pub const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// Room for a chart's scale, such as ` 1.50µs ┤`.
pub const AXIS_WIDTH: u16 = 9;
const TALL_PLOT: u16 = 5;

/// Writes one row of `area`, from its left edge.
pub fn line<'a>(buffer: &mut Buffer, area: Rect, row: u16, line: impl Into<Line<'a>>) {
    if row >= area.height {
        return;
    }
    let (line, mut x, y) = (line.into(), area.x, area.y + row);
    for span in &line.spans {
        let (style, room) = (line.style.patch(span.style), usize::from(area.right() - x));
        if room == 0 {
            break;
        }
        // Looking for graphemes and their widths would be most of the cost of a picture.
        if !span.content.chars().all(fills_one_cell) {
            x = buffer.set_stringn(x, y, &span.content, room, style).0;
            continue;
        }
        let start = buffer.index_of(x, y);
        for (cell, symbol) in
            buffer.content[start..].iter_mut().zip(span.content.chars()).take(room)
        {
            cell.set_char(symbol).set_style(style);
            x += 1;
        }
    }
}

/// ASCII, and what rules, gauges and charts are made of.
fn fills_one_cell(symbol: char) -> bool {
    matches!(symbol, ' '..='~' | '·' | '─'..='▪')
}

/// Writes one row of `area`, ending at its right edge.
pub fn line_right<'a>(buffer: &mut Buffer, area: Rect, row: u16, content: impl Into<Line<'a>>) {
    let content = content.into();
    let spare = usize::from(area.width).saturating_sub(content.width());
    line(buffer, right_of(area, spare as u16), row, content);
}

/// Breaks text only at spaces, so that `cache-misses` stays whole. A word that is wider than a row
/// is cut with an ellipsis.
pub fn wrap(text: &str, width: u16) -> Vec<Cow<'_, str>> {
    let width = usize::from(width).max(1);
    let options =
        textwrap::Options::new(width).word_splitter(WordSplitter::NoHyphenation).break_words(false);
    let mut rows = textwrap::wrap(text, options);
    for row in rows.iter_mut().filter(|row| row.width() > width) {
        *row = fit(row, width).into();
    }
    rows
}

/// The same, but a word that is wider than a row, such as a path, goes on in the next.
pub fn wrap_whole(text: &str, width: u16) -> Vec<Cow<'_, str>> {
    let options = textwrap::Options::new(usize::from(width).max(1));
    textwrap::wrap(text, options.word_splitter(WordSplitter::NoHyphenation))
}

/// Wraps text, and returns the rows that it took.
pub fn paragraph(buffer: &mut Buffer, area: Rect, text: &str, style: Style) -> u16 {
    let rows = wrap_whole(text, area.width);
    for (row, text) in (0..area.height).zip(&rows) {
        line(buffer, area, row, Span::styled(text.as_ref(), style));
    }
    rows.len().min(area.height.into()) as u16
}

/// What is left of `area` under its first rows.
pub fn below(area: Rect, rows: u16) -> Rect {
    let rows = rows.min(area.height);
    Rect { y: area.y + rows, height: area.height - rows, ..area }
}

/// What is left of `area` beside its first columns.
pub fn right_of(area: Rect, columns: u16) -> Rect {
    let columns = columns.min(area.width);
    Rect { x: area.x + columns, width: area.width - columns, ..area }
}

/// Exactly `width` columns: padded, or cut with an ellipsis. Safe for outside text.
pub fn fit(text: &str, width: usize) -> String {
    let mut text = text::printable(text);
    if text.width() > width {
        let mut used = 0;
        text.retain(|symbol| {
            used += symbol.width().unwrap_or(0);
            used < width
        });
        if width > 0 {
            text.push('…');
        }
    }
    let spare = width.saturating_sub(text.width());
    text + &" ".repeat(spare)
}

/// Draws a rule with a title and, if it fits, a note at the right. Returns the room under it, less
/// a margin.
pub fn pane(buffer: &mut Buffer, area: Rect, title: &str, note: &str, focused: bool) -> Rect {
    let (rule, rule_style, title_style) = if focused {
        ("━", theme::ACCENT, theme::SELECTED)
    } else {
        ("─", theme::FAINT, theme::STRONG)
    };
    let title = format!(" {} ", text::printable(title));
    let room = usize::from(area.width).saturating_sub(title.width() + 2);
    let fits = !note.is_empty() && note.width() + 3 <= room;
    let note = if fits { format!(" {note} ") } else { String::new() };
    let spans = vec![
        Span::styled(rule, rule_style),
        Span::styled(title, title_style),
        Span::styled(rule.repeat(room - note.width()), rule_style),
        Span::styled(note, theme::FAINT),
        Span::styled(rule, rule_style),
    ];
    line(buffer, area, 0, spans);
    let inner = right_of(below(area, 1), 1);
    Rect { width: inner.width.saturating_sub(1), ..inner }
}

/// A gauge of `width` cells, in steps of half a cell. Only nothing is empty, and only everything is
/// full.
pub fn bar(fraction: f64, width: usize, style: Style) -> [Span<'static>; 2] {
    let steps = 2 * width;
    let halves = match (fraction * steps as f64).round() as usize {
        0 if fraction >= 0.005 => 1,
        halves if halves >= steps && fraction < 1.0 => steps.saturating_sub(1),
        halves => halves,
    };
    let halves = halves.min(steps);
    [
        Span::styled("■".repeat(halves / 2) + &"▪".repeat(halves % 2), style),
        Span::styled("·".repeat(width - halves.div_ceil(2)), theme::FAINT),
    ]
}

/// The largest of `values`, or 0.
pub fn peak(values: &[Option<f64>]) -> f64 {
    values.iter().flatten().copied().fold(0.0, f64::max)
}

fn last<T>(values: &[T], count: usize) -> &[T] {
    &values[values.len().saturating_sub(count)..]
}

/// A value for each of up to `width` columns: those of a short history are repeated to fill them.
/// The very first leave some room, or one interval would look like a long and steady run.
pub fn stretch<T>(values: &[T], width: usize) -> impl ExactSizeIterator<Item = &T> {
    const FEWEST_INTERVALS: usize = 6;
    let values = last(values, width);
    let filled = values.len() * width / values.len().max(FEWEST_INTERVALS.min(width)).max(1);
    (0..filled).map(move |column| &values[column * values.len() / filled])
}

/// The latest values on a scale from 0 to `top`, ending at the right. An absent one is a gap.
pub fn sparkline(values: &[Option<f64>], top: f64, width: usize) -> String {
    let values = last(values, width);
    // The full block is left out, so that the lines of adjacent rows do not touch.
    let symbol = |value: &Option<f64>| {
        value.map_or(' ', |value| EIGHTHS[1 + ((value / top * 6.0).round() as usize).min(6)])
    };
    std::iter::repeat_n(' ', width - values.len()).chain(values.iter().map(symbol)).collect()
}

/// A column for each of the latest values, ending at the right. An absent one is a gap, and 0 a
/// faint floor. Tall columns are bright only at the top, where the figure is read.
pub fn columns(buffer: &mut Buffer, area: Rect, values: &[Option<f64>], top: f64, style: Style) {
    let values = last(values, area.width.into());
    for (x, value) in (area.right() - values.len() as u16..).zip(values) {
        let Some(value) = value else { continue };
        let style = if *value > 0.0 { style } else { theme::FAINT };
        let mut eighths = ((value / top * f64::from(area.height) * 8.0).round() as usize).max(1);
        for y in (area.top()..area.bottom()).rev() {
            if eighths > 0 {
                let is_body = eighths > 8 && area.height >= TALL_PLOT;
                let style = if is_body { style.patch(theme::FAINT) } else { style };
                buffer[(x, y)].set_char(EIGHTHS[eighths.min(8)]).set_style(style);
            }
            eighths = eighths.saturating_sub(8);
        }
    }
}

/// Draws a scale from 0 to `top`, and returns the room beside it.
pub fn axis(buffer: &mut Buffer, area: Rect, top: f64, label: impl Fn(f64) -> String) -> Rect {
    let width = usize::from(AXIS_WIDTH) - 2;
    for row in 0..area.height {
        let text = match row {
            0 => format!("{:>width$} ┤", label(top)),
            _ if row + 1 == area.height => format!("{:>width$} ┤", 0),
            _ if row * 2 == area.height && row > 2 => format!("{:>width$} ┤", label(top / 2.0)),
            _ => format!("{:width$} │", ""),
        };
        line(buffer, area, row, Span::styled(text, theme::FAINT));
    }
    right_of(area, AXIS_WIDTH)
}

/// The latest values as columns, beside a scale that ends at a round number.
pub fn chart(
    buffer: &mut Buffer,
    area: Rect,
    values: &[Option<f64>],
    label: impl Fn(f64) -> String,
    style: Style,
) {
    let values = last(values, area.width.saturating_sub(AXIS_WIDTH).into());
    let top = round_up(peak(values));
    let plot = axis(buffer, area, top, label);
    columns(buffer, plot, values, top, style);
}

fn round_up(value: f64) -> f64 {
    let decade = 10f64.powf(value.log10().floor());
    let steps = [1.0, 1.2, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0].map(|step| step * decade);
    steps.into_iter().find(|top| *top >= value && *top > 0.0).unwrap_or(1.0)
}

/// Durations from `low` to `high` ns on a logarithmic scale, which the last of several rows labels.
pub fn histogram(
    buffer: &mut Buffer,
    area: Rect,
    durations: &Histogram,
    (low, high): (u64, u64),
    style: Style,
) {
    let plot = Rect { height: area.height - u16::from(area.height > 1), ..area };
    let bins = durations.logarithmic_bins(low, high, area.width.into());
    let bins: Vec<Option<f64>> = bins.into_iter().map(|count| Some(count as f64)).collect();
    columns(buffer, plot, &bins, peak(&bins), style);
    let label = |ns: f64| Span::styled(text::nanoseconds(ns), theme::FAINT);
    line(buffer, area, plot.height, label(low as f64));
    line_right(buffer, area, plot.height, label(high as f64));
    if area.width >= 24 {
        let middle = label((low.max(1) as f64 * high as f64).sqrt());
        line(buffer, right_of(area, (area.width - middle.width() as u16) / 2), plot.height, middle);
    }
}

/// The part of a list that fits `height` rows, with the cursor in view.
pub fn window(cursor: usize, length: usize, height: u16) -> std::ops::Range<usize> {
    let height = usize::from(height).min(length);
    let first = cursor.saturating_sub(height / 2).min(length - height);
    first..first + height
}

/// `3–12 of 40`, or nothing if the window shows all.
pub fn window_note(window: &std::ops::Range<usize>, length: usize) -> String {
    if window.len() == length {
        return String::new();
    }
    format!("{}–{} of {length}", window.start + 1, window.end)
}

/// `3–12 of 40`, or `40 threads` if the window shows all.
pub fn count_note(window: &std::ops::Range<usize>, length: usize, noun: &str) -> String {
    if window.len() == length { text::plural(length, noun) } else { window_note(window, length) }
}

/// Those of a pane's notes that are not empty, as one.
pub fn join_notes(notes: impl IntoIterator<Item = String>) -> String {
    notes.into_iter().filter(|note| !note.is_empty()).collect::<Vec<_>>().join(" · ")
}

/// Marks the row under the cursor, in the margin that `pane` leaves.
pub fn point_at(buffer: &mut Buffer, inner: Rect, row: u16, focused: bool) {
    let margin = Rect { x: inner.x.saturating_sub(1), width: inner.width.min(1), ..inner };
    line(
        buffer,
        margin,
        row,
        Span::styled("▶", if focused { theme::SELECTED } else { theme::FAINT }),
    );
}

/// `area` without its last rows, and those rows.
pub fn split_bottom(area: Rect, rows: u16) -> (Rect, Rect) {
    let kept = area.height.saturating_sub(rows);
    (Rect { height: kept, ..area }, below(area, kept))
}

/// The first rows of `area`, and the rest.
pub fn split_top(area: Rect, rows: u16) -> (Rect, Rect) {
    (Rect { height: rows.min(area.height), ..area }, below(area, rows))
}

/// The first columns of `area`, and what lies beyond a gap of one.
pub fn split_left(area: Rect, columns: u16) -> (Rect, Rect) {
    (Rect { width: columns.min(area.width), ..area }, right_of(area, columns.saturating_add(1)))
}

/// Wraps text, and ends with an ellipsis where it does not fit.
pub fn excerpt(buffer: &mut Buffer, area: Rect, text: &str, style: Style) {
    let width = usize::from(area.width).max(1);
    let rows = wrap(text, area.width);
    for (y, row) in (0..area.height).zip(&rows) {
        let is_last = y + 1 == area.height;
        let row =
            if is_last { fit(&rows[usize::from(y)..].join(" "), width) } else { row.to_string() };
        line(buffer, area, y, Span::styled(row, style));
    }
}

/// What a pane's figures come to, in a sentence behind a mark of this colour.
pub fn conclusion(buffer: &mut Buffer, area: Rect, words: &str, mark: Style) {
    line(buffer, area, 0, Span::styled("›", mark.bold()));
    excerpt(buffer, right_of(area, 2), words, theme::STRONG);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gauge_of_four_cells_tells_small_shares_from_large() {
        let drawn = |share| bar(share, 4, theme::PLAIN).map(|span| span.content).concat();
        let gauges = [0.0, 0.06, 0.25, 0.44, 0.99, 1.0].map(drawn);
        assert_eq!(gauges, ["····", "▪···", "■···", "■■··", "■■■▪", "■■■■"]);
    }

    #[test]
    fn a_stretched_history_keeps_every_interval_in_order() {
        for (intervals, width) in (0..40).flat_map(|count| (0..40).map(move |at| (count, at))) {
            let values: Vec<usize> = (0..intervals).collect();
            let mut columns: Vec<usize> = stretch(&values, width).copied().collect();
            assert!(columns.len() == width || (intervals < 6 && columns.len() < width));
            columns.dedup();
            assert_eq!(columns, values[intervals.saturating_sub(width)..]);
        }
    }

    #[test]
    fn the_name_of_an_event_is_not_broken() {
        assert_eq!(wrap("count cache-misses", 14), ["count", "cache-misses"]);
        assert_eq!(wrap("L1-dcache-load-misses waits", 14), ["L1-dcache-loa…", "waits"]);
    }
}
