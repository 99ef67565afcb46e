//! `pmcwatch stat`.

use std::sync::Arc;

use super::cgroup_list;
use super::counting::CountArgs;
use super::destination::DestinationArgs;
use super::printing::{PrintArgs, Stream};
use super::repeat::RepeatArgs;
use super::stat_run::Job;
use super::styling::StyleArgs;
use crate::analysis::setup::Target;
use crate::error::UsageError;
use crate::report::stat::{Format, Options, Style};
use crate::sampler::Request;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub count: CountArgs,
    /// Count every event in each of these cgroups: names or regular expressions, with commas
    #[arg(long, value_name = "CGROUPS", help_heading = "Target")]
    #[arg(conflicts_with_all = ["cgroup", "pid", "tid", "cpu"])]
    pub for_each_cgroup: Option<String>,
    /// Open no counters, and give only the times
    #[arg(short, long, help_heading = "Events")]
    null: bool,
    #[command(flatten)]
    repeat: RepeatArgs,
    #[command(flatten)]
    pub printing: PrintArgs,
    #[command(flatten)]
    style: StyleArgs,
    #[command(flatten)]
    pub destination: DestinationArgs,
}

impl Args {
    /// Whether a flag asks for text, and so for no screen.
    pub fn wants_text(&self) -> bool {
        let prints = self.printing.any() || self.style.any() || self.destination.any();
        prints || self.repeat.any() || self.null || self.for_each_cgroup.is_some()
    }

    /// `request` is that of the flags, or one made from it.
    pub fn job(&self, mut request: Request) -> anyhow::Result<Job> {
        let schedule = self.count.schedule(None)?;
        let intervals = schedule.interval.is_some();
        if self.null {
            (request.choice.events, request.choice.topdown) = (Vec::new(), 0);
        }
        if self.for_each_cgroup.is_some() {
            request.target = Target::System;
        }
        let mut options = self.printing.options(&request.target, intervals, self.count.rows)?;
        if request.functions.is_some() {
            options.format.require_room_for_functions()?;
        }
        let style = self.style.style(&request, &options)?;
        options.sums = self.repeat.repeats() || (request.window.switches() && !intervals);
        // perf's formats have no place for it, and it costs more than the counters do.
        request.time_split &= matches!(options.format, Format::Table | Format::Frames)
            && !(style.metric_only || self.null || self.repeat.repeats());
        let names_events = self.count.events.names_events();
        let cgroups =
            cgroup_list::requests(&request, self.for_each_cgroup.as_deref(), names_events)?;
        self.check_combination(&request, intervals, !cgroups.is_empty())?;

        let with_style = |style| Options { style: Arc::new(style), ..options.clone() };
        let (names, requests): (Vec<String>, Vec<Request>) = cgroups.into_iter().unzip();
        let Some((first, companions)) = requests.split_first() else {
            return Ok(Job { request, schedule, options: vec![with_style(style)] });
        };
        let each = names.iter().enumerate().map(|(position, name)| {
            with_style(Style {
                cgroup: Some(name.clone()),
                follows_another: position > 0,
                precedes_another: position + 1 < names.len(),
                ..style.clone()
            })
        });
        let request = Request { companions: companions.into(), ..first.clone() };
        Ok(Job { request, schedule, options: each.collect() })
    }

    fn check_combination(
        &self,
        request: &Request,
        intervals: bool,
        lists_cgroups: bool,
    ) -> Result<(), UsageError> {
        let has_task_rows = self.count.rows.per_thread || self.count.rows.needs_processes();
        let repeats = self.repeat.repeats();
        let problem = if repeats && self.count.target.command().is_none() {
            "-r repeats a command: name one, as in `pmcwatch stat -r 5 make`"
        } else if repeats && intervals {
            "-r gives the means of whole runs: leave out -I"
        } else if repeats && has_task_rows {
            "-r cannot match the tasks of one run with those of the next: leave out --per-thread, \
             --per-process and --per-cgroup"
        } else if request.functions.is_some() && (repeats || lists_cgroups) {
            "--functions samples one run of one target: leave out -r, or name one cgroup"
        } else if lists_cgroups && has_task_rows {
            "a list of cgroups has no rows of tasks: name one cgroup, or use `-a --per-cgroup`"
        } else {
            return Ok(());
        };
        Err(UsageError(problem.into()))
    }

    pub fn carry_out(&self, job: Job, stream: Stream) -> anyhow::Result<u8> {
        let stream = if self.destination.quiet { Stream::nowhere() } else { stream };
        job.run(&self.count.target, &self.repeat, stream)
    }
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let job = args.job(args.count.request()?)?;
    // A launched command keeps stdout for itself.
    let stream = args.destination.open(args.count.target.command().is_some())?;
    args.carry_out(job, stream)
}
