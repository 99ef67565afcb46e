//! Which of the changed figures can account for the change in time.

use super::quantity::Kind;
use super::{Candidate, Row, Verdict};

/// A smaller change is not worth a mention, however sure it is.
const NEGLIGIBLE: f64 = 0.005;
/// "The same" needs the whole interval to lie this close to no change.
const SAME_WITHIN: f64 = 0.02;
/// Without an interval, only a change of this size is mentioned.
const STRIKING: f64 = 0.05;
/// An event is named as a cause if it can account for this part of the change.
const SMALLEST_PART: f64 = 0.1;
const MOST_CAUSES: usize = 2;

/// A count, its name in a sentence, and very roughly the nanoseconds that each one costs. The cost
/// only ranks the causes, and is never shown.
const COSTS: [(&str, &str, f64); 11] = [
    ("branch-misses", "mispredicts", 5.0),
    ("cache-misses", "cache misses", 30.0),
    ("LLC-load-misses", "LLC misses", 30.0),
    ("L1-dcache-load-misses", "L1 data misses", 3.0),
    ("L1-icache-load-misses", "L1 instruction misses", 3.0),
    ("dTLB-load-misses", "data TLB misses", 10.0),
    ("iTLB-load-misses", "instruction TLB misses", 10.0),
    ("page-faults", "page faults", 1e3),
    ("major-faults", "major faults", 1e5),
    ("context-switches", "context switches", 3e3),
    ("cpu-migrations", "migrations", 1e4),
];

#[derive(Debug, Clone, PartialEq)]
pub struct Explanation<'a> {
    /// The wall time, or without one the CPUs in use.
    pub headline: Option<&'a Row>,
    /// What accounts for its change. If it has not changed, what else has.
    pub findings: Vec<Finding<'a>>,
    /// The function or process that moved most.
    pub place: Option<&'a Row>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Finding<'a> {
    Same { noun: &'static str },
    Changed { noun: &'a str, row: &'a Row },
    Waiting { more: bool },
    Parallel { more: bool },
}

impl<'a> Explanation<'a> {
    pub fn of(candidate: &'a Candidate) -> Self {
        let headline = candidate.rows_of(Kind::WallTime).next().or(find(candidate, "cpus"));
        let headline = headline.filter(|row| row.ratio.is_some());
        let findings = match headline.and_then(|row| Some((row, has_grown(row)?))) {
            Some((row, slower)) => causes(candidate, row, slower),
            None => other_changes(candidate),
        };
        let direction = headline.and_then(has_grown);
        let is_time = |row: &&Row| row.quantity.detail.as_deref() == Some("cpu");
        let place = most_moved(candidate.rows_of(Kind::Function), direction)
            .or_else(|| most_moved(candidate.rows_of(Kind::Process).filter(is_time), direction));
        Self { headline, findings, place }
    }

    /// It rests on a change that has no interval.
    pub fn is_unsure(&self) -> bool {
        let changed = self.findings.iter().filter_map(|finding| match finding {
            Finding::Changed { row, .. } => Some(*row),
            _ => None,
        });
        changed.chain(self.headline).chain(self.place).any(|row| row.bounds.is_err())
    }
}

fn find<'a>(candidate: &'a Candidate, name: &str) -> Option<&'a Row> {
    let is_it = |row: &&Row| row.quantity.is(name) || row.quantity.name == name;
    candidate.rows.iter().filter(|row| row.quantity.is_total() && row.ratio.is_some()).find(is_it)
}

/// None unless it has changed enough to speak of.
pub fn has_grown(row: &Row) -> Option<bool> {
    let change = row.ratio? - 1.0;
    let least = match row.verdict() {
        Some(Verdict::WithinNoise) => return None,
        Some(Verdict::Higher | Verdict::Lower) => NEGLIGIBLE,
        None => STRIKING,
    };
    (change.abs() >= least).then_some(change > 0.0)
}

fn is_same(row: &Row) -> bool {
    let is_near = |ratio: f64| (ratio - 1.0).abs() <= SAME_WITHIN;
    row.bounds.as_ref().is_ok_and(|bounds| is_near(bounds.low) && is_near(bounds.high))
}

/// Of those that moved in this direction. Without one, of those that have surely moved.
fn most_moved<'a>(rows: impl Iterator<Item = &'a Row>, grown: Option<bool>) -> Option<&'a Row> {
    let size = |row: &Row| row.difference().unwrap_or(0.0).abs();
    let moved = rows.filter(|row| match grown {
        Some(_) => has_grown(row) == grown,
        None => has_grown(row).is_some() && row.bounds.is_ok(),
    });
    moved.max_by(|one, other| size(one).total_cmp(&size(other)))
}

