//! The figures as people read them.

use std::io::{self, Write};

use super::{Block, Span};
use crate::analysis::figures::{CoreFigures, Figure, State};
use crate::analysis::frame::Frame;
use crate::analysis::ids::CounterId;
use crate::analysis::rows::{Key, Level, Row};
use crate::analysis::setup::{CoreType, Counter, Setup, group_label};
use crate::message::Message;
use crate::report::table::Align::{Left, Right};
use crate::report::table::Table;
use crate::text::{self, printable};

const INDENT: usize = 2;

/// What holds for a whole run is said only in the `first` block. `notes` are those not given before.
pub(super) fn write(
    out: &mut Vec<u8>,
    block: &Block<'_>,
    origin: Option<&str>,
    first: bool,
    notes: &[String],
) -> io::Result<()> {
    let (frame, setup) = (block.frame, &*block.frame.setup);
    heading(out, block)?;
    origin.iter().try_for_each(|origin| writeln!(out, "({})", printable(origin)))?;
    writeln!(out)?;
    counters(out, frame)?;
    for (core, figures) in setup.cores.iter().zip(&frame.figures.cores) {
        core_type(out, setup, core, figures)?;
    }
    time_split(out, frame)?;
    multiplexing(out, frame)?;
    if !block.threads.is_empty() {
        let mut threads: Vec<&Row> = block.threads.iter().collect();
        let share = |row: &Row| row.cpu_share.map_or(0.0, |share| share.value);
        let named = threads.len() - 1;
        threads[..named].sort_by(|one, other| share(other).total_cmp(&share(one)));
        rows(out, setup, "THREAD", threads)?;
    }
    for (level, sums) in &block.cpus {
        let title = match level {
            Level::Cpu => "CPU",
            // Such sums would only repeat the CPUs or the total.
            Level::Core if sums.len() == setup.cpus.len() => continue,
            _ if sums.len() < 2 => continue,
            Level::Core => "CORE",
            Level::Socket => "SOCKET",
            Level::CoreType => "CORE TYPE",
        };
        rows(out, setup, title, sums)?;
    }
    read_cost(out, block)?;
    let mut remarks: Vec<String> = Vec::new();
    let absences = setup.requested().iter().filter_map(|counter| counter.unavailable.as_ref());
    let lasting = absences.chain(&setup.no_topdown).map(ToString::to_string);
    for remark in lasting.filter(|_| first).chain(frame.warnings.iter().map(ToString::to_string)) {
        if !remarks.contains(&remark) && !notes.contains(&remark) {
            remarks.push(remark);
        }
    }
    notes.iter().chain(&remarks).try_for_each(|remark| writeln!(out, "! {}", printable(remark)))
}

fn heading(out: &mut Vec<u8>, block: &Block<'_>) -> io::Result<()> {
    let (frame, setup) = (block.frame, &block.frame.setup);
    write!(out, "\n{}", printable(&setup.title))?;
    if let Some(threads) = frame.threads.filter(|threads| *threads > 0) {
        write!(out, ", {}", text::plural(threads as usize, "thread"))?;
    }
    write!(out, ", {}: ", if setup.user_only { "user mode only" } else { "user+kernel" })?;
    let (end, length) = (frame.time_ns as f64 / 1e9, frame.period.elapsed_ns as f64 / 1e9);
    match block.span {
        Span::Run => writeln!(out, "{length:.6} s"),
        Span::Interval => writeln!(out, "{:.3} to {end:.3} s", (end - length).max(0.0)),
        Span::Summary => writeln!(out, "summary of {length:.3} s"),
    }
}

fn unit(counter: &Counter) -> &str {
    if counter.unit.is_clock() { "ms" } else { &counter.unit.label }
}

fn quantity(counter: &Counter, figure: Figure) -> String {
    let (value, decimals) = match figure.value {
        value if counter.unit.is_clock() => (value / 1e6, 2),
        value if counter.unit.scale.fract() != 0.0 => (value, 2),
        value => (value, 0),
    };
    format!("{}{}", figure.mark(), text::thousands(value, decimals))
}

