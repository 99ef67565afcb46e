//! One request being counted: from its counters, and from procfs, it makes the snapshots.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::access::Access;
use super::counters::{Counters, EventSet, ReadPass, Start};
use super::layout::Style;
use super::recovery::Recovery;
use super::scope::{self, Scope};
use super::times::TimeSource;
use super::{Request, Schedule};
use crate::analysis::setup::{Setup, Target};
use crate::analysis::snapshot::{ReadCost, Snapshot};
use crate::error::UsageError;
use crate::events::Resolver;
use crate::kernel::process;
use crate::kernel::sysfs::Sysfs;

/// A request that has been understood and found allowed. Nothing of it counts yet.
pub struct Vetted<'a> {
    events: EventSet,
    /// Its probes stay open until the counters are.
    access: Access<'a>,
    time_split: bool,
}

impl<'a> Vetted<'a> {
    pub fn new(
        request: &Request,
        serial: u32,
        scope: &Scope,
        sysfs: &'a Arc<Sysfs>,
    ) -> anyhow::Result<Self> {
        let choice = &request.choice;
        let mut access = match Access::new(sysfs, &scope.target, choice.user_only) {
            Ok(access) => access,
            Err(denial) => {
                // A mistake in the events is the user's first concern.
                let resolver = Resolver::new(&**sysfs).with_event_dir(choice.event_dir.as_deref());
                resolver.resolve(&choice.events)?;
                return Err(denial.into());
            }
        };
        let mut events = EventSet::vetted(choice, &scope.target, &mut access, sysfs)?;
        if request.per_thread {
            require_rows(&scope.target)?;
        }
        events.name(serial, &scope.title);
        events.set_style(Style { as_given: choice.as_given, doubled: request.per_thread });
        Ok(Self { events, access, time_split: request.time_split })
    }

    pub fn open(
        self,
        scope: &mut Scope,
        start: Start,
        schedule: Schedule,
    ) -> anyhow::Result<Session> {
        let Self { mut events, access, time_split } = self;
        for note in &scope.notes {
            events.note(note.clone());
        }
        let counters = Counters::open(events, scope, start, schedule.reads_often())?;
        drop(access);
        let mut session = Session {
            times: TimeSource::new(&counters, scope, start, time_split, schedule.interval)?,
            recovery: Recovery::new(&counters),
            counters,
            read_at: Instant::now(),
            read_span: Duration::ZERO,
            own_cpu_ns: 0,
        };
        // The counters were started one after another; this gives them one beginning.
        session.timed(Counters::reset);
        if let Some(rows) = session.counters.rows() {
            rows.reset();
        }
        session.own_cpu_ns = process::own_cpu_ns();
        Ok(session)
    }
}

fn require_rows(target: &Target) -> anyhow::Result<()> {
    if matches!(target, Target::Cpus(_)) {
        anyhow::bail!(UsageError(
            "threads cannot be counted on some CPUs only: use --per-thread with -a, -p, -G or a \
             command"
                .into()
        ));
    }
    scope::require_own_procfs()
}

pub struct Session {
    counters: Counters,
    recovery: Recovery,
    times: TimeSource,
    /// The middle of the last snapshot's reads, and how long they took.
    read_at: Instant,
    read_span: Duration,
    own_cpu_ns: u64,
}

impl Session {
    pub fn setup(&mut self) -> Arc<Setup> {
        self.counters.events_mut().publish()
    }

    /// When the last interval ended.
    pub fn read_at(&self) -> Instant {
        self.read_at
    }

    fn timed(&mut self, read: impl FnOnce(&mut Counters)) {
        let started = Instant::now();
        read(&mut self.counters);
        self.read_span = started.elapsed();
        self.read_at = started + self.read_span / 2;
    }

