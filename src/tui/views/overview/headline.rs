//! The few figures to read first.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::group_shares::least_counted;
use super::topdown::shares;
use crate::analysis::frame::Frame;
use crate::analysis::setup::Setup;
use crate::format::{self, ABSENT};
use crate::message::Message;
use crate::text;
use crate::tui::context::{DrawContext, countable_metric};
use crate::tui::spans::faint;
use crate::tui::views::read_cost;
use crate::tui::{theme, widgets};

const NARROWEST: u16 = 15;
/// Room for `CPUs ~12.0 of 256`.
const NARROWEST_WITH_CPUS: u16 = 18;
/// What the last tile needs beyond its share, for the slowdown of the target.
const SLOWDOWN: u16 = 8;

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

pub fn draw(buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>) {
    let mut tiles = tiles(context);
    let is_one_row = area.height < 2;
    let narrowest = if context.setup().cpus.is_empty() { NARROWEST } else { NARROWEST_WITH_CPUS };
    let extra = if is_one_row && context.slowdown.is_some() { SLOWDOWN } else { 0 };
    let room = area.width.saturating_sub(extra);
    tiles.truncate(usize::from(room / narrowest).clamp(2, 6) - 1);
    tiles.push(monitor(context, is_one_row));
    let area = widgets::right_of(area, 1);
    let pitch = room.saturating_sub(1) / tiles.len() as u16;
    for (position, tile) in (0..).zip(tiles) {
        let area = widgets::right_of(area, position * pitch);
        let value = match tile.value {
            Some(value) => Span::styled(value, tile.style.bold()),
            None => faint(ABSENT),
        };
        widgets::line(buffer, area, 0, vec![Span::raw(text::printable(tile.label) + " "), value]);
        let width = usize::from(pitch.saturating_sub(3));
        let under = match tile.trend {
            _ if is_one_row => continue,
            Trend::Words(words) => vec![faint(widgets::fit(&words, width + 1))],
            Trend::Line(figure, top) => {
                let values = context.series(width, figure);
                let top = widgets::peak(&values).max(top);
                let line = Span::styled(widgets::sparkline(&values, top, values.len()), tile.style);
                vec![faint("·".repeat(width - values.len())), line]
            }
        };
        widgets::line(buffer, area, 1, under);
    }
}

fn tiles<'a>(context: &DrawContext<'a>) -> Vec<Tile<'a>> {
    let setup = context.setup();
    let ipc = metric(context, "IPC", "ipc", theme::ACCENT).unwrap_or_else(|| Tile {
        label: "IPC",
        value: None,
        style: theme::FAINT,
        trend: Trend::Words(why_no_ipc(setup)),
    });
    let rest = [
        cpus(context),
        bottleneck(context),
        counted(context),
        metric(context, "GHz", "ghz", theme::series(2)),
        rate(context, "Switch/s", "context-switches", theme::series(1)),
        rate(context, "Fault/s", "page-faults", theme::series(2)),
    ];
    std::iter::once(ipc).chain(rest.into_iter().flatten()).collect()
}

fn why_no_ipc(setup: &Setup) -> String {
    let inputs = ["instructions", "cycles"].into_iter().filter_map(|name| setup.generic(name));
    match inputs.filter_map(|id| setup.counters[id].unavailable.as_ref()).next() {
        _ if setup.cores.is_empty() => "no PMU here".into(),
        Some(unavailable) => unavailable.summary(),
        None => "not asked for".into(),
    }
}

fn metric<'a>(
    context: &DrawContext<'a>,
    label: &'a str,
    name: &'a str,
    style: Style,
) -> Option<Tile<'a>> {
    let metric = countable_metric(context.setup(), name)?;
    let figure = move |frame: &Frame| frame.figures.metric(&frame.setup, name);
    let value = figure(context.frame).map(|figure| metric.number(figure));
    let trend = Trend::Line(Box::new(move |frame| Some(figure(frame)?.value)), 0.0);
    Some(Tile { label, value, style, trend })
}

