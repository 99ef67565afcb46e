//! The Events view: what is counted, the presets, and all that this machine offers.

use std::ops::Range;
use std::path::Path;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::format::{self, faint};
use super::keys::Motion;
use super::search::Search;
use super::{theme, widgets};
use crate::analysis::setup::{Counter, Setup, Target};
use crate::events::Resolver;
use crate::events::catalogue::{self, Entry};
use crate::kernel::sysfs::Sysfs;
use crate::message::Message;
use crate::message::Unavailable;
use crate::sampler::Choice;
use crate::sampler::access::Access;
use crate::store::config::{self, Preset};
use crate::text;

const KIND: usize = 12;
const DETAIL_ROWS: u16 = 4;

#[derive(Debug, Default)]
pub struct Offer {
    pub presets: Vec<Preset>,
    /// Each with the reason, if it does not open here.
    pub events: Vec<(Entry, Option<Unavailable>)>,
    /// Why the user's presets are missing.
    pub problem: Option<String>,
}

/// Tries every event but the tracepoints, which are slow to close. Takes a moment.
pub fn survey(event_dir: Option<&Path>) -> Offer {
    let sysfs = Sysfs::system();
    let resolver = Resolver::new(&sysfs).with_event_dir(event_dir);
    let mut access = Access::new(&sysfs, &Target::Threads(Vec::new()), false).ok();
    let tried = catalogue::all(&resolver).into_iter().map(|entry| {
        let access = access.as_mut().filter(|_| entry.kind != catalogue::TRACEPOINT);
        let absence = access.and_then(|access| {
            catalogue::verdict(&resolver, &entry.name, &mut |event| access.vet(event)).err()
        });
        (entry, absence)
    });
    let mut offer = Offer { events: tried.collect(), ..Offer::default() };
    offer.presets.push(Preset {
        name: "default".into(),
        description: "What is counted without -e".into(),
        events: Choice::default().events.join(","),
    });
    match config::presets() {
        Ok(presets) => offer.presets.extend(presets),
        Err(error) => offer.problem = Some(format!("{error:#}")),
    }
    offer
}

#[derive(Debug)]
pub enum Edit {
    Add(String),
    /// Some of the requested counters.
    Remove(Range<usize>),
    Preset(Preset),
    Impossible(String),
}

