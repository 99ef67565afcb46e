//! Compares two recordings. Each is one run, so its noise can only be judged from how much its
//! parts differ, and neighbouring parts are alike.

use std::collections::BTreeMap;

use super::quantity::{Kind, Quantity, Source, Unit};
use super::{Basis, Bounds, CONFIDENCE, Row, ratio};
use crate::analysis::batch_means::{self, Weighted};
use crate::analysis::figures::Figure;
use crate::analysis::frame::Frame;
use crate::analysis::profile::{Function, Profile, Tally};
use crate::analysis::rows::{self, Key};
use crate::analysis::statistics::confidence_of_each;
use crate::message::NotCompared;

/// Of processes, and of functions. Each further row widens the intervals of all.
const LARGEST_SHOWN: usize = 10;
/// Two runs differ by this much for causes that stay the same throughout each.
const LEAST_NOISE: f64 = 0.0025;
/// The totals that a slower machine leaves as they are. Any other grows with the run's length, and
/// one run does not show how much that varies.
const COUNTS_OF_WORK: [&str; 4] = ["instructions", "branches", "page-faults", "minor-faults"];
/// This many events or samples can be due, and by chance none come.
const MISSABLE: f64 = 8.0;

/// Some adjacent intervals of a recording, added up.
#[derive(Debug, Clone)]
pub struct Stretch {
    pub frame: Frame,
    /// By name. Empty if they were not recorded.
    processes: Vec<rows::Row>,
}

/// A recording as a whole, and cut into blocks.
#[derive(Debug, Clone)]
pub struct Run {
    pub whole: Stretch,
    pub blocks: Vec<Stretch>,
}

/// One figure of one recording.
#[derive(Debug, Clone)]
struct Course {
    whole: Result<Figure, NotCompared>,
    /// In the unit of `whole`.
    blocks: Vec<Weighted>,
    /// What the figure cannot resolve, however steady its blocks are.
    least_margin: f64,
}

struct Pair {
    quantity: Quantity,
    courses: [Course; 2],
    /// The blocks show how much the figure varies.
    has_spread: bool,
}

impl Stretch {
    pub fn new(frame: Frame, processes: Vec<rows::Row>) -> Self {
        Self { frame, processes }
    }

    pub fn has_processes(&self) -> bool {
        !self.processes.is_empty()
    }

    /// None without a sample.
    pub fn profile(&self) -> Option<&Profile> {
        self.frame.functions.as_deref().filter(|profile| !profile.entries.is_empty())
    }

    fn seconds(&self) -> f64 {
        self.frame.period.elapsed_ns as f64 / 1e9
    }

    fn named_processes(&self) -> impl Iterator<Item = &rows::Row> {
        self.processes.iter().filter(|row| matches!(row.key, Key::Name(_)))
    }

    fn process(&self, name: &str) -> Option<&rows::Row> {
        self.named_processes().find(|row| &*row.name == name)
    }

    /// A process without a row did not run.
    fn cpus_of(&self, name: &str) -> Option<Figure> {
        match self.process(name) {
            Some(row) => row.cpu_share,
            None if !self.has_processes() => None,
            None => Some(Figure { value: 0.0, estimate: false }),
        }
    }
}

impl Run {
    fn course(&self, read: impl Fn(&Stretch) -> Result<Figure, NotCompared>) -> Course {
        let weighted = |block: &Stretch| {
            let value = read(block).ok()?.value;
            (block.seconds() > 0.0).then(|| Weighted { value, weight: block.seconds() })
        };
        let blocks = self.blocks.iter().filter_map(weighted).collect();
        Course { whole: read(&self.whole), blocks, least_margin: 0.0 }
    }

    fn course_of_function(&self, function: &Function) -> Course {
        let share = |stretch: &Stretch| {
            let entries = &stretch.profile()?.entries;
            let own = Tally::of(entries.iter().filter(|entry| *entry.function == *function));
            let all = Tally::of(entries);
            (all.weight > 0)
                .then(|| Weighted { value: own.share_of(all), weight: all.weight as f64 })
        };
        let whole = share(&self.whole).map(|share| Figure { value: share.value, estimate: true });
        let samples = self.whole.profile().map_or(0, Profile::samples);
        Course {
            whole: whole.ok_or(NotCompared::NoValue),
            blocks: self.blocks.iter().filter_map(share).collect(),
            least_margin: MISSABLE / samples.max(1) as f64,
        }
    }

