//! The monitor on a recording.

use std::time::{Duration, Instant};

use super::app::App;
use super::history::JITTER_NS;
use super::order::{Order, Reply, Seek};
use super::session::{PICTURE_GAP, Session, Source};
use super::state::{Feed, Replay, State};
use super::theme::Look;
use super::views;
use crate::logging;
use crate::sampler::OrderId;
use crate::store::recording::Recording;

/// A long seek stops this often, to draw and to take keys.
const SLICE: Duration = Duration::from_millis(30);
/// After a stall it goes on from where it was, and does not race to catch up.
const MAX_LAG: Duration = Duration::from_millis(200);

/// Totals need every interval before the one on screen, so it always reads on from the start.
pub struct Player {
    recording: Recording,
    /// The number of intervals, or of those before a damaged one.
    length: usize,
    /// How many the history has been given.
    loaded: usize,
    /// The interval to show. `length` stands for the whole run.
    wanted: usize,
    shown_at: Instant,
}

/// Returns the exit code.
pub fn play(recording: Recording, look: Look) -> anyhow::Result<u8> {
    logging::divert_to_file()?;
    let mut player = Player::new(recording);
    let app = App::new(State::new(player.feed()?, look), views::all());
    Ok(Session::default().run(app, &mut player)?.code(0))
}

impl Player {
    pub fn new(recording: Recording) -> Self {
        Self { length: recording.len(), recording, loaded: 0, wanted: 0, shown_at: Instant::now() }
    }

    pub fn feed(&mut self) -> anyhow::Result<Feed> {
        let (_, first) = self.recording.get(0)?;
        Ok(Feed::Replay(Replay {
            origin: self.recording.origin().label(),
            start_ns: first.time_ns.saturating_sub(first.interval_ns),
            end_ns: self.recording.span_ns().1,
            warning: self.recording.warning().map(Into::into),
            playing: true,
            speed: 1.0,
            seeking: false,
        }))
    }

    fn seek(&mut self, seek: Seek) -> anyhow::Result<()> {
        let last = self.length - 1;
        self.wanted = match seek {
            Seek::Step { forward: true } => self.length.min(self.wanted + 1),
            Seek::Step { forward: false } => self.wanted.saturating_sub(1),
            Seek::Seconds(seconds) => {
                let from = self.wanted.min(last);
                let now_ns = self.recording.get(from)?.1.time_ns;
                let aim_ns = now_ns.saturating_add_signed(seconds * 1_000_000_000);
                let index = self.recording.index_at(aim_ns.saturating_sub(JITTER_NS))?.min(last);
                // An interval can be longer than the jump.
                if seconds < 0 { index.min(from.saturating_sub(1)) } else { index }
            }
            Seek::Start => 0,
            Seek::End => self.length,
        };
        self.shown_at = Instant::now();
        Ok(())
    }

    fn turn(&mut self, app: &mut App) -> anyhow::Result<Option<Instant>> {
        let now = Instant::now();
        let Some(replay) = app.state.replay_mut() else { return Ok(None) };
        let mut due = None;
        while replay.playing && !replay.seeking && self.wanted < self.length && due.is_none() {
            let next = self.recording.get((self.wanted + 1).min(self.length - 1))?.1;
            let next_at =
                self.shown_at + Duration::from_nanos(next.interval_ns).div_f64(replay.speed);
            if next_at > now || now.elapsed() > SLICE {
                due = Some(next_at.max(now + PICTURE_GAP));
            } else {
                self.wanted += 1;
                self.shown_at = next_at.max(now.checked_sub(MAX_LAG).unwrap_or(now));
            }
        }
        replay.playing &= self.wanted < self.length;
        let was_seeking = replay.seeking;
        let seeking = !self.load(app)?;
        if let Some(replay) = app.state.replay_mut() {
            replay.seeking = seeking;
        }
        Ok(if seeking || was_seeking { Some(now) } else { due })
    }

    /// Returns whether the wanted interval is on screen.
    fn load(&mut self, app: &mut App) -> anyhow::Result<bool> {
        let started = Instant::now();
        if (self.wanted as u64) < app.state.history.oldest() {
            app.state.history = Default::default();
            self.loaded = 0;
        }
        app.state.history.thaw();
        while self.loaded <= self.wanted.min(self.length - 1) {
            if started.elapsed() > SLICE {
                return Ok(false);
            }
            let (setup, snapshot) = self.recording.get(self.loaded)?;
            app.add_snapshot(setup, snapshot);
            self.loaded += 1;
        }
        if self.wanted == self.length {
            app.state.history.finish();
            return Ok(true);
        }
        app.state.history.show(self.wanted as u64);
        if app.state.history.detail().is_none() {
            app.state.history.restore_detail(self.recording.get(self.wanted)?.1);
        }
        Ok(true)
    }

    /// What came before the damage can still be seen.
    fn give_up(&mut self, failure: &anyhow::Error, app: &mut App) {
        self.length = self.loaded.max(1);
        self.wanted = self.length - 1;
        app.outbox.complain(format!("{failure:#}"));
        if let Some(replay) = app.state.replay_mut() {
            (replay.playing, replay.seeking) = (false, false);
            replay.warning = Some(format!("{failure:#}"));
        }
    }
}

impl Source for Player {
    fn obey(&mut self, id: OrderId, order: Order, app: &mut App) {
        if let Order::Seek(seek) = order
            && let Err(failure) = self.seek(seek)
        {
            app.answer(id, Reply::refusal(&failure));
        }
    }

    fn advance(&mut self, app: &mut App) -> Option<Instant> {
        self.turn(app).unwrap_or_else(|failure| {
            self.give_up(&failure, app);
            None
        })
    }
}
