//! The one table of keys. Dispatch, the help screen and the footer all read it.

use crossterm::event::KeyCode::{self, Char};
use crossterm::event::{KeyEvent, KeyModifiers};

use super::order::{Benchmark, Seek};
use crate::analysis::rows;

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
    Search,
    Freeze,
    Seek(Seek),
    /// The interval, or the speed of a replay.
    Pace {
        more: bool,
    },
    Reset,
    Record,
    AddEvent,
    SwitchModes,
    PickTarget,
    /// Shows the functions behind what is selected.
    Functions,

    // The view on screen handles these.
    Move(Motion),
    Pane {
        forward: bool,
    },
    Zoom,
    RemoveEvent,
    SwitchLevel,
    /// Opens or closes the selected topdown node.
    ToggleNode,
    /// Starts or stops following the bottleneck.
    Drill,
    SwitchLayout,
    Sort {
        forward: bool,
    },
    Invert,
    Totals,
    Regroup,
    /// Makes the selected row the target, or goes into it.
    Open,
    /// Runs these in turn, or stops the one that runs.
    Benchmarks(&'static [Benchmark]),
    NextEventCount,
    NextEvent,

    // Only the mouse gives these, and the view on screen handles them.
    /// By its position in the order of Tab.
    FocusPane(usize),
    /// By its position among all columns. The sorted column is inverted.
    SortBy(usize),
    SelectRow(rows::Key),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
    To(usize),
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
            Self::To(wanted) => last.min(wanted),
        }
    }
}

/// A view's name, and the key that shows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tab {
    pub key: char,
    pub name: &'static str,
}

impl Tab {
    pub const OVERVIEW: Self = Self { key: '1', name: "Overview" };
    pub const THREADS: Self = Self { key: '2', name: "Threads" };
    pub const MULTIPLEX: Self = Self { key: '3', name: "Multiplex" };
    pub const COST: Self = Self { key: '4', name: "Cost" };
    pub const EVENTS: Self = Self { key: '5', name: "Events" };
    pub const CPUS: Self = Self { key: '6', name: "CPUs" };
    pub const PROCESSES: Self = Self { key: '7', name: "Processes" };
    pub const FUNCTIONS: Self = Self { key: '8', name: "Functions" };
    pub const OUTPUT: Self = Self { key: '0', name: "Output" };
}

type Key = (KeyCode, Action);

#[derive(Debug)]
pub struct Binding {
    /// The keys as the footer and the help screen name them.
    pub label: &'static str,
    /// A word or two for the footer, or nothing to stay out of it.
    pub hint: &'static str,
    pub help: &'static str,
    pub keys: &'static [Key],
}

impl Binding {
    pub fn does(&self, wanted: Action) -> bool {
        self.keys.iter().any(|(_, action)| *action == wanted)
    }
}

/// A part of the table that applies as a whole.
#[derive(Debug, Clone, Copy)]
pub struct Section {
    pub title: &'static str,
    pub bindings: &'static [Binding],
}

/// What a key does in the first of `sections` that knows it.
pub fn action(key: KeyEvent, sections: &[Section]) -> Option<Action> {
    let code = match key.code {
        Char(letter) if key.modifiers.contains(KeyModifiers::CONTROL) => control(letter),
        code => code,
    };
    let bindings = sections.iter().flat_map(|section| section.bindings);
    let mut keys = bindings.flat_map(|binding| binding.keys);
    keys.find(|(known, _)| *known == code).map(|(_, action)| *action)
}

/// The bindings of `section` that no earlier one of `sections` overrides.
pub fn in_force(section: Section, sections: &[Section]) -> impl Iterator<Item = &'static Binding> {
    section.bindings.iter().filter(move |binding| {
        binding.keys.iter().any(|(code, own)| action((*code).into(), sections) == Some(*own))
    })
}

/// The table writes Ctrl with a letter as the control character that a terminal sends for it.
const fn control(letter: char) -> KeyCode {
    Char((letter as u8 & 0x1f) as char)
}

const fn show(tab: Tab) -> Key {
    (Char(tab.key), Action::Show(tab))
}

const fn bind(
    label: &'static str,
    hint: &'static str,
    help: &'static str,
    keys: &'static [Key],
) -> Binding {
    Binding { label, hint, help, keys }
}

const ARROWS: &[Key] = &[
    (KeyCode::Up, Action::Move(Motion::Up)),
    (KeyCode::Down, Action::Move(Motion::Down)),
    (KeyCode::PageUp, Action::Move(Motion::PageUp)),
    (KeyCode::PageDown, Action::Move(Motion::PageDown)),
    (KeyCode::Home, Action::Move(Motion::First)),
    (KeyCode::End, Action::Move(Motion::Last)),
];
const VI_ARROWS: &[Key] =
    &[(Char('k'), Action::Move(Motion::Up)), (Char('j'), Action::Move(Motion::Down))];
