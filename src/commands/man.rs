//! `pmcwatch man`: one page for every command, made from the command line's own help.

use std::io::{self, Write};

use clap::{Arg, Command};
use clap_mangen::Man;

const CLOSING_SECTIONS: &str = include_str!("../../assets/manual.roff");

#[derive(Debug, clap::Args)]
#[command(after_help = "To read it: pmcwatch man | man -l -")]
pub struct Args {}

pub fn run(_: Args, cli: Command) -> anyhow::Result<u8> {
    let out = &mut io::stdout().lock();
    let mut cli =
        cli.disable_help_subcommand(true).mut_subcommands(|it| it.disable_help_flag(true));
    // This gives the subcommands their flags, the global ones included.
    cli.build();
    let page = Man::new(cli.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    writeln!(out, ".SH SYNOPSIS\n{}", usage(cli.clone()))?;
    page.render_description_section(out)?;
    page.render_options_section(out)?;
    writeln!(out, ".SH COMMANDS")?;
    for command in cli.get_subcommands() {
        write_command(out, command, &cli)?;
    }
    out.write_all(CLOSING_SECTIONS.as_bytes())?;
    Ok(0)
}

/// Options that the monitor has too are only named.
fn write_command(out: &mut impl Write, command: &Command, monitor: &Command) -> io::Result<()> {
    let is_shared = |arg: &Arg| {
        let mut theirs = monitor.get_arguments();
        theirs.any(|it| it.get_id() == arg.get_id() && it.get_help() == arg.get_help())
    };
    writeln!(out, ".SS {}", usage(command.clone()))?;

    let own_options = command.clone().mut_args(|arg| {
        let hidden = arg.is_hide_set() || is_shared(&arg);
        arg.hide(hidden)
    });
    let page = Man::new(own_options);
    let mut sections = Vec::new();
    page.render_description_section(&mut sections)?;
    page.render_options_section(&mut sections)?;
    for line in String::from_utf8_lossy(&sections).lines().filter(|it| !it.starts_with(".SH")) {
        writeln!(out, "{line}")?;
    }

    let shared = command.get_arguments().filter(|arg| is_shared(arg)).filter_map(Arg::get_long);
    let shared: Vec<String> = shared.map(|long| format!(r"\%\fB--{long}\fR")).collect();
    if !shared.is_empty() {
        writeln!(out, ".PP\nAs above: {}.", shared.join(", ").replace('-', r"\-"))?;
    }
    Ok(())
}

fn usage(mut command: Command) -> String {
    let usage = command.render_usage().to_string();
    let lines: Vec<&str> = usage.trim_start_matches("Usage:").lines().map(str::trim).collect();
    lines.join("\n.br\n").replace('-', r"\-")
}
