//! Notices that the CPUs are no longer those on which some events were opened.

use std::io;
use std::time::{Duration, Instant};

use super::tasks::Urgency;
use crate::kernel::live_file::LiveFile;
use crate::kernel::sysfs::{Sysfs, cpu_life};

/// A CPU that left and came back between two looks at the list of CPUs shows only in its own
/// directory. Those are looked at so rarely that it costs a twenty-thousandth of a CPU.
const REST_FACTOR: u32 = 20_000;
const LONGEST_REST: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct CpuWatch {
    list: LiveFile,
    listed: String,
    lives: Vec<(u32, u64)>,
    next_look_at_lives: Instant,
}

impl CpuWatch {
    /// It must begin before the events are opened.
    pub fn begin(sysfs: &Sysfs) -> io::Result<Self> {
        let mut list = LiveFile::open("/sys/devices/system/cpu/online", 4096)?;
        let (listed, lives) = (list.read().into(), cpu_lives(sysfs));
        Ok(Self { list, listed, lives, next_look_at_lives: Instant::now() })
    }

    /// Those that were online when it began.
    pub fn cpus(&self) -> Vec<u32> {
        self.lives.iter().map(|(cpu, _)| *cpu).collect()
    }

    pub fn has_changed(&mut self, sysfs: &Sysfs, urgency: Urgency) -> bool {
        if self.list.read() != self.listed {
            return true;
        }
        let started = Instant::now();
        if urgency == Urgency::WhenCheap && started < self.next_look_at_lives {
            return false;
        }
        let has_changed = cpu_lives(sysfs) != self.lives;
        self.next_look_at_lives = started + (started.elapsed() * REST_FACTOR).min(LONGEST_REST);
        has_changed
    }
}

fn cpu_lives(sysfs: &Sysfs) -> Vec<(u32, u64)> {
    sysfs.online_cpus().into_iter().map(|cpu| (cpu, cpu_life(cpu))).collect()
}
