//! `-v`: a log of each `perf_event_open` and each layout decision, for bug reports.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Instant;

use log::{LevelFilter, Log, Metadata, Record};

use crate::text::printable;

struct Logger {
    started: Instant,
    /// Without a file, the log goes to stderr.
    file: OnceLock<(File, PathBuf)>,
}

static LOGGER: OnceLock<Logger> = OnceLock::new();

pub fn start() {
    let logger = LOGGER.get_or_init(|| Logger { started: Instant::now(), file: OnceLock::new() });
    if log::set_logger(logger).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
}

/// For a screen, which a line on stderr would spoil. Does nothing unless the log has started.
pub fn divert_to_file() -> anyhow::Result<()> {
    if let Some(logger) = LOGGER.get() {
        let file = tempfile::Builder::new().prefix("pmcwatch-").suffix(".log").tempfile()?;
        let _ = logger.file.set(file.keep()?);
    }
    Ok(())
}

/// Where the log has been diverted to.
pub fn file() -> Option<PathBuf> {
    LOGGER.get()?.file.get().map(|(_, path)| path.clone())
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let seconds = self.started.elapsed().as_secs_f64();
        let line = format!("[{seconds:10.6}] {}\n", printable(&record.args().to_string()));
        // A log that cannot be written must not end the run.
        let _ = match self.file.get() {
            Some((file, _)) => (&*file).write_all(line.as_bytes()),
            None => io::stderr().write_all(line.as_bytes()),
        };
    }

    fn flush(&self) {}
}
