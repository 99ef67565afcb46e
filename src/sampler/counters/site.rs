//! The open groups of one thread or CPU.

use std::io;

use super::group_spec::GroupSpec;
use super::open_group::{Condition, OpenGroup, ReadPass, Times};
use super::sleep_watch::SleepWatch;
use crate::analysis::ids::GroupId;
use crate::analysis::snapshot::{Reading, Site};
use crate::events::Domain;
use crate::kernel::descriptor::{Options, Subject};
use crate::sampler::tasks::TaskId;

#[derive(Debug)]
pub struct SiteCounters {
    pub site: Site,
    /// The thread that it was opened on, whose id may change or pass to another.
    pub task: Option<TaskId>,
    pub sleep_watch: Option<SleepWatch>,
    groups: Vec<OpenGroup>,
}

/// A group that did not open.
#[derive(Debug, thiserror::Error)]
#[error("`{event}` does not open: {cause}")]
pub struct OpenError {
    pub event: String,
    pub cause: io::Error,
}

impl OpenError {
    pub fn is(&self, errno: i32) -> bool {
        self.cause.raw_os_error() == Some(errno)
    }
}

impl SiteCounters {
    /// Opens the groups in order, and starts them unless they wait for an exec.
    pub fn open<'a>(
        subject: Subject,
        specs: impl Iterator<Item = &'a GroupSpec> + Clone,
        options: Options,
    ) -> Result<Self, OpenError> {
        let blame = |spec: &GroupSpec, cause| OpenError { event: spec.leader_name.clone(), cause };
        let mut groups = Vec::new();
        for spec in specs.clone() {
            groups.push(OpenGroup::open(spec, subject, options).map_err(|why| blame(spec, why))?);
        }
        // Only now: a rotation among the first groups would put the later ones in the wrong places.
        if !options.enable_on_exec {
            for (group, spec) in groups.iter().zip(specs) {
                group.start().map_err(|why| blame(spec, why))?;
            }
        }
        let site = match subject {
            Subject::Task(tid) | Subject::TaskOnCpu { tid, .. } => Site::Task(tid),
            Subject::Cpu(cpu) | Subject::Cgroup { cpu, .. } => Site::Cpu(cpu),
        };
        Ok(Self { site, task: None, sleep_watch: None, groups })
    }

    /// The first group's enabled time moves whenever the task runs, so where it stands still the
    /// others do too, and are not read.
    pub fn read(&mut self, pass: &mut ReadPass) {
        if self.sleep_watch.as_mut().is_some_and(SleepWatch::is_still_asleep) {
            return;
        }
        let Some((first, others)) = self.groups.split_first_mut() else { return };
        let is_sound = |group: &OpenGroup| group.condition() == Condition::Sound;
        let before = first.times();
        first.read(pass);
        let slept = first.times() == before && is_sound(first) && !first.pinned;
        for group in others.iter_mut() {
            if !slept || !is_sound(group) {
                group.read(pass);
            }
        }
        let slept = slept && others.iter().all(is_sound);
        self.sleep_watch = self.sleep_watch.take().and_then(|watch| watch.after_read(slept));
    }

    /// Adds what has moved between the last `take` and the last `read`.
    pub fn take(&mut self, readings: &mut Vec<Reading>) {
        let moved = self.groups.iter().any(OpenGroup::has_moved);
        readings.extend(self.groups.iter_mut().filter_map(|group| group.take(self.site, moved)));
    }

    /// Forgets what has been counted so far.
    pub fn reset(&mut self, pass: &mut ReadPass) {
        self.read(pass);
        self.take(&mut Vec::new());
    }

    /// Adds its last readings.
    pub fn close(mut self, pass: &mut ReadPass, readings: &mut Vec<Reading>) {
        self.read(pass);
        self.take(readings);
    }

    /// Adds the last readings of the core groups, as of the last `read`. The others count on.
    pub fn close_core_groups(&mut self, readings: &mut Vec<Reading>) {
        let moved = self.groups.iter().any(OpenGroup::has_moved);
        for mut group in self.groups.extract_if(.., |group| group.domain == Domain::Core) {
            readings.extend(group.take(self.site, moved));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// Each group's times since the last call.
    pub fn inspect(&mut self) -> Vec<(GroupId, Times)> {
        self.groups.iter_mut().map(|group| (group.id, group.inspect())).collect()
    }

    pub fn since_opened(&self) -> impl Iterator<Item = Reading> {
        let on_core = self.groups.iter().filter(|group| group.domain == Domain::Core);
        on_core.map(|group| group.since_opened(self.site))
    }

    /// For how long its tasks have run since it was opened.
    pub fn enabled_ns(&self) -> u64 {
        self.groups.iter().map(|group| group.times().enabled_ns).max().unwrap_or(0)
    }

    /// For how long its groups have counted since it was opened, added up.
    pub fn running_ns(&self) -> u64 {
        self.groups.iter().map(|group| group.times().running_ns).sum()
    }

    /// Its next readings miss a part of their interval.
    pub fn mark_partial(&mut self) {
        for group in &mut self.groups {
            group.mark_partial();
        }
    }

    pub fn group_mut(&mut self, id: GroupId) -> Option<&mut OpenGroup> {
        self.groups.iter_mut().find(|group| group.id == id)
    }

    pub fn is_unread(&self) -> bool {
        self.groups.iter().any(|group| group.condition() == Condition::Unread && !group.pinned)
    }

    pub fn is_dissolved(&self) -> bool {
        self.groups.iter().any(|group| group.condition() == Condition::Dissolved)
    }
}
