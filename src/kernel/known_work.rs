//! Work whose counts are known in advance.
