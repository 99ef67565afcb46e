//! Times the kernel's side of counting, and pmcwatch's own.
//!
//! Each round times a short batch of every operation, with the calibration loop beside it. A batch
//! is far shorter than a time slice, so a busy host spoils few of them and leaves the median alone.

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::mpsc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::core_type::{CoreType, Machine};
use super::run::{Cost, CostKind, Timing};
use crate::analysis::setup::Target;
use crate::analysis::statistics::median;
use crate::kernel::descriptor::{Descriptor, Group, Member, Options, Subject};
use crate::kernel::known_work::calibration_loop;
use crate::kernel::page::{self, OwnEvent, Unreadable};
use crate::kernel::process::own_cpu_ns;
use crate::kernel::timer::null_system_call;
use crate::kernel::trial::on_cpus;
use crate::message::NotChecked;
use crate::probes::overhead::{Workers, Workload};
use crate::sampler::{Choice, Request, Sampler, Schedule, Update};

const ROUNDS: usize = 40;
/// Spreads the rounds out, so that no brief disturbance can reach most of them.
const BETWEEN_ROUNDS: Duration = Duration::from_millis(15);
const ATTACHES: RangeInclusive<usize> = 3..=7;
/// Where attaching is slow, the least number of them will do.
const ATTACH_BUDGET: Duration = Duration::from_millis(500);
const TICKS: u64 = 5;

#[derive(Debug, Default)]
pub struct Samples {
    ns: Vec<f64>,
    calibration_ns: Vec<f64>,
}

impl Samples {
    pub fn add(&mut self, ns: f64, calibration_ns: f64) {
        self.ns.push(ns);
        self.calibration_ns.push(calibration_ns);
    }

    pub fn timing(&self) -> Result<Timing, NotChecked> {
        let timing = median(&self.ns).and_then(|median_ns| {
            let deviations: Vec<f64> = self.ns.iter().map(|ns| (ns - median_ns).abs()).collect();
            let spread = median(&deviations)? / median_ns;
            let calibration_ns = median(&self.calibration_ns)?;
            Some(Timing { median_ns, spread, calibration_ns, cpu_share: None })
        });
        timing.filter(Timing::is_possible).ok_or(NotChecked::CoarseClock)
    }
}

/// Times one batch, and gives the nanoseconds of one operation.
type Batch<'a> = Box<dyn FnMut() -> Result<f64, NotChecked> + 'a>;

/// The first calls are not timed: they refill the caches.
fn per_call<T, E>(calls: u32, mut operation: impl FnMut() -> Result<T, E>) -> Result<f64, E> {
    (0..=calls / 4).try_for_each(|_| operation().map(drop))?;
    let start = Instant::now();
    for _ in 0..calls {
        std::hint::black_box(operation()?);
    }
    Ok(start.elapsed().as_nanos() as f64 / f64::from(calls))
}

fn calibration_ns() -> f64 {
    calibration_loop();
    let start = Instant::now();
    calibration_loop();
    start.elapsed().as_nanos() as f64
}

/// On the first type of core that is allowed. Each attempt takes another CPU of that type, in case
/// the last one had a noisy neighbour.
pub fn measure<'a>(machine: &'a Machine<'a>, attempt: usize) -> Vec<Cost> {
    let cores = machine.core_types();
    let core = *cores.iter().find(|core| core.cpus().is_ok()).unwrap_or(&cores[0]);
    let cpu = core.cpus().ok().map(|cpus| cpus[cpus.len() - 1 - attempt % cpus.len()]);
    let costs = cpu.and_then(|cpu| on_cpus(&[cpu], || measure_on(core, Ok(cpu))));
    let costs = costs.unwrap_or_else(|| measure_on(core, Err(NotChecked::CannotPin)));
    costs.into_iter().map(|cost| Cost { pmu: core.label(), ..cost }).collect()
}

fn measure_on(core: CoreType<'_>, cpu: Result<u32, NotChecked>) -> Vec<Cost> {
    let pair = |[first, second]: [&str; 2]| Ok([core.member(first)?, core.member(second)?]);
    let (hardware, software) = (["cycles", "instructions"], ["task-clock", "page-faults"]);
    let names = if pair(hardware).is_ok() { hardware } else { software };
    let members = cpu.clone().and_then(|_| pair(names));
    let (one, both) = (names[0], &names.join(","));
    let with = |prepare: &dyn Fn([Member; 2]) -> Result<Batch<'static>, NotChecked>| {
        members.clone().and_then(prepare)
    };
    let null: Batch<'_> = Box::new(|| {
        per_call(200, || {
            null_system_call();
            Ok(())
        })
    });
    let mut benches = [
        ("read", one, with(&|[first, _]| read(first))),
        ("group_read", both, with(&group_read)),
        ("rdpmc", hardware[0], members.clone().and_then(|_| rdpmc(core))),
        ("open_and_close", one, with(&|[first, _]| Ok(open_and_close(first)))),
        ("start_and_stop", both, with(&start_and_stop)),
        ("null_system_call", "", cpu.clone().map(|_| null)),
        ("context_switch", "", cpu.clone().and_then(|cpu| context_switch(cpu, &[]))),
        ("context_switch_with_counters", both, with(&|pair| context_switch(cpu.clone()?, &pair))),
    ]
    .map(|(name, events, batch)| (name, events, batch, Samples::default()));
    for _ in 0..ROUNDS {
        for (_, _, batch, samples) in &mut benches {
            match batch.as_mut().map(|batch| (calibration_ns(), batch())) {
                Ok((calibration_ns, Ok(ns))) => samples.add(ns, calibration_ns),
                Ok((_, Err(reason))) => *batch = Err(reason),
                Err(_) => {}
            }
        }
        sleep(BETWEEN_ROUNDS);
    }
    let kernel = benches.map(|(name, events, batch, samples)| {
        Cost::new(CostKind::Kernel, name, events, batch.and_then(|_| samples.timing()))
    });
    let own = members.and_then(|_| attach_and_tick(both));
    let own = [("attach", 0), ("tick", 1)].map(|(name, at)| {
        let timing = own.as_ref().map_err(NotChecked::clone).and_then(|own| own[at].timing());
        Cost::new(CostKind::Own, name, both, timing)
    });
    kernel.into_iter().chain(own).collect()
}

