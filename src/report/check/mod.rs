//! What `pmcwatch check` prints.
