//! Baselines: one run of `check`, as JSON.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::atomic_file::{AtomicFile, Durability};
use crate::error::UsageError;
use crate::probes::check::run::Run;

const FORMAT: &str = "pmcwatch-baseline";
const VERSION: u64 = 1;
/// A server with hundreds of uncore PMUs needs a tenth of this.
pub const MAX_BYTES: u64 = 4 << 20;
/// Room for 64 commands and for eight core types, with plenty to spare.
const MAX_ROWS: usize = 1_000;

#[derive(Serialize)]
struct Saved<'a> {
    format: &'a str,
    version: u64,
    #[serde(flatten)]
    run: &'a Run,
}

/// What every version begins with.
#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("it is empty")]
    Empty,
    #[error("it is not a pmcwatch baseline")]
    Foreign,
    #[error("it is larger than {} MiB, so it is not a pmcwatch baseline", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it is a baseline of version {0}, and this pmcwatch reads up to version {VERSION}")]
    Newer(u64),
    #[error("it is a damaged baseline ({0})")]
    Damaged(String),
    #[error("{0}")]
    Unreadable(#[from] io::Error),
}

pub fn encode(run: &Run) -> serde_json::Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec_pretty(&Saved { format: FORMAT, version: VERSION, run })?;
    bytes.push(b'\n');
    Ok(bytes)
}

pub fn decode(bytes: &[u8]) -> Result<Run, Unusable> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let damaged = |error: serde_json::Error| Unusable::Damaged(error.to_string());
    match serde_json::from_str::<Header>(&text) {
        _ if bytes.is_empty() => return Err(Unusable::Empty),
        Ok(header) if header.format != FORMAT => return Err(Unusable::Foreign),
        Ok(Header { version: 0, .. }) => return Err(Unusable::Damaged("its version is 0".into())),
        Ok(Header { version, .. }) if version > VERSION => return Err(Unusable::Newer(version)),
        Ok(_) if malformed => return Err(Unusable::Damaged("it is not valid Unicode".into())),
        Ok(_) => {}
        Err(error) if text.contains(&format!("\"{FORMAT}\"")) => return Err(damaged(error)),
        Err(_) => return Err(Unusable::Foreign),
    }
    let run: Run = serde_json::from_str(&text).map_err(damaged)?;
    validate(&run)?;
    validate(run.reference())?;
    if run.reference().reference.is_some() {
        return Err(Unusable::Damaged("its reference has a reference".into()));
    }
    Ok(run)
}

fn validate(run: &Run) -> Result<(), Unusable> {
    if run.costs.len().max(run.checks.len()) > MAX_ROWS {
        return Err(Unusable::Damaged(format!("it has over {MAX_ROWS} checks or costs")));
    }
    // Against either of these, any kernel would pass.
    if run.costs.is_empty() || run.checks.is_empty() {
        return Err(Unusable::Damaged("its checks or its costs are missing".into()));
    }
    let impossible = run.costs.iter().find(|cost| match cost.timing {
        Some(timing) => !timing.is_possible(),
        None => cost.reason.is_none(),
    });
    match impossible {
        Some(cost) => Err(Unusable::Damaged(format!("{} has no possible timing", cost.title()))),
        None => Ok(()),
    }
}

fn read(path: &Path) -> Result<Run, Unusable> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES { Err(Unusable::TooLarge) } else { decode(&bytes) }
}

pub fn load(path: &Path) -> Result<Run, UsageError> {
    read(path).map_err(|problem| {
        let remedy = match problem {
            Unusable::Newer(_) => "upgrade pmcwatch",
            Unusable::Damaged(_) => "restore it from a copy, or save a new one under another name",
            _ => "give a file that `pmcwatch check --save FILE` wrote",
        };
        UsageError(format!("cannot compare with {}: {problem}; {remedy}", path.display()))
    })
}

/// A place where a baseline may go: nothing is there but an empty file or another baseline.
#[derive(Debug)]
pub struct Destination(AtomicFile);

impl Destination {
    /// Finds out before anything is measured whether saving can work.
    pub fn new(path: &Path) -> Result<Self, UsageError> {
        let file = AtomicFile::new(path);
        file.vet(objection)?;
        file.vet_directory()?;
        Ok(Self(file))
    }

    pub fn is(&self, path: &Path) -> bool {
        self.0.is(path)
    }

    pub fn holds_baseline(&self) -> bool {
        fs::metadata(self.0.path()).is_ok_and(|file| file.len() > 0)
    }

    /// A reader sees the old file or the new one, even after a crash.
    pub fn save(&self, run: &Run) -> anyhow::Result<()> {
        self.0.vet(objection)?;
        let bytes = encode(run)?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(self.0.refusal("the timed commands are too long for a baseline").into());
        }
        let failure = || format!("cannot save {}, which is unchanged", self.0.path().display());
        self.0.replace(&bytes, Durability::SurvivesCrash).with_context(failure)
    }
}

fn objection(path: &Path) -> Option<String> {
    match read(path) {
        Ok(_) | Err(Unusable::Empty) => None,
        Err(problem) => Some(problem.to_string()),
    }
}
