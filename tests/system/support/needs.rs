//! What a test needs from the machine, and what becomes of it when that is missing.

use std::env;
use std::os::fd::{FromRawFd, OwnedFd};
use std::process::Command;
use std::sync::{PoisonError, RwLock};

use libtest_mimic::{Completion, Trial};
use perf_event_open_sys::{bindings, perf_event_open};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Counting one's own tasks in user mode.
    Counting,
    KernelMode,
    SystemWide,
    /// A user without privileges may count own tasks, and no CPUs.
    OwnTasksOnly,
    Root,
    /// `cc`, which builds the workload.
    Compiler,
    /// No other test runs meanwhile, as its tasks would be counted too.
    Alone,
    /// A guest, x86 or Arm. `tests/lab/run` grants it.
    Lab,
}

impl Need {
    fn why_unmet(self) -> Option<&'static str> {
        let (met, reason) = match self {
            Self::Counting => (self.kernel_grants(), "needs perf_event_paranoid <= 2"),
            Self::KernelMode => (self.kernel_grants(), "needs perf_event_paranoid <= 1"),
            Self::SystemWide => (self.kernel_grants(), "needs perf_event_paranoid <= 0"),
            Self::OwnTasksOnly => {
                (matches!(paranoid(), Some(1 | 2)), "needs perf_event_paranoid 1 or 2")
            }
            Self::Root => (nix::unistd::geteuid().is_root(), "needs root"),
            Self::Compiler => (Command::new("cc").arg("-v").output().is_ok(), "needs cc"),
            Self::Alone => return None,
            Self::Lab => (env::var_os("PMCWATCH_LAB").is_some(), "run tests/lab/run"),
        };
        if met { None } else { Some(reason) }
    }

    /// Asks the kernel directly. If the product were asked, a fault in it would skip its own tests.
    #[allow(unsafe_code)]
    fn kernel_grants(self) -> bool {
        let mut attr = bindings::perf_event_attr::default();
        attr.size = size_of_val(&attr) as u32;
        attr.type_ = bindings::PERF_TYPE_SOFTWARE;
        attr.config = bindings::PERF_COUNT_SW_PAGE_FAULTS.into();
        attr.set_exclude_kernel(u64::from(self == Self::Counting));
        let (pid, cpu) = match self {
            Self::SystemWide => (-1, nix::sched::sched_getcpu().unwrap() as i32),
            _ => (0, -1),
        };
        let flags = bindings::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: `attr` is initialised and has its size. A new descriptor is ours alone.
        unsafe {
            let fd = perf_event_open(&mut attr, pid, cpu, -1, flags);
            if fd >= 0 {
                drop(OwnedFd::from_raw_fd(fd));
            }
            fd >= 0
        }
    }
}

fn paranoid() -> Option<i32> {
    std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").ok()?.trim().parse().ok()
}

fn run_on_host(alone: bool, test: impl FnOnce()) {
    static HOST: RwLock<()> = RwLock::new(());
    if alone {
        let _host = HOST.write().unwrap_or_else(PoisonError::into_inner);
        test();
    } else {
        let _host = HOST.read().unwrap_or_else(PoisonError::into_inner);
        test();
    }
}

/// With `PMCWATCH_STRICT` set, as in CI, a need that the host does not meet fails the test.
pub fn trial(path: &str, needs: &'static [Need], test: impl FnOnce() + Send + 'static) -> Trial {
    let strict = env::var_os("PMCWATCH_STRICT").is_some();
    let kind = if needs.contains(&Need::Lab) { "lab" } else { "" };
    Trial::ignorable_test(path.trim_start_matches("system::"), move || {
        match needs.iter().find_map(|need| Some((need, need.why_unmet()?))) {
            Some((need, reason)) if strict && *need != Need::Lab => Err(reason.into()),
            Some((_, reason)) => Ok(Completion::ignored_with(reason)),
            None => {
                run_on_host(needs.contains(&Need::Alone), test);
                Ok(Completion::Completed)
            }
        }
    })
    .with_kind(kind)
}
