//! What `pmcwatch plan` prints.
