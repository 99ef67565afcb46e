//! What surrounds every view: the header, the line of news and the footer.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::app::{App, Tab};
use super::format::{self, faint};
use super::keys::{self, Action, Binding, Scope};
use super::overview::topdown;
use super::{header, theme, widgets};
use crate::text;

/// The most that a notice may take from the view.
const NOTICE_ROWS: usize = 4;

/// Gives the room that is left for the view.
pub fn draw(buffer: &mut Buffer, app: &App) -> Rect {
    let (top, rest) = widgets::split_top(buffer.area, 2);
    header::draw(buffer, top, app);
    let (rest, bottom) = widgets::split_bottom(rest, 1);
    footer(buffer, bottom, &app.scopes());
    news(buffer, rest, app)
}

/// Those of the interval on screen, then those of the whole run.
pub fn warnings(app: &App) -> impl Iterator<Item = String> {
    let frame = app.scene().map(|scene| scene.frame);
    let own = frame.into_iter().flat_map(|frame| frame.warnings.iter().chain(&frame.setup.notes));
    own.map(ToString::to_string).chain(app.replay().and_then(|replay| replay.warning.clone()))
}

/// The one thing most worth saying. Gives the room above it.
fn news(buffer: &mut Buffer, area: Rect, app: &App) -> Rect {
    let width = usize::from(area.width.saturating_sub(4)).max(1);
    let mut say = |mark: &'static str, words: &str, style: Style, rows: usize, more: String| {
        let (above, area) = widgets::split_bottom(area, rows as u16);
        widgets::line(buffer, area, 0, Span::styled(mark, style.bold()));
        let (words_area, _) = widgets::split_left(
            widgets::right_of(area, 3),
            width.saturating_sub(more.len()) as u16,
        );
        widgets::excerpt(buffer, words_area, words, style);
        if !more.is_empty() {
            widgets::line_right(buffer, area, 0, faint(more + " "));
        }
        above
    };
    let tidy = |words: &str| {
        let lines: Vec<String> = words.lines().map(text::printable).collect();
        if lines.len() > 1 { lines.join("\n") } else { format::sentence(&lines.concat()) }
    };
    if let Some((notice, style)) = &app.notice {
        let notice = tidy(notice);
        let rows = textwrap::wrap(&notice, width).len().min(NOTICE_ROWS);
        return say(
            if *style == theme::BAD { " ✗" } else { " ›" },
            &notice,
            *style,
            rows,
            String::new(),
        );
    }
    if app.picker.is_some() {
        return widgets::split_bottom(area, 1).0;
    }
    let warnings: Vec<String> = warnings(app).collect();
    let count = || format!("  w: {}", text::plural(warnings.len(), "warning"));
    if let Some(scene) = app.scene().filter(|_| app.history.shows_whole_run()) {
        let what = match app.ending.map(|ending| (ending.exit_code, ending.target_exited)) {
            None => "The recording ends here".into(),
            Some((0, true)) => "The target has exited".into(),
            Some((0, false)) => "Counting has ended".into(),
            Some((code, _)) => format!("The command exited with code {code}"),
        };
        // Totals start again with a reset, or with other events.
        let covered = match scene.frame.period.elapsed_ns {
            all if all >= scene.frame.time_ns => "the whole run".into(),
            part => format!("the last {}", format::span(part)),
        };
        let more = if warnings.is_empty() { String::new() } else { count() };
        let words = format!("{what}; these figures cover {covered}.");
        return say(" ›", &words, theme::series(1), 1, more);
    }
    if let Some(first) = warnings.first().map(|first| tidy(first)) {
        let more = if warnings.len() > 1 || first.len() > width { count() } else { String::new() };
        return say(" !", &first, theme::CAUTION, 1, more);
    }
    match app
        .scene()
        .filter(|_| app.tab == Tab::Overview)
        .and_then(|scene| topdown::finding(&scene))
    {
        Some(finding) => say(" ›", &finding, theme::PLAIN, 1, String::new()),
        None => widgets::split_bottom(area, 1).0,
    }
}

/// As many hints as fit, with help and quit always at the right.
fn footer(buffer: &mut Buffer, area: Rect, scopes: &[Scope]) {
    let hint = |binding: &Binding| {
        [
            Span::styled(format!(" {}", binding.label), theme::SELECTED),
            faint(format!(" {} ", binding.hint)),
        ]
    };
    let does = |binding: &Binding, wanted: &[Action]| {
        binding.keys.iter().any(|(_, action)| wanted.contains(action))
    };
    let hinted = scopes
        .iter()
        .flat_map(|scope| keys::in_force(*scope, scopes))
        .filter(|binding| !binding.hint.is_empty());
    let (last, mut first): (Vec<_>, Vec<_>) =
        hinted.partition(|binding| does(binding, &[Action::Help, Action::Quit]));
    first.sort_by_key(|binding| !does(binding, &[Action::Explain]));
    let last: Line<'_> = last.into_iter().flat_map(hint).collect();
    let mut room = usize::from(area.width).saturating_sub(last.width());
    let fitting = first.into_iter().map(hint).take_while(|[label, words]| {
        let left = room.checked_sub(label.width() + words.width());
        room = left.unwrap_or(0);
        left.is_some()
    });
    widgets::line(buffer, area, 0, fitting.flatten().collect::<Vec<_>>());
    widgets::line_right(buffer, area, 0, last);
}
