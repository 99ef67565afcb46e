//! How much memory perf buffers may lock, and whose allowance it comes from.
//!
//! The kernel charges a buffer first to `perf_event_mlock_kb`, which all of a user's programs share
//! and `perf record` expects to have for itself. Only the rest goes to a process's own `ulimit -l`.

use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::geteuid;

use super::descriptor::{Descriptor, Member, Subject};
use super::ring::{Ring, page_bytes};
use super::sysfs::Sysfs;
use crate::events::generic;

/// What `ulimit -l` allows. Root has no limit.
pub fn own_limit_bytes() -> u64 {
    if geteuid().is_root() {
        return u64::MAX;
    }
    getrlimit(Resource::RLIMIT_MEMLOCK).map_or(0, |(soft, _)| soft)
}

/// Fills the shared allowance for as long as it lives. Buffers that are mapped meanwhile are
/// charged to this process alone, and stay so, which leaves the shared one free afterwards.
#[derive(Debug)]
pub struct Ballast {
    _rings: Vec<Ring>,
}

impl Ballast {
    pub fn new(sysfs: &Sysfs) -> Self {
        let mut rings = Vec::new();
        let kilobytes_per_cpu = sysfs.sysctl("perf_event_mlock_kb").unwrap_or(0).max(0) as usize;
        let mut pages = kilobytes_per_cpu * 1024 / page_bytes() * sysfs.online_cpus().len();
        /// With more to share than this, 64 MB of pmcwatch's leave enough.
        const MOST_BYTES: usize = 256 << 20;
        if geteuid().is_root() || pages * page_bytes() > MOST_BYTES {
            pages = 0;
        }
        while pages > 1 {
            let data_pages = 1 << (pages - 1).ilog2();
            let event = Descriptor::probe(Member::user_mode(generic::DUMMY), Subject::THIS_THREAD);
            // This fails where other programs have taken a part, and then a smaller one may fit.
            match event.and_then(|event| Ring::map(&event, data_pages)) {
                Ok(ring) => {
                    rings.push(ring);
                    pages -= data_pages + 1;
                }
                Err(_) => pages /= 2,
            }
        }
        Self { _rings: rings }
    }
}
