//! Each figure's mean and spread over repeated runs, as a table and for `--frames`.

use std::io;

use serde::Serialize;

use super::Block;
use super::tables::{INDENT, absent_counter, quantity, unit, write_without_pmu};
use crate::analysis::figures::Figure;
use crate::analysis::repeats::{Repeats, Spread};
use crate::analysis::setup::Setup;
use crate::analysis::topdown::nodes::NodeUnit;
use crate::events::Unit;
use crate::format::percent;
use crate::report::table::Align::{Left, Right};
use crate::report::table::Table;
use crate::text::{significant, thousands};

/// The mean first. `show` words a value of this figure.
fn cells(spread: Spread, runs: u64, show: impl Fn(Figure) -> String) -> Option<[String; 5]> {
    let mean = spread.figure(runs)?;
    let like_mean = |value| show(Figure { value, ..mean });
    let error = spread.relative_error().map(|error| format!("±{}%", significant(error * 100.0)));
    let deviation = spread.deviation().map(like_mean).unwrap_or_default();
    let (min, max) = (like_mean(spread.min), like_mean(spread.max));
    Some([show(mean), error.unwrap_or_default(), deviation, min, max])
}

pub(super) fn write_table(
    out: &mut Vec<u8>,
    block: &Block<'_>,
    repeats: &Repeats,
) -> io::Result<()> {
    let (setup, figures, runs) = (&*block.frame.setup, &block.frame.figures, repeats.runs);
    let mut table = Table::new(&[Left, Right, Left, Right, Right, Right, Right]).indented(INDENT);
    let add = |table: &mut Table, name: &str, unit: &str, cells: Option<[String; 5]>| {
        if let Some([mean, error, deviation, min, max]) = cells {
            table.row([name, &mean, unit, &error, &deviation, &min, &max]);
        }
    };
    table.row(["FIGURE", "MEAN", "", "STD ERROR", "STD DEV", "MIN", "MAX"]);
    let milliseconds = |figure: Figure| block.style.number(thousands(figure.value / 1e6, 3));
    for (name, spread) in [
        ("wall time", repeats.elapsed_ns),
        ("user time", repeats.user_ns),
        ("system time", repeats.system_ns),
    ] {
        add(&mut table, name, "ms", cells(spread, runs, milliseconds));
    }
    let counts = setup.counters.iter().zip(&figures.counts);
    for ((counter, count), spread) in counts.zip(&repeats.whole.counts) {
        // The mean of a rare event must not round to nothing.
        let is_rare = counter.unit == Unit::default() && spread.value.max < 100.0;
        let show = |figure: Figure| {
            if is_rare {
                return format!("{}{:.2}", figure.mark(), figure.value);
            }
            block.style.number(quantity(counter, figure))
        };
        match cells(spread.value, runs, show) {
            None => absent_counter(&mut table, counter, count),
            cells => add(&mut table, &counter.name, unit(counter), cells),
        }
    }
    for (metric, spread) in setup.metrics.iter().zip(&repeats.whole.metrics) {
        let cells = cells(*spread, runs, |figure| metric.number(figure));
        add(&mut table, &metric.name, &metric.unit, cells);
    }
    for ((core, figures), spreads) in
        setup.cores.iter().zip(&figures.cores).zip(&repeats.whole.cores)
    {
        let pmu = if setup.is_hybrid() { format!(" ({})", core.pmu) } else { String::new() };
        for (node, _) in figures.topdown.iter().flat_map(|breakdown| &breakdown.shares) {
            let title = format!("{}{}{pmu}", "  ".repeat(node.level() - 1), node.title);
            let spread = spreads.topdown.shares.get(&node.name).copied().unwrap_or_default();
            let unit = if node.unit == NodeUnit::Slots { "" } else { node.unit.words() };
            add(&mut table, &title, unit, cells(spread, runs, percent));
        }
    }
    table.write(out)?;
    write_without_pmu(out, setup)
}

#[derive(Serialize)]
pub(super) struct RepeatObject<'a> {
    runs: u64,
    failed: u64,
    figures: Vec<SpreadObject<'a>>,
}

#[derive(Serialize)]
struct SpreadObject<'a> {
    kind: &'static str,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pmu: Option<&'a str>,
    runs: u64,
    mean: f64,
    deviation: Option<f64>,
    error: Option<f64>,
    min: f64,
    max: f64,
}

impl<'a> RepeatObject<'a> {
    pub fn new(setup: &'a Setup, repeats: &'a Repeats) -> Self {
        let mut figures = Vec::new();
        let mut add = |kind, name, pmu, spread: Spread| {
            let Spread { runs, mean, min, max, .. } = spread;
            let (deviation, error) = (spread.deviation(), spread.error());
            if runs > 0 {
                figures.push(SpreadObject {
                    kind,
                    name,
                    pmu,
                    runs,
                    mean,
                    deviation,
                    error,
                    min,
                    max,
                });
            }
        };
        add("time", "wall-time", None, repeats.elapsed_ns);
        add("time", "user-time", None, repeats.user_ns);
        add("time", "system-time", None, repeats.system_ns);
        for (counter, spread) in setup.counters.iter().zip(&repeats.whole.counts) {
            add("counter", &counter.name, None, spread.value);
        }
        for (metric, spread) in setup.metrics.iter().zip(&repeats.whole.metrics) {
            add("metric", &metric.name, None, *spread);
        }
        for (core, spreads) in setup.cores.iter().zip(&repeats.whole.cores) {
            for (node, spread) in &spreads.topdown.shares {
                add("topdown", node, Some(core.pmu.as_str()), *spread);
            }
        }
        Self { runs: repeats.runs, failed: repeats.failed, figures }
    }
}
