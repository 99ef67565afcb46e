//! The full-screen monitor.
//!
//! `App` holds the state and does no I/O: keys and samples go in, and orders and pictures come out.
//! `Session` joins it to the terminal and to a source of samples.

mod actions;
pub mod app;
mod capture;
mod chrome;
pub mod cost;
mod format;
pub mod history;
pub mod keys;
pub mod live;
pub mod multiplex;
pub mod overview;
pub mod picker;
mod popup;
pub mod scene;
mod search;
mod session;
pub mod terminal;
pub mod theme;
pub mod widgets;

pub use terminal::is_available;
