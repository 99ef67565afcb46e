//! Where the usable intervals of a file are, in memory that does not grow with its length.

use anyhow::Context;

use super::record::{HEADER_BYTES, MAX_PAYLOAD_BYTES, PREAMBLE_BYTES, Version, kind};
use super::scan::{Record, Scanner};
use super::wire::{Links, Unreadable, version_1};
use crate::text::plural;

/// When the index is full, it drops every other entry.
const MAX_MARKS: usize = 4096;

/// A setup or a list of threads, which holds for the intervals after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shared {
    pub at: u64,
    pub checksum: u32,
}

/// An interval's record, and those that hold for it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Place {
    pub number: usize,
    pub at: u64,
    end: u64,
    pub time_ns: u64,
    pub setup: Option<Shared>,
    pub threads: Option<Shared>,
}

/// What is wrong with a file that can still be read.
#[derive(Debug, Default)]
struct Flaws {
    damaged_places: usize,
    first_damage_at: Option<u64>,
    /// Sound intervals whose setup was lost.
    orphans: usize,
    lacks_end: bool,
    /// Where something that is no part of this recording starts.
    rest_at: Option<u64>,
}

pub struct Index {
    version: Version,
    /// Every so many intervals, the first included.
    marks: Vec<Place>,
    last: Place,
    /// The place that was asked for last.
    cursor: Place,
    flaws: Flaws,
}

impl Index {
    /// Checks every checksum, so that only usable intervals get a number.
    pub fn build(scanner: &mut Scanner, version: Version) -> anyhow::Result<Self> {
        let mut walk = Walk { scanner, version, flaws: Flaws::default() };
        let (mut marks, mut stride) = (Vec::<Place>::new(), 1);
        let mut from = Place { end: PREAMBLE_BYTES, ..Place::default() };
        let mut last = None;
        while let Some(place) = walk.next_interval(from)? {
            if marks.len() == MAX_MARKS {
                stride *= 2;
                marks.retain(|mark| mark.number.is_multiple_of(stride));
            }
            if place.number.is_multiple_of(stride) {
                marks.push(place);
            }
            last = Some(place);
            from = Place { number: place.number + 1, ..place };
        }
        let flaws = walk.flaws;
        let last = last.with_context(|| match (flaws.first_damage_at, flaws.rest_at) {
            (Some(at), _) => format!("it is damaged at byte {at}, and has no usable interval"),
            (None, Some(at)) => format!("it ends before its first interval, and {}", rest(at)),
            (None, None) => "it ends before its first interval".into(),
        })?;
        Ok(Self { version, cursor: marks[0], marks, last, flaws })
    }

    pub fn first(&self) -> Place {
        self.marks[0]
    }

    pub fn last(&self) -> Place {
        self.last
    }

    /// `number` is at most that of the last interval.
    pub fn place(&mut self, scanner: &mut Scanner, number: usize) -> anyhow::Result<Place> {
        let mark = self.marks[self.marks.partition_point(|mark| mark.number <= number) - 1];
        if !(mark.number..=number).contains(&self.cursor.number) {
            self.cursor = mark;
        }
        while self.cursor.number < number {
            self.cursor = self.after(scanner, self.cursor)?;
        }
        Ok(self.cursor)
    }

    /// The first interval that ends at or after `time_ns`, or else the last.
    pub fn place_at(&self, scanner: &mut Scanner, time_ns: u64) -> anyhow::Result<Place> {
        let earlier = self.marks.partition_point(|mark| mark.time_ns < time_ns);
        let mut place = self.marks[earlier.saturating_sub(1)];
        while place.time_ns < time_ns && place.number < self.last.number {
            place = self.after(scanner, place)?;
        }
        Ok(place)
    }

    fn after(&self, scanner: &mut Scanner, place: Place) -> anyhow::Result<Place> {
        scanner.forget_rejections();
        let mut walk = Walk { scanner, version: self.version, flaws: Flaws::default() };
        let next = walk.next_interval(Place { number: place.number + 1, ..place })?;
        next.context("the file has changed since it was opened")
    }

