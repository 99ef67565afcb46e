//! What holds the target back, in one line, with the next step.

use std::fmt;
use std::sync::Arc;

use super::figures::Figures;
use super::setup::Setup;
use super::time_split::{TimeSplit, TimeUse};
use super::topdown::nodes::Node;
use crate::text::share;

/// With less than this many threads' worth of time awake, the target is asleep.
const AWAKE_THREADS: f64 = 0.05;
/// A hindrance that takes this share of the awake time matters more than the pipeline does.
const SERIOUS: f64 = 0.25;
/// With less than this share of their time idle, CPUs probably have a queue.
const SPARE: f64 = 0.1;

/// Shares are of the time in which the threads, or the CPUs, were awake.
#[derive(Debug, Clone, PartialEq)]
pub enum Diagnosis {
    Asleep,
    /// The same of whole CPUs.
    Idle,
    /// `unseen` says that much time is unknown, and may have been spent waiting.
    Running {
        in_kernel: f64,
        unseen: bool,
    },
    /// Whole CPUs, whose figures do not show the tasks that queue for them.
    Saturated {
        in_kernel: f64,
    },
    WaitingForCpu {
        share: f64,
        unseen: bool,
    },
    Stolen {
        share: f64,
    },
    WaitingForIo {
        share: f64,
    },
    Throttled {
        share: f64,
    },
    Bottleneck(Arc<Node>),
}

impl Diagnosis {
    /// None if neither the pipeline nor the time has been measured.
    pub fn of(setup: &Setup, figures: &Figures, split: Option<&TimeSplit>) -> Option<Self> {
        let bottleneck = figures.bottleneck(setup).cloned().map(Self::Bottleneck);
        let Some(split) = split.filter(|split| split.window_ns > 0) else { return bottleneck };
        let threads = |part: TimeUse| split.threads(part).unwrap_or(0.0);
        let kernel = threads(TimeUse::Kernel) + threads(TimeUse::Interrupts);
        let running = threads(TimeUse::User) + kernel;
        let hindrances = [TimeUse::Waiting, TimeUse::Steal, TimeUse::IoWait, TimeUse::Throttled];
        let awake = running + hindrances.map(threads).iter().sum::<f64>();
        let is_of_cpus = split.parts_ns.iter().any(|(part, _)| *part == TimeUse::Idle);
        if awake < AWAKE_THREADS {
            return Some(if is_of_cpus { Self::Idle } else { Self::Asleep });
        }
        let worst = hindrances.into_iter().max_by_key(|part| split.ns(*part))?;
        let share = threads(worst) / awake;
        let unseen = threads(TimeUse::Unknown) > SERIOUS * awake;
        let (in_kernel, spare) =
            (kernel / running, threads(TimeUse::Idle) + threads(TimeUse::IoWait));
        let unhindered = if is_of_cpus && spare < SPARE * (running + spare) {
            Self::Saturated { in_kernel }
        } else {
            Self::Running { in_kernel, unseen }
        };
        Some(match worst {
            _ if share < SERIOUS => bottleneck.unwrap_or(unhindered),
            TimeUse::Steal => Self::Stolen { share },
            TimeUse::IoWait => Self::WaitingForIo { share },
            TimeUse::Throttled => Self::Throttled { share },
            _ => Self::WaitingForCpu { share, unseen },
        })
    }

