//! Tells when a thread, a process or a cgroup is gone.

use std::fs;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::kernel::process::ProcessHandle;
use crate::kernel::tasks;

#[derive(Debug)]
pub enum ExitWatch {
    Process(ProcessHandle),
    /// A thread, or a process where there are no pidfds. Its start tells it from a later one.
    Task {
        id: u32,
        started: u64,
        whole_process: bool,
    },
    /// A service that restarts gets a new cgroup of the same name, which our counters do not see.
    Cgroup {
        path: PathBuf,
        inode: u64,
    },
}

impl ExitWatch {
    pub fn process(pid: u32) -> Self {
        ProcessHandle::open(pid).map_or_else(|_| Self::task(pid, true), Self::Process)
    }

    pub fn thread(tid: u32) -> Self {
        Self::task(tid, false)
    }

    fn task(id: u32, whole_process: bool) -> Self {
        let started = tasks::thread_stat(id).map_or(0, |stat| stat.starttime);
        Self::Task { id, started, whole_process }
    }

    /// It becomes readable at the exit. Without one, call `has_exited` from time to time.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::Process(handle) => Some(handle.as_fd()),
            _ => None,
        }
    }

    /// A look that fails is no exit.
    pub fn has_exited(&self) -> bool {
        match self {
            Self::Process(_) => false,
            Self::Task { id, started, whole_process } => match tasks::read_thread(*id) {
                Ok(Some(stat)) => {
                    let others_live = *whole_process && stat.num_threads > 1;
                    stat.starttime != *started || (tasks::is_dead(&stat) && !others_live)
                }
                Ok(None) => true,
                Err(_) => false,
            },
            Self::Cgroup { path, inode } => {
                !fs::metadata(path).is_ok_and(|now| now.ino() == *inode)
            }
        }
    }
}
