//! The Counters pane: a row for each event, and for each of the user's metrics.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::chart;
use crate::analysis::figures::{Count, State};
use crate::analysis::frame::Frame;
use crate::analysis::ids::CounterId;
use crate::analysis::metrics::Metric;
use crate::analysis::setup::{Counter, Setup, group_label};
use crate::message::{Message, Unavailable};
use crate::text;
use crate::tui::format::{self, ABSENT, emphasis, faint, right};
use crate::tui::keys::Motion;
use crate::tui::scene::{Explanation, Scene};
use crate::tui::{theme, widgets};

const NUMBER: usize = 9;
const GAUGE: usize = 10;
/// This many neighbours that are absent for one reason share a row.
const CROWD: usize = 3;

#[derive(Debug, Clone, PartialEq)]
enum Row {
    Counter(usize),
    Absent(Range<usize>),
    Metric(usize),
}

#[derive(Debug, Default)]
pub struct Pane {
    /// Until the user moves it, the cursor rests on the most telling row.
    cursor: Option<usize>,
}

fn rows(setup: &Setup) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut start = 0;
    for alike in setup.requested().chunk_by(|one, next| one.unavailable == next.unavailable) {
        let range = start..start + alike.len();
        start = range.end;
        match alike[0].unavailable {
            Some(_) if alike.len() >= CROWD => rows.push(Row::Absent(range)),
            _ => rows.extend(range.map(Row::Counter)),
        }
    }
    let alone = setup.metrics.iter().enumerate().filter(|(_, metric)| metric.row.is_none());
    rows.extend(alone.map(|(index, _)| Row::Metric(index)));
    rows
}

pub fn height(scene: &Scene<'_>) -> u16 {
    2 + rows(scene.setup()).len().min(1000) as u16
}

fn metrics_of(setup: &Setup, counter: usize) -> impl Iterator<Item = (usize, &Metric)> {
    setup
        .metrics
        .iter()
        .enumerate()
        .filter(move |(_, metric)| metric.row == Some(CounterId(counter)))
}

fn metric_value(frame: &Frame, metric: usize) -> Option<f64> {
    Some((*frame.figures.metrics.get(metric)?)?.value)
}

/// With whatever tells it from a plain count of the target.
fn title(counter: &Counter) -> String {
    let unit = Some(counter.unit.label.as_str()).filter(|unit| !matches!(*unit, "" | "ns"));
    let notes: Vec<&str> =
        unit.into_iter().chain(counter.system_wide.then_some("system-wide")).collect();
    match notes.is_empty() {
        true => counter.name.clone(),
        false => format!("{} ({})", counter.name, notes.join(", ")),
    }
}

impl Pane {
    fn cursor(&self, setup: &Setup, rows: &[Row]) -> usize {
        let telling = || {
            let index = setup
                .generic("instructions")
                .filter(|at| setup.counters[*at].unavailable.is_none())?;
            rows.iter().position(|row| *row == Row::Counter(index.0))
        };
        self.cursor.or_else(telling).unwrap_or(0).min(rows.len().saturating_sub(1))
    }

    fn selected(&self, setup: &Setup) -> Option<Row> {
        let rows = rows(setup);
        rows.get(self.cursor(setup, &rows)).cloned()
    }

    pub fn selected_counters(&self, scene: &Scene<'_>) -> Range<usize> {
        match self.selected(scene.setup()) {
            Some(Row::Counter(index)) => index..index + 1,
            Some(Row::Absent(range)) => range,
            _ => 0..0,
        }
    }

    pub fn go(&mut self, motion: Motion, scene: &Scene<'_>) {
        let rows = rows(scene.setup());
        self.cursor = Some(motion.from(self.cursor(scene.setup(), &rows), rows.len()));
    }

