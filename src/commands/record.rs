//! `pmcwatch record`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::counting::CountArgs;
use super::headless::{self, Output};
use super::printing::{PrintArgs, Printer, tell};
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Snapshot;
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
    /// No figures are printed, so stderr gets the run's notes and a line on what was saved.
    reports: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let request = args.count.request()?;
    let schedule = args.count.schedule(Some(Duration::from_secs(1)))?;
    let command = args.count.target.command();
    let options = args.printing.options(&request.target, true, args.count.rows)?;
    let prints = args.printing.any();
    let writer = Writer::create(&args.output, args.force, args.note)?;
    let mut outputs: Vec<Box<dyn Output>> =
        vec![Box::new(Recorder { writer, path: args.output, reports: !prints })];
    if prints {
        outputs.push(Box::new(Printer::open(options, None, command.is_some())?));
    }
    headless::run(request, schedule, command, outputs)
}

impl Output for Recorder {
    fn interval(&mut self, setup: &Arc<Setup>, snapshot: &Snapshot) -> anyhow::Result<()> {
        self.writer.append(setup, snapshot)?;
        if self.reports && self.writer.intervals() == 1 {
            for note in &setup.notes {
                tell(&note.to_string());
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> anyhow::Result<()> {
        self.writer.finish()?;
        if self.reports {
            let (count, path) = (plural(self.writer.intervals(), "interval"), self.path.display());
            tell(&format!("recorded {count}; `pmcwatch replay {path}` opens the file"));
        }
        Ok(())
    }
}
