//! The account of each thread, for the rows of a target that is counted on CPUs.

use std::sync::Arc;

use super::TEARDOWN_NS;
use super::lives::Lives;
use crate::analysis::rows::MAX_EXITED;
use crate::analysis::snapshot::{PerThread, Site, Thread, ThreadState};
use crate::kernel::task_log::{Logged, TaskEvent};
use crate::kernel::tasks;
use crate::sampler::counters::Tally;
use crate::sampler::tasks::{Registry, TaskId};

/// Identities of threads that the registry never knew start here, far above its own.
const FIRST_OWN_ID: u64 = 1 << 48;

#[derive(Debug, Default)]
struct Account {
    id: Option<TaskId>,
    name: Option<String>,
    exit_ns: Option<u64>,
    tally: Tally,
    was_registered: bool,
    is_closed: bool,
}

#[derive(Debug)]
pub struct ThreadAccounts {
    accounts: Lives<Account>,
    ended: Vec<(Thread, Tally)>,
    own_ids: u64,
    published: Arc<Vec<Thread>>,
}

impl ThreadAccounts {
    pub fn new() -> Self {
        let published = Arc::default();
        Self { accounts: Lives::new(), ended: Vec::new(), own_ids: FIRST_OWN_ID, published }
    }

    fn at(&mut self, tid: u32, time_ns: u64) -> &mut Account {
        self.accounts
            .at(tid, time_ns, || Account { name: tasks::thread_name(tid), ..Account::default() })
    }

    /// A new thread has its creator's name, for which that of its process stands.
    pub fn apply(&mut self, logged: &Logged, id: Option<TaskId>, process_name: &str) {
        let Logged { time_ns, pid, event, .. } = logged;
        match event {
            _ if *pid == 0 => {}
            TaskEvent::Fork { tid, .. } => {
                let account = Account { id, name: Some(process_name.into()), ..Account::default() };
                self.accounts.begin(*tid, *time_ns, account);
            }
            TaskEvent::Exec { pid: tid, name } | TaskEvent::Renamed { tid, name } => {
                // An exec by another thread brings the id of a first thread back to life.
                if self.at(*tid, *time_ns).exit_ns.is_some() {
                    self.accounts.begin(*tid, *time_ns, Account { id, ..Account::default() });
                }
                self.at(*tid, *time_ns).name = Some(name.clone());
            }
            TaskEvent::Exit { tid } => {
                let account = self.at(*tid, *time_ns);
                (account.id, account.exit_ns) = (account.id.or(id), Some(*time_ns));
            }
            TaskEvent::Mapped { .. } | TaskEvent::Lost => {}
        }
    }

    pub fn tally(&mut self, tid: u32, time_ns: u64) -> &mut Tally {
        &mut self.at(tid, time_ns).tally
    }

    /// Sets the threads aside that have had their last switch. Those that ran least are forgotten.
    pub fn settle(&mut self, now_ns: u64) {
        let Self { accounts, ended, own_ids, .. } = self;
        accounts.retain(|tid, account, _| {
            let is_gone = account.exit_ns.is_some_and(|exit_ns| exit_ns + TEARDOWN_NS < now_ns);
            if is_gone && !account.is_closed && account.tally.ran_ns() > 0 {
                ended.push(account.take(tid, ThreadState::Exited, own_ids));
            }
            !is_gone
        });
        if ended.len() > 2 * MAX_EXITED {
            ended.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.ran_ns()));
            ended.truncate(MAX_EXITED);
        }
    }

    /// Ends the interval.
    pub fn take(&mut self, registry: &Registry, is_short: bool, now_ns: u64) -> PerThread {
        for (tid, task) in registry.threads() {
            // A set-uid exec writes the record of an exit, and the thread lives on.
            let account = self.at(tid, now_ns);
            if !account.is_closed {
                (account.id, account.exit_ns) = (account.id.or(Some(task.id)), None);
                account.was_registered = true;
            }
        }
        let (mut rows, own_ids) = (std::mem::take(&mut self.ended), &mut self.own_ids);
        self.accounts.retain(|tid, account, is_latest| {
            let is_registered = is_latest && registry.get(tid).is_some();
            let state = match account.exit_ns {
                _ if account.is_closed => return true,
                None if is_registered => ThreadState::Running,
                None if is_latest && tasks::thread_name(tid).is_some() => ThreadState::Left,
                _ => ThreadState::Exited,
            };
            // The registry does not list pmcwatch's own threads, nor those outside the cgroup.
            let is_stranger = state == ThreadState::Left && !account.was_registered;
            if !is_stranger && (account.was_registered || account.tally.ran_ns() > 0) {
                rows.push(account.take(tid, state, own_ids));
            }
            account.is_closed = state == ThreadState::Exited;
            account.exit_ns = account.is_closed.then(|| account.exit_ns.unwrap_or(now_ns));
            state != ThreadState::Left
        });
        rows.sort_by_key(|(thread, _)| thread.tid);
        let mut readings = Vec::new();
        for (position, (_, tally)) in (0..).zip(&rows) {
            readings.extend(tally.readings(Site::Slices(position), is_short));
        }
        let threads: Vec<Thread> = rows.into_iter().map(|(thread, _)| thread).collect();
        if *self.published != threads {
            self.published = Arc::new(threads);
        }
        PerThread { threads: self.published.clone(), readings, ..PerThread::default() }
    }
}

impl Account {
    fn take(&mut self, tid: u32, state: ThreadState, own_ids: &mut u64) -> (Thread, Tally) {
        *own_ids += 1;
        let born = self.id.get_or_insert(TaskId(*own_ids)).0;
        let name = self.name.clone().unwrap_or_else(|| "?".into());
        (Thread { tid, born, name, state }, std::mem::take(&mut self.tally))
    }
}