const PACE: &[Key] = &[
    (Char('+'), Action::Pace { more: true }),
    (Char('='), Action::Pace { more: true }),
    (Char('-'), Action::Pace { more: false }),
];

#[rustfmt::skip]
pub const TERMINAL: Section = Section { title: "Terminal", bindings: &[
    bind("Ctrl-C", "", "Quit", &[(control('c'), Action::Quit)]),
    bind("Ctrl-Z", "", "Suspend", &[(control('z'), Action::Suspend)]),
    bind("Ctrl-L", "", "Draw everything again", &[(control('l'), Action::Repaint)]),
]};

#[rustfmt::skip]
pub const TYPING: Section = Section { title: "While typing", bindings: &[
    bind("↑↓", "choose", "Choose a row", ARROWS),
    bind("Enter", "accept", "Accept", &[(KeyCode::Enter, Action::Accept)]),
    bind("Esc", "cancel", "Cancel", &[(KeyCode::Esc, Action::Back)]),
]};

#[rustfmt::skip]
pub const READING: Section = Section { title: "While reading", bindings: &[
    bind("↑↓", "scroll", "Scroll", ARROWS),
    bind("j/k", "", "Scroll", VI_ARROWS),
    bind("Esc", "close", "Close", &[
        (KeyCode::Esc, Action::Back), (KeyCode::Enter, Action::Back), (Char('q'), Action::Back),
        (Char('?'), Action::Back), (Char('w'), Action::Back),
    ]),
]};

#[rustfmt::skip]
pub const OVERVIEW: Section = Section { title: "Overview", bindings: &[
    bind("Tab", "pane", "Next pane; also Shift-Tab", &[
        (KeyCode::Tab, Action::Pane { forward: true }),
        (KeyCode::BackTab, Action::Pane { forward: false }),
    ]),
    bind("z", "zoom", "Zoom the pane in or out", &[(Char('z'), Action::Zoom)]),
    bind("o", "", "Open or close the topdown node", &[(Char('o'), Action::ToggleNode)]),
]};

#[rustfmt::skip]
pub const LIVE_OVERVIEW: Section = Section { title: "Overview, while counting", bindings: &[
    bind("l", "", "Topdown level 1 or 2", &[(Char('l'), Action::SwitchLevel)]),
    bind("x", "", "Remove the selected event", &[
        (Char('x'), Action::RemoveEvent), (KeyCode::Delete, Action::RemoveEvent),
    ]),
]};

#[rustfmt::skip]
pub const DRILL: Section = Section { title: "Overview, with hardware counters", bindings: &[
    bind("d", "drill", "Follow the bottleneck down, or stop", &[(Char('d'), Action::Drill)]),
]};

#[rustfmt::skip]
pub const TABLE: Section = Section { title: "Table", bindings: &[
    bind("s", "sort", "Sort by the next column; S goes back", &[
        (Char('s'), Action::Sort { forward: true }),
        (KeyCode::Tab, Action::Sort { forward: true }),
        (Char('S'), Action::Sort { forward: false }),
        (KeyCode::BackTab, Action::Sort { forward: false }),
    ]),
    bind("i", "", "Invert the order", &[(Char('i'), Action::Invert)]),
    bind("/", "filter", "Filter by name or id", &[(Char('/'), Action::Search)]),
    bind("t", "totals", "Totals, or rates", &[(Char('t'), Action::Totals)]),
]};

#[rustfmt::skip]
pub const CPUS: Section = Section { title: "CPUs view", bindings: &[
    bind("c", "sum", "Sum by core, socket or core type", &[(Char('c'), Action::Regroup)]),
]};

#[rustfmt::skip]
pub const PROCESSES: Section = Section { title: "Processes view", bindings: &[
    bind("c", "group", "Group by name, user or cgroup", &[(Char('c'), Action::Regroup)]),
]};

#[rustfmt::skip]
pub const LIVE_PROCESSES: Section = Section { title: "Processes view, while counting", bindings: &[
    bind("Enter", "watch", "Make the row the target; Esc returns", &[
        (KeyCode::Enter, Action::Open),
    ]),
    bind("e", "explain", "Explain the row", &[(Char('e'), Action::Explain)]),
]};

#[rustfmt::skip]
pub const FUNCTIONS: Section = Section { title: "Functions view", bindings: &[
    bind("c", "group", "Group by object or thread", &[(Char('c'), Action::Regroup)]),
    bind("/", "filter", "Filter by name or object", &[(Char('/'), Action::Search)]),
    bind("t", "whole run", "All samples, or the last 5 seconds", &[(Char('t'), Action::Totals)]),
    bind("f", "", "The selected thread's functions", &[(Char('f'), Action::Open)]),
]};

