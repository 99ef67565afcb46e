//! A file of metrics for node_exporter's textfile collector.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Context;

use super::atomic_file::{AtomicFile, Durability};
use crate::error::UsageError;

/// How each of pmcwatch's pages begins.
const FIRST_WORDS: &str = "# HELP pmcwatch_";

/// It replaces only an empty file, or one that pmcwatch wrote.
#[derive(Debug)]
pub struct Textfile(AtomicFile);

impl Textfile {
    /// Finds out before anything is measured whether writing can work.
    pub fn new(path: &Path) -> Result<Self, UsageError> {
        let file = AtomicFile::new(path);
        file.vet(objection)?;
        file.vet_directory()?;
        Ok(Self(file))
    }

    pub fn write(&self, page: &[u8]) -> anyhow::Result<()> {
        self.0.vet(objection)?;
        let failure = || format!("cannot write {}, which is unchanged", self.0.path().display());
        self.0.replace(page, Durability::Cached).with_context(failure)
    }
}

fn objection(path: &Path) -> Option<String> {
    match first_bytes(path) {
        Ok(bytes) if bytes.is_empty() || bytes == FIRST_WORDS.as_bytes() => None,
        Ok(_) => Some("it holds something other than pmcwatch's metrics".into()),
        Err(error) => Some(error.to_string()),
    }
}

fn first_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(FIRST_WORDS.len() as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
