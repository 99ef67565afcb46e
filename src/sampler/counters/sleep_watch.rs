//! Proves that a thread's counters have not moved, so that they need no read.
//!
//! They stand still if the thread was off its CPU at the last read, has not had one since, and has
//! no offspring that inherited them.

use crate::kernel::tripwire::Tripwire;

/// With fewer threads, the reads cost less than waking up for them does.
pub const MIN_THREADS: usize = 32;
/// A thread that runs in this many intervals in a row only pays for the tripwire, at each switch.
const MAX_RESTLESS_READS: u8 = 16;

#[derive(Debug)]
pub struct SleepWatch {
    tripwire: Tripwire,
    /// From just before the last read.
    turns: u32,
    /// Reads in a row that showed movement.
    restless_reads: u8,
}

impl SleepWatch {
    /// It must begin before the thread's counters are opened, or it could miss an heir to them.
    pub fn begin(tid: u32) -> Option<Self> {
        Some(Self { tripwire: Tripwire::set(tid).ok()?, turns: 0, restless_reads: 1 })
    }

    /// If not, read the counters and call `after_read`.
    pub fn is_still_asleep(&mut self) -> bool {
        let turns = self.tripwire.turns();
        std::mem::replace(&mut self.turns, turns) == turns && self.restless_reads == 0
    }

    /// `slept` is whether the read gave the same times as the one before. None if watching on is no
    /// use.
    pub fn after_read(mut self, slept: bool) -> Option<Self> {
        self.restless_reads = if slept { 0 } else { self.restless_reads + 1 };
        let is_useful = self.restless_reads < MAX_RESTLESS_READS;
        (is_useful && !self.tripwire.has_forked_or_exited()).then_some(self)
    }
}
