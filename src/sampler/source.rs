//! Where the snapshots come from: the target's counters, or procfs where those are forbidden.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::counters::Start;
use super::layout::Claim;
use super::process_scan::{self, ProcessScan};
use super::scope::Scope;
use super::session::{Session, Vetted};
use super::{Request, Schedule};
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Snapshot;
use crate::analysis::topdown::Extent;
use crate::kernel::sysfs::Sysfs;
use crate::message::Denial;

/// A request for which a source has been chosen. Nothing of it counts yet.
pub enum Chosen<'a> {
    Counters(Box<Vetted<'a>>),
    Procfs { request: &'a Request, serial: u32, denial: Denial, sysfs: &'a Arc<Sysfs> },
}

impl<'a> Chosen<'a> {
    pub fn new(
        request: &'a Request,
        serial: u32,
        scope: &Scope,
        sysfs: &'a Arc<Sysfs>,
    ) -> anyhow::Result<Self> {
        Ok(match process_scan::why_needed(request, &scope.target, sysfs) {
            Some(denial) => Self::Procfs { request, serial, denial, sysfs },
            None => Self::Counters(Box::new(Vetted::new(request, serial, scope, sysfs)?)),
        })
    }

    pub fn with_claim(mut self, claim: Option<Claim>) -> Self {
        if let Self::Counters(vetted) = &mut self {
            vetted.set_claim(claim);
        }
        self
    }

    pub fn open(
        self,
        scope: &mut Scope,
        start: Start,
        schedule: Schedule,
    ) -> anyhow::Result<SnapshotSource> {
        Ok(match self {
            Self::Counters(vetted) => {
                SnapshotSource::Counters(Box::new(vetted.open(scope, start, schedule)?))
            }
            Self::Procfs { request, serial, denial, sysfs } => {
                let scan = ProcessScan::open(request, serial, &scope.title, denial, sysfs)?;
                SnapshotSource::Procfs(Box::new(scan))
            }
        })
    }
}

/// `Session` describes the methods.
pub enum SnapshotSource {
    Counters(Box<Session>),
    Procfs(Box<ProcessScan>),
}

impl SnapshotSource {
    pub fn setup(&mut self) -> Arc<Setup> {
        match self {
            Self::Counters(session) => session.setup(),
            Self::Procfs(scan) => scan.setup(),
        }
    }

    pub fn read_at(&self) -> Instant {
        match self {
            Self::Counters(session) => session.read_at(),
            Self::Procfs(scan) => scan.read_at(),
        }
    }

    pub fn snapshot(
        &mut self,
        scope: &mut Scope,
        origin: Instant,
        patience: Option<Duration>,
    ) -> (Arc<Setup>, Snapshot) {
        match self {
            Self::Counters(session) => session.snapshot(scope, origin, patience),
            Self::Procfs(scan) => (scan.setup(), scan.snapshot(origin, patience.is_none())),
        }
    }

    pub fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        match self {
            Self::Counters(session) => session.descriptors().collect(),
            Self::Procfs(_) => Vec::new(),
        }
    }

    pub fn next_due(&self, grace: Duration) -> Instant {
        match self {
            Self::Counters(session) => session.next_due(grace),
            Self::Procfs(scan) => scan.next_due(),
        }
    }

    pub fn run_due_work(&mut self, scope: &mut Scope, now: Instant) {
        match self {
            Self::Counters(session) => session.run_due_work(scope, now),
            Self::Procfs(scan) => scan.run_due_work(now),
        }
    }

    pub fn set_as_given(&mut self, scope: &mut Scope, as_given: bool) -> anyhow::Result<()> {
        match self {
            Self::Counters(session) => session.set_as_given(scope, as_given),
            Self::Procfs(scan) if scan.setup().as_given == as_given => {}
            Self::Procfs(scan) => return Err(scan.denial().into()),
        }
        Ok(())
    }

    pub fn set_per_thread(&mut self, scope: &mut Scope, wanted: bool) -> anyhow::Result<()> {
        match self {
            Self::Counters(session) => session.set_per_thread(scope, wanted),
            Self::Procfs(scan) if wanted => Err(scan.denial().into()),
            Self::Procfs(_) => Ok(()),
        }
    }

    pub fn set_topdown(&mut self, scope: &mut Scope, extent: Extent) -> anyhow::Result<()> {
        match self {
            Self::Counters(session) => session.set_topdown(scope, extent),
            Self::Procfs(scan) => Err(scan.denial().into()),
        }
    }

    pub fn pause(&mut self) {
        match self {
            Self::Counters(session) => session.pause(),
            Self::Procfs(scan) => scan.close_counters(),
        }
    }

    pub fn set_claim(&mut self, claim: Option<Claim>) {
        if let Self::Counters(session) = self {
            session.set_claim(claim);
        }
    }

    pub fn release_tracker(&mut self, scope: &mut Scope) {
        if let Self::Counters(session) = self {
            session.release_tracker(scope);
        }
    }

    /// A scan opens its counters again at its next look.
    pub fn resume(&mut self, scope: &mut Scope) {
        if let Self::Counters(session) = self {
            session.resume(scope);
        }
    }
}
