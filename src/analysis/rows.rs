//! Figures for parts of the target: its threads, or its CPUs and their sums.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::expression::Input;
use super::figures::{CoreFigures, Count, Figure, Figures, State};
use super::frame::Frame;
use super::ids::CounterId;
use super::scaling::ScaledCounts;
use super::setup::{Cpu, Group, Setup};
use super::snapshot::{Reading, Site, Snapshot, Thread, ThreadState};
use super::totals::Totals;
use crate::events::Domain;

/// Beyond this many, the exited threads that ran least become part of "other".
pub const MAX_EXITED: usize = 1000;
/// A smaller remainder is mostly the time between two reads, and a ratio of it means nothing.
const MEANINGFUL_REMAINDER: f64 = 0.01;

const ELSEWHERE: Count =
    Count { state: State::Unsupported, value: None, raw: 0, counted: None, running_ns: 0 };

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Thread {
        tid: u32,
        born: u64,
    },
    /// What the total has and no thread's row caught.
    Other,
    Cpu(u32),
    Core {
        socket: u32,
        core: u32,
    },
    Socket(u32),
    /// An index into the setup's core types.
    CoreType(usize),
}

/// What the CPUs are summed by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Cpu,
    Core,
    Socket,
    CoreType,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub key: Key,
    /// Outside text.
    pub name: Rc<str>,
    /// The thread has exited or left the cgroup, or the CPUs are offline.
    pub ended: bool,
    /// How many CPUs it sums; 1 for a thread.
    pub cpus: u32,
    /// 1 is one CPU kept busy.
    pub cpu_share: Option<Figure>,
    /// Threads that slept all share one.
    pub figures: Rc<Figures>,
}

impl Row {
    /// A line for the whole target, to stand under the rows.
    pub fn total(cpus: u32, cpu_share: Option<Figure>, figures: Figures) -> Self {
        let (name, figures) = ("total".into(), figures.into());
        Self { key: Key::Other, name, ended: false, cpus, cpu_share, figures }
    }

    pub fn ipc(&self, setup: &Setup) -> Option<Figure> {
        self.figures.metric(setup, "ipc")
    }
}

/// Some threads or CPUs, over an interval or a run.
struct Part<'a> {
    setup: &'a Setup,
    figures: Figures,
    scaled: &'a ScaledCounts,
    elapsed_ns: u64,
    busy_ns: Option<u64>,
    /// Its counters' clocks run on idle CPUs too.
    counts_idle_time: bool,
}

impl<'a> Part<'a> {
    fn of_frame(frame: &'a Frame) -> Self {
        Self {
            setup: &frame.setup,
            figures: frame.figures.clone(),
            scaled: &frame.scaled,
            elapsed_ns: frame.period.elapsed_ns,
            busy_ns: frame.period.busy_ns,
            counts_idle_time: frame.setup.target.is_whole_cpus(),
        }
    }

    fn of_totals(setup: &'a Setup, totals: &'a Totals) -> Self {
        Self {
            setup,
            figures: totals.figures(setup),
            scaled: &totals.scaled,
            elapsed_ns: totals.period.elapsed_ns,
            busy_ns: totals.period.busy_ns,
            counts_idle_time: setup.target.is_whole_cpus(),
        }
    }

    fn cpu_share(&self) -> Option<Figure> {
        let clock = self.setup.generic("task-clock").and_then(|at| self.figures.counts.get(at.0));
        let ran_ns = match (self.busy_ns, clock.and_then(Count::figure)) {
            (Some(busy_ns), _) => Figure { value: busy_ns as f64, estimate: true },
            _ if self.counts_idle_time => return None,
            (None, Some(clock)) => clock,
            (None, None) => {
                // A cgroup's enabled time can run on after its last task has left the CPU.
                let estimate = self.setup.target.is_per_cpu();
                Figure { value: ran_ns(self.scaled)? as f64, estimate }
            }
        };
        (self.elapsed_ns > 0)
            .then(|| Figure { value: ran_ns.value / self.elapsed_ns as f64, ..ran_ns })
    }

