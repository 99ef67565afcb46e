//! Figures and times, as the panes write them.

use ratatui::style::Style;
use ratatui::text::Span;

use super::theme;
use crate::analysis::figures::Figure;
use crate::analysis::metrics::Metric;
use crate::analysis::setup::Setup;
pub use crate::format::*;

/// The metric of this name, if all of its events can be counted.
pub fn countable_metric<'a>(setup: &'a Setup, name: &str) -> Option<&'a Metric> {
    let counts = |counter: crate::analysis::ids::CounterId| {
        setup.counters.get(counter.0).is_some_and(|one| one.unavailable.is_none())
    };
    let mut named = setup.metrics.iter().filter(|metric| metric.is(name));
    named.find(|metric| metric.formula.counters().into_iter().all(counts))
}

/// A clause as a sentence of its own.
pub fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    // A name such as `kernel.perf_event_paranoid` keeps its spelling.
    let is_word =
        clause.split([' ', ':']).next().is_some_and(|word| word.chars().all(char::is_alphabetic));
    let first =
        letters.next().map(|first| if is_word { first.to_ascii_uppercase() } else { first });
    let stop = if clause.ends_with('.') { None } else { Some('.') };
    first.into_iter().chain(letters).chain(stop).collect()
}

pub fn faint(text: impl Into<std::borrow::Cow<'static, str>>) -> Span<'static> {
    Span::styled(text, theme::FAINT)
}

pub fn right(text: &str, width: usize, style: Style) -> Span<'static> {
    Span::styled(format!("{text:>width$}"), style)
}

/// `style` for a figure that is there and not 0.
pub fn emphasis(figure: Option<Figure>, style: Style) -> Style {
    if figure.is_some_and(|figure| figure.value != 0.0) { style } else { theme::FAINT }
}
