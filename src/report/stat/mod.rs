//! What `stat` prints for each interval, live or from a recording.

mod frame_identity;
mod frames;
mod functions;
mod metric_only;
mod perf;
mod perf_lines;
mod perf_table;
mod row_tables;
mod runs;
mod spreads;
mod style;
mod tables;
mod topdown_object;
mod topdown_table;

use std::fmt;
use std::io;
use std::sync::Arc;

use perf_lines::Lines;
pub use style::{CpuSets, Style};

use crate::analysis::frame::Frame;
use crate::analysis::processes::{PerProcess, ProcessSource};
use crate::analysis::repeats::Repeats;
use crate::analysis::rows::{self, Grouping, Level, Row, RowTotals};
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::{CommandTimes, Snapshot};
use crate::analysis::totals::Totals;
use crate::message::{Unavailable, Warning};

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
    /// A run without intervals may have any number of snapshots, so only their sum is printed.
    pub sums: bool,
    pub style: Arc<Style>,
    pub per_thread: bool,
    pub per_process: bool,
    pub per_cgroup: bool,
    pub per_cpu: bool,
    /// The figures go to stderr, so a warning there must not break their format.
    pub on_stderr: bool,
    /// Where a recording came from, for the table's heading.
    pub origin: Option<String>,
    /// The machine that counted. Outside text.
    pub host: Option<String>,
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
    thread_cost: Option<ThreadCost>,
    /// These two have the busiest first.
    processes: Vec<Row>,
    cgroups: Vec<Row>,
    attribution: Option<Attribution>,
    /// The CPUs, then their sums.
    cpus: Vec<(Level, Vec<Row>)>,
    /// Those of the style's sets of CPUs.
    sets: Vec<Row>,
    style: Arc<Style>,
    command_times: Option<CommandTimes>,
    /// The figures are means of these runs.
    repeats: Option<&'a Repeats>,
}

/// What the counters of single threads took.
#[derive(Debug, Clone, Copy, Default)]
struct ThreadCost {
    descriptors: u32,
    cost_ns: u64,
}

/// How the processes were told apart, and at what cost.
#[derive(Debug, Clone, Copy)]
struct Attribution {
    source: ProcessSource,
    descriptors: u32,
    slowdown: Option<f64>,
}

impl Attribution {
    fn of(per_process: &PerProcess) -> Self {
        let PerProcess { source, descriptors, slowdown, .. } = *per_process;
        Self { source, descriptors, slowdown }
    }

    /// The less exact source, and the higher costs.
    fn or_worse(self, later: Self) -> Self {
        Self {
            source: if self.source == ProcessSource::Switches { later.source } else { self.source },
            descriptors: self.descriptors.max(later.descriptors),
            slowdown: self.slowdown.into_iter().chain(later.slowdown).reduce(f64::max),
        }
    }
}

/// Something that is said beside the figures.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Remark {
    Warning(Warning),
    Reason(Unavailable),
}

impl fmt::Display for Remark {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Warning(warning) => warning.fmt(out),
            Self::Reason(reason) => reason.fmt(out),
        }
    }
}

/// Turns snapshots into text.
#[derive(Debug, Default)]
pub struct Report {
    options: Options,
    text: Vec<u8>,
    told: Vec<Remark>,
    setup: Option<Arc<Setup>>,
    time_ns: u64,
    unix_ns: Option<u64>,
    totals: Totals,
    row_totals: RowTotals,
    /// With the most descriptors of any interval.
    total_thread_cost: Option<ThreadCost>,
    worst_attribution: Option<Attribution>,
    command_times: Option<CommandTimes>,
    repeats: Repeats,
    printed_blocks: u64,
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

