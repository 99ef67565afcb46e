//! One snapshot. Its readings make up most of a file, so they are binary, and the rest is JSON.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::message::StoredMessage;
use super::processes::{StoredPerProcess, StoredProcesses};
use super::profile::StoredProfile;
use super::reading::{self, StoredReading};
use super::threads::{self, Edit};
use super::time_split::StoredTimeSplit;
use super::{Unreadable, version_1};
use crate::analysis::histogram::Histogram;
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::{PerThread, ReadCost, Snapshot, Thread};
use crate::store::recording::record::Version;

/// The checksums of the setup and of the list of threads that an interval was written for. They
/// open its payload.
#[derive(Debug, Clone, Copy, Default)]
pub struct Links {
    pub setup: u32,
    pub threads: u32,
}

impl Links {
    const BYTES: usize = 8;

    pub fn of_interval(payload: &[u8]) -> Option<Self> {
        let (setup, rest) = payload.split_first_chunk()?;
        let threads = rest.first_chunk()?;
        Some(Self { setup: u32::from_le_bytes(*setup), threads: u32::from_le_bytes(*threads) })
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredInterval<'a> {
    /// A `StoredSnapshot`.
    pub json: &'a str,
    readings: Vec<StoredReading>,
    thread_readings: Vec<StoredReading>,
    edits: Vec<Edit>,
}

#[derive(Serialize, Deserialize)]
struct StoredSnapshot {
    time_ns: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unix_ns: Option<u64>,
    interval_ns: u64,
    skew_ns: u64,
    cost: StoredCost,
    own_cpu_ns: u64,
    threads: Option<u32>,
    time_split: Option<StoredTimeSplit>,
    busy_ns: Vec<(u32, u64)>,
    per_thread: Option<StoredPerThread>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    per_process: Option<StoredPerProcess>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    functions: Option<StoredProfile>,
    warnings: Vec<StoredMessage>,
}

#[derive(Serialize, Deserialize)]
struct StoredCost {
    durations: StoredHistogram,
    median_ns: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct StoredHistogram {
    buckets: Vec<(u64, u64)>,
    sum: u64,
    min: u64,
    max: u64,
}

#[derive(Serialize, Deserialize)]
struct StoredPerThread {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    times: Vec<(u32, StoredTimeSplit)>,
    descriptors: u32,
    cost_ns: u64,
}

/// The payload, and how many edits its threads need beyond keeping those `listed`.
pub fn encode_interval(
    snapshot: &Snapshot,
    links: Links,
    listed: &[Thread],
) -> anyhow::Result<(Vec<u8>, usize)> {
    let mut interval = StoredInterval {
        json: &serde_json::to_string(&StoredSnapshot::new(snapshot))?,
        readings: reading::store(&snapshot.readings),
        thread_readings: Vec::new(),
        edits: Vec::new(),
    };
    if let Some(per_thread) = &snapshot.per_thread {
        interval.thread_readings = reading::store(&per_thread.readings);
        interval.edits = threads::edits(listed, &per_thread.threads);
    }
    let changes = interval.edits.iter().filter(|edit| !matches!(edit, Edit::Keep(_))).count();
    let links = [links.setup, links.threads].map(u32::to_le_bytes).concat();
    let mut payload = postcard::to_extend(&interval, links)?;
    if let Some(per_process) = &snapshot.per_process {
        payload = postcard::to_extend(&StoredProcesses::new(per_process), payload)?;
    }
    Ok((payload, changes))
}

/// If the list of threads was lost, `listed` is empty, and the snapshot has its totals alone.
pub fn decode_interval(
    payload: &[u8],
    version: Version,
    setup: &Setup,
    listed: &Arc<Vec<Thread>>,
) -> Result<Snapshot, Unreadable> {
    let start = if version == Version::One { 0 } else { Links::BYTES };
    let (StoredInterval { json, readings, thread_readings, edits }, rest) =
        postcard::take_from_bytes(payload.get(start..).unwrap_or_default())?;
    let stored: StoredSnapshot = serde_json::from_str(json)?;
    let mut per_thread = None;
    if let Some(StoredPerThread { times, descriptors, cost_ns }) = stored.per_thread
        && let Some(threads) = threads::apply(listed, edits)
    {
        let readings = reading::restore(thread_readings, setup)?;
        let times = times.into_iter().map(|(row, split)| (row, split.restore())).collect();
        let restored =
            per_thread.insert(PerThread { threads, readings, times, descriptors, cost_ns });
        if version == Version::One {
            version_1::tie_readings_to_rows(restored);
        }
    }
    Ok(Snapshot {
        time_ns: stored.time_ns,
        unix_ns: stored.unix_ns,
        interval_ns: stored.interval_ns,
        readings: reading::restore(readings, setup)?,
        skew_ns: stored.skew_ns,
        cost: stored.cost.restore(),
        own_cpu_ns: stored.own_cpu_ns,
        threads: stored.threads,
        time_split: stored.time_split.map(StoredTimeSplit::restore),
        busy_ns: stored.busy_ns,
        per_thread,
        per_process: stored.per_process.map(|stored| stored.restore(rest, setup)).transpose()?,
        functions: stored.functions.map(StoredProfile::restore).transpose()?,
        warnings: stored.warnings.into_iter().map(StoredMessage::into_warning).collect(),
        command_times: None,
    })
}

impl StoredSnapshot {
    fn new(snapshot: &Snapshot) -> Self {
        let per_thread = snapshot.per_thread.as_ref().map(|per_thread| StoredPerThread {
            times: per_thread
                .times
                .iter()
                .map(|(row, split)| (*row, StoredTimeSplit::new(split)))
                .collect(),
            descriptors: per_thread.descriptors,
            cost_ns: per_thread.cost_ns,
        });
        Self {
            time_ns: snapshot.time_ns,
            unix_ns: snapshot.unix_ns,
            interval_ns: snapshot.interval_ns,
            skew_ns: snapshot.skew_ns,
            cost: StoredCost::new(&snapshot.cost),
            own_cpu_ns: snapshot.own_cpu_ns,
            threads: snapshot.threads,
            time_split: snapshot.time_split.as_ref().map(StoredTimeSplit::new),
            busy_ns: snapshot.busy_ns.clone(),
            per_thread,
            per_process: snapshot.per_process.as_ref().map(StoredPerProcess::new),
            functions: snapshot.functions.as_deref().map(StoredProfile::new),
            warnings: snapshot.warnings.iter().map(StoredMessage::warning).collect(),
        }
    }
}

impl StoredCost {
    fn new(ReadCost { durations, median_ns }: &ReadCost) -> Self {
        let durations = StoredHistogram {
            buckets: durations.buckets().collect(),
            sum: durations.sum(),
            min: durations.min().unwrap_or(0),
            max: durations.max().unwrap_or(0),
        };
        Self { durations, median_ns: *median_ns }
    }

    fn restore(self) -> ReadCost {
        let StoredHistogram { buckets, sum, min, max } = self.durations;
        let durations = Histogram::from_buckets(buckets, sum, min..=max);
        ReadCost { durations, median_ns: self.median_ns }
    }
}
