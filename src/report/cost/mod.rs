//! The read benchmark's results, for people and for scripts.

mod findings;
mod json;
mod tables;

pub use findings::{agreement, findings, median};
pub use json::write_json;
pub use tables::write_text;
