//! The Cost view's overhead benchmark: a bar for each slowdown, and the selected one's rounds.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use crate::format::{self, ABSENT};
use crate::message::Message;
use crate::probes::overhead::{CONFIDENCE, MIN_ROUNDS, Mode, Report, Row, Verdict};
use crate::report::overhead::{full_bar, per_switch, slowdown};
use crate::text;
use crate::tui::spans::{faint, right, strong};
use crate::tui::view::Explanation;
use crate::tui::{theme, widgets};

const WORKLOAD: usize = 10;
const MODE: usize = 14;
const RATIO: usize = 7;
const INTERVAL: usize = 13;
const INVITATION: &str = "Press o to time each workload with and without counters. It takes 20 s.";

fn colour(verdict: Option<Verdict>) -> Style {
    if verdict == Some(Verdict::Slower) { theme::CAUTION } else { theme::ACCENT }
}

/// `cursor` is absent while it is in the other list.
pub fn draw(buffer: &mut Buffer, inner: Rect, report: &Report, cursor: Option<usize>) {
    let window =
        widgets::window(cursor.unwrap_or(0), report.rows.len(), inner.height.saturating_sub(1));
    let with_interval = inner.width >= 66;
    let mut headings = format!("{:WORKLOAD$}{:MODE$}{:>RATIO$}  ", "WORKLOAD", "COUNTERS", "TIME");
    if with_interval {
        headings += &format!("{:INTERVAL$}", format!("{} INTERVAL", text::share(CONFIDENCE)));
    }
    let room = usize::from(inner.width).saturating_sub(headings.len());
    widgets::line(buffer, inner, 0, faint(headings));
    widgets::line_right(buffer, inner, 0, faint(widgets::window_note(&window, report.rows.len())));
    for (y, index) in (1..).zip(window) {
        let (row, chosen) = (&report.rows[index], cursor == Some(index));
        let workload = if row.mode == Mode::None || y == 1 { row.workload.name() } else { "" };
        let style = if chosen { theme::SELECTED } else { theme::PLAIN };
        let mut spans = vec![
            Span::styled(widgets::fit(workload, WORKLOAD), theme::STRONG),
            Span::styled(widgets::fit(row.mode.label(), MODE), style),
        ];
        spans.extend(figures(report, row, with_interval, room));
        widgets::line(buffer, inner, y, spans);
        if chosen {
            widgets::point_at(buffer, inner, y, true);
        }
    }
}

fn figures(report: &Report, row: &Row, with_interval: bool, room: usize) -> Vec<Span<'static>> {
    let (Some(ratio), Some(verdict)) = (row.ratio, report.verdict(row)) else {
        return vec![match (&row.reason, row.pairs.len()) {
            (Some(reason), _) => faint(format!("  {}", reason.summary())),
            (None, 0) => right(ABSENT, RATIO, theme::FAINT),
            (None, rounds) => faint(format!("  {rounds} of {MIN_ROUNDS} rounds")),
        }];
    };
    let [median, interval] = slowdown(ratio);
    let style = if verdict.noise().is_some() { theme::PLAIN } else { theme::STRONG };
    let mut spans = vec![right(&median, RATIO, style), Span::raw("  ")];
    if with_interval {
        spans.push(faint(format!("{interval:INTERVAL$}")));
    }
    if verdict == Verdict::Slower {
        let added = format!(" +{:.0}%", (ratio.median - 1.0) * 100.0);
        let cells = (ratio.median - 1.0) / full_bar(report) * room.saturating_sub(6) as f64;
        let bar = "■".repeat(cells.round().max(1.0) as usize);
        spans.push(Span::styled(bar + &added, colour(Some(verdict))));
    } else {
        spans.push(faint(verdict.label()));
    }
    spans
}

fn title(row: &Row) -> String {
    format!("{}, {}", row.workload.name(), row.mode.label())
}

