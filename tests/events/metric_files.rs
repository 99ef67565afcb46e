//! Runs with `-M` on files that a test makes up.

use std::collections::BTreeMap;
use std::path::Path;

use pmcwatch::analysis::setup::Target;
use pmcwatch::events::EventError;
use pmcwatch::sampler::selection::Selection;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::directory::folder;
use crate::fixture::*;

/// An entry in perf's layout.
pub fn metric(name: &str, formula: &str) -> Value {
    json!({"MetricName": name, "MetricExpr": formula})
}

/// These entries, and the events `a`, `b` and `c.d` with the codes 0x11, 0x12 and 0x13.
pub fn files(entries: &[Value]) -> TempDir {
    let events = json!([
        {"EventName": "A", "EventCode": "0x11"},
        {"EventName": "B", "EventCode": "0x12"},
        {"EventName": "C.D", "EventCode": "0x13"},
    ]);
    folder(&[("events.json", events.to_string()), ("metrics.json", json!(entries).to_string())])
}

/// What `-M names` counts.
pub fn select(
    machine: &Fixture,
    files: impl AsRef<Path>,
    names: &str,
    target: &Target,
) -> Result<Selection, EventError> {
    let resolver = machine.resolver().with_event_dir(Some(files.as_ref()));
    let mut choice = choice("cs", 0);
    for name in names.split(',') {
        choice.add_named_metric(name);
    }
    Selection::new(&resolver, &choice, target, &mut |_| {})
}

/// The metrics that have a value after one second with these counts, by raw code.
pub fn values(
    machine: &Fixture,
    selection: &Selection,
    groups: &[BTreeMap<u64, u64>],
) -> BTreeMap<String, f64> {
    let (setup, figures) = machine.figures(selection, groups);
    let named = setup.metrics.into_iter().zip(figures.metrics).filter(|(one, _)| one.is_own());
    named.filter_map(|(metric, figure)| Some((metric.name, figure?.value))).collect()
}

pub fn warnings(selection: &Selection) -> String {
    selection.notes().iter().map(|note| format!("{note}\n")).collect()
}
