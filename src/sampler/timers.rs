//! Gives `duration_time`, `user_time` and `system_time` their values, as if a PMU counted them.

use std::sync::Arc;

use crate::analysis::ids::{CounterId, GroupId};
use crate::analysis::setup::{Counter, Group, Setup};
use crate::analysis::snapshot::{Reading, Site, Snapshot};
use crate::events::Domain;
use crate::events::timers::Timer;
use crate::message::{Unavailable, Warning};

/// Beyond the ids that the layouts of any run use up.
const FIRST_GROUP: usize = 1 << 30;

pub struct Timers {
    /// The run is one snapshot of the whole life of a command and its children.
    spans_command: bool,
    /// The latest setup that had timers, and what became of it.
    latest: Option<(Arc<Setup>, Arc<Setup>)>,
}

impl Timers {
    pub fn new(spans_command: bool) -> Self {
        Self { spans_command, latest: None }
    }

    /// The setup with a group for each timer that can have a value.
    pub fn describe(&mut self, setup: Arc<Setup>) -> Arc<Setup> {
        if let Some((plain, described)) = &self.latest
            && Arc::ptr_eq(plain, &setup)
        {
            return described.clone();
        }
        let awaits_value = |counter: &Counter| counter.unavailable == Some(Unavailable::Timer);
        if !setup.counters.iter().any(awaits_value) {
            return setup;
        }
        let mut described = Setup::clone(&setup);
        for (id, counter) in CounterId::enumerate(&mut described.counters) {
            if !awaits_value(counter) {
                continue;
            }
            if counter.timer() != Some(Timer::Duration) && !self.spans_command {
                counter.unavailable = Some(Unavailable::NeedsWholeCommand);
                continue;
            }
            counter.unavailable = None;
            // Like an uncore event, it belongs to no thread, and to the first CPU only.
            let group = Group::new("timer", Domain::Uncore, vec![id]);
            described.groups.push(Arc::new(Group { id: GroupId(FIRST_GROUP + id.0), ..group }));
        }
        described.notes.retain_mut(|note| match note {
            Warning::MetricLacksEvent { event, why: why @ Unavailable::Timer, .. } => {
                *why = Unavailable::NeedsWholeCommand;
                !self.spans_command && Timer::named(event) != Some(Timer::Duration)
            }
            _ => true,
        });
        let described = Arc::new(described);
        self.latest = Some((setup, described.clone()));
        described
    }
}

/// Adds the readings of the timers that `describe` put into `setup`.
pub fn read(setup: &Setup, snapshot: &mut Snapshot) {
    let site = setup.cpus.first().map_or(Site::Task(0), |cpu| Site::Cpu(cpu.id));
    let first = setup.groups.partition_point(|group| group.id.0 < FIRST_GROUP);
    for group in &setup.groups[first..] {
        let value = match setup.counters[group.members[0]].timer() {
            Some(Timer::User) => snapshot.command_times.map(|times| times.user_ns),
            Some(Timer::System) => snapshot.command_times.map(|times| times.system_ns),
            _ => Some(snapshot.interval_ns),
        };
        snapshot.readings.push(Reading {
            site,
            group: group.id,
            enabled_ns: snapshot.interval_ns,
            running_ns: if value.is_some() { snapshot.interval_ns } else { 0 },
            values: vec![value.unwrap_or(0)],
            partial: false,
        });
    }
}