pub fn detail(buffer: &mut Buffer, area: Rect, report: &Report, row: &Row) {
    let rounds = text::plural(row.pairs.len(), "round");
    let note = if row.pairs.is_empty() { "" } else { &rounds };
    let inner = widgets::pane(buffer, area, &title(row), note, false);
    if row.pairs.is_empty() {
        let words =
            row.reason.as_ref().map_or(INVITATION.into(), |why| format::sentence(&why.to_string()));
        return widgets::excerpt(buffer, inner, &words, theme::PLAIN);
    }
    if let Some([median, interval]) = row.ratio.map(slowdown) {
        widgets::line(buffer, inner, 0, vec![strong(median), faint(format!(" ({interval})"))]);
    }
    if let Some([added, _]) = row.added_ns_per_switch().map(per_switch) {
        let line = match report.clear_ns_per_switch(row) {
            Some(_) => vec![strong(added + "ns"), faint(" a switch")],
            None => vec![faint("no clear cost a switch")],
        };
        widgets::line(buffer, inner, 1, line);
    }
    let (plot, scale) = widgets::split_bottom(widgets::below(inner, 3), 1);
    rounds_histogram(buffer, plot, scale, row, colour(report.verdict(row)));
}

/// Each round's ratio, on a scale that always holds 1. The outer bins take the stray tenths.
fn rounds_histogram(buffer: &mut Buffer, plot: Rect, scale: Rect, row: &Row, style: Style) {
    let mut ratios = row.ratios();
    ratios.sort_by(f64::total_cmp);
    let stray = ratios.len() / 10;
    let low = (ratios[stray].min(1.0) * 10.0 - 0.5).floor().max(0.0) / 10.0;
    let high = (ratios[ratios.len() - 1 - stray].max(1.0) * 10.0 + 0.5).ceil() / 10.0;
    let mut bins = vec![0.0; usize::from(plot.width / 2).max(1)];
    let count = bins.len();
    let bin = |ratio: f64| (((ratio - low) / (high - low) * count as f64) as usize).min(count - 1);
    for ratio in ratios {
        bins[bin(ratio)] += 1.0;
    }
    let bins: Vec<_> = bins.into_iter().flat_map(|rounds| [Some(rounds); 2]).collect();
    widgets::columns(buffer, plot, &bins, widgets::peak(&bins), style);
    let (one, last) = (2 * bin(1.0) as u16, scale.width.saturating_sub(8));
    if one > 5 {
        widgets::line(buffer, scale, 0, faint(format!("≤{low:.1}×")));
    }
    if one < last {
        widgets::line_right(buffer, scale, 0, faint(format!("≥{high:.1}×")));
    }
    widgets::line(buffer, widgets::right_of(scale, one), 0, Span::styled("1×", theme::STRONG));
}

pub fn explain(report: &Report, row: &Row) -> Explanation {
    let mode = match row.mode {
        Mode::None => "The control has no counters either, so it shows what noise alone does.",
        Mode::Launch => {
            "Its threads inherit the counters, as under `pmcwatch -- COMMAND`. Between two of \
             them, the kernel can leave the counters running."
        }
        Mode::Attach => {
            "Each thread has counters of its own, as under `pmcwatch -p PID`. The kernel \
             stops and starts them at every context switch."
        }
        Mode::System => {
            "Each CPU has counters, as under `pmcwatch -a`. They stay in place across \
             context switches."
        }
    };
    let workload = format::sentence(&report.describe(row.workload));
    let mut paragraphs = vec![format!("{workload} {mode}")];
    if let (Some([median, interval]), Some(verdict)) =
        (row.ratio.map(slowdown), report.verdict(row))
    {
        let confidence = text::share(CONFIDENCE);
        let verdict =
            format::sentence(&verdict.noise().map_or(verdict.label(), |why| why.to_string()));
        paragraphs.push(format!(
            "A run took {median} as long as one without counters ({confidence} interval \
             {interval}). {verdict}"
        ));
    }
    if let Some([added, interval]) = row.added_ns_per_switch().map(per_switch) {
        let words = format!("CPU time changed by {added} ns for each context switch ({interval}).");
        paragraphs.push(words);
    }
    if report.progress > 0.0
        && let Some(why) = row.why_no_ratio()
    {
        paragraphs.push(format::sentence(&why.to_string()));
    }
    paragraphs.push(
        "A round runs the workload once without counters and once in each mode, in shuffled \
         order. The figure is the median of the rounds' ratios."
            .into(),
    );
    if !report.events.is_empty() {
        paragraphs.push(format!("The events: {}.", report.events.join(", ")));
    }
    paragraphs.extend(report.notes.iter().map(|note| format::sentence(&note.to_string())));
    Explanation { title: title(row), paragraphs }
}
