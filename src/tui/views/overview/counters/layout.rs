//! The columns of the Counters pane, and the cells of each row.

use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::rows::{self, Row};
use crate::analysis::figures::{Count, Figure, State};
use crate::analysis::frame::Frame;
use crate::analysis::ids::CounterId;
use crate::analysis::metrics::Metric;
use crate::format::{self, ABSENT};
use crate::message::{Message, Unavailable};
use crate::text;
use crate::tui::context::DrawContext;
use crate::tui::spans::{blank, emphasis, faint, right};
use crate::tui::views::groups::CoreGroup;
use crate::tui::{theme, widgets};

const NUMBER: usize = 9;
const GAUGE: usize = 10;
/// The COUNTED column without its gauge.
const COUNTED: usize = 7;
/// Of an event with copies in more groups than this, the last letter becomes an ellipsis.
const MOST_LETTERS: usize = 3;

/// The widths of the columns that vary. One of 0 is left out.
pub struct Layout<'a> {
    context: &'a DrawContext<'a>,
    /// Empty unless there are several to tell apart.
    groups: Vec<CoreGroup<'a>>,
    letters: usize,
    name: usize,
    derived: usize,
    gauge: usize,
    history: usize,
}

/// The letters of the groups whose counts add up to this counter's, such as `A+C`.
fn group_letters(groups: &[CoreGroup<'_>], counter: CounterId) -> Vec<Span<'static>> {
    let hosts: Vec<_> = groups.iter().filter(|host| host.adds_to(counter)).collect();
    let mut spans = Vec::new();
    for (position, host) in hosts.iter().enumerate() {
        if position > 0 {
            spans.push(faint("+"));
        }
        if position + 1 == MOST_LETTERS && hosts.len() > MOST_LETTERS {
            spans.push(faint("…"));
            break;
        }
        spans.push(Span::styled(host.label(), host.colour()));
    }
    spans
}

fn width_of(spans: &[Span<'_>]) -> usize {
    spans.iter().map(Span::width).sum()
}

impl<'a> Layout<'a> {
    pub fn new(context: &'a DrawContext<'a>, width: usize) -> Self {
        let setup = context.setup();
        let ids = || (0..setup.requested).map(CounterId);
        let mut groups = CoreGroup::all(setup);
        let letters = if groups.len() > 1 {
            1 + ids().map(|id| width_of(&group_letters(&groups, id))).fold(2, usize::max)
        } else {
            groups.clear();
            1
        };
        let longest = setup.requested().iter().map(|counter| rows::title(counter).width()).max();
        let name = longest.unwrap_or(0).clamp(16, (width * 3 / 10).max(16));
        let spare = width.saturating_sub(letters + name + 2 * NUMBER + 2 + COUNTED);
        let several = ids().any(|id| rows::metrics_of(setup, id).nth(1).is_some());
        let derived = if several && spare >= 66 { 28 } else { spare.min(18) };
        let gauge = if spare - derived >= 36 { GAUGE } else { 0 };
        let history = (spare - derived - gauge).saturating_sub(2);
        let history = if history < 7 { 0 } else { history };
        Self { context, groups, letters, name, derived, gauge, history }
    }

    pub fn heading(&self) -> Span<'static> {
        let Self { letters, name, derived, .. } = *self;
        let counted = self.gauge + COUNTED;
        let history = if self.history > 0 { "HISTORY" } else { "" };
        faint(format!(
            "{:letters$}{:name$}{:>NUMBER$}{:>NUMBER$}  {:derived$}{:>counted$}  {history}",
            "", "EVENT", "PER SEC", "TOTAL", "", "COUNTED"
        ))
    }

    pub fn row(&self, row: &Row<'_>, selected: bool) -> Vec<Span<'static>> {
        let setup = self.context.setup();
        let unavailable = |names: &str, width, why: &Unavailable| {
            let why = faint(format!("  {} (Enter: why)", text::printable(&why.summary())));
            vec![blank(self.letters), name_cell(names, width, theme::FAINT, selected), why]
        };
        match *row {
            Row::Unavailable(ref ids, why) => {
                let [first, second] = [ids[0], ids[1]].map(|id| &setup.counters[id].name);
                let names = format!("{first}, {second} +{}", ids.len() - 2);
                unavailable(&names, self.name + 2 * NUMBER, why)
            }
            Row::Zeros(pattern, ref ids) => {
                let words = format!("{} more of {pattern} at 0", ids.len());
                let width = self.name + 2 * NUMBER + 2 + self.derived;
                vec![blank(self.letters), name_cell(&words, width, theme::FAINT, selected)]
            }
            Row::Metric(position) => self.metric_row(position, selected),
            Row::Counter(id) => match &setup.counters[id].unavailable {
                Some(why) => unavailable(&setup.counters[id].name, self.name, why),
                None => self.counter_row(id, selected),
            },
        }
    }

    fn metric_row(&self, position: usize, selected: bool) -> Vec<Span<'static>> {
        let metric = &self.context.setup().metrics[position];
        let name = name_cell(&metric.name, self.name + 2 * NUMBER + 2, theme::PLAIN, selected);
        let mut spans = vec![blank(self.letters), name];
        spans.extend(self.derived([(position, metric)]));
        spans.push(blank(self.gauge + COUNTED));
        spans.push(self.history(selected, |frame| rows::metric_value(frame, position)));
        spans
    }

    fn counter_row(&self, id: CounterId, selected: bool) -> Vec<Span<'static>> {
        let (setup, frame) = (self.context.setup(), self.context.frame);
        let (counter, count) = (&setup.counters[id], &frame.figures.counts[id]);
        let number = |figure: Option<Figure>, style| {
            right(&format::amount(&counter.unit, figure), NUMBER, emphasis(figure, style))
        };
        let mut spans = group_letters(&self.groups, id);
        spans.insert(0, blank(self.letters - 1 - width_of(&spans)));
        spans.extend([
            blank(1),
            name_cell(&rows::title(counter), self.name, theme::PLAIN, selected),
            number(frame.rate(id), theme::STRONG),
            number(self.context.total(id), theme::PLAIN),
            blank(2),
        ]);
        match count.reason(counter) {
            Some(why) => {
                spans.push(Span::styled(widgets::fit(&why.summary(), self.derived), theme::BAD));
            }
            None => spans.extend(self.derived(rows::metrics_of(setup, id))),
        }
        spans.extend(self.counted(count));
        spans.push(self.history(selected, |frame| Some(frame.rate(id)?.value)));
        spans
    }

    /// As many of the metrics as fit.
    fn derived<'m>(
        &self,
        metrics: impl IntoIterator<Item = (usize, &'m Metric)>,
    ) -> Vec<Span<'static>> {
        let (mut spans, mut room) = (Vec::new(), self.derived);
        for (position, metric) in metrics {
            let figure = self.context.frame.figures.metrics[position];
            let number =
                format!("{:>6} ", figure.map_or(ABSENT.into(), |figure| metric.number(figure)));
            let spare = room.saturating_sub(number.width());
            // Its row starts with its name.
            let label = if metric.is_own() { &metric.unit } else { &metric.label };
            if spare == 0 || (spare < label.width() && !spans.is_empty()) {
                break;
            }
            let label = widgets::fit(label, (label.width() + 1).min(spare));
            room = spare - label.width();
            spans.extend([Span::styled(number, emphasis(figure, theme::ACCENT)), faint(label)]);
        }
        spans.push(blank(room));
        spans
    }

    fn counted(&self, count: &Count) -> Vec<Span<'static>> {
        let Some(share) = count.counted else {
            let word = if count.state == State::Idle { "idle" } else { ABSENT };
            return vec![right(word, self.gauge + COUNTED, theme::FAINT)];
        };
        let exact = count.state == State::Exact;
        let colour = theme::counted(count.counted, exact);
        let [filled, rest] = widgets::bar(share, self.gauge, colour);
        let style = if exact { theme::FAINT } else { colour };
        let number = right(&format::coverage(count.counted, exact), COUNTED - 2, style);
        vec![blank(2), filled, rest, number]
    }

    fn history(&self, selected: bool, figure: impl Fn(&Frame) -> Option<f64>) -> Span<'static> {
        let values = self.context.series(self.history, figure);
        let top = widgets::peak(&values);
        let style = if selected {
            theme::ACCENT
        } else if top > 0.0 {
            theme::series(2)
        } else {
            theme::FAINT
        };
        Span::styled(format!("  {}", widgets::sparkline(&values, top, self.history)), style)
    }
}

fn name_cell(name: &str, width: usize, usual: Style, selected: bool) -> Span<'static> {
    Span::styled(widgets::fit(name, width), if selected { theme::SELECTED } else { usual })
}
