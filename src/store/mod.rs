//! The files that users keep: recordings, baselines and the config.

pub mod baseline;
pub mod config;
pub mod output_file;
pub mod recording;
