//! The keys that move in time, in a live run and in a replay.

use std::time::Duration;

use super::order::{Order, Outbox, Seek};
use super::state::{Feed, State};
use crate::sampler::Control;

const INTERVALS_MS: [u64; 12] =
    [10, 20, 50, 100, 250, 500, 1000, 2000, 5000, 10_000, 30_000, 60_000];
const SLOWEST_REPLAY: f64 = 0.125;
const FASTEST_REPLAY: f64 = 256.0;

/// Freezes or thaws a live screen, and pauses or plays a replay.
pub fn freeze(state: &mut State, outbox: &mut Outbox) {
    match &mut state.feed {
        Feed::Live(_) if state.history.is_frozen() => state.history.thaw(),
        Feed::Live(_) => state.history.freeze(),
        Feed::Replay(replay) => {
            replay.playing = !replay.playing;
            if state.history.shows_whole_run() {
                outbox.order(Order::Seek(Seek::Start));
            }
        }
    }
}

pub fn seek(seek: Seek, state: &mut State, outbox: &mut Outbox) {
    if let Some(replay) = state.replay_mut() {
        if let Seek::Step { .. } = seek {
            replay.playing = false;
        }
        outbox.order(Order::Seek(seek));
        return;
    }
    let history = &mut state.history;
    let (forward, reached) = match seek {
        Seek::Step { forward: false } if history.shows_whole_run() => return history.freeze(),
        Seek::Step { forward } => (forward, history.step(forward)),
        Seek::Seconds(by) => (by > 0, history.seek(by)),
        Seek::Start => (false, history.seek(i64::MIN)),
        Seek::End => return history.thaw(),
    };
    if reached {
        return;
    }
    if forward {
        history.thaw();
    } else {
        outbox.inform("this is the oldest interval that is kept");
    }
}

/// With `more`: a longer interval, or a faster replay.
pub fn change_pace(more: bool, state: &mut State, outbox: &mut Outbox) {
    match &mut state.feed {
        Feed::Replay(replay) => {
            let factor = if more { 2.0 } else { 0.5 };
            replay.speed = (replay.speed * factor).clamp(SLOWEST_REPLAY, FASTEST_REPLAY);
        }
        Feed::Live(live) => {
            let mut steps = INTERVALS_MS.into_iter().map(Duration::from_millis);
            let next = if more {
                steps.find(|step| *step > live.interval)
            } else {
                steps.rfind(|step| *step < live.interval)
            };
            if let Some(interval) = next {
                live.interval = interval;
                outbox.order(Order::Sampler(Control::SetInterval(interval)));
            }
        }
    }
}
