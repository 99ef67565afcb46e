//! Programs that gain privilege at their exec, where the kernel detaches every counter from them.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use nix::errno::Errno;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::Signal;
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;
use procfs::process::Process;

const CAP_SYS_PTRACE: u32 = 19;

/// Whether the file that exec would find is set-uid or set-gid, or has capabilities.
pub fn gains_privilege(program: &OsStr) -> bool {
    let mode = |path: &Path| path.metadata().map_or(0, |file| file.permissions().mode());
    let path = if program.as_bytes().contains(&b'/') {
        Some(PathBuf::from(program))
    } else {
        let directories = env::var_os("PATH").unwrap_or_default();
        let mut candidates =
            env::split_paths(&directories).map(|directory| directory.join(program));
        candidates.find(|path| mode(path) & 0o111 != 0 && path.is_file())
    };
    path.is_some_and(|path| {
        mode(&path) & (libc::S_ISUID | libc::S_ISGID) != 0 || has_capabilities(&path)
    })
}

fn has_capabilities(path: &Path) -> bool {
    let Ok(path) = CString::new(path.as_os_str().as_bytes()) else { return false };
    let name = c"security.capability";
    // SAFETY: both strings end in a NUL, and with a size of 0 nothing is written.
    unsafe { libc::getxattr(path.as_ptr(), name.as_ptr(), std::ptr::null_mut(), 0) > 0 }
}

/// Stops a child between its exec and its first instruction, when counters can be opened anew.
#[derive(Debug)]
pub struct ExecStop(Pid);

impl ExecStop {
    /// Without `CAP_SYS_PTRACE` this gives none, as the traced program would not get its privilege.
    pub fn set(pid: u32) -> Option<Self> {
        let capabilities = Process::myself().and_then(|me| me.status()).ok()?.capeff;
        if capabilities & (1 << CAP_SYS_PTRACE) == 0 {
            return None;
        }
        let pid = Pid::from_raw(pid as i32);
        ptrace::seize(pid, Options::PTRACE_O_TRACEEXEC).ok()?;
        Some(Self(pid))
    }

    /// Returns once the child has stopped after its exec, or has ended without one.
    pub fn wait(&self) -> io::Result<()> {
        // WNOWAIT leaves an exit status for whoever reaps the child.
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WSTOPPED | WaitPidFlag::WNOWAIT;
        loop {
            match waitid(Id::Pid(self.0), flags) {
                Ok(WaitStatus::PtraceEvent(_, _, libc::PTRACE_EVENT_EXEC)) => return Ok(()),
                // A signal came first, and is passed on.
                Ok(WaitStatus::PtraceEvent(_, signal, 0)) => ptrace::cont(self.0, signal)?,
                Ok(WaitStatus::PtraceEvent(..)) => ptrace::cont(self.0, None::<Signal>)?,
                Err(Errno::EINTR) => {}
                Ok(_) | Err(Errno::ECHILD) => return Ok(()),
                Err(error) => return Err(error.into()),
            }
        }
    }
}

/// Lets the child run on, no longer traced.
impl Drop for ExecStop {
    fn drop(&mut self) {
        let _ = ptrace::detach(self.0, None);
    }
}
