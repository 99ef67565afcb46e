//! From raw counts to figures. Nothing here does I/O or reads a clock.

pub mod expression;
pub mod figures;
pub mod frame;
pub mod histogram;
pub mod metrics;
pub mod multiplex;
pub mod rows;
pub mod sample;
pub mod setup;
pub mod statistics;
pub mod tally;
pub mod topdown;
pub mod totals;
