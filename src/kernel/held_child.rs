//! A command that has forked but not yet run, so that counters can be opened on it first.

use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::thread::{self, JoinHandle};

use super::process::restore_descriptor_limit;

#[derive(Debug)]
pub struct HeldChild {
    pub pid: u32,
    gate: PipeWriter,
    /// `Command::spawn` returns only after the exec, so it needs a thread of its own.
    spawner: JoinHandle<io::Result<Child>>,
}

impl HeldChild {
    pub fn fork(mut command: Command) -> io::Result<Self> {
        let (mut pid_reader, mut pid_writer) = io::pipe()?;
        let (mut gate_reader, gate) = io::pipe()?;
        let gate_fd = gate.as_raw_fd();
        restore_descriptor_limit(&mut command);
        let wait_at_gate = move || {
            // SAFETY: this runs in the child, whose copy of the gate nothing else uses.
            unsafe { libc::close(gate_fd) };
            pid_writer.write_all(&std::process::id().to_ne_bytes())?;
            if gate_reader.read_exact(&mut [0]).is_err() {
                // SAFETY: _exit is async-signal-safe. The parent may be gone, so there is nobody to
                // tell.
                unsafe { libc::_exit(1) };
            }
            Ok(())
        };
        // SAFETY: the closure allocates nothing and makes only async-signal-safe calls.
        unsafe { command.pre_exec(wait_at_gate) };
        let spawner = thread::Builder::new().spawn(move || command.spawn())?;
        let mut pid = [0; 4];
        match pid_reader.read_exact(&mut pid) {
            Ok(()) => Ok(Self { pid: u32::from_ne_bytes(pid), gate, spawner }),
            Err(unforked) => Err(outcome(spawner).err().unwrap_or(unforked)),
        }
    }

    /// Lets it exec, and returns once it has.
    pub fn release(self) -> io::Result<Child> {
        self.release_and(|| Ok(()))
    }

    /// The same, but runs `meanwhile` before it waits for the exec.
    pub fn release_and(mut self, meanwhile: impl FnOnce() -> io::Result<()>) -> io::Result<Child> {
        // If a signal has killed it meanwhile, its exit status says so.
        let _ = self.gate.write_all(&[1]);
        meanwhile()?;
        outcome(self.spawner)
    }

    /// Ends it and reaps it.
    pub fn cancel(self) {
        drop(self.gate);
        let _ = outcome(self.spawner).and_then(|mut child| child.wait());
    }
}

fn outcome(spawner: JoinHandle<io::Result<Child>>) -> io::Result<Child> {
    spawner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
