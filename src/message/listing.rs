//! What `list` and `plan` add to their tables.

use super::{Message, Unavailable, Warning, Wording, display_as_worded};
use crate::analysis::multiplex::Obstacle;

display_as_worded!(ListNote, Obstacle);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ListNote {
    /// What `stat` would say too.
    Counting(Warning),
    TracepointsLeftOut {
        count: usize,
    },
    NoTracepoints(Unavailable),
    TracepointsNotTried {
        limit: usize,
    },
    NoMatch {
        pattern: String,
        nearest: Option<String>,
    },
}

impl Message for ListNote {
    fn wording(&self) -> Wording {
        match self {
            Self::Counting(warning) => warning.wording(),
            Self::TracepointsLeftOut { count } => Wording::new(
                "tracepoints_left_out",
                format!("{count} tracepoints are left out"),
                "`pmcwatch list tracepoint` shows them",
            ),
            Self::NoTracepoints(why) => {
                Wording::brief("no_tracepoints", format!("no tracepoints are listed, since {why}"))
            }
            Self::TracepointsNotTried { limit } => Wording::new(
                "tracepoints_not_tried",
                "tracepoints are slow to try",
                format!("narrow the pattern to {limit} or fewer"),
            ),
            Self::NoMatch { pattern, nearest } => {
                let mut summary = format!("no event matches `{pattern}`");
                if let Some(nearest) = nearest {
                    summary += &format!("; did you mean `{nearest}`?");
                }
                Wording::brief("no_match", summary)
            }
        }
    }
}

/// Why a group must wait at one step of the rotation.
impl Message for Obstacle {
    fn wording(&self) -> Wording {
        match self {
            Self::Counters => Wording::brief(
                "too_few_counters",
                "too few of the counters that it can use are free",
            ),
            Self::Register(register) => Wording::brief(
                "register_in_use",
                format!("it needs another value in {}", register.place()),
            ),
            Self::Exclusive => Wording::brief("exclusive_group", "an exclusive group runs alone"),
        }
    }
}
