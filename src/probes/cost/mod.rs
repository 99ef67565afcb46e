//! What one read of a counter costs, measured on the reading thread's own events.
//!
//! A round opens each group afresh for each method, in shuffled order: its first read is a cold
//! sample, and after a warm-up the rest are warm ones.

mod agreement;
mod event_set;
mod reader;
mod remote;
mod results;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::sys::resource::{UsageWho, getrusage};
use perf_event_open_sys::bindings::PERF_TYPE_BREAKPOINT;

pub use agreement::Agreement;
pub use results::{Method, Report, Row};

use self::event_set::BenchEvents;
use self::reader::{Failure, Reader};
use crate::analysis::histogram::Histogram;
use crate::kernel::page::OwnEvent;
use crate::kernel::sysfs::{Sysfs, read_text};
use crate::kernel::timer;
use crate::message::{BenchmarkWarning, NoUserSpaceRead, NotMeasured};

/// Each round leaves one figure in each row, so this bounds the memory.
pub const MAX_ITERATIONS: u64 = 100_000_000;
/// In samples for each row. A run can be stopped only between rounds.
const LONGEST_ROUND: u64 = 10_000;
const DEFAULT_ITERATIONS: u64 = 10_000;
const DEFAULT_TIME: Duration = Duration::from_secs(2);
const WARM_UP_READS: u64 = 16;
/// Samples wait in a buffer this long, so that no bookkeeping runs between reads.
const BATCH: usize = 256;
const REMOTE_READS_A_ROUND: u64 = 20;

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Lists in perf's syntax. Without any, hardware events up to what fits, or else software ones.
    pub events: Vec<String>,
    pub event_dir: Option<PathBuf>,
    /// Warm samples for each row. Without it, the run also ends when its time is up.
    pub iterations: Option<u64>,
    pub cpu: Option<u32>,
}

/// Sees the results after each round, and may end the run there.
pub type Watch<'a> = dyn FnMut(&Report) -> ControlFlow<()> + Send + 'a;

/// Runs on a pinned thread of its own. If `watch` ends it, the finished rounds are reported.
pub fn measure(options: &Options, watch: &mut Watch<'_>) -> anyhow::Result<Report> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().name("cost".into());
        let worker = worker.spawn_scoped(scope, || all_rounds(options, watch))?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn all_rounds(options: &Options, watch: &mut Watch<'_>) -> anyhow::Result<Report> {
    let (start, sysfs) = (Instant::now(), Sysfs::system());
    let (event_set, _access) = BenchEvents::choose(options, &sysfs)?;
    // The first event of a kind makes the kernel patch its own code, which takes milliseconds.
    // An idle one of each keeps that out of every open. Breakpoints are too scarce to spare.
    let kinds =
        event_set.members.iter().filter(|member| member.encoding.kind != PERF_TYPE_BREAKPOINT);
    let _idle: Vec<_> = kinds.map(|member| OwnEvent::open(*member, None, false)).collect();
    let mut bench = Bench::new(&event_set, &sysfs)?;
    let iterations = options.iterations.unwrap_or(DEFAULT_ITERATIONS);
    let rounds = (iterations / 20).clamp(iterations.min(10), 100).max(iterations / LONGEST_ROUND);
    // A round that is thrown away takes the first-call costs, and lets the clock speed rise.
    let blank = bench.report.clone();
    bench.round(WARM_UP_READS);
    bench.report = blank;
    for round in 1..=rounds {
        bench.round(iterations * round / rounds - iterations * (round - 1) / rounds);
        let time_used = match options.iterations {
            None => start.elapsed().div_duration_f64(DEFAULT_TIME),
            Some(_) => 0.0,
        };
        bench.report.rounds = round;
        bench.report.progress = time_used.clamp(round as f64 / rounds as f64, 1.0);
        if watch(&bench.report).is_break() || time_used >= 1.0 {
            break;
        }
    }
    bench.report.notes.extend(bench.caveats());
    Ok(bench.report)
}

/// Why the first `width` events cannot be read from user space.
fn user_space_obstacle(
    event_set: &BenchEvents,
    width: usize,
    sysfs: &Sysfs,
) -> Option<NotMeasured> {
    if event_set.registers(width).is_none() {
        return Some(NotMeasured::UserSpace(NoUserSpaceRead::SoftwareEvent));
    }
    let reader = Reader::open(&event_set.members[..width], Method::Rdpmc).map_err(Failure::from);
    reader
        .and_then(|mut reader| reader.time())
        .err()
        .map(|failure| explain(failure, event_set, width, sysfs))
}

fn explain(failure: Failure, event_set: &BenchEvents, width: usize, sysfs: &Sysfs) -> NotMeasured {
    match failure {
        Failure::Page(_) if event_set.first_fraction.is_some_and(|position| position < width) => {
            NotMeasured::UserSpace(NoUserSpaceRead::TopdownFractions)
        }
        Failure::Page(unreadable) => {
            NotMeasured::UserSpace(unreadable.cause(event_set.registers(width), sysfs))
        }
        Failure::Evicted => NotMeasured::Evicted,
        Failure::System(error) => NotMeasured::SystemCallFailed { error: error.to_string() },
    }
}

fn page_faults() -> u64 {
    getrusage(UsageWho::RUSAGE_THREAD).map_or(0, |usage| usage.minor_page_faults() as u64)
}

struct Bench<'a> {
    event_set: &'a BenchEvents,
    sysfs: &'a Sysfs,
    report: Report,
    /// Measured again in each round, since it moves with the core's frequency.
    timer_ticks: u64,
}

