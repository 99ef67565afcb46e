//! Counters on CPUs that say which task each count belongs to. They hold the core groups, so the
//! totals and the rows come from the same counters.

mod cpu;
mod load;
mod rota;
mod slicer;

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};

use super::descriptor_limit::make_room;
use super::event_set::EventSet;
use super::group_spec::GroupSpec;
use crate::analysis::multiplex::own_turn;
use crate::analysis::snapshot::{Reading, Site};
use crate::kernel::ring::page_bytes;
use crate::kernel::switch_records::{self, record_cost_ns};
use crate::kernel::{locked_memory, trial};
use crate::sampler::health::SiteTimes;
use crate::sampler::scope::Scope;
use crate::text::plural;
use cpu::CpuRecorder;
pub use rota::{Rota, Tally};
pub use slicer::Slice;

/// Room for a tenth of a second of records, at the highest rate that they are written at.
const MOST_BYTES_PER_CPU: u64 = 512 << 10;
const MOST_BYTES: u64 = 32 << 20;
/// A cgroup's counters run on for a moment after the record of its last switch.
const SLACK_NS: u64 = 20_000;
/// How long the end of an interval waits for the CPUs' timers.
const TIMER_PATIENCE: Duration = Duration::from_millis(30);

/// A slice, with where it ran.
pub type PlacedSlice = (u32, Arc<Rota>, Slice);

/// How far the slices of an interval can be trusted, and what they cost.
#[derive(Debug, Clone, Default)]
pub struct SliceReport {
    /// Some counts are in no slice.
    pub is_short: bool,
    /// The CPUs that used the timer, and the most switches a second on one of them.
    pub timer_cpus: Vec<u32>,
    pub spared_per_second: f64,
    /// The longest that one CPU spent on its records.
    pub cost_ns: Option<u64>,
    pub descriptors: u32,
}

#[derive(Debug)]
pub struct Slices {
    recorders: Vec<CpuRecorder>,
    /// Those of the open layout, with the cost of a record.
    rotas: Vec<(Arc<Rota>, Option<u64>)>,
    /// From recorders that have closed.
    left_over: Vec<PlacedSlice>,
    is_short: bool,
    interval_began: Instant,
    last_interval: Duration,
    turn_began: Instant,
}

impl Slices {
    pub fn new() -> Self {
        Self {
            recorders: Vec::new(),
            rotas: Vec::new(),
            left_over: Vec::new(),
            is_short: false,
            interval_began: Instant::now(),
            last_interval: Duration::ZERO,
            turn_began: Instant::now(),
        }
    }

    /// Opens the present layout on these CPUs. One that goes offline meanwhile gets nothing.
    pub fn open(&mut self, cpus: &[u32], events: &EventSet, scope: &Scope) -> anyhow::Result<()> {
        // All are measured before any opens, as the trial needs the PMU.
        let rotas: Vec<_> = cpus.iter().map(|cpu| self.rota_of(*cpu, cpus, events)).collect();
        let needed = rotas.iter().map(|(rota, _)| descriptors(rota)).sum();
        make_room(needed, &format!("each process on {}", plural(cpus.len(), "CPU")))?;
        let all = (self.recorders.len() + cpus.len()).max(1) as u64;
        let bytes = (locked_memory::own_limit_bytes() / 4).min(MOST_BYTES) / all;
        let data_pages =
            1 << (bytes.min(MOST_BYTES_PER_CPU) as usize / page_bytes()).max(8).ilog2();
        for (cpu, (rota, cost_ns)) in cpus.iter().zip(rotas) {
            match CpuRecorder::open(*cpu, scope.on_cpu(*cpu), rota, data_pages, cost_ns) {
                Ok(recorder) => self.recorders.push(recorder),
                Err(error) if error.raw_os_error() == Some(libc::ENODEV) => {}
                Err(error) if error.raw_os_error() == Some(libc::EPERM) => {
                    bail!("the records of CPU {cpu} do not fit in locked memory: raise `ulimit -l`")
                }
                Err(error) => {
                    return Err(error).context(format!(
                        "the counters of CPU {cpu} cannot be read at each switch; they need Linux \
                         5.7 with CONFIG_CGROUP_PERF, and a free slot for each breakpoint"
                    ));
                }
            }
        }
        self.recorders.sort_by_key(|recorder| recorder.cpu);
        self.turn_began = Instant::now();
        Ok(())
    }

    fn rota_of(&mut self, cpu: u32, cpus: &[u32], events: &EventSet) -> (Arc<Rota>, Option<u64>) {
        let rota = Rota::new(events.specs().iter().filter(|spec| events.serves(spec, cpu)));
        let first = |rota: &Rota| rota.core.first().map(|spec| spec.group.id);
        if let Some(known) = self.rotas.iter().find(|(known, _)| first(known) == first(&rota)) {
            return known.clone();
        }
        let cost = |turn| record_cost_ns(rota.hardware(turn), &rota.software());
        let measure = || (0..rota.turns()).map(cost).max().flatten();
        let cost_ns = if events.setup().is_hybrid() {
            let serves = |spec: &GroupSpec, cpu| events.serves(spec, cpu);
            let mut alike = cpus.to_vec();
            alike.retain(|cpu| rota.core.iter().all(|spec| serves(spec, *cpu)));
            trial::on_cpus(&alike, measure).flatten()
        } else {
            measure()
        };
        log::debug!("CPU {cpu}: a record costs {cost_ns:?} ns");
        self.rotas.push((Arc::new(rota), cost_ns));
        self.rotas[self.rotas.len() - 1].clone()
    }

