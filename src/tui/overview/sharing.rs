//! The Multiplex pane: for how much of the time each group held its counters.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::chart;
use crate::analysis::frame::Frame;
use crate::analysis::setup::{Setup, group_label};
use crate::events::Domain;
use crate::text;
use crate::tui::format::{self, faint, right};
use crate::tui::scene::{Explanation, Scene};
use crate::tui::{theme, widgets};

/// The share of time of the group that got least.
pub fn least_counted(frame: &Frame) -> Option<f64> {
    let shares =
        frame.setup.core_groups().filter_map(|(index, _)| frame.scaled.group(index).counted());
    shares.reduce(f64::min)
}

pub fn height(scene: &Scene<'_>) -> u16 {
    5 + scene.setup().core_groups().count().min(1000) as u16
}

fn summary(setup: &Setup) -> String {
    if setup.core_groups().next().is_none() {
        return "Nothing takes turns: only hardware events compete for counters.".into();
    }
    let contention =
        setup.cores.iter().map(|core| core.contention.as_str()).filter(|words| !words.is_empty());
    text::printable(&contention.map(format::sentence).collect::<Vec<_>>().join(" "))
}

pub fn draw(buffer: &mut Buffer, area: Rect, scene: &Scene<'_>, focused: bool) {
    let (setup, frame) = (scene.setup(), scene.frame);
    let mut rows: Vec<_> = (setup.core_groups().enumerate())
        .map(|(position, (index, _))| {
            (Span::styled(format!("{:3}", group_label(position)), theme::series(position)), index)
        })
        .collect();
    let note = match setup.as_given {
        _ if rows.is_empty() => "",
        true => "as given",
        false => "planned",
    };
    let inner = widgets::pane(buffer, area, "Multiplex", note, focused);
    if rows.is_empty() {
        let software = setup.groups.iter().find(|group| group.domain == Domain::Software);
        rows.extend(software.map(|group| (Span::raw("Software "), group.id)));
    }
    let room = usize::from(inner.height);
    let hidden = if rows.len() > room { rows.len() + 1 - room.max(1) } else { 0 };
    rows.truncate(rows.len() - hidden);
    let under = widgets::below(inner, rows.len() as u16);
    for (y, (label, index)) in (0..).zip(rows) {
        let share = frame.scaled.group(index).counted();
        let mut gauge = usize::from(inner.width).saturating_sub(label.width() + 5);
        let members =
            setup.group(index).members.iter().map(|member| setup.counters[*member].name.as_str());
        let names = (gauge > 48).then(|| {
            faint(format!("  {}", text::printable(&members.collect::<Vec<_>>().join(", "))))
        });
        gauge = if names.is_some() { gauge / 3 } else { gauge };
        let style = share.map_or(theme::FAINT, theme::counted);
        let [filled, rest] = widgets::bar(share.unwrap_or(0.0), gauge, style);
        let number = right(&share.map_or("idle".into(), text::share), 5, style);
        widgets::line(
            buffer,
            inner,
            y,
            [label, filled, rest, number].into_iter().chain(names).collect::<Vec<_>>(),
        );
    }
    let words = if hidden > 0 { format!("and {hidden} more") } else { summary(setup) };
    widgets::excerpt(buffer, under, &words, theme::FAINT);
}

pub fn chart(buffer: &mut Buffer, area: Rect, scene: &Scene<'_>) {
    let title = ("Share of the least counted group", theme::CAUTION);
    chart::draw(buffer, area, scene, title, least_counted, text::share);
}

pub fn explain(scene: &Scene<'_>) -> Explanation {
    let mut paragraphs = vec![
        "A core has only a few counters. When more events are wanted, the kernel lets groups of them \
         take turns. Each count is then scaled up to the whole interval, and marked ~ as an estimate."
            .into(),
        summary(scene.setup()),
    ];
    paragraphs.extend(least_counted(scene.frame).map(|share| match share {
        1.0.. => "Every group was counted all the time, so nothing was scaled.".into(),
        _ => format!(
            "The group with least time was counted for {} of it. Fewer events give better figures; \
             the Multiplex view shows who competes with whom.",
            text::share(share)
        ),
    }));
    Explanation { title: "Multiplex".into(), paragraphs }
}
