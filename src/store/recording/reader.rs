//! Reads any interval of a recording, in memory that does not grow with its length.

use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};

use super::record::{HEADER_BYTES, Header, MAGIC, PREAMBLE_BYTES, VERSION, kind};
use super::{Origin, interval, setup};
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::{Snapshot, Thread};
use crate::error::UsageError;
use crate::text;

/// When the index is full, it drops every other entry.
const MAX_MARKS: usize = 4096;

trait Source: Read + Seek + Send {}

impl<T: Read + Seek + Send> Source for T {}

/// An interval's record, and those in force there.
#[derive(Debug, Clone, Copy, Default)]
struct Place {
    index: usize,
    at: u64,
    /// Of the record after it.
    next_at: u64,
    time_ns: u64,
    setup_at: u64,
    threads_at: Option<u64>,
}

struct Records {
    source: BufReader<Box<dyn Source>>,
    /// Unknown after a failed read.
    position: Option<u64>,
    size: u64,
}

impl Records {
    fn read(&mut self, at: u64, bytes: &mut [u8]) -> io::Result<()> {
        match self.position.take() {
            Some(position) => self.source.seek_relative(at as i64 - position as i64)?,
            None => _ = self.source.seek(SeekFrom::Start(at))?,
        }
        self.source.read_exact(bytes)?;
        self.position = Some(at + bytes.len() as u64);
        Ok(())
    }

    /// The header at `at` and where its record ends, if the file holds all of it.
    fn header(&mut self, at: u64) -> io::Result<Option<(Header, u64)>> {
        let (mut bytes, body_at) = ([0; HEADER_BYTES], at + HEADER_BYTES as u64);
        if body_at > self.size {
            return Ok(None);
        }
        self.read(at, &mut bytes)?;
        let ended = Header::parse(&bytes).map(|header| (header, body_at + header.length as u64));
        Ok(ended.filter(|(_, end)| *end <= self.size))
    }

    fn payload(&mut self, at: u64) -> anyhow::Result<Vec<u8>> {
        let (header, _) = self.header(at)?.context("it is cut short")?;
        let mut payload = vec![0; header.length as usize];
        self.read(at + HEADER_BYTES as u64, &mut payload)?;
        ensure!(header.vouches_for(&payload), "the checksum at byte {at} is wrong");
        Ok(payload)
    }

    /// The interval after `place`, which keeps its index. `Err` is the kind of the last whole record.
    fn after(&mut self, mut place: Place) -> io::Result<Result<Place, u8>> {
        let mut last = kind::INTERVAL;
        while let Some((header, end)) = self.header(place.next_at)? {
            let at = std::mem::replace(&mut place.next_at, end);
            match header.kind {
                kind::SETUP => place.setup_at = at,
                kind::THREADS => place.threads_at = Some(at),
                kind::INTERVAL => return Ok(Ok(Place { at, time_ns: header.time_ns, ..place })),
                _ => {}
            }
            last = header.kind;
        }
        Ok(Err(last))
    }

    fn next(&mut self, place: Place) -> anyhow::Result<Place> {
        let next = self.after(Place { index: place.index + 1, ..place })?;
        next.ok().context("the file has changed since it was opened")
    }
}

pub struct Recording {
    name: String,
    records: Records,
    origin: Origin,
    /// Every so many intervals, the first included.
    marks: Vec<Place>,
    last: Place,
    warning: Option<String>,
    /// Where the latest `get` was, and what it decoded on its way.
    cursor: Place,
    setup: Option<(u64, Arc<Setup>)>,
    threads: (Option<u64>, Arc<Vec<Thread>>),
}

