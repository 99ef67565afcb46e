//! `perf stat`: the flags of `pmcwatch stat`, with perf's events, stream and table.

use std::env;
use std::sync::Arc;

use crate::analysis::setup::Target;
use crate::commands::counting::command_without_dashes;
use crate::commands::stat;
use crate::error::UsageError;
use crate::events::syntax::{parse_list, parse_number};
use crate::events::timers::Timer;
use crate::events::{EventError, Host, Resolver, generic};
use crate::kernel::local_time;
use crate::kernel::sysfs::Sysfs;
use crate::logging;
use crate::message::Unavailable;
use crate::report::stat::Format;
use crate::sampler::shaping::Split;
use crate::sampler::{Choice, Offspring};

/// Count events as perf stat does. This is pmcwatch, under perf's name
#[derive(Debug, clap::Parser)]
#[command(bin_name = "perf stat", args_override_self = true, infer_long_args = true)]
#[command(max_term_width = 100, mut_arg("command", command_without_dashes))]
#[command(mut_arg("table", |flag| flag.help("With -r, list the time of each run")))]
pub struct PerfStat {
    #[command(flatten)]
    stat: stat::Args,
    /// On a hybrid CPU, add up the core types
    #[arg(long, conflicts_with = "no_merge", help_heading = "Events")]
    hybrid_merge: bool,
    /// Log each perf_event_open, and the warnings that perf's formats have no place for
    #[arg(short, long, help_heading = "Debugging")]
    verbose: bool,
}

pub fn run(PerfStat { stat, hybrid_merge, verbose }: PerfStat) -> anyhow::Result<u8> {
    if verbose {
        logging::start();
    }
    let program = stat.count.target.command().map(|command| command.get_program().to_owned());
    if program.is_some_and(|program| program == "record" || program == "report") {
        let remedy = "pmcwatch reads and writes no perf.data: use `pmcwatch record -o FILE` and \
                      `pmcwatch replay FILE`";
        anyhow::bail!(UsageError(remedy.into()));
    }
    let mut request = stat.count.request()?;
    if request.functions.is_some() {
        let remedy = "perf's table has no place for functions: use `pmcwatch stat --functions`";
        anyhow::bail!(UsageError(remedy.into()));
    }
    request.time_split = false;
    if stat.for_each_cgroup.is_some() {
        request.target = Target::System;
    }
    if matches!(request.target, Target::Processes { .. }) && request.offspring == Offspring::All {
        request.offspring = Offspring::Future;
    }
    let sysfs = Sysfs::system();
    let no_defaults = Choice { events: Vec::new(), topdown: 0, ..Choice::default() };
    request.choice = stat.count.events.choice_or(no_defaults)?;
    // With nothing else asked for, perf prints just the shares, side by side.
    let only_topdown = request.choice.events.is_empty() && request.choice.topdown > 0;
    if !only_topdown {
        request.choice = stat.count.events.choice_or(default_choice(&request.target, &sysfs))?;
    } else if sysfs.core_pmus().is_empty() {
        anyhow::bail!("topdown cannot be counted: {}", Unavailable::NoPmu);
    }
    require_known_events(&request.choice, &sysfs)?;
    let split = &mut request.choice.shaping.split;
    if *split == Split::Nothing && !hybrid_merge {
        *split = Split::CoreTypes;
    }
    let only_cgroup = match &request.target {
        Target::Cgroup(name) => Some(name.clone()),
        _ => None,
    };
    let mut job = stat.job(request)?;
    for options in &mut job.options {
        let style = Arc::make_mut(&mut options.style);
        style.as_perf = true;
        style.metric_only |= only_topdown;
        style.plain_numbers |= !locale_groups_digits();
        style.lists_runs = stat.printing.table;
        style.cgroup = style.cgroup.take().or(only_cgroup.clone());
    }
    let mut stream = stat.destination.open(true)?;
    let is_json = matches!(job.options[0].format, Format::Json | Format::Frames);
    if stat.destination.file().is_some() && !is_json {
        stream.begin_with(format!("# started on {}\n\n", local_time::now()));
    }
    stat.carry_out(job, stream)
}

/// The events that perf counts without `-e`.
fn default_choice(target: &Target, sysfs: &Sysfs) -> Choice {
    let mut events = vec![if target.is_per_cpu() { "cpu-clock" } else { "task-clock" }];
    events.extend(["context-switches", "cpu-migrations", "page-faults", "cycles"]);
    let has = |event| sysfs.core_pmus().iter().any(|pmu| pmu.alias(event).is_some());
    for stalls in ["stalled-cycles-frontend", "stalled-cycles-backend"] {
        if has(stalls) {
            events.push(stalls);
        }
    }
    events.extend(["instructions", "branches", "branch-misses"]);
    // Intel's PERF_METRICS gives level 1 without a general counter.
    let topdown = u8::from(has("slots"));
    Choice { events: events.into_iter().map(Into::into).collect(), topdown, ..Choice::default() }
}

/// Scripts find out whether a machine has an event by whether perf refuses its name.
fn require_known_events(choice: &Choice, sysfs: &Sysfs) -> Result<(), EventError> {
    let resolver = Resolver::new(sysfs).with_event_dir(choice.event_dir.as_deref());
    for list in &choice.events {
        for word in parse_list(list)?.into_iter().flat_map(|item| item.events) {
            if is_known_everywhere(word.text()) {
                continue;
            }
            // Any other mistake is reported later, with its place in the whole list.
            let events = resolver.resolve(&[word.text()]).unwrap_or_default().events;
            if let Some(why) = events.into_iter().find_map(|event| event.unavailable) {
                return Err(word.error(why.to_string()));
            }
        }
    }
    Ok(())
}

fn is_known_everywhere(event: &str) -> bool {
    let name = event.split([':', '/']).next().unwrap_or_default().trim();
    let is_raw = name.strip_prefix('r').is_some_and(|code| u64::from_str_radix(code, 16).is_ok());
    generic::named(name).is_some()
        || generic::cache_named(name).is_some()
        || Timer::named(name).is_some()
        || parse_number(name).is_some()
        || is_raw
}

/// perf leaves the commas to the locale, and the C locale has none.
fn locale_groups_digits() -> bool {
    let mut settings = ["LC_ALL", "LC_NUMERIC", "LANG"].into_iter().flat_map(env::var);
    let locale = settings.find(|setting| !setting.is_empty()).unwrap_or_default();
    !matches!(locale.split('.').next(), None | Some("" | "C" | "POSIX"))
}
