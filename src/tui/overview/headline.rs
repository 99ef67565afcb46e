//! The few figures to read first.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::{sharing, topdown};
use crate::analysis::figures::Figure;
use crate::analysis::frame::Frame;
use crate::analysis::setup::Setup;
use crate::message::Message;
use crate::text;
use crate::tui::format::{self, ABSENT, faint};
use crate::tui::scene::Scene;
use crate::tui::{theme, widgets};

const NARROWEST: u16 = 15;

struct Tile<'a> {
    label: &'a str,
    value: Option<String>,
    style: Style,
    trend: Trend<'a>,
}

type Reader<'a> = Box<dyn Fn(&Frame) -> Option<f64> + 'a>;

enum Trend<'a> {
    /// With the top of its scale, or 0 for its own peak.
    Line(Reader<'a>, f64),
    Words(String),
}

pub fn draw(buffer: &mut Buffer, area: Rect, scene: &Scene<'_>) {
    let mut tiles = tiles(scene);
    let monitor = monitor(scene);
    tiles.truncate(usize::from(area.width / NARROWEST).clamp(2, 6) - 1);
    tiles.push(monitor);
    let area = widgets::right_of(area, 1);
    let pitch = area.width / tiles.len() as u16;
    for (position, tile) in (0..).zip(tiles) {
        let area = widgets::right_of(area, position * pitch);
        let value = match tile.value {
            Some(value) => Span::styled(value, tile.style.bold()),
            None => faint(ABSENT),
        };
        widgets::line(buffer, area, 0, vec![Span::raw(tile.label), Span::raw(" "), value]);
        let width = usize::from(pitch.saturating_sub(3));
        let under = match tile.trend {
            _ if area.height < 2 => continue,
            Trend::Words(words) => vec![faint(widgets::fit(&words, width + 1))],
            Trend::Line(figure, top) => {
                let values = scene.series(width, figure);
                let top = widgets::peak(&values).max(top);
                let line = Span::styled(widgets::sparkline(&values, top, values.len()), tile.style);
                vec![faint("·".repeat(width - values.len())), line]
            }
        };
        widgets::line(buffer, area, 1, under);
    }
}

fn tiles<'a>(scene: &Scene<'a>) -> Vec<Tile<'a>> {
    let setup = scene.setup();
    let ipc = metric(scene, "IPC", "ipc", theme::ACCENT).unwrap_or_else(|| Tile {
        label: "IPC",
        value: None,
        style: theme::FAINT,
        trend: Trend::Words(why_no_ipc(setup)),
    });
    let rest = [
        metric(scene, "CPUs", "cpus", theme::GOOD),
        bottleneck(scene),
        counted(scene),
        metric(scene, "GHz", "ghz", theme::series(2)),
        rate(scene, "Switch/s", "context-switches", theme::series(1)),
        rate(scene, "Fault/s", "page-faults", theme::series(2)),
    ];
    std::iter::once(ipc).chain(rest.into_iter().flatten()).collect()
}

fn why_no_ipc(setup: &Setup) -> String {
    let inputs = ["instructions", "cycles"].into_iter().filter_map(|name| setup.generic(name));
    match inputs.filter_map(|index| setup.counters[index].unavailable.as_ref()).next() {
        _ if setup.cores.is_empty() => "no PMU here".into(),
        Some(absence) => absence.summary(),
        None => "not asked for".into(),
    }
}

fn metric<'a>(scene: &Scene<'a>, label: &'a str, name: &'a str, style: Style) -> Option<Tile<'a>> {
    let metric = format::countable_metric(scene.setup(), name)?;
    let figure = move |frame: &Frame| frame.figures.metric(&frame.setup, name);
    let value = figure(scene.frame).map(|figure| metric.number(figure));
    let trend = Trend::Line(Box::new(move |frame| Some(figure(frame)?.value)), 0.0);
    Some(Tile { label, value, style, trend })
}

fn rate<'a>(scene: &Scene<'a>, label: &'a str, event: &str, style: Style) -> Option<Tile<'a>> {
    let index = scene.setup().generic(event)?;
    let counter =
        scene.setup().requested().get(index.0).filter(|counter| counter.unavailable.is_none())?;
    let value = Some(format::amount(&counter.unit, scene.frame.rate(index)));
    let trend = Trend::Line(Box::new(move |frame| Some(frame.rate(index)?.value)), 0.0);
    Some(Tile { label, value, style, trend })
}

fn bottleneck<'a>(scene: &Scene<'a>) -> Option<Tile<'a>> {
    let core = topdown::main_core(scene.frame)?;
    let breakdown = scene.frame.figures.cores[core].topdown.as_ref();
    let without = |value: Option<&str>, style, words| Tile {
        label: "Bound",
        value: value.map(Into::into),
        style,
        trend: Trend::Words(String::from(words)),
    };
    let Some(breakdown) = breakdown else { return Some(without(None, theme::FAINT, "no sample")) };
    let Some(node) = breakdown.bottleneck.as_ref().and_then(|node| topdown::named(node.top()))
    else {
        return Some(match breakdown.problem {
            Some(_) => without(Some("invalid"), theme::BAD, "impossible sample"),
            None => without(Some("none"), theme::GOOD, "within limits"),
        });
    };
    let share = Figure { value: breakdown.share(&node.name)?, estimate: breakdown.estimate };
    Some(Tile {
        label: &node.short,
        value: Some(format!("{}{:.0}%", share.mark(), share.value * 100.0)),
        style: topdown::colour(node),
        trend: Trend::Line(Box::new(move |frame| topdown::share(frame, core, node)), 1.0),
    })
}

fn counted<'a>(scene: &Scene<'a>) -> Option<Tile<'a>> {
    scene.setup().core_groups().next()?;
    let least = sharing::least_counted(scene.frame);
    Some(Tile {
        label: "Counted",
        value: least
            .map(|share| format!("{}{}", if share < 1.0 { "≥" } else { "" }, text::share(share))),
        style: theme::counted(least.unwrap_or(1.0)),
        trend: Trend::Line(Box::new(sharing::least_counted), 1.0),
    })
}

fn monitor<'a>(scene: &Scene<'a>) -> Tile<'a> {
    let share = scene.frame.own_cpu_share();
    Tile {
        label: "Monitor",
        value: share.map(|share| format::percent(format::exact(share))),
        style: theme::PLAIN,
        trend: Trend::Words("of one CPU".into()),
    }
}
