//! The Output view: the last lines that a launched command has printed.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::sampler::OrderId;
use crate::tui::keys::Tab;
use crate::tui::order::{Order, Outbox, Reply};
use crate::tui::state::State;
use crate::tui::view::{Explanation, View};
use crate::tui::widgets;

#[derive(Debug, Default)]
pub struct OutputView {
    order: Option<OrderId>,
    /// Outside text.
    tail: String,
}

impl View for OutputView {
    fn tab(&self) -> Tab {
        Tab::OUTPUT
    }

    fn is_offered(&self, state: &State) -> bool {
        state.live().is_some_and(|live| live.has_command)
    }

    fn opened(&mut self, _: &State, outbox: &mut Outbox) {
        self.order = Some(outbox.order(Order::FollowOutput(true)));
    }

    fn closed(&mut self, _: &State, outbox: &mut Outbox) {
        outbox.order(Order::FollowOutput(false));
    }

    fn receive(&mut self, id: OrderId, reply: &Reply, _: &mut Outbox) {
        if let Reply::Output(tail) = reply
            && self.order == Some(id)
        {
            self.tail.clone_from(tail);
        }
    }

    fn draw(&self, buffer: &mut Buffer, area: Rect, _: &State) {
        let note = "all of it is printed when you quit";
        let inner = widgets::pane(buffer, area, "Output", note, true);
        let lines: Vec<&str> = self.tail.lines().rev().take(inner.height.into()).collect();
        for (y, line) in (0..).zip(lines.into_iter().rev()) {
            // A progress meter writes over its own line.
            let last = line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default();
            let text = without_styles(last).replace('\t', "    ");
            widgets::line(buffer, inner, y, widgets::fit(&text, inner.width.into()));
        }
    }

    fn explain(&self, _: &State) -> Option<Explanation> {
        let words = "The last lines that the command printed. All of its output is kept, and \
                     printed when you quit.";
        Some(Explanation { title: "Output".into(), paragraphs: vec![words.into()] })
    }
}

/// Drops the escape sequences with which programs colour their output.
fn without_styles(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let first = pieces.next();
    let rest = pieces.filter_map(|piece| Some(piece.split_once(char::is_alphabetic)?.1));
    first.into_iter().chain(rest).collect()
}
