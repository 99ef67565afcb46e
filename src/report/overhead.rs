//! What `pmcwatch overhead` prints.
