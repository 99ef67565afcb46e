//! The full-screen monitor.
//!
//! `App` holds the state and does no I/O: keys and samples go in, and orders and pictures come out.
//! `Session` joins it to the terminal and to a source of samples.

mod actions;
pub mod app;
mod capture;
mod chrome;
pub mod cost;
mod editing;
pub mod events;
pub mod feed;
mod format;
mod header;
pub mod history;
pub mod keys;
pub mod live;
pub mod multiplex;
mod output;
pub mod overview;
mod parts;
pub mod picker;
pub mod player;
mod popup;
mod recorder;
pub mod scene;
mod search;
pub mod session;
pub mod terminal;
pub mod theme;
pub mod widgets;

pub use terminal::is_available;
