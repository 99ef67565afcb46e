//! The Cost view's read benchmark: a bar for each method, and the selected one's histogram.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use crate::format::{self, ABSENT};
use crate::message::Message;
use crate::probes::cost::{Method, Report, Row};
use crate::report::cost::{agreement, findings, median};
use crate::text::{self, nanoseconds};
use crate::tui::spans::{faint, right};
use crate::tui::view::Explanation;
use crate::tui::{theme, widgets};

const LABEL: usize = 18;
const FIGURE: usize = 8;
const INVITATION: &str = "Press b to measure this machine. pmcwatch times reads of its own \
    counters: rdpmc cannot read another process.";

/// The rest take far longer, and would leave the reads no room.
pub fn has_bar(row: &Row) -> bool {
    Method::READS.contains(&row.method) || Method::YARDSTICKS.contains(&row.method)
}

fn colour(method: Method) -> Style {
    match method {
        Method::Read => theme::series(1),
        Method::GroupRead => theme::series(0),
        Method::Rdpmc => theme::series(3),
        _ => theme::series(2),
    }
}

/// `rows` are those for `event_count` events. `cursor` is absent while it is in the other list.
pub fn draw(
    buffer: &mut Buffer,
    inner: Rect,
    report: &Report,
    rows: &[&Row],
    event_count: usize,
    cursor: Option<usize>,
) {
    if report.agreement.mismatch.is_some() {
        let words = format::sentence(&agreement(&report.agreement));
        return widgets::excerpt(buffer, inner, &words, theme::BAD);
    }
    let window = widgets::window(cursor.unwrap_or(0), rows.len(), inner.height.saturating_sub(1));
    let with_p99 = inner.width >= 60;
    let p99 = if with_p99 { "     P99" } else { "" };
    let headings = format!("{:LABEL$}{:>FIGURE$}{p99}", "METHOD", "MEDIAN");
    let room = usize::from(inner.width).saturating_sub(headings.len() + 2);
    widgets::line(buffer, inner, 0, faint(headings));
    widgets::line_right(buffer, inner, 0, faint(widgets::window_note(&window, rows.len())));

    let barred = rows.iter().filter(|row| has_bar(row)).filter_map(|row| report.ns(row));
    let longest = barred.map(|ns| ns.median).fold(1.0, f64::max);
    for (y, index) in (1..).zip(window.clone()) {
        let (row, chosen) = (rows[index], cursor == Some(index));
        let style = if chosen { theme::SELECTED } else { theme::PLAIN };
        let mut spans = vec![Span::styled(widgets::fit(&row.label(), LABEL), style)];
        match (report.ns(row), &row.reason) {
            (Some(ns), _) => {
                let median = median(report, row, nanoseconds).unwrap_or_default();
                spans.push(right(&median, FIGURE, theme::STRONG));
                if with_p99 {
                    spans.push(right(&nanoseconds(ns.p99), FIGURE, theme::FAINT));
                }
                if has_bar(row) {
                    // Cold bars differ in shape too, for a screen without colour.
                    let symbol = if row.cold { "▒" } else { "■" };
                    let cells = (ns.median / longest * room as f64).round().max(1.0) as usize;
                    let bar = format!("  {}", symbol.repeat(cells));
                    spans.push(Span::styled(bar, colour(row.method)));
                }
            }
            (None, Some(reason)) => spans.push(faint(format!("  {}", reason.summary()))),
            (None, None) => spans.push(right(ABSENT, FIGURE, theme::FAINT)),
        }
        widgets::line(buffer, inner, y, spans);
        if chosen {
            widgets::point_at(buffer, inner, y, true);
        }
    }
    // The last rows have no bars, which leaves room beside them.
    let short = |row: &&&Row| !has_bar(row) && row.reason.is_none();
    let taken =
        (rows.len() - rows.iter().rev().take_while(short).count()).saturating_sub(window.start);
    let free =
        widgets::right_of(widgets::below(inner, taken as u16 + 1), inner.width - room as u16);
    conclusions(buffer, widgets::below(free, u16::from(free.height > 6)), report, event_count);
}

/// As many whole sentences as fit.
fn conclusions(buffer: &mut Buffer, mut area: Rect, report: &Report, event_count: usize) {
    for finding in findings(report, event_count) {
        if textwrap::wrap(&finding, usize::from(area.width).max(1)).len() > area.height.into() {
            break;
        }
        area = widgets::below(area, widgets::paragraph(buffer, area, &finding, theme::STRONG));
    }
}

