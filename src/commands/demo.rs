//! `pmcwatch demo`.

use std::io::Read;

use flate2::read::GzDecoder;

use super::replay::{self, ShowArgs};
use crate::store::recording::Recording;

/// `assets/record-demo` makes it.
const DEMO: &[u8] = include_bytes!("../../assets/demo.pmc.gz");

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    show: ShowArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    replay::show(recording()?, &args.show)
}

pub fn recording() -> anyhow::Result<Recording> {
    let mut bytes = Vec::new();
    GzDecoder::new(DEMO).read_to_end(&mut bytes)?;
    Recording::from_bytes("the demo", bytes)
}
