//! One request being counted: from its counters, and from procfs, it makes the snapshots.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::access::Access;
use super::attribution::Attribution;
use super::counters::{Counters, EventSet, ReadPass, Slices, Start};
use super::drill::Drill;
use super::layout::{Claim, Style};
use super::recovery::Recovery;
use super::scope::{self, Scope};
use super::times::TimeSource;
use super::{Choice, Request, Schedule};
use crate::analysis::setup::{Setup, Target};
use crate::analysis::snapshot::{ReadCost, Snapshot};
use crate::analysis::topdown::Extent;
use crate::error::UsageError;
use crate::events::Resolver;
use crate::kernel::process;
use crate::kernel::sysfs::Sysfs;
use crate::message::Warning;

/// A request that has been understood and found allowed. Nothing of it counts yet.
pub struct Vetted<'a> {
    events: EventSet,
    /// Its probes stay open until the counters are.
    access: Access<'a>,
    time_split: bool,
    topdown: Extent,
    wishes: RowWishes,
}

#[derive(Debug, Clone, Copy)]
struct RowWishes {
    per_thread: bool,
    per_process: bool,
    /// False once the CPUs have refused to record their switches.
    may_slice: bool,
}

impl RowWishes {
    /// Rows are cut out of the CPUs' counters wherever that can be done.
    fn style(self, target: &Target, as_given: bool) -> Style {
        let sliced = self.may_slice
            && target.is_per_cpu()
            && !as_given
            && (self.per_thread || self.per_process);
        Style { as_given, doubled: self.per_thread && !sliced, sliced }
    }
}

impl<'a> Vetted<'a> {
    pub fn new(
        request: &Request,
        serial: u32,
        scope: &Scope,
        sysfs: &'a Arc<Sysfs>,
    ) -> anyhow::Result<Self> {
        let choice = &Choice { for_each_task: request.per_process, ..request.choice.clone() };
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
        if request.per_process {
            require_processes(&scope.target)?;
        }
        events.name(serial, &scope.title);
        let wishes = RowWishes {
            per_thread: request.per_thread,
            per_process: request.per_process,
            may_slice: true,
        };
        events.set_style(wishes.style(&scope.target, choice.as_given));
        Ok(Self {
            events,
            access,
            time_split: request.time_split,
            topdown: choice.topdown_extent(),
            wishes,
        })
    }

    pub fn set_claim(&mut self, claim: Option<Claim>) {
        self.events.set_claim(claim);
    }

