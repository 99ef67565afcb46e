//! What the Counters pane says about its figures: in its rule, and after Enter.

use super::rows::{self, Row};
use crate::analysis::expression::Input;
use crate::analysis::figures::{Count, Figure, State};
use crate::analysis::ids::CounterId;
use crate::analysis::metrics::Metric;
use crate::message::Unavailable;
use crate::tui::context::DrawContext;
use crate::tui::view::Explanation;
use crate::tui::views::groups::CoreGroup;
use crate::{format, text};

fn is_estimate(figure: Option<Figure>) -> bool {
    figure.is_some_and(|figure| figure.estimate)
}

fn uses_procfs(metric: &Metric) -> bool {
    let mut found = false;
    metric.formula.evaluate(&mut |input| {
        found |= matches!(input, Input::Busy);
        Some(1.0)
    });
    found
}

/// Says what `~` means and, as far as `room` allows, why one stands in a row that was counted all
/// the time. Empty if nothing is an estimate.
pub fn estimate_note(context: &DrawContext<'_>, room: usize) -> String {
    let (setup, figures) = (context.setup(), &context.frame.figures);
    let others = figures.metrics.iter().chain(context.totals).copied();
    if !figures.counts.iter().map(Count::figure).chain(others).any(is_estimate) {
        return String::new();
    }
    let mut causes = Vec::new();
    for (id, count) in CounterId::enumerate(&figures.counts) {
        if count.state != State::Exact {
            continue;
        }
        if is_estimate(context.total(id)) {
            causes.push("TOTAL holds earlier estimates".into());
        }
        for (position, metric) in rows::metrics_of(setup, id) {
            if is_estimate(figures.metrics[position]) {
                let cause = if uses_procfs(metric) { "is from procfs" } else { "has a ~ input" };
                causes.push(format!("{} {cause}", text::printable(&metric.label)));
            }
        }
    }
    let mut note = String::from("~ estimate");
    for (position, cause) in causes.iter().enumerate() {
        if !causes[..position].contains(cause) && note.len() + 2 + cause.len() <= room {
            note += &format!("; {cause}");
        }
    }
    note
}

pub fn explain(context: &DrawContext<'_>, row: Row<'_>) -> Explanation {
    let setup = context.setup();
    match row {
        Row::Counter(id) => explain_counter(context, id),
        Row::Unavailable(ids, why) => {
            let mut paragraphs = vec![format::sentence(&why.to_string())];
            for counter in ids.iter().map(|id| &setup.counters[*id]) {
                paragraphs.push(format!("{}: {}", counter.name, counter.description));
            }
            let title = format!("{} not counted", text::plural(ids.len(), "event"));
            Explanation { title, paragraphs }
        }
        Row::Zeros(pattern, ids) => {
            let names: Vec<&str> = ids.iter().map(|id| setup.counters[*id].name.as_str()).collect();
            let rule = format!("Each match of {pattern} gets a row once it has counted something.");
            let title = format!("{} at 0", text::plural(ids.len(), "event"));
            Explanation { title, paragraphs: vec![rule, names.join(", ")] }
        }
        Row::Metric(position) => Explanation {
            title: setup.metrics[position].name.clone(),
            paragraphs: vec![explain_metric(context, position)],
        },
    }
}

fn explain_counter(context: &DrawContext<'_>, id: CounterId) -> Explanation {
    let (counter, count) = (&context.setup().counters[id], &context.frame.figures.counts[id]);
    let mut paragraphs = Vec::new();
    if !counter.description.is_empty() {
        paragraphs.push(format::sentence(&counter.description));
    }
    paragraphs.push(explain_count(context, id));
    if count.reason(counter) == Some(&Unavailable::Starved) {
        let advice = "Count fewer events, or see in the Multiplex view who holds the counters.";
        paragraphs.push(advice.into());
    }
    paragraphs.extend(explain_copies(context, id));
    if count.state != State::Scaled && is_estimate(context.total(id)) {
        paragraphs.push(
            "COUNTED is about this interval. TOTAL is marked ~ because an earlier interval was an \
             estimate, or had no count."
                .into(),
        );
    }
    if counter.system_wide {
        paragraphs.push("This event cannot follow a process: it counts the whole machine.".into());
    }
    for (position, _) in rows::metrics_of(context.setup(), id) {
        paragraphs.push(explain_metric(context, position));
    }
    Explanation { title: counter.name.clone(), paragraphs }
}

fn explain_count(context: &DrawContext<'_>, id: CounterId) -> String {
    let (counter, count) = (&context.setup().counters[id], &context.frame.figures.counts[id]);
    let Some(value) = count.value else {
        let reason = count.reason(counter).map(ToString::to_string);
        return format::sentence(&reason.unwrap_or_default());
    };
    let decimals = if value.fract() != 0.0 && counter.unit.scale != 1.0 { 2 } else { 0 };
    let amount = format!("{} {}", text::thousands(value, decimals), counter.unit.label);
    let seen =
        format!("{} in {}", amount.trim_end(), format::span(context.frame.period.elapsed_ns));
    match (count.state, count.counted) {
        (State::Idle, _) => "The target did not run at all, so the count is truly 0.".into(),
        (State::Exact, _) => {
            format!("It came to {seen}. It was counted all the time, so this is exact.")
        }
        (_, Some(1.0..)) => format!(
            "It came to about {seen}. Its time adds up to the whole interval, but it is still an \
             estimate: copies of it took turns, or a read did not span the interval exactly."
        ),
        (_, counted) => format!(
            "It came to about {seen}. It was counted for {} of the time and scaled up to the \
             whole, which is what ~ marks. The estimate is good if the target behaved the same \
             throughout.",
            counted.map_or("part".into(), text::share),
        ),
    }
}

/// How the event's share comes from those of its groups. Absent if it is in only one.
fn explain_copies(context: &DrawContext<'_>, id: CounterId) -> Option<String> {
    let setup = context.setup();
    let mut hosts = CoreGroup::all(setup);
    hosts.retain(|host| host.adds_to(id));
    if hosts.len() < 2 {
        return None;
    }
    let mut sums = Vec::new();
    for on_one_pmu in hosts.chunk_by(|one, next| one.group.pmu == next.group.pmu) {
        let share = |host: &CoreGroup<'_>| {
            format!("{} {}", host.label(), format::counted(host.measured(context.frame)))
        };
        let mut sum = on_one_pmu.iter().map(share).collect::<Vec<_>>().join(" + ");
        if setup.is_hybrid() {
            sum += &format!(" on {}", on_one_pmu[0].group.pmu);
        }
        sums.push(sum);
    }
    let rule = if setup.is_hybrid() {
        "The shares add up on each core type, and COUNTED is their mean by the time spent there."
    } else {
        "These take turns, so their shares add up."
    };
    Some(format!("It is counted in several groups: {}. {rule}", sums.join(", and ")))
}

fn explain_metric(context: &DrawContext<'_>, position: usize) -> String {
    let metric = &context.setup().metrics[position];
    let Some(figure) = context.frame.figures.metrics[position] else {
        let Metric { label, description, .. } = metric;
        return format!("{label} has no value now, as an input is missing or 0. {description}");
    };
    let mut words = format!("{}: {}", metric.show(figure), metric.description);
    if uses_procfs(metric) {
        words += " It is an estimate, as the busy time comes from procfs.";
    } else if figure.estimate {
        words += " It is an estimate, as one of its inputs is.";
    }
    words
}
