//! The Cost view's overhead benchmark: a bar for each slowdown, and the selected one's rounds.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::reads;
use crate::analysis::frame::Frame;
use crate::format::{self, ABSENT};
use crate::message::{Message, Warning};
use crate::probes::overhead::{CONFIDENCE, MIN_ROUNDS, Mode, Report, Row, Verdict, Workload};
use crate::report::overhead::{full_bar, per_switch, slowdown};
use crate::text;
use crate::tui::context::DrawContext;
use crate::tui::keys::{Action, Motion};
use crate::tui::mouse::Hotspots;
use crate::tui::spans::{blank, faint, right, strong};
use crate::tui::view::Explanation;
use crate::tui::views::read_cost;
use crate::tui::{theme, widgets};

const WORKLOAD: usize = 10;
const MODE: usize = 14;
const RATIO: usize = 7;
const INTERVAL: usize = 13;
const CONCLUSION_ROWS: u16 = 2;

fn colour(verdict: Option<Verdict>) -> Style {
    if verdict == Some(Verdict::Slower) { theme::CAUTION } else { theme::ACCENT }
}

/// For the list, with the rule, the conclusion and the headings.
pub fn height(is_airy: bool) -> u16 {
    let rows = Workload::BUILT_IN.len() * Mode::ALL.len();
    2 + CONCLUSION_ROWS + rows as u16 + if is_airy { 3 } else { 0 }
}

/// What is known without the benchmark, which takes too long to run unasked, and what it would do.
pub fn draw_invitation(
    buffer: &mut Buffer,
    inner: Rect,
    report: &Report,
    context: Option<DrawContext<'_>>,
) {
    let words = context.and_then(|context| own_cost(&context));
    let words = words.unwrap_or("Nothing is measured yet.".into());
    let (top, rest) = widgets::split_top(inner, CONCLUSION_ROWS);
    widgets::conclusion(buffer, top, &words, theme::ACCENT);
    let offer = " to time three workloads with and without counters. It takes 20 s.";
    let key = Span::styled("o", theme::SELECTED);
    widgets::line(buffer, rest, 0, vec![Span::raw("Press "), key, Span::raw(offer)]);
    for (y, workload) in (1..).zip(Workload::BUILT_IN) {
        let name = Span::raw(widgets::fit(workload.name(), WORKLOAD + 1));
        widgets::line(buffer, rest, y, vec![blank(2), name, faint(report.describe(workload))]);
    }
}

/// As of the latest interval in which no benchmark ran.
fn own_cost(context: &DrawContext<'_>) -> Option<String> {
    let is_calm = |frame: &&Frame| !frame.warnings.contains(&Warning::BenchmarkRan);
    let share = read_cost::own_cpu_share(context.latest(usize::MAX).rfind(is_calm)?)?;
    let who = if context.replaying { "The recorder took" } else { "The monitor takes" };
    let mut words = format!("{who} {share} of one CPU");
    if let Some((slowdown, source)) = context.slowdown
        && is_calm(&context.frame)
    {
        let slowdown = format::slowdown(slowdown, source);
        words += &format!(", and slows the target by {slowdown}");
    }
    Some(words + ".")
}

