//! Runs a program once: times it, and keeps the end of its output in case it fails.

use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::Signal;

use super::program::Program;
use crate::analysis::snapshot::CommandTimes;
use crate::error::{CommandFailed, LaunchError};
use crate::kernel::peak_memory::{self, Reaped};
use crate::kernel::process::{self, ProcessHandle};
use crate::probes::descendants;
use crate::sampler::OffspringWatch;

/// How soon a run notices that it should stop.
const POLL_PERIOD: Duration = Duration::from_millis(100);
/// How long a command gets to obey SIGTERM.
const GRACE: Duration = Duration::from_secs(1);
const SHOWN_BYTES: u64 = 4_000;
/// Saving more than this would add to a command's time.
const MOST_SAVED_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone, Copy)]
pub struct Usage {
    pub wall_ns: u64,
    pub peak_bytes: u64,
    pub times: CommandTimes,
    pub forked: bool,
}

pub struct Launcher {
    /// In memory, so that no run waits for a disk.
    output: File,
    /// The end of what this run has had cut from it.
    cut: Vec<u8>,
    has_overflowed: bool,
    discards_stdout: bool,
    /// Only a fork runs a script that has no `#!` line.
    needs_fork: bool,
    forks: bool,
}

impl Launcher {
    pub fn new() -> io::Result<Self> {
        let output = File::from(memfd_create(c"output", MFdFlags::MFD_CLOEXEC)?);
        fcntl(&output, FcntlArg::F_SETFL(OFlag::O_APPEND))?;
        Ok(Self {
            output,
            cut: Vec::new(),
            has_overflowed: false,
            discards_stdout: false,
            needs_fork: false,
            forks: true,
        })
    }

    /// Its ways change only here, so that all the runs of a round are treated alike.
    pub fn begin_round(&mut self, wants_fork: bool) {
        self.discards_stdout = self.has_overflowed;
        self.forks = wants_fork || self.needs_fork;
    }

    /// None if `go_on` has ended it.
    pub fn run(
        &mut self,
        program: &Program,
        mut watch: Option<&mut OffspringWatch>,
        go_on: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> anyhow::Result<Option<Usage>> {
        self.trim_output(0)?;
        self.cut.clear();
        let (child, started) = self.start(program)?;
        // Without a pidfd, `reap` does the waiting.
        if let Ok(exit) = ProcessHandle::open(child.id()) {
            while !has_exited(&exit, watch.as_deref_mut()) {
                if go_on().is_break() {
                    descendants::ask_to_end(Signal::SIGTERM, GRACE);
                    return Ok(None);
                }
                self.trim_output(MOST_SAVED_BYTES)?;
            }
        }
        let Reaped { status, peak_bytes, times } =
            peak_memory::reap(child).context("cannot wait for a command")?;
        let wall_ns = started.elapsed().as_nanos() as u64;
        // Ctrl-C reaches the command too, whose end is then no failure.
        if go_on().is_break() {
            return Ok(None);
        }
        if !status.success() {
            let code = process::exit_code(status);
            let last_words = self.last_words()?;
            bail!(CommandFailed { program: program.text.clone(), code, last_words });
        }
        self.trim_output(MOST_SAVED_BYTES)?;
        Ok(Some(Usage { wall_ns, peak_bytes, times, forked: self.forks }))
    }

    fn start(&mut self, program: &Program) -> anyhow::Result<(Child, Instant)> {
        let mut command = program.command();
        let stdout =
            if self.discards_stdout { Stdio::null() } else { self.output.try_clone()?.into() };
        command.stdin(Stdio::null()).stdout(stdout).stderr(self.output.try_clone()?);
        let spawned = if self.forks {
            peak_memory::use_fork(&mut command);
            process::restore_descriptor_limit(&mut command);
            let started = Instant::now();
            command.spawn().map(|child| (child, started))
        } else {
            process::with_original_descriptor_limit(|| {
                let started = Instant::now();
                command.spawn().map(|child| (child, started))
            })
        };
        match spawned {
            Err(_) if !self.forks => {
                (self.forks, self.needs_fork) = (true, true);
                self.start(program)
            }
            Err(cause) => bail!(LaunchError { program: program.text.clone(), cause }),
            Ok(started) => Ok(started),
        }
    }

    /// Empties the file if it holds more than `most_bytes`.
    fn trim_output(&mut self, most_bytes: u64) -> io::Result<()> {
        let length = self.output.metadata()?.len();
        if length > most_bytes {
            self.has_overflowed |= length > MOST_SAVED_BYTES;
            self.cut = self.end_of_file()?;
            self.output.set_len(0)?;
        }
        Ok(())
    }

    fn end_of_file(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; SHOWN_BYTES as usize];
        let start = self.output.metadata()?.len().saturating_sub(SHOWN_BYTES);
        let length = self.output.read_at(&mut bytes, start)?;
        bytes.truncate(length);
        Ok(bytes)
    }

    fn last_words(&self) -> io::Result<String> {
        let bytes = [self.cut.clone(), self.end_of_file()?].concat();
        let text =
            String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(SHOWN_BYTES as usize)..]);
        Ok(text.lines().map(|line| format!("\n  {}", line.replace('\t', "    "))).collect())
    }
}

/// Waits for up to a `POLL_PERIOD`.
fn has_exited(exit: &ProcessHandle, watch: Option<&mut OffspringWatch>) -> bool {
    match watch {
        Some(watch) => watch.wait(exit.as_fd(), Instant::now() + POLL_PERIOD),
        None => {
            let exit = PollFd::new(exit.as_fd(), PollFlags::POLLIN);
            poll(&mut [exit], POLL_PERIOD.as_millis() as u16) == Ok(1)
        }
    }
}
