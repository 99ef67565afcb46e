//! Reports, rows, recordings and the config file, on scripted samples.

mod config;
mod formats;
mod recording;
mod rows;
mod scripted;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
