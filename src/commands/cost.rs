//! `pmcwatch cost`.

use std::io::{self, Write};

use super::benchmark::{BenchmarkArgs, Progress};
use crate::probes::cost::{self, MAX_ITERATIONS, Options};
use crate::report;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Warm reads to time for each method and number of events [default: 10000, or what 2 s allow]
    #[arg(short = 'n', long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MAX_ITERATIONS))]
    iterations: Option<u64>,
    /// Give the full statistics for every number of events, and not only for two
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    common: BenchmarkArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let BenchmarkArgs { events, event_dir, cpu, json } = args.common;
    let options = Options { events, event_dir, cpu, iterations: args.iterations };
    let progress = Progress::start("Timing reads")?;
    let found = cost::measure(&options, &mut |report| progress.show(report.progress))?;
    let code = progress.finish();
    let mut out = io::BufWriter::new(io::stdout());
    if json {
        report::cost::write_json(&mut out, &found)?;
    } else {
        report::cost::write_text(&mut out, &found, args.all)?;
    }
    out.flush()?;
    Ok(code.max(found.agreement.mismatch.is_some().into()))
}
