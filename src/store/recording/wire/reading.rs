//! By how much one group's times and counts moved.

use serde::{Deserialize, Serialize};

use super::Unreadable;
use crate::analysis::ids::GroupId;
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::{Reading, Site};

#[derive(Serialize, Deserialize)]
pub struct StoredReading {
    site: StoredSite,
    group: usize,
    enabled_ns: u64,
    running_ns: u64,
    values: Vec<u64>,
    partial: bool,
}

#[derive(Serialize, Deserialize)]
enum StoredSite {
    Task(u32),
    Cpu(u32),
    Row(u32),
    Slices(u32),
}

pub fn store(readings: &[Reading]) -> Vec<StoredReading> {
    readings.iter().map(StoredReading::new).collect()
}

pub fn restore(readings: Vec<StoredReading>, setup: &Setup) -> Result<Vec<Reading>, Unreadable> {
    readings.into_iter().map(|reading| reading.restore(setup)).collect()
}

impl StoredReading {
    fn new(reading: &Reading) -> Self {
        let Reading { site, group, enabled_ns, running_ns, values, partial } = reading.clone();
        let site = match site {
            Site::Task(tid) => StoredSite::Task(tid),
            Site::Cpu(cpu) => StoredSite::Cpu(cpu),
            Site::Row(position) => StoredSite::Row(position),
            Site::Slices(position) => StoredSite::Slices(position),
        };
        Self { site, group: group.0, enabled_ns, running_ns, values, partial }
    }

    fn restore(self, setup: &Setup) -> Result<Reading, Unreadable> {
        let Self { site, group, enabled_ns, running_ns, values, partial } = self;
        let group = GroupId(group);
        if setup.find_group(group).is_none() {
            return Err(Unreadable::Invalid("a reading belongs to no group".into()));
        }
        let site = match site {
            StoredSite::Task(tid) => Site::Task(tid),
            StoredSite::Cpu(cpu) => Site::Cpu(cpu),
            StoredSite::Row(position) => Site::Row(position),
            StoredSite::Slices(position) => Site::Slices(position),
        };
        Ok(Reading { site, group, enabled_ns, running_ns, values, partial })
    }
}
