//! What a table says about its rows, and about where they come from.

use super::columns::Kind;
use crate::analysis::processes::ProcessSource;
use crate::analysis::rows::{Grouping, Level};
use crate::analysis::snapshot::Snapshot;
use crate::{format, text};

/// The table's title, and what one row is.
pub fn noun(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::Threads => ("Threads", "thread"),
        Kind::Processes(Grouping::Process) => ("Processes", "row"),
        Kind::Processes(Grouping::Name) => ("Processes by name", "name"),
        Kind::Processes(Grouping::User) => ("Processes by user", "user"),
        Kind::Processes(Grouping::Cgroup) => ("Processes by cgroup", "row"),
        Kind::Cpus(Level::Cpu) => ("CPUs", "CPU"),
        Kind::Cpus(Level::Core) => ("Cores", "core"),
        Kind::Cpus(Level::Socket) => ("Sockets", "socket"),
        Kind::Cpus(Level::CoreType) => ("Core types", "core type"),
    }
}

/// The last paragraph of an explanation.
pub fn background(kind: Kind) -> &'static str {
    match kind {
        Kind::Threads => {
            "Each thread has counters of its own while this view is open. They slow its context \
             switches and compete for the PMU. \"other\" is what no row caught: the first moments \
             of new threads, and the time in which this view was closed."
        }
        Kind::Processes(Grouping::Cgroup) => {
            "A cgroup's row adds up all that lies below it. Topdown shares do not add up, so a \
             cgroup with several busy parts names no bottleneck. WAIT is time spent ready to run, \
             with no CPU free."
        }
        Kind::Processes(_) => {
            "100% is one CPU, or one thread, all the time. WAIT is time spent ready to run, with \
             no CPU free. Processes that have exited are merged by name. \"other\" is what no row \
             caught."
        }
        Kind::Cpus(_) => {
            "The heat map shows the sorted column, or else how busy each is; × marks one that is \
             offline or has no figure. A sum's BUSY is the mean of its CPUs."
        }
    }
}

/// The line under a table: how its rows were counted, and what that costs.
pub fn source(kind: Kind, snapshot: &Snapshot) -> Option<String> {
    if kind == Kind::Threads {
        let own = snapshot.per_thread.as_ref()?;
        return Some(format!(
            "These rows take {} and {} an interval, and slow the target.",
            text::plural(own.descriptors as usize, "descriptor"),
            text::nanoseconds(own.cost_ns as f64)
        ));
    }
    let Kind::Processes(_) = kind else { return None };
    let own = snapshot.per_process.as_ref()?;
    let mut words = String::from(match own.source {
        ProcessSource::Switches => "Counted at each context switch",
        ProcessSource::Timer => "Estimates: sampled by a timer",
        ProcessSource::Threads => "From procfs; only your own busiest have counters",
    });
    words += &format!(", with {}", text::plural(own.descriptors as usize, "descriptor"));
    if let Some(slowdown) = own.slowdown {
        words += &format!("; slowdown {}", format::slowdown(slowdown, own.source));
    }
    Some(words + ".")
}
