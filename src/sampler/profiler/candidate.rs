//! From the name that the user gave to an event that might be sampled.

use anyhow::bail;

use crate::analysis::topdown::nodes;
use crate::analysis::topdown::table::nearest_stand_in;
use crate::error::UsageError;
use crate::events::{Event, Resolver, Source};
use crate::sampler::Choice;

pub const CLOCK: &str = "cpu-clock";

pub struct Candidate {
    pub event: Event,
    /// As perf takes it, where the event's name is only a label.
    pub spelling: String,
    /// The title of a topdown node.
    pub stands_for: Option<String>,
}

impl Candidate {
    /// For a topdown node, an event, or the label of a counted one. None for a node that has no
    /// stand-in on this machine.
    pub fn named(
        name: &str,
        choice: &Choice,
        resolver: &Resolver<'_>,
    ) -> anyhow::Result<Option<Self>> {
        let candidate = match Self::event(name, resolver) {
            Ok(candidate) => candidate,
            Err(_) if nodes::is_known(name) => return Ok(Self::stand_in(name, resolver)),
            Err(error) => Self::labelled(name, choice, resolver).ok_or(error)?,
        };
        if candidate.event.is_uncore() {
            bail!(UsageError(format!(
                "{name} belongs to a socket or a device, and not to any code: sample another event"
            )));
        }
        Ok(Some(candidate))
    }

    pub fn event(text: &str, resolver: &Resolver<'_>) -> anyhow::Result<Self> {
        let mut events = resolver.resolve(&[text])?.events;
        let (Some(event), true) = (events.pop(), events.is_empty()) else {
            bail!(UsageError(format!(
                "functions are sampled by one event: name one, not `{text}`"
            )));
        };
        // The two clocks sample alike, but only this one does so on a CPU.
        if event.generic == Some("task-clock") {
            let mut clock = Self::event(CLOCK, resolver)?;
            clock.event.modifiers = event.modifiers;
            return Ok(clock);
        }
        Ok(Self { event, spelling: text.into(), stands_for: None })
    }

    /// The stand-ins of two core types are different events, whose samples do not add up.
    fn stand_in(node: &str, resolver: &Resolver<'_>) -> Option<Self> {
        let mut pmus = resolver.host().core_pmus().iter();
        let (node, stand_in) = pmus.find_map(|pmu| nearest_stand_in(pmu, node))?;
        let mut candidate = Self::event(&stand_in.event, resolver).ok()?;
        (candidate.event.name, candidate.stands_for) = (stand_in.name, Some(node.title.clone()));
        Some(candidate)
    }

    fn labelled(label: &str, choice: &Choice, resolver: &Resolver<'_>) -> Option<Self> {
        let counted = resolver.resolve(&choice.events).ok()?.events;
        let event = counted.into_iter().find(|event| event.name == label)?;
        let Source { pmu, encoding, .. } = event.sources.first()?;
        let [config, config1, config2, _] = encoding.config;
        let spelling =
            format!("{pmu}/config={config:#x},config1={config1:#x},config2={config2:#x}/");
        Some(Self { event, spelling, stands_for: None })
    }
}
