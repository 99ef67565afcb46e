//! Baselines of `check`.
