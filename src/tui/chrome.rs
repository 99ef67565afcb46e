//! What surrounds every view: the header, the tabs, the line of news and the footer.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::app::{App, Tab};
use super::format::{self, faint};
use super::keys::{Action, Binding, Scope};
use super::overview::topdown;
use super::{theme, widgets};
use crate::text;

const TABS: [(char, Tab); 4] =
    [('1', Tab::Overview), ('3', Tab::Multiplex), ('4', Tab::Cost), ('6', Tab::Output)];
/// The most that a notice may take from the view.
const NOTICE_ROWS: usize = 4;

/// Gives the room that is left for the view.
pub fn draw(buffer: &mut Buffer, app: &App) -> Rect {
    let (top, rest) = widgets::split_top(buffer.area, 2);
    header(buffer, top, app);
    if app.picker.is_none() {
        tabs(buffer, widgets::below(top, 1), app);
    }
    let (rest, bottom) = widgets::split_bottom(rest, 1);
    footer(buffer, bottom, &app.scopes());
    news(buffer, rest, app)
}

fn header(buffer: &mut Buffer, area: Rect, app: &App) {
    let status = Line::from(status(app));
    let name = Span::styled(
        if area.width >= 100 || app.setup.is_none() { " pmcwatch  " } else { " " },
        theme::SELECTED,
    );
    let frame = app.scene().map(|scene| scene.frame);
    let Some(setup) = frame.map(|frame| &frame.setup).or(app.setup.as_ref()) else {
        return widgets::line(buffer, area, 0, name);
    };
    let threads =
        frame.and_then(|frame| frame.threads).map(|count| text::plural(count as usize, "thread"));
    let modes = if setup.user_only { "user only" } else { "user+kernel" };
    let pace = match (frame, app.live()) {
        (Some(_), _) if app.history.shows_whole_run() => Some("whole run".into()),
        (_, Some(live)) if !app.history.is_frozen() => {
            Some(format!("every {}", format::span(live.interval.as_nanos() as u64)))
        }
        _ => frame.map(|frame| format!("over {}", format::span(frame.period.elapsed_ns))),
    };
    let details = [
        threads.map(|threads| faint(format!(" · {threads}"))),
        Some(Span::styled(
            format!(" · {modes}"),
            if setup.user_only { theme::CAUTION } else { theme::FAINT },
        )),
        pace.map(|pace| faint(format!(" · {pace}"))),
    ];
    let details: Vec<Span<'_>> = details.into_iter().flatten().collect();
    let used = name.width() + details.iter().map(Span::width).sum::<usize>() + status.width();
    let title = widgets::fit(&setup.title, usize::from(area.width).saturating_sub(used).max(12));
    let title = Span::styled(title.trim_end(), theme::STRONG);
    widgets::line(buffer, area, 0, [name, title].into_iter().chain(details).collect::<Vec<_>>());
    widgets::line_right(buffer, area, 0, status);
}

fn status(app: &App) -> Vec<Span<'static>> {
    let (word, style) = match app.ending {
        _ if app.history.is_frozen() => ("‖ FROZEN", theme::CAUTION),
        Some(ending) if ending.target_exited => ("■ EXITED", theme::series(1)),
        Some(_) => ("■ ENDED", theme::series(1)),
        None => ("● LIVE", theme::GOOD),
    };
    let mut time = format!(" {} ", format::clock(app.history.time_ns()));
    if let Some(latest) = app.history.latest().filter(|_| app.history.is_frozen()) {
        time += &format!("of {} ", format::clock(latest.time_ns));
    }
    vec![Span::styled(format!("  {word}"), style.bold()), Span::raw(time)]
}

fn tabs(buffer: &mut Buffer, area: Rect, app: &App) {
    let mut spans = vec![Span::raw(" ")];
    for (key, tab) in TABS.into_iter().filter(|(_, tab)| app.has_tab(*tab)) {
        let name = match tab {
            Tab::Overview => "Overview",
            Tab::Multiplex => "Multiplex",
            Tab::Cost => "Cost",
            Tab::Output => "Output",
        };
        match tab == app.tab {
            true => spans.push(Span::styled(format!(" {key} {name} "), theme::SELECTED.reversed())),
            false => spans.extend([
                Span::styled(format!(" {key}"), theme::ACCENT),
                faint(format!(" {name} ")),
            ]),
        }
        spans.push(Span::raw(" "));
    }
    widgets::line(buffer, area, 0, spans);
}

/// Those of the interval on screen, then those of the whole run.
pub fn warnings(app: &App) -> impl Iterator<Item = &String> {
    let frame = app.scene().map(|scene| scene.frame);
    frame.into_iter().flat_map(|frame| frame.warnings.iter().chain(&frame.setup.notes))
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
    let warnings: Vec<&String> = warnings(app).collect();
    let count = || format!("  w: {}", text::plural(warnings.len(), "warning"));
    if let Some(ending) = app.ending.filter(|_| app.history.shows_whole_run()) {
        let what = match ending.exit_code {
            0 if ending.target_exited => "The target has exited".into(),
            0 => "Counting has ended".into(),
            code => format!("The command exited with code {code}"),
        };
        let more = if warnings.is_empty() { String::new() } else { count() };
        return say(
            " ›",
            &format!("{what}; these figures cover the whole run."),
            theme::series(1),
            1,
            more,
        );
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
    let hinted =
        scopes.iter().flat_map(|scope| scope.bindings()).filter(|binding| !binding.hint.is_empty());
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
