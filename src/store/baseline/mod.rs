//! Baselines: one run of `check`, as JSON.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::error::UsageError;
use crate::probes::check::run::Run;

const FORMAT: &str = "pmcwatch-baseline";
const VERSION: u64 = 1;
/// A server with hundreds of uncore PMUs needs a tenth of this.
pub const MAX_BYTES: u64 = 4 << 20;
/// Room for 64 commands and for eight core types, with plenty to spare.
const MAX_ROWS: usize = 1_000;

#[derive(Serialize)]
struct Saved<'a> {
    format: &'a str,
    version: u64,
    #[serde(flatten)]
    run: &'a Run,
}

/// What every version begins with.
#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("it is empty")]
    Empty,
    #[error("it is not a pmcwatch baseline")]
    Foreign,
    #[error("it is larger than {} MiB, so it is not a pmcwatch baseline", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it is a baseline of version {0}, and this pmcwatch reads up to version {VERSION}")]
    Newer(u64),
    #[error("it is a damaged baseline ({0})")]
    Damaged(String),
    #[error("{0}")]
    Unreadable(#[from] io::Error),
}

pub fn encode(run: &Run) -> serde_json::Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec_pretty(&Saved { format: FORMAT, version: VERSION, run })?;
    bytes.push(b'\n');
    Ok(bytes)
}

pub fn decode(bytes: &[u8]) -> Result<Run, Unusable> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let damaged = |error: serde_json::Error| Unusable::Damaged(error.to_string());
    match serde_json::from_str::<Header>(&text) {
        _ if bytes.is_empty() => return Err(Unusable::Empty),
        Ok(header) if header.format != FORMAT => return Err(Unusable::Foreign),
        Ok(Header { version: 0, .. }) => return Err(Unusable::Damaged("its version is 0".into())),
        Ok(Header { version, .. }) if version > VERSION => return Err(Unusable::Newer(version)),
        Ok(_) if malformed => return Err(Unusable::Damaged("it is not valid Unicode".into())),
        Ok(_) => {}
        Err(error) if text.contains(&format!("\"{FORMAT}\"")) => return Err(damaged(error)),
        Err(_) => return Err(Unusable::Foreign),
    }
    let run: Run = serde_json::from_str(&text).map_err(damaged)?;
    if run.costs.len().max(run.checks.len()) > MAX_ROWS {
        return Err(Unusable::Damaged(format!("it has over {MAX_ROWS} checks or costs")));
    }
    // Against either of these, any kernel would pass.
    if run.costs.is_empty() || run.checks.is_empty() {
        return Err(Unusable::Damaged("its checks or its costs are missing".into()));
    }
    let impossible = run.costs.iter().find(|cost| match cost.timing {
        Some(timing) => !timing.is_possible(),
        None => cost.reason.is_none(),
    });
    match impossible {
        Some(cost) => Err(Unusable::Damaged(format!("{} has no possible timing", cost.title()))),
        None => Ok(run),
    }
}

fn read(path: &Path) -> Result<Run, Unusable> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES { Err(Unusable::TooLarge) } else { decode(&bytes) }
}

pub fn load(path: &Path) -> Result<Run, UsageError> {
    read(path).map_err(|problem| {
        let remedy = match problem {
            Unusable::Newer(_) => "upgrade pmcwatch",
            Unusable::Damaged(_) => "restore it from a copy, or save a new one under another name",
            _ => "give a file that `pmcwatch check --save FILE` wrote",
        };
        UsageError(format!("cannot compare with {}: {problem}; {remedy}", path.display()))
    })
}

/// A place where a baseline may go: nothing is there but an empty file or another baseline.
#[derive(Debug)]
pub struct Destination {
    /// With links followed, so that saving through one keeps it.
    path: PathBuf,
}

impl Destination {
    /// Finds out before anything is measured whether saving can work.
    pub fn new(path: &Path) -> Result<Self, UsageError> {
        let destination = Self { path: fs::canonicalize(path).unwrap_or_else(|_| path.into()) };
        destination.vet()?;
        destination.scratch().map_err(|error| {
            let cause = io::Error::from(error.kind());
            destination.refusal(format!("no file can be made in its directory ({cause})"))
        })?;
        Ok(destination)
    }

    pub fn is(&self, path: &Path) -> bool {
        fs::canonicalize(path).is_ok_and(|path| path == self.path)
    }

    fn refusal(&self, problem: impl std::fmt::Display) -> UsageError {
        let path = self.path.display();
        UsageError(format!("will not save to {path}: {problem}; choose another name or place"))
    }

    fn vet(&self) -> Result<(), UsageError> {
        let names_a_directory = self.path.as_os_str().as_encoded_bytes().ends_with(b"/");
        match fs::symlink_metadata(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !names_a_directory => Ok(()),
            Err(error) => Err(self.refusal(error)),
            Ok(found) if !found.is_file() => Err(self.refusal("it is not a regular file")),
            Ok(_) => match read(&self.path) {
                // Renaming over it would work, but that is not what its owner meant.
                Ok(_) | Err(Unusable::Empty) => access(&self.path, AccessFlags::W_OK)
                    .map_err(|_| self.refusal("it is write-protected")),
                Err(problem) => Err(self.refusal(problem)),
            },
        }
    }

    fn scratch(&self) -> io::Result<NamedTempFile> {
        let directory = self.path.parent().filter(|parent| !parent.as_os_str().is_empty());
        tempfile::Builder::new()
            .prefix(".pmcwatch-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(directory.unwrap_or(Path::new(".")))
    }

    /// A reader sees the old file or the new one, even after a crash.
    pub fn save(&self, run: &Run) -> anyhow::Result<()> {
        self.vet()?;
        let bytes = encode(run)?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(self.refusal("the timed commands are too long for a baseline").into());
        }
        let write = || -> io::Result<()> {
            let mut scratch = self.scratch()?;
            if let Ok(old) = fs::metadata(&self.path) {
                scratch.as_file().set_permissions(old.permissions())?;
            }
            scratch.as_file_mut().write_all(&bytes)?;
            scratch.as_file().sync_all()?;
            scratch.persist(&self.path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot save {}, which is unchanged", self.path.display()))
    }
}