/// Its colour says how full the CPUs are, where their number is known.
fn cpus<'a>(context: &DrawContext<'a>) -> Option<Tile<'a>> {
    let (setup, frame) = (context.setup(), context.frame);
    let has_totals = setup.no_totals().is_none();
    let metric = countable_metric(setup, "cpus");
    if has_totals && metric.is_none() {
        return None;
    }
    let busy = move |frame: &Frame| {
        if has_totals {
            return frame.figures.metric(&frame.setup, "cpus");
        }
        Some(format::estimate(frame.period.busy_ns? as f64 / frame.period.elapsed_ns.max(1) as f64))
    };
    let online = setup.cpus.iter().filter(|cpu| cpu.online).count();
    let mut value =
        busy(frame).map(|cpus| metric.map_or(format::ratio(cpus), |it| it.number(cpus)));
    let mut style = theme::series(2);
    if let (Some(value), Some(cpus), 1..) = (&mut value, busy(frame), online) {
        *value += &format!(" of {online}");
        style = theme::load(cpus.value / online as f64);
    }
    let trend = Trend::Line(Box::new(move |frame| Some(busy(frame)?.value)), 0.0);
    Some(Tile { label: "CPUs", value, style, trend })
}

fn rate<'a>(
    context: &DrawContext<'a>,
    label: &'a str,
    event: &str,
    style: Style,
) -> Option<Tile<'a>> {
    let id = context.setup().generic(event)?;
    let counter =
        context.setup().requested().get(id.0).filter(|counter| counter.unavailable.is_none())?;
    let value = Some(format::amount(&counter.unit, context.frame.rate(id)));
    let trend = Trend::Line(Box::new(move |frame| Some(frame.rate(id)?.value)), 0.0);
    Some(Tile { label, value, style, trend })
}

fn bottleneck<'a>(context: &DrawContext<'a>) -> Option<Tile<'a>> {
    let core = context.frame.figures.main_core(context.setup())?;
    let breakdown = shares::breakdown(context.frame, core);
    let without = |value: Option<&str>, style, words| Tile {
        label: "Bound",
        value: value.map(Into::into),
        style,
        trend: Trend::Words(String::from(words)),
    };
    let Some(breakdown) = breakdown else { return Some(without(None, theme::FAINT, "no sample")) };
    let Some(worst) = &breakdown.bottleneck else {
        return Some(match breakdown.problem {
            Some(_) => without(Some("invalid"), theme::BAD, "impossible sample"),
            None => without(Some("none"), theme::GOOD, "within limits"),
        });
    };
    let (node, _) = breakdown.children(None).find(|(node, _)| node.name == worst.top())?;
    Some(Tile {
        label: &node.short,
        value: breakdown.figure(&node.name).map(format::whole_percent),
        style: theme::node(node),
        trend: Trend::Line(Box::new(move |frame| shares::share(frame, core, node)), 1.0),
    })
}

fn counted<'a>(context: &DrawContext<'a>) -> Option<Tile<'a>> {
    context.setup().core_groups().next()?;
    let (frame, least) = (context.frame, least_counted(context.frame));
    let exact = frame.setup.core_groups().all(|(id, _)| frame.scaled.group(id).is_exact());
    let value = least.map(|share| {
        format!("{}{}", if share < 1.0 { "≥" } else { "" }, format::coverage(least, exact))
    });
    let style = theme::counted(least.or(Some(1.0)), exact);
    Some(Tile { label: "Counted", value, style, trend: Trend::Line(Box::new(least_counted), 1.0) })
}

fn monitor<'a>(context: &DrawContext<'a>, is_one_row: bool) -> Tile<'a> {
    let mut value = read_cost::own_cpu_share(context.frame);
    let mut words = String::from("of one CPU");
    if let Some((slowdown, source)) = context.slowdown {
        let slowdown = format::slowdown(slowdown, source);
        words = format!("slowdown {slowdown}");
        if is_one_row && let Some(value) = &mut value {
            *value += &format!(", slows {slowdown}");
        }
    }
    Tile { label: "Monitor", value, style: theme::PLAIN, trend: Trend::Words(words) }
}
