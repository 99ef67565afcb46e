//! The inside of the `pmcwatch` binary. It is a library only so that tests can reach it:
//! nothing here is an API, and any of it may change in any release.
#![doc(hidden)]

pub mod analysis;
pub mod cli;
pub mod commands;
pub mod error;
pub mod events;
pub mod export;
pub mod format;
pub mod kernel;
pub mod logging;
pub mod message;
pub mod probes;
pub mod report;
pub mod sampler;
pub mod store;
pub mod symbols;
pub mod text;
pub mod tui;
