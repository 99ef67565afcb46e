//! One file per subcommand: its flags, and the wiring. Each `run` gives the exit code.

pub mod benchmark;
pub mod check;
pub mod compare;
pub mod completions;
pub mod cost;
pub mod counting;
pub mod demo;
pub mod diff;
pub mod export;
pub mod headless;
pub mod list;
pub mod man;
pub mod monitor;
pub mod overhead;
pub mod plan;
pub mod printing;
pub mod record;
pub mod replay;
pub mod stat;
pub mod verdict;
