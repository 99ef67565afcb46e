//! The Topdown pane without a hardware breakdown: why, and where procfs says the time went.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use crate::analysis::figures::Figure;
use crate::analysis::frame::Frame;
use crate::analysis::metrics::Metric;
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::{TimeSplit, TimeUse};
use crate::format::{self, ABSENT};
use crate::message::{Message, Unavailable};
use crate::tui::context::DrawContext;
use crate::tui::spans::{emphasis, faint, right};
use crate::tui::view::Explanation;
use crate::tui::{stack, theme, widgets};

const LABEL: usize = 16;
/// A split is taken about once a second, and less often with very many threads.
const SHELF_LIFE_NS: u64 = 30_000_000_000;

fn colour(part: TimeUse) -> Style {
    match part {
        TimeUse::User => theme::GOOD,
        TimeUse::Kernel => theme::BAD,
        TimeUse::Waiting | TimeUse::Steal => theme::CAUTION,
        TimeUse::Interrupts => theme::series(1),
        TimeUse::IoWait => theme::series(2),
        TimeUse::Asleep | TimeUse::Idle => theme::FAINT,
    }
}

fn meaning(part: TimeUse) -> &'static str {
    match part {
        TimeUse::User => "running the program's own code.",
        TimeUse::Kernel => "running the kernel's code: system calls and page faults.",
        TimeUse::Waiting => "ready to run, with no CPU free. Much of this means too few CPUs.",
        TimeUse::Asleep => "blocked on a lock, a timer or I/O, or with nothing to do.",
        TimeUse::Interrupts => "serving devices and timers.",
        TimeUse::Steal => "ready to run while the hypervisor ran another machine.",
        TimeUse::IoWait => "idle while some task waited for a disk.",
        TimeUse::Idle => "with nothing to run.",
    }
}

fn split_of(frame: &Frame) -> Option<&TimeSplit> {
    frame.time_split.as_ref().filter(|split| split.shares().next().is_some())
}

fn latest<'a>(context: &DrawContext<'a>) -> Option<&'a TimeSplit> {
    let fresh =
        |frame: &&Frame| context.frame.time_ns.saturating_sub(frame.time_ns) < SHELF_LIFE_NS;
    split_of(context.frame)
        .or_else(|| context.latest(usize::MAX).rev().take_while(fresh).find_map(split_of))
}

fn parts(split: &TimeSplit) -> stack::Parts {
    split.shares().map(|(part, share)| (share, colour(part))).collect()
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
    let usual = if context.setup().target.is_whole_cpus() { 6 } else { 4 };
    4 + usual + stalls(context.setup()).count() as u16
}

pub fn draw(buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>) {
    let width = usize::from(area.width);
    let why = widgets::fit(&reason(context.setup()).summary(), width);
    let mut lines = vec![vec![Span::styled(why, theme::CAUTION)]];
    let gauge = width.saturating_sub(LABEL + 2 + 7);
    let row = |key, label: &str, figure: Option<Figure>, style| {
        let mut spans = vec![key, Span::raw(" "), Span::raw(widgets::fit(label, LABEL))];
        spans.extend(widgets::bar(figure.map_or(0.0, |figure| figure.value), gauge, style));
        let share = figure.map_or(ABSENT.into(), format::whole_percent);
        spans.push(right(&share, 7, emphasis(figure, theme::STRONG)));
        spans
    };
    for (index, metric) in stalls(context.setup()) {
        lines.push(row(
            Span::raw(" "),
            &metric.label,
            context.frame.figures.metrics[index],
            theme::ACCENT,
        ));
    }
    match latest(context) {
        Some(split) => {
            lines.push(vec![faint("Time according to procfs:")]);
            let mut shares: Vec<_> = split.shares().enumerate().collect();
            let room = usize::from(area.height).saturating_sub(lines.len());
            if room > shares.len() {
                lines.push(stack::bar(&parts(split), width, context.look));
            }
            // With too few rows, the smallest parts go.
            shares.sort_by(|(_, (_, one)), (_, (_, other))| other.total_cmp(one));
            shares.truncate(room);
            shares.sort_by_key(|(position, _)| *position);
            lines.extend(shares.into_iter().map(|(position, (part, value))| {
                let key = stack::key(position, colour(part), context.look);
                row(key, part.label(), Some(format::estimate(value)), colour(part))
            }));
        }
        None => lines.push(vec![faint("No time split from procfs yet")]),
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
    stack::chart(buffer, area, context, "Time according to procfs", covering);
}

pub fn explain(context: &DrawContext<'_>) -> Explanation {
    let mut paragraphs = vec![
        format!(
            "{} Topdown would say why the CPU's pipeline stalls, which only hardware counters \
             can tell.",
            format::sentence(&reason(context.setup()).to_string())
        ),
        "In its place is where the time went according to procfs. The kernel samples that at its \
         timer tick, so the shares are estimates."
            .into(),
    ];
    paragraphs.extend(
        stalls(context.setup())
            .map(|(_, metric)| format!("{}: {}", metric.label, metric.description)),
    );
    let shares = latest(context).into_iter().flat_map(TimeSplit::shares);
    paragraphs.extend(shares.map(|(part, share)| {
        let share = format::whole_percent(format::estimate(share));
        format!("{} {share}: {}", part.label(), meaning(part))
    }));
    Explanation { title: "Where the time went".into(), paragraphs }
}