    fn course_of(&self, source: &Source, basis: Basis) -> Course {
        if !source.accumulates(&self.whole.frame.setup) {
            return self.course(|stretch| source.read(&stretch.frame));
        }
        let seconds = if basis == Basis::Totals { self.whole.seconds() } else { 1.0 };
        let course = self.course(|stretch| {
            let count = source.read(&stretch.frame)?;
            if stretch.seconds() == 0.0 {
                return Err(NotCompared::NoValue);
            }
            Ok(Figure { value: count.value * (seconds / stretch.seconds()), ..count })
        });
        let is_plain_count = source.quantity.unit == Unit::Number(String::new());
        let missable = if is_plain_count { MISSABLE } else { 0.0 };
        Course { least_margin: missable * seconds / self.whole.seconds(), ..course }
    }
}

impl Course {
    fn absent(why: NotCompared) -> Self {
        Self { whole: Err(why), blocks: Vec::new(), least_margin: 0.0 }
    }

    /// How far the true figure can be from `value`.
    fn margin(&self, value: f64, confidence: f64) -> Option<f64> {
        let margin = batch_means::margin(&self.blocks, confidence)?;
        Some(margin.max(self.least_margin).max(LEAST_NOISE * value))
    }
}

pub fn compare(runs: [&Run; 2], basis: Basis) -> Vec<Row> {
    let mut pairs = Vec::new();
    if basis == Basis::Totals {
        let length = |stretch: &Stretch| {
            Ok(Figure { value: stretch.frame.period.elapsed_ns as f64, estimate: false })
        };
        let courses = runs.map(|run| run.course(length));
        pairs.push(Pair { quantity: Quantity::wall_time(), courses, has_spread: false });
    }
    pairs.extend(totals(runs, basis));
    if runs.iter().all(|run| run.whole.has_processes()) {
        pairs.extend(processes(runs, basis));
    }
    pairs.extend(functions(runs));
    let gets_interval =
        |pair: &&Pair| pair.has_spread && pair.courses.iter().all(|course| course.whole.is_ok());
    let each = confidence_of_each(CONFIDENCE, pairs.iter().filter(gets_interval).count());
    pairs.into_iter().map(|pair| row(pair, each)).collect()
}

fn totals(runs: [&Run; 2], basis: Basis) -> Vec<Pair> {
    let sources = runs.map(|run| Source::all(&run.whole.frame.setup));
    let mut pairs = Vec::new();
    for (side, own) in sources.iter().enumerate() {
        for source in own {
            if side == 1 && sources[0].iter().any(|known| known.matches(source)) {
                continue;
            }
            let course = |at: usize| match sources[at].iter().find(|other| other.matches(source)) {
                Some(found) => runs[at].course_of(found, basis),
                None => Course::absent(NotCompared::OnlyIn { label: super::label(side) }),
            };
            let accumulates = source.accumulates(&runs[side].whole.frame.setup);
            let is_total = accumulates && basis == Basis::Totals;
            let is_work = COUNTS_OF_WORK.iter().any(|name| source.quantity.is(name));
            pairs.push(Pair {
                quantity: Quantity {
                    per_second: accumulates && !is_total,
                    ..source.quantity.clone()
                },
                courses: [course(0), course(1)],
                has_spread: !is_total || is_work,
            });
        }
    }
    pairs.sort_by_key(|pair| pair.quantity.kind as u8);
    pairs
}

/// The largest are chosen by size, since choosing by change would pick out the noise.
fn largest<Name: Ord>(sizes: impl Iterator<Item = (Name, f64)>) -> Vec<Name> {
    let mut most: BTreeMap<Name, f64> = BTreeMap::new();
    for (name, size) in sizes.filter(|(_, size)| *size > 0.0) {
        let known = most.entry(name).or_default();
        *known = known.max(size);
    }
    let mut most: Vec<(Name, f64)> = most.into_iter().collect();
    most.sort_by(|one, next| next.1.total_cmp(&one.1));
    most.into_iter().take(LARGEST_SHOWN).map(|(name, _)| name).collect()
}

