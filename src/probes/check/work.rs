//! Known work for a process of its own. The sampler never counts pmcwatch itself, so a check
//! launches this program again with a hidden flag.

use std::io;
use std::num::NonZeroU64;
use std::process::{Command, Stdio};
use std::str::FromStr;
use std::thread;
use std::time::Duration;

use nix::time::ClockId;

use crate::kernel::known_work::{self, PointerChase};

/// The threads or children that share the pages.
pub const OFFSPRING: u64 = 2;
/// Loads or branches: under a millisecond of either, and too many for a cache or a predictor.
pub const BATCH: NonZeroU64 = NonZeroU64::new(10_000).unwrap();

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// Each of these three runs for some milliseconds of CPU time.
    Spin(u64),
    PointerChase(u64),
    RandomBranches(u64),
    /// Pages to touch: by the process itself, by each of its threads, or by each of its children.
    Pages(u64),
    Threads(u64),
    Children(u64),
}

impl FromStr for Work {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, amount) = text.split_once('=').unwrap_or_default();
        match (kind, amount.parse::<u16>().map(u64::from)) {
            ("spin", Ok(ms)) => Ok(Self::Spin(ms)),
            ("chase", Ok(ms)) => Ok(Self::PointerChase(ms)),
            ("branches", Ok(ms)) => Ok(Self::RandomBranches(ms)),
            ("pages", Ok(pages)) => Ok(Self::Pages(pages)),
            ("threads", Ok(pages)) => Ok(Self::Threads(pages)),
            ("children", Ok(pages)) => Ok(Self::Children(pages)),
            _ => Err("this flag is for pmcwatch's own use"),
        }
    }
}

impl Work {
    pub fn command(self) -> Command {
        let work = match self {
            Self::Spin(ms) => format!("spin={ms}"),
            Self::PointerChase(ms) => format!("chase={ms}"),
            Self::RandomBranches(ms) => format!("branches={ms}"),
            Self::Pages(pages) => format!("pages={pages}"),
            Self::Threads(pages) => format!("threads={pages}"),
            Self::Children(pages) => format!("children={pages}"),
        };
        // This link holds even after an upgrade has replaced the file.
        let mut command = Command::new("/proc/self/exe");
        command.args(["check", "--known-work", &work]).stdin(Stdio::null()).stderr(Stdio::null());
        command
    }

    pub fn perform(self) -> io::Result<()> {
        match self {
            Self::Spin(ms) => spin(Duration::from_millis(ms)),
            Self::PointerChase(ms) => {
                let mut chase = PointerChase::default();
                repeat_for(Duration::from_millis(ms), || chase.follow(BATCH));
            }
            Self::RandomBranches(ms) => {
                repeat_for(Duration::from_millis(ms), || known_work::random_branches(BATCH));
            }
            Self::Pages(pages) => known_work::touch_pages(pages as usize)?,
            Self::Threads(pages) => {
                for _ in 0..OFFSPRING {
                    let thread =
                        thread::Builder::new().spawn(move || Self::Pages(pages).perform())?;
                    thread.join().map_err(|_| io::Error::other("a thread panicked"))??;
                }
            }
            Self::Children(pages) => {
                for _ in 0..OFFSPRING {
                    let status = Self::Pages(pages).command().status()?;
                    if !status.success() {
                        return Err(io::Error::other(status.to_string()));
                    }
                }
            }
        }
        Ok(())
    }
}

pub fn thread_cpu_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("every thread has a CPU clock").into()
}

/// Steady work in user mode for this much CPU time, however long that takes on a busy machine.
pub fn spin(cpu_time: Duration) {
    repeat_for(cpu_time, || known_work::counted_loop(NonZeroU64::new(100_000).unwrap()));
}

fn repeat_for(cpu_time: Duration, mut batch: impl FnMut()) {
    let end = thread_cpu_time() + cpu_time;
    while thread_cpu_time() < end {
        batch();
    }
}
