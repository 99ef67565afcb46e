//! The flags that say what to count and how often, for every command that runs the sampler.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::shaping::ShapingArgs;
use super::window::WindowArgs;
use crate::analysis::setup::Target;
use crate::error::UsageError;
use crate::events::pmu::parse_ranges;
use crate::events::syntax::{Item, parse_list};
use crate::kernel::sysfs::MAX_CPU;
use crate::kernel::tasks;
use crate::sampler::{Choice, INTERVALS, Offspring, Request, SampleOn, Schedule};
use crate::store::config;

#[derive(Debug, Clone, clap::Args)]
pub struct CountArgs {
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub rows: RowArgs,
    #[command(flatten)]
    pub events: EventArgs,
    /// Also sample the functions behind an event or a topdown node [default: cycles, or cpu-clock]
    #[arg(long, value_name = "EVENT", require_equals = true, help_heading = "Events")]
    functions: Option<Option<String>>,
    /// Time between figures, in milliseconds or with a unit: 100, 250ms, 2s
    #[arg(short = 'I', long, alias = "interval-print", value_name = "MS", value_parser = parse_interval, help_heading = "Timing")]
    pub interval: Option<Duration>,
    /// Stop after this many intervals
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), help_heading = "Timing")]
    pub interval_count: Option<u64>,
    #[command(flatten)]
    window: WindowArgs,
    /// Leave out child processes and new threads
    #[arg(short = 'i', long, help_heading = "Target")]
    no_inherit: bool,
}

#[derive(Debug, Clone, Copy, clap::Args)]
#[command(next_help_heading = "Target")]
pub struct RowArgs {
    /// Also count each thread by itself, which slows the target
    #[arg(long)]
    pub per_thread: bool,
    /// Also give each process by itself; needs -a, -C or -G
    #[arg(long)]
    pub per_process: bool,
    /// Also give each cgroup by itself; needs -a, -C or -G
    #[arg(long)]
    pub per_cgroup: bool,
}

impl RowArgs {
    /// A cgroup's figures are the sums of its processes'.
    pub fn needs_processes(self) -> bool {
        self.per_process || self.per_cgroup
    }
}

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// These processes, by id or by name, with their threads and descendants, present and future
    #[arg(short, long, value_name = "PID|NAME", value_delimiter = ',', value_parser = parse_processes, conflicts_with_all = ["tid", "all_cpus", "cpu", "cgroup"])]
    pid: Vec<Pids>,
    /// These threads alone
    #[arg(short, long, value_name = "TID", value_delimiter = ',', value_parser = parse_task, conflicts_with_all = ["all_cpus", "cpu", "cgroup"])]
    tid: Vec<u32>,
    /// The whole system
    #[arg(short, long)]
    all_cpus: bool,
    /// These CPUs, such as 0-3,8
    #[arg(short = 'C', long, value_name = "CPULIST", value_parser = parse_cpus, conflicts_with = "cgroup")]
    cpu: Option<CpuList>,
    /// A cgroup and those below it, such as system.slice/ssh.service. stat takes a list
    #[arg(short = 'G', long)]
    cgroup: Vec<String>,
    /// Leave out child processes; threads still count
    #[arg(long)]
    no_children: bool,
    /// A command to launch and count. With another target it only sets the duration
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// As in perf, the first word that is no flag starts the command.
pub fn command_without_dashes(command: clap::Arg) -> clap::Arg {
    command.last(false).trailing_var_arg(true)
}

/// One value to clap, which would take a `Vec` for several.
type CpuList = Vec<u32>;
type Pids = Vec<u32>;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Events")]
pub struct EventArgs {
    /// Events in perf's syntax, separated by commas; repeatable. `pmcwatch list` shows them
    #[arg(short, long = "event", value_name = "EVENTS")]
    events: Vec<String>,
    /// A named set of events: cache, branch, tlb, frontend, memory, scheduler, syscalls, or one
    /// from the config file
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    preset: Vec<String>,
    /// Add the topdown breakdown to events given with -e or --preset
    #[arg(long)]
    topdown: bool,
    /// Depth of the topdown breakdown, 1 to 4; implies --topdown
    #[arg(long, value_name = "LEVEL", value_parser = clap::value_parser!(u8).range(1..=4))]
    td_level: Option<u8>,
    /// Follow the topdown bottleneck down to level 4, counting only the steps on its way
    #[arg(long)]
    drill: bool,
    /// perf's metrics or groups of them, such as TopdownL2; `pmcwatch list metric` shows them
    #[arg(short = 'M', long = "metrics", value_name = "NAME|GROUP", value_delimiter = ',')]
    named_metrics: Vec<String>,
    /// A figure of your own, such as 'cpi=cycles/instructions'; repeatable
    #[arg(long, value_name = "NAME=EXPRESSION")]
    metric: Vec<String>,
    /// Open the events as perf would, without planning how they share the counters
    #[arg(long)]
    as_given: bool,
    /// Leave out kernel mode
    #[arg(long)]
    all_user: bool,
    /// A directory of Intel's or perf's JSON event files [default: $XDG_DATA_HOME/pmcwatch/events]
    #[arg(long, value_name = "DIR")]
    event_dir: Option<PathBuf>,
    #[command(flatten)]
    shaping: ShapingArgs,
}

