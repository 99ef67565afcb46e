//! The one table of keys. Dispatch, the help screen and the footer all read it.

use crossterm::event::KeyCode::{self, Char};
use crossterm::event::{KeyEvent, KeyModifiers};

use super::app::Tab;
use super::cost;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Quit,
    Suspend,
    Repaint,
    Help,
    Warnings,
    Explain,
    /// Closes whatever is open, one layer at a time.
    Back,
    /// Takes what has been typed or chosen.
    Accept,
    Show(Tab),
    Move(Motion),
    Pane {
        forward: bool,
    },
    Zoom,
    Freeze,
    Interval {
        longer: bool,
    },
    Reset,
    PickTarget,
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

/// When a part of the table applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Always,
    Typing,
    Reading,
    Cost,
    Overview,
    Time,
    Live,
    Views,
}

impl Scope {
    pub fn title(self) -> &'static str {
        match self {
            Self::Always => "Terminal",
            Self::Typing => "While typing",
            Self::Reading => "While reading",
            Self::Cost => "Cost view",
            Self::Overview => "Overview",
            Self::Time => "Time",
            Self::Live => "Counting",
            Self::Views => "Everywhere",
        }
    }

    pub fn bindings(self) -> &'static [Binding] {
        match self {
            Self::Always => ALWAYS,
            Self::Typing => TYPING,
            Self::Reading => READING,
            Self::Cost => cost::KEYS,
            Self::Overview => OVERVIEW,
            Self::Time => TIME,
            Self::Live => LIVE,
            Self::Views => VIEWS,
        }
    }
}

/// The table writes Ctrl with a letter as the control character that a terminal sends for it.
const fn control(letter: char) -> KeyCode {
    Char((letter as u8 & 0x1f) as char)
}

/// What a key does in the first of `scopes` that knows it.
pub fn action(key: KeyEvent, scopes: &[Scope]) -> Option<Action> {
    let code = match key.code {
        Char(letter) if key.modifiers.contains(KeyModifiers::CONTROL) => control(letter),
        code => code,
    };
    let mut keys =
        scopes.iter().flat_map(|scope| scope.bindings()).flat_map(|binding| binding.keys);
    keys.find(|(known, _)| *known == code).map(|(_, action)| *action)
}

const fn bind(
    label: &'static str,
    hint: &'static str,
    help: &'static str,
    keys: &'static [(KeyCode, Action)],
) -> Binding {
    Binding { label, keys, hint, help }
}

const ARROWS: &[(KeyCode, Action)] = &[
    (KeyCode::Up, Action::Move(Motion::Up)),
    (KeyCode::Down, Action::Move(Motion::Down)),
    (KeyCode::PageUp, Action::Move(Motion::PageUp)),
    (KeyCode::PageDown, Action::Move(Motion::PageDown)),
    (KeyCode::Home, Action::Move(Motion::First)),
    (KeyCode::End, Action::Move(Motion::Last)),
];
const VI_ARROWS: &[(KeyCode, Action)] =
    &[(Char('k'), Action::Move(Motion::Up)), (Char('j'), Action::Move(Motion::Down))];

#[rustfmt::skip]
const ALWAYS: &[Binding] = &[
    bind("Ctrl-C", "", "Quit", &[(control('c'), Action::Quit)]),
    bind("Ctrl-Z", "", "Suspend", &[(control('z'), Action::Suspend)]),
    bind("Ctrl-L", "", "Draw everything again", &[(control('l'), Action::Repaint)]),
];

#[rustfmt::skip]
const TYPING: &[Binding] = &[
    bind("↑↓", "choose", "Choose a row", ARROWS),
    bind("Enter", "accept", "Accept", &[(KeyCode::Enter, Action::Accept)]),
    bind("Esc", "cancel", "Cancel", &[(KeyCode::Esc, Action::Back)]),
];

#[rustfmt::skip]
const READING: &[Binding] = &[
    bind("↑↓", "scroll", "Scroll", ARROWS),
    bind("j/k", "", "Scroll", VI_ARROWS),
    bind("Esc", "close", "Close", &[
        (KeyCode::Esc, Action::Back), (KeyCode::Enter, Action::Back), (Char('q'), Action::Back),
        (Char('?'), Action::Back), (Char('w'), Action::Back),
    ]),
];

#[rustfmt::skip]
const OVERVIEW: &[Binding] = &[
    bind("Tab", "pane", "Next pane; Shift-Tab goes back", &[
        (KeyCode::Tab, Action::Pane { forward: true }), (KeyCode::BackTab, Action::Pane { forward: false }),
    ]),
    bind("z", "zoom", "Zoom the pane in or out", &[(Char('z'), Action::Zoom)]),
];

#[rustfmt::skip]
const TIME: &[Binding] = &[
    bind("Space", "freeze", "Freeze the screen, or go on", &[(Char(' '), Action::Freeze)]),
];

#[rustfmt::skip]
const LIVE: &[Binding] = &[
    bind("+/-", "interval", "Longer or shorter interval", &[
        (Char('+'), Action::Interval { longer: true }), (Char('='), Action::Interval { longer: true }),
        (Char('-'), Action::Interval { longer: false }),
    ]),
    bind("p", "target", "Pick another target", &[(Char('p'), Action::PickTarget)]),
    bind("r", "reset", "Reset totals and history", &[(Char('r'), Action::Reset)]),
];

#[rustfmt::skip]
const VIEWS: &[Binding] = &[
    bind("Enter", "explain", "Explain what is selected", &[(KeyCode::Enter, Action::Explain)]),
    bind("↑↓", "", "Select; also PgUp PgDn Home End", ARROWS),
    bind("j/k", "", "Select, as in vi", VI_ARROWS),
    bind("1-6", "", "Switch view", &[
        (Char('1'), Action::Show(Tab::Overview)),
        (Char('3'), Action::Show(Tab::Multiplex)), (Char('4'), Action::Show(Tab::Cost)),
        (Char('6'), Action::Show(Tab::Output)),
    ]),
    bind("w", "", "Read all warnings in full", &[(Char('w'), Action::Warnings)]),
    bind("Esc", "", "Go back", &[(KeyCode::Esc, Action::Back)]),
    bind("?", "help", "This help", &[(Char('?'), Action::Help), (Char('h'), Action::Help), (KeyCode::F(1), Action::Help)]),
    bind("q", "quit", "Quit", &[(Char('q'), Action::Quit)]),
];
