//! `pmcwatch compare`.

use std::sync::Arc;

use anyhow::bail;

use super::benchmark::Progress;
use super::counting::EventArgs;
use super::printing::tell;
use super::verdict::{VerdictArgs, unknown_figure};
use crate::analysis::comparison::limit::Limit;
use crate::error::UsageError;
use crate::kernel::sysfs::Sysfs;
use crate::probes::compare::{Bench, Options};

/// Each has a letter.
const MAX_COMMANDS: usize = 26;
const MAX_ROUNDS: i64 = 10_000;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example: pmcwatch compare 'gzip -6 -c data' 'gzip -9 -c data'")]
#[command(mut_arg("drill", |flag| flag.hide(true)), mut_arg("as_given", |flag| flag.hide(true)))]
pub struct Args {
    /// Two or more commands, each in quotes. The others are compared with the first
    #[arg(value_name = "COMMAND", required = true)]
    commands: Vec<String>,
    /// Runs of each command [default: what 5 s for each allow, from about 12 to 300]
    #[arg(short, long, alias = "runs", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=MAX_ROUNDS))]
    rounds: Option<u16>,
    /// Runs of each command before those, which are not measured
    #[arg(short, long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u16).range(0..=MAX_ROUNDS))]
    warmup: u16,
    /// A shell command to run before every run, such as 'make clean'. It is not measured
    #[arg(long, alias = "pre", value_name = "COMMAND")]
    prepare: Option<String>,
    #[command(flatten)]
    events: EventArgs,
    #[command(flatten)]
    verdict: VerdictArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let (options, sysfs) = (args.options()?, Arc::new(Sysfs::system()));
    let mut bench = Bench::new(&options, &sysfs)?;
    check_limits(&args.verdict.limits, &mut bench)?;
    let progress = Progress::start("Comparing")?;
    let comparison = bench.measure(&mut |done| progress.show(done));
    let interrupted = progress.finish();
    let Some(comparison) = comparison? else {
        tell("stopped before the first round was finished");
        return Ok(interrupted);
    };
    let code = args.verdict.report(&comparison)?;
    Ok(if interrupted > 0 { interrupted } else { code })
}

impl Args {
    fn options(&self) -> anyhow::Result<Options> {
        let commands: Vec<String> = self.commands.iter().map(|text| text.trim().into()).collect();
        if !(2..=MAX_COMMANDS).contains(&commands.len()) || commands.iter().any(String::is_empty) {
            bail!(UsageError(format!(
                "give 2 to {MAX_COMMANDS} commands, each in quotes and none empty; \
                 `pmcwatch stat -r 10` repeats a single one"
            )));
        }
        let choice = self.events.choice()?;
        if choice.drill || choice.as_given {
            bail!(UsageError(
                "compare gives each group of events a whole run, so --drill and --as-given do not \
                 apply: --td-level 4 counts the whole topdown tree"
                    .into()
            ));
        }
        Ok(Options {
            commands,
            choice,
            rounds: self.rounds.map(usize::from),
            warmup: self.warmup.into(),
            prepare: self.prepare.clone(),
        })
    }
}

/// Before the runs, which may take hours.
fn check_limits(limits: &[Limit], bench: &mut Bench<'_>) -> Result<(), UsageError> {
    let quantities = bench.quantities();
    for limit in limits {
        let Some(position) = limit.position(quantities.iter().map(|(quantity, _)| quantity)) else {
            let counted = quantities.iter().filter(|(_, why)| why.is_none());
            return Err(unknown_figure(limit, counted.map(|(quantity, _)| quantity)));
        };
        if let Some(why) = &quantities[position].1 {
            return Err(UsageError(format!("the limit {limit} cannot be judged: {why}")));
        }
    }
    Ok(())
}
