//! From the times of paired runs to slowdowns.

use serde::{Deserialize, Serialize};

use crate::analysis::statistics::{Interval, median};
use crate::message::{BenchmarkWarning, Message, Noise, NotMeasured};

/// High, because a report has a dozen intervals and a false alarm in any of them misleads.
pub const CONFIDENCE: f64 = 0.99;
/// The fewest rounds that give an interval at that confidence.
pub const MIN_ROUNDS: u32 = 8;
/// Modes also differ in what precedes a run, so a smaller difference may not come from counting.
const SMALLEST_DIFFERENCE: f64 = 0.005;
/// With rarer switches than one a millisecond, any added time has some other cause.
const MAX_NS_BETWEEN_SWITCHES: f64 = 1e6;
const MIN_SWITCHES: f64 = 100.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Workload {
    /// Two threads bounce a word over two pipes
    Pipe,
    /// Groups of senders and receivers exchange messages
    Hackbench,
    /// One thread runs a plain loop
    Compute,
    #[value(skip)]
    Command,
}

impl Workload {
    pub const BUILT_IN: [Self; 3] = [Self::Pipe, Self::Hackbench, Self::Compute];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pipe => "pipe",
            Self::Hackbench => "hackbench",
            Self::Compute => "compute",
            Self::Command => "command",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// No counters: the control, which always runs
    None,
    /// Inherited from launch, as by `stat -- COMMAND`
    Launch,
    /// Opened on each thread, as by `stat -p PID`
    Attach,
    /// Opened on every CPU, as by `stat -a`
    System,
}

impl Mode {
    pub const ALL: [Self; 4] = [Self::None, Self::Launch, Self::Attach, Self::System];

    pub fn label(self) -> &'static str {
        match self {
            Self::None => "none (control)",
            Self::Launch => "from launch",
            Self::Attach => "attached",
            Self::System => "system-wide",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub wall_ns: u64,
    pub cpu_ns: u64,
    pub switches: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    Slower,
    Faster,
    WithinNoise(Noise),
}

impl Verdict {
    pub fn label(self) -> String {
        match self {
            Self::Slower => "slower".into(),
            Self::Faster => "faster".into(),
            Self::WithinNoise(noise) => noise.summary(),
        }
    }