fn processes(runs: [&Run; 2], basis: Basis) -> Vec<Pair> {
    let all = runs.iter().flat_map(|run| run.whole.named_processes());
    let mut pairs = Vec::new();
    for name in largest(all.filter_map(|row| Some((&*row.name, row.cpu_share?.value)))) {
        let quantity = |detail: &str, unit| Quantity {
            detail: Some(detail.into()),
            ..Quantity::new(Kind::Process, name, unit)
        };
        let cpu = runs.map(|run| {
            let scale = if basis == Basis::Totals { run.whole.seconds() * 1e9 } else { 1.0 };
            run.course(|stretch| {
                let cpus = stretch.cpus_of(name).ok_or(NotCompared::NoValue)?;
                Ok(Figure { value: cpus.value * scale, ..cpus })
            })
        });
        let unit = if basis == Basis::Totals { Unit::Nanoseconds } else { Unit::Share };
        let has_spread = basis == Basis::Rates;
        pairs.push(Pair { quantity: quantity("cpu", unit), courses: cpu, has_spread });

        let read_ipc = |stretch: &Stretch| {
            let ipc = stretch.process(name).and_then(|row| row.ipc(&stretch.frame.setup));
            ipc.ok_or(NotCompared::NoValue)
        };
        let ipc = runs.map(|run| run.course(read_ipc));
        if ipc.iter().all(|course| course.whole.is_ok()) {
            let quantity = quantity("ipc", Unit::Number(String::new()));
            pairs.push(Pair { quantity, courses: ipc, has_spread: true });
        }
    }
    pairs
}

/// Empty unless both have samples of the same event.
fn functions(runs: [&Run; 2]) -> Vec<Pair> {
    let [Some(before), Some(after)] = runs.map(|run| run.whole.profile()) else {
        return Vec::new();
    };
    if before.sampled.event != after.sampled.event {
        return Vec::new();
    }
    let shares = before.functions().into_iter().chain(after.functions());
    let pair = |function: &Function| Pair {
        quantity: Quantity {
            detail: Some(function.object.to_string()),
            ..Quantity::new(Kind::Function, &function.name, Unit::Share)
        },
        courses: runs.map(|run| run.course_of_function(function)),
        has_spread: true,
    };
    largest(shares.map(|share| (share.key, share.share))).into_iter().map(pair).collect()
}

fn row(Pair { quantity, courses, has_spread }: Pair, confidence: f64) -> Row {
    let figures = courses.each_ref().map(|course| course.whole.as_ref().ok().copied());
    let (before, after) = match (&courses[0].whole, &courses[1].whole) {
        (Ok(before), Ok(after)) => (before.value, after.value),
        (Err(why), _) | (_, Err(why)) => return Row::unmatched(quantity, figures, why.clone()),
    };
    if before < 0.0 || after < 0.0 {
        return Row::unmatched(quantity, figures, NotCompared::Negative);
    }
    let margins = courses[0].margin(before, confidence).zip(courses[1].margin(after, confidence));
    let bounds = match margins {
        _ if !has_spread => Err(NotCompared::OneRunEach),
        None => Err(NotCompared::TooFewIntervals { needed: batch_means::FEWEST_VALUES }),
        Some((own, other)) => Ok(bounds_of_ratio((before, own), (after, other))),
    };
    let ratio = Some(ratio(before, after));
    Row { quantity, before: figures[0], after: figures[1], ratio, bounds }
}

/// Fieller's interval for two figures, each with its margin. It also serves where one is near 0.
fn bounds_of_ratio(before: (f64, f64), after: (f64, f64)) -> Bounds {
    let product = before.0 * after.0;
    if before.0 == 0.0 && after.0 == 0.0 {
        return Bounds { low: 1.0, high: 1.0 };
    }
    // Above 0 for a figure that is surely not 0.
    let [firm_before, firm_after] =
        [before, after].map(|(value, margin)| value * value - margin * margin);
    let root = product + (product * product - firm_before * firm_after).max(0.0).sqrt();
    Bounds {
        low: if firm_after > 0.0 { firm_after / root } else { 0.0 },
        high: if firm_before > 0.0 { root / firm_before } else { f64::INFINITY },
    }
}
