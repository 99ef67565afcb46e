//! What every view may read: the run, its history, and where its snapshots come from.

use std::sync::Arc;
use std::time::Duration;

use super::context::DrawContext;
use super::history::History;
use super::mouse::Hotspots;
use super::theme::Look;
use crate::analysis::setup::{Setup, Target};
use crate::sampler::{Ending, Request};

pub struct State {
    pub feed: Feed,
    pub look: Look,
    pub history: History,
    /// The latest, which may have no snapshot yet.
    pub setup: Option<Arc<Setup>>,
    pub ending: Option<Ending>,
    /// Keys go to the search line of the view on screen.
    pub typing: bool,
    /// The one thing that a view adds to, as it draws.
    pub hotspots: Hotspots,
}

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one, for the life of the screen")]
pub enum Feed {
    Live(Live),
    Replay(Replay),
}

#[derive(Debug, Default)]
pub struct Live {
    /// What is being counted. Its `per_thread` is the flag, not the Threads view.
    pub request: Request,
    pub interval: Duration,
    /// Who runs pmcwatch.
    pub user: String,
    /// pmcwatch has launched a command, and keeps its output.
    pub has_command: bool,
    pub recording: bool,
}

#[derive(Debug, Default)]
pub struct Replay {
    /// Outside text.
    pub origin: String,
    pub start_ns: u64,
    pub end_ns: u64,
    pub warning: Option<String>,
    pub playing: bool,
    pub speed: f64,
    /// The player is still reading up to the interval that was asked for.
    pub seeking: bool,
}

impl State {
    pub fn new(feed: Feed, look: Look) -> Self {
        let (history, hotspots) = Default::default();
        Self { feed, look, history, setup: None, ending: None, typing: false, hotspots }
    }

    pub fn live(&self) -> Option<&Live> {
        if let Feed::Live(live) = &self.feed { Some(live) } else { None }
    }

    pub fn live_mut(&mut self) -> Option<&mut Live> {
        if let Feed::Live(live) = &mut self.feed { Some(live) } else { None }
    }

    pub fn replay(&self) -> Option<&Replay> {
        if let Feed::Replay(replay) = &self.feed { Some(replay) } else { None }
    }

    pub fn replay_mut(&mut self) -> Option<&mut Replay> {
        if let Feed::Replay(replay) = &mut self.feed { Some(replay) } else { None }
    }

    pub fn is_live(&self) -> bool {
        self.live().is_some()
    }

    /// Until the sampler has attached, the one that was asked for.
    pub fn target(&self) -> Option<&Target> {
        match &self.setup {
            Some(setup) => Some(&setup.target),
            None => Some(&self.live()?.request.target),
        }
    }

    /// The screen shows the latest interval of a run that goes on.
    pub fn shows_present(&self) -> bool {
        self.is_live() && self.ending.is_none() && self.history.shows_latest()
    }

    pub fn has_pmu(&self) -> bool {
        self.setup.as_ref().is_some_and(|setup| !setup.cores.is_empty())
    }

    /// The user may not count the target as a whole, so only some of its processes have counts.
    pub fn has_only_processes(&self) -> bool {
        self.setup.as_ref().is_some_and(|setup| setup.no_totals().is_some())
    }

    /// The interval on screen. Absent until the first one has ended.
    pub fn context(&self) -> Option<DrawContext<'_>> {
        let (moment, past) = self.history.shown()?;
        Some(DrawContext {
            frame: &moment.frame,
            totals: &moment.totals,
            past,
            slowdown: self.history.slowdown(),
            replaying: !self.is_live(),
            look: self.look,
            hotspots: &self.hotspots,
        })
    }

    /// Why there are no totals, the warnings of the interval on screen, and those of the run.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(DrawContext { frame, .. }) = self.context() {
            warnings.extend(frame.setup.no_totals().map(ToString::to_string));
            let own = frame.warnings.iter().chain(&frame.setup.notes);
            warnings.extend(own.map(ToString::to_string));
        }
        if let Some(Replay { warning: Some(warning), .. }) = self.replay() {
            warnings.push(warning.clone());
        }
        warnings
    }
}
