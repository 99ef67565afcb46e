//! One request being counted: from its counters, and from procfs, it makes the samples.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::bail;

use super::Request;
use super::access::Access;
use super::census::Census;
use super::counters::{Counters, LAST_READ_PATIENCE, Start};
use super::cpu_times::{self, CpuTimes};
use super::layout::Style;
use super::pattern;
use super::scope::{Launched, Lifeline, Scope};
use super::selection::Selection;
use super::station::{Reader, Station};
use super::threads::ThreadRows;
use super::upkeep::Upkeep;
use crate::analysis::setup::{Setup, Target};
use crate::analysis::snapshot::{ReadCost, Reading, Site, Snapshot};
use crate::error::UsageError;
use crate::events::Resolver;
use crate::kernel::sysfs::Sysfs;
use crate::kernel::{cgroup, process};

/// A request that has been understood and found allowed. Nothing of it is open yet.
pub struct Prepared<'a> {
    counters: Counters,
    /// Its probes stay open until the counters are.
    access: Access<'a>,
    time_split: bool,
}

impl<'a> Prepared<'a> {
    pub fn new(
        request: Request,
        serial: u32,
        launched: Option<&Launched>,
        sysfs: &'a Arc<Sysfs>,
    ) -> anyhow::Result<Self> {
        let Request { mut target, choice, per_thread, time_split } = request;
        // The root holds the idle tasks too, and its counters' clocks wait for a switch that never comes.
        if let Target::Cgroup(name) = &target
            && cgroup::directory(name).is_ok_and(|path| cgroup::is_root(&path))
        {
            target = Target::System;
        }
        let resolver = Resolver::new(&**sysfs).with_event_dir(choice.event_dir.as_deref());
        let mut access = match Access::new(sysfs, &target, choice.user_only) {
            Ok(access) => access,
            Err(refusal) => {
                // A mistake in the events is the user's first concern.
                resolver.resolve(&choice.events)?;
                return Err(refusal.into());
            }
        };
        let selection =
            Selection::new(&resolver, &choice, &target, &mut |event| access.vet(event))?;
        access.release_breakpoints();
        let scope = Scope::new(&target, launched, sysfs)?;
        if per_thread {
            check_rows_allowed(&target)?;
        }
        let notes = access.note().into_iter().chain(selection.notes()).collect();
        let setup =
            Setup { serial, target, user_only: access.user_only(), notes, ..Setup::default() };
        let style = Style { as_given: choice.as_given, doubled: per_thread };
        Ok(Self {
            counters: Counters::new(setup, scope, selection, style, sysfs.clone()),
            access,
            time_split,
        })
    }

    pub fn open(self, start: Start, interval: Option<Duration>) -> anyhow::Result<Session> {
        let Self { mut counters, access, time_split } = self;
        counters.reads_often = interval.is_some();
        counters.open(start)?;
        drop(access);
        let rows = counters.style.doubled.then(|| open_rows(&mut counters, start)).transpose()?;
        let setup = counters.setup.clone();
        let wants_split = time_split && setup.cores.iter().all(|core| core.topdown.is_none());
        let census = (time_split && !setup.target.is_whole_cpus()).then(|| {
            let with_children = counters.scope.has_children();
            let running = (start == Start::Running).then_some(&mut counters.scope.population);
            Census::new(running, wants_split, with_children)
        });
        let wants_busy =
            time_split || interval.is_none_or(|length| length >= cpu_times::FINE_WINDOW);
        let whole_cpus =
            counters.cpus.as_ref().filter(|_| wants_busy && setup.target.is_whole_cpus());
        let cpu_times = whole_cpus.map(|online| CpuTimes::new(&online.ids())).transpose()?;
        let mut session = Session {
            upkeep: Upkeep::new(&counters),
            counters,
            rows,
            census,
            cpu_times,
            wants_split,
            sampled_at: Instant::now(),
            read_span: Duration::ZERO,
            own_cpu_ns: 0,
        };
        session.start_afresh();
        Ok(session)
    }
}

fn check_rows_allowed(target: &Target) -> Result<(), UsageError> {
    match target {
        Target::Cpus(_) => Err(UsageError(
            "threads cannot be counted on some CPUs only: use --per-thread with -a, -p, -G or a command".into(),
        )),
        _ => Ok(()),
    }
}

fn open_rows(counters: &mut Counters, start: Start) -> anyhow::Result<ThreadRows> {
    let threads = match start {
        Start::Held => counters.scope.roots.iter().copied().collect(),
        Start::Running => counters.scope.population.threads(),
    };
    let inherited = counters.stations.len() * pattern::descriptors(&counters.patterns);
    ThreadRows::open(threads, &counters.patterns, start.options(), inherited)
}

pub struct Session {
    counters: Counters,
    upkeep: Upkeep,
    rows: Option<ThreadRows>,
    census: Option<Census>,
    cpu_times: Option<CpuTimes>,
    wants_split: bool,
    /// The middle of the last sample's reads, and how long they took.
    pub sampled_at: Instant,
    read_span: Duration,
    own_cpu_ns: u64,
}

impl Session {
    pub fn setup(&self) -> Arc<Setup> {
        self.counters.setup.clone()
    }

    pub fn lifelines(&mut self) -> &mut Vec<Lifeline> {
        &mut self.counters.scope.lifelines
    }

    /// The counters were started one after another; this gives them one beginning.
    fn start_afresh(&mut self) {
        let mut reader = Reader::new(LAST_READ_PATIENCE);
        self.timed(|counters| counters.start_afresh(&mut reader));
        let rows = self.rows.iter_mut().flat_map(ThreadRows::stations);
        rows.for_each(|station| station.start_afresh(&mut reader));
        self.own_cpu_ns = process::own_cpu_ns();
    }

