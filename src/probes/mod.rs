//! Measurements that pmcwatch makes of the counters themselves.

pub mod check;
pub mod cost;
pub mod overhead;
mod subjects;
