//! What the Multiplex view says in sentences.

use ratatui::style::Style;
use ratatui::text::Line;

use super::Entry;
use crate::analysis::setup::{CoreType, Setup};
use crate::text;
use crate::tui::format::sentence;
use crate::tui::scene::{Explanation, Scene};
use crate::tui::theme;

/// A share this far from its prediction has a cause that the model does not know.
const SURPRISE: f64 = 0.1;

const BASICS: &str = "A core has only a few counters. When more events are wanted, the kernel lets \
    groups of them take turns, and each count is scaled up to the whole interval and marked ~.";

const TRUST: &str = "SEEN is what the counter really counted, so the true figure is at least that. \
    IN ALL assumes that the event went on at the same rate between turns. That fails for work that \
    repeats in step with the rotation, and nothing in the counts shows it: pin such an event with :D.";

pub fn without_groups(setup: &Setup) -> Vec<String> {
    let why = match setup.cores.is_empty() {
        true => {
            "This machine has no hardware counters, and software events need none. \
            `pmcwatch plan --machine skylake -e EVENTS` shows how a list would fare on one that has."
        }
        false => "No event of this list needs a hardware counter.",
    };
    vec!["Nothing takes turns".into(), why.into(), BASICS.into()]
}

/// The rows of the pane, wrapped to `width`. Warnings come first, so that a low pane keeps them.
pub fn lines(scene: &Scene<'_>, entries: &[Entry<'_>], width: u16) -> Vec<Line<'static>> {
    let (setup, frame) = (scene.setup(), scene.frame);
    let warnings = frame.warnings.iter().map(ToString::to_string).chain(surprise(scene, entries));
    let mut paragraphs: Vec<(String, Style)> =
        warnings.map(|warning| (format!("! {}", sentence(&warning)), theme::CAUTION)).collect();
    let cores =
        setup.cores.iter().filter(|core| entries.iter().any(|entry| entry.group.pmu == core.pmu));
    for core in cores {
        let name = if setup.is_hybrid() { format!("{}: ", core.pmu) } else { String::new() };
        paragraphs.push((name + &sentence(&core.contention), theme::PLAIN));
        paragraphs.extend(rhythm(scene, core, entries).map(|words| (words, theme::FAINT)));
    }
    let wrap = |(words, style): (String, Style)| {
        let words = text::printable(&words);
        let rows = textwrap::wrap(&words, usize::from(width).max(1));
        rows.into_iter().map(|row| Line::styled(row.into_owned(), style)).collect::<Vec<_>>()
    };
    paragraphs.into_iter().flat_map(wrap).collect()
}

/// Absent where nothing took turns.
fn rhythm(scene: &Scene<'_>, core: &CoreType, entries: &[Entry<'_>]) -> Option<String> {
    let frame = scene.frame;
    let queue = entries.iter().filter(|entry| entry.group.pmu == core.pmu && !entry.group.pinned);
    let waiting = queue.filter(|entry| entry.measured(frame).is_some_and(|share| share < 1.0));
    // CPUs rotate side by side, so their times do not add up to more turns.
    let ran_ns = waiting
        .map(|entry| frame.scaled.group(entry.index).enabled_ns)
        .max()?
        .min(frame.period.elapsed_ns);
    let rotations = ran_ns / core.rotation_ms.saturating_mul(1_000_000).max(1);
    Some(format!(
        "The queue moves on every {} ms: about {} in this interval.",
        core.rotation_ms,
        text::plural(rotations as usize, "step")
    ))
}

/// Another warning, such as that of too few rotations, is explanation enough.
fn surprise(scene: &Scene<'_>, entries: &[Entry<'_>]) -> Option<String> {
    let shares = |entry: &Entry<'_>| {
        Some((entry.label(), entry.measured(scene.frame)?, entry.group.predicted?))
    };
    let mut known = entries.iter().filter(|_| scene.frame.warnings.is_empty()).filter_map(shares);
    let (label, measured, predicted) =
        known.find(|(_, measured, predicted)| (measured - predicted).abs() > SURPRISE)?;
    Some(format!(
        "group {label} got {} and not the predicted {}: another user of the counters may have come \
         or gone, or threads end before their turn",
        text::share(measured),
        text::share(predicted),
    ))
}

pub fn explain(scene: &Scene<'_>, selected: Option<Entry<'_>>) -> Explanation {
    let setup = scene.setup();
    let Some(entry) = selected else {
        let paragraphs = without_groups(setup).iter().map(|words| sentence(words)).collect();
        return Explanation { title: "Multiplex".into(), paragraphs };
    };
    let manner = match (entry.group.pinned, entry.group.exclusive) {
        (true, _) => "It is pinned, so it gets its counters before the queue is served.",
        (false, true) => {
            "It is exclusive, so it runs only when it heads the queue, and then alone."
        }
        (false, false) => {
            "It waits in a queue, which the kernel serves until one group does not fit. \
            At each step the head of the queue goes to the back."
        }
    };
    let layout = match setup.as_given {
        true => "The groups are those that perf would open for this list.",
        false => {
            "pmcwatch has grouped, ordered, copied and pinned the events so that the worst share is \
            as high as it can find, with each ratio's inputs in one group. Copies of an event add up."
        }
    };
    let paragraphs = vec![
        format!("These events always count at the same moments: {}. {manner}", entry.names(setup)),
        BASICS.into(),
        format!("{layout} `pmcwatch plan` shows the rotation step by step."),
        TRUST.into(),
    ];
    Explanation { title: format!("Group {}", entry.label()), paragraphs }
}
