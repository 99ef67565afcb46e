//! The known-answer checks of the kernel's interface, in which a thread counts its own work.

use std::num::NonZeroU64;
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};

use super::core_type::CoreType;
use super::judge::{self, Answer};
use super::run::Outcome;
use super::work::{BATCH, spin, thread_cpu_time};
use crate::kernel::descriptor::{Group, Member, Options, Subject};
use crate::kernel::known_work::{self, INSTRUCTIONS_PER_TURN, PointerChase};
use crate::kernel::page::{self, OwnEvent, Unreadable};
use crate::message::{CheckNote, NotChecked};

const TURNS: NonZeroU64 = NonZeroU64::new(1_000_000).unwrap();
const PAGES: u64 = 256;
const NAP: Duration = Duration::from_micros(200);

/// Why a check ended before there was anything to judge.
pub enum Halt {
    Skipped(NotChecked),
    /// An open counter gave an error.
    Broken(CheckNote),
}

impl From<NotChecked> for Halt {
    fn from(why: NotChecked) -> Self {
        Self::Skipped(why)
    }
}

impl From<Halt> for Answer {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Skipped(why) => Self::skip(&why),
            Halt::Broken(note) => Self::without_values(Outcome::Fail, &note),
        }
    }
}

pub type Observed = Result<Answer, Halt>;

fn unable(error: impl std::fmt::Display) -> Halt {
    NotChecked::failed(error).into()
}

fn broken(error: impl std::fmt::Display) -> Halt {
    Halt::Broken(CheckNote::ReadFailed { error: error.to_string() })
}

/// What a group counted during `work`. A scaled count would prove nothing, so there is none.
fn count<const N: usize, T>(
    members: [Member; N],
    work: impl FnOnce() -> Result<T, Halt>,
) -> Result<([u64; N], T), Halt> {
    let group = Group::open(&members, Subject::THIS_THREAD, Options::default()).map_err(unable)?;
    let mut buffer = Vec::new();
    let mut read = || {
        let counts = group.read(&mut buffer).map_err(broken)?;
        let mut values = counts.values();
        let values = [(); N].map(|()| values.next().unwrap_or(0));
        Ok::<_, Halt>((values, counts.enabled_ns.saturating_sub(counts.running_ns)))
    };
    group.leader().enable().map_err(broken)?;
    // The first read brings its own code and buffer into memory.
    read()?;
    let (before, missed_before) = read()?;
    let result = work()?;
    let (after, missed_after) = read()?;
    if missed_after != missed_before {
        return Err(NotChecked::CountersTaken.into());
    }
    Ok((std::array::from_fn(|at| after[at].wrapping_sub(before[at])), result))
}

fn run_loop() -> Result<(), Halt> {
    known_work::counted_loop(TURNS);
    Ok(())
}

fn touch_pages() -> Result<(), Halt> {
    known_work::touch_pages(PAGES as usize).map_err(unable)
}

pub fn instructions(core: CoreType<'_>) -> Observed {
    let ([seen], ()) = count([core.member("instructions")?], run_loop)?;
    Ok(judge::counted_loop(TURNS.get() * INSTRUCTIONS_PER_TURN, seen, "instructions in a loop"))
}

pub fn branches(core: CoreType<'_>) -> Observed {
    let ([seen], ()) = count([core.member("branches")?], run_loop)?;
    Ok(judge::counted_loop(TURNS.get(), seen, "branches in a loop"))
}

pub fn page_faults(core: CoreType<'_>) -> Observed {
    let ([seen], ()) = count([core.member("page-faults")?], touch_pages)?;
    Ok(judge::page_faults(PAGES, seen))
}

pub fn context_switches(core: CoreType<'_>) -> Observed {
    let member = core.member("context-switches")?;
    let switches = || {
        let usage = getrusage(UsageWho::RUSAGE_THREAD).map_err(unable)?;
        let switches = usage.voluntary_context_switches() + usage.involuntary_context_switches();
        Ok::<_, Halt>(switches as u64)
    };
    let first = switches()?;
    let ([seen], inside) = count([member], || {
        let first = switches()?;
        for _ in 0..20 {
            sleep(NAP);
        }
        Ok(switches()? - first)
    })?;
    Ok(judge::context_switches(inside..=switches()? - first, seen))
}

