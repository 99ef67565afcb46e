//! The metrics of perf's and Intel's files, bound to this machine's events.

mod binder;
mod constants;
pub mod formula;
pub mod perf_names;

pub use binder::{Binder, Coverage};
