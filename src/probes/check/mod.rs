//! `check`: are the counters right, did anything get slower, and what changed?
//!
//! `judge`, `compare`, `changes` and `rolling` only reason; the other modules measure.

mod answers;
pub mod changes;
mod commands;
pub mod compare;
mod core_type;
mod costs;
pub mod judge;
mod launched;
mod own_thread;
mod pmu_facts;
pub mod rolling;
pub mod run;
pub mod work;

use std::time::Duration;

use crate::kernel::host;
use crate::kernel::sysfs::Sysfs;
pub use commands::end_commands_on_signal;
use compare::Rules;
use core_type::Machine;
use run::{Cost, CostKind, Run};

pub const MAX_COMMANDS: usize = 64;
/// Lets a burst of other work pass before a suspect cost is measured again.
const PAUSE: Duration = Duration::from_millis(300);

/// The commands of `--time`.
#[derive(Debug)]
pub struct Timed {
    pub commands: Vec<String>,
    /// For each run of each.
    pub timeout: Option<Duration>,
}

/// With a baseline, whatever looks slower is measured again. `announce` hears what comes next.
pub fn measure(
    timed: &Timed,
    baseline: Option<&Run>,
    rules: Rules,
    announce: &dyn Fn(&str),
) -> Run {
    let sysfs = Sysfs::system();
    let machine = Machine::new(&sysfs);
    announce("checking known answers");
    let environment = pmu_facts::environment(&machine);
    let checks = answers::check_all(&machine, &environment);
    announce("measuring costs");
    let mut costs = costs::measure(&machine, 0);
    for command in &timed.commands {
        announce(&format!("timing `{command}`"));
        costs.push(commands::time(command, timed.timeout));
    }
    let mut run = Run {
        pmcwatch: env!("CARGO_PKG_VERSION").into(),
        host: host::name(),
        unix_time: host::unix_ns().map(|ns| ns / 1_000_000_000),
        environment,
        checks,
        costs,
        reference: None,
    };
    if let Some(baseline) = baseline {
        compare::confirm(&mut run, baseline, rules, |attempt, suspects: &[&Cost]| {
            announce("measuring again what looks slower");
            std::thread::sleep(PAUSE);
            let mut again = Vec::new();
            if suspects.iter().any(|cost| cost.kind != CostKind::Command) {
                again = costs::measure(&machine, attempt);
            }
            for cost in suspects.iter().filter(|cost| cost.kind == CostKind::Command) {
                again.push(commands::time(&cost.name, timed.timeout));
            }
            again
        });
    }
    run
}
