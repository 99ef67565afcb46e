//! What the views look up: processes to count, and events. Each takes a moment.

use std::path::Path;

use anyhow::ensure;
use nix::unistd::{Uid, User};
use procfs::process::Process;

use crate::analysis::setup::Target;
use crate::events::Resolver;
use crate::events::catalogue::{self, Entry};
use crate::kernel::sysfs::Sysfs;
use crate::kernel::tasks;
use crate::message::Unavailable;
use crate::sampler::Choice;
use crate::sampler::access::Access;
use crate::sampler::metric_catalogue::{self, Offer};
use crate::store::config::{self, Preset};

/// Our own user, named as the rows of processes name theirs.
pub fn own_user() -> String {
    let uid = Uid::effective();
    User::from_uid(uid).ok().flatten().map_or(uid.to_string(), |user| user.name)
}

/// Which processes to make the target. It holds outside text.
#[derive(Debug, Clone)]
pub enum Selector {
    Name(String),
    /// A user's name, or else the id.
    User(String),
}

impl Selector {
    /// The living processes, other than our own.
    pub fn find(&self) -> anyhow::Result<Target> {
        match self {
            Self::Name(name) => {
                let pids = tasks::processes_named(name)?;
                ensure!(!pids.is_empty(), "no living process is named `{name}`");
                Ok(Target::Processes { pids, children: true })
            }
            Self::User(name) => {
                let pids = processes_of(name)?;
                ensure!(!pids.is_empty(), "the user `{name}` has no living process");
                // Their children may belong to other users.
                Ok(Target::Processes { pids, children: false })
            }
        }
    }
}

fn processes_of(user: &str) -> anyhow::Result<Vec<u32>> {
    let known = User::from_name(user).ok().flatten().map(|user| user.uid.as_raw());
    let Some(uid) = known.or(user.parse().ok()) else { return Ok(Vec::new()) };
    let is_wanted = |pid: u32| {
        let stat = tasks::process_stat(pid)?;
        let lives = !tasks::is_dead(&stat) || stat.num_threads > 1;
        Some(lives && Process::new(pid as i32).ok()?.uid().ok()? == uid)
    };
    let mut pids = tasks::list_processes()?;
    pids.retain(|pid| *pid != std::process::id() && is_wanted(*pid) == Some(true));
    Ok(pids)
}

#[derive(Debug, Clone, Default)]
pub struct EventList {
    pub presets: Vec<Preset>,
    /// Each with the reason, if it does not open here.
    pub events: Vec<(Entry, Option<Unavailable>)>,
    pub metrics: Vec<Offer>,
    /// Why the user's presets or metrics are missing.
    pub problem: Option<String>,
}

/// Tries to open every event but the tracepoints, which are slow to close.
pub fn events(event_dir: Option<&Path>) -> EventList {
    let sysfs = Sysfs::system();
    let resolver = Resolver::new(&sysfs).with_event_dir(event_dir);
    let mut access = Access::new(&sysfs, &Target::Threads(Vec::new()), false).ok();
    let mut list = EventList::default();
    for entry in catalogue::all(&resolver) {
        let unavailable = match &mut access {
            Some(access) if entry.kind != catalogue::TRACEPOINT => {
                catalogue::verdict(&resolver, &entry.name, &mut |event| access.vet(event)).err()
            }
            _ => None,
        };
        list.events.push((entry, unavailable));
    }
    if let Some(access) = &mut access {
        match metric_catalogue::all(&resolver, &mut |event| access.vet(event)) {
            Ok(metrics) => list.metrics = metrics,
            Err(error) => list.problem = Some(error.to_string()),
        }
    }
    list.presets.push(Preset {
        name: "default".into(),
        description: "What is counted without -e".into(),
        events: Choice::default().events.join(","),
    });
    match config::presets() {
        Ok(presets) => list.presets.extend(presets),
        Err(error) => list.problem = Some(format!("{error:#}")),
    }
    list
}
