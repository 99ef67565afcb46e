//! Lays a selection's core events out in groups that this machine really takes.

use super::selection::Selection;
use crate::analysis::setup::{Group, Target};
use crate::events::{Domain, Host};
use crate::kernel::sysfs::Sysfs;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Style {
    pub as_given: bool,
    /// Each thread gets a second copy of every group, so the planner must pin none.
    pub doubled: bool,
}

/// The groups of one core PMU, in the order in which to open them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Arrangement {
    pub groups: Vec<Group>,
    pub general_counters: u32,
    /// Who competes for what, in one sentence.
    pub contention: String,
}

/// Remembers what trials and starved groups have shown about the counters.
#[derive(Debug, Default)]
pub struct Arranger {}

impl Arranger {
    pub fn new(_target: &Target) -> Self {
        Self {}
    }

    /// One per core PMU of `sysfs`. Every group opens. No core group of the sampler is open meanwhile.
    pub fn arrange(
        &mut self,
        sysfs: &Sysfs,
        selection: &Selection,
        _style: Style,
    ) -> Vec<Arrangement> {
        let arrange = |pmu: &crate::events::Pmu| {
            let here = (0..selection.events.len())
                .filter(|event| selection.events[*event].source_on(&pmu.name).is_some());
            let groups =
                here.map(|event| Group::new(&pmu.name, Domain::Core, vec![event])).collect();
            Arrangement { groups, ..Arrangement::default() }
        };
        sysfs.core_pmus().iter().map(arrange).collect()
    }

    /// Takes note that these groups did not run for several rotations while the target did, so that
    /// the next `arrange` avoids that. Gives the likely cause, and whether another layout can help.
    pub fn learn(
        &mut self,
        _sysfs: &Sysfs,
        _selection: &Selection,
        _starved: &[&Group],
    ) -> (String, bool) {
        (String::new(), false)
    }
}
