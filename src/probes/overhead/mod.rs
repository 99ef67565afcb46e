//! What counting costs a workload.