/// The worst slowdown, or how large a one the noise could hide.
fn conclusion(report: &Report) -> String {
    let counted = report.rows.iter().filter(|row| row.mode != Mode::None);
    let judged: Vec<_> =
        counted.filter_map(|row| Some((row, row.ratio?, report.verdict(row)?))).collect();
    let slower = || judged.iter().filter(|(.., verdict)| *verdict == Verdict::Slower);
    let worst = slower().max_by(|one, other| one.1.median.total_cmp(&other.1.median));
    let Some((row, ratio, _)) = worst else {
        return match judged.iter().map(|(_, ratio, _)| ratio.high).reduce(f64::max) {
            Some(high @ 1.005..) => format!(
                "No slowdown stands out from the noise, which could hide one of {}.",
                added_time(high)
            ),
            Some(_) => "Counting slowed no workload.".into(),
            None => format!("A slowdown is known after {MIN_ROUNDS} rounds."),
        };
    };
    let (name, mode, added) = (row.workload.name(), row.mode.label(), added_time(ratio.median));
    let mut words = format!("At worst, counting slows {name} by {added} ({mode})");
    if let Some(ns) = report.clear_ns_per_switch(row) {
        words += &format!(", or {} for each context switch", text::nanoseconds(ns));
    }
    let is_spared = |workload: &Workload| {
        let mut own = judged.iter().filter(|(row, ..)| row.workload == *workload).peekable();
        own.peek().is_some() && own.all(|(.., verdict)| verdict.noise().is_some())
    };
    let spared: Vec<_> =
        Workload::BUILT_IN.into_iter().filter(is_spared).map(Workload::name).collect();
    if !spared.is_empty() {
        words += &format!("; its cost to {} is lost in the noise", spared.join(" and "));
    }
    words + "."
}

fn added_time(ratio: f64) -> String {
    let percent = (ratio - 1.0) * 100.0;
    format!("{percent:.*}%", usize::from(percent < 10.0))
}

pub struct Bars<'a> {
    pub report: &'a Report,
    /// Absent while it is in the other half.
    pub cursor: Option<usize>,
    pub is_airy: bool,
    pub hotspots: &'a Hotspots,
}

impl Bars<'_> {
    pub fn draw(&self, buffer: &mut Buffer, inner: Rect) {
        let inner = widgets::below(inner, self.is_airy.into());
        let (top, rest) = widgets::split_top(inner, CONCLUSION_ROWS);
        widgets::conclusion(buffer, top, &conclusion(self.report), theme::ACCENT);
        if usize::from(rest.height) > self.report.rows.len() {
            self.draw_list(buffer, rest);
        } else {
            self.draw_grid(buffer, rest);
        }
    }

    /// A line for each workload and mode.
    fn draw_list(&self, buffer: &mut Buffer, area: Rect) {
        let with_interval = area.width >= 66;
        let mut headings =
            format!("{:WORKLOAD$}{:MODE$}{:>RATIO$}  ", "WORKLOAD", "COUNTERS", "TIME");
        if with_interval {
            headings += &format!("{:INTERVAL$}", format!("{} INTERVAL", text::share(CONFIDENCE)));
        }
        let room = usize::from(area.width).saturating_sub(headings.len());
        widgets::line(buffer, area, 0, faint(headings));
        let mut y = 0;
        for (index, row) in self.report.rows.iter().enumerate() {
            let (is_first, chosen) = (row.mode == Mode::None, self.cursor == Some(index));
            y += 1 + u16::from(self.is_airy && is_first && index > 0);
            let workload = if is_first { row.workload.name() } else { "" };
            let style = if chosen { theme::SELECTED } else { theme::PLAIN };
            let mut spans = vec![
                strong(widgets::fit(workload, WORKLOAD)),
                Span::styled(widgets::fit(row.mode.label(), MODE), style),
            ];
            spans.extend(figures(self.report, row, with_interval, room));
            widgets::line(buffer, area, y, spans);
            self.hotspots.row(area, y, reads::ROWS + index);
            if chosen {
                widgets::point_at(buffer, area, y, true);
            }
        }
    }

    /// A line for each workload and a column for each mode, then the selected cell in full.
    fn draw_grid(&self, buffer: &mut Buffer, area: Rect) {
        let modes = Mode::ALL.len();
        let pitch = area.width.saturating_sub(WORKLOAD as u16) / modes as u16;
        let place = |index: usize| {
            let left = WORKLOAD as u16 + (index % modes) as u16 * pitch;
            widgets::split_left(widgets::right_of(area, left + 1), pitch.saturating_sub(1)).0
        };
        widgets::line(buffer, area, 0, faint("COUNTERS:"));
        for (index, row) in self.report.rows.iter().enumerate() {
            let (cell, y) = (place(index), 1 + (index / modes) as u16);
            if row.mode == Mode::None {
                widgets::line(buffer, area, y, strong(row.workload.name()));
            }
            if y == 1 {
                widgets::line(buffer, cell, 0, faint(row.mode.label()));
            }
            widgets::line(buffer, cell, y, self.cell(row, cell.width.into()));
            self.hotspots.line(cell, y, Action::Move(Motion::To(reads::ROWS + index)));
            if self.cursor == Some(index) {
                widgets::point_at(buffer, cell, y, true);
            }
        }
        if let Some(row) = self.cursor.map(|cursor| &self.report.rows[cursor])
            && let (Some(ratio), Some(verdict)) = (row.ratio, self.report.verdict(row))
        {
            let ([_, interval], confidence) = (slowdown(ratio), text::share(CONFIDENCE));
            let words =
                format!("{}: {}, {confidence} interval {interval}", title(row), verdict.label());
            widgets::line(buffer, area, 1 + Workload::BUILT_IN.len() as u16, faint(words));
        }
    }

    fn cell(&self, row: &Row, width: usize) -> Vec<Span<'static>> {
        let (Some(ratio), Some(verdict)) = (row.ratio, self.report.verdict(row)) else {
            return vec![faint(widgets::fit(&why_no_figure(row), width))];
        };
        let median = format!("{} ", slowdown(ratio)[0]);
        match verdict {
            Verdict::Slower => {
                let room = width.saturating_sub(RATIO);
                vec![strong(median), bar(self.report, ratio.median, room)]
            }
            Verdict::Faster => vec![strong(median), faint("faster")],
            Verdict::WithinNoise(_) => vec![Span::raw(median), faint("noise")],
        }
    }
}

