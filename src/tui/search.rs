//! A line of typed words that narrows a list, and the cursor in that list.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;
use tui_input::{Input, InputRequest};

use super::keys::Motion;
use super::spans::faint;
use super::{theme, widgets};
use crate::text;

#[derive(Debug, Default)]
pub struct Search {
    input: Input,
    cursor: usize,
}

impl Search {
    pub fn text(&self) -> &str {
        self.input.value().trim()
    }

    pub fn edit(&mut self, key: KeyEvent) {
        let request = match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('u'), true) => InputRequest::DeleteLine,
            (KeyCode::Char('w'), true) => InputRequest::DeletePrevWord,
            (KeyCode::Char('a'), true) => InputRequest::GoToStart,
            (KeyCode::Char('e'), true) => InputRequest::GoToEnd,
            (KeyCode::Char('h'), true) | (KeyCode::Backspace, _) => InputRequest::DeletePrevChar,
            (KeyCode::Char(letter), false) => InputRequest::InsertChar(letter),
            (KeyCode::Delete, _) => InputRequest::DeleteNextChar,
            (KeyCode::Left, _) => InputRequest::GoToPrevChar,
            (KeyCode::Right, _) => InputRequest::GoToNextChar,
            _ => return,
        };
        if self.input.handle(request).is_some_and(|changed| changed.value) {
            self.cursor = 0;
        }
    }

    /// A test of whether every typed word is in one of some texts, in any case.
    pub fn matcher(&self) -> impl Fn(&[&str]) -> bool + use<> {
        let words: Vec<String> = self.text().split_whitespace().map(str::to_lowercase).collect();
        move |texts| {
            words.iter().all(|word| texts.iter().any(|text| text.to_lowercase().contains(word)))
        }
    }

    pub fn cursor(&self, length: usize) -> usize {
        self.cursor.min(length.saturating_sub(1))
    }

    pub fn go(&mut self, motion: Motion, length: usize) {
        self.cursor = motion.from(self.cursor, length);
    }

    pub fn takes_a_line(&self, typing: bool) -> bool {
        typing || !self.text().is_empty()
    }

    /// `hint` stands in while nothing is typed.
    pub fn draw(&self, buffer: &mut Buffer, area: Rect, typing: bool, hint: &'static str) {
        let (typed, at) = (text::printable(self.input.value()), self.input.cursor());
        let hidden = at.saturating_sub(usize::from(area.width.saturating_sub(4)));
        let mut letters = typed.chars().skip(hidden);
        let before: String = letters.by_ref().take(at - hidden).collect();
        let caret = if typing { theme::STRONG.reversed() } else { theme::STRONG };
        let spans = vec![
            Span::styled("/ ", theme::SELECTED),
            Span::styled(before, theme::STRONG),
            Span::styled(letters.next().unwrap_or(' ').to_string(), caret),
            Span::styled(letters.collect::<String>(), theme::STRONG),
            faint(if typed.is_empty() { hint } else { "" }),
        ];
        widgets::line(buffer, area, 0, spans);
    }
}
