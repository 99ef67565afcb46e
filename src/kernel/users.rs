//! Who owns a process.

use nix::unistd::User;
use procfs::process::Process;

/// The effective user, as top shows it.
pub fn owner(pid: u32) -> Option<u32> {
    Some(Process::new(pid as i32).ok()?.status().ok()?.euid)
}

/// Its number, if it has no name.
pub fn name(uid: u32) -> String {
    User::from_uid(uid.into()).ok().flatten().map_or(uid.to_string(), |user| user.name)
}
