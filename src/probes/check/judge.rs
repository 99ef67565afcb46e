//! Judges what a known-answer check saw. Nothing here measures.

use std::ops::RangeInclusive;

use super::run::{Outcome, TopdownCounts};
use crate::analysis::statistics::median;
use crate::analysis::topdown::Breakdown;
use crate::message::{CheckNote, Message, NotChecked};
use crate::text::{nanoseconds, plural, share, thousands};

#[derive(Debug, Clone, PartialEq)]
pub struct Answer {
    pub result: Outcome,
    pub expected: Option<f64>,
    pub seen: Option<f64>,
    pub detail: String,
    pub reason_code: Option<String>,
    pub topdown: Option<TopdownCounts>,
}

impl Answer {
    pub fn without_values(result: Outcome, why: &impl Message) -> Self {
        let wording = why.wording();
        Self {
            result,
            expected: None,
            seen: None,
            detail: wording.to_string(),
            reason_code: Some(wording.code.into()),
            topdown: None,
        }
    }

    pub fn skip(why: &NotChecked) -> Self {
        Self::without_values(Outcome::Skip, why)
    }

    fn new(result: Outcome, expected: Option<f64>, seen: f64, detail: String) -> Self {
        Self { result, expected, seen: Some(seen), detail, reason_code: None, topdown: None }
    }

    fn counts(result: Outcome, expected: f64, seen: f64, what: &str) -> Self {
        let detail =
            format!("expected {} {what}, saw {}", thousands(expected, 0), thousands(seen, 0));
        Self::new(result, Some(expected), seen, detail)
    }

    fn noting(self, note: CheckNote) -> Self {
        let detail = format!("{}; {note}", self.detail);
        Self { detail, reason_code: Some(note.code().into()), ..self }
    }

    /// For a check that takes the counters to be silicon. An emulator's need not follow the work.
    pub fn allowing_for_emulation(self, emulated: bool) -> Self {
        if !emulated || self.result < Outcome::Warn {
            return self;
        }
        Self { result: Outcome::Warn, ..self }.noting(CheckNote::Emulated)
    }
}

/// By the error, as a fraction of the expected value.
fn grade(expected: f64, seen: f64, pass_within: f64, warn_within: f64) -> Outcome {
    match (seen - expected).abs() {
        error if error <= pass_within * expected => Outcome::Pass,
        error if error <= warn_within * expected => Outcome::Warn,
        _ => Outcome::Fail,
    }
}

fn pass_if(condition: bool) -> Outcome {
    if condition { Outcome::Pass } else { Outcome::Fail }
}

/// The reads around the loop add a few hundred, and on x86 each interrupt adds one.
pub fn counted_loop(expected: u64, seen: u64, what: &str) -> Answer {
    let (expected, seen) = (expected as f64, seen as f64);
    Answer::counts(grade(expected, seen, 0.002, 0.02), expected, seen, what)
}

/// The code and its stack can take a few faults of their own; none can go missing.
pub fn page_faults(pages: u64, seen: u64) -> Answer {
    let result = pass_if((pages..=pages + 8).contains(&seen));
    Answer::counts(result, pages as f64, seen as f64, "faults on fresh pages")
}

/// `scheduler` is its own count, taken just inside and just outside the counter's reads.
pub fn context_switches(scheduler: RangeInclusive<u64>, seen: u64) -> Answer {
    let nearest = seen.min(*scheduler.end()).max(*scheduler.start());
    Answer::counts(
        pass_if(seen == nearest),
        nearest as f64,
        seen as f64,
        "as the scheduler counted",
    )
}

/// task-clock also runs during interrupts and while a hypervisor has taken the CPU away, and the
/// CPU clock may not. So it can lead, but never by more than the thread was awake.
pub fn task_clock(cpu_ns: u64, awake_ns: u64, seen_ns: u64) -> Answer {
    let [cpu, awake, seen] = [cpu_ns, awake_ns, seen_ns].map(|ns| ns as f64);
    let detail =
        format!("expected {} by the CPU clock, saw {}", nanoseconds(cpu), nanoseconds(seen));
    let answer = Answer::new(grade(cpu, seen, 0.05, 0.2), Some(cpu), seen, detail);
    if answer.result != Outcome::Pass && (cpu..=awake * 1.01).contains(&seen) {
        return Answer { result: Outcome::Pass, ..answer }.noting(CheckNote::InterruptsTookTheRest);
    }
    answer
}

pub fn breakpoint(writes: u64, seen: u64) -> Answer {
    Answer::counts(pass_if(seen == writes), writes as f64, seen as f64, "hits")
}

/// `seen` is a difference between two runs of a process, whose start-ups vary by a few faults.
pub fn inheritance(pages: u64, seen: f64, offspring: &str) -> Answer {
    let result = grade(pages as f64, seen, 0.05, 0.1);
    Answer::counts(result, pages as f64, seen, &format!("faults in {offspring}"))
}

/// Two members that count the same event.
pub fn group_members([leader, sibling]: [u64; 2], event: &'static str) -> Answer {
    if leader == 0 && sibling == 0 {
        return Answer::skip(&NotChecked::StaysAtZero { event });
    }
    let (leader, sibling) = (leader as f64, sibling as f64);
    let what = format!("{event} as the leader counted");
    Answer::counts(grade(leader, sibling, 0.005, 0.05), leader, sibling, &what)
}