pub fn detail(buffer: &mut Buffer, area: Rect, report: &Report, row: &Row) {
    let samples = format!("{} samples", text::thousands(row.ticks.count() as f64, 0));
    let note = if row.ticks.count() > 0 { samples.as_str() } else { "" };
    let inner = widgets::pane(buffer, area, &row.label(), note, false);
    let (Some(ns), Some(span)) = (report.ns(row), report.own_span_ns(row)) else {
        let words =
            row.reason.as_ref().map_or(INVITATION.into(), |why| format::sentence(&why.to_string()));
        return widgets::excerpt(buffer, inner, &words, theme::PLAIN);
    };
    let names = ["min", "p50", "mean", "p99", "max", "dev"];
    let figures: Vec<_> = names.into_iter().zip(ns.figures()).collect();
    let lines = figures.chunks(if inner.width >= 35 { 3 } else { 2 });
    let rest = widgets::below(inner, lines.len() as u16);
    for (y, figures) in (0..).zip(lines) {
        let spans = figures.iter().flat_map(|(name, ns)| {
            [
                faint(format!("{name:5}")),
                Span::styled(format!("{:7}", nanoseconds(*ns)), theme::STRONG),
            ]
        });
        widgets::line(buffer, inner, y, spans.collect::<Vec<_>>());
    }
    let by_width = row.events > 0 && rest.height >= 12;
    let (rest, widths) = widgets::split_bottom(rest, if by_width { 4 } else { 0 });
    let (plot, scale) = widgets::split_bottom(widgets::below(rest, u16::from(rest.height > 6)), 1);
    // No more bins than there are different samples, or the picture would be a comb.
    let within = |(ticks, _): &(u64, u64)| *ticks as f64 * report.ns_per_tick <= span.1;
    let steps = row.ticks.histogram().buckets().filter(within).count().max(8);
    let thickness = usize::from(plot.width).div_ceil(steps).max(2);
    let bins = report.bins(row, span, usize::from(plot.width) / thickness);
    let bins: Vec<_> = bins.iter().flat_map(|count| vec![Some(*count as f64); thickness]).collect();
    let [plot, scale] = [plot, scale].map(|area| Rect { width: bins.len() as u16, ..area });
    widgets::columns(buffer, plot, &bins, widgets::peak(&bins), colour(row.method));
    widgets::line(buffer, scale, 0, faint(nanoseconds(span.0)));
    widgets::line_right(buffer, scale, 0, faint(nanoseconds(span.1)));
    medians_by_width(buffer, widgets::below(widths, 1), report, row);
}

fn medians_by_width(buffer: &mut Buffer, area: Rect, report: &Report, selected: &Row) {
    const COLUMN: usize = 7;
    let fitting = usize::from(area.width) / COLUMN;
    let position = report.widths.iter().position(|width| *width == selected.events).unwrap_or(0);
    let widths = &report.widths[widgets::window(position, report.widths.len(), fitting as u16)];
    let cell = |width: &usize, text: String| {
        let style = if *width == selected.events { theme::SELECTED } else { theme::PLAIN };
        Span::styled(format!("{text:COLUMN$}"), style)
    };
    let figure = |width: &usize| {
        let row = report.row(selected.method, *width, selected.cold);
        cell(width, row.and_then(|row| median(report, row, nanoseconds)).unwrap_or(ABSENT.into()))
    };
    widgets::line(buffer, area, 0, faint("MEDIAN BY NUMBER OF EVENTS"));
    let numbers = widths.iter().map(|width| cell(width, width.to_string()));
    widgets::line(buffer, area, 1, numbers.collect::<Vec<_>>());
    widgets::line(buffer, area, 2, widths.iter().map(figure).collect::<Vec<_>>());
}

pub fn explain(report: &Report, row: &Row, event_count: usize) -> Explanation {
    let meaning = match row.method {
        Method::Read => "One read() system call for each event.",
        Method::GroupRead => "One read() system call that returns every event of the group.",
        Method::Rdpmc => {
            "Each counter's register, read with no system call, inside the whole protocol of \
             the event's mmap page."
        }
        Method::RemoteRead => {
            "A group read() of a thread that runs on another CPU, which the kernel must \
             interrupt. A monitor pays this."
        }
        Method::Open => "One perf_event_open call for each event.",
        Method::Mmap => "Mapping each event's page, without touching it.",
        Method::Start => "The ioctl that enables the group.",
        Method::Stop => "The ioctl that disables the group.",
        Method::Reset => "The ioctl that zeroes the group's counts.",
        Method::NullCall => "A system call that does next to nothing: the floor under any read().",
        Method::Timer => "Two serialised reads of the timer. This is taken off every other row.",
    };
    let mut paragraphs = vec![meaning.to_string()];
    if row.cold {
        paragraphs.push(
            "Cold is the first read after open and mmap. On many kernels the first touch of a \
             page faults."
                .into(),
        );
    }
    paragraphs.extend(row.reason.as_ref().map(|why| format::sentence(&why.to_string())));
    paragraphs.push(
        "This is self-measurement: a pinned thread of pmcwatch reads its own counters, since \
         rdpmc cannot read another process. The methods take turns in shuffled order."
            .into(),
    );
    if report.rounds > 0 {
        let events = text::printable(&report.events[..event_count].join(", "));
        paragraphs
            .push(format!("The events: {events}. {}", findings(report, event_count).join(" ")));
        paragraphs.push(agreement(&report.agreement));
    }
    paragraphs.extend(report.notes.iter().map(|note| format::sentence(&note.to_string())));
    Explanation { title: row.label(), paragraphs }
}
