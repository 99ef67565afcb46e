//! Names the cgroups that the kernel's records give by number.

use std::collections::HashMap;
use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::events::generic;
use crate::kernel::cgroup;
use crate::kernel::descriptor::{Descriptor, Member, Subject};

/// A number that is not found costs a walk of the hierarchy, so walks are spaced.
const REST_FACTOR: u32 = 200;
/// Beyond this many, cgroups that are gone lose their names.
const MOST_NAMES: usize = 20_000;

#[derive(Debug)]
pub struct CgroupNames {
    root: Option<PathBuf>,
    /// None for one that a walk did not find.
    paths: HashMap<u64, Option<String>>,
    next_walk: Instant,
    /// A cgroup below the root has been seen to have its own perf_event controller.
    is_handed_down: bool,
}

impl CgroupNames {
    pub fn new() -> Self {
        Self {
            root: cgroup::directory("/").ok(),
            paths: HashMap::new(),
            next_walk: Instant::now(),
            is_handed_down: false,
        }
    }

    /// Call it as soon as a number is seen, while its cgroup still exists.
    pub fn learn(&mut self, id: u64, is_urgent: bool) {
        let (Some(root), false) = (&self.root, self.paths.contains_key(&id)) else { return };
        let started = Instant::now();
        if started < self.next_walk && !is_urgent {
            return;
        }
        if self.paths.len() > MOST_NAMES {
            self.paths.clear();
        }
        self.paths.extend(cgroup::walk(root).into_iter().map(|(id, path)| (id, Some(path))));
        self.paths.entry(id).or_default();
        self.next_walk = started + (started.elapsed() * REST_FACTOR).min(Duration::from_secs(1));
    }

    /// A v2 hierarchy hands perf_event down only once another controller is in use. Until then,
    /// the records put every task in the root.
    pub fn records_mislead(&mut self) -> bool {
        let (Some(root), false) = (&self.root, self.is_handed_down) else { return false };
        let Some(Ok(child)) = cgroup::children(root).next().map(File::open) else { return false };
        let subject = Subject::Cgroup { directory: child.as_raw_fd(), cpu: 0 };
        let probe = Descriptor::probe(Member::user_mode(generic::DUMMY), subject);
        self.is_handed_down = !probe.is_err_and(|error| error.kind() == ErrorKind::NotFound);
        !self.is_handed_down
    }

    pub fn path(&self, id: u64) -> Option<&str> {
        self.paths.get(&id)?.as_deref()
    }
}
