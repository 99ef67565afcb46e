//! Reads two recordings for a comparison, and notes what makes them hard to compare.

use std::ops::Range;
use std::path::Path;

use super::recording::{Origin, Recording};
use crate::analysis::comparison::recordings::{self, Run, Stretch};
use crate::analysis::comparison::{Basis, CONFIDENCE, Candidate, Comparison, Method, label};
use crate::analysis::frame::Frame;
use crate::analysis::rows::{Grouping, RowTotals};
use crate::analysis::setup::{Setup, Target};
use crate::analysis::snapshot::Snapshot;
use crate::analysis::totals::Totals;
use crate::message::{ComparisonWarning, Warning};
use crate::text::plural;

/// Enough to see whether neighbours are alike, in memory that does not grow with the file.
const BLOCKS: usize = 32;

struct Side {
    title: String,
    origin: Origin,
    run: Run,
}

#[derive(Default)]
struct Sum {
    totals: Totals,
    rows: RowTotals,
}

/// Without a basis, launched commands are compared by their totals.
pub fn between(paths: [&Path; 2], basis: Option<Basis>) -> anyhow::Result<Comparison> {
    let mut warnings = Vec::new();
    let before = Side::read(paths[0], label(0), &mut warnings)?;
    let after = Side::read(paths[1], label(1), &mut warnings)?;
    let sides = [&before, &after];
    warnings.extend(mismatches(sides));
    warnings.extend(warnings_of_runs(sides));
    let is_command = |side: &&Side| matches!(side.setup().target, Target::Command { .. });
    let usual = if sides.iter().all(is_command) { Basis::Totals } else { Basis::Rates };
    let basis = basis.unwrap_or(usual);
    let lengths_ns = sides.map(|side| side.run.whole.frame.period.elapsed_ns);
    let rows = recordings::compare([&before.run, &after.run], basis);
    Ok(Comparison {
        baseline: before.title,
        candidates: vec![Candidate { label: label(1), title: after.title, rows }],
        method: Method::Recordings { basis, lengths_ns },
        confidence: CONFIDENCE,
        warnings,
    })
}

impl Sum {
    fn add(&mut self, frame: &Frame, snapshot: &Snapshot) {
        self.totals.add(frame);
        self.rows.add(frame, snapshot);
    }

    fn stretch(&self, last: &Frame) -> Stretch {
        let frame = self.totals.frame(last.setup.clone(), last.time_ns);
        Stretch::new(frame, self.rows.processes(Grouping::Name))
    }
}

impl Side {
    fn read(
        path: &Path,
        label: char,
        warnings: &mut Vec<ComparisonWarning>,
    ) -> anyhow::Result<Self> {
        let mut recording = Recording::open(path)?;
        warnings.extend(
            recording.warning().map(|text| ComparisonWarning::Damaged { text: text.into() }),
        );
        let intervals = longest_unchanged(&mut recording)?;
        if intervals.len() < recording.len() {
            warnings.push(ComparisonWarning::EventsChanged { label });
        }
        let run = add_up(&mut recording, intervals)?;
        let title = format!("{}: {}", path.display(), run.whole.frame.setup.title);
        Ok(Self { title, origin: recording.origin().clone(), run })
    }

    fn setup(&self) -> &Setup {
        &self.run.whole.frame.setup
    }

    fn cores(&self) -> Vec<&str> {
        self.setup().cores.iter().map(|core| core.name.as_str()).collect()
    }

    fn machine(&self) -> String {
        let Origin { host, kernel, arch, .. } = &self.origin;
        let mut facts = vec![format!("Linux {kernel}"), arch.clone()];
        facts.extend(self.cores().into_iter().map(String::from));
        if self.setup().target == Target::System {
            facts.push(plural(self.setup().cpus.len(), "CPU"));
        }
        format!("{host} ({})", facts.join(", "))
    }

    fn events(&self) -> impl Iterator<Item = &String> {
        let counters = self.setup().requested().iter();
        counters.filter(|counter| counter.unavailable.is_none()).map(|counter| &counter.name)
    }

