//! Finds the records of a file whose checksums are right.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use anyhow::{Context, ensure};

use super::record::{HEADER_BYTES, Header, MAGIC, PREAMBLE_BYTES};

/// How much is read at a time in search of a header.
const SEARCH_BYTES: u64 = 4096;

pub trait Source: Read + Seek + Send {}

impl<T: Read + Seek + Send> Source for T {}

#[derive(Debug, Clone, Copy)]
pub struct Record {
    pub header: Header,
    pub at: u64,
    pub end: u64,
}

pub struct Scanner {
    source: BufReader<Box<dyn Source>>,
    /// Unknown after a failed read.
    position: Option<u64>,
    size: u64,
    buffer: Vec<u8>,
    /// The bytes of all payloads whose checksum was wrong.
    rejected_bytes: u64,
}

impl Scanner {
    pub fn new(mut source: Box<dyn Source>) -> io::Result<Self> {
        let size = source.seek(SeekFrom::End(0))?;
        let source = BufReader::new(source);
        Ok(Self { source, position: None, size, buffer: Vec::new(), rejected_bytes: 0 })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The bytes from `at` to `end`, or to the end of the file if that comes first.
    pub fn bytes(&mut self, at: u64, end: u64) -> io::Result<&[u8]> {
        match self.position.take() {
            Some(position) => self.source.seek_relative(at as i64 - position as i64)?,
            None => _ = self.source.seek(SeekFrom::Start(at))?,
        }
        self.buffer.resize(end.min(self.size).saturating_sub(at) as usize, 0);
        self.source.read_exact(&mut self.buffer)?;
        self.position = Some(at + self.buffer.len() as u64);
        Ok(&self.buffer)
    }

    /// The record at `at`, if its header is sound and the file holds all of it.
    pub fn header(&mut self, at: u64) -> io::Result<Option<Record>> {
        let payload_at = at + HEADER_BYTES as u64;
        let Some(header) = self.bytes(at, payload_at)?.first_chunk().and_then(Header::parse) else {
            return Ok(None);
        };
        let end = payload_at + u64::from(header.length);
        Ok((end <= self.size).then_some(Record { header, at, end }))
    }

    /// The same if its payload is sound too. That is then in the buffer.
    fn record(&mut self, at: u64) -> io::Result<Option<Record>> {
        let Some(record) = self.header(at)? else { return Ok(None) };
        let payload = self.bytes(at + HEADER_BYTES as u64, record.end)?;
        if crc32fast::hash(payload) == record.header.checksum {
            return Ok(Some(record));
        }
        self.rejected_bytes += u64::from(record.header.length);
        Ok(None)
    }

    /// The payload of a record that was found earlier.
    pub fn payload(&mut self, at: u64) -> anyhow::Result<&[u8]> {
        self.record(at)?.context("the file has changed since it was opened")?;
        Ok(&self.buffer)
    }

    /// The payload of the record that `find` has just given.
    pub fn found_payload(&self) -> &[u8] {
        &self.buffer
    }

    /// The first sound record that starts at `from` or later. The length in a damaged record's
    /// header is not trusted, since bytes may be missing from it.
    pub fn find(&mut self, from: u64) -> anyhow::Result<Option<Record>> {
        let mut candidate = Some(from);
        while let Some(at) = candidate {
            if let Some(record) = self.record(at)? {
                return Ok(Some(record));
            }
            // Only records that overlap can add up to this, and checking them all could take hours.
            ensure!(self.rejected_bytes / 4 <= self.size, "it is too damaged to read");
            candidate = self.next_header(at + 1)?;
        }
        Ok(None)
    }

    /// Call this before going over a stretch of the file again.
    pub fn forget_rejections(&mut self) {
        self.rejected_bytes = 0;
    }

    fn next_header(&mut self, mut from: u64) -> io::Result<Option<u64>> {
        while from < self.size {
            let stretch = self.bytes(from, from + SEARCH_BYTES + HEADER_BYTES as u64)?;
            let is_header = |bytes: &[u8]| bytes.first_chunk().and_then(Header::parse).is_some();
            if let Some(offset) = stretch.windows(HEADER_BYTES).position(is_header) {
                return Ok(Some(from + offset as u64));
            }
            from += SEARCH_BYTES;
        }
        Ok(None)
    }

    /// Whether the bytes before `at` are those that open a recording.
    pub fn follows_preamble(&mut self, at: u64) -> io::Result<bool> {
        Ok(self.bytes(at - PREAMBLE_BYTES, at)?.starts_with(MAGIC))
    }
}