impl CountArgs {
    /// Without a target, the whole system.
    pub fn request(&self) -> anyhow::Result<Request> {
        let window = self.window.window()?;
        Ok(Request {
            target: self.target.given().unwrap_or_default(),
            choice: self.events.choice()?,
            per_thread: self.rows.per_thread,
            per_process: self.rows.needs_processes(),
            // Its windows would reach into the times when counting is off.
            time_split: !window.switches(),
            offspring: if self.no_inherit { Offspring::Nobody } else { Offspring::All },
            window: Box::new(window),
            companions: Vec::new(),
            samples_sparingly: false,
            functions: (self.functions.clone())
                .map(|event| event.map_or(SampleOn::Default, SampleOn::Named)),
        })
    }

    /// `default` is the interval without `-I`.
    pub fn schedule(&self, default: Option<Duration>) -> Result<Schedule, UsageError> {
        let interval = self.interval.or(default);
        if interval.is_none() && self.interval_count.is_some() {
            return Err(UsageError("--interval-count needs an interval: add -I 1000".into()));
        }
        Ok(Schedule { interval, first: None, count: self.interval_count })
    }
}

impl TargetArgs {
    pub fn given(&self) -> Option<Target> {
        let children = !self.no_children;
        match &self.cpu {
            Some(cpus) => Some(Target::Cpus(cpus.clone())),
            _ if !self.cgroup.is_empty() => Some(Target::Cgroup(self.cgroup.join(","))),
            _ if self.all_cpus => Some(Target::System),
            _ if !self.pid.is_empty() => {
                Some(Target::Processes { pids: self.pid.concat(), children })
            }
            _ if !self.tid.is_empty() => Some(Target::Threads(self.tid.clone())),
            _ => (!self.command.is_empty()).then_some(Target::Command { children }),
        }
    }

    pub fn command(&self) -> Option<Command> {
        let (program, arguments) = self.command.split_first()?;
        let mut command = Command::new(program);
        command.args(arguments);
        Some(command)
    }
}

impl EventArgs {
    pub fn names_events(&self) -> bool {
        !self.events.is_empty()
    }

    pub fn choice(&self) -> anyhow::Result<Choice> {
        self.choice_or(Choice { events: Choice::default_events(self.drill), ..Choice::default() })
    }

    /// `defaults` has the events and the topdown level for when no event is named.
    pub fn choice_or(&self, defaults: Choice) -> anyhow::Result<Choice> {
        let mut events = self.events.clone();
        for name in &self.preset {
            add_preset(&mut events, config::preset_events(name)?);
        }
        let mut topdown = 0;
        if events.is_empty() && !self.named_metrics.is_empty() {
            // As in perf, the default events do not compete with a metric's.
            events.push("task-clock".into());
        } else if events.is_empty() {
            (events, topdown) = (defaults.events, defaults.topdown);
        }
        for details in self.shaping.details() {
            add_preset(&mut events, details);
        }
        let mut choice = Choice {
            topdown: self.td_level.unwrap_or(topdown.max(u8::from(self.topdown || self.drill))),
            topdown_picks: Vec::new(),
            drill: self.drill,
            events,
            shaping: self.shaping.shaping(),
            metrics: self.metric.clone(),
            named_metrics: Vec::new(),
            as_given: self.as_given,
            user_only: self.all_user,
            for_each_task: false,
            event_dir: self.event_dir.clone(),
        };
        for name in self.named_metrics.iter().map(|name| name.trim()) {
            if !name.is_empty() {
                choice.add_named_metric(name);
            }
        }
        Ok(choice)
    }
}

/// Presets share events such as cycles, which need not be counted twice.
fn add_preset(lists: &mut Vec<String>, preset: String) {
    let loose_events = |list: &str| -> Option<Vec<String>> {
        let name = |item: &Item<'_>| item.group.is_none().then(|| item.events[0].text().into());
        parse_list(list).ok()?.iter().map(name).collect()
    };
    let known: Vec<String> = lists.iter().filter_map(|list| loose_events(list)).flatten().collect();
    match loose_events(&preset) {
        Some(events) => lists.extend(events.into_iter().filter(|event| !known.contains(event))),
        None => lists.push(preset),
    }
}

fn parse_task(text: &str) -> Result<u32, String> {
    let id = text.trim().parse().ok().filter(|id| (1..=i32::MAX as u32).contains(id));
    id.ok_or_else(|| "give the id as a number above 0; `pgrep NAME` finds it".into())
}

fn parse_processes(text: &str) -> Result<Pids, String> {
    let text = text.trim();
    if text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(vec![parse_task(text)?]);
    }
    match tasks::processes_named(text) {
        Ok(pids) if pids.is_empty() => {
            Err("no process has this name; `ps -e` lists the names of those that run".into())
        }
        found => found.map_err(|error| format!("/proc cannot be read: {error}")),
    }
}

fn parse_cpus(text: &str) -> Result<CpuList, String> {
    let cpus = parse_ranges(text, MAX_CPU).filter(|cpus| !cpus.is_empty());
    cpus.ok_or_else(|| format!("give CPU numbers up to {MAX_CPU}, and ranges, such as 0-3,8"))
}

pub(super) fn parse_interval(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase();
    let (number, unit_ms) = match (text.strip_suffix("ms"), text.strip_suffix('s')) {
        (Some(number), _) => (number, 1.0),
        (None, Some(number)) => (number, 1000.0),
        (None, None) => (text.as_str(), 1.0),
    };
    let seconds = number.trim().parse::<f64>().ok().map(|number| number * unit_ms / 1000.0);
    (seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()))
        .filter(|interval| INTERVALS.contains(interval))
        .ok_or_else(|| "give a time from 1 ms to one day, such as 100, 250ms or 2s".into())
}