/// Each bench counts only during its own batch, so that none takes another's counters.
fn while_counting(
    leader: &Descriptor,
    batch: impl FnOnce() -> Result<f64, NotChecked>,
) -> Result<f64, NotChecked> {
    leader.enable().map_err(NotChecked::failed)?;
    let ns = batch();
    leader.disable().map_err(NotChecked::failed)?;
    ns
}

fn open_group(members: &[Member], subject: Subject) -> Result<Group, NotChecked> {
    Group::open(members, subject, Options::default()).map_err(NotChecked::failed)
}

fn read(member: Member) -> Result<Batch<'static>, NotChecked> {
    let event = OwnEvent::open(member, None, false).map_err(NotChecked::failed)?;
    Ok(Box::new(move || {
        while_counting(event.descriptor(), || {
            per_call(50, || event.read()).map_err(NotChecked::failed)
        })
    }))
}

fn group_read(members: [Member; 2]) -> Result<Batch<'static>, NotChecked> {
    let (group, mut buffer) = (open_group(&members, Subject::THIS_THREAD)?, Vec::new());
    Ok(Box::new(move || {
        let read = || group.read(&mut buffer).map(|counts| counts.running_ns);
        while_counting(group.leader(), || per_call(50, read).map_err(NotChecked::failed))
    }))
}

fn rdpmc(core: CoreType<'_>) -> Result<Batch<'_>, NotChecked> {
    let member = page::readable(core.member("cycles")?, core.core_pmu()?);
    let event = OwnEvent::open(member, None, false).map_err(NotChecked::failed)?;
    let page = event.map().map_err(NotChecked::failed)?;
    let explain =
        move |why: Unreadable| NotChecked::UserSpace(why.cause(core.pmu, core.machine.sysfs));
    Ok(Box::new(move || {
        while_counting(event.descriptor(), || per_call(100, || page.read()).map_err(explain))
    }))
}

/// The other benches keep events open, so this never pays for the kernel's first or last one.
fn open_and_close(member: Member) -> Batch<'static> {
    Box::new(move || per_call(8, || open_group(&[member], Subject::THIS_THREAD)))
}

fn start_and_stop(members: [Member; 2]) -> Result<Batch<'static>, NotChecked> {
    let group = open_group(&members, Subject::THIS_THREAD)?;
    Ok(Box::new(move || per_call(12, || while_counting(group.leader(), || Ok(0.0)))))
}

/// Half a round trip through two pipes on one CPU, with `members` counting on each thread.
fn context_switch(cpu: u32, members: &[Member]) -> Result<Batch<'static>, NotChecked> {
    const ROUND_TRIPS: u64 = 12;
    let mut workers = Workers::start(Workload::Pipe, cpu).map_err(NotChecked::failed)?;
    let mut groups = Vec::new();
    if !members.is_empty() {
        for tid in workers.tids() {
            let group = open_group(members, Subject::Task(*tid))?;
            group.leader().enable().map_err(NotChecked::failed)?;
            groups.push(group);
        }
    }
    Ok(Box::new(move || {
        let _counting = &groups;
        workers.run(ROUND_TRIPS / 4).map_err(NotChecked::failed)?;
        let run = workers.run(ROUND_TRIPS).map_err(NotChecked::failed)?;
        Ok(run.wall_ns as f64 / (2 * ROUND_TRIPS) as f64)
    }))
}

/// CPU time, since the wall time of either is mostly waiting. The target is this sleeping thread.
fn attach_and_tick(events: &str) -> Result<[Samples; 2], NotChecked> {
    let choice =
        Choice { events: vec![events.into()], topdown: 0, user_only: true, ..Choice::default() };
    let target = Target::Threads(vec![nix::unistd::gettid().as_raw() as u32]);
    let request = Request { target, choice, ..Request::default() };
    let schedule =
        Schedule { interval: Some(Duration::from_millis(5)), first: None, count: Some(TICKS) };
    let [mut attaches, mut ticks] = [Samples::default(), Samples::default()];
    let begun = Instant::now();
    let is_due = |done: &usize| done < ATTACHES.start() || begun.elapsed() < ATTACH_BUDGET;
    for _ in (0..*ATTACHES.end()).take_while(is_due) {
        let (sender, marks) = mpsc::channel();
        let sink = move |update| {
            if matches!(update, Update::Attached(_) | Update::Snapshot(..)) {
                let _ = sender.send(own_cpu_ns());
            }
            ControlFlow::Continue(())
        };
        let (calibration_ns, start) = (calibration_ns(), own_cpu_ns());
        Sampler::start(request.clone(), schedule, None, sink).map_err(NotChecked::failed)?.wait();
        let marks: Vec<u64> = [start].into_iter().chain(marks.try_iter()).collect();
        for (at, pair) in marks.windows(2).enumerate() {
            let samples = if at == 0 { &mut attaches } else { &mut ticks };
            samples.add(pair[1].saturating_sub(pair[0]) as f64, calibration_ns);
        }
    }
    Ok([attaches, ticks])
}
