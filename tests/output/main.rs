//! Reports, rows, recordings and the config file, on scripted snapshots.

mod codes;
mod comparison;
mod config;
mod export;
mod formats;
mod perf_name;
mod processes;
mod recording;
mod rows;
mod scripted;
mod summary;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
