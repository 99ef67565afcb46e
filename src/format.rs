//! Figures with their marks, the same on the screen and in printed tables.

use crate::analysis::figures::Figure;
use crate::analysis::processes::ProcessSource;
use crate::analysis::profile::Sampled;
use crate::analysis::time_split::Activity;
use crate::analysis::topdown::nodes::Node;
use crate::events::Unit;
use crate::text;

/// Stands on the screen where a figure is absent.
pub const ABSENT: &str = "–";

pub fn exact(value: f64) -> Figure {
    Figure { value, estimate: false }
}

pub fn estimate(value: f64) -> Figure {
    Figure { value, estimate: true }
}

/// `41.2%`, `~0.3%` or `610%`. Rounding does not turn something into nothing.
pub fn percent(figure: Figure) -> String {
    match figure.value * 100.0 {
        percent if percent > 0.0 && percent < 0.05 => "<0.1%".into(),
        percent if percent.abs() >= 99.95 => format!("{}{percent:.0}%", figure.mark()),
        percent => format!("{}{percent:.1}%", figure.mark()),
    }
}

/// `~0.3%`, or `≥0.3%` under the timer, whose interrupts the figure leaves out.
pub fn slowdown(share: f64, source: ProcessSource) -> String {
    match source {
        ProcessSource::Timer => format!("≥{:.1}%", (share * 1000.0).floor() / 10.0),
        ProcessSource::Switches | ProcessSource::Threads => percent(estimate(share)),
    }
}

/// `41%`, `~67%` or `<1%`.
pub fn whole_percent(figure: Figure) -> String {
    let share = text::share(figure.value);
    if share.starts_with('<') { share } else { format!("{}{share}", figure.mark()) }
}

/// `1.62` or `~0.89`, as for IPC.
pub fn ratio(figure: Figure) -> String {
    format!("{}{}", figure.mark(), text::significant(figure.value))
}

/// `41.2%`, or `12.3` for a node whose unit is no fraction.
pub fn node_value(node: &Node, figure: Figure) -> String {
    if node.unit.is_fraction() { percent(figure) } else { ratio(figure) }
}

/// `312` or `~13.1k`.
pub fn compact(figure: Figure) -> String {
    format!("{}{}", figure.mark(), text::compact(figure.value))
}

/// `13.1k` or `998ms`. Any other unit is left to a label nearby.
pub fn quantity(unit: &Unit, value: f64) -> String {
    if unit.is_clock() { text::nanoseconds(value) } else { text::compact(value) }
}

/// A quantity with its mark, or the sign of absence.
pub fn amount(unit: &Unit, figure: Option<Figure>) -> String {
    match figure {
        Some(figure) => format!("{}{}", figure.mark(), quantity(unit, figure.value)),
        None => ABSENT.into(),
    }
}

/// The share of time in which a group or an event counted. Without one, the target did not run.
pub fn counted(share: Option<f64>) -> String {
    share.map_or("idle".into(), text::share)
}

/// The same, but `~100%` beside an estimate that was counted all the time: copies of its event
/// took turns, or a read did not span the interval exactly.
pub fn coverage(share: Option<f64>, exact: bool) -> String {
    match share {
        Some(1.0..) if !exact => "~100%".into(),
        _ => counted(share),
    }
}

/// Threads' worth of time: `~0.76` or `~312`.
pub fn threads(worth: f64) -> String {
    ratio(estimate(worth))
}

/// `~120 voluntary and ~4 forced switches; ~4.10kB read and ~0B written`.
pub fn activity(activity: Activity) -> String {
    let count = |number: u64| compact(estimate(number as f64));
    let (voluntary, forced) = (count(activity.voluntary_switches), count(activity.forced_switches));
    let mut words = format!("{voluntary} voluntary and {forced} forced switches");
    if let Some((read, written)) = activity.io_bytes {
        words += &format!("; {}B read and {}B written", count(read), count(written));
    }
    words
}

/// `1 process` or `214 processes`.
pub fn processes(count: usize) -> String {
    format!("{count} {}", if count == 1 { "process" } else { "processes" })
}

/// `1 sample` or `4,980 samples`.
pub fn samples(count: u64) -> String {
    format!("{} sample{}", text::thousands(count as f64, 0), if count == 1 { "" } else { "s" })
}

/// `cpu-clock`, or `br_misp_retired.all_branches (for Branch mispredicts, precise)`.
pub fn sampled(sampled: &Sampled) -> String {
    let mut details = Vec::from_iter(sampled.stands_for.as_ref().map(|node| format!("for {node}")));
    match sampled.precise {
        Some(true) => details.push("precise".into()),
        Some(false) => details.push("imprecise".into()),
        None => {}
    }
    if sampled.user_only {
        details.push("user mode only".into());
    }
    if details.is_empty() {
        return sampled.event.clone();
    }
    format!("{} ({})", sampled.event, details.join(", "))
}

/// A clause as a sentence of its own.
pub fn sentence(clause: &str) -> String {
    let mut sentence = clause.to_owned();
    // A name such as `kernel.perf_event_paranoid` keeps its spelling.
    let first_word = clause.split([' ', ':']).next().unwrap_or_default();
    if first_word.chars().all(char::is_alphabetic)
        && let Some(initial) = sentence.get_mut(..1)
    {
        initial.make_ascii_uppercase();
    }
    if !sentence.ends_with('.') {
        sentence.push('.');
    }
    sentence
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentage_keeps_its_mark_and_never_rounds_to_nothing() {
        let figures = [exact(0.0), exact(0.0004), estimate(0.412), exact(0.9996), estimate(6.1)];
        assert_eq!(figures.map(percent), ["0.0%", "<0.1%", "~41.2%", "100%", "~610%"]);
        assert_eq!([estimate(0.001), estimate(0.667)].map(whole_percent), ["<1%", "~67%"]);
    }

    #[test]
    fn times_carry_into_the_next_unit() {
        const MS: u64 = 1_000_000;
        assert_eq!([59_990 * MS, 3_723_000 * MS].map(clock), ["01:00", "1:02:03"]);
        assert_eq!([250 * MS, 1500 * MS, 200_000 * MS].map(span), ["250ms", "1.5s", "3m20s"]);
    }
}
