//! `pmcwatch demo`.

use super::replay::{self, ShowArgs};
use crate::store::recording::Recording;

/// `assets/record-demo` makes it.
const DEMO: &[u8] = include_bytes!("../../assets/demo.pmc");

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    show: ShowArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    replay::show(Recording::from_bytes("the demo", DEMO)?, &args.show)
}
