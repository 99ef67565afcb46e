//! What the Functions view costs, beside `perf top` and the monitor without it.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use pmcwatch::report::table::{Align, Table};
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use procfs::process::Process;

/// The hottest function of `workload hot`.
const HOTTEST: &str = "sixty";
const WINDOW: Duration = Duration::from_secs(6);

/// Needs perf and cc. As root it measures sampling on whole CPUs, and otherwise on each thread.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench functions --")]
struct Options {
    /// How many times the tools take turns
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The pmcwatch to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_pmcwatch"))]
    binary: PathBuf,
    /// cargo bench passes this, and cargo test does not.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Functions,
    Overview,
    PerfTop,
}

const TOOLS: [Tool; 3] = [Tool::Functions, Tool::Overview, Tool::PerfTop];

/// A tool on a 120×40 terminal. Killed on drop.
struct Screen {
    child: Box<dyn Child + Send + Sync>,
    _terminal: Box<dyn MasterPty + Send>,
    /// How long it took to show the hottest function.
    first_names: Receiver<Duration>,
}

impl Screen {
    fn open(tool: Tool, binary: &Path, target: u32) -> Result<Self> {
        let (program, words) = match tool {
            Tool::Functions => (binary, "--functions -p"),
            Tool::Overview => (binary, "-p"),
            Tool::PerfTop => (Path::new("perf"), "top -F 997 -p"),
        };
        let mut command = CommandBuilder::new(program);
        command.args(format!("{words} {target}").split(' '));
        command.env("TERM", "xterm-256color");
        let size = PtySize { rows: 40, cols: 120, ..PtySize::default() };
        let pty = native_pty_system().openpty(size)?;
        let (mut output, (sender, first_names)) = (pty.master.try_clone_reader()?, mpsc::channel());
        let started = Instant::now();
        let child = pty.slave.spawn_command(command)?;
        thread::spawn(move || {
            let (mut screen, mut piece) = (vt100::Parser::new(size.rows, size.cols, 0), [0; 4096]);
            while let Ok(length @ 1..) = output.read(&mut piece) {
                screen.process(&piece[..length]);
                if screen.screen().contents().contains(HOTTEST) {
                    let _ = sender.send(started.elapsed());
                    let _ = io::copy(&mut output, &mut io::sink());
                }
            }
        });
        Ok(Self { child, _terminal: pty.master, first_names })
    }

    fn pid(&self) -> Result<i32> {
        Ok(self.child.process_id().context("it has no id")? as i32)
    }

    /// In milliseconds a second.
    fn cpu(&self) -> Result<f64> {
        let clock = clock_getcpuclockid(Pid::from_raw(self.pid()?))?;
        let before = clock.now()?;
        sleep(WINDOW);
        Ok(Duration::from(clock.now()? - before).as_secs_f64() * 1e3 / WINDOW.as_secs_f64())
    }

