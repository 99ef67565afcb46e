//! The Cost view: what a read costs, and what counting costs a workload.

mod overhead;
mod reads;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::read_cost;
use crate::probes::overhead::{Mode, Workload};
use crate::sampler::OrderId;
use crate::tui::context::DrawContext;
use crate::tui::editing::Edit;
use crate::tui::keys::{self, Action, Section, Tab};
use crate::tui::order::{Benchmark, Order, Outbox, Reply};
use crate::tui::state::State;
use crate::tui::view::{Explanation, View};
use crate::tui::widgets::{below, split_left, split_top};
use crate::tui::{theme, widgets};
use crate::{format, probes, text};

/// From this width on, the histograms have a column of their own.
const ROOM_FOR_SIDE: u16 = 110;
/// From this height on, blank rows set the groups of bars apart.
const ROOM_FOR_AIR: u16 = 42;
const SMALLEST_CHART: u16 = 6;

#[derive(Debug)]
pub struct CostView {
    reads: probes::cost::Report,
    overhead: probes::overhead::Report,
    failures: Vec<(Benchmark, String)>,
    /// The number of events whose reads are shown.
    event_count: usize,
    /// In the rows of the reads, followed by those of the overhead.
    cursor: usize,
    running: Option<(OrderId, Benchmark)>,
    /// Each starts when the one before it has ended.
    waiting: &'static [Benchmark],
    /// The benchmark of reads that was ordered last.
    latest_reads: Option<Benchmark>,
}

enum Selected<'a> {
    Read(&'a probes::cost::Row),
    Overhead(&'a probes::overhead::Row),
}

impl Default for CostView {
    fn default() -> Self {
        Self {
            reads: probes::cost::Report::blank(vec![2]),
            overhead: blank_overhead(),
            failures: Vec::new(),
            event_count: 2,
            cursor: reads::USUAL,
            running: None,
            waiting: &[],
            latest_reads: None,
        }
    }
}

fn blank_overhead() -> probes::overhead::Report {
    probes::overhead::Report::blank(&Workload::BUILT_IN, &Mode::ALL)
}

fn full_form(benchmark: Benchmark) -> Benchmark {
    if benchmark == Benchmark::QuickReads { Benchmark::Reads } else { benchmark }
}

impl View for CostView {
    fn tab(&self) -> Tab {
        Tab::COST
    }

    fn keys(&self, _: &State) -> &'static [Section] {
        &[keys::COST]
    }

    fn act(&mut self, action: Action, _: &State, outbox: &mut Outbox) -> Option<Edit> {
        match action {
            Action::Move(motion) => self.cursor = motion.from(self.cursor(), self.row_count()),
            Action::NextEventCount => {
                let counts = &self.reads.widths;
                let next = counts.iter().find(|count| **count > self.event_count);
                self.event_count = *next.unwrap_or(&counts[0]);
            }
            Action::Benchmarks(_) if self.runs_on_request() => {
                self.waiting = &[];
                outbox.order(Order::StopBenchmark);
            }
            Action::Benchmarks(benchmarks) => self.start(benchmarks, outbox),
            _ => {}
        }
        None
    }

    /// A recording would not say which of its intervals a benchmark disturbed.
    fn opened(&mut self, state: &State, outbox: &mut Outbox) {
        let is_recording = state.live().is_some_and(|live| live.recording);
        if self.latest_reads.is_none() && self.running.is_none() && !is_recording {
            self.start(&[Benchmark::QuickReads], outbox);
        }
    }

    fn receive(&mut self, id: OrderId, reply: &Reply, outbox: &mut Outbox) {
        let Some((_, benchmark)) = self.running.filter(|(running, _)| *running == id) else {
            return;
        };
        match reply {
            Reply::Reads(report) => {
                self.reads.clone_from(report);
                if !self.reads.widths.contains(&self.event_count) {
                    self.event_count = self.reads.usual_width();
                }
            }
            Reply::Overhead(report) => self.overhead.clone_from(report),
            Reply::Refused(reason) => {
                self.failures.push((full_form(benchmark), reason.clone()));
                self.order_next(outbox);
            }
            Reply::Done => self.order_next(outbox),
            _ => {}
        }
    }

    fn runs_benchmark(&self) -> bool {
        self.running.is_some()
    }

    fn explain(&self, state: &State) -> Option<Explanation> {
        let (benchmark, mut explanation) = match self.selected() {
            Selected::Read(row) => {
                (Benchmark::Reads, reads::explain(&self.reads, row, self.event_count))
            }
            Selected::Overhead(row) => {
                (Benchmark::Overhead, overhead::explain(&self.overhead, row))
            }
        };
        if let Some(failure) = self.failure(benchmark) {
            explanation.paragraphs.insert(0, format::sentence(failure));
        }
        let caveat = if state.is_live() {
            "The monitor goes on counting meanwhile, and marks each interval in which a benchmark \
             ran. If it counts whole CPUs, its counters run in every mode too; `pmcwatch cost` and \
             `pmcwatch overhead` measure without them."
        } else {
            "The benchmarks measure this machine, and not the one that was recorded."
        };
        explanation.paragraphs.push(caveat.into());
        Some(explanation)
    }

    fn draw(&self, buffer: &mut Buffer, area: Rect, state: &State) {
        let area = below(area, u16::from(area.height > 30));
        let (has_side, is_airy) = (area.width >= ROOM_FOR_SIDE, area.height >= ROOM_FOR_AIR);
        let (for_reads, for_overhead) = (reads::height(is_airy), overhead::height(is_airy));
        let spare = area.height.saturating_sub(for_reads + for_overhead);
        let side_width = if has_side { (area.width / 3).min(60) } else { 0 };
        let (lists, side) = split_left(area, area.width - side_width);
        let (upper, lower) = split_top(lists, for_reads + spare.min(5));
        let (lower, rest) = split_top(lower, for_overhead + 1);
        self.draw_reads(buffer, upper, state, (is_airy, !has_side));
        self.draw_overhead(buffer, lower, state, is_airy);

        let (detail, own) = split_top(side, upper.height);
        let detail = split_top(detail, detail.height.saturating_sub(1)).0;
        match self.selected() {
            Selected::Read(row) => reads::detail(buffer, detail, &self.reads, row),
            Selected::Overhead(row) => overhead::detail(buffer, detail, &self.overhead, row),
        }
        if let Some(context) = state.context() {
            draw_own_reads(buffer, split_top(own, for_overhead).0, &context);
            if rest.height >= SMALLEST_CHART {
                read_cost::chart(buffer, Rect { width: area.width, ..rest }, &context);
            }
        }
    }
}

