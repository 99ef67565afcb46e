//! Where the time went. It is JSON for the target and for threads, and postcard for processes, so
//! these types can gain a last variant, but no field.

use serde::{Deserialize, Serialize};

use super::stored_enum;
use crate::analysis::time_split::{Activity, TimeSplit, TimeUse};

#[derive(Serialize, Deserialize)]
pub struct StoredTimeSplit {
    parts_ns: Vec<(StoredTimeUse, u64)>,
    #[serde(default)]
    window_ns: u64,
    #[serde(default)]
    activity: Option<StoredActivity>,
}

#[derive(Serialize, Deserialize)]
struct StoredActivity {
    voluntary: u64,
    forced: u64,
    io: Option<(u64, u64)>,
}

stored_enum!(StoredTimeUse for TimeUse {
    User = "user",
    Kernel = "kernel",
    Waiting = "waiting",
    Throttled = "throttled",
    IoWait = "io_wait",
    Asleep = "asleep",
    Unknown = "unknown",
    Interrupts = "interrupts",
    Steal = "steal",
    Idle = "idle",
});

impl StoredTimeSplit {
    pub fn new(split: &TimeSplit) -> Self {
        Self {
            parts_ns: split.parts_ns.iter().map(|(part, ns)| ((*part).into(), *ns)).collect(),
            window_ns: split.window_ns,
            activity: split.activity.map(|activity| StoredActivity {
                voluntary: activity.voluntary_switches,
                forced: activity.forced_switches,
                io: activity.io_bytes,
            }),
        }
    }

    pub fn restore(self) -> TimeSplit {
        TimeSplit {
            parts_ns: self.parts_ns.into_iter().map(|(part, ns)| (part.into(), ns)).collect(),
            window_ns: self.window_ns,
            activity: self.activity.map(|stored| Activity {
                voluntary_switches: stored.voluntary,
                forced_switches: stored.forced,
                io_bytes: stored.io,
            }),
        }
    }
}
