//! Finds the symbols that were stripped from a file, where gdb would.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::elf::Elf;
use super::files::{open_regular, under_both_roots};

const DEBUG_DIRECTORY: &str = "/usr/lib/debug";
/// Without a build id, only a checksum of the whole debug file shows that it is the right one.
const MOST_CHECKSUMMED_BYTES: u64 = 1 << 30;

/// `path` is that of `stripped` in the process `pid`.
pub fn find(stripped: &Elf, path: &Path, pid: u32) -> Option<Elf> {
    let paths = candidates(stripped, path).into_iter();
    let files = paths.flat_map(|path| under_both_roots(pid, &path));
    let mut parsed = files.filter_map(|path| Elf::read(open_regular(&path)?).ok());
    parsed.find(|debug| !debug.is_stripped && belongs_to(debug, stripped))
}

fn candidates(stripped: &Elf, path: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if let Some([first, rest @ ..]) = stripped.build_id.as_deref()
        && rest.len() < 64
    {
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        paths.push(format!("{DEBUG_DIRECTORY}/.build-id/{first:02x}/{rest}.debug").into());
    }
    if let (Some((name, _)), Some(directory)) = (&stripped.debug_link, path.parent())
        && !name.contains(&b'/')
    {
        let name = OsStr::from_bytes(name);
        let mirror =
            Path::new(DEBUG_DIRECTORY).join(directory.strip_prefix("/").unwrap_or(directory));
        paths.extend([
            directory.join(name),
            directory.join(".debug").join(name),
            mirror.join(name),
        ]);
    }
    paths
}

fn belongs_to(debug: &Elf, stripped: &Elf) -> bool {
    match (&stripped.build_id, &stripped.debug_link) {
        (Some(id), _) => debug.build_id.as_ref() == Some(id),
        (None, Some((_, expected))) => checksum(&debug.file) == Some(*expected),
        (None, None) => false,
    }
}

fn checksum(file: &File) -> Option<u32> {
    let length = file.metadata().ok()?.len();
    if length > MOST_CHECKSUMMED_BYTES {
        return None;
    }
    let (mut hasher, mut block) = (crc32fast::Hasher::new(), vec![0; 1 << 16]);
    for offset in (0..length).step_by(block.len()) {
        block.truncate((length - offset) as usize);
        file.read_exact_at(&mut block, offset).ok()?;
        hasher.update(&block);
    }
    Some(hasher.finalize())
}
