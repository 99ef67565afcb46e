//! The known-answer checks that count a launched process through the sampler, as `stat` would.

use std::ops::ControlFlow;
use std::sync::mpsc;

use super::core_type::CoreType;
use super::judge::{self, Answer};
use super::own_thread::{COUNTERS_TAKEN, Observed};
use super::work::{HEIRS, Work};
use crate::analysis::figures::State;
use crate::analysis::frame::Frame;
use crate::analysis::setup::Target;
use crate::error::LaunchError;
use crate::sampler::{Choice, Request, Sampler, Schedule, Update};

/// In user mode, which is all that some users may count.
fn count(work: Work, choice: Choice) -> Result<Frame, String> {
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
    let no_helper = |problem: String| {
        format!("its helper process {problem}: raise the limits on processes, files and memory")
    };
    let sampler = sampler.map_err(|error| match error.downcast_ref::<LaunchError>() {
        Some(launch) => no_helper(format!("did not start ({})", launch.cause)),
        None => format!("{error:#}"),
    })?;
    match (sampler.wait().exit_code, frames.try_recv()) {
        (0, Ok(frame)) => Ok(frame),
        (code, _) => Err(no_helper(format!("ended with code {code}"))),
    }
}

fn only(events: Vec<String>) -> Choice {
    Choice { events, topdown: 0, as_given: true, ..Choice::default() }
}

/// The same process with no pages to touch gives the faults of starting up.
fn inheritance(core: CoreType<'_>, work: fn(u64) -> Work, heirs: &str) -> Observed {
    const PAGES: u64 = 500;
    core.member("page-faults")?;
    let faults = |pages| {
        let frame = count(work(pages), only(vec!["page-faults".into()]))?;
        Ok::<_, String>(frame.figures.counts[0].raw as f64)
    };
    Ok(judge::inheritance(HEIRS * PAGES, faults(PAGES)? - faults(0)?, heirs))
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
) -> Result<[Answer; 2], String> {
    /// Half a lap gives every group a turn; the rest is for timers that come late.
    const LAPS: u64 = 2;
    const LONGEST_MS: u64 = 2_000;
    let pmu = core.core_pmu()?;
    core.member("instructions")?;
    let counters = usable_counters.filter(|counters| *counters > 0).ok_or(COUNTERS_TAKEN)?;
    // Each runs about half the time, so a count that is not scaled is far off.
    let copies = 2 * u64::from(counters) + 2;
    let spin_ms = LAPS * copies * pmu.rotation_ms;
    if spin_ms > LONGEST_MS {
        return Err(format!(
            "groups rotate only every {} ms, which would take too long: run `echo 4 | sudo tee /sys/bus/event_source/devices/{}/perf_event_mux_interval_ms`",
            pmu.rotation_ms, pmu.name
        ));
    }
    let event = format!("{}/instructions/u", pmu.name);
    let events = [format!("{event}D")].into_iter().chain((0..copies).map(|_| event.clone()));
    let frame = count(Work::Spin(spin_ms.max(100)), only(events.collect()))?;
    let (pinned, copies) = frame.figures.counts.split_first().ok_or(COUNTERS_TAKEN)?;
    let estimates: Vec<f64> = copies.iter().filter_map(|count| count.value).collect();
    if pinned.state == State::Starved || estimates.is_empty() {
        return Err(COUNTERS_TAKEN.into());
    }
    let shares: Vec<f64> = copies.iter().map(|count| count.counted.unwrap_or(0.0)).collect();
    Ok([judge::multiplexed_estimate(pinned.raw as f64, &estimates), judge::rotation(&shares)])
}

pub fn topdown(core: CoreType<'_>) -> Observed {
    let pmu = core.core_pmu()?;
    core.member("cycles")?;
    let choice =
        |topdown| Choice { events: vec!["task-clock".into()], topdown, ..Choice::default() };
    let frame = count(Work::Spin(60), choice(1))?;
    let mut cores = frame.setup.cores.iter().zip(&frame.figures.cores);
    let here = cores.find(|(core, _)| core.pmu == pmu.name);
    match here.map(|(core, figures)| (&core.topdown, &figures.topdown)) {
        Some((Some(method), Some(breakdown))) => Ok(judge::topdown(breakdown, method.approximate)),
        Some((Some(_), None)) => Ok(Answer::skip(
            "its events did not count: stop other users of the PMU, and see the dead counters check",
        )),
        _ => Ok(Answer::skip(
            frame
                .setup
                .no_topdown
                .as_ref()
                .map_or("no topdown on this type of core".into(), ToString::to_string),
        )),
    }
}