pub fn task_clock(core: CoreType<'_>) -> Observed {
    const HALF: Duration = Duration::from_millis(20);
    let start = Instant::now();
    let ([seen], cpu) = count([core.member("task-clock")?], || {
        let before = thread_cpu_time();
        spin(HALF);
        // A clock that ran on through this would come out at twice the truth.
        sleep(HALF);
        Ok(thread_cpu_time() - before)
    })?;
    let awake = start.elapsed().saturating_sub(HALF);
    Ok(judge::task_clock(cpu.as_nanos() as u64, awake.as_nanos() as u64, seen))
}

pub fn breakpoint(core: CoreType<'_>) -> Observed {
    const WRITES: u64 = 100;
    // Arm can report a store that is only near the address, so the neighbours stay unused too.
    let mut cells = Box::new([0u64; 33]);
    let address = std::ptr::from_ref(&cells[16]).addr();
    let member = core.member(&format!("mem:{address:#x}/8:w"))?;
    let ([seen], ()) = count([member], || {
        known_work::write_repeatedly(&mut cells[16], WRITES);
        Ok(())
    })?;
    Ok(judge::breakpoint(WRITES, seen))
}

pub fn group_members(core: CoreType<'_>) -> Observed {
    let (event, member) = match core.member("instructions") {
        Ok(member) => ("instructions", member),
        Err(_) => ("page-faults", core.member("page-faults")?),
    };
    let (counts, ()) = count([member; 2], || {
        spin(Duration::from_millis(10));
        touch_pages()
    })?;
    Ok(judge::group_members(counts, event))
}

pub fn rdpmc(core: CoreType<'_>) -> Observed {
    let pmu = core.core_pmu()?;
    let member = page::readable(core.member("instructions")?, pmu);
    let explain = |why: Unreadable| {
        Halt::from(NotChecked::UserSpace(why.cause(Some(pmu), core.machine.sysfs)))
    };
    let event = OwnEvent::open(member, None, false).map_err(unable)?;
    let page = event.map().map_err(unable)?;
    event.descriptor().enable().map_err(broken)?;
    let mut brackets = Vec::new();
    for turn in 0..100 {
        let before = event.read().map_err(broken)?;
        // Leaving the CPU rewrites the page, and the counter may come back in another register.
        if turn % 10 == 0 {
            sleep(NAP);
        }
        match page.read() {
            Ok(seen) => {
                brackets.push([before.value, seen.value, event.read().map_err(broken)?.value])
            }
            Err(Unreadable::NoCounter) => {}
            Err(why) => return Err(explain(why)),
        }
    }
    if brackets.is_empty() {
        Err(explain(Unreadable::NoCounter))
    } else {
        Ok(judge::rdpmc(&brackets))
    }
}

pub fn dead_counters(core: CoreType<'_>) -> Observed {
    // Cache misses are not here: a large last-level cache can hold all of the work.
    const EVENTS: [&str; 9] = [
        "task-clock",
        "page-faults",
        "cycles",
        "instructions",
        "branches",
        "branch-misses",
        "ref-cycles",
        "cache-references",
        "L1-dcache-loads",
    ];
    core.member(EVENTS[0])?;
    // Warm code can run without one wrong guess, and without leaving the second-level cache.
    let mut chase = PointerChase::default();
    let mut move_every_event = || {
        chase.follow(BATCH);
        known_work::random_branches(BATCH);
        touch_pages()
    };
    let mut counts = Vec::new();
    for name in EVENTS {
        let Ok(member) = core.member(name) else { continue };
        match count([member], &mut move_every_event) {
            Ok(([seen], ())) => counts.push((name, seen)),
            // The watchdog can hold the only counter that takes ref-cycles.
            Err(Halt::Skipped(_)) => {}
            Err(broken) => return Err(broken),
        }
    }
    if counts.is_empty() {
        return Err(NotChecked::CountersTaken.into());
    }
    Ok(judge::dead_counters(&counts))
}
