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
        asm!(
            "2:", "subs {0}, {0}, 1", "b.ne 2b",
            inout(reg) turns.get() => _,
            options(nomem, nostack),
        );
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

/// A ring of cache lines, larger than any second-level cache, in an order that no prefetcher
/// follows. Each line holds the offset of the next, so every load waits for the one before.
pub struct PointerChase {
    words: Vec<usize>,
    offset: usize,
}

impl Default for PointerChase {
    fn default() -> Self {
        const LINE_BYTES: usize = 64;
        const LINES: usize = (8 << 20) / LINE_BYTES;
        const WORDS_A_LINE: usize = LINE_BYTES / size_of::<usize>();
        let mut words = vec![0; LINES * WORDS_A_LINE];
        for line in 0..LINES {
            // A multiplier of 4n + 1 and an odd increment visit all of a power of two.
            words[line * WORDS_A_LINE] = (line * 77_773 + 12_345) % LINES * LINE_BYTES;
        }
        Self { words, offset: 0 }
    }
}

impl PointerChase {
    pub fn follow(&mut self, loads: NonZeroU64) {
        // SAFETY: every offset, the stored ones included, is that of a word in `words`. The loop
        // only reads them, and ends because `loads` is not 0.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!(
                "2:",
                "mov {offset}, [{words} + {offset}]",
                "sub {loads}, 1",
                "jnz 2b",
                words = in(reg) self.words.as_ptr(),
                offset = inout(reg) self.offset,
                loads = inout(reg) loads.get() => _,
                options(readonly, nostack),
            );
            #[cfg(target_arch = "aarch64")]
            asm!(
                "2:",
                "ldr {offset}, [{words}, {offset}]",
                "subs {loads}, {loads}, 1",
                "b.ne 2b",
                words = in(reg) self.words.as_ptr(),
                offset = inout(reg) self.offset,
                loads = inout(reg) loads.get() => _,
                options(readonly, nostack),
            );
        }
    }
}

/// Each turn branches on a random bit. Six multiplications delay that bit, and no-ops fill the
/// wrong path meanwhile: a branch that resolved at once would mostly cost frontend slots.
pub fn random_branches(turns: NonZeroU64) {
    const MULTIPLIER: u64 = 0x5851_f42d_4c95_7f2d;
    let seed = fastrand::u64(..) | 1;
    // SAFETY: it changes only the registers that it names and the flags, and ends because `turns`
    // is not 0.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            ".p2align 6",
            "2:",
            "imul {state}, {multiplier}",
            "mov {late}, {state}",
            ".rept 6", "imul {late}, {multiplier}", ".endr",
            "test {late}, {late}",
            "js 3f",
            "nop",
            "3:",
            ".rept 40", "nop dword ptr [rax]", ".endr",
            "sub {turns}, 1",
            "jnz 2b",
            state = inout(reg) seed => _,
            late = out(reg) _,
            multiplier = in(reg) MULTIPLIER,
            turns = inout(reg) turns.get() => _,
            options(nomem, nostack),
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            ".p2align 6",
            "2:",
            "mul {state}, {state}, {multiplier}",
            "mov {late}, {state}",
            ".rept 6", "mul {late}, {late}, {multiplier}", ".endr",
            "tbnz {late}, #63, 3f",
            "nop",
            "3:",
            ".rept 40", "nop", ".endr",
            "subs {turns}, {turns}, 1",
            "b.ne 2b",
            state = inout(reg) seed => _,
            late = out(reg) _,
            multiplier = in(reg) MULTIPLIER,
            turns = inout(reg) turns.get() => _,
            options(nomem, nostack),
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_chase_visits_all_of_its_8_mib_before_it_repeats() {
        let mut chase = PointerChase::default();
        let mut offsets = BTreeSet::new();
        while offsets.insert(chase.offset) {
            chase.follow(NonZeroU64::MIN);
        }
        assert_eq!((offsets.len() * 64, offsets.last()), (8 << 20, Some(&((8 << 20) - 64))));
    }
}
