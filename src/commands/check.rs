//! `pmcwatch check`.

use std::io::{self, Write};
use std::path::PathBuf;

use indicatif::ProgressBar;

use crate::error::UsageError;
use crate::probes::check;
use crate::probes::check::compare::Comparison;
use crate::probes::check::work::Work;
use crate::report::check::{self as report, Names};
use crate::store::baseline::{self, Destination};
use crate::text::printable;

const MAX_COMMANDS: usize = 64;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exits with 1 on a failed check, a regression or a timed command that fails.

Examples:
  pmcwatch check --save before.json       before an upgrade
  pmcwatch check --against before.json    after it"
)]
pub struct Args {
    /// Save this run as a baseline. It replaces only another baseline
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Compare with a saved baseline
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Also time this shell command, by running it several times; repeatable. Give it again with
    /// --against, which never runs a command from a file
    #[arg(long, value_name = "COMMAND", value_parser = parse_command)]
    time: Vec<String>,
    /// Print a report to paste into a bug, without host or user names
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print the report as one JSON object
    #[arg(short, long)]
    json: bool,
    #[arg(long, hide = true, exclusive = true)]
    known_work: Option<Work>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    if let Some(work) = args.known_work {
        work.perform()?;
        return Ok(0);
    }
    let commands = distinct(&args.time)?;
    let baseline = args.against.as_deref().map(baseline::load).transpose()?;
    let destination = args.save.as_deref().map(Destination::new).transpose()?;

    if !commands.is_empty() {
        check::end_commands_on_signal()?;
    }

    // It is drawn only between measurements, and only on a terminal.
    let progress = ProgressBar::new_spinner();
    let announce = |step: &str| progress.set_message(printable(step));
    let run = check::measure(&commands, baseline.as_ref(), &announce);
    progress.finish_and_clear();

    let comparison = Comparison::new(&run, baseline.as_ref());
    let failed = comparison.has_failed();
    let saved = match destination {
        Some(destination) if failed && args.against.as_ref().is_some_and(|a| destination.is(a)) => {
            Err(anyhow::anyhow!(
                "the baseline is kept, since this run failed against it; to replace it, run \
                 --save without --against"
            ))
        }
        Some(destination) => destination.save(&run),
        None => Ok(()),
    };
    let printed = print(&args, &comparison);
    saved?;
    match printed {
        // A reader that leaves early must not turn a failure into a success.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(u8::from(failed)),
    }
}

fn print(args: &Args, comparison: &Comparison<'_>) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match (args.json, args.markdown) {
        (true, _) => report::write_json(&mut out, comparison)?,
        (_, true) => report::write_markdown(&mut out, comparison, &Names::here())?,
        _ => report::write_text(&mut out, comparison)?,
    }
    out.flush()
}

fn parse_command(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("give a shell command, such as 'perf report --stdio'"),
        command => Ok(command.into()),
    }
}

fn distinct(commands: &[String]) -> Result<Vec<String>, UsageError> {
    if commands.len() > MAX_COMMANDS {
        return Err(UsageError(format!("--time takes up to {MAX_COMMANDS} commands: give fewer")));
    }
    let is_first = |(at, command): &(usize, &String)| !commands[..*at].contains(command);
    Ok(commands.iter().enumerate().filter(is_first).map(|(_, command)| command.clone()).collect())
}
