//! How the kernel shares counters among groups, and how to do better.
