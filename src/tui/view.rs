//! What `App` needs of a view.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::editing::Edit;
use super::inquiry::Inquiry;
use super::keys::{Action, Section, Tab};
use super::order::{Outbox, Reply};
use super::search::Search;
use super::state::State;
use super::{theme, widgets};
use crate::sampler::OrderId;

/// What fills the screen between the header and the footer. It does no I/O: it gives orders.
pub trait View {
    fn tab(&self) -> Tab;

    fn draw(&self, buffer: &mut Buffer, area: Rect, state: &State);

    /// Whether this run has anything for it to show.
    fn is_offered(&self, _state: &State) -> bool {
        true
    }

    /// Its parts of the key table. They override the keys that work everywhere.
    fn keys(&self, _state: &State) -> &'static [Section] {
        &[]
    }

    /// Takes each action that `App` does not handle itself. Returns a change to the live run.
    fn act(&mut self, _action: Action, _state: &State, _outbox: &mut Outbox) -> Option<Edit> {
        None
    }

    /// What Enter shows.
    fn explain(&self, _state: &State) -> Option<Explanation> {
        None
    }

    /// Whose functions `f` shows, or why it cannot.
    fn inquire(&self, _state: &State) -> Result<Inquiry, String> {
        Ok(Inquiry::Everything)
    }

    /// Every view is told, before the Functions view comes on screen.
    fn take_inquiry(&mut self, _inquiry: &Inquiry) {}

    /// The line that typed text goes to.
    fn search(&mut self) -> Option<&mut Search> {
        None
    }

    /// Esc. Returns false if the view had nothing of its own to close.
    fn back(&mut self) -> bool {
        false
    }

    /// It has come on screen, or is on screen when the sampler attaches anew.
    fn opened(&mut self, _state: &State, _outbox: &mut Outbox) {}

    fn closed(&mut self, _state: &State, _outbox: &mut Outbox) {}

    /// Every view sees every reply, on screen or not, and takes those to its own orders.
    fn receive(&mut self, _id: OrderId, _reply: &Reply, _outbox: &mut Outbox) {}

    /// While this holds, each interval gets a warning.
    fn runs_benchmark(&self) -> bool {
        false
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Explanation {
    pub title: String,
    pub paragraphs: Vec<String>,
}

/// Stands in for a view of figures while there is no interval.
pub fn draw_no_interval(buffer: &mut Buffer, area: Rect, state: &State) {
    let words = if state.ending.is_some() { " No interval was counted." } else { " Counting…" };
    widgets::paragraph(buffer, widgets::below(area, 1), words, theme::FAINT);
}
