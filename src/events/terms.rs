//! `pmu/terms/`: events spelled out for a PMU, and the names that stand for such terms.

use super::generic;
use super::pmu::is_sampling_term;
use super::resolve::counted_by;
use super::syntax::{Span, Term, parse_terms};
use super::vendor::Definition;
use super::{Domain, Encoding, Event, EventError, Modifiers, Pmu, Resolver, Source, nearest};
use crate::message::Unavailable;

/// What stands between an event's slashes.
#[derive(Default)]
pub(super) struct Terms<'a> {
    /// Those that say what is counted.
    pub selecting: Vec<Term<'a>>,
    name: Option<&'a str>,
    per_core: bool,
    /// perf prints them inside the slashes on a hybrid CPU: `cpu_core/instructions:u/`.
    modifiers: Modifiers,
}

impl<'a> Terms<'a> {
    pub fn parse(text: Span<'a>) -> Result<Self, EventError> {
        let mut terms = Self::default();
        for Term { key, value } in parse_terms(text) {
            if key.text().eq_ignore_ascii_case("name") {
                terms.name = value.map(unquote).transpose()?;
            } else if key.text().eq_ignore_ascii_case("percore") {
                terms.per_core = value.map_or(Ok(1), Span::number)? != 0;
            } else if let ((key, Some(letters)), None) = (key.split_once(':'), value) {
                terms.modifiers = terms.modifiers.union(letters.modifiers()?);
                terms.selecting.push(Term { key, value });
            } else if !is_sampling_term(key.text()) {
                terms.selecting.push(Term { key, value });
            }
        }
        Ok(terms)
    }

    /// Applies the terms that leave the encoding alone.
    pub fn label(&self, event: &mut Event) {
        if let Some(name) = self.name
            && event.wildcard.is_none()
        {
            event.name = name.into();
        }
        event.per_core = self.per_core;
        event.modifiers = event.modifiers.union(self.modifiers);
    }
}

fn unquote(value: Span<'_>) -> Result<&str, EventError> {
    let Some(quote @ ('\'' | '"')) = value.text().chars().next() else { return Ok(value.text()) };
    let name = value.text()[1..].strip_suffix(quote);
    name.ok_or_else(|| value.error(format!("this name must end with the {quote} that opens it")))
}

