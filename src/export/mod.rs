//! The Prometheus exporter.
//!
//! The sampling thread adds each interval to a `Ledger`, and hands out a copy. Other threads turn
//! that into text and deliver it, so neither a client nor a disk can delay a sample.

mod address;
mod file_writer;
mod ledger;
mod metrics;
mod row_table;
mod server;
mod tally;

use std::sync::{Arc, LazyLock};

pub use address::{DEFAULT_ADDRESS, parse_address};
pub use file_writer::FileWriter;
use hyper::body::Bytes;
pub use ledger::{Ledger, Rows};
pub use metrics::page;
pub use server::{MAX_CLIENTS, Server};

/// The text of one sample. Its first reader makes it, and the others share it.
pub type SharedPage = Arc<LazyLock<Bytes, Box<dyn FnOnce() -> Bytes + Send>>>;

pub fn share(ledger: Ledger) -> SharedPage {
    Arc::new(LazyLock::new(Box::new(move || page(&ledger).into())))
}
