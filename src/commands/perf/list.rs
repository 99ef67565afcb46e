//! `perf list`: the events that this machine has, by perf's kinds.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Context;

use crate::analysis::setup::Target;
use crate::events::catalogue::{self, Entry, TRACEPOINT};
use crate::events::timers::Timer;
use crate::events::{Event, Host, Resolver};
use crate::kernel::sysfs::Sysfs;
use crate::report::perf_list::{self, Kind, Listed};
use crate::sampler::access::Access;
use crate::sampler::metric_catalogue::{self, GROUP, Offer};

/// List events as perf list does. This is pmcwatch, under perf's name
#[derive(Debug, clap::Parser)]
#[command(bin_name = "perf list", args_override_self = true, max_term_width = 100)]
pub struct PerfList {
    /// hw, sw, cache, pmu, tracepoint, metric or metricgroup; or part of a name, or one with * and ?
    #[arg(value_name = "KIND|GLOB")]
    patterns: Vec<String>,
    /// Print only the names, on one line
    #[arg(long, conflicts_with = "json")]
    raw_dump: bool,
    /// Print a JSON array
    #[arg(short, long)]
    json: bool,
    /// Write here, and not to stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Leave out the descriptions of the vendors' events and of metrics
    #[arg(long, overrides_with = "desc")]
    no_desc: bool,
    /// Print them, as is the default
    #[arg(short, long, short_alias = 'v', aliases = ["long-desc", "details"])]
    desc: bool,
    /// A directory of Intel's or perf's JSON event files [default: $XDG_DATA_HOME/pmcwatch/events]
    #[arg(long, value_name = "DIR")]
    event_dir: Option<PathBuf>,
}

pub fn run(args: PerfList) -> anyhow::Result<u8> {
    let sysfs = Sysfs::system();
    let resolver = Resolver::new(&sysfs).with_event_dir(args.event_dir.as_deref());
    let mut all = events(&resolver, &sysfs)?;
    let is_wanted = |listed: &Listed| args.patterns.iter().any(|pattern| listed.matches(pattern));
    if !args.patterns.is_empty() {
        all.retain(is_wanted);
    }
    let mut out: BufWriter<Box<dyn Write>> = BufWriter::new(match &args.output {
        Some(path) => Box::new(
            File::create(path).with_context(|| format!("cannot write to {}", path.display()))?,
        ),
        None => Box::new(io::stdout()),
    });
    if args.json {
        perf_list::write_array(&mut out, &all)?;
    } else if args.raw_dump {
        perf_list::write_names(&mut out, &all)?;
    } else {
        perf_list::write_lines(&mut out, &all, !args.no_desc)?;
    }
    out.flush()?;
    Ok(0)
}

fn events(resolver: &Resolver<'_>, sysfs: &Sysfs) -> anyhow::Result<Vec<Listed>> {
    let mut entries = catalogue::without_tracepoints(resolver)?;
    entries.extend(catalogue::tracepoints(resolver).unwrap_or_default());
    let mut access = Access::new(sysfs, &Target::Command { children: true }, false).ok();
    let mut vet = |event: &mut Event| {
        if let Some(access) = &mut access {
            access.vet(event);
        }
    };
    let mut all = Vec::new();
    for entry in entries {
        let kind = kind_of(&entry);
        // As in perf, only the generic events are tried.
        let is_here = match kind {
            Kind::Hardware | Kind::Cache => {
                catalogue::verdict(resolver, &entry.name, &mut vet).is_ok()
            }
            Kind::Vendor => !sysfs.core_pmus().is_empty(),
            _ => true,
        };
        if is_here {
            let (name, alias) = names(&entry, kind, sysfs);
            let description = entry.description;
            all.push(Listed { kind, name, alias, groups: Vec::new(), description });
        }
    }
    for timer in Timer::ALL {
        let (name, description) = (timer.name().into(), timer.description().into());
        all.push(Listed { kind: Kind::Tool, name, alias: None, groups: Vec::new(), description });
    }
    for Offer { entry, groups, problem, .. } in metric_catalogue::all(resolver, &mut vet)? {
        let kind = if entry.kind == GROUP { Kind::MetricGroup } else { Kind::Metric };
        let Entry { name, description, .. } = entry;
        if problem.is_none() {
            all.push(Listed { kind, name, alias: None, groups, description });
        }
    }
    all.sort_by(|one, other| (one.kind, &one.name).cmp(&(other.kind, &other.name)));
    Ok(all)
}

/// As in `cpu-cycles OR cycles`, and `slots OR cpu/slots/`.
fn names(entry: &Entry, kind: Kind, sysfs: &Sysfs) -> (String, Option<String>) {
    let name = entry.name.clone();
    if kind == Kind::Pmu {
        let pmu = sysfs.core_pmus().iter().find(|pmu| pmu.alias(&name).is_some());
        let spelled_out = pmu.map(|pmu| format!("{}/{name}/", pmu.name));
        return (name, spelled_out);
    }
    match entry.aliases().first() {
        Some(alias) if alias.len() > name.len() => (alias.to_string(), Some(name)),
        alias => (name, alias.map(ToString::to_string)),
    }
}

fn kind_of(entry: &Entry) -> Kind {
    match entry.kind.as_str() {
        "hardware" => Kind::Hardware,
        "software" => Kind::Software,
        "cache" => Kind::Cache,
        "vendor" => Kind::Vendor,
        TRACEPOINT => Kind::Tracepoint,
        _ => Kind::Pmu,
    }
}
