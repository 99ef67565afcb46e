//! The files that users keep: recordings, baselines and the config.

pub mod atomic_file;
pub mod baseline;
pub mod config;
pub mod difference;
pub mod output_file;
pub mod recording;
pub mod textfile;
