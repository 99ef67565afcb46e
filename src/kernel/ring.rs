//! The ring buffer into which the kernel writes an event's records.

use std::io;
use std::num::NonZeroUsize;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use perf_event_open_sys::bindings::perf_event_mmap_page;

use super::descriptor::Descriptor;

const HEADER_BYTES: usize = 8;

#[derive(Debug, Clone, Copy)]
pub struct Record<'a> {
    /// One of the kernel's `PERF_RECORD_` numbers.
    pub kind: u32,
    pub misc: u16,
    pub body: &'a [u8],
}

/// One page of positions, then the data. The kernel overwrites nothing that has not been read.
#[derive(Debug)]
pub struct Ring {
    page: NonNull<perf_event_mmap_page>,
    data_bytes: usize,
}

// SAFETY: the mapping belongs to the process, not to a thread, and reading it needs `&mut self`.
unsafe impl Send for Ring {}

impl Ring {
    /// `data_pages` must be a power of two.
    pub fn map(event: &Descriptor, data_pages: usize) -> io::Result<Self> {
        let data_bytes = data_pages * page_bytes();
        let length = NonZeroUsize::new(page_bytes() + data_bytes).expect("pages have a size");
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: a new mapping, at an address that the kernel picks, aliases nothing.
        let page = unsafe { mmap(None, length, access, MapFlags::MAP_SHARED, event, 0) }?;
        Ok(Self { page: page.cast(), data_bytes })
    }

    fn head(&self) -> &AtomicU64 {
        // SAFETY: the word is aligned, stays mapped while `self` lives, and is written whole.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.page.as_ptr()).data_head) }
    }

    fn tail(&self) -> &AtomicU64 {
        // SAFETY: as in `head`.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.page.as_ptr()).data_tail) }
    }

    /// Hands each unread record to `visit`. Gives the room that was left for more, in bytes.
    pub fn drain(&mut self, scratch: &mut Vec<u8>, mut visit: impl FnMut(Record<'_>)) -> usize {
        let tail = self.tail().load(Ordering::Relaxed);
        let head = self.head().load(Ordering::Acquire);
        if head == tail {
            return self.data_bytes;
        }
        let unread = (head.wrapping_sub(tail) as usize).min(self.data_bytes);
        let start = tail as usize % self.data_bytes;
        let before_wrap = unread.min(self.data_bytes - start);
        scratch.clear();
        for (offset, length) in [(start, before_wrap), (0, unread - before_wrap)] {
            // SAFETY: the range is inside the data, and the kernel leaves it alone until the tail
            // has passed it.
            scratch.extend_from_slice(unsafe {
                let data = self.page.as_ptr().cast::<u8>().add(page_bytes() + offset);
                std::slice::from_raw_parts(data, length)
            });
        }
        let filled = self.head().load(Ordering::Relaxed).wrapping_sub(tail) as usize;
        self.tail().store(head, Ordering::Release);

        let mut rest = scratch.as_slice();
        while let Some(&[k0, k1, k2, k3, m0, m1, s0, s1]) = rest.first_chunk::<HEADER_BYTES>() {
            let size = usize::from(u16::from_ne_bytes([s0, s1]));
            let Some(body) = rest.get(HEADER_BYTES..size) else { break };
            let (kind, misc) = (u32::from_ne_bytes([k0, k1, k2, k3]), u16::from_ne_bytes([m0, m1]));
            visit(Record { kind, misc, body });
            rest = &rest[size..];
        }
        self.data_bytes.saturating_sub(filled)
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and no reference into it outlives `self`.
        let _ = unsafe { munmap(self.page.cast(), page_bytes() + self.data_bytes) };
    }
}

pub fn page_bytes() -> usize {
    procfs::page_size() as usize
}
