//! Notices that the CPUs are no longer those on which some events were opened.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use super::tasks::Urgency;
use crate::kernel::live_file::LiveFile;
use crate::kernel::sysfs::{Sysfs, cpu_life};

/// A CPU that left and came back between two looks at the list of CPUs shows only in its own
/// directory. Those are looked at so rarely that it costs a twenty-thousandth of a CPU.
const REST_FACTOR: u32 = 20_000;
const LONGEST_REST: Duration = Duration::from_secs(5);

/// Each online CPU with its `cpu_life`.
type Lives = BTreeMap<u32, u64>;

#[derive(Debug)]
pub struct CpuWatch {
    list: LiveFile,
    listed: String,
    /// None for all.
    chosen: Option<Vec<u32>>,
    lives: Lives,
    next_look_at_lives: Instant,
}

/// A CPU that left and came back is in both.
#[derive(Debug)]
pub struct Hotplug {
    pub left: Vec<u32>,
    pub came: Vec<u32>,
}

impl CpuWatch {
    /// It must begin before the events are opened.
    pub fn begin(chosen: Option<Vec<u32>>, sysfs: &Sysfs) -> io::Result<Self> {
        let mut watch = Self {
            list: LiveFile::open("/sys/devices/system/cpu/online", 4096)?,
            listed: String::new(),
            chosen,
            lives: Lives::new(),
            next_look_at_lives: Instant::now(),
        };
        watch.take_changes(sysfs);
        Ok(watch)
    }

    /// Those that were online when it began, or when the changes were last taken.
    pub fn cpus(&self) -> Vec<u32> {
        self.lives.keys().copied().collect()
    }

    pub fn contains(&self, cpu: u32) -> bool {
        self.lives.contains_key(&cpu)
    }

    /// Cheap enough for every tick, but blind to a CPU that left and came back.
    pub fn list_has_changed(&mut self) -> bool {
        self.list.read() != self.listed
    }

    pub fn has_changed(&mut self, sysfs: &Sysfs, urgency: Urgency) -> bool {
        if self.list_has_changed() {
            return true;
        }
        let started = Instant::now();
        if urgency == Urgency::WhenCheap && started < self.next_look_at_lives {
            return false;
        }
        let has_changed = self.read_lives(sysfs) != self.lives;
        self.next_look_at_lives = started + (started.elapsed() * REST_FACTOR).min(LONGEST_REST);
        has_changed
    }

    pub fn take_changes(&mut self, sysfs: &Sysfs) -> Hotplug {
        self.listed = self.list.read().into();
        let now = self.read_lives(sysfs);
        let hotplug =
            Hotplug { left: only_in(&self.lives, &now), came: only_in(&now, &self.lives) };
        self.lives = now;
        hotplug
    }

    /// The next `take_changes` reports it as new, so that its counters are opened again.
    pub fn forget(&mut self, cpu: u32) {
        self.lives.entry(cpu).and_modify(|life| *life = u64::MAX);
        self.listed.clear();
    }

    fn read_lives(&self, sysfs: &Sysfs) -> Lives {
        let is_chosen = |cpu: &u32| self.chosen.as_ref().is_none_or(|chosen| chosen.contains(cpu));
        sysfs.online_cpus().into_iter().filter(is_chosen).map(|cpu| (cpu, cpu_life(cpu))).collect()
    }
}

fn only_in(one: &Lives, other: &Lives) -> Vec<u32> {
    one.iter().filter(|(cpu, life)| other.get(cpu) != Some(life)).map(|(cpu, _)| *cpu).collect()
}
