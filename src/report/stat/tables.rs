//! The figures as people read them.

use std::io::{self, Write};

use super::{
    Attribution, Block, Remark, Span, ThreadCost, functions, row_tables, spreads, topdown_table,
};
use crate::analysis::expression::Input;
use crate::analysis::figures::{CoreFigures, Count, Figure, State};
use crate::analysis::frame::Frame;
use crate::analysis::ids::CounterId;
use crate::analysis::metrics::Metric;
use crate::analysis::processes::ProcessSource;
use crate::analysis::setup::{CoreType, Counter, Setup, group_label};
use crate::analysis::wildcards::{self, Line};
use crate::format::{self, percent};
use crate::message::{Message, Unavailable};
use crate::report::table::Align::{Left, Right};
use crate::report::table::Table;
use crate::text::{self, printable};

pub(super) const INDENT: usize = 2;

pub(super) fn write(
    out: &mut Vec<u8>,
    block: &Block<'_>,
    origin: Option<&str>,
    remarks: &[Remark],
) -> io::Result<()> {
    let (frame, setup) = (block.frame, &*block.frame.setup);
    heading(out, block)?;
    if let Some(origin) = origin {
        writeln!(out, "({})", printable(origin))?;
    }
    writeln!(out)?;
    match block.repeats {
        Some(repeats) => spreads::write_table(out, block, repeats)?,
        None => counters(out, block)?,
    }
    if setup.no_totals().is_none() && block.repeats.is_none() {
        for (core, figures) in setup.cores.iter().zip(&frame.figures.cores) {
            core_type(out, frame, core, figures)?;
        }
    }
    time_split(out, frame)?;
    multiplexing(out, frame)?;
    row_tables::write(out, block)?;
    if let Some(profile) = &frame.functions {
        functions::write_table(out, profile)?;
    }
    if let Some(diagnosis) = frame.diagnosis() {
        writeln!(out, "\nDiagnosis: {}", printable(&diagnosis.to_string()))?;
        topdown_table::write_advice(out, frame)?;
    }
    read_cost(out, block)?;
    if let Some(how) = block.attribution {
        attribution(out, how)?;
    }
    for remark in remarks {
        writeln!(out, "! {}", printable(&remark.to_string()))?;
    }
    Ok(())
}

fn heading(out: &mut Vec<u8>, block: &Block<'_>) -> io::Result<()> {
    let (frame, setup) = (block.frame, &block.frame.setup);
    write!(out, "\n{}", printable(&setup.title))?;
    if let Some(threads) = frame.threads.filter(|threads| *threads > 0) {
        write!(out, ", {}", text::plural(threads as usize, "thread"))?;
    }
    let modes = match (setup.user_only, setup.kernel_only) {
        (true, _) => "user mode only",
        (_, true) => "kernel mode only",
        _ => "user+kernel",
    };
    write!(out, ", {modes}: ")?;
    if let Some(repeats) = block.repeats {
        return writeln!(out, "{}", text::plural(repeats.runs as usize, "run"));
    }
    let (end, length) = (frame.time_ns as f64 / 1e9, frame.period.elapsed_ns as f64 / 1e9);
    match block.span {
        Span::Run => write!(out, "{length:.6} s"),
        Span::Interval => write!(out, "{:.3} to {end:.3} s", (end - length).max(0.0)),
        Span::Summary => write!(out, "summary of {length:.3} s"),
    }?;
    if let Some(times) = block.command_times {
        let (user, system) = (times.user_ns as f64 / 1e9, times.system_ns as f64 / 1e9);
        write!(out, " elapsed, {user:.6} s user, {system:.6} s system")?;
    }
    writeln!(out)
}

pub(super) fn unit(counter: &Counter) -> &str {
    if counter.unit.is_clock() { "ms" } else { &counter.unit.label }
}

pub(super) fn quantity(counter: &Counter, figure: Figure) -> String {
    let (value, decimals) = match figure.value {
        value if counter.unit.is_clock() => (value / 1e6, 2),
        value if counter.unit.scale.fract() != 0.0 => (value, 2),
        value => (value, 0),
    };
    format!("{}{}", figure.mark(), text::thousands(value, decimals))
}

fn lacks_pmu(counter: &Counter) -> bool {
    // A recording has only the code.
    counter.unavailable.as_ref().is_some_and(|why| why.code() == Unavailable::NoPmu.code())
}

