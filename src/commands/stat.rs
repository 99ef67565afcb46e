//! `pmcwatch stat`.

use std::path::PathBuf;

use super::counting::CountArgs;
use super::headless;
use super::printing::{PrintArgs, Printer};
use crate::report::stat::Format;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub count: CountArgs,
    #[command(flatten)]
    printing: PrintArgs,
    /// Write here, and not to stdout (or to stderr, when a command is launched)
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,
}

impl Args {
    /// Whether a flag asks for text, and so for no screen.
    pub fn wants_text(&self) -> bool {
        self.printing.any() || self.output.is_some()
    }
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let mut request = args.count.request()?;
    let schedule = args.count.schedule(None)?;
    let command = args.count.target.command();
    let intervals = schedule.interval.is_some();
    let options = args.printing.options(&request.target, intervals, args.count.rows)?;
    if request.functions.is_some() {
        options.format.require_room_for_functions()?;
    }
    // perf's formats have no place for it, and it costs more than the counters do.
    request.time_split = matches!(options.format, Format::Table | Format::Frames);
    let printer = Printer::open(options, args.output.as_deref(), command.is_some())?;
    headless::run(request, schedule, command, vec![Box::new(printer)])
}