impl<'a> Bench<'a> {
    fn new(event_set: &'a BenchEvents, sysfs: &'a Sysfs) -> anyhow::Result<Self> {
        let report = Report {
            cpu: event_set.cpu,
            timer: timer::NAME,
            ns_per_tick: timer::ns_per_tick(),
            events: event_set.names.clone(),
            hardware: event_set.pmu.is_some(),
            agreement: agreement::check(event_set, sysfs)
                .context("cannot compare the methods' counts")?,
            notes: event_set.notes.clone(),
            ..Report::blank(event_set.widths())
        };
        Ok(Self { event_set, sysfs, report, timer_ticks: 0 })
    }

    fn round(&mut self, samples: u64) {
        let widths = self.report.widths.clone();
        let mut turns: Vec<_> =
            widths.iter().flat_map(|width| Method::READS.map(|method| (method, *width))).collect();
        turns.extend(Method::YARDSTICKS.map(|method| (method, 0)));
        fastrand::shuffle(&mut turns);
        self.timer_ticks = timer::own_ticks();
        for (method, width) in turns {
            let outcome = match method {
                Method::Timer => self.sample(method, 0, samples, || Ok(timer::time(|| ()).0)),
                Method::NullCall => {
                    self.sample(method, 0, samples, || Ok(timer::time(timer::null_system_call).0))
                }
                _ => self.time_fresh_group(method, width, samples),
            };
            if let Err(failure) = outcome {
                let reason = explain(failure, self.event_set, width, self.sysfs);
                self.set_reason(method, width, &reason);
                if method == Method::Rdpmc {
                    self.set_reason(Method::Mmap, width, &reason);
                }
            }
        }
        self.remote_reads(&widths, samples.min(REMOTE_READS_A_ROUND) as usize);
    }

    fn time_fresh_group(
        &mut self,
        method: Method,
        width: usize,
        samples: u64,
    ) -> Result<(), Failure> {
        let mut steps = Vec::with_capacity(Method::OPERATIONS.len());
        let mut took = |step: Method, ticks: u64| steps.push((step, ticks));
        let mut reader = Reader::open_timed(&self.event_set.members[..width], method, &mut took)?;
        let faults_before = page_faults();
        let cold = reader.time();
        let faults = page_faults() - faults_before;
        let outcome = cold.and_then(|ticks| {
            self.record_once(method, width, true, ticks).page_faults += faults;
            self.sample(method, width, samples, || reader.time())
        });
        reader.close_timed(&mut took)?;
        // Each step is taken from one method's group, so that a row has one kind of sample.
        for (step, ticks) in steps {
            if step == Method::Mmap || method == Method::GroupRead {
                self.record_once(step, width, false, ticks);
            }
        }
        outcome
    }

