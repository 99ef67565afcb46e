//! What `cost` and `overhead` share: their flags, the progress bar and Ctrl-C.

use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};

#[derive(Debug, clap::Args)]
pub struct BenchmarkArgs {
    /// Events in perf's syntax, separated by commas; repeatable
    #[arg(short, long = "event", value_name = "EVENTS")]
    pub events: Vec<String>,
    /// A directory of Intel's or perf's JSON event files
    /// [default: $XDG_DATA_HOME/pmcwatch/events]
    #[arg(long, value_name = "DIR")]
    pub event_dir: Option<PathBuf>,
    /// Pin the benchmark to this CPU
    #[arg(short = 'C', long)]
    pub cpu: Option<u32>,
    /// Print one JSON object
    #[arg(short, long)]
    pub json: bool,
}

/// A bar on stderr, if that is a terminal. It has no thread, so it draws only when the probe asks.
pub struct Progress {
    bar: ProgressBar,
    signal: Arc<AtomicUsize>,
}

impl Progress {
    const STEPS: u64 = 1_000;

    pub fn start(activity: &'static str) -> io::Result<Self> {
        let signal = Arc::new(AtomicUsize::new(0));
        for caught in [SIGINT, SIGTERM] {
            signal_hook::flag::register_usize(caught, signal.clone(), caught as usize)?;
        }
        let style = ProgressStyle::with_template("{msg} {wide_bar:.cyan} {percent:>3}% {elapsed} ");
        let bar = ProgressBar::new(Self::STEPS)
            .with_style(style.expect("the template is valid"))
            .with_message(activity)
            .with_finish(ProgressFinish::AndClear);
        Ok(Self { bar, signal })
    }

    /// Says whether the probe should go on.
    pub fn show(&self, fraction: f64) -> ControlFlow<()> {
        self.bar.set_position((fraction * Self::STEPS as f64) as u64);
        if self.exit_code() == 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    /// Clears the bar, and gives 0, or 128 and the signal that cut the run short.
    pub fn finish(self) -> u8 {
        self.exit_code()
    }

    fn exit_code(&self) -> u8 {
        match self.signal.load(Ordering::Relaxed) {
            0 => 0,
            signal => 128 + signal as u8,
        }
    }
}
