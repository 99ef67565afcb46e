//! Summaries of repeated measurements.
