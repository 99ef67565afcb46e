//! Invented machines and samples, so that every figure on a screen is known beforehand.

use std::sync::Arc;

use pmcwatch::analysis::expression::{Expression, Input, Operator};
use pmcwatch::analysis::ids::CounterId;
use pmcwatch::analysis::metrics::Metric;
use pmcwatch::analysis::processes::{PerProcess, Process};
use pmcwatch::analysis::setup::{CoreType, Counter, Cpu, Group, Setup, Target};
use pmcwatch::analysis::snapshot::{PerThread, ReadCost, Reading, Site, Snapshot, Thread};
use pmcwatch::analysis::time_split::{Activity, TimeSplit, TimeUse};
use pmcwatch::analysis::topdown::Method;
use pmcwatch::events::{Domain, Unit};
use pmcwatch::message::Unavailable;
use pmcwatch::message::Wording;

pub const SECOND: u64 = 1_000_000_000;
/// From this interval on, the target misses the cache.
pub const TURN: u64 = 20;

/// Each counter's rate per second of running, before the turn and after it.
const RATES: [(&str, f64, f64); 15] = [
    ("task-clock", 1e9, 1e9),
    ("context-switches", 600.0, 150.0),
    ("cpu-migrations", 0.0, 0.0),
    ("page-faults", 156.0, 900.0),
    ("cycles", 3.2e9, 3.2e9),
    ("instructions", 6.4e9, 2.4e9),
    ("branches", 9e8, 4e8),
    ("branch-misses", 1.8e7, 4e6),
    ("cache-references", 3e7, 8e7),
    ("cache-misses", 1.5e6, 2.4e7),
    ("slots", 1e10, 1e10),
    ("retiring", 5.5e9, 2e9),
    ("bad_speculation", 1e9, 5e8),
    ("frontend_bound", 2e9, 1.5e9),
    ("backend_bound", 1.5e9, 6e9),
];
const LEVEL_2: [(&str, usize, f64); 8] = [
    ("light_operations", 11, 0.9),
    ("heavy_operations", 11, 0.1),
    ("branch_mispredicts", 12, 0.8),
    ("machine_clears", 12, 0.2),
    ("fetch_latency", 13, 0.6),
    ("fetch_bandwidth", 13, 0.4),
    ("memory_bound", 14, 0.75),
    ("core_bound", 14, 0.25),
];
const REQUESTED: usize = 10;

fn count(counter: usize) -> Expression {
    Expression::Input(Input::Count(CounterId(counter)))
}

fn no_pmu() -> Unavailable {
    let wording = Wording::new("no_pmu", "no hardware counters here", "no PMU");
    Unavailable::Recorded { denied: false, wording }
}

pub fn group(pmu: &str, domain: Domain, members: &[usize]) -> Group {
    Group::new(pmu, domain, members.iter().copied().map(CounterId).collect())
}

fn over(top: Expression, bottom: Expression) -> Expression {
    Expression::apply(Operator::Divide, top, bottom)
}

fn metric(name: &str, label: &str, row: usize, bottom: Expression) -> Metric {
    Metric {
        name: name.into(),
        label: label.into(),
        perf_label: label.into(),
        unit: String::new(),
        percent: label == "missed",
        description: format!("The meaning of {name}."),
        row: Some(CounterId(row)),
        together: true,
        formula: over(count(row), bottom),
    }
}

/// A process on a machine without a PMU.
pub fn without_pmu() -> Setup {
    let counter = |(index, (name, ..)): (usize, &(&str, f64, f64))| Counter {
        name: name.to_string(),
        generic: Some(name.to_string()),
        description: format!("The meaning of {name}"),
        unit: Unit { label: if index == 0 { "ns" } else { "" }.into(), ..Unit::default() },
        unavailable: (index >= 4).then(no_pmu),
        ..Counter::default()
    };
    Setup {
        target: Target::Processes { pids: vec![4121], children: true },
        title: "pid 4121 postgres".into(),
        counters: RATES[..REQUESTED].iter().enumerate().map(counter).collect(),
        requested: REQUESTED,
        groups: vec![group("software", Domain::Software, &[0, 1, 2, 3]).into()],
        metrics: vec![metric("cpus", "CPUs", 0, Expression::Input(Input::Elapsed))],
        no_topdown: Some(no_pmu()),
        ..Setup::default()
    }
}

