//! What the read benchmark has found so far.

use serde::Serialize;

use super::Agreement;
use crate::analysis::statistics::{Distribution, Interval, Summary};
use crate::message::{BenchmarkWarning, NotMeasured};

/// What is timed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Read,
    GroupRead,
    /// The user-space read. Linux uses this name on arm64 too.
    Rdpmc,
    RemoteRead,
    Open,
    Mmap,
    Start,
    Stop,
    Reset,
    NullCall,
    Timer,
}

impl Method {
    pub const READS: [Self; 3] = [Self::Read, Self::GroupRead, Self::Rdpmc];
    pub const OPERATIONS: [Self; 6] =
        [Self::RemoteRead, Self::Open, Self::Mmap, Self::Start, Self::Stop, Self::Reset];
    /// They use no events.
    pub const YARDSTICKS: [Self; 2] = [Self::NullCall, Self::Timer];

    pub fn label(self) -> &'static str {
        match self {
            Self::Read => "read() each",
            Self::GroupRead => "group read()",
            Self::Rdpmc => "rdpmc",
            Self::RemoteRead => "other CPU",
            Self::Open => "open",
            Self::Mmap => "mmap",
            Self::Start => "start",
            Self::Stop => "stop",
            Self::Reset => "reset",
            Self::NullCall => "null syscall",
            Self::Timer => "timer",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub method: Method,
    pub events: usize,
    /// The first read after open, mmap and start.
    pub cold: bool,
    /// Less the timer's own cost, in every row but the timer's.
    pub ticks: Distribution,
    pub round_medians_ns: Vec<f64>,
    /// Taken inside all the cold samples together.
    pub page_faults: u64,
    /// Why there are no samples.
    pub reason: Option<NotMeasured>,
}

impl Row {
    pub fn new(method: Method, events: usize, cold: bool) -> Self {
        let (ticks, round_medians_ns) = Default::default();
        Self { method, events, cold, ticks, round_medians_ns, page_faults: 0, reason: None }
    }

    pub fn label(&self) -> String {
        format!("{}{}", self.method.label(), if self.cold { ", cold" } else { "" })
    }

    /// Samples of one round share the machine's state, so only rounds count as independent.
    pub fn interval_ns(&self) -> Option<Interval> {
        Interval::of_median(&self.round_medians_ns, 0.95)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Report {
    pub cpu: u32,
    pub timer: &'static str,
    pub ns_per_tick: f64,
    /// A row of `n` events uses the first `n`.
    pub events: Vec<String>,
    pub hardware: bool,
    pub widths: Vec<usize>,
    pub rows: Vec<Row>,
    pub rounds: u64,
    /// From 0 to 1.
    pub progress: f64,
    pub agreement: Agreement,
    pub notes: Vec<BenchmarkWarning>,
}

impl Report {
    /// Every row for these numbers of events, without samples.
    pub fn blank(widths: Vec<usize>) -> Self {
        let mut rows = Vec::new();
        for &width in &widths {
            for cold in [false, true] {
                rows.extend(Method::READS.map(|method| Row::new(method, width, cold)));
            }
            rows.extend(Method::OPERATIONS.map(|method| Row::new(method, width, false)));
        }
        rows.extend(Method::YARDSTICKS.map(|method| Row::new(method, 0, false)));
        Self { widths, rows, ..Self::default() }
    }

    pub fn row(&self, method: Method, events: usize, cold: bool) -> Option<&Row> {
        self.rows.iter().find(|row| (row.method, row.events, row.cold) == (method, events, cold))
    }

    /// Everything measured with this many events, then the yardsticks.
    pub fn rows_of(&self, events: usize) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| row.events == events || row.events == 0)
    }

    pub fn ns(&self, row: &Row) -> Option<Summary> {
        Some(row.ticks.summary()?.scaled(self.ns_per_tick))
    }

    pub fn median_ns(&self, method: Method, events: usize, cold: bool) -> Option<f64> {
        Some(self.ns(self.row(method, events, cold)?)?.median)
    }

    /// The first row of each reason for having no samples.
    pub fn reasons(&self) -> Vec<(&Row, &NotMeasured)> {
        let mut reasons: Vec<(&Row, &NotMeasured)> = Vec::new();
        for row in &self.rows {
            if let Some(reason) = &row.reason
                && reasons.iter().all(|(_, known)| *known != reason)
            {
                reasons.push((row, reason));
            }
        }
        reasons
    }

    /// Two events where there are two, as in PAPI's benchmark.
    pub fn usual_width(&self) -> usize {
        self.widths.iter().copied().min_by_key(|width| width.abs_diff(2)).unwrap_or(0)
    }

    /// Round numbers of ns between which these rows lie, but for their slowest hundredth.
    pub fn span_ns<'a>(&self, rows: impl IntoIterator<Item = &'a Row>) -> (f64, f64) {
        let summaries = rows.into_iter().filter_map(|row| self.ns(row));
        let (low, high) = summaries.fold((f64::MAX, 1.0f64), |(low, high), ns| {
            (low.min(ns.median), high.max(ns.p99.min(ns.median * 8.0)))
        });
        let low = 10f64.powf((low.min(high) * 0.9).max(1.0).log10().floor());
        (low, 10f64.powf(high.log10().ceil()).max(low * 10.0))
    }

    /// The ns from a row's fastest sample to its 99th percentile, and at least a few ticks.
    pub fn own_span_ns(&self, row: &Row) -> Option<(f64, f64)> {
        let ns = self.ns(row)?;
        let low = ns.min.max(self.ns_per_tick).max(1.0);
        Some((low, ns.p99.max(low * 1.1).max(low + 4.0 * self.ns_per_tick)))
    }

    /// A row's samples, in bins of equal ratio across a span of ns. Slower ones are left out.
    pub fn bins(&self, row: &Row, (low, high): (f64, f64), columns: usize) -> Vec<u64> {
        let mut bins = vec![0; columns];
        for (ticks, count) in row.ticks.histogram().buckets() {
            let position = (ticks as f64 * self.ns_per_tick / low).ln() / (high / low).ln();
            if position <= 1.0 && columns > 0 {
                bins[((position * columns as f64) as usize).min(columns - 1)] += count;
            }
        }
        bins
    }
}