#[derive(Clone, Copy)]
enum Row<'a> {
    Counted(usize, &'a Counter),
    Preset(&'a Preset),
    Offered(&'a Entry, Option<&'a Unavailable>),
    /// Whatever has been typed, as an event list.
    Typed(&'a str),
}

impl<'a> Row<'a> {
    /// Its name, its kind and its description.
    fn texts(self) -> [&'a str; 3] {
        match self {
            Self::Counted(_, counter) => [&counter.name, "selected", &counter.description],
            Self::Preset(preset) => [&preset.name, "preset", &preset.description],
            Self::Offered(entry, _) => [&entry.name, &entry.kind, &entry.description],
            Self::Typed(list) => [list, "as typed", "Anything that -e takes, such as cycles:u"],
        }
    }

    fn unavailable(self) -> Option<&'a Unavailable> {
        match self {
            Self::Counted(_, counter) => counter.unavailable.as_ref(),
            Self::Offered(_, absence) => absence,
            Self::Preset(_) | Self::Typed(_) => None,
        }
    }
}

#[derive(Debug, Default)]
pub struct View {
    pub search: Search,
    offer: Option<Offer>,
}

impl View {
    pub fn is_stocked(&self) -> bool {
        self.offer.is_some()
    }

    pub fn stock(&mut self, offer: Offer) {
        self.offer = Some(offer);
    }

    fn rows<'a>(&'a self, setup: &'a Setup) -> Vec<Row<'a>> {
        let (typed, matches) = (self.search.text(), self.search.matcher());
        let is_counted = |entry: &Entry| {
            setup.requested().iter().any(|counter| counter.name.eq_ignore_ascii_case(&entry.name))
        };
        let counted = setup.requested().iter().enumerate();
        let mut rows: Vec<Row<'_>> = counted.map(|(at, one)| Row::Counted(at, one)).collect();
        if let Some(offer) = &self.offer {
            rows.extend(offer.presets.iter().map(Row::Preset));
            let others = offer.events.iter().filter(|(entry, _)| !is_counted(entry));
            rows.extend(others.map(|(entry, absence)| Row::Offered(entry, absence.as_ref())));
        }
        rows.retain(|row| matches(&row.texts()));
        let is_named = |row: &Row<'_>| row.texts()[0].eq_ignore_ascii_case(typed);
        rows.sort_by_cached_key(|row| {
            let unusable = matches!(row, Row::Offered(_, Some(_)));
            (!is_named(row), !matches(&row.texts()[..1]), unusable)
        });
        if !typed.is_empty() && !rows.first().is_some_and(is_named) {
            // Part of a counted event's name must not make Enter remove that event.
            let removes = matches!(rows.first(), Some(Row::Counted(..)));
            rows.insert(if removes { 0 } else { rows.len() }, Row::Typed(typed));
        }
        rows
    }

    pub fn go(&mut self, motion: Motion, setup: &Setup) {
        self.search.go(motion, self.rows(setup).len());
    }

    pub fn choice(&self, setup: &Setup) -> Option<Edit> {
        let rows = self.rows(setup);
        Some(match *rows.get(self.search.cursor(rows.len()))? {
            Row::Counted(index, _) => Edit::Remove(index..index + 1),
            Row::Preset(preset) => Edit::Preset(preset.clone()),
            Row::Offered(entry, Some(absence)) => {
                Edit::Impossible(format!("`{}` cannot be added: {}", entry.name, absence))
            }
            Row::Offered(entry, None) => Edit::Add(entry.name.clone()),
            Row::Typed(list) => Edit::Add(list.into()),
        })
    }

    pub fn draw(&self, buffer: &mut Buffer, area: Rect, setup: &Setup, typing: bool) {
        let rows = self.rows(setup);
        let (top, bottom) = widgets::split_bottom(area, DETAIL_ROWS.min(area.height / 4));
        let note = match &self.offer {
            Some(offer) => {
                format!("{} selected · {} known here", setup.requested, offer.events.len())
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
            let ([name, kind, description], absence) = (rows[at].texts(), rows[at].unavailable());
            let (mark, mark_style, name_style) = match (rows[at], absence) {
                (Row::Counted(..), None) => ("✓ ", theme::GOOD, theme::STRONG),
                (_, Some(_)) => ("✗ ", theme::FAINT, theme::FAINT),
                (Row::Preset(_), _) => ("› ", theme::series(1), theme::series(1)),
                _ => ("+ ", theme::FAINT, theme::PLAIN),
            };
            let name_style = if at == cursor { theme::SELECTED } else { name_style };
            let words = &absence.map_or(description.into(), Message::summary);
            let spans = vec![
                Span::styled(mark, mark_style),
                Span::styled(widgets::fit(name, name_width) + " ", name_style),
                faint(widgets::fit(kind, KIND - 1) + " "),
                Span::styled(
                    widgets::fit(words, rest),
                    absence.map_or(theme::PLAIN, |_| theme::FAINT),
                ),
            ];
            widgets::line(buffer, list, y, spans);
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
    let (deed, more) = match row {
        Row::Counted(..) => ("Enter removes it", None),
        Row::Preset(preset) => {
            ("Enter counts these instead", Some(preset.events.replace(',', ", ")))
        }
        Row::Offered(_, Some(_)) => ("", None),
        Row::Offered(..) | Row::Typed(_) => ("Enter adds it", None),
    };
    let more = more.or(row.unavailable().map(|absence| format::sentence(&absence.to_string())));
    let description = (!description.is_empty()).then(|| format::sentence(description));
    let words = description.into_iter().chain(more).collect::<Vec<_>>().join(" ");
    let inner = widgets::pane(buffer, area, name, deed, false);
    widgets::excerpt(buffer, inner, &text::printable(&words), theme::PLAIN);
}
