//! The Multiplex pane: for how much of the time each group held its counters.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::analysis::frame::Frame;
use crate::analysis::setup::{Group, Setup};
use crate::events::Domain;
use crate::text;
use crate::tui::context::DrawContext;
use crate::tui::spans::faint;
use crate::tui::view::Explanation;
use crate::tui::views::groups::{self, CoreGroup, SHARE};
use crate::tui::{chart, theme, widgets};

/// From this width on, each bar of a hybrid CPU has its core type beside it.
const ROOM_FOR_CORE_TYPES: u16 = 24;
/// A gauge that would be wider than this leaves two thirds to the names of the events.
const WIDEST_GAUGE: usize = 48;

/// The share of time of the group that got least.
pub fn least_counted(frame: &Frame) -> Option<f64> {
    let shares = frame.setup.core_groups().filter_map(|(id, _)| frame.scaled.group(id).counted());
    shares.reduce(f64::min)
}

/// Over several intervals, so that the panes do not change size with each.
pub fn took_turns_lately(context: &DrawContext<'_>) -> bool {
    let took_turns =
        |frame: &Frame| frame.setup.cores.iter().any(|core| groups::takes_turns(frame, core));
    context.latest(10).any(took_turns)
}

pub fn height(context: &DrawContext<'_>) -> u16 {
    5 + context.setup().core_groups().count().min(1000) as u16
}

fn summary(frame: &Frame) -> String {
    let mut cores: Vec<_> = groups::busy_cores(&frame.setup).collect();
    if cores.is_empty() {
        return "Nothing takes turns: only hardware events compete for counters.".into();
    }
    // A small pane shows only the start, which must explain the short bars.
    cores.sort_by_key(|core| !groups::takes_turns(frame, core));
    cores.iter().map(|core| groups::contention(frame, core)).collect::<Vec<_>>().join(" ")
}

/// Each core group with its label, or without any the software group.
fn rows(setup: &Setup, width: u16) -> Vec<(Span<'static>, &Group)> {
    let core_type = |pmu: &str| text::printable(pmu.trim_start_matches("cpu_"));
    let longest = setup.cores.iter().map(|core| core_type(&core.pmu).len()).max().unwrap_or(0);
    let mut rows = Vec::new();
    for one in CoreGroup::all(setup) {
        let label = if setup.is_hybrid() && width >= ROOM_FOR_CORE_TYPES {
            format!("{:2}{:longest$} ", one.label(), core_type(&one.group.pmu))
        } else {
            format!("{:3}", one.label())
        };
        rows.push((Span::styled(label, one.colour()), one.group));
    }
    if rows.is_empty()
        && let Some(software) = setup.groups.iter().find(|group| group.domain == Domain::Software)
    {
        rows.push((Span::raw("Software "), software));
    }
    rows
}

pub fn draw(buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>, focused: bool) {
    let (setup, frame) = (context.setup(), context.frame);
    let note = match setup.core_groups().next() {
        None => "",
        Some(_) if setup.as_given => "as given",
        Some(_) => "planned",
    };
    let inner = widgets::pane(buffer, area, "Multiplex", note, focused);
    if setup.no_totals().is_some() {
        return widgets::excerpt(buffer, inner, "only single processes are counted", theme::FAINT);
    }
    let mut rows = rows(setup, inner.width);
    let room = usize::from(inner.height);
    let share = |group: &Group| frame.scaled.group(group.id).counted().unwrap_or(1.0);
    if rows.len() > room {
        // The groups that got least say most.
        rows.sort_by(|(_, one), (_, other)| share(one).total_cmp(&share(other)));
    }
    let hidden = if rows.len() > room { rows.len() + 1 - room.max(1) } else { 0 };
    rows.truncate(rows.len() - hidden);
    let under = widgets::below(inner, rows.len() as u16);
    for (y, (label, group)) in (0..).zip(rows) {
        let room = usize::from(inner.width).saturating_sub(label.width() + SHARE);
        let mut spans = vec![label];
        if room > WIDEST_GAUGE {
            spans.extend(groups::gauge(group, frame, room / 3));
            spans.push(faint(format!("  {}", groups::member_names(group, setup))));
        } else {
            spans.extend(groups::gauge(group, frame, room));
        }
        widgets::line(buffer, inner, y, spans);
    }
    let words = if under.height < 3 && !took_turns_lately(context) {
        if under.width >= 19 { "nothing takes turns" } else { "no turns" }.into()
    } else if hidden > 0 {
        format!("and {hidden} more")
    } else {
        summary(frame)
    };
    widgets::excerpt(buffer, under, &words, theme::FAINT);
}

pub fn chart(buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>) {
    let title = ("Share of the least counted group", theme::CAUTION);
    chart::draw(buffer, area, context, title, least_counted, text::share);
}

pub fn explain(context: &DrawContext<'_>) -> Explanation {
    let basics = "A core has only a few counters. When more events are wanted, the kernel lets \
                  groups of them take turns. Each count is then scaled up to the whole interval, \
                  and marked ~ as an estimate.";
    let mut paragraphs = vec![basics.into(), summary(context.frame)];
    match least_counted(context.frame) {
        None => {}
        Some(1.0..) => {
            paragraphs.push("Every group was counted all the time, so nothing was scaled.".into());
        }
        Some(share) => paragraphs.push(format!(
            "The group with least time was counted for {} of it. Fewer events give better \
             figures; the Multiplex view shows who competes with whom.",
            text::share(share)
        )),
    }
    Explanation { title: "Multiplex".into(), paragraphs }
}
