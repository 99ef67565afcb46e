//! A layout in the syntax of perf's `-e`.

use perf_event_open_sys::bindings::PERF_TYPE_RAW;

use crate::analysis::multiplex::Bundle;
use crate::events::{Domain, Encoding, Event, Modifiers, Pmu, Resolver};
use crate::sampler::selection::Selection;

/// The groups of each core type, then the requested events that need no counter.
pub fn write(
    resolver: &Resolver<'_>,
    selection: &Selection,
    plans: &[(&Pmu, Vec<Bundle>)],
) -> String {
    let mut items = Vec::new();
    for (pmu, bundles) in plans {
        for bundle in bundles {
            let spell = |event: &usize| {
                spell(resolver, &selection.events[*event], *event < selection.requested, pmu)
            };
            let names: Vec<String> = bundle.members.iter().map(spell).collect();
            let Bundle { pinned, exclusive, .. } = *bundle;
            let letters = Modifiers { pinned, exclusive, ..Modifiers::default() }.to_string();
            items.push(match &names[..] {
                [only] if letters.is_empty() => only.clone(),
                _ if letters.is_empty() => format!("{{{}}}", names.join(",")),
                _ => format!("{{{}}}:{letters}", names.join(",")),
            });
        }
    }
    let bundles = || plans.iter().flat_map(|(_, bundles)| bundles);
    for (index, event) in selection.events[..selection.requested].iter().enumerate() {
        let elsewhere = event.sources.iter().any(|source| source.domain != Domain::Core);
        if elsewhere && !bundles().any(|bundle| bundle.holds(&[index])) {
            items.push(beside_the_cores(resolver, event));
        } else if event.unavailable.is_some() {
            // perf may be able to count it, and otherwise says so itself.
            items.extend(bare_name(resolver, event).map(|name| with_modes(name, event)));
        }
    }
    items.join(",")
}

/// The event's name without its modifiers, unless the name is only a label.
fn bare_name<'a>(resolver: &Resolver<'_>, event: &'a Event) -> Option<&'a str> {
    let suffix = event.name.rfind([':', '/']).map(|at| event.name.split_at(at + 1));
    let name = match suffix {
        Some((name, letters)) if Modifiers::parse(letters).is_ok() => name.trim_end_matches(':'),
        _ => &event.name,
    };
    let named = resolver.resolve(&[name]).ok()?.events.pop()?;
    let same = event.sources.iter().all(|source| named.sources.contains(source));
    same.then_some(name)
}

fn with_modes(name: &str, event: &Event) -> String {
    let letters = event.modifiers.filters().to_string();
    let colon = if letters.is_empty() || name.ends_with('/') { "" } else { ":" };
    format!("{name}{colon}{letters}")
}

/// perf is strict about case, so a generic event goes by its standard name.
fn standard<'a>(name: &'a str, event: &'a Event) -> &'a str {
    if name.contains('/') { name } else { generic(event).unwrap_or(name) }
}

/// Its standard name, if it is opened as a generic event.
fn generic(event: &Event) -> Option<&str> {
    let by_name = event.sources.iter().all(|source| source.encoding.kind < PERF_TYPE_RAW);
    if by_name { event.generic.or(event.cache.as_deref()) } else { None }
}

fn beside_the_cores(resolver: &Resolver<'_>, event: &Event) -> String {
    let Encoding { kind, config: [config, ..], .. } = event.sources[0].encoding;
    match (bare_name(resolver, event), event.generic) {
        (Some(name), _) => with_modes(standard(name, event), event),
        (None, Some(generic)) => with_modes(generic, event),
        (None, None) => with_modes(&format!("{kind}:{config}"), event),
    }
}

/// On a hybrid CPU a group must name its core type.
fn spell(resolver: &Resolver<'_>, event: &Event, requested: bool, pmu: &Pmu) -> String {
    let Some(source) = event.source_on(&pmu.name) else { return beside_the_cores(resolver, event) };
    let hybrid = resolver.host().core_pmus().len() > 1;
    let name = bare_name(resolver, event).map(|name| standard(name, event));
    // Terms are written anew: they may be those of `cpu` on a hybrid, or follow an event's name.
    let own_terms = |name: &str| name.starts_with(&format!("{}/", pmu.name));
    let name = name.filter(|name| own_terms(name) || !name.contains([':', '/']));
    // The user's perf may be too old for a vendor's name that a formula brought.
    let name = name.filter(|name| requested || pmu.alias(name).is_some());
    let name = match name.or(generic(event)) {
        Some(name) if hybrid && !own_terms(name) => format!("{}/{name}/", pmu.name),
        Some(name) => name.into(),
        None => {
            let [config, filter, ..] = source.encoding.config;
            let filter = if filter == 0 { String::new() } else { format!(",config1={filter:#x}") };
            let plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '.';
            let label = event.name.replace(|c| !plain(c), "_");
            format!("{}/config={config:#x}{filter},name='{label}'/", pmu.name)
        }
    };
    with_modes(&name, event)
}