    fn remote_reads(&mut self, widths: &[usize], samples: usize) {
        let event_set = self.event_set;
        let spun = event_set.other_cpu.map(|cpu| {
            remote::with_spinner(cpu, |spinner| {
                for &width in widths {
                    match spinner.time_reads(&event_set.members[..width], samples) {
                        Ok(ticks) => {
                            let mut round = Histogram::default();
                            self.record(Method::RemoteRead, width, false, &ticks, &mut round);
                            self.end_round(Method::RemoteRead, width, false, &round);
                        }
                        Err(failure) => {
                            let reason = explain(failure, event_set, width, self.sysfs);
                            self.set_reason(Method::RemoteRead, width, &reason);
                        }
                    }
                }
            })
        });
        let reason = match spun {
            None => NotMeasured::NeedsSecondCpu,
            Some(Err(error)) => NotMeasured::SecondThreadFailed { error: error.to_string() },
            Some(Ok(())) => NotMeasured::NeverRanTogether,
        };
        for &width in widths {
            self.set_reason(Method::RemoteRead, width, &reason);
        }
    }

    fn sample(
        &mut self,
        method: Method,
        width: usize,
        count: u64,
        mut time: impl FnMut() -> Result<u64, Failure>,
    ) -> Result<(), Failure> {
        let mut round = Histogram::default();
        let mut buffer = [0; BATCH];
        (0..WARM_UP_READS).try_for_each(|_| time().map(drop))?;
        while round.count() < count {
            let batch = &mut buffer[..BATCH.min((count - round.count()) as usize)];
            for ticks in batch.iter_mut() {
                *ticks = time()?;
            }
            self.record(method, width, false, batch, &mut round);
        }
        self.end_round(method, width, false, &round);
        Ok(())
    }

    fn row(&mut self, method: Method, width: usize, cold: bool) -> &mut Row {
        let mut rows = self.report.rows.iter_mut();
        rows.find(|row| (row.method, row.events, row.cold) == (method, width, cold))
            .expect("every row is made at the start")
    }

    fn record(
        &mut self,
        method: Method,
        width: usize,
        cold: bool,
        samples: &[u64],
        round: &mut Histogram,
    ) {
        let timer_ticks = if method == Method::Timer { 0 } else { self.timer_ticks };
        let row = self.row(method, width, cold);
        for ticks in samples.iter().map(|ticks| ticks.saturating_sub(timer_ticks)) {
            row.ticks.record(ticks);
            row.reason = None;
            round.record(ticks);
        }
    }

    fn end_round(
        &mut self,
        method: Method,
        width: usize,
        cold: bool,
        round: &Histogram,
    ) -> &mut Row {
        let median = round.quantile(0.5).map(|ticks| ticks as f64 * self.report.ns_per_tick);
        let row = self.row(method, width, cold);
        row.round_medians_ns.extend(median);
        row
    }

    /// For what a round does only once.
    fn record_once(&mut self, method: Method, width: usize, cold: bool, ticks: u64) -> &mut Row {
        let mut round = Histogram::default();
        self.record(method, width, cold, &[ticks], &mut round);
        self.end_round(method, width, cold, &round)
    }

    /// Gives the method's rows a reason, if they have neither samples nor one already.
    fn set_reason(&mut self, method: Method, width: usize, reason: &NotMeasured) {
        let empty =
            |row: &&mut Row| (row.method, row.events, row.ticks.count()) == (method, width, 0);
        for row in self.report.rows.iter_mut().filter(empty) {
            row.reason.get_or_insert_with(|| reason.clone());
        }
    }

    /// What would make another run give other figures.
    fn caveats(&self) -> Vec<BenchmarkWarning> {
        let mut caveats = Vec::new();
        let Report { cpu, ns_per_tick, .. } = self.report;
        let governor =
            read_text(format!("/sys/devices/system/cpu/cpu{cpu}/cpufreq/scaling_governor"));
        if let Some(name) = governor
            && name != "performance"
        {
            caveats.push(BenchmarkWarning::Governor { name, cpu });
        }
        let reference = self.report.row(Method::GroupRead, self.report.usual_width(), false);
        let rounds: Histogram =
            reference.iter().flat_map(|row| &row.round_medians_ns).map(|ns| *ns as u64).collect();
        if let (Some(fast), Some(slow)) = (rounds.quantile(0.1), rounds.quantile(0.9))
            && slow as f64 > fast as f64 * 1.2 + ns_per_tick
        {
            caveats.push(BenchmarkWarning::SpeedVaried { fast_ns: fast, slow_ns: slow });
        }
        if ns_per_tick > 5.0 {
            caveats.push(BenchmarkWarning::CoarseTimer { tick_ns: ns_per_tick.round() as u64 });
        }
        if cfg!(debug_assertions) {
            caveats.push(BenchmarkWarning::DebugBuild);
        }
        caveats
    }
}
