//! CPUs that share a part of the machine, and are summed in one row.

use super::Level;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CpuSet {
    /// As perf has it, such as `S0-D0-C3`.
    pub name: String,
    pub cpus: Vec<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Core,
    Cluster,
    /// Without a level, the last one.
    Cache {
        level: Option<u32>,
    },
    Die,
    Socket,
    Node,
}

impl Sharing {
    /// As in `--per-core`, and in perf's JSON.
    pub fn key(self) -> &'static str {
        match self {
            Self::Core => "core",
            Self::Cluster => "cluster",
            Self::Cache { .. } => "cache",
            Self::Die => "die",
            Self::Socket => "socket",
            Self::Node => "node",
        }
    }
}

/// How the CPUs are divided among rows.
#[derive(Debug, Clone, Copy)]
pub enum Partition<'a> {
    Level(Level),
    Sets(&'a [CpuSet]),
}

impl From<Level> for Partition<'_> {
    fn from(level: Level) -> Self {
        Self::Level(level)
    }
}
