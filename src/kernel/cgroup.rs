//! Finding a cgroup's directory, and its tasks.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use procfs::process::{MountInfo, Process};

use super::tasks::unless_gone;
use crate::error::UsageError;

/// `name` is a path below the hierarchy's root, with or without the mount point before it.
pub fn directory(name: &str) -> anyhow::Result<PathBuf> {
    let mounts = Process::myself()?.mountinfo()?;
    // Once perf_event is mounted as a v1 controller, the v2 hierarchy no longer has it.
    let v1 = |mount: &&MountInfo| {
        mount.fs_type == "cgroup" && mount.super_options.contains_key("perf_event")
    };
    let v2 = |mount: &&MountInfo| mount.fs_type == "cgroup2";
    let Some(mount) = mounts.iter().find(v1).or_else(|| mounts.iter().find(v2)) else {
        anyhow::bail!(
            "no cgroup hierarchy is mounted: run `sudo mount -t cgroup2 none /sys/fs/cgroup`"
        );
    };
    let root = &mount.mount_point;
    let below = Path::new(name).strip_prefix(root).unwrap_or(name.trim_start_matches('/').as_ref());
    let found = root.join(below).canonicalize().ok();
    found.filter(|path| path.starts_with(root) && path.is_dir()).ok_or_else(|| {
        UsageError(format!(
            "there is no cgroup `{name}` under {}: `cat /proc/PID/cgroup` names that of a process",
            root.display()
        ))
        .into()
    })
}

/// Whether it holds every task of the machine. A container's own root does not.
pub fn is_root(directory: &Path) -> bool {
    let has = |file: &str| directory.join(file).exists();
    has("release_agent") || (has("cgroup.controllers") && !has("cgroup.type"))
}

/// Every cgroup of a hierarchy: the inode of its directory, and its path from the root.
pub fn walk(root: &Path) -> Vec<(u64, String)> {
    let (mut found, mut waiting) = (Vec::new(), vec![root.to_path_buf()]);
    while let Some(directory) = waiting.pop() {
        let Ok(metadata) = fs::metadata(&directory) else { continue };
        let below = directory.strip_prefix(root).unwrap_or(&directory);
        found.push((metadata.ino(), format!("/{}", below.display())));
        waiting.extend(children(&directory));
    }
    found
}

pub fn children(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    // A directory with only its own two links has no other below it.
    let has_any = fs::metadata(directory).is_ok_and(|metadata| metadata.nlink() > 2);
    let entries = has_any.then(|| fs::read_dir(directory).ok()).flatten();
    let entries = entries.into_iter().flatten().flatten();
    entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path())
}

/// The processes in a cgroup and in those below it.
pub fn processes(directory: &Path) -> io::Result<Vec<u32>> {
    members(directory, "cgroup.procs")
}

/// The threads in a cgroup and in those below it.
pub fn threads(directory: &Path) -> io::Result<Vec<u32>> {
    let is_v2 = directory.join("cgroup.threads").exists();
    members(directory, if is_v2 { "cgroup.threads" } else { "tasks" })
}

fn members(directory: &Path, file: &str) -> io::Result<Vec<u32>> {
    let text = match fs::read_to_string(directory.join(file)) {
        // A threaded cgroup leaves it to its domain to list the processes.
        Err(error) if error.raw_os_error() == Some(libc::EOPNOTSUPP) => None,
        read => unless_gone(read)?,
    };
    // A task outside our pid namespace is listed as 0.
    let listed = text.iter().flat_map(|text| text.lines()).flat_map(str::parse);
    let mut ids: Vec<u32> = listed.filter(|id| *id > 0).collect();
    for entry in unless_gone(fs::read_dir(directory))?.into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            ids.extend(members(&entry.path(), file)?);
        }
    }
    Ok(ids)
}