    pub fn interval(&mut self, setup: Arc<Setup>, snapshot: &Snapshot) -> io::Result<Printed<'_>> {
        let frame = Frame::new(setup, snapshot);
        let shows_threads = self.shows_threads();
        let thread_cost = snapshot.per_thread.as_ref().map(|per_thread| ThreadCost {
            descriptors: per_thread.descriptors,
            cost_ns: per_thread.cost_ns,
        });
        let attribution = snapshot.per_process.as_ref().map(Attribution::of);
        if self.options.summary || self.options.sums {
            self.worst_attribution =
                self.worst_attribution.into_iter().chain(attribution).reduce(Attribution::or_worse);
            self.totals.add(&frame);
            self.row_totals.add(&frame, snapshot);
            if let Some(cost) = thread_cost {
                let total = self.total_thread_cost.get_or_insert_default();
                total.descriptors = total.descriptors.max(cost.descriptors);
                total.cost_ns = total.cost_ns.saturating_add(cost.cost_ns);
            }
        }
        (self.time_ns, self.unix_ns) = (frame.time_ns, snapshot.unix_ns);
        self.command_times = snapshot.command_times;
        if self.options.sums {
            self.setup = Some(frame.setup);
            return Ok(Printed { text: &[], warnings: Vec::new() });
        }
        let grouped = |grouping| rows::processes(&frame, snapshot, grouping);
        self.print(&Block {
            frame: &frame,
            span: if self.options.intervals { Span::Interval } else { Span::Run },
            threads: if shows_threads { rows::threads(&frame, snapshot) } else { Vec::new() },
            thread_cost,
            processes: self.process_rows(Grouping::Process, grouped),
            cgroups: self.process_rows(Grouping::Cgroup, grouped),
            attribution,
            cpus: self.cpu_rows(&frame.setup, |level| rows::cpus(&frame, snapshot, level)),
            sets: self.set_rows(|sets| rows::cpus(&frame, snapshot, sets)),
            style: self.options.style.clone(),
            command_times: if self.options.intervals { None } else { self.command_times },
            repeats: None,
        })
    }

    /// The whole run, if that was asked for and there was an interval.
    pub fn summary(&mut self) -> io::Result<Option<Printed<'_>>> {
        let Some(setup) = self.setup.take_if(|_| self.options.summary || self.options.sums) else {
            return Ok(None);
        };
        let mut frame = self.totals.frame(setup, self.time_ns);
        let repeats = std::mem::take(&mut self.repeats);
        if repeats.runs > 0 {
            repeats.average(&mut frame);
        }
        let grouped = |grouping| self.row_totals.processes(grouping);
        let mut block = Block {
            frame: &frame,
            span: if self.options.sums { Span::Run } else { Span::Summary },
            threads: if self.shows_threads() { self.row_totals.threads() } else { Vec::new() },
            thread_cost: self.total_thread_cost,
            processes: self.process_rows(Grouping::Process, grouped),
            cgroups: self.process_rows(Grouping::Cgroup, grouped),
            attribution: self.worst_attribution,
            cpus: self.cpu_rows(&frame.setup, |level| self.row_totals.cpus(level)),
            sets: self.set_rows(|sets| self.row_totals.cpus(sets)),
            style: self.options.style.clone(),
            command_times: self.command_times,
            repeats: None,
        };
        if repeats.runs > 0 {
            block.average_rows(&repeats);
        }
        self.print(&block).map(Some)
    }

    fn is_perf(&self) -> bool {
        match self.options.format {
            Format::Csv(_) | Format::Json => true,
            Format::Table => self.options.style.as_perf || self.options.style.metric_only,
            Format::Frames => false,
        }
    }

    /// In perf's formats threads take the place of the total, so there they must be asked for.
    fn shows_threads(&self) -> bool {
        self.options.per_thread || !self.is_perf()
    }

    fn process_rows(&self, grouping: Grouping, rows: impl Fn(Grouping) -> Vec<Row>) -> Vec<Row> {
        let Options { per_process, per_cgroup, .. } = self.options;
        let is_shown = match (&self.options.format, grouping) {
            // Both kinds, so that a replay needs no flag to give the frames of the live run.
            (Format::Frames, _) => true,
            (_, Grouping::Cgroup) => per_cgroup,
            (Format::Table, _) => per_process || !per_cgroup,
            (Format::Csv(_) | Format::Json, _) => per_process,
        };
        if is_shown { busiest_first(rows(grouping)) } else { Vec::new() }
    }

    fn cpu_rows(&self, setup: &Setup, rows: impl Fn(Level) -> Vec<Row>) -> Vec<(Level, Vec<Row>)> {
        // perf's formats say how many CPUs of a set count each event.
        let counts_cpus = self.is_perf() && self.options.style.cpu_sets.is_some();
        if !(self.options.per_cpu || counts_cpus) || setup.cpus.is_empty() {
            return Vec::new();
        }
        let mut levels = vec![Level::Cpu];
        if !self.is_perf() {
            levels.extend([Level::Core, Level::Socket, Level::CoreType]);
        }
        levels.into_iter().map(|level| (level, rows(level))).collect()
    }

    fn print(&mut self, block: &Block<'_>) -> io::Result<Printed<'_>> {
        self.text.clear();
        let setup = &block.frame.setup;
        let first = self.setup.replace(setup.clone()).is_none_or(|old| old.serial != setup.serial);
        let mut warnings = Vec::new();
        match self.options.format {
            Format::Frames => {
                frames::write(&mut self.text, block, self.options.host.as_deref(), self.unix_ns)?
            }
            Format::Table if !self.is_perf() => {
                let remarks = self.table_remarks(block, first);
                tables::write(&mut self.text, block, self.options.origin.as_deref(), &remarks)?;
            }
            _ => warnings = self.print_as_perf(block)?,
        }
        self.printed_blocks += 1;
        Ok(Printed { text: &self.text, warnings })
    }

    /// Gives the warnings that are for stderr.
    fn print_as_perf(&mut self, block: &Block<'_>) -> io::Result<Vec<String>> {
        let mut remarks = self.perf_remarks(block.frame);
        let (lines, format, out) = (Lines::new(block), &self.options.format, &mut self.text);
        if block.style.metric_only {
            metric_only::write(out, &lines, format, self.printed_blocks)?;
        } else if *format == Format::Table {
            perf_table::write(out, &lines, self.printed_blocks)?;
        } else {
            perf::write(out, &lines, format)?;
        }
        if block.style.as_perf {
            for remark in &remarks {
                log::debug!("{remark}");
            }
            // perf too complains of an event that is forbidden, but says nothing else.
            let refusals = reasons(lines.setup()).filter(|why| {
                matches!(why, Unavailable::NeedsPrivilege(_) | Unavailable::NotAllowed(_))
            });
            let refusals: Vec<String> = refusals.map(ToString::to_string).collect();
            remarks.retain(|remark| refusals.contains(remark));
        } else if self.options.on_stderr {
            perf::write_warnings(out, format, &std::mem::take(&mut remarks))?;
        }
        Ok(remarks)
    }

    /// What holds for a whole run is said in its `first` table, and again in the summary.
    fn table_remarks(&mut self, block: &Block<'_>, first: bool) -> Vec<Remark> {
        let (setup, is_summary) = (&block.frame.setup, block.span == Span::Summary);
        if is_summary {
            self.told.clear();
        }
        let mut remarks = self.untold(setup.notes.iter().cloned().map(Remark::Warning));
        let mut others = Vec::new();
        if first || is_summary {
            others.extend(reasons(setup).chain(&setup.no_topdown).cloned().map(Remark::Reason));
        }
        others.extend(block.frame.warnings.iter().cloned().map(Remark::Warning));
        for remark in others {
            if !remarks.contains(&remark) {
                remarks.push(remark);
            }
        }
        remarks
    }

    /// Each is given once in a run.
    fn perf_remarks(&mut self, frame: &Frame) -> Vec<String> {
        let notes = frame.setup.notes.iter().cloned().map(Remark::Warning);
        // Among the figures, `<not supported>` says enough unless more privilege would help.
        let on_stderr = self.options.on_stderr;
        let reasons = reasons(&frame.setup).filter(|why| why.is_denial() || !on_stderr);
        let warnings = frame.warnings.iter().cloned().map(Remark::Warning);
        let untold = self.untold(notes.chain(reasons.cloned().map(Remark::Reason)).chain(warnings));
        untold.iter().map(Remark::to_string).collect()
    }

    /// Those of `remarks` that have not been given yet. They now count as given.
    fn untold(&mut self, remarks: impl Iterator<Item = Remark>) -> Vec<Remark> {
        if self.told.len() > REMEMBERED_WARNINGS {
            self.told.clear();
        }
        let known = self.told.len();
        for remark in remarks {
            if !self.told.contains(&remark) {
                self.told.push(remark);
            }
        }
        self.told[known..].to_vec()
    }
}

/// "other" stays last.
fn busiest_first(mut rows: Vec<Row>) -> Vec<Row> {
    let share = |row: &Row| row.cpu_share.map_or(0.0, |share| share.value);
    if let Some((_, named)) = rows.split_last_mut() {
        named
            .sort_by(|one, next| share(next).total_cmp(&share(one)).then(one.name.cmp(&next.name)));
    }
    rows
}

/// Why requested events, or their totals, are not counted.
fn reasons(setup: &Setup) -> impl Iterator<Item = &Unavailable> {
    setup
        .requested()
        .iter()
        .filter_map(|counter| counter.unavailable.as_ref())
        .chain(setup.no_totals())
}
