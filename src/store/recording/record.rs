//! The frame around everything in a recording.

use crc32fast::hash;

pub const MAGIC: &[u8; 8] = b"PMCWATCH";
pub const PREAMBLE_BYTES: u64 = 12;
pub const HEADER_BYTES: usize = 21;
/// An interval of 4,000 busy threads with 100 events each takes about 3 MiB.
pub const MAX_PAYLOAD_BYTES: usize = 64 << 20;

/// Goes up only when an older release would misread the file. Every older version stays readable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    One = 1,
    Two = 2,
}

impl Version {
    pub const CURRENT: Self = Self::Two;

    pub fn from_number(number: u32) -> Option<Self> {
        [Self::One, Self::Two].into_iter().find(|version| *version as u32 == number)
    }

    /// Whether the figures stay right when a record of an unknown kind is skipped.
    pub fn may_skip(self, kind: u8) -> bool {
        self == Self::One || kind.is_ascii_lowercase()
    }
}

pub mod kind {
    pub const ORIGIN: u8 = b'O';
    pub const SETUP: u8 = b'S';
    pub const THREADS: u8 = b'T';
    pub const INTERVAL: u8 = b'I';
    pub const END: u8 = b'E';
}

/// It has a checksum of its own, by which a reader finds the next record after damage.
#[derive(Debug, Clone, Copy)]
pub struct Header {
    pub kind: u8,
    pub length: u32,
    pub time_ns: u64,
    /// Of the payload.
    pub checksum: u32,
}

impl Header {
    pub fn parse(bytes: &[u8; HEADER_BYTES]) -> Option<Self> {
        let word = |at: usize| bytes[at..].first_chunk().copied().map(u32::from_le_bytes);
        let header = Self {
            kind: bytes[0],
            length: word(1)?,
            time_ns: u64::from_le_bytes(*bytes[5..].first_chunk()?),
            checksum: word(13)?,
        };
        // These two tests spare the checksum at most bytes of a damaged stretch.
        let plausible = header.kind != 0 && header.length as usize <= MAX_PAYLOAD_BYTES;
        (plausible && word(17)? == hash(&bytes[..17])).then_some(header)
    }
}

pub fn preamble() -> Vec<u8> {
    [MAGIC.as_slice(), &(Version::CURRENT as u32).to_le_bytes()].concat()
}

pub fn push(out: &mut Vec<u8>, kind: u8, time_ns: u64, payload: &[u8]) -> anyhow::Result<()> {
    anyhow::ensure!(
        payload.len() <= MAX_PAYLOAD_BYTES,
        "one interval takes more than {} MiB; record fewer events",
        MAX_PAYLOAD_BYTES >> 20
    );
    let start = out.len();
    out.push(kind);
    out.extend((payload.len() as u32).to_le_bytes());
    out.extend(time_ns.to_le_bytes());
    out.extend(hash(payload).to_le_bytes());
    out.extend(hash(&out[start..]).to_le_bytes());
    out.extend(payload);
    Ok(())
}
