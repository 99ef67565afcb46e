//! Files of procfs and sysfs that are read again and again, with few system calls.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// These files have no size to go by, so `fs::read` would take one in up to eight pieces.
pub fn read_once(path: impl AsRef<Path>) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(4096);
    File::open(path)?.take(u64::MAX).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// One that is read at every tick, and so stays open.
#[derive(Debug)]
pub struct LiveFile {
    file: File,
    buffer: Vec<u8>,
}

impl LiveFile {
    /// Only the first `limit` bytes are ever read.
    pub fn open(path: &str, limit: usize) -> io::Result<Self> {
        let named = |error: io::Error| io::Error::other(format!("cannot open {path}: {error}"));
        Ok(Self { file: File::open(path).map_err(named)?, buffer: vec![0; limit] })
    }

    /// Its present text, in one system call.
    pub fn read(&mut self) -> &str {
        let length = self.file.read_at(&mut self.buffer, 0).unwrap_or(0);
        str::from_utf8(&self.buffer[..length]).unwrap_or_default()
    }
}
