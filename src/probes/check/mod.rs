//! `check`: are the counters right, did anything get slower, and what changed?
//!
//! `judge`, `compare` and `changes` only reason; the other modules measure.

mod answers;
pub mod changes;
mod commands;
pub mod compare;
mod core_type;
mod costs;
pub mod judge;
mod launched;
mod own_thread;
pub mod run;
pub mod work;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use crate::events::generic::{GENERIC, cache_events};
use crate::kernel::environment::Environment;
use crate::kernel::refusal;
use crate::kernel::sysfs::Sysfs;
use crate::kernel::trial;
use crate::message::Privilege;
use core_type::CoreType;
use run::{Cost, CostKind, Run};

/// Lets a burst of other work pass before a suspect cost is measured again.
const PAUSE: Duration = Duration::from_millis(300);

/// With a baseline, whatever looks slower is measured again. `announce` hears what comes next.
pub fn measure(commands: &[String], baseline: Option<&Run>, announce: &dyn Fn(&str)) -> Run {
    let sysfs = Sysfs::system();
    announce("checking known answers");
    let environment = survey(&sysfs);
    let checks = answers::check_all(&sysfs, &environment);
    announce("measuring costs");
    let mut costs = costs::measure(&sysfs, 0);
    for command in commands {
        announce(&format!("timing `{command}`"));
        costs.push(commands::time(command));
    }
    let mut run = Run { pmcwatch: env!("CARGO_PKG_VERSION").into(), environment, checks, costs };
    if let Some(baseline) = baseline {
        compare::confirm(&mut run, baseline, |attempt, suspects: &[&Cost]| {
            announce("measuring again what looks slower");
            std::thread::sleep(PAUSE);
            let (own, built_in): (Vec<&Cost>, Vec<&Cost>) =
                suspects.iter().partition(|cost| cost.kind == CostKind::Command);
            let built_in = (!built_in.is_empty()).then(|| costs::measure(&sysfs, attempt));
            let own = own.iter().map(|cost| commands::time(&cost.name));
            built_in.into_iter().flatten().chain(own).collect()
        });
    }
    run
}

/// The environment, with what only a trial can tell.
fn survey(sysfs: &Sysfs) -> Environment {
    let mut environment = Environment::read(Path::new("/"));
    let rights = [
        (Privilege::SystemWide, "whole CPUs"),
        (Privilege::KernelMode, "kernel mode"),
        (Privilege::OwnUserMode, "user mode"),
    ];
    let most = rights.into_iter().find(|(privilege, _)| refusal::probe(*privilege, sysfs).is_ok());
    environment.rights = most.map_or("nothing", |(_, right)| right).into();
    for core in CoreType::all(sysfs).into_iter().filter(|_| most.is_some()) {
        let Some(pmu) = core.pmu else { continue };
        let Some(facts) = environment.pmus.get_mut(&pmu.name) else { continue };
        facts.generic_events = Some(generic_events(core));
        facts.usable_counters = core.visit(|| trial::usable_counters(pmu)).ok().flatten();
    }
    environment
}

fn generic_events(core: CoreType<'_>) -> BTreeSet<String> {
    let hardware = GENERIC.iter().filter(|event| event.is_hardware());
    (hardware.map(|event| event.names[0].to_string()))
        .chain(cache_events().map(|event| event.name))
        .filter(|name| core.member(name).is_ok())
        .collect()
}
