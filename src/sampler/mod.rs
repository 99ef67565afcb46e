//! The sampling thread. It owns every descriptor, wakes on absolute deadlines and takes orders over a channel.

mod request;

pub use request::*;
