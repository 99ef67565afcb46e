//! Where the time of whole CPUs went, according to `/proc/stat`.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use crate::analysis::time_split::{TimeSplit, TimeUse};
use crate::kernel::live_file::LiveFile;
use crate::kernel::thread_times::tick_ns;

/// procfs counts in hundredths of a second, so a shorter window says little.
const MIN_WINDOW: Duration = Duration::from_millis(50);
/// From here on it is good to 2%, and will do for output that cannot mark an estimate.
pub const FINE_WINDOW: Duration = Duration::from_millis(500);
const LINE_BYTES: usize = 224;

/// The columns of a `cpuN` line. Guest time is part of user time already.
const COLUMNS: [TimeUse; 8] = [
    TimeUse::User,
    TimeUse::User,
    TimeUse::Kernel,
    TimeUse::Idle,
    TimeUse::IoWait,
    TimeUse::Interrupts,
    TimeUse::Interrupts,
    TimeUse::Steal,
];
const PARTS: [TimeUse; 6] = [
    TimeUse::User,
    TimeUse::Kernel,
    TimeUse::Interrupts,
    TimeUse::Steal,
    TimeUse::IoWait,
    TimeUse::Idle,
];

#[derive(Debug, Default)]
struct CpuRecord {
    ticks: [u64; COLUMNS.len()],
    /// In the latest window.
    busy_share: Option<f64>,
}

#[derive(Debug)]
pub struct CpuTimes {
    file: LiveFile,
    read_at: Instant,
    records: BTreeMap<u32, CpuRecord>,
}

impl CpuTimes {
    pub fn new(cpus: &[u32]) -> io::Result<Self> {
        // Room for CPUs that come online later. The interrupt counts after them are not needed.
        let lines = cpus.last().map_or(0, |last| *last as usize) * 2 + 64;
        let file = LiveFile::open("/proc/stat", lines * LINE_BYTES)?;
        let mut times = Self { file, read_at: Instant::now(), records: BTreeMap::new() };
        times.read(|cpu| cpus.contains(&cpu));
        Ok(times)
    }

    /// The split since the last one, if that is long enough ago.
    pub fn split(&mut self, is_counted: impl Fn(u32) -> bool) -> Option<TimeSplit> {
        (self.read_at.elapsed() >= MIN_WINDOW).then(|| self.read(is_counted))
    }

    /// Each CPU's busy time in an interval, at the share of the latest window.
    pub fn busy_ns(&self, interval_ns: u64) -> Vec<(u32, u64)> {
        let busy = |(cpu, record): (&u32, &CpuRecord)| {
            Some((*cpu, (record.busy_share? * interval_ns as f64) as u64))
        };
        self.records.iter().filter_map(busy).collect()
    }

    fn read(&mut self, is_counted: impl Fn(u32) -> bool) -> TimeSplit {
        let tick_ns = tick_ns();
        let mut parts_ns = PARTS.map(|part| (part, 0));
        let window_ns = self.read_at.elapsed().as_nanos() as u64;
        self.read_at = Instant::now();
        for record in self.records.values_mut() {
            record.busy_share = None;
        }
        for line in self.file.read().lines().skip(1).map_while(|line| line.strip_prefix("cpu")) {
            let mut numbers = line.split_ascii_whitespace().flat_map(str::parse::<u64>);
            let Some(cpu) = numbers.next().map(|cpu| cpu as u32).filter(|cpu| is_counted(*cpu))
            else {
                continue;
            };
            let is_new = !self.records.contains_key(&cpu);
            let record = self.records.entry(cpu).or_default();
            let (mut busy, mut all) = (0, 0);
            for ((before, now), column) in record.ticks.iter_mut().zip(numbers).zip(COLUMNS) {
                let passed = if is_new { 0 } else { now.saturating_sub(*before) };
                *before = now;
                all += passed;
                if matches!(column, TimeUse::User | TimeUse::Kernel | TimeUse::Interrupts) {
                    busy += passed;
                }
                if let Some((_, ns)) = parts_ns.iter_mut().find(|(part, _)| *part == column) {
                    *ns += passed * tick_ns;
                }
            }
            record.busy_share = (all > 0).then(|| busy as f64 / all as f64);
        }
        TimeSplit { parts_ns: parts_ns.into(), window_ns, activity: None }
    }
}
