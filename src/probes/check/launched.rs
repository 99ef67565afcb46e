//! The known-answer checks that count a launched process through the sampler, as `stat` would.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::mpsc;

use super::core_type::CoreType;
use super::judge::{self, Answer};
use super::own_thread::Observed;
use super::run::{Outcome, RawCount, TopdownCounts};
use super::work::{OFFSPRING, Work};
use crate::analysis::figures::State;
use crate::analysis::frame::Frame;
use crate::analysis::setup::Target;
use crate::analysis::topdown::{Breakdown, Method};
use crate::error::LaunchError;
use crate::message::{NotChecked, Unavailable};
use crate::sampler::{Choice, Request, Sampler, Schedule, Update};

/// In user mode, which is all that some users may count.
fn count(work: Work, choice: Choice) -> Result<Frame, NotChecked> {
    let request = Request {
        target: Target::Command { children: true },
        choice: Choice { user_only: true, ..choice },
        ..Request::default()
    };
    let (sender, frames) = mpsc::channel();
    let sink = move |update| {
        if let Update::Snapshot(setup, sample) = update {
            let _ = sender.send(Frame::new(setup, &sample));
        }
        ControlFlow::Continue(())
    };
    let sampler = Sampler::start(request, Schedule::default(), Some(work.command()), sink);
    let sampler = sampler.map_err(|error| match error.downcast_ref::<LaunchError>() {
        Some(launch) => NotChecked::WorkNotStarted { error: launch.cause.to_string() },
        None => NotChecked::failed(error),
    })?;
    match (sampler.wait().exit_code, frames.try_recv()) {
        (0, Ok(frame)) => Ok(frame),
        (code, _) => Err(NotChecked::WorkFailed { code }),
    }
}

fn only(events: Vec<String>) -> Choice {
    Choice { events, topdown: 0, as_given: true, ..Choice::default() }
}

/// The same process with no pages to touch gives the faults of starting up.
fn inheritance(core: CoreType<'_>, work: fn(u64) -> Work, offspring: &str) -> Observed {
    const PAGES: u64 = 500;
    core.member("page-faults")?;
    let faults = |pages| {
        let frame = count(work(pages), only(vec!["page-faults".into()]))?;
        Ok::<_, NotChecked>(frame.figures.counts[0].raw as f64)
    };
    Ok(judge::inheritance(OFFSPRING * PAGES, faults(PAGES)? - faults(0)?, offspring))
}

pub fn inherited_by_threads(core: CoreType<'_>) -> Observed {
    inheritance(core, Work::Threads, "new threads")
}

pub fn inherited_by_children(core: CoreType<'_>) -> Observed {
    inheritance(core, Work::Children, "child processes")
}

/// One run gives the answers on the multiplexed estimate and on rotation.
pub fn multiplexing(
    core: CoreType<'_>,
    usable_counters: Option<u32>,
) -> Result<[Answer; 2], NotChecked> {
    /// Half a lap gives every group a turn; the rest is for timers that come late.
    const LAPS: u64 = 2;
    const LONGEST_MS: u64 = 2_000;
    let pmu = core.core_pmu()?;
    core.member("instructions")?;
    let counters =
        usable_counters.filter(|counters| *counters > 0).ok_or(NotChecked::CountersTaken)?;
    // Each runs about half the time, so a count that is not scaled is far off.
    let copies = 2 * u64::from(counters) + 2;
    let spin_ms = LAPS * copies * pmu.rotation_ms;
    if spin_ms > LONGEST_MS {
        return Err(NotChecked::SlowRotation {
            pmu: pmu.name.clone(),
            rotation_ms: pmu.rotation_ms,
        });
    }
    let event = format!("{}/instructions/u", pmu.name);
    let events = [format!("{event}D")].into_iter().chain((0..copies).map(|_| event.clone()));
    let frame = count(Work::Spin(spin_ms.max(100)), only(events.collect()))?;
    let (pinned, copies) = frame.figures.counts.split_first().ok_or(NotChecked::CountersTaken)?;
    let estimates: Vec<f64> = copies.iter().filter_map(|count| count.value).collect();
    if pinned.state == State::Starved || estimates.is_empty() {
        return Err(NotChecked::CountersTaken);
    }
    let shares: Vec<f64> = copies.iter().map(|count| count.counted.unwrap_or(0.0)).collect();
    Ok([judge::multiplexed_estimate(pinned.raw as f64, &estimates), judge::rotation(&shares)])
}

pub fn topdown(core: CoreType<'_>) -> Observed {
    topdown_of(core, Work::Spin(60), 1, |breakdown, method| {
        judge::topdown(breakdown, method.approximate)
    })
}

pub fn pointer_chase(core: CoreType<'_>) -> Observed {
    bottleneck(core, Work::PointerChase, "backend_bound")
}

pub fn random_branches(core: CoreType<'_>) -> Observed {
    bottleneck(core, Work::RandomBranches, "bad_speculation")
}

/// Only level 1 is judged. Level 2 is counted for whoever reads the report.
fn bottleneck(core: CoreType<'_>, work: fn(u64) -> Work, expected: &str) -> Observed {
    /// Level 2 can need six groups that take turns.
    const ROTATIONS: u64 = 24;
    let ms = (ROTATIONS * core.core_pmu()?.rotation_ms).clamp(60, 250);
    topdown_of(core, work(ms), 2, |breakdown, _| judge::bottleneck(breakdown, expected))
}

fn topdown_of(
    core: CoreType<'_>,
    work: Work,
    level: u8,
    judge: impl FnOnce(&Breakdown, &Method) -> Answer,
) -> Observed {
    let pmu = core.core_pmu()?;
    core.member("cycles")?;
    let choice = Choice { events: vec!["task-clock".into()], topdown: level, ..Choice::default() };
    let frame = count(work, choice)?;
    let mut cores = frame.setup.cores.iter().zip(&frame.figures.cores);
    let here = cores.find(|(core, _)| core.pmu == pmu.name);
    let Some((Some(method), figures)) = here.map(|(core, figures)| (&core.topdown, figures)) else {
        return Ok(without_method(frame.setup.no_topdown.as_ref()));
    };
    let answer = match &figures.topdown {
        Some(breakdown) => judge(breakdown, method),
        None => Answer::skip(&NotChecked::TopdownDidNotCount),
    };
    let shares = figures.topdown.iter().flat_map(|breakdown| &breakdown.shares);
    let counts = TopdownCounts {
        method: method.title.clone(),
        shares: shares.map(|(node, share)| (node.name.clone(), *share)).collect(),
        counts: raw_counts(&frame, method, &pmu.name),
    };
    Ok(Answer { topdown: Some(counts), ..answer })
}

fn without_method(why: Option<&Unavailable>) -> Answer {
    match why {
        // The CPU has topdown, and something that the user can change takes it away.
        Some(why @ (Unavailable::TopdownFiltered { .. } | Unavailable::HybridUnknownToKernel)) => {
            Answer::without_values(Outcome::Warn, why)
        }
        Some(why) => Answer::without_values(Outcome::Skip, why),
        None => Answer::skip(&NotChecked::NoTopdownOnCoreType),
    }
}

fn raw_counts(frame: &Frame, method: &Method, pmu: &str) -> Vec<RawCount> {
    let inputs: BTreeSet<_> =
        method.ratios.iter().flat_map(|(_, formula)| formula.counters()).collect();
    let raw_count = |input| {
        let count = frame.scaled.counter(input, &[], Some(pmu));
        let event = frame.setup.counters[input].name.clone();
        RawCount { event, raw: count.raw, counted: count.counted() }
    };
    inputs.into_iter().map(raw_count).collect()
}
