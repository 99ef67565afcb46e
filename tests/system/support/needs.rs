//! What a test needs from the machine, and what becomes of it when that is missing.

use std::env;
use std::process::Command;

use libtest_mimic::{Completion, Trial};
use pmcwatch::kernel::refusal;
use pmcwatch::kernel::sysfs::Sysfs;
use pmcwatch::message::Privilege;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Counting one's own tasks in user mode.
    Counting,
    KernelMode,
    SystemWide,
    Root,
    /// `cc`, which builds the workload.
    Compiler,
    /// A guest, x86 or Arm. `tests/lab/run` grants it.
    Lab,
}

impl Need {
    fn why_unmet(self) -> Option<&'static str> {
        let granted = |privilege: Privilege| refusal::probe(privilege, &Sysfs::system()).is_ok();
        let (met, reason) = match self {
            Self::Counting => (granted(Privilege::OwnUserMode), "needs perf_event_paranoid <= 2"),
            Self::KernelMode => (granted(Privilege::KernelMode), "needs perf_event_paranoid <= 1"),
            Self::SystemWide => (granted(Privilege::SystemWide), "needs perf_event_paranoid <= 0"),
            Self::Root => (nix::unistd::geteuid().is_root(), "needs root"),
            Self::Compiler => (Command::new("cc").arg("-v").output().is_ok(), "needs cc"),
            Self::Lab => (env::var_os("PMCWATCH_LAB").is_some(), "run tests/lab/run"),
        };
        (!met).then_some(reason)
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
                test();
                Ok(Completion::Completed)
            }
        }
    })
    .with_kind(kind)
}
