//! The one table of keys. Dispatch, the help screen and the footer all read it.

use crossterm::event::KeyCode;

use super::cost;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Move(Motion),
    Cost(cost::Action),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
}

impl Motion {
    /// Where it leads from `position`, in a list of `length` rows.
    pub fn from(self, position: usize, length: usize) -> usize {
        const PAGE: usize = 10;
        let last = length.saturating_sub(1);
        let position = position.min(last);
        match self {
            Self::Up => position.saturating_sub(1),
            Self::Down => last.min(position + 1),
            Self::PageUp => position.saturating_sub(PAGE),
            Self::PageDown => last.min(position + PAGE),
            Self::First => 0,
            Self::Last => last,
        }
    }
}

#[derive(Debug)]
pub struct Binding {
    /// The keys as the footer and the help screen name them.
    pub label: &'static str,
    pub keys: &'static [(KeyCode, Action)],
    /// A word or two for the footer, or nothing to stay out of it.
    pub hint: &'static str,
    pub help: &'static str,
}
