//! The Read cost pane: what the sampler's own reads take.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::chart;
use crate::analysis::frame::Frame;
use crate::text;
use crate::tui::format::{self, ABSENT, faint};
use crate::tui::scene::{Explanation, RecentCost, Scene};
use crate::tui::{theme, widgets};

fn duration(ns: Option<u64>) -> String {
    ns.map_or(ABSENT.into(), |ns| text::nanoseconds(ns as f64))
}

/// The reads of an average tick, their time, and the monitor's share of a CPU.
fn averages(cost: &RecentCost) -> (String, String, String) {
    let ticks = cost.ticks.max(1);
    let share = cost.own_cpu_ns as f64 / cost.elapsed_ns.max(1) as f64;
    let reads = text::plural((cost.reads.count() as f64 / ticks as f64).round() as usize, "read");
    (reads, duration(Some(cost.reads.sum() / ticks)), format::percent(format::exact(share)))
}

pub fn draw(buffer: &mut Buffer, area: Rect, scene: &Scene<'_>, focused: bool) {
    let cost = scene.recent_cost();
    let note = format!("last {}", format::span(cost.elapsed_ns));
    let inner = widgets::pane(buffer, area, "Read cost", &note, focused);
    let strong = |text: String| Span::styled(text, theme::STRONG);
    let reads = &cost.reads;
    let quantiles =
        [("p50 ", reads.quantile(0.5)), ("  p99 ", reads.quantile(0.99)), ("  max ", reads.max())];
    let quantiles = quantiles.into_iter().take(if inner.width >= 34 { 3 } else { 2 });
    let spans: Vec<_> =
        quantiles.flat_map(|(label, ns)| [faint(label), strong(duration(ns))]).collect();
    widgets::line(buffer, inner, 0, spans);

    let (plot, under) = widgets::split_bottom(widgets::below(inner, 1), 2);
    if let (Some(low), Some(high)) = (reads.min(), reads.quantile(0.99)) {
        // Whole decades, so that the scale holds still.
        let decade = |ns: u64| 10u64.pow(ns.max(1).ilog10());
        let range = (decade(low), decade(high).saturating_mul(10));
        widgets::histogram(buffer, plot, reads, range, theme::series(1));
    }
    let (count, time, share) = averages(&cost);
    let tick = if time.len() + count.len() + 8 > under.width.into() { "/tick" } else { " a tick" };
    widgets::line(buffer, under, 0, vec![strong(time), faint(format!("{tick}, {count}"))]);
    widgets::line(buffer, under, 1, vec![strong(share), faint(" CPU in all")]);
}

pub fn chart(buffer: &mut Buffer, area: Rect, scene: &Scene<'_>) {
    let median = |frame: &Frame| frame.cost.median_ns.map(|ns| ns as f64);
    chart::draw(buffer, area, scene, ("Median read", theme::series(1)), median, text::nanoseconds);
}

pub fn explain(scene: &Scene<'_>) -> Explanation {
    let cost = scene.recent_cost();
    let (count, time, share) = averages(&cost);
    let paragraphs = vec![
        "At each tick pmcwatch reads every group of counters with one read() call, and times that call.".into(),
        format!(
            "Over the last {}, half of the reads took at most {} (p50), and 99 in 100 at most {} (p99). \
             The histogram shows them on a logarithmic scale. A tick had {count}, which took {time}.",
            format::span(cost.elapsed_ns),
            duration(cost.reads.quantile(0.5)),
            duration(cost.reads.quantile(0.99)),
        ),
        format!("All of pmcwatch, drawing included, used {share} of one CPU. A longer interval lowers that."),
        "A read is slower when caches have gone cold between ticks, and when it must interrupt another \
         CPU on which the target runs. The Cost view measures the ways of reading side by side."
            .into(),
    ];
    Explanation { title: "Read cost".into(), paragraphs }
}
