//! What one read of a counter costs, measured on the reading thread's own events.
//!
//! A round opens each group afresh for each method, in shuffled order: its first read is a cold
//! sample, and after a warm-up the rest are warm ones.

mod agreement;
mod lineup;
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

use self::lineup::Lineup;
use self::reader::{Failure, Reader};
use crate::analysis::histogram::Histogram;
use crate::kernel::page::{OwnEvent, Unreadable};
use crate::kernel::sysfs::{Sysfs, read_text};
use crate::kernel::timer;
use crate::text;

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

/// Runs on a thread of its own, which it pins. If `watch` ends it, the finished rounds are reported.
pub fn measure(options: &Options, watch: &mut Watch<'_>) -> anyhow::Result<Report> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().name("cost".into());
        let worker = worker.spawn_scoped(scope, || all_rounds(options, watch))?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn all_rounds(options: &Options, watch: &mut Watch<'_>) -> anyhow::Result<Report> {
    let (start, sysfs) = (Instant::now(), Sysfs::system());
    let lineup = Lineup::choose(options, &sysfs)?;
    // The first event of a kind makes the kernel patch its own code, which takes milliseconds.
    // An idle one of each keeps that out of every open. Breakpoints are too scarce to spare.
    let kinds = lineup.members.iter().filter(|member| member.encoding.kind != PERF_TYPE_BREAKPOINT);
    let _idle: Vec<_> = kinds.map(|member| OwnEvent::open(*member, None, false)).collect();
    let mut bench = Bench::new(&lineup, &sysfs)?;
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
fn user_space_obstacle(lineup: &Lineup, width: usize, sysfs: &Sysfs) -> Option<String> {
    if lineup.registers(width).is_none() {
        return Some(Unreadable::NotOffered.explain(None, sysfs));
    }
    let reader = Reader::open(&lineup.members[..width], Method::Rdpmc).map_err(Failure::from);
    reader
        .and_then(|mut reader| reader.time())
        .err()
        .map(|failure| explain(failure, lineup, width, sysfs))
}

fn explain(failure: Failure, lineup: &Lineup, width: usize, sysfs: &Sysfs) -> String {
    match failure {
        Failure::Page(_) if lineup.first_fraction.is_some_and(|position| position < width) => {
            Unreadable::TopdownFractions.explain(lineup.pmu.as_ref(), sysfs)
        }
        Failure::Page(unreadable) => unreadable.explain(lineup.registers(width), sysfs),
        other => other.to_string(),
    }
}

fn page_faults() -> u64 {
    getrusage(UsageWho::RUSAGE_THREAD).map_or(0, |usage| usage.minor_page_faults() as u64)
}

struct Bench<'a> {
    lineup: &'a Lineup,
    sysfs: &'a Sysfs,
    report: Report,
    /// Measured again in each round, since it moves with the core's frequency.
    timer_ticks: u64,
}

impl<'a> Bench<'a> {
    fn new(lineup: &'a Lineup, sysfs: &'a Sysfs) -> anyhow::Result<Self> {
        let report = Report {
            cpu: lineup.cpu,
            timer: timer::NAME,
            ns_per_tick: timer::ns_per_tick(),
            events: lineup.names.clone(),
            hardware: lineup.pmu.is_some(),
            agreement: agreement::check(lineup, sysfs)
                .context("cannot compare the methods' counts")?,
            notes: lineup.notes.clone(),
            ..Report::blank(lineup.widths())
        };
        Ok(Self { lineup, sysfs, report, timer_ticks: 0 })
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
                _ => self.life_of_a_group(method, width, samples),
            };
            if let Err(failure) = outcome {
                let reason = explain(failure, self.lineup, width, self.sysfs);
                self.excuse(method, width, &reason);
                if method == Method::Rdpmc {
                    self.excuse(Method::Mmap, width, &reason);
                }
            }
        }
        self.remote_reads(&widths, samples.min(REMOTE_READS_A_ROUND) as usize);
    }

    fn life_of_a_group(
        &mut self,
        method: Method,
        width: usize,
        samples: u64,
    ) -> Result<(), Failure> {
        let mut steps = Vec::with_capacity(Method::OPERATIONS.len());
        let mut took = |step: Method, ticks: u64| steps.push((step, ticks));
        let mut reader = Reader::open_timed(&self.lineup.members[..width], method, &mut took)?;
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
        let lineup = self.lineup;
        let spun = lineup.other_cpu.map(|cpu| {
            remote::with_spinner(cpu, |spinner| {
                for &width in widths {
                    match spinner.time_reads(&lineup.members[..width], samples) {
                        Ok(ticks) => {
                            let mut round = Histogram::default();
                            self.record(Method::RemoteRead, width, false, &ticks, &mut round);
                            self.end_round(Method::RemoteRead, width, false, &round);
                        }
                        Err(failure) => {
                            self.excuse(Method::RemoteRead, width, &failure.to_string())
                        }
                    }
                }
            })
        });
        let reason = match spun {
            None => "needs a second CPU: no other of this type is usable".into(),
            Some(Err(error)) => format!("no thread starts on the other CPU: {error}"),
            Some(Ok(())) => {
                "the two threads never ran at once: the other CPU is busy, or emulated".into()
            }
        };
        widths.iter().for_each(|width| self.excuse(Method::RemoteRead, *width, &reason));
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
    fn excuse(&mut self, method: Method, width: usize, reason: &str) {
        let empty =
            |row: &&mut Row| (row.method, row.events, row.ticks.count()) == (method, width, 0);
        for row in self.report.rows.iter_mut().filter(empty) {
            row.reason.get_or_insert_with(|| reason.into());
        }
    }

    /// What would make another run give other figures.
    fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        let Report { cpu, ns_per_tick, .. } = self.report;
        let governor =
            read_text(format!("/sys/devices/system/cpu/cpu{cpu}/cpufreq/scaling_governor"));
        if let Some(governor) = governor.filter(|governor| governor != "performance") {
            caveats.push(format!("the {governor} governor varies the clock speed: for figures that repeat, run `sudo cpupower -c {cpu} frequency-set -g performance`"));
        }
        let reference = self.report.row(Method::GroupRead, self.report.usual_width(), false);
        let rounds: Histogram =
            reference.iter().flat_map(|row| &row.round_medians_ns).map(|ns| *ns as u64).collect();
        if let (Some(fast), Some(slow)) = (rounds.quantile(0.1), rounds.quantile(0.9))
            && slow as f64 > fast as f64 * 1.2 + ns_per_tick
        {
            let [fast, slow] = [fast, slow].map(|ns| text::nanoseconds(ns as f64));
            caveats.push(format!("the machine's speed varied: from round to round, the same group read took {fast} to {slow}"));
        }
        if ns_per_tick > 5.0 {
            caveats.push(format!("the timer is coarse: each sample is a multiple of {}, so for short spans trust the mean", text::nanoseconds(ns_per_tick)));
        }
        if cfg!(debug_assertions) {
            caveats.push(
                "this is a debug build, whose own code slows every read: build with --release"
                    .into(),
            );
        }
        caveats
    }
}
