//! A row for each CPU, or for each core, socket or core type.

use std::collections::BTreeMap;

use super::part::Part;
use super::{Key, Level, Partition, Row};
use crate::analysis::figures::Period;
use crate::analysis::frame::Frame;
use crate::analysis::scaling::ScaledCounts;
use crate::analysis::setup::{Cpu, Group, Setup};
use crate::analysis::snapshot::{Reading, Site, Snapshot};
use crate::analysis::sums::Sums;
use crate::events::Domain;

/// One interval's CPUs, or their sums. Empty unless the target is counted per CPU.
pub fn cpus<'a>(frame: &Frame, snapshot: &Snapshot, by: impl Into<Partition<'a>>) -> Vec<Row> {
    let (setup, by_cpu, by) = (&*frame.setup, ByCpu::new(snapshot), by.into());
    let mut rows = Vec::new();
    for (key, cpus) in cpu_sets(setup, by) {
        let readings = cpus.iter().flat_map(|cpu| by_cpu.readings(cpu)).copied();
        let scaled = ScaledCounts::of(setup, readings, snapshot.skew_ns);
        let busy_ns = cpus.iter().filter_map(|cpu| by_cpu.busy_ns(cpu)).reduce(u64::saturating_add);
        rows.push(row(
            key,
            by,
            &cpus,
            Part::new(setup, &scaled, Period { busy_ns, ..frame.period }),
        ));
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

    pub fn rows(&self, setup: &Setup, elapsed_ns: u64, by: Partition<'_>) -> Vec<Row> {
        let mut rows = Vec::new();
        for (key, cpus) in cpu_sets(setup, by) {
            let each: Vec<&Sums> = cpus.iter().filter_map(|cpu| self.0.get(&cpu.id)).collect();
            let sums = Sums::side_by_side(setup, &each);
            rows.push(row(key, by, &cpus, Part::of_sums(setup, &sums, elapsed_ns)));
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
fn cpu_sets(setup: &Setup, by: Partition<'_>) -> BTreeMap<Key, Vec<Cpu>> {
    let mut sets: BTreeMap<Key, Vec<Cpu>> = BTreeMap::new();
    for cpu in &setup.cpus {
        let key = match by {
            Partition::Level(Level::Cpu) => Some(Key::Cpu(cpu.id)),
            Partition::Level(Level::Core) => Some(Key::Core { socket: cpu.socket, core: cpu.core }),
            Partition::Level(Level::Socket) => Some(Key::Socket(cpu.socket)),
            Partition::Level(Level::CoreType) => core_type(setup, cpu).map(Key::CoreType),
            Partition::Sets(sets) => {
                sets.iter().position(|set| set.cpus.contains(&cpu.id)).map(Key::CpuSet)
            }
        };
        let Some(key) = key else { continue };
        sets.entry(key).or_default().push(*cpu);
    }
    sets
}

fn row(key: Key, by: Partition<'_>, cpus: &[Cpu], mut part: Part<'_>) -> Row {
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
    let name = match (key, by) {
        (Key::Core { socket, core }, _) => format!("S{socket}-C{core}"),
        (Key::Socket(socket), _) => format!("S{socket}"),
        (Key::CoreType(index), _) => setup.cores[index].name.clone(),
        (Key::CpuSet(index), Partition::Sets(sets)) => sets[index].name.clone(),
        _ => format!("CPU{}", cpus[0].id),
    };
    Row { ended: !online, cpus: cpus.len() as u32, ..part.into_row(key, &name) }
}
