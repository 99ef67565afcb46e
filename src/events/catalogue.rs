//! Every event that a machine offers, for `list` and for searching.

use std::collections::HashSet;

use wildmatch::WildMatch;

use super::generic::{self, GENERIC};
use super::{Event, EventError, Resolver, probe_points};
use crate::message::Unavailable;

pub const TRACEPOINT: &str = "tracepoint";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// As typed after `-e`.
    pub name: String,
    /// `hardware`, `software`, `cache`, `vendor`, `tracepoint`, or the name of a PMU.
    pub kind: String,
    pub description: String,
}

impl Entry {
    /// The other names that perf gives it.
    pub fn aliases(&self) -> &'static [&'static str] {
        let own = GENERIC.iter().find(|generic| generic.names[0] == self.name);
        own.map_or(&[], |generic| &generic.names[1..])
    }

    /// Its kind, part of a name or of its description, or a whole name with `*` and `?`. Upper
    /// and lower case are the same.
    pub fn matches(&self, pattern: &str) -> bool {
        let pattern = pattern.trim().to_lowercase();
        let mut names = self.aliases().iter().copied().chain([self.name.as_str()]);
        if pattern.contains(['*', '?']) {
            let pattern = WildMatch::new_case_insensitive(&pattern);
            return names.any(|name| pattern.matches(name));
        }
        // All tracepoints have the same description, which would match them all.
        let description = (self.kind != TRACEPOINT).then_some(self.description.as_str());
        self.kind.eq_ignore_ascii_case(&pattern)
            || names.chain(description).any(|text| text.to_lowercase().contains(&pattern))
    }
}

fn entry(name: &str, kind: &str, description: &str) -> Entry {
    Entry { name: name.into(), kind: kind.into(), description: description.into() }
}

/// Opens none of them. An event directory that cannot be read adds nothing.
pub fn all(resolver: &Resolver<'_>) -> Vec<Entry> {
    let mut entries = without_tracepoints(resolver).unwrap_or_else(|_| {
        without_tracepoints(&Resolver::new(resolver.host())).unwrap_or_default()
    });
    entries.extend(tracepoints(resolver).unwrap_or_default());
    entries
}

/// In the order in which a name is looked up.
pub fn without_tracepoints(resolver: &Resolver<'_>) -> Result<Vec<Entry>, EventError> {
    let host = resolver.host();
    let mut entries: Vec<Entry> = (GENERIC.iter())
        .map(|generic| {
            let kind = if generic.is_hardware() { "hardware" } else { "software" };
            entry(generic.names[0], kind, generic.description)
        })
        .collect();
    entries.extend(
        generic::cache_events().map(|cache| entry(&cache.name, "cache", &cache.description)),
    );
    for pmu in host.core_pmus() {
        let kind = if host.core_pmus().len() > 1 { "cpu" } else { &pmu.name };
        let own = pmu.aliases.keys().filter(|name| generic::named(name).is_none());
        entries.extend(own.map(|name| entry(name, kind, &pmu.describe(name))));
    }
    for pmu in host.other_pmus() {
        let family = pmu.family();
        let aliases = pmu.aliases.keys();
        entries.extend(
            aliases.map(|name| entry(&format!("{family}/{name}/"), family, &pmu.describe(name))),
        );
    }
    let mut vendors: Vec<Entry> = (resolver.vendor_events()?.iter())
        .map(|definition| entry(&definition.name, "vendor", &definition.description))
        .collect();
    vendors.sort_by(|one, other| one.name.cmp(&other.name));
    entries.extend(vendors);
    let mut seen = HashSet::new();
    entries.retain(|entry| seen.insert(entry.name.clone()));
    Ok(entries)
}

pub fn tracepoints(resolver: &Resolver<'_>) -> Result<Vec<Entry>, Unavailable> {
    let host = resolver.host();
    let of_subsystem = |subsystem: &String| {
        let names = host.tracepoints(Some(subsystem)).unwrap_or_default().into_iter();
        let describe =
            |name| entry(&format!("{subsystem}:{name}"), TRACEPOINT, probe_points::TRACEPOINT);
        names.map(describe).collect::<Vec<_>>()
    };
    Ok(host.tracepoints(None)?.iter().flat_map(of_subsystem).collect())
}

/// The event as it would be counted once `vet` has tried it, or why it would not be.
pub fn verdict(
    resolver: &Resolver<'_>,
    name: &str,
    vet: &mut dyn FnMut(&mut Event),
) -> Result<Event, Unavailable> {
    let list = resolver
        .resolve(&[name])
        .map_err(|error| Unavailable::Unresolved { error: error.message })?;
    let mut event = list.events.into_iter().next().unwrap_or_default();
    vet(&mut event);
    event.unavailable.clone().map_or(Ok(event), Err)
}
