//! The account of each process that has run, and of the brief ones by name.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use super::cgroups::CgroupNames;
use super::lives::Lives;
use super::{TEARDOWN_NS, idle_name};
use crate::analysis::processes::{PerProcess, Process};
use crate::analysis::rows::MAX_EXITED_NAMES;
use crate::analysis::snapshot::Site;
use crate::analysis::time_split::TimeSplit;
use crate::kernel::task_log::{Logged, TaskEvent};
use crate::kernel::{tasks, users};
use crate::sampler::counters::{SliceReport, Tally};
use crate::sampler::tasks::Registry;

/// A process can change its user without a record, so procfs is asked again this often.
const USER_PERIOD_NS: u64 = 5_000_000_000;

static OWN_PID: LazyLock<u32> = LazyLock::new(std::process::id);

#[derive(Debug, Default)]
struct Account {
    born: u64,
    name: String,
    uid: Option<u32>,
    /// When procfs is next asked for its user.
    user_due_ns: u64,
    /// When one of its threads last exited.
    exit_ns: Option<u64>,
    /// That was on a counted CPU, so it has run there, whether or not a slice says so.
    exited_in_sight: bool,
    /// What it has used in this interval, in each cgroup.
    tallies: Vec<(u64, Tally)>,
    cgroup: u64,
    time_split: Option<TimeSplit>,
    was_listed: bool,
    /// Its exit has been reported. It is kept only so that its last switch finds it.
    is_closed: bool,
}

/// Processes of one name, user and cgroup that began and ended in this interval.
#[derive(Debug, Default)]
struct Brief {
    pid: u32,
    born: u64,
    count: u32,
    tally: Tally,
    time_split: Option<TimeSplit>,
}

/// The times that the splits of one interval cover. Living threads are read only now and then.
#[derive(Debug, Clone, Copy)]
pub struct Windows {
    pub interval_ns: u64,
    /// Between the looks at them that this interval has ended, and since the last look.
    pub closed_ns: u64,
    pub open_ns: u64,
}

#[derive(Debug)]
pub struct ProcessAccounts {
    accounts: Lives<Account>,
    briefs: BTreeMap<(String, Option<u32>, u64), Brief>,
    births: u64,
    users: HashMap<u32, String>,
    cgroups: CgroupNames,
}

impl ProcessAccounts {
    pub fn new() -> Self {
        Self {
            accounts: Lives::new(),
            briefs: BTreeMap::new(),
            births: 0,
            users: HashMap::new(),
            cgroups: CgroupNames::new(),
        }
    }

    /// A process that is older than the records is looked up in procfs.
    fn at(&mut self, pid: u32, time_ns: u64) -> &mut Account {
        self.accounts.at(pid, time_ns, || {
            self.births += 1;
            let name = if pid == 0 { Some(idle_name().into()) } else { tasks::thread_name(pid) };
            Account {
                born: self.births,
                name: name.unwrap_or_else(|| "?".into()),
                uid: users::owner(pid),
                user_due_ns: time_ns + USER_PERIOD_NS,
                ..Account::default()
            }
        })
    }

    pub fn name_of(&mut self, pid: u32, time_ns: u64) -> &str {
        &self.at(pid, time_ns).name
    }

    /// Events must come in the order of their times.
    pub fn apply(&mut self, Logged { time_ns, pid, event, .. }: &Logged) {
        match event {
            TaskEvent::Fork { tid, creator, .. } if tid == pid && *pid != 0 => {
                let Account { name, uid, cgroup, .. } = self.at(*creator, *time_ns);
                let (name, uid, cgroup) = (name.clone(), *uid, *cgroup);
                self.births += 1;
                let born = self.births;
                let account = Account { born, name, uid, cgroup, ..Account::default() };
                self.accounts.begin(*pid, *time_ns, account);
            }
            TaskEvent::Exec { name, .. } if *pid != 0 => {
                let account = self.at(*pid, *time_ns);
                (account.name, account.user_due_ns) = (name.clone(), 0);
            }
            TaskEvent::Renamed { tid, name } if tid == pid && *pid != 0 => {
                self.at(*pid, *time_ns).name = name.clone();
            }
            TaskEvent::Exit { .. } if *pid != 0 => self.at(*pid, *time_ns).exit_ns = Some(*time_ns),
            _ => {}
        }
    }

    /// One of the target's threads has exited on a counted CPU.
    pub fn see_exit(&mut self, pid: u32, time_ns: u64) {
        self.at(pid, time_ns).exited_in_sight = true;
    }

    pub fn tally(&mut self, pid: u32, time_ns: u64, cgroup: u64) -> &mut Tally {
        // The idle tasks are in the root cgroup, whose row they would swamp.
        let cgroup = if pid == 0 { 0 } else { cgroup };
        self.cgroups.learn(cgroup);
        let account = self.at(pid, time_ns);
        account.cgroup = cgroup;
        let position = account.tallies.iter().position(|(known, _)| *known == cgroup);
        let position = position.unwrap_or_else(|| {
            account.tallies.push((cgroup, Tally::default()));
            account.tallies.len() - 1
        });
        &mut account.tallies[position].1
    }

    /// Adds the time of one of its threads.
    pub fn add_time(&mut self, pid: u32, split: &TimeSplit) {
        if let Some(account) = self.accounts.latest(pid) {
            account.time_split.get_or_insert_default().add_beside(split);
        }
    }

