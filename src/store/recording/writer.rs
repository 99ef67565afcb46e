//! Appends to a recording. Nothing that was written is ever rewritten.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;

use super::record::{self, MAGIC, VERSION, kind};
use super::{Origin, interval};
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::{Snapshot, Thread};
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
    /// Thread changes that intervals have spelt out since the last full list.
    changes: usize,
    time_ns: u64,
    intervals: usize,
    /// A write failed, and a reader could not find whatever followed it.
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
        let mut pending = [MAGIC.as_slice(), &VERSION.to_le_bytes()].concat();
        record::push(&mut pending, kind::ORIGIN, 0, &serde_json::to_vec(&Origin::here(note)?)?)?;
        Ok(Self {
            file,
            pending,
            setup: None,
            listed: Arc::default(),
            changes: 0,
            time_ns: 0,
            intervals: 0,
            torn: false,
        })
    }

    /// Hands the interval to the kernel in one write, so that a kill cannot lose it.
    pub fn append(&mut self, setup: &Arc<Setup>, sample: &Snapshot) -> anyhow::Result<()> {
        self.time_ns = self.time_ns.max(sample.time_ns);
        if !self.setup.as_ref().is_some_and(|old| Arc::ptr_eq(old, setup) || old == setup) {
            self.push(kind::SETUP, &serde_json::to_vec(setup)?)?;
        }
        self.setup = Some(setup.clone());
        // A new list pays once the changes to the old one have cost as much.
        if let Some(own) = sample.per_thread.as_ref().filter(|_| self.changes >= self.listed.len())
            && own.threads != self.listed
        {
            self.push(kind::THREADS, &interval::encode_threads(&own.threads)?)?;
            (self.listed, self.changes) = (own.threads.clone(), 0);
        }
        let (payload, changes) = interval::encode(sample, &self.listed)?;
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
