//! pmcwatch under the name `perf`: a link of that name, or `pmcwatch perf`.

pub mod left_out;
mod list;
mod stat;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Parser;

use crate::error;

/// The release of perf whose shell tests are run against pmcwatch.
const STANDS_IN_FOR: &str = "6.12";
const WRONG_USAGE: u8 = 129;
const FAILURE: u8 = 255;

const USAGE: &str = "usage: perf stat [OPTIONS] [COMMAND]...\n       perf list [OPTIONS] [KIND|GLOB]...\n\n\
    This is pmcwatch, which stands in for these two commands of perf. Each takes --help.";

#[derive(Debug, clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// `stat` or `list`, and what perf takes after it
    #[arg(value_name = "ARGUMENT", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let skipped = args.words.iter().take_while(|word| *word == "--no-pager").count();
    let words = &args.words[skipped..];
    let answer = |text: &str, code| Ok(writeln!(io::stdout(), "{text}").map(|()| code)?);
    let outcome = match words.first().map(|word| word.to_string_lossy()).as_deref() {
        Some("stat") => parse(words).map_or_else(Ok, stat::run),
        Some("list") => parse(words).map_or_else(Ok, list::run),
        Some("version" | "--version") => {
            let own = env!("CARGO_PKG_VERSION");
            return answer(&format!("perf version {STANDS_IN_FOR}.pmcwatch-{own}"), 0);
        }
        Some("help" | "--help" | "-h") => return answer(USAGE, 0),
        None => return answer(USAGE, 1),
        Some(other) => anyhow::bail!(left_out::subcommand(other)),
    };
    outcome.or_else(|failure| {
        Ok(match error::report(&failure) {
            0 => 0,
            2 => WRONG_USAGE,
            _ => FAILURE,
        })
    })
}

/// Fails with the exit code, once it has printed the help or the mistake.
fn parse<T: Parser>(words: &[OsString]) -> Result<T, u8> {
    T::try_parse_from(words).map_err(|mistake| {
        let mistake = left_out::explain(mistake);
        let _ = mistake.print();
        if mistake.use_stderr() { WRONG_USAGE } else { 0 }
    })
}