/// Events that lack a PMU get no row: `write_without_pmu` names them, and one remark says why.
pub(super) fn absent_counter(table: &mut Table, counter: &Counter, count: &Count) {
    if !lacks_pmu(counter) {
        let reason = count.reason(counter).map(Message::summary);
        table.row_with_tail([&counter.name], &reason.unwrap_or_default());
    }
}

pub(super) fn write_without_pmu(out: &mut Vec<u8>, setup: &Setup) -> io::Result<()> {
    let absent = setup.requested().iter().filter(|counter| lacks_pmu(counter));
    let names: Vec<&str> = absent.map(|counter| counter.name.as_str()).collect();
    if names.is_empty() {
        return Ok(());
    }
    crate::report::write_wrapped(out, "  not counted: ", &names.join(", "))
}

fn counters(out: &mut Vec<u8>, block: &Block<'_>) -> io::Result<()> {
    let (frame, setup, figures) = (block.frame, &block.frame.setup, &block.frame.figures);
    if setup.counters.is_empty() {
        return Ok(());
    }
    let shows_counted = figures.counts.iter().any(|count| count.state == State::Scaled);
    let mut table = Table::new(&[Left, Right, Left, Right, Right]).indented(INDENT);
    table.row(["EVENT", "COUNT", "", "PER SEC", if shows_counted { "COUNTED" } else { "" }]);
    for line in wildcards::lines(setup, |id| figures.counts[id].figure()) {
        let id = match line {
            Line::Counter(id) => id,
            Line::Zeros(pattern, ids) => {
                table.row([format!("{} more of {pattern}", ids.len()), "0".into()]);
                continue;
            }
        };
        let (counter, count) = (&setup.counters[id], &figures.counts[id]);
        let Some(figure) = count.figure() else {
            absent_counter(&mut table, counter, count);
            continue;
        };
        let rate = match frame.rate(id) {
            Some(rate) if !counter.unit.is_clock() && !counter.unit.gauge => format::compact(rate),
            _ => String::new(),
        };
        let counted = if shows_counted { count.counted } else { None };
        let share = match counted {
            Some(_) => format::coverage(counted, !figure.estimate),
            None => String::new(),
        };
        let amount = block.style.number(quantity(counter, figure));
        let cells = [&counter.name, &amount, unit(counter), &rate, &share];
        table.row_with_tail(cells, &beside(frame, id, count, counted == Some(1.0)).join(", "));
    }
    for (metric, figure) in metrics(frame).filter(|(metric, _)| metric.row.is_none()) {
        let is_wide = metric.formula.counters().iter().any(|id| setup.counters[*id].system_wide);
        let remarks = [metric.unit.as_str(), if is_wide { "(system-wide)" } else { "" }].join(" ");
        table.row_with_tail([&metric.name, &metric.number(figure)], remarks.trim());
    }
    table.write(out)?;
    write_without_pmu(out, setup)
}

/// Those that have a value.
fn metrics(frame: &Frame) -> impl Iterator<Item = (&Metric, Figure)> {
    let all = frame.setup.metrics.iter().zip(&frame.figures.metrics);
    all.filter_map(|(metric, figure)| Some((metric, (*figure)?)))
}

/// What follows a counter's figures. Beside `COUNTED 100%`, each estimate says why it is one.
fn beside(frame: &Frame, id: CounterId, count: &Count, says_100: bool) -> Vec<String> {
    let mut remarks = Vec::new();
    for (metric, figure) in metrics(frame).filter(|(metric, _)| metric.row == Some(id)) {
        let source = if !says_100 || !figure.estimate || count.state == State::Scaled {
            ""
        } else if metric.formula.inputs().contains(&Input::Busy) {
            " (from procfs)"
        } else {
            " (from a scaled count)"
        };
        remarks.push(metric.show(figure) + source);
    }
    match count.state {
        State::Idle => remarks.push("idle".into()),
        State::Scaled if says_100 && frame.scaled.counter(id, &[], None).is_partial() => {
            remarks.push("estimate: its counter opened late or missed a read".into());
        }
        State::Scaled if says_100 => {
            remarks.push("estimate: joined from groups that took turns".into());
        }
        _ => {}
    }
    if frame.setup.counters[id].system_wide {
        remarks.push("system-wide".into());
    }
    remarks
}