/// The same process with topdown to `level`, on one core type or on two.
pub fn with_pmu(level: u8, pmus: &[&str]) -> Setup {
    let mut setup = Setup { no_topdown: None, ..without_pmu() };
    for counter in &mut setup.counters {
        counter.unavailable = None;
    }
    let helpers = RATES[REQUESTED..].iter();
    setup
        .counters
        .extend(helpers.map(|(name, ..)| Counter { name: name.to_string(), ..Counter::default() }));
    setup.metrics.extend([
        metric("ipc", "IPC", 5, count(4)),
        metric("ghz", "GHz", 4, Expression::Input(Input::Time(CounterId(4)))),
        metric("branch_miss_ratio", "missed", 7, count(6)),
        metric("cache_miss_ratio", "missed", 9, count(8)),
    ]);
    let tops = (11..15).map(|index| (RATES[index].0, index, 1.0));
    let children = if level > 1 { &LEVEL_2[..] } else { &[] };
    let nodes = tops.chain(children.iter().copied());
    let share = |(name, counter, part): (&str, usize, f64)| {
        (
            name.into(),
            Expression::apply(
                Operator::Multiply,
                over(count(counter), count(10)),
                Expression::Number(part),
            ),
        )
    };
    let ratios: Vec<_> = nodes.map(share).collect();
    let method = Method {
        tree: Method::built_in_tree(&ratios),
        ratios,
        thresholds: [("backend_bound".into(), 0.2), ("memory_bound".into(), 0.2)].into(),
        ..Method::default()
    };
    for pmu in pmus {
        let groups = [vec![4, 5], vec![6, 7], vec![8, 9], vec![10, 11, 12, 13, 14]];
        for members in groups {
            setup.add_group(group(pmu, Domain::Core, &members));
        }
        setup.cores.push(CoreType {
            pmu: pmu.to_string(),
            name: "Scripted".into(),
            rotation_ms: 4,
            general_counters: 4,
            contention: "6 events share 2 counters".into(),
            topdown: Some(method.clone()),
            ..CoreType::default()
        });
    }
    setup
}

/// The whole of a hybrid machine with two sockets and two CPUs to a core. The first half are of
/// the first type.
pub fn system(cpus: u32) -> Setup {
    let mut setup = with_pmu(1, &["cpu_core", "cpu_atom"]);
    (setup.target, setup.title) = (Target::System, "whole system".into());
    let cpu = |id| Cpu { id, core: id % (cpus / 2) / 2, socket: id / (cpus / 2), online: true };
    setup.cpus = (0..cpus).map(cpu).collect();
    for (core, (name, first)) in setup.cores.iter_mut().zip([("Big", 0), ("Small", cpus / 2)]) {
        (core.name, core.cpus) = (name.into(), (first..first + cpus / 2).collect());
    }
    setup
}

/// Makes a sample that of `system`: CPU n is busy for n mod 5 quarters of the time.
pub fn spread(setup: &Setup, sample: &mut Snapshot) {
    let own = |cpu: &Cpu| {
        let is_here = |reading: &Reading| {
            let core = setup.cores.iter().find(|core| core.pmu == setup.group(reading.group).pmu);
            core.is_none_or(|core| core.cpus.contains(&cpu.id))
        };
        let alone = Setup { groups: setup.groups.clone(), ..Setup::default() };
        let all = readings(&alone, Site::Cpu(cpu.id), sample.time_ns / SECOND, SECOND);
        all.into_iter().filter(is_here).collect::<Vec<_>>()
    };
    sample.readings = setup.cpus.iter().flat_map(own).collect();
    sample.busy_ns =
        setup.cpus.iter().map(|cpu| (cpu.id, u64::from(cpu.id % 5) * SECOND / 4)).collect();
    sample.threads = None;
}

