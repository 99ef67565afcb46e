//! Appends to a recording. Nothing that was written is ever rewritten.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;

use super::Origin;
use super::record::{self, kind};
use super::wire::{self, Links};
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::{PerThread, Snapshot, Thread};
use crate::error::UsageError;
use crate::store::output_file::OutputFile;
use crate::text;

#[derive(Debug)]
pub struct Writer {
    file: OutputFile,
    /// What goes out with the next write.
    pending: Vec<u8>,
    setup: Option<Arc<Setup>>,
    listed: Arc<Vec<Thread>>,
    links: Links,
    /// Changes to the threads that intervals have stored since the last full list.
    changes: usize,
    time_ns: u64,
    intervals: usize,
    /// A write failed, and later intervals may depend on a record that it lost.
    torn: bool,
}

impl Writer {
    /// An old file stays as it is until there is an interval to put in its place.
    pub fn create(path: &Path, force: bool, note: Option<String>) -> anyhow::Result<Self> {
        let name = path.display();
        let file = match OutputFile::open(path, force) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let remedy = "choose another name, or add --force to overwrite it";
                return Err(UsageError(format!("{name} exists: {remedy}")).into());
            }
            opened => opened.with_context(|| format!("cannot write to {name}"))?,
        };
        let mut writer = Self {
            file,
            pending: record::preamble(),
            setup: None,
            listed: Arc::default(),
            links: Links::default(),
            changes: 0,
            time_ns: 0,
            intervals: 0,
            torn: false,
        };
        writer.push_twice(kind::ORIGIN, &serde_json::to_vec(&Origin::here(note)?)?)?;
        Ok(writer)
    }

    /// Hands the interval to the kernel in one write, so that a kill cannot lose it.
    pub fn append(&mut self, setup: &Arc<Setup>, snapshot: &Snapshot) -> anyhow::Result<()> {
        self.time_ns = self.time_ns.max(snapshot.time_ns);
        if !self.setup.as_ref().is_some_and(|old| Arc::ptr_eq(old, setup) || old == setup) {
            self.links.setup = self.push_twice(kind::SETUP, &wire::encode_setup(setup)?)?;
        }
        self.setup = Some(setup.clone());
        // A new list pays once the changes to the old one have cost as much.
        if let Some(PerThread { threads, .. }) = &snapshot.per_thread
            && self.changes >= self.listed.len()
            && *threads != self.listed
        {
            self.links.threads = self.push_twice(kind::THREADS, &wire::encode_threads(threads)?)?;
            (self.listed, self.changes) = (threads.clone(), 0);
        }
        let (payload, changes) = wire::encode_interval(snapshot, self.links, &self.listed)?;
        self.changes += changes;
        self.push(kind::INTERVAL, &payload)?;
        self.flush()?;
        self.intervals += 1;
        Ok(())
    }

    pub fn intervals(&self) -> usize {
        self.intervals
    }

    /// Marks the recording as whole, and waits for the disk.
    pub fn finish(&mut self) -> anyhow::Result<()> {
        if self.intervals == 0 {
            return Ok(());
        }
        self.push(kind::END, &[])?;
        self.flush()?;
        self.file.sync().with_context(|| self.failure())
    }

    fn push(&mut self, kind: u8, payload: &[u8]) -> anyhow::Result<()> {
        record::push(&mut self.pending, kind, self.time_ns, payload).with_context(|| self.failure())
    }

    /// For a record that others depend on, so that damage to one copy costs nothing. Gives the
    /// payload's checksum.
    fn push_twice(&mut self, kind: u8, payload: &[u8]) -> anyhow::Result<u32> {
        self.push(kind, payload)?;
        self.push(kind, payload)?;
        Ok(crc32fast::hash(payload))
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        let pending = std::mem::take(&mut self.pending);
        anyhow::ensure!(!self.torn, self.failure());
        let written = self.file.write_all(&pending);
        self.torn = written.is_err();
        written.with_context(|| self.failure())
    }

    fn failure(&self) -> String {
        let kept = text::plural(self.intervals, "interval");
        format!("cannot write to {}, which keeps {kept}", self.file.path().display())
    }
}
