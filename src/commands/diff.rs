//! `pmcwatch diff`.

use std::path::PathBuf;

use super::verdict::VerdictArgs;
use crate::analysis::comparison::Basis;
use crate::store::difference;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The recording to compare with
    #[arg(value_name = "A.pmc")]
    before: PathBuf,
    /// The recording to judge
    #[arg(value_name = "B.pmc")]
    after: PathBuf,
    /// Compare the counts of the whole runs [default, if both are of a launched command]
    #[arg(long)]
    totals: bool,
    /// Compare the counts for each second [default otherwise]
    #[arg(long, conflicts_with = "totals")]
    rates: bool,
    #[command(flatten)]
    verdict: VerdictArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let basis = args.totals.then_some(Basis::Totals).or(args.rates.then_some(Basis::Rates));
    args.verdict.report(&difference::between([&args.before, &args.after], basis)?)
}
