//! The instructions that read a counter or the timer without entering the kernel.
//!
//! The mmap page can promise a counter that the CPU then refuses: root withdraws access, or the
//! thread moves to a core of another type. So the instruction has a function to itself, and a
//! signal handler turns a trap inside that function into an ordinary failure.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

pub use arch::{TIMER_NAME, is_hybrid_x86, ticks, unfenced_ticks};

/// Comes back in two registers.
#[repr(C)]
struct Answer {
    value: u64,
    granted: u64,
}

const TRAPS: [Signal; 2] = [Signal::SIGSEGV, Signal::SIGILL];
static EARLIER_ACTIONS: OnceLock<[SigAction; 2]> = OnceLock::new();

/// Proof that a refused read will not end the process.
#[derive(Debug, Clone, Copy)]
pub struct CounterRegisters(());

impl CounterRegisters {
    pub fn guarded() -> Self {
        EARLIER_ACTIONS.get_or_init(|| {
            let handler = SigHandler::SigAction(on_trap);
            let action = SigAction::new(handler, SaFlags::SA_ONSTACK, SigSet::empty());
            // SAFETY: the handler allocates nothing and makes only async-signal-safe calls.
            TRAPS.map(|trap| unsafe { sigaction(trap, &action) }.expect("both can be caught"))
        });
        Self(())
    }

    /// The raw value of one of this CPU's counters, or nothing if the CPU refuses.
    #[inline(always)]
    pub fn read(self, counter: u32) -> Option<u64> {
        // SAFETY: it takes any number and touches no memory; `on_trap` covers a refusal.
        let answer = unsafe { arch::read_counter(counter) };
        (answer.granted != 0).then_some(answer.value)
    }
}

extern "C" fn refused() -> Answer {
    Answer { value: 0, granted: 0 }
}

extern "C" fn on_trap(signal: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted thread's context, which only this handler changes.
    let next_instruction = arch::program_counter(unsafe { &mut *context.cast() });
    let start = arch::read_counter as *const () as usize;
    if (start..start + arch::TRAPPING_BYTES).contains(&(*next_instruction as usize)) {
        // `read_counter` keeps nothing on the stack, so `refused` returns to its caller.
        *next_instruction = refused as *const () as usize as _;
    } else if let Some(earlier) = EARLIER_ACTIONS.get() {
        // A real fault. It happens again on return, and then meets the earlier action.
        let which = usize::from(signal == libc::SIGILL);
        // SAFETY: this puts back what sigaction gave us.
        let _ = unsafe { sigaction(TRAPS[which], &earlier[which]) };
    }
}

#[cfg(target_arch = "x86_64")]
mod arch {
    use std::arch::{asm, naked_asm};

    pub const TIMER_NAME: &str = "TSC";
    /// Up to the end of `rdpmc`.
    pub const TRAPPING_BYTES: usize = 4;

    #[unsafe(naked)]
    pub unsafe extern "C" fn read_counter(counter: u32) -> super::Answer {
        naked_asm!("mov ecx, edi", "rdpmc", "shl rdx, 32", "or rax, rdx", "mov edx, 1", "ret")
    }

    /// Earlier instructions finish before the timer is read, and later ones start after.
    #[inline(always)]
    pub fn ticks() -> u64 {
        let (low, high): (u32, u32);
        // SAFETY: it writes the two registers named. Without `nomem`, no access moves across.
        unsafe {
            asm!(
                "lfence", "rdtsc", "lfence",
                out("eax") low, out("edx") high,
                options(nostack, preserves_flags),
            );
        }
        u64::from(high) << 32 | u64::from(low)
    }

    #[inline(always)]
    pub fn unfenced_ticks() -> u64 {
        // SAFETY: every x86-64 CPU has the instruction.
        unsafe { std::arch::x86_64::_rdtsc() }
    }

    /// CPUID's hybrid flag, which the kernel leaves out of /proc/cpuinfo.
    pub fn is_hybrid_x86() -> bool {
        use std::arch::x86_64::{__cpuid, __cpuid_count};
        const FEATURES_LEAF: u32 = 7;
        const HYBRID: u32 = 1 << 15;
        __cpuid(0).eax >= FEATURES_LEAF && __cpuid_count(FEATURES_LEAF, 0).edx & HYBRID != 0
    }

    pub fn program_counter(context: &mut libc::ucontext_t) -> &mut i64 {
        &mut context.uc_mcontext.gregs[libc::REG_RIP as usize]
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use std::arch::{asm, naked_asm};

    pub const TIMER_NAME: &str = "CNTVCT";
    /// Six instructions, then two for each of 33 counters.
    pub const TRAPPING_BYTES: usize = 4 * (6 + 2 * 33);

    /// A register's name is part of the instruction, so this jumps into a table of them:
    /// 31 general counters, the cycle counter and the instruction counter.
    #[unsafe(naked)]
    pub unsafe extern "C" fn read_counter(counter: u32) -> super::Answer {
        naked_asm!(
            "cmp w0, #32",
            "cset x1, ls",
            "b.hi 3f",
            "adr x2, 2f",
            "add x2, x2, w0, uxtw #3",
            "br x2",
            "2:",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,\
             16,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
            "mrs x0, pmevcntr\\n\\()_el0",
            "ret",
            ".endr",
            "mrs x0, pmccntr_el0",
            "ret",
            "mrs x0, s3_3_c9_c4_0",
            "3: ret",
        )
    }

    /// Earlier instructions finish before the timer is read, and later ones start after.
    #[inline(always)]
    pub fn ticks() -> u64 {
        let ticks;
        // SAFETY: it writes the one register named. Without `nomem`, no access moves across.
        unsafe {
            asm!(
                "isb", "mrs {}, cntvct_el0", "isb",
                out(reg) ticks,
                options(nostack, preserves_flags),
            );
        }
        ticks
    }

    #[inline(always)]
    pub fn unfenced_ticks() -> u64 {
        let ticks;
        // SAFETY: it writes the one register named.
        unsafe { asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nostack, preserves_flags)) };
        ticks
    }

    pub fn is_hybrid_x86() -> bool {
        false
    }

    pub fn program_counter(context: &mut libc::ucontext_t) -> &mut u64 {
        &mut context.uc_mcontext.pc
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_that_no_cpu_has_is_refused_without_a_crash() {
        let counters = CounterRegisters::guarded();
        assert_eq!([counters.read(0x0fff_0000), counters.read(0x0fff_0001)], [None, None]);
    }
}