    fn peak_megabytes(&self) -> Result<f64> {
        let kibibytes = Process::new(self.pid()?)?.status()?.vmhwm.context("it has ended")?;
        Ok(kibibytes as f64 * 1024.0 / 1e6)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Seconds to the first names, CPU time and peak memory.
fn footprint(tool: Tool, binary: &Path, target: u32) -> Result<[f64; 3]> {
    let screen = Screen::open(tool, binary, target)?;
    let mut first_names = f64::NAN;
    if tool != Tool::Overview {
        let shown = screen.first_names.recv_timeout(Duration::from_secs(60));
        first_names = shown.context("no names came")?.as_secs_f64();
    }
    // Past the start-up, and off the beat of the refreshes.
    sleep(Duration::from_millis(2500));
    Ok([first_names, screen.cpu()?, screen.peak_megabytes()?])
}

/// The percentage of a busy thread's time that interrupts take while the tool watches it. Timing a
/// fixed load could not resolve a tenth of a percent, so the thread adds up the gaps in its clock.
fn interrupted(tool: Tool, binary: &Path) -> Result<f64> {
    const INTERRUPTS: std::ops::Range<Duration> =
        Duration::from_nanos(700)..Duration::from_micros(100);
    let _screen = Screen::open(tool, binary, std::process::id())?;
    sleep(Duration::from_secs(2));
    let (mut ran, mut lost, mut last) = (Duration::ZERO, Duration::ZERO, Instant::now());
    while ran < Duration::from_secs(2) {
        let now = Instant::now();
        let gap = now - std::mem::replace(&mut last, now);
        // A longer gap is another task's turn.
        if gap < INTERRUPTS.start {
            ran += gap;
        } else if gap < INTERRUPTS.end {
            lost += gap;
        }
    }
    Ok(lost.div_duration_f64(ran) * 100.0)
}

/// For each tool, the median of each figure over the rounds.
fn take_turns<const N: usize>(
    rounds: u32,
    measure: impl Fn(Tool) -> Result<[f64; N]>,
) -> Result<[[f64; N]; 3]> {
    let mut figures = TOOLS.map(|_| [(); N].map(|()| Vec::new()));
    for _ in 0..rounds {
        for (tool, lists) in TOOLS.into_iter().zip(&mut figures) {
            for (list, figure) in lists.iter_mut().zip(measure(tool)?) {
                list.push(figure);
            }
        }
    }
    Ok(figures.map(|lists| {
        lists.map(|mut list| {
            list.sort_by(f64::total_cmp);
            list[list.len() / 2]
        })
    }))
}

fn main() -> Result<()> {
    let Options { rounds, binary, bench: true } = Options::parse() else { return Ok(()) };
    let binary = binary.canonicalize().context("--binary")?;
    let folder = tempfile::tempdir()?;
    let workload = folder.path().join("workload");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/system/support/workload.c");
    let built = Command::new("cc").args(["-O2", "-pthread", source, "-o"]).arg(&workload).status();
    ensure!(built.context("running cc")?.success(), "the workload did not build");

    let mut table = Table::new(&[&[Align::Left][..], &[Align::Right; 3], &[Align::Left]].concat());
    table.row(["MEASURE", "PMCWATCH", "PERF TOP", "RATIO", "TARGET"]);
    let mut row = |name: &str, ours: f64, perfs: f64, most: Option<f64>| {
        let verdict = |most| format!("< {most} {}", if ours < most { "met" } else { "MISSED" });
        let target = most.map(verdict).unwrap_or_default();
        let [ours, perfs, ratio] = [ours, perfs, ours / perfs].map(|it| format!("{it:.2}"));
        table.row([name, &ours, &perfs, &format!("{ratio}×"), &target]);
    };
    for threads in ["1", "1000"] {
        let mut target =
            Command::new(&workload).args(["hot", threads]).stdout(Stdio::piped()).spawn()?;
        BufReader::new(target.stdout.take().context("no pipe")?).lines().next();
        let figures = take_turns(rounds, |tool| footprint(tool, &binary, target.id()));
        target.kill()?;
        target.wait()?;
        let [ours, overview, perfs] = figures?;
        row(&format!("{threads}: first names, s"), ours[0], perfs[0], Some(0.5));
        row(&format!("{threads}: CPU, ms/s"), ours[1], perfs[1], None);
        row(
            &format!("{threads}: CPU beyond the Overview's"),
            ours[1] - overview[1],
            perfs[1],
            Some(1.0),
        );
        row(&format!("{threads}: peak RSS, MB"), ours[2], perfs[2], Some(20.0));
    }
    let [[ours], [overview], [perfs]] =
        take_turns(rounds, |tool| Ok([interrupted(tool, &binary)?]))?;
    row("the target's slowdown, %", ours - overview, perfs - overview, Some(0.5));
    println!(
        "Medians of {rounds} rounds, on a process of 1 or 1000 threads of which one is busy.\n"
    );
    Ok(table.write(&mut io::stdout())?)
}