    pub fn draw(&self, buffer: &mut Buffer, area: Rect, scene: &Scene<'_>, focused: bool) {
        let rows = rows(scene.setup());
        let cursor = self.cursor(scene.setup(), &rows);
        let window = widgets::window(cursor, rows.len(), area.height.saturating_sub(2));
        let figures = &scene.frame.figures;
        let all = figures.counts.iter().map(Count::figure).chain(figures.metrics.iter().copied());
        let estimated =
            all.chain(scene.totals.iter().copied()).flatten().any(|figure| figure.estimate);
        let notes = [
            widgets::window_note(&window, rows.len()),
            if estimated { "~ estimate".into() } else { String::new() },
        ];
        let notes: Vec<String> = notes.into_iter().filter(|note| !note.is_empty()).collect();
        let inner = widgets::pane(buffer, area, "Counters", &notes.join(" · "), focused);
        let table = Table::new(scene, inner.width.into());
        widgets::line(buffer, inner, 0, table.heading());
        for (y, at) in (1..).zip(window) {
            widgets::line(buffer, inner, y, table.row(&rows[at], at == cursor));
            if at == cursor {
                widgets::point_at(buffer, inner, y, focused);
            }
        }
    }

    /// The selected event's rate and, if there is room, its ratio beside that.
    pub fn chart(&self, buffer: &mut Buffer, mut area: Rect, scene: &Scene<'_>) {
        let setup = scene.setup();
        let (counter, metric) = match self.selected(setup) {
            Some(Row::Counter(index)) => {
                let ratio = metrics_of(setup, index).next().filter(|_| area.width >= 72);
                (Some(index), ratio.map(|(index, _)| index))
            }
            Some(Row::Absent(range)) => (Some(range.start), None),
            Some(Row::Metric(index)) => (None, Some(index)),
            None => return,
        };
        if let Some(index) = counter {
            let counter = &setup.counters[index];
            let width = if metric.is_some() { area.width / 2 } else { area.width };
            let (left, rest) = widgets::split_left(area, width);
            let title = title(counter) + if counter.unit.gauge { "" } else { " per second" };
            let rate = |frame: &Frame| Some(frame.rate(CounterId(index))?.value);
            let label = |value| format::quantity(&counter.unit, value);
            chart::draw(buffer, left, scene, (&title, theme::series(2)), rate, label);
            area = rest;
        }
        if let Some(index) = metric {
            let metric = &setup.metrics[index];
            let label = |value| metric.number(format::exact(value));
            let value = |frame: &Frame| metric_value(frame, index);
            chart::draw(buffer, area, scene, (&metric.label, theme::ACCENT), value, label);
        }
    }

    pub fn explain(&self, scene: &Scene<'_>) -> Explanation {
        let setup = scene.setup();
        match self.selected(setup) {
            Some(Row::Counter(index)) => explain_counter(scene, index),
            Some(Row::Absent(range)) => {
                let counters = &setup.counters[range];
                let reason = counters[0]
                    .unavailable
                    .iter()
                    .map(|absence| format::sentence(&absence.to_string()));
                let each = counters
                    .iter()
                    .map(|counter| format!("{}: {}", counter.name, counter.description));
                let title = format!("{} not counted", text::plural(counters.len(), "event"));
                Explanation { title, paragraphs: reason.chain(each).collect() }
            }
            Some(Row::Metric(index)) => Explanation {
                title: setup.metrics[index].name.clone(),
                paragraphs: vec![explain_metric(scene, index)],
            },
            None => Explanation::default(),
        }
    }
}

/// The widths of the columns that vary. One of 0 is left out.
struct Table<'a> {
    scene: &'a Scene<'a>,
    group: usize,
    name: usize,
    derived: usize,
    gauge: usize,
    history: usize,
}

impl<'a> Table<'a> {
    fn new(scene: &'a Scene<'a>, width: usize) -> Self {
        let setup = scene.setup();
        let longest = setup.requested().iter().map(|counter| title(counter).width()).max();
        let name = longest.unwrap_or(0).clamp(16, (width * 3 / 10).max(16));
        let group = if setup.core_groups().nth(1).is_some() { 3 } else { 1 };
        let spare = width.saturating_sub(group + name + 2 * NUMBER + 2 + 7);
        let several =
            (0..setup.requested).any(|counter| metrics_of(setup, counter).nth(1).is_some());
        let derived = if several && spare >= 66 { 28 } else { spare.min(18) };
        let gauge = if spare - derived >= 36 { GAUGE } else { 0 };
        let history = (spare - derived - gauge).saturating_sub(2);
        Self { scene, group, name, derived, gauge, history: if history < 7 { 0 } else { history } }
    }

