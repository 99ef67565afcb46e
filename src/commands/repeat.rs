//! `-r`, and the commands around each run.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::printing::tell;
use crate::kernel::{process, signals};

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Repeating")]
pub struct RepeatArgs {
    /// Run the command N times, and give each figure's mean and spread. With 0, until Ctrl-C
    #[arg(short, long, value_name = "N")]
    repeat: Option<u32>,
    /// A shell command to run before each run. It is not counted
    #[arg(long, value_name = "COMMAND")]
    pre: Option<String>,
    /// A shell command to run after each run
    #[arg(long, value_name = "COMMAND")]
    post: Option<String>,
    /// Write the page cache to disk before each run
    #[arg(short = 'S', long)]
    sync: bool,
}

/// What `RepeatArgs::each_run` repeats.
pub trait Run {
    /// Gives the exit code.
    fn run(&mut self) -> anyhow::Result<u8>;
    /// The latest run belongs in the means.
    fn keep(&mut self, failed: bool);
}

impl RepeatArgs {
    pub fn any(&self) -> bool {
        self.repeat.is_some() || self.pre.is_some() || self.post.is_some() || self.sync
    }

    pub fn repeats(&self) -> bool {
        self.repeat.is_some_and(|runs| runs != 1)
    }

    /// Gives the exit code of the last run that failed, or that of `--pre` or `--post`, whose
    /// failure ends the runs.
    pub fn each_run(&self, run: &mut impl Run) -> anyhow::Result<u8> {
        let interrupted = Arc::new(AtomicBool::new(false));
        if self.repeats() {
            for signal in [SIGINT, SIGQUIT, SIGTERM, SIGHUP] {
                // Under nohup, a hangup stays ignored.
                if !(signals::is_ignored(signal) && signal == SIGHUP) {
                    signal_hook::flag::register(signal, interrupted.clone())?;
                }
            }
        }
        let is_interrupted = || interrupted.load(Ordering::Relaxed);
        let (mut done, mut exit_code) = (0, 0);
        loop {
            if let Some(code) = run_hook("--pre", self.pre.as_deref())? {
                return Ok(code);
            }
            if self.sync {
                nix::unistd::sync();
            }
            if is_interrupted() {
                return Ok(exit_code);
            }
            let code = run.run()?;
            // A run that was cut short would pull the means down.
            if self.repeats() && !is_interrupted() {
                run.keep(code != 0);
            }
            exit_code = if code == 0 { exit_code } else { code };
            done += 1;
            if let Some(code) = run_hook("--post", self.post.as_deref())? {
                return Ok(code);
            }
            if is_interrupted() || done == u64::from(self.repeat.unwrap_or(1)) {
                return Ok(exit_code);
            }
        }
    }
}

/// Gives its exit code if it failed.
fn run_hook(flag: &str, script: Option<&str>) -> anyhow::Result<Option<u8>> {
    let Some(script) = script else { return Ok(None) };
    let mut shell = Command::new("/bin/sh");
    process::restore_descriptor_limit(&mut shell);
    let status = shell.args(["-c", script]).status();
    let status = status.with_context(|| format!("cannot run /bin/sh for {flag}"))?;
    if status.success() {
        return Ok(None);
    }
    let code = process::exit_code(status);
    tell(&format!("the command of {flag} exited with code {code}, so no run follows"));
    Ok(Some(code))
}
