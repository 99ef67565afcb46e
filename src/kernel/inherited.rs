//! Descriptors that the caller has left open for us, as with `3>log`.

use std::fs::File;
use std::io;
use std::os::fd::{BorrowedFd, RawFd};

/// A copy of the descriptor. The original stays open for a launched command.
pub fn duplicate(number: RawFd) -> io::Result<File> {
    // SAFETY: F_GETFD takes any number and touches no memory.
    let flags = unsafe { libc::fcntl(number, libc::F_GETFD) };
    // Our own descriptors all close on exec, and none that came through an exec does.
    if flags < 0 || flags & libc::FD_CLOEXEC != 0 {
        return Err(io::Error::from_raw_os_error(libc::EBADF));
    }
    // SAFETY: it is open, and nothing in this process owns it, so nothing closes it.
    Ok(unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned()?.into())
}
