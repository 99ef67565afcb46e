//! Tracepoints and breakpoints: events that count how often a place is reached.

use perf_event_open_sys::bindings::{
    HW_BREAKPOINT_R, HW_BREAKPOINT_RW, HW_BREAKPOINT_W, HW_BREAKPOINT_X, PERF_TYPE_BREAKPOINT,
    PERF_TYPE_TRACEPOINT,
};
use regex_lite::Regex;

use super::syntax::Span;
use super::{Encoding, Event, EventError, Host, Modifiers, Source, nearest};

pub const TRACEPOINT: &str = "Passes through a kernel tracepoint";

/// `mem:ADDRESS[/LENGTH][:rwx][:MODIFIERS]`, from after the first colon.
pub fn breakpoint(spec: Span<'_>) -> Result<Event, EventError> {
    let (place, suffixes) = spec.split_once(':');
    let (address, length) = place.split_once('/');
    let (access, letters) = match suffixes.map(|suffixes| suffixes.split_once(':')) {
        Some((access, letters))
            if letters.is_some() || access.text().chars().all(|c| "rwxRWX".contains(c)) =>
        {
            (Some(access), letters)
        }
        _ => (None, suffixes),
    };
    let breakpoint_access = match access.map(|access| (access, access.text().to_lowercase())) {
        None => HW_BREAKPOINT_RW,
        Some((access, letters)) => match letters.as_str() {
            "r" => HW_BREAKPOINT_R,
            "w" => HW_BREAKPOINT_W,
            "" | "rw" | "wr" => HW_BREAKPOINT_RW,
            "x" => HW_BREAKPOINT_X,
            _ => return Err(access.error("a breakpoint's access is r, w, rw or x")),
        },
    };
    let length = match length {
        Some(length) if matches!(length.number()?, 1 | 2 | 4 | 8) => length.number()?,
        Some(length) => return Err(length.error("a breakpoint covers 1, 2, 4 or 8 bytes")),
        // x86 wants the size of a pointer for code; elsewhere an instruction has four bytes.
        None if breakpoint_access == HW_BREAKPOINT_X && cfg!(target_arch = "x86_64") => 8,
        None => 4,
    };
    let encoding = Encoding {
        kind: PERF_TYPE_BREAKPOINT,
        config: [0, address.number()?, length, 0],
        breakpoint_access,
    };
    Ok(Event {
        description: "Hits of a hardware breakpoint".into(),
        modifiers: letters.map_or(Ok(Modifiers::default()), Span::modifiers)?,
        sources: vec![Source::software(encoding)],
        ..Event::default()
    })
}

/// `SUBSYSTEM:NAME`. With wildcards, each match is an event under its own name.
pub fn tracepoints(
    host: &dyn Host,
    subsystem: Span<'_>,
    name: Span<'_>,
) -> Result<Vec<Event>, EventError> {
    let blank = Event { description: TRACEPOINT.into(), ..Event::default() };
    let subsystems = match host.tracepoints(None) {
        Ok(subsystems) => subsystems,
        Err(why) => return Ok(vec![Event { unavailable: Some(why), ..blank }]),
    };
    let written = format!("{}:{}", subsystem.text(), name.text());
    let wildcard = written.contains(['*', '?', '[']).then_some(written);
    let (wanted, pattern) = (glob(subsystem)?, glob(name)?);
    let (mut events, mut seen) = (Vec::new(), Vec::new());
    for system in subsystems.iter().filter(|system| wanted.is_match(system)) {
        let points = host.tracepoints(Some(system)).unwrap_or_default();
        for point in points.iter().filter(|point| pattern.is_match(point)) {
            let mut event = Event {
                name: if wildcard.is_some() { format!("{system}:{point}") } else { String::new() },
                wildcard: wildcard.clone(),
                ..blank.clone()
            };
            match host.tracepoint_id(system, point) {
                Ok(id) => {
                    event.sources.push(Source::software(Encoding::new(PERF_TYPE_TRACEPOINT, id)))
                }
                Err(why) => event.rule_out(why),
            }
            events.push(event);
        }
        seen.extend(points);
    }
    if !events.is_empty() {
        return Ok(events);
    }
    let (culprit, what, known) = if seen.is_empty() {
        (subsystem, "event or tracing subsystem", subsystems)
    } else {
        (name, "tracepoint", seen)
    };
    let remedy = match nearest(culprit.text(), known.iter().map(String::as_str)) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "the kernel lists them in /sys/kernel/tracing/available_events".into(),
    };
    Err(culprit.error(format!("there is no {what} `{}`; {remedy}", culprit.text())))
}

/// A shell's pattern: `*`, `?`, and classes such as `[sw]`, `[a-f]` or `[!s]`.
fn glob(pattern: Span<'_>) -> Result<Regex, EventError> {
    let (mut regex, mut in_class) = (String::new(), false);
    for character in pattern.text().chars() {
        match (character, in_class) {
            ('*', false) => regex += ".*",
            ('?', false) => regex += ".",
            ('[', false) | (']', true) => {
                regex.push(character);
                in_class = !in_class;
            }
            ('!' | '^', true) if regex.ends_with('[') => regex += "^",
            ('-', true) => regex += "-",
            _ => regex += &regex_lite::escape(&character.to_string()),
        }
    }
    Regex::new(&format!("(?i)^{regex}$"))
        .map_err(|_| pattern.error("write a class of letters as [sw], [a-f] or [!s]"))
}
