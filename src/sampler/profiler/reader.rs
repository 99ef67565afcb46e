//! The thread that reads the samples and names them, so that a slow file never delays a count.

use std::collections::BTreeMap;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::processes::{Processes, Subjects};
use crate::analysis::profile::{Entry, Profile, ProfileSum, Sampled, Tally};
use crate::kernel::sample_log::{Event, Logged, Mode, SampleLog};
use crate::message::{SamplingWarning, Unnamed};
use crate::sampler::poller::Poller;
use crate::symbols::{KernelSymbols, Place};

/// Files are best opened while their processes live, so the first looks come soon, and they stay
/// frequent while the target maps new code.
const FIRST_REST: Duration = Duration::from_millis(20);
const BUSY_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(2);
/// The first profile reads most of the symbols, and someone is waiting for it.
const FIRST_PATIENCE_FACTOR: u32 = 5;
/// A file system may never answer.
const LAST_PATIENCE: Duration = Duration::from_secs(20);
/// Nameless code is worth a warning from this share on.
const NOTABLE_SHARE: f64 = 0.05;

/// The samples since the last one.
struct Batch {
    profile: Profile,
    warnings: Vec<SamplingWarning>,
}

/// Dropping it ends the thread.
pub struct Reader {
    /// Each byte asks for a batch.
    bell: PipeWriter,
    batches: Receiver<Batch>,
    is_asked: bool,
    has_answered: bool,
    sampled: Arc<Sampled>,
}

impl Reader {
    pub fn start(log: SampleLog, subjects: Subjects, sampled: Arc<Sampled>) -> io::Result<Self> {
        let (rung, bell) = io::pipe()?;
        let (sender, batches) = mpsc::channel();
        let its_own = sampled.clone();
        let run = move || Namer::new(log, subjects, its_own).run(&rung, &sender);
        thread::Builder::new().name("symbols".into()).spawn(run)?;
        Ok(Self { bell, batches, is_asked: false, has_answered: false, sampled })
    }

    /// The samples up to now. Those that are not named in time come with the next call.
    pub fn take(&mut self, patience: Option<Duration>) -> (Profile, Vec<SamplingWarning>) {
        let factor = if self.has_answered || self.is_asked { 1 } else { FIRST_PATIENCE_FACTOR };
        let deadline = Instant::now() + patience.map_or(LAST_PATIENCE, |time| time * factor);
        let (mut profiles, mut warnings) = (Vec::new(), Vec::new());
        // An answer that came too late for the last call, and then a new one.
        for _ in 0..1 + usize::from(self.is_asked) {
            if !std::mem::replace(&mut self.is_asked, true) {
                let _ = self.bell.write(&[0]);
            }
            match self.batches.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(batch) => {
                    (self.is_asked, self.has_answered) = (false, true);
                    warnings.retain(|warning| !batch.warnings.contains(warning));
                    warnings.extend(batch.warnings);
                    profiles.push(batch.profile);
                    continue;
                }
                Err(RecvTimeoutError::Timeout) => warnings.push(SamplingWarning::NamesDelayed),
                Err(RecvTimeoutError::Disconnected) => {
                    let error = "a bug in pmcwatch has ended the reading of samples".into();
                    warnings.push(SamplingWarning::NotSampled { error });
                }
            }
            break;
        }
        if profiles.len() == 1 {
            return (profiles.remove(0), warnings);
        }
        let mut sum = ProfileSum::new(self.sampled.clone());
        for profile in &profiles {
            sum.add(profile);
        }
        (sum.profile().unwrap_or_default(), warnings)
    }
}

struct Namer {
    log: SampleLog,
    processes: Processes,
    /// Read at the first sample in the kernel.
    kernel: Option<KernelSymbols>,
    sampled: Arc<Sampled>,
    sum: ProfileSum,
    /// The weight of the samples without a name, by object and reason.
    unnamed: BTreeMap<(Arc<str>, Unnamed), u64>,
    has_lost: bool,
    was_throttled: bool,
}

