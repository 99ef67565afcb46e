//! The Cost view: what a read costs, and what counting costs a workload.

mod job;
mod overhead;
mod reads;

use std::sync::Arc;

use crossterm::event::KeyCode::Char;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

pub use job::Benchmark;

use self::job::Job;
use super::keys::{self, Binding, Motion};
use super::overview::read_cost;
use super::scene::{Explanation, Scene};
use super::{format, widgets};
use crate::probes;
use crate::probes::overhead::{Mode, Workload};

/// The warning on each interval whose figures may hold a benchmark's work.

/// This view's part of the key table.
#[rustfmt::skip]
pub const KEYS: &[Binding] = &[
    Binding { label: "b", hint: "run/stop", help: "Run both benchmarks, or stop the one that runs", keys: &[(Char('b'), keys::Action::Cost(Action::Both))] },
    Binding { label: "c", hint: "reads", help: "Measure what one read costs", keys: &[(Char('c'), keys::Action::Cost(Action::Reads))] },
    Binding { label: "o", hint: "overhead", help: "Measure how much counting slows a workload", keys: &[(Char('o'), keys::Action::Cost(Action::Overhead))] },
    Binding { label: "n", hint: "events", help: "Show the reads of the next number of events", keys: &[(Char('n'), keys::Action::Cost(Action::NextWidth))] },
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Both,
    Reads,
    Overhead,
    NextWidth,
}

/// From a benchmark's thread to the view.
#[derive(Debug)]
pub enum Message {
    Reads(Box<probes::cost::Report>),
    Overhead(Box<probes::overhead::Report>),
    Failed(Benchmark, String),
    Ended,
}

/// Delivers a message to `View::receive`, from any other thread.
pub type Post = Arc<dyn Fn(Message) + Send + Sync>;

/// Dropping it ends its benchmarks.
#[derive(Debug)]
pub struct View {
    reads: probes::cost::Report,
    overhead: probes::overhead::Report,
    failures: Vec<(Benchmark, String)>,
    /// The number of events whose reads are shown.
    width: usize,
    /// In the rows of the reads, followed by those of the overhead.
    cursor: usize,
    job: Option<Job>,
}

enum Selected<'a> {
    Read(&'a probes::cost::Row),
    Overhead(&'a probes::overhead::Row),
}

impl Default for View {
    fn default() -> Self {
        Self {
            reads: probes::cost::Report::blank(vec![2]),
            overhead: probes::overhead::Report::blank(&Workload::BUILT_IN, &Mode::ALL),
            failures: Vec::new(),
            width: 2,
            cursor: 1,
            job: None,
        }
    }
}

impl View {
    pub fn act(&mut self, action: Action, post: &Post) {
        match (action, &self.job) {
            (Action::NextWidth, _) => {
                let widths = &self.reads.widths;
                self.width =
                    *widths.iter().find(|width| **width > self.width).unwrap_or(&widths[0]);
            }
            (_, Some(job)) => job.stop(),
            (Action::Both, None) => self.start(&[Benchmark::Reads, Benchmark::Overhead], post),
            (Action::Reads, None) => self.start(&[Benchmark::Reads], post),
            (Action::Overhead, None) => self.start(&[Benchmark::Overhead], post),
        }
    }

    fn start(&mut self, benchmarks: &'static [Benchmark], post: &Post) {
        let blank = Self::default();
        if benchmarks.contains(&Benchmark::Reads) {
            self.reads = probes::cost::Report::blank(self.reads.widths.clone());
        }
        if benchmarks.contains(&Benchmark::Overhead) {
            self.overhead = blank.overhead;
        }
        // On a short screen, only the list that has the cursor shows all its rows.
        self.cursor = match (benchmarks[0], self.selected()) {
            (Benchmark::Reads, Selected::Overhead(_)) => blank.cursor,
            (Benchmark::Overhead, Selected::Read(_)) => {
                self.read_rows().len() + Mode::Attach as usize
            }
            _ => self.cursor,
        };
        self.failures.retain(|(failed, _)| !benchmarks.contains(failed));
        match Job::start(benchmarks, post.clone()) {
            Ok(job) => self.job = Some(job),
            Err(error) => self.failures.push((benchmarks[0], format!("no thread starts: {error}"))),
        }
    }

    pub fn receive(&mut self, message: Message) {
        match message {
            Message::Reads(report) => {
                self.reads = *report;
                if !self.reads.widths.contains(&self.width) {
                    self.width = self.reads.usual_width();
                }
            }
            Message::Overhead(report) => self.overhead = *report,
            Message::Failed(benchmark, reason) => self.failures.push((benchmark, reason)),
            Message::Ended => self.job = None,
        }
    }

    /// While this holds, the monitor marks its intervals as disturbed.
    pub fn is_running(&self) -> bool {
        self.job.is_some()
    }

    pub fn go(&mut self, motion: Motion, _scene: &Scene<'_>) {
        self.cursor = motion.from(self.cursor, self.read_rows().len() + self.overhead.rows.len());
    }

    fn read_rows(&self) -> Vec<&probes::cost::Row> {
        let mut rows: Vec<_> = self.reads.rows_of(self.width).collect();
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
        let pending = self.job.as_ref().is_some_and(|job| job.includes(benchmark));
        match progress {
            1.0.. => settled,
            _ if self.failure(benchmark).is_some() => "failed".into(),
            ..=0.0 if pending => "waiting".into(),
            ..=0.0 => format!("press {}", if benchmark == Benchmark::Reads { 'c' } else { 'o' }),
            _ if pending => format!("running {:.0}%", progress * 100.0),
            _ => format!("stopped at {:.0}%", progress * 100.0),
        }
    }

    pub fn explain(&self, scene: &Scene<'_>) -> Explanation {
        let (benchmark, mut explanation) = match self.selected() {
            Selected::Read(row) => (Benchmark::Reads, reads::explain(&self.reads, row, self.width)),
            Selected::Overhead(row) => {
                (Benchmark::Overhead, overhead::explain(&self.overhead, row))
            }
        };
        explanation.paragraphs.splice(..0, self.failure(benchmark).map(format::sentence));
        explanation.paragraphs.push(match scene.replaying {
            true => {
                "The benchmarks measure this machine, and not the one that was recorded.".into()
            }
            false => "The monitor goes on counting meanwhile, and marks each interval in which a \
                      benchmark ran. If it counts whole CPUs, its counters run in every mode too; \
                      `pmcwatch cost` and `pmcwatch overhead` measure without them."
                .into(),
        });
        explanation
    }

    pub fn draw(&self, buffer: &mut Buffer, area: Rect, scene: &Scene<'_>) {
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
        reads::draw(buffer, upper, self, &rows);
        overhead::draw(buffer, lower, self, self.cursor.checked_sub(rows.len()));

        let (detail, live) =
            widgets::split_top(side, top.max(side.height * 3 / 5).min(side.height * 2 / 3));
        match selected {
            Selected::Read(row) => reads::detail(buffer, detail, &self.reads, row),
            Selected::Overhead(row) => overhead::detail(buffer, detail, &self.overhead, row),
        }
        read_cost::draw(buffer, live, scene, false);
        buffer.set_style(widgets::split_top(live, 1).0, Style::reset());
        let title = if scene.replaying { "The recorder's reads" } else { "The monitor's reads" };
        widgets::pane(buffer, live, title, if scene.replaying { "" } else { "live" }, false);
    }
}
