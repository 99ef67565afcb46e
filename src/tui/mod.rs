//! The full-screen monitor.

pub mod cost;
pub mod keys;
pub mod multiplex;
pub mod scene;
pub mod theme;
pub mod widgets;