fn why_no_figure(row: &Row) -> String {
    match (&row.reason, row.pairs.len()) {
        (Some(reason), _) => reason.summary(),
        (None, 0) => ABSENT.into(),
        (None, rounds) => format!("{rounds} of {MIN_ROUNDS} rounds"),
    }
}

fn bar(report: &Report, ratio: f64, room: usize) -> Span<'static> {
    let [filled, _] = widgets::bar((ratio - 1.0) / full_bar(report), room, theme::CAUTION);
    filled
}

fn figures(report: &Report, row: &Row, with_interval: bool, room: usize) -> Vec<Span<'static>> {
    let (Some(ratio), Some(verdict)) = (row.ratio, report.verdict(row)) else {
        return vec![faint(format!("  {}", why_no_figure(row)))];
    };
    let [median, interval] = slowdown(ratio);
    let style = if verdict.noise().is_some() { theme::PLAIN } else { theme::STRONG };
    let mut spans = vec![right(&median, RATIO, style), Span::raw("  ")];
    if with_interval {
        spans.push(faint(format!("{interval:INTERVAL$}")));
    }
    if verdict == Verdict::Slower {
        spans.push(bar(report, ratio.median, room.saturating_sub(6)));
        spans.push(Span::styled(format!(" +{}", added_time(ratio.median)), theme::CAUTION));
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
            row.reason.as_ref().map_or(report.describe(row.workload), |why| why.to_string());
        let words = format::sentence(&words);
        return widgets::excerpt(buffer, inner, &words, theme::PLAIN);
    }
    if let Some([median, interval]) = row.ratio.map(slowdown) {
        widgets::line(buffer, inner, 0, vec![strong(median), faint(format!(" ({interval})"))]);
    }
    if let Some([added, _]) = row.added_ns_per_switch().map(per_switch) {
        let line = match report.clear_ns_per_switch(row) {
            Some(_) => vec![strong(added + "ns"), faint(" for each context switch")],
            None => vec![faint("no clear cost for a switch")],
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
