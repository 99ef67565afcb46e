//! Further cgroups, which are counted beside a run's first target and read in step with it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::counters::Start;
use super::scope::Scope;
use super::source::{Chosen, SnapshotSource};
use super::{Request, Schedule};
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Snapshot;
use crate::kernel::sysfs::Sysfs;

pub struct Companions(Vec<(Scope, SnapshotSource)>);

impl Companions {
    /// Their setups have the serials from 1 on.
    pub fn open(
        requests: &[Request],
        schedule: Schedule,
        sysfs: &Arc<Sysfs>,
    ) -> anyhow::Result<Self> {
        let mut companions = Vec::new();
        for (serial, request) in (1..).zip(requests) {
            let mut scope = Scope::find(request.target.clone(), None, sysfs)?;
            let chosen = Chosen::new(request, serial, &scope, sysfs)?;
            scope.enter(None, sysfs)?;
            let session = chosen.open(&mut scope, Start::Running, schedule)?;
            companions.push((scope, session));
        }
        Ok(Self(companions))
    }

    pub fn snapshots(
        &mut self,
        origin: Instant,
        patience: Option<Duration>,
    ) -> Vec<(Arc<Setup>, Snapshot)> {
        let each = self.0.iter_mut();
        each.map(|(scope, session)| session.snapshot(scope, origin, patience)).collect()
    }

    pub fn next_due(&self, grace: Duration) -> Option<Instant> {
        self.0.iter().map(|(_, session)| session.next_due(grace)).min()
    }

    pub fn run_due_work(&mut self, now: Instant) {
        for (scope, session) in &mut self.0 {
            session.run_due_work(scope, now);
        }
    }
}
