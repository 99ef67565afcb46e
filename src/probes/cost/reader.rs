//! One group of events on this thread, and the timing of one read of it.

use std::hint::black_box;
use std::io;

use super::Method;
use crate::kernel::descriptor::{Descriptor, Member};
use crate::kernel::page::{OwnEvent, Page, Unreadable};
use crate::kernel::timer;
use crate::message::NotMeasured;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{}", NotMeasured::Evicted)]
    Evicted,
    #[error("the page gave no count")]
    Page(Unreadable),
    #[error(transparent)]
    System(#[from] io::Error),
}

#[derive(Debug)]
pub struct Reader {
    method: Method,
    /// The leader first.
    events: Vec<OwnEvent>,
    pages: Vec<Page>,
    buffer: Vec<u8>,
}

/// The bytes that a read() gives: the two times, and one count or a group's size and counts.
pub fn read_buffer(group: Option<usize>) -> Vec<u8> {
    // Filled with ones, since fresh zeroed memory might fault inside the first timed read.
    vec![1; 8 * (3 + group.unwrap_or(0))]
}

/// A pinned group that has lost its counters reads as 0 bytes, quickly and with no error.
#[inline(always)]
pub fn read_fully(descriptor: &Descriptor, buffer: &mut [u8]) -> Result<(), Failure> {
    if descriptor.read(buffer)? == buffer.len() { Ok(()) } else { Err(Failure::Evicted) }
}

impl Reader {
    /// Open, mapped if `method` needs it, and counting.
    pub fn open(members: &[Member], method: Method) -> io::Result<Self> {
        Self::open_timed(members, method, &mut |_, _| ())
    }

    /// Tells `took` the ticks of each step.
    pub fn open_timed(
        members: &[Member],
        method: Method,
        took: &mut impl FnMut(Method, u64),
    ) -> io::Result<Self> {
        let whole_group = method == Method::GroupRead;
        let mut reader = Self {
            method,
            events: Vec::with_capacity(members.len()),
            pages: Vec::with_capacity(members.len()),
            buffer: read_buffer(whole_group.then_some(members.len())),
        };
        let Self { events, pages, .. } = &mut reader;
        step(Method::Open, took, || {
            for member in members {
                events.push(OwnEvent::open(*member, events.first(), whole_group)?);
            }
            Ok(())
        })?;
        if method == Method::Rdpmc {
            step(Method::Mmap, took, || {
                for event in events.iter() {
                    pages.push(event.map()?);
                }
                Ok(())
            })?;
        }
        let leader = events.first().ok_or(io::ErrorKind::InvalidInput)?.descriptor();
        step(Method::Start, took, || leader.enable())?;
        Ok(reader)
    }

    pub fn close_timed(self, took: &mut impl FnMut(Method, u64)) -> io::Result<()> {
        let leader = self.events[0].descriptor();
        step(Method::Reset, took, || leader.reset())?;
        step(Method::Stop, took, || leader.disable())
    }

    /// The ticks of one read of every event, with its times. The timer's own cost is still in them.
    // One copy of the code, so that a cold read is cold in its event and not in its instructions.
    #[inline(never)]
    pub fn time(&mut self) -> Result<u64, Failure> {
        let Self { events, pages, buffer, .. } = self;
        let (pages, buffer) = (pages.as_slice(), buffer.as_mut_slice());
        let (ticks, outcome) = match self.method {
            Method::Rdpmc => timer::time(|| {
                for page in pages {
                    black_box(page.read().map_err(Failure::Page)?);
                }
                Ok(())
            }),
            Method::GroupRead => {
                let leader = events[0].descriptor();
                timer::time(|| read_fully(leader, buffer))
            }
            _ => timer::time(|| {
                events.iter().try_for_each(|event| read_fully(event.descriptor(), buffer))
            }),
        };
        outcome.map(|()| ticks)
    }
}

fn step(
    method: Method,
    took: &mut impl FnMut(Method, u64),
    work: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let (ticks, outcome) = timer::time(work);
    outcome.map(|()| took(method, ticks))
}
