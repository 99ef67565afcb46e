//! The live monitor.
