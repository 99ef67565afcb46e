//! The Topdown pane without a hardware breakdown: why, and where the scheduler says the time went.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use crate::analysis::frame::Frame;
use crate::analysis::metrics::Metric;
use crate::analysis::setup::Setup;
use crate::analysis::time_split::{TimeSplit, TimeUse};
use crate::format::{self, ABSENT};
use crate::message::{Message, Unavailable};
use crate::tui::context::DrawContext;
use crate::tui::spans::{emphasis, faint, right};
use crate::tui::view::Explanation;
use crate::tui::{stack, theme, widgets};

const LABEL: usize = 16;
/// A split is taken about once a second, and less often with very many threads.
const SHELF_LIFE_NS: u64 = 30_000_000_000;

/// None is green, which would make a saturated CPU look well.
fn colour(part: TimeUse) -> Style {
    match part {
        TimeUse::User => theme::series(2),
        TimeUse::Kernel => theme::BAD,
        TimeUse::Waiting | TimeUse::Steal => theme::CAUTION,
        TimeUse::Interrupts | TimeUse::Throttled => theme::series(1),
        TimeUse::IoWait => theme::ACCENT,
        TimeUse::Unknown => theme::PLAIN,
        TimeUse::Asleep | TimeUse::Idle => theme::FAINT,
    }
}

fn meaning(part: TimeUse) -> &'static str {
    match part {
        TimeUse::User => "running the program's own code.",
        TimeUse::Kernel => "running the kernel's code: system calls and page faults.",
        TimeUse::Waiting => "ready to run, with no CPU free. Much of this means too few CPUs.",
        TimeUse::Asleep => "blocked on a lock, a timer or the network, or with nothing to do.",
        TimeUse::Throttled => "held back by the CPU limit of its cgroup.",
        TimeUse::Unknown => "lived by tasks that ended before their times could be read.",
        TimeUse::Interrupts => "serving devices and timers.",
        TimeUse::Steal => "ready to run while the hypervisor ran another machine.",
        TimeUse::IoWait => "waiting for a disk, or for a CPU idle while some task did.",
        TimeUse::Idle => "with nothing to run.",
    }
}

fn split_of(frame: &Frame) -> Option<&TimeSplit> {
    frame.time_split.as_ref().filter(|split| split.shares().next().is_some())
}

pub fn latest<'a>(context: &DrawContext<'a>) -> Option<&'a TimeSplit> {
    let fresh =
        |frame: &&Frame| context.frame.time_ns.saturating_sub(frame.time_ns) < SHELF_LIFE_NS;
    split_of(context.frame)
        .or_else(|| context.latest(usize::MAX).rev().take_while(fresh).find_map(split_of))
}

/// Threads are given as threads' worth of time, and whole CPUs as shares.
fn is_of_threads(split: &TimeSplit) -> bool {
    split.activity.is_some()
}

fn title(split: &TimeSplit) -> &'static str {
    if is_of_threads(split) { "Time, in threads' worth:" } else { "Time according to procfs:" }
}

fn amount(split: &TimeSplit, part: TimeUse, share: f64) -> String {
    match split.threads(part) {
        Some(threads) if is_of_threads(split) => format::threads(threads),
        _ => format::whole_percent(format::estimate(share)),
    }
}

/// A bar of threads' time shows what the awake ones did, or else many sleepers would flatten it.
/// Less than one awake thread leaves the rest of the bar to sleep.
fn drawn_share(split: &TimeSplit, part: TimeUse, share: f64) -> f64 {
    if !is_of_threads(split) {
        return share;
    }
    let others = split.parts_ns.iter().filter(|(other, _)| *other != TimeUse::Asleep);
    let others_ns = others.fold(0, |sum: u64, (_, ns)| sum.saturating_add(*ns));
    let full_ns = others_ns.max(split.window_ns).max(1);
    let ns = if part == TimeUse::Asleep {
        split.ns(part).min(full_ns - others_ns)
    } else {
        split.ns(part)
    };
    ns as f64 / full_ns as f64
}

fn parts(split: &TimeSplit) -> stack::Parts {
    split.shares().map(|(part, share)| (drawn_share(split, part, share), colour(part))).collect()
}

