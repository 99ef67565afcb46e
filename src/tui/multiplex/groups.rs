//! Each group's measured share, now and over time, beside the predicted one.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::Entry;
use crate::text;
use crate::tui::format::{ABSENT, faint, right};
use crate::tui::scene::Scene;
use crate::tui::{theme, widgets};

const LABEL: usize = 3;
const SHARE: usize = 5;
const PREDICTED: usize = 11;
const GAP: &str = "  ";

pub fn draw(
    buffer: &mut Buffer,
    area: Rect,
    scene: &Scene<'_>,
    entries: &[Entry<'_>],
    cursor: usize,
) {
    let setup = scene.setup();
    let window = widgets::window(cursor, entries.len(), area.height.saturating_sub(2));
    let title = if setup.as_given { "Groups, as given" } else { "Groups, as planned" };
    let inner =
        widgets::pane(buffer, area, title, &widgets::window_note(&window, entries.len()), true);

    let tags: Vec<String> = entries.iter().map(|entry| tag(*entry, setup.is_hybrid())).collect();
    let tag_width = tags.iter().map(String::len).max().unwrap_or(0);
    let room = usize::from(inner.width)
        .saturating_sub(LABEL + tag_width + SHARE + PREDICTED + 2 * GAP.len());
    let gauge = (room / 6).clamp(5, 20);
    let longest = entries.iter().map(|entry| entry.names(setup).len()).max().unwrap_or(0);
    let names = longest.max(6).min(room.saturating_sub(gauge) * 2 / 3);
    let history = room.saturating_sub(gauge + names);

    let (before, measured) = (LABEL + tag_width, gauge + SHARE);
    let heading = format!(
        "{:before$}{:names$}{GAP}{:>measured$}{:>PREDICTED$}{GAP}HISTORY",
        "", "EVENTS", "MEASURED", "PREDICTED"
    );
    widgets::line(buffer, inner, 0, faint(heading));
    for (row, entry) in (1..).zip(&entries[window]) {
        let (share, colour) = (entry.measured(scene.frame), theme::series(entry.position));
        let style = share.map_or(theme::FAINT, theme::counted);
        let [filled, rest] = widgets::bar(share.unwrap_or(0.0), gauge, style);
        let past = scene.series(history, |frame| entry.measured(frame));
        let selected = entry.position == cursor;
        let spans = vec![
            Span::styled(format!("{:LABEL$}", entry.label()), colour),
            faint(widgets::fit(&tags[entry.position], tag_width)),
            Span::styled(
                widgets::fit(&entry.names(setup), names),
                if selected { theme::SELECTED } else { theme::PLAIN },
            ),
            Span::raw(GAP),
            filled,
            rest,
            right(&share.map_or("idle".into(), text::share), SHARE, style),
            right(
                &entry.group.predicted.map_or(ABSENT.into(), text::share),
                PREDICTED,
                theme::PLAIN,
            ),
            Span::raw(GAP),
            Span::styled(widgets::sparkline(&past, 1.0, history), colour),
        ];
        widgets::line(buffer, inner, row, spans);
        if selected {
            widgets::point_at(buffer, inner, row, true);
        }
    }
}

/// What sets the group apart, with a space after each word.
fn tag(entry: Entry<'_>, hybrid: bool) -> String {
    let group = entry.group;
    let words =
        [(hybrid, group.pmu.as_str()), (group.pinned, "pinned"), (group.exclusive, "exclusive")];
    words.iter().filter(|(applies, _)| *applies).map(|(_, word)| format!("{word} ")).collect()
}
