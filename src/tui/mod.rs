//! The full-screen monitor.
//!
//! `App` holds the state and the views, and does no I/O: keys, snapshots and replies go in, and
//! orders and pictures come out. `Session` joins it to the terminal and to a source of snapshots,
//! and carries the orders out. A view knows only `State`, which it reads, and `Outbox`.

pub mod app;
mod benchmark;
mod capture;
mod chart;
mod chrome;
pub mod context;
pub mod editing;
mod header;
pub mod history;
pub mod inquiry;
pub mod keys;
pub mod listing;
pub mod live;
pub mod mouse;
pub mod order;
pub mod player;
mod popup;
mod recorder;
pub mod search;
pub mod session;
mod spans;
mod stack;
pub mod state;
pub mod terminal;
pub mod theme;
mod timeline;
mod tree;
pub mod view;
pub mod views;
mod widgets;

pub use terminal::is_available;
