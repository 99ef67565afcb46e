//! `pmcwatch` without a subcommand: the live monitor.

use super::stat;
use crate::analysis::rows::Grouping;
use crate::kernel::refusal;
use crate::kernel::sysfs::Sysfs;
use crate::message::Privilege;
use crate::tui::keys::Tab;
use crate::tui::live::{self, Monitor, Start};
use crate::tui::theme::Look;
use crate::{logging, tui};

#[derive(Debug, clap::Args)]
#[group(id = "monitor")]
pub struct Args {
    #[command(flatten)]
    stat: stat::Args,
    #[command(flatten)]
    look: LookArgs,
}

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct LookArgs {
    /// Draw the screen with ASCII characters only. NO_COLOR=1 turns colours off
    #[arg(long, help_heading = "Screen")]
    ascii: bool,
}

impl LookArgs {
    pub fn look(self) -> Look {
        let no_colour = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Look { no_colour, ascii: self.ascii }
    }
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    if args.stat.wants_text() || !tui::is_available() {
        return stat::run(args.stat);
    }
    logging::divert_to_file()?;
    let count = args.stat.count;
    let (mut request, schedule) = (count.request()?, count.schedule(Some(live::DEFAULT_INTERVAL))?);
    let tab = if request.per_process {
        Tab::PROCESSES
    } else if request.per_thread {
        Tab::THREADS
    } else {
        Tab::OVERVIEW
    };
    request.per_process |= request.target.is_per_cpu();
    let grouping = if count.rows.per_cgroup { Grouping::Cgroup } else { Grouping::Process };
    let start = if count.target.given().is_none()
        && let Some(why) = why_only_processes()
    {
        Start::Pick(why)
    } else {
        Start::Count(count.target.command().map(Box::new))
    };
    let (look, views) = (args.look.look(), tui::views::grouped_by(grouping));
    Monitor { request, schedule, start, look, tab, views }.watch()
}

/// The rule that forbids watching the whole system, if the user may still count own processes.
fn why_only_processes() -> Option<String> {
    let sysfs = Sysfs::system();
    let error = refusal::probe(Privilege::SystemWide, &sysfs).err()?;
    refusal::probe(Privilege::OwnUserMode, &sysfs).ok()?;
    Some(refusal::explain(Privilege::SystemWide, &error, &sysfs).to_string())
}
