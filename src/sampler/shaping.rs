//! What perf's `--all-kernel`, `--cputype` and `--no-merge` do to the events that were named.

use perf_event_open_sys::bindings::PERF_TYPE_MAX;

use crate::events::{Domain, Event, EventError, EventList, Host, MAX_EVENTS, Source};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Shaping {
    pub kernel_only: bool,
    /// A core PMU, with or without `cpu_` before its name.
    pub core_type: Option<String>,
    pub split: Split,
}

/// Which events get a row for each of their PMUs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Split {
    #[default]
    Nothing,
    CoreTypes,
    Everything,
}

impl Shaping {
    /// For every event, those that only feed a formula too.
    pub fn narrow(&self, event: &mut Event) {
        // Free-running and uncore counters cannot tell modes apart.
        let is_modeless = |source: &Source| {
            source.domain != Domain::Core && source.encoding.kind >= PERF_TYPE_MAX
        };
        if self.kernel_only
            && !event.modifiers.names_a_mode()
            && !event.sources.iter().any(is_modeless)
        {
            event.modifiers.kernel = true;
        }
    }

    pub fn apply(&self, mut list: EventList, host: &dyn Host) -> Result<EventList, EventError> {
        if let Some(wanted) = &self.core_type {
            let pmu = core_pmu(wanted, host)?;
            // An event that names another core type stays there.
            for event in list.events.iter_mut().filter(|event| event.source_on(pmu).is_some()) {
                event.sources.retain(|source| source.pmu == pmu);
            }
        }
        if self.split == Split::Nothing {
            return Ok(list);
        }
        let (mut events, mut positions) = (Vec::new(), Vec::new());
        for event in list.events {
            let first = events.len();
            events.extend(self.parts(event, host.core_pmus().len() > 1));
            positions.push(first..events.len());
        }
        if events.len() > MAX_EVENTS {
            return Err(EventError::plain(format!(
                "a row for each PMU goes past the limit of {MAX_EVENTS} events; ask for fewer"
            )));
        }
        let regroup =
            |group: &Vec<usize>| group.iter().flat_map(|old| positions[*old].clone()).collect();
        Ok(EventList { events, groups: list.groups.iter().map(regroup).collect() })
    }

    fn parts(&self, event: Event, is_hybrid: bool) -> Vec<Event> {
        let splits = match event.sources.first().map(|source| source.domain) {
            Some(Domain::Core) => is_hybrid,
            Some(Domain::Uncore) => self.split == Split::Everything && event.sources.len() > 1,
            Some(Domain::Software) | None => false,
        };
        if !splits {
            return vec![event];
        }
        let part = |source: &Source| Event {
            name: name_on(&event, source),
            sources: vec![source.clone()],
            ..event.clone()
        };
        event.sources.iter().map(part).collect()
    }
}

/// `cpu_core/cycles/u`, `uncore_imc_0/cas_count_read/` or `unc_m_clockticks [uncore_imc_0]`.
fn name_on(event: &Event, source: &Source) -> String {
    let (name, pmu) = (&event.name, &source.pmu);
    match name.split_once('/') {
        Some(_) if event.sources.len() == 1 => name.clone(),
        Some((head, terms)) if pmu.contains(head) => format!("{pmu}/{terms}"),
        None if source.domain == Domain::Core => {
            let (bare, modifiers) = name.split_once(':').unwrap_or((name, ""));
            format!("{pmu}/{bare}/{modifiers}")
        }
        _ => format!("{name} [{pmu}]"),
    }
}

fn core_pmu<'a>(wanted: &str, host: &'a dyn Host) -> Result<&'a str, EventError> {
    let names: Vec<&str> = host.core_pmus().iter().map(|pmu| pmu.name.as_str()).collect();
    let is_it = |name: &&str| *name == wanted || name.strip_prefix("cpu_") == Some(wanted);
    names.iter().copied().find(is_it).ok_or_else(|| {
        let remedy = if names.is_empty() {
            "this machine has no PMU, so leave out --cputype".into()
        } else {
            format!("give --cputype one of {}", names.join(", "))
        };
        EventError::plain(format!("there is no core type `{wanted}` here; {remedy}"))
    })
}
