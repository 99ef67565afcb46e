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
use crate::tui::mouse::Hotspots;
use crate::tui::spans::{blank, faint, right};
use crate::tui::view::Explanation;
use crate::tui::{theme, widgets};

/// Each way to read, with whether it is cold. The other steps have a line, and no bars.
const BARS: [(Method, bool); 8] = [
    (Method::Read, false),
    (Method::Read, true),
    (Method::GroupRead, false),
    (Method::GroupRead, true),
    (Method::RemoteRead, false),
    (Method::Rdpmc, false),
    (Method::Rdpmc, true),
    (Method::NullCall, false),
];
pub const ROWS: usize = BARS.len();
/// Where the cursor starts: on the group read, which is what the monitor does.
pub const USUAL: usize = 2;
const SET_UP: [Method; 5] =
    [Method::Open, Method::Mmap, Method::Start, Method::Stop, Method::Reset];
const LABEL: usize = 24;
const FIGURE: usize = 8;
/// The width of the histogram, where it stands beside the bars.
const HISTOGRAM: u16 = 25;
/// The bar of another CPU's task is broken off at this many times the longest of the others.
const OFF_THE_SCALE: f64 = 2.0;

pub fn rows(report: &Report, event_count: usize) -> Vec<&Row> {
    let find = |(method, cold): (Method, bool)| {
        report.rows_of(event_count).find(|row| (row.method, row.cold) == (method, cold))
    };
    BARS.into_iter().filter_map(find).collect()
}

/// With the rule, the conclusion, the headings and the line of other steps.
pub fn height(is_airy: bool) -> u16 {
    ROWS as u16 + 4 + if is_airy { 6 } else { 0 }
}

/// An indented label varies the row above it.
fn label(row: &Row) -> &'static str {
    match row.method {
        _ if row.cold => "  cold: the first read",
        Method::Read => "read() of each event",
        Method::GroupRead => "read() of the group",
        Method::RemoteRead => "  of another CPU's task",
        Method::Rdpmc => "rdpmc, no system call",
        _ => "an empty system call",
    }
}

fn title(row: &Row) -> String {
    match row.method {
        Method::RemoteRead => "read() across CPUs".into(),
        Method::NullCall => label(row).into(),
        _ => row.label(),
    }
}

fn colour(method: Method) -> Style {
    match method {
        Method::Read => theme::series(1),
        Method::GroupRead | Method::RemoteRead => theme::series(0),
        Method::Rdpmc => theme::series(3),
        _ => theme::series(2),
    }
}

pub struct Bars<'a> {
    pub report: &'a Report,
    pub event_count: usize,
    /// Absent while it is in the other half.
    pub cursor: Option<usize>,
    pub is_airy: bool,
    /// The view has no other place for the selected row's histogram.
    pub with_histogram: bool,
    pub hotspots: &'a Hotspots,
}

