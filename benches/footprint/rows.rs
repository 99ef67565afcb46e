//! What is measured, and the bound that each figure should keep.

use std::process::Command;

use crate::measure;
use crate::programs::{Job, Target, Tool};

pub struct Row {
    pub name: &'static str,
    pub title: &'static str,
    pub unit: &'static str,
    /// pmcwatch, then its rival, then any others.
    pub tools: &'static [Tool],
    pub job: Job,
    pub target: Target,
    /// How many sleeping processes are added to the machine.
    pub bystanders: u32,
    pub measure: fn(Command) -> anyhow::Result<f64>,
    /// Turns in one round.
    pub repeats: u32,
    pub bound: Option<Bound>,
}

pub enum Bound {
    /// To the rival's figure.
    Ratio(f64),
    /// In the row's unit.
    Figure(f64),
}

const STAT: Row = Row {
    name: "1-thread",
    title: "stat -x, -I 100 with four events, on one sleeping thread",
    unit: "µs/interval",
    tools: &[Tool::Pmcwatch, Tool::Perf, Tool::Bare],
    job: Job::Stat { interval_ms: 100 },
    target: Target::Sleepers(1),
    bystanders: 0,
    measure: measure::cpu_per_interval,
    repeats: 1,
    bound: Some(Bound::Ratio(0.75)),
};

const PER_THREAD: Row = Row {
    name: "per-thread",
    title: "the same with --per-thread, on 1,000 sleeping threads",
    tools: &[Tool::Pmcwatch, Tool::Perf],
    job: Job::PerThread,
    target: Target::Sleepers(1000),
    bound: Some(Bound::Ratio(0.2)),
    ..STAT
};

const SCREEN: Row = Row {
    name: "tui-1s",
    title: "the monitor at 120×40 on the whole system, every second",
    unit: "ms CPU/s",
    tools: &[Tool::Pmcwatch, Tool::Htop],
    job: Job::Screen { interval_ms: 1000 },
    target: Target::System,
    bystanders: 0,
    measure: measure::screen_cpu,
    repeats: 1,
    bound: Some(Bound::Ratio(0.5)),
};

const fn sized(
    name: &'static str,
    title: &'static str,
    target: Target,
    bound: Option<Bound>,
) -> Row {
    Row { name, title, target, bound, ..STAT }
}

pub const ROWS: &[Row] = &[
    STAT,
    sized("100-threads", "the same on 100", Target::Sleepers(100), None),
    sized("1000-threads", "the same on 1,000", Target::Sleepers(1000), Some(Bound::Ratio(0.08))),
    sized("4000-threads", "the same on 4,000", Target::Sleepers(4000), None),
    sized("1-awake", "the same on one thread that wakes every 10 ms", Target::OneAwake(1), None),
    sized("1000-one-awake", "the same, among 1,000", Target::OneAwake(1000), None),
    sized("4000-one-awake", "the same, among 4,000", Target::OneAwake(4000), None),
    sized("system", "the same with -a", Target::System, Some(Bound::Ratio(0.8))),
    PER_THREAD,
    Row {
        name: "per-thread-2000",
        title: "the same on 2,000, which takes 16,000 descriptors",
        target: Target::Sleepers(2000),
        bound: None,
        ..PER_THREAD
    },
    Row {
        name: "launch",
        title: "wall time of stat -- true",
        unit: "ms",
        job: Job::Launch,
        measure: measure::wall_time,
        repeats: 20,
        bound: Some(Bound::Ratio(0.22)),
        ..STAT
    },
    Row {
        name: "lateness",
        title: "how late tick 500 of -I 10 comes",
        unit: "ms",
        job: Job::Stat { interval_ms: 10 },
        measure: measure::lateness,
        bound: Some(Bound::Figure(2.0)),
        ..STAT
    },
    SCREEN,
    Row {
        name: "tui-2000",
        title: "the same beside 2,000 sleeping processes",
        bystanders: 2000,
        bound: Some(Bound::Ratio(0.2)),
        ..SCREEN
    },
    Row {
        name: "tui-100ms",
        title: "the monitor every 100 ms",
        job: Job::Screen { interval_ms: 100 },
        ..SCREEN
    },
    Row {
        name: "stat-memory",
        title: "peak RSS of stat, on one thread",
        unit: "MB",
        measure: measure::stat_memory,
        bound: Some(Bound::Figure(5.0)),
        ..STAT
    },
    Row {
        name: "tui-memory",
        title: "peak RSS of the monitor, run at its fastest until its history is full",
        unit: "MB",
        job: Job::Screen { interval_ms: 1 },
        measure: measure::screen_memory,
        bound: Some(Bound::Figure(12.0)),
        ..SCREEN
    },
];
