//! Opening counters on threads that come and go.
//!
//! A thread born during the attach may or may not have inherited its creator's counters, and no call
//! tells which. Opening its own could count it twice, so the whole attach starts again instead.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::bail;

use super::pattern::{self, Pattern};
use super::sleep_watch::{self, SleepWatch};
use super::station::{OpenError, Reader, Station};
use crate::events::generic;
use crate::kernel::descriptor::{Descriptor, Inherit, Member, Options, Subject};
use crate::kernel::tasks::Population;
use crate::kernel::tripwire::Tripwire;
use crate::kernel::{process, refusal};
use crate::message::Warning;
use crate::text;

/// After this long, an attach that newcomers keep disturbing stands as it is.
const PATIENCE: Duration = Duration::from_millis(80);
const MIN_ATTEMPTS: u32 = 3;
/// For the terminal, output files and procfs.
const SPARE_DESCRIPTORS: usize = 16;

#[derive(Debug, Default)]
pub struct Attachment {
    pub stations: Vec<Station>,
    /// What it may have missed.
    pub notes: Vec<Warning>,
}

/// Fails, giving both numbers, if the hard limit leaves no room for `needed` descriptors.
pub fn make_room(needed: usize, what: &str) -> anyhow::Result<()> {
    let (needed, limit) = (needed + SPARE_DESCRIPTORS, process::raise_descriptor_limit()?);
    if needed as u64 > limit {
        bail!(
            "counting {what} needs {needed} descriptors, but the hard limit is {limit}: \
             raise it with `ulimit -n` as root or in limits.conf, or ask for fewer events"
        );
    }
    process::reserve_descriptors(needed - 1);
    Ok(())
}

/// `reads_often` says that the counters will be read again and again, not just at the end.
pub fn attach(
    population: &mut Population,
    patterns: &[Pattern],
    inherit: Inherit,
    reads_often: bool,
) -> anyhow::Result<Attachment> {
    let started = Instant::now();
    let mut listed = population.threads();
    let mut attempts = 0;
    // It goes only once the next one is open, so that the kernel keeps its hooks patched in.
    let mut keepsake = None;
    loop {
        // Listing the threads takes a descriptor too.
        let threads = listed.len().max(1);
        make_room(threads * pattern::descriptors(patterns), &text::plural(threads, "thread"))?;
        let watches_sleep = reads_often && listed.len() >= sleep_watch::MIN_THREADS;
        let watches = if watches_sleep { Tripwire::allowance() } else { 0 };
        let mut attachment = attempt(&listed, patterns, inherit, watches)?;
        drop(keepsake.take());
        let relisted = population.threads();
        let newcomers = relisted.difference(&listed).count();
        attempts += 1;
        if newcomers == 0 {
            return Ok(attachment);
        }
        if attempts >= MIN_ATTEMPTS && started.elapsed() > PATIENCE {
            attachment.notes.push(Warning::MayUndercount { newcomers });
            return Ok(attachment);
        }
        drop(attachment);
        keepsake = patterns
            .first()
            .and_then(|first| first.open(Subject::THIS_THREAD, Options::default()).ok());
        listed = relisted;
    }
}

/// The last `watches` threads get a sleep watch. The first never does: it starts most others.
fn attempt(
    tids: &BTreeSet<u32>,
    patterns: &[Pattern],
    inherit: Inherit,
    watches: usize,
) -> anyhow::Result<Attachment> {
    let mut attachment = Attachment::default();
    let mut foreign = Vec::new();
    let unwatched = tids.len().saturating_sub(watches).max(1);
    for (position, tid) in tids.iter().enumerate() {
        let sleep_watch = (position >= unwatched).then(|| SleepWatch::begin(*tid)).flatten();
        match open_thread(*tid, patterns, Options { inherit, ..Options::default() }) {
            Ok(None) => {}
            Ok(Some(mut station)) => {
                station.sleep_watch = sleep_watch;
                attachment.stations.push(station);
            }
            Err(error) if refusal::is_denial(&error.cause) => foreign.push(*tid),
            Err(error) => return Err(error.into()),
        }
    }
    attachment.notes.extend(foreign.first().map(|tid| Warning::ForeignThreads {
        threads: foreign.len(),
        rule: refusal::foreign_task(*tid),
    }));
    Ok(attachment)
}

/// Gives none for a thread that has exited.
pub fn open_thread(
    tid: u32,
    patterns: &[Pattern],
    options: Options,
) -> Result<Option<Station>, OpenError> {
    const TRIES: u32 = 8;
    let subject = Subject::Task(tid);
    let mut guards = Vec::new();
    let mut tries = 0;
    loop {
        tries += 1;
        match Station::open(subject, patterns, options) {
            Err(error) if error.is(libc::ESRCH) => return Ok(None),
            // The kernel swapped the half-built group to another thread. Events that nothing
            // inherits prevent that; before Linux 6.2, software and hardware each need one.
            Err(error) if tries < TRIES && (error.is(libc::EINVAL) || error.is(libc::ENODEV)) => {
                guards = Vec::from(
                    [generic::DUMMY, generic::CYCLES]
                        .map(|encoding| Descriptor::probe(Member::user_mode(encoding), subject)),
                );
            }
            Err(error) => return Err(error),
            Ok(mut station) => {
                drop(std::mem::take(&mut guards));
                // A thread that inherited a half-built group spoils every read for as long as it lives.
                if options.inherit != Inherit::Nothing {
                    station.refresh(&mut Reader::new(Duration::from_millis(5)));
                }
                if !station.is_unread() || tries == TRIES {
                    return Ok(Some(station));
                }
            }
        }
    }
}