fn core_type(
    out: &mut Vec<u8>,
    frame: &Frame,
    core: &CoreType,
    figures: &CoreFigures,
) -> io::Result<()> {
    if frame.setup.is_hybrid() {
        write!(out, "\n{} ({})", printable(&core.name), printable(&core.pmu))?;
        if let Some(share) = figures.time_share {
            write!(out, ": {} of the time", percent(share))?;
        }
        if let Some(ipc) = figures.ipc {
            write!(out, ", {} IPC", format::ratio(ipc))?;
        }
        writeln!(out)?;
    } else if core.topdown.is_some() {
        writeln!(out, "\nTopdown, as shares of pipeline slots")?;
    }
    let Some(method) = &core.topdown else { return Ok(()) };
    let Some(breakdown) = &figures.topdown else {
        return writeln!(
            out,
            "  no breakdown: the target did not run here, or an event was starved"
        );
    };
    topdown_table::write_tree(out, method, breakdown, frame.time_ns)
}

fn time_split(out: &mut Vec<u8>, frame: &Frame) -> io::Result<()> {
    let Some(split) = frame.time_split.as_ref().filter(|split| split.shares().next().is_some())
    else {
        return Ok(());
    };
    writeln!(out, "\nWhere the time went, according to the scheduler (not a hardware breakdown)")?;
    let of_cpus = frame.setup.target.is_whole_cpus();
    let mut table = Table::new(&[Left, Right, Right]).indented(INDENT);
    table.row(if of_cpus { ["", "CPUS", "SHARE"] } else { ["", "THREADS", "OF AWAKE TIME"] });
    for (part, _) in split.shares() {
        let threads = split.threads(part).map(format::threads);
        let share = split.share_of_awake(part).map(|share| percent(format::estimate(share)));
        table.row([part.label(), threads.as_deref().unwrap_or("-"), &share.unwrap_or_default()]);
    }
    table.write(out)?;
    match split.activity {
        Some(activity) => writeln!(out, "  {}", format::activity(activity)),
        None => Ok(()),
    }
}

fn multiplexing(out: &mut Vec<u8>, frame: &Frame) -> io::Result<()> {
    let setup = &frame.setup;
    let counted = |id| frame.scaled.group(id).counted();
    if !setup.core_groups().any(|(id, _)| counted(id).is_some_and(|share| share < 1.0)) {
        return Ok(());
    }
    writeln!(out, "\nMultiplexing: these groups took turns, and ~ marks what was scaled up")?;
    let mut table = Table::new(&[Left, Left, Right]).indented(INDENT);
    for (position, (id, group)) in setup.core_groups().enumerate() {
        let names = group.members.iter().map(|member| setup.counters[*member].name.as_str());
        let pmu = if setup.is_hybrid() { group.pmu.clone() } else { String::new() };
        let share = format::counted(counted(id));
        let names = names.collect::<Vec<_>>().join(", ");
        table.row_with_tail([group_label(position), pmu, share], &names);
    }
    table.write(out)
}

fn read_cost(out: &mut Vec<u8>, block: &Block<'_>) -> io::Result<()> {
    let (frame, reads) = (block.frame, &block.frame.cost.durations);
    let time = |ns: u64| text::nanoseconds(ns as f64);
    write!(out, "\nRead cost: {}", text::plural(reads.count() as usize, "read"))?;
    if let (Some(median), Some(p99)) = (frame.cost.median_ns, reads.quantile(0.99)) {
        write!(out, ", median {}, p99 {}, {} in all", time(median), time(p99), time(reads.sum()))?;
    }
    writeln!(out, "; pmcwatch used {} of CPU", time(frame.own_cpu_ns))?;
    if let Some(ThreadCost { descriptors, cost_ns }) = block.thread_cost {
        let descriptors = text::plural(descriptors as usize, "descriptor");
        writeln!(out, "Per-thread counters: {descriptors}, {} to keep up", time(cost_ns))?;
    }
    Ok(())
}

fn attribution(out: &mut Vec<u8>, attribution: Attribution) -> io::Result<()> {
    let source = match attribution.source {
        ProcessSource::Switches => "counted at each context switch",
        ProcessSource::Timer => "estimated with a timer",
        ProcessSource::Threads => "from procfs, with counters on your own busiest ones",
    };
    let descriptors = text::plural(attribution.descriptors as usize, "descriptor");
    write!(out, "Processes: {source}; {descriptors}")?;
    if let Some(slowdown) = attribution.slowdown {
        write!(out, ", {} of the busiest CPU", format::slowdown(slowdown, attribution.source))?;
    }
    writeln!(out)
}
