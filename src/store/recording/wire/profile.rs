//! The functions of one interval, by name, so that a replay needs no binaries.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Unreadable;
use crate::analysis::profile::{Entry, Function, Profile, Sampled, SampledThread, Tally};

#[derive(Serialize, Deserialize)]
pub struct StoredProfile {
    event: String,
    stands_for: Option<String>,
    perf_event: String,
    precise: Option<bool>,
    user_only: bool,
    /// Name and object.
    functions: Vec<(Arc<str>, Arc<str>)>,
    /// Pid, tid, name, and the name of the process.
    threads: Vec<(u32, u32, Arc<str>, Arc<str>)>,
    /// The positions of a function and of a thread, their samples, and the weight of those.
    entries: Vec<(usize, usize, u64, u64)>,
}

impl StoredProfile {
    pub fn new(profile: &Profile) -> Self {
        let Sampled { event, stands_for, perf_event, precise, user_only } =
            (*profile.sampled).clone();
        let (mut functions, mut threads) = (Listing::default(), Listing::default());
        let mut entries = Vec::with_capacity(profile.entries.len());
        for Entry { function, thread, tally } in &profile.entries {
            let (function, thread) = (functions.position(function), threads.position(thread));
            entries.push((function, thread, tally.samples, tally.weight));
        }
        let functions = functions.items.iter().map(|it| (it.name.clone(), it.object.clone()));
        let threads = threads.items.iter();
        let threads = threads.map(|it| (it.pid, it.tid, it.name.clone(), it.process_name.clone()));
        let (functions, threads) = (functions.collect(), threads.collect());
        Self { event, stands_for, perf_event, precise, user_only, functions, threads, entries }
    }

    pub fn restore(self) -> Result<Arc<Profile>, Unreadable> {
        let Self { event, stands_for, perf_event, precise, user_only, .. } = self;
        let functions =
            self.functions.into_iter().map(|(name, object)| Function::new(name, object));
        let threads = self.threads.into_iter().map(|(pid, tid, name, process_name)| {
            Arc::new(SampledThread { pid, tid, name, process_name })
        });
        let (functions, threads): (Vec<_>, Vec<_>) = (functions.collect(), threads.collect());
        let mut entries = Vec::with_capacity(self.entries.len());
        for (function, thread, samples, weight) in self.entries {
            let (Some(function), Some(thread)) = (functions.get(function), threads.get(thread))
            else {
                return Err(Unreadable::Invalid("a sample has no function or no thread".into()));
            };
            let (function, thread) = (function.clone(), thread.clone());
            entries.push(Entry { function, thread, tally: Tally { samples, weight } });
        }
        let sampled = Arc::new(Sampled { event, stands_for, perf_event, precise, user_only });
        Ok(Arc::new(Profile { sampled, entries }))
    }
}

/// Each item once, in the order of first mention.
struct Listing<'a, T> {
    items: Vec<&'a T>,
    positions: HashMap<&'a T, usize>,
}

impl<T> Default for Listing<'_, T> {
    fn default() -> Self {
        Self { items: Vec::new(), positions: HashMap::new() }
    }
}

impl<'a, T: Hash + Eq> Listing<'a, T> {
    fn position(&mut self, item: &'a T) -> usize {
        *self.positions.entry(item).or_insert_with(|| {
            self.items.push(item);
            self.items.len() - 1
        })
    }
}
