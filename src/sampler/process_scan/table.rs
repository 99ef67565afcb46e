//! Every process, as procfs and its CPU clock describe it.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::time::{Duration, Instant};

use nix::unistd::geteuid;
use procfs::process::Stat;

use super::counted::Candidate;
use super::thread_times::ThreadLedger;
use crate::analysis::processes::Process;
use crate::kernel::live_file::read_once;
use crate::kernel::process::{CpuClock, boot_time_ns};
use crate::kernel::tasks;
use crate::kernel::thread_times::tick_ns;
use crate::kernel::users;

/// Over about this many seconds, a process's share of a CPU is averaged.
const BUSY_SECONDS: f64 = 2.0;
/// Further processes that exit within one interval are left to "other".
const MAX_EXITED: usize = 10_000;

pub struct ProcessTable {
    known: BTreeMap<u32, Known>,
    /// Gone from procfs since the last `take`.
    reaped: Vec<Process>,
    user_names: HashMap<u32, String>,
    looked_at: Instant,
    /// These two are times since boot, as the start of a task is.
    looked_ns: u64,
    /// Absent if nobody asks where the time went.
    split_ns: Option<u64>,
}

#[derive(Default)]
struct Known {
    /// With its time since the last `take`.
    process: Process,
    uid: Option<u32>,
    threads: u32,
    clock_ns: u64,
    busy_share: f64,
    ran_since_split: bool,
    /// It has been given as exited, and waits to be reaped.
    is_reported_dead: bool,
    ledger: ThreadLedger,
}

impl ProcessTable {
    pub fn new(splits_time: bool) -> io::Result<Self> {
        let mut table = Self {
            known: BTreeMap::new(),
            reaped: Vec::new(),
            user_names: HashMap::new(),
            looked_at: Instant::now(),
            looked_ns: boot_time_ns(),
            split_ns: None,
        };
        table.look()?;
        if splits_time {
            table.split_ns = Some(boot_time_ns());
            for (pid, known) in &mut table.known {
                known.ledger.split(*pid, 0, 0);
            }
        }
        // The first look is slow. This one gives all the processes one beginning.
        table.look()?;
        table.take(Duration::MAX);
        for known in table.known.values_mut() {
            known.ran_since_split = false;
        }
        Ok(table)
    }

    pub fn looked_at(&self) -> Instant {
        self.looked_at
    }

    pub fn threads(&self) -> u32 {
        self.known.values().map(|known| known.threads).sum()
    }

    /// The living processes of this user, other than pmcwatch.
    pub fn own_processes(&self) -> Vec<Candidate> {
        let (uid, own_pid) = (geteuid().as_raw(), std::process::id());
        let mut candidates = Vec::new();
        for Known { process, uid: owner, busy_share, .. } in self.known.values() {
            if *owner == Some(uid) && process.pid != own_pid && !process.exited {
                let (identity, busy_share) = ((process.pid, process.born), *busy_share);
                candidates.push(Candidate { identity, busy_share });
            }
        }
        candidates
    }

    /// Only a process whose clock has moved has its files read. After a failure, the next look
    /// finds the time that this one missed.
    pub fn look(&mut self) -> io::Result<()> {
        let (now, now_ns) = (Instant::now(), boot_time_ns());
        let seconds = (now - self.looked_at).as_secs_f64();
        let mut pids = tasks::list_processes()?;
        pids.sort_unstable();
        let gone = self.known.keys().filter(|pid| pids.binary_search(pid).is_err());
        for pid in gone.copied().collect::<Vec<_>>() {
            self.forget(pid);
        }
        for pid in pids {
            let ran_ns = self.update(pid)?;
            if let Some(known) = self.known.get_mut(&pid) {
                let busy_seconds = known.busy_share * BUSY_SECONDS + ran_ns as f64 / 1e9;
                known.busy_share = busy_seconds / (BUSY_SECONDS + seconds);
            }
        }
        (self.looked_at, self.looked_ns) = (now, now_ns);
        Ok(())
    }

