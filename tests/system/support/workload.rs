//! Builds and starts `workload.c`, whose modes do known amounts of work.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use nix::sys::signal::Signal;

use super::guest::{Arch, set_up};
use super::{Launch, Running};

/// The workload for this machine, for use as a launched command.
pub fn workload_path() -> &'static Path {
    static HOST: OnceLock<PathBuf> = OnceLock::new();
    HOST.get_or_init(|| compile("host", &mut Command::new("cc")))
}

pub(super) fn guest_workload(arch: Arch) -> &'static Path {
    static X86: OnceLock<PathBuf> = OnceLock::new();
    static ARM: OnceLock<PathBuf> = OnceLock::new();
    let (built, folder, compiler) = match arch {
        Arch::X86 => (&X86, "x86", "x86_64-linux-gnu-gcc-12"),
        Arch::Arm => (&ARM, "arm", "aarch64-linux-gnu-gcc"),
    };
    built.get_or_init(|| {
        set_up(arch);
        compile(folder, Command::new(compiler).arg("-static"))
    })
}

fn compile(folder: &str, compiler: &mut Command) -> PathBuf {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/system/support/workload.c");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(folder);
    std::fs::create_dir_all(&folder).unwrap();
    // Renamed into place, since another test process may be running the old one.
    let (fresh, program) = (folder.join(std::process::id().to_string()), folder.join("workload"));
    compiler.args(["-O2", "-Wall", "-pthread", source, "-o"]).arg(&fresh).run().success();
    std::fs::rename(fresh, &program).unwrap();
    program
}

/// A workload that is ready to be attached to. Killed on drop.
pub struct Workload(Running);

impl Workload {
    /// `words` are a mode of `workload.c` and its arguments, such as `sleepers 1000`.
    #[track_caller]
    pub fn start(words: &str) -> Self {
        let running = Command::new(workload_path()).args(words.split_whitespace()).start();
        assert_eq!(running.line(), running.pid().to_string());
        Self(running)
    }

    /// Lets a mode that waits do its work.
    pub fn go(&self) {
        self.signal(Signal::SIGUSR1);
    }

    /// Waits for the next number that it prints.
    #[track_caller]
    pub fn report(&self) -> f64 {
        self.line().parse().unwrap()
    }
}

impl Deref for Workload {
    type Target = Running;

    fn deref(&self) -> &Running {
        &self.0
    }
}
