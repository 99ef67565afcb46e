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
    pub table: bool,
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

/// Reports on their way to a stream, with one write for each interval.
pub struct Printer {
    /// One, or one for each cgroup of a list, in the order of their setups' serials.
    reports: Vec<Report>,
    stream: Stream,
}

pub struct Stream {
    /// None if nothing is to be printed, not even warnings.
    out: Option<Box<dyn Write + Send>>,
    name: String,
    is_stderr: bool,
    /// For the first write.
    preamble: String,
}

impl Printer {
    /// A launched command keeps stdout for itself.
    pub fn open(options: Options, file: Option<&Path>, launches: bool) -> anyhow::Result<Self> {
        Ok(Self::new(vec![options], Stream::open(file, launches)?))
    }

    pub fn new(options: Vec<Options>, stream: Stream) -> Self {
        let report = |options| Report::new(Options { on_stderr: stream.is_stderr, ..options });
        Self { reports: options.into_iter().map(report).collect(), stream }
    }

    pub fn reports(&mut self) -> &mut [Report] {
        &mut self.reports
    }
}

impl Output for Printer {
    fn interval(&mut self, setup: &Arc<Setup>, snapshot: &Snapshot) -> anyhow::Result<()> {
        let position = (setup.serial as usize).min(self.reports.len() - 1);
        self.stream.write(&self.reports[position].interval(setup.clone(), snapshot)?)
    }

    fn finish(&mut self) -> anyhow::Result<()> {
        for report in &mut self.reports {
            if let Some(summary) = report.summary()? {
                self.stream.write(&summary)?;
            }
        }
        Ok(())
    }
}

impl Stream {
    pub fn new(out: impl Write + Send + 'static, name: String) -> Self {
        Self { out: Some(Box::new(out)), name, ..Self::nowhere() }
    }

    pub fn nowhere() -> Self {
        Self { out: None, name: String::new(), is_stderr: false, preamble: String::new() }
    }

    /// As in perf, the file `-` is the usual stream.
    pub fn open(file: Option<&Path>, usually_stderr: bool) -> anyhow::Result<Self> {
        Ok(match file.filter(|path| path.as_os_str() != "-") {
            Some(path) => {
                let name = path.display().to_string();
                let file = OutputFile::open(path, true)
                    .with_context(|| format!("cannot write to {name}"))?;
                Self::new(file, name)
            }
            None if usually_stderr => {
                Self { is_stderr: true, ..Self::new(io::stderr(), "stderr".into()) }
            }
            None => Self::new(io::stdout(), "stdout".into()),
        })
    }

    pub fn begin_with(&mut self, preamble: String) {
        self.preamble = preamble;
    }

    fn write(&mut self, printed: &Printed<'_>) -> anyhow::Result<()> {
        let Some(out) = &mut self.out else { return Ok(()) };
        for warning in &printed.warnings {
            tell(warning);
        }
        let written = out.write_all(std::mem::take(&mut self.preamble).as_bytes());
        let written = written.and_then(|()| out.write_all(printed.text));
        written.with_context(|| format!("cannot write to {}", self.name))
    }
}