    fn timed(&mut self, read: impl FnOnce(&mut Counters)) {
        let started = Instant::now();
        read(&mut self.counters);
        self.read_span = started.elapsed();
        self.sampled_at = started + self.read_span / 2;
    }

    /// `patience` is how long it may wait for groups that are changing; the last sample waits longer.
    pub fn sample(&mut self, origin: Instant, patience: Option<Duration>) -> Snapshot {
        let is_last = patience.is_none();
        let mut reader = Reader::new(patience.unwrap_or(LAST_READ_PATIENCE));
        let (began, earlier_span) = (self.sampled_at, self.read_span);
        self.upkeep.prepare();
        self.timed(|counters| counters.refresh(&mut reader));
        self.upkeep.check_stations(&mut self.counters, is_last);
        let mut readings = self.counters.take();
        let per_thread = self.rows.as_mut().map(|rows| {
            let stood_still = stillness(&self.counters, &readings);
            rows.sample(&mut reader, &readings, stood_still, &self.counters.patterns)
        });
        let mut warnings = self.upkeep.review(&mut self.counters, &mut readings);
        warnings.extend(self.rows.as_ref().and_then(ThreadRows::warning));
        let own_cpu_ns = process::own_cpu_ns();
        let mut sample = Snapshot {
            time_ns: (self.sampled_at - origin).as_nanos() as u64,
            interval_ns: (self.sampled_at - began).as_nanos() as u64,
            readings,
            skew_ns: self.read_span.max(earlier_span).as_nanos() as u64,
            cost: ReadCost::of(&mut reader.durations_ns),
            own_cpu_ns: own_cpu_ns
                .saturating_sub(std::mem::replace(&mut self.own_cpu_ns, own_cpu_ns)),
            per_thread,
            warnings,
            ..Snapshot::default()
        };
        self.add_procfs(&mut sample, is_last);
        sample
    }

    fn add_procfs(&mut self, sample: &mut Snapshot, is_last: bool) {
        if let (Some(times), Some(online)) = (&mut self.cpu_times, &self.counters.cpus) {
            sample.time_split =
                times.split(|cpu| online.contains(cpu)).filter(|_| self.wants_split);
            sample.busy_ns = times.busy_ns(sample.interval_ns);
        }
        if let Some(census) = &mut self.census {
            if is_last || census.next_due <= self.sampled_at {
                census.take(&mut self.counters.scope.population);
            }
            (sample.time_split, sample.threads) = (census.split(), census.threads);
        }
    }

    /// When `attend` is next needed. `censuses` says whether samples are too rare to bring their own.
    /// The upkeep may be late by `grace`.
    pub fn next_due(&self, censuses: bool, grace: Duration) -> Option<Instant> {
        let census = self.census.iter().filter(|_| censuses).map(Census::overdue_at);
        self.rows
            .iter()
            .map(|rows| rows.next_scan)
            .chain(census)
            .chain(self.upkeep.next_due().map(|due| due + grace))
            .min()
    }

    /// The work between samples that is due by `now`.
    pub fn attend(&mut self, now: Instant, censuses: bool) {
        self.upkeep.attend(&mut self.counters, self.rows.as_mut(), now);
        let Counters { scope, patterns, .. } = &mut self.counters;
        if let Some(rows) = self.rows.as_mut().filter(|rows| rows.next_scan <= now) {
            rows.scan(&mut scope.population, patterns);
        }
        if let Some(census) =
            self.census.as_mut().filter(|census| censuses && census.overdue_at() <= now)
        {
            census.take(&mut scope.population);
        }
    }

    pub fn set_as_given(&mut self, as_given: bool) {
        if self.counters.style.as_given != as_given {
            let restyle = |counters: &mut Counters| counters.style.as_given = as_given;
            self.upkeep.lay_out_again(&mut self.counters, self.rows.as_mut(), restyle);
        }
    }

    pub fn set_per_thread(&mut self, wanted: bool) -> anyhow::Result<()> {
        if wanted == self.rows.is_some() {
            return Ok(());
        }
        check_rows_allowed(&self.counters.setup.target)?;
        self.rows = None;
        self.set_doubled(wanted);
        if wanted {
            match open_rows(&mut self.counters, Start::Running) {
                // They miss the start of this interval.
                Ok(rows) => self.rows.insert(rows).stations().for_each(Station::mark_partial),
                Err(error) => {
                    self.set_doubled(false);
                    bail!(error);
                }
            }
        }
        Ok(())
    }

    fn set_doubled(&mut self, doubled: bool) {
        self.upkeep
            .lay_out_again(&mut self.counters, None, |counters| counters.style.doubled = doubled);
    }

    /// Frees the PMU, so that another session can find out what fits.
    pub fn suspend(&mut self) {
        self.upkeep.suspend(&mut self.counters, self.rows.as_mut());
    }

    pub fn resume(&mut self) {
        self.upkeep.resume(&mut self.counters, self.rows.as_mut());
    }
}

/// Which threads the totals show to have slept, so that their own counters need no read.
fn stillness(counters: &Counters, readings: &[Reading]) -> impl Fn(u32) -> bool + use<> {
    let mut still: BTreeSet<Site> = counters.stations.iter().map(|station| station.site).collect();
    readings.iter().for_each(|reading| _ = still.remove(&reading.site));
    let all_still = readings.is_empty();
    move |tid| all_still || still.contains(&Site::Task(tid))
}
