//! Failures that have an exit code of their own. Any other exits with 1.

use std::io::Write;

use crate::events::EventError;
use crate::text;

/// Wrong usage, or an unusable input file: exit code 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// A command that could not be started: 127 if it was not found and 126 otherwise, as in a shell.
#[derive(Debug, thiserror::Error)]
#[error("cannot run `{program}`: {cause}; {}", self.remedy())]
pub struct LaunchError {
    pub program: String,
    pub cause: std::io::Error,
}

impl LaunchError {
    fn remedy(&self) -> &'static str {
        match self.cause.raw_os_error() {
            Some(libc::EMFILE) => "raise the limit with `ulimit -n`",
            _ => "check its name, its permissions and PATH",
        }
    }
}

/// A benchmarked command that fails has not done its work. Its exit code is passed on.
#[derive(Debug, thiserror::Error)]
#[error("`{program}` exited with code {code}, so it cannot be timed: make it succeed{last_words}")]
pub struct CommandFailed {
    pub program: String,
    pub code: u8,
    pub last_words: String,
}

/// Says what went wrong, and gives the exit code.
pub fn report(failure: &anyhow::Error) -> u8 {
    if is_closed_pipe(failure) {
        return 0;
    }
    let lines: Vec<String> = format!("{failure:#}").lines().map(text::printable).collect();
    // With stderr gone too, the exit code is all that is left to tell.
    let _ = writeln!(std::io::stderr(), "pmcwatch: {}", lines.join("\n"));
    exit_code(failure)
}

pub fn exit_code(error: &anyhow::Error) -> u8 {
    match error.downcast_ref::<LaunchError>() {
        Some(launch) if launch.cause.kind() == std::io::ErrorKind::NotFound => 127,
        Some(_) => 126,
        None if error.is::<UsageError>() || error.is::<EventError>() => 2,
        None => error.downcast_ref::<CommandFailed>().map_or(1, |failed| failed.code),
    }
}

/// The reader of our output has had enough, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    causes.any(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe)
}
