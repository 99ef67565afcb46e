//! The events of one group: what was seen of each, and what is made of that.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::Entry;
use crate::analysis::figures::Count;
use crate::text;
use crate::tui::format::{self, faint, right};
use crate::tui::scene::Scene;
use crate::tui::{theme, widgets};

const COLUMN: usize = 10;
const GROUPS: &str = "  IN GROUPS";

pub fn draw(
    buffer: &mut Buffer,
    area: Rect,
    scene: &Scene<'_>,
    entries: &[Entry<'_>],
    selected: Entry<'_>,
) {
    let (setup, members) = (scene.setup(), &selected.group.members);
    let window = widgets::window(0, members.len(), area.height.saturating_sub(2));
    let note = match widgets::window_note(&window, members.len()) {
        note if note.is_empty() => "~ estimate".into(),
        note => note,
    };
    let inner =
        widgets::pane(buffer, area, &format!("Events of group {}", selected.label()), &note, false);
    let all = entries.iter().flat_map(|entry| &entry.group.members);
    let longest = all.map(|member| setup.counters[*member].name.len()).max().unwrap_or(0);
    let names =
        longest.max(5).min(usize::from(inner.width).saturating_sub(3 * COLUMN + GROUPS.len()));
    let heading = format!(
        "{:names$}{:>COLUMN$}{:>COLUMN$}{:>COLUMN$}{GROUPS}",
        "EVENT", "COUNTED", "SEEN", "IN ALL"
    );
    widgets::line(buffer, inner, 0, faint(heading));
    for (row, member) in (1..).zip(&members[window]) {
        let counter = &setup.counters[*member];
        let count = Count::new(
            counter,
            scene.frame.scaled.counter(*member, &[], Some(&selected.group.pmu)),
        );
        let seen = count.value.map(|_| format::exact(count.raw as f64 * counter.unit.scale));
        let mut spans = vec![
            Span::raw(widgets::fit(&counter.name, names)),
            right(
                &count.counted.map_or("idle".into(), text::share),
                COLUMN,
                count.counted.map_or(theme::FAINT, theme::counted),
            ),
            right(&format::amount(&counter.unit, seen), COLUMN, theme::PLAIN),
            right(&format::amount(&counter.unit, count.figure()), COLUMN, theme::STRONG),
            Span::raw(" "),
        ];
        let hosts = entries.iter().filter(|entry| {
            entry.group.pmu == selected.group.pmu && entry.group.members.contains(member)
        });
        spans.extend(
            hosts.map(|host| {
                Span::styled(format!(" {}", host.label()), theme::series(host.position))
            }),
        );
        widgets::line(buffer, inner, row, spans);
    }
}
