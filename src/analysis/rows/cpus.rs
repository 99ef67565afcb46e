//! A row for each CPU, or for each core, socket or core type.

use std::collections::BTreeMap;

use super::part::Part;
use super::{Key, Level, Row};
use crate::analysis::figures::Period;
use crate::analysis::frame::Frame;
use crate::analysis::scaling::ScaledCounts;
use crate::analysis::setup::{Cpu, Group, Setup};
use crate::analysis::snapshot::{Reading, Site, Snapshot};
use crate::analysis::sums::Sums;
use crate::events::Domain;

/// One interval's CPUs, or their sums. Empty unless the target is counted per CPU.
pub fn cpus(frame: &Frame, snapshot: &Snapshot, level: Level) -> Vec<Row> {
    let (setup, by_cpu) = (&*frame.setup, ByCpu::new(snapshot));
    let mut rows = Vec::new();
    for (key, cpus) in cpu_sets(setup, level) {
        let readings = cpus.iter().flat_map(|cpu| by_cpu.readings(cpu)).copied();
        let scaled = ScaledCounts::of(setup, readings, snapshot.skew_ns);
        let busy_ns = cpus.iter().filter_map(|cpu| by_cpu.busy_ns(cpu)).reduce(u64::saturating_add);
        rows.push(row(key, &cpus, Part::new(setup, &scaled, Period { busy_ns, ..frame.period })));
    }
    rows
}

/// The sums of each CPU over a run. Those of cores and sockets are made from them on demand.
#[derive(Debug, Clone, Default)]
pub struct CpuSums(BTreeMap<u32, Sums>);

impl CpuSums {
    pub fn add(&mut self, setup: &Setup, snapshot: &Snapshot) {
        if setup.cpus.is_empty() {
            return;
        }
        let by_cpu = ByCpu::new(snapshot);
        let mut scaled = ScaledCounts::of(setup, [], 0);
        for cpu in &setup.cpus {
            scaled.refill(setup, by_cpu.readings(cpu), snapshot.skew_ns);
            self.0.entry(cpu.id).or_default().add(setup, &scaled, by_cpu.busy_ns(cpu));
        }
    }

    pub fn rows(&self, setup: &Setup, elapsed_ns: u64, level: Level) -> Vec<Row> {
        let mut rows = Vec::new();
        for (key, cpus) in cpu_sets(setup, level) {
            let each: Vec<&Sums> = cpus.iter().filter_map(|cpu| self.0.get(&cpu.id)).collect();
            let sums = Sums::side_by_side(setup, &each);
            rows.push(row(key, &cpus, Part::of_sums(setup, &sums, elapsed_ns)));
        }
        rows
    }
}

/// Finds what a snapshot has for one CPU.
struct ByCpu<'a> {
    /// By site.
    readings: Vec<&'a Reading>,
    busy_ns: BTreeMap<u32, u64>,
}

impl<'a> ByCpu<'a> {
    fn new(snapshot: &'a Snapshot) -> Self {
        let mut readings: Vec<&Reading> = snapshot.readings.iter().collect();
        readings.sort_by_key(|reading| reading.site);
        Self { readings, busy_ns: snapshot.busy_ns.iter().copied().collect() }
    }

    fn readings(&self, cpu: &Cpu) -> &[&'a Reading] {
        let site = Site::Cpu(cpu.id);
        let rest = &self.readings[self.readings.partition_point(|reading| reading.site < site)..];
        &rest[..rest.iter().take_while(|reading| reading.site == site).count()]
    }

    fn busy_ns(&self, cpu: &Cpu) -> Option<u64> {
        self.busy_ns.get(&cpu.id).copied()
    }
}

fn core_type(setup: &Setup, cpu: &Cpu) -> Option<usize> {
    setup.cores.iter().position(|core| !setup.is_hybrid() || core.cpus.contains(&cpu.id))
}

/// The CPUs of each row.
fn cpu_sets(setup: &Setup, level: Level) -> BTreeMap<Key, Vec<Cpu>> {
    let mut sets: BTreeMap<Key, Vec<Cpu>> = BTreeMap::new();
    for cpu in &setup.cpus {
        let key = match level {
            Level::Cpu => Key::Cpu(cpu.id),
            Level::Core => Key::Core { socket: cpu.socket, core: cpu.core },
            Level::Socket => Key::Socket(cpu.socket),
            Level::CoreType => {
                let Some(index) = core_type(setup, cpu) else { continue };
                Key::CoreType(index)
            }
        };
        sets.entry(key).or_default().push(*cpu);
    }
    sets
}

fn row(key: Key, cpus: &[Cpu], mut part: Part<'_>) -> Row {
    let (setup, scaled) = (part.setup, part.scaled);
    let online = cpus.iter().any(|cpu| cpu.online);
    let has_pmu = |group: &Group| {
        let mut types = cpus.iter().filter_map(|cpu| core_type(setup, cpu));
        !setup.is_hybrid() || types.any(|index| setup.cores[index].pmu == group.pmu)
    };
    part.keep_groups(|group| match group.domain {
        _ if scaled.group(group.id).enabled_ns > 0 => true,
        Domain::Uncore => false,
        Domain::Software => online,
        Domain::Core => online && has_pmu(group),
    });
    if matches!(key, Key::Cpu(_)) {
        part.drop_whole_core_topdown();
    }
    let name = match key {
        Key::Core { socket, core } => format!("S{socket}-C{core}"),
        Key::Socket(socket) => format!("S{socket}"),
        Key::CoreType(index) => setup.cores[index].name.clone(),
        _ => format!("CPU{}", cpus[0].id),
    };
    Row { ended: !online, cpus: cpus.len() as u32, ..part.into_row(key, &name) }
}
