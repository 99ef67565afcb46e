//! The flags that say how figures are printed, and the stream that they go to.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;

use super::counting::RowArgs;
use super::headless::Output;
use crate::analysis::setup::{Setup, Target};
use crate::analysis::snapshot::Snapshot;
use crate::error::UsageError;
use crate::kernel::host;
use crate::report::stat::{Format, Options, Printed, Report};
use crate::store::output_file::OutputFile;
use crate::text::printable;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct PrintArgs {
    /// Print a table for people to read
    #[arg(long, group = "format")]
    table: bool,
    /// Print one JSON object per interval, with every figure and its state
    #[arg(long, group = "format")]
    frames: bool,
    /// Print perf's CSV with this separator, as in -x,
    #[arg(short = 'x', long, value_name = "SEP", group = "format", value_parser = parse_separator)]
    field_separator: Option<String>,
    /// Print perf's JSON, one object per event
    #[arg(short, long, alias = "json-output", group = "format")]
    json: bool,
    /// Also give each CPU by itself; needs -a, -C or -G
    #[arg(short = 'A', long = "no-aggr", conflicts_with = "per_thread")]
    per_cpu: bool,
    /// After the last interval, print the whole run
    #[arg(long)]
    summary: bool,
}

impl PrintArgs {
    /// Whether any of the flags was given.
    pub fn any(&self) -> bool {
        self.table || self.per_cpu || self.summary || self.format() != Format::Table
    }

    fn format(&self) -> Format {
        match &self.field_separator {
            Some(separator) => Format::Csv(separator.clone()),
            None if self.json => Format::Json,
            None if self.frames => Format::Frames,
            None => Format::Table,
        }
    }

    pub fn options(
        &self,
        target: &Target,
        intervals: bool,
        rows: RowArgs,
    ) -> Result<Options, UsageError> {
        let RowArgs { per_thread, per_process, per_cgroup } = rows;
        let kinds = [per_thread, per_process, per_cgroup, self.per_cpu];
        let is_perf = matches!(self.format(), Format::Csv(_) | Format::Json);
        if is_perf && kinds.iter().filter(|wanted| **wanted).count() > 1 {
            let remedy = "-x and -j have room for one kind of row: keep one of --per-thread, \
                          --per-process, --per-cgroup and -A, or use --frames";
            return Err(UsageError(remedy.into()));
        }
        if self.per_cpu && !target.is_per_cpu() {
            let remedy = "-A needs a run that counts CPUs: use -a, -C or -G, or else --per-thread";
            return Err(UsageError(remedy.into()));
        }
        Ok(Options {
            format: self.format(),
            intervals,
            summary: self.summary && intervals,
            per_thread,
            per_process,
            per_cgroup,
            per_cpu: self.per_cpu,
            host: host::name(),
            ..Options::default()
        })
    }
}

fn parse_separator(text: &str) -> Result<String, String> {
    match text {
        "\\t" => Ok("\t".into()),
        _ if text.is_empty() || text.contains(['"', '\n', '\r']) => {
            Err("give a separator such as , or ';' that holds no quote or line break".into())
        }
        _ => Ok(text.into()),
    }
}

/// A remark on stderr. Without stderr the run is still worth having.
pub fn tell(remark: &str) {
    let _ = io::stderr().write_all(format!("pmcwatch: {}\n", printable(remark)).as_bytes());
}

/// A report on its way to a stream, with one write for each interval.
pub struct Printer {
    report: Report,
    stream: Stream,
}

struct Stream {
    out: Box<dyn Write + Send>,
    name: String,
}

impl Printer {
    /// A launched command keeps stdout for itself. As in perf, the file `-` is the usual stream.
    pub fn open(options: Options, file: Option<&Path>, launches: bool) -> anyhow::Result<Self> {
        let file = file.filter(|path| path.as_os_str() != "-");
        let stream = match file {
            Some(path) => {
                let name = path.display().to_string();
                let file = OutputFile::open(path, true)
                    .with_context(|| format!("cannot write to {name}"))?;
                Stream { out: Box::new(file), name }
            }
            None if launches => Stream { out: Box::new(io::stderr()), name: "stderr".into() },
            None => Stream { out: Box::new(io::stdout()), name: "stdout".into() },
        };
        let on_stderr = launches && file.is_none();
        Ok(Self { report: Report::new(Options { on_stderr, ..options }), stream })
    }
}

impl Output for Printer {
    fn interval(&mut self, setup: &Arc<Setup>, snapshot: &Snapshot) -> anyhow::Result<()> {
        self.stream.write(&self.report.interval(setup.clone(), snapshot)?)
    }

    fn finish(&mut self) -> anyhow::Result<()> {
        match self.report.summary()? {
            Some(summary) => self.stream.write(&summary),
            None => Ok(()),
        }
    }
}

impl Stream {
    fn write(&mut self, printed: &Printed<'_>) -> anyhow::Result<()> {
        for warning in &printed.warnings {
            tell(warning);
        }
        self.out.write_all(printed.text).with_context(|| format!("cannot write to {}", self.name))
    }
}
