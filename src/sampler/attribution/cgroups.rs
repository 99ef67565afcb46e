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
/// The tasks of a cgroup that is gone are billed for a moment longer.
const INTERVALS_OF_GRACE: u64 = 2;
/// Beyond this many, cgroups that are gone lose their names at once.
const MOST_NAMES: usize = 20_000;

#[derive(Debug, Default)]
struct Name {
    /// None for one that no walk found.
    path: Option<String>,
    /// The interval in which a walk first missed it.
    gone_since: Option<u64>,
}

#[derive(Debug)]
pub struct CgroupNames {
    root: Option<PathBuf>,
    names: HashMap<u64, Name>,
    interval: u64,
    next_walk: Instant,
    /// A cgroup below the root has been seen to have its own perf_event controller.
    is_handed_down: bool,
}

impl CgroupNames {
    pub fn new() -> Self {
        Self {
            root: cgroup::directory("/").ok(),
            names: HashMap::new(),
            interval: 0,
            next_walk: Instant::now(),
            is_handed_down: false,
        }
    }

    /// Call it as soon as a number is seen, while its cgroup still exists.
    pub fn learn(&mut self, id: u64) {
        if !self.names.contains_key(&id) && self.next_walk <= Instant::now() {
            self.walk([id]);
        }
    }

    /// Looks once for all those of the interval's numbers that are still unknown.
    pub fn end_interval(&mut self, used: impl Iterator<Item = u64>) {
        let unknown: Vec<u64> = used.filter(|id| !self.names.contains_key(id)).collect();
        if !unknown.is_empty() {
            self.walk(unknown);
        }
        let now = self.interval;
        // 0 stands for no cgroup, and no walk will find it.
        self.names.retain(|id, name| {
            *id == 0 || name.gone_since.is_none_or(|since| now - since <= INTERVALS_OF_GRACE)
        });
        self.interval += 1;
    }

    fn walk(&mut self, wanted: impl IntoIterator<Item = u64>) {
        let Some(root) = &self.root else { return };
        let started = Instant::now();
        if self.names.len() > MOST_NAMES {
            self.names.clear();
        }
        for id in wanted {
            self.names.entry(id).or_default();
        }
        for name in self.names.values_mut() {
            name.gone_since.get_or_insert(self.interval);
        }
        for (id, path) in cgroup::walk(root) {
            self.names.insert(id, Name { path: Some(path), gone_since: None });
        }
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
        self.names.get(&id)?.path.as_deref()
    }
}
