//! The Cost view: what a read costs, and what counting costs a workload.

mod overhead;
mod reads;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::read_cost;
use crate::probes::overhead::{Mode, Workload};
use crate::sampler::OrderId;
use crate::tui::editing::Edit;
use crate::tui::keys::{self, Action, Section, Tab};
use crate::tui::order::{Benchmark, Order, Outbox, Reply};
use crate::tui::state::State;
use crate::tui::view::{self, Explanation, View};
use crate::tui::{theme, widgets};
use crate::{format, probes, text};

/// Where the cursor starts: on the group read, which is what the monitor does.
const USUAL_READ: usize = 1;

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
            cursor: USUAL_READ,
            running: None,
            waiting: &[],
        }
    }
}

fn blank_overhead() -> probes::overhead::Report {
    probes::overhead::Report::blank(&Workload::BUILT_IN, &Mode::ALL)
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
            Action::Move(motion) => {
                let rows = self.read_rows().len() + self.overhead.rows.len();
                self.cursor = motion.from(self.cursor, rows);
            }
            Action::NextEventCount => {
                let counts = &self.reads.widths;
                let next = counts.iter().find(|count| **count > self.event_count);
                self.event_count = *next.unwrap_or(&counts[0]);
            }
            Action::Benchmarks(_) if self.running.is_some() => {
                self.waiting = &[];
                outbox.order(Order::StopBenchmark);
            }
            Action::Benchmarks(benchmarks) => self.start(benchmarks, outbox),
            _ => {}
        }
        None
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
                self.failures.push((benchmark, reason.clone()));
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
        let Some(context) = state.context() else {
            return view::draw_no_interval(buffer, area, state);
        };
        let area = widgets::below(area, u16::from(area.height > 30));
        let (lists, side) = widgets::split_left(area, area.width - (area.width / 3).min(60));
        let (rows, selected) = (self.read_rows(), self.selected());
        // Each list has a rule and headings above it.
        let (for_reads, for_overhead) =
            (rows.len() as u16 + 2, self.overhead.rows.len() as u16 + 2);
        let top = match (lists.height.checked_sub(for_reads + for_overhead), &selected) {
            (Some(spare), _) => for_reads + spare.div_ceil(2),
            (None, Selected::Read(_)) => (lists.height * 2 / 3).min(for_reads),
            (None, _) => lists.height.saturating_sub(for_overhead).max(lists.height / 4),
        };
        let (upper, lower) = widgets::split_top(lists, top);
        self.draw_reads(buffer, upper, &rows);
        self.draw_overhead(buffer, lower, self.cursor.checked_sub(rows.len()));

        let (detail, own) =
            widgets::split_top(side, top.max(side.height * 3 / 5).min(side.height * 2 / 3));
        match selected {
            Selected::Read(row) => reads::detail(buffer, detail, &self.reads, row),
            Selected::Overhead(row) => overhead::detail(buffer, detail, &self.overhead, row),
        }
        read_cost::draw(buffer, own, &context, false);
        buffer.set_style(widgets::split_top(own, 1).0, Style::reset());
        let (title, note) = if state.is_live() {
            ("The monitor's reads", "live")
        } else {
            ("The recorder's reads", "")
        };
        widgets::pane(buffer, own, title, note, false);
    }
}

impl CostView {
    fn start(&mut self, benchmarks: &'static [Benchmark], outbox: &mut Outbox) {
        if benchmarks.contains(&Benchmark::Reads) {
            self.reads = probes::cost::Report::blank(self.reads.widths.clone());
        }
        if benchmarks.contains(&Benchmark::Overhead) {
            self.overhead = blank_overhead();
        }
        // On a short screen, only the list that has the cursor shows all its rows.
        self.cursor = match (benchmarks[0], self.selected()) {
            (Benchmark::Reads, Selected::Overhead(_)) => USUAL_READ,
            (Benchmark::Overhead, Selected::Read(_)) => {
                self.read_rows().len() + Mode::Attach as usize
            }
            _ => self.cursor,
        };
        self.failures.retain(|(failed, _)| !benchmarks.contains(failed));
        self.waiting = benchmarks;
        self.order_next(outbox);
    }

    fn order_next(&mut self, outbox: &mut Outbox) {
        self.running = None;
        if let Some(next) = self.waiting.split_off_first() {
            self.running = Some((outbox.order(Order::Benchmark(*next)), *next));
        }
    }

    fn read_rows(&self) -> Vec<&probes::cost::Row> {
        let mut rows: Vec<_> = self.reads.rows_of(self.event_count).collect();
        rows.sort_by_key(|row| !reads::has_bar(row));
        rows
    }

    fn selected(&self) -> Selected<'_> {
        let reads = self.read_rows();
        match reads.get(self.cursor) {
            Some(row) => Selected::Read(row),
            None => Selected::Overhead(&self.overhead.rows[self.cursor - reads.len()]),
        }
    }

    fn failure(&self, benchmark: Benchmark) -> Option<&str> {
        let mut failures = self.failures.iter();
        failures.find(|(failed, _)| *failed == benchmark).map(|(_, reason)| reason.as_str())
    }

    /// For a pane's rule: how far its benchmark is, or else `settled`.
    fn status(&self, benchmark: Benchmark, progress: f64, settled: String) -> String {
        let pending = self.running.is_some_and(|(_, running)| running == benchmark)
            || self.waiting.contains(&benchmark);
        match progress {
            1.0.. => settled,
            _ if self.failure(benchmark).is_some() => "failed".into(),
            ..=0.0 if pending => "waiting".into(),
            ..=0.0 => format!("press {}", if benchmark == Benchmark::Reads { 'c' } else { 'o' }),
            _ if pending => format!("running {:.0}%", progress * 100.0),
            _ => format!("stopped at {:.0}%", progress * 100.0),
        }
    }

    fn draw_reads(&self, buffer: &mut Buffer, area: Rect, rows: &[&probes::cost::Row]) {
        let report = &self.reads;
        let title = format!("Read cost, {}", text::plural(self.event_count, "event"));
        let settled =
            if report.hardware { format!("CPU {}", report.cpu) } else { "software".into() };
        let status = self.status(Benchmark::Reads, report.progress, settled);
        let cursor = (self.cursor < rows.len()).then_some(self.cursor);
        let note = format!("self-measured · {status}");
        let inner = widgets::pane(buffer, area, &title, &note, cursor.is_some());
        match self.failure(Benchmark::Reads) {
            Some(why) => widgets::excerpt(buffer, inner, &format::sentence(why), theme::BAD),
            None => reads::draw(buffer, inner, report, rows, self.event_count, cursor),
        }
    }

    fn draw_overhead(&self, buffer: &mut Buffer, area: Rect, cursor: Option<usize>) {
        let report = &self.overhead;
        let settled = text::plural(report.rounds as usize, "round");
        let note = self.status(Benchmark::Overhead, report.progress, settled);
        let inner = widgets::pane(buffer, area, "Slowdown from counting", &note, cursor.is_some());
        match self.failure(Benchmark::Overhead) {
            Some(why) => widgets::excerpt(buffer, inner, &format::sentence(why), theme::BAD),
            None => overhead::draw(buffer, inner, report, cursor),
        }
    }
}
