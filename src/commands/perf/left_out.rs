//! The flags and subcommands of perf that pmcwatch lacks, and what to use in their place.

use clap::error::{ContextKind, ErrorKind};

use crate::text::printable;

const NO_BPF: &str = "pmcwatch loads no BPF program. To count many cgroups or processes with few \
                      counters, use `pmcwatch stat -a --per-cgroup` or `--per-process`";

#[rustfmt::skip]
const FLAGS: &[(&[&str], &str)] = &[
    (&["-b", "--bpf-prog", "--bpf-counters", "--bpf-attr-map"], NO_BPF),
    (&["-g", "--group"], "put the events in braces, as in -e '{cycles,instructions}'"),
    (&["-T", "--transaction"], "name the events with -e; `pmcwatch list tx` shows them"),
    (&["--filter", "--exclude-perf"], "a tracepoint is counted whole; bpftrace can filter it"),
    (&["--pfm-events"], "give the event to -e, with a dot before its unit mask"),
    (&["--scale", "--no-scale"],
        "counts are always scaled, and marked if that changes them; --frames has each raw count"),
    (&["--interval-clear"], "the monitor redraws its screen: run `pmcwatch` without `stat`"),
    (&["--iostat"], "name the uncore_iio events with -e; `pmcwatch list iio` shows them"),
    (&["--smi-cost"], "count -e msr/smi/,msr/aperf/,cycles"),
    (&["--metric-no-group", "--metric-no-merge"],
        "pmcwatch plans the groups; --as-given turns that off, and `pmcwatch plan` shows them"),
    (&["--metric-no-threshold"], "no events are added for thresholds, so leave it out"),
    (&["--record-tpebs"], "retirement latencies are not sampled, so leave it out"),
    (&["--percore-show-thread"], "use --per-core, or -A without the term percore"),
    (&["--hybrid-merge"], "the core types are added up unless you give --no-merge"),
    (&["--deprecated", "--unit"], "select events by a kind or a pattern, as in `perf list pmu`"),
    (&["-u", "--uid"], "`pmcwatch stat -a --per-process` names the user of each process"),
];

/// For a flag that only perf has, says so and names what to use. Other mistakes stay as they are.
pub fn explain(mut mistake: clap::Error) -> clap::Error {
    if mistake.kind() != ErrorKind::UnknownArgument {
        return mistake;
    }
    let word = mistake.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    if let Some((_, remedy)) = FLAGS.iter().find(|(names, _)| names.contains(&word.as_str())) {
        let message = format!("pmcwatch does not have perf's {word}: {remedy}\n");
        return clap::Error::raw(ErrorKind::UnknownArgument, message);
    }
    // clap's tip is to put it after `--`, which would launch it.
    if word.starts_with('-') {
        mistake.remove(ContextKind::Suggested);
    }
    mistake
}

pub fn subcommand(name: &str) -> String {
    let remedy = match name {
        "record" | "report" | "annotate" => "`pmcwatch stat --functions` shows the hot functions",
        "top" => "`pmcwatch` opens a live monitor",
        "diff" => "`pmcwatch compare` and `pmcwatch diff` compare runs",
        _ => "install perf itself for the rest",
    };
    let name = printable(name);
    format!(
        "`perf {name}` is not here: pmcwatch stands in for `perf stat` and `perf list`; {remedy}"
    )
}
