//! What the screen asks of the world outside it, and what comes back. All I/O goes this way.

use std::path::PathBuf;

use super::listing::{EventList, Selector};
use crate::analysis::setup::Target;
use crate::probes::{cost, overhead};
use crate::sampler::{Control, OrderId};

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "one is sent for each key, at most")]
pub enum Order {
    Quit,
    Suspend,
    Repaint,
    Sampler(Control),
    FindProcesses(Selector),
    ListEvents {
        event_dir: Option<PathBuf>,
    },
    /// Starts or stops.
    Record,
    /// While it is on, `Reply::Output` comes before each picture.
    FollowOutput(bool),
    Seek(Seek),
    /// Its results so far come as it runs, and `Done` or `Refused` at its end.
    Benchmark(Benchmark),
    StopBenchmark,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Seek {
    Step { forward: bool },
    Seconds(i64),
    Start,
    End,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Benchmark {
    /// The reads, for so short a time that nobody needs to ask for it.
    QuickReads,
    Reads,
    Overhead,
}

/// It comes with the id of its order.
#[derive(Debug)]
pub enum Reply {
    Done,
    /// With the reason, in words.
    Refused(String),
    /// The processes that were looked for.
    Found(Target),
    Events(EventList),
    /// The end of what the launched command has printed.
    Output(String),
    Reads(Box<cost::Report>),
    Overhead(Box<overhead::Report>),
}

impl Reply {
    pub fn refusal(error: &anyhow::Error) -> Self {
        Self::Refused(format!("{error:#}"))
    }
}

/// The latest of a view's orders, and why it was refused. Replies to earlier ones are ignored.
#[derive(Debug, Default)]
pub struct LatestOrder {
    id: Option<OrderId>,
    pub refusal: Option<String>,
}

impl LatestOrder {
    pub fn send(&mut self, control: Control, outbox: &mut Outbox) {
        *self = Self { id: Some(outbox.order(Order::Sampler(control))), refusal: None };
    }

    pub fn receive(&mut self, id: OrderId, reply: &Reply) {
        if let Reply::Refused(reason) = reply
            && self.id == Some(id)
        {
            self.refusal = Some(reason.clone());
        }
    }
}

/// A message above the footer. It stays until the next key.
#[derive(Debug, Clone)]
pub struct Notice {
    pub words: String,
    pub is_complaint: bool,
}

/// The orders that wait to be carried out, and the notice for the user.
#[derive(Debug, Default)]
pub struct Outbox {
    last_id: OrderId,
    orders: Vec<(OrderId, Order)>,
    pub notice: Option<Notice>,
}

impl Outbox {
    /// Returns the id that the order's replies will carry.
    pub fn order(&mut self, order: Order) -> OrderId {
        self.last_id.0 += 1;
        self.orders.push((self.last_id, order));
        self.last_id
    }

    pub fn take_orders(&mut self) -> Vec<(OrderId, Order)> {
        std::mem::take(&mut self.orders)
    }

    pub fn inform(&mut self, words: impl Into<String>) {
        self.notice = Some(Notice { words: words.into(), is_complaint: false });
    }

    pub fn complain(&mut self, words: impl Into<String>) {
        self.notice = Some(Notice { words: words.into(), is_complaint: true });
    }
}
