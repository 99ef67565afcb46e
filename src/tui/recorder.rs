//! The record key: saves snapshots to a new file in the working directory.

use std::path::PathBuf;
use std::sync::Arc;

use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Snapshot;
use crate::store::recording::Writer;
use crate::text;

pub struct Recorder {
    writer: Writer,
    pub path: PathBuf,
}

impl Recorder {
    pub fn start() -> anyhow::Result<Self> {
        let mut names = (1..).map(|number| PathBuf::from(format!("pmcwatch-{number}.pmc")));
        let path = names.find(|path| path.symlink_metadata().is_err()).unwrap_or_default();
        Ok(Self { writer: Writer::create(&path, false, None)?, path })
    }

    pub fn append(&mut self, setup: &Arc<Setup>, snapshot: &Snapshot) -> anyhow::Result<()> {
        self.writer.append(setup, snapshot)
    }

    /// Returns what to tell the user.
    pub fn finish(mut self) -> anyhow::Result<String> {
        self.writer.finish()?;
        Ok(match self.writer.intervals() {
            0 => "nothing was recorded, as no interval ended".into(),
            count => format!(
                "recorded {}; `pmcwatch replay {}` opens the file",
                text::plural(count, "interval"),
                self.path.display()
            ),
        })
    }
}
