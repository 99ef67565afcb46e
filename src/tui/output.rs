//! The Output view: the last lines that a launched command has printed.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::scene::Explanation;
use super::widgets;

pub fn draw(buffer: &mut Buffer, area: Rect, output: &str) {
    let inner = widgets::pane(buffer, area, "Output", "all of it is printed when you quit", true);
    let lines: Vec<&str> = output.lines().rev().take(inner.height.into()).collect();
    for (y, line) in (0..).zip(lines.into_iter().rev()) {
        // A progress meter writes over its own line.
        let last = line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default();
        let text = without_styles(last).replace('\t', "    ");
        widgets::line(buffer, inner, y, widgets::fit(&text, inner.width.into()));
    }
}

/// Drops the escape sequences with which programs colour their output.
fn without_styles(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let first = pieces.next();
    let rest = pieces.filter_map(|piece| Some(piece.split_once(char::is_alphabetic)?.1));
    first.into_iter().chain(rest).collect()
}

pub fn explain() -> Explanation {
    let words = "The last lines that the command printed. All of its output is kept, and printed when you quit.";
    Explanation { title: "Output".into(), paragraphs: vec![words.into()] }
}
