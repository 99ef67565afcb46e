//! The first two rows: what is counted, the state of the clock, and the tabs.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::app::{App, Tab};
use super::feed::{Feed, Replay};
use super::format::{self, faint};
use super::{theme, widgets};
use crate::analysis::setup::Setup;
use crate::text;

const TABS: [(char, &str, Tab); 7] = [
    ('1', "Overview", Tab::Overview),
    ('2', "Threads", Tab::Threads),
    ('3', "Multiplex", Tab::Multiplex),
    ('4', "Cost", Tab::Cost),
    ('5', "Events", Tab::Events),
    ('6', "CPUs", Tab::Cpus),
    ('0', "Output", Tab::Output),
];
/// Details give way before the title gets shorter than this.
const SHORT_TITLE: usize = 18;
/// The title gives way before a recording's origin gets shorter than this.
const SHORT_ORIGIN: usize = 36;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &App) {
    let status = Line::from(status(app));
    let mut room = usize::from(area.width).saturating_sub(status.width() + 1);
    let mut spans = vec![Span::raw(" ")];
    let mut put = |text: &str, style, room: &mut usize| {
        let text = widgets::fit(text, text.width().min(*room));
        *room -= text.width();
        spans.push(Span::styled(text, style));
    };
    if area.width >= 100 || app.setup.is_none() {
        put("pmcwatch  ", theme::SELECTED, &mut room);
    }
    if let Some(replay) = app.replay() {
        let most = room.saturating_sub(SHORT_TITLE + 3).max(SHORT_ORIGIN);
        let origin = widgets::fit(&replay.origin, most);
        put(origin.trim_end(), theme::CAUTION, &mut room);
        put(" · ", theme::FAINT, &mut room);
    }
    if let Some(setup) = app.scene().map(|scene| scene.setup()).or(app.setup.as_deref()) {
        let mut details = details(app, setup);
        let used = |details: &[Span<'_>]| details.iter().map(Span::width).sum::<usize>();
        let title = text::printable(&setup.title);
        while !details.is_empty() && used(&details) + title.width().min(SHORT_TITLE) > room {
            // That kernel mode is left out matters most.
            details.remove(details.iter().position(|one| one.style == theme::FAINT).unwrap_or(0));
        }
        put(&title, theme::STRONG, &mut (room - used(&details)));
        spans.extend(details);
    }
    widgets::line(buffer, area, 0, spans);
    widgets::line_right(buffer, area, 0, status);
    if app.picker.is_none() {
        tabs(buffer, widgets::below(area, 1), app);
    }
}

fn details(app: &App, setup: &Setup) -> Vec<Span<'static>> {
    let frame = app.scene().map(|scene| scene.frame);
    let threads = frame.and_then(|frame| frame.threads);
    let threads = threads.map(|count| (text::plural(count as usize, "thread"), theme::FAINT));
    let modes = match setup.user_only {
        true => ("user only".into(), theme::CAUTION),
        false => ("user+kernel".into(), theme::FAINT),
    };
    let pace = match app.live() {
        Some(live) if !app.history.is_frozen() && !app.history.shows_whole_run() => {
            Some(format!("every {}", format::span(live.interval.as_nanos() as u64)))
        }
        _ => frame.map(|frame| format!("over {}", format::span(frame.period.elapsed_ns))),
    };
    let all = threads.into_iter().chain([modes]).chain(pace.map(|pace| (pace, theme::FAINT)));
    all.map(|(words, style)| Span::styled(format!(" · {words}"), style)).collect()
}

fn status(app: &App) -> Vec<Span<'static>> {
    let history = &app.history;
    let (word, style) = match (&app.feed, app.ending) {
        (Feed::Replay(replay), _) if replay.seeking => ("› SEEKING".into(), theme::CAUTION),
        (Feed::Replay(_), _) if history.shows_whole_run() => ("■ END".into(), theme::series(1)),
        (Feed::Replay(Replay { playing: true, speed, .. }), _) => {
            (format!("▶ REPLAY {speed}×"), theme::GOOD)
        }
        (Feed::Replay(_), _) => ("‖ PAUSED".into(), theme::CAUTION),
        _ if history.is_frozen() => ("‖ FROZEN".into(), theme::CAUTION),
        (_, Some(ending)) if ending.target_exited => ("■ EXITED".into(), theme::series(1)),
        (_, Some(_)) => ("■ ENDED".into(), theme::series(1)),
        (_, None) if app.setup.is_none() => return Vec::new(),
        (_, None) => ("● LIVE".into(), theme::GOOD),
    };
    let mut time = format!(" {}", format::clock(history.time_ns()));
    if let Some(frame) = app.scene().map(|scene| scene.frame).filter(|_| history.is_frozen()) {
        // Steps of less than a second must be seen to move the clock.
        if frame.period.elapsed_ns < 800_000_000 {
            time = format!(" {}", format::fine_clock(frame.time_ns));
        }
        if let Some(latest) = history.latest().filter(|_| app.live().is_some()) {
            time += &format!(" of {}", format::clock(latest.time_ns));
        }
    }
    let recording = if app.live().is_some_and(|live| live.recording) { " ● REC" } else { "" };
    vec![
        Span::styled(recording, theme::BAD.bold()),
        Span::styled(format!(" {word}"), style.bold()),
        Span::raw(time + " "),
    ]
}

fn tabs(buffer: &mut Buffer, area: Rect, app: &App) {
    let mut line = Line::default();
    for (key, name, tab) in TABS.into_iter().filter(|(.., tab)| app.has_tab(*tab)) {
        line.push_span(" ");
        match tab == app.tab {
            true => {
                line.push_span(Span::styled(format!(" {key} {name} "), theme::SELECTED.reversed()))
            }
            false => line.extend([
                Span::styled(format!(" {key}"), theme::ACCENT),
                faint(format!(" {name} ")),
            ]),
        }
    }
    let room = usize::from(area.width).saturating_sub(line.width());
    widgets::line(buffer, area, 0, line);
    if let Some(replay) = app.replay() {
        timeline(buffer, area, replay, app.history.time_ns(), room);
    }
}

fn timeline(buffer: &mut Buffer, area: Rect, replay: &Replay, now_ns: u64, room: usize) {
    let end = format!(" {} ", format::clock(replay.end_ns));
    let Some(width) = room.min(44).checked_sub(end.len() + 3) else { return };
    let since = |ns: u64| ns.saturating_sub(replay.start_ns) as f64;
    let played = ((since(now_ns) / since(replay.end_ns) * width as f64) as usize).min(width);
    let spans = vec![
        Span::styled("━".repeat(played) + "●", theme::ACCENT),
        faint("─".repeat(width - played) + &end),
    ];
    widgets::line_right(buffer, area, 0, spans);
}
