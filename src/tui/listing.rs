//! The lists that the picker and the Events view choose from. Each takes a moment to make.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::ensure;
use nix::unistd::{Uid, User};
use procfs::process::Process;

use crate::analysis::setup::Target;
use crate::events::Resolver;
use crate::events::catalogue::{self, Entry};
use crate::kernel::process::CpuClock;
use crate::kernel::sysfs::Sysfs;
use crate::kernel::tasks;
use crate::message::Unavailable;
use crate::sampler::Choice;
use crate::sampler::access::Access;
use crate::store::config::{self, Preset};

/// The time over which the CPU use of processes is taken.
const GLANCE: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Default)]
pub struct ProcessEntry {
    pub pid: u32,
    pub user: String,
    pub threads: u32,
    /// Over a short glance, so only roughly.
    pub cpu_share: f64,
    /// Outside text, like `command`.
    pub name: String,
    pub command: String,
    /// It is the user's own, or the user is root.
    pub allowed: bool,
}

/// The running processes: those that may be counted first, and of those the busiest.
pub fn processes() -> Vec<ProcessEntry> {
    let cpu_ns = |pid| CpuClock::of(pid)?.now_ns();
    let others = tasks::processes().into_iter().filter(|pid| *pid != std::process::id());
    let before: Vec<_> =
        others.filter_map(|pid| Some((pid, cpu_ns(pid)?, Instant::now()))).collect();
    std::thread::sleep(GLANCE);
    let (me, mut users) = (Uid::effective(), BTreeMap::new());
    let describe = |(pid, used_ns, since): (u32, u64, Instant)| {
        let used_ns = cpu_ns(pid)?.saturating_sub(used_ns);
        let cpu_share = used_ns as f64 / since.elapsed().as_nanos() as f64;
        let stat = tasks::process_stat(pid)
            .filter(|stat| !tasks::is_dead(stat) || stat.num_threads > 1)?;
        let process = Process::new(pid as i32).ok()?;
        let uid = process.uid().ok()?;
        let user = users.entry(uid).or_insert_with(|| {
            User::from_uid(uid.into()).ok().flatten().map_or(uid.to_string(), |user| user.name)
        });
        Some(ProcessEntry {
            pid,
            user: user.clone(),
            threads: stat.num_threads as u32,
            cpu_share,
            name: stat.comm,
            command: process.cmdline().unwrap_or_default().join(" ").chars().take(500).collect(),
            allowed: me.is_root() || me.as_raw() == uid,
        })
    };
    let mut all: Vec<ProcessEntry> = before.into_iter().filter_map(describe).collect();
    // Kernel threads have no command line.
    all.sort_by_key(|one| {
        Reverse((
            one.allowed,
            (one.cpu_share * 100.0).round() as u64,
            !one.command.is_empty(),
            one.pid,
        ))
    });
    all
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
    /// Why the user's presets are missing.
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
