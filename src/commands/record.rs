//! `pmcwatch record`.

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<u8> {
    anyhow::bail!("record is not built yet")
}
