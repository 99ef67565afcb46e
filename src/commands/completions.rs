//! `pmcwatch completions`.

use std::io::{self, Write};

use clap_complete::Shell;

#[derive(Debug, clap::Args)]
#[command(after_help = "To try it in bash: source <(pmcwatch completions bash)")]
pub struct Args {
    /// The shell to complete for
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: Args, mut cli: clap::Command) -> anyhow::Result<u8> {
    // Buffered, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, "pmcwatch", &mut script);
    io::stdout().write_all(&script)?;
    Ok(0)
}