impl Recording {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let open = || -> anyhow::Result<Self> {
            // Opening a pipe would wait for its writer.
            let remedy = "give the file that `pmcwatch record -o` wrote";
            ensure!(fs::metadata(path)?.is_file(), "it is not a regular file; {remedy}");
            Self::index(path.display().to_string(), Box::new(File::open(path)?))
        };
        open().map_err(|cause| unusable(&path.display().to_string(), &cause))
    }

    pub fn from_bytes(
        name: &str,
        bytes: impl AsRef<[u8]> + Send + 'static,
    ) -> anyhow::Result<Self> {
        Self::index(name.into(), Box::new(Cursor::new(bytes))).map_err(|why| unusable(name, &why))
    }

    fn index(name: String, mut source: Box<dyn Source>) -> anyhow::Result<Self> {
        let size = source.seek(SeekFrom::End(0))?;
        let mut records = Records { source: BufReader::new(source), position: None, size };
        check_preamble(&mut records)?;
        let (mut marks, mut stride) = (Vec::<Place>::new(), 1);
        let mut latest = [None, None];
        let mut from = Place { next_at: PREAMBLE_BYTES, ..Place::default() };
        let mut whole = loop {
            let place = match records.after(from)? {
                Ok(place) => place,
                Err(last) => break last == kind::END,
            };
            if marks.len() == MAX_MARKS {
                stride *= 2;
                marks.retain(|mark| mark.index.is_multiple_of(stride));
            }
            marks.extend(place.index.is_multiple_of(stride).then_some(place));
            latest = [Some(place), latest[0]];
            from = Place { index: place.index + 1, ..place };
        };
        // After a power cut a file can have its full length, and zeroes at the end.
        if latest[0].is_some_and(|last| records.payload(last.at).is_err()) {
            (latest[0], whole) = (latest[1], false);
        }
        let last = latest[0].context("it ends before its first interval")?;
        marks.retain(|mark| mark.index <= last.index);
        let origin = serde_json::from_slice(&records.payload(PREAMBLE_BYTES)?)?;
        let warning = (!whole).then(|| {
            format!(
                "{name} is cut short, damaged or still being written: it has {}, up to byte {} of {size}",
                text::plural(last.index + 1, "whole interval"),
                last.next_at,
            )
        });
        let (cursor, threads) = (marks[0], Default::default());
        let mut recording =
            Self { name, records, origin, marks, last, warning, cursor, setup: None, threads };
        recording.read(0)?;
        Ok(recording)
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The number of intervals, which is never 0.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.last.index + 1
    }

    /// When the first and the last interval end.
    pub fn span_ns(&self) -> (u64, u64) {
        (self.marks[0].time_ns, self.last.time_ns)
    }

    /// Says so if the file's end is missing.
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    /// Intervals can be read in any order. Reading them in sequence is the cheapest.
    pub fn get(&mut self, index: usize) -> anyhow::Result<(Arc<Setup>, Snapshot)> {
        self.read(index).map_err(|cause| unusable(&self.name, &cause))
    }

    /// The first interval that ends at or after `time_ns`, or else the last.
    pub fn index_at(&mut self, time_ns: u64) -> anyhow::Result<usize> {
        let earlier = self.marks.partition_point(|mark| mark.time_ns < time_ns);
        let mut place = self.marks[earlier.saturating_sub(1)];
        while place.time_ns < time_ns && place.index < self.last.index {
            place = self.records.next(place).map_err(|cause| unusable(&self.name, &cause))?;
        }
        Ok(place.index)
    }

    fn read(&mut self, index: usize) -> anyhow::Result<(Arc<Setup>, Snapshot)> {
        ensure!(index < self.len(), "it has no interval {}", index + 1);
        let mark = self.marks[self.marks.partition_point(|mark| mark.index <= index) - 1];
        if !(mark.index..=index).contains(&self.cursor.index) {
            self.cursor = mark;
        }
        while self.cursor.index < index {
            self.cursor = self.records.next(self.cursor)?;
        }
        self.decode().with_context(|| format!("interval {} is damaged", index + 1))
    }

    fn decode(&mut self) -> anyhow::Result<(Arc<Setup>, Snapshot)> {
        let Place { at, setup_at, threads_at, .. } = self.cursor;
        let setup = match &self.setup {
            Some((known_at, setup)) if *known_at == setup_at => setup.clone(),
            _ => Arc::new(setup::decode(&self.records.payload(setup_at)?)?),
        };
        self.setup = Some((setup_at, setup.clone()));
        if self.threads.0 != threads_at {
            let payload = threads_at.map(|at| self.records.payload(at)).transpose()?;
            let threads = payload.map(|payload| interval::decode_threads(&payload)).transpose()?;
            self.threads = (threads_at, threads.unwrap_or_default().into());
        }
        let sample = interval::decode(&self.records.payload(at)?, &setup, &self.threads.1)?;
        Ok((setup, sample))
    }
}

fn check_preamble(records: &mut Records) -> anyhow::Result<()> {
    let (mut magic, mut version) = ([0; MAGIC.len()], [0; 4]);
    let present = records.size.min(MAGIC.len() as u64) as usize;
    records.read(0, &mut magic[..present])?;
    if !MAGIC.starts_with(&magic[..present]) {
        bail!("it is not a recording; `pmcwatch record -o FILE` makes one");
    }
    ensure!(records.size >= PREAMBLE_BYTES, "it ends before its first interval");
    records.read(MAGIC.len() as u64, &mut version)?;
    let version = u32::from_le_bytes(version);
    ensure!(
        (1..=VERSION).contains(&version),
        "it has format version {version}, and this release reads up to {VERSION}; use a newer pmcwatch"
    );
    Ok(())
}

fn unusable(name: &str, cause: &anyhow::Error) -> anyhow::Error {
    UsageError(format!("cannot replay {name}: {cause:#}")).into()
}