impl Namer {
    fn new(log: SampleLog, subjects: Subjects, sampled: Arc<Sampled>) -> Self {
        Self {
            log,
            processes: Processes::new(subjects),
            kernel: None,
            sum: ProfileSum::new(sampled.clone()),
            sampled,
            unnamed: BTreeMap::new(),
            has_lost: false,
            was_throttled: false,
        }
    }

    fn run(mut self, mut bell: &PipeReader, batches: &Sender<Batch>) {
        let (mut rest, mut events) = (FIRST_REST, Vec::new());
        loop {
            let mut poller = Poller::new();
            poller.register(true, bell.as_fd());
            for ring in self.log.descriptors() {
                poller.register(false, ring);
            }
            let is_asked = poller.wait(Instant::now() + rest).contains(&true);
            if is_asked && matches!(bell.read(&mut [0]), Ok(0)) {
                return;
            }
            self.log.drain(&mut events);
            let has_mapped = self.take_in(&mut events);
            rest = (rest * 2).min(if has_mapped { BUSY_REST } else { LONGEST_REST });
            if is_asked && batches.send(self.batch()).is_err() {
                return;
            }
        }
    }

    /// Gives whether the target has mapped new code.
    fn take_in(&mut self, events: &mut Vec<Logged>) -> bool {
        self.processes.begin_round(events);
        let mut has_mapped = false;
        for logged in events.drain(..) {
            match logged.event {
                Event::Sample { address, mode, weight } => {
                    self.add_sample(&logged, address, mode, weight);
                    continue;
                }
                Event::Mapped(_) => has_mapped |= self.processes.is_target(logged.pid),
                Event::Lost => self.has_lost = true,
                Event::Throttled => self.was_throttled = true,
                _ => {}
            }
            self.processes.apply(logged);
        }
        has_mapped
    }

    fn add_sample(
        &mut self,
        &Logged { pid, tid, .. }: &Logged,
        address: u64,
        mode: Mode,
        weight: u64,
    ) {
        if !self.processes.is_target(pid) {
            return;
        }
        let unknown = || Place::labelled("[unknown]", Unnamed::NoMapping);
        let Place { function, unnamed } = match mode {
            Mode::User => self.processes.place(pid, address).unwrap_or_else(unknown),
            // It has skidded there from user mode, which is not worth reading the kernel's symbols.
            Mode::Kernel if self.sampled.user_only => Place::labelled("[kernel]", Unnamed::Skid),
            Mode::Kernel => self.kernel.get_or_insert_with(KernelSymbols::read).place(address),
            Mode::Foreign => Place::labelled("[guest]", Unnamed::Guest),
        };
        if let Some(why) = unnamed {
            let sum = self.unnamed.entry((function.object.clone(), why)).or_default();
            *sum = sum.saturating_add(weight);
        }
        let thread = self.processes.thread(pid, tid).clone();
        self.sum.add_entry(Entry { function, thread, tally: Tally { samples: 1, weight } });
    }

    fn batch(&mut self) -> Batch {
        let sum = std::mem::replace(&mut self.sum, ProfileSum::new(self.sampled.clone()));
        let profile = sum.profile().unwrap_or_default();
        let mut warnings = Vec::new();
        for (happened, warning) in [
            (&mut self.has_lost, SamplingWarning::Lost),
            (&mut self.was_throttled, SamplingWarning::Throttled),
            (&mut self.processes.saw_brief_task, SamplingWarning::BriefTasks),
        ] {
            if std::mem::take(happened) {
                warnings.push(warning);
            }
        }
        let notable = Tally::of(&profile.entries).weight as f64 * NOTABLE_SHARE;
        for ((object, why), weight) in std::mem::take(&mut self.unnamed) {
            if weight as f64 >= notable {
                warnings.push(SamplingWarning::Unnamed { object: object.to_string(), why });
            }
        }
        Batch { profile, warnings }
    }
}