/// Threads from id 1 on, each with its name and the milliseconds that it ran in the `nth` second.
pub fn threads(setup: &Setup, nth: u64, ran: &[(&str, u64)]) -> Option<PerThread> {
    let thread = |(tid, (name, _)): (u32, &(&str, u64))| Thread {
        tid,
        name: name.to_string(),
        ..Thread::default()
    };
    let own = |(tid, (_, ms)): (u32, &(&str, u64))| {
        readings(setup, Site::Row(tid - 1), nth, ms * 1_000_000)
    };
    Some(PerThread {
        threads: Arc::new((1..).zip(ran).map(thread).collect()),
        readings: (1..).zip(ran).filter(|(_, (_, ms))| *ms > 0).flat_map(own).collect(),
        descriptors: 15 * ran.len() as u32,
        times: Vec::new(),
        cost_ns: 45_000,
    })
}

/// A process of `user` that ran for `ran_ms` of a second, and waited for a tenth of that.
pub fn process(pid: u32, name: &str, user: &str, cgroup: &str, ran_ms: u64) -> Process {
    let ran_ns = ran_ms * 1_000_000;
    let activity =
        Activity { voluntary_switches: 70, forced_switches: 5, io_bytes: Some((4000, 0)) };
    Process {
        pid,
        name: name.into(),
        user: Some(user.into()),
        cgroup: Some(cgroup.into()),
        count: 1,
        ran_ns,
        time_split: Some(TimeSplit {
            parts_ns: vec![(TimeUse::User, ran_ns), (TimeUse::Waiting, ran_ns / 10)],
            window_ns: SECOND,
            activity: Some(activity),
        }),
        ..Process::default()
    }
}

/// Gives each its readings. Those with an odd pid miss the cache, and the others do not.
pub fn processes(setup: &Setup, processes: Vec<Process>) -> Option<PerProcess> {
    let mut all = Vec::new();
    for (position, process) in (0..).zip(&processes) {
        let nth = if process.pid % 2 == 1 { TURN } else { 1 };
        all.extend(readings(setup, Site::Row(position), nth, process.ran_ns));
    }
    let (descriptors, slowdown) = (24, Some(0.003));
    Some(PerProcess { processes, readings: all, descriptors, slowdown, ..PerProcess::default() })
}

/// What a thread or CPU gives in the `nth` second, if it ran for `ran_ns`.
/// The branch and cache groups take turns, and of two core types the first gets three
/// quarters of the time.
pub fn readings(setup: &Setup, site: Site, nth: u64, ran_ns: u64) -> Vec<Reading> {
    let reading = |group: &Arc<Group>| {
        let turns = if matches!(group.members[0].0, 6 | 8) { 0.5 } else { 1.0 };
        let here = match group.domain {
            Domain::Core if setup.is_hybrid() && group.pmu == setup.cores[0].pmu => 0.75,
            Domain::Core if setup.is_hybrid() => 0.25,
            _ => 1.0,
        };
        let running_ns = ran_ns as f64 * turns * here;
        let rate =
            |member: &CounterId| if nth < TURN { RATES[member.0].1 } else { RATES[member.0].2 };
        Reading {
            site,
            group: group.id,
            enabled_ns: ran_ns,
            running_ns: running_ns as u64,
            values: group
                .members
                .iter()
                .map(|member| (rate(member) * running_ns / 1e9) as u64)
                .collect(),
            partial: false,
        }
    };
    setup.groups.iter().map(reading).collect()
}

/// The `nth` second, from 1. The process keeps two CPUs busy in every fifth one, and less in
/// between.
pub fn sample(setup: &Arc<Setup>, nth: u64) -> Snapshot {
    let ran_ns = 2 * SECOND - nth % 5 * SECOND / 10;
    let mut reads: Vec<u64> =
        (0..20).map(|read| 1000 + (read * read * 7 + nth * 31) % 2000).collect();
    let parts =
        [(TimeUse::User, 20), (TimeUse::Kernel, 5), (TimeUse::Waiting, 10), (TimeUse::Asleep, 65)];
    Snapshot {
        time_ns: nth * SECOND,
        interval_ns: SECOND,
        readings: readings(setup, Site::Task(4121), nth, ran_ns),
        cost: ReadCost::of(&mut reads),
        own_cpu_ns: SECOND / 1000,
        threads: Some(8),
        time_split: setup.cores.is_empty().then(|| TimeSplit {
            parts_ns: parts.map(|(part, share)| (part, share * 80 * SECOND / 1000)).into(),
            window_ns: SECOND,
            activity: Some(Default::default()),
        }),
        ..Snapshot::default()
    }
}
