//! The screen's state with scripted samples, keys by name, and pictures as text.

use std::sync::Arc;
use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent};
use pmcwatch::analysis::setup::Setup;
use pmcwatch::analysis::snapshot::Snapshot;
use pmcwatch::sampler::{Control, OrderId, Request, Update};
use pmcwatch::tui::app::App;
use pmcwatch::tui::order::{Order, Reply};
use pmcwatch::tui::state::{Feed, Live, State};
use pmcwatch::tui::theme::Look;
use pmcwatch::tui::views;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::script;

pub struct Rig {
    pub app: App,
    pub setup: Arc<Setup>,
    seconds: u64,
    /// Every order so far, with its text.
    ordered: Vec<(OrderId, String)>,
}

impl Rig {
    pub fn new(setup: Setup, look: Look) -> Self {
        let request = Request { target: setup.target.clone(), ..Request::default() };
        let live = Live { request, interval: Duration::from_secs(1), ..Live::default() };
        let mut rig = Self::fed(Feed::Live(live), setup, look);
        rig.app.receive(Update::Attached(rig.setup.clone()));
        rig
    }

    pub fn fed(feed: Feed, setup: Setup, look: Look) -> Self {
        let app = App::new(State::new(feed, look), views::all());
        Self { app, setup: setup.into(), seconds: 0, ordered: Vec::new() }
    }

    /// After 30 seconds, of which the last 11 are backend bound.
    pub fn running(setup: Setup) -> Self {
        let mut rig = Self::new(setup, Look::default());
        rig.run(30);
        rig
    }

    pub fn run(&mut self, seconds: u64) -> &mut Self {
        for _ in 0..seconds {
            self.second(|_| {});
        }
        self
    }

    /// One more sample, changed from the script's.
    pub fn second(&mut self, change: impl FnOnce(&mut Snapshot)) -> &mut Self {
        self.seconds += 1;
        let mut snapshot = script::sample(&self.setup, self.seconds);
        change(&mut snapshot);
        self.app.receive(Update::Snapshot(self.setup.clone(), snapshot.into()));
        self
    }

    /// Keys by name, such as `Tab Down Enter z`. Any other word is typed letter by letter.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        for word in keys.split(' ') {
            let codes = match word {
                "Space" => vec![KeyCode::Char(' ')],
                "Tab" => vec![KeyCode::Tab],
                "Enter" => vec![KeyCode::Enter],
                "Esc" => vec![KeyCode::Esc],
                "Up" => vec![KeyCode::Up],
                "Down" => vec![KeyCode::Down],
                "Left" => vec![KeyCode::Left],
                "Right" => vec![KeyCode::Right],
                "Home" => vec![KeyCode::Home],
                "End" => vec![KeyCode::End],
                letters => letters.chars().map(KeyCode::Char).collect(),
            };
            for code in codes {
                self.app.press(KeyEvent::from(code));
            }
        }
        self
    }

    pub fn buffer(&self, width: u16, height: u16) -> Buffer {
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
        self.app.draw(&mut buffer);
        buffer
    }

    pub fn picture(&self, width: u16, height: u16) -> String {
        let buffer = self.buffer(width, height);
        let row = |cells: &[ratatui::buffer::Cell]| {
            cells.iter().map(|cell| cell.symbol()).collect::<String>()
        };
        let rows: Vec<String> =
            buffer.content.chunks(width.into()).map(|cells| row(cells).trim_end().into()).collect();
        rows.join("\n")
    }

    /// The first row at 120×36 that holds `words`, with runs of spaces made one.
    #[track_caller]
    pub fn row(&self, words: &str) -> String {
        let picture = self.picture(120, 36);
        let mut rows =
            picture.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" "));
        rows.find(|row| row.contains(words)).unwrap_or_else(|| panic!("no {words:?} in\n{picture}"))
    }

    #[track_caller]
    pub fn shows(&mut self, words: &str) -> &mut Self {
        self.row(words);
        self
    }

    #[track_caller]
    pub fn lacks(&mut self, words: &str) -> &mut Self {
        let picture = self.picture(120, 36);
        assert!(!picture.contains(words), "{words:?} is in\n{picture}");
        self
    }

    /// The orders since the last call.
    pub fn take_orders(&mut self) -> Vec<(OrderId, Order)> {
        let orders = self.app.outbox.take_orders();
        self.ordered.extend(orders.iter().map(|(id, order)| (*id, format!("{order:?}"))));
        orders
    }

    /// The same as text, without their ids.
    pub fn orders(&mut self) -> String {
        let orders: Vec<Order> = self.take_orders().into_iter().map(|(_, order)| order).collect();
        format!("{orders:?}")
    }

    /// Replies to the latest order whose text holds `words`.
    #[track_caller]
    pub fn answer(&mut self, words: &str, reply: Reply) -> &mut Self {
        self.take_orders();
        let found = self.ordered.iter().rfind(|(_, text)| text.contains(words));
        let (id, _) = found.unwrap_or_else(|| panic!("no order {words} in {:?}", self.ordered));
        self.app.answer(*id, reply);
        self
    }

    #[track_caller]
    pub fn refuse(&mut self, words: &str, reason: &str) -> &mut Self {
        self.answer(words, Reply::Refused(reason.into()))
    }

    /// Answers the latest order for a change as the sampler would, and returns what was asked.
    #[track_caller]
    pub fn grant(&mut self) -> Request {
        let change = self.take_orders().into_iter().rev().find_map(|(id, order)| match order {
            Order::Sampler(Control::Replace(request)) => Some((id, request)),
            _ => None,
        });
        let (id, request) = change.expect("a change should have been ordered");
        let (serial, target) = (self.setup.serial + 1, request.target.clone());
        self.setup = Setup { serial, target, ..(*self.setup).clone() }.into();
        self.app.receive(Update::Attached(self.setup.clone()));
        self.app.receive(Update::Done(id));
        request
    }
}