    /// Adds the last totals of the CPUs that it closes.
    pub fn close(&mut self, closes: impl Fn(u32) -> bool, readings: &mut Vec<Reading>) {
        let mut closing: Vec<_> = self.recorders.extract_if(.., |it| closes(it.cpu)).collect();
        for recorder in &mut closing {
            recorder.read(&mut Vec::new());
            recorder.take(readings);
        }
        end_interval(&mut closing);
        for recorder in &mut closing {
            self.left_over.extend(placed(recorder));
            self.is_short = true;
        }
        if self.recorders.is_empty() {
            self.rotas.clear();
        }
    }

    pub fn covers(&self, cpu: u32) -> bool {
        self.recorders.binary_search_by_key(&cpu, |recorder| recorder.cpu).is_ok()
    }

    /// Each becomes readable when `drain` is needed.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.recorders.iter().map(CpuRecorder::descriptor)
    }

    pub fn read(&mut self, durations_ns: &mut Vec<u64>) {
        for recorder in &mut self.recorders {
            recorder.read(durations_ns);
        }
    }

    /// Adds the totals of the core groups.
    pub fn take(&mut self, readings: &mut Vec<Reading>) {
        for recorder in &mut self.recorders {
            recorder.take(readings);
        }
    }

    pub fn since_opened(&self) -> impl Iterator<Item = Reading> {
        self.recorders.iter().flat_map(CpuRecorder::since_opened)
    }

    pub fn inspect(&mut self, sites: &mut [SiteTimes]) {
        for recorder in &mut self.recorders {
            if let Some(site) = sites.iter_mut().find(|it| it.site == Site::Cpu(recorder.cpu)) {
                recorder.inspect(site);
            }
        }
    }

    pub fn next_turn(&self) -> Option<Instant> {
        let length =
            self.last_interval.max(self.turn_began.saturating_duration_since(self.interval_began));
        let takes_turns = self.rotas.iter().any(|(rota, _)| rota.turns() > 1);
        takes_turns.then(|| self.turn_began + own_turn(length))
    }

    /// Takes in the kernel's records, and changes turns when that is due.
    pub fn drain(&mut self, now: Instant) {
        let changes = self.next_turn().is_some_and(|due| due <= now);
        for recorder in &mut self.recorders {
            if changes {
                recorder.next_turn();
            }
            recorder.drain();
        }
        if changes {
            self.turn_began = now;
        }
    }

    /// Ends the interval at the last `read`.
    pub fn end_interval(&mut self) {
        end_interval(&mut self.recorders);
    }

    /// The slices of this interval that have become known since the last call.
    pub fn take_slices(&mut self) -> Vec<PlacedSlice> {
        let mut slices = std::mem::take(&mut self.left_over);
        for recorder in &mut self.recorders {
            slices.extend(placed(recorder));
        }
        slices
    }

    /// Once the slices of the interval that ended have been taken.
    pub fn begin_interval(&mut self) -> SliceReport {
        self.last_interval = self.interval_began.elapsed();
        self.interval_began += self.last_interval;
        let mut report =
            SliceReport { is_short: std::mem::take(&mut self.is_short), ..SliceReport::default() };
        for CpuRecorder { cpu, rota, slicer, load, .. } in &mut self.recorders {
            report.is_short |= slicer.begin_interval(SLACK_NS);
            report.descriptors += descriptors(rota) as u32;
            let records = std::mem::take(&mut load.records);
            let cost_ns = load.record_cost_ns().map(|each_ns| (each_ns as f64 * records) as u64);
            report.cost_ns = report.cost_ns.max(cost_ns);
            let spared = load.spared_per_second.take();
            if spared.is_some() || load.uses_timer {
                report.timer_cpus.push(*cpu);
                report.spared_per_second = report.spared_per_second.max(spared.unwrap_or(0.0));
            }
        }
        report
    }
}

fn descriptors(rota: &Rota) -> usize {
    let software = rota.software();
    (0..rota.turns()).map(|turn| switch_records::descriptors(rota.hardware(turn), &software)).sum()
}

fn placed(recorder: &mut CpuRecorder) -> impl Iterator<Item = PlacedSlice> {
    let CpuRecorder { cpu, rota, slicer, .. } = recorder;
    slicer.take_slices().map(|slice| (*cpu, rota.clone(), slice))
}

/// Waits until a record has named the task that each CPU ran at the last read.
fn end_interval(recorders: &mut [CpuRecorder]) {
    let is_open = |recorder: &CpuRecorder| recorder.slicer.unowned_ns() > SLACK_NS;
    let mut asked = Vec::new();
    for recorder in recorders {
        recorder.end_interval();
        if is_open(recorder) {
            recorder.ask_timer(true);
            asked.push(recorder);
        }
    }
    let started = Instant::now();
    while asked.iter().any(|recorder| is_open(recorder)) && started.elapsed() < TIMER_PATIENCE {
        std::thread::sleep(Duration::from_micros(1100));
        for recorder in &mut asked {
            recorder.drain();
        }
    }
    for recorder in asked {
        recorder.ask_timer(false);
    }
}
