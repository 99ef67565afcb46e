//! The Counters pane: a row for each event, and for each of the user's metrics.

mod layout;
mod rows;
mod words;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use self::layout::Layout;
use self::rows::Row;
use crate::analysis::frame::Frame;
use crate::analysis::ids::CounterId;
use crate::analysis::setup::Setup;
use crate::format;
use crate::tui::context::DrawContext;
use crate::tui::keys::Motion;
use crate::tui::view::Explanation;
use crate::tui::{chart, theme, widgets};

/// What the title and the rule take of the pane's first row.
const TITLE_ROOM: usize = 18;

#[derive(Debug, Default)]
pub struct CountersPane {
    /// Until the user moves it, the cursor rests on `instructions`, or else on the first row.
    cursor: Option<usize>,
}

/// What a row can chart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Plot {
    Rate(CounterId),
    /// A position among the setup's metrics.
    Metric(usize),
}

pub fn height(context: &DrawContext<'_>) -> u16 {
    2 + rows::all(context).len().min(1000) as u16
}

impl CountersPane {
    fn cursor(&self, setup: &Setup, rows: &[Row<'_>]) -> usize {
        let instructions = || {
            let id = setup.generic("instructions")?;
            let position = rows.iter().position(|row| *row == Row::Counter(id))?;
            setup.counters[id].unavailable.is_none().then_some(position)
        };
        self.cursor.or_else(instructions).unwrap_or(0).min(rows.len().saturating_sub(1))
    }

    fn selected<'a>(&self, context: &DrawContext<'a>) -> Option<Row<'a>> {
        let rows = rows::all(context);
        rows.get(self.cursor(context.setup(), &rows)).cloned()
    }

    pub fn selected_counters(&self, context: &DrawContext<'_>) -> Vec<CounterId> {
        self.selected(context).map(Row::counters).unwrap_or_default()
    }

    pub fn go(&mut self, motion: Motion, context: &DrawContext<'_>) {
        let rows = rows::all(context);
        self.cursor = Some(motion.from(self.cursor(context.setup(), &rows), rows.len()));
    }

    pub fn draw(&self, buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>, focused: bool) {
        let rows = rows::all(context);
        let cursor = self.cursor(context.setup(), &rows);
        let window = widgets::window(cursor, rows.len(), area.height.saturating_sub(2));
        let place = widgets::window_note(&window, rows.len());
        let room = usize::from(area.width).saturating_sub(TITLE_ROOM + place.len());
        let note = widgets::join_notes([place, words::estimate_note(context, room)]);
        let inner = widgets::pane(buffer, area, "Counters", &note, focused);
        let layout = Layout::new(context, inner.width.into());
        widgets::line(buffer, inner, 0, layout.heading());
        for (y, at) in (1..).zip(window) {
            widgets::line(buffer, inner, y, layout.row(&rows[at], at == cursor));
            context.hotspots.row(inner, y, at);
            if at == cursor {
                widgets::point_at(buffer, inner, y, focused);
            }
        }
    }

    /// The selected row's ratio, if it has one, and then its rate.
    pub fn plots(&self, context: &DrawContext<'_>) -> Vec<Plot> {
        match self.selected(context) {
            Some(Row::Counter(id)) => match rows::metrics_of(context.setup(), id).next() {
                // That is the rate of the clock, in another unit.
                Some((position, metric)) if metric.is("cpus") => vec![Plot::Metric(position)],
                Some((position, _)) => vec![Plot::Metric(position), Plot::Rate(id)],
                None => vec![Plot::Rate(id)],
            },
            Some(Row::Unavailable(ids, _) | Row::Zeros(_, ids)) => vec![Plot::Rate(ids[0])],
            Some(Row::Metric(position)) => vec![Plot::Metric(position)],
            None => Vec::new(),
        }
    }

    pub fn explain(&self, context: &DrawContext<'_>) -> Option<Explanation> {
        Some(words::explain(context, self.selected(context)?))
    }
}

pub fn chart(buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>, plot: Plot) {
    match plot {
        Plot::Rate(id) => chart_rate(buffer, area, context, id),
        Plot::Metric(position) => chart_metric(buffer, area, context, position),
    }
}

fn chart_rate(buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>, id: CounterId) {
    let counter = &context.setup().counters[id];
    let title = rows::title(counter) + if counter.unit.gauge { "" } else { " per second" };
    let rate = |frame: &Frame| Some(frame.rate(id)?.value);
    let label = |value| format::quantity(&counter.unit, value);
    chart::draw(buffer, area, context, (&title, theme::series(2)), rate, label);
}

fn chart_metric(buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>, position: usize) {
    let metric = &context.setup().metrics[position];
    let label = |value| metric.number(format::exact(value));
    let value = |frame: &Frame| rows::metric_value(frame, position);
    chart::draw(buffer, area, context, (&metric.label, theme::ACCENT), value, label);
}
