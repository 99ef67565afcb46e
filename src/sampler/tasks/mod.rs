//! Which tasks a target consists of, and when it is over.

mod exit_watch;
mod records;
mod registry;
mod tracker;

pub use exit_watch::ExitWatch;
pub use registry::{Gap, TaskId};
pub use tracker::{Population, Tracker, Urgency};