    /// A counter that has no group here would pass for idle, so it loses its value.
    fn keep_groups(&mut self, is_here: impl Fn(&Group) -> bool) {
        let setup = self.setup;
        let elsewhere = |counter: CounterId| {
            let mut groups = self.scaled.groups().chain(setup.groups.iter().map(Arc::as_ref));
            !groups.any(|group| group.members.contains(&counter) && is_here(group))
        };
        for (counter, count) in CounterId::enumerate(&mut self.figures.counts) {
            if count.value.is_some() && elsewhere(counter) {
                *count = ELSEWHERE;
            }
        }
        for (metric, figure) in setup.metrics.iter().zip(&mut self.figures.metrics) {
            *figure = figure.filter(|_| !metric.formula.counters().into_iter().any(elsewhere));
        }
    }

    fn thread_row(mut self, thread: &Thread) -> Row {
        self.counts_idle_time = false;
        self.keep_groups(|group| group.domain != Domain::Uncore);
        self.row(key_of(thread), &thread.name, thread.has_ended(), 1)
    }

    fn cpu_row(mut self, key: Key, cpus: &[Cpu]) -> Row {
        let (setup, scaled) = (self.setup, self.scaled);
        let offline = !cpus.iter().any(|cpu| cpu.online);
        self.keep_groups(|group| {
            let of_this_type = || {
                let types = cpus.iter().filter_map(|cpu| core_type(setup, cpu));
                !setup.is_hybrid() || types.into_iter().any(|at| setup.cores[at].pmu == group.pmu)
            };
            scaled.group(group.id).enabled_ns > 0
                || match group.domain {
                    Domain::Uncore => false,
                    Domain::Software => !offline,
                    Domain::Core => !offline && of_this_type(),
                }
        });
        // A breakdown that needs every thread of a core is wrong for one of them.
        for (core, figures) in setup.cores.iter().zip(&mut self.figures.cores) {
            let whole_cores = core.topdown.as_ref().is_some_and(|method| method.whole_cores);
            figures.topdown.take_if(|_| whole_cores && matches!(key, Key::Cpu(_)));
        }
        let name = match key {
            Key::Core { socket, core } => format!("S{socket}-C{core}"),
            Key::Socket(socket) => format!("S{socket}"),
            Key::CoreType(index) => setup.cores[index].name.clone(),
            _ => format!("CPU{}", cpus[0].id),
        };
        self.row(key, &name, offline, cpus.len() as u32)
    }

    fn row(self, key: Key, name: &str, ended: bool, cpus: u32) -> Row {
        let cpu_share = self.cpu_share();
        Row { key, name: name.into(), ended, cpus, cpu_share, figures: self.figures.into() }
    }

    /// What is left of this total once `rows` are taken away.
    fn remainder(mut self, rows: &[Row]) -> Row {
        let less = |whole: Figure, parts: &mut dyn Iterator<Item = Option<Figure>>| {
            let left = parts.fold(whole, |left, part| Figure {
                value: left.value - part.map_or(0.0, |part| part.value),
                estimate: left.estimate || part.is_none_or(|part| part.estimate),
            });
            // Rows and total are read moments apart, and scaled apart, so the rows can be ahead.
            Figure { value: left.value.max(0.0), estimate: left.estimate || left.value < 0.0 }
        };
        let cpu_share =
            self.cpu_share().map(|whole| less(whole, &mut rows.iter().map(|row| row.cpu_share)));
        let mut meaningful = vec![None; self.figures.counts.len()];
        for (index, count) in self.figures.counts.iter_mut().enumerate() {
            let Some(whole) = count.figure() else { continue };
            let parts = || rows.iter().map(|row| row.figures.counts[index]);
            let left = less(whole, &mut parts().map(|part| part.figure()));
            meaningful[index] = Some(left.value)
                .filter(|value| !left.estimate && *value >= whole.value * MEANINGFUL_REMAINDER);
            *count = Count {
                state: if left.estimate { State::Scaled } else { count.state },
                value: Some(left.value),
                raw: parts().fold(count.raw, |left, part| left.saturating_sub(part.raw)),
                running_ns: parts()
                    .fold(count.running_ns, |left, part| left.saturating_sub(part.running_ns)),
                ..*count
            };
        }
        for (metric, figure) in self.setup.metrics.iter().zip(&mut self.figures.metrics) {
            let value = metric.formula.evaluate(&mut |input| match input {
                Input::Count(counter) => *meaningful.get(counter.0)?,
                Input::Elapsed => Some(self.elapsed_ns as f64),
                _ => None,
            });
            *figure = value.map(|value| Figure { value, estimate: true });
        }
        self.figures.cores.fill(CoreFigures { time_share: None, ipc: None, topdown: None });
        Row { cpu_share, ..self.row(Key::Other, "other", false, 1) }
    }
}