    fn sampled(&self) -> Option<&str> {
        Some(&self.run.whole.profile()?.sampled.event)
    }

    fn warnings(&self) -> Vec<&Warning> {
        self.setup().notes.iter().chain(&self.run.whole.frame.warnings).collect()
    }
}

/// The monitor can change the events or the target while it records.
fn longest_unchanged(recording: &mut Recording) -> anyhow::Result<Range<usize>> {
    let count = recording.len();
    let mut serial_at = |index| recording.get(index).map(|(setup, _)| setup.serial);
    if serial_at(0)? == serial_at(count - 1)? {
        return Ok(0..count);
    }
    let (mut longest, mut start, mut serial) = (0..1, 0, serial_at(0)?);
    for index in 1..count {
        let next = serial_at(index)?;
        if next != serial {
            (start, serial) = (index, next);
        }
        if index + 1 - start > longest.len() {
            longest = start..index + 1;
        }
    }
    Ok(longest)
}

fn add_up(recording: &mut Recording, intervals: Range<usize>) -> anyhow::Result<Run> {
    let count = BLOCKS.min(intervals.len());
    let edge = |block: usize| intervals.start + block * intervals.len() / count;
    let (mut whole, mut blocks) = (Sum::default(), Vec::<Stretch>::new());
    for block in 0..count {
        let mut sum = Sum::default();
        for index in edge(block)..edge(block + 1) {
            let (setup, snapshot) = recording.get(index)?;
            let frame = Frame::new(setup, &snapshot);
            whole.add(&frame, &snapshot);
            sum.add(&frame, &snapshot);
            if index + 1 == edge(block + 1) {
                blocks.push(sum.stretch(&frame));
            }
        }
    }
    Ok(Run { whole: whole.stretch(&blocks[count - 1].frame), blocks })
}

fn mismatches(sides: [&Side; 2]) -> Vec<ComparisonWarning> {
    let mut warnings = Vec::new();
    let [before, after] = sides;
    let [one, other] = sides.map(|side| (&side.origin.host, &side.origin.kernel, side.cores()));
    let same_kind = before.setup().target.is_whole_cpus() == after.setup().target.is_whole_cpus();
    let is_system = |side: &Side| side.setup().target == Target::System;
    let machines = sides.map(Side::machine);
    if one != other || (is_system(before) == is_system(after) && machines[0] != machines[1]) {
        warnings.push(ComparisonWarning::MachinesDiffer { machines });
    }
    if !same_kind {
        warnings.push(ComparisonWarning::TargetsDiffer);
    }
    for (label, own, other) in [(label(0), before, after), (label(1), after, before)] {
        let is_alone = |name: &&String| other.events().all(|theirs| theirs != *name);
        let events: Vec<String> = own.events().filter(is_alone).cloned().collect();
        if !events.is_empty() {
            warnings.push(ComparisonWarning::EventsDiffer { label, events });
        }
        if own.setup().user_only && !other.setup().user_only {
            warnings.push(ComparisonWarning::ModesDiffer { user_only: label });
        }
        if own.run.whole.has_processes() && !other.run.whole.has_processes() {
            warnings.push(ComparisonWarning::ProcessesInOneOnly { label });
        }
        if let Some(event) = own.sampled()
            && other.sampled() != Some(event)
        {
            warnings.push(ComparisonWarning::FunctionsInOneOnly { label, event: event.into() });
        }
    }
    warnings
}

/// What limited both runs is said once.
fn warnings_of_runs(sides: [&Side; 2]) -> Vec<ComparisonWarning> {
    let [before, after] = sides.map(Side::warnings);
    let mut warnings = Vec::new();
    for &warning in &before {
        warnings.push(if after.contains(&warning) {
            ComparisonWarning::Counting(warning.clone())
        } else {
            ComparisonWarning::About { label: label(0), warning: warning.clone() }
        });
    }
    for &warning in after.iter().filter(|warning| !before.contains(warning)) {
        warnings.push(ComparisonWarning::About { label: label(1), warning: warning.clone() });
    }
    warnings
}
