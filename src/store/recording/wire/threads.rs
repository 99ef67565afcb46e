//! A list of threads, and an interval's threads as edits to it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Unreadable, stored_enum};
use crate::analysis::snapshot::{Thread, ThreadState};

stored_enum!(StoredState for ThreadState { Running = "running", Exited = "exited", Left = "left" });

#[derive(Serialize, Deserialize)]
pub struct StoredThread {
    tid: u32,
    born: u64,
    name: String,
    state: StoredState,
}

#[derive(Serialize, Deserialize)]
pub enum Edit {
    Keep(usize),
    Skip(usize),
    Insert(StoredThread),
}

impl From<&Thread> for StoredThread {
    fn from(thread: &Thread) -> Self {
        let Thread { tid, born, name, state } = thread.clone();
        Self { tid, born, name, state: state.into() }
    }
}

impl From<StoredThread> for Thread {
    fn from(StoredThread { tid, born, name, state }: StoredThread) -> Self {
        Self { tid, born, name, state: state.into() }
    }
}

pub fn encode_threads(threads: &[Thread]) -> postcard::Result<Vec<u8>> {
    postcard::to_stdvec(&threads.iter().map(StoredThread::from).collect::<Vec<_>>())
}

pub fn decode_threads(payload: &[u8]) -> Result<Vec<Thread>, Unreadable> {
    let stored: Vec<StoredThread> = postcard::from_bytes(payload)?;
    Ok(stored.into_iter().map(Thread::from).collect())
}

/// What turns `listed` into `threads`. Right for lists in any order, and short for lists by id.
pub fn edits(mut listed: &[Thread], threads: &[Thread]) -> Vec<Edit> {
    let mut edits = Vec::new();
    for thread in threads {
        let gone = listed.iter().take_while(|old| old.tid <= thread.tid && *old != thread).count();
        if gone > 0 {
            edits.push(Edit::Skip(gone));
            listed = &listed[gone..];
        }
        if listed.first() != Some(thread) {
            edits.push(Edit::Insert(thread.into()));
            continue;
        }
        listed = &listed[1..];
        match edits.last_mut() {
            Some(Edit::Keep(count)) => *count += 1,
            _ => edits.push(Edit::Keep(1)),
        }
    }
    edits
}

/// Absent if the edits need more threads than are listed.
pub fn apply(listed: &Arc<Vec<Thread>>, edits: Vec<Edit>) -> Option<Arc<Vec<Thread>>> {
    if matches!(edits[..], [Edit::Keep(count)] if count == listed.len()) {
        return Some(listed.clone());
    }
    let (mut threads, mut listed) = (Vec::new(), listed.as_slice());
    for edit in edits {
        match edit {
            Edit::Keep(count) => threads.extend_from_slice(listed.split_off(..count)?),
            Edit::Skip(count) => listed = listed.get(count..)?,
            Edit::Insert(thread) => threads.push(thread.into()),
        }
    }
    Some(threads.into())
}
