//! Who owns a process.

use nix::unistd::User;

use super::live_file::read_once;

/// The effective user, as top shows it.
pub fn owner(pid: u32) -> Option<u32> {
    let status = read_once(format!("/proc/{pid}/status")).ok()?;
    let ids = status.lines().find_map(|line| line.strip_prefix("Uid:"))?;
    ids.split_whitespace().nth(1)?.parse().ok()
}

/// Its number, if it has no name.
pub fn name(uid: u32) -> String {
    User::from_uid(uid.into()).ok().flatten().map_or(uid.to_string(), |user| user.name)
}
