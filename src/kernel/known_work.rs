//! Work whose counts are known beforehand, whatever the compiler does.

use std::arch::asm;
use std::io;
use std::num::{NonZeroU64, NonZeroUsize};

use nix::sys::mman::{MapFlags, MmapAdvise, ProtFlags, madvise, mmap_anonymous, munmap};

pub const INSTRUCTIONS_PER_TURN: u64 = 2;

/// Each turn is a subtraction and a branch.
pub fn counted_loop(turns: NonZeroU64) {
    // SAFETY: it changes only its own register and the flags, and ends because `turns` is not 0.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("2:", "sub {0}, 1", "jnz 2b", inout(reg) turns.get() => _, options(nomem, nostack));
        #[cfg(target_arch = "aarch64")]
        asm!("2:", "subs {0}, {0}, 1", "b.ne 2b", inout(reg) turns.get() => _, options(nomem, nostack));
    }
}

/// A fixed amount of work that tells how fast the CPU is just now. Its steps run side by side, so
/// that a busy sibling thread slows it as it slows the kernel; one long chain would not notice.
///
/// Baselines hold its timings: it must never change.
pub fn calibration_loop() {
    const TURNS: u64 = 20_000;
    let mut cells = [0u64; 2];
    // SAFETY: it touches only `cells`, the registers that it names and the flags.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            ".p2align 6",
            "2:",
            "add {a}, [{cells}]",
            "xor {b}, {turns}",
            "add {c}, {turns}",
            "rol {d}, 7",
            "mov [{cells} + 8], {a}",
            "add {d}, {b}",
            "sub {turns}, 1",
            "jnz 2b",
            cells = in(reg) cells.as_mut_ptr(),
            turns = inout(reg) TURNS => _,
            a = inout(reg) 1u64 => _,
            b = inout(reg) 2u64 => _,
            c = inout(reg) 3u64 => _,
            d = inout(reg) 4u64 => _,
            options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            ".p2align 6",
            "2:",
            "ldr {a}, [{cells}]",
            "eor {b}, {b}, {turns}",
            "add {c}, {c}, {turns}",
            "ror {d}, {d}, 7",
            "str {a}, [{cells}, 8]",
            "add {d}, {d}, {b}",
            "subs {turns}, {turns}, 1",
            "b.ne 2b",
            cells = in(reg) cells.as_mut_ptr(),
            turns = inout(reg) TURNS => _,
            a = out(reg) _,
            b = inout(reg) 2u64 => _,
            c = inout(reg) 3u64 => _,
            d = inout(reg) 4u64 => _,
            options(nostack),
        );
    }
}

/// Takes one page fault for each of `count` fresh pages.
pub fn touch_pages(count: usize) -> io::Result<()> {
    let page = procfs::page_size() as usize;
    let Some(length) = NonZeroUsize::new(count * page) else { return Ok(()) };
    let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
    // SAFETY: the mapping is new and private, every write is inside it, and nothing outlives it.
    unsafe {
        let start = mmap_anonymous(None, length, access, MapFlags::MAP_PRIVATE)?;
        // One fault on a huge page would map hundreds. A kernel that has none refuses the advice.
        let _ = madvise(start, length.get(), MmapAdvise::MADV_NOHUGEPAGE);
        for index in 0..count {
            start.cast::<u8>().add(index * page).write_volatile(1);
        }
        Ok(munmap(start, length.get())?)
    }
}

/// Stores to `cell` exactly `count` times.
pub fn write_repeatedly(cell: &mut u64, count: u64) {
    for value in 0..count {
        // SAFETY: the pointer comes from a live, exclusive reference.
        unsafe { std::ptr::write_volatile(cell, value) };
    }
}
