//! Reading a counter from user space, through its event's mmap page.
//!
//! The page names a register of whichever CPU reads it, so on any thread but the counted one it
//! gives garbage and no error. Hence a page comes only from an `OwnEvent`, which counts the thread
//! that opened it, and neither can be sent to another thread.

use std::io;
use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::ptr::NonNull;
use std::sync::atomic::{Ordering, compiler_fence};

use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use perf_event_open_sys::bindings::perf_event_mmap_page;

use super::descriptor::{Descriptor, Member, Options, Subject};
use super::registers::{self, CounterRegisters};
use super::sysfs::{Sysfs, read_text};
use crate::events::Pmu;
use crate::message::NoUserSpaceRead;

const CAN_READ_COUNTER: u64 = 1 << 2;
const CAN_READ_TIME: u64 = 1 << 3;
const TIMER_IS_SHORT: u64 = 1 << 5;
/// Selects Intel's register of packed topdown fractions.
const TOPDOWN_FRACTIONS: u32 = 1 << 29;

/// Adds the request for user-space access, which Arm wants at open and x86 does not need.
pub fn readable(mut member: Member, pmu: &Pmu) -> Member {
    // This fails exactly where the PMU has no such term.
    let _ = pmu.set(&mut member.encoding, "rdpmc", 1);
    member
}

/// An event's cumulative count and times.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Reading {
    pub value: u64,
    pub enabled_ns: u64,
    pub running_ns: u64,
}

/// An event that counts the thread that opened it.
#[derive(Debug)]
pub struct OwnEvent {
    descriptor: Descriptor,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl OwnEvent {
    /// A leader opens disabled, and pinned if its modifiers say so. With `whole_group`, reading the
    /// descriptor gives every member's value.
    pub fn open(member: Member, leader: Option<&Self>, whole_group: bool) -> io::Result<Self> {
        let options = Options { pinned: member.modifiers.pinned, ..Options::default() };
        let (subject, leader) = (Subject::THIS_THREAD, leader.map(Self::descriptor));
        let descriptor = Descriptor::open(member, subject, options, leader, whole_group)?;
        Ok(Self { descriptor, stays_on_its_thread: PhantomData })
    }

    pub fn descriptor(&self) -> &Descriptor {
        &self.descriptor
    }

    /// One read(), of an event opened without `whole_group`.
    #[inline]
    pub fn read(&self) -> io::Result<Reading> {
        let mut words = [[0; 8]; 3];
        if self.descriptor.read(words.as_flattened_mut())? != size_of_val(&words) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let [value, enabled_ns, running_ns] = words.map(u64::from_ne_bytes);
        Ok(Reading { value, enabled_ns, running_ns })
    }

    /// The page is left untouched, so on many kernels the first read takes a page fault.
    pub fn map(&self) -> io::Result<Page> {
        let length = NonZeroUsize::new(procfs::page_size() as usize).expect("pages have a size");
        // SAFETY: a new read-only mapping, at an address that the kernel picks, aliases nothing.
        let address = unsafe {
            mmap(None, length, ProtFlags::PROT_READ, MapFlags::MAP_SHARED, &self.descriptor, 0)
        }?;
        Ok(Page { address: address.cast(), length, counters: CounterRegisters::guarded() })
    }
}

/// Why a page gave no count. read() still does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unreadable {
    /// The kernel does not offer this event to user space.
    NotOffered,
    /// It holds no counter just now: stopped, multiplexed out, or on the other core type.
    NoCounter,
    /// The page offered a counter, and the CPU refused it.
    Trapped,
    TopdownFractions,
}

impl Unreadable {
    /// Finds the setting behind it. `pmu` is the event's core PMU, if it has one.
    pub fn cause(self, pmu: Option<&Pmu>, sysfs: &Sysfs) -> NoUserSpaceRead {
        let Some(pmu) = pmu else { return NoUserSpaceRead::SoftwareEvent };
        let switch = sysfs.pmu_directory(&pmu.name).join("rdpmc").display().to_string();
        let on_arm = cfg!(target_arch = "aarch64");
        match self {
            Self::TopdownFractions => NoUserSpaceRead::TopdownFractions,
            _ if on_arm && !pmu.formats.contains_key("rdpmc") => NoUserSpaceRead::ArmKernelTooOld,
            _ if on_arm && sysfs.sysctl("perf_user_access") == Some(0) => {
                NoUserSpaceRead::ArmSwitchedOff
            }
            _ if read_text(&switch).as_deref() == Some("0") => {
                NoUserSpaceRead::SwitchedOff { switch }
            }
            Self::NotOffered if on_arm => NoUserSpaceRead::NotOffered { switch: None },
            // Only root can read the switch, so it may still be off.
            Self::NotOffered => NoUserSpaceRead::NotOffered { switch: Some(switch) },
            Self::NoCounter => NoUserSpaceRead::NoCounter,
            Self::Trapped => NoUserSpaceRead::Trapped,
        }
    }
}

