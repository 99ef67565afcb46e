//! Recordings: raw snapshots, with what is needed to read them on another machine.
//! docs/recording.md describes the format.

mod index;
mod reader;
mod record;
mod scan;
mod wire;
mod writer;

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

pub use reader::Recording;
pub use writer::Writer;

/// Where and when a recording was made, as the file stores it. Its text is outside text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// The release that wrote it.
    pub pmcwatch: String,
    pub host: String,
    pub kernel: String,
    pub arch: String,
    pub started_unix: u64,
    pub note: Option<String>,
}

impl Origin {
    fn here(note: Option<String>) -> std::io::Result<Self> {
        let system = nix::sys::utsname::uname()?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Ok(Self {
            pmcwatch: env!("CARGO_PKG_VERSION").into(),
            host: system.nodename().to_string_lossy().into(),
            kernel: system.release().to_string_lossy().into(),
            arch: system.machine().to_string_lossy().into(),
            started_unix: now.as_secs(),
            note,
        })
    }

    /// What a header says for the whole replay.
    pub fn label(&self) -> String {
        match &self.note {
            Some(note) => note.clone(),
            None if self.kernel.is_empty() => "recorded on an unknown machine".into(),
            None => format!("recorded on {}, Linux {}", self.host, self.kernel),
        }
    }
}
