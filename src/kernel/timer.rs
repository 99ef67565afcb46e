//! The CPU's own timer, for spans too short to ask the kernel about.
//!
//! It ticks at a constant rate, whatever the core's frequency: its ticks are not cycles.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use super::registers::{TIMER_NAME as NAME, ticks};

/// The ticks that `work` took, with the timer's own cost still in them, and its result.
#[inline(always)]
pub fn time<T>(work: impl FnOnce() -> T) -> (u64, T) {
    let start = ticks();
    let result = work();
    (ticks().saturating_sub(start), result)
}

/// What `time` gives for no work at all: the median, to subtract from other spans.
pub fn own_ticks() -> u64 {
    let mut spans = [(); 101].map(|()| time(|| ()).0);
    *spans.select_nth_unstable(50).1
}

/// Compares the timer with the kernel's clock, which takes 10 ms. The caller is pinned to one CPU.
pub fn ns_per_tick() -> f64 {
    // The tightest of several brackets is one that nothing interrupted.
    let both_clocks = || {
        let brackets = [(); 16].map(|()| (ticks(), Instant::now(), ticks()));
        let tightest =
            brackets.into_iter().min_by_key(|(before, _, after)| after.wrapping_sub(*before));
        tightest.map(|(before, now, after)| (before.midpoint(after), now)).expect("16 brackets")
    };
    let (first_tick, start) = both_clocks();
    std::thread::sleep(Duration::from_millis(10));
    let (last_tick, end) = both_clocks();
    (end - start).as_nanos() as f64 / last_tick.saturating_sub(first_tick).max(1) as f64
}

/// The rate of x86's time-stamp counter, measured once.
pub fn tsc_hz() -> Option<f64> {
    static HZ: LazyLock<Option<f64>> = LazyLock::new(|| {
        let cpu = nix::sched::sched_getcpu().ok()?;
        super::trial::on_cpus(&[cpu as u32], || 1e9 / ns_per_tick())
    });
    if cfg!(target_arch = "x86_64") { *HZ } else { None }
}

/// Enters the kernel and does next to nothing there: the floor under any read().
#[inline]
pub fn null_system_call() {
    // SAFETY: getppid takes no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_getppid) };
}
