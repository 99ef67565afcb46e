//! What a flat profile needs of an ELF file. A name is read only when a sample falls in it.

use std::cell::Cell;
use std::cmp::Reverse;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{ElfFile, FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{Endianness, FileKind, Object, ReadCache, ReadRef};

use crate::message::Unnamed;

/// For the headers and tables of one file: room for some ten million symbols.
const MOST_TABLE_BYTES: u64 = 256 << 20;
const MOST_SYMBOL_BYTES: u64 = 8 << 10;
/// Identical functions are folded into one address, by the thousand in a large C++ program.
const MOST_ALIASES: usize = 16;

#[derive(Debug)]
pub struct Elf {
    pub file: File,
    pub build_id: Option<Vec<u8>>,
    /// The name of its debug file, and that file's CRC-32.
    pub debug_link: Option<(Vec<u8>, u32)>,
    /// It has at most the symbols that it exports.
    pub is_stripped: bool,
    pub unwind_index: Option<Segment>,
    segments: Vec<Segment>,
    /// By address.
    symbols: Vec<Symbol>,
    /// Where their names are in the file.
    strings: Range<u64>,
}

#[derive(Debug, Clone, Copy)]
pub struct Segment {
    pub offset: u64,
    pub address: u64,
    pub bytes: u64,
}

#[derive(Debug, Clone, Copy)]
struct Symbol {
    address: u64,
    bytes: u32,
    name: u32,
    binding: Binding,
}

/// In the order in which perf prefers them among aliases.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Global,
    Local,
    Weak,
}

impl Elf {
    pub fn read(file: File) -> Result<Self, Unnamed> {
        let cache = ReadCache::new(file.try_clone().map_err(|_| Unnamed::Unreadable)?);
        let data = Budgeted { cache: &cache, bytes_left: &Cell::new(Some(MOST_TABLE_BYTES)) };
        let elf = match FileKind::parse(data) {
            Ok(FileKind::Elf32) => Self::parse::<FileHeader32<Endianness>>(file, data),
            _ => Self::parse::<FileHeader64<Endianness>>(file, data),
        };
        match data.bytes_left.get() {
            Some(_) => elf.map_err(|_| Unnamed::Damaged),
            None => Err(Unnamed::TooLarge { limit_bytes: MOST_TABLE_BYTES }),
        }
    }

    fn parse<Header: FileHeader>(file: File, data: Budgeted<'_>) -> object::Result<Self> {
        let parsed = ElfFile::<Header, _>::parse(data)?;
        let endian = parsed.endian();
        let is_stripped = parsed.elf_symbol_table().is_empty();
        let table =
            if is_stripped { parsed.elf_dynamic_symbol_table() } else { parsed.elf_symbol_table() };
        let (mut symbols, mut strings) = (Vec::new(), 0..0);
        if !table.is_empty() {
            let section = parsed.elf_section_table().section(table.string_section())?;
            let (start, bytes) = section.file_range(endian).unwrap_or_default();
            strings = start..start.saturating_add(bytes);
            symbols.extend(table.iter().filter_map(|symbol| Symbol::function(symbol, endian)));
            symbols.sort_unstable_by_key(|symbol| (symbol.address, Reverse(symbol.binding)));
        }
        let segments_of = |kind| {
            let headers = parsed.elf_program_headers().iter();
            headers.filter(move |header| header.p_type(endian) == kind).map(move |header| {
                let (offset, bytes) = header.file_range(endian);
                Segment { offset, address: header.p_vaddr(endian).into(), bytes }
            })
        };
        let debug_link = parsed.gnu_debuglink().unwrap_or_default();
        Ok(Self {
            file,
            build_id: parsed.build_id().unwrap_or_default().map(Vec::from),
            debug_link: debug_link.map(|(name, checksum)| (name.into(), checksum)),
            is_stripped,
            unwind_index: segments_of(elf::PT_GNU_EH_FRAME).next(),
            segments: segments_of(elf::PT_LOAD).collect(),
            symbols,
            strings,
        })
    }

    /// The address that the linker gave to this byte of the file.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        self.segments.iter().find_map(|segment| {
            let into = offset.checked_sub(segment.offset).filter(|into| *into < segment.bytes)?;
            segment.address.checked_add(into)
        })
    }

    /// Where the function that holds `address` starts. One ends with its size, not at the next.
    pub fn symbol_start(&self, address: u64) -> Option<u64> {
        let holds = |symbol: &&Symbol| address - symbol.address < symbol.bytes.into();
        self.aliases_at_or_before(address).find(holds).map(|symbol| symbol.address)
    }

    /// Of the names of the function that starts here, the one that callers are likely to use.
    pub fn symbol_name(&self, start: u64) -> Option<String> {
        let aliases = self.aliases_at_or_before(start);
        let named = aliases.filter_map(|symbol| Some((symbol.binding, self.string(symbol.name)?)));
        let best = named.min_by_key(|(binding, name)| {
            (*binding, name.bytes().take_while(|byte| *byte == b'_').count(), Reverse(name.len()))
        });
        best.map(|(_, name)| name)
    }

    fn aliases_at_or_before(&self, address: u64) -> impl Iterator<Item = &Symbol> {
        let before = &self.symbols[..self.symbols.partition_point(|it| it.address <= address)];
        let start = before.last().map(|symbol| symbol.address);
        let aliases = before.iter().rev().take_while(move |symbol| Some(symbol.address) == start);
        aliases.take(MOST_ALIASES)
    }

    fn string(&self, position: u32) -> Option<String> {
        let at = self.strings.start.checked_add(position.into())?;
        let mut bytes = vec![0; self.strings.end.checked_sub(at)?.min(MOST_SYMBOL_BYTES) as usize];
        self.file.read_exact_at(&mut bytes, at).ok()?;
        let name = bytes.split(|byte| *byte == 0).next()?;
        (!name.is_empty()).then(|| String::from_utf8_lossy(name).into())
    }
}

impl Symbol {
    fn function<S: Sym>(symbol: &S, endian: S::Endian) -> Option<Self> {
        let bytes = u32::try_from(symbol.st_size(endian).into()).ok()?;
        let is_code = [elf::STT_FUNC, elf::STT_GNU_IFUNC].contains(&symbol.st_type());
        if !is_code || bytes == 0 || symbol.is_undefined(endian) {
            return None;
        }
        let binding = if symbol.is_weak() {
            Binding::Weak
        } else if symbol.is_local() {
            Binding::Local
        } else {
            Binding::Global
        };
        let (address, name) = (symbol.st_value(endian).into(), symbol.st_name(endian));
        Some(Self { address, bytes, name, binding })
    }
}

/// A file is read and not mapped, since its owner could truncate it under us. A sparse one can
/// claim tables of any size, so all reads share a budget.
#[derive(Clone, Copy)]
struct Budgeted<'a> {
    cache: &'a ReadCache<File>,
    /// None once it has been overdrawn.
    bytes_left: &'a Cell<Option<u64>>,
}

impl Budgeted<'_> {
    fn spend(self, bytes: u64) -> Result<(), ()> {
        self.bytes_left.update(|left| left?.checked_sub(bytes));
        self.bytes_left.get().map(drop).ok_or(())
    }
}

impl<'a> ReadRef<'a> for Budgeted<'a> {
    fn len(self) -> Result<u64, ()> {
        self.cache.len()
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        if offset.saturating_add(size) > self.len()? {
            return Err(());
        }
        self.spend(size)?;
        self.cache.read_bytes_at(offset, size)
    }

    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        // The most that the cache reads for a string.
        self.spend(4096)?;
        self.cache.read_bytes_at_until(range, delimiter)
    }
}
