//! Who owns a process.

use std::fs;

use nix::unistd::User;

/// The effective user, as top shows it.
pub fn owner(pid: u32) -> Option<u32> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let ids = status.lines().find_map(|line| line.strip_prefix("Uid:"))?;
    ids.split_whitespace().nth(1)?.parse().ok()
}

/// Its number, if it has no name.
pub fn name(uid: u32) -> String {
    User::from_uid(uid.into()).ok().flatten().map_or(uid.to_string(), |user| user.name)
}
