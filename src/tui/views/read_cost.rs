//! The Read cost pane: what the sampler's own reads take.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::analysis::frame::Frame;
use crate::analysis::histogram::Histogram;
use crate::format::{self, ABSENT};
use crate::message::Warning;
use crate::text;
use crate::tui::context::DrawContext;
use crate::tui::spans::{faint, strong};
use crate::tui::view::Explanation;
use crate::tui::{chart, theme, widgets};

fn duration(ns: Option<u64>) -> String {
    ns.map_or(ABSENT.into(), |ns| text::nanoseconds(ns as f64))
}

/// The sampler's reads over the latest intervals, since one has too few for a distribution.
#[derive(Debug, Default)]
struct RecentReads {
    reads: Histogram,
    ticks: u64,
    elapsed_ns: u64,
}

impl RecentReads {
    fn of(context: &DrawContext<'_>) -> Self {
        const MAX_TICKS: usize = 100;
        const ENOUGH_READS: u64 = 500;
        // Reads that a benchmark disturbed are shown only for as long as its warning is.
        let disturbed = |frame: &Frame| frame.warnings.contains(&Warning::BenchmarkRan);
        let disturbed_now = context.latest(1).any(disturbed);
        let mut recent = Self::default();
        for frame in context.latest(MAX_TICKS).rev() {
            if disturbed(frame) != disturbed_now || recent.reads.count() >= ENOUGH_READS {
                break;
            }
            recent.reads.merge(&frame.cost.durations);
            recent.ticks += 1;
            recent.elapsed_ns = recent.elapsed_ns.saturating_add(frame.period.elapsed_ns);
        }
        recent
    }

    /// The reads of an average tick and their time, in words.
    fn average_tick(&self) -> (String, String) {
        let ticks = self.ticks.max(1);
        let count = (self.reads.count() as f64 / ticks as f64).round() as usize;
        (text::plural(count, "read"), duration(Some(self.reads.sum() / ticks)))
    }
}

/// All of pmcwatch, over the interval on screen. Every pane shows this one figure.
pub fn own_cpu_share(frame: &Frame) -> Option<String> {
    Some(format::percent(format::exact(frame.own_cpu_share()?)))
}

pub fn draw(
    buffer: &mut Buffer,
    area: Rect,
    context: &DrawContext<'_>,
    title: &str,
    focused: bool,
) {
    let cost = RecentReads::of(context);
    let note = format!("last {}", format::span(cost.elapsed_ns));
    let inner = widgets::pane(buffer, area, title, &note, focused);
    let reads = &cost.reads;
    let quantiles =
        [("p50 ", reads.quantile(0.5)), ("  p99 ", reads.quantile(0.99)), ("  max ", reads.max())];
    let quantiles = quantiles.into_iter().take((usize::from(inner.width + 2) / 12).max(1));
    let spans: Vec<_> =
        quantiles.flat_map(|(label, ns)| [faint(label), strong(duration(ns))]).collect();
    widgets::line(buffer, inner, 0, spans);

    let text_rows = if inner.height > 4 { 2 } else { 1 };
    let (plot, under) = widgets::split_bottom(widgets::below(inner, 1), text_rows);
    if let (Some(low), Some(high)) = (reads.min(), reads.quantile(0.99)) {
        // Whole decades, so that the scale holds still.
        let decade = |ns: u64| 10u64.pow(ns.max(1).ilog10());
        let range = (decade(low), decade(high).saturating_mul(10));
        widgets::histogram(buffer, plot, reads, range, theme::series(1));
    }
    let (count, time) = cost.average_tick();
    let share = own_cpu_share(context.frame).unwrap_or(ABSENT.into());
    let over = format::span(context.frame.period.elapsed_ns);
    let in_reads =
        [format!(" for {count}, each interval"), format!(" for {count}"), "/interval".into()];
    let in_all = [format!(" CPU in all, over {over}"), format!(" CPU over {over}"), " CPU".into()];
    for (y, (figure, wordings)) in (0..).zip([(time, in_reads), (share, in_all)]) {
        // A figure that lost the end of its unit would be a wrong one.
        let room = usize::from(under.width).saturating_sub(figure.chars().count());
        let words = wordings.into_iter().find(|words| words.len() <= room).unwrap_or_default();
        widgets::line(buffer, under, y, vec![strong(figure), faint(words)]);
    }
}

pub fn chart(buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>) {
    let median = |frame: &Frame| frame.cost.median_ns.map(|ns| ns as f64);
    chart::draw(
        buffer,
        area,
        context,
        ("The monitor's median read", theme::series(1)),
        median,
        text::nanoseconds,
    );
}

pub fn explain(context: &DrawContext<'_>) -> Explanation {
    let cost = RecentReads::of(context);
    let (count, time) = cost.average_tick();
    let share = own_cpu_share(context.frame).unwrap_or(ABSENT.into());
    let mut paragraphs = vec![
        "In each interval pmcwatch reads every group of counters with one read() call, and times \
         that call."
            .into(),
        format!(
            "Over the last {}, half of the reads took at most {} (p50), and 99 in 100 at most {} \
             (p99). The histogram shows them on a logarithmic scale. An interval had {count}, \
             which took {time}.",
            format::span(cost.elapsed_ns),
            duration(cost.reads.quantile(0.5)),
            duration(cost.reads.quantile(0.99)),
        ),
        format!(
            "All of pmcwatch, drawing included, used {share} of one CPU over {}. A longer \
             interval lowers that.",
            format::span(context.frame.period.elapsed_ns),
        ),
        "A read is slower when caches have gone cold since the last, and when it must interrupt \
         another CPU on which the target runs. The Cost view measures the ways of reading side by \
         side."
            .into(),
    ];
    if let Some((slowdown, source)) = context.slowdown {
        paragraphs.push(format!(
            "Telling processes apart slows the target by {}. That is an estimate for its busiest \
             CPU, from the rate of context switches and a cost for each that was measured at the \
             start.",
            format::slowdown(slowdown, source)
        ));
    }
    Explanation { title: "Read cost".into(), paragraphs }
}
