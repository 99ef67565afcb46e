//! `/tmp/perf-PID.map`, in which a runtime names the code that it generates.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use nix::unistd::geteuid;
use procfs::process::Process;

use super::Place;
use super::demangle::shorten;
use super::files::open_regular_itself;
use super::range_map::RangeMap;
use crate::analysis::profile::Function;
use crate::kernel::process::boot_time_ns;
use crate::message::Unnamed;

const LABEL: &str = "[jit]";
const MOST_BYTES: u64 = 64 << 20;

#[derive(Debug)]
pub struct JitMap {
    /// Kept open, so that it outlives its process and that one's container.
    file: Option<File>,
    /// Up to the end of the last whole line, and in all.
    parsed_bytes: u64,
    seen_bytes: u64,
    functions: RangeMap<Arc<Function>>,
    unlisted: Place,
}

impl Default for JitMap {
    fn default() -> Self {
        Self {
            file: None,
            parsed_bytes: 0,
            seen_bytes: 0,
            functions: RangeMap::default(),
            unlisted: Place::labelled(LABEL, Unnamed::NoJitMap),
        }
    }
}

impl JitMap {
    pub fn place(&self, address: u64) -> Place {
        match self.functions.get(address) {
            Some(function) => Place::named(function.clone()),
            None => self.unlisted.clone(),
        }
    }

    /// Reads what the runtime has added. `known_since` is when the process was first seen.
    pub fn refresh(&mut self, pid: u32, known_since: SystemTime) {
        let Some(file) = self.file.take().or_else(|| open(pid, known_since)) else { return };
        let bytes = file.metadata().map_or(0, |metadata| metadata.len());
        if bytes > MOST_BYTES {
            // Its later lines may give the same addresses to other functions.
            *self = Self::default();
            self.unlisted.unnamed = Some(Unnamed::TooLarge { limit_bytes: MOST_BYTES });
        } else if bytes != self.seen_bytes {
            if bytes < self.seen_bytes {
                *self = Self::default();
            }
            let mut text = vec![0; (bytes - self.parsed_bytes) as usize];
            if file.read_exact_at(&mut text, self.parsed_bytes).is_ok() {
                self.seen_bytes = bytes;
                self.add_lines(&text);
            }
        }
        self.file = Some(file);
    }

    /// A last line without its end may be unfinished, so it is read again with what follows.
    fn add_lines(&mut self, text: &[u8]) {
        let label: Arc<str> = LABEL.into();
        for line in text.split_inclusive(|byte| *byte == b'\n') {
            if let Some((range, name)) = parse_line(&String::from_utf8_lossy(line)) {
                self.functions.insert(range, Function::new(shorten(name), label.clone()));
            }
            if line.ends_with(b"\n") {
                self.parsed_bytes += line.len() as u64;
            }
        }
    }
}

/// `START SIZE NAME`, with the numbers in hexadecimal.
fn parse_line(line: &str) -> Option<(Range<u64>, &str)> {
    let hex = |digits: &str| u64::from_str_radix(digits.trim_start_matches("0x"), 16).ok();
    let (start, rest) = line.trim_start_matches('\u{feff}').trim().split_once([' ', '\t'])?;
    let (bytes, name) = rest.trim_start().split_once([' ', '\t'])?;
    let start = hex(start)?;
    Some((start..start.checked_add(hex(bytes)?)?, name.trim_start()))
}

/// Anyone may write to /tmp, and an earlier process with this id may have left its map there.
fn open(pid: u32, known_since: SystemTime) -> Option<File> {
    let (path, owner, started) = describe(pid)
        .unwrap_or_else(|| (format!("/tmp/perf-{pid}.map"), geteuid().as_raw(), known_since));
    let file = open_regular_itself(Path::new(&path))?;
    let metadata = file.metadata().ok()?;
    let is_recent = metadata.modified().ok()? + Duration::from_secs(1) >= started;
    (is_recent && [owner, 0].contains(&metadata.uid())).then_some(file)
}

/// The map's path, and the user and start of a process that still runs.
fn describe(pid: u32) -> Option<(String, u32, SystemTime)> {
    let process = Process::new(pid as i32).ok()?;
    let (status, stat) = (process.status().ok()?, process.stat().ok()?);
    if stat.vsize == 0 {
        return None;
    }
    // The id that the process has in its own namespace.
    let own_pid = status.nspid.and_then(|ids| ids.last().copied()).unwrap_or(pid as i32);
    let born = Duration::from_secs_f64(stat.starttime as f64 / procfs::ticks_per_second() as f64);
    let started = SystemTime::now() - Duration::from_nanos(boot_time_ns()).saturating_sub(born);
    Some((format!("/proc/{pid}/root/tmp/perf-{own_pid}.map"), status.euid, started))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(map: &JitMap, addresses: [u64; 3]) -> [String; 3] {
        addresses.map(|address| map.place(address).function.name.to_string())
    }

    #[test]
    fn a_later_line_wins_and_a_bad_one_costs_only_itself() {
        let mut map = JitMap::default();
        map.add_lines(b"\xef\xbb\xbf1000 100 old one \r\nnonsense\n\xff\n0x1080  0x10\tnew\n");
        assert_eq!(names(&map, [0x107f, 0x1080, 0x1100]), ["old one", "new", LABEL]);
    }

    #[test]
    fn a_growing_file_gives_the_same_names_wherever_it_is_cut() {
        let text = b"10 10 first\nffffffffffffffff 2 wraps\n20 10 second function\n";
        for cut in 0..text.len() {
            let mut map = JitMap::default();
            map.add_lines(&text[..cut]);
            map.add_lines(&text[map.parsed_bytes as usize..]);
            assert_eq!(names(&map, [0x1f, 0x20, 0x30]), ["first", "second function", LABEL]);
        }
    }

    #[test]
    fn random_bytes_around_a_line_leave_its_name() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces: [&[u8]; 9] =
            [b"0x", b"1", b"ffffffffffffffff", b" ", b"\t", b"\n", b"\r", b"\xff", "界".as_bytes()];
        for _ in 0..2000 {
            let mut text: Vec<u8> =
                (0..24).flat_map(|_| random.choice(pieces).unwrap().to_vec()).collect();
            text.extend(b"\n2000 10 sound\n\xff 0x\n");
            let mut map = JitMap::default();
            map.add_lines(&text);
            assert_eq!(names(&map, [0x2000, 0x2008, 0x200f]), ["sound"; 3]);
        }
    }
}