    /// Merges the brief processes that have had their last switch, which keeps memory flat.
    pub fn settle(&mut self, registry: &Registry, now_ns: u64) {
        let briefs = &mut self.briefs;
        self.accounts.retain(|pid, account, is_latest| {
            let has_exited = account.has_exited(pid, is_latest, registry);
            if !has_exited && !account.tallies.is_empty() && account.user_due_ns <= now_ns {
                account.uid = users::owner(pid).or(account.uid);
                account.user_due_ns = now_ns + USER_PERIOD_NS;
            }
            let is_gone = has_exited && account.exit_ns.unwrap_or(0) + TEARDOWN_NS < now_ns;
            // One that an earlier interval listed keeps its own entry for its last.
            if !is_gone || (account.was_listed && !account.is_closed) {
                return true;
            }
            account.count_if_unseen();
            account.merge_into(pid, briefs);
            false
        });
    }

    pub fn cgroups_are_unknown(&mut self) -> bool {
        self.cgroups.records_mislead()
    }

    /// Ends the interval.
    pub fn take(
        &mut self,
        registry: &Registry,
        report: &SliceReport,
        windows: Windows,
    ) -> PerProcess {
        let may_miss_slices = report.is_short || !report.timer_cpus.is_empty();
        let mut entries: Vec<(Process, Option<u32>, u64, Tally)> = Vec::new();
        let briefs = &mut self.briefs;
        self.accounts.retain(|pid, account, is_latest| {
            let exited = account.has_exited(pid, is_latest, registry);
            if exited && (account.is_closed || !account.was_listed) {
                // Otherwise its slices are in the next interval.
                if may_miss_slices {
                    account.count_if_unseen();
                }
                account.merge_into(pid, briefs);
                account.is_closed = true;
                return true;
            }
            let window_ns = windows.closed_ns + if exited { windows.open_ns } else { 0 };
            let mut time_split = account.time_split.take_if(|_| window_ns > 0);
            if let Some(split) = &mut time_split {
                split.window_ns = window_ns;
            }
            let has_news = exited || time_split.as_ref().is_some_and(was_awake);
            if account.tallies.is_empty() && account.was_listed && has_news {
                account.tallies.push((account.cgroup, Tally::default()));
            }
            account.tallies.sort_by_key(|(cgroup, _)| *cgroup == account.cgroup);
            for (cgroup, tally) in account.tallies.drain(..) {
                let (born, name) = (account.born, account.name.clone());
                let time_split = time_split.take();
                let process =
                    Process { pid, born, name, exited, count: 1, time_split, ..Process::default() };
                entries.push((process, account.uid, cgroup, tally));
                account.was_listed = true;
            }
            account.is_closed = exited;
            true
        });
        for ((name, uid, cgroup), brief) in std::mem::take(briefs) {
            let Brief { pid, born, count, tally, mut time_split } = brief;
            if let Some(split) = &mut time_split {
                split.window_ns = windows.interval_ns;
            }
            let process =
                Process { pid, born, name, exited: true, count, time_split, ..Process::default() };
            entries.push((process, uid, cgroup, tally));
        }

        self.cgroups.end_interval(entries.iter().map(|(_, _, cgroup, _)| *cgroup));
        let mut all = PerProcess::default();
        for (position, (mut process, uid, cgroup, tally)) in (0..).zip(entries) {
            process.cgroup = self.cgroups.path(cgroup).map(Into::into);
            let name = |uid| self.users.entry(uid).or_insert_with(|| users::name(uid)).clone();
            process.user = uid.map(name);
            process.ran_ns = if process.pid == 0 { 0 } else { tally.ran_ns() };
            all.readings.extend(tally.readings(Site::Slices(position), report.is_short));
            all.processes.push(process);
        }
        all
    }
}

fn was_awake(split: &TimeSplit) -> bool {
    split.parts_ns.iter().any(|(part, ns)| part.is_awake() && *ns > 0)
}

impl Account {
    fn has_exited(&mut self, pid: u32, is_latest: bool, registry: &Registry) -> bool {
        let is_unlisted = pid != 0 && registry.process(pid).is_none();
        // The registry never lists pmcwatch, nor a task that has yet to be found in its cgroup.
        let has_run = self.was_listed || !self.tallies.is_empty();
        let is_gone = || has_run && tasks::thread_name(pid).is_none();
        let is_over = || pid != *OWN_PID && (self.exit_ns.is_some() || is_gone());
        self.is_closed || !is_latest || (is_unlisted && is_over())
    }

    /// A whole life can pass between two records of the timer, or in records that were lost.
    fn count_if_unseen(&mut self) {
        if self.exited_in_sight && !self.was_listed && self.tallies.is_empty() {
            self.tallies.push((self.cgroup, Tally::default()));
        }
    }

    fn merge_into(&mut self, pid: u32, briefs: &mut BTreeMap<(String, Option<u32>, u64), Brief>) {
        let mut time_split = self.time_split.take();
        for (cgroup, tally) in self.tallies.drain(..) {
            let label = (self.name.clone(), self.uid, cgroup);
            // Beyond the limit, the counts are left to "other".
            if briefs.len() >= MAX_EXITED_NAMES && !briefs.contains_key(&label) {
                continue;
            }
            let brief = briefs.entry(label).or_default();
            let is_new = !std::mem::replace(&mut self.was_listed, true);
            if is_new || brief.count == 0 {
                (brief.pid, brief.born) = (pid, self.born);
            }
            brief.count += u32::from(is_new);
            brief.tally.add(&tally);
            if let Some(split) = time_split.take() {
                brief.time_split.get_or_insert_default().add_beside(&split);
            }
        }
    }
}