    /// Says what of the file is not read, if anything.
    pub fn warning(&self, name: &str) -> Option<String> {
        let Flaws { damaged_places, first_damage_at, orphans, lacks_end, rest_at } = self.flaws;
        let mut faults = Vec::new();
        if let Some(at) = first_damage_at {
            let places = plural(damaged_places, "place");
            faults.push(format!("is damaged in {places} from byte {at} on, which are skipped"));
        }
        if orphans > 0 {
            faults.push(format!("has lost the list of events for {}", plural(orphans, "interval")));
        }
        if lacks_end {
            let at = self.last.end;
            faults.push(format!("is cut short after byte {at}, or is still being written"));
        }
        if let Some(at) = rest_at {
            faults.push(rest(at));
        }
        let kept = plural(self.last.number + 1, "whole interval");
        (!faults.is_empty()).then(|| format!("{name} {}; it has {kept}", faults.join(", and ")))
    }
}

fn rest(at: u64) -> String {
    format!(
        "goes on at byte {at}, as when recordings are joined; only the first is read, and \
         `tail -c +{} FILE` gives the rest",
        at + 1
    )
}

struct Walk<'a> {
    scanner: &'a mut Scanner,
    version: Version,
    flaws: Flaws,
}

impl Walk<'_> {
    /// The first usable interval after the end of `place`, whose number it keeps.
    fn next_interval(&mut self, mut place: Place) -> anyhow::Result<Option<Place>> {
        loop {
            let Some(Record { header, at, end }) = self.scanner.find(place.end)? else {
                self.flaws.lacks_end = true;
                return Ok(None);
            };
            let links = Links::of_interval(self.scanner.found_payload());
            if header.kind == kind::ORIGIN
                && at > PREAMBLE_BYTES
                && self.scanner.follows_preamble(at)?
            {
                self.flaws.lacks_end = true;
                self.flaws.rest_at = Some(at - PREAMBLE_BYTES);
                return Ok(None);
            }
            if at > place.end {
                self.skip_damage(&mut place, at)?;
            }
            place.end = end;
            match header.kind {
                kind::ORIGIN => {}
                kind::SETUP => place.setup = Some(Shared { at, checksum: header.checksum }),
                kind::THREADS => place.threads = Some(Shared { at, checksum: header.checksum }),
                kind::INTERVAL => {
                    if self.version != Version::One {
                        drop_unlinked(&mut place, links);
                    }
                    if place.setup.is_some() {
                        return Ok(Some(Place { at, time_ns: header.time_ns, ..place }));
                    }
                    self.flaws.orphans += 1;
                }
                kind::END => {
                    self.flaws.rest_at = (end < self.scanner.size()).then_some(end);
                    return Ok(None);
                }
                other if self.version.may_skip(other) => {}
                other => {
                    let what = format!("a record of kind `{}`", other.escape_ascii());
                    return Err(Unreadable::Newer(what).into());
                }
            }
        }
    }

    /// Goes over the damage between the end of `place` and the sound record at `sound_at`.
    fn skip_damage(&mut self, place: &mut Place, sound_at: u64) -> anyhow::Result<()> {
        self.flaws.damaged_places += 1;
        self.flaws.first_damage_at.get_or_insert(place.end);
        if self.version != Version::One {
            return Ok(());
        }
        // An interval of version 1 does not name its setup or its list of threads. If the damage
        // may have hidden a new one, the old one could give wrong figures.
        let mut at = place.end;
        while let Some(record) = self.scanner.header(at)?
            && record.end <= sound_at
        {
            match record.header.kind {
                kind::SETUP => place.setup = None,
                kind::THREADS => place.threads = None,
                _ => {}
            }
            at = record.end;
        }
        let payload_at = at + HEADER_BYTES as u64;
        let payload_end = sound_at.min(payload_at + MAX_PAYLOAD_BYTES as u64 + 1);
        if at < sound_at && !version_1::is_interval(self.scanner.bytes(payload_at, payload_end)?) {
            (place.setup, place.threads) = (None, None);
        }
        Ok(())
    }
}

/// Forgets a setup or a list of threads that is not the one an interval was written for.
fn drop_unlinked(place: &mut Place, links: Option<Links>) {
    place.setup.take_if(|setup| links.is_none_or(|links| links.setup != setup.checksum));
    place.threads.take_if(|list| links.is_none_or(|links| links.threads != list.checksum));
}