/// Keeps its event alive. A forked child does not get the mapping, and must not read it.
#[derive(Debug)]
pub struct Page {
    address: NonNull<perf_event_mmap_page>,
    length: NonZeroUsize,
    counters: CounterRegisters,
}

/// One volatile load: the kernel rewrites the page whenever it interrupts this thread.
macro_rules! load {
    ($page:expr, $($field:ident).+) => {
        // SAFETY: the page is mapped while `Page` lives, and the field is an aligned integer in it.
        unsafe { (&raw const (*$page.address.as_ptr()).$($field).+).read_volatile() }
    };
}

impl Page {
    /// The count now, with no system call. Unless `keeps_time`, both times are as they were when
    /// the event last got its counter, so only their difference is current.
    #[inline]
    pub fn read(&self) -> Result<Reading, Unreadable> {
        loop {
            let sequence = load!(self, lock);
            // The writer runs on this CPU, so only the compiler could reorder against it.
            compiler_fence(Ordering::SeqCst);
            let reading = self.read_unchecked();
            compiler_fence(Ordering::SeqCst);
            if load!(self, lock) == sequence {
                return reading;
            }
        }
    }

    /// Virtual machines often lack this.
    pub fn keeps_time(&self) -> bool {
        load!(self, __bindgen_anon_1.capabilities) & CAN_READ_TIME != 0
    }

    #[inline(always)]
    fn read_unchecked(&self) -> Result<Reading, Unreadable> {
        let capabilities = load!(self, __bindgen_anon_1.capabilities);
        if capabilities & CAN_READ_COUNTER == 0 {
            return Err(Unreadable::NotOffered);
        }
        let counter = load!(self, index).checked_sub(1).ok_or(Unreadable::NoCounter)?;
        if counter & TOPDOWN_FRACTIONS != 0 {
            return Err(Unreadable::TopdownFractions);
        }
        let raw = self.counters.read(counter).ok_or(Unreadable::Trapped)?;
        let since_update = if capabilities & CAN_READ_TIME == 0 {
            0
        } else {
            // The protocol asks for no fence, and one would be billed to the read.
            let mut ticks = registers::unfenced_ticks();
            if capabilities & TIMER_IS_SHORT != 0 {
                ticks = widen(ticks, load!(self, time_cycles), load!(self, time_mask));
            }
            let now = to_ns(ticks, load!(self, time_mult), load!(self, time_shift));
            now.wrapping_add(load!(self, time_offset))
        };
        Ok(Reading {
            value: count(raw, load!(self, pmc_width), load!(self, offset)),
            enabled_ns: load!(self, time_enabled).wrapping_add(since_update),
            running_ns: load!(self, time_running).wrapping_add(since_update),
        })
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing else refers to it.
        let _ = unsafe { munmap(self.address.cast(), self.length.get()) };
    }
}

/// The kernel starts a counter below zero, so that it interrupts on crossing it.
#[inline(always)]
fn count(raw: u64, width: u16, offset: i64) -> u64 {
    let unused_bits = 64u32.wrapping_sub(width.into());
    let count =
        offset.wrapping_add((raw.wrapping_shl(unused_bits) as i64).wrapping_shr(unused_bits));
    // After a reset of a running event, the kernel's offset lacks the sign and is 2^width too low.
    let correction = if count < 0 { 1u64.unbounded_shl(width.into()) } else { 0 };
    (count as u64).wrapping_add(correction)
}

/// A timer of fewer than 64 bits, continued from a recent full value.
#[inline(always)]
fn widen(ticks: u64, recent: u64, mask: u64) -> u64 {
    recent.wrapping_add(ticks.wrapping_sub(recent) & mask)
}

#[inline(always)]
fn to_ns(ticks: u64, multiplier: u32, shift: u16) -> u64 {
    ((u128::from(ticks) * u128::from(multiplier)) >> (shift & 63)) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_continuous_where_the_register_wraps() {
        for width in [32, 40, 48, 64] {
            let mask = u64::MAX >> (64 - width);
            // The event stood at 5,000 when the kernel set the register to -100.
            for counted in [0u64, 99, 100, 101, 1 << 20] {
                let raw = counted.wrapping_sub(100) & mask;
                assert_eq!(count(raw, width, 5_100), 5_000 + counted, "{width} bits");
            }
        }
    }

    #[test]
    fn bits_above_the_width_are_ignored() {
        assert_eq!(count(0xffff_ffff_0000_0007, 32, 10), 17);
    }

    #[test]
    fn an_offset_without_its_sign_gives_no_jump() {
        let at_reset = 0x8000_0000_1000;
        assert_eq!(count(at_reset + 42, 48, -(at_reset as i64)), 42);
    }

    #[test]
    fn time_survives_a_short_timer_and_years_of_uptime() {
        assert_eq!(widen(0x05, 0x1_f0, 0xff), 0x2_05);
        assert_eq!(to_ns(1 << 60, 1 << 30, 31), 1 << 59);
    }
}
