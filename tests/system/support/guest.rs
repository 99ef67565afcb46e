//! Boots one of the lab's machines and runs named steps in it.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs;
use std::ops::Index;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;
use tempfile::TempDir;

use super::workload::guest_workload;
use super::{Output, PRODUCT};

const LAB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab");

#[derive(Debug, Clone, Copy)]
pub enum Arch {
    X86,
    Arm,
}

impl Arch {
    /// The pmcwatch binary for such guests, in the profile of this test run.
    fn product(self) -> &'static Path {
        static ARM: OnceLock<PathBuf> = OnceLock::new();
        match self {
            Self::X86 => Path::new(PRODUCT),
            Self::Arm => ARM.get_or_init(build_for_arm),
        }
    }
}

fn build_for_arm() -> PathBuf {
    let mut cargo = Command::new(format!("{LAB}/cargo-arm"));
    cargo.args(["build", "--locked", "--message-format=json-render-diagnostics"]);
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    let messages = String::from_utf8(complete(&mut cargo)).unwrap();
    let mut messages = messages.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    messages.find_map(|message| message["executable"].as_str().map(PathBuf::from)).unwrap()
}

/// Installs what the architecture's guests need, its C compiler included.
pub fn set_up(arch: Arch) {
    let setup = |part: &[&str]| complete(Command::new(format!("{LAB}/setup")).args(part));
    match arch {
        Arch::X86 => {
            setup(&["qemu"]);
            setup(&["kernel", "amd64", "6.12"]);
            setup(&["root", "amd64"])
        }
        Arch::Arm => setup(&["root", "arm64"]),
    };
}

/// A machine's files, resolved into one JSON object.
pub(super) fn describe(machine: &str) -> Vec<u8> {
    complete(Command::new(format!("{LAB}/guest")).args([machine, "--describe"]))
}

/// Runs one of the lab's scripts, however long it takes, and returns its stdout.
#[track_caller]
fn complete(command: &mut Command) -> Vec<u8> {
    let run = command.output().unwrap();
    let [stdout, stderr] = [&run.stdout, &run.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(run.status.success(), "{:?} failed:\n{stdout}{stderr}", command.get_program());
    run.stdout
}

/// Prints a measured figure for the docs, if `PMCWATCH_SHOW` is set.
pub fn show(figure: &str) {
    if std::env::var_os("PMCWATCH_SHOW").is_some() {
        eprintln!("=== {figure}");
    }
}

/// Steps run in order, as root and in one shell, so variables and background jobs carry over.
/// `pmcwatch` and `workload` are on the PATH. An `exit` outside a subshell fails the boot.
pub struct Guest {
    command: Command,
    script: String,
    steps: Vec<String>,
}

impl Guest {
    /// `machine` is a name in tests/lab/machines, or the path of an x86 machine's file.
    pub fn new(machine: &str) -> Self {
        let arch = if machine == "arm" { Arch::Arm } else { Arch::X86 };
        let mut command = Command::new(format!("{LAB}/guest"));
        command.arg(machine);
        Self { command, script: "set -a\n".into(), steps: Vec::new() }
            .file(arch.product())
            .file(guest_workload(arch))
    }

    /// `5.10`, `6.1`, `6.12` or `latest`. Most machines have 6.12 by default.
    pub fn kernel(mut self, version: &str) -> Self {
        self.command.args(["--kernel", version]);
        self
    }

    /// Adds to the kernel's command line.
    pub fn append(mut self, arguments: &str) -> Self {
        self.command.args(["--append", arguments]);
        self
    }

    /// Makes each instruction take 2^`shift` ns of guest time, and skips the time when the guest
    /// is idle. A busy host then changes no result. With 2, a busy second costs about one of the
    /// host's, and each step up halves that.
    pub fn icount(mut self, shift: u8) -> Self {
        self.command.args(["--icount", &shift.to_string()]);
        self
    }

    /// Changes the rate of an event, by its name in tests/lab/rates.
    pub fn rate(mut self, event: &str, per_us: f64) -> Self {
        self.command.args(["--rate", &format!("{event}={per_us}")]);
        self
    }

    pub fn phase_ms(mut self, milliseconds: u32) -> Self {
        self.command.args(["--phase-ms", &milliseconds.to_string()]);
        self
    }

    /// Copies a file or folder into the steps' working directory.
    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        self.command.arg("--file").arg(path.as_ref());
        self
    }

    /// Shell code whose output does not matter. If it fails, so does the boot.
    pub fn prepare(mut self, script: &str) -> Self {
        writeln!(self.script, "{{ {script}\n}} || exit").unwrap();
        self
    }

    pub fn step(mut self, name: &str, script: &str) -> Self {
        let at = format!("/out/{}", self.steps.len());
        // The console shows which step it was, should the guest hang.
        writeln!(self.script, "echo step {}", quoted(name)).unwrap();
        writeln!(self.script, "{{ {script}\n}} >{at}.out 2>{at}.err; echo $? >{at}.code").unwrap();
        self.steps.push(name.into());
        self
    }

    /// A step run by the unprivileged account, which sees the variables of earlier steps.
    pub fn user_step(self, name: &str, script: &str) -> Self {
        self.step(name, &format!("su user -c {}", quoted(script)))
    }

    #[track_caller]
    pub fn boot(mut self) -> Results {
        let folder = TempDir::new().unwrap();
        complete(self.command.arg(&self.script).arg("--out").arg(folder.path()));
        let outputs = self.steps.into_iter().enumerate().map(|(index, name)| {
            let read = |kind| fs::read_to_string(folder.path().join(format!("{index}.{kind}")));
            let [code, stdout, stderr] = ["code", "out", "err"].map(|kind| read(kind).unwrap());
            // For whoever writes or mends a test.
            if std::env::var_os("PMCWATCH_SHOW").is_some() {
                eprintln!("--- {name}: exit {code}{stdout}{stderr}");
            }
            (name, Output { code: code.trim().parse().unwrap(), stdout, stderr })
        });
        Results { outputs: outputs.collect(), folder }
    }

    /// `boot`, for a static that several tests share, which must own no files.
    #[track_caller]
    pub fn outputs(self) -> Outputs {
        self.boot().outputs
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Each step's output, by its name.
pub type Outputs = HashMap<String, Output>;

/// The outputs, which it indexes, and the files.
pub struct Results {
    outputs: Outputs,
    folder: TempDir,
}

impl Results {
    /// A file that a step left in `/out`. It is deleted with the results.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

impl Index<&str> for Results {
    type Output = Output;

    fn index(&self, step: &str) -> &Output {
        &self.outputs[step]
    }
}
