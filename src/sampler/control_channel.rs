//! perf's `--control`: a program says when to count, and waits for the answer.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::PathBuf;

use crate::error::UsageError;
use crate::kernel::inherited;

/// perf sends the string's final NUL too, and its clients read all five bytes.
const ACKNOWLEDGEMENT: &[u8] = b"ack\n\0";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ControlEnds {
    pub commands: Endpoint,
    pub answers: Option<Endpoint>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Endpoint {
    Fifo(PathBuf),
    Descriptor(RawFd),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ControlCommand {
    Enable,
    Disable,
    Ping,
    Unknown(String),
}

impl Endpoint {
    fn open(&self) -> Result<File, UsageError> {
        match self {
            Self::Descriptor(number) => inherited::duplicate(*number).map_err(|_| {
                UsageError(format!(
                    "--control: descriptor {number} is not open; open it, as with `{number}<>FIFO`"
                ))
            }),
            Self::Fifo(path) => {
                // With both ends open, it waits for no writer and never ends.
                let mut options = File::options();
                let opened =
                    options.read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path);
                let checked = opened.and_then(|file| {
                    let is_fifo = file.metadata()?.file_type().is_fifo();
                    if is_fifo { Ok(file) } else { Err(io::Error::other("it is not a FIFO")) }
                });
                checked.map_err(|cause| {
                    let path = path.display();
                    UsageError(format!(
                        "--control cannot use {path}: {cause}; make it with `mkfifo`"
                    ))
                })
            }
        }
    }
}

#[derive(Debug)]
pub struct ControlChannel {
    /// None once its last writer has gone.
    commands: Option<File>,
    answers: Option<File>,
}

impl ControlChannel {
    pub fn open(ends: &ControlEnds) -> Result<Self, UsageError> {
        let commands = Some(ends.commands.open()?);
        Ok(Self { commands, answers: ends.answers.as_ref().map(Endpoint::open).transpose()? })
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.commands.as_ref().map(File::as_fd)
    }

    /// For when the descriptor is readable.
    pub fn receive(&mut self) -> Vec<ControlCommand> {
        let Some(commands) = &mut self.commands else { return Vec::new() };
        // All that a pipe holds, so that no command is cut in two.
        let mut bytes = vec![0; 64 * 1024];
        match commands.read(&mut bytes) {
            Ok(length @ 1..) => return parse(&bytes[..length]),
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Ok(0) | Err(_) => self.commands = None,
        }
        Vec::new()
    }

    /// A program that no longer listens is no reason to stop counting it.
    pub fn acknowledge(&mut self) {
        if let Some(answers) = &mut self.answers {
            let _ = answers.write_all(ACKNOWLEDGEMENT);
        }
    }
}

/// Clients end a command with a line break, a NUL, both or neither.
fn parse(bytes: &[u8]) -> Vec<ControlCommand> {
    let text = String::from_utf8_lossy(bytes);
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\0']).map(str::trim);
    let commands = lines.filter(|line| !line.is_empty()).map(|line| match line {
        "enable" => ControlCommand::Enable,
        "disable" => ControlCommand::Disable,
        "ping" => ControlCommand::Ping,
        other => ControlCommand::Unknown(other.chars().take(40).collect()),
    });
    commands.collect()
}

#[cfg(test)]
mod tests {
    use super::ControlCommand::{Disable, Enable, Ping, Unknown};
    use super::*;

    #[test]
    fn commands_are_read_however_clients_end_them() {
        let mut random = fastrand::Rng::with_seed(1);
        let known = [("enable", Enable), ("disable", Disable), ("ping", Ping)];
        let endings = ["\n", "\0", "\n\0", "\r\n", " \n\n"];
        for _ in 0..500 {
            let (mut text, mut sent) = (String::new(), Vec::new());
            for _ in 0..random.usize(..6) {
                let (word, command) = random.choice(&known).unwrap();
                text.extend([word, random.choice(endings).unwrap()]);
                sent.push(command.clone());
            }
            assert_eq!(parse(text.as_bytes()), sent, "{text:?}");
        }
        assert_eq!(parse(b"enable"), [Enable]);
        assert_eq!(parse(b"enable cycles\n"), [Unknown("enable cycles".into())]);
    }
}
