//! What is said about the topdown tree below level 2.

use super::{Message, Unavailable, Wording};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TopdownWarning {
    /// `nodes` are titles. `event` is that of the first.
    LacksEvent {
        nodes: Vec<String>,
        event: String,
        why: Unavailable,
    },
    NoDeeperTree {
        core: String,
    },
    NoSuchNode {
        name: String,
    },
}

impl Message for TopdownWarning {
    fn wording(&self) -> Wording {
        match self {
            Self::LacksEvent { nodes, event, why } => {
                let cause = match why {
                    Unavailable::DeadCounter => format!(
                        "events such as {event} stay at 0, and a hypervisor may be filtering them"
                    ),
                    _ => format!("{event} is not counted: {why}"),
                };
                let summary = format!("topdown leaves out {}", nodes.join(", "));
                Wording::new("topdown_node_lacks_event", summary, cause)
            }
            Self::NoDeeperTree { core } => Wording::new(
                "no_deeper_topdown",
                format!("topdown has nothing below level 2 on {core}"),
                "the presets cache, tlb and branch give the usual evidence",
            ),
            Self::NoSuchNode { name } => Wording::new(
                "no_such_topdown_node",
                format!("topdown has no node {name} on this CPU"),
                "--td-level 4 shows those that it has",
            ),
        }
    }
}
