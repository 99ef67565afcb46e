//! Measurements that pmcwatch makes of the counters themselves.

pub mod check;
pub mod compare;
pub mod cost;
mod descendants;
mod family;
pub mod overhead;
mod vet;
