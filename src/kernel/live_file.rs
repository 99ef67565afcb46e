//! A file of procfs or sysfs that is read at every tick, and so stays open.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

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
