//! `pmcwatch replay`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::counting::RowArgs;
use super::headless::Output;
use super::monitor::LookArgs;
use super::printing::{PrintArgs, Printer, tell};
use crate::analysis::snapshot::Snapshot;
use crate::error::UsageError;
use crate::report::stat::{Format, Options};
use crate::store::recording::Recording;
use crate::tui::{self, player};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A file that `pmcwatch record` wrote
    file: PathBuf,
    #[command(flatten)]
    show: ShowArgs,
}

// With an output flag, or without a terminal, a recording is printed as `stat` would have.
#[derive(Debug, clap::Args)]
pub struct ShowArgs {
    #[command(flatten)]
    printing: PrintArgs,
    /// Give each thread by itself; the run must have been recorded with --per-thread
    #[arg(long, help_heading = "Output")]
    per_thread: bool,
    /// Give each process by itself; the run must have been recorded with it or with --per-cgroup
    #[arg(long, help_heading = "Output")]
    per_process: bool,
    /// Give each cgroup by itself; the run must have been recorded with it or with --per-process
    #[arg(long, help_heading = "Output")]
    per_cgroup: bool,
    /// Give the functions; the run must have been recorded with --functions
    #[arg(long, help_heading = "Output")]
    functions: bool,
    /// Print only the first N intervals
    #[arg(long, value_name = "N", help_heading = "Output")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    interval_count: Option<u64>,
    /// Print to this file
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,
    #[command(flatten)]
    look: LookArgs,
}

impl ShowArgs {
    fn rows(&self) -> RowArgs {
        let Self { per_thread, per_process, per_cgroup, .. } = *self;
        RowArgs { per_thread, per_process, per_cgroup }
    }
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let recording = Recording::open(&args.file)?;
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    if args.show.output.as_deref().is_some_and(|output| identity(output) == identity(&args.file)) {
        return Err(UsageError("-o names the recording itself; choose another file".into()).into());
    }
    show(recording, &args.show)
}

pub fn show(recording: Recording, args: &ShowArgs) -> anyhow::Result<u8> {
    let limited = args.interval_count.is_some();
    let wants_rows = args.per_thread || args.functions || args.rows().needs_processes();
    let wants_text = args.printing.any() || wants_rows || limited || args.output.is_some();
    if !wants_text && tui::is_available() {
        return player::play(recording, args.look.look());
    }
    print(recording, args)?;
    Ok(0)
}

fn print(mut recording: Recording, args: &ShowArgs) -> anyhow::Result<()> {
    let count = args.interval_count.map_or(usize::MAX, |count| count as usize).min(recording.len());
    let (setup, first) = recording.get(0)?;
    let options = args.printing.options(&setup.target, true, args.rows())?;
    if args.per_thread && !any_interval(&mut recording, count, |one| one.per_thread.is_some())? {
        let remedy = "this run has no figures of single threads: record it with --per-thread";
        return Err(UsageError(remedy.into()).into());
    }
    if args.rows().needs_processes()
        && !any_interval(&mut recording, count, |one| one.per_process.is_some())?
    {
        let remedy =
            "this run has no figures of processes or cgroups: record it with --per-process";
        return Err(UsageError(remedy.into()).into());
    }
    if args.functions && !any_interval(&mut recording, count, |one| one.functions.is_some())? {
        let remedy = "this run has no functions: record it with --functions";
        return Err(UsageError(remedy.into()).into());
    }
    if args.functions {
        options.format.require_room_for_functions()?;
    }
    let origin = recording.origin();
    // A table has the note in its heading.
    if let Some(note) = &origin.note
        && options.format != Format::Table
    {
        tell(note);
    }
    if let Some(warning) = recording.warning() {
        tell(warning);
    }
    let (host, started_unix) = (origin.host.clone(), origin.started_unix);
    let host = (!host.is_empty()).then_some(host);
    let options = Options { origin: Some(origin.label()), host, ..options };
    let mut printer = Printer::open(options, args.output.as_deref(), false)?;
    for index in 0..count {
        let (setup, mut snapshot) = recording.get(index)?;
        snapshot.unix_ns = snapshot.unix_ns.or_else(|| unix_ns(started_unix, &first, &snapshot));
        printer.interval(&setup, &snapshot)?;
    }
    printer.finish()
}

/// An older recording has only the second in which it began, perhaps in the middle of a run.
fn unix_ns(started_unix: u64, first: &Snapshot, snapshot: &Snapshot) -> Option<u64> {
    let began_ns = first.time_ns.saturating_sub(first.interval_ns);
    let started_ns = started_unix.checked_mul(1_000_000_000).filter(|ns| *ns > 0)?;
    started_ns.checked_add(snapshot.time_ns.saturating_sub(began_ns))
}

/// The monitor can begin to count threads or processes at any point of a recording.
fn any_interval(
    recording: &mut Recording,
    count: usize,
    has_rows: impl Fn(&Snapshot) -> bool,
) -> anyhow::Result<bool> {
    for index in 0..count {
        if has_rows(&recording.get(index)?.1) {
            return Ok(true);
        }
    }
    Ok(false)
}
