//! Finds the descendants of a process by scanning procfs.

use std::collections::BTreeSet;

use crate::kernel::tasks::{process_stat, processes};

/// A process and its descendants, but never pmcwatch or what it runs, unless it is the root.
#[derive(Debug, Clone)]
pub struct Family {
    /// A process is judged by its parent at first sight, so an orphan stays in the family.
    seen: BTreeSet<u32>,
    members: BTreeSet<u32>,
}

impl Family {
    pub fn of(root: u32) -> Self {
        Self { seen: BTreeSet::new(), members: BTreeSet::from([root]) }
    }

    /// The members now. Only processes that are new since the last call are read.
    pub fn processes(&mut self) -> Vec<u32> {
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
