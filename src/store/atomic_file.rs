//! A file that is replaced whole, so that a reader sees the old one or the new one.

use std::fmt::Display;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use tempfile::NamedTempFile;

use crate::error::UsageError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    SurvivesCrash,
    /// For a file that is soon written again.
    Cached,
}

#[derive(Debug)]
pub struct AtomicFile {
    /// With links followed, so that saving through one keeps it.
    path: PathBuf,
}

impl AtomicFile {
    pub fn new(path: &Path) -> Self {
        Self { path: resolved(path) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is(&self, path: &Path) -> bool {
        resolved(path) == self.path
    }

    pub fn refusal(&self, problem: impl Display) -> UsageError {
        let path = self.path.display();
        UsageError(format!("will not save to {path}: {problem}; choose another name or place"))
    }

    /// Passes if nothing is there, or a writable file to which `objection` has none.
    pub fn vet(&self, objection: impl FnOnce(&Path) -> Option<String>) -> Result<(), UsageError> {
        let names_a_directory = self.path.as_os_str().as_encoded_bytes().ends_with(b"/");
        match fs::symlink_metadata(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !names_a_directory => Ok(()),
            Err(error) => Err(self.refusal(error)),
            Ok(found) if !found.is_file() => Err(self.refusal("it is not a regular file")),
            Ok(_) => match objection(&self.path) {
                Some(problem) => Err(self.refusal(problem)),
                // Renaming over it would work, but that is not what its owner meant.
                None => access(&self.path, AccessFlags::W_OK)
                    .map_err(|_| self.refusal("it is write-protected")),
            },
        }
    }

    pub fn vet_directory(&self) -> Result<(), UsageError> {
        self.scratch().map(drop).map_err(|error| {
            let cause = io::Error::from(error.kind());
            self.refusal(format!("no file can be made in its directory ({cause})"))
        })
    }

    pub fn replace(&self, bytes: &[u8], durability: Durability) -> io::Result<()> {
        let mut scratch = self.scratch()?;
        if let Ok(old) = fs::metadata(&self.path) {
            scratch.as_file().set_permissions(old.permissions())?;
        }
        scratch.as_file_mut().write_all(bytes)?;
        if durability == Durability::SurvivesCrash {
            scratch.as_file().sync_all()?;
        }
        scratch.persist(&self.path)?;
        Ok(())
    }

    fn scratch(&self) -> io::Result<NamedTempFile> {
        tempfile::Builder::new()
            .prefix(".pmcwatch-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(directory_of(&self.path))
    }
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The same for every spelling of a file, whether it exists yet or not.
fn resolved(path: &Path) -> PathBuf {
    let to_be_made = || {
        let name = path.file_name()?;
        // `missing/` and `missing/.` have a name too, but mean a directory.
        path.as_os_str().as_encoded_bytes().strip_suffix(name.as_encoded_bytes())?;
        Some(fs::canonicalize(directory_of(path)).ok()?.join(name))
    };
    fs::canonicalize(path).ok().or_else(to_be_made).unwrap_or_else(|| path.into())
}
