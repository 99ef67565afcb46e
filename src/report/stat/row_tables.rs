//! The tables of processes, cgroups, threads and CPUs.

use std::io::{self, Write};

use super::Block;
use super::tables::{INDENT, quantity, unit};
use crate::analysis::ids::CounterId;
use crate::analysis::rows::{Key, Level, Row};
use crate::analysis::setup::Setup;
use crate::format::{self, percent};
use crate::report::table::Align::{self, Left, Right};
use crate::report::table::Table;

pub(super) fn write(out: &mut Vec<u8>, block: &Block<'_>) -> io::Result<()> {
    let setup = &*block.frame.setup;
    for (title, all) in [("NAME", &block.processes), ("CGROUP", &block.cgroups)] {
        // procfs lists hundreds of processes that sleep.
        let ran = |row: &&Row| row.cpu_share.is_none_or(|share| share.value > 0.0);
        let shown: Vec<&Row> = all.iter().filter(|row| ran(row) || row.key == Key::Other).collect();
        if !shown.is_empty() {
            rows(out, block, title, &shown)?;
        }
    }
    if !block.threads.is_empty() {
        let mut threads: Vec<&Row> = block.threads.iter().collect();
        let share = |row: &Row| row.cpu_share.map_or(0.0, |share| share.value);
        let named = threads.len() - 1;
        threads[..named].sort_by(|one, other| share(other).total_cmp(&share(one)));
        rows(out, block, "THREAD", &threads)?;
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
        rows(out, block, title, &sums.iter().collect::<Vec<_>>())?;
    }
    if let Some(aggregation) = block.style.aggregation().filter(|_| !block.sets.is_empty()) {
        let title = aggregation.sharing.key().to_uppercase();
        rows(out, block, &title, &block.sets.iter().collect::<Vec<_>>())?;
    }
    Ok(())
}

struct Column {
    heading: String,
    align: Align,
    /// One for each row.
    cells: Vec<Option<String>>,
}

fn rows(out: &mut Vec<u8>, block: &Block<'_>, title: &str, rows: &[&Row]) -> io::Result<()> {
    let setup = &*block.frame.setup;
    let column = |heading: &str, align, cell: &dyn Fn(&Row) -> Option<String>| Column {
        heading: heading.into(),
        align,
        cells: rows.iter().map(|row| cell(row)).collect(),
    };
    let mut columns = Vec::new();
    match rows[0].key {
        Key::Thread { .. } => columns.push(column("TID", Right, &tid)),
        Key::Process { .. } | Key::Exited(_) => {
            columns.push(column("PID", Right, &|row| Some(row.process.as_ref()?.pid?.to_string())));
            let user = |row: &Row| Some(row.process.as_ref()?.user.as_deref()?.into());
            columns.push(column("USER", Left, &user));
        }
        _ => {}
    }
    columns.push(column(title, Left, &|row| Some(row.title().into())));
    columns.push(column("CPU%", Right, &|row| row.cpu_share.map(percent)));
    for optional in [
        column("WAIT%", Right, &|row| row.waiting_share().map(percent)),
        column("IPC", Right, &|row| row.ipc(setup).map(format::ratio)),
        column("BOTTLENECK", Left, &|row| bottleneck(setup, row)),
    ] {
        if optional.cells.iter().any(Option::is_some) {
            columns.push(optional);
        }
    }
    for (id, counter) in CounterId::enumerate(setup.requested()) {
        if counter.unavailable.is_some() {
            continue;
        }
        let heading = match unit(counter) {
            "" => counter.name.clone(),
            unit => format!("{} ({unit})", counter.name),
        };
        let cell = |row: &Row| {
            Some(block.style.number(quantity(counter, row.figures.counts[id].figure()?)))
        };
        columns.push(column(&heading, Right, &cell));
    }
    let alignments: Vec<Align> = columns.iter().map(|column| column.align).collect();
    let mut table = Table::new(&alignments).indented(INDENT);
    table.row(columns.iter().map(|column| &column.heading));
    for (position, row) in rows.iter().enumerate() {
        let cells = columns.iter().map(|column| column.cells[position].as_deref().unwrap_or("-"));
        table.row_with_tail(cells, row.status().unwrap_or_default());
    }
    writeln!(out)?;
    table.write(out)
}

fn tid(row: &Row) -> Option<String> {
    match row.key {
        Key::Thread { tid, .. } => Some(tid.to_string()),
        _ => None,
    }
}

fn bottleneck(setup: &Setup, row: &Row) -> Option<String> {
    if let Some(node) = row.figures.bottleneck(setup) {
        return Some(node.short.clone());
    }
    let mut breakdowns = row.figures.cores.iter().flat_map(|core| &core.topdown);
    breakdowns.any(|breakdown| breakdown.problem.is_some()).then(|| "invalid".into())
}
