//! Each function runs a command once, and gives one figure.

use std::fs::{self, File};
use std::io;
use std::process::{Command, Stdio};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use procfs::process::Process;
use tempfile::NamedTempFile;

use crate::programs::Started;

const PATIENCE: Duration = Duration::from_secs(120);

/// Microseconds, over two seconds after the start-up.
pub fn cpu_per_interval(command: Command) -> Result<f64> {
    let mut run = Printing::start(command)?;
    run.wait_for_ticks(3)?;
    let (cpu_before, bytes_before) = run.between_ticks()?;
    sleep(Duration::from_secs(2));
    let (cpu_after, bytes_after) = run.between_ticks()?;
    let ticks = tick_times(&fs::read(&run.output)?[bytes_before..bytes_after]).len();
    ensure!(ticks > 0, "it printed nothing for two seconds");
    Ok((cpu_after - cpu_before).as_secs_f64() * 1e6 / ticks as f64)
}

/// Milliseconds by which the 500th tick of 10 ms is late, by the tool's own timestamp.
pub fn lateness(command: Command) -> Result<f64> {
    let mut run = Printing::start(command)?;
    sleep(Duration::from_millis(5100));
    Ok((run.wait_for_ticks(500)?[499] - 5.0) * 1e3)
}

/// Milliseconds.
pub fn wall_time(mut command: Command) -> Result<f64> {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let start = Instant::now();
    ensure!(command.status()?.success(), "{command:?} failed");
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

pub fn stat_memory(command: Command) -> Result<f64> {
    let mut run = Printing::start(command)?;
    run.wait_for_ticks(10)?;
    peak_megabytes(run.child.0.id())
}

/// Milliseconds of CPU a second.
pub fn screen_cpu(command: Command) -> Result<f64> {
    on_a_terminal(command, |pid| {
        // Off the beat of either interval, so that the window holds a whole number of refreshes.
        sleep(Duration::from_millis(1550));
        let (start, before) = (Instant::now(), cpu_time(pid)?);
        sleep(Duration::from_secs(5));
        Ok((cpu_time(pid)? - before).as_secs_f64() * 1e3 / start.elapsed().as_secs_f64())
    })
}

/// The peak once it has stood still for five seconds.
pub fn screen_memory(command: Command) -> Result<f64> {
    on_a_terminal(command, |pid| {
        let (start, mut peak) = (Instant::now(), 0.0);
        while start.elapsed() < PATIENCE {
            sleep(Duration::from_secs(5));
            if std::mem::replace(&mut peak, peak_megabytes(pid)?) == peak {
                return Ok(peak);
            }
        }
        bail!("its memory still grows, at {peak} MB")
    })
}

/// A tool that prints CSV, with both its streams going to one file.
struct Printing {
    child: Started,
    output: NamedTempFile,
}

impl Printing {
    fn start(mut command: Command) -> Result<Self> {
        let output = NamedTempFile::new()?;
        let stream = || File::try_clone(output.as_file());
        let child = Started(command.stdout(stream()?).stderr(stream()?).spawn()?);
        Ok(Self { child, output })
    }

    fn wait_for_ticks(&mut self, count: usize) -> Result<Vec<f64>> {
        let start = Instant::now();
        loop {
            sleep(Duration::from_millis(200));
            let text = fs::read(&self.output)?;
            let times = tick_times(&text);
            if times.len() >= count {
                return Ok(times);
            }
            let waiting = self.child.0.try_wait()?.is_none() && start.elapsed() < PATIENCE;
            ensure!(waiting, "it printed only: {}", String::from_utf8_lossy(&text));
        }
    }

    /// Its CPU time and the length of its output, at a moment when neither moves.
    fn between_ticks(&self) -> Result<(Duration, usize)> {
        let look = || -> Result<_> {
            Ok((cpu_time(self.child.0.id())?, self.output.as_file().metadata()?.len() as usize))
        };
        loop {
            let before = look()?;
            sleep(Duration::from_millis(15));
            if look()? == before {
                return Ok(before);
            }
        }
    }
}

/// The timestamps that begin the lines of CSV, once each.
fn tick_times(csv: &[u8]) -> Vec<f64> {
    let csv = String::from_utf8_lossy(csv);
    let times = csv.lines().filter_map(|line| line.split_once(',')?.0.trim().parse().ok());
    let mut times: Vec<f64> = times.collect();
    times.dedup();
    times
}

/// Runs it on a 120×40 terminal that is never slow, while `watch` takes its figure.
fn on_a_terminal(command: Command, watch: impl Fn(u32) -> Result<f64>) -> Result<f64> {
    let pty = native_pty_system().openpty(PtySize { rows: 40, cols: 120, ..PtySize::default() })?;
    let mut builder = CommandBuilder::new(command.get_program());
    builder.args(command.get_args());
    for (name, value) in
        [("TERM", "xterm-256color"), ("LC_ALL", "C.UTF-8"), ("HTOPRC", "/dev/null")]
    {
        builder.env(name, value);
    }
    let mut child = pty.slave.spawn_command(builder)?;
    let mut screen = pty.master.try_clone_reader()?;
    thread::spawn(move || io::copy(&mut screen, &mut io::sink()));
    let figure = child.process_id().context("it has no id").and_then(watch);
    ensure!(child.try_wait()?.is_none(), "{command:?} ended early");
    child.kill()?;
    child.wait()?;
    figure
}

fn cpu_time(pid: u32) -> Result<Duration> {
    Ok(clock_getcpuclockid(Pid::from_raw(pid as i32))?.now()?.into())
}

fn peak_megabytes(pid: u32) -> Result<f64> {
    let kibibytes = Process::new(pid as i32)?.status()?.vmhwm.context("it has ended")?;
    Ok(kibibytes as f64 * 1024.0 / 1e6)
}