impl<'a> Resolver<'a> {
    /// `head/terms/`, where the head is a PMU or, as in `faults/name=pf/`, an event.
    pub(super) fn with_terms(
        &self,
        head: Span<'_>,
        terms: &[Term<'_>],
    ) -> Result<Event, EventError> {
        let pmus = self.pmus_called(head.text());
        if !pmus.is_empty() {
            self.on_pmus(&pmus, terms)
        } else if head.text().eq_ignore_ascii_case("cpu") {
            Ok(counted_by(Vec::new(), ""))
        } else if head.text() == "cpu_atom" && !self.pmus_called("cpu_core").is_empty() {
            // A model without E-cores takes the same lists as the rest of its family.
            let unavailable = Some(Unavailable::NoSuchPmu { pmu: head.text().into() });
            Ok(Event { unavailable, ..Event::default() })
        } else if let Some(mut event) = self.named(head)? {
            self.adjust_event(&mut event, terms)?;
            Ok(event)
        } else {
            Err(self.unknown_pmu(head))
        }
    }

    pub(super) fn adjust_event(
        &self,
        event: &mut Event,
        terms: &[Term<'_>],
    ) -> Result<(), EventError> {
        event.sources.iter_mut().try_for_each(|source| self.adjust(source, terms))
    }

    /// Applies terms to an event that a name has already encoded.
    fn adjust(&self, source: &mut Source, terms: &[Term<'_>]) -> Result<(), EventError> {
        let Some(first) = terms.first() else { return Ok(()) };
        let code = match source.domain {
            Domain::Uncore => Some(source.encoding.config[0]),
            Domain::Core | Domain::Software => source.code,
        };
        let pmus = self.pmus_where(|pmu| pmu.name == source.pmu);
        let (Some(pmu), Some(code)) = (pmus.first(), code) else {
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

    pub(super) fn pmus_called(&self, name: &str) -> Vec<&'a Pmu> {
        self.pmus_where(|pmu| pmu.answers_to(name))
    }

    /// The core PMUs that pass, or if none does the others that do.
    pub(super) fn pmus_where(&self, passes: impl Fn(&&Pmu) -> bool) -> Vec<&'a Pmu> {
        let cores: Vec<&Pmu> = self.host().core_pmus().iter().filter(&passes).collect();
        if cores.is_empty() {
            return self.host().other_pmus().iter().filter(passes).collect();
        }
        cores
    }

    /// The event on each of `pmus` that understands its terms.
    pub(super) fn on_pmus(&self, pmus: &[&Pmu], terms: &[Term<'_>]) -> Result<Event, EventError> {
        let mut events = pmus.iter().map(|pmu| self.on_pmu(pmu, terms)).collect::<Vec<_>>();
        let mut merged = events.remove(events.iter().position(Result::is_ok).unwrap_or(0))?;
        // Counts in different units cannot be added up.
        let alike = events.into_iter().flatten().filter(|event| event.unit == merged.unit);
        merged.sources.extend(alike.flat_map(|event| event.sources));
        Ok(merged)
    }

    fn on_pmu(&self, pmu: &Pmu, terms: &[Term<'_>]) -> Result<Event, EventError> {
        let description = format!("An event of the {} PMU", pmu.family());
        let mut event = Event { description, ..Event::default() };
        let mut source = pmu.source(Encoding::new(pmu.kind, 0));
        let mut settings = Vec::new();
        for term in terms {
            // perf also reads `event=NAME` as a name.
            let name = match term.value {
                None => Some(term.key),
                Some(_) if term.key.text() != "event" => None,
                Some(value) => value.text().starts_with(char::is_alphabetic).then_some(value),
            };
            let named = name.map(|name| self.name_on(pmu, name, terms, &mut event)).transpose()?;
            match named.flatten() {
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
        if event.unavailable.is_none() {
            event.sources.push(source);
        }
        Ok(event)
    }

    /// A name among the `terms` of `pmu`. Fills in what the name says about `event`.
    fn name_on(
        &self,
        pmu: &Pmu,
        name: Span<'_>,
        terms: &[Term<'_>],
        event: &mut Event,
    ) -> Result<Option<Source>, EventError> {
        let text = name.text();
        let encode = |terms: &str| pmu.encode(terms).map_err(|problem| name.error(problem));
        if let Some(alias) = pmu.alias(text) {
            let is_given =
                |key: &&str| terms.iter().any(|term| term.key.text().eq_ignore_ascii_case(key));
            let mut parameters = alias.terms.split(',').filter_map(|term| term.strip_suffix("=?"));
            if let Some(key) = parameters.find(|key| !is_given(key)) {
                let example = format!("{}/{text},{key}=1/", pmu.name);
                return Err(name.error(format!("this event needs `{key}`, as in {example}")));
            }
            let mut source = pmu.source(encode(&alias.terms)?);
            if alias.per_package && pmu.domain == Domain::Software {
                (source.pmu, source.domain) = (pmu.name.clone(), Domain::Uncore);
            }
            (event.unit, event.description) = (alias.unit.clone(), pmu.describe(text));
            return Ok(Some(source));
        }
        if pmu.formats.contains_key(&text.to_lowercase()) {
            return Ok(None);
        }
        if let Some(code) = raw_code(name) {
            return Ok(Some(pmu.source(Encoding::new(pmu.kind, code?))));
        }
        if pmu.domain == Domain::Core {
            if let Some(generic) = generic::named(text).filter(|generic| generic.is_hardware()) {
                return Ok(Some(self.core_source(pmu, generic.encoding)));
            }
            if let Some(cache) = generic::cache_named(text) {
                (event.cache, event.description) = (Some(cache.name), cache.description);
                return Ok(Some(self.core_source(pmu, cache.encoding)));
            }
        }
        let definitions = self.vendor_named(text)?;
        let Some(Definition { terms, description, unit, counters, .. }) =
            definitions.into_iter().find(|definition| definition.is_on(pmu))
        else {
            return Ok(None);
        };
        if pmu.mixes_core_types {
            event.unavailable = Some(Unavailable::HybridUnknownToKernel);
            event.description = description.clone();
            return Ok(Some(pmu.source(Encoding::new(pmu.kind, 0))));
        }
        let unusable = |problem: &String| name.error(format!("`{text}` cannot be used: {problem}"));
        let encoding = terms.as_ref().map_err(unusable)?;
        let encoding = pmu.encode(encoding).map_err(|problem| unusable(&problem))?;
        (event.unit, event.description) = (unit.clone(), description.clone());
        Ok(Some(Source { counters: *counters, ..pmu.source(encoding) }))
    }

    fn unknown_pmu(&self, name: Span<'_>) -> EventError {
        let pmus = self.host().core_pmus().iter().chain(self.host().other_pmus());
        let remedy = match nearest(name.text(), pmus.map(Pmu::family)) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "/sys/bus/event_source/devices lists the PMUs of this machine".into(),
        };
        name.error(format!("there is no PMU `{}` here; {remedy}", name.text()))
    }
}

fn set_term(pmu: &Pmu, encoding: &mut Encoding, term: &Term<'_>) -> Result<(), EventError> {
    let value = term.value.map_or(Ok(1), Span::number)?;
    pmu.set(encoding, term.key.text(), value).map_err(|problem| term.key.error(problem))
}

/// `rNNN`, in hex.
pub(super) fn raw_code(name: Span<'_>) -> Option<Result<u64, EventError>> {
    let digits = name.text().strip_prefix(['r', 'R'])?;
    let digits = digits.strip_prefix("0x").unwrap_or(digits);
    (!digits.is_empty() && digits.chars().all(|digit| digit.is_ascii_hexdigit())).then(|| {
        u64::from_str_radix(digits, 16)
            .map_err(|_| name.error("a raw code has at most 16 hex digits; shorten it"))
    })
}
