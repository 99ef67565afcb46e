//! Timers, and calls whose cost is known.
