//! The bounds of functions without a symbol. Stripping leaves `.eh_frame_hdr`, a sorted table of
//! where each function starts, so their samples need not scatter over thousands of offsets.

use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::elf::Elf;

/// Version 1, with a 32-bit count and 32-bit entries relative to the table, as linkers write it.
const USUAL_HEADER: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
const HEADER_BYTES: u64 = 12;
const ENTRY_BYTES: u64 = 8;

pub fn function_around(elf: &Elf, address: u64) -> Option<Range<u64>> {
    let index = elf.unwind_index?;
    // Positions are relative to the index. The frame descriptions are in the same segment.
    let bytes_at = |position: i64| {
        let mut bytes = [0; 4];
        elf.file.read_exact_at(&mut bytes, index.offset.checked_add_signed(position)?).ok()?;
        Some(bytes)
    };
    let number_at = |position: i64| Some(i64::from(i32::from_le_bytes(bytes_at(position)?)));
    let entry = |nth: i64| HEADER_BYTES as i64 + nth * ENTRY_BYTES as i64;
    if bytes_at(0)? != USUAL_HEADER {
        return None;
    }
    let wanted = address.wrapping_sub(index.address) as i64;
    let (mut low, mut high) = (0, number_at(8)?);
    while low < high {
        let middle = low.midpoint(high);
        if number_at(entry(middle))? <= wanted {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if low == 0 {
        return None;
    }
    let (start, description) = (number_at(entry(low - 1))?, number_at(entry(low - 1) + 4)?);
    // A description gives the start again, relative to itself, and then the length. If the two
    // starts differ, it has another encoding.
    if description + 8 + number_at(description + 8)? != start {
        return None;
    }
    let start = index.address.checked_add_signed(start)?;
    let function = start..start.checked_add_signed(number_at(description + 12)?)?;
    function.contains(&address).then_some(function)
}
