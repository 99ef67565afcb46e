//! Child processes that cannot hang a test or outlive it.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Instant;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::{Frame, PATIENCE, PRODUCT, wait_until};

/// The product, with `words` split at spaces. Arguments that hold a space go through `arg`.
pub fn pmcwatch(words: &str) -> Command {
    let mut command = isolated(PRODUCT);
    command.args(words.split_whitespace());
    command
}

/// `stat --frames` on a process, every 20 ms, and its first frame: counting has begun.
#[track_caller]
pub fn watch(pid: u32, options: &str) -> (Running, Frame) {
    let monitor = pmcwatch(&format!("stat --frames -I 20 -p {pid} {options}")).start();
    let first = monitor.frame();
    (monitor, first)
}

/// A script for `sh`, with the product first on its PATH.
pub fn shell(script: &str) -> Command {
    let folder = Path::new(PRODUCT).parent().unwrap().display();
    let mut command = isolated("sh");
    command.args(["-c", script]).env("PATH", format!("{folder}:{}", env!("PATH")));
    command
}

/// Keeps the developer's own presets and event files out of the tests.
fn isolated(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env("XDG_CONFIG_HOME", "/nonexistent").env("XDG_DATA_HOME", "/nonexistent");
    command
}

pub trait Launch {
    /// Starts it in a process group of its own, with no input and both outputs captured.
    fn start(&mut self) -> Running;

    #[track_caller]
    fn run(&mut self) -> Output {
        self.start().finish()
    }
}

impl Launch for Command {
    fn start(&mut self) -> Running {
        self.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.spawn().unwrap_or_else(|error| panic!("{self:?}: {error}"));
        let stdout = lines(child.stdout.take().unwrap());
        let stderr = lines(child.stderr.take().unwrap());
        Running { child, stdout, stderr }
    }
}

/// Each line with its newline, read by a thread so that the writer never blocks.
fn lines(pipe: impl Read + Send + 'static) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut pipe = BufReader::new(pipe);
        let mut line = Vec::new();
        while pipe.read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
            let _ = sender.send(std::mem::take(&mut line));
        }
    });
    receiver
}

/// Killed on drop, with its process group.
pub struct Running {
    child: Child,
    stdout: Receiver<Vec<u8>>,
    stderr: Receiver<Vec<u8>>,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
    }

    /// Waits for the next line of stdout.
    #[track_caller]
    pub fn line(&self) -> String {
        match self.stdout.recv_timeout(PATIENCE) {
            Ok(line) => text(line).trim_end().into(),
            Err(RecvTimeoutError::Timeout) => panic!("no line came"),
            Err(RecvTimeoutError::Disconnected) => panic!("it ended: {}", rest(&self.stderr)),
        }
    }

    /// Waits for the next frame on stdout. After the first, counting has begun.
    #[track_caller]
    pub fn frame(&self) -> Frame {
        Frame::parse(&self.line())
    }

    /// Takes frames up to and including the first that `is_last` accepts.
    #[track_caller]
    pub fn frames_until(&self, is_last: impl Fn(&Frame) -> bool) -> Vec<Frame> {
        let mut frames = Vec::new();
        let start = Instant::now();
        while !frames.last().is_some_and(&is_last) {
            assert!(start.elapsed() < PATIENCE, "the frame never came: {:?}", frames.last());
            frames.push(self.frame());
        }
        frames
    }

    /// Waits for the exit. The output is what `line` and `frame` have not taken.
    #[track_caller]
    pub fn finish(mut self) -> Output {
        wait_until("the child exits", || self.child.try_wait().unwrap().is_some());
        let status = self.child.wait().unwrap();
        let code = status.code().or(status.signal().map(|signal| -signal)).unwrap();
        Output { code, stdout: rest(&self.stdout), stderr: rest(&self.stderr) }
    }

    /// Ctrl-C, then `finish`.
    #[track_caller]
    pub fn interrupt(self) -> Output {
        self.signal(Signal::SIGINT);
        self.finish()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.pid() as i32), Signal::SIGKILL);
        let _ = self.child.wait();
    }
}

fn rest(lines: &Receiver<Vec<u8>>) -> String {
    text(std::iter::from_fn(|| lines.recv_timeout(PATIENCE).ok()).flatten().collect())
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).expect("output should be valid UTF-8")
}

/// What a command left, here or in a guest.
#[derive(Debug, Clone)]
pub struct Output {
    /// The exit code, or minus the signal that killed it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "\nstdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn success(&self) -> &Self {
        self.exits(0)
    }

    /// All of stdout as one document, whatever the exit code.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// The frames of a successful run, from whichever stream holds them.
    #[track_caller]
    pub fn frames(&self) -> Vec<Frame> {
        let lines = self.success().stdout.lines().chain(self.stderr.lines());
        lines.filter(|line| line.starts_with('{')).map(Frame::parse).collect()
    }

    /// The only frame of a successful run.
    #[track_caller]
    pub fn frame(&self) -> Frame {
        let [frame] =
            self.frames().try_into().unwrap_or_else(|_| panic!("not one frame: {self:?}"));
        frame
    }
}
