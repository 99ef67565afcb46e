//! Figures for each thread and each CPU.
