//! The known-answer checks in which a thread counts its own work.

use std::io;
use std::num::NonZeroU64;
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use perf_event_open_sys::bindings::{HW_BREAKPOINT_W, PERF_TYPE_BREAKPOINT};

use super::core_type::CoreType;
use super::judge::{self, Answer};
use super::run::Outcome;
use super::work::{spin, thread_cpu_time};
use crate::events::Encoding;
use crate::kernel::descriptor::{Group, Member, Options, Subject};
use crate::kernel::known_work::{self, INSTRUCTIONS_PER_TURN};
use crate::kernel::page::{self, OwnEvent, Unreadable};

const TURNS: NonZeroU64 = NonZeroU64::new(1_000_000).unwrap();
const PAGES: u64 = 256;
const NAP: Duration = Duration::from_micros(200);

pub const COUNTERS_TAKEN: &str =
    "the counters are taken: stop other users of the PMU, such as `perf stat -a`";

/// Why a check ended before there was anything to judge.
pub struct Halt(pub Answer);

/// What the machine or the user's rights cannot do.
impl From<String> for Halt {
    fn from(reason: String) -> Self {
        Self(Answer::skip(reason))
    }
}

pub type Observed = Result<Answer, Halt>;

fn unable(error: impl Into<io::Error>) -> Halt {
    format!("it could not be set up: {}", error.into()).into()
}

fn broken(error: impl std::fmt::Display) -> Halt {
    let detail = format!("expected a count from an open counter, saw an error: {error}");
    Halt(Answer::without_values(Outcome::Fail, detail))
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
        return Err(String::from(COUNTERS_TAKEN).into());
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
    let member = core.with_kernel_mode(core.member("context-switches")?)?;
    let switches = || {
        let usage = getrusage(UsageWho::RUSAGE_THREAD).map_err(unable)?;
        let switches = usage.voluntary_context_switches() + usage.involuntary_context_switches();
        Ok::<_, Halt>(switches as u64)
    };
    let first = switches()?;
    let ([seen], inside) = count([member], || {
        let first = switches()?;
        (0..20).for_each(|_| sleep(NAP));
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
    let address = std::ptr::from_ref(&cells[16]).addr() as u64;
    let member = core.software(Encoding {
        kind: PERF_TYPE_BREAKPOINT,
        config: [0, address, size_of::<u64>() as u64, 0],
        breakpoint_access: HW_BREAKPOINT_W,
    })?;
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
    let explain = |why: Unreadable| Halt::from(why.explain(Some(pmu), core.sysfs));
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
    // Cache misses are not here: a small job can truly have none.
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
    let mut counts = Vec::new();
    for name in EVENTS {
        let Ok(member) = core.member(name) else { continue };
        match count([member], touch_pages) {
            Ok(([seen], ())) => counts.push((name, seen)),
            // The watchdog can hold the only counter that takes ref-cycles.
            Err(Halt(answer)) if answer.result == Outcome::Skip => {}
            Err(failure) => return Err(failure),
        }
    }
    if counts.is_empty() {
        return Err(unable(io::Error::other("no event stayed open")));
    }
    Ok(judge::dead_counters(&counts))
}
