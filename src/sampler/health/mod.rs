//! Checks of the counters' health. Each is told what was read and when, and does no I/O itself.

mod cpu_clocks;
mod pacing;
mod silence;
mod starvation;
mod stuck_reads;

pub use cpu_clocks::CpuClockWatch;
pub use pacing::{ReplanPace, RivalWatch};
pub use silence::{SilenceWatch, Verdict};
pub use starvation::{SiteTimes, StarvationWatch};
pub use stuck_reads::StuckReadWatch;

use crate::analysis::ids::GroupId;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    /// These groups have missed several turns while the target ran.
    Starved(Vec<GroupId>),
    /// Reads have failed for too long to be the work of an exiting thread.
    ReadsStuck,
    /// A CPU has been offline, though it may be back.
    CpuClockStopped,
    /// Another user has given counters back.
    RivalLeft,
}
