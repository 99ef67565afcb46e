//! A box over the view: an explanation, the warnings or the help.

use std::cell::Cell;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Widget};

use super::format::faint;
use super::keys::{self, Motion, Scope};
use super::scene::Explanation;
use super::{theme, widgets};
use crate::text;

const TEXT_WIDTH: u16 = 72;
const HELP_COLUMN: u16 = 44;
/// The border and the padding, on both sides together.
const FRAME: u16 = 4;
const LEGEND: &str = "~ marks an estimate, and – a figure that is absent. Enter says why.";

pub struct Popup {
    title: String,
    content: Content,
    scroll: usize,
    /// How far the last picture could have scrolled.
    slack: Cell<usize>,
}

enum Content {
    Text(Vec<String>),
    Help(Vec<Scope>),
}

impl Popup {
    pub fn text(explanation: Explanation) -> Self {
        Self::new(explanation.title, Content::Text(explanation.paragraphs))
    }

    pub fn help(scopes: &[Scope]) -> Self {
        Self::new("Keys".into(), Content::Help(scopes.to_vec()))
    }

    fn new(title: String, content: Content) -> Self {
        Self { title, content, scroll: 0, slack: Cell::new(0) }
    }

    pub fn scroll(&mut self, motion: Motion) {
        self.scroll = motion.from(self.scroll, self.slack.get() + 1);
    }

    pub fn draw(&self, buffer: &mut Buffer, area: Rect) {
        let room = area.width.saturating_sub(FRAME);
        let (width, lines) = match &self.content {
            Content::Text(paragraphs) => {
                (TEXT_WIDTH.min(room), wrap(paragraphs, TEXT_WIDTH.min(room)))
            }
            Content::Help(scopes) => {
                let width = room.min(2 * HELP_COLUMN);
                (width, help(scopes, width))
            }
        };
        let height = lines.len().min(usize::from(area.height.saturating_sub(2)));
        self.slack.set(lines.len() - height);
        let first = self.scroll.min(self.slack.get());
        let place =
            area.centered(Constraint::Length(width + FRAME), Constraint::Length(height as u16 + 2));
        let mut block = Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(theme::ACCENT)
            .padding(Padding::horizontal(1))
            .title(Span::styled(format!(" {} ", text::printable(&self.title)), theme::SELECTED));
        if first < self.slack.get() {
            block = block.title_bottom(Line::from(" ↓ more ").right_aligned());
        }
        let inner = block.inner(place);
        for position in area.positions() {
            buffer[position].set_style(theme::FAINT.not_bold());
        }
        Clear.render(place, buffer);
        block.render(place, buffer);
        for (y, line) in (0..inner.height).zip(lines.into_iter().skip(first)) {
            widgets::line(buffer, inner, y, line);
        }
    }
}

fn wrap(paragraphs: &[String], width: u16) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for paragraph in paragraphs.iter().filter(|paragraph| !paragraph.is_empty()) {
        lines.extend((!lines.is_empty()).then(Line::default));
        for part in paragraph.lines().map(text::printable) {
            let rows = textwrap::wrap(&part, usize::from(width).max(1));
            lines.extend(rows.into_iter().map(|row| Line::from(row.into_owned())));
        }
    }
    lines
}

/// The key table, in two columns if they fit.
fn help(scopes: &[Scope], width: u16) -> Vec<Line<'static>> {
    const LABEL: usize = 7;
    let columns = if width >= 76 { 2 } else { 1 };
    let words = usize::from(width / columns).saturating_sub(LABEL);
    let sections = scopes.iter().filter(|scope| !scope.bindings().is_empty()).map(|scope| {
        let mut rows =
            vec![vec![Span::styled(widgets::fit(scope.title(), LABEL + words), theme::STRONG)]];
        for binding in keys::in_force(*scope, scopes) {
            let labels = std::iter::once(binding.label).chain(std::iter::repeat(""));
            let parts = textwrap::wrap(binding.help, words.max(1));
            rows.extend(labels.zip(parts).map(|(label, part)| {
                vec![
                    Span::styled(widgets::fit(label, LABEL), theme::ACCENT),
                    Span::raw(widgets::fit(&part, words)),
                ]
            }));
        }
        rows.push(vec![Span::raw(widgets::fit("", LABEL + words))]);
        rows
    });
    let sections: Vec<_> = sections.collect();
    let total: usize = sections.iter().map(Vec::len).sum();
    let (mut left, mut right) = (Vec::new(), Vec::new());
    for section in sections {
        let fits = columns == 1 || (right.is_empty() && 2 * left.len() + section.len() <= total);
        if fits { &mut left } else { &mut right }.extend(section);
    }
    left.resize(left.len().max(right.len()), vec![Span::raw(widgets::fit("", LABEL + words))]);
    let mut right = right.into_iter();
    let rows = left
        .into_iter()
        .map(|row| row.into_iter().chain(right.next().into_iter().flatten()).collect());
    rows.chain([faint(LEGEND).into()]).collect()
}