fn percent(share: Figure) -> String {
    format!("{}{:.1}%", share.mark(), share.value * 100.0)
}

fn counters(out: &mut Vec<u8>, frame: &Frame) -> io::Result<()> {
    let (setup, figures) = (&frame.setup, &frame.figures);
    let metrics = || {
        let all = setup.metrics.iter().zip(&figures.metrics);
        all.filter_map(|(metric, figure)| Some((metric, (*figure)?)))
    };
    let partly = figures.counts.iter().any(|count| count.state == State::Scaled);
    let mut table = Table::new(&[Left, Right, Left, Right, Right]).indented(INDENT);
    table.row(["EVENT", "COUNT", "", "PER SEC", if partly { "COUNTED" } else { "" }]);
    for (index, (counter, count)) in
        CounterId::enumerate(setup.counters.iter().zip(&figures.counts))
    {
        let Some(figure) = count.figure() else {
            table.row_with_tail(
                [&counter.name],
                &count.reason(counter).map(Message::summary).unwrap_or_default(),
            );
            continue;
        };
        let rate = frame.rate(index).filter(|_| !counter.unit.is_clock() && !counter.unit.gauge);
        let rate = rate.map(|rate| format!("{}{}", rate.mark(), text::compact(rate.value)));
        let counted = count.counted.filter(|_| partly).map(text::share);
        let beside = metrics().filter(|(metric, _)| metric.row == Some(index));
        let mut remarks: Vec<String> = beside.map(|(metric, figure)| metric.show(figure)).collect();
        remarks.extend((count.state == State::Idle).then(|| "idle".into()));
        remarks.extend(counter.system_wide.then(|| "system-wide".into()));
        let (rate, counted) = (rate.unwrap_or_default(), counted.unwrap_or_default());
        let cells = [&counter.name, &quantity(counter, figure), unit(counter), &rate, &counted];
        table.row_with_tail(cells, &remarks.join(", "));
    }
    for (metric, figure) in metrics().filter(|(metric, _)| metric.row.is_none()) {
        table.row([&metric.name, &metric.number(figure)]);
    }
    table.write(out)
}

