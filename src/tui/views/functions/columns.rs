//! The columns of the Functions view, for a given width.

use ratatui::text::Span;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::model::Key;
use super::words;
use crate::analysis::profile::Share;
use crate::format::{estimate, percent};
use crate::text;
use crate::tui::spans::{blank, faint, right};
use crate::tui::{theme, widgets};

const GAP: usize = 2;
const SHARE: usize = 6;
const SAMPLES: usize = 7;
const WIDEST_OBJECT: usize = 28;
const NARROWEST_NAME: usize = 24;

/// A column of no width is left out.
pub struct Columns {
    bar: usize,
    pub trend: usize,
    name: usize,
    object: usize,
    /// The share that fills a bar.
    largest: f64,
}

impl Columns {
    pub fn new(width: usize, rows: &[&Share<Key>], largest: f64) -> Self {
        let (bar, trend) = match width {
            ..60 => (0, 0),
            60..100 => (6, 8),
            100..160 => (10, 16),
            _ => (24, 40),
        };
        let widest = |column: usize| {
            rows.iter().map(|row| words::texts(&row.key)[column].width()).max().unwrap_or(0)
        };
        let figures = [SHARE, bar, trend, SAMPLES].into_iter().filter(|width| *width > 0);
        let room = width.saturating_sub(figures.map(|width| width + GAP).sum::<usize>() + GAP);
        let object = widest(1).max("PROCESS".len()).min(WIDEST_OBJECT).min(room * 2 / 7);
        Self { bar, trend, name: widest(0).max(NARROWEST_NAME).min(room - object), object, largest }
    }

    pub fn headings(&self, name: &str, object: &str) -> Vec<Span<'static>> {
        join([
            vec![right("SHARE", SHARE, theme::FAINT)],
            vec![blank(self.bar)],
            vec![faint(widgets::fit("TREND", self.trend))],
            vec![right("SAMPLES", SAMPLES, theme::FAINT)],
            vec![faint(widgets::fit(name, self.name))],
            vec![faint(widgets::fit(object, self.object))],
        ])
    }

    pub fn row(
        &self,
        row: &Share<Key>,
        trend: &[Option<f64>],
        selected: bool,
    ) -> Vec<Span<'static>> {
        let [name, object] = words::texts(&row.key);
        let in_kernel = match &row.key {
            Key::Function(function) => &*function.object == "[kernel]",
            Key::Object(object) => &**object == "[kernel]",
            Key::Thread(_) => false,
        };
        let colour = if in_kernel { theme::series(1) } else { theme::ACCENT };
        let trend: Vec<_> = widgets::stretch(trend, self.trend).copied().collect();
        // A floor to the scale keeps the noise of a small share from looking like a change.
        let trend = widgets::sparkline(&trend, widgets::peak(&trend).max(0.1), self.trend);
        let samples = match row.samples {
            ..1_000_000 => text::thousands(row.samples as f64, 0),
            many => text::compact(many as f64),
        };
        let name_style = if selected { theme::SELECTED } else { theme::PLAIN };
        join([
            vec![right(&percent(estimate(row.share)), SHARE, theme::STRONG)],
            widgets::bar(row.share / self.largest, self.bar, colour).into(),
            vec![Span::styled(trend, theme::series(2))],
            vec![right(&samples, SAMPLES, theme::FAINT)],
            vec![Span::styled(fit_name(&name, self.name), name_style)],
            vec![faint(widgets::fit(&object, self.object))],
        ])
    }
}

/// A long name loses its generic arguments, and then its start: the end tells functions apart.
fn fit_name(name: &str, width: usize) -> String {
    let mut name = text::printable(name);
    if name.width() > width {
        name = without_arguments(&name);
    }
    if name.width() > width {
        let mut used = 0;
        let end = name.chars().rev().take_while(|symbol| {
            used += symbol.width().unwrap_or(0);
            used < width
        });
        name = ['…'].into_iter().chain(end.collect::<Vec<_>>().into_iter().rev()).collect();
    }
    widgets::fit(&name, width)
}

/// `map<int, T>::find` becomes `map<…>::find`. Rust's `<Type as Trait>::method` keeps its type.
fn without_arguments(name: &str) -> String {
    let (mut short, mut depth, mut previous) = (String::new(), 0, ' ');
    for symbol in name.chars() {
        match (symbol, depth) {
            ('<', 0) if previous.is_alphanumeric() && !short.ends_with("operator") => {
                short.push_str("<…>");
                depth = 1;
            }
            (_, 0) => short.push(symbol),
            ('<', _) => depth += 1,
            ('>', _) if previous != '-' => depth -= 1,
            _ => {}
        }
        previous = symbol;
    }
    short
}

fn join(cells: [Vec<Span<'static>>; 6]) -> Vec<Span<'static>> {
    let mut spans = Vec::new();
    for cell in cells {
        if cell.iter().any(|span| !span.content.is_empty()) {
            spans.extend(cell);
            spans.push(blank(GAP));
        }
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_its_end() {
        let name = "std::map<int, std::pair<a, b> >::operator<<";
        assert_eq!(fit_name(name, 23), "std::map<…>::operator<<");
        assert_eq!(fit_name("<core::Vec<fn() -> u8> as Drop>::drop", 22), "…Vec<…> as Drop>::drop");
    }
}
