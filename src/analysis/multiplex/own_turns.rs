//! How long a turn lasts where pmcwatch itself, and not the kernel, rotates pinned groups.

use std::time::Duration;

const SHORTEST_TURN: Duration = Duration::from_millis(10);
pub const LONGEST_TURN: Duration = Duration::from_millis(50);

/// Short enough that each of three groups gets the turns that a trusted figure needs.
pub fn own_turn(interval: Duration) -> Duration {
    (interval / 20).clamp(SHORTEST_TURN, LONGEST_TURN)
}
