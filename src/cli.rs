//! The command line, and how a failure leaves the process.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::counting::command_without_dashes;
use crate::commands::{
    check, compare, completions, cost, demo, diff, export, list, man, monitor, overhead, perf,
    plan, record, replay, stat,
};
use crate::events::nearest;
use crate::{error, logging};

/// A terminal monitor for Linux performance counters
///
/// Without a subcommand it opens the live monitor, on the whole system unless a target is given.
#[derive(Debug, Parser)]
#[command(name = "pmcwatch", version, args_conflicts_with_subcommands = true, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    monitor: monitor::Args,
    /// Log each perf_event_open and each layout decision to stderr; the monitor logs to a file
    #[arg(short, long, global = true, help_heading = None, display_order = 900)]
    verbose: bool,
}

// Only the subcommand that is used has its flags built.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
#[allow(clippy::large_enum_variant, reason = "there is one, for the life of the process")]
enum Command {
    /// Print the monitor's figures as a table, CSV or JSON
    Stat(WithoutDashes<stat::Args>),
    /// Save a run to a file
    Record(WithoutDashes<record::Args>),
    /// Open a saved run
    Replay(replay::Args),
    /// Replay a built-in recording, to see every pane without a PMU
    Demo(demo::Args),
    /// Serve the counts to Prometheus, or write them for node_exporter
    Export(export::Args),
    /// Run commands in turn, and tell which is better and why
    Compare(compare::Args),
    /// Compare two saved runs
    Diff(diff::Args),
    /// Measure what one read of a counter costs
    Cost(cost::Args),
    /// Measure how much counting slows a workload
    Overhead(overhead::Args),
    /// Check that this kernel counts correctly, and compare it with a baseline
    Check(check::Args),
    /// Show how events will share the counters
    Plan(plan::Args),
    /// List the events of this machine, and whether each opens
    List(list::Args),
    /// Stand in for `perf stat` and `perf list`, as a link named perf does
    Perf(perf::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
    /// Print the manual page
    Man(man::Args),
}

#[derive(Debug, clap::Args)]
#[command(mut_arg("command", command_without_dashes))]
struct WithoutDashes<T: clap::Args> {
    #[command(flatten)]
    args: T,
}

pub fn main() -> ExitCode {
    let cli = Cli::try_parse_from(arguments()).unwrap_or_else(|mistake| with_hint(mistake).exit());
    if cli.verbose {
        logging::start();
    }
    let outcome = match cli.command {
        None => monitor::run(cli.monitor),
        Some(Command::Stat(WithoutDashes { args })) => stat::run(args),
        Some(Command::Record(WithoutDashes { args })) => record::run(args),
        Some(Command::Replay(args)) => replay::run(args),
        Some(Command::Demo(args)) => demo::run(args),
        Some(Command::Export(args)) => export::run(args),
        Some(Command::Compare(args)) => compare::run(args),
        Some(Command::Diff(args)) => diff::run(args),
        Some(Command::Cost(args)) => cost::run(args),
        Some(Command::Overhead(args)) => overhead::run(args),
        Some(Command::Check(args)) => check::run(args),
        Some(Command::Plan(args)) => plan::run(args),
        Some(Command::List(args)) => list::run(args),
        Some(Command::Perf(args)) => perf::run(args),
        Some(Command::Completions(args)) => completions::run(args, Cli::command()),
        Some(Command::Man(args)) => man::run(args, Cli::command()),
    };
    if let Some(path) = logging::file() {
        let _ = writeln!(io::stderr(), "pmcwatch: the log is in {}", path.display());
    }
    ExitCode::from(outcome.unwrap_or_else(|failure| error::report(&failure)))
}

/// After any flag clap expects the monitor's flags, so `-v stat` becomes `stat -v`.
fn arguments() -> Vec<OsString> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    if words.first().is_some_and(|program| Path::new(program).ends_with("perf")) {
        words.insert(1, "perf".into());
    }
    if let [_, flag, next, ..] = &words[..]
        && (flag == "-v" || flag == "--verbose")
        && next.to_str().is_some_and(Command::has_subcommand)
    {
        words.swap(1, 2);
    }
    words
}

/// The monitor takes a command only after `--`, since a bare word may be a misspelt subcommand.
fn with_hint(mut mistake: clap::Error) -> clap::Error {
    let word = mistake.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    if mistake.kind() == ErrorKind::UnknownArgument && !word.starts_with('-') {
        let command = Cli::command();
        let hint = match nearest(&word, command.get_subcommands().map(clap::Command::get_name)) {
            Some(near) => {
                format!("did you mean `pmcwatch {near}`? A command to launch goes after `--`")
            }
            None => "a command to launch goes after `--`, as in `pmcwatch -- make`".into(),
        };
        mistake.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![hint.into()]));
    }
    perf::left_out::explain(mistake)
}