    pub fn code(&self) -> &str {
        match self {
            Self::Asleep | Self::Idle => "asleep",
            Self::Running { .. } | Self::Saturated { .. } => "running",
            Self::WaitingForCpu { .. } | Self::Stolen { .. } => "waiting_for_cpu",
            Self::WaitingForIo { .. } => "waiting_for_io",
            Self::Throttled { .. } => "throttled",
            Self::Bottleneck(node) => &node.name,
        }
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Asleep => out.write_str(
                "Asleep nearly all the time. If it should be busy, look at what it waits for: a \
                 lock, a timer or another program.",
            ),
            Self::Idle => out.write_str(
                "Idle nearly all the time. If a program is slow all the same, watch it alone to \
                 see what it waits for.",
            ),
            Self::Running { unseen: true, .. } => out.write_str(
                "Running, but brief tasks ended before their waiting time was seen. As root, \
                 outside a container, pmcwatch sees it all.",
            ),
            Self::Running { in_kernel: part @ 0.5.., .. } => write!(
                out,
                "Running, ~{} of it in the kernel. Count its system calls and page faults next.",
                share(*part)
            ),
            Self::Running { in_kernel, .. } => write!(
                out,
                "Running, ~{} of it in user code. See where with the key f or --functions.",
                share(1.0 - in_kernel)
            ),
            Self::Saturated { in_kernel } => write!(
                out,
                "The CPUs are full, ~{} of it in the kernel. See who waits for one with the key 7 \
                 or --per-process.",
                share(*in_kernel)
            ),
            Self::WaitingForCpu { share: part, unseen } => write!(
                out,
                "Waiting for a CPU for {}~{} of its awake time. Give it more CPUs, or find what \
                 else uses them.",
                if *unseen { "at least " } else { "" },
                share(*part)
            ),
            Self::Stolen { share: part } => write!(
                out,
                "Waiting for the hypervisor for ~{} of the busy time. Other guests use these CPUs.",
                share(*part)
            ),
            Self::WaitingForIo { share: part } => write!(
                out,
                "Waiting for I/O for ~{} of its awake time. Look at the disks next, not at the \
                 CPU.",
                share(*part)
            ),
            Self::Throttled { share: part } => write!(
                out,
                "Throttled by its cgroup for ~{} of its awake time. Raise the CPU limit (cpu.max).",
                share(*part)
            ),
            Self::Bottleneck(node) => write!(out, "{}. {}", node.title, node.advice),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use TimeUse::*;

    fn diagnose(parts_ms: &[(TimeUse, u64)]) -> Diagnosis {
        let split = TimeSplit { parts_ns: parts_ms.into(), window_ns: 1000, activity: None };
        Diagnosis::of(&Setup::default(), &Figures::default(), Some(&split)).unwrap()
    }

    #[test]
    fn sleepers_do_not_hide_one_thread_that_waits() {
        let waiting = diagnose(&[(User, 250), (Waiting, 750), (Asleep, 31_000)]);
        assert_eq!(waiting, Diagnosis::WaitingForCpu { share: 0.75, unseen: false });
    }

    #[test]
    fn the_largest_serious_hindrance_is_named() {
        assert_eq!(diagnose(&[(User, 300), (Waiting, 300), (Throttled, 400)]).code(), "throttled");
        assert_eq!(diagnose(&[(Kernel, 100), (IoWait, 900)]).code(), "waiting_for_io");
        assert_eq!(diagnose(&[(User, 500), (Steal, 500), (Idle, 7000)]).code(), "waiting_for_cpu");
        assert_eq!(diagnose(&[(User, 800), (Waiting, 200)]).code(), "running");
        assert_eq!(diagnose(&[(User, 10), (Waiting, 20), (Asleep, 970)]).code(), "asleep");
        assert_eq!(diagnose(&[(User, 10), (Idle, 1990)]), Diagnosis::Idle);
    }

    #[test]
    fn only_whole_cpus_can_be_full() {
        let (full, free) = (
            Diagnosis::Saturated { in_kernel: 0.5 },
            Diagnosis::Running { in_kernel: 0.5, unseen: false },
        );
        assert_eq!(diagnose(&[(User, 950), (Kernel, 950), (Idle, 100)]), full);
        assert_eq!(diagnose(&[(User, 850), (Kernel, 850), (Idle, 300)]), free);
        assert_eq!(diagnose(&[(User, 950), (Kernel, 950), (Asleep, 100)]), free);
    }

    #[test]
    fn unknown_time_is_not_taken_for_running_freely() {
        let unseen = Diagnosis::Running { in_kernel: 0.0, unseen: true };
        assert_eq!(diagnose(&[(User, 330), (Asleep, 1000), (Unknown, 670)]), unseen);
        let partly_seen = diagnose(&[(User, 330), (Waiting, 170), (Unknown, 500)]).to_string();
        assert!(partly_seen.contains("at least ~34%"), "{partly_seen}");
    }
}
