//! Runs several commands in shuffled rounds, and counts each run.

mod launcher;
mod program;
mod results;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use signal_hook::consts::SIGCHLD;

use self::launcher::Launcher;
use self::program::Program;
use self::results::{Floors, Record};
use crate::analysis::comparison::quantity::{Quantity, Source};
use crate::analysis::comparison::rounds::rounds_needed;
use crate::analysis::comparison::{Comparison, Method};
use crate::kernel::sysfs::Sysfs;
use crate::kernel::{peak_memory, signals};
use crate::message::Unavailable;
use crate::sampler::{Choice, OffspringWatch, WholeRuns};

const DEFAULT_TIME_FOR_EACH: Duration = Duration::from_secs(5);
const MAX_DEFAULT_ROUNDS: usize = 300;
/// A fork shows a smaller peak of memory than a vfork does, but takes longer. So only the first
/// rounds have it, and these are enough for an interval.
const FORKED_ROUNDS: usize = 16;

#[derive(Debug, Clone)]
pub struct Options {
    /// The first is the baseline.
    pub commands: Vec<String>,
    pub choice: Choice,
    /// Without it, as many as fit in the default time, but enough for the intervals.
    pub rounds: Option<usize>,
    pub warmup: usize,
    /// Runs before each run, and is not counted.
    pub prepare: Option<String>,
}

/// Is told how much is done, from 0 to 1, and may end the comparison.
pub type Watch<'a> = dyn FnMut(f64) -> ControlFlow<()> + 'a;

pub struct Bench<'a> {
    options: &'a Options,
    sysfs: &'a Sysfs,
    counters: WholeRuns<'a>,
    launcher: Launcher,
    programs: Vec<Program>,
    uses_shell: bool,
    prepare: Option<Program>,
    /// One for each command.
    records: Vec<Record>,
    fewest_rounds: usize,
    /// Whole ones, with those that warm up.
    rounds_done: usize,
    warmed_up_at: Instant,
}

impl<'a> Bench<'a> {
    /// Runs nothing yet.
    pub fn new(options: &'a Options, sysfs: &'a Arc<Sysfs>) -> anyhow::Result<Self> {
        // If our parent left it ignored, the kernel would reap the commands before we could.
        if signals::is_ignored(SIGCHLD) {
            signal_hook::flag::register(SIGCHLD, Arc::default())?;
        }
        let texts = options.commands.iter().map(String::as_str);
        // A shell for one command alone would be billed to that one.
        let direct: Option<Vec<Program>> = texts.clone().map(Program::direct).collect();
        let mut bench = Self {
            options,
            sysfs,
            counters: WholeRuns::plan(&options.choice, sysfs)?,
            launcher: Launcher::new()?,
            uses_shell: direct.is_none(),
            programs: direct.unwrap_or_else(|| texts.map(Program::in_shell).collect()),
            prepare: options.prepare.as_deref().map(Program::in_shell),
            records: options.commands.iter().map(|title| Record::new(title)).collect(),
            fewest_rounds: 0,
            rounds_done: 0,
            warmed_up_at: Instant::now(),
        };
        let rows = bench.quantities().iter().filter(|(_, why)| why.is_none()).count();
        bench.fewest_rounds = rounds_needed(rows * (options.commands.len() - 1));
        Ok(bench)
    }

    /// What the rows will be, each with the reason if it cannot be counted.
    pub fn quantities(&mut self) -> Vec<(Quantity, Option<Unavailable>)> {
        let (setup, _) = self.counters.setup();
        let mut all = vec![(Quantity::wall_time(), None), (Quantity::peak_memory(), None)];
        for source in Source::all(&setup) {
            let why = source.unavailable(&setup).cloned();
            all.push((source.quantity, why));
        }
        all
    }

    /// If `watch` ends it, the comparison is of the rounds that were finished, if there are any.
    pub fn measure(mut self, watch: &mut Watch<'_>) -> anyhow::Result<Option<Comparison>> {
        let after_fork = peak_memory::floor_after_fork()?;
        while self.progress(0.0) < 1.0 && self.round(watch)?.is_continue() {
            self.rounds_done += 1;
            if self.rounds_done == self.options.warmup {
                self.warmed_up_at = Instant::now();
            }
        }
        let Options { warmup, .. } = *self.options;
        let rounds = self.rounds_done.saturating_sub(warmup);
        if rounds == 0 {
            return Ok(None);
        }
        let floors = Floors { after_fork, after_vfork: peak_memory::floor_after_vfork()? };
        let method =
            Method::Rounds { rounds, warmup, turns: self.counters.turns(), shell: self.uses_shell };
        let (setup, warnings) = self.counters.setup();
        Ok(Some(results::comparison(self.records, setup, warnings, floors, method)))
    }

    /// `part` is how much of the current round is done.
    fn progress(&self, part: f64) -> f64 {
        let Options { warmup, rounds, .. } = *self.options;
        let of = |rounds: usize| (self.rounds_done as f64 + part) / (warmup + rounds) as f64;
        match rounds {
            Some(rounds) => of(rounds),
            None if self.rounds_done < warmup => of(MAX_DEFAULT_ROUNDS),
            None => {
                let allowed = DEFAULT_TIME_FOR_EACH * self.programs.len() as u32;
                let by_time = self.warmed_up_at.elapsed().div_duration_f64(allowed);
                by_time.clamp(of(MAX_DEFAULT_ROUNDS), of(self.fewest_rounds))
            }
        }
    }

    /// Every command runs once for each turn. A round that warms up has just the first turn.
    fn round(&mut self, watch: &mut Watch<'_>) -> anyhow::Result<ControlFlow<()>> {
        let measured = self.rounds_done.checked_sub(self.options.warmup);
        self.launcher.begin_round(measured.is_some_and(|rounds| rounds < FORKED_ROUNDS));
        let turns = if measured.is_some() { self.counters.turns() } else { 1 };
        let mut order: Vec<usize> = (0..self.programs.len()).collect();
        let mut finished = vec![results::Round::default(); order.len()];
        for turn in 0..turns {
            fastrand::shuffle(&mut order);
            for (position, &command) in order.iter().enumerate() {
                let part = (turn * order.len() + position) as f64 / (turns * order.len()) as f64;
                let progress = self.progress(part).min(1.0);
                let go_on = &mut || watch(progress);
                if self.run(command, turn, &mut finished[command], go_on)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        if measured.is_some() {
            for (record, round) in self.records.iter_mut().zip(finished) {
                record.rounds.push(round);
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn run(
        &mut self,
        command: usize,
        turn: usize,
        round: &mut results::Round,
        go_on: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> anyhow::Result<ControlFlow<()>> {
        if let Some(prepare) = &self.prepare
            && self.launcher.run(prepare, None, go_on)?.is_none()
        {
            return Ok(ControlFlow::Break(()));
        }
        // Watching costs time, and a command starts the same programs in every run.
        let is_first = self.rounds_done == 0 && turn == 0;
        let mut offspring = is_first.then(|| OffspringWatch::begin(self.sysfs));
        let counters = self.counters.open(turn)?;
        let usage = self.launcher.run(&self.programs[command], offspring.as_mut(), go_on)?;
        let Some(usage) = usage else { return Ok(ControlFlow::Break(())) };
        self.counters.close(counters, &mut round.readings);
        round.runs.push(usage);
        if let Some(offspring) = offspring {
            self.records[command].missed = offspring.finish();
        }
        Ok(ControlFlow::Continue(()))
    }
}
