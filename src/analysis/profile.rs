//! A flat profile: which functions the samples of one event fell in, and on which threads.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

/// Below this many samples, chance alone can move a share by ten points.
pub const FEW_SAMPLES: u64 = 100;
/// Past this many entries in a sum, further threads are no longer told apart.
const MOST_WITH_THREADS: usize = 20_000;
/// Past this many, further functions are not either.
const MOST_ENTRIES: usize = 40_000;
/// Stands for what a sum has had no room for.
const OTHER: &str = "[other]";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Profile {
    pub sampled: Arc<Sampled>,
    /// One for each function and thread, the heaviest first.
    pub entries: Vec<Entry>,
}

/// The event behind a profile, after any fallback.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sampled {
    pub event: String,
    /// The title of the topdown node that it stands in for.
    pub stands_for: Option<String>,
    /// What `perf record -e` takes for the same event, modes and precision.
    pub perf_event: String,
    /// The CPU itself notes the instruction, so samples do not skid past it. None for a software
    /// event, which has no skid.
    pub precise: Option<bool>,
    pub user_only: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub function: Arc<Function>,
    pub thread: Arc<SampledThread>,
    pub tally: Tally,
}

/// Both texts are outside text.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Function {
    /// Demangled. Without a symbol, such as `libz.so.1+0x3f20`.
    pub name: Arc<str>,
    /// A file's name without its directory, or such as `[kernel]`.
    pub object: Arc<str>,
    /// Names are long, and are looked up for every sample.
    digest: u64,
}

/// Both names are outside text.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SampledThread {
    pub pid: u32,
    pub tid: u32,
    pub name: Arc<str>,
    pub process_name: Arc<str>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub samples: u64,
    /// The events that the samples stand for. It gives shares, and never a total.
    pub weight: u64,
}

/// The part of a profile that `key` has. It is always an estimate.
#[derive(Debug, Clone, PartialEq)]
pub struct Share<K> {
    pub key: K,
    pub share: f64,
    pub samples: u64,
}

impl Function {
    pub fn new(name: impl Into<Arc<str>>, object: impl Into<Arc<str>>) -> Arc<Self> {
        let (name, object) = (name.into(), object.into());
        let mut hasher = DefaultHasher::new();
        (&name, &object).hash(&mut hasher);
        Arc::new(Self { name, object, digest: hasher.finish() })
    }
}

impl Hash for Function {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.digest);
    }
}

impl Hash for SampledThread {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u32(self.tid);
    }
}

impl Tally {
    pub fn add(&mut self, more: Self) {
        self.samples = self.samples.saturating_add(more.samples);
        self.weight = self.weight.saturating_add(more.weight);
    }

    pub fn of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let mut total = Self::default();
        for entry in entries {
            total.add(entry.tally);
        }
        total
    }

    pub fn share_of(self, total: Self) -> f64 {
        self.weight as f64 / total.weight.max(1) as f64
    }
}

impl Profile {
    pub fn samples(&self) -> u64 {
        Tally::of(&self.entries).samples
    }

    /// Over all threads, the largest first.
    pub fn functions(&self) -> Vec<Share<&Function>> {
        shares(&self.entries, |entry| &*entry.function)
    }
}

/// Sums `entries` by `key`, the largest first. The shares add up to 1.
pub fn shares<'a, K: Hash + Ord>(
    entries: impl IntoIterator<Item = &'a Entry>,
    key: impl Fn(&'a Entry) -> K,
) -> Vec<Share<K>> {
    let (mut sums, mut total) = (HashMap::<K, Tally>::new(), Tally::default());
    for entry in entries {
        sums.entry(key(entry)).or_default().add(entry.tally);
        total.add(entry.tally);
    }
    let share =
        |(key, sum): (K, Tally)| Share { key, share: sum.share_of(total), samples: sum.samples };
    let mut shares: Vec<Share<K>> = sums.into_iter().map(share).collect();
    shares.sort_unstable_by(|one, next| {
        next.share.total_cmp(&one.share).then_with(|| one.key.cmp(&next.key))
    });
    shares
}

