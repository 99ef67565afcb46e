//! What one interval of a large machine costs to analyse. The readings are made up, so this needs
//! no such machine.

use std::hint::black_box;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use pmcwatch::analysis::frame::Frame;
use pmcwatch::analysis::rows::{self, Level, RowTotals};
use pmcwatch::analysis::setup::{Cpu, Setup, Target};
use pmcwatch::analysis::snapshot::{Reading, Site, Snapshot};
use pmcwatch::commands::demo;
use pmcwatch::events::Domain;
use pmcwatch::report::table::Align::{Left, Right};
use pmcwatch::report::table::Table;

pub const NAME: &str = "many-cpus";
pub const TITLE: &str = "analysing one interval of 256 CPUs, with the demo's events";

const CPUS: u32 = 256;
const SECOND_NS: u64 = 1_000_000_000;
const TURNS: usize = 201;

fn machine() -> Result<(Arc<Setup>, Snapshot)> {
    let (setup, _) = demo::recording()?.get(0)?;
    let cpu = |id| Cpu { id, core: id / 2 % 64, socket: id / 128, online: true };
    let cpus = (0..CPUS).map(cpu).collect();
    let setup = Setup { target: Target::System, cpus, ..Setup::clone(&setup) };
    let mut snapshot = Snapshot { interval_ns: SECOND_NS, ..Snapshot::default() };
    for id in 0..CPUS {
        snapshot.busy_ns.push((id, SECOND_NS / 2));
        for group in &setup.groups {
            snapshot.readings.push(Reading {
                site: Site::Cpu(id),
                group: group.id,
                enabled_ns: SECOND_NS,
                running_ns: if group.domain == Domain::Core { SECOND_NS / 2 } else { SECOND_NS },
                values: vec![1_000_000; group.members.len()],
                partial: false,
            });
        }
    }
    Ok((setup.into(), snapshot))
}

pub fn write(out: &mut impl Write) -> Result<()> {
    let (setup, snapshot) = machine()?;
    let frame = Frame::new(setup.clone(), &snapshot);
    let mut totals = RowTotals::default();
    let mut steps: [(&str, &mut dyn FnMut()); 3] = [
        ("the frame of the whole machine", &mut || {
            black_box(Frame::new(setup.clone(), &snapshot));
        }),
        ("adding to each CPU's sums", &mut || black_box(&mut totals).add(&frame, &snapshot)),
        ("a row for each CPU, when shown", &mut || {
            black_box(rows::cpus(&frame, &snapshot, Level::Cpu));
        }),
    ];
    let mut times: [Vec<Duration>; 3] = Default::default();
    for _ in 0..TURNS {
        for ((_, step), times) in steps.iter_mut().zip(&mut times) {
            let start = Instant::now();
            step();
            times.push(start.elapsed());
        }
    }
    let medians = times.map(|mut times| *times.select_nth_unstable(TURNS / 2).1);
    writeln!(out, "\n{NAME}: {TITLE}. Medians of {TURNS} turns.\n")?;
    let mut table = Table::new(&[Left, Right, Right]);
    table.row(["STEP", "µs", "RATIO"]);
    for ((name, _), median) in steps.iter().zip(medians) {
        let ratio = format!("{:.1}×", median.div_duration_f64(medians[0]));
        table.row([name.to_string(), median.as_micros().to_string(), ratio]);
    }
    Ok(table.write(out)?)
}