    pub fn open(
        self,
        scope: &mut Scope,
        start: Start,
        schedule: Schedule,
    ) -> anyhow::Result<Session> {
        let Self { mut events, access, time_split, topdown, mut wishes } = self;
        for note in &scope.notes {
            events.note(note.clone());
        }
        let style = events.style();
        let unsliced =
            RowWishes { may_slice: false, ..wishes }.style(&scope.target, style.as_given);
        let counters = Counters::open(events, unsliced, scope, start, schedule.reads_often())?;
        wishes.may_slice = counters.events().style() == style;
        drop(access);
        let mut session = Session {
            times: TimeSource::new(&counters, scope, start, time_split, schedule.interval)?,
            recovery: Recovery::new(&counters),
            drill: Drill::new(topdown, &counters),
            counters,
            attribution: None,
            wishes,
            read_at: Instant::now(),
            read_span: Duration::ZERO,
            own_cpu_ns: 0,
        };
        session.follow_style(scope)?;
        // The counters were started one after another; this gives them one beginning.
        session.timed(Counters::reset);
        if let Some(rows) = session.counters.rows() {
            rows.reset();
        }
        if let Some(slices) = session.counters.slices_mut() {
            slices.end_interval();
            slices.take_slices();
            slices.begin_interval();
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

fn require_processes(target: &Target) -> anyhow::Result<()> {
    if !target.is_per_cpu() {
        anyhow::bail!(UsageError(
            "processes and cgroups are told apart on whole CPUs: add -a, or use --per-thread"
                .into()
        ));
    }
    scope::require_own_procfs()
}

pub struct Session {
    counters: Counters,
    /// While the counters are sliced.
    attribution: Option<Attribution>,
    wishes: RowWishes,
    recovery: Recovery,
    /// While the bottleneck is followed.
    drill: Option<Drill>,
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
        if let Some(slices) = self.counters.slices_mut() {
            slices.end_interval();
        }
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
        self.bill(scope);
        self.times.close_window(&mut scope.tasks, self.attribution.as_mut(), is_last);
        if let (Some(attribution), Some(slices)) =
            (&mut self.attribution, self.counters.slices_mut())
        {
            attribution.add_to(&mut snapshot, slices, &mut scope.tasks);
        } else if self.wishes.per_process && self.wishes.may_slice {
            snapshot.warnings.push(Warning::NoProcessesAsGiven);
        }
        self.times.add_to(&mut snapshot, &self.counters);
        snapshot.warnings.extend(scope.tasks.take_procfs_failure());
        if let Some(drill) = &mut self.drill {
            drill.prepare_snapshot(self.read_at - began, origin, self.counters.events_mut());
        }
        (self.counters.publish(), snapshot)
    }

    /// When `run_due_work` is next needed. The health checks may be late by `grace`.
    pub fn next_due(&self, grace: Duration) -> Instant {
        let next_turn = self.counters.slices().and_then(Slices::next_turn);
        let next_look = self.drill.as_ref().map(Drill::next_look);
        let others = [next_look, self.counters.next_row_scan(), self.times.next_due(), next_turn];
        others.into_iter().flatten().fold(self.recovery.next_due() + grace, Instant::min)
    }

    /// Each becomes readable when `run_due_work` is needed sooner.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.counters.slices().into_iter().flat_map(Slices::descriptors)
    }

    fn bill(&mut self, scope: &mut Scope) {
        if let (Some(attribution), Some(slices)) =
            (&mut self.attribution, self.counters.slices_mut())
        {
            attribution.bill(slices, &mut scope.tasks);
        }
    }

    /// The work between snapshots.
    pub fn run_due_work(&mut self, scope: &mut Scope, now: Instant) {
        self.recovery.run_due_checks(&mut self.counters, scope, now);
        if let Some(drill) = &mut self.drill
            && drill.next_look() <= now
            && drill.look(&mut self.counters)
        {
            self.open_steps(scope);
        }
        if self.counters.next_row_scan().is_some_and(|due| due <= now) {
            self.counters.scan_rows(scope);
        }
        if let Some(slices) = self.counters.slices_mut() {
            slices.drain(now);
        }
        self.bill(scope);
        self.times.run_due_work(&mut scope.tasks, self.attribution.as_mut(), now);
    }

    pub fn set_topdown(&mut self, scope: &mut Scope, extent: Extent) -> anyhow::Result<()> {
        self.counters.bind_whole_tree()?;
        let needs_layout = match &mut self.drill {
            Some(drill) if extent.follow => drill.set_extent(extent, self.counters.events_mut()),
            _ => {
                self.drill = Drill::new(extent.clone(), &self.counters);
                self.counters.events_mut().set_steps(&extent, &[])
            }
        };
        if needs_layout {
            self.open_steps(scope);
        }
        Ok(())
    }

    fn open_steps(&mut self, scope: &mut Scope) {
        self.counters.prepare_layout(scope);
        self.recovery.replan(&mut self.counters, scope, |_| ());
        if let Some(drill) = &mut self.drill {
            drill.begin_look();
        }
    }

    pub fn set_as_given(&mut self, scope: &mut Scope, as_given: bool) {
        if let Err(error) = self.restyle(scope, self.wishes, as_given) {
            log::debug!("the threads have lost their rows: {error:#}");
            let _ = self.restyle(scope, RowWishes { per_thread: false, ..self.wishes }, as_given);
        }
    }

    pub fn set_per_thread(&mut self, scope: &mut Scope, per_thread: bool) -> anyhow::Result<()> {
        let (before, as_given) = (self.wishes, self.counters.events().style().as_given);
        if per_thread == before.per_thread {
            return Ok(());
        }
        require_rows(&scope.target)?;
        let outcome = self.restyle(scope, RowWishes { per_thread, ..before }, as_given);
        if outcome.is_err() {
            self.restyle(scope, before, as_given)?;
        }
        outcome
    }

    fn restyle(
        &mut self,
        scope: &mut Scope,
        wishes: RowWishes,
        as_given: bool,
    ) -> anyhow::Result<()> {
        self.wishes = wishes;
        let style = wishes.style(&scope.target, as_given);
        if !style.doubled {
            self.counters.close_rows();
        }
        if style != self.counters.events().style() {
            self.recovery.replan(&mut self.counters, scope, |events| events.set_style(style));
        }
        if style.doubled && self.counters.rows().is_none() {
            self.counters.open_rows(scope, Start::Running)?;
            if let Some(rows) = self.counters.rows() {
                rows.mark_partial();
            }
        }
        self.follow_style(scope)?;
        self.release_tracker(scope);
        Ok(())
    }

    /// Starts and stops what the rows need beside their counters.
    fn follow_style(&mut self, scope: &mut Scope) -> io::Result<()> {
        let RowWishes { per_thread, per_process, .. } = self.wishes;
        if self.counters.slices().is_none() {
            self.attribution = None;
        } else {
            if self.attribution.is_none() {
                scope.tasks.follow(self.counters.events().sysfs())?;
            }
            let begin = || Attribution::new(&mut scope.tasks, per_process);
            self.attribution.get_or_insert_with(begin).set_per_thread(per_thread);
        }
        self.times.set_rows(per_thread, self.attribution.is_some(), &mut scope.tasks);
        Ok(())
    }

    /// Stops what the tracker did for rows that are gone, as those of an earlier session.
    pub fn release_tracker(&mut self, scope: &mut Scope) {
        if self.attribution.is_none() {
            scope.tasks.close_journal();
            if self.counters.rows().is_none() && scope.target.is_whole_cpus() {
                scope.tasks.stop_following();
            }
        }
    }

    /// Frees the PMU, so that another session can find out what fits.
    pub fn pause(&mut self) {
        self.counters.pause();
    }

    /// The layout leaves that counter free from the next `resume` on.
    pub fn set_claim(&mut self, claim: Option<Claim>) {
        self.counters.events_mut().set_claim(claim);
    }

    pub fn resume(&mut self, scope: &mut Scope) {
        self.recovery.replan(&mut self.counters, scope, |_| ());
    }
}
