//! The rows of the Counters pane, whatever its size.

use crate::analysis::frame::Frame;
use crate::analysis::ids::CounterId;
use crate::analysis::metrics::Metric;
use crate::analysis::setup::{Counter, Setup};
use crate::analysis::wildcards::{self, Line};
use crate::message::Unavailable;
use crate::tui::context::DrawContext;

/// This many neighbours that are unavailable for one reason share a row.
const CROWD: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum Row<'a> {
    Counter(CounterId),
    Unavailable(Vec<CounterId>, &'a Unavailable),
    /// The matches of this wildcard that have counted nothing so far.
    Zeros(&'a str, Vec<CounterId>),
    /// A position among the setup's metrics.
    Metric(usize),
}

impl Row<'_> {
    pub fn counters(self) -> Vec<CounterId> {
        match self {
            Self::Counter(id) => vec![id],
            Self::Unavailable(ids, _) | Self::Zeros(_, ids) => ids,
            Self::Metric(_) => Vec::new(),
        }
    }
}

/// A wildcard's rows go by their totals, which change their order less often than rates would.
pub fn all<'a>(context: &DrawContext<'a>) -> Vec<Row<'a>> {
    let setup = context.setup();
    let why = |line: &Line<'_>| match line {
        Line::Counter(id) => setup.counters[*id].unavailable.as_ref(),
        Line::Zeros(..) => None,
    };
    let mut rows = Vec::new();
    let lines = wildcards::lines(setup, |id| context.total(id));
    for alike in lines.chunk_by(|one, next| why(one) == why(next)) {
        let apart = alike.iter().cloned().map(|line| match line {
            Line::Counter(id) => Row::Counter(id),
            Line::Zeros(pattern, ids) => Row::Zeros(pattern, ids),
        });
        match why(&alike[0]) {
            Some(why) if alike.len() >= CROWD => {
                rows.push(Row::Unavailable(apart.flat_map(Row::counters).collect(), why));
            }
            _ => rows.extend(apart),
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
