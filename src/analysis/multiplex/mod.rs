//! A model of how the kernel shares one PMU's counters among groups, and a planner on top of it.

mod contention;
mod counters;
mod own_turns;
mod planner;
mod problem;
mod rotation;
mod search;

pub use contention::contention;
pub use counters::{Demand, FIRST_FIXED, Hardware, Occupancy, Register, general_mask};
pub use own_turns::{LONGEST_TURN, own_turn};
pub use planner::{Plan, plan, plan_favouring};
pub use problem::{Bundle, Problem, Wishes};
pub use rotation::{Forecast, Obstacle, Step, steps};
