//! perf's tool events: times that no counter holds, and that the sampler fills in by itself.

use super::{Event, Unit};
use crate::message::Unavailable;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Timer {
    Duration,
    User,
    System,
}

impl Timer {
    pub const ALL: [Self; 3] = [Self::Duration, Self::User, Self::System];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|timer| timer.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Duration => "duration_time",
            Self::User => "user_time",
            Self::System => "system_time",
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Duration => "Wall time",
            Self::User => "CPU time of the launched command in user mode, as `time` gives it",
            Self::System => "CPU time of the launched command in the kernel, as `time` gives it",
        }
    }

    /// There is nothing to open, so it is unavailable to all but the sampler.
    pub fn event(self) -> Event {
        Event {
            generic: Some(self.name()),
            description: self.description().into(),
            unit: Unit { label: "ns".into(), ..Unit::default() },
            unavailable: Some(Unavailable::Timer),
            ..Event::default()
        }
    }
}
