//! Gives each name in an event list its meaning on one machine.

use perf_event_open_sys::bindings::{
    PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_RAW, PERF_TYPE_SOFTWARE,
};

use super::cores::Vendor;
use super::generic::{self, GENERIC, Generic};
use super::syntax::{Span, Term, is_breakpoint, parse_list, parse_number};
use super::terms::{Terms, raw_code};
use super::timers::Timer;
use super::vendor::{Definition, MetricDefinition, Vendors, built_in};
use super::{
    Domain, Encoding, Event, EventError, EventList, Host, MAX_EVENTS, Modifiers, Pmu, Source,
    nearest, probe_points,
};
use crate::message::Unavailable;

const WHERE_TO_LOOK: &str =
    "`pmcwatch list` shows the events of this machine, and --event-dir adds the vendor's full list";

pub struct Resolver<'a> {
    host: &'a dyn Host,
    vendors: Vendors,
}

impl<'a> Resolver<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Self { host, vendors: Vendors::default() }
    }

    /// Adds the vendor names of the JSON files there, or without one in the XDG data directory.
    pub fn with_event_dir(self, directory: Option<&std::path::Path>) -> Self {
        Self { vendors: Vendors::with_directory(directory), ..self }
    }

    pub(super) fn vendor_events(&self) -> Result<&[Definition], EventError> {
        self.vendors.all(self.host)
    }

    pub(super) fn vendor_named(&self, name: &str) -> Result<Vec<&Definition>, EventError> {
        self.vendors.named(self.host, name)
    }

    /// Those of the event directory.
    pub fn vendor_metrics(&self) -> Result<&[MetricDefinition], EventError> {
        self.vendors.metrics(self.host)
    }

    pub fn host(&self) -> &'a dyn Host {
        self.host
    }

    /// Resolves the arguments of every `-e`, in order.
    pub fn resolve(&self, lists: &[impl AsRef<str>]) -> Result<EventList, EventError> {
        self.vendors.check(self.host)?;
        let mut resolved = EventList::default();
        for list in lists {
            for item in parse_list(list.as_ref())? {
                let first = resolved.events.len();
                for word in item.events {
                    for mut event in self.word(word)? {
                        if event.name.is_empty() {
                            event.name = word.text().into();
                        }
                        event.modifiers = event.modifiers.union(item.group.unwrap_or_default());
                        resolved.events.push(self.recognise(event));
                    }
                    if resolved.events.len() > MAX_EVENTS {
                        return Err(word.error(format!(
                            "this goes past the limit of {MAX_EVENTS} events; ask for fewer"
                        )));
                    }
                }
                if item.group.is_some() {
                    resolved.groups.push((first..resolved.events.len()).collect());
                }
            }
        }
        Ok(resolved)
    }

    fn word(&self, word: Span<'_>) -> Result<Vec<Event>, EventError> {
        let (head, terms, letters) = word.split_terms();
        let terms = terms.map(Terms::parse).transpose()?;
        let mut events = match &terms {
            Some(terms) if !head.text().contains(':') => {
                vec![self.with_terms(head, &terms.selecting)?]
            }
            Some(terms) => {
                let mut events = self.without_terms(head)?;
                for event in &mut events {
                    self.adjust_event(event, &terms.selecting)?;
                }
                events
            }
            None => self.without_terms(head)?,
        };
        let modifiers = letters.map_or(Ok(Modifiers::default()), Span::modifiers)?;
        for event in &mut events {
            event.modifiers = event.modifiers.union(modifiers);
            if let Some(terms) = &terms {
                terms.label(event);
            }
            // What a wildcard matched has a name of its own, which still lacks the modifiers.
            if event.wildcard.is_some() && event.modifiers != Modifiers::default() {
                event.name += &format!(":{}", event.modifiers);
            }
        }
        Ok(events)
    }

    /// A name, a breakpoint, a tracepoint or `TYPE:CONFIG`, with any modifiers.
    fn without_terms(&self, word: Span<'_>) -> Result<Vec<Event>, EventError> {
        let (mut events, letters) = match word.split_once(':') {
            (_, Some(spec)) if is_breakpoint(word) => {
                return Ok(vec![probe_points::breakpoint(spec)?]);
            }
            (left, Some(right)) if Modifiers::parse(right.text()).is_err() => {
                let (point, letters) = right.split_once(':');
                match self.pair(left, point) {
                    Ok(events) if events.iter().any(|event| event.unavailable.is_none()) => {
                        (events, letters)
                    }
                    events => {
                        self.refuse_colon_before_umask(word)?;
                        // There is no such tracepoint, so this may be a mistake in the modifiers.
                        if self.named(left)?.is_some() {
                            right.modifiers()?;
                        }
                        (events?, letters)
                    }
                }
            }
            (name, letters) => match self.named(name)? {
                Some(event) => (vec![event], letters),
                None => {
                    // A unit mask such as `hit` or `ge` can pass for modifiers.
                    self.refuse_colon_before_umask(word)?;
                    return Err(self.unknown(name));
                }
            },
        };
        let modifiers = letters.map_or(Ok(Modifiers::default()), Span::modifiers)?;
        for event in &mut events {
            event.modifiers = modifiers;
        }
        Ok(events)
    }

    /// libpfm and PAPI write `EVENT:UMASK` for what perf calls `event.umask`.
    fn refuse_colon_before_umask(&self, word: Span<'_>) -> Result<(), EventError> {
        let (event, Some(rest)) = word.split_once(':') else { return Ok(()) };
        let dotted = format!("{}.{}", event.text(), rest.split_once(':').0.text()).to_lowercase();
        if self.vendor_named(&dotted)?.is_empty() && built_in::elsewhere(&dotted).is_none() {
            return Ok(());
        }
        Err(word.error(format!("a unit mask follows a dot, not a colon; write `{dotted}`")))
    }

    /// `TYPE:CONFIG` in numbers, or a tracepoint.
    fn pair(&self, left: Span<'_>, right: Span<'_>) -> Result<Vec<Event>, EventError> {
        let Some(kind) = parse_number(left.text()).and_then(|kind| u32::try_from(kind).ok()) else {
            return probe_points::tracepoints(self.host, left, right);
        };
        let encoding = Encoding::new(kind, right.number()?);
        let mut pmus = self.host.core_pmus().iter().chain(self.host.other_pmus());
        Ok(vec![match pmus.find(|pmu| pmu.kind == kind) {
            Some(pmu) => counted_by(vec![pmu.source(encoding)], ""),
            None if matches!(kind, PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE | PERF_TYPE_RAW) => {
                self.on_cores(encoding, "")
            }
            None => counted_by(vec![Source::software(encoding)], ""),
        }])
    }

    /// Looks a bare name up: generic, cache, a raw code, sysfs, then the vendors' names.
    pub(super) fn named(&self, name: Span<'_>) -> Result<Option<Event>, EventError> {
        let text = name.text();
        if let Some(generic) = generic::named(text) {
            let Generic { encoding, description, .. } = *generic;
            if generic.is_hardware() {
                return Ok(Some(self.on_cores(encoding, description)));
            }
            return Ok(Some(counted_by(vec![Source::software(encoding)], description)));
        }
        if let Some(timer) = Timer::named(text) {
            return Ok(Some(timer.event()));
        }
        if let Some(cache) = generic::cache_named(text) {
            return Ok(Some(Event {
                cache: Some(cache.name),
                ..self.on_cores(cache.encoding, &cache.description)
            }));
        }
        if let Some(code) = raw_code(name) {
            return Ok(Some(
                self.on_cores(Encoding::new(PERF_TYPE_RAW, code?), "A raw event code"),
            ));
        }
        let mut pmus = self.pmus_where(|pmu| pmu.alias(text).is_some());
        if pmus.is_empty() {
            let definitions = self.vendor_named(text)?;
            pmus =
                self.pmus_where(|pmu| definitions.iter().any(|definition| definition.is_on(pmu)));
            if pmus.is_empty() {
                return Ok(self.not_here(text, definitions.first().copied()));
            }
        }
        self.on_pmus(&pmus, &[Term { key: name, value: None }]).map(Some)
    }

    /// A real name whose PMU this machine lacks, so that a list of events works on any machine.
    fn not_here(&self, name: &str, definition: Option<&Definition>) -> Option<Event> {
        match definition {
            Some(Definition { pmu, description, .. }) if pmu != "cpu" => Some(Event {
                unavailable: Some(Unavailable::NoSuchPmu { pmu: pmu.clone() }),
                ..counted_by(Vec::new(), description)
            }),
            Some(definition) => Some(counted_by(Vec::new(), &definition.description)),
            None if self.host.core_pmus().is_empty() => {
                Some(counted_by(Vec::new(), built_in::elsewhere(name)?))
            }
            None => None,
        }
    }

    /// A generic, cache or raw event, on every core type.
    fn on_cores(&self, encoding: Encoding, description: &str) -> Event {
        counted_by(
            self.host.core_pmus().iter().map(|pmu| self.core_source(pmu, encoding)).collect(),
            description,
        )
    }

    pub(super) fn core_source(&self, pmu: &Pmu, mut encoding: Encoding) -> Source {
        if encoding.kind == PERF_TYPE_RAW {
            return pmu.source(Encoding { kind: pmu.kind, ..encoding });
        }
        let code = self.code_of(encoding, pmu);
        // Before Linux 6.6, Arm's driver refuses the form below. It always takes its own codes.
        if self.is_big_little(pmu)
            && let Some(code) = code
        {
            return pmu.source(Encoding::new(pmu.kind, code));
        }
        // Without its PMU in the upper half, a generic event counts on the large cores only.
        if self.host.core_pmus().len() > 1 || pmu.name == "cpu_atom" {
            encoding.config[0] |= u64::from(pmu.kind) << 32;
        }
        Source { code, ..pmu.source(encoding) }
    }

    fn is_big_little(&self, pmu: &Pmu) -> bool {
        pmu.cpu.vendor == Vendor::Arm && self.host.core_pmus().len() > 1
    }

    /// The raw code behind a generic or cache event, where sysfs tells it.
    fn code_of(&self, encoding: Encoding, pmu: &Pmu) -> Option<u64> {
        let generic = GENERIC.iter().find(|generic| generic.encoding == encoding);
        let mut names = generic.into_iter().flat_map(Generic::sysfs_names);
        match names.find_map(|name| pmu.code_of(name)) {
            None if self.is_big_little(pmu) => generic::arm_code(encoding, pmu),
            code => code,
        }
    }

    fn core_pmu_of(&self, source: &Source) -> Option<&'a Pmu> {
        self.host.core_pmus().iter().find(|pmu| pmu.name == source.pmu)
    }

    fn counts(&self, source: &Source, generic: &Generic) -> bool {
        let Encoding { kind, config, .. } = source.encoding;
        match (kind, self.core_pmu_of(source)) {
            (PERF_TYPE_HARDWARE | PERF_TYPE_SOFTWARE, _) => {
                generic.encoding == Encoding::new(kind, config[0] & 0xffff_ffff)
            }
            (_, Some(pmu)) if generic.is_hardware() && source.code.is_some() => {
                config[1] == 0 && self.code_of(generic.encoding, pmu) == source.code
            }
            _ => false,
        }
    }

    /// The generic event that this is under another name, so that `r3c` feeds IPC as `cycles` does.
    fn generic_behind(&self, event: &Event) -> Option<&'static Generic> {
        if event.cache.is_some() {
            return None;
        }
        if event.sources.is_empty() {
            return generic::named(&event.name);
        }
        let counts_everywhere =
            |generic: &&Generic| event.sources.iter().all(|source| self.counts(source, generic));
        GENERIC.iter().find(counts_everywhere)
    }

    /// Says what the event counts on this machine.
    fn recognise(&self, mut event: Event) -> Event {
        if let Some(generic) = self.generic_behind(&event) {
            event.generic = Some(generic.names[0]);
            event.description = generic.description.into();
            if generic.names[0].ends_with("-clock") {
                event.unit.label = "ns".into();
            }
        }
        let mut pmus = event.sources.iter().filter_map(|source| self.core_pmu_of(source));
        if let Some(name) = &event.cache
            && let Some(meaning) = pmus.find_map(|pmu| generic::other_meaning(name, pmu))
        {
            // It is not the event of that name, so no miss ratio may divide by it.
            (event.cache, event.description) = (None, meaning.into());
        }
        if let [source] = &event.sources[..]
            && source.domain == Domain::Core
            && self.host.core_pmus().len() > 1
        {
            event.description += &format!(" (on {} only)", source.pmu);
        }
        event
    }

    /// Every bare name that resolves here.
    fn known_names(&self) -> Vec<String> {
        let pmus = self.host.core_pmus().iter().chain(self.host.other_pmus());
        let generic = GENERIC.iter().flat_map(|generic| generic.names).map(|name| name.to_string());
        generic
            .chain(generic::cache_events().map(|cache| cache.name))
            .chain(Timer::ALL.map(|timer| timer.name().into()))
            .chain(pmus.flat_map(|pmu| pmu.aliases.keys().cloned()))
            .chain(self.vendor_events().into_iter().flatten().map(|known| known.name.clone()))
            .collect()
    }

    fn unknown(&self, name: Span<'_>) -> EventError {
        let text = name.text();
        let known = self.known_names();
        let remedy = match nearest(text, known.iter().map(String::as_str)) {
            _ if text.contains(char::is_whitespace) => "put commas between events".into(),
            _ if built_in::elsewhere(text).is_some() => {
                format!("other CPUs have it; {WHERE_TO_LOOK}")
            }
            // Vendors' names differ by a digit or two, so a near one may be another event.
            Some(near) if near.contains('.') => {
                format!("did you mean `{near}`? If not, {WHERE_TO_LOOK}")
            }
            Some(near) => format!("did you mean `{near}`?"),
            None => WHERE_TO_LOOK.into(),
        };
        name.error(format!("there is no event `{text}` here; {remedy}"))
    }
}

pub(super) fn counted_by(sources: Vec<Source>, description: &str) -> Event {
    Event {
        unavailable: sources.is_empty().then_some(Unavailable::NoPmu),
        sources,
        description: description.into(),
        ..Event::default()
    }
}