fn draw_own_reads(buffer: &mut Buffer, area: Rect, context: &DrawContext<'_>) {
    let title = if context.replaying { "The recorder's reads" } else { "The monitor's reads" };
    read_cost::draw(buffer, area, context, title, false);
}

impl CostView {
    fn start(&mut self, benchmarks: &'static [Benchmark], outbox: &mut Outbox) {
        if benchmarks.contains(&Benchmark::Reads) {
            self.reads = probes::cost::Report::blank(self.reads.widths.clone());
        }
        if benchmarks.contains(&Benchmark::Overhead) {
            self.overhead = blank_overhead();
        }
        // The histogram is that of the row under the cursor.
        self.cursor = match (benchmarks[0], self.cursor < reads::ROWS) {
            (Benchmark::Reads, false) => reads::USUAL,
            (Benchmark::Overhead, true) => reads::ROWS + Mode::Attach as usize,
            _ => self.cursor,
        };
        self.failures.retain(|(failed, _)| !benchmarks.contains(failed));
        self.waiting = benchmarks;
        if self.running.is_none() {
            self.order_next(outbox);
        }
    }

    fn runs_on_request(&self) -> bool {
        let runs = self.running.is_some_and(|(_, running)| running != Benchmark::QuickReads);
        runs || !self.waiting.is_empty()
    }

    fn order_next(&mut self, outbox: &mut Outbox) {
        self.running = None;
        if let Some(next) = self.waiting.split_off_first() {
            self.running = Some((outbox.order(Order::Benchmark(*next)), *next));
            if *next != Benchmark::Overhead {
                self.latest_reads = Some(*next);
            }
        }
    }

