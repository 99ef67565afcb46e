//! The programs and libraries that samples have fallen in, each read once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::SystemTime;

use nix::sys::memfd::{MFdFlags, memfd_create};

use super::demangle::demangle;
use super::elf::Elf;
use super::files::{open_regular, under_both_roots};
use super::range_map::RangeMap;
use super::{Place, debug_file, unwind_index};
use crate::analysis::profile::Function;
use crate::kernel::sample_log::{Region, regions_of};
use crate::message::Unnamed;

pub const VDSO: &str = "[vdso]";
/// Each holds a descriptor, so past this many, those that no process maps are closed.
const MOST_FILES: usize = 128;
const MOST_OFFSETS: usize = 20_000;

#[derive(Debug, Default)]
pub struct ObjectFiles {
    /// By path and inode, each with the time of its last change when it was read.
    known: HashMap<(PathBuf, u64), (Rc<ObjectFile>, Option<SystemTime>)>,
}

#[derive(Debug)]
pub struct ObjectFile {
    label: Arc<str>,
    elf: Result<Elf, Unnamed>,
    debug: Option<Elf>,
    /// By the address at which each starts.
    named: RefCell<HashMap<u64, Option<Arc<Function>>>>,
    unnamed: RefCell<RangeMap<Arc<Function>>>,
}

impl ObjectFiles {
    /// The file that `pid` has had in `region` since `mapped_at`.
    pub(super) fn get(
        &mut self,
        pid: u32,
        region: &Region,
        mapped_at: SystemTime,
    ) -> Rc<ObjectFile> {
        let name = region.path.as_os_str().as_bytes();
        let path = Path::new(OsStr::from_bytes(name.strip_suffix(b" (deleted)").unwrap_or(name)));
        let label = path.file_name().unwrap_or_default().to_string_lossy();
        let is_vdso = path == Path::new(VDSO);
        // A 32-bit process has another vDSO than ours.
        if is_vdso && region.start <= u32::MAX.into() {
            return Rc::new(ObjectFile::new(&label, Err(Unnamed::Unreadable), None));
        }
        let key = (path.to_owned(), region.inode);
        if let Some((object, read_as_of)) = self.known.get(&key)
            && object.elf.as_ref().is_ok_and(|elf| modified(&elf.file) == *read_as_of)
        {
            return object.clone();
        }
        let file =
            if is_vdso { copy_own_vdso() } else { open_mapped(pid, region, path, mapped_at) };
        let as_of = file.as_ref().and_then(modified);
        let elf = file.ok_or(Unnamed::Unreadable).and_then(Elf::read);
        let debug = match &elf {
            Ok(elf) if elf.is_stripped => debug_file::find(elf, path, pid),
            _ => None,
        };
        let object = Rc::new(ObjectFile::new(&label, elf, debug));
        if self.known.len() >= MOST_FILES {
            self.known.retain(|_, (object, _)| Rc::strong_count(object) > 1);
        }
        self.known.insert(key, (object.clone(), as_of));
        object
    }
}

fn modified(file: &File) -> Option<SystemTime> {
    file.metadata().ok()?.modified().ok()
}

/// The path may hold a newer file by now. procfs still has the old one, for root or if it is the
/// program itself.
fn open_mapped(pid: u32, region: &Region, path: &Path, mapped_at: SystemTime) -> Option<File> {
    // Overlays and btrfs give stat another device, and may use an inode's upper bits for it.
    let has_inode =
        |file: &File| file.metadata().is_ok_and(|it| it.ino() as u32 == region.inode as u32);
    let open = |path: &Path| open_regular(path).filter(has_inode);
    // A file that was overwritten keeps its inode, and a new one may get that of a deleted one.
    let is_unchanged = |file: &File| {
        modified(file).is_some_and(|time| time <= mapped_at || time > SystemTime::now())
    };
    let in_procfs = [format!("map_files/{:x}-{:x}", region.start, region.end), "exe".into()];
    let held = in_procfs.iter().find_map(|name| open(format!("/proc/{pid}/{name}").as_ref()));
    held.or_else(|| under_both_roots(pid, path).iter().filter_map(|it| open(it)).find(is_unchanged))
}

