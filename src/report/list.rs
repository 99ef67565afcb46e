//! What `pmcwatch list` prints.
