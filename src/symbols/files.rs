//! Opens files whose paths another user controls.

use std::fs::{File, OpenOptions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// A regular file, or none. Opening a pipe would block and opening a device can act, so the path
/// is first only pinned and looked at. procfs's files that block are regular, but have no length.
pub fn open_regular(path: &Path) -> Option<File> {
    open_pinned(path, 0)
}

/// The same, but not through a final symbolic link.
pub fn open_regular_itself(path: &Path) -> Option<File> {
    open_pinned(path, libc::O_NOFOLLOW)
}

fn open_pinned(path: &Path, flags: i32) -> Option<File> {
    let open = |path: &Path, flags| OpenOptions::new().read(true).custom_flags(flags).open(path);
    let pinned = open(path, libc::O_PATH | flags).ok()?;
    let metadata = pinned.metadata().ok()?;
    if !metadata.is_file() || metadata.len() == 0 {
        return None;
    }
    // Without O_NONBLOCK, the owner's lease on the file would hold us up.
    open(format!("/proc/self/fd/{}", pinned.as_raw_fd()).as_ref(), libc::O_NONBLOCK).ok()
}

/// `path` as the process sees it, which differs in a container, and then as we do.
pub fn under_both_roots(pid: u32, path: &Path) -> [PathBuf; 2] {
    let root = PathBuf::from(format!("/proc/{pid}/root"));
    [root.join(path.strip_prefix("/").unwrap_or(path)), path.into()]
}

#[cfg(test)]
mod tests {
    use nix::sys::stat::Mode;

    use super::*;

    #[test]
    fn only_a_regular_file_opens() {
        let folder = tempfile::tempdir().unwrap();
        let [file, pipe, link] = ["file", "pipe", "link"].map(|name| folder.path().join(name));
        std::fs::write(&file, "text").unwrap();
        nix::unistd::mkfifo(&pipe, Mode::S_IRWXU).unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        let paths = [&file, &link, &pipe, folder.path(), Path::new("/dev/null")];
        assert_eq!(
            paths.map(|path| open_regular(path).is_some()),
            [true, true, false, false, false]
        );
        assert!(open_regular_itself(&file).is_some() && open_regular_itself(&link).is_none());
    }
}
