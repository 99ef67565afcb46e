//! A file that is opened before a run, and changed only once the run has something to say.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// A path that cannot be written fails before the target is launched, and a run that fails to
/// start neither empties an old file nor leaves a new one.
#[derive(Debug)]
pub struct OutputFile {
    file: File,
    path: PathBuf,
    created: bool,
    written: bool,
}

impl OutputFile {
    /// Without `replace`, an existing file gives `AlreadyExists`.
    pub fn open(path: &Path, replace: bool) -> io::Result<Self> {
        let (file, created) = match File::create_new(path) {
            Err(error) if replace && error.kind() == io::ErrorKind::AlreadyExists => {
                (OpenOptions::new().write(true).open(path)?, false)
            }
            new => (new?, true),
        };
        Ok(Self { file, path: path.into(), created, written: false })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Waits for the disk, which may only now turn out to be full.
    pub fn sync(&self) -> io::Result<()> {
        if self.file.metadata()?.is_file() { self.file.sync_data() } else { Ok(()) }
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.written && !self.created && self.file.metadata()?.is_file() {
            self.file.set_len(0)?;
        }
        self.written = true;
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        if self.created && !self.written {
            let _ = fs::remove_file(&self.path);
        }
    }
}