fn core_type(
    out: &mut Vec<u8>,
    setup: &Setup,
    core: &CoreType,
    figures: &CoreFigures,
) -> io::Result<()> {
    if setup.is_hybrid() {
        write!(out, "\n{} ({})", printable(&core.name), printable(&core.pmu))?;
        if let Some(share) = figures.time_share {
            write!(out, ": {} of the time", percent(share))?;
        }
        if let Some(ipc) = figures.ipc {
            write!(out, ", {}{} IPC", ipc.mark(), text::significant(ipc.value))?;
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
    let mut table = Table::new(&[Left, Right]).indented(INDENT);
    for (node, share) in &breakdown.shares {
        let title = format!("{}{}", if node.level() > 1 { "  " } else { "" }, node.title);
        let share = percent(Figure { value: *share, estimate: breakdown.estimate });
        let remark = match &breakdown.bottleneck {
            _ if breakdown.problem.is_some() => "invalid",
            Some(worst) if worst.name == node.name => "<- bottleneck",
            _ => "",
        };
        table.row_with_tail([title, share], remark);
    }
    table.write(out)?;
    if method.lacks_level_2 {
        writeln!(out, "  this core has no level 2")?;
    }
    Ok(())
}

fn time_split(out: &mut Vec<u8>, frame: &Frame) -> io::Result<()> {
    let shares: Vec<_> = frame.time_split.iter().flat_map(|split| split.shares()).collect();
    if shares.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nWhere the time went, according to procfs (not a hardware breakdown)")?;
    let mut table = Table::new(&[Left, Right]).indented(INDENT);
    for (part, value) in shares {
        table.row([part.label(), &percent(Figure { value, estimate: true })]);
    }
    table.write(out)
}

fn multiplexing(out: &mut Vec<u8>, frame: &Frame) -> io::Result<()> {
    let setup = &frame.setup;
    let counted = |index| frame.scaled.group(index).counted();
    if !setup.core_groups().any(|(index, _)| counted(index).is_some_and(|share| share < 1.0)) {
        return Ok(());
    }
    writeln!(out, "\nMultiplexing: these groups took turns, and ~ marks what was scaled up")?;
    let mut table = Table::new(&[Left, Left, Right]).indented(INDENT);
    for (position, (index, group)) in setup.core_groups().enumerate() {
        let names = group.members.iter().map(|member| setup.counters[*member].name.as_str());
        let pmu = if setup.is_hybrid() { group.pmu.clone() } else { String::new() };
        let share = counted(index).map_or("idle".into(), text::share);
        let names = names.collect::<Vec<_>>().join(", ");
        table.row_with_tail([group_label(position), pmu, share], &names);
    }
    table.write(out)
}

fn rows<'a>(
    out: &mut Vec<u8>,
    setup: &Setup,
    title: &str,
    rows: impl IntoIterator<Item = &'a Row>,
) -> io::Result<()> {
    let rows: Vec<&Row> = rows.into_iter().collect();
    let any = |has: &dyn Fn(&Row) -> bool| rows.iter().any(|row| has(row));
    let shown: Vec<(usize, &Counter)> = (setup.requested().iter().enumerate())
        .filter(|(_, counter)| counter.unavailable.is_none())
        .collect();
    let mut headings: Vec<String> = [
        (title == "THREAD", "TID"),
        (true, title),
        (true, "CPU%"),
        (any(&|row| row.ipc(setup).is_some()), "IPC"),
        (any(&|row| row.figures.bottleneck(setup).is_some()), "BOTTLENECK"),
    ]
    .map(|(present, heading)| if present { heading.into() } else { String::new() })
    .into();
    headings.extend(shown.iter().map(|(_, counter)| match unit(counter) {
        "" => counter.name.clone(),
        unit => format!("{} ({unit})", counter.name),
    }));
    let mut columns = vec![Right, Left, Right, Right, Left];
    columns.resize(headings.len(), Right);
    let mut table = Table::new(&columns).indented(INDENT);
    table.row(&headings);
    for row in &rows {
        let tid = if let Key::Thread { tid, .. } = row.key { Some(tid.to_string()) } else { None };
        let ipc = row.ipc(setup).map(|ipc| ipc.mark().to_owned() + &text::significant(ipc.value));
        let ended = if tid.is_some() { "exited" } else { "offline" };
        let mut breakdowns = row.figures.cores.iter().flat_map(|core| &core.topdown);
        let invalid = breakdowns.any(|breakdown| breakdown.problem.is_some());
        let bottleneck = row.figures.bottleneck(setup).map(|node| node.short.clone());
        let bottleneck = bottleneck.or_else(|| invalid.then(|| "invalid".into()));
        let counts = shown.iter().map(|(index, counter)| {
            row.figures.counts[*index].figure().map(|figure| quantity(counter, figure))
        });
        let cells = [tid, Some(row.name.to_string()), row.cpu_share.map(percent), ipc, bottleneck];
        let cells = cells.into_iter().chain(counts).zip(&headings).map(|(cell, heading)| {
            cell.unwrap_or_else(|| if heading.is_empty() { "" } else { "-" }.into())
        });
        table.row_with_tail(cells, if row.ended { ended } else { "" });
    }
    writeln!(out)?;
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
    block.per_thread.iter().try_for_each(|per_thread| {
        let descriptors = text::plural(per_thread.descriptors as usize, "descriptor");
        writeln!(out, "Per-thread counters: {descriptors}, {} to keep up", time(per_thread.cost_ns))
    })
}