/// The clocks of a task's or a cgroup's counters advance only while it is on a CPU.
fn ran_ns(scaled: &ScaledCounts) -> Option<u64> {
    let leader = |domain: Domain| {
        scaled.groups().find(|group| group.domain == domain)?.members.first().copied()
    };
    let counter = leader(Domain::Software).or_else(|| leader(Domain::Core))?;
    Some(scaled.counter(counter, &[], None).enabled_ns)
}

fn key_of(thread: &Thread) -> Key {
    Key::Thread { tid: thread.tid, born: thread.born }
}

fn core_type(setup: &Setup, cpu: &Cpu) -> Option<usize> {
    setup.cores.iter().position(|core| !setup.is_hybrid() || core.cpus.contains(&cpu.id))
}

/// The frame that some of a sample's readings would give by themselves.
fn frame_of(
    frame: &Frame,
    sample: &Snapshot,
    readings: Vec<Reading>,
    busy: Vec<(u32, u64)>,
) -> Frame {
    let Snapshot { time_ns, interval_ns, skew_ns, .. } = *sample;
    let part =
        Snapshot { time_ns, interval_ns, skew_ns, readings, busy_ns: busy, ..Snapshot::default() };
    Frame::new(frame.setup.clone(), &part)
}

/// Each thread with its frame, or with none if it slept.
fn thread_frames<'a>(
    frame: &'a Frame,
    sample: &'a Snapshot,
) -> impl Iterator<Item = (&'a Thread, Option<Frame>)> {
    sample.per_thread.iter().flat_map(move |per_thread| {
        per_thread.rows().map(move |(thread, own)| {
            (thread, (!own.is_empty()).then(|| frame_of(frame, sample, own.to_vec(), Vec::new())))
        })
    })
}

fn cpu_sets(setup: &Setup, level: Level) -> BTreeMap<Key, Vec<Cpu>> {
    let mut sets: BTreeMap<Key, Vec<Cpu>> = BTreeMap::new();
    for cpu in &setup.cpus {
        let key = match level {
            Level::Cpu => Some(Key::Cpu(cpu.id)),
            Level::Core => Some(Key::Core { socket: cpu.socket, core: cpu.core }),
            Level::Socket => Some(Key::Socket(cpu.socket)),
            Level::CoreType => core_type(setup, cpu).map(Key::CoreType),
        };
        key.into_iter().for_each(|key| sets.entry(key).or_default().push(*cpu));
    }
    sets
}

fn cpu_frames(frame: &Frame, sample: &Snapshot, level: Level) -> Vec<(Key, Vec<Cpu>, Frame)> {
    let mut by_site: BTreeMap<Site, Vec<Reading>> = BTreeMap::new();
    for reading in &sample.readings {
        by_site.entry(reading.site).or_default().push(reading.clone());
    }
    let busy: BTreeMap<u32, u64> = sample.busy_ns.iter().copied().collect();
    let with_frame = |(key, cpus): (Key, Vec<Cpu>)| {
        let readings = cpus.iter().filter_map(|cpu| by_site.remove(&Site::Cpu(cpu.id))).flatten();
        let busy = cpus.iter().filter_map(|cpu| Some((cpu.id, *busy.get(&cpu.id)?)));
        let part = frame_of(frame, sample, readings.collect(), busy.collect());
        (key, cpus, part)
    };
    cpu_sets(&frame.setup, level).into_iter().map(with_frame).collect()
}

/// `asleep` is the row of any thread that did not run.
fn sleeper(asleep: &Row, thread: &Thread) -> Row {
    let name = thread.name.as_str().into();
    Row { key: key_of(thread), name, ended: thread.has_ended(), ..asleep.clone() }
}

