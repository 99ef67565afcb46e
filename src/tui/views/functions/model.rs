//! The rows of the Functions view: the samples of some intervals, summed.

use std::collections::HashMap;
use std::sync::Arc;

use crate::analysis::profile::{
    self, Entry, Function, Profile, Sampled, SampledThread, Share, Tally,
};
use crate::tui::context::DrawContext;
use crate::tui::history::JITTER_NS;
use crate::tui::inquiry::Focus;
use crate::tui::state::State;

/// Long enough for shares to settle to a point or two, and short enough to follow a change.
const RECENT_NS: u64 = 5_000_000_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Grouping {
    #[default]
    Function,
    Object,
    Thread,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Function(Arc<Function>),
    Object(Arc<str>),
    Thread(Arc<SampledThread>),
}

/// Which samples are summed, and by what.
#[derive(Debug, Default)]
pub struct Subject {
    pub grouping: Grouping,
    pub focus: Option<Focus>,
    pub whole_run: bool,
}

pub struct Model<'a> {
    subject: &'a Subject,
    profiles: Vec<Arc<Profile>>,
    pub sampled: Arc<Sampled>,
    /// How long the profiles took. None for all of the run's.
    pub span_ns: Option<u64>,
    /// The largest first.
    pub rows: Vec<Share<Key>>,
    pub samples: u64,
}

impl Subject {
    fn entries<'a>(&self, profile: &'a Profile) -> impl Iterator<Item = &'a Entry> {
        let is_wanted =
            |entry: &&Entry| self.focus.as_ref().is_none_or(|it| it.holds(&entry.thread));
        profile.entries.iter().filter(is_wanted)
    }

    fn key(&self, entry: &Entry) -> Key {
        match self.grouping {
            Grouping::Function => Key::Function(entry.function.clone()),
            Grouping::Object => Key::Object(entry.function.object.clone()),
            Grouping::Thread => Key::Thread(entry.thread.clone()),
        }
    }
}

impl<'a> Model<'a> {
    /// None if nothing was sampled in that time.
    pub fn new(subject: &'a Subject, state: &State) -> Option<Self> {
        let (profiles, span_ns) = if subject.whole_run || state.history.shows_whole_run() {
            (vec![Arc::new(state.history.totals().0.functions()?)], None)
        } else {
            let (profiles, span_ns) = recent(&state.context()?);
            (profiles, Some(span_ns))
        };
        let sampled = profiles.first()?.sampled.clone();
        let entries = || profiles.iter().flat_map(|profile| subject.entries(profile));
        let rows = profile::shares(entries(), |entry| subject.key(entry));
        let samples = Tally::of(entries()).samples;
        Some(Self { subject, profiles, sampled, span_ns, rows, samples })
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.profiles.iter().flat_map(|profile| self.subject.entries(profile))
    }

    pub fn entries_of(&self, key: &Key) -> impl Iterator<Item = &Entry> {
        self.entries().filter(move |entry| self.subject.key(entry) == *key)
    }

    /// The share of each of `rows` in each of the latest intervals, oldest first.
    pub fn trends(
        &self,
        rows: &[&Share<Key>],
        context: &DrawContext<'_>,
        intervals: usize,
    ) -> Vec<Vec<Option<f64>>> {
        let positions: HashMap<&Key, usize> = rows.iter().map(|row| &row.key).zip(0..).collect();
        let mut trends = vec![Vec::new(); rows.len()];
        for frame in context.latest(intervals) {
            let (mut parts, mut total) = (vec![Tally::default(); rows.len()], Tally::default());
            let profile = frame.functions.iter().filter(|profile| profile.sampled == self.sampled);
            for entry in profile.flat_map(|profile| self.subject.entries(profile)) {
                total.add(entry.tally);
                if let Some(position) = positions.get(&self.subject.key(entry)) {
                    parts[*position].add(entry.tally);
                }
            }
            for (trend, part) in trends.iter_mut().zip(parts) {
                trend.push((total.samples > 0).then(|| part.share_of(total)));
            }
        }
        trends
    }
}

/// The profiles of the last seconds that are of the latest one's event, and how long they took.
fn recent(context: &DrawContext<'_>) -> (Vec<Arc<Profile>>, u64) {
    let (mut profiles, mut span_ns) = (Vec::<Arc<Profile>>::new(), 0u64);
    for frame in context.latest(usize::MAX).rev() {
        if context.frame.time_ns.saturating_sub(frame.time_ns) >= RECENT_NS - JITTER_NS * 10 {
            break;
        }
        let Some(profile) = &frame.functions else { continue };
        if profiles.first().is_some_and(|latest| latest.sampled != profile.sampled) {
            break;
        }
        profiles.push(profile.clone());
        span_ns = span_ns.saturating_add(frame.period.elapsed_ns);
    }
    (profiles, span_ns)
}
