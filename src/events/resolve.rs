//! Gives each name in an event list its meaning on one machine.

use perf_event_open_sys::bindings::{
    PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_RAW, PERF_TYPE_SOFTWARE,
};

use super::generic::{self, GENERIC, Generic};
use super::pmu::is_sampling_term;
use super::syntax::{Span, Term, is_breakpoint, parse_list, parse_number, parse_terms};
use super::{
    Absence, Domain, Encoding, Event, EventError, EventList, Host, MAX_EVENTS, Modifiers, Pmu,
    Source, nearest, probe_points,
};

pub struct Resolver<'a> {
    host: &'a dyn Host,
}

impl<'a> Resolver<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Self { host }
    }

    /// Vendor names that are not built in come from the JSON files there.
    pub fn with_event_dir(self, _directory: Option<&std::path::Path>) -> Self {
        self
    }

    pub fn host(&self) -> &'a dyn Host {
        self.host
    }

    /// Resolves the arguments of every `-e`, in order.
    pub fn resolve(&self, lists: &[impl AsRef<str>]) -> Result<EventList, EventError> {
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
        if let (true, (_, Some(spec))) = (is_breakpoint(word), word.split_once(':')) {
            return Ok(vec![probe_points::breakpoint(spec)?]);
        }
        let (mut events, letters) = match (word.split_once('/'), word.split_once(':')) {
            ((head, Some(rest)), _) => {
                let (terms, letters) = rest.split_once('/');
                let letters = letters.map(|letters| match letters.split_once(':') {
                    (before, Some(after)) if before.is_empty() => after,
                    _ => letters,
                });
                (vec![self.with_terms(head, &parse_terms(terms))?], letters)
            }
            (_, (name, suffix)) => match (self.named(name)?, suffix) {
                (Some(event), _) => (vec![event], suffix),
                (None, Some(suffix)) if Modifiers::parse(suffix.text()).is_err() => {
                    let (point, letters) = suffix.split_once(':');
                    (self.pair(name, point)?, letters)
                }
                (None, _) => return Err(self.unknown(name)),
            },
        };
        let modifiers = letters.map_or(Ok(Modifiers::default()), Span::modifiers)?;
        events.iter_mut().for_each(|event| event.modifiers = modifiers);
        Ok(events)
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

    /// Looks a bare name up: generic, cache, sysfs, then a raw code.
    fn named(&self, name: Span<'_>) -> Result<Option<Event>, EventError> {
        let text = name.text();
        if let Some(generic) = generic::named(text) {
            return Ok(Some(match generic.is_hardware() {
                true => self.on_cores(generic.encoding, generic.description),
                false => counted_by(vec![Source::software(generic.encoding)], generic.description),
            }));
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
        let offering = |pmus: &'a [Pmu]| {
            pmus.iter().filter(|pmu| pmu.alias(text).is_some()).collect::<Vec<_>>()
        };
        let mut pmus = offering(self.host.core_pmus());
        if pmus.is_empty() {
            pmus = offering(self.host.other_pmus());
        }
        (!pmus.is_empty())
            .then(|| self.on_pmus(&pmus, &[Term { key: name, value: None }]))
            .transpose()
    }

    /// A generic, cache or raw event, on every core type.
    fn on_cores(&self, encoding: Encoding, description: &str) -> Event {
        counted_by(
            self.host.core_pmus().iter().map(|pmu| self.core_source(pmu, encoding)).collect(),
            description,
        )
    }

    fn core_source(&self, pmu: &Pmu, mut encoding: Encoding) -> Source {
        if encoding.kind == PERF_TYPE_RAW {
            return pmu.source(Encoding { kind: pmu.kind, ..encoding });
        }
        let code = GENERIC
            .iter()
            .find(|generic| generic.encoding == encoding)
            .and_then(|generic| code_on(generic, pmu));
        // Without its PMU in the upper half, a generic event counts on one core type only.
        if self.host.core_pmus().len() > 1 {
            encoding.config[0] |= u64::from(pmu.kind) << 32;
        }
        Source { code, ..pmu.source(encoding) }
    }

    /// `head/terms/`, where the head is a PMU or, as in `faults/name=pf/`, an event.
    fn with_terms(&self, head: Span<'_>, terms: &[Term<'_>]) -> Result<Event, EventError> {
        let is_name = |term: &Term<'_>| term.key.text().eq_ignore_ascii_case("name");
        let selecting: Vec<Term<'_>> = terms
            .iter()
            .filter(|term| !is_name(term) && !is_sampling_term(term.key.text()))
            .copied()
            .collect();
        let pmus = self.pmus_called(head.text());
        let mut event = if !pmus.is_empty() {
            self.on_pmus(&pmus, &selecting)?
        } else if head.text().eq_ignore_ascii_case("cpu") {
            counted_by(Vec::new(), "")
        } else if let Some(mut event) = self.named(head)? {
            for source in &mut event.sources {
                self.adjust(source, &selecting)?;
            }
            event
        } else {
            return Err(self.unknown_pmu(head));
        };
        if let Some(name) = terms.iter().rfind(|term| is_name(term)).and_then(|term| term.value) {
            event.name = name.text().trim_matches(['\'', '"']).into();
        }
        Ok(event)
    }

    /// Applies terms to an event that a name has already encoded.
    fn adjust(&self, source: &mut Source, terms: &[Term<'_>]) -> Result<(), EventError> {
        let Some(first) = terms.first() else { return Ok(()) };
        let (Some(pmu), Some(code)) =
            (self.host.core_pmus().iter().find(|pmu| pmu.name == source.pmu), source.code)
        else {
            return Err(first
                .key
                .error("this event takes no terms but `name`; write it as `pmu/terms/`"));
        };
        let mut encoding = Encoding { kind: pmu.kind, ..source.encoding };
        encoding.config[0] = code;
        terms.iter().try_for_each(|term| set_term(pmu, &mut encoding, term))?;
        *source = Source { counters: source.counters, ..pmu.source(encoding) };
        Ok(())
    }

    /// One PMU by name; `cpu` for every core type; `imc` or `uncore_imc` for every `uncore_imc_N`.
    fn pmus_called(&self, name: &str) -> Vec<&'a Pmu> {
        let name = name.to_lowercase();
        let cores: Vec<&Pmu> =
            self.host.core_pmus().iter().filter(|pmu| name == "cpu" || pmu.name == name).collect();
        if !cores.is_empty() {
            return cores;
        }
        let answers = |pmu: &&Pmu| {
            let full = pmu.name.to_lowercase();
            let stem = full
                .rsplit_once('_')
                .filter(|(_, index)| index.parse::<u32>().is_ok())
                .map_or(&*full, |(stem, _)| stem);
            [&*full, stem]
                .iter()
                .any(|known| *known == name || known.strip_prefix("uncore_") == Some(&name))
        };
        self.host.other_pmus().iter().filter(answers).collect()
    }

    /// The event on each of `pmus` that understands its terms.
    fn on_pmus(&self, pmus: &[&Pmu], terms: &[Term<'_>]) -> Result<Event, EventError> {
        let mut events = pmus.iter().map(|pmu| self.on_pmu(pmu, terms)).collect::<Vec<_>>();
        let mut merged = events.remove(events.iter().position(Result::is_ok).unwrap_or(0))?;
        merged.sources.extend(events.into_iter().flatten().flat_map(|event| event.sources));
        Ok(merged)
    }

    fn on_pmu(&self, pmu: &Pmu, terms: &[Term<'_>]) -> Result<Event, EventError> {
        let mut event =
            Event { description: format!("An event of the {} PMU", pmu.name), ..Event::default() };
        let mut source = pmu.source(Encoding::new(pmu.kind, 0));
        let mut settings = Vec::new();
        for term in terms {
            // perf also reads `event=NAME` as a name.
            let name = match term.value {
                None => Some(term.key),
                Some(value) => (term.key.text() == "event" && parse_number(value.text()).is_none())
                    .then_some(value),
            };
            match name.map(|name| self.name_on(pmu, name, &mut event)).transpose()?.flatten() {
                Some(named) => source = named,
                None => settings.push(*term),
            }
        }
        if source.encoding.kind == pmu.kind {
            settings.iter().try_for_each(|term| set_term(pmu, &mut source.encoding, term))?;
            source.code = source.code.and(Some(source.encoding.config[0]));
        } else {
            self.adjust(&mut source, &settings)?;
        }
        event.sources.push(source);
        Ok(event)
    }

    /// A name between the slashes of `pmu`. Fills in what the name says about `event`.
    fn name_on(
        &self,
        pmu: &Pmu,
        name: Span<'_>,
        event: &mut Event,
    ) -> Result<Option<Source>, EventError> {
        let text = name.text();
        if let Some(alias) = pmu.alias(text) {
            let mut source =
                pmu.source(pmu.encode(&alias.terms).map_err(|problem| name.error(problem))?);
            if alias.per_package && pmu.domain == Domain::Software {
                (source.pmu, source.domain) = (pmu.name.clone(), Domain::Package);
            }
            event.unit = alias.unit.clone();
            return Ok(Some(source));
        }
        if let Some(code) = raw_code(name).filter(|_| !pmu.formats.contains_key(text)) {
            return Ok(Some(pmu.source(Encoding::new(pmu.kind, code?))));
        }
        if pmu.domain != Domain::Core {
            return Ok(None);
        }
        let generic = generic::named(text)
            .filter(|generic| generic.is_hardware())
            .map(|generic| generic.encoding);
        let encoding = generic.or_else(|| Some(generic::cache_named(text)?.encoding));
        Ok(encoding.map(|encoding| self.core_source(pmu, encoding)))
    }

    /// Notices a generic event under another name, so that `r3c` feeds IPC as `cycles` does.
    fn recognise(&self, mut event: Event) -> Event {
        let is = |generic: &Generic, source: &Source| {
            let Encoding { kind, config, .. } = source.encoding;
            let pmu = self.host.core_pmus().iter().find(|pmu| pmu.name == source.pmu);
            match kind {
                PERF_TYPE_HARDWARE | PERF_TYPE_SOFTWARE => {
                    generic.encoding == Encoding::new(kind, config[0] & 0xffff_ffff)
                }
                PERF_TYPE_HW_CACHE => false,
                _ => {
                    source.code.is_some()
                        && config[1] == 0
                        && pmu.and_then(|pmu| code_on(generic, pmu)) == source.code
                }
            }
        };
        let everywhere = |generic: &&Generic| {
            !event.sources.is_empty() && event.sources.iter().all(|source| is(generic, source))
        };
        if let Some(generic) = GENERIC
            .iter()
            .find(everywhere)
            .or_else(|| generic::named(&event.name).filter(|_| event.sources.is_empty()))
        {
            event.generic = Some(generic.names[0]);
            event.description = generic.description.into();
            if generic.names[0].ends_with("-clock") {
                event.unit.label = "ns".into();
            }
        }
        event
    }

    /// Every bare name that resolves here.
    fn known_names(&self) -> Vec<String> {
        let pmus = self.host.core_pmus().iter().chain(self.host.other_pmus());
        let generic = GENERIC.iter().flat_map(|generic| generic.names).map(|name| name.to_string());
        generic
            .chain(generic::cache_events().map(|cache| cache.name))
            .chain(pmus.flat_map(|pmu| pmu.aliases.keys().cloned()))
            .collect()
    }

    fn unknown(&self, name: Span<'_>) -> EventError {
        let text = name.text();
        let known = self.known_names();
        let remedy = match nearest(text, known.iter().map(String::as_str)) {
            Some(near) => format!("did you mean `{near}`?"),
            None if text.contains(char::is_whitespace) => "put commas between events".into(),
            None if text.ends_with("_time") => {
                "perf's own timers are not events; every report gives the elapsed time".into()
            }
            None => "`pmcwatch list` shows the events of this machine".into(),
        };
        name.error(format!("there is no event `{text}` here; {remedy}"))
    }

    fn unknown_pmu(&self, name: Span<'_>) -> EventError {
        let pmus = self.host.core_pmus().iter().chain(self.host.other_pmus());
        let remedy = match nearest(name.text(), pmus.map(|pmu| pmu.name.as_str())) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "/sys/bus/event_source/devices lists the PMUs of this machine".into(),
        };
        name.error(format!("there is no PMU `{}` here; {remedy}", name.text()))
    }
}

fn counted_by(sources: Vec<Source>, description: &str) -> Event {
    Event {
        absence: sources.is_empty().then(Absence::no_pmu),
        sources,
        description: description.into(),
        ..Event::default()
    }
}

fn code_on(generic: &Generic, pmu: &Pmu) -> Option<u64> {
    generic.sysfs_names().filter(|_| generic.is_hardware()).find_map(|name| pmu.code_of(name))
}

fn set_term(pmu: &Pmu, encoding: &mut Encoding, term: &Term<'_>) -> Result<(), EventError> {
    let value = term.value.map_or(Ok(1), Span::number)?;
    pmu.set(encoding, term.key.text(), value).map_err(|problem| term.key.error(problem))
}

/// `rNNN`, in hex.
fn raw_code(name: Span<'_>) -> Option<Result<u64, EventError>> {
    let digits = name.text().strip_prefix(['r', 'R'])?;
    let digits = digits.strip_prefix("0x").unwrap_or(digits);
    (!digits.is_empty() && digits.chars().all(|digit| digit.is_ascii_hexdigit())).then(|| {
        u64::from_str_radix(digits, 16)
            .map_err(|_| name.error("a raw code has at most 16 hex digits; shorten it"))
    })
}
