//! The Events view: what is counted, the presets, and this machine's events and metrics.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::analysis::ids::CounterId;
use crate::analysis::setup::{Counter, Setup};
use crate::events::catalogue::{Entry, TRACEPOINT};
use crate::message::{Message, Unavailable, Wording};
use crate::sampler::OrderId;
use crate::sampler::metric_catalogue::Offer;
use crate::store::config::Preset;
use crate::tui::editing::Edit;
use crate::tui::keys::{self, Action, Section, Tab};
use crate::tui::listing::EventList;
use crate::tui::order::{Order, Outbox, Reply};
use crate::tui::search::Search;
use crate::tui::spans::faint;
use crate::tui::state::State;
use crate::tui::view::View;
use crate::tui::{theme, widgets};
use crate::{format, text};

const KIND: usize = 12;
const DETAIL_ROWS: u16 = 4;

#[derive(Clone, Copy)]
enum Row<'a> {
    Counted(CounterId, &'a Counter),
    /// A metric or a group that was asked for, with its description if that is known.
    Named(&'a str, &'a str),
    Preset(&'a Preset),
    Metric(&'a Offer),
    Offered(&'a Entry, Option<&'a Unavailable>),
    /// Whatever has been typed, as an event list.
    Typed(&'a str),
}

impl<'a> Row<'a> {
    /// Its name, its kind and its description.
    fn texts(self) -> [&'a str; 3] {
        match self {
            Self::Counted(_, counter) => [&counter.name, "selected", &counter.description],
            Self::Named(name, description) => [name, "selected", description],
            Self::Metric(Offer { entry, .. }) => [&entry.name, &entry.kind, &entry.description],
            Self::Preset(preset) => [&preset.name, "preset", &preset.description],
            Self::Offered(entry, _) => [&entry.name, &entry.kind, &entry.description],
            Self::Typed(list) => [list, "as typed", "Anything that -e takes, such as cycles:u"],
        }
    }

    fn unavailable(self) -> Option<Wording> {
        match self {
            Self::Counted(_, counter) => counter.unavailable.as_ref().map(Message::wording),
            Self::Offered(_, unavailable) => unavailable.map(Message::wording),
            Self::Metric(offer) => offer.problem.as_ref().map(Message::wording),
            Self::Named(..) | Self::Preset(_) | Self::Typed(_) => None,
        }
    }

    fn is_selected(self) -> bool {
        matches!(self, Self::Counted(..) | Self::Named(..))
    }

    fn is_refused(self) -> bool {
        matches!(self, Self::Offered(_, Some(_)) | Self::Metric(Offer { problem: Some(_), .. }))
    }

    /// What Enter does.
    fn choose(self, outbox: &mut Outbox) -> Option<Edit> {
        if let Some(why) = self.unavailable()
            && self.is_refused()
        {
            outbox.complain(format!("`{}` cannot be added: {why}", self.texts()[0]));
            return None;
        }
        Some(match self {
            Self::Counted(id, _) => Edit::Remove(vec![id]),
            Self::Named(name, _) => Edit::RemoveMetric(name.into()),
            Self::Preset(preset) => Edit::Preset(preset.clone()),
            Self::Metric(offer) => Edit::AddMetric(offer.entry.name.clone()),
            Self::Offered(entry, _) => Edit::Add(entry.name.clone()),
            Self::Typed(list) => Edit::Add(list.into()),
        })
    }
}

#[derive(Debug, Default)]
pub struct EventsView {
    search: Search,
    /// The order for the list, once it has been given.
    order: Option<OrderId>,
    list: Option<EventList>,
}

impl View for EventsView {
    fn tab(&self) -> Tab {
        Tab::EVENTS
    }

    fn is_offered(&self, state: &State) -> bool {
        state.is_live()
    }

    fn keys(&self, _: &State) -> &'static [Section] {
        &[keys::EVENTS]
    }

    fn search(&mut self) -> Option<&mut Search> {
        Some(&mut self.search)
    }

    fn opened(&mut self, state: &State, outbox: &mut Outbox) {
        if self.order.is_none() {
            let event_dir = state.live().and_then(|live| live.request.choice.event_dir.clone());
            self.order = Some(outbox.order(Order::ListEvents { event_dir }));
        }
    }

    fn receive(&mut self, id: OrderId, reply: &Reply, outbox: &mut Outbox) {
        if self.order != Some(id) {
            return;
        }
        let Reply::Events(list) = reply else {
            // It was refused. The next visit asks again.
            self.order = None;
            return;
        };
        if let Some(problem) = &list.problem {
            outbox.complain(problem);
        }
        self.list = Some(list.clone());
    }

    fn act(&mut self, action: Action, state: &State, outbox: &mut Outbox) -> Option<Edit> {
        let rows = self.rows(state.setup.as_ref()?, state);
        match action {
            Action::Move(motion) => self.search.go(motion, rows.len()),
            Action::Accept => return rows.get(self.search.cursor(rows.len()))?.choose(outbox),
            _ => {}
        }
        None
    }

    fn draw(&self, buffer: &mut Buffer, area: Rect, state: &State) {
        if let Some(setup) = &state.setup {
            self.draw_list(buffer, area, setup, state);
        }
    }
}

impl EventsView {
    fn rows<'a>(&'a self, setup: &'a Setup, state: &'a State) -> Vec<Row<'a>> {
        let (typed, matches) = (self.search.text(), self.search.matcher());
        let is_counted = |entry: &Entry| {
            setup.requested().iter().any(|counter| counter.name.eq_ignore_ascii_case(&entry.name))
        };
        let counted = CounterId::enumerate(setup.requested());
        let mut rows: Vec<Row<'_>> = counted.map(|(id, one)| Row::Counted(id, one)).collect();
        let named = state.live().map_or(&[][..], |live| &live.request.choice.named_metrics);
        let offers = self.list.as_ref().map_or(&[][..], |known| &known.metrics);
        for name in named {
            let offer = offers.iter().find(|offer| offer.entry.name.eq_ignore_ascii_case(name));
            rows.push(Row::Named(name, offer.map_or("", |offer| &offer.entry.description)));
        }
        if let Some(known) = &self.list {
            rows.extend(known.presets.iter().map(Row::Preset));
            let others = known.events.iter().filter(|(entry, _)| !is_counted(entry));
            rows.extend(
                others.map(|(entry, unavailable)| Row::Offered(entry, unavailable.as_ref())),
            );
        }
        let is_new =
            |offer: &&Offer| !named.iter().any(|name| name.eq_ignore_ascii_case(&offer.entry.name));
        // Thousands of tracepoints would bury them.
        let place = rows.iter().position(|row| row.texts()[1] == TRACEPOINT).unwrap_or(rows.len());
        rows.splice(place..place, offers.iter().filter(is_new).map(Row::Metric));
        rows.retain(|row| matches(&row.texts()));
        let is_named = |row: &Row<'_>| row.texts()[0].eq_ignore_ascii_case(typed);
        rows.sort_by_cached_key(|row| {
            (!is_named(row), !matches(&row.texts()[..1]), row.is_refused())
        });
        if !typed.is_empty() && !rows.first().is_some_and(is_named) {
            // Part of a counted event's name must not make Enter remove that event.
            let removes = rows.first().is_some_and(|row| row.is_selected());
            rows.insert(if removes { 0 } else { rows.len() }, Row::Typed(typed));
        }
        rows
    }

    fn draw_list(&self, buffer: &mut Buffer, area: Rect, setup: &Setup, state: &State) {
        let (rows, typing) = (self.rows(setup, state), state.typing);
        let (top, bottom) = widgets::split_bottom(area, DETAIL_ROWS.min(area.height / 4));
        let note = match &self.list {
            Some(known) => {
                let offered = known.events.len() + known.metrics.len();
                format!("{} selected · {offered} known here", setup.requested)
            }
            None => "looking…".into(),
        };
        let inner = widgets::pane(buffer, top, "Events", &note, true);
        let hint = if typing { "a name, or words of a description" } else { "press / to search" };
        self.search.draw(buffer, inner, typing, hint);
        let list = widgets::below(inner, 1);
        let name_width = (usize::from(list.width) / 3).min(48);
        let rest = usize::from(list.width).saturating_sub(3 + name_width + KIND);
        let cursor = self.search.cursor(rows.len());
        for (y, at) in (0..).zip(widgets::window(cursor, rows.len(), list.height)) {
            let ([name, kind, description], unavailable) =
                (rows[at].texts(), rows[at].unavailable());
            let (mark, mark_style, name_style) = match (rows[at], &unavailable) {
                (Row::Counted(..) | Row::Named(..), None) => ("✓ ", theme::GOOD, theme::STRONG),
                (_, Some(_)) => ("✗ ", theme::FAINT, theme::FAINT),
                (Row::Preset(_), _) => ("› ", theme::series(1), theme::series(1)),
                _ => ("+ ", theme::FAINT, theme::PLAIN),
            };
            let name_style = if at == cursor { theme::SELECTED } else { name_style };
            let words = unavailable.as_ref().map_or(description, |why| &why.summary);
            let spans = vec![
                Span::styled(mark, mark_style),
                Span::styled(widgets::fit(name, name_width) + " ", name_style),
                faint(widgets::fit(kind, KIND - 1) + " "),
                Span::styled(
                    widgets::fit(words, rest),
                    if unavailable.is_some() { theme::FAINT } else { theme::PLAIN },
                ),
            ];
            widgets::line(buffer, list, y, spans);
            state.hotspots.row(list, y, at);
            if at == cursor {
                widgets::point_at(buffer, list, y, true);
            }
        }
        if let Some(row) = rows.get(cursor) {
            draw_details(buffer, bottom, *row);
        }
    }
}

fn draw_details(buffer: &mut Buffer, area: Rect, row: Row<'_>) {
    let [name, _, description] = row.texts();
    let effect = match row {
        Row::Counted(..) | Row::Named(..) => "Enter removes it",
        Row::Preset(_) => "Enter counts these instead",
        _ if row.is_refused() => "",
        Row::Offered(..) | Row::Metric(_) | Row::Typed(_) => "Enter adds it",
    };
    let mut parts = Vec::new();
    if !description.is_empty() {
        parts.push(format::sentence(description));
    }
    if let Row::Preset(preset) = row {
        parts.push(preset.events.replace(',', ", "));
    }
    if let Some(why) = row.unavailable() {
        parts.push(format::sentence(&why.to_string()));
    }
    let words = parts.join(" ");
    let inner = widgets::pane(buffer, area, name, effect, false);
    widgets::excerpt(buffer, inner, &text::printable(&words), theme::PLAIN);
}