/// Samples or profiles of one event, summed in bounded memory.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProfileSum {
    sampled: Option<Arc<Sampled>>,
    tallies: HashMap<(Arc<Function>, Arc<SampledThread>), Tally>,
}

impl ProfileSum {
    pub fn new(sampled: Arc<Sampled>) -> Self {
        Self { sampled: Some(sampled), tallies: HashMap::new() }
    }

    /// Starts afresh when the profile is of another event.
    pub fn add(&mut self, profile: &Profile) {
        if self.sampled.as_ref() != Some(&profile.sampled) {
            *self = Self::new(profile.sampled.clone());
        }
        for entry in &profile.entries {
            self.add_entry(entry.clone());
        }
    }

    pub fn add_entry(&mut self, Entry { function, thread, tally }: Entry) {
        let mut key = (function, thread);
        if self.tallies.len() >= MOST_WITH_THREADS && !self.tallies.contains_key(&key) {
            key.1 = Arc::new(SampledThread { name: OTHER.into(), ..SampledThread::default() });
            if self.tallies.len() >= MOST_ENTRIES && !self.tallies.contains_key(&key) {
                key.0 = Function::new(OTHER, OTHER);
            }
        }
        self.tallies.entry(key).or_default().add(tally);
    }

    /// None if nothing was ever sampled.
    pub fn profile(&self) -> Option<Profile> {
        let sampled = self.sampled.clone()?;
        let mut entries = Vec::with_capacity(self.tallies.len());
        for ((function, thread), tally) in &self.tallies {
            let (function, thread) = (function.clone(), thread.clone());
            entries.push(Entry { function, thread, tally: *tally });
        }
        entries.sort_unstable_by(|one, next| {
            let by_name = || (&one.function, &one.thread).cmp(&(&next.function, &next.thread));
            next.tally.weight.cmp(&one.tally.weight).then_with(by_name)
        });
        Some(Profile { sampled, entries })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(name: &str, tid: u32, samples: u64, weight: u64) -> Entry {
        let thread = Arc::new(SampledThread { tid, ..SampledThread::default() });
        Entry { function: Function::new(name, "a.out"), thread, tally: Tally { samples, weight } }
    }

    #[test]
    fn shares_follow_the_weights_and_not_the_number_of_samples() {
        let entries = vec![entry("warm", 1, 9, 10), entry("hot", 1, 1, 20), entry("hot", 2, 1, 10)];
        let profile = Profile { entries, ..Profile::default() };
        let rows = profile.functions();
        let rows: Vec<_> =
            rows.iter().map(|row| (&*row.key.name, row.share, row.samples)).collect();
        assert_eq!(rows, [("hot", 0.75, 2), ("warm", 0.25, 9)]);
    }

    #[test]
    fn a_full_sum_gives_up_threads_and_then_functions_but_no_sample() {
        let mut sum = ProfileSum::new(Arc::default());
        for tid in 1..=30_000 {
            sum.add_entry(entry("hot", tid, 1, 1));
        }
        for nth in 0..30_000 {
            sum.add_entry(entry(&format!("cold {nth}"), 1, 1, 1));
        }
        let profile = sum.profile().unwrap();
        assert_eq!((profile.samples(), profile.entries.len()), (60_000, MOST_ENTRIES + 1));
        let rows = profile.functions();
        assert_eq!((&*rows[0].key.name, rows[0].share, &*rows[1].key.name), ("hot", 0.5, OTHER));
    }

    #[test]
    fn samples_of_two_events_are_never_summed() {
        let mut sum = ProfileSum::default();
        for event in ["cycles", "page-faults", "page-faults"] {
            let sampled = Arc::new(Sampled { event: event.into(), ..Sampled::default() });
            sum.add(&Profile { sampled, entries: vec![entry("hot", 1, 1, 1)] });
        }
        assert_eq!(sum.profile().unwrap().samples(), 2);
    }
}
