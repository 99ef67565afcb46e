//! The payloads that make up most of a file.
//!
//! The `Stored` types are version 1 on disk, where only the order of their fields tells them apart.
//! They never change: a new field of a reading or a thread goes into the sample's JSON.

use std::sync::Arc;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use crate::analysis::ids::GroupId;
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::{Reading, Site, Snapshot, Thread, ThreadState};

#[derive(Serialize, Deserialize)]
struct StoredInterval<'a> {
    /// The sample, without what follows.
    json: &'a str,
    readings: Vec<StoredReading>,
    thread_readings: Vec<StoredReading>,
    /// This interval's threads, as changes to the latest full list.
    edits: Vec<StoredEdit>,
}

#[derive(Serialize, Deserialize)]
struct StoredReading {
    on_cpu: bool,
    id: u32,
    group: usize,
    enabled_ns: u64,
    running_ns: u64,
    values: Vec<u64>,
    partial: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredThread {
    tid: u32,
    born: u64,
    name: String,
    exited: bool,
}

#[derive(Serialize, Deserialize)]
enum StoredEdit {
    Keep(usize),
    Skip(usize),
    Insert(StoredThread),
}

impl From<Reading> for StoredReading {
    fn from(reading: Reading) -> Self {
        let Reading { site, group, enabled_ns, running_ns, values, partial } = reading;
        let (on_cpu, id) = match site {
            Site::Task(id) | Site::Row(id) => (false, id),
            Site::Cpu(cpu) => (true, cpu),
        };
        Self { on_cpu, id, group: group.0, enabled_ns, running_ns, values, partial }
    }
}

impl StoredReading {
    fn restore(self, setup: &Setup) -> anyhow::Result<Reading> {
        let Self { on_cpu, id, group, enabled_ns, running_ns, values, partial } = self;
        let group = GroupId(group);
        ensure!(setup.find_group(group).is_some(), "a reading belongs to no group");
        let site = if on_cpu { Site::Cpu(id) } else { Site::Task(id) };
        Ok(Reading { site, group, enabled_ns, running_ns, values, partial })
    }
}

impl From<&Thread> for StoredThread {
    fn from(thread: &Thread) -> Self {
        let Thread { tid, born, name, .. } = thread.clone();
        Self { tid, born, name, exited: thread.has_ended() }
    }
}

impl From<StoredThread> for Thread {
    fn from(StoredThread { tid, born, name, exited }: StoredThread) -> Self {
        let state = if exited { ThreadState::Exited } else { ThreadState::Running };
        Self { tid, born, name, state }
    }
}

pub fn encode_threads(threads: &[Thread]) -> anyhow::Result<Vec<u8>> {
    Ok(postcard::to_stdvec(&threads.iter().map(StoredThread::from).collect::<Vec<_>>())?)
}

pub fn decode_threads(payload: &[u8]) -> anyhow::Result<Vec<Thread>> {
    Ok(postcard::from_bytes::<Vec<StoredThread>>(payload)?.into_iter().map(Into::into).collect())
}

/// Right for lists in any order, and short for lists in order of id.
fn edits(mut listed: &[Thread], threads: &[Thread]) -> Vec<StoredEdit> {
    let mut edits = Vec::new();
    for thread in threads {
        let gone = listed.iter().take_while(|old| old.tid <= thread.tid && *old != thread).count();
        edits.extend((gone > 0).then_some(StoredEdit::Skip(gone)));
        listed = &listed[gone..];
        if listed.first() != Some(thread) {
            edits.push(StoredEdit::Insert(thread.into()));
            continue;
        }
        listed = &listed[1..];
        match edits.last_mut() {
            Some(StoredEdit::Keep(count)) => *count += 1,
            _ => edits.push(StoredEdit::Keep(1)),
        }
    }
    edits
}

fn edited(listed: &Arc<Vec<Thread>>, edits: Vec<StoredEdit>) -> Option<Arc<Vec<Thread>>> {
    if matches!(edits[..], [StoredEdit::Keep(count)] if count == listed.len()) {
        return Some(listed.clone());
    }
    let (mut threads, mut listed) = (Vec::new(), listed.as_slice());
    for edit in edits {
        match edit {
            StoredEdit::Keep(count) => threads.extend_from_slice(listed.split_off(..count)?),
            StoredEdit::Skip(count) => listed = listed.get(count..)?,
            StoredEdit::Insert(thread) => threads.push(thread.into()),
        }
    }
    Some(threads.into())
}

/// The payload, and how many of its threads differ from those `listed`.
pub fn encode(sample: &Snapshot, listed: &[Thread]) -> anyhow::Result<(Vec<u8>, usize)> {
    let store = |readings: &mut Vec<Reading>| readings.drain(..).map(Into::into).collect();
    let mut rest = sample.clone();
    let readings = store(&mut rest.readings);
    if let Some(own) = &mut rest.per_thread {
        for reading in &mut own.readings {
            if let Site::Row(position) = reading.site {
                reading.site = Site::Task(own.threads[position as usize].tid);
            }
        }
    }
    let (thread_readings, edits) = match &mut rest.per_thread {
        Some(own) => (store(&mut own.readings), edits(listed, &std::mem::take(&mut own.threads))),
        None => Default::default(),
    };
    let changes = edits.iter().filter(|edit| !matches!(edit, StoredEdit::Keep(_))).count();
    let json = &serde_json::to_string(&rest)?;
    Ok((postcard::to_stdvec(&StoredInterval { json, readings, thread_readings, edits })?, changes))
}

pub fn decode(
    payload: &[u8],
    setup: &Setup,
    listed: &Arc<Vec<Thread>>,
) -> anyhow::Result<Snapshot> {
    let restore = |readings: Vec<StoredReading>| -> anyhow::Result<Vec<Reading>> {
        readings.into_iter().map(|reading| reading.restore(setup)).collect()
    };
    let stored: StoredInterval<'_> = postcard::from_bytes(payload)?;
    let mut sample: Snapshot = serde_json::from_str(stored.json)?;
    sample.readings = restore(stored.readings)?;
    if let Some(own) = &mut sample.per_thread {
        own.readings = restore(stored.thread_readings)?;
        own.threads =
            edited(listed, stored.edits).context("it names threads that are not listed")?;
        let mut rest = own.readings.iter_mut().peekable();
        for (position, thread) in own.threads.iter().enumerate() {
            while let Some(reading) = rest.next_if(|next| next.site == Site::Task(thread.tid)) {
                reading.site = Site::row(position);
            }
        }
    }
    Ok(sample)
}