    pub fn noise(self) -> Option<Noise> {
        match self {
            Self::WithinNoise(noise) => Some(noise),
            Self::Slower | Self::Faster => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub workload: Workload,
    pub mode: Mode,
    /// For each round, its run without counters and its run in this mode.
    pub pairs: Vec<(Run, Run)>,
    /// The median, over the rounds, of the second run's wall time to the first's.
    pub ratio: Option<Interval>,
    /// Why this mode cannot be measured.
    pub reason: Option<NotMeasured>,
}

impl Row {
    pub fn new(workload: Workload, mode: Mode) -> Self {
        Self { workload, mode, pairs: Vec::new(), ratio: None, reason: None }
    }

    pub fn add(&mut self, bare: Run, counted: Run) {
        self.pairs.push((bare, counted));
        self.ratio = Interval::of_median(&self.ratios(), CONFIDENCE);
    }

    pub fn why_no_ratio(&self) -> Option<NotMeasured> {
        if self.ratio.is_some() {
            return None;
        }
        let too_few = NotMeasured::TooFewRounds { rounds: self.pairs.len(), needed: MIN_ROUNDS };
        Some(self.reason.clone().unwrap_or(too_few))
    }

    fn each(&self, figure: impl Fn(Run, Run) -> f64) -> Vec<f64> {
        self.pairs.iter().map(|(bare, counted)| figure(*bare, *counted)).collect()
    }

    pub fn ratios(&self) -> Vec<f64> {
        self.each(|bare, counted| counted.wall_ns as f64 / bare.wall_ns.max(1) as f64)
    }

    /// The median of a figure of the runs in this mode.
    pub fn typical(&self, figure: impl Fn(Run) -> u64) -> Option<f64> {
        median(&self.each(|_, counted| figure(counted) as f64))
    }

    /// Added CPU time, which waiting and parallel threads do not distort, for each context switch.
    pub fn added_ns_per_switch(&self) -> Option<Interval> {
        let switches = self.typical(|run| run.switches)?;
        if switches < MIN_SWITCHES.max(self.typical(|run| run.cpu_ns)? / MAX_NS_BETWEEN_SWITCHES) {
            return None;
        }
        let added = self.each(|bare, counted| {
            (counted.cpu_ns as f64 - bare.cpu_ns as f64) / counted.switches.max(1) as f64
        });
        Interval::of_median(&added, CONFIDENCE)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Report {
    /// Empty for the built-in workloads.
    pub command: Vec<String>,
    pub events: Vec<String>,
    /// Where the workload was pinned.
    pub cpu: Option<u32>,
    pub interval_ns: Option<u64>,
    pub rows: Vec<Row>,
    pub rounds: u32,
    /// From 0 to 1, which it reaches only if the benchmark was not cut short.
    pub progress: f64,
    pub notes: Vec<BenchmarkWarning>,
}

impl Report {
    /// Every row, the controls included, without runs.
    pub fn blank(workloads: &[Workload], modes: &[Mode]) -> Self {
        let modes =
            Mode::ALL.into_iter().filter(|mode| *mode == Mode::None || modes.contains(mode));
        let rows = |workload: &Workload| {
            let workload = *workload;
            modes.clone().map(move |mode| Row::new(workload, mode))
        };
        Self { rows: workloads.iter().flat_map(rows).collect(), ..Self::default() }
    }

    pub fn row(&self, workload: Workload, mode: Mode) -> Option<&Row> {
        self.rows.iter().find(|row| (row.workload, row.mode) == (workload, mode))
    }

    pub fn describe(&self, workload: Workload) -> String {
        match workload {
            Workload::Pipe => "two threads bounce a word over two pipes".into(),
            Workload::Hackbench => {
                "2 groups of 10 senders and 10 receivers exchange messages".into()
            }
            Workload::Compute => "one thread runs a plain loop".into(),
            Workload::Command => self.command.join(" "),
        }
    }

    /// Each workload's rows, the control first.
    pub fn by_workload(&self) -> impl Iterator<Item = &[Row]> {
        self.rows.chunk_by(|one, next| one.workload == next.workload)
    }

    /// A difference counts if its interval excludes 1, and it is beyond what the control shows
    /// that no counters at all can do.
    pub fn verdict(&self, row: &Row) -> Option<Verdict> {
        let (ratio, control) = (row.ratio?, self.row(row.workload, Mode::None)?.ratio?);
        Some(match ratio.median {
            _ if ratio.contains(1.0) => Verdict::WithinNoise(Noise::IntervalIncludesOne),
            median if (median - 1.0).abs() < SMALLEST_DIFFERENCE => {
                Verdict::WithinNoise(Noise::UnderHalfPercent)
            }
            median if row.mode != Mode::None && control.contains(median) => {
                Verdict::WithinNoise(Noise::NoisyControl { low: control.low, high: control.high })
            }
            1.0.. => Verdict::Slower,
            _ => Verdict::Faster,
        })
    }

    /// The cost of a switch, where both it and the slowdown stand out from the noise.
    pub fn clear_ns_per_switch(&self, row: &Row) -> Option<f64> {
        let added = row.added_ns_per_switch().filter(|added| added.low > 0.0)?;
        (row.mode != Mode::None && self.verdict(row) == Some(Verdict::Slower))
            .then_some(added.median)
    }

    /// What limits these figures.
    pub fn caveats(&self) -> Vec<BenchmarkWarning> {
        let mut caveats = Vec::new();
        let controls = || self.rows.iter().filter(|row| row.mode == Mode::None);
        let share =
            |row: &Row| Some(row.typical(|run| run.cpu_ns)? / row.typical(|run| run.wall_ns)?);
        let built_in = controls().filter(|row| row.workload != Workload::Command);
        if let Some(share) =
            built_in.filter_map(share).reduce(f64::min).filter(|share| *share < 0.9)
        {
            let cpu_percent = (share * 100.0).round() as u32;
            caveats.push(BenchmarkWarning::MachineBusy { cpu_percent });
        }
        if self.row(Workload::Command, Mode::Attach).is_some() {
            caveats.push(BenchmarkWarning::AttachMissesShortThreads);
        }
        for control in controls() {
            if matches!(self.verdict(control), Some(Verdict::Slower | Verdict::Faster)) {
                caveats
                    .push(BenchmarkWarning::ControlDiffers { workload: control.workload.name() });
            }
        }
        caveats
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs of 10 ms and 1,000 switches. The machine drifts threefold, and stalls one run in ten.
    fn noisy_report(seed: u64, slowdown: f64) -> Report {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rows = [Mode::None, Mode::Attach].map(|mode| Row::new(Workload::Pipe, mode));
        for _ in 0..40 {
            let drift = 1.0 + 2.0 * random.f64();
            let mut run = |factor: f64| {
                let ns = 1e7 * factor * (1.0 + 0.05 * random.f64());
                let stall = if random.u8(..10) == 0 { 5.0 } else { 1.0 };
                Run { wall_ns: (ns * drift * stall) as u64, cpu_ns: ns as u64, switches: 1_000 }
            };
            let bare = run(1.0);
            rows[0].add(bare, run(1.0));
            rows[1].add(bare, run(slowdown));
        }
        Report { rows: rows.into(), ..Report::default() }
    }

    #[test]
    fn a_real_slowdown_shows_through_drift_and_stalls() {
        for seed in 0..50 {
            let report = noisy_report(seed, 1.2);
            let row = &report.rows[1];
            assert_eq!(report.verdict(row), Some(Verdict::Slower));
            assert!((row.ratio.unwrap().median - 1.2).abs() < 0.03);
            assert!((report.clear_ns_per_switch(row).unwrap() - 2_050.0).abs() < 200.0);
        }
    }

    #[test]
    fn noise_alone_is_called_a_difference_in_at_most_one_run_of_a_hundred() {
        let reports = (0..400).map(|seed| noisy_report(seed, 1.0));
        let alarms =
            reports.filter(|report| report.verdict(&report.rows[1]).unwrap().noise().is_none());
        assert!(alarms.count() <= 4);
    }

    #[test]
    fn a_slowdown_that_only_the_control_hides_says_so() {
        let mut report = Report::blank(&[Workload::Pipe], &[Mode::Attach]);
        let run = |percent| Run { wall_ns: percent, cpu_ns: percent, switches: 0 };
        let controls = [70, 90, 95, 100, 100, 105, 120, 145];
        for (control, counted) in controls.into_iter().zip([102, 110, 120, 130, 130, 140, 150, 160])
        {
            report.rows[0].add(run(100), run(control));
            report.rows[1].add(run(100), run(counted));
        }
        let mut text = Vec::new();
        crate::report::overhead::write_text(&mut text, &report).unwrap();
        let text = String::from_utf8(text).unwrap();
        let row = text.lines().find(|line| line.contains("1.02–1.60")).unwrap();
        assert!(row.ends_with("control too noisy"), "{text}");
        assert!(text.contains("0.70–1.45× too"), "{text}");
    }

    #[test]
    fn too_few_rounds_or_switches_give_no_figure() {
        let mut row = Row::new(Workload::Compute, Mode::Attach);
        let run = |ns| Run { wall_ns: ns, cpu_ns: ns, switches: 3 };
        for _ in 0..MIN_ROUNDS {
            assert_eq!(row.ratio, None);
            row.add(run(10_000_000), run(11_000_000));
        }
        assert_eq!(row.ratio, Some(Interval { median: 1.1, low: 1.1, high: 1.1 }));
        assert_eq!(row.added_ns_per_switch(), None);
    }
}
