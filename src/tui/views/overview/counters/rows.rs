//! The rows of the Counters pane, whatever its size.

use crate::analysis::frame::Frame;
use crate::analysis::ids::CounterId;
use crate::analysis::metrics::Metric;
use crate::analysis::setup::{Counter, Setup};
use crate::message::Unavailable;

/// This many neighbours that are unavailable for one reason share a row.
const CROWD: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum Row<'a> {
    Counter(CounterId),
    Unavailable(Vec<CounterId>, &'a Unavailable),
    /// A position among the setup's metrics.
    Metric(usize),
}

pub fn all(setup: &Setup) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    let counters: Vec<_> = CounterId::enumerate(setup.requested()).collect();
    for alike in counters.chunk_by(|(_, one), (_, next)| one.unavailable == next.unavailable) {
        let ids = alike.iter().map(|(id, _)| *id);
        match &alike[0].1.unavailable {
            Some(why) if alike.len() >= CROWD => rows.push(Row::Unavailable(ids.collect(), why)),
            _ => rows.extend(ids.map(Row::Counter)),
        }
    }
    let alone = setup.metrics.iter().enumerate().filter(|(_, metric)| metric.row.is_none());
    rows.extend(alone.map(|(position, _)| Row::Metric(position)));
    rows
}

/// The metrics that stand in a counter's row, each with its position in the setup.
pub fn metrics_of(setup: &Setup, counter: CounterId) -> impl Iterator<Item = (usize, &Metric)> {
    setup.metrics.iter().enumerate().filter(move |(_, metric)| metric.row == Some(counter))
}

pub fn metric_value(frame: &Frame, position: usize) -> Option<f64> {
    Some((*frame.figures.metrics.get(position)?)?.value)
}

/// The name, with whatever tells the counter from a plain count of the target.
pub fn title(counter: &Counter) -> String {
    let mut notes = Vec::new();
    if !counter.unit.label.is_empty() && !counter.unit.is_clock() {
        notes.push(counter.unit.label.as_str());
    }
    if counter.system_wide {
        notes.push("system-wide");
    }
    if notes.is_empty() {
        return counter.name.clone();
    }
    format!("{} ({})", counter.name, notes.join(", "))
}
