//! What surrounds every view: the header, the line of news and the footer.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::keys::{self, Action, Binding, Section, Tab};
use super::order::Notice;
use super::spans::faint;
use super::state::State;
use super::{header, theme, widgets};
use crate::analysis::frame::Frame;
use crate::sampler::Ending;
use crate::{format, text};

/// The most that a notice may take from the view.
const NOTICE_ROWS: usize = 4;

pub struct Chrome<'a> {
    pub state: &'a State,
    pub tabs: Vec<Tab>,
    /// That of the view on screen.
    pub current: Tab,
    pub notice: Option<&'a Notice>,
    pub keys: Vec<Section>,
}

/// What stands above the footer.
struct News {
    mark: &'static str,
    words: String,
    style: Style,
    /// At the right: how to read more.
    more: String,
}

impl Chrome<'_> {
    /// Returns the room that is left for the view.
    pub fn draw(&self, buffer: &mut Buffer) -> Rect {
        let (top, rest) = widgets::split_top(buffer.area, 2);
        header::draw(buffer, top, self.state);
        header::draw_tabs(buffer, widgets::below(top, 1), self.state, &self.tabs, self.current);
        let (rest, bottom) = widgets::split_bottom(rest, 1);
        draw_footer(buffer, bottom, &self.keys);
        self.draw_news(buffer, rest)
    }

    /// Returns the room above the news.
    fn draw_news(&self, buffer: &mut Buffer, area: Rect) -> Rect {
        let width = usize::from(area.width.saturating_sub(4)).max(1);
        let Some(News { mark, words, style, more }) = self.news(width) else { return area };
        let most_rows = if self.notice.is_some() { NOTICE_ROWS } else { 1 };
        let rows = widgets::wrap(&words, width as u16).len().clamp(1, most_rows);
        let (above, area) = widgets::split_bottom(area, rows as u16);
        widgets::line(buffer, area, 0, Span::styled(mark, style.bold()));
        let room = width.saturating_sub(more.len()) as u16;
        let (words_area, _) = widgets::split_left(widgets::right_of(area, 3), room);
        widgets::excerpt(buffer, words_area, &words, style);
        if !more.is_empty() {
            widgets::line_right(buffer, area, 0, faint(more + " "));
        }
        above
    }

    /// The one thing most worth saying.
    fn news(&self, width: usize) -> Option<News> {
        let news = |mark, words, style, more| Some(News { mark, words, style, more });
        if let Some(Notice { words, is_complaint }) = self.notice {
            let (mark, style) =
                if *is_complaint { (" ✗", theme::BAD) } else { (" ›", theme::ACCENT) };
            return news(mark, tidy(words), style, String::new());
        }
        let warnings = self.state.warnings();
        let count = format!("  w: {}", text::plural(warnings.len(), "warning"));
        if self.state.history.shows_whole_run() {
            let words = describe_end(self.state.ending, self.state.context()?.frame);
            let more = if warnings.is_empty() { String::new() } else { count };
            return news(" ›", words, theme::series(1), more);
        }
        let first = tidy(warnings.first()?);
        let more = if warnings.len() > 1 || first.len() > width { count } else { String::new() };
        news(" !", first, theme::CAUTION, more)
    }
}

/// Outside text made printable. A single line becomes a sentence.
fn tidy(words: &str) -> String {
    let lines: Vec<String> = words.lines().map(text::printable).collect();
    if lines.len() > 1 { lines.join("\n") } else { format::sentence(&lines.concat()) }
}

fn describe_end(ending: Option<Ending>, whole_run: &Frame) -> String {
    let what = match ending.map(|ending| (ending.exit_code, ending.target_exited)) {
        None => "The recording ends here".into(),
        Some((0, true)) => "The target has exited".into(),
        Some((0, false)) => "Counting has ended".into(),
        Some((code, _)) => format!("The command exited with code {code}"),
    };
    // Totals start again with a reset, or with other events.
    let covered = match whole_run.period.elapsed_ns {
        all if all >= whole_run.time_ns => "the whole run".into(),
        part => format!("the last {}", format::span(part)),
    };
    format!("{what}; these figures cover {covered}.")
}

/// As many hints as fit, with help and quit always at the right.
fn draw_footer(buffer: &mut Buffer, area: Rect, sections: &[Section]) {
    let hint = |binding: &Binding| {
        let label = Span::styled(format!(" {}", binding.label), theme::SELECTED);
        [label, faint(format!(" {} ", binding.hint))]
    };
    let in_force = sections.iter().flat_map(|section| keys::in_force(*section, sections));
    let (always, mut others): (Vec<_>, Vec<_>) = in_force
        .filter(|binding| !binding.hint.is_empty())
        .partition(|binding| binding.does(Action::Help) || binding.does(Action::Quit));
    let acts_on_selection = [Action::Explain, Action::Open, Action::Functions];
    others.sort_by_key(|binding| !acts_on_selection.iter().any(|action| binding.does(*action)));
    let right: Line<'_> = always.into_iter().flat_map(hint).collect();
    let mut left = Line::default();
    for [label, words] in others.into_iter().map(hint) {
        if left.width() + label.width() + words.width() + right.width() > area.width.into() {
            break;
        }
        left.extend([label, words]);
    }
    widgets::line(buffer, area, 0, left);
    widgets::line_right(buffer, area, 0, right);
}
