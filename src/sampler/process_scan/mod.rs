//! The whole system for a user who may not count CPUs: every process from procfs, with counters on
//! the threads of the user's own busiest ones.

mod counted;
mod table;
mod thread_times;

use std::sync::Arc;
use std::time::{Duration, Instant};

use counted::CountedProcesses;
use table::ProcessTable;

use super::Request;
use super::access::Access;
use super::counters::{EventSet, ReadPass};
use super::scope;
use super::times::cpu_times::CpuTimes;
use crate::analysis::processes::{PerProcess, ProcessSource};
use crate::analysis::setup::{Setup, Target};
use crate::analysis::snapshot::{ReadCost, Reading, Site, Snapshot};
use crate::kernel::sysfs::Sysfs;
use crate::kernel::{process, refusal};
use crate::message::{Denial, Privilege, Unavailable, Warning};

/// The first look finds the busy processes, so that a short run has counts too.
const FIRST_LOOK: Duration = Duration::from_millis(50);
/// A little over the usual interval, whose snapshots then take every look.
const LOOK_PERIOD: Duration = Duration::from_millis(1200);
/// Asking each thread where its time went costs more than the rest, so it is done at most so often.
const SPLIT_PERIOD: Duration = Duration::from_millis(450);

/// The rule that leaves a scan as the only way to serve this request.
pub fn why_needed(request: &Request, target: &Target, sysfs: &Sysfs) -> Option<Denial> {
    if *target != Target::System || !request.per_process || request.per_thread {
        return None;
    }
    let denial = refusal::require(Privilege::SystemWide, sysfs).err()?;
    refusal::require(Privilege::OwnUserMode, sysfs).ok()?;
    Some(denial)
}

pub struct ProcessScan {
    setup: Arc<Setup>,
    denial: Denial,
    table: ProcessTable,
    counted: CountedProcesses,
    /// Absent if the request does not ask where the time went.
    cpu_times: Option<CpuTimes>,
    read_at: Instant,
    next_look: Instant,
    own_cpu_ns: u64,
    failure: Option<Warning>,
}

impl ProcessScan {
    pub fn open(
        request: &Request,
        serial: u32,
        title: &str,
        denial: Denial,
        sysfs: &Arc<Sysfs>,
    ) -> anyhow::Result<Self> {
        scope::require_own_procfs()?;
        let threads = Target::Threads(Vec::new());
        let mut access = Access::new(sysfs, &threads, request.choice.user_only)?;
        let events = EventSet::planned(&request.choice, &threads, &mut access, sysfs)?;
        let (target, title) = (Target::System, title.into());
        let mut setup = Setup { serial, target, title, ..events.setup().clone() };
        for counter in &mut setup.counters {
            counter.no_total = Some(Unavailable::NeedsPrivilege(denial.clone()));
        }
        let table = ProcessTable::new(request.time_split)?;
        let cpu_times = request.time_split.then(|| CpuTimes::new(&sysfs.online_cpus()));
        Ok(Self {
            setup: setup.into(),
            denial,
            counted: CountedProcesses::new(events, process::raise_descriptor_limit()?),
            cpu_times: cpu_times.transpose()?,
            read_at: table.looked_at(),
            next_look: table.looked_at() + FIRST_LOOK,
            table,
            own_cpu_ns: process::own_cpu_ns(),
            failure: None,
        })
    }

    pub fn setup(&self) -> Arc<Setup> {
        self.setup.clone()
    }

    pub fn denial(&self) -> Denial {
        self.denial.clone()
    }

    pub fn read_at(&self) -> Instant {
        self.read_at
    }

    pub fn next_due(&self) -> Instant {
        self.next_look
    }

    pub fn run_due_work(&mut self, now: Instant) {
        if self.next_look <= now {
            self.look();
        }
    }

    pub fn close_counters(&mut self) {
        self.counted.close_all();
    }

    /// Reads procfs, and moves the counters to the processes that are busy now.
    fn look(&mut self) {
        if let Err(error) = self.table.look() {
            self.failure = Some(Warning::ProcfsFailed { error: error.to_string() });
        }
        self.counted.follow(self.table.own_processes());
        self.next_look = Instant::now() + LOOK_PERIOD;
    }

    pub fn snapshot(&mut self, origin: Instant, is_last: bool) -> Snapshot {
        // Nothing inherits these counters, so no read has to wait for a thread's exit.
        let mut pass = ReadPass::new(Duration::ZERO);
        let mut readings = self.counted.take(&mut pass);
        let began = std::mem::replace(&mut self.read_at, Instant::now());
        self.look();
        let mut per_process = PerProcess {
            source: ProcessSource::Threads,
            processes: self.table.take(if is_last { Duration::ZERO } else { SPLIT_PERIOD }),
            descriptors: self.counted.descriptors(),
            ..PerProcess::default()
        };
        for (position, process) in per_process.processes.iter_mut().enumerate() {
            for reading in readings.remove(&(process.pid, process.born)).unwrap_or_default() {
                // The counters outlast a process, and its CPU clock does not.
                if process.exited {
                    process.ran_ns = process.ran_ns.max(reading.enabled_ns);
                }
                // A thread that came and went between two looks is missing from it.
                let (site, partial) = (Site::row(position), true);
                per_process.readings.push(Reading { site, partial, ..reading });
            }
        }
        let own_cpu_ns = process::own_cpu_ns();
        let mut snapshot = Snapshot {
            time_ns: (self.read_at - origin).as_nanos() as u64,
            interval_ns: (self.read_at - began).as_nanos() as u64,
            cost: ReadCost::of(&mut pass.durations_ns),
            own_cpu_ns: own_cpu_ns.saturating_sub(self.own_cpu_ns),
            threads: Some(self.table.threads()),
            per_process: Some(per_process),
            warnings: self.failure.take().into_iter().collect(),
            ..Snapshot::default()
        };
        self.own_cpu_ns = own_cpu_ns;
        if let Some(cpu_times) = &mut self.cpu_times {
            snapshot.time_split = cpu_times.split(|_| true);
            snapshot.busy_ns = cpu_times.busy_ns(snapshot.interval_ns);
        }
        snapshot
    }
}
