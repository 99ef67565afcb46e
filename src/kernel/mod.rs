//! perf descriptors, sysfs and procfs. All the unsafe code is here.
#![allow(unsafe_code)]

pub mod descriptor;
pub mod environment;
pub mod known_work;
pub mod page;
pub mod process;
pub mod refusal;
mod registers;
pub mod signals;
pub mod sysfs;
pub mod tasks;
pub mod timer;
pub mod trial;