/// `exact` is a pinned counter's count, and `estimates` are those of copies that took turns. Time
/// that a hypervisor steals lands on a few of them, so the median stands for all.
pub fn multiplexed_estimate(exact: f64, estimates: &[f64]) -> Answer {
    let (Some(estimate), true) = (median(estimates), exact > 0.0) else {
        return Answer::skip(&NotChecked::StaysAtZero { event: "instructions" });
    };
    let what = "instructions as a pinned counter saw";
    let mut answer = Answer::counts(grade(exact, estimate, 0.1, 0.3), exact, estimate, what);
    answer.detail += &format!("; the median of {}", plural(estimates.len(), "estimate"));
    answer
}

/// Each of some equal groups' share of the time. A busy host makes them uneven, but not 0.
pub fn rotation(shares: &[f64]) -> Answer {
    let starved = shares.iter().filter(|share| **share == 0.0).count();
    let fair = shares.iter().sum::<f64>() / shares.len() as f64;
    let least = shares.iter().copied().fold(1.0, f64::min);
    let saw = match starved {
        0 => format!("{} at the least", share(least)),
        _ => format!("{starved} that never ran"),
    };
    let groups = plural(shares.len(), "group");
    let detail =
        format!("expected about {} of the time for each of {groups}, saw {saw}", share(fair));
    Answer::new(pass_if(starved == 0), Some(fair), least, detail)
}

/// Each is one counter by read(), then from user space, then by read() again.
pub fn rdpmc(brackets: &[[u64; 3]]) -> Answer {
    let is_inside = |[before, seen, after]: &&[u64; 3]| (before..=after).contains(&seen);
    let inside = brackets.iter().filter(is_inside).count();
    let result = pass_if(inside == brackets.len());
    let what = "values between the read() before and the read() after";
    let mut answer = Answer::counts(result, brackets.len() as f64, inside as f64, what);
    if let Some([before, seen, after]) = brackets.iter().find(|bracket| !is_inside(bracket)) {
        answer.detail += &format!("; {seen} is not in {before}..{after}");
    }
    answer
}

/// `approximate` formulas can be disturbed by what the core's other thread does.
pub fn topdown(breakdown: &Breakdown, approximate: bool) -> Answer {
    let sum: f64 = breakdown.children(None).map(|(_, share)| share).sum();
    let (result, saw) = match &breakdown.problem {
        None => (Outcome::Pass, format!("saw {:.1}%", sum * 100.0)),
        Some(problem) if approximate => (Outcome::Warn, format!("but {problem}")),
        Some(problem) => (Outcome::Fail, format!("but {problem}")),
    };
    let detail = format!("expected shares that add up to 100%, {saw}");
    Answer::new(result, Some(1.0), sum, detail)
}

/// For work that has one bottleneck on any CPU: the level 1 node called `expected`.
pub fn bottleneck(breakdown: &Breakdown, expected: &str) -> Answer {
    /// From this share on, Intel's method finds bad speculation worth a look.
    const NOTABLE: f64 = 0.15;
    /// Old Atoms have this node in place of both.
    const BACKEND_OR_SPECULATION: &str = "backend_or_speculation";
    // The other hardware thread is no part of the work.
    let own = || breakdown.children(None).filter(|(node, _)| node.name != "smt_contention");
    let found =
        own().find(|(node, _)| node.name == expected || node.name == BACKEND_OR_SPECULATION);
    let largest = own().max_by(|one, other| one.1.total_cmp(&other.1));
    let (Some((node, seen)), Some((leader, most))) = (found, largest) else {
        return Answer::skip(&NotChecked::NoTopdownOnCoreType);
    };
    let title = node.title.to_lowercase();
    let mut detail = format!("expected {title} to be the largest share, saw {}", share(seen));
    if seen >= most {
        return Answer::new(Outcome::Pass, None, seen, detail);
    }
    detail += &format!(" beside {} {}", leader.title.to_lowercase(), share(most));
    Answer::new(if seen >= NOTABLE { Outcome::Warn } else { Outcome::Fail }, None, seen, detail)
}

/// The events that opened and ran, with their counts over work that should move them all.
pub fn dead_counters(counts: &[(&str, u64)]) -> Answer {
    let dead: Vec<&str> = counts.iter().filter(|(_, n)| *n == 0).map(|(name, _)| *name).collect();
    // No code runs without these; a hypervisor or a CPU may well leave one of the others unwired.
    let vital = ["cycles", "instructions", "branches", "task-clock", "page-faults"];
    let result = if dead.iter().any(|name| vital.contains(name)) {
        Outcome::Fail
    } else if dead.is_empty() {
        Outcome::Pass
    } else {
        Outcome::Warn
    };
    let alive = counts.len() - dead.len();
    let answer = Answer::counts(result, counts.len() as f64, alive as f64, "events to move");
    if dead.is_empty() {
        answer
    } else {
        answer.noting(CheckNote::StillAtZero { events: dead.into_iter().map(Into::into).collect() })
    }
}