fn stalls(setup: &Setup) -> impl Iterator<Item = (usize, &Metric)> {
    let is_stall =
        |metric: &Metric| metric.is("frontend_stall_ratio") || metric.is("backend_stall_ratio");
    setup.metrics.iter().enumerate().filter(move |(_, metric)| is_stall(metric))
}

fn reason(setup: &Setup) -> &Unavailable {
    setup.no_topdown.as_ref().unwrap_or(&Unavailable::TopdownOff)
}

pub fn height(context: &DrawContext<'_>) -> u16 {
    let usual = if context.setup().target.is_whole_cpus() { 6 } else { 7 };
    4 + usual + stalls(context.setup()).count() as u16
}

pub fn draw(buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>) {
    let width = usize::from(area.width);
    let why = widgets::fit(&reason(context.setup()).summary(), width);
    let mut lines = vec![vec![Span::styled(why, theme::CAUTION)]];
    let gauge = width.saturating_sub(LABEL + 2 + 7);
    let row = |key, label: &str, share: f64, number: Span<'static>, style| {
        let mut spans = vec![key, Span::raw(" "), Span::raw(widgets::fit(label, LABEL))];
        spans.extend(widgets::bar(share, gauge, style));
        spans.push(number);
        spans
    };
    for (index, metric) in stalls(context.setup()) {
        let figure = context.frame.figures.metrics[index];
        let share = figure.map_or(ABSENT.into(), format::whole_percent);
        let number = right(&share, 7, emphasis(figure, theme::STRONG));
        let value = figure.map_or(0.0, |figure| figure.value);
        lines.push(row(Span::raw(" "), &metric.label, value, number, theme::ACCENT));
    }
    match latest(context) {
        Some(split) => {
            lines.push(vec![faint(title(split))]);
            let mut shares: Vec<_> = split.shares().enumerate().collect();
            let room = usize::from(area.height).saturating_sub(lines.len());
            if room > shares.len() {
                lines.push(stack::bar(&parts(split), width, context.look));
            }
            // With too few rows, the smallest parts go.
            shares.sort_by(|(_, (_, one)), (_, (_, other))| other.total_cmp(one));
            shares.truncate(room);
            shares.sort_by_key(|(position, _)| *position);
            for (position, (part, share)) in shares {
                let key = stack::key(position, colour(part), context.look);
                let style = emphasis(Some(format::estimate(share)), theme::STRONG);
                let number = right(&amount(split, part, share), 7, style);
                lines.push(row(
                    key,
                    part.label(),
                    drawn_share(split, part, share),
                    number,
                    colour(part),
                ));
            }
        }
        None => lines.push(vec![faint("No time split yet")]),
    }
    for (y, line) in (0..).zip(lines) {
        widgets::line(buffer, area, y, line);
    }
}

pub fn chart(buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>) {
    // An interval between two splits belongs to the later one.
    let covering = |frame: &Frame| {
        let from = context.past.partition_point(|moment| moment.frame.time_ns < frame.time_ns);
        let later = context.past[from..].iter().map(|moment| &moment.frame);
        let mut near =
            later.take_while(|next| next.time_ns.saturating_sub(frame.time_ns) < SHELF_LIFE_NS);
        near.find_map(split_of).map(parts).unwrap_or_default()
    };
    stack::chart(buffer, area, context, "Where the time went", covering);
}

pub fn explain(context: &DrawContext<'_>) -> Explanation {
    let mut paragraphs = vec![
        format!(
            "{} Topdown would say why the CPU's pipeline stalls, which only hardware counters \
             can tell.",
            format::sentence(&reason(context.setup()).to_string())
        ),
        "In its place is where the time went according to the scheduler. That is read about twice \
         a second, so the figures are estimates. For threads, 1.00 is one thread all the time."
            .into(),
    ];
    paragraphs.extend(
        stalls(context.setup())
            .map(|(_, metric)| format!("{}: {}", metric.label, metric.description)),
    );
    if let Some(split) = latest(context) {
        for (part, share) in split.shares() {
            paragraphs.push(format!(
                "{} {}: {}",
                part.label(),
                amount(split, part, share),
                meaning(part)
            ));
        }
        paragraphs.extend(split.activity.map(|activity| format::activity(activity) + "."));
    }
    Explanation { title: "Where the time went".into(), paragraphs }
}
