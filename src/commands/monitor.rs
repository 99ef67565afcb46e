//! `pmcwatch` without a subcommand: the live monitor.

use super::printing::tell;
use super::stat;
use crate::analysis::rows::Grouping;
use crate::kernel::refusal;
use crate::kernel::sysfs::Sysfs;
use crate::message::Privilege;
use crate::store::config;
use crate::tui::keys::Tab;
use crate::tui::live::{self, Monitor};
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
    /// Leave the mouse to the terminal, to select text
    #[arg(long, help_heading = "Screen")]
    no_mouse: bool,
}

impl LookArgs {
    pub fn look(self) -> Look {
        let no_colour = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Look { no_colour, ascii: self.ascii, no_mouse: self.no_mouse || !wants_mouse() }
    }
}

/// A mistake in the config file is no reason to keep the monitor from starting.
fn wants_mouse() -> bool {
    let config = config::of_user().unwrap_or_else(|error| {
        tell(&format!("{error:#}"));
        config::Config::default()
    });
    config.screen.mouse
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    if args.stat.wants_text() || !tui::is_available() {
        return stat::run(args.stat);
    }
    logging::divert_to_file()?;
    let count = args.stat.count;
    let (mut request, schedule) = (count.request()?, count.schedule(Some(live::DEFAULT_INTERVAL))?);
    let must_choose = count.target.given().is_none() && may_count_only_processes();
    request.samples_sparingly = true;
    request.per_thread &= !must_choose;
    let tab = if request.functions.is_some() && !must_choose {
        Tab::FUNCTIONS
    } else if request.per_process || must_choose {
        Tab::PROCESSES
    } else if request.per_thread {
        Tab::THREADS
    } else {
        Tab::OVERVIEW
    };
    request.per_process |= request.target.is_per_cpu();
    let grouping = if count.rows.per_cgroup { Grouping::Cgroup } else { Grouping::Process };
    let command = count.target.command();
    let (look, views) = (args.look.look(), tui::views::grouped_by(grouping));
    Monitor { request, schedule, command, look, tab, views }.watch()
}

fn may_count_only_processes() -> bool {
    let sysfs = Sysfs::system();
    refusal::probe(Privilege::SystemWide, &sysfs).is_err()
        && refusal::probe(Privilege::OwnUserMode, &sysfs).is_ok()
}
