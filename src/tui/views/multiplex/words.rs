//! What the Multiplex view says in sentences.

use ratatui::style::Style;
use ratatui::text::Line;

use crate::analysis::frame::Frame;
use crate::analysis::setup::{CoreType, Setup};
use crate::format::sentence;
use crate::text;
use crate::tui::view::Explanation;
use crate::tui::views::groups::{CoreGroup, busy_cores, contention, member_names};
use crate::tui::{theme, widgets};

/// A share this far from its prediction has a cause that the model does not know.
const SURPRISE: f64 = 0.1;

const BASICS: &str = "A core has only a few counters. When more events are wanted, the kernel \
    lets groups of them take turns, and each count is scaled up to the whole interval and \
    marked ~.";

const TRUST: &str = "SEEN is what the counter really counted, so the true figure is at least \
    that. IN ALL assumes that the event went on at the same rate between turns. That fails for \
    work that repeats in step with the rotation, and nothing in the counts shows it: pin such an \
    event with :D.";

const COPIES: &str = "An event's COUNTED is the sum of the shares under IN GROUPS. A group in \
    brackets holds the event only for a ratio, and adds nothing to its count.";

pub fn without_groups(setup: &Setup) -> Vec<String> {
    let why = if setup.cores.is_empty() {
        "This machine has no hardware counters, and software events need none. `pmcwatch plan \
         --machine skylake -e EVENTS` shows how a list would fare on one that has."
    } else {
        "No event of this list needs a hardware counter."
    };
    vec!["Nothing takes turns".into(), why.into(), BASICS.into()]
}

/// The rows of the pane, wrapped to `width`. Warnings come first, so that a low pane keeps them.
pub fn lines(frame: &Frame, groups: &[CoreGroup<'_>], width: u16) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    let mut say = |words: &str, style: Style| {
        for row in widgets::wrap(&text::printable(words), width) {
            lines.push(Line::styled(row.into_owned(), style));
        }
    };
    for warning in &frame.warnings {
        say(&format!("! {}", sentence(&warning.to_string())), theme::CAUTION);
    }
    // Another warning, such as that of too few rotations, is explanation enough.
    if frame.warnings.is_empty()
        && let Some(surprise) = groups.iter().find_map(|one| surprise(frame, *one))
    {
        say(&surprise, theme::CAUTION);
    }
    for core in busy_cores(&frame.setup) {
        say(&contention(frame, core), theme::PLAIN);
        if let Some(words) = rotation(frame, core, groups) {
            say(&words, theme::FAINT);
        }
    }
    lines
}

/// Absent where nothing took turns.
fn rotation(frame: &Frame, core: &CoreType, groups: &[CoreGroup<'_>]) -> Option<String> {
    let queue = groups.iter().filter(|one| one.group.pmu == core.pmu && !one.group.pinned);
    let waiting = queue.filter(|one| one.measured(frame).is_some_and(|share| share < 1.0));
    let enabled_ns = waiting.map(|one| frame.scaled.group(one.group.id).enabled_ns).max()?;
    // CPUs rotate side by side, so their times do not add up to more turns.
    let ran_ns = enabled_ns.min(frame.period.elapsed_ns);
    let rotations = ran_ns / core.rotation_ms.saturating_mul(1_000_000).max(1);
    Some(format!(
        "The queue moves on every {} ms: about {} in this interval.",
        core.rotation_ms,
        text::plural(rotations as usize, "step")
    ))
}

/// A warning if the group's share is far from its prediction.
fn surprise(frame: &Frame, one: CoreGroup<'_>) -> Option<String> {
    let (measured, predicted) = (one.measured(frame)?, one.group.predicted?);
    if (measured - predicted).abs() <= SURPRISE {
        return None;
    }
    Some(format!(
        "! Group {} got {} and not the predicted {}: another user of the counters may have come \
         or gone, or threads end before their turn.",
        one.label(),
        text::share(measured),
        text::share(predicted),
    ))
}

pub fn explain(setup: &Setup, selected: Option<CoreGroup<'_>>) -> Explanation {
    let Some(selected) = selected else {
        let paragraphs = without_groups(setup).iter().map(|words| sentence(words)).collect();
        return Explanation { title: "Multiplex".into(), paragraphs };
    };
    let manner = if selected.group.pinned {
        "It is pinned, so it gets its counters before the queue is served."
    } else if selected.group.exclusive {
        "It is exclusive, so it runs only when it heads the queue, and then alone."
    } else {
        "It waits in a queue, which the kernel serves until one group does not fit. At each step \
         the head of the queue goes to the back."
    };
    let layout = if setup.as_given {
        "The groups are those that perf would open for this list."
    } else {
        "pmcwatch has grouped, ordered, copied and pinned the events so that the worst share is as \
         high as it can find, with each ratio's inputs in one group."
    };
    let names = member_names(selected.group, setup);
    let paragraphs = vec![
        format!("These events always count at the same moments: {names}. {manner}"),
        BASICS.into(),
        format!("{layout} `pmcwatch plan` shows the rotation step by step."),
        TRUST.into(),
        COPIES.into(),
    ];
    Explanation { title: format!("Group {}", selected.label()), paragraphs }
}