/// One interval's threads by id, then "other". Empty if threads were not counted by themselves.
pub fn threads(frame: &Frame, sample: &Snapshot) -> Vec<Row> {
    if sample.per_thread.is_none() {
        return Vec::new();
    }
    let nothing = frame_of(frame, sample, Vec::new(), Vec::new());
    let asleep = Part::of_frame(&nothing).thread_row(&Thread::default());
    let row = |(thread, own): (&Thread, Option<Frame>)| match own {
        Some(own) => Part::of_frame(&own).thread_row(thread),
        None => sleeper(&asleep, thread),
    };
    let mut rows: Vec<Row> = thread_frames(frame, sample).map(row).collect();
    rows.push(Part::of_frame(frame).remainder(&rows));
    rows
}

/// One interval's CPUs, or their sums. Empty unless the target is counted per CPU.
pub fn cpus(frame: &Frame, sample: &Snapshot, level: Level) -> Vec<Row> {
    let row = |(key, cpus, own): (Key, Vec<Cpu>, Frame)| Part::of_frame(&own).cpu_row(key, &cpus);
    cpu_frames(frame, sample, level).into_iter().map(row).collect()
}

/// The rows of a whole run, in bounded memory.
#[derive(Debug, Clone, Default)]
pub struct RowTotals {
    setup: Arc<Setup>,
    whole: Totals,
    threads: BTreeMap<Key, Thread>,
    /// Of every thread that has run, and of every CPU and sum of CPUs.
    parts: BTreeMap<Key, Totals>,
}

impl RowTotals {
    /// Starts afresh when the frame has other events or another target.
    pub fn add(&mut self, frame: &Frame, sample: &Snapshot) {
        if self.setup.serial != frame.setup.serial {
            *self = Self::default();
        }
        self.setup = frame.setup.clone();
        self.whole.add(frame);
        if sample.per_thread.is_some() {
            // A thread can exit unseen while its counters are closed.
            for thread in self.threads.values_mut().filter(|thread| !thread.has_ended()) {
                thread.state = ThreadState::Exited;
            }
        }
        for (thread, own) in thread_frames(frame, sample) {
            let known = self.threads.entry(key_of(thread)).or_insert_with(|| thread.clone());
            known.name.clone_from(&thread.name);
            known.state = thread.state;
            own.iter().for_each(|own| self.parts.entry(key_of(thread)).or_default().add(own));
        }
        for level in [Level::Cpu, Level::Core, Level::Socket, Level::CoreType] {
            for (key, _, own) in cpu_frames(frame, sample, level) {
                self.parts.entry(key).or_default().add(&own);
            }
        }
        self.forget_exited();
        let elapsed_ns = self.whole.period.elapsed_ns;
        self.parts.values_mut().for_each(|part| part.period.elapsed_ns = elapsed_ns);
    }

    fn forget_exited(&mut self) {
        let exited = self.threads.iter().filter(|(_, thread)| thread.has_ended());
        let mut exited: Vec<Key> = exited.map(|(key, _)| *key).collect();
        if exited.len() <= MAX_EXITED {
            return;
        }
        exited.sort_by_cached_key(|key| self.parts.get(key).and_then(|part| ran_ns(&part.scaled)));
        for key in &exited[..exited.len() - MAX_EXITED] {
            self.threads.remove(key);
            self.parts.remove(key);
        }
    }

    fn nothing(&self) -> Totals {
        let mut nothing = Totals::default();
        nothing.period.elapsed_ns = self.whole.period.elapsed_ns;
        nothing
    }

    /// Living and exited threads by id, then "other". Empty if no thread was counted by itself.
    pub fn threads(&self) -> Vec<Row> {
        if self.threads.is_empty() {
            return Vec::new();
        }
        let asleep = Part::of_totals(&self.setup, &self.nothing()).thread_row(&Thread::default());
        let row = |(key, thread): (&Key, &Thread)| match self.parts.get(key) {
            Some(own) => Part::of_totals(&self.setup, own).thread_row(thread),
            None => sleeper(&asleep, thread),
        };
        let mut rows: Vec<Row> = self.threads.iter().map(row).collect();
        rows.push(Part::of_totals(&self.setup, &self.whole).remainder(&rows));
        rows
    }

    pub fn cpus(&self, level: Level) -> Vec<Row> {
        let row = |(key, cpus): (Key, Vec<Cpu>)| {
            Some(Part::of_totals(&self.setup, self.parts.get(&key)?).cpu_row(key, &cpus))
        };
        cpu_sets(&self.setup, level).into_iter().filter_map(row).collect()
    }
}
