//! Pieces of text with a style.

use std::borrow::Cow;

use ratatui::style::Style;
use ratatui::text::Span;

use super::theme;
use crate::analysis::figures::Figure;
use crate::format;

pub fn faint(text: impl Into<Cow<'static, str>>) -> Span<'static> {
    Span::styled(text, theme::FAINT)
}

pub fn strong(text: impl Into<Cow<'static, str>>) -> Span<'static> {
    Span::styled(text, theme::STRONG)
}

pub fn blank(width: usize) -> Span<'static> {
    Span::raw(" ".repeat(width))
}

pub fn right(text: &str, width: usize, style: Style) -> Span<'static> {
    Span::styled(format!("{text:>width$}"), style)
}

/// A share of time counted, in the colour for all, some or none of the time.
pub fn coverage(share: Option<f64>, exact: bool, width: usize) -> Span<'static> {
    right(&format::coverage(share, exact), width, theme::counted(share, exact))
}

/// `style` for a figure that is there and not 0.
pub fn emphasis(figure: Option<Figure>, style: Style) -> Style {
    if figure.is_some_and(|figure| figure.value != 0.0) { style } else { theme::FAINT }
}
