//! What `stat` prints for each interval, live or from a recording.

mod frames;
mod perf;
mod tables;

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use crate::analysis::frame::Frame;
use crate::analysis::rows::{self, Level, Row, RowTotals};
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::{PerThread, Snapshot};
use crate::analysis::totals::Totals;

/// Past this many, warnings that were given before may be given again.
const REMEMBERED_WARNINGS: usize = 256;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Table,
    Frames,
    /// perf's `-x`, with its separator.
    Csv(String),
    /// perf's `-j`.
    Json,
}

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub format: Format,
    /// The run is cut into intervals, and each is printed with its time.
    pub intervals: bool,
    /// The whole run follows the last interval.
    pub summary: bool,
    pub per_thread: bool,
    pub per_cpu: bool,
    /// The figures go to stderr, so a warning there must not break their format.
    pub on_stderr: bool,
    /// Where a recording came from, for the table's heading.
    pub origin: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Span {
    Run,
    Interval,
    Summary,
}

/// Everything that one block of output shows.
struct Block<'a> {
    frame: &'a Frame,
    span: Span,
    threads: Vec<Row>,
    per_thread: Option<&'a PerThread>,
    /// The CPUs, then their sums.
    cpus: Vec<(Level, Vec<Row>)>,
}

/// Turns samples into text.
#[derive(Debug, Default)]
pub struct Report {
    options: Options,
    text: Vec<u8>,
    told: BTreeSet<String>,
    setup: Option<Arc<Setup>>,
    time_ns: u64,
    totals: Totals,
    row_totals: RowTotals,
}

/// What there is to write.
#[derive(Debug)]
pub struct Printed<'a> {
    pub text: &'a [u8],
    /// For stderr: perf's formats have no place for them.
    pub warnings: Vec<String>,
}

impl Report {
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    pub fn interval(&mut self, setup: Arc<Setup>, sample: &Snapshot) -> io::Result<Printed<'_>> {
        let frame = Frame::new(setup, sample);
        let shows_threads = self.shows_threads();
        if self.options.summary {
            self.totals.add(&frame);
            if self.options.per_cpu || (shows_threads && !frame.setup.target.is_per_cpu()) {
                self.row_totals.add(&frame, sample);
            }
        }
        self.time_ns = frame.time_ns;
        self.print(&Block {
            frame: &frame,
            span: if self.options.intervals { Span::Interval } else { Span::Run },
            threads: if shows_threads { rows::threads(&frame, sample) } else { Vec::new() },
            per_thread: sample.per_thread.as_ref(),
            cpus: self.cpu_rows(&frame.setup, |level| rows::cpus(&frame, sample, level)),
        })
    }

    /// The whole run, if that was asked for and there was an interval.
    pub fn summary(&mut self) -> io::Result<Option<Printed<'_>>> {
        let Some(setup) = self.setup.clone().filter(|_| self.options.summary) else {
            return Ok(None);
        };
        let frame = self.totals.frame(setup, self.time_ns);
        let block = Block {
            frame: &frame,
            span: Span::Summary,
            threads: self.row_totals.threads(),
            per_thread: None,
            cpus: self.cpu_rows(&frame.setup, |level| self.row_totals.cpus(level)),
        };
        self.print(&block).map(Some)
    }

    fn is_perf(&self) -> bool {
        matches!(self.options.format, Format::Csv(_) | Format::Json)
    }

    /// In perf's formats threads take the place of the total, so there they must be asked for.
    fn shows_threads(&self) -> bool {
        self.options.per_thread || !self.is_perf()
    }

    fn cpu_rows(&self, setup: &Setup, rows: impl Fn(Level) -> Vec<Row>) -> Vec<(Level, Vec<Row>)> {
        if !self.options.per_cpu || setup.cpus.is_empty() {
            return Vec::new();
        }
        let sums = [Level::Core, Level::Socket, Level::CoreType].into_iter();
        let levels = [Level::Cpu].into_iter().chain(sums.filter(|_| !self.is_perf()));
        levels.map(|level| (level, rows(level))).collect()
    }

    /// Those of `warnings` that have not been given yet.
    fn news(&mut self, warnings: impl Iterator<Item = String>) -> Vec<String> {
        if self.told.len() > REMEMBERED_WARNINGS {
            self.told.clear();
        }
        warnings.filter(|text| self.told.insert(text.clone())).collect()
    }

    fn print(&mut self, block: &Block<'_>) -> io::Result<Printed<'_>> {
        self.text.clear();
        let mut warnings = Vec::new();
        let (frame, setup) = (block.frame, &block.frame.setup);
        let first = self.setup.replace(setup.clone()).is_none_or(|old| old.serial != setup.serial);
        match self.options.format {
            Format::Frames => frames::write(&mut self.text, block)?,
            Format::Table => {
                let notes = self.news(setup.notes.iter().map(ToString::to_string));
                tables::write(
                    &mut self.text,
                    block,
                    self.options.origin.as_deref(),
                    first,
                    &notes,
                )?;
            }
            Format::Csv(_) | Format::Json => {
                let absences =
                    setup.requested().iter().filter_map(|event| event.unavailable.as_ref());
                // `<not supported>` must do where a reason would be one more line among the figures.
                let has_room = !self.options.on_stderr;
                let reasons =
                    absences.filter(|why| why.is_denial() || has_room).map(ToString::to_string);
                let mut news = self.news(
                    setup
                        .notes
                        .iter()
                        .map(ToString::to_string)
                        .chain(reasons)
                        .chain(frame.warnings.iter().map(ToString::to_string)),
                );
                if !self.options.on_stderr {
                    warnings.append(&mut news);
                }
                perf::write(&mut self.text, block, &self.options.format, &news)?;
            }
        }
        Ok(Printed { text: &self.text, warnings })
    }
}
