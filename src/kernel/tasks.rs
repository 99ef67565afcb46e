//! Processes and threads, from procfs.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use procfs::FromRead;
use procfs::process::{Schedstat, Stat};

use super::cgroup;

fn numbered_entries(directory: &str) -> Vec<u32> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn processes() -> Vec<u32> {
    numbered_entries("/proc")
}

pub fn threads(pid: u32) -> Vec<u32> {
    numbered_entries(&format!("/proc/{pid}/task"))
}

/// A whole process. Its name is outside text.
pub fn process_stat(pid: u32) -> Option<Stat> {
    Stat::from_file(format!("/proc/{pid}/stat")).ok()
}

pub fn thread_stat(tid: u32) -> Option<Stat> {
    Stat::from_file(format!("/proc/{tid}/task/{tid}/stat")).ok()
}

pub fn thread_schedstat(tid: u32) -> Option<Schedstat> {
    Schedstat::from_file(format!("/proc/{tid}/schedstat")).ok()
}

/// Outside text.
pub fn thread_name(tid: u32) -> Option<String> {
    let name = fs::read(format!("/proc/{tid}/comm")).ok()?;
    Some(String::from_utf8_lossy(name.strip_suffix(b"\n")?).into_owned())
}

/// The process that a thread belongs to.
pub fn process_of(tid: u32) -> Option<u32> {
    let status = fs::read(format!("/proc/{tid}/status")).ok()?;
    String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok())
}

pub fn is_dead(stat: &Stat) -> bool {
    matches!(stat.state, 'Z' | 'X')
}

/// Some processes and, if asked, their descendants, but never pmcwatch or what it runs.
#[derive(Debug, Clone)]
pub struct Family {
    roots: Vec<u32>,
    with_descendants: bool,
    /// A process is judged by its parent at first sight, so an orphan stays in the family.
    seen: BTreeSet<u32>,
    members: BTreeSet<u32>,
}

impl Family {
    pub fn new(roots: &[u32], with_descendants: bool) -> Self {
        Self {
            roots: roots.to_vec(),
            with_descendants,
            seen: BTreeSet::new(),
            members: roots.iter().copied().collect(),
        }
    }

    /// The members now. Only processes that are new since the last call are read.
    pub fn processes(&mut self) -> Vec<u32> {
        if !self.with_descendants {
            return self.roots.clone();
        }
        let living: BTreeSet<u32> = processes().into_iter().collect();
        let new: Vec<(u32, u32)> = living
            .difference(&self.seen)
            .filter_map(|pid| Some((*pid, process_stat(*pid)?.ppid as u32)))
            .collect();
        let own = std::process::id();
        // Ids wrap, so a child can come before its parent.
        loop {
            let known = self.members.len();
            for (pid, parent) in &new {
                if *pid != own && self.members.contains(parent) {
                    self.members.insert(*pid);
                }
            }
            if self.members.len() == known {
                break;
            }
        }
        self.members.retain(|pid| living.contains(pid));
        self.seen = living;
        self.members.iter().copied().collect()
    }
}

/// The tasks that a target consists of.
#[derive(Debug, Clone)]
pub enum Population {
    Family(Family),
    Threads(Vec<u32>),
    Cgroup(PathBuf),
    Everyone,
}

impl Population {
    /// None, for single threads.
    pub fn processes(&mut self) -> Vec<u32> {
        let mut found = match self {
            Self::Family(family) => return family.processes(),
            Self::Threads(_) => Vec::new(),
            Self::Cgroup(directory) => cgroup::members(directory, &["cgroup.procs"]),
            Self::Everyone => processes(),
        };
        found.retain(|pid| *pid != std::process::id());
        found
    }

    pub fn threads(&mut self) -> BTreeSet<u32> {
        match self {
            Self::Threads(tids) => {
                tids.iter().copied().filter(|tid| thread_name(*tid).is_some()).collect()
            }
            Self::Cgroup(directory) => {
                cgroup::members(directory, &["cgroup.threads", "tasks"]).into_iter().collect()
            }
            _ => self.processes().into_iter().flat_map(threads).collect(),
        }
    }
}
