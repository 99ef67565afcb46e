//! Each group's measured share, now and over time, beside the predicted one.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::format::ABSENT;
use crate::text;
use crate::tui::context::DrawContext;
use crate::tui::spans::{faint, right};
use crate::tui::views::groups::{CoreGroup, SHARE, gauge, member_names};
use crate::tui::{theme, widgets};

const LABEL: usize = 3;
const PREDICTED: usize = 11;
const GAP: &str = "  ";

pub fn draw(
    buffer: &mut Buffer,
    area: Rect,
    context: &DrawContext<'_>,
    groups: &[CoreGroup<'_>],
    cursor: usize,
) {
    let setup = context.setup();
    let window = widgets::window(cursor, groups.len(), area.height.saturating_sub(2));
    let title = if setup.as_given { "Groups, as given" } else { "Groups, as planned" };
    let inner =
        widgets::pane(buffer, area, title, &widgets::window_note(&window, groups.len()), true);

    let tags: Vec<String> = groups.iter().map(|one| tag(*one, setup.is_hybrid())).collect();
    let tag_width = tags.iter().map(String::len).max().unwrap_or(0);
    let room = usize::from(inner.width)
        .saturating_sub(LABEL + tag_width + SHARE + PREDICTED + 2 * GAP.len());
    let bar = (room / 6).clamp(5, 20);
    let longest = groups.iter().map(|one| member_names(one.group, setup).len()).max().unwrap_or(0);
    let names = longest.max(6).min(room.saturating_sub(bar) * 2 / 3);
    let history = room.saturating_sub(bar + names);

    let (before, measured) = (LABEL + tag_width, bar + SHARE);
    let heading = format!(
        "{:before$}{:names$}{GAP}{:>measured$}{:>PREDICTED$}{GAP}HISTORY",
        "", "EVENTS", "MEASURED", "PREDICTED"
    );
    widgets::line(buffer, inner, 0, faint(heading));
    for (row, one) in (1..).zip(&groups[window]) {
        let past = context.series(history, |frame| one.measured(frame));
        let selected = one.position == cursor;
        let mut spans = vec![
            Span::styled(format!("{:LABEL$}", one.label()), one.colour()),
            faint(widgets::fit(&tags[one.position], tag_width)),
            Span::styled(
                widgets::fit(&member_names(one.group, setup), names),
                if selected { theme::SELECTED } else { theme::PLAIN },
            ),
            Span::raw(GAP),
        ];
        spans.extend(gauge(one.group, context.frame, bar));
        spans.extend([
            right(&one.group.predicted.map_or(ABSENT.into(), text::share), PREDICTED, theme::PLAIN),
            Span::raw(GAP),
            Span::styled(widgets::sparkline(&past, 1.0, history), one.colour()),
        ]);
        widgets::line(buffer, inner, row, spans);
        context.hotspots.row(inner, row, one.position);
        if selected {
            widgets::point_at(buffer, inner, row, true);
        }
    }
}

/// What sets the group apart, with a space after each word.
fn tag(one: CoreGroup<'_>, hybrid: bool) -> String {
    let group = one.group;
    let words =
        [(hybrid, group.pmu.as_str()), (group.pinned, "pinned"), (group.exclusive, "exclusive")];
    words.iter().filter(|(applies, _)| *applies).map(|(_, word)| format!("{word} ")).collect()
}
