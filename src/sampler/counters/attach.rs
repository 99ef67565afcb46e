//! Opening counters on threads that come and go.
//!
//! A thread born during the attach may or may not have inherited its creator's counters, and no
//! call tells which. Opening its own could count it twice, so the whole attach starts again.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::descriptor_limit::make_room;
use super::group_spec::{self, GroupSpec};
use super::open_group::ReadPass;
use super::site::{OpenError, SiteCounters};
use super::sleep_watch::{self, SleepWatch};
use crate::events::generic;
use crate::kernel::descriptor::{Descriptor, Inherit, Member, Options, Subject};
use crate::kernel::locked_memory::Ballast;
use crate::kernel::refusal;
use crate::kernel::sysfs::Sysfs;
use crate::kernel::tripwire::Tripwire;
use crate::message::Warning;
use crate::sampler::tasks::{TaskId, Tracker};
use crate::text::plural;

/// After this long, an attach that newcomers keep disturbing stands as it is.
const PATIENCE: Duration = Duration::from_millis(80);
const MIN_ATTEMPTS: u32 = 3;

#[derive(Debug, Default)]
pub struct Attachment {
    pub sites: Vec<SiteCounters>,
    /// Says so if threads may have been missed.
    pub doubt: Option<Warning>,
    refused: Vec<u32>,
}

/// `reads_often` says that the counters will be read again and again, not just a few times.
pub fn attach(
    tasks: &mut Tracker,
    specs: &[GroupSpec],
    reads_often: bool,
    sysfs: &Sysfs,
) -> anyhow::Result<Attachment> {
    let started = Instant::now();
    let options = Options { inherit: tasks.population().inherit(), ..Options::default() };
    tasks.drain();
    let mut listed = countable_threads(tasks);
    // The kernel unpatches its hooks when the last event of a kind closes, which is slow.
    let mut _keeps_hooks = None;
    for attempt in 1.. {
        let threads = listed.len().max(1);
        make_room(threads * group_spec::descriptors(specs), &plural(threads, "thread"))?;
        let watches_sleep = reads_often && threads >= sleep_watch::MIN_THREADS;
        let ballast = watches_sleep.then(|| Ballast::new(sysfs));
        let watches = if watches_sleep { Tripwire::allowance() } else { 0 };
        let mut attachment = open_each(&listed, specs, options, watches)?;
        drop(ballast);

        tasks.list()?;
        let relisted = countable_threads(tasks);
        let is_new = |(tid, id): &(&u32, &TaskId)| listed.get(tid) != Some(id);
        let newcomers = relisted.iter().filter(is_new).count();
        log::debug!("attach {attempt}: {threads} threads, and {newcomers} born meanwhile");
        if newcomers > 0 && (attempt < MIN_ATTEMPTS || started.elapsed() <= PATIENCE) {
            let first = specs.first();
            _keeps_hooks = first.map(|spec| spec.open(Subject::THIS_THREAD, Options::default()));
            listed = relisted;
            continue;
        }
        if newcomers > 0 {
            attachment.doubt = Some(Warning::MayUndercount { newcomers });
        }
        tasks.mark_refused(&attachment.refused);
        return Ok(attachment);
    }
    unreachable!("the attempts end with a return")
}

fn countable_threads(tasks: &Tracker) -> BTreeMap<u32, TaskId> {
    let countable = tasks.registry().threads().filter(|(_, task)| task.gap.is_none());
    countable.map(|(tid, task)| (tid, task.id)).collect()
}

/// The last `watches` threads get a sleep watch. The first never does: it starts most others.
fn open_each(
    threads: &BTreeMap<u32, TaskId>,
    specs: &[GroupSpec],
    options: Options,
    watches: usize,
) -> Result<Attachment, OpenError> {
    let mut attachment = Attachment::default();
    let unwatched = threads.len().saturating_sub(watches).max(1);
    for (position, (tid, id)) in threads.iter().enumerate() {
        let sleep_watch = if position >= unwatched { SleepWatch::begin(*tid) } else { None };
        match open_thread(*tid, specs, options) {
            Ok(None) => {}
            Ok(Some(mut site)) => {
                (site.task, site.sleep_watch) = (Some(*id), sleep_watch);
                attachment.sites.push(site);
            }
            Err(error) if refusal::is_denial(&error.cause) => attachment.refused.push(*tid),
            Err(error) => return Err(error),
        }
    }
    Ok(attachment)
}

/// Gives none for a thread that has exited.
pub fn open_thread(
    tid: u32,
    specs: &[GroupSpec],
    options: Options,
) -> Result<Option<SiteCounters>, OpenError> {
    const TRIES: u32 = 8;
    let subject = Subject::Task(tid);
    let mut guards = None;
    let mut tries = 0;
    loop {
        tries += 1;
        match SiteCounters::open(subject, specs.iter(), options) {
            Err(error) if error.is(libc::ESRCH) => return Ok(None),
            // The kernel swapped the half-built group to another thread. Events that nothing
            // inherits prevent that; before Linux 6.2, software and hardware each need one.
            Err(error) if tries < TRIES && (error.is(libc::EINVAL) || error.is(libc::ENODEV)) => {
                let guard = |encoding| Descriptor::probe(Member::user_mode(encoding), subject);
                guards = Some([generic::DUMMY, generic::CYCLES].map(guard));
            }
            Err(error) => return Err(error),
            Ok(mut site) => {
                drop(guards.take());
                // A thread that inherited a half-built group spoils every read while it lives.
                if options.inherit != Inherit::Nothing {
                    site.read(&mut ReadPass::new(Duration::from_millis(5)));
                }
                if !site.is_unread() || tries == TRIES {
                    return Ok(Some(site));
                }
            }
        }
    }
}