#[rustfmt::skip]
pub const LIVE_FUNCTIONS: Section = Section { title: "Functions view, while counting", bindings: &[
    bind("n", "event", "Sample the next event", &[(Char('n'), Action::NextEvent)]),
]};

#[rustfmt::skip]
pub const MULTIPLEX: Section = Section { title: "Multiplex view", bindings: &[
    bind("g", "planned/as given", "Open the events as planned or given", &[
        (Char('g'), Action::SwitchLayout),
    ]),
]};

#[rustfmt::skip]
pub const COST: Section = Section { title: "Cost view", bindings: &[
    bind("b", "run/stop", "Run both benchmarks, or stop the one that runs", &[
        (Char('b'), Action::Benchmarks(&[Benchmark::Reads, Benchmark::Overhead])),
    ]),
    bind("c", "reads", "Measure what one read costs", &[
        (Char('c'), Action::Benchmarks(&[Benchmark::Reads])),
    ]),
    bind("o", "overhead", "Measure how much counting slows a workload", &[
        (Char('o'), Action::Benchmarks(&[Benchmark::Overhead])),
    ]),
    bind("n", "events", "Show the reads of the next number of events", &[
        (Char('n'), Action::NextEventCount),
    ]),
]};

#[rustfmt::skip]
pub const EVENTS: Section = Section { title: "Events view", bindings: &[
    bind("Enter", "add/remove", "Add or remove; take a preset", &[
        (KeyCode::Enter, Action::Accept),
    ]),
    bind("/", "search", "Search, or type an event", &[(Char('/'), Action::Search)]),
]};

#[rustfmt::skip]
pub const TIME: Section = Section { title: "Time", bindings: &[
    bind("←→", "step", "One interval back or forth", &[
        (KeyCode::Left, Action::Seek(Seek::Step { forward: false })),
        (KeyCode::Right, Action::Seek(Seek::Step { forward: true })),
    ]),
    bind("[ ]", "10s", "Ten seconds back or forth", &[
        (Char('['), Action::Seek(Seek::Seconds(-10))),
        (Char(']'), Action::Seek(Seek::Seconds(10))),
    ]),
    bind("< >", "", "Five minutes back or forth", &[
        (Char('<'), Action::Seek(Seek::Seconds(-300))),
        (Char('>'), Action::Seek(Seek::Seconds(300))),
    ]),
    bind("{ }", "", "To the start, or to the end", &[
        (Char('{'), Action::Seek(Seek::Start)), (Char('}'), Action::Seek(Seek::End)),
    ]),
]};

#[rustfmt::skip]
pub const LIVE: Section = Section { title: "Counting", bindings: &[
    bind("Space", "freeze", "Freeze the screen, or go live", &[(Char(' '), Action::Freeze)]),
    bind("a", "add", "Add an event, or take a preset", &[(Char('a'), Action::AddEvent)]),
    bind("p", "target", "Pick a target from all processes", &[(Char('p'), Action::PickTarget)]),
    bind("+/-", "interval", "Longer or shorter interval", PACE),
    bind("u", "", "User mode only, or user+kernel", &[(Char('u'), Action::SwitchModes)]),
    bind("r", "", "Reset totals and history", &[(Char('r'), Action::Reset)]),
    bind("R", "record", "Record to a file, or stop", &[(Char('R'), Action::Record)]),
]};

#[rustfmt::skip]
pub const REPLAY: Section = Section { title: "Replay", bindings: &[
    bind("Space", "pause", "Pause, or play", &[(Char(' '), Action::Freeze)]),
    bind("+/-", "speed", "Faster or slower", PACE),
]};

#[rustfmt::skip]
pub const EVERYWHERE: Section = Section { title: "Everywhere", bindings: &[
    bind("Enter", "explain", "Explain what is selected", &[(KeyCode::Enter, Action::Explain)]),
    bind("f", "functions", "The functions behind it", &[(Char('f'), Action::Functions)]),
    bind("↑↓", "", "Select; also PgUp PgDn Home End", ARROWS),
    bind("j/k", "", "Select, as in vi", VI_ARROWS),
    bind("0-8", "", "Switch view", &[
        show(Tab::OVERVIEW), show(Tab::THREADS), show(Tab::MULTIPLEX), show(Tab::COST),
        show(Tab::EVENTS), show(Tab::CPUS), show(Tab::PROCESSES), show(Tab::FUNCTIONS),
        show(Tab::OUTPUT),
    ]),
    bind("w", "", "Read all warnings in full", &[(Char('w'), Action::Warnings)]),
    bind("Esc", "", "Go back", &[(KeyCode::Esc, Action::Back)]),
    bind("?", "help", "This help", &[
        (Char('?'), Action::Help), (Char('h'), Action::Help), (KeyCode::F(1), Action::Help),
    ]),
    bind("q", "quit", "Quit", &[(Char('q'), Action::Quit)]),
]};
