//! Processes and threads, from procfs.

use std::{fs, io};

use procfs::FromRead;
use procfs::process::{Schedstat, Stat, StatFlags};

use super::live_file::read_once;

/// Gives none for a task or a cgroup that no longer exists. Any other failure, such as a lack of
/// descriptors, says nothing about it and stays an error.
pub fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(found) => Ok(Some(found)),
        Err(error) => match error.raw_os_error() {
            Some(libc::ENOENT | libc::ESRCH | libc::ENODEV) => Ok(None),
            _ => Err(error),
        },
    }
}

fn numbered_entries(directory: &str) -> io::Result<Vec<u32>> {
    let mut numbers = Vec::new();
    for entry in unless_gone(fs::read_dir(directory))?.into_iter().flatten() {
        let Some(entry) = unless_gone(entry)? else { break };
        if let Some(number) = entry.file_name().to_str().and_then(|name| name.parse().ok()) {
            numbers.push(number);
        }
    }
    Ok(numbers)
}

pub fn list_processes() -> io::Result<Vec<u32>> {
    numbered_entries("/proc")
}

/// Empty for a process that is gone.
pub fn list_threads(pid: u32) -> io::Result<Vec<u32>> {
    numbered_entries(&format!("/proc/{pid}/task"))
}

fn read_stat(path: String) -> io::Result<Option<Stat>> {
    let Some(text) = unless_gone(read_once(path))? else { return Ok(None) };
    Ok(Stat::from_read(text.as_bytes()).ok())
}

/// A whole process, or none if it is gone. Its name is outside text.
pub fn read_process(pid: u32) -> io::Result<Option<Stat>> {
    read_stat(format!("/proc/{pid}/stat"))
}

/// None if it is gone.
pub fn read_thread(tid: u32) -> io::Result<Option<Stat>> {
    read_stat(format!("/proc/{tid}/task/{tid}/stat"))
}

/// The living processes of this name, other than our own. The kernel keeps only the start of a
/// long name, so that much is compared.
pub fn processes_named(name: &str) -> io::Result<Vec<u32>> {
    const KEPT_BYTES: usize = 15;
    let kept = &name[..name.floor_char_boundary(KEPT_BYTES)];
    let mut pids = Vec::new();
    for pid in list_processes()? {
        if let Some(stat) = read_process(pid)?
            && (stat.comm == name || stat.comm == kept)
            && (!is_dead(&stat) || stat.num_threads > 1)
            && pid != std::process::id()
        {
            pids.push(pid);
        }
    }
    Ok(pids)
}

/// Whether the ids in procfs are those that system calls take. They are not in a PID namespace
/// that has kept the `/proc` of its parent, where a process has an id in each.
pub fn procfs_is_ours() -> bool {
    let Ok(status) = unless_gone(read_once("/proc/self/status")) else { return true };
    status.is_some_and(|status| {
        let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
        ids.is_none_or(|ids| ids.split_whitespace().count() == 1)
    })
}

pub fn processes() -> Vec<u32> {
    list_processes().unwrap_or_default()
}

pub fn threads(pid: u32) -> Vec<u32> {
    list_threads(pid).unwrap_or_default()
}

pub fn process_stat(pid: u32) -> Option<Stat> {
    read_process(pid).ok()?
}

pub fn thread_stat(tid: u32) -> Option<Stat> {
    read_thread(tid).ok()?
}

pub fn thread_schedstat(tid: u32) -> Option<Schedstat> {
    Schedstat::from_read(read_once(format!("/proc/{tid}/schedstat")).ok()?.as_bytes()).ok()
}

/// Outside text.
pub fn thread_name(tid: u32) -> Option<String> {
    let name = read_once(format!("/proc/{tid}/comm")).ok()?;
    Some(name.strip_suffix('\n')?.into())
}

/// The process that a thread belongs to.
pub fn process_of(tid: u32) -> Option<u32> {
    let status = read_once(format!("/proc/{tid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok())
}

pub fn is_dead(stat: &Stat) -> bool {
    matches!(stat.state, 'Z' | 'X')
}

/// A thread's counters have ended by then, though procfs may list it a moment longer.
pub fn is_exiting(stat: &Stat) -> bool {
    is_dead(stat) || stat.flags & StatFlags::PF_EXITING.bits() != 0
}
