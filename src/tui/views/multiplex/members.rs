//! The events of one group: what was seen of each, and what is made of that.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::analysis::figures::{Count, State};
use crate::analysis::frame::Frame;
use crate::analysis::ids::CounterId;
use crate::format;
use crate::tui::context::DrawContext;
use crate::tui::spans::{coverage, faint, right};
use crate::tui::views::groups::CoreGroup;
use crate::tui::{theme, widgets};

const COLUMN: usize = 10;
const GROUPS: &str = "  IN GROUPS";

pub fn draw(
    buffer: &mut Buffer,
    area: Rect,
    context: &DrawContext<'_>,
    groups: &[CoreGroup<'_>],
    selected: CoreGroup<'_>,
) {
    let (setup, members) = (context.setup(), &selected.group.members);
    let window = widgets::window(0, members.len(), area.height.saturating_sub(2));
    let note = match widgets::window_note(&window, members.len()) {
        note if note.is_empty() => "~ estimate".into(),
        note => note,
    };
    let inner =
        widgets::pane(buffer, area, &format!("Events of group {}", selected.label()), &note, false);
    let all = groups.iter().flat_map(|one| &one.group.members);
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
            context.frame.scaled.counter(*member, &[], Some(&selected.group.pmu)),
        );
        let seen = count.value.map(|_| format::exact(count.raw as f64 * counter.unit.scale));
        let mut spans = vec![
            Span::raw(widgets::fit(&counter.name, names)),
            coverage(count.counted, count.state == State::Exact, COLUMN),
            right(&format::amount(&counter.unit, seen), COLUMN, theme::PLAIN),
            right(&format::amount(&counter.unit, count.figure()), COLUMN, theme::STRONG),
            Span::raw(" "),
        ];
        spans.extend(hosts(*member, &selected.group.pmu, groups, context.frame));
        widgets::line(buffer, inner, row, spans);
    }
}

/// The groups of one core type that hold an event: `A`, or `A 22% + B 25%` where shares add up to
/// its own. Those that hold it only for a ratio follow in brackets.
fn hosts(
    counter: CounterId,
    pmu: &str,
    groups: &[CoreGroup<'_>],
    frame: &Frame,
) -> Vec<Span<'static>> {
    let (adding, for_ratios): (Vec<&CoreGroup<'_>>, Vec<_>) = groups
        .iter()
        .filter(|host| host.group.pmu == pmu && host.group.members.contains(&counter))
        .partition(|host| host.adds_to(counter));
    let mut spans = Vec::new();
    for host in &adding {
        spans.push(faint(if spans.is_empty() { " " } else { " + " }));
        spans.push(Span::styled(host.label(), host.colour()));
        if adding.len() > 1 {
            spans.push(Span::raw(format!(" {}", format::counted(host.measured(frame)))));
        }
    }
    for host in for_ratios {
        spans.push(faint(format!(" ({})", host.label())));
    }
    spans
}
