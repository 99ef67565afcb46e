//! `pmcwatch check`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use indicatif::ProgressBar;

use super::printing::tell;
use crate::error::UsageError;
use crate::probes::check::compare::{Comparison, Rules};
use crate::probes::check::run::{Outcome, Run};
use crate::probes::check::work::Work;
use crate::probes::check::{self, MAX_COMMANDS, Timed, rolling};
use crate::report::check::{self as report, Names};
use crate::store::baseline::{self, Destination};
use crate::store::textfile::Textfile;
use crate::text::printable;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exits with 1 on a failed check, a regression or a timed command that fails.

Examples:
  pmcwatch check --save before.json                  before an upgrade
  pmcwatch check --against before.json               after it
  pmcwatch check -q --against F.json --save F.json   unattended, from the first run on"
)]
pub struct Args {
    /// Save this run as a baseline. It replaces only another baseline. With the same file for
    /// --against, the first run's costs stay the reference
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Compare with a saved baseline
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Also time this shell command, by running it several times; repeatable. Give it again with
    /// --against, which never runs a command from a file
    #[arg(long, value_name = "COMMAND", value_parser = parse_command)]
    time: Vec<String>,
    /// End a run of a timed command after this long, and fail: 90, 500ms, 30s, 5m
    #[arg(long, value_name = "SECONDS", value_parser = parse_timeout, requires = "time")]
    timeout: Option<Duration>,
    /// The slowdown that fails, such as 1.2 or 20%; in a command, half of it warns [default: 1.5]
    #[arg(long, value_name = "RATIO", value_parser = parse_limit, requires = "against")]
    limit: Option<f64>,
    /// Fail on a warning too
    #[arg(long)]
    strict: bool,
    /// Print nothing on a pass, and otherwise only the verdict
    #[arg(short, long, conflicts_with_all = ["json", "markdown"])]
    quiet: bool,
    /// Also write the results to this file, for node_exporter; its name should end in .prom
    #[arg(long, value_name = "FILE")]
    textfile: Option<PathBuf>,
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
    let timed = Timed { commands: distinct(&args.time)?, timeout: args.timeout };
    let rules = Rules { limit: args.limit.unwrap_or(Rules::default().limit), strict: args.strict };
    let files = Files::open(&args)?;
    if !timed.commands.is_empty() {
        check::end_commands_on_signal()?;
    }

    // It is drawn only between measurements, and only on a terminal.
    let progress = if args.quiet { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
    let announce = |step: &str| progress.set_message(printable(step));
    let run = check::measure(&timed, files.baseline.as_ref(), rules, &announce);
    progress.finish_and_clear();

    let comparison = Comparison::under(rules, &run, files.baseline.as_ref());
    let result = report::result(&comparison);
    let saved = files.save_baseline(&run, result);
    let exported = files.write_metrics(&comparison);
    let printed = print(&args, &comparison, result);
    if files.rolls && files.baseline.is_none() && saved.is_ok() && !args.quiet {
        tell("there was no baseline yet, so this run was saved as the first");
    }
    if let (Err(_), Err(failure)) = (&saved, &exported) {
        tell(&format!("{failure:#}"));
    }
    saved.and(exported)?;
    match printed {
        // A reader that leaves early must not turn a failure into a success.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(u8::from(result == Outcome::Fail)),
    }
}

/// All are found usable before anything is measured.
struct Files {
    baseline: Option<Run>,
    destination: Option<Destination>,
    /// The baseline is read from where the next one goes.
    rolls: bool,
    textfile: Option<Textfile>,
}

impl Files {
    fn open(args: &Args) -> Result<Self, UsageError> {
        let destination = args.save.as_deref().map(Destination::new).transpose()?;
        let is_destination = |path: &Option<PathBuf>| {
            destination.as_ref().zip(path.as_ref()).is_some_and(|(place, path)| place.is(path))
        };
        if is_destination(&args.textfile) {
            return Err(UsageError("--textfile names the baseline; choose another file".into()));
        }
        let rolls = is_destination(&args.against);
        let is_first = rolls && !destination.as_ref().is_some_and(Destination::holds_baseline);
        let baseline = match &args.against {
            Some(path) if !is_first => Some(baseline::load(path)?),
            _ => None,
        };
        let textfile = args.textfile.as_deref().map(Textfile::new).transpose()?;
        Ok(Self { baseline, destination, rolls, textfile })
    }

    fn save_baseline(&self, run: &Run, result: Outcome) -> anyhow::Result<()> {
        let Some(destination) = &self.destination else { return Ok(()) };
        match &self.baseline {
            Some(_) if self.rolls && result == Outcome::Fail => anyhow::bail!(
                "the baseline is kept, since this run failed against it; to replace it, run \
                 --save without --against"
            ),
            Some(baseline) if self.rolls => destination.save(&rolling::successor(run, baseline)),
            _ => destination.save(run),
        }
    }

    fn write_metrics(&self, comparison: &Comparison<'_>) -> anyhow::Result<()> {
        let Some(file) = &self.textfile else { return Ok(()) };
        file.write(report::metrics(comparison).as_bytes())
    }
}

fn print(args: &Args, comparison: &Comparison<'_>, result: Outcome) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if args.json {
        report::write_json(&mut out, comparison)?;
    } else if args.markdown {
        report::write_markdown(&mut out, comparison, &Names::here())?;
    } else if !args.quiet {
        report::write_text(&mut out, comparison)?;
    } else if result != Outcome::Pass {
        report::write_verdict(&mut out, comparison)?;
    }
    out.flush()
}

fn parse_limit(text: &str) -> Result<f64, &'static str> {
    let number = |text: &str| text.trim().parse::<f64>().ok();
    let ratio = match text.trim().strip_suffix('%') {
        Some(percent) => number(percent).map(|percent| 1.0 + percent / 100.0),
        None => number(text.trim().trim_end_matches(['x', 'X', '×'])),
    };
    let ratio = ratio.filter(|ratio| *ratio > 1.0 && *ratio <= 1000.0);
    ratio.ok_or("give a ratio above 1 and up to 1000, such as 1.2, or a slowdown such as 20%")
}

/// A bare number is seconds, as for timeout(1).
fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim().to_lowercase();
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
    let seconds = units.into_iter().find_map(|(unit, seconds)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * seconds)
    });
    let seconds = seconds.filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a time from 1 ms to one day, such as 90 or 5m")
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
