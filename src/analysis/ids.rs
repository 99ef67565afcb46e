//! What names a counter or a group of a setup.

use std::ops::{Index, IndexMut};

use super::figures::Count;
use super::setup::Counter;
use crate::events::Event;

/// A position among the counters of a setup, which is also that of its event and of its count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CounterId(pub usize);

impl CounterId {
    /// Each of `items` with its id.
    pub fn enumerate<I: IntoIterator>(items: I) -> impl Iterator<Item = (Self, I::Item)> {
        items.into_iter().enumerate().map(|(position, item)| (Self(position), item))
    }
}

macro_rules! indexed_by_counter {
    ($($list:ty => $item:ty),+) => {$(
        impl Index<CounterId> for $list {
            type Output = $item;

            fn index(&self, id: CounterId) -> &$item {
                &self[id.0]
            }
        }

        impl IndexMut<CounterId> for $list {
            fn index_mut(&mut self, id: CounterId) -> &mut $item {
                &mut self[id.0]
            }
        }
    )+};
}

indexed_by_counter!(Vec<Counter> => Counter, Vec<Count> => Count, Vec<Event> => Event);
indexed_by_counter!([Event] => Event);

/// Never used twice in a run: a new layout gives its groups new ids.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupId(pub usize);
