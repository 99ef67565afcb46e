//! The tools, the command that gives each the same job, and the processes that they watch.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

const EVENTS: &str = "task-clock,context-switches,cpu-migrations,page-faults";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    Pmcwatch,
    Perf,
    Htop,
    Bare,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Job {
    Stat { interval_ms: u32 },
    PerThread,
    Launch,
    Screen { interval_ms: u32 },
}

#[derive(Clone, Copy)]
pub enum Target {
    System,
    Sleepers(u32),
    /// As many threads, of which one works.
    OneAwake(u32),
}

impl Target {
    /// How many times the threads, if it is a larger target of the same kind.
    pub fn growth_from(self, smaller: Self) -> Option<u32> {
        match (smaller, self) {
            (Self::Sleepers(few), Self::Sleepers(many))
            | (Self::OneAwake(few), Self::OneAwake(many)) => (many > few).then(|| many / few),
            _ => None,
        }
    }
}

/// Killed on drop.
pub struct Started(pub Child);

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn start_bystanders(count: u32) -> Result<Vec<Started>> {
    (0..count).map(|_| Ok(Started(Command::new("sleep").arg("3600").spawn()?))).collect()
}

pub struct Programs {
    pmcwatch: PathBuf,
    bare_loop: PathBuf,
    workload: PathBuf,
}

impl Programs {
    pub fn build(pmcwatch: PathBuf) -> Result<Self> {
        Ok(Self {
            pmcwatch: pmcwatch.canonicalize().context("--binary")?,
            bare_loop: compile("benches/footprint/bare_loop.c")?,
            workload: compile("tests/system/support/workload.c")?,
        })
    }

    /// The process to watch, once its threads are up. The whole system needs none.
    pub fn start_target(&self, target: Target) -> Result<Option<Started>> {
        let (mode, threads) = match target {
            Target::System => return Ok(None),
            Target::Sleepers(threads) => ("sleepers", threads),
            Target::OneAwake(threads) => ("server", threads),
        };
        let mut command = Command::new(&self.workload);
        command.args([mode, &threads.to_string()]).stdout(Stdio::piped());
        let mut workload = Started(command.spawn()?);
        let ready = BufReader::new(workload.0.stdout.take().unwrap()).lines().next();
        ensure!(ready.is_some(), "the workload could not start {threads} threads");
        Ok(Some(workload))
    }

    pub fn command(&self, tool: Tool, job: Job, target: &Option<Started>) -> Command {
        let pid = target.as_ref().map(|target| target.0.id().to_string());
        let flag = pid.as_ref().map_or("-a".into(), |pid| format!("-p {pid}"));
        let words = match (tool, job) {
            (Tool::Bare, Job::Stat { interval_ms }) => {
                format!("{interval_ms} {}", pid.unwrap_or(flag))
            }
            (Tool::Bare, _) => "true".into(),
            // In tenths of a second.
            (Tool::Htop, Job::Screen { interval_ms }) => {
                format!("-d {}", interval_ms.div_ceil(100))
            }
            (_, Job::Screen { interval_ms }) => format!("{flag} -I {interval_ms}"),
            (_, Job::Stat { interval_ms }) => {
                format!("stat -x, -I {interval_ms} -e {EVENTS} {flag}")
            }
            (_, Job::PerThread) => format!("stat -x, -I 100 -e {EVENTS} {flag} --per-thread"),
            (_, Job::Launch) => "stat -- true".into(),
        };
        let mut command = Command::new(match tool {
            Tool::Pmcwatch => &self.pmcwatch,
            Tool::Perf => Path::new("perf"),
            Tool::Htop => Path::new("htop"),
            Tool::Bare => &self.bare_loop,
        });
        command.args(words.split(' '));
        command
    }
}

fn compile(source: &str) -> Result<PathBuf> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(source);
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(source.file_stem().unwrap());
    let mut cc = Command::new("cc");
    cc.args(["-O2", "-Wall", "-pthread", "-o"]).arg(&program).arg(&source);
    ensure!(cc.status().context("running cc")?.success(), "{} did not build", source.display());
    Ok(program)
}
