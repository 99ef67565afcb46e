//! Runs the user's command under a supervisor: a second pmcwatch process, which times it and ends
//! whatever it leaves. The supervisor also does that when its input closes, which happens however
//! the first process dies, SIGKILL included.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde::{Deserialize, Serialize};
use signal_hook::consts::TERM_SIGNALS;
use signal_hook::iterator::Signals;

use super::Run;
use crate::error::{CommandFailed, LaunchError};
use crate::kernel::process;
use crate::probes::descendants;

const SHOWN_ERROR_BYTES: u64 = 1_000;

/// From the supervisor, one to a line.
#[derive(Debug, Serialize, Deserialize)]
enum News {
    Ready,
    Started,
    NotStarted { errno: i32 },
    Ended { code: u8, run: Run },
}

/// The first process's side. Dropping it ends the command and all its descendants.
pub struct Supervisor {
    child: Child,
    news: Receiver<News>,
    errors: File,
    program: String,
}

impl Supervisor {
    /// Returns once it waits for `begin`. Events opened on it then pass to the command.
    pub fn start(command: &[OsString], cpu: Option<u32>) -> anyhow::Result<Self> {
        let errors =
            tempfile::tempfile().context("cannot keep the command's error output: check TMPDIR")?;
        let mut supervisor = Command::new("/proc/self/exe");
        supervisor
            .arg0("pmcwatch")
            .args(["overhead", "--supervisor"])
            .args(cpu.map(|cpu| format!("--cpu={cpu}")));
        supervisor
            .arg("--")
            .args(command)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(errors.try_clone()?);
        process::restore_descriptor_limit(&mut supervisor);
        let mut child =
            supervisor.spawn().context("cannot start the process that runs the command")?;
        let lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let (forward, news) = mpsc::channel();
        let supervisor = Self { child, news, errors, program: command[0].to_string_lossy().into() };
        thread::Builder::new().spawn(move || {
            lines
                .map_while(|line| serde_json::from_str(&line.ok()?).ok())
                .try_for_each(|news| forward.send(news))
        })?;
        supervisor.news.recv().context("the process that runs the command did not start")?;
        Ok(supervisor)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Returns once the command runs.
    pub fn begin(&mut self) -> anyhow::Result<()> {
        self.child.stdin.as_mut().expect("it is piped").write_all(b"\n")?;
        match self.news.recv().context("the process that runs the command was killed")? {
            News::NotStarted { errno } => {
                bail!(LaunchError {
                    program: self.program.clone(),
                    cause: io::Error::from_raw_os_error(errno)
                })
            }
            _ => Ok(()),
        }
    }

    pub fn wait(&mut self, timeout: Duration) -> anyhow::Result<Option<Run>> {
        match self.news.recv_timeout(timeout) {
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Ok(News::Ended { code: 0, run }) => Ok(Some(run)),
            Ok(News::Ended { code, .. }) => {
                bail!(CommandFailed {
                    program: self.program.clone(),
                    code,
                    last_words: self.end_of_errors()?
                })
            }
            _ => bail!("the process that runs the command was killed"),
        }
    }

    fn end_of_errors(&mut self) -> io::Result<String> {
        let start = self.errors.metadata()?.len().saturating_sub(SHOWN_ERROR_BYTES);
        self.errors.seek(SeekFrom::Start(start))?;
        let mut bytes = Vec::new();
        (&self.errors).take(SHOWN_ERROR_BYTES).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).lines().map(|line| format!("\n  {line}")).collect())
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.child.wait();
    }
}

/// Held while the command starts, so that a sweep cannot miss it.
static STARTING: Mutex<()> = Mutex::new(());

/// The supervisor's side.
pub fn serve(command: &[OsString], cpu: Option<u32>) -> anyhow::Result<()> {
    // Ctrl-C in the terminal then reaches only the first process.
    nix::unistd::setsid()?;
    descendants::adopt_orphans()?;
    let mut signals = Signals::new(TERM_SIGNALS)?;
    thread::spawn(move || {
        signals.forever().next();
        sweep_and_exit()
    });
    let (go, gone) = mpsc::channel();
    thread::spawn(move || {
        for _ in io::stdin().lines().map_while(Result::ok) {
            let _ = go.send(());
        }
        sweep_and_exit()
    });
    if let Some(cpu) = cpu {
        process::pin_this_thread(&[cpu])?;
    }
    let tell = |news: News| writeln!(io::stdout(), "{}", serde_json::to_string(&news)?);
    tell(News::Ready)?;
    gone.recv()?;
    let starting = STARTING.lock();
    let start = Instant::now();
    let spawned = Command::new(&command[0])
        .args(&command[1..])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .spawn();
    drop(starting);
    // Whatever fails from here on, the sweep must follow.
    let _ = match spawned {
        Err(error) => {
            tell(News::NotStarted { errno: error.raw_os_error().unwrap_or(libc::EINVAL) })
        }
        Ok(child) => tell(News::Started).and_then(|()| tell(ending(child, start)?)),
    };
    sweep_and_exit()
}

fn ending(mut child: Child, start: Instant) -> io::Result<News> {
    let status = child.wait()?;
    let wall_ns = start.elapsed().as_nanos() as u64;
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let run = Run {
        wall_ns,
        cpu_ns: (usage.user_time() + usage.system_time()).num_nanoseconds() as u64,
        switches: (usage.voluntary_context_switches() + usage.involuntary_context_switches())
            as u64,
    };
    let code = process::exit_code(status);
    Ok(News::Ended { code, run })
}

fn sweep_and_exit() -> ! {
    let _no_more_starts = STARTING.lock();
    descendants::kill_all();
    std::process::exit(0)
}