/// The amount of work first, then what made that work cheaper or dearer.
fn causes<'a>(candidate: &'a Candidate, headline: &Row, slower: bool) -> Vec<Finding<'a>> {
    let is_wall_time = headline.quantity.kind == Kind::WallTime;
    // CPUs in use are seconds for each second, as the counts beside them are rates.
    let change_ns = headline.difference().unwrap_or(0.0) * if is_wall_time { 1.0 } else { 1e9 };
    let cpu_time = find(candidate, "task-clock").or(find(candidate, "cpu-clock"));
    let cpu_time = cpu_time.filter(|_| is_wall_time);
    let instructions = find(candidate, "instructions");
    let mut findings = Vec::new();
    let work = instructions.map(|row| ("instructions", row));
    if let Some((noun, row)) = work.or(cpu_time.map(|row| ("CPU time", row))) {
        if has_grown(row).is_some() {
            findings.push(Finding::Changed { noun, row });
        } else if is_same(row) {
            findings.push(Finding::Same { noun });
        }
    }
    let mut causes = costly_events(candidate, change_ns, slower);
    if causes.is_empty() {
        causes.extend(efficiency(candidate, slower));
    }
    findings.extend(causes);

    // The time that CPU time does not account for was spent off the CPUs, or on several at once.
    let cpus = find(candidate, "cpus").filter(|row| has_grown(row) == Some(!slower));
    if let (Some(cpus), Some(cpu_change_ns)) = (cpus, cpu_time.and_then(Row::difference))
        && cpu_change_ns / change_ns < 0.5
    {
        let is_parallel = [cpus.before, cpus.after].iter().flatten().any(|cpus| cpus.value > 1.05);
        findings.push(if is_parallel {
            Finding::Parallel { more: !slower }
        } else {
            Finding::Waiting { more: slower }
        });
    }
    findings
}

fn costly_events(candidate: &Candidate, change_ns: f64, slower: bool) -> Vec<Finding<'_>> {
    // Misses that merely follow the amount of work say nothing new.
    let work = find(candidate, "instructions").filter(|row| has_grown(row) == Some(slower));
    let work = work.and_then(|row| row.ratio).unwrap_or(1.0);
    let mut found = Vec::new();
    for (name, noun, cost_ns) in COSTS {
        let Some(row) = find(candidate, name) else { continue };
        let (Some(before), Some(after)) = (row.before, row.after) else { continue };
        let part = (after.value - before.value * work) * cost_ns / change_ns;
        if has_grown(row) == Some(slower) && part >= SMALLEST_PART {
            found.push((part, Finding::Changed { noun, row }));
        }
    }
    found.sort_by(|one, next| next.0.total_cmp(&one.0));
    found.into_iter().take(MOST_CAUSES).map(|(_, finding)| finding).collect()
}

/// For a change in speed that no counted event accounts for.
fn efficiency(candidate: &Candidate, slower: bool) -> Vec<Finding<'_>> {
    let mut findings = Vec::new();
    for (name, noun) in [("ipc", "IPC"), ("ghz", "clock speed")] {
        let Some(row) = find(candidate, name) else { continue };
        if has_grown(row) != Some(!slower) {
            continue;
        }
        findings.push(Finding::Changed { noun, row });
        if name == "ipc" {
            // Only shares of the slots can be ranked against each other.
            let useful = ["retiring", "light_operations", "heavy_operations", "fastpath"];
            let is_loss = |row: &&Row| {
                row.quantity.detail.is_none() && !useful.iter().any(|name| row.quantity.is(name))
            };
            let stall = most_moved(candidate.rows_of(Kind::Topdown).filter(is_loss), Some(slower));
            findings.extend(stall.map(|row| Finding::Changed { noun: &row.quantity.name, row }));
        }
    }
    findings
}

/// Instructions first, and then the largest changes.
fn other_changes(candidate: &Candidate) -> Vec<Finding<'_>> {
    let size = |row: &Row| match row.ratio {
        _ if row.quantity.is("instructions") => f64::INFINITY,
        ratio => ratio.unwrap_or(1.0).ln().abs().min(f64::MAX),
    };
    let mut rows: Vec<&Row> =
        candidate.rows_of(Kind::Count).chain(candidate.rows_of(Kind::PeakMemory)).collect();
    rows.retain(|row| has_grown(row).is_some());
    rows.sort_by(|one, next| size(next).total_cmp(&size(one)));
    rows.truncate(MOST_CAUSES + 1);
    rows.into_iter().map(|row| Finding::Changed { noun: noun(row), row }).collect()
}

fn noun(row: &Row) -> &str {
    let quantity = &row.quantity;
    match COSTS.iter().find(|(name, ..)| quantity.is(name) || quantity.name == *name) {
        Some((_, noun, _)) => noun,
        None if quantity.kind == Kind::PeakMemory => "peak memory",
        None if quantity.is("task-clock") => "CPU time",
        None => &quantity.name,
    }
}
