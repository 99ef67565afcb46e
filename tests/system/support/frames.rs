//! `--frames` output, read as a user's script would, without the product's own types.

use std::fmt;
use std::ops::Deref;

use serde_json::Value;

/// One frame, or one of its thread or CPU rows. Index it like any JSON value.
#[derive(Clone, PartialEq)]
pub struct Frame(Value);

impl Frame {
    #[track_caller]
    pub fn parse(line: &str) -> Self {
        Self(serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}")))
    }

    /// The entry of `counters` for an event, as it was spelled.
    #[track_caller]
    pub fn counter(&self, event: &str) -> &Value {
        let found = self.list("counters").iter().find(|counter| counter["event"] == event);
        found.unwrap_or_else(|| panic!("no {event} in {self:?}"))
    }

    #[track_caller]
    pub fn state(&self, event: &str) -> &str {
        self.counter(event)["state"].as_str().unwrap()
    }

    #[track_caller]
    pub fn value(&self, event: &str) -> f64 {
        self.number(&self.counter(event)["value"], event)
    }

    /// The fraction of the time that the event was counted.
    #[track_caller]
    pub fn counted(&self, event: &str) -> f64 {
        self.number(&self.counter(event)["counted"], event)
    }

    /// Why the event has no value. Fails if it has one.
    #[track_caller]
    pub fn reason(&self, event: &str) -> &str {
        let counter = self.counter(event);
        let reason = counter["reason"].as_str().filter(|_| counter["value"].is_null());
        reason.unwrap_or_else(|| panic!("{event} should be absent, with a reason: {self:?}"))
    }

    #[track_caller]
    pub fn metric(&self, name: &str) -> f64 {
        self.number(&self["metrics"][name], name)
    }

    /// A share of one PMU's topdown breakdown, which must be valid.
    #[track_caller]
    pub fn share(&self, pmu: &str, name: &str) -> f64 {
        let found = self.list("topdown").iter().find(|entry| entry["pmu"] == pmu);
        let valid = found.filter(|entry| entry["valid"] == true);
        let entry = valid.unwrap_or_else(|| panic!("no valid topdown for {pmu} in {self:?}"));
        self.number(&entry["shares"][name], name)
    }

    /// Its length in seconds.
    #[track_caller]
    pub fn interval(&self) -> f64 {
        self.number(&self["interval"], "interval")
    }

    /// Its end, in seconds from the start of counting.
    #[track_caller]
    pub fn time(&self) -> f64 {
        self.number(&self["time"], "time")
    }

    /// `threads` or `cpus`.
    pub fn rows(&self, key: &str) -> Vec<Self> {
        self.list(key).iter().cloned().map(Self).collect()
    }

    /// One warning a line.
    pub fn warnings(&self) -> String {
        let lines: Vec<&str> = self.list("warnings").iter().filter_map(Value::as_str).collect();
        lines.join("\n")
    }

    fn list(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }

    #[track_caller]
    fn number(&self, value: &Value, what: &str) -> f64 {
        value.as_f64().unwrap_or_else(|| panic!("no figure for {what} in {self:?}"))
    }
}

impl Deref for Frame {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.0)
    }
}

/// An event's sum over frames or rows, each of which must have a value.
#[track_caller]
pub fn total(frames: &[Frame], event: &str) -> f64 {
    frames.iter().map(|frame| frame.value(event)).sum()
}