fn copy_own_vdso() -> Option<File> {
    let region =
        regions_of(std::process::id()).into_iter().find(|it| it.path == Path::new(VDSO))?;
    let mut image = vec![0; (region.end - region.start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut image, region.start).ok()?;
    let mut copy = File::from(memfd_create("vdso", MFdFlags::MFD_CLOEXEC).ok()?);
    copy.write_all(&image).ok()?;
    Some(copy)
}

impl ObjectFile {
    fn new(label: &str, elf: Result<Elf, Unnamed>, debug: Option<Elf>) -> Self {
        let (named, unnamed) = Default::default();
        Self { label: label.into(), elf, debug, named, unnamed }
    }

    pub fn is_elf(&self) -> bool {
        self.elf.is_ok()
    }

    /// `offset` is in the file.
    pub fn place(&self, offset: u64) -> Place {
        let elf = match &self.elf {
            Ok(elf) => elf,
            Err(why) => return self.unnamed(offset, None, *why),
        };
        let Some(address) = elf.address_of(offset) else {
            return self.unnamed(offset, None, Unnamed::Damaged);
        };
        match self.named(self.debug.as_ref().unwrap_or(elf), address) {
            Some(function) => Place::named(function),
            None => self.unnamed(address, Some(elf), Unnamed::NoSymbol),
        }
    }

    fn named(&self, symbols: &Elf, address: u64) -> Option<Arc<Function>> {
        let start = symbols.symbol_start(address)?;
        let read =
            || Some(Function::new(demangle(&symbols.symbol_name(start)?), self.label.clone()));
        self.named.borrow_mut().entry(start).or_insert_with(read).clone()
    }

    fn unnamed(&self, address: u64, elf: Option<&Elf>, why: Unnamed) -> Place {
        let mut known = self.unnamed.borrow_mut();
        if let Some(function) = known.get(address) {
            return Place { function: function.clone(), unnamed: Some(why) };
        }
        if known.len() >= MOST_OFFSETS {
            *known = RangeMap::default();
        }
        let bounds = elf.and_then(|elf| unwind_index::function_around(elf, address));
        let bounds = bounds.unwrap_or(address..address.saturating_add(1));
        let name = format!("{}+{:#x}", self.label, bounds.start);
        let function = Function::new(name, self.label.clone());
        known.insert(bounds, function.clone());
        Place { function, unnamed: Some(why) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The vDSO is a small ELF file with symbols and an unwind index, and every machine has one.
    #[test]
    fn no_damage_to_a_file_makes_a_lookup_fail() {
        let (mut random, mut named) = (fastrand::Rng::with_seed(16), 0);
        for _ in 0..300 {
            let file = copy_own_vdso().unwrap();
            let bytes = file.metadata().unwrap().len();
            for _ in 0..random.usize(..40) {
                let noise =
                    random.choice([0, 1, u64::MAX, i64::MAX as u64, random.clone().u64(..)]);
                file.write_all_at(&noise.unwrap().to_le_bytes(), random.u64(..bytes) & !3).unwrap();
            }
            let object = ObjectFile::new(VDSO, Elf::read(file), None);
            for offset in (0..bytes).step_by(64).chain([u64::MAX]) {
                let Place { function, unnamed } = object.place(offset);
                assert_eq!(unnamed.is_some(), function.name.starts_with("[vdso]+0x"));
                named += usize::from(unnamed.is_none());
            }
        }
        assert!(named > 0);
    }

    #[test]
    fn a_sparse_file_cannot_claim_more_than_the_limit() {
        let file = copy_own_vdso().unwrap();
        // With no count in the file's header, the first section's header gives it.
        let (e_shoff, e_shnum, sh_size, table) = (0x28, 0x3c, 0x20, 1u64 << 20);
        file.write_all_at(&table.to_ne_bytes(), e_shoff).unwrap();
        file.write_all_at(&[0, 0], e_shnum).unwrap();
        file.write_all_at(&(1u64 << 30).to_ne_bytes(), table + sh_size).unwrap();
        file.set_len(1 << 40).unwrap();
        assert!(matches!(Elf::read(file), Err(Unnamed::TooLarge { .. })));
    }
}
