//! Where and when something was measured.

use std::time::{SystemTime, UNIX_EPOCH};

/// Outside text.
pub fn name() -> Option<String> {
    Some(nix::unistd::gethostname().ok()?.to_string_lossy().into())
}

/// Absent if the clock stands before 1970.
pub fn unix_ns() -> Option<u64> {
    SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_nanos().try_into().ok()
}
