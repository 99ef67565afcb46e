//! Finding out by trial how many counters are free.
