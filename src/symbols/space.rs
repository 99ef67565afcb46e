//! The code that one process has mapped.

use std::cell::OnceCell;
use std::path::Path;
use std::rc::Rc;
use std::time::SystemTime;

use super::Place;
use super::jit_map::JitMap;
use super::object_file::{ObjectFile, ObjectFiles, VDSO};
use super::range_map::RangeMap;
use crate::kernel::sample_log::Region;

#[derive(Debug)]
pub struct AddressSpace {
    pid: u32,
    known_since: SystemTime,
    /// Shared with the parent, until either maps more.
    mappings: Rc<RangeMap<Rc<Mapping>>>,
    jit: Option<Box<JitMap>>,
    /// The round in which the JIT map was last read.
    jit_round: Option<u64>,
}

#[derive(Debug)]
struct Mapping {
    region: Region,
    mapped_at: SystemTime,
    /// Most libraries never get a sample, and so are never opened.
    object: OnceCell<Rc<ObjectFile>>,
}

impl AddressSpace {
    pub fn new(pid: u32, known_since: SystemTime) -> Self {
        Self { pid, known_since, mappings: Rc::default(), jit: None, jit_round: None }
    }

    pub fn fork(&self, child: u32, at: SystemTime) -> Self {
        Self { mappings: self.mappings.clone(), ..Self::new(child, at) }
    }

    pub fn map(&mut self, region: Region, mapped_at: SystemTime) {
        let range = region.start..region.end;
        let mapping = Mapping { region, mapped_at, object: OnceCell::new() };
        Rc::make_mut(&mut self.mappings).insert(range, Rc::new(mapping));
    }

    /// None if no code is known there. The JIT map is looked at once in each `round`.
    pub fn place(&mut self, address: u64, files: &mut ObjectFiles, round: u64) -> Option<Place> {
        let Mapping { region, mapped_at, object } = &**self.mappings.get(address)?;
        if region.inode != 0 || region.path == Path::new(VDSO) {
            let object = object.get_or_init(|| files.get(self.pid, region, *mapped_at));
            // Some runtimes generate their code in a memfd or in shared memory.
            let is_memory = |start| region.path.to_string_lossy().starts_with(start);
            if object.is_elf() || !["/memfd:", "/dev/zero"].into_iter().any(is_memory) {
                return Some(object.place((address - region.start).wrapping_add(region.offset)));
            }
        }
        let jit = self.jit.get_or_insert_default();
        if self.jit_round.replace(round) != Some(round) {
            jit.refresh(self.pid, self.known_since);
        }
        Some(jit.place(address))
    }
}
