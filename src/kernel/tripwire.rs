//! Learning, without a system call, whether another thread has been on a CPU or has had offspring.
//!
//! The kernel rewrites an event's mmap page each time it schedules the event in, and can log each
//! fork to the buffer behind that page. An inherited event cannot be mapped, so this is a dummy
//! event of its own.

use std::io;
use std::num::NonZeroUsize;
use std::ptr::NonNull;

use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use perf_event_open_sys::bindings::perf_event_mmap_page;

use super::descriptor::{Descriptor, Member, Options, Records, Subject};
use super::locked_memory;
use crate::events::generic;

const MAX_LOCKED_BYTES: u64 = 64 << 20;
/// The event's page, and the smallest buffer.
const PAGES: u64 = 2;

/// It takes no descriptor: the mapping keeps the event alive.
#[derive(Debug)]
pub struct Tripwire(NonNull<perf_event_mmap_page>);

// SAFETY: the mapping belongs to the process, not to a thread, and is only ever read.
unsafe impl Send for Tripwire {}

impl Tripwire {
    /// How many fit in the memory that this process may lock.
    pub fn allowance() -> usize {
        let bytes = locked_memory::own_limit_bytes().min(MAX_LOCKED_BYTES);
        (bytes / procfs::page_size() / PAGES) as usize
    }

    pub fn set(tid: u32) -> io::Result<Self> {
        let options = Options { records: Records::ForksAndExits, ..Options::default() };
        let member = Member::user_mode(generic::DUMMY);
        let event = Descriptor::open(member, Subject::Task(tid), options, None, false)?;
        // SAFETY: a new read-only mapping, at an address that the kernel picks, aliases nothing.
        let page =
            unsafe { mmap(None, length(), ProtFlags::PROT_READ, MapFlags::MAP_SHARED, &event, 0) }?;
        let tripwire = Self(page.cast());
        event.enable()?;
        Ok(tripwire)
    }

    /// Changes each time the thread gets a CPU.
    pub fn turns(&self) -> u32 {
        // SAFETY: the page is mapped until `drop`, and the kernel writes this word whole.
        unsafe { (&raw const (*self.0.as_ptr()).lock).read_volatile() }
    }

    /// Whether the thread has started a thread or a process, or has exited, since `set`.
    pub fn has_forked_or_exited(&self) -> bool {
        // SAFETY: as in `turns`.
        unsafe { (&raw const (*self.0.as_ptr()).data_head).read_volatile() != 0 }
    }
}

impl Drop for Tripwire {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and no reference into it exists.
        let _ = unsafe { munmap(self.0.cast(), length().get()) };
    }
}

fn length() -> NonZeroUsize {
    NonZeroUsize::new((PAGES * procfs::page_size()) as usize).expect("pages have a size")
}
