//! A box over the view: an explanation, the warnings or the help.

use std::cell::Cell;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Widget};

use super::keys::{self, Motion, Section};
use super::spans::{blank, faint, strong};
use super::view::Explanation;
use super::{theme, widgets};
use crate::text;

const TEXT_WIDTH: u16 = 72;
const HELP_COLUMN: u16 = 44;
const KEY_LABEL: usize = 7;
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
    Help(Vec<Section>),
}

impl Popup {
    pub fn text(explanation: Explanation) -> Self {
        Self::new(explanation.title, Content::Text(explanation.paragraphs))
    }

    pub fn help(sections: Vec<Section>) -> Self {
        Self::new("Keys".into(), Content::Help(sections))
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
            Content::Help(sections) => {
                let width = room.min(2 * HELP_COLUMN);
                (width, help(sections, width))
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
        if !lines.is_empty() {
            lines.push(Line::default());
        }
        for part in paragraph.lines().map(text::printable) {
            let rows = widgets::wrap_whole(&part, width);
            lines.extend(rows.into_iter().map(|row| Line::from(row.into_owned())));
        }
    }
    lines
}

/// The key table, in two columns if they fit.
fn help(sections: &[Section], width: u16) -> Vec<Line<'static>> {
    let columns = if width >= 76 { 2 } else { 1 };
    let column_width = usize::from(width / columns).max(KEY_LABEL);
    let blocks: Vec<_> =
        sections.iter().map(|section| help_block(*section, sections, column_width)).collect();
    let total: usize = blocks.iter().map(Vec::len).sum();
    let (mut left, mut right) = (Vec::new(), Vec::new());
    for block in blocks {
        if columns == 1 || (right.is_empty() && 2 * left.len() + block.len() <= total) {
            left.extend(block);
        } else {
            right.extend(block);
        }
    }
    left.resize(left.len().max(right.len()), blank(column_width).into());
    for (line, beside) in left.iter_mut().zip(right) {
        line.extend(beside);
    }
    left.push(faint(LEGEND).into());
    left
}

/// The title and the keys of one of `sections`, in lines of exactly `width` columns.
fn help_block(section: Section, sections: &[Section], width: usize) -> Vec<Line<'static>> {
    let room = width - KEY_LABEL;
    let mut lines = vec![strong(widgets::fit(section.title, width)).into()];
    for binding in keys::in_force(section, sections) {
        let mut label = binding.label;
        for words in textwrap::wrap(binding.help, room.max(1)) {
            lines.push(Line::from(vec![
                Span::styled(widgets::fit(label, KEY_LABEL), theme::ACCENT),
                Span::raw(widgets::fit(&words, room)),
            ]));
            label = "";
        }
    }
    lines.push(blank(width).into());
    lines
}
