//! The one table of keys. Dispatch, the help screen and the footer all read it.

use crossterm::event::KeyCode::{self, Char};
use crossterm::event::{KeyEvent, KeyModifiers};

use super::app::Tab;
use super::feed::Seek;
use super::{cost, parts};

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
    Search,
    Table(parts::Action),
    Freeze,
    Seek(Seek),
    /// The interval, or the speed of a replay.
    Pace {
        more: bool,
    },
    Reset,
    Record,
    AddEvent,
    RemoveEvent,
    Modes,
    Level,
    Layout,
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
    LiveOverview,
    Table,
    Cpus,
    Multiplex,
    Events,
    Time,
    Live,
    Replay,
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
            Self::LiveOverview => "Overview, while counting",
            Self::Table => "Table",
            Self::Cpus => "CPUs view",
            Self::Multiplex => "Multiplex view",
            Self::Events => "Events view",
            Self::Replay => "Replay",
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
            Self::LiveOverview => LIVE_OVERVIEW,
            Self::Table => TABLE,
            Self::Cpus => CPUS,
            Self::Multiplex => MULTIPLEX,
            Self::Events => EVENTS,
            Self::Replay => REPLAY,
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

/// The bindings of `scope` that no earlier one of `scopes` overrides.
pub fn in_force(scope: Scope, scopes: &[Scope]) -> impl Iterator<Item = &'static Binding> {
    scope.bindings().iter().filter(move |binding| {
        binding.keys.iter().any(|(code, own)| action((*code).into(), scopes) == Some(*own))
    })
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
    bind("Tab", "pane", "Next pane; also Shift-Tab", &[
        (KeyCode::Tab, Action::Pane { forward: true }), (KeyCode::BackTab, Action::Pane { forward: false }),
    ]),
    bind("z", "zoom", "Zoom the pane in or out", &[(Char('z'), Action::Zoom)]),
];

#[rustfmt::skip]
const LIVE_OVERVIEW: &[Binding] = &[
    bind("l", "", "Topdown level 1 or 2", &[(Char('l'), Action::Level)]),
    bind("x", "", "Remove the selected event", &[(Char('x'), Action::RemoveEvent), (KeyCode::Delete, Action::RemoveEvent)]),
];

const fn sort(forward: bool) -> Action {
    Action::Table(parts::Action::Sort { forward })
}

#[rustfmt::skip]
const TABLE: &[Binding] = &[
    bind("s", "sort", "Sort by the next column; S goes back", &[
        (Char('s'), sort(true)), (KeyCode::Tab, sort(true)), (Char('S'), sort(false)), (KeyCode::BackTab, sort(false)),
    ]),
    bind("i", "", "Invert the order", &[(Char('i'), Action::Table(parts::Action::Invert))]),
    bind("/", "filter", "Filter by name or id", &[(Char('/'), Action::Search)]),
    bind("t", "totals", "Totals, or rates", &[(Char('t'), Action::Table(parts::Action::Totals))]),
];

#[rustfmt::skip]
const CPUS: &[Binding] = &[
    bind("c", "sum", "Sum by core, socket or core type", &[(Char('c'), Action::Table(parts::Action::Level))]),
];

#[rustfmt::skip]
const MULTIPLEX: &[Binding] = &[
    bind("g", "planned/as given", "Open the events as planned or given", &[(Char('g'), Action::Layout)]),
];

#[rustfmt::skip]
const EVENTS: &[Binding] = &[
    bind("Enter", "add/remove", "Add or remove; take a preset", &[(KeyCode::Enter, Action::Accept)]),
    bind("/", "search", "Search, or type an event", &[(Char('/'), Action::Search)]),
];

#[rustfmt::skip]
const TIME: &[Binding] = &[
    bind("←→", "step", "One interval back or forth", &[
        (KeyCode::Left, Action::Seek(Seek::Step { forward: false })), (KeyCode::Right, Action::Seek(Seek::Step { forward: true })),
    ]),
    bind("[ ]", "10s", "Ten seconds back or forth", &[
        (Char('['), Action::Seek(Seek::Seconds(-10))), (Char(']'), Action::Seek(Seek::Seconds(10))),
    ]),
    bind("< >", "", "Five minutes back or forth", &[
        (Char('<'), Action::Seek(Seek::Seconds(-300))), (Char('>'), Action::Seek(Seek::Seconds(300))),
    ]),
    bind("{ }", "", "To the start, or to the end", &[(Char('{'), Action::Seek(Seek::Start)), (Char('}'), Action::Seek(Seek::End))]),
];

const PACE: &[(KeyCode, Action)] = &[
    (Char('+'), Action::Pace { more: true }),
    (Char('='), Action::Pace { more: true }),
    (Char('-'), Action::Pace { more: false }),
];

#[rustfmt::skip]
const LIVE: &[Binding] = &[
    bind("Space", "freeze", "Freeze the screen, or go live", &[(Char(' '), Action::Freeze)]),
    bind("a", "add", "Add an event, or take a preset", &[(Char('a'), Action::AddEvent)]),
    bind("p", "target", "Pick another target", &[(Char('p'), Action::PickTarget)]),
    bind("+/-", "interval", "Longer or shorter interval", PACE),
    bind("u", "", "User mode only, or user+kernel", &[(Char('u'), Action::Modes)]),
    bind("r", "", "Reset totals and history", &[(Char('r'), Action::Reset)]),
    bind("R", "record", "Record to a file, or stop", &[(Char('R'), Action::Record)]),
];

#[rustfmt::skip]
const REPLAY: &[Binding] = &[
    bind("Space", "pause", "Pause, or play", &[(Char(' '), Action::Freeze)]),
    bind("+/-", "speed", "Faster or slower", PACE),
];

#[rustfmt::skip]
const VIEWS: &[Binding] = &[
    bind("Enter", "explain", "Explain what is selected", &[(KeyCode::Enter, Action::Explain)]),
    bind("↑↓", "", "Select; also PgUp PgDn Home End", ARROWS),
    bind("j/k", "", "Select, as in vi", VI_ARROWS),
    bind("0-6", "", "Switch view", &[
        (Char('1'), Action::Show(Tab::Overview)), (Char('2'), Action::Show(Tab::Threads)),
        (Char('3'), Action::Show(Tab::Multiplex)), (Char('4'), Action::Show(Tab::Cost)),
        (Char('5'), Action::Show(Tab::Events)), (Char('6'), Action::Show(Tab::Cpus)),
        (Char('0'), Action::Show(Tab::Output)),
    ]),
    bind("w", "", "Read all warnings in full", &[(Char('w'), Action::Warnings)]),
    bind("Esc", "", "Go back", &[(KeyCode::Esc, Action::Back)]),
    bind("?", "help", "This help", &[(Char('?'), Action::Help), (Char('h'), Action::Help), (KeyCode::F(1), Action::Help)]),
    bind("q", "quit", "Quit", &[(Char('q'), Action::Quit)]),
];
