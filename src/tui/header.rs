//! The first two rows: what is counted, the state of the clock, and the tabs.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::keys::{Action, Tab};
use super::spans::faint;
use super::state::{Feed, Replay, State};
use super::{theme, widgets};
use crate::analysis::setup::Setup;
use crate::{format, text};

/// Details give way before the title gets shorter than this.
const SHORT_TITLE: usize = 18;
/// The title gives way before a recording's origin gets shorter than this.
const SHORT_ORIGIN: usize = 36;

pub fn draw(buffer: &mut Buffer, area: Rect, state: &State) {
    let status = Line::from(status(state));
    let mut room = usize::from(area.width).saturating_sub(status.width() + 1);
    let mut spans = vec![Span::raw(" ")];
    let mut put = |text: &str, style, room: &mut usize| {
        let text = widgets::fit(text, text.width().min(*room));
        *room -= text.width();
        spans.push(Span::styled(text, style));
    };
    if area.width >= 100 {
        put("pmcwatch  ", theme::SELECTED, &mut room);
    }
    if let Some(replay) = state.replay() {
        let most = room.saturating_sub(SHORT_TITLE + 3).max(SHORT_ORIGIN);
        let origin = widgets::fit(&replay.origin, most);
        put(origin.trim_end(), theme::CAUTION, &mut room);
        put(" · ", theme::FAINT, &mut room);
    }
    if let Some(setup) = state.context().map(|context| context.setup()).or(state.setup.as_deref()) {
        let mut details = details(state, setup);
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
}

fn details(state: &State, setup: &Setup) -> Vec<Span<'static>> {
    let frame = state.context().map(|context| context.frame);
    let mut details = Vec::new();
    let mut add = |words: &str, style| details.push(Span::styled(format!(" · {words}"), style));
    if let Some(threads) = frame.and_then(|frame| frame.threads) {
        add(&text::plural(threads as usize, "thread"), theme::FAINT);
    }
    if setup.user_only {
        add("user only", theme::CAUTION);
    } else if setup.kernel_only {
        add("kernel only", theme::CAUTION);
    } else {
        add("user+kernel", theme::FAINT);
    }
    if let Some(live) = state.live()
        && !state.history.is_frozen()
        && !state.history.shows_whole_run()
    {
        add(&format!("every {}", format::span(live.interval.as_nanos() as u64)), theme::FAINT);
    } else if let Some(frame) = frame {
        add(&format!("over {}", format::span(frame.period.elapsed_ns)), theme::FAINT);
    }
    details
}

fn status(state: &State) -> Vec<Span<'static>> {
    let history = &state.history;
    let (word, style) = match (&state.feed, state.ending) {
        (Feed::Replay(replay), _) if replay.seeking => ("› SEEKING".into(), theme::CAUTION),
        (Feed::Replay(_), _) if history.shows_whole_run() => ("■ END".into(), theme::series(1)),
        (Feed::Replay(Replay { playing: true, speed, .. }), _) => {
            (format!("▶ REPLAY {speed}×"), theme::GOOD)
        }
        (Feed::Replay(_), _) => ("‖ PAUSED".into(), theme::CAUTION),
        _ if history.is_frozen() => ("‖ FROZEN".into(), theme::CAUTION),
        (_, Some(ending)) if ending.target_exited => ("■ EXITED".into(), theme::series(1)),
        (_, Some(_)) => ("■ ENDED".into(), theme::series(1)),
        (_, None) if state.setup.is_none() => return Vec::new(),
        (_, None) => ("● LIVE".into(), theme::GOOD),
    };
    let mut time = format!(" {}", format::clock(history.time_ns()));
    if let Some(frame) = state.context().map(|context| context.frame)
        && history.is_frozen()
    {
        // Steps of less than a second must be seen to move the clock.
        if frame.period.elapsed_ns < 800_000_000 {
            time = format!(" {}", format::fine_clock(frame.time_ns));
        }
        if let Some(latest) = history.latest()
            && state.is_live()
        {
            time += &format!(" of {}", format::clock(latest.time_ns));
        }
    }
    let recording = if state.live().is_some_and(|live| live.recording) { " ● REC" } else { "" };
    vec![
        Span::styled(recording, theme::BAD.bold()),
        Span::styled(format!(" {word}"), style.bold()),
        Span::raw(time + " "),
    ]
}

/// With a replay's timeline beside them.
pub fn draw_tabs(buffer: &mut Buffer, area: Rect, state: &State, tabs: &[Tab], current: Tab) {
    let tight_width: usize = tabs.iter().map(|tab| tab.name.len() + 3).sum();
    let (gap, pad) = match usize::from(area.width).saturating_sub(tight_width) / tabs.len().max(1) {
        0 => ("", ""),
        1 => ("", " "),
        _ => (" ", " "),
    };
    let mut line = Line::default();
    let mut spots = Vec::new();
    for tab @ Tab { key, name } in tabs {
        let start = line.width();
        line.push_span(gap);
        if *tab == current {
            let pad = if usize::from(area.width) > tight_width { " " } else { "" };
            line.push_span(Span::styled(format!(" {key} {name}{pad}"), theme::SELECTED.reversed()));
        } else {
            line.push_span(Span::styled(format!(" {key}"), theme::ACCENT));
            line.push_span(faint(format!(" {name}{pad}")));
        }
        spots.push((line.width() - start, Action::Show(*tab)));
    }
    state.hotspots.columns(area, spots);
    let room = usize::from(area.width).saturating_sub(line.width());
    widgets::line(buffer, area, 0, line);
    if let Some(replay) = state.replay() {
        timeline(buffer, area, replay, state.history.time_ns(), room);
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