    /// Returns for how long it has run since the last look.
    fn update(&mut self, pid: u32) -> io::Result<u64> {
        let Some(clock_ns) = CpuClock::of(pid).and_then(CpuClock::now_ns) else { return Ok(0) };
        if self.known.get(&pid).is_some_and(|known| known.clock_ns == clock_ns) {
            return Ok(0);
        }
        let Some(stat) = tasks::read_process(pid)? else { return Ok(0) };
        if self.known.get(&pid).is_some_and(|known| known.process.born != stat.starttime) {
            self.forget(pid);
        }
        let is_newborn = (stat.starttime + 1) * tick_ns() >= self.looked_ns;
        let known = self.known.entry(pid).or_insert_with(|| Known {
            process: Process { pid, born: stat.starttime, count: 1, ..Process::default() },
            clock_ns: if is_newborn { 0 } else { clock_ns },
            is_reported_dead: !is_newborn && has_exited(&stat),
            ..Known::default()
        });
        let ran_ns = clock_ns.saturating_sub(known.clock_ns);
        known.clock_ns = clock_ns;
        known.process.ran_ns += ran_ns;
        known.process.exited = has_exited(&stat);
        known.threads = if known.process.exited { 0 } else { stat.num_threads as u32 };
        // These seldom change, so they are read once for each time split, and after an exec.
        if !known.ran_since_split || known.process.name != stat.comm {
            // Version 1 puts a process that has exited into the root cgroup.
            if !known.process.exited {
                known.process.cgroup = cgroup_of(pid).or(known.process.cgroup.take());
            }
            known.uid = users::owner(pid).or(known.uid);
            let name = |uid| self.user_names.entry(uid).or_insert_with(|| users::name(uid)).clone();
            known.process.user = known.uid.map(name);
        }
        known.ran_since_split = true;
        known.process.name = stat.comm;
        Ok(ran_ns)
    }

    fn forget(&mut self, pid: u32) {
        if let Some(known) = self.known.remove(&pid)
            && !known.is_reported_dead
            && self.reaped.len() < MAX_EXITED
        {
            self.reaped.push(Process { exited: true, ..known.process });
        }
    }

    /// Every process, with its time from the last `take` to the last look. Those that ran have a
    /// time split, if the last splits are at least `split_period` old.
    pub fn take(&mut self, split_period: Duration) -> Vec<Process> {
        let now_ns = boot_time_ns();
        let mut window = None;
        if let Some(split_ns) = &mut self.split_ns
            && Duration::from_nanos(now_ns.saturating_sub(*split_ns)) >= split_period
        {
            window = Some(std::mem::replace(split_ns, now_ns));
        }
        let mut processes = std::mem::take(&mut self.reaped);
        for (pid, known) in self.known.iter_mut().filter(|(_, known)| !known.is_reported_dead) {
            let mut process = known.process.clone();
            if let Some(began_ns) = window
                && known.ran_since_split
            {
                process.time_split = known.ledger.split(*pid, began_ns, now_ns);
            }
            known.ran_since_split &= window.is_none() && self.split_ns.is_some();
            known.is_reported_dead = process.exited;
            known.process.ran_ns = 0;
            processes.push(process);
        }
        processes
    }
}

/// The first thread of a living process can be dead.
fn has_exited(stat: &Stat) -> bool {
    tasks::is_dead(stat) && stat.num_threads <= 1
}

fn read(pid: u32, file: &str) -> Option<String> {
    read_once(format!("/proc/{pid}/{file}")).ok()
}

/// In the hierarchy that `-G` uses: perf_event's own if it has one, or else version 2.
fn cgroup_of(pid: u32) -> Option<String> {
    let (text, mut unified) = (read(pid, "cgroup")?, None);
    for line in text.lines() {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        if controllers.split(',').any(|name| name == "perf_event") {
            return Some(path.into());
        }
        if controllers.is_empty() {
            unified = Some(path.into());
        }
    }
    unified
}