    fn is_pending(&self, benchmark: Benchmark) -> bool {
        self.running.is_some_and(|(_, running)| full_form(running) == benchmark)
            || self.waiting.contains(&benchmark)
    }

    /// Until then, the lower half has no rows.
    fn has_overhead(&self) -> bool {
        self.overhead.progress > 0.0 || self.is_pending(Benchmark::Overhead)
    }

    fn row_count(&self) -> usize {
        reads::ROWS + if self.has_overhead() { self.overhead.rows.len() } else { 0 }
    }

    fn cursor(&self) -> usize {
        if self.cursor < self.row_count() { self.cursor } else { reads::USUAL }
    }

    fn selected(&self) -> Selected<'_> {
        match reads::rows(&self.reads, self.event_count).get(self.cursor()) {
            Some(row) => Selected::Read(row),
            None => Selected::Overhead(&self.overhead.rows[self.cursor() - reads::ROWS]),
        }
    }

    fn failure(&self, benchmark: Benchmark) -> Option<&str> {
        let mut failures = self.failures.iter();
        failures.find(|(failed, _)| *failed == benchmark).map(|(_, reason)| reason.as_str())
    }

    /// For a pane's rule: how far its benchmark is, or else `settled`.
    fn status(&self, benchmark: Benchmark, progress: f64, settled: String) -> String {
        let pending = self.is_pending(benchmark);
        match progress {
            1.0.. => settled,
            _ if self.failure(benchmark).is_some() => "failed".into(),
            ..=0.0 if pending => "waiting".into(),
            ..=0.0 => format!("press {}", if benchmark == Benchmark::Reads { 'c' } else { 'o' }),
            _ if pending => format!("running {:.0}%", progress * 100.0),
            _ => format!("stopped at {:.0}%", progress * 100.0),
        }
    }

    fn draw_reads(
        &self,
        buffer: &mut Buffer,
        area: Rect,
        state: &State,
        (is_airy, with_histogram): (bool, bool),
    ) {
        let report = &self.reads;
        let title = format!("Read cost, {}", text::plural(self.event_count, "event"));
        let settled = match self.latest_reads {
            Some(Benchmark::QuickReads) => "a first look".into(),
            _ => text::plural(report.rounds as usize, "round"),
        };
        let events = if report.rounds > 0 && !report.hardware { "software events" } else { "" };
        let note = widgets::join_notes([
            if state.is_live() { "self-measured" } else { "this machine" }.into(),
            events.into(),
            self.status(Benchmark::Reads, report.progress, settled),
        ]);
        let cursor = Some(self.cursor()).filter(|cursor| *cursor < reads::ROWS);
        let inner = widgets::pane(buffer, area, &title, &note, cursor.is_some());
        if let Some(why) = self.failure(Benchmark::Reads) {
            return widgets::excerpt(buffer, inner, &format::sentence(why), theme::BAD);
        }
        let (event_count, hotspots) = (self.event_count, &state.hotspots);
        reads::Bars { report, event_count, cursor, is_airy, with_histogram, hotspots }
            .draw(buffer, inner);
    }

    fn draw_overhead(&self, buffer: &mut Buffer, area: Rect, state: &State, is_airy: bool) {
        let (report, cursor) = (&self.overhead, self.cursor().checked_sub(reads::ROWS));
        let settled = text::plural(report.rounds as usize, "round");
        let note = self.status(Benchmark::Overhead, report.progress, settled);
        let inner = widgets::pane(buffer, area, "Slowdown from counting", &note, cursor.is_some());
        if let Some(why) = self.failure(Benchmark::Overhead) {
            widgets::excerpt(buffer, inner, &format::sentence(why), theme::BAD);
        } else if self.has_overhead() {
            let hotspots = &state.hotspots;
            overhead::Bars { report, cursor, is_airy, hotspots }.draw(buffer, inner);
        } else {
            overhead::draw_invitation(buffer, inner, report, state.context());
        }
    }
}