    fn heading(&self) -> Span<'static> {
        let Self { group, name, derived, .. } = *self;
        let (counted, history) = (self.gauge + 7, if self.history > 0 { "HISTORY" } else { "" });
        faint(format!(
            "{:group$}{:name$}{:>NUMBER$}{:>NUMBER$}  {:derived$}{:>counted$}  {history}",
            "", "EVENT", "PER SEC", "TOTAL", "", "COUNTED"
        ))
    }

    fn row(&self, row: &Row, selected: bool) -> Vec<Span<'static>> {
        let (setup, frame) = (self.scene.setup(), self.scene.frame);
        let name = |text: &str, width, style| {
            Span::styled(widgets::fit(text, width), if selected { theme::SELECTED } else { style })
        };
        let margin = Span::raw(" ".repeat(self.group));
        let why = |reason: &Unavailable| {
            faint(format!("  {} (Enter: why)", text::printable(&reason.summary())))
        };
        match *row {
            Row::Absent(ref range) => {
                let first = &setup.counters[range.start];
                let names = format!(
                    "{}, {} +{}",
                    first.name,
                    setup.counters[range.start + 1].name,
                    range.len() - 2
                );
                let reason = first.unavailable.as_ref().unwrap_or(&Unavailable::NoPmu);
                vec![margin, name(&names, self.name + 2 * NUMBER, theme::FAINT), why(reason)]
            }
            Row::Metric(index) => {
                let metric = &setup.metrics[index];
                let mut spans =
                    vec![margin, name(&metric.name, self.name + 2 * NUMBER + 2, theme::PLAIN)];
                spans.extend(self.derived(std::iter::once((index, metric))));
                spans.push(Span::raw(" ".repeat(self.gauge + 7)));
                spans.push(self.history(selected, |frame| metric_value(frame, index)));
                spans
            }
            Row::Counter(index) => {
                let (counter, count) = (&setup.counters[index], &frame.figures.counts[index]);
                if let Some(absence) = &counter.unavailable {
                    return vec![
                        margin,
                        name(&counter.name, self.name, theme::FAINT),
                        why(absence),
                    ];
                }
                let (rate, total) = (frame.rate(CounterId(index)), self.scene.totals[index]);
                let mut spans = vec![
                    self.group_letter(index).unwrap_or(margin),
                    name(&title(counter), self.name, theme::PLAIN),
                    right(
                        &format::amount(&counter.unit, rate),
                        NUMBER,
                        emphasis(rate, theme::STRONG),
                    ),
                    right(
                        &format::amount(&counter.unit, total),
                        NUMBER,
                        emphasis(total, theme::PLAIN),
                    ),
                    Span::raw("  "),
                ];
                match count.reason(counter).map(Message::summary) {
                    Some(cause) => {
                        spans.push(Span::styled(widgets::fit(&cause, self.derived), theme::BAD))
                    }
                    None => spans.extend(self.derived(metrics_of(setup, index))),
                }
                spans.extend(self.counted(count));
                spans.push(
                    self.history(selected, |frame| Some(frame.rate(CounterId(index))?.value)),
                );
                spans
            }
        }
    }

    fn group_letter(&self, counter: usize) -> Option<Span<'static>> {
        let mut groups = self.scene.setup().core_groups().filter(|_| self.group > 1);
        let position = groups.position(|(_, group)| group.members.contains(&CounterId(counter)))?;
        Some(Span::styled(format!("{:>2} ", group_label(position)), theme::series(position)))
    }

    /// As many of the metrics as fit.
    fn derived<'m>(
        &self,
        metrics: impl Iterator<Item = (usize, &'m Metric)>,
    ) -> Vec<Span<'static>> {
        let (mut spans, mut room) = (Vec::new(), self.derived);
        for (index, metric) in metrics {
            let figure = self.scene.frame.figures.metrics[index];
            let number =
                format!("{:>6} ", figure.map_or(ABSENT.into(), |figure| metric.number(figure)));
            let spare = room.saturating_sub(number.width());
            if spare == 0 || (spare < metric.label.width() && !spans.is_empty()) {
                break;
            }
            let label = widgets::fit(&metric.label, (metric.label.width() + 1).min(spare));
            room = spare - label.width();
            spans.extend([Span::styled(number, emphasis(figure, theme::ACCENT)), faint(label)]);
        }
        spans.push(Span::raw(" ".repeat(room)));
        spans
    }

    fn counted(&self, count: &Count) -> Vec<Span<'static>> {
        let Some(share) = count.counted else {
            let word = if count.state == State::Idle { "idle" } else { ABSENT };
            return vec![right(word, self.gauge + 7, theme::FAINT)];
        };
        let [filled, rest] = widgets::bar(share, self.gauge, theme::counted(share));
        let style = if share < 1.0 { theme::counted(share) } else { theme::FAINT };
        vec![Span::raw("  "), filled, rest, right(&text::share(share), 5, style)]
    }

    fn history(&self, selected: bool, figure: impl Fn(&Frame) -> Option<f64>) -> Span<'static> {
        let values = self.scene.series(self.history, figure);
        let top = widgets::peak(&values);
        let style = match selected {
            true => theme::ACCENT,
            false if top > 0.0 => theme::series(2),
            false => theme::FAINT,
        };
        Span::styled(format!("  {}", widgets::sparkline(&values, top, self.history)), style)
    }
}

