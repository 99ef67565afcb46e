//! `pmcwatch overhead`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::bail;

use super::benchmark::{BenchmarkArgs, Progress};
use super::counting::parse_interval;
use crate::error::UsageError;
use crate::probes::overhead::{self, MIN_ROUNDS, Mode, Options, Workload, supervisor};
use crate::report;

/// A built-in workload runs for a whole interval, 120 times or more.
const LONGEST_BUILT_IN_INTERVAL: Duration = Duration::from_secs(10);
const MAX_ROUNDS: u32 = 10_000;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Built-in workloads, separated by commas [default: all]
    #[arg(
        short,
        long = "workload",
        value_name = "NAME",
        value_delimiter = ',',
        conflicts_with = "command"
    )]
    workloads: Vec<Workload>,
    /// Ways of counting, separated by commas [default: all]
    #[arg(short, long = "mode", value_name = "MODE", value_delimiter = ',')]
    modes: Vec<Mode>,
    /// Runs of each workload in each mode [default: what 20 s allow, from 8 to 100]
    #[arg(short, long, value_name = "N", value_parser = parse_rounds)]
    rounds: Option<u32>,
    /// Also read the counters this often: 10, 250ms, 1s
    #[arg(short = 'I', long, value_name = "MS", value_parser = parse_interval)]
    interval: Option<Duration>,
    #[command(flatten)]
    common: BenchmarkArgs,
    /// For pmcwatch itself: be the process that runs the command once
    #[arg(long, hide = true, requires = "command")]
    supervisor: bool,
    /// A command to time instead. It runs 41 times or more, with no input and its output discarded
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    if args.supervisor {
        return supervisor::serve(&args.command, args.common.cpu).map(|()| 0);
    }
    let json = args.common.json;
    let options = args.options()?;
    let progress = Progress::start("Timing workloads")?;
    let found = overhead::measure(&options, &mut |report| progress.show(report.progress))?;
    let code = progress.finish();
    let mut out = io::BufWriter::new(io::stdout());
    if json {
        report::overhead::write_json(&mut out, &found)?;
    } else {
        report::overhead::write_text(&mut out, &found)?;
    }
    out.flush()?;
    Ok(code)
}

impl Args {
    fn options(self) -> anyhow::Result<Options> {
        let Self { workloads, modes, rounds, interval, command, common, .. } = self;
        let BenchmarkArgs { events, event_dir, cpu, .. } = common;
        if command.is_empty() && interval > Some(LONGEST_BUILT_IN_INTERVAL) {
            bail!(UsageError(
                "a built-in workload runs for a whole interval each time: give -I 10s or less"
                    .into()
            ));
        }
        let wanted = |workload: &Workload| workloads.is_empty() || workloads.contains(workload);
        let workloads = if command.is_empty() {
            Workload::BUILT_IN.into_iter().filter(wanted).collect()
        } else {
            vec![Workload::Command]
        };
        let modes = if modes.is_empty() { Mode::ALL.into() } else { modes };
        Ok(Options { workloads, command, modes, events, event_dir, interval, rounds, cpu })
    }
}

fn parse_rounds(text: &str) -> Result<u32, String> {
    let rounds =
        text.trim().parse().ok().filter(|rounds| (MIN_ROUNDS..=MAX_ROUNDS).contains(rounds));
    rounds.ok_or_else(|| {
        format!("give {MIN_ROUNDS} to {MAX_ROUNDS}; fewer rounds allow no confidence interval")
    })
}
