//! What the rows of processes cost: the workload's time, and pmcwatch's CPU time and memory.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use procfs::process::Process;

/// Needs cc, taskset, and the right to count whole CPUs.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench processes --")]
struct Options {
    /// How many times each slowdown is measured
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How many brief processes the test of memory starts
    #[arg(long, default_value_t = 1_000_000)]
    processes: u64,
    /// The pmcwatch to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_pmcwatch"))]
    binary: PathBuf,
    /// cargo bench passes this, and cargo test does not.
    #[arg(long, hide = true)]
    bench: bool,
}

/// `stat -a --per-process`, until it is dropped.
struct Monitor(Child);

impl Monitor {
    fn start(binary: &Path, more: &[&str]) -> Result<Self> {
        let mut stat = Command::new(binary);
        stat.args(["stat", "-a", "--per-process"]).args(more).stdout(Stdio::null());
        let mut monitor = Self(stat.spawn()?);
        sleep(Duration::from_millis(300));
        ensure!(monitor.0.try_wait()?.is_none(), "pmcwatch has exited");
        Ok(monitor)
    }

    fn cpu_ns(&self) -> Result<u64> {
        let mut sum = 0;
        for thread in Process::new(self.0.id() as i32)?.tasks()? {
            sum += thread?.schedstat()?.sum_exec_runtime;
        }
        Ok(sum)
    }

    fn peak_kb(&self) -> Result<u64> {
        Process::new(self.0.id() as i32)?.status()?.vmhwm.context("no VmHWM")
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

struct Workload(PathBuf);

impl Workload {
    fn build() -> Result<Self> {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/system/support/workload.c");
        let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench-workload");
        let mut cc = Command::new("cc");
        cc.args(["-O2", "-static", "-pthread", "-o"]).arg(&program).arg(source);
        ensure!(cc.status()?.success(), "cc failed");
        Ok(Self(program))
    }

    /// Runs on one CPU, and gives the nanoseconds that the mode reports.
    fn run(&self, mode: &str, amount: u64, turns: u64) -> Result<f64> {
        let mut taskset = Command::new("taskset");
        taskset.args(["-c", "0"]).arg(&self.0).arg(mode);
        let output = taskset.args([amount.to_string(), turns.to_string()]).output()?;
        Ok(String::from_utf8(output.stdout)?.trim().parse()?)
    }

    /// The length of a loop after which a ping-pong switches at this rate.
    fn turns_for(&self, switches_per_second: f64) -> Result<u64> {
        const TURNS: u64 = 1_000_000;
        let slice_ns = self.run("pingpong", 100, TURNS)? / 200.0;
        Ok((TURNS as f64 * 1e9 / switches_per_second / slice_ns) as u64)
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    if !options.bench {
        return Ok(());
    }
    let (workload, every_second) = (Workload::build()?, ["-I", "1000"]);
    let calm = ("1,000 switches a second", 500, workload.turns_for(1000.0)?);
    for (title, trips, turns) in [("A pipe ping-pong", 400_000, 1), calm] {
        let mut ratios = Vec::new();
        for _ in 0..options.rounds {
            let bare_ns = workload.run("pingpong", trips, turns)?;
            let _monitor = Monitor::start(&options.binary, &every_second)?;
            ratios.push(workload.run("pingpong", trips, turns)? / bare_ns);
        }
        ratios.sort_by(f64::total_cmp);
        let [low, median, high] = [0, ratios.len() / 2, ratios.len() - 1].map(|at| ratios[at]);
        println!("{title}: {median:.3}× as long ({low:.3} to {high:.3})");
    }

    let turns = workload.turns_for(10_000.0)?;
    let monitor = Monitor::start(&options.binary, &every_second)?;
    let (before_ns, started) = (monitor.cpu_ns()?, Instant::now());
    workload.run("pingpong", 50_000, turns)?;
    let seconds = started.elapsed().as_secs_f64();
    let percent = (monitor.cpu_ns()? - before_ns) as f64 / 1e7 / seconds;
    println!("At {:.0} switches a second: {percent:.2}% of a CPU", 100_000.0 / seconds);
    drop(monitor);

    let monitor = Monitor::start(&options.binary, &[])?;
    for tenth in 1..=10 {
        workload.run("briefs", options.processes / 10, 1)?;
        if matches!(tenth, 1 | 10) {
            let processes = options.processes / 10 * tenth;
            println!("After {processes} brief processes: {} kB at the peak", monitor.peak_kb()?);
        }
    }
    Ok(())
}
