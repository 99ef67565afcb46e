//! From raw counts to figures. Nothing here does I/O or reads a clock.

pub mod batch_means;
pub mod comparison;
pub mod diagnosis;
pub mod expression;
pub mod figures;
pub mod frame;
pub mod histogram;
pub mod ids;
pub mod metrics;
pub mod multiplex;
pub mod processes;
pub mod profile;
pub mod repeats;
pub mod rows;
pub mod scaling;
pub mod setup;
pub mod snapshot;
pub mod statistics;
pub mod sums;
pub mod time_split;
pub mod topdown;
pub mod totals;
pub mod vendor_metrics;
pub mod wildcards;
