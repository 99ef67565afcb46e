//! Reads any interval of a recording.

use std::fs::{self, File};
use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};

use super::Origin;
use super::index::{Index, Shared};
use super::record::{MAGIC, PREAMBLE_BYTES, Version, kind};
use super::scan::{Scanner, Source};
use super::wire::{self, Unreadable};
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::{Snapshot, Thread};
use crate::error::UsageError;

pub struct Recording {
    name: String,
    scanner: Scanner,
    version: Version,
    origin: Origin,
    index: Index,
    warning: Option<String>,
    /// Those of the latest `get`, each with the record that it came from.
    setup: (Option<Shared>, Arc<Setup>),
    threads: (Option<Shared>, Arc<Vec<Thread>>),
}

impl Recording {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let name = path.display().to_string();
        let opened = open_file(path).and_then(|file| Self::load(&name, Box::new(file)));
        opened.map_err(|cause| unusable(&name, &cause))
    }

    pub fn from_bytes(
        name: &str,
        bytes: impl AsRef<[u8]> + Send + 'static,
    ) -> anyhow::Result<Self> {
        Self::load(name, Box::new(Cursor::new(bytes))).map_err(|cause| unusable(name, &cause))
    }

    fn load(name: &str, source: Box<dyn Source>) -> anyhow::Result<Self> {
        let mut scanner = Scanner::new(source)?;
        let version = read_version(&mut scanner)?;
        let index = Index::build(&mut scanner, version)?;
        scanner.forget_rejections();
        let origin = match scanner.find(PREAMBLE_BYTES)? {
            Some(first) if first.header.kind == kind::ORIGIN => {
                serde_json::from_slice(scanner.found_payload()).map_err(Unreadable::from)?
            }
            _ => Origin::default(),
        };
        let mut recording = Self {
            name: name.into(),
            scanner,
            version,
            origin,
            warning: index.warning(name),
            index,
            setup: Default::default(),
            threads: Default::default(),
        };
        recording.read(0)?;
        Ok(recording)
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The number of usable intervals, which is never 0.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.index.last().number + 1
    }

    /// When the first and the last interval end.
    pub fn span_ns(&self) -> (u64, u64) {
        (self.index.first().time_ns, self.index.last().time_ns)
    }

    /// Says so if a part of the file is damaged, missing or not read.
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    /// Intervals can be read in any order. Reading them in sequence is the cheapest.
    pub fn get(&mut self, index: usize) -> anyhow::Result<(Arc<Setup>, Snapshot)> {
        let read = self.read(index).with_context(|| format!("at interval {}", index + 1));
        read.map_err(|cause| unusable(&self.name, &cause))
    }

    /// The first interval that ends at or after `time_ns`, or else the last.
    pub fn index_at(&mut self, time_ns: u64) -> anyhow::Result<usize> {
        let place = self.index.place_at(&mut self.scanner, time_ns);
        Ok(place.map_err(|cause| unusable(&self.name, &cause))?.number)
    }

    fn read(&mut self, index: usize) -> anyhow::Result<(Arc<Setup>, Snapshot)> {
        ensure!(index < self.len(), "it has already ended");
        let place = self.index.place(&mut self.scanner, index)?;
        if let Some(record) = place.setup
            && place.setup != self.setup.0
        {
            let setup = wire::decode_setup(self.scanner.payload(record.at)?, self.version)?;
            self.setup = (place.setup, setup.into());
        }
        if place.threads != self.threads.0 {
            let threads = match place.threads {
                Some(record) => wire::decode_threads(self.scanner.payload(record.at)?)?,
                None => Vec::new(),
            };
            self.threads = (place.threads, threads.into());
        }
        let (setup, listed) = (&self.setup.1, &self.threads.1);
        let payload = self.scanner.payload(place.at)?;
        Ok((setup.clone(), wire::decode_interval(payload, self.version, setup, listed)?))
    }
}

fn open_file(path: &Path) -> anyhow::Result<File> {
    // Opening a pipe would wait for its writer.
    ensure!(
        fs::metadata(path)?.is_file(),
        "it is not a regular file; give the file that `pmcwatch record -o` wrote"
    );
    Ok(File::open(path)?)
}

fn read_version(scanner: &mut Scanner) -> anyhow::Result<Version> {
    let preamble = scanner.bytes(0, PREAMBLE_BYTES)?;
    let (magic, number) = preamble.split_at(preamble.len().min(MAGIC.len()));
    ensure!(MAGIC.starts_with(magic), "it is not a recording; `pmcwatch record -o FILE` makes one");
    let number = number.first_chunk().context("it ends before its first interval")?;
    let number = u32::from_le_bytes(*number);
    ensure!(number > 0, "its format version is damaged");
    let newer = || Unreadable::Newer(format!("format version {number}"));
    Ok(Version::from_number(number).ok_or_else(newer)?)
}

fn unusable(name: &str, cause: &anyhow::Error) -> anyhow::Error {
    UsageError(format!("cannot read the recording {name}: {cause:#}")).into()
}
