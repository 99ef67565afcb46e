//! The mouse. While a picture is drawn, its parts say what a click on them does, so no layout is
//! worked out a second time.

use std::cell::RefCell;

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::keys::{Action, Motion};

/// Buttons and the wheel, with columns past 223. crossterm's own command asks for motion too, which
/// would wake us at every move of the pointer.
pub const START_REPORTS: &str = "\x1b[?1000h\x1b[?1006h";
pub const STOP_REPORTS: &str = "\x1b[?1006l\x1b[?1000l";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gesture {
    Click(Position),
    Wheel(Position, Motion),
}

impl Gesture {
    /// Absent for a release, and for the other buttons.
    pub fn of(event: MouseEvent) -> Option<Self> {
        let position = Position::new(event.column, event.row);
        match event.kind {
            MouseEventKind::Down(MouseButton::Left) => Some(Self::Click(position)),
            MouseEventKind::ScrollUp => Some(Self::Wheel(position, Motion::Up)),
            MouseEventKind::ScrollDown => Some(Self::Wheel(position, Motion::Down)),
            _ => None,
        }
    }
}

/// The parts of the latest picture that take a click.
#[derive(Debug, Default)]
pub struct Hotspots(RefCell<Vec<(Rect, Action)>>);

impl Hotspots {
    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }

    /// Where areas overlap, as a pane and its row do, a click does each in the order of adding.
    pub fn add(&self, area: Rect, action: Action) {
        self.0.borrow_mut().push((area, action));
    }

    /// One row of `area`, if that has room for it.
    pub fn line(&self, area: Rect, row: u16, action: Action) {
        if row < area.height {
            self.add(Rect { y: area.y + row, height: 1, ..area }, action);
        }
    }

    /// One row of `area`, which shows the entry at `position` of the list that the cursor is in.
    pub fn row(&self, area: Rect, row: u16, position: usize) {
        self.line(area, row, Action::Move(Motion::To(position)));
    }

    /// Parts of `area` side by side, from its left edge, each with its width.
    pub fn columns(&self, area: Rect, parts: impl IntoIterator<Item = (usize, Action)>) {
        let mut x = area.x;
        for (width, action) in parts {
            let width = width.min(usize::from(area.right() - x)) as u16;
            self.add(Rect { x, width, ..area }, action);
            x += width;
        }
    }

    /// The wheel moves the cursor of the pane under the pointer.
    pub fn actions(&self, gesture: Gesture) -> Vec<Action> {
        let (Gesture::Click(position) | Gesture::Wheel(position, _)) = gesture;
        let spots = self.0.borrow();
        let hit = spots.iter().filter(|(area, _)| area.contains(position));
        let mut actions: Vec<Action> = hit.map(|(_, action)| *action).collect();
        if let Gesture::Wheel(_, motion) = gesture {
            actions.retain(|action| matches!(action, Action::FocusPane(_)));
            actions.push(Action::Move(motion));
        }
        actions
    }
}
