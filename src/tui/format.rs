//! Figures and times, as the panes write them.

use ratatui::style::Style;
use ratatui::text::Span;

use super::theme;
use crate::analysis::figures::Figure;
use crate::analysis::metrics::Metric;
use crate::analysis::setup::Setup;
use crate::events::Unit;
use crate::text;

/// Stands where a figure is absent.
pub const ABSENT: &str = "–";

/// `13.1k` or `998ms`. Any other unit is left to a label nearby.
pub fn quantity(unit: &Unit, value: f64) -> String {
    if unit.is_clock() { text::nanoseconds(value) } else { text::compact(value) }
}

/// A quantity with its mark, or the sign of absence.
pub fn amount(unit: &Unit, figure: Option<Figure>) -> String {
    figure.map_or(ABSENT.into(), |figure| {
        format!("{}{}", figure.mark(), quantity(unit, figure.value))
    })
}

/// `41.2%` or `~0.3%`. Rounding does not turn something into nothing.
pub fn percent(figure: Figure) -> String {
    match figure.value * 100.0 {
        percent if percent > 0.0 && percent < 0.05 => "<0.1%".into(),
        percent if percent.abs() >= 99.95 => format!("{}{percent:.0}%", figure.mark()),
        percent => format!("{}{percent:.1}%", figure.mark()),
    }
}

/// `41%`, `~67%` or `<1%`.
pub fn whole_percent(figure: Figure) -> String {
    let share = text::share(figure.value);
    if share.starts_with('<') { share } else { format!("{}{share}", figure.mark()) }
}

/// The metric of this name, if all of its events can be counted.
pub fn countable_metric<'a>(setup: &'a Setup, name: &str) -> Option<&'a Metric> {
    let counts = |counter: crate::analysis::ids::CounterId| {
        setup.counters.get(counter.0).is_some_and(|one| one.unavailable.is_none())
    };
    let mut named = setup.metrics.iter().filter(|metric| metric.is(name));
    named.find(|metric| metric.formula.counters().into_iter().all(counts))
}

pub fn exact(value: f64) -> Figure {
    Figure { value, estimate: false }
}

/// `00:42`, or `1:02:03`.
pub fn clock(ns: u64) -> String {
    // Intervals end a moment after their deadline or, in a recording, a moment before.
    let seconds = ns.saturating_add(20_000_000) / 1_000_000_000;
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, minutes, seconds) => format!("{minutes:02}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}

/// `00:42.30`.
pub fn fine_clock(ns: u64) -> String {
    let hundredths = ns.saturating_add(5_000_000) / 10_000_000;
    format!("{}.{:02}", clock(hundredths / 100 * 1_000_000_000), hundredths % 100)
}

/// `250ms`, `1.5s`, `3m20s`.
pub fn span(ns: u64) -> String {
    match (ns as f64 / 1e6).round() as u64 {
        ms @ ..1000 => format!("{ms}ms"),
        ms @ ..9950 => format!("{}s", (ms as f64 / 100.0).round() / 10.0),
        ms => match (ms + 500) / 1000 {
            seconds @ ..120 => format!("{seconds}s"),
            seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
            seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        },
    }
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