fn explain_counter(scene: &Scene<'_>, index: usize) -> Explanation {
    let (counter, count) = (&scene.setup().counters[index], &scene.frame.figures.counts[index]);
    let mut paragraphs = Vec::new();
    paragraphs
        .extend((!counter.description.is_empty()).then(|| format::sentence(&counter.description)));
    let seen = |value: f64| {
        let decimals = if value.fract() != 0.0 && counter.unit.scale != 1.0 { 2 } else { 0 };
        let amount = format!("{} {}", text::thousands(value, decimals), counter.unit.label);
        format!("{} in {}", amount.trim_end(), format::span(scene.frame.period.elapsed_ns))
    };
    paragraphs.push(match (count.state, count.value) {
        (State::Idle, _) => "The target did not run at all, so the count is truly 0.".into(),
        (State::Exact, Some(value)) => format!("It came to {}. It was counted all the time, so this is exact.", seen(value)),
        (_, Some(value)) => format!(
            "It came to about {}. It was counted for {} of the time and scaled up to the whole, \
             which is what ~ marks. The estimate is good if the target behaved the same throughout.",
            seen(value),
            count.counted.map_or("part".into(), text::share),
        ),
        (_, None) => format::sentence(&count.reason(counter).map(ToString::to_string).unwrap_or_default()),
    });
    if count.state == State::Starved {
        paragraphs.push(
            "Count fewer events, or see in the Multiplex view who holds the counters.".into(),
        );
    }
    if counter.system_wide {
        paragraphs.push("This event cannot follow a process: it counts the whole machine.".into());
    }
    paragraphs
        .extend(metrics_of(scene.setup(), index).map(|(index, _)| explain_metric(scene, index)));
    Explanation { title: counter.name.clone(), paragraphs }
}

fn explain_metric(scene: &Scene<'_>, index: usize) -> String {
    let metric = &scene.setup().metrics[index];
    match scene.frame.figures.metrics[index] {
        Some(figure) => format!("{}: {}", metric.show(figure), metric.description),
        None => format!(
            "{} has no value now, as an input is missing or 0. {}",
            metric.label, metric.description
        ),
    }
}
