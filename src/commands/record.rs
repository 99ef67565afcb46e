//! `pmcwatch record`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::counting::CountArgs;
use super::headless::{self, Consumer};
use super::printing::{PrintArgs, Printer, tell};
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Snapshot;
use crate::error::is_closed_pipe;
use crate::store::recording::Writer;
use crate::text::plural;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The file to record to
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Overwrite FILE if it exists
    #[arg(long)]
    force: bool,
    /// A few words that the replay's header shows
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    count: CountArgs,
    #[command(flatten)]
    printing: PrintArgs,
}

struct Recorder {
    writer: Writer,
    path: PathBuf,
    /// With an output flag, the figures are printed as well.
    printer: Option<Printer>,
    /// Without one, a line on stderr tells what was saved.
    reports: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let request = args.count.request()?;
    let schedule = args.count.schedule(Some(Duration::from_secs(1)))?;
    let command = args.count.target.command();
    let options = args.printing.options(&request.target, true, request.per_thread)?;
    let printer = args.printing.any().then(|| Printer::open(options, None, command.is_some()));
    let recorder = Recorder {
        writer: Writer::create(&args.output, args.force, args.note)?,
        path: args.output,
        reports: printer.is_none(),
        printer: printer.transpose()?,
    };
    headless::run(request, schedule, command, recorder)
}

impl Consumer for Recorder {
    fn sample(&mut self, setup: Arc<Setup>, sample: &Snapshot) -> anyhow::Result<()> {
        self.writer.append(&setup, sample)?;
        if self.reports && self.writer.intervals() == 1 {
            setup.notes.iter().for_each(|note| tell(&note.to_string()));
        }
        match self.printer.as_mut().map(|printer| printer.print(setup, sample)) {
            // The reader has had enough, but the recording goes on.
            Some(Err(failure)) if is_closed_pipe(&failure) => self.printer = None,
            printed => printed.unwrap_or(Ok(()))?,
        }
        Ok(())
    }

    fn finish(&mut self) -> anyhow::Result<()> {
        self.writer.finish()?;
        if self.reports {
            let (count, path) = (plural(self.writer.intervals(), "interval"), self.path.display());
            tell(&format!("recorded {count}; `pmcwatch replay {path}` opens the file"));
        }
        self.printer.as_mut().map_or(Ok(()), Printer::print_summary)
    }
}