    /// `patience` is how long it may wait for groups that are changing. The last snapshot of a
    /// session has none, and waits as long as it must.
    pub fn snapshot(
        &mut self,
        scope: &mut Scope,
        origin: Instant,
        patience: Option<Duration>,
    ) -> (Arc<Setup>, Snapshot) {
        let is_last = patience.is_none();
        let mut pass = patience.map_or_else(ReadPass::last, ReadPass::new);
        let (began, earlier_span) = (self.read_at, self.read_span);
        self.counters.scan_rows(scope);
        self.timed(|counters| counters.read(&mut pass));
        let (readings, mut warnings) =
            self.recovery.take_readings(&mut self.counters, scope, is_last);
        let per_thread = self.counters.take_rows(&mut pass, &readings);
        if let Some(rows) = self.counters.rows() {
            warnings.extend(rows.warnings());
        }
        let own_cpu_ns = process::own_cpu_ns();
        let mut snapshot = Snapshot {
            time_ns: (self.read_at - origin).as_nanos() as u64,
            interval_ns: (self.read_at - began).as_nanos() as u64,
            readings,
            skew_ns: self.read_span.max(earlier_span).as_nanos() as u64,
            cost: ReadCost::of(&mut pass.durations_ns),
            own_cpu_ns: own_cpu_ns.saturating_sub(self.own_cpu_ns),
            per_thread,
            warnings,
            ..Snapshot::default()
        };
        self.own_cpu_ns = own_cpu_ns;
        self.times.add_to(&mut snapshot, &self.counters, &mut scope.tasks, is_last);
        snapshot.warnings.extend(scope.tasks.take_procfs_failure());
        (self.counters.publish(), snapshot)
    }

    /// When `run_due_work` is next needed. The health checks may be late by `grace`.
    pub fn next_due(&self, grace: Duration) -> Instant {
        let others = self.counters.next_row_scan().into_iter().chain(self.times.next_due());
        others.fold(self.recovery.next_due() + grace, Instant::min)
    }

    /// The work between snapshots.
    pub fn run_due_work(&mut self, scope: &mut Scope, now: Instant) {
        self.recovery.run_due_checks(&mut self.counters, scope, now);
        if self.counters.next_row_scan().is_some_and(|due| due <= now) {
            self.counters.scan_rows(scope);
        }
        self.times.run_due_work(&mut scope.tasks, now);
    }

    pub fn set_as_given(&mut self, scope: &mut Scope, as_given: bool) {
        self.restyle(scope, Style { as_given, ..self.counters.events().style() });
    }

    pub fn set_per_thread(&mut self, scope: &mut Scope, wanted: bool) -> anyhow::Result<()> {
        let style = self.counters.events().style();
        if wanted == style.doubled {
            return Ok(());
        }
        require_rows(&scope.target)?;
        self.counters.close_rows(scope);
        self.times.set_per_thread(false, &mut scope.tasks);
        self.restyle(scope, Style { doubled: wanted, ..style });
        if wanted && let Err(error) = self.counters.open_rows(scope, Start::Running) {
            self.restyle(scope, style);
            return Err(error);
        }
        if let Some(rows) = self.counters.rows() {
            rows.mark_partial();
            self.times.set_per_thread(true, &mut scope.tasks);
        }
        Ok(())
    }

    fn restyle(&mut self, scope: &mut Scope, style: Style) {
        if style != self.counters.events().style() {
            self.recovery.replan(&mut self.counters, scope, |events| events.set_style(style));
        }
    }

    /// Frees the PMU, so that another session can find out what fits.
    pub fn pause(&mut self) {
        self.counters.pause();
    }

    /// Once the session before it is gone, whose rows may have been why tasks were followed.
    pub fn take_over(&mut self, scope: &mut Scope) {
        if self.counters.rows().is_none() {
            self.counters.close_rows(scope);
        }
    }

    pub fn resume(&mut self, scope: &mut Scope) {
        self.recovery.replan(&mut self.counters, scope, |_| ());
    }
}
