//! How perf's flags, and its name, change what `stat` prints.

use crate::analysis::rows::{CpuSet, Sharing};

#[derive(Debug, Clone, Default)]
pub struct Style {
    /// pmcwatch runs under the name `perf`, and prints nothing that perf would not.
    pub as_perf: bool,
    /// No commas between thousands.
    pub plain_numbers: bool,
    pub metric_only: bool,
    /// The lines of a summary in CSV do not start with `summary`.
    pub bare_summary: bool,
    /// perf's table gives the time of each repeated run.
    pub lists_runs: bool,
    /// For the column after the event's name.
    pub cgroup: Option<String>,
    /// The reports of several cgroups share one heading and one footer.
    pub follows_another: bool,
    pub precedes_another: bool,
    pub cpu_sets: Option<CpuSets>,
}

#[derive(Debug, Clone)]
pub struct CpuSets {
    pub sharing: Sharing,
    pub sets: Vec<CpuSet>,
    /// They are cores, and only for the events with `percore`. The others have a row for each CPU.
    pub only_per_core_events: bool,
}

impl Style {
    /// The sets that take the place of the total, as with `--per-socket`.
    pub(super) fn aggregation(&self) -> Option<&CpuSets> {
        self.cpu_sets.as_ref().filter(|sets| !sets.only_per_core_events)
    }

    /// `number` has commas between its thousands.
    pub(super) fn number(&self, number: String) -> String {
        if self.plain_numbers { number.replace(',', "") } else { number }
    }
}
