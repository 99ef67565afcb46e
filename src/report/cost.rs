//! What `pmcwatch cost` prints.
