//! perf's flags that add to the events, narrow them or split them.

use crate::sampler::shaping::{Shaping, Split};

/// What each further `-d` adds.
const DETAILS: [&str; 3] = [
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
];

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Events")]
pub struct ShapingArgs {
    /// Add events of the data caches; -dd adds the instruction cache and TLBs, -ddd prefetches
    #[arg(short, long, action = clap::ArgAction::Count)]
    detailed: u8,
    /// Leave out user mode
    #[arg(long, conflicts_with = "all_user")]
    all_kernel: bool,
    /// On a hybrid CPU, count on this type of core only, such as core or atom
    #[arg(long, value_name = "TYPE")]
    cputype: Option<String>,
    /// Give an event a row for each PMU that counts it: each core type, or each uncore box
    #[arg(long)]
    no_merge: bool,
}

impl ShapingArgs {
    pub fn shaping(&self) -> Shaping {
        let split = if self.no_merge { Split::Everything } else { Split::Nothing };
        Shaping { kernel_only: self.all_kernel, core_type: self.cputype.clone(), split }
    }

    /// Lists of events.
    pub fn details(&self) -> impl Iterator<Item = String> {
        DETAILS.into_iter().take(self.detailed.into()).map(Into::into)
    }
}