impl Bars<'_> {
    pub fn draw(&self, buffer: &mut Buffer, inner: Rect) {
        let Self { report, event_count, .. } = *self;
        if report.agreement.mismatch.is_some() {
            let words = format::sentence(&agreement(&report.agreement));
            return widgets::excerpt(buffer, inner, &words, theme::BAD);
        }
        let (air, mut findings) = (u16::from(self.is_airy), findings(report, event_count));
        let conclusion = if findings.is_empty() {
            "pmcwatch times each way to read counters of its own.".into()
        } else {
            findings.remove(0)
        };
        let (top, rest) = widgets::split_top(widgets::below(inner, air), 1);
        widgets::conclusion(buffer, top, &conclusion, theme::ACCENT);
        let (mut list, rest) =
            widgets::split_top(widgets::below(rest, air), 1 + ROWS as u16 + 4 * air);
        let rows = rows(report, event_count);
        if self.with_histogram && list.width >= 3 * HISTOGRAM {
            let side;
            (list, side) = widgets::split_left(list, list.width - HISTOGRAM);
            let side = Rect { width: side.width + 1, ..side };
            detail(buffer, side, report, rows[self.cursor.unwrap_or(USUAL)]);
        }
        self.draw_list(buffer, list, &rows);
        widgets::line(buffer, rest, 0, self.set_up());
        // The last row stays blank, above the next rule.
        let mut rest = widgets::split_bottom(widgets::below(rest, 1 + air), 1).0;
        for finding in findings {
            if widgets::wrap(&finding, rest.width).len() <= rest.height.into() {
                let taken = widgets::paragraph(buffer, rest, &finding, theme::PLAIN);
                rest = widgets::below(rest, taken);
            }
        }
    }

    fn draw_list(&self, buffer: &mut Buffer, area: Rect, rows: &[&Row]) {
        let with_p99 = area.width >= 60;
        let p99 = if with_p99 { "     P99" } else { "" };
        let headings = format!("{:LABEL$}{:>FIGURE$}{p99}", "METHOD", "MEDIAN");
        let room = usize::from(area.width).saturating_sub(headings.len() + 2);
        widgets::line(buffer, area, 0, faint(headings));

        let slowest = |remote: bool| {
            let alike = rows.iter().filter(|row| (row.method == Method::RemoteRead) == remote);
            alike.filter_map(|row| self.report.ns(row)).map(|ns| ns.median).fold(1.0, f64::max)
        };
        let full_ns = slowest(true).clamp(slowest(false), OFF_THE_SCALE * slowest(false));
        let mut y = 0;
        for index in widgets::window(self.cursor.unwrap_or(0), ROWS, area.height.saturating_sub(1))
        {
            let (row, chosen) = (rows[index], self.cursor == Some(index));
            y += 1 + u16::from(self.is_airy && index > 0 && !label(row).starts_with(' '));
            let style = if chosen { theme::SELECTED } else { theme::PLAIN };
            let mut spans = vec![Span::styled(widgets::fit(label(row), LABEL), style)];
            match (self.report.ns(row), &row.reason) {
                (Some(ns), _) => {
                    let median = median(self.report, row, nanoseconds).unwrap_or_default();
                    spans.push(right(&median, FIGURE, theme::STRONG));
                    if with_p99 {
                        spans.push(right(&nanoseconds(ns.p99), FIGURE, theme::FAINT));
                    }
                    spans.extend([blank(2), bar(row, ns.median / full_ns, room)]);
                }
                (None, Some(reason)) => spans.push(faint(format!("  {}", reason.summary()))),
                (None, None) => spans.push(right(ABSENT, FIGURE, theme::FAINT)),
            }
            widgets::line(buffer, area, y, spans);
            self.hotspots.row(area, y, index);
            if chosen {
                widgets::point_at(buffer, area, y, true);
            }
        }
    }

    /// The medians of what is done once for a group, and not at each read.
    fn set_up(&self) -> Vec<Span<'static>> {
        let mut spans = Vec::new();
        for method in SET_UP {
            let row = self.report.row(method, self.event_count, false);
            if let Some(ns) = row.and_then(|row| median(self.report, row, nanoseconds)) {
                spans.extend([faint(format!("  {} ", method.label())), Span::raw(ns)]);
            }
        }
        if !spans.is_empty() {
            spans.insert(0, faint("Set-up:"));
        }
        spans
    }
}

/// One that is longer than its room ends in an arrow.
fn bar(row: &Row, fraction: f64, room: usize) -> Span<'static> {
    if fraction > 1.0 {
        return Span::styled("■".repeat(room.saturating_sub(2)) + "…▶", colour(row.method));
    }
    // However fast, a read takes some time.
    let [filled, _] = widgets::bar(fraction.max(0.005), room, colour(row.method));
    if row.cold { filled.patch_style(theme::FAINT) } else { filled }
}

pub fn detail(buffer: &mut Buffer, area: Rect, report: &Report, row: &Row) {
    let samples = format!("{} samples", text::thousands(row.ticks.count() as f64, 0));
    let note = if row.ticks.count() > 0 { samples.as_str() } else { "" };
    let inner = widgets::pane(buffer, area, &title(row), note, false);
    let (Some(ns), Some(span)) = (report.ns(row), report.own_span_ns(row)) else {
        let words = format::sentence(
            &row.reason.as_ref().map_or(meaning(row).into(), |why| why.to_string()),
        );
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

fn meaning(row: &Row) -> &'static str {
    match row.method {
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
        _ => "A system call that does next to nothing: the floor under any read().",
    }
}

pub fn explain(report: &Report, row: &Row, event_count: usize) -> Explanation {
    let mut paragraphs = vec![meaning(row).to_string()];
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
        paragraphs.push(
            "Set-up is paid once: open and mmap are a call for each event, and start, stop and \
             reset an ioctl on the group. What it costs to read the clock is taken off every figure."
                .into(),
        );
    }
    paragraphs.extend(report.notes.iter().map(|note| format::sentence(&note.to_string())));
    Explanation { title: title(row), paragraphs }
}
