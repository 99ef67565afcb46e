//! Where `stat` prints: a file, a descriptor, a standard stream or nowhere.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::RawFd;
use std::path::PathBuf;

use anyhow::Context;

use super::printing::Stream;
use crate::error::UsageError;
use crate::kernel::inherited;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct DestinationArgs {
    /// Write here, and not to stdout (or to stderr, when a command is launched)
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add to the end of the file of -o or --log-fd
    #[arg(long)]
    append: bool,
    /// Write to this open file descriptor
    #[arg(long, value_name = "FD", conflicts_with = "output")]
    #[arg(value_parser = clap::value_parser!(RawFd).range(0..))]
    log_fd: Option<RawFd>,
    /// Print no figures and no warnings
    #[arg(short, long)]
    pub quiet: bool,
}

impl DestinationArgs {
    pub fn any(&self) -> bool {
        self.output.is_some() || self.log_fd.is_some() || self.quiet
    }

    /// As in perf, the file `-` is the usual stream.
    pub fn file(&self) -> Option<&PathBuf> {
        self.output.as_ref().filter(|path| path.as_os_str() != "-")
    }

    /// `usually_stderr` holds if no flag names another place.
    pub fn open(&self, usually_stderr: bool) -> anyhow::Result<Stream> {
        match (self.file(), self.log_fd) {
            (Some(path), _) if self.append => {
                let name = path.display().to_string();
                let file = File::options().append(true).create(true).open(path);
                Ok(Stream::new(file.with_context(|| format!("cannot write to {name}"))?, name))
            }
            (_, Some(2)) => Stream::open(None, true),
            (_, Some(number)) => {
                Ok(Stream::new(self.descriptor(number)?, format!("descriptor {number}")))
            }
            (file, None) => Stream::open(file.map(PathBuf::as_path), usually_stderr),
        }
    }

    fn descriptor(&self, number: RawFd) -> Result<File, UsageError> {
        let checked = inherited::duplicate(number).and_then(|mut file| {
            // Writing nothing still fails on a descriptor that is open for reading only.
            let _ = file.write(&[])?;
            if self.append && file.metadata()?.is_file() {
                io::Seek::seek(&mut file, io::SeekFrom::End(0))?;
            }
            Ok(file)
        });
        checked.map_err(|cause| {
            UsageError(format!(
                "--log-fd cannot write to descriptor {number}: {cause}; open it, as with `{number}>FILE`"
            ))
        })
    }
}
